#include "storage/recovery.h"

#include "common/base/error.h"
#include "storage/checkpoint_file.h"
#include "storage/folders.h"
#include "storage/log_state.h"
#include "storage/redo.h"
#include "storage/store_private.h"

#include <inttypes.h>
#include <stdlib.h>

struct recovery {
    struct store *store;
    struct checkpoint_contents checkpoint;
    struct table redos; /* For the logs that were awake, by id. */
};

static struct redo *redo_of(struct recovery *recovery, struct log_id id)
{
    struct redo *redo = table_get(&recovery->redos, log_id_key(&id));
    if (redo == NULL) {
        redo = NEW(struct redo);
        redo->log = store_log(recovery->store, id);
        table_put(&recovery->redos, log_id_key(&redo->log->id), redo);
    }
    return redo;
}

static void note_unsynced(struct recovery *recovery, struct log_id id)
{
    *VECTOR_PUSH(&recovery->store->past.unsynced_topics) = id.topic;
}

static leat_status restore_logs(struct recovery *recovery, leat_error *err)
{
    struct log_id id;
    leat_bytes state;
    for (size_t cursor = 0; checkpoint_next_log(&recovery->checkpoint, &cursor, &id, &state);) {
        struct log *log = store_log(recovery->store, id);
        leat_bytes last_block = {0};
        leat_status status = log_state_restore(log, state, &last_block, err);
        if (log->unjournalled)
            note_unsynced(recovery, id);
        if (status == LEAT_OK && log->wakefulness != LOG_ASLEEP)
            status = redo_last_block(redo_of(recovery, id), last_block, err);
        log_release(log);
        LEAT_TRY(status);
    }
    return LEAT_OK;
}

static leat_status replay_entry(void *context, uint64_t sequence, const struct journal_entry *entry,
                                leat_error *err)
{
    struct recovery *recovery = context;
    recovery->store->figures.replayed_entries++;
    struct redo *redo = redo_of(recovery, entry->log);
    /* A checkpoint copies each log some time after its cut. */
    if (sequence <= redo->log->last_sequence)
        return LEAT_OK;
    if (entry->kind == JOURNAL_WAKE_UNJOURNALLED)
        note_unsynced(recovery, entry->log);
    return redo_entry(redo, entry, recovery->store->journal_damaged, err);
}

static void note_damage(void *context, uint64_t position)
{
    struct recovery *recovery = context;
    recovery->store->journal_damaged = true;
    LOG_ERROR(recovery->store->logger,
              "%s/" JOURNAL_FILE " is damaged at byte %" PRIu64
              ": the records that it held are looked for in the segments, and any that are not "
              "there are lost",
              recovery->store->fs->root, position);
}

/* The lost entries may be all that told of a log, so every log with a file is looked at. */
static leat_status redo_every_log(struct recovery *recovery, leat_error *err)
{
    struct name_list folders = {0};
    leat_status status = folder_list(recovery->store->fs, LOGS_FOLDER, &folders, err);
    for (size_t i = 0; i < folders.count && status == LEAT_OK; i++) {
        struct uuid topic;
        if (!topic_folder_parse(folders.items[i], &topic))
            continue;
        struct name_list files = {0};
        status = folder_list(recovery->store->fs, topic_folder(topic).text, &files, err);
        for (size_t j = 0; j < files.count; j++) {
            struct segment_name name;
            enum segment_part part;
            if (segment_path_parse(topic, files.items[j], &name, &part))
                redo_of(recovery, name.log);
        }
        name_list_free(&files);
    }
    name_list_free(&folders);
    return status;
}

/* A first start that was cut short has an identity, and nothing else to lose. */
static leat_status accept_no_checkpoint(struct store *store, const leat_error *missing,
                                        leat_error *err)
{
    struct name_list folders = {0};
    leat_status status = folder_list(store->fs, LOGS_FOLDER, &folders, err);
    if (status == LEAT_OK && folders.count > 0)
        status = error_set(err, LEAT_CORRUPT, "%s", missing->message);
    name_list_free(&folders);
    return status;
}

static leat_status recover(struct recovery *recovery, leat_error *err)
{
    struct store *store = recovery->store;
    leat_error cause;
    leat_status status = checkpoint_file_load(store, &recovery->checkpoint, &cause);
    if (status == LEAT_NOT_FOUND)
        return accept_no_checkpoint(store, &cause, err);
    if (status != LEAT_OK)
        return error_copy(err, &cause);
    store->past = recovery->checkpoint.past;
    recovery->checkpoint.past = (struct past){0};
    LEAT_TRY(restore_logs(recovery, err));
    store->was_clean = recovery->checkpoint.header.clean;
    struct journal_reader reader = {recovery, replay_entry, note_damage};
    if (!store->was_clean)
        LEAT_TRY(journal_replay(store, recovery->checkpoint.header.cut, &reader, err));
    if (recovery->store->journal_damaged)
        LEAT_TRY(redo_every_log(recovery, err));
    TABLE_EACH (struct redo, redo, &recovery->redos)
        LEAT_TRY(redo_finish(redo, recovery->store->journal_damaged, err));
    store->past.crashed |= !store->was_clean;
    store->past.damaged |= store->journal_damaged;
    past_tidy(&store->past);

    TABLE_EACH (struct log, log, &store->logs) {
        log->last_sequence = 0; /* The next journal numbers its entries afresh. */
        log->durable_end = log->end;
        log_set_durable_start(log, log->start);
    }
    return LEAT_OK;
}

leat_status recovery_run(struct store *store, uint64_t *last_checkpoint, leat_error *err)
{
    struct recovery recovery = {.store = store};
    leat_status status = recover(&recovery, err);
    *last_checkpoint = recovery.checkpoint.header.number;
    TABLE_EACH (struct redo, redo, &recovery.redos) {
        log_release(redo->log);
        buffer_free(&redo->pending);
        free(redo);
    }
    table_free(&recovery.redos);
    checkpoint_contents_free(&recovery.checkpoint);
    return status;
}
