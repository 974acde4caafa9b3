/* A store's fields, for the rest of storage/. */
#pragma once

#include "common/base/table.h"
#include "storage/checkpointer.h"
#include "storage/file_cache.h"
#include "storage/identity.h"
#include "storage/journal.h"
#include "storage/past.h"
#include "storage/space.h"
#include "storage/store.h"
#include "storage/waker.h"

/* What the next checkpoint has to deal with. Each log and segment here is held. */
struct checkpoint_work {
    struct log_list logs; /* Those that have changed or are not asleep. */
    VECTOR(struct segment *) discarded;
    VECTOR(struct uuid) deleted_topics;
};

struct store {
    struct store_options options;
    struct fs *fs;
    const struct clock *clock;
    const struct logger *logger;
    struct identity identity; /* `lock` guards its cluster id. */
    struct fs_file *folder_lock;
    bool read_only;
    bool was_clean;       /* The run before this one ended with store_flush(). */
    bool journal_damaged; /* Recovery found it so. */
    struct file_cache files;
    struct space space;
    struct journal *journal;
    struct checkpointer *checkpointer;
    struct waker *waker;
    pthread_mutex_t repair_lock; /* One index is rebuilt at a time. */
    atomic_bool halted;
    atomic_bool failed;
    _Atomic uint64_t unsynced_bytes;

    pthread_mutex_t lock; /* Guards the fields from here to the figures. */
    struct table logs;
    struct past past;
    struct checkpoint_work work;
    VECTOR(struct fs_file *) syncing;
    pthread_cond_t sync_ended;
    uint32_t reported_damage[16]; /* Checksums of recent messages, so that each is logged once. */
    size_t reported_count;

    struct {
        _Atomic uint64_t journal_syncs, journal_bytes, journal_sync_us, journal_stalls;
        _Atomic uint64_t bypassed_batches, checkpoints, replayed_entries, rebuilt_indexes;
        _Atomic uint64_t damaged_reads, compactions;
    } figures;
};

static inline bool store_is_stopped(const struct store *store)
{
    return store->halted || store->failed;
}

MUST_USE leat_status store_check_health(const struct store *store, leat_error *err);
MUST_USE leat_status store_check_format(uint32_t format, leat_error *err);
void store_fail(struct store *store, const leat_error *cause);
void store_report_damage(struct store *store, const leat_error *damage);

/* A failure of either fails the store: what the disk holds is no longer known. */
MUST_USE leat_status store_sync_file(struct store *store, struct fs_file *file, leat_error *err);
MUST_USE leat_status store_sync_folder(struct store *store, const char *path, leat_error *err);
/* Opens a file that recovery is about to act on, so that it reads as it would after a power cut: it
 * is synced, and read around the cache, which after a failed sync shows more than the disk holds.
 * Positions, sizes and memory are multiples of FS_BLOCK_BYTES. */
MUST_USE leat_status store_open_durable(struct store *store, const char *path,
                                        struct fs_file **file, leat_error *err);
/* Empties `buffer`, and gives it room for `size` bytes of such reads. It must not grow. */
void store_align_buffer(struct buffer *buffer, size_t size);
/* Logs a failure, unless the file is gone already. */
void store_remove_file(struct store *store, const char *path);
void store_remove_topic_folder(struct store *store, struct uuid topic);
/* Removes the files that a crash left behind. For after the run's first checkpoint. */
void store_sweep(struct store *store);

void store_list_active(struct store *store, struct log *log);
void store_discard_segment_take(struct store *store, struct segment *segment);
void store_note_unsynced(struct store *store, size_t size);
/* Takes the log out of the store, and marks it deleted. */
void store_drop_log(struct store *store, struct log_id id);
struct checkpoint_work store_take_work(struct store *store);
void checkpoint_work_release(struct checkpoint_work *work);
