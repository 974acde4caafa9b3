/* Which nodes hold a partition, which of them are in sync, and which leads. The controller decides
 * it, the metadata log carries it, and every node keeps a copy beside the partition.
 *
 *   A1  Every member of `in_sync` and of `eligible` has synced all that lies below the high
 *       watermark. So the watermark moves only while `in_sync` has `min_in_sync` members.
 *   A2  `in_sync`, `eligible`, `crashed` and `doubted` have no member in common. The last three are
 *       emptied once there is a leader and `in_sync` has its minimum.
 *   A3  The leader is in `in_sync`. Every change of leader raises `leader_epoch`, and every change
 *       of anything raises `version`.
 *   A4  Taking a replica off raises `leader_epoch` too. Its node drops the log when it hears, which
 *       may be after it has been put back, so nothing that it said before may count. */
#pragma once

#include "common/base/arena.h"
#include "common/wire/schema.h"

/* During a move this counts the old replicas and the new together. */
#define MAX_REPLICAS 16
#define NO_NODE (-1)

/* Bit i stands for replicas[i]. */
typedef uint16_t replica_set;

struct assignment {
    int32_t leader; /* Or NO_NODE. */
    int32_t leader_epoch;
    int32_t version;
    uint8_t replica_count;
    uint8_t min_in_sync; /* As in force: at most the replicas that are not being added. */
    replica_set in_sync;
    replica_set eligible; /* Left `in_sync` while the watermark stood still. */
    replica_set crashed;  /* As `eligible`, but has since crashed, with its log synced. */
    replica_set doubted;  /* As `eligible`, but may since have lost what it acknowledged. */
    replica_set adding;
    replica_set removing;
    int32_t replicas[MAX_REPLICAS]; /* The first is preferred as leader. */
};

static inline replica_set replica_bit(size_t position)
{
    return (replica_set)(1U << position);
}

static inline unsigned replica_set_size(replica_set set)
{
    return (unsigned)__builtin_popcount(set);
}

static inline replica_set assignment_all(const struct assignment *assignment)
{
    return (replica_set)((1U << assignment->replica_count) - 1);
}

/* Empty if the node is no replica. */
static inline replica_set assignment_bit_of(const struct assignment *assignment, int32_t node)
{
    for (size_t i = 0; i < assignment->replica_count; i++)
        if (assignment->replicas[i] == node)
            return replica_bit(i);
    return 0;
}

static inline bool assignment_has_minimum(const struct assignment *assignment)
{
    return replica_set_size(assignment->in_sync) >= assignment->min_in_sync;
}

/* The ids of the replicas in `set`. */
static inline struct wire_int32s assignment_nodes(const struct assignment *assignment,
                                                  replica_set set, struct arena *arena)
{
    struct wire_int32s nodes = {ARENA_NEW(arena, int32_t, replica_set_size(set)), 0};
    for (size_t i = 0; i < assignment->replica_count; i++)
        if (set & replica_bit(i))
            nodes.items[nodes.count++] = assignment->replicas[i];
    return nodes;
}
