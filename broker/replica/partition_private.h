/* A partition's fields, for the rest of broker/replica. */
#pragma once

#include "broker/replica/partition.h"
#include "broker/replica/producers.h"

/* Lives in its log's memory, under its log's lock and reference count. */
struct partition {
    struct list watches; /* Zero until the first watch. */
    struct producers producers;
    int64_t high_watermark;
    struct replication *replication; /* This and the assignment are zero until the first. */
    /* At most one of these. A leader without followers has neither. */
    struct leader *leader;
    struct follower *follower;
    struct assignment assignment;
    enum role role;
    bool ticking; /* Whether it is on these agendas of `replication`. */
    bool asking;
};

struct log *partition_lock(struct partition *partition);

/* The rest need the lock. */

struct partition_view partition_locked_view(struct partition *partition);
/* Draws the consequences of a change to the log's bounds or to the assignment. */
void partition_advance(struct partition *partition);
/* Raises the watermark if that is higher, and wakes those whose goal is no longer ahead. */
void partition_commit(struct partition *partition, int64_t high_watermark);
void partition_wake_watches(struct partition *partition);
/* Stops leading or following. The caller holds a reference. */
void partition_resign(struct partition *partition);
