/* Compaction by key. One round maps the keys of the log's dirty part, as far as memory allows, and
 * then rewrites the sealed segments up to there, oldest first, merging small ones.
 *   K1  Offsets and order never change, and the latest record of each key stays.
 *   K2  A new segment is synced before it replaces old ones, whose files outlive the next
 *       checkpoint. So a crash at any step leaves the log as it was after some earlier step.
 *   K3  A record goes only for a later one that is synced, even in a log that is written without
 *       `durable`. Others may copy the gap at once, and it must not outlive its cause.
 *   K4  Aborted records go, and replace nothing. A marker is treated as a tombstone once a round
 *       has left no batch of its transaction.
 *   K5  Every round maps at least one more record, and may end inside a batch.
 *   K6  It works on a full disk, but leaves half the reserve, for checkpoints and restarts.
 * One round at a time may run on a log, beside appends, reads and trims. A cut or a repair ends it.
 */
#pragma once

#include "storage/log.h"

struct cleaner;

struct cleaner_policy {
    int64_t now_ms;
    int64_t doubt_ms;      /* It may be this much later than `now_ms`. */
    int64_t bound;         /* Nothing at or beyond this offset is touched or counted. */
    int64_t passed_by_all; /* No tombstone or marker at or beyond this offset is removed. */
    int64_t delete_retention_ms;
    /* Appends further apart are not merged into one segment, which retention takes as a whole. */
    int64_t merge_span_ms;
    int64_t min_lag_ms; /* Both lags count from the time of the append. */
    int64_t max_lag_ms;
    double min_dirty_ratio;
    size_t memory_bytes;
    uint32_t segment_bytes;
    uint32_t index_interval_bytes;
    /* Whether a batch that has lost all its records must keep its header, from which a copy of
     * the log learns to know a retry. Called without the log's lock. */
    bool (*may_be_retried)(struct log *log, const struct batch_header *header);
    /* Whether a transactional batch below `bound` was aborted. Called without the lock. */
    bool (*was_aborted)(struct log *log, const struct batch_header *header);
    /* The abort markers at these rising offsets have just left the log. Called with it. */
    void (*markers_removed)(struct log *log, const int64_t *offsets, size_t count);
};

/* Starts a round, or gives NULL if the log needs none. Touches no file. */
struct cleaner *cleaner_new(struct log *log, const struct cleaner_policy *policy);
/* Does a bounded amount of work, blocking. LEAT_OK while there is more, then LEAT_END. */
MUST_USE leat_status cleaner_step(struct cleaner *cleaner, leat_error *err);
/* Whether the round has ended well, but had no memory for all the keys. */
bool cleaner_left_keys(const struct cleaner *cleaner);
/* At any step. What has been replaced stays so. */
void cleaner_free(struct cleaner *cleaner);
