#include "storage/cleaner.h"

#include "common/base/error.h"
#include "common/wire/record.h"
#include "storage/log_private.h"
#include "storage/rewrite.h"
#include "storage/store_private.h"
#include "storage/thinner.h"

#include <stdlib.h>

#define STEP_BYTES ((size_t)8 << 20)

struct cleaner {
    struct log *log;
    struct cleaner_policy policy;
    VECTOR(struct segment *) sources;
    uint32_t revision;   /* The log's, when the round began. */
    uint32_t generation; /* Of the new segments. */
    int64_t start;
    int64_t mapped_end; /* The keys below this offset are clean, or in the map. */
    bool mapping;
    struct key_map latest;
    struct thinner thinner;

    struct segment_walk walk;
    size_t source; /* The one being walked. */
    size_t step_bytes;
    size_t group; /* The first source that `rewrite` will replace. */
    struct rewrite rewrite;
    struct table unmarked;           /* Ids of producers with a batch since their last marker. */
    VECTOR(int64_t) removed_markers; /* By `rewrite`. */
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

static bool is_aborted(const struct cleaner *cleaner, const struct batch_header *header)
{
    return (header->attributes & (BATCH_TRANSACTIONAL | BATCH_CONTROL)) == BATCH_TRANSACTIONAL &&
           cleaner->policy.was_aborted(cleaner->log, header);
}

static leat_status map_batch(void *context, const uint8_t *batch, const struct batch_header *header,
                             int64_t append_ms, leat_error *err)
{
    (void)append_ms;
    struct cleaner *cleaner = context;
    struct key_map *latest = &cleaner->latest;
    if (latest->count > 0 &&
        !key_map_has_room(latest, (size_t)header->count, cleaner->policy.memory_bytes))
        return LEAT_END;
    leat_bytes records = {0};
    if ((header->attributes & BATCH_CONTROL) == 0 && !is_aborted(cleaner, header))
        LEAT_TRY(batch_records(batch, header, &cleaner->thinner.compressor, INT32_MAX,
                               &cleaner->thinner.plain, &records, err));
    for (struct record record; records.size > 0 && record_read(&records, &record);)
        if (record.key.data != NULL)
            key_map_put(latest, record.key, header->base_offset + record.offset_delta);
    cleaner->mapped_end = batch_next_offset(header);
    return step_is_over(cleaner, header) ? LEAT_STOPPED : LEAT_OK;
}

struct cleaner *cleaner_new(struct log *log, const struct cleaner_policy *policy)
{
    log_lock(log);
    size_t count = count_sources(log, policy);
    struct cleaner *cleaner = count == 0 ? NULL : NEW(struct cleaner);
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
    cleaner->latest.seed = clock_random(log->store->clock);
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

/* For each batch in turn. A marker that ends the round, or is its producer's last, stays whole. */
static enum batch_fate fate_of(struct cleaner *cleaner, const struct batch_header *header)
{
    if ((header->attributes & BATCH_TRANSACTIONAL) == 0)
        return BATCH_BY_KEY;
    leat_bytes id = bytes_of(&header->producer_id, sizeof header->producer_id);
    if ((header->attributes & BATCH_CONTROL) != 0) {
        void *had_batches = table_remove(&cleaner->unmarked, id);
        bool stays = had_batches != NULL || batch_next_offset(header) >= cleaner->mapped_end ||
                     cleaner->policy.may_be_retried(cleaner->log, header);
        free(had_batches);
        return stays ? BATCH_KEPT : BATCH_SPENT_MARKER;
    }
    if (table_get(&cleaner->unmarked, id) == NULL) {
        int64_t *copy = NEW(int64_t);
        *copy = header->producer_id;
        table_put(&cleaner->unmarked, bytes_of(copy, sizeof *copy), copy);
    }
    return is_aborted(cleaner, header) ? BATCH_ABORTED : BATCH_BY_KEY;
}

static leat_status copy_batch(void *context, const uint8_t *batch,
                              const struct batch_header *original, int64_t append_ms,
                              leat_error *err)
{
    struct cleaner *cleaner = context;
    struct batch_header header = *original;
    int64_t end = batch_next_offset(&header);
    enum batch_fate fate = end <= cleaner->mapped_end ? fate_of(cleaner, &header) : BATCH_KEPT;
    LEAT_TRY(thinner_thin(&cleaner->thinner, fate, &batch, &header, err));
    if (fate == BATCH_SPENT_MARKER && header.count == 0)
        *VECTOR_PUSH(&cleaner->removed_markers) = header.base_offset;
    /* The round's last batch stays even if empty, so that a consumer gets to the end of the gap. */
    if (header.count > 0 || end >= cleaner->mapped_end ||
        (fate != BATCH_SPENT_MARKER && cleaner->policy.may_be_retried(cleaner->log, &header)))
        LEAT_TRY(rewrite_add_batch(&cleaner->rewrite, batch, &header, append_ms, err));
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
    bool merges =
        source != NULL && (uint64_t)cleaner->rewrite.output->size + source->size <=
                              cleaner->policy.segment_bytes + (uint64_t)2 * SEGMENT_HEADER_BYTES;
    return merges ? LEAT_OK : replace_group(cleaner, err);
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

void cleaner_free(struct cleaner *cleaner)
{
    if (cleaner == NULL)
        return;
    rewrite_discard(&cleaner->rewrite);
    for (size_t i = 0; i < cleaner->sources.count; i++)
        segment_release(cleaner->sources.items[i]);
    free(cleaner->sources.items);
    TABLE_EACH (int64_t, id, &cleaner->unmarked)
        free(id);
    table_free(&cleaner->unmarked);
    free(cleaner->removed_markers.items);
    key_map_free(&cleaner->latest);
    thinner_free(&cleaner->thinner);
    log_release(cleaner->log);
    free(cleaner);
}
