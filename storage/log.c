/* A log's state in memory: its segments, its bounds and its epochs. */
#include "common/base/error.h"
#include "storage/log_cut.h"
#include "storage/log_private.h"
#include "storage/store_private.h"

#include <stdlib.h>

struct log *log_new(struct store *store, struct log_id id)
{
    struct log *log = mem_zalloc(1, sizeof *log + store->options.hooks.owner_bytes);
    pthread_mutex_init(&log->lock, NULL);
    log->store = store;
    log->id = id;
    log->references = 1;
    log->next_horizon_ms = log->held_tombstone = INT64_MAX;
    log->unsynced_from = log->syncing_from = INT64_MAX;
    return log;
}

struct log *log_retain(struct log *log)
{
    atomic_fetch_add_explicit(&log->references, 1, memory_order_relaxed);
    return log;
}

void log_release(struct log *log)
{
    if (log == NULL || atomic_fetch_sub(&log->references, 1) > 1)
        return;
    log->store->options.hooks.release(log);
    for (size_t i = 0; i < log->segments.count; i++)
        segment_release(log->segments.items[i]);
    free(log->segments.items);
    free(log->epochs.items);
    cut_search_free(log->cut_search);
    pthread_mutex_destroy(&log->lock);
    free(log);
}

struct log_id log_id(const struct log *log)
{
    return log->id;
}

void *log_owner(struct log *log)
{
    return log->owner;
}

struct log *log_of_owner(void *owner)
{
    return CONTAINER_OF(owner, struct log, owner);
}

void log_lock(struct log *log)
{
    pthread_mutex_lock(&log->lock);
}

void log_unlock(struct log *log)
{
    pthread_mutex_unlock(&log->lock);
}

struct log_bounds log_bounds(const struct log *log)
{
    return (struct log_bounds){.start = log->durable_start,
                               .durable_end = log->durable_end,
                               .end = log->end,
                               .appended_bytes = log->appended_bytes,
                               .deleted = log->deleted,
                               .cutting = log->cutting,
                               .saving = log->saving != CROSSING_NONE};
}

int64_t log_cleaned_end(const struct log *log)
{
    return log->cleaned_saved;
}

void log_mark_dirty(struct log *log, int64_t from)
{
    log->cleaned_end = MIN(log->cleaned_end, from);
    log->cleaned_taken = MIN(log->cleaned_taken, from);
    log->cleaned_saved = MIN(log->cleaned_saved, from);
}

uint64_t log_size_bytes(const struct log *log)
{
    uint64_t size = 0;
    for (size_t i = 0; i < log->segments.count; i++)
        size += segment_live_bytes(log->segments.items[i]);
    return size;
}

bool log_describe_segment(const struct log *log, size_t number, struct segment_summary *summary)
{
    if (number >= log->segments.count)
        return false;
    const struct segment *segment = log->segments.items[number];
    *summary = (struct segment_summary){
        segment->name.base_offset, segment->next_offset, segment->last_append_ms,
        segment->name.generation,  segment->size,        segment->dropped_bytes > 0};
    return true;
}

size_t log_epochs(const struct log *log, const struct epoch_start **epochs)
{
    *epochs = log->epochs.items;
    return log->epochs.count;
}

int32_t log_last_epoch(const struct log *log)
{
    return log->epochs.count == 0 ? -1 : log->epochs.items[log->epochs.count - 1].epoch;
}

int32_t log_epoch_at(const struct log *log, int64_t offset)
{
    size_t count = log->epochs.count;
    while (count > 0 && log->epochs.items[count - 1].offset > offset)
        count--;
    return count == 0 ? -1 : log->epochs.items[count - 1].epoch;
}

int64_t log_purged_end(const struct log *log)
{
    return log->purged_end;
}

static void add_bound_to_journal(struct log *log, enum journal_kind kind, int64_t offset)
{
    struct journal_entry entry = {.kind = kind, .generation = log->generation, .offset = offset};
    log_touch(log);
    journal_add(log->store->journal, log, &entry, NULL);
}

void log_note_purged(struct log *log, int64_t end)
{
    if (log->deleted || end <= log->purged_end)
        return;
    log->purged_end = end;
    add_bound_to_journal(log, JOURNAL_PURGED, end);
}

leat_status log_check_writable(const struct log *log, leat_error *err)
{
    if (log->deleted)
        return error_set(err, LEAT_NOT_FOUND, "the topic has been deleted");
    return store_check_health(log->store, err);
}

void log_tell_damage(struct log *log, const struct damage *damage)
{
    const struct store_hooks *hooks = &log->store->options.hooks;
    log_lock(log);
    int64_t from = MAX(damage->from, log->durable_start);
    int64_t to = MIN(damage->to, log->end);
    log_unlock(log);
    if (hooks->damaged != NULL && from < to)
        hooks->damaged(hooks->context, log, from, to);
}

void log_touch(struct log *log)
{
    log->changed = true;
    if (!log->listed && !log->deleted) {
        log->listed = true;
        store_list_active(log->store, log);
    }
}

void log_save_now(struct log *log)
{
    log_touch(log);
    log->saving = CROSSING_ASKED;
    checkpointer_request(log->store->checkpointer);
}

int64_t log_synced_end(const struct log *log)
{
    return MIN(log->durable_end, MIN(log->unsynced_from, log->syncing_from));
}

struct segment *log_active_segment(const struct log *log)
{
    if (log->segments.count == 0)
        return NULL;
    struct segment *last = log->segments.items[log->segments.count - 1];
    return last->sealed ? NULL : last;
}

void log_add_segment_take(struct log *log, struct segment *segment)
{
    struct segment *previous = log_active_segment(log);
    if (previous != NULL)
        previous->sealed = true;
    *VECTOR_PUSH(&log->segments) = segment;
}

size_t log_find_segment(const struct log *log, int64_t offset)
{
    size_t low = 0;
    size_t high = log->segments.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (log->segments.items[middle]->next_offset > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

struct segment *log_get_segment(struct log *log, struct span_key key)
{
    struct segment *found = NULL;
    log_lock(log);
    for (size_t i = log_find_segment(log, key.offset); found == NULL && i < log->segments.count;
         i++)
        if (log->segments.items[i]->max_time_ms >= key.time_ms)
            found = segment_retain(log->segments.items[i]);
    log_unlock(log);
    return found;
}

void log_replace_segments_take(struct log *log, size_t first, size_t count,
                               struct segment *replacement)
{
    /* Listed first, so that the checkpoint that removes the files is one that saves this log. */
    log_touch(log);
    size_t after = log->segments.count - first - count;
    if (count == 0)
        (void)VECTOR_PUSH(&log->segments);
    struct segment **at = log->segments.items + first;
    for (size_t i = 0; i < count; i++) {
        at[i]->removed = true;
        store_discard_segment_take(log->store, at[i]);
    }
    size_t kept = replacement != NULL;
    memmove(at + kept, at + count, after * sizeof(struct segment *));
    if (replacement != NULL)
        *at = replacement;
    log->segments.count = first + kept + after;
}

void log_note_batch(struct log *log, const uint8_t *batch, const struct batch_header *header,
                    int64_t append_ms, uint32_t interval_bytes)
{
    segment_note_batch(log_active_segment(log), batch, header, append_ms, interval_bytes);
    if (log->epochs.count == 0 || log_last_epoch(log) < header->leader_epoch)
        *VECTOR_PUSH(&log->epochs) =
            (struct epoch_start){MAX(header->base_offset, log->start), header->leader_epoch};
    log->end = batch_next_offset(header);
    log->appended_bytes += header->size;
    log_touch(log);
}

void log_set_durable_start(struct log *log, int64_t start)
{
    if (start <= log->durable_start)
        return;
    log->durable_start = start;
    log_touch(log);
    size_t stale = log_find_segment(log, start);
    if (stale > 0)
        log_replace_segments_take(log, 0, stale, NULL);

    struct epoch_start *epochs = log->epochs.items;
    if (log->epochs.count == 0)
        return;
    stale = 0;
    while (stale + 1 < log->epochs.count && epochs[stale + 1].offset <= start)
        stale++;
    log->epochs.count -= stale;
    memmove(epochs, epochs + stale, log->epochs.count * sizeof *epochs);
    epochs[0].offset = MAX(epochs[0].offset, start);
}

void log_trim(struct log *log, int64_t offset)
{
    ASSERT(offset <= log->durable_end);
    if (log->deleted || offset <= log->start)
        return;
    log->start = offset;
    add_bound_to_journal(log, JOURNAL_TRIM, offset);
}

void log_expire(struct log *log, int64_t retention_ms, int64_t retention_bytes, int64_t limit,
                int64_t now_ms)
{
    int64_t left_bytes = retention_bytes < 0 ? 0 : (int64_t)log_size_bytes(log);
    int64_t start = log->start;
    for (size_t i = 0; i < log->segments.count; i++) {
        const struct segment *segment = log->segments.items[i];
        left_bytes -= segment_live_bytes(segment);
        bool too_old = retention_ms >= 0 && segment_age_ms(segment, now_ms) > retention_ms;
        bool too_much = retention_bytes >= 0 && left_bytes >= retention_bytes;
        if (!(too_old || too_much) || segment->next_offset > MIN(limit, log->durable_end))
            break;
        start = segment->next_offset;
    }
    if (start > log->start)
        log_trim(log, start);
}

void log_mark_deleted(struct log *log)
{
    log->deleted = true;
    for (size_t i = 0; i < log->segments.count; i++) {
        log->segments.items[i]->removed = true;
        segment_release(log->segments.items[i]);
    }
    log->segments.count = 0;
    log->store->options.hooks.advanced(log);
}
