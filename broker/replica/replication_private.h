/* What the replicas of one node share, for the rest of broker/replica.
 *
 * Locks are taken in this order: a partition's, then any one of a link's, an agenda's or a lane's.
 */
#pragma once

#include "broker/replica/agenda.h"
#include "broker/replica/replication.h"
#include "common/base/table.h"

struct replication {
    struct broker *broker;
    int32_t node;
    /* The most that waits in memory on a live lane, and twice what waits for a follower's disk. */
    size_t queue_bytes;
    _Atomic int64_t throttle_us;   /* When all that catch-up has sent will have been paid for. */
    _Atomic int64_t throttle_rate; /* At which it was last charged. */
    struct {
        _Atomic uint64_t pushed_bytes, caught_up_bytes, truncations, repeated_truncations,
            fresh_copies, evictions_asked, admissions_asked, fenced_messages, repairs;
    } figures;
    struct agenda ticking;
    struct bell start_ticks;
    struct agenda asking;
    struct bell ask;
    struct repairer *repairer;

    /* The control loop's own. */
    struct table links; /* By node. They stay until the end. */
    struct timer *tick;
    int32_t tick_ms;
    bool tick_is_due;
};

/* On the control loop. Makes it if there is none. */
struct link *replication_link(struct replication *replication, int32_t node);

/* With the partition's lock held. The first has its leader or follower given one tick. */
void replication_tick_soon(struct partition *partition);
/* Has the controller asked for the in-sync set that the leader then wants. */
void replication_ask_soon(struct partition *partition);

struct partition_name {
    char text[272];
};

/* As "orders-3", for the log. */
struct partition_name replication_name(struct replication *replication,
                                       struct partition *partition);
