/* The write path: into the segment through the page cache, then into the journal. */
#include "common/base/error.h"
#include "storage/log_cut.h"
#include "storage/log_private.h"
#include "storage/store_private.h"

#include <inttypes.h>

/* A segment that was begun under a clock far ahead must not stay open until that date. */
static bool needs_new_segment(const struct log *log, const struct log_policy *policy, size_t size,
                              int64_t now_ms)
{
    const struct segment *active = log_active_segment(log);
    return active == NULL || active->size - SEGMENT_HEADER_BYTES + size > policy->segment_bytes ||
           active->size + size > SEGMENT_MAX_BYTES ||
           imaxabs(now_ms - active->first_append_ms) > policy->segment_ms;
}

static bool is_ready(struct log *log, const struct log_policy *policy, bool rolling)
{
    if (log->wakefulness == LOG_CALLED || log->wakefulness == LOG_WAKING ||
        log->crossing != CROSSING_NONE || log->saving != CROSSING_NONE)
        return false;
    if (log->unjournalled && policy->durable) {
        log->crossing = CROSSING_ASKED;
        checkpointer_request(log->store->checkpointer);
        return false;
    }
    /* Recovery looks for unjournalled batches only in the generation that the journal names. */
    if (log->cutting && !policy->durable)
        return false;
    /* A new segment shares no block with old bytes, and the journal will name it. */
    if (policy->durable && rolling)
        return true;
    if (log->wakefulness == LOG_AWAKE && log->unjournalled == !policy->durable)
        return true;
    waker_call(log->store->waker, log, !policy->durable);
    return false;
}

static leat_status write_batch(struct segment *segment, bool is_new, leat_bytes batch,
                               leat_error *err)
{
    if (is_new)
        LEAT_TRY(segment_create(segment, FS_EMPTY, err));
    return segment_write(segment, SEGMENT_DATA, segment->size, batch, err);
}

static leat_status write_or_undo(struct log *log, struct segment *segment, bool is_new,
                                 leat_bytes batch, const struct log_policy *policy, leat_error *err)
{
    struct space *space = &segment->store->space;
    leat_status status = write_batch(segment, is_new, batch, err);
    if (status == LEAT_NO_SPACE) {
        space_ran_out(space);
        if (policy->essential)
            status = write_batch(segment, is_new, batch, err);
    }
    if (status == LEAT_OK)
        return LEAT_OK;
    /* It may have dirtied the last block, whose copy must be kept until that has been synced. */
    segment->unsynced = true;
    log_touch(log);
    leat_error ignored;
    if (is_new)
        segment_remove_files(segment);
    else if (segment_cut(segment, &ignored) != LEAT_OK)
        segment->sealed = true;
    /* A crash can bring the batch back, and recovery would take it for the one that has had its
     * offset since. A journalled log on a full disk is spared the new segment: the batch is not
     * whole, and the journal says what belongs there. */
    if (status != LEAT_NO_SPACE || !policy->durable)
        log_cut_off_leftovers(log);
    return status == LEAT_NO_SPACE ? space_refuse(space, err) : status;
}

/* A bypassed batch is synced where it lies. The journal gets just the parts of it that share a
 * block with its neighbours, and always its header. */
static void add_to_journal(struct log *log, struct segment *segment, uint32_t position,
                           leat_bytes batch, int64_t now_ms)
{
    struct store *store = log->store;
    struct journal_entry entry = {.kind = JOURNAL_APPEND,
                                  .generation = log->generation,
                                  .offset = segment->name.base_offset,
                                  .position = position,
                                  .append_ms = now_ms,
                                  .head = batch};
    if (batch.size < store->options.bypass_bytes) {
        journal_add(store->journal, log, &entry, NULL);
        return;
    }
    size_t header_end = (size_t)position + BATCH_HEADER_BYTES;
    size_t tail_size = (position + batch.size) % FS_BLOCK_BYTES;
    entry.head.size = round_up_to_block(header_end) - position;
    entry.tail = bytes_of(batch.data + batch.size - tail_size, tail_size);
    journal_add(store->journal, log, &entry, segment);
    store->figures.bypassed_batches++;
}

static leat_status append(struct log *log, const struct log_policy *policy, const uint8_t *batch,
                          const struct batch_header *header, int64_t now_ms, leat_error *err)
{
    struct store *store = log->store;
    LEAT_TRY(log_check_writable(log, err));
    if (!policy->essential && store->space.full)
        return space_refuse(&store->space, err);
    bool rolling = needs_new_segment(log, policy, header->size, now_ms);
    if (!is_ready(log, policy, rolling) || (policy->durable && journal_is_behind(store->journal)))
        return LEAT_AGAIN;

    struct segment_name name = {log->id, log->generation, MIN(log->end, header->base_offset)};
    struct segment *segment = rolling ? segment_new(store, name) : log_active_segment(log);
    leat_bytes bytes = bytes_of(batch, header->size);
    leat_status status = write_or_undo(log, segment, rolling, bytes, policy, err);
    if (status != LEAT_OK) {
        segment_release(rolling ? segment : NULL);
        return status;
    }

    if (rolling)
        log_add_segment_take(log, segment);
    uint32_t position = segment->size;
    log_note_batch(log, batch, header, now_ms, policy->index_interval_bytes);
    log->wakefulness = LOG_AWAKE;
    if (policy->durable)
        add_to_journal(log, segment, position, bytes, now_ms);
    log->unjournalled = !policy->durable;
    if (!policy->durable) {
        log->unsynced_from = MIN(log->unsynced_from, header->base_offset);
        log->durable_end = log->end;
        store_note_unsynced(store, bytes.size);
        store->options.hooks.advanced(log);
    }
    return LEAT_OK;
}

leat_status log_append(struct log *log, const struct log_policy *policy, uint8_t *batch,
                       struct batch_header *header, int64_t now_ms, leat_error *err)
{
    header->base_offset = log->end;
    batch_stamp(batch, header->base_offset, header->leader_epoch);
    return append(log, policy, batch, header, now_ms, err);
}

leat_status log_append_copy(struct log *log, const struct log_policy *policy, const uint8_t *batch,
                            const struct batch_header *header, int64_t append_ms, leat_error *err)
{
    int64_t lowest = log->segments.count == 0 ? 0 : log->end;
    if (header->base_offset < lowest || header->last_offset_delta < 0 ||
        batch_next_offset(header) <= log->end || header->leader_epoch < log_last_epoch(log))
        return error_set(err, LEAT_INVALID,
                         "a batch at offset %" PRId64 " of epoch %d cannot follow a log that ends "
                         "at offset %" PRId64 " in epoch %d",
                         header->base_offset, header->leader_epoch, log->end, log_last_epoch(log));
    return append(log, policy, batch, header, append_ms, err);
}
