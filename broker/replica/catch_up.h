/* Sends one node, from the logs, what the live lane has not. Partitions take turns, a piece each,
 * in one job on a read worker. Those that a commit may be waiting for go first, and the others
 * share leader.replication.throttled.rate with every other link.
 *
 * The rate limits how fast a follower gains, not what it gets: bytes appended meanwhile would have
 * gone out on the live lane anyway. So it catches up under any load that it could keep up with. */
#pragma once

#include "broker/replica/agenda.h"
#include "common/base/workers.h"

struct catch_up {
    struct link *link;
    struct agenda urgent;
    struct agenda throttled;
    struct bell start;
    struct bell finished;
    struct timer *timer;
    bool running;

    /* The job's own while it is running. */
    struct job job;
    unsigned pieces;
    int64_t resume_us;
    int64_t rate; /* At which that pause was earned. */
    int64_t complained_ms;
};

void catch_up_init(struct catch_up *catch_up, struct link *link);
void catch_up_destroy(struct catch_up *catch_up);
/* From any thread. */
void catch_up_add(struct catch_up *catch_up, struct partition *partition, bool urgent);
/* On the link's loop, when the lane has room again. */
void catch_up_go_on(struct catch_up *catch_up);
