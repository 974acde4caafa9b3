/* Two tables under a lock that readers share. The lock is held only to find a topic and count a
 * reference: topics are built before it is taken, and freed after it is let go. */
#include "broker/cluster/catalog.h"

#include "broker/cluster/metadata.h"
#include "broker/replica/partition.h"
#include "broker/settings/live.h"

#include <pthread.h>
#include <stdlib.h>

struct catalog {
    pthread_rwlock_t lock;
    struct table by_name;
    struct table by_id; /* Holds the catalog's reference. */
    struct node_list *nodes;
    struct store *store;
    struct live_settings *settings;
    _Atomic int64_t catch_up_rate;
};

struct catalog *catalog_new(struct store *store, const struct settings *settings)
{
    struct catalog *catalog = NEW(struct catalog);
    catalog->store = store;
    const struct config_pair_array none = {0};
    catalog->settings = live_settings_new(settings, none, none);
    atomic_init(&catalog->catch_up_rate, settings->catch_up_bytes_per_second);
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
#ifdef __GLIBC__
    /* By default a steady stream of readers would keep the controller out for ever. */
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
#endif
    pthread_rwlock_init(&catalog->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    catalog_publish_nodes(catalog, NULL, 0, NO_NODE);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (catalog == NULL)
        return;
    TABLE_EACH (struct topic, topic, &catalog->by_id)
        topic_release(topic);
    node_list_release(catalog->nodes);
    live_settings_release(catalog->settings);
    table_free(&catalog->by_name);
    table_free(&catalog->by_id);
    pthread_rwlock_destroy(&catalog->lock);
    free(catalog);
}

static struct topic *topic_retain(struct topic *topic)
{
    if (topic != NULL)
        atomic_fetch_add_explicit(&topic->references, 1, memory_order_relaxed);
    return topic;
}

void topic_release(struct topic *topic)
{
    if (topic == NULL || atomic_fetch_sub_explicit(&topic->references, 1, memory_order_acq_rel) > 1)
        return;
    for (int32_t i = 0; i < topic->partition_count; i++)
        partition_release(topic->partitions[i]);
    free(topic->overrides.items);
    free(topic);
}

static struct topic *find(struct catalog *catalog, const struct table *table, leat_bytes key)
{
    pthread_rwlock_rdlock(&catalog->lock);
    struct topic *topic = topic_retain(table_get(table, key));
    pthread_rwlock_unlock(&catalog->lock);
    return topic;
}

struct topic *catalog_find(struct catalog *catalog, leat_bytes name)
{
    return find(catalog, &catalog->by_name, name);
}

struct topic *catalog_find_id(struct catalog *catalog, struct uuid id)
{
    return find(catalog, &catalog->by_id, bytes_of(id.bytes, sizeof id.bytes));
}

struct topic_list catalog_list(struct catalog *catalog)
{
    pthread_rwlock_rdlock(&catalog->lock);
    struct topic_list list = {
        (struct topic **)mem_zalloc(catalog->by_id.count, sizeof(struct topic *)), 0};
    TABLE_EACH (struct topic, topic, &catalog->by_id)
        list.items[list.count++] = topic_retain(topic);
    pthread_rwlock_unlock(&catalog->lock);
    return list;
}

void topic_list_release(struct topic_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        topic_release(list->items[i]);
    free((void *)list->items);
    *list = (struct topic_list){0};
}

/* The topic, its partitions' pointers and its name are one block. */
static struct topic *topic_new(const struct settings *settings, const struct topic_state *state)
{
    size_t pointer_bytes = (size_t)state->partition_count * sizeof(struct partition *);
    struct topic *topic = mem_zalloc(1, sizeof *topic + pointer_bytes + state->name.size + 1);
    uint8_t *name = (uint8_t *)(topic + 1) + pointer_bytes;
    memcpy(name, state->name.data, state->name.size);
    atomic_init(&topic->references, 1);
    topic->name = bytes_of(name, state->name.size);
    topic->id = state->id;
    topic->internal = topic_name_is_internal(state->name);
    topic->partition_count = state->partition_count;
    topic->partitions = (struct partition **)(topic + 1);
    topic->overrides = overrides_copy(state->overrides);
    struct topic_draft draft = topic_draft_of(topic->overrides);
    topic->config = topic_config_of(settings, &draft);
    return topic;
}

static leat_bytes id_key(const struct topic *topic)
{
    return bytes_of(topic->id.bytes, sizeof topic->id.bytes);
}

struct topic *catalog_prepare(struct catalog *catalog, const struct topic_state *state)
{
    struct topic *topic = topic_new(&catalog->settings->in_force, state);
    /* Only this thread writes, so it may read without the lock. */
    const struct topic *old = table_get(&catalog->by_id, id_key(topic));
    for (int32_t i = 0; i < topic->partition_count; i++) {
        struct partition *kept = topic_partition(old, i);
        topic->partitions[i] = kept != NULL
                                   ? partition_retain(kept)
                                   : partition_open(catalog->store, (struct log_id){topic->id, i});
        if (kept == NULL && state->reuses_name)
            partition_inherit_producers(topic->partitions[i]);
    }
    return topic;
}

void catalog_publish_take(struct catalog *catalog, struct topic *topic)
{
    pthread_rwlock_wrlock(&catalog->lock);
    table_put(&catalog->by_name, topic->name, topic);
    struct topic *old = table_put(&catalog->by_id, id_key(topic), topic);
    pthread_rwlock_unlock(&catalog->lock);
    topic_release(old);
}

struct topic *catalog_remove(struct catalog *catalog, struct uuid id)
{
    pthread_rwlock_wrlock(&catalog->lock);
    struct topic *topic = table_remove(&catalog->by_id, bytes_of(id.bytes, sizeof id.bytes));
    ASSERT(topic != NULL);
    table_remove(&catalog->by_name, topic->name);
    pthread_rwlock_unlock(&catalog->lock);
    return topic;
}

struct live_settings *catalog_settings(struct catalog *catalog)
{
    pthread_rwlock_rdlock(&catalog->lock);
    struct live_settings *settings = live_settings_retain(catalog->settings);
    pthread_rwlock_unlock(&catalog->lock);
    return settings;
}

const struct settings *catalog_settings_in_force(const struct catalog *catalog)
{
    return &catalog->settings->in_force;
}

int64_t catalog_catch_up_rate(const struct catalog *catalog)
{
    return atomic_load_explicit(&catalog->catch_up_rate, memory_order_relaxed);
}

bool catalog_publish_settings(struct catalog *catalog, struct config_pair_array of_cluster,
                              struct config_pair_array of_node)
{
    struct live_settings *old = catalog->settings;
    struct live_settings *settings = live_settings_new(old->at_start, of_cluster, of_node);
    bool affects_topics = !live_settings_agree_on_topics(old, settings);
    pthread_rwlock_wrlock(&catalog->lock);
    catalog->settings = settings;
    pthread_rwlock_unlock(&catalog->lock);
    atomic_store(&catalog->catch_up_rate, settings->in_force.catch_up_bytes_per_second);
    live_settings_release(old);
    return affects_topics;
}

struct node_list *catalog_nodes(struct catalog *catalog)
{
    pthread_rwlock_rdlock(&catalog->lock);
    struct node_list *nodes = catalog->nodes;
    atomic_fetch_add_explicit(&nodes->references, 1, memory_order_relaxed);
    pthread_rwlock_unlock(&catalog->lock);
    return nodes;
}

void node_list_release(struct node_list *nodes)
{
    if (nodes == NULL || atomic_fetch_sub_explicit(&nodes->references, 1, memory_order_acq_rel) > 1)
        return;
    for (size_t i = 0; i < nodes->count; i++)
        bytes_free(nodes->items[i].rack);
    free(nodes);
}

const struct listed_node *node_list_find(const struct node_list *nodes, int32_t id)
{
    for (size_t i = 0; i < nodes->count; i++) {
        if (nodes->items[i].id == id)
            return &nodes->items[i];
    }
    return NULL;
}

void catalog_publish_nodes(struct catalog *catalog, const struct listed_node *nodes, size_t count,
                           int32_t controller)
{
    struct node_list *list = mem_zalloc(1, sizeof *list + count * sizeof *nodes);
    atomic_init(&list->references, 1);
    list->controller = controller;
    list->count = count;
    for (size_t i = 0; i < count; i++) {
        list->items[i] = nodes[i];
        list->items[i].rack = bytes_copy(nodes[i].rack);
    }
    pthread_rwlock_wrlock(&catalog->lock);
    struct node_list *old = catalog->nodes;
    catalog->nodes = list;
    pthread_rwlock_unlock(&catalog->lock);
    node_list_release(old);
}
