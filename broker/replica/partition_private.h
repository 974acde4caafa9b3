/* A partition's fields, for the rest of broker/replica. */
#pragma once

#include "broker/replica/partition.h"
#include "broker/replica/producers.h"

/* Lives in its log's memory, under its log's lock and reference count. */
struct partition {
    struct list watches; /* Zero until the first watch. */
    struct producers producers;
    struct assignment assignment; /* Zero until the first. */
    enum role role;
    int64_t high_watermark;
};

struct log *partition_lock(struct partition *partition);

/* The rest need the lock. */

struct partition_view partition_locked_view(struct partition *partition);
/* Draws the consequences of a change to the log's bounds or to the assignment. */
void partition_advance(struct partition *partition);
void partition_wake_watches(struct partition *partition);
