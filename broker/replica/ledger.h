/* How the broker writes and reads back records of its own: the metadata log and the offsets topic.
 * These are always synced, and may use the disk space that is held back from producers. */
#pragma once

#include "broker/node.h"
#include "broker/replica/partition.h"

struct ledger_record {
    leat_bytes key;
    leat_bytes value;
};

/* `error` is KAFKA_NONE once the records are committed, the first of them at `offset`. Any other
 * means that they were not written and never will be. */
typedef void ledger_done(void *context, int16_t error, int64_t offset);

struct ledger *ledger_new(struct broker *broker);
/* Drops unfinished writes without calling back. */
void ledger_free(struct ledger *ledger);

/* On the control loop. Copies the records into one batch, so that all of them commit or none.
 * Writes to one partition are stored, and called back, in the order of these calls, and never
 * before this returns. `done` may be NULL, and is not called after broker_halt(). Only the segment
 * and index settings of `config` are used, and they are copied. */
void ledger_append(struct ledger *ledger, struct partition *partition,
                   const struct topic_config *config, const struct ledger_record *records,
                   size_t count, ledger_done *done, void *context);

struct ledger_entry {
    int64_t offset;
    int32_t leader_epoch;
    int64_t time_ms;
    leat_bytes key;
    leat_bytes value;
};

typedef leat_status ledger_visit(void *context, const struct ledger_entry *entry, leat_error *err);

/* Visits every committed record in order, until one fails. Blocks. Damage is LEAT_CORRUPT, with the
 * file and offset named. */
MUST_USE leat_status ledger_replay(struct partition *partition, ledger_visit *visit, void *context,
                                   leat_error *err);
