/* Transactions, kept in the transactions topic. Lives on the control loop. state.h has the rules.
 * Where Kafka says CONCURRENT_TRANSACTIONS and has the client sleep, the call waits here instead.
 */
#pragma once

#include "broker/cluster/member.h"
#include "broker/replica/tenure.h"
#include "broker/txn/state.h"

/* The caller keeps it, and all that it points to, until `done`. */
struct txn_call {
    leat_bytes id;
    struct txn_ask ask;
    /* Called once, perhaps at once, within a few seconds, and not after broker_halt(). */
    void (*done)(struct txn_call *call);

    /* The answer. After an error that may pass, what was asked may yet take effect. */
    int16_t error;
    int64_t producer_id; /* This and the epoch are what the producer goes on with. */
    int16_t epoch;
    int32_t coordinator_epoch;

    /* For whoever is working on it. */
    struct txn_coordinator *coordinator;
    struct parked parked;
    struct producer_id_wait id_wait;
    struct quorum_wait latest;
    bool confirmed; /* This node has caught up with the cluster since the call came. */
    int64_t deadline_ms;
    int64_t serial;
    int32_t node;
};

struct txn_entry {
    leat_bytes id;
    struct bucket *bucket;
    struct txn_state state; /* As committed, unless it is `unsaved`. */
    struct txn_state next;  /* While `writing`. */
    bool writing;
    bool unsaved; /* The log still says that the last transaction is ending. */
    int64_t save_at_ms;
    struct txn_partition_array standing; /* Those that the next can enrol while it is unsaved. */
    struct txn_call *caller;             /* Is answered when the write ends. */
    struct list waiting;                 /* Of calls, in order. */
    struct delivery *delivery;
    int64_t deadline_ms; /* While it is ongoing, by the steady clock. */
    struct list in_active;
};

struct txn_outcomes {
    uint64_t committed;
    uint64_t aborted;
    uint64_t timed_out; /* Aborted at or after the deadline. */
};

struct txn_coordinator {
    struct tenure tenure; /* Its entries are transactions. */
    struct list active;   /* Those that need to be looked at from time to time. */
    struct timer *tick;
    struct {
        struct timer *timer;
        int32_t bucket; /* These two are where the pass has got to. */
        size_t position;
    } expiry;
    bool said_full;
    struct txn_outcomes outcomes;
};

/* It coordinates nothing until a review of its tenure finds the topic in the catalog. */
struct txn_coordinator *txn_coordinator_new(struct broker *broker);
/* The workers are idle and the loop has no tasks. Calls are not its to free. */
void txn_coordinator_free(struct txn_coordinator *coordinator);
void txn_coordinator_call(struct txn_coordinator *coordinator, struct txn_call *call);
void txn_call_fail(struct txn_call *call, int16_t error);
/* For one that is idle. It is freed once that is stored. */
void txn_entry_expire(struct txn_entry *transaction);

/* ---- ids.c ---- */

void txn_ids_start(struct txn_coordinator *coordinator);
/* Whether a new id may be taken. */
bool txn_ids_have_room(struct txn_coordinator *coordinator, leat_bytes id);

/* ---- records.c ---- */

/* The memory that an idle id takes. */
size_t txn_entry_bytes(leat_bytes id);

/* These touch only the bucket's table, so its loader may use them. */
struct txn_entry *txn_entry_new(struct bucket *bucket, leat_bytes id);
void txn_entry_free(struct txn_entry *transaction);
MUST_USE leat_status txn_entry_load(struct bucket *bucket, const struct ledger_entry *entry,
                                    struct arena *scratch, leat_error *err);
/* Appends `next` to the ledger. */
void txn_entry_store(struct txn_entry *transaction, ledger_report *report);
