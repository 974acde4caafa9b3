/* The life of a transactional id, as pure rules: a state and a call go in, and a verdict comes out.
 *
 *   S1  A partition takes a batch of a transaction only while the last stored state names it: as
 *       part of that transaction, or as part of the one before if that leaves a standing enrolment.
 *   S2  Its outcome is stored before any marker is sent, and never changes.
 *   S3  Nothing follows it until every marker is committed.
 *   S4  A producer that has missed an answer gets the same one when it asks again. */
#pragma once

#include "common/wire/codec.h"

#define STRUCT WIRE_DECLARE
#include "broker/txn/messages.def"
#undef STRUCT

/* Stored, so they keep their numbers. */
enum txn_stage {
    TXN_EMPTY,
    TXN_ONGOING,
    TXN_PREPARE_COMMIT,
    TXN_PREPARE_ABORT,
    TXN_COMPLETE_COMMIT,
    TXN_COMPLETE_ABORT,
    TXN_DEAD, /* The id is unknown. */
};

enum txn_verb {
    TXN_INIT,
    TXN_ADD,    /* Puts partitions in the transaction, and starts it if need be. */
    TXN_VERIFY, /* Asks whether they are in it. */
    TXN_END,
    TXN_TIME_OUT,
};

struct txn_ask {
    enum txn_verb verb;
    int64_t producer_id; /* For TXN_INIT, -1 is a new producer. */
    int16_t epoch;
    int32_t timeout_ms;
    struct txn_partition_array partitions;
    bool commit;
    bool raises_epoch; /* KIP-890 */
    bool by_leader;    /* The partitions' leader asks, for a batch that it is about to append. */
};

enum txn_action {
    TXN_ANSWER,
    TXN_STORE,          /* `next`, and then answer. */
    TXN_STORE_AND_WAIT, /* `next`, and ask again once its markers are written. */
    TXN_WAIT,           /* For the markers, and ask again. */
    TXN_NEEDS_ID,       /* Ask again with a fresh producer id. */
};

struct txn_verdict {
    enum txn_action action;
    int16_t error;
    struct txn_state next; /* Owns its partitions, which are sorted. */
};

/* `fresh_id` is a producer id that has never been used, or -1. */
struct txn_verdict txn_decide(const struct txn_state *state, const struct txn_ask *ask,
                              int64_t fresh_id, int64_t now_ms);
bool txn_is_ending(const struct txn_state *state);
/* Whether it is ending with markers in a new epoch, which the same producer goes on with. They can
 * then be told from the next transaction's, and a successor that sends them again finds out whether
 * that one has begun. So its partitions stand enrolled for the next, with no further write. */
bool txn_leaves_standing(const struct txn_state *state);
/* The state once its markers, if it awaits any, are written. It has no partitions. */
struct txn_state txn_completed(const struct txn_state *state);
/* As Kafka spells it. */
const char *txn_stage_name(enum txn_stage stage);
/* The copy is sorted. */
struct txn_partition_array txn_partitions_copy(struct txn_partition_array partitions);
bool txn_partitions_cover(struct txn_partition_array sorted, struct txn_partition_array wanted);
