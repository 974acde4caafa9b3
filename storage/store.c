/* The store's life cycle, its table of logs, and what it hands to each checkpoint. */
#include "common/base/error.h"
#include "storage/identity.h"
#include "storage/log_private.h"
#include "storage/recovery.h"
#include "storage/store_private.h"

#include <stdlib.h>

#define MIN_JOURNAL_BYTES ((size_t)256 << 10)
#define MIN_BYPASS_BYTES (4 * FS_BLOCK_BYTES)

static struct store *store_new(const struct store_options *options)
{
    struct store *store = NEW(struct store);
    store->options = *options;
    store->options.journal_bytes =
        round_up_to_block(MAX(options->journal_bytes, MIN_JOURNAL_BYTES));
    store->options.bypass_bytes = MIN(MAX(options->bypass_bytes, MIN_BYPASS_BYTES),
                                      journal_group_bytes(store->options.journal_bytes));
    store->fs = options->fs;
    store->clock = options->clock;
    store->logger = options->logger;
    pthread_mutex_init(&store->lock, NULL);
    pthread_mutex_init(&store->repair_lock, NULL);
    pthread_cond_init(&store->sync_ended, NULL);
    file_cache_init(&store->files, options->max_open_files);
    space_init(&store->space, options->fs, options->logger, options->reserve_bytes);
    store->checkpointer = checkpointer_new(store);
    store->waker = waker_new(store);
    return store;
}

static leat_status start(struct store *store, leat_error *err)
{
    LEAT_TRY(identity_claim(store, err));
    uint64_t last_checkpoint = 0;
    leat_status status = recovery_run(store, &last_checkpoint, err);
    if (status != LEAT_OK)
        return error_wrap(err, "recover %s", store->fs->root);
    LEAT_TRY(fs_make_folder(store->fs, LOGS_FOLDER, err));
    LEAT_TRY(journal_open(store, &store->journal, err));
    LEAT_TRY(checkpointer_begin_run(store->checkpointer, last_checkpoint, err));
    LEAT_TRY(journal_shrink_file(store->journal, err));
    if (!store->was_clean)
        store_sweep(store);
    space_check(&store->space);
    return store_check_health(store, err);
}

leat_status store_open(const struct store_options *options, struct store **opened, leat_error *err)
{
    /* Each attempt's failure is returned, so the hook has nothing to add. */
    for (bool first = true;; first = false) {
        struct store *store = store_new(options);
        store->options.hooks.failed = NULL;
        leat_status status = start(store, err);
        if (status == LEAT_OK) {
            store->options.hooks.failed = options->hooks.failed;
            *opened = store;
            return LEAT_OK;
        }
        bool again = first && status == LEAT_NO_SPACE && space_give_up_reserve(&store->space);
        store_free(store);
        if (!again)
            return status;
    }
}

leat_status store_open_read_only(const struct store_options *options, struct store **opened,
                                 leat_error *err)
{
    struct store *store = store_new(options);
    store->read_only = true;
    leat_status status = identity_read(store->fs, &store->identity, err);
    uint64_t last_checkpoint = 0;
    if (status == LEAT_OK)
        status = recovery_run(store, &last_checkpoint, err);
    if (status == LEAT_OK)
        *opened = store;
    else
        store_free(store);
    return status;
}

leat_status store_flush(struct store *store, leat_error *err)
{
    LEAT_TRY(store_check_health(store, err));
    return checkpointer_end_run(store->checkpointer, err);
}

void store_halt(struct store *store)
{
    store->halted = true;
}

void store_free(struct store *store)
{
    if (store == NULL)
        return;
    waker_free(store->waker);
    checkpointer_free(store->checkpointer);
    journal_free(store->journal);
    checkpoint_work_release(&store->work);
    TABLE_EACH (struct log, log, &store->logs)
        log_release(log);
    table_free(&store->logs);
    free(store->syncing.items);
    free(store->past.unsynced_topics.items);
    file_cache_destroy(&store->files);
    space_destroy(&store->space);
    fs_close(store->folder_lock);
    pthread_cond_destroy(&store->sync_ended);
    pthread_mutex_destroy(&store->repair_lock);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

struct store_statistics store_statistics(struct store *store)
{
    return (struct store_statistics){
        .journal_syncs = store->figures.journal_syncs,
        .journal_bytes = store->figures.journal_bytes,
        .journal_sync_us = store->figures.journal_sync_us,
        .journal_stalls = store->figures.journal_stalls,
        .bypassed_batches = store->figures.bypassed_batches,
        .checkpoints = store->figures.checkpoints,
        .replayed_entries = store->figures.replayed_entries,
        .rebuilt_indexes = store->figures.rebuilt_indexes,
        .damaged_reads = store->figures.damaged_reads,
        .compactions = store->figures.compactions,
        .free_bytes = store->space.free_bytes,
        .disk_bytes = store->space.disk_bytes,
        .disk_full = store->space.full,
    };
}

struct log *store_log(struct store *store, struct log_id id)
{
    pthread_mutex_lock(&store->lock);
    struct log *log = table_get(&store->logs, log_id_key(&id));
    if (log == NULL) {
        log = log_new(store, id);
        table_put(&store->logs, log_id_key(&log->id), log);
    }
    log_retain(log);
    pthread_mutex_unlock(&store->lock);
    return log;
}

struct log_list store_list_logs(struct store *store)
{
    struct log_list list = {0};
    pthread_mutex_lock(&store->lock);
    TABLE_EACH (struct log, log, &store->logs)
        *VECTOR_PUSH(&list) = log_retain(log);
    pthread_mutex_unlock(&store->lock);
    return list;
}

void log_list_release(struct log_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        log_release(list->items[i]);
    free(list->items);
    *list = (struct log_list){0};
}

void store_drop_log(struct store *store, struct log_id id)
{
    pthread_mutex_lock(&store->lock);
    struct log *log = table_remove(&store->logs, log_id_key(&id));
    pthread_mutex_unlock(&store->lock);
    if (log == NULL)
        return;
    log_lock(log);
    log_mark_deleted(log);
    log_unlock(log);
    log_release(log);
}

void store_delete_topic(struct store *store, struct uuid topic, int32_t partition_count)
{
    for (int32_t partition = 0; partition < partition_count; partition++)
        store_drop_log(store, (struct log_id){topic, partition});
    pthread_mutex_lock(&store->lock);
    *VECTOR_PUSH(&store->work.deleted_topics) = topic;
    pthread_mutex_unlock(&store->lock);
}

void store_commit(struct store *store)
{
    journal_commit(store->journal);
}

bool store_awaits_sync(struct store *store)
{
    return journal_has_work(store->journal);
}

void store_tick(struct store *store)
{
    if (store_is_stopped(store))
        return;
    space_check(&store->space);
    journal_rest(store->journal);
    pthread_mutex_lock(&store->lock);
    bool frees_space = store->work.discarded.count > 0 || store->work.deleted_topics.count > 0;
    bool has_logs = store->work.logs.count > 0;
    pthread_mutex_unlock(&store->lock);
    checkpointer_tick(store->checkpointer, frees_space, has_logs);
}

void store_list_active(struct store *store, struct log *log)
{
    pthread_mutex_lock(&store->lock);
    *VECTOR_PUSH(&store->work.logs) = log_retain(log);
    pthread_mutex_unlock(&store->lock);
}

void store_discard_segment_take(struct store *store, struct segment *segment)
{
    pthread_mutex_lock(&store->lock);
    *VECTOR_PUSH(&store->work.discarded) = segment;
    pthread_mutex_unlock(&store->lock);
}

void store_note_unsynced(struct store *store, size_t size)
{
    uint64_t before = atomic_fetch_add_explicit(&store->unsynced_bytes, size, memory_order_relaxed);
    if (before <= store->options.unsynced_bytes && before + size > store->options.unsynced_bytes)
        checkpointer_request(store->checkpointer);
}

struct checkpoint_work store_take_work(struct store *store)
{
    store->unsynced_bytes = 0;
    pthread_mutex_lock(&store->lock);
    struct checkpoint_work work = store->work;
    store->work = (struct checkpoint_work){0};
    pthread_mutex_unlock(&store->lock);
    return work;
}

void checkpoint_work_release(struct checkpoint_work *work)
{
    log_list_release(&work->logs);
    for (size_t i = 0; i < work->discarded.count; i++)
        segment_release(work->discarded.items[i]);
    free(work->discarded.items);
    free(work->deleted_topics.items);
    *work = (struct checkpoint_work){0};
}
