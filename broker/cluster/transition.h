/* Every way in which an assignment can change. Each function keeps A1 to A4 of assignment.h, and
 * completes a move that the change has made ready. They are what the metadata log's entries mean,
 * so what one of them does must never change: a new rule needs a new version of its entry.
 *
 * `setting` is the topic's min.insync.replicas, or 0 if none is set. */
#pragma once

#include "broker/cluster/assignment.h"
#include "common/wire/schema.h"

/* On what grounds a replica is made the leader. The numbers are in the log. */
enum election {
    ELECTION_NONE = 0,
    ELECTION_IN_SYNC = 1,
    ELECTION_ELIGIBLE = 2,
    ELECTION_SOLE = 3,     /* There is no other replica. */
    ELECTION_SURVEYED = 4, /* The longest log, with all of the last in-sync set heard. */
    ELECTION_CRASHED = 5,  /* The longest log, with a crashed one of that set heard. */
    ELECTION_UNCLEAN = 6,
    ELECTION_PREFERRED = 7,
    ELECTION_LIMIT
};

/* The replicas that were in sync when the watermark last moved, or have been since. */
static inline replica_set assignment_last_set(const struct assignment *assignment)
{
    return assignment->in_sync | assignment->eligible | assignment->crashed | assignment->doubted;
}

/* The replicas that may lead without a survey. */
static inline replica_set assignment_candidates(const struct assignment *assignment)
{
    return assignment->replica_count == 1 ? replica_bit(0)
                                          : assignment->in_sync | assignment->eligible;
}

static inline bool assignment_is_moving(const struct assignment *assignment)
{
    return (assignment->adding | assignment->removing) != 0;
}

/* Whether the preferred replica could lead, and another does. */
static inline bool assignment_is_displaced(const struct assignment *assignment)
{
    return assignment->leader != NO_NODE && assignment->leader != assignment->replicas[0] &&
           (assignment->in_sync & replica_bit(0)) != 0;
}

/* The positions of those of `nodes` that are replicas. */
replica_set assignment_bits_of(const struct assignment *assignment, struct wire_int32s nodes);
/* What is wrong with it, or NULL. */
const char *assignment_fault(const struct assignment *assignment);

/* A new partition. Bit i of `live` stands for replicas.items[i]. */
struct assignment transition_create(struct wire_int32s replicas, replica_set live, int32_t setting);

/* What has become of a partition's nodes, all at once: were the first to be dealt with alone, it
 * might be forgotten in favour of others that are gone too. */
struct absences {
    replica_set left;      /* Fenced, stopped, or started again. */
    replica_set crashed;   /* Of those, the ones that started after a crash. */
    replica_set doubted;   /* And the ones that may have lost what they acknowledged. */
    replica_set electable; /* Live, and up. */
};

/* Takes those that left out of the in-sync set, and elects a leader if one is needed and can be
 * had without a survey. */
enum election transition_roll_call(struct assignment *assignment, struct absences absences,
                                   int32_t setting);
/* `in_sync` holds the leader. The version rises even if the set is the same. */
void transition_in_sync(struct assignment *assignment, replica_set in_sync, int32_t setting);
/* `leader` is a replica. Unless it is in sync, the partition has no leader and no in-sync set. */
void transition_elect(struct assignment *assignment, int32_t leader, enum election grounds,
                      int32_t setting);
void transition_minimum(struct assignment *assignment, int32_t setting);

enum move_verdict {
    MOVE_MADE,
    MOVE_TOO_WIDE, /* The old replicas and the new are more than MAX_REPLICAS. */
    MOVE_UNSAFE,   /* It calls off the adding of the only replicas known to be complete. */
};

/* Replaces any move under way. `target` has no repeats; an empty one cancels. */
enum move_verdict transition_move(struct assignment *assignment, struct wire_int32s target,
                                  int32_t setting);
/* Leaves `node` as the only replica, and no leader, `epochs` further on. */
void transition_keep_only(struct assignment *assignment, int32_t node, int32_t epochs);
