/* A data folder: the logs of many partitions, and the one journal that makes them durable.
 * docs/formats.md has the files, and docs/architecture.md the reasons.
 *
 * An append goes to its segment through the page cache, and a copy goes to the journal, a ring that
 * is synced in groups. A checkpoint syncs the segments and records each log's state, which frees
 * the ring. Recovery loads the last checkpoint and replays the ring from there.
 *
 *   T1  What log_durable_end() has covered survives a power cut, for logs written with `durable`.
 *   T2  After a failed sync nothing more becomes durable, and the `failed` hook is called.
 *   T3  No block that holds synced bytes is written unless a synced copy of them lies elsewhere.
 *   T4  A segment's file is removed only after a checkpoint that no longer names it.
 *
 * Any thread may call. Locks are taken in the order: a log's, then the store's or the journal's. */
#pragma once

#include "common/base/clock.h"
#include "common/base/fs.h"
#include "common/base/logger.h"
#include "common/base/reader.h"
#include "common/base/uuid.h"
#include "common/base/workers.h"
#include "common/wire/batch.h"
#include "storage/log.h"

struct store;

/* How the store's user keeps state of its own beside each log (see log_owner), and hears of
 * progress. Hooks that take a log are called with its lock held, or when no one else has it. */
struct store_hooks {
    void *context;
    size_t owner_bytes;
    void (*save)(struct log *log, struct buffer *out);
    /* Reads what `save` wrote; a failure is left in `in`. */
    void (*restore)(struct log *log, struct reader *in);
    /* Recovery found a batch that the restored state does not cover. Of one that has
     * `bypass_bytes` or more, only the header may be read. */
    void (*replay)(struct log *log, const uint8_t *batch, const struct batch_header *header,
                   int64_t append_ms);
    /* Recovery goes on after offsets, from this one, that it cannot replay. May be NULL. */
    void (*lost)(struct log *log, int64_t from);
    /* The log's durable start or end has moved, or it was deleted. */
    void (*advanced)(struct log *log);
    void (*release)(struct log *log);
    /* The log has lost all from `end` on, or with `wholly` everything; in recovery too. */
    void (*truncated)(struct log *log, int64_t end, bool wholly);
    /* A read or the scrub has found [from, to) damaged. May be NULL. Called without the lock. */
    void (*damaged)(void *context, struct log *log, int64_t from, int64_t to);
    /* Appends and cuts that got LEAT_AGAIN may now succeed. Called on a worker. */
    void (*unblocked)(void *context);
    /* The disk can no longer be trusted, and the process should end. Called on a worker. */
    void (*failed)(void *context, const leat_error *cause);
};

struct store_options {
    struct fs *fs;
    const struct clock *clock;
    struct workers *workers; /* Needs three threads, and one for each job of the caller's. */
    const struct logger *logger;
    struct store_hooks hooks;
    int32_t node_id;
    struct uuid cluster_id;  /* Zero accepts the folder's, or draws one for an empty folder. */
    bool awaits_cluster;     /* An empty folder gets no cluster id until store_adopt_cluster(). */
    size_t journal_bytes;    /* The ring's size. A checkpoint starts when a quarter is in use. */
    size_t bypass_bytes;     /* A batch this large is synced in its segment, and not copied. */
    uint64_t unsynced_bytes; /* A checkpoint starts when this much lies outside the journal. */
    int64_t checkpoint_interval_ms; /* And when anything has been unsynced for this long. */
    uint64_t reserve_bytes;         /* Free space that only `essential` logs may use. */
    size_t max_open_files;
};

struct store_statistics {
    uint64_t journal_syncs;
    uint64_t journal_bytes;
    uint64_t journal_sync_us; /* The sum of their times. */
    uint64_t journal_stalls;  /* Times that the ring was full. */
    uint64_t bypassed_batches;
    uint64_t checkpoints;
    uint64_t replayed_entries;
    uint64_t rebuilt_indexes;
    uint64_t damaged_reads;
    uint64_t compactions;
    uint64_t free_bytes;
    uint64_t disk_bytes;
    bool disk_full;
};

/* Locks the folder and recovers it, or sets up an empty one. Blocks. */
MUST_USE leat_status store_open(const struct store_options *options, struct store **store,
                                leat_error *err);
/* For looking at a folder without changing or locking it. The logs are what their segments hold,
 * which after a power cut may be less than the journal would restore. Damage to the journal or to a
 * checkpoint is logged as an error. */
MUST_USE leat_status store_open_read_only(const struct store_options *options, struct store **store,
                                          leat_error *err);
/* Syncs everything, so that the next start has nothing to replay. Blocks; the workers are idle. */
MUST_USE leat_status store_flush(struct store *store, leat_error *err);
/* Writes nothing. The workers are idle, and every log has been released. */
void store_free(struct store *store);
/* Makes the store's jobs end at their next step, so that the workers can be drained. */
void store_halt(struct store *store);
/* Zero while the folder awaits one. */
struct uuid store_cluster_id(struct store *store);
/* Makes the folder this cluster's, durably, whether it was no one's or another's. Blocks. */
MUST_USE leat_status store_adopt_cluster(struct store *store, struct uuid id, leat_error *err);
/* Drawn when the folder was made, so a wiped node has another. */
struct uuid store_folder_id(const struct store *store);

/* What earlier runs may have lost. It adds up over restarts, until store_forget_past(). */
struct store_past {
    bool crashed;
    bool damaged; /* The journal was, so any log may have lost its end. */
    /* Topics with a log that was being written without `durable` at a crash. */
    const struct uuid *unsynced_topics;
    size_t unsynced_count;
};

/* Valid until store_forget_past(), which takes effect with a later checkpoint. */
struct store_past store_past(struct store *store);
void store_forget_past(struct store *store);

struct store_statistics store_statistics(struct store *store);

/* The log with this id, empty if it is new; that touches no file. Release it with log_release(). */
struct log *store_log(struct store *store, struct log_id id);

struct log_list {
    struct log **items;
    size_t count;
    size_t capacity;
};

struct log_list store_list_logs(struct store *store);
void log_list_release(struct log_list *list);

/* Starts a sync of what has been appended, unless one is running: then it follows that one. */
void store_commit(struct store *store);
/* Whether anything that was appended waits for the journal. */
bool store_awaits_sync(struct store *store);
/* Call about once a second. Starts a checkpoint if one is due, and looks at the free space. */
void store_tick(struct store *store);

/* Drops a topic's logs now, and its files after the next checkpoint. The caller has made the
 * decision durable, and repeats it through store_reconcile() after a crash. */
void store_delete_topic(struct store *store, struct uuid topic, int32_t partition_count);

enum topic_fate {
    TOPIC_LIVE,
    TOPIC_DELETED,
    TOPIC_UNKNOWN,
};

/* Once, after opening: asks about each topic in the folder. A deleted one is removed. An unknown
 * one, like anything else that does not belong in logs/, is moved to aside/. Blocks. */
MUST_USE leat_status store_reconcile(struct store *store,
                                     enum topic_fate (*fate)(void *context, struct uuid topic),
                                     void *context, leat_error *err);
