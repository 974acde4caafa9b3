/* How the broker writes and reads back records of its own, in one partition of an internal topic.
 * These are always synced, and may use the disk space that is held back from producers. A ledger
 * is its partition's only writer, and lives on the control loop.
 *
 *   B1  A write is appended only in the leader epoch that the ledger was started in, and only while
 *       the in-sync set has its minimum.
 *   B2  Writes are stored, and reported committed, in the order in which they were made.
 *   B3  Until the ledger is stopped, every write that commits is reported, however late. So a
 *       replay and then those reports add up to the committed log.
 */
#pragma once

#include "broker/node.h"
#include "broker/replica/partition.h"
#include "common/wire/marker.h"

struct ledger_record {
    leat_bytes key;
    leat_bytes value;
};

/* The transaction that a write is part of or, if it has no records, that it ends. */
struct ledger_txn {
    struct marker producer; /* The outcome and the coordinator's epoch count only for an end. */
    struct txn_permit permit;
    enum marker_aim aim;
};

enum ledger_outcome {
    LEDGER_COMMITTED,
    LEDGER_REFUSED, /* It was not written, and never will be. */
    /* It is written, but has not committed within offsets.commit.timeout.ms, or cannot for now. If
     * it does after all, that is reported too. Until then new writes are refused. */
    LEDGER_OVERDUE,
};

/* `cause` is the Kafka error that says why it is not committed. It must not stop the ledger. */
typedef void ledger_report(void *context, enum ledger_outcome outcome, int16_t cause);

/* It is stopped. The caller keeps the partition alive. */
struct ledger *ledger_new(struct broker *broker, struct partition *partition);
/* The loop has no tasks. */
void ledger_free(struct ledger *ledger);

/* For the leader. True if all that the log holds is committed, whoever wrote it, so that a replay
 * misses nothing. Otherwise calls `settled` when that is so. Write only after that. */
MUST_USE bool ledger_start(struct ledger *ledger, int32_t leader_epoch,
                           void (*settled)(void *context), void *context);
/* Nothing is called after this. Writes that were unfinished may or may not commit. */
void ledger_stop(struct ledger *ledger);

/* Copies the records into one batch, so that all of them commit or none. `report` is never called
 * before this returns, or after broker_halt(). Only the segment and index settings of `config` are
 * used, and they are copied. `txn` may be NULL. */
void ledger_append(struct ledger *ledger, const struct topic_config *config,
                   const struct ledger_txn *txn, const struct ledger_record *records, size_t count,
                   ledger_report *report, void *context);

/* ---- These need no ledger, and no loop. ---- */

/* Appends to `out` the batch that ledger_append() would write. */
struct batch_header ledger_build_batch(const struct ledger_record *records, size_t count,
                                       int64_t now_ms, struct buffer *out);
struct batch_header ledger_build_txn_batch(const struct ledger_txn *txn,
                                           const struct ledger_record *records, size_t count,
                                           int64_t now_ms, struct buffer *out);

struct ledger_entry {
    int64_t offset;
    leat_bytes key;
    leat_bytes value;
    bool transactional;
    int64_t producer_id;
    const struct marker *marker; /* If the record is one. */
};

typedef leat_status ledger_visit(void *context, const struct ledger_entry *entry, leat_error *err);

/* Visits every record below `end` in order, until one fails. Blocks. Damage is LEAT_CORRUPT, with
 * the file and offset named. */
MUST_USE leat_status ledger_replay(struct log *log, int64_t end, ledger_visit *visit, void *context,
                                   leat_error *err);
