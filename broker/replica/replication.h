/* Keeps this node's replicas in step with the other nodes': the data lanes of every session, and
 * the requests that leaders make of the controller. The calls are for the control loop. */
#pragma once

#include "broker/cluster/assignment.h"
#include "broker/node.h"
#include "broker/replica/partition.h"

/* broker->peers is open, and not yet started. */
struct replication *replication_new(struct broker *broker);
/* The workers are idle and the loops have no tasks. */
void replication_free(struct replication *replication);

/* Gives a partition its newest assignment, and with it this node's role. Once it returns, nothing
 * from an earlier leader epoch is appended or acknowledged. A node that is not among the replicas
 * drops what it holds. Every partition gets one after this run's registration has been applied, and
 * none before; the same version may come again, as when `topic` has new settings. */
void replication_assign(struct replication *replication, const struct topic *topic, int32_t index,
                        const struct assignment *assignment);
/* Follows each run of assignments, and each change to catalog_nodes(). */
void replication_applied(struct replication *replication);

/* Where a replica's log ends, for an election among replicas that are in doubt. */
struct log_reach {
    int32_t last_epoch; /* -1 if it never held a record. */
    int64_t end;        /* Synced. */
    int64_t high_watermark;
    int64_t start;
};

struct log_reach partition_reach(struct partition *partition);

/* From any thread. */
struct replication_statistics {
    uint64_t pushed_bytes;
    uint64_t caught_up_bytes;
    uint64_t truncations;
    uint64_t repeated_truncations;
    uint64_t fresh_copies;
    uint64_t evictions_asked;
    uint64_t admissions_asked;
    uint64_t fenced_messages;
    uint64_t repairs;
};

struct replication_statistics replication_statistics(const struct replication *replication);
