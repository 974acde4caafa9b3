/* The topics and nodes that exist, and the settings in force. The member writes; any thread reads.
 * There are no topics until this run is registered.
 * A topic is immutable: a change publishes a new one, which shares the partitions of the old. */
#pragma once

#include "broker/cluster/assignment.h"
#include "broker/cluster/topic_name.h"
#include "broker/settings.h"
#include "common/wire/messages.h"

#include <stdatomic.h>

struct topic {
    atomic_size_t references;
    leat_bytes name;
    struct uuid id;
    bool internal;
    int32_t partition_count;
    struct partition **partitions; /* Alive for as long as the topic is held. */
    struct topic_config config;
    struct config_pair_array overrides;
};

struct catalog;

struct topic_list {
    struct topic **items;
    size_t count;
};

/* Each gives a topic to release, or NULL. */
struct topic *catalog_find(struct catalog *catalog, leat_bytes name);
struct topic *catalog_find_id(struct catalog *catalog, struct uuid id);
void topic_release(struct topic *topic);

/* In the order of their creation. */
struct topic_list catalog_list(struct catalog *catalog);
void topic_list_release(struct topic_list *list);

struct listed_node {
    int32_t id;
    struct address address; /* For clients. An empty host stands for the connection's own. */
    leat_bytes rack;        /* Null if it has none. */
    bool live;              /* Registered, and not since found down or stopped. */
    bool draining;          /* It gets no new replicas. */
    bool stopped;           /* It is not live because it asked to stop. */
    int16_t peer_version;   /* The newest that it speaks. */
    uint64_t incarnation;   /* Of the run that last registered. */
};

/* The cluster's nodes, in the order of their ids. Immutable, like a topic. */
struct node_list {
    atomic_size_t references;
    int32_t controller; /* Or NO_NODE. */
    size_t count;
    struct listed_node items[];
};

/* To release. */
struct node_list *catalog_nodes(struct catalog *catalog);
void node_list_release(struct node_list *nodes);
/* NULL if there is none. */
const struct listed_node *node_list_find(const struct node_list *nodes, int32_t id);

struct live_settings;

/* To release. */
struct live_settings *catalog_settings(struct catalog *catalog);
/* For the control loop alone, and valid until it next applies metadata. */
const struct settings *catalog_settings_in_force(const struct catalog *catalog);
/* leader.replication.throttled.rate, in bytes a second. It takes no lock. */
int64_t catalog_catch_up_rate(const struct catalog *catalog);

/* For the member. */
struct store;
struct topic_state;

/* `store` and `settings` are borrowed. */
struct catalog *catalog_new(struct store *store, const struct settings *settings);
void catalog_free(struct catalog *catalog);
/* Copies the changed settings. True if every topic must be built anew, to get its defaults. */
bool catalog_publish_settings(struct catalog *catalog, struct config_pair_array of_cluster,
                              struct config_pair_array of_node);
/* Builds a topic, with the partitions of the one that it is to replace. */
struct topic *catalog_prepare(struct catalog *catalog, const struct topic_state *state);
void catalog_publish_take(struct catalog *catalog, struct topic *topic);
/* Copies `nodes`, which are in the order of their ids. */
void catalog_publish_nodes(struct catalog *catalog, const struct listed_node *nodes, size_t count,
                           int32_t controller);
/* Gives the topic that was there, to release. */
struct topic *catalog_remove(struct catalog *catalog, struct uuid id);

/* NULL if `topic` is, or has no such partition. */
static inline struct partition *topic_partition(const struct topic *topic, int32_t index)
{
    if (topic == NULL || index < 0 || index >= topic->partition_count)
        return NULL;
    return topic->partitions[index];
}
