/* Carries enrolments from partitions' leaders to coordinators, and markers back. Either end may be
 * this node. Lives on the control loop.
 *
 *   C1  A marker is appended only in the leader epoch, and the session, that its order named.
 *   C2  Only the receipt for the latest order counts. So when a delivery ends no copy of its marker
 *       is still about, to end the next transaction. A raised one may be, but cannot end that. */
#pragma once

#include "broker/txn/coordinator.h"

struct courier {
    struct broker *broker;
    int64_t last_serial;
    struct table questions;  /* Calls that wait for another node, by serial. */
    struct list guests;      /* Other nodes' calls. */
    struct table deliveries; /* By serial. */
    struct list jobs;        /* Markers that are being written here. */
};

/* Before peers_start(). */
struct courier *courier_new(struct broker *broker);
/* The loop has no tasks. Every delivery has ended or been cancelled. */
void courier_free(struct courier *courier);
/* Leaders have changed, so what waits for one is tried at once. */
void courier_review(struct courier *courier);

/* Has whichever node coordinates the id serve a TXN_ADD or a TXN_VERIFY. */
void courier_enrol(struct courier *courier, struct txn_call *call);

/* With `next_has_begun` the next transaction was found open in some partition. By S3 an earlier
 * delivery was then complete, so this one has not waited for the other partitions. */
typedef void delivery_done(void *context, bool next_has_begun);

/* Tries until the marker of the transaction that is ending is committed in each partition, or
 * needless there: its topic is deleted, or the producer has gone on to a later epoch. Then frees
 * the delivery and calls `done`, though not before this returns. Copies what it needs. */
struct delivery *courier_deliver(struct courier *courier, const struct txn_state *ending,
                                 int32_t coordinator_epoch, delivery_done *done, void *context);
/* Frees it without calling `done`. Markers that were sent may still be written. NULL is harmless.
 */
void delivery_cancel(struct delivery *delivery);

/* One marker for a partition that this node leads. */
struct marker_task {
    struct marker_order order;
    int32_t sender; /* NO_NODE for an operator's, which must end an open transaction. */
    /* Called once, perhaps at once. Without an error the marker is committed. */
    void (*done)(const struct marker_task *task, int16_t error);
    void *context;
};

/* Copies the task. */
void courier_write(struct courier *courier, const struct marker_task *task);

/* ---- Between the courier's files. ---- */

void deliveries_init(struct courier *courier);
/* The session with this node has ended. */
void deliveries_lose(struct courier *courier, int32_t node);
void marker_jobs_lose(struct courier *courier, int32_t node);
void marker_jobs_free(struct courier *courier);
