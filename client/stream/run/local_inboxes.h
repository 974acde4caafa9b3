/* The shuffles of a run in one process: an inbox for each task, and a way to wake its thread.
 *   B1  Sending never waits, so a full inbox is one that has passed INBOX_BYTES.
 *   B2  While any is full no source is read, and no task of an earlier stage takes a parcel. So a
 *       slow sink slows all that feeds it, and the last stage that has a full inbox can always run.
 * Any thread may call. */
#pragma once

#include "client/stream/plan/layout.h"

#define INBOX_BYTES ((size_t)1 << 20)

struct inboxes;

struct parcel_copy {
    struct parcel_copy *next;
    size_t size;
    uint8_t bytes[];
};

/* Task N belongs to thread N % thread_count. */
MUST_USE leat_status inboxes_open(const leat_pipeline *pipeline, uint32_t parallelism,
                                  uint32_t thread_count, struct inboxes **inboxes, leat_error *err);
void inboxes_close(struct inboxes *inboxes);

void inboxes_send(struct inboxes *inboxes, uint32_t task, leat_bytes parcel);
/* The task's next parcel, to free(); NULL if it has none or must wait. */
struct parcel_copy *inboxes_take(struct inboxes *inboxes, uint32_t task);
bool inboxes_is_congested(const struct inboxes *inboxes);

/* Work is outstanding for each task at the start, and for each parcel from when it is sent. Settles
 * so many, and wakes every thread once none is left. */
void inboxes_settle(struct inboxes *inboxes, uint64_t count);
bool inboxes_is_settled(const struct inboxes *inboxes);

/* Readable from a wake until inboxes_rest(). Parcels and the end of congestion wake too. */
int inboxes_fd(const struct inboxes *inboxes, uint32_t thread);
void inboxes_wake(struct inboxes *inboxes, uint32_t thread);
void inboxes_wake_all(struct inboxes *inboxes);
void inboxes_rest(struct inboxes *inboxes, uint32_t thread);
