#include "storage/cleaner.h"

#include "common/base/error.h"
#include "common/wire/marker.h"
#include "common/wire/record.h"
#include "storage/log_private.h"
#include "storage/rewrite.h"
#include "storage/store_private.h"
#include "storage/thinner.h"

#include <stdlib.h>

#define STEP_BYTES ((size_t)8 << 20)

/* A transaction whose marker the rewriting has yet to reach. */
struct unmarked {
    int64_t producer_id;
    bool keeps_a_batch;
};

struct cleaner {
    struct log *log;
    struct cleaner_policy policy;
    VECTOR(struct segment *) sources;
    uint32_t revision;   /* The log's, when the round began. */
    uint32_t generation; /* Of the new segments. */
    int64_t start;
    int64_t mapped_end; /* The keys below this offset are clean, or in the map. */
    bool mapping;
    bool map_is_full;
    bool finished;
    struct key_map latest;
    struct thinner thinner;

    struct segment_walk walk;
    size_t source; /* The one being walked. */
    size_t step_bytes;
    size_t group; /* The first source that `rewrite` will replace. */
    struct rewrite rewrite;
    struct table unmarked;           /* By producer id. */
    VECTOR(int64_t) removed_markers; /* The abort markers that `rewrite` lacks. */
};

static bool is_lagging(const struct segment *segment, const struct cleaner_policy *policy)
{
    return policy->now_ms - segment->first_append_ms > policy->max_lag_ms ||
           segment_age_ms(segment, policy->now_ms) > policy->max_lag_ms;
}

/* How many segments may be compacted, or 0 if it is not worth doing yet. */
static size_t count_sources(struct log *log, const struct cleaner_policy *policy)
{
    struct segment *active = log_active_segment(log);
    if (active != NULL && is_lagging(active, policy)) {
        active->sealed = true;
        log_touch(log);
    }
    double total_bytes = 0;
    double dirty_bytes = 0;
    bool overdue =
        policy->now_ms >= log->next_horizon_ms || policy->passed_by_all > log->held_tombstone;
    int64_t bound = MIN(policy->bound, log_synced_end(log));
    size_t count = 0;
    for (; count < log->segments.count; count++) {
        const struct segment *segment = log->segments.items[count];
        bool dirty = segment->next_offset > log->cleaned_end;
        if (!segment->sealed || segment->next_offset > bound ||
            (dirty && policy->min_lag_ms > 0 &&
             segment_age_ms(segment, policy->now_ms) < policy->min_lag_ms))
            break;
        total_bytes += segment->size;
        dirty_bytes += dirty ? segment->size : 0;
        overdue |= dirty && is_lagging(segment, policy);
    }
    return overdue || (dirty_bytes > 0 && dirty_bytes >= policy->min_dirty_ratio * total_bytes)
               ? count
               : 0;
}

static bool step_is_over(struct cleaner *cleaner, const struct batch_header *header)
{
    cleaner->step_bytes += header->size;
    return cleaner->step_bytes >= STEP_BYTES;
}

static bool is_transactional_data(const struct batch_header *header)
{
    return (header->attributes & (BATCH_TRANSACTIONAL | BATCH_CONTROL)) == BATCH_TRANSACTIONAL;
}

static bool is_aborted(const struct cleaner *cleaner, const struct batch_header *header)
{
    return is_transactional_data(header) && cleaner->policy.was_aborted(cleaner->log, header);
}

static leat_status map_batch(void *context, const uint8_t *batch, const struct batch_header *header,
                             int64_t append_ms, leat_error *err)
{
    (void)append_ms;
    struct cleaner *cleaner = context;
    leat_bytes records = {0};
    if ((header->attributes & BATCH_CONTROL) == 0 && !is_aborted(cleaner, header))
        LEAT_TRY(batch_records(batch, header, &cleaner->thinner.compressor, INT32_MAX,
                               &cleaner->thinner.plain, &records, err));
    for (struct record record; records.size > 0 && record_read(&records, &record);) {
        int64_t offset = header->base_offset + record.offset_delta;
        if (record.key.data == NULL || offset < cleaner->mapped_end ||
            key_map_put(&cleaner->latest, record.key, offset))
            continue;
        /* All before it is mapped, but a gap must not pass for the batch that ends the round. */
        if (offset > header->base_offset)
            cleaner->mapped_end = offset;
        cleaner->map_is_full = true;
        return LEAT_END;
    }
    cleaner->mapped_end = batch_next_offset(header);
    return step_is_over(cleaner, header) ? LEAT_STOPPED : LEAT_OK;
}

struct cleaner *cleaner_new(struct log *log, const struct cleaner_policy *policy)
{
    log_lock(log);
    size_t count = count_sources(log, policy);
    struct cleaner *cleaner = count == 0 ? NULL : NEW(struct cleaner);
    int64_t end = count == 0 ? 0 : log->segments.items[count - 1]->next_offset;
    if (cleaner != NULL) {
        for (size_t i = 0; i < count; i++)
            *VECTOR_PUSH(&cleaner->sources) = segment_retain(log->segments.items[i]);
        cleaner->revision = log->revision;
        cleaner->generation = ++log->last_generation;
        cleaner->start = log->durable_start;
        cleaner->mapped_end = MAX(log->cleaned_end, log->durable_start);
    }
    log_unlock(log);
    if (cleaner == NULL)
        return NULL;
    cleaner->log = log_retain(log);
    cleaner->policy = *policy;
    cleaner->mapping = true;
    cleaner->rewrite.index_interval_bytes = policy->index_interval_bytes;
    cleaner->rewrite.spare_bytes = log->store->space.reserve_bytes / 2;
    key_map_init(&cleaner->latest, policy->memory_bytes,
                 (uint64_t)MAX(end - cleaner->mapped_end, 0), clock_random(log->store->clock));
    /* A horizon of INT64_MAX would read as none, and its deltas would not fit. */
    int64_t retention_ms = MIN(policy->delete_retention_ms, INT64_MAX / 2);
    cleaner->thinner =
        (struct thinner){.latest = &cleaner->latest,
                         .now_ms = policy->now_ms,
                         .new_horizon_ms = policy->now_ms + policy->doubt_ms + retention_ms,
                         .passed_by_all = policy->passed_by_all,
                         .next_horizon_ms = INT64_MAX,
                         .held_tombstone = INT64_MAX};
    cleaner->walk = (struct segment_walk){
        .key = {cleaner->mapped_end, INT64_MIN}, .visit = map_batch, .context = cleaner};
    return cleaner;
}

static leat_bytes key_of(const int64_t *producer_id)
{
    return bytes_of(producer_id, sizeof *producer_id);
}

/* A marker that ends the round, or is its producer's last, stays whole. */
static enum batch_fate fate_of_marker(struct cleaner *cleaner, const struct batch_header *header)
{
    struct unmarked *ended = table_remove(&cleaner->unmarked, key_of(&header->producer_id));
    enum batch_fate fate = ended == NULL ? BATCH_SPENT_MARKER : BATCH_NEWLY_SPENT_MARKER;
    if ((ended != NULL && ended->keeps_a_batch) ||
        batch_next_offset(header) >= cleaner->mapped_end ||
        cleaner->policy.may_be_retried(cleaner->log, header))
        fate = BATCH_KEPT;
    free(ended);
    return fate;
}

/* For each batch in turn. */
static enum batch_fate fate_of(struct cleaner *cleaner, const struct batch_header *header)
{
    if (header->base_offset >= cleaner->mapped_end)
        return BATCH_KEPT;
    if ((header->attributes & BATCH_CONTROL) != 0)
        return fate_of_marker(cleaner, header);
    if (is_aborted(cleaner, header))
        return BATCH_ABORTED;
    return batch_next_offset(header) <= cleaner->mapped_end ? BATCH_BY_KEY : BATCH_PARTLY_MAPPED;
}

static void note_unmarked(struct cleaner *cleaner, int64_t producer_id, bool keeps_batch)
{
    struct unmarked *open = table_get(&cleaner->unmarked, key_of(&producer_id));
    if (open == NULL) {
        open = NEW(struct unmarked);
        open->producer_id = producer_id;
        table_put(&cleaner->unmarked, key_of(&open->producer_id), open);
    }
    open->keeps_a_batch |= keeps_batch;
}

static leat_status copy_batch(void *context, const uint8_t *batch,
                              const struct batch_header *original, int64_t append_ms,
                              leat_error *err)
{
    struct cleaner *cleaner = context;
    struct batch_header header = *original;
    const uint8_t *thinned = batch;
    enum batch_fate fate = fate_of(cleaner, &header);
    LEAT_TRY(thinner_thin(&cleaner->thinner, fate, &thinned, &header, err));
    /* The round's last batch stays even if empty, so that a consumer gets to the end of the gap. */
    bool stays =
        header.count > 0 || batch_next_offset(&header) >= cleaner->mapped_end ||
        (fate != BATCH_SPENT_MARKER && cleaner->policy.may_be_retried(cleaner->log, &header));
    struct marker marker;
    if (stays)
        LEAT_TRY(rewrite_add_batch(&cleaner->rewrite, thinned, &header, append_ms, err));
    else if (marker_read(batch, original, &marker) && !marker.commit)
        *VECTOR_PUSH(&cleaner->removed_markers) = header.base_offset;
    if (fate != BATCH_KEPT && is_transactional_data(&header))
        note_unmarked(cleaner, header.producer_id, stays);
    return step_is_over(cleaner, original) ? LEAT_STOPPED : LEAT_OK;
}

/* LEAT_END if the sources have been trimmed, cut, repaired or deleted meanwhile. */
static leat_status replace_group(struct cleaner *cleaner, leat_error *err)
{
    struct log *log = cleaner->log;
    struct rewrite *rewrite = &cleaner->rewrite;
    if (rewrite->output->size == SEGMENT_HEADER_BYTES)
        rewrite_discard(rewrite);
    else
        LEAT_TRY(rewrite_finish(rewrite,
                                cleaner->sources.items[cleaner->source - 1]->last_append_ms, err));
    struct segment *first = cleaner->sources.items[cleaner->group];
    log_lock(log);
    bool present = !first->removed && log->revision == cleaner->revision;
    if (present) {
        size_t at = log_find_segment(log, first->next_offset - 1);
        log_replace_segments_take(log, at, cleaner->source - cleaner->group, rewrite->output);
        log->purged_end = MAX(log->purged_end, cleaner->thinner.purged_end);
        rewrite->output = NULL;
        if (cleaner->removed_markers.count > 0)
            cleaner->policy.markers_removed(log, cleaner->removed_markers.items,
                                            cleaner->removed_markers.count);
        cleaner->removed_markers.count = 0;
    }
    log_unlock(log);
    return present ? LEAT_OK : LEAT_END;
}

static leat_status finish_round(struct cleaner *cleaner)
{
    struct log *log = cleaner->log;
    log_lock(log);
    if (log->revision == cleaner->revision) {
        log->cleaned_end = cleaner->mapped_end;
        log->next_horizon_ms = cleaner->thinner.next_horizon_ms;
        log->held_tombstone = cleaner->thinner.held_tombstone;
        log_touch(log);
    }
    log_unlock(log);
    log->store->figures.compactions++;
    cleaner->finished = true;
    return LEAT_END;
}

/* The next source to rewrite, or NULL. */
static struct segment *next_source(const struct cleaner *cleaner)
{
    if (cleaner->source == cleaner->sources.count)
        return NULL;
    struct segment *source = cleaner->sources.items[cleaner->source];
    return source->name.base_offset < cleaner->mapped_end ? source : NULL;
}

/* Where space is short, the sources so far had better give theirs back first. */
static bool can_merge(const struct cleaner *cleaner, const struct segment *source)
{
    const struct segment *output = cleaner->rewrite.output;
    const struct cleaner_policy *policy = &cleaner->policy;
    return (uint64_t)output->size + source->size <=
               policy->segment_bytes + (uint64_t)2 * SEGMENT_HEADER_BYTES &&
           (output->size == SEGMENT_HEADER_BYTES ||
            source->last_append_ms - output->first_append_ms <= policy->merge_span_ms) &&
           rewrite_has_room(&cleaner->rewrite, source->size);
}

static leat_status rewrite_step(struct cleaner *cleaner, leat_error *err)
{
    struct segment *source = next_source(cleaner);
    if (source == NULL)
        return finish_round(cleaner);
    if (cleaner->rewrite.output == NULL) {
        struct segment_name name = source->name;
        name.generation = cleaner->generation;
        cleaner->rewrite.output = segment_new(source->store, name);
        cleaner->group = cleaner->source;
    }
    LEAT_TRY(log_walk_segment(cleaner->log, source, &cleaner->walk, err));
    cleaner->source++;
    source = next_source(cleaner);
    return source != NULL && can_merge(cleaner, source) ? LEAT_OK : replace_group(cleaner, err);
}

static leat_status map_step(struct cleaner *cleaner, leat_error *err)
{
    leat_status status = log_walk_segment(cleaner->log, cleaner->sources.items[cleaner->source],
                                          &cleaner->walk, err);
    if (status != LEAT_OK && status != LEAT_END)
        return status;
    if (status == LEAT_END || ++cleaner->source == cleaner->sources.count) {
        cleaner->mapping = false;
        cleaner->source = 0;
        cleaner->walk = (struct segment_walk){
            .key = {cleaner->start, INT64_MIN}, .visit = copy_batch, .context = cleaner};
    }
    return LEAT_OK;
}

leat_status cleaner_step(struct cleaner *cleaner, leat_error *err)
{
    struct segment *source =
        cleaner->sources.items[MIN(cleaner->source, cleaner->sources.count - 1)];
    cleaner->step_bytes = 0;
    leat_status status = cleaner->mapping ? map_step(cleaner, err) : rewrite_step(cleaner, err);
    if (status == LEAT_OK || status == LEAT_STOPPED)
        return LEAT_OK;
    if (source->removed && !source->store->failed)
        return LEAT_END;
    if (status == LEAT_CORRUPT)
        log_tell_damage(cleaner->log, &cleaner->walk.damage);
    return status;
}

bool cleaner_left_keys(const struct cleaner *cleaner)
{
    return cleaner->finished && cleaner->map_is_full;
}

void cleaner_free(struct cleaner *cleaner)
{
    if (cleaner == NULL)
        return;
    rewrite_discard(&cleaner->rewrite);
    for (size_t i = 0; i < cleaner->sources.count; i++)
        segment_release(cleaner->sources.items[i]);
    free(cleaner->sources.items);
    TABLE_EACH (struct unmarked, open, &cleaner->unmarked)
        free(open);
    table_free(&cleaner->unmarked);
    free(cleaner->removed_markers.items);
    key_map_free(&cleaner->latest);
    thinner_free(&cleaner->thinner);
    log_release(cleaner->log);
    free(cleaner);
}
