/* This node as a member of the cluster. It registers each run with the controller, makes the
 * catalog and the partitions agree with the metadata log, and holds the lease under which the node
 * serves. Lives on the control loop. */
#pragma once

#include "broker/cluster/metadata.h"
#include "broker/quorum/quorum.h"

/* A lease lasts this many times broker.session.timeout.ms. */
#define LEASE_SESSIONS 3
/* A disk that has work, and finishes no sync for this many, hangs. */
#define HUNG_DISK_SESSIONS 3

/* broker->peers is open, and not yet started. */
struct member *member_new(struct broker *broker);
void member_free(struct member *member);
struct quorum_machine member_machine(struct member *member);
/* Once the node is put together. Calls `ready` when it should accept clients: for a lone voter,
 * once it can serve them. */
void member_start(struct member *member, void (*ready)(struct broker *broker));
/* As broker_hand_over(). Only the first call counts. */
void member_hand_over(struct member *member, void (*done)(void *context));

/* What this node has applied. */
const struct metadata *member_metadata(const struct member *member);
bool member_disk_hangs(const struct member *member);
/* Over the whole cluster. From any thread. */
struct partition_tally member_tally(struct member *member);

/* A leader's request for another in-sync set. It takes effect only if the partition is still at
 * `version`, and each member still in the run that the leader heard from. */
struct in_sync_request {
    struct uuid topic;
    int32_t partition;
    int32_t leader_epoch;
    int32_t version;
    replica_set in_sync;
    uint64_t incarnations[MAX_REPLICAS]; /* Of the members being added. */
};

/* There is no reply. Whether it grants or refuses a request, the controller raises the partition's
 * version, so that no late copy can take effect. Until then the leader asks again now and then. */
void member_ask_in_sync(struct member *member, const struct in_sync_request *requests,
                        size_t count);

/* Whether this node's block has a producer id left. If not, another has been asked for. */
bool member_take_producer_id(struct member *member, int64_t *id);

/* Something that waits for a block of producer ids. */
struct producer_id_wait {
    void (*done)(struct producer_id_wait *wait); /* Perhaps without one, after a second or so. */
    struct list link;
};

void member_await_producer_ids(struct member *member, struct producer_id_wait *wait);
