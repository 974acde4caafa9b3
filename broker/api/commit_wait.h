/* Holds a request's reply until its changes to partitions are committed, or its time is up. */
#pragma once

#include "broker/api/handlers.h"
#include "broker/replica/partition.h"

/* What one partition has to reach. */
struct commit_goal {
    struct partition *partition;
    int64_t start;
    int64_t high_watermark;
    int16_t *error;         /* Set if it never does. */
    int64_t *reached_start; /* If not NULL, set if it does. */
};

/* The first member of request->state. Zero it, and make room for the goals. */
struct commit_wait {
    struct request *request;
    struct commit_goal *goals;
    size_t count;
    size_t reached;
    bool overdue;
    struct waiter waiter;
    struct watch watch;
};

/* On the connection's loop. Replies, at once or later. */
void commit_wait_start(struct request *request, int32_t timeout_ms);
/* For request->release, before it lets go of the partitions. */
void commit_wait_end(struct commit_wait *wait);
