/* What the metadata log says: commands go in, and this state comes out. No I/O, clock or setting
 * takes part, so every node that applies the same commands has the same state.
 *
 *   M1  An entry that does not fit the state is refused, and changes nothing. One that names an
 *       outdated version of an assignment is passed over.
 *   M2  Every replica is on a node of the cluster, and every in-sync replica on a live one.
 *   M3  No producer id is in two blocks. */
#pragma once

#include "broker/cluster/entry.h"
#include "broker/cluster/transition.h"
#include "common/base/table.h"
#include "common/net/loop.h"

/* How many of each are remembered. The oldest are forgotten first. */
#define MAX_DELETED_TOPICS 16384
#define MAX_REMOVED_NODES 256
#define MAX_FORMER_CLUSTERS 64

/* A registration names this many at most. With more, all of the node's logs are in doubt. */
#define MAX_UNSYNCED_TOPICS 1024

struct node_state {
    int32_t id;
    struct uuid folder_id;
    uint64_t incarnation;   /* Of the run that last registered. */
    struct address address; /* For clients. */
    leat_bytes rack;        /* Null if it has none. */
    int16_t peer_version;
    bool live;     /* Registered, and not since fenced or stopped. */
    bool stopped;  /* This run asked to stop, and cannot register again. */
    bool draining; /* It gets no new replicas. */
    /* The newest block of this run. */
    int64_t first_producer_id;
    int32_t producer_id_count;
    struct config_pair_array settings; /* Broker settings that were changed for it alone. */
};

struct removed_node {
    int32_t id;
    struct uuid folder_id; /* Zero if it never registered. */
};

struct topic_state {
    struct uuid id;
    leat_bytes name;
    int32_t partition_count;
    int32_t min_in_sync; /* Its own min.insync.replicas, or 0. */
    bool reuses_name;    /* Of a deleted topic, whose producers may go on in this one. */
    struct assignment *partitions;
    struct config_pair_array overrides;
    uint8_t names[]; /* The name, and the folded name. */
};

/* Counts of partitions, kept up to date so that no one has to search for what is not there. */
struct partition_tally {
    int64_t offline;          /* Without a leader. */
    int64_t under_replicated; /* A replica that is not being added is out of sync. */
    int64_t under_minimum;
    int64_t moving;
    int64_t displaced; /* The preferred replica is in sync, and another leads. */
};

/* What a command did, in counts of partitions. */
struct command_effects {
    int64_t visited; /* Changed or not: this is what applying it cost. */
    int64_t elections[ELECTION_LIMIT];
    int64_t leaders_lost;
    int64_t moves_completed;
};

/* Zero is the state of an empty log. */
struct metadata {
    VECTOR(struct node_state) nodes; /* In the order of their ids. */
    struct table topics_by_id;       /* Of struct topic_state, in the order of their creation. */
    struct table topics_by_folded_name;
    int64_t partition_count; /* Internal topics aside. */
    int64_t next_producer_id;
    int32_t min_in_sync; /* For topics that do not set it; 0 if it goes by the replicas. */
    struct config_pair_array settings; /* Broker settings that were changed for every node. */
    VECTOR(struct uuid) deleted_topics;
    VECTOR(int32_t) deleted_names; /* Their checksums. */
    VECTOR(struct removed_node) removed_nodes;
    VECTOR(struct uuid) former_clusters; /* The ids that it had before each recovery. */
    struct partition_tally tally;
    struct command_effects last; /* No part of the state. */
};

/* Hears of each change as it is made. */
struct metadata_observer {
    void *context;
    /* Called before the partitions are changed to match. `before` is NULL for a new node, and
     * `node` for one that was removed. */
    void (*node_changed)(void *context, const struct node_state *before,
                         const struct node_state *node);
    /* The broker settings of a node, or with NO_NODE those of the cluster. */
    void (*settings_changed)(void *context, int32_t node);
    /* It is new, or has more partitions or other settings. */
    void (*topic_changed)(void *context, const struct topic_state *topic);
    void (*topic_deleted)(void *context, struct uuid id);
    void (*partition_changed)(void *context, const struct topic_state *topic, int32_t index,
                              const struct assignment *before);
};

void metadata_free(struct metadata *metadata);
/* Applies a command's entries in turn, up to one that is refused. `observer` may be NULL. */
MUST_USE leat_status metadata_apply(struct metadata *metadata, leat_bytes command,
                                    const struct metadata_observer *observer, leat_error *err);

/* Whether a roll call could hold it. */
MUST_USE leat_status registration_check(const struct registration *registration, leat_error *err);

/* Appends a snapshot. Equal states give equal bytes. */
void metadata_save(const struct metadata *metadata, struct buffer *out);
/* Replaces the state. After a failure it is as it was. */
MUST_USE leat_status metadata_restore(struct metadata *metadata, leat_bytes snapshot,
                                      leat_error *err);

/* Makes it the state of a cluster of one, in which `node` alone holds every partition and leads it
 * once it has registered. Leader epochs and producer ids jump past any that the lost part of the
 * log may have issued. */
void metadata_keep_only(struct metadata *metadata, int32_t node, struct uuid folder_id,
                        struct uuid former_cluster);

/* Each gives NULL if there is none. What they give is valid until the next command. */
const struct topic_state *metadata_topic(const struct metadata *metadata, leat_bytes name);
const struct topic_state *metadata_topic_by_id(const struct metadata *metadata, struct uuid id);
/* The topic whose name is this one but for '.' and '_'. */
const struct topic_state *metadata_topic_like(const struct metadata *metadata, leat_bytes name);
const struct assignment *metadata_assignment(const struct metadata *metadata, struct uuid topic,
                                             int32_t index);
const struct node_state *metadata_node(const struct metadata *metadata, int32_t id);

bool metadata_node_is_live(const struct metadata *metadata, int32_t id);
replica_set metadata_live_replicas(const struct metadata *metadata,
                                   const struct assignment *assignment);
/* Looks at every partition. */
int64_t metadata_replicas_on(const struct metadata *metadata, int32_t node);

bool metadata_topic_was_deleted(const struct metadata *metadata, struct uuid id);
bool metadata_folder_was_removed(const struct metadata *metadata, struct uuid folder_id);
/* And no node has registered under the id since. */
bool metadata_node_was_removed(const struct metadata *metadata, int32_t id);
bool metadata_was_cluster(const struct metadata *metadata, struct uuid cluster_id);

/* The min.insync.replicas that applies to the topic, or 0 if none is set. */
int32_t topic_min_in_sync(const struct metadata *metadata, const struct topic_state *topic);
/* That of its first partition, once any move is over. New partitions get as many. */
int16_t topic_replica_count(const struct topic_state *topic);
