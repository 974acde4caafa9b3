/* Looking things up in the metadata, and the edits that keep its tables and tally right. */
#include "broker/cluster/metadata_edit.h"

#include "broker/cluster/topic_name.h"
#include "broker/quorum/quorum.h"
#include "broker/settings/live.h"
#include "common/base/crc32c.h"
#include "common/base/error.h"

#include <stdlib.h>

/* What a recovery skips. The lost part of a log would need a million elections of one partition,
 * or a thousand million blocks of producer ids, to have gone further. */
#define RECOVERY_EPOCHS (1 << 20)
#define RECOVERY_PRODUCER_IDS ((int64_t)1 << 40)

static leat_bytes id_key(const struct uuid *id)
{
    return bytes_of(id->bytes, sizeof id->bytes);
}

static leat_bytes folded_name(const struct topic_state *topic)
{
    return bytes_of(topic->names + topic->name.size, topic->name.size);
}

static int32_t name_checksum(leat_bytes name)
{
    return (int32_t)crc32c(0, name.data, name.size);
}

static void topic_state_free(struct topic_state *topic)
{
    free(topic->partitions);
    free(topic->overrides.items);
    free(topic);
}

static void node_state_free(struct node_state *node)
{
    bytes_free(node->rack);
    free(node->settings.items);
}

void metadata_free(struct metadata *metadata)
{
    TABLE_EACH (struct topic_state, topic, &metadata->topics_by_id)
        topic_state_free(topic);
    for (size_t i = 0; i < metadata->nodes.count; i++)
        node_state_free(&metadata->nodes.items[i]);
    free(metadata->settings.items);
    table_free(&metadata->topics_by_id);
    table_free(&metadata->topics_by_folded_name);
    free(metadata->nodes.items);
    free(metadata->deleted_topics.items);
    free(metadata->deleted_names.items);
    free(metadata->removed_nodes.items);
    free(metadata->former_clusters.items);
    *metadata = (struct metadata){0};
}

const struct topic_state *metadata_topic_like(const struct metadata *metadata, leat_bytes name)
{
    if (name.size > TOPIC_NAME_MAX)
        return NULL;
    uint8_t space[TOPIC_NAME_MAX];
    return table_get(&metadata->topics_by_folded_name, topic_name_fold(name, space));
}

const struct topic_state *metadata_topic(const struct metadata *metadata, leat_bytes name)
{
    const struct topic_state *topic = metadata_topic_like(metadata, name);
    return topic != NULL && bytes_equal(topic->name, name) ? topic : NULL;
}

struct topic_state *metadata_edit_topic(const struct metadata *metadata, struct uuid id)
{
    return table_get(&metadata->topics_by_id, id_key(&id));
}

const struct topic_state *metadata_topic_by_id(const struct metadata *metadata, struct uuid id)
{
    return metadata_edit_topic(metadata, id);
}

const struct assignment *metadata_assignment(const struct metadata *metadata, struct uuid topic,
                                             int32_t index)
{
    const struct topic_state *state = metadata_edit_topic(metadata, topic);
    if (state == NULL || index < 0 || index >= state->partition_count)
        return NULL;
    return &state->partitions[index];
}

struct node_state *metadata_edit_node(const struct metadata *metadata, int32_t id)
{
    for (size_t i = 0; i < metadata->nodes.count; i++) {
        if (metadata->nodes.items[i].id == id)
            return &metadata->nodes.items[i];
    }
    return NULL;
}

const struct node_state *metadata_node(const struct metadata *metadata, int32_t id)
{
    return metadata_edit_node(metadata, id);
}

bool metadata_node_is_live(const struct metadata *metadata, int32_t id)
{
    const struct node_state *node = metadata_edit_node(metadata, id);
    return node != NULL && node->live;
}

replica_set metadata_live_replicas(const struct metadata *metadata,
                                   const struct assignment *assignment)
{
    replica_set live = 0;
    for (size_t i = 0; i < assignment->replica_count; i++)
        live |= metadata_node_is_live(metadata, assignment->replicas[i]) ? replica_bit(i) : 0;
    return live;
}

int64_t metadata_replicas_on(const struct metadata *metadata, int32_t node)
{
    int64_t count = 0;
    TABLE_EACH (const struct topic_state, topic, &metadata->topics_by_id) {
        for (int32_t i = 0; i < topic->partition_count; i++)
            count += assignment_bit_of(&topic->partitions[i], node) != 0;
    }
    return count;
}

static bool has_id(const struct uuid *ids, size_t count, struct uuid id)
{
    for (size_t i = 0; i < count; i++) {
        if (uuid_equal(ids[i], id))
            return true;
    }
    return false;
}

bool metadata_topic_was_deleted(const struct metadata *metadata, struct uuid id)
{
    return has_id(metadata->deleted_topics.items, metadata->deleted_topics.count, id);
}

bool metadata_was_cluster(const struct metadata *metadata, struct uuid cluster_id)
{
    return has_id(metadata->former_clusters.items, metadata->former_clusters.count, cluster_id);
}

bool metadata_folder_was_removed(const struct metadata *metadata, struct uuid folder_id)
{
    for (size_t i = 0; i < metadata->removed_nodes.count; i++) {
        if (uuid_equal(metadata->removed_nodes.items[i].folder_id, folder_id))
            return !uuid_is_zero(folder_id);
    }
    return false;
}

bool metadata_node_was_removed(const struct metadata *metadata, int32_t id)
{
    for (size_t i = 0; i < metadata->removed_nodes.count; i++) {
        if (metadata->removed_nodes.items[i].id == id)
            return metadata_edit_node(metadata, id) == NULL;
    }
    return false;
}

int32_t topic_min_in_sync(const struct metadata *metadata, const struct topic_state *topic)
{
    return topic->min_in_sync > 0 ? topic->min_in_sync : metadata->min_in_sync;
}

int16_t topic_replica_count(const struct topic_state *topic)
{
    const struct assignment *first = &topic->partitions[0];
    return (int16_t)(first->replica_count - replica_set_size(first->removing));
}

/* Makes room in a list that is at its limit, by forgetting the oldest quarter. */
static void forget_oldest(void *items, size_t *count, size_t item_size, size_t limit)
{
    if (*count < limit)
        return;
    *count -= limit / 4;
    memmove(items, (char *)items + limit / 4 * item_size, *count * item_size);
}

#define REMEMBER(list, limit, item)                                                \
    (forget_oldest((list)->items, &(list)->count, sizeof *(list)->items, (limit)), \
     *VECTOR_PUSH(list) = (item))

void metadata_count(struct metadata *metadata, const struct assignment *assignment, int sign)
{
    struct partition_tally *tally = &metadata->tally;
    replica_set expected = assignment_all(assignment) & (replica_set)~assignment->adding;
    tally->offline += assignment->leader == NO_NODE ? sign : 0;
    tally->under_replicated += (expected & ~assignment->in_sync) != 0 ? sign : 0;
    tally->under_minimum += !assignment_has_minimum(assignment) ? sign : 0;
    tally->moving += assignment_is_moving(assignment) ? sign : 0;
    tally->displaced += assignment_is_displaced(assignment) ? sign : 0;
}

struct node_state *metadata_add_node(struct metadata *metadata, int32_t id)
{
    struct node_state *node = VECTOR_PUSH(&metadata->nodes);
    for (; node > metadata->nodes.items && node[-1].id > id; node--)
        node[0] = node[-1];
    *node = (struct node_state){.id = id};
    return node;
}

leat_status node_address_of(leat_bytes host, int32_t port, struct address *address, leat_error *err)
{
    if (host.size >= sizeof address->host || port < 0 || port > UINT16_MAX ||
        (host.size > 0 && memchr(host.data, '\0', host.size) != NULL))
        return error_set(err, LEAT_CORRUPT, "a host of %zu bytes and port %d make no address",
                         host.size, port);
    *address = (struct address){.port = (uint16_t)port};
    if (host.size > 0)
        memcpy(address->host, host.data, host.size);
    return LEAT_OK;
}

void metadata_remove_node(struct metadata *metadata, int32_t id)
{
    struct removed_node removed = {.id = id};
    struct node_state *node = metadata_edit_node(metadata, id);
    if (node != NULL) {
        removed.folder_id = node->folder_id;
        node_state_free(node);
        const struct node_state *end = metadata->nodes.items + --metadata->nodes.count;
        memmove(node, node + 1, (size_t)(end - node) * sizeof *node);
    }
    REMEMBER(&metadata->removed_nodes, MAX_REMOVED_NODES, removed);
}

leat_status broker_settings_replace(struct config_pair_array *kept,
                                    struct config_pair_array settings, leat_error *err)
{
    struct arena arena = {0};
    struct broker_draft draft = broker_draft_of((struct config_pair_array){0}, &arena);
    leat_error cause;
    for (size_t i = 0; i < settings.count; i++) {
        const struct config_pair *pair = &settings.items[i];
        if (broker_draft_set(draft, pair->name, pair->value, &arena, &cause) != LEAT_OK) {
            arena_free(&arena);
            return error_set(err, LEAT_UNSUPPORTED, "run the newer Leat that wrote it: %s",
                             cause.message);
        }
    }
    free(kept->items);
    *kept = overrides_copy(broker_draft_pairs(draft, &arena));
    arena_free(&arena);
    return LEAT_OK;
}

/* A setting that this build cannot read might be the one that keeps the topic's records. */
leat_status topic_state_configure(struct topic_state *topic, struct config_pair_array settings,
                                  leat_error *err)
{
    struct arena arena = {0};
    struct topic_draft draft = {0};
    leat_error cause;
    for (size_t i = 0; i < settings.count; i++) {
        const struct config_pair *pair = &settings.items[i];
        if (topic_draft_set(&draft, pair->name, pair->value, &arena, &cause) != LEAT_OK) {
            arena_free(&arena);
            return error_set(err, LEAT_UNSUPPORTED, "run the newer Leat that wrote it: %s",
                             cause.message);
        }
    }
    free(topic->overrides.items);
    topic->overrides = settings.count > 0 ? overrides_copy(topic_draft_pairs(&draft, &arena))
                                          : (struct config_pair_array){0};
    arena_free(&arena);
    topic->min_in_sync = 0;
    for (size_t i = 0; i < topic->overrides.count; i++) {
        if (bytes_is(topic->overrides.items[i].name, "min.insync.replicas"))
            topic->min_in_sync = (int32_t)setting_number(topic->overrides.items[i].value);
    }
    return LEAT_OK;
}

leat_status metadata_add_topic(struct metadata *metadata, struct uuid id, leat_bytes name,
                               struct config_pair_array settings, struct topic_state **added,
                               leat_error *err)
{
    if (topic_name_fault(name) != NULL)
        return error_set(err, LEAT_CORRUPT, "%s", topic_name_fault(name));
    if (metadata_topic_like(metadata, name) != NULL || metadata_edit_topic(metadata, id) != NULL ||
        uuid_is_zero(id) || uuid_equal(id, METADATA_TOPIC_ID))
        return error_set(err, LEAT_CORRUPT, "the name or the id of topic %.*s is taken",
                         BYTES_ARG(name));
    struct topic_state *topic = mem_zalloc(1, sizeof *topic + 2 * name.size);
    leat_status status = topic_state_configure(topic, settings, err);
    if (status != LEAT_OK) {
        free(topic);
        return status;
    }
    memcpy(topic->names, name.data, name.size);
    topic->id = id;
    topic->name = bytes_of(topic->names, name.size);
    int32_t checksum = name_checksum(name);
    for (size_t i = 0; i < metadata->deleted_names.count; i++)
        topic->reuses_name |= metadata->deleted_names.items[i] == checksum;
    table_put(&metadata->topics_by_id, id_key(&topic->id), topic);
    table_put(&metadata->topics_by_folded_name, topic_name_fold(name, topic->names + name.size),
              topic);
    *added = topic;
    return LEAT_OK;
}

struct assignment *metadata_grow_topic(struct metadata *metadata, struct topic_state *topic,
                                       size_t added)
{
    size_t before = (size_t)topic->partition_count;
    topic->partitions = mem_resize(topic->partitions, before + added, sizeof *topic->partitions);
    topic->partition_count += (int32_t)added;
    if (!topic_name_is_internal(topic->name))
        metadata->partition_count += (int64_t)added;
    return topic->partitions + before;
}

void metadata_delete_topic(struct metadata *metadata, struct topic_state *topic)
{
    for (int32_t i = 0; i < topic->partition_count; i++)
        metadata_count(metadata, &topic->partitions[i], -1);
    if (!topic_name_is_internal(topic->name))
        metadata->partition_count -= topic->partition_count;
    REMEMBER(&metadata->deleted_topics, MAX_DELETED_TOPICS, topic->id);
    REMEMBER(&metadata->deleted_names, MAX_DELETED_TOPICS, name_checksum(topic->name));
    table_remove(&metadata->topics_by_id, id_key(&topic->id));
    table_remove(&metadata->topics_by_folded_name, folded_name(topic));
    topic_state_free(topic);
}

void metadata_keep_only(struct metadata *metadata, int32_t node, struct uuid folder_id,
                        struct uuid former_cluster)
{
    struct node_state survivor = {.id = node, .folder_id = folder_id};
    if (metadata_node(metadata, node) != NULL)
        survivor.settings = overrides_copy(metadata_node(metadata, node)->settings);
    for (size_t i = 0; i < metadata->nodes.count; i++)
        node_state_free(&metadata->nodes.items[i]);
    metadata->nodes.count = 0;
    *metadata_add_node(metadata, node) = survivor;
    /* The former cluster id keeps those nodes out now, and the survivor may be one of them. */
    metadata->removed_nodes.count = 0;
    REMEMBER(&metadata->former_clusters, MAX_FORMER_CLUSTERS, former_cluster);
    metadata->next_producer_id +=
        MIN(RECOVERY_PRODUCER_IDS, (INT64_MAX - metadata->next_producer_id) / 2);
    metadata->tally = (struct partition_tally){0};
    TABLE_EACH (struct topic_state, topic, &metadata->topics_by_id) {
        for (int32_t i = 0; i < topic->partition_count; i++) {
            transition_keep_only(&topic->partitions[i], node, RECOVERY_EPOCHS);
            metadata_count(metadata, &topic->partitions[i], 1);
        }
    }
}
