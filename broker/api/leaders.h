/* What the requests about records share: whether this node may answer for a partition, and where to
 * send the client if not. */
#pragma once

#include "broker/api/handlers.h"
#include "broker/cluster/catalog.h"
#include "broker/replica/partition.h"

#define READ_COMMITTED 1

/* How far a consumer at this isolation level may read. */
static inline int64_t readable_end(const struct partition_view *view, int8_t isolation)
{
    return isolation == READ_COMMITTED ? view->last_stable : view->high_watermark;
}

/* KAFKA_NONE if this node leads the partition, in the epoch that the client names; -1 names none.
 * A node that is not `in_touch` with the cluster leads nothing. */
int16_t leader_error(const struct partition_view *view, int32_t client_epoch, bool in_touch);

/* Whether a node that refuses this partition could be about to learn that it leads it. */
static inline bool may_lead_next(const struct partition_view *view)
{
    return view->leader == NO_NODE || (view->role == ROLE_FOLLOWER && view->settled);
}

/* Damage is for good only where there is no other copy to repair it from. */
static inline int16_t damage_error(const struct partition_view *view)
{
    return view->replicated ? KAFKA_STORAGE_ERROR : KAFKA_CORRUPT_MESSAGE;
}

/* A node as this request's client reaches it. The strings are the request's. */
struct node_endpoint node_endpoint_of(struct request *request, const struct listed_node *node);

/* Names the partition's leader, if that is a live node, and adds it to the reply's
 * `endpoints`. The client then goes there without asking for metadata first (KIP-951). */
struct leader_hint hint_leader(struct request *request, struct partition *partition,
                               struct node_endpoint_array *endpoints);

/* The follower that a consumer in `rack` should read from rather than the leader (KIP-392), or
 * NO_NODE. Different values of `spread` share out the followers that would do. */
int32_t nearest_follower(const struct assignment *assignment, const struct node_list *nodes,
                         leat_bytes rack, uint32_t spread);
