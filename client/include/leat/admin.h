/* libleat's administrative calls. leat.h has the client, and the rules for memory and options.
 * Each call waits, and retries, for at most call_timeout_ms. Lists hold pointers, so that later
 * releases can add fields to their items. */
#ifndef LEAT_ADMIN_H
#define LEAT_ADMIN_H

#include <leat/leat.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LEAT_CALL LEAT_API LEAT_MUST_USE leat_status

/* ---- Topics, settings and groups ------------------------------------------------------------- */

typedef struct leat_broker {
    int32_t id;
    const char *host;
    int32_t port;
    const char *rack; /* Or NULL. */
} leat_broker;

typedef struct leat_cluster {
    const char *id;
    int32_t controller;
    size_t broker_count;
    leat_broker **brokers;
} leat_cluster;

LEAT_CALL leat_describe_cluster(leat_client *client, leat_cluster **cluster, leat_error *err);

typedef struct leat_setting {
    const char *name;
    const char *value;
} leat_setting;

typedef struct leat_new_topic {
    size_t size;
    int32_t partitions; /* The broker's default. */
    int32_t replicas;   /* The broker's default. */
    const leat_setting *settings;
    size_t setting_count;
} leat_new_topic;
#define LEAT_NEW_TOPIC(...) (&(leat_new_topic){.size = sizeof(leat_new_topic), __VA_ARGS__})

/* LEAT_EXISTS if the name is taken. */
LEAT_CALL leat_create_topic(leat_client *client, const char *topic, const leat_new_topic *options,
                            leat_error *err);
LEAT_CALL leat_delete_topic(leat_client *client, const char *topic, leat_error *err);
/* Adds partitions until there are `total`. */
LEAT_CALL leat_add_partitions(leat_client *client, const char *topic, int32_t total,
                              leat_error *err);

typedef struct leat_partition {
    int32_t index;
    int32_t leader; /* Or -1. */
    int32_t leader_epoch;
    size_t replica_count;
    int32_t *replicas;
    size_t in_sync_count;
    int32_t *in_sync;
} leat_partition;

typedef struct leat_topic {
    const char *name;
    const char *id;
    bool internal; /* The brokers' own, a stream job's or a named snapshot's. */
    size_t partition_count;
    leat_partition **partitions; /* By index. */
} leat_topic;

typedef struct leat_topics {
    size_t count;
    leat_topic **items;
} leat_topics;

/* Sorted by name. `topics` is as for leat_subscribe(), or NULL for all, internal ones too.
 * LEAT_NOT_FOUND if one that is named in full is missing. */
LEAT_CALL leat_describe_topics(leat_client *client, const char *topics, leat_topics **result,
                               leat_error *err);

typedef enum leat_resource {
    LEAT_RESOURCE_TOPIC = 2,
    LEAT_RESOURCE_BROKER = 4, /* Named by its id, or "" for what is set for every broker. */
} leat_resource;

/* Where a value comes from. The first that has one wins. */
typedef enum leat_config_source {
    LEAT_SOURCE_UNKNOWN = 0,
    LEAT_SOURCE_TOPIC = 1,
    LEAT_SOURCE_BROKER = 2,  /* Set for this broker while it ran. */
    LEAT_SOURCE_CLUSTER = 3, /* The same, for every broker. */
    LEAT_SOURCE_START = 4,   /* The broker's file, flags or variables. */
    LEAT_SOURCE_DEFAULT = 5,
} leat_config_source;

typedef struct leat_config {
    const char *name;
    const char *value; /* NULL if it is unset or secret. */
    bool is_default;   /* Not set on this topic or broker itself. */
    bool read_only;
    leat_config_source source;
} leat_config;

typedef struct leat_configs {
    size_t count;
    leat_config **items;
} leat_configs;

/* Sorted by name. */
LEAT_CALL leat_describe_configs(leat_client *client, leat_resource resource, const char *name,
                                leat_configs **configs, leat_error *err);
/* Changes these settings and no others. A NULL value goes back to the default. */
LEAT_CALL leat_alter_configs(leat_client *client, leat_resource resource, const char *name,
                             const leat_setting *settings, size_t count, leat_error *err);

/* Finds `where` in each partition of a topic. An offset outside the log gives its nearer end. */
LEAT_CALL leat_find_offsets(leat_client *client, const char *topic, leat_where where,
                            leat_offsets **offsets, leat_error *err);
/* The same as a consumer of committed records sees it: the latest offset is where the oldest open
 * transaction begins, if there is one. */
LEAT_CALL leat_find_stable_offsets(leat_client *client, const char *topic, leat_where where,
                                   leat_offsets **offsets, leat_error *err);
/* Deletes the records before each offset. */
LEAT_CALL leat_delete_records(leat_client *client, const leat_offset *before, size_t count,
                              leat_error *err);

typedef struct leat_member {
    const char *id;
    const char *instance_id; /* Or NULL. */
    const char *client_id;
    const char *host;
    leat_offsets assignment; /* Only `topic` and `partition` are set. */
} leat_member;

typedef struct leat_group {
    const char *name;
    const char *state;         /* As Kafka spells it: "Empty", "Stable", "PreparingRebalance"... */
    const char *protocol_type; /* "consumer", or "" for a group that only keeps offsets. */
    const char *assignor;      /* This and the members are filled in by leat_describe_group(). */
    int32_t coordinator;
    size_t member_count;
    leat_member **members;
} leat_group;

typedef struct leat_groups {
    size_t count;
    leat_group **items;
} leat_groups;

/* Sorted by name. */
LEAT_CALL leat_list_groups(leat_client *client, leat_groups **groups, leat_error *err);
/* LEAT_NOT_FOUND if there is no such group. */
LEAT_CALL leat_describe_group(leat_client *client, const char *group, leat_group **result,
                              leat_error *err);
/* LEAT_BUSY if it has members. */
LEAT_CALL leat_delete_group(leat_client *client, const char *group, leat_error *err);

/* Every offset that the group has committed. */
LEAT_CALL leat_get_group_offsets(leat_client *client, const char *group, leat_offsets **offsets,
                                 leat_error *err);
/* LEAT_BUSY if the group has members. */
LEAT_CALL leat_set_group_offsets(leat_client *client, const char *group, const leat_offset *offsets,
                                 size_t count, leat_error *err);
/* LEAT_BUSY if a member is subscribed to one of the topics. */
LEAT_CALL leat_delete_group_offsets(leat_client *client, const char *group,
                                    const leat_offset *partitions, size_t count, leat_error *err);

/* ---- Running a cluster. A node is a broker. -------------------------------------------------- */

typedef enum leat_node_state {
    LEAT_NODE_UNHEARD = 0, /* It is too soon to say. */
    LEAT_NODE_UP = 1,
    LEAT_NODE_WAITING = 2, /* Running but not serving: starting, stopping, or without a quorum. */
    LEAT_NODE_DOWN = 3,
} leat_node_state;

typedef struct leat_node {
    int32_t id;
    const char *address;      /* "HOST:PORT", or "" if it is not known. */
    const char *peer_address; /* The same. */
    const char *rack;         /* Or NULL. */
    leat_node_state state;
    int64_t state_ms;    /* For how long it has been in or out of reach, or -1. */
    const char *trouble; /* Why it is out of reach, or NULL. */
    bool voter;
    bool draining;
    int32_t peer_version; /* The newest peer protocol that it speaks, or 0. */
    int32_t replicas;     /* How many it holds, and of those how many... */
    int32_t leaders;
    int32_t out_of_sync;
    int32_t arriving;
    int32_t departing;
    bool stray; /* It is a member of one cluster, and has founded another on an empty folder. */
} leat_node;

/* A partition that has no leader, or a replica out of sync that is not being added. */
typedef struct leat_trouble {
    const char *topic;
    int32_t partition;
    int32_t leader; /* Or -1. */
    int32_t min_in_sync;
    size_t replica_count;
    int32_t *replicas;
    size_t in_sync_count;
    int32_t *in_sync;
    size_t awaited_count; /* With no leader: the replicas that may hold acknowledged records. */
    int32_t *awaited;
} leat_trouble;

typedef struct leat_health {
    const char *cluster_id; /* "" until the cluster is founded. */
    bool is_leat;           /* If not, nothing is known of voters, drains, peers or the next two. */
    int32_t reporter;       /* The node whose view this is, or -1. */
    int32_t controller;     /* Or -1. */
    bool has_quorum;        /* If not, what is said of partitions may be out of date. */
    size_t node_count;
    leat_node **nodes;  /* By id. */
    int32_t partitions; /* How many there are, and of those how many are... */
    int32_t offline;
    int32_t under_minimum;
    int32_t under_replicated;
    int32_t moving;
    int32_t not_preferred;
    size_t troubled_count;
    leat_trouble **troubled; /* The worst 1,000, the worst first. */
} leat_health;

/* Works without a quorum too; set `connect_later` for that. If the node that is asked has none,
 * the others are given a second each to say that they do. */
LEAT_CALL leat_get_health(leat_client *client, leat_health **health, leat_error *err);

/* Where a partition's replicas are to be. The first is its preferred leader. */
typedef struct leat_placement {
    const char *topic;
    int32_t partition;
    size_t replica_count;
    const int32_t *replicas;
    int64_t reserved[2]; /* For later releases. Leave it zero. */
} leat_placement;

typedef struct leat_move {
    const char *topic;
    int32_t partition;
    size_t from_count;
    int32_t *from;
    size_t to_count;
    int32_t *to;
} leat_move;

/* Sorted by topic and partition. */
typedef struct leat_moves {
    size_t count;
    leat_move **items;
    bool more; /* A change is not complete: ask for it again once these moves are over. */
} leat_moves;

/* Does not wait for the copying. Each partition is moved or refused by itself, so after an error
 * others may be on their way. */
LEAT_CALL leat_start_moves(leat_client *client, const leat_placement *placements, size_t count,
                           leat_error *err);
/* The moves under way. */
LEAT_CALL leat_list_moves(leat_client *client, leat_moves **moves, leat_error *err);
/* Each goes back to the replicas that it had; one that is not moving is passed over. Only `topic`
 * and `partition` are read. */
LEAT_CALL leat_cancel_moves(leat_client *client, const leat_offset *partitions, size_t count,
                            leat_error *err);

typedef enum leat_election {
    LEAT_ELECT_PREFERRED = 0, /* The first replica, which must be in sync. */
    LEAT_ELECT_UNCLEAN = 1,   /* Any live replica where none leads. Records may be lost. */
} leat_election;

/* NULL `partitions` means all. `*elected` counts the changes of leader, after an error too. */
LEAT_CALL leat_elect_leaders(leat_client *client, leat_election kind, const leat_offset *partitions,
                             size_t count, size_t *elected, leat_error *err);

typedef enum leat_action {
    LEAT_BALANCE = 1,      /* Even out replicas and preferred leaders. */
    LEAT_DRAIN = 2,        /* Move every replica off `node`, and give it no new ones. */
    LEAT_UNDRAIN = 3,      /* Let `node` have replicas again. Moves under way go on. */
    LEAT_REMOVE = 4,       /* Take out `node`, which holds nothing or is down for good. */
    LEAT_SET_REPLICAS = 5, /* Give each partition of `topic` so many `replicas`. */
} leat_action;

typedef struct leat_change {
    size_t size;
    leat_action action;
    int32_t node;
    const char *topic;
    int32_t replicas;
    bool dry_run;
} leat_change;
#define LEAT_CHANGE(...) (&(leat_change){.size = sizeof(leat_change), __VA_ARGS__})

/* Has the controller plan the moves for a change and start them. One that would lose records is
 * refused. LEAT_UNSUPPORTED on Kafka. */
LEAT_CALL leat_change_cluster(leat_client *client, const leat_change *change, leat_moves **moves,
                              leat_error *err);

typedef struct leat_replica_size {
    const char *topic;
    int32_t partition;
    int64_t size_bytes;
    int64_t lag_records; /* Of a copy that Kafka is making on another disk; otherwise 0. */
} leat_replica_size;

typedef struct leat_log_dir {
    const char *path;
    bool offline;        /* Its disk has failed, and nothing else is known. */
    int64_t total_bytes; /* Of its file system. This and the next are -1 before Kafka 3.3. */
    int64_t free_bytes;
    size_t replica_count;
    leat_replica_size **replicas; /* By topic and partition. */
} leat_log_dir;

typedef struct leat_log_dirs {
    size_t count;
    leat_log_dir **items;
} leat_log_dirs;

/* A node's data folders, of which Leat has one. LEAT_NOT_FOUND unless the node is running. */
LEAT_CALL leat_describe_log_dirs(leat_client *client, int32_t node, leat_log_dirs **dirs,
                                 leat_error *err);

typedef struct leat_quorum_member {
    int32_t id;
    bool voter;
    int64_t end_offset;   /* Of its copy of the metadata log. */
    int64_t heard_ms;     /* When it last reported, since 1970, or -1. */
    int64_t caught_up_ms; /* When it last had all that was committed, or -1. */
} leat_quorum_member;

typedef struct leat_quorum {
    int32_t leader;
    int32_t term;
    int64_t high_watermark;
    size_t member_count;
    leat_quorum_member **members; /* By id. */
} leat_quorum;

/* The nodes that hold the metadata log, as its leader sees them. */
LEAT_CALL leat_describe_quorum(leat_client *client, leat_quorum **quorum, leat_error *err);

/* ---- Other clients' transactions ------------------------------------------------------------- */

typedef struct leat_transaction {
    const char *id;    /* The transactional id. */
    const char *state; /* As Kafka spells it: "Empty", "Ongoing", "PrepareCommit"... */
    int32_t coordinator;
    int64_t producer_id;
    /* The rest is filled in by leat_describe_transaction(). */
    int32_t producer_epoch;
    int64_t timeout_ms;
    int64_t start_ms;        /* Of its latest transaction, since 1970, or -1. */
    leat_offsets partitions; /* Of one that is under way. Only `topic` and `partition` are set. */
} leat_transaction;

typedef struct leat_transactions {
    size_t count;
    leat_transaction **items;
} leat_transactions;

/* Zero lets all through. */
typedef struct leat_transaction_filter {
    size_t size;
    const char *state;
    const char *pattern; /* For the whole id, in the syntax of RE2. Needs Kafka 4.1. */
} leat_transaction_filter;
#define LEAT_TRANSACTION_FILTER(...) \
    (&(leat_transaction_filter){.size = sizeof(leat_transaction_filter), __VA_ARGS__})

/* Sorted by id. Fails while a coordinator is missing or damaged, so a list is never partial. */
LEAT_CALL leat_list_transactions(leat_client *client, const leat_transaction_filter *filter,
                                 leat_transactions **transactions, leat_error *err);
/* LEAT_NOT_FOUND if the id was never used, or has expired. */
LEAT_CALL leat_describe_transaction(leat_client *client, const char *id,
                                    leat_transaction **transaction, leat_error *err);
/* Aborts the id's open transaction, if it has one, in all its partitions, and fences the client
 * that holds the id. One whose commit has begun is committed. LEAT_NOT_FOUND as above. */
LEAT_CALL leat_fence_producer(leat_client *client, const char *id, leat_error *err);

/* What a partition remembers of one idempotent or transactional producer. */
typedef struct leat_producer_state {
    const char *topic;
    int32_t partition;
    int64_t producer_id;
    int32_t producer_epoch;
    int32_t coordinator_epoch; /* Of its last marker, or -1. */
    int32_t last_sequence;     /* Or -1. */
    int64_t last_write_ms;     /* Since 1970. Kafka gives the time in its last record. */
    int64_t open_offset;       /* Where its open transaction begins, or LEAT_NO_OFFSET. */
} leat_producer_state;

/* Sorted by topic, partition and producer id. */
typedef struct leat_producer_states {
    size_t count;
    leat_producer_state **items;
} leat_producer_states;

/* `partition` may be LEAT_ALL_PARTITIONS. */
LEAT_CALL leat_describe_producers(leat_client *client, const char *topic, int32_t partition,
                                  leat_producer_states **producers, leat_error *err);
/* A transaction hangs if it is open in a partition and no coordinator has it there. Nothing will
 * end it, and consumers of committed records cannot pass it. NULL `topic` means all. */
LEAT_CALL leat_find_hanging_transactions(leat_client *client, const char *topic,
                                         leat_producer_states **hanging, leat_error *err);
/* Aborts, in that partition alone, the transaction that begins at `offset`. LEAT_NOT_FOUND if none
 * is open from there, and LEAT_BUSY if it does not hang. It may have been committed in its other
 * partitions. Stop its producer first: what that writes there during the call is aborted too. */
LEAT_CALL leat_abort_hanging_transaction(leat_client *client, const char *topic, int32_t partition,
                                         int64_t offset, leat_error *err);

#undef LEAT_CALL

#ifdef __cplusplus
}
#endif

#endif
