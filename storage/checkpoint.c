#include "storage/checkpoint.h"

#include "common/base/error.h"
#include "storage/checkpoint_file.h"
#include "storage/index.h"
#include "storage/log_state.h"
#include "storage/store_private.h"

#include <stdlib.h>

/* The files are replaced once they hold this much more than twice their first checkpoint. */
#define SLACK_BYTES(store) ((store)->options.journal_bytes / 8)

/* A segment that has something to write or sync. */
struct flush {
    struct log *log;
    struct segment *segment;
    struct span *spans; /* To move to its index. */
    size_t span_count;
    struct index_extent index;
    bool data;
};

struct checkpoint {
    struct store *store;
    struct checkpoint_history *history;
    enum checkpoint_kind kind;
    bool whole;
    struct checkpoint_header header;
    struct checkpoint_work work;
    VECTOR(struct flush) flushes;
    struct table folders; /* Those with new files, by topic id. */
    struct buffer out;
    struct buffer state;
    struct buffer last_block;
    size_t stage;
    size_t item;
};

/* Has a whole checkpoint look at the logs that have not changed, too. */
static void list_every_log(struct store *store)
{
    struct log_list logs = store_list_logs(store);
    for (size_t i = 0; i < logs.count; i++) {
        struct log *log = logs.items[i];
        log_lock(log);
        if (!log->listed && (log->end > 0 || log->last_generation > 0 || log->purged_end > 0)) {
            log->listed = true;
            store_list_active(store, log);
        }
        log_unlock(log);
    }
    log_list_release(&logs);
}

/* On a full disk too, or they would creep through the reserve; but only with room for both new
 * ones, which together hold no more than the old. */
static bool should_replace_files(const struct store *store,
                                 const struct checkpoint_history *history)
{
    return history->file_bytes > 2 * history->first_bytes + SLACK_BYTES(store) &&
           (!store->space.full || store->space.free_bytes >= 2 * history->file_bytes);
}

struct checkpoint *checkpoint_new(struct store *store, struct checkpoint_history *history,
                                  enum checkpoint_kind kind)
{
    struct checkpoint *checkpoint = NEW(struct checkpoint);
    checkpoint->store = store;
    checkpoint->history = history;
    checkpoint->kind = kind;
    checkpoint->whole = kind == CHECKPOINT_FIRST || should_replace_files(store, history);
    if (checkpoint->whole)
        list_every_log(store);
    /* The cut comes first: a log is listed before its entry is numbered. */
    checkpoint->header =
        (struct checkpoint_header){history->last_number + 1, journal_cut(store->journal), false};
    struct checkpoint_work *work = &checkpoint->work;
    *work = store_take_work(store);
    checkpoint->header.clean =
        kind == CHECKPOINT_LAST && work->discarded.count == 0 && work->deleted_topics.count == 0;
    checkpoint_start(&checkpoint->out, store_past(store));
    for (size_t i = 0; i < work->deleted_topics.count; i++)
        checkpoint_add_deleted_topic(&checkpoint->out, work->deleted_topics.items[i]);
    return checkpoint;
}

static void plan_flush(struct checkpoint *checkpoint, struct log *log, struct segment *segment)
{
    size_t count = log_state_spans_to_move(log, segment);
    if (!segment->unsynced && count == 0) {
        if (log->wakefulness == LOG_ASLEEP)
            segment_close_files(segment);
        return;
    }
    struct flush flush = {log,   segment_retain(segment), NULL,
                          count, segment->index,          segment->unsynced};
    if (count > 0)
        flush.spans = memcpy(mem_alloc(count * sizeof(struct span)), segment->recent.items,
                             count * sizeof(struct span));
    *VECTOR_PUSH(&checkpoint->flushes) = flush;
    segment->unsynced = false;
    struct uuid *topic = &log->id.topic;
    if (!segment->named || (count > 0 && segment->index.blocks == 0))
        table_put(&checkpoint->folders, bytes_of(topic, sizeof *topic), topic);
}

/* Puts the log to sleep if its time has come, and says whether its state has to be saved. */
static bool review(struct checkpoint *checkpoint, struct log *log)
{
    struct store *store = checkpoint->store;
    int64_t now_ms = clock_now_ms(store->clock);
    bool save = log->changed || checkpoint->whole;
    if (log->changed)
        log->used_ms = now_ms;
    bool idle = !log->changed && log->wakefulness == LOG_AWAKE &&
                now_ms - log->used_ms >= store->options.checkpoint_interval_ms;
    if (idle || log->crossing == CROSSING_ASKED || checkpoint->kind != CHECKPOINT_LIVE) {
        if (log->unjournalled)
            log->crossing = CROSSING_TAKEN;
        save |= log->wakefulness != LOG_ASLEEP;
        log->wakefulness = LOG_ASLEEP;
        log->unjournalled = false;
    }
    if (log->saving == CROSSING_ASKED)
        log->saving = CROSSING_TAKEN;
    log->changed = false;
    log->listed = log->wakefulness != LOG_ASLEEP;
    if (log->listed)
        store_list_active(store, log);
    return save;
}

/* A replay from the cut may meet the last entries of a deleted log, and they follow on from no
 * state that was saved. Its final state, which has no segments, makes the replay pass over them. */
static void copy_deleted_log(struct checkpoint *checkpoint, struct log *log)
{
    if (log->last_sequence <= checkpoint->header.cut.sequence)
        return;
    log_state_save(log, &checkpoint->state);
    checkpoint_add_log(&checkpoint->out, log->id, buffer_bytes(&checkpoint->state), leat_str(""));
}

static leat_status copy_state(struct checkpoint *checkpoint, size_t item, leat_error *err)
{
    if (item == checkpoint->work.logs.count)
        return LEAT_END;
    struct log *log = checkpoint->work.logs.items[item];
    checkpoint->state.size = checkpoint->last_block.size = 0;
    log_lock(log);
    if (log->deleted)
        copy_deleted_log(checkpoint, log);
    if (log->deleted || !review(checkpoint, log)) {
        log_unlock(log);
        return LEAT_OK;
    }
    log_state_save(log, &checkpoint->state);
    log->cleaned_taken = log->cleaned_end;
    log->syncing_from = MIN(log->syncing_from, log->unsynced_from);
    log->unsynced_from = INT64_MAX;
    for (size_t i = 0; i < log->segments.count; i++)
        plan_flush(checkpoint, log, log->segments.items[i]);
    struct segment *active = log->wakefulness == LOG_ASLEEP ? NULL : log_active_segment(log);
    uint32_t size = active == NULL ? 0 : segment_retain(active)->size;
    log_unlock(log);

    leat_status status = active == NULL
                             ? LEAT_OK
                             : segment_read_last_block(active, size, &checkpoint->last_block, err);
    segment_release(active);
    checkpoint_add_log(&checkpoint->out, log->id, buffer_bytes(&checkpoint->state),
                       buffer_bytes(&checkpoint->last_block));
    /* Bytes that are gone already need no protection, and reading them is what reports it. */
    return status == LEAT_CORRUPT ? LEAT_OK : status;
}

/* All the files are started before any is waited for, so that they share the disk's flushes. */
static leat_status start_flush(struct checkpoint *checkpoint, size_t item, leat_error *err)
{
    if (item == checkpoint->flushes.count)
        return LEAT_END;
    struct flush *flush = &checkpoint->flushes.items[item];
    LEAT_TRY(
        index_write(flush->segment, flush->index.blocks, flush->spans, flush->span_count, err));
    if (flush->data)
        segment_start_sync(flush->segment, SEGMENT_DATA);
    if (flush->span_count > 0)
        segment_start_sync(flush->segment, SEGMENT_INDEX);
    return LEAT_OK;
}

static void forget_moved_spans(struct flush *flush)
{
    log_lock(flush->log);
    struct segment *segment = flush->segment;
    struct span_list *recent = &segment->recent;
    segment->index = index_extended(flush->index, flush->spans, flush->span_count);
    struct span_list kept = {NULL, recent->count - flush->span_count,
                             recent->count - flush->span_count};
    if (kept.count > 0)
        kept.items = memcpy(mem_alloc(kept.count * sizeof(struct span)),
                            recent->items + flush->span_count, kept.count * sizeof(struct span));
    free(recent->items);
    *recent = kept;
    log_unlock(flush->log);
}

static leat_status finish_flush(struct checkpoint *checkpoint, size_t item, leat_error *err)
{
    if (item == checkpoint->flushes.count)
        return LEAT_END;
    struct flush *flush = &checkpoint->flushes.items[item];
    if (flush->data)
        LEAT_TRY(segment_sync(flush->segment, SEGMENT_DATA, err));
    if (flush->span_count > 0) {
        LEAT_TRY(segment_sync(flush->segment, SEGMENT_INDEX, err));
        forget_moved_spans(flush);
    }
    return LEAT_OK;
}

static leat_status sync_folders(struct checkpoint *checkpoint, size_t item, leat_error *err)
{
    size_t cursor = item;
    const struct uuid *topic = table_next(&checkpoint->folders, &cursor);
    if (topic != NULL)
        return store_sync_folder(checkpoint->store, topic_folder(*topic).text, err);
    if (item > 0)
        LEAT_TRY(store_sync_folder(checkpoint->store, LOGS_FOLDER, err));
    for (size_t i = 0; i < checkpoint->flushes.count; i++)
        checkpoint->flushes.items[i].segment->named = true;
    checkpoint_finish(&checkpoint->out, store_folder_id(checkpoint->store), &checkpoint->header);
    return LEAT_END;
}

static leat_status record(struct checkpoint *checkpoint, size_t item, leat_error *err)
{
    (void)item;
    struct store *store = checkpoint->store;
    struct checkpoint_history *history = checkpoint->history;
    leat_bytes bytes = buffer_bytes(&checkpoint->out);
    if (checkpoint->whole) {
        LEAT_TRY(checkpoint_file_replace(store, bytes, err));
        history->file_bytes = history->first_bytes = bytes.size;
    } else {
        LEAT_TRY(checkpoint_file_append(store, history->file_bytes, bytes, err));
        history->file_bytes += bytes.size;
    }
    history->last_number = checkpoint->header.number;
    history->clean = checkpoint->header.clean;
    store->figures.checkpoints++;
    journal_release(store->journal, checkpoint->header.cut);
    return LEAT_END;
}

static leat_status end_crossings(struct checkpoint *checkpoint, size_t item, leat_error *err)
{
    (void)item;
    (void)err;
    const struct store_hooks *hooks = &checkpoint->store->options.hooks;
    bool awaited = false;
    for (size_t i = 0; i < checkpoint->work.logs.count; i++) {
        struct log *log = checkpoint->work.logs.items[i];
        log_lock(log);
        log->syncing_from = INT64_MAX;
        awaited |= log->crossing != CROSSING_NONE || log->saving != CROSSING_NONE;
        if (log->crossing == CROSSING_TAKEN)
            log->crossing = CROSSING_NONE;
        bool advanced = log->saving == CROSSING_TAKEN || log->cleaned_saved != log->cleaned_taken;
        if (log->saving == CROSSING_TAKEN)
            log->saving = CROSSING_NONE;
        log->cleaned_saved = log->cleaned_taken;
        if (advanced && checkpoint->kind == CHECKPOINT_LIVE)
            hooks->advanced(log);
        log_unlock(log);
    }
    if (awaited && checkpoint->kind == CHECKPOINT_LIVE)
        hooks->unblocked(hooks->context);
    return LEAT_END;
}

static leat_status remove_files(struct checkpoint *checkpoint, size_t item, leat_error *err)
{
    (void)err;
    const struct checkpoint_work *work = &checkpoint->work;
    if (item < work->discarded.count)
        segment_remove_files(work->discarded.items[item]);
    else if (item - work->discarded.count < work->deleted_topics.count)
        store_remove_topic_folder(checkpoint->store,
                                  work->deleted_topics.items[item - work->discarded.count]);
    else
        return LEAT_END;
    return LEAT_OK;
}

leat_status checkpoint_step(struct checkpoint *checkpoint, leat_error *err)
{
    /* Each is called with 0, 1, 2... until it gives LEAT_END. */
    static leat_status (*const stages[])(struct checkpoint *, size_t, leat_error *) = {
        copy_state, start_flush, finish_flush, sync_folders, record, end_crossings, remove_files};
    leat_status status = stages[checkpoint->stage](checkpoint, checkpoint->item, err);
    if (status == LEAT_END) {
        checkpoint->item = 0;
        return ++checkpoint->stage == COUNT_OF(stages) ? LEAT_END : LEAT_OK;
    }
    if (status != LEAT_OK)
        return error_wrap(err, "checkpoint");
    checkpoint->item++;
    return LEAT_OK;
}

void checkpoint_free(struct checkpoint *checkpoint)
{
    if (checkpoint == NULL)
        return;
    for (size_t i = 0; i < checkpoint->flushes.count; i++) {
        segment_release(checkpoint->flushes.items[i].segment);
        free(checkpoint->flushes.items[i].spans);
    }
    free(checkpoint->flushes.items);
    table_free(&checkpoint->folders);
    checkpoint_work_release(&checkpoint->work);
    buffer_free(&checkpoint->out);
    buffer_free(&checkpoint->state);
    buffer_free(&checkpoint->last_block);
    free(checkpoint);
}
