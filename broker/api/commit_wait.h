/* Holds a request's reply until its changes to partitions are committed, or may never be.
 *
 *   W1  A change is a success only if it reached its goal in the epoch in which it was made.
 *   W2  Any other ending says "unknown", never "not written": the next leader may have it. */
#pragma once

#include "broker/api/handlers.h"
#include "broker/replica/partition.h"

struct commit_goal {
    struct partition *partition;
    struct watch_goal goal;
    int16_t *error;
    int16_t success;          /* What the error then becomes. */
    int64_t *reached_start;   /* If not NULL, set on success. */
    struct leader_hint *hint; /* If not NULL, set if another node has come to lead. */
};

/* The first member of request->state. Zero it, and make room for the goals. */
struct commit_wait {
    struct request *request;
    struct commit_goal *goals;
    size_t count;
    size_t ended;
    struct node_endpoint_array *endpoints; /* For the hints. */
    bool overdue;
    struct waiter waiter;
    struct watch watch;
};

/* The error says "unknown" from now on, until the goal is reached. */
void commit_wait_add(struct commit_wait *wait, struct commit_goal goal);
/* On the connection's loop. Replies, at once or later. */
void commit_wait_start(struct request *request, int32_t timeout_ms);
/* For request->release, before it lets go of the partitions. */
void commit_wait_end(struct commit_wait *wait);
