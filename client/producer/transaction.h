/* A transactional producer's dealings with its coordinators. The application's threads move the
 * phase (transact.c); the loop makes the requests, one at a time (transaction.c).
 *   X1  Only the coordinator changes the id and the epoch, and only between transactions.
 *   X2  A commit is asked for only once every record and offset has been acknowledged. After that
 *       it cannot become an abort, unless the coordinator says that it did not happen.
 *   X3  After any failure nothing more of the transaction is sent. It is aborted once all that is
 *       in flight has been answered or has failed.
 *   X4  If a numbered parcel failed or a request was given up, the next transaction has a new
 *       epoch. That closes the gap in the numbers, and keeps out a copy that is still on its way.
 * In the classic flow a partition or a group is enrolled by a request of its own. In KIP-890's the
 * first write does that, and every end brings a new epoch. */
#pragma once

#include "client/core/call.h"
#include "client/core/progress.h"
#include "client/producer/lane.h"

enum transaction_phase {
    TRANSACTION_IDLE,
    TRANSACTION_OPEN,
    TRANSACTION_COMMITTING, /* These two last until the application has been told the outcome. */
    TRANSACTION_ABORTING,
};

struct transaction {
    struct producer *producer;
    enum transaction_phase phase;
    uint64_t serial; /* Of the latest one begun. */
    bool wants_epoch;
    bool is_classic;
    bool started;        /* The coordinator may know of it. */
    bool commit_sent;    /* X2 */
    bool ended;          /* As the phase says. */
    bool left_gap;       /* X4 */
    leat_error failure;  /* LEAT_OK while it can still commit. */
    bool is_fatal;       /* The failure is for good. */
    struct list offsets; /* Of struct progress, oldest first. */

    char *group; /* The last whose offsets were sent. */
    bool group_enrolled;
    int32_t group_node; /* These two are coordinators, or -1. */
    int32_t node;

    bool calling;
    struct call call;
    struct arena arena;              /* The call's request and response. */
    VECTOR(struct lane *) enrolling; /* In the call. */
    struct backoff backoff;          /* For what the call does not retry itself. */
};

struct transaction *transaction_new(struct producer *producer);
void transaction_free(struct transaction *transaction);
/* In a turn, before the parcels' reports are queued. */
void transaction_step(struct transaction *transaction);
/* For a producer that is leaving: whether there is no more to say to the coordinator. */
bool transaction_is_over(const struct transaction *transaction);
void transaction_abandon(struct transaction *transaction);

/* Whether the lane's parcels may be sent now. */
bool transaction_admits(const struct transaction *transaction, const struct lane *lane);
/* The transaction can no longer commit. The first cause is kept, unless a fatal one follows. */
void transaction_fail(struct transaction *transaction, const leat_error *cause);
/* Whether records and offsets may be added now. */
MUST_USE leat_status transaction_check_open(const struct transaction *transaction, leat_error *err);
/* Unlocked. The same, for the client's transaction. */
MUST_USE leat_status transaction_check_client(leat_client *client, leat_error *err);
/* Unlocked. Adds the offsets to the client's transaction; or, with NULL for them, fails it. */
MUST_USE leat_status transaction_add_offsets_take(leat_client *client, struct progress *progress,
                                                  const leat_error *failure, leat_error *err);
