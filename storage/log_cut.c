#include "storage/log_cut.h"

#include "common/base/error.h"
#include "storage/log_private.h"
#include "storage/store_private.h"

#include <stdlib.h>

struct cut_walk {
    struct segment_walk walk;
    struct segment *segment;
    int64_t limit;
    struct cut_point *point;
};

static void move_point(struct cut_walk *cut, int64_t end, uint32_t position)
{
    segment_retain(cut->segment);
    segment_release(cut->point->segment);
    *cut->point = (struct cut_point){end, cut->segment, position};
}

static leat_status pass_batch(void *context, const uint8_t *batch,
                              const struct batch_header *header, int64_t append_ms, leat_error *err)
{
    (void)batch, (void)append_ms, (void)err;
    struct cut_walk *cut = context;
    int64_t end = batch_next_offset(header);
    if (end <= cut->limit)
        move_point(cut, end, cut->walk.position);
    return end < cut->limit ? LEAT_OK : LEAT_STOPPED;
}

/* Damaged offsets below the limit stay in the log, which may have acknowledged them. */
static leat_status walk_to_limit(struct log *log, struct cut_walk *cut, leat_error *err)
{
    while (cut->walk.key.offset < cut->limit &&
           (cut->segment = log_get_segment(log, cut->walk.key)) != NULL) {
        int64_t from = cut->walk.key.offset;
        leat_status status = log_walk_segment(log, cut->segment, &cut->walk, err);
        const struct damage *damage = &cut->walk.damage;
        if (status == LEAT_CORRUPT && cut->segment->removed)
            cut->walk.key.offset = from;
        else if (status == LEAT_CORRUPT && damage->from < cut->limit)
            move_point(cut, MIN(damage->to, cut->limit), damage->position);
        segment_release(cut->segment);
        if (status != LEAT_OK && status != LEAT_CORRUPT)
            return status == LEAT_STOPPED ? LEAT_OK : status;
    }
    return LEAT_OK;
}

/* A batch nearly always ends at the limit. If none does, this looks ever further back. */
leat_status log_find_cut(struct log *log, int64_t limit, struct cut_point *point, leat_error *err)
{
    log_lock(log);
    int64_t start = MIN(log->durable_start, limit);
    log_unlock(log);
    *point = (struct cut_point){.end = start};
    struct cut_walk cut = {.limit = limit, .point = point};
    for (int64_t from = limit; from > start && point->segment == NULL;) {
        from -= MIN(MAX(limit - from, 1), from - start);
        cut.walk =
            (struct segment_walk){.key = {from, INT64_MIN}, .visit = pass_batch, .context = &cut};
        LEAT_TRY(walk_to_limit(log, &cut, err));
    }
    return LEAT_OK;
}

void log_run_cut_search(struct log *log)
{
    log_lock(log);
    struct cut_search *search = log->cut_search;
    log_unlock(log);
    search->status = log_find_cut(log, search->limit, &search->found, &search->err);
    log_lock(log);
    search->done = true;
    log_unlock(log);
}

void cut_search_free(struct cut_search *search)
{
    if (search != NULL)
        segment_release(search->found.segment);
    free(search);
}

/* A cut at the very end removes nothing, so a move of the start to there still awaits its sync. */
static bool empties(const struct log *log, const struct journal_entry *entry)
{
    return entry->kind == JOURNAL_RESET ||
           (entry->offset <= log->start && entry->offset != log->end);
}

static void drop_segments(struct log *log, const struct journal_entry *entry)
{
    size_t kept = 0;
    if (!empties(log, entry)) {
        kept = log_find_segment(log, entry->offset);
        struct segment *last = kept < log->segments.count ? log->segments.items[kept] : NULL;
        if (last != NULL && last->name.base_offset < entry->offset) {
            segment_end_early(last, entry->offset, entry->position);
            kept++;
        }
    }
    if (kept < log->segments.count)
        log_replace_segments_take(log, kept, log->segments.count - kept, NULL);
    if (kept > 0)
        log->segments.items[kept - 1]->sealed = true;
}

void log_apply_cut(struct log *log, const struct journal_entry *entry)
{
    bool wholly = entry->kind == JOURNAL_RESET;
    int64_t end = entry->offset;
    log_touch(log);
    drop_segments(log, entry);
    while (log->epochs.count > 0 &&
           (wholly || log->epochs.items[log->epochs.count - 1].offset >= end))
        log->epochs.count--;
    if (empties(log, entry)) {
        log->start = log->durable_start = log->durable_end = log->end = end;
        log->next_horizon_ms = log->held_tombstone = INT64_MAX;
    }
    log->end = MIN(log->end, end);
    log->durable_end = MIN(log->durable_end, end);
    log_mark_dirty(log, wholly ? 0 : end);
    log->purged_end = wholly ? 0 : MIN(log->purged_end, end);
    log->generation = load_u32(entry->head.data);
    log->last_generation = MAX(log->last_generation, log->generation);
    log->revision++;
    log->store->options.hooks.truncated(log, end, wholly);
}

static void cut(struct log *log, enum journal_kind kind, int64_t end, uint32_t position)
{
    uint8_t next_generation[4];
    store_u32(next_generation, log->last_generation + 1);
    struct journal_entry entry = {.kind = kind,
                                  .generation = log->generation,
                                  .offset = end,
                                  .position = position,
                                  .head = bytes_of(next_generation, sizeof next_generation)};
    log->cutting = true;
    log_apply_cut(log, &entry);
    journal_add(log->store->journal, log, &entry, NULL);
}

void log_cut_off_leftovers(struct log *log)
{
    cut(log, JOURNAL_TRUNCATE, log->end, 0);
    store_commit(log->store);
}

void log_give_up_copying(struct log *log)
{
    leat_error ignored; /* It takes no appends either. */
    if (log->purged_end > log->end && log_check_writable(log, &ignored) == LEAT_OK)
        log_cut_off_leftovers(log);
}

/* Whether a segment, or a span that is in memory, ends at `end`. */
static bool find_cut_in_memory(const struct log *log, int64_t end, uint32_t *position)
{
    size_t at = log_find_segment(log, end - 1);
    if (at == log->segments.count)
        return false;
    const struct segment *segment = log->segments.items[at];
    *position = segment->size - segment->dropped_bytes;
    for (size_t i = segment->recent.count; i-- > 0;) {
        const struct span *span = &segment->recent.items[i];
        if (span->next_offset < end)
            break;
        if (span->next_offset == end) {
            *position = span->position + span->size;
            return true;
        }
    }
    return segment->next_offset == end;
}

static bool answers(const struct log *log, const struct cut_search *search, int64_t limit)
{
    return search->limit == limit && search->revision == log->revision &&
           (search->found.segment == NULL || !search->found.segment->removed);
}

static leat_status cut_after_search(struct log *log, int64_t end, leat_error *err)
{
    struct cut_search *search = log->cut_search;
    if (search != NULL && !search->done)
        return LEAT_AGAIN;
    leat_status status = LEAT_AGAIN;
    log->cut_search = NULL;
    if (search == NULL || !answers(log, search, end)) {
        log->cut_search = NEW(struct cut_search);
        log->cut_search->limit = end;
        log->cut_search->revision = log->revision;
        waker_search(log->store->waker, log);
    } else if (search->status != LEAT_OK) {
        status = error_copy(err, &search->err);
    } else {
        cut(log, JOURNAL_TRUNCATE, MAX(search->found.end, log->start), search->found.position);
        status = LEAT_OK;
    }
    cut_search_free(search);
    return status;
}

leat_status log_truncate(struct log *log, int64_t end, leat_error *err)
{
    ASSERT(end >= 0);
    LEAT_TRY(log_check_writable(log, err));
    if (end >= log->end)
        return LEAT_OK;
    uint32_t position = 0;
    if (end > log->start && !find_cut_in_memory(log, end, &position))
        return cut_after_search(log, end, err);
    cut(log, JOURNAL_TRUNCATE, end, position);
    return LEAT_OK;
}

leat_status log_reset(struct log *log, int64_t offset, leat_error *err)
{
    ASSERT(offset >= 0);
    LEAT_TRY(log_check_writable(log, err));
    if (offset > 0 || log->end > 0 || log->purged_end > 0)
        cut(log, JOURNAL_RESET, offset, 0);
    return LEAT_OK;
}
