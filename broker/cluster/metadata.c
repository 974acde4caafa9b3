#include "broker/cluster/metadata.h"

#include "broker/cluster/topic_name.h"
#include "broker/settings/topic.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

static leat_bytes id_key(const struct uuid *id)
{
    return bytes_of(id->bytes, sizeof id->bytes);
}

static leat_bytes folded_name(const struct topic_state *topic)
{
    return bytes_of(topic->names + topic->name.size, topic->name.size);
}

static void topic_state_free(struct topic_state *topic)
{
    free(topic->placements);
    free(topic->overrides.items);
    free(topic);
}

void metadata_free(struct metadata *metadata)
{
    TABLE_EACH (struct topic_state, topic, &metadata->topics_by_id)
        topic_state_free(topic);
    table_free(&metadata->topics_by_id);
    table_free(&metadata->topics_by_folded_name);
    free(metadata->voters.items);
    free(metadata->nodes.items);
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

const struct topic_state *metadata_topic_by_id(const struct metadata *metadata, struct uuid id)
{
    return table_get(&metadata->topics_by_id, id_key(&id));
}

static struct node_state *find_node(const struct metadata *metadata, int32_t id)
{
    for (size_t i = 0; i < metadata->nodes.count; i++) {
        if (metadata->nodes.items[i].id == id)
            return &metadata->nodes.items[i];
    }
    return NULL;
}

const struct node_state *metadata_node(const struct metadata *metadata, int32_t id)
{
    return find_node(metadata, id);
}

static int32_t *placement_of(const struct topic_state *topic, size_t partition)
{
    return topic->placements + partition * ((size_t)topic->replica_count + 1);
}

int32_t metadata_leader_epoch(const struct metadata *metadata, const struct topic_state *topic,
                              int32_t partition)
{
    const int32_t *placement = placement_of(topic, (size_t)partition);
    return find_node(metadata, placement[1])->starts - placement[0];
}

static leat_status apply_voters(struct metadata *metadata, const struct voters_entry *entry,
                                leat_error *err)
{
    if (entry->voters.count == 0)
        return error_set(err, LEAT_CORRUPT, "it names no voter");
    if (metadata->next_index > 0 && !uuid_equal(entry->cluster_id, metadata->cluster_id))
        return error_set(err, LEAT_CORRUPT, "it is from another cluster");
    metadata->cluster_id = entry->cluster_id;
    metadata->voters.count = 0;
    for (size_t i = 0; i < entry->voters.count; i++)
        *VECTOR_PUSH(&metadata->voters) = entry->voters.items[i].id;
    return LEAT_OK;
}

static void apply_node_start(struct metadata *metadata, int32_t id)
{
    struct node_state *node = find_node(metadata, id);
    if (node == NULL)
        *VECTOR_PUSH(&metadata->nodes) = (struct node_state){id, 1};
    else
        node->starts++;
}

static leat_status check_replicas(const struct metadata *metadata, struct wire_int32s replicas,
                                  int16_t replica_count, int32_t partitions_before, leat_error *err)
{
    if (replica_count < 1 || replicas.count == 0 || replicas.count % (size_t)replica_count != 0 ||
        replicas.count > (size_t)(INT32_MAX - partitions_before))
        return error_set(err, LEAT_CORRUPT, "%zu replicas do not make partitions of %d each",
                         replicas.count, replica_count);
    for (size_t i = 0; i < replicas.count; i++) {
        if (find_node(metadata, replicas.items[i]) == NULL)
            return error_set(err, LEAT_CORRUPT, "node %d has never started", replicas.items[i]);
    }
    return LEAT_OK;
}

static void add_partitions(struct metadata *metadata, struct topic_state *topic,
                           struct wire_int32s replicas)
{
    size_t each = (size_t)topic->replica_count;
    size_t before = (size_t)topic->partition_count;
    size_t added = replicas.count / each;
    topic->placements =
        mem_resize(topic->placements, (before + added) * (each + 1), sizeof(int32_t));
    for (size_t i = 0; i < added; i++) {
        int32_t *placement = placement_of(topic, before + i);
        memcpy(placement + 1, replicas.items + i * each, each * sizeof(int32_t));
        placement[0] = find_node(metadata, placement[1])->starts;
    }
    topic->partition_count += (int32_t)added;
    if (!topic_name_is_internal(topic->name))
        metadata->partition_count += (int64_t)added;
}

/* A setting that this build cannot read might be the one that keeps the topic's records. */
static leat_status copy_settings(struct config_pair_array settings, struct config_pair_array *copy,
                                 leat_error *err)
{
    struct arena arena = {0};
    struct topic_draft draft = {0};
    leat_error cause;
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < settings.count && status == LEAT_OK; i++)
        status = topic_draft_set(&draft, settings.items[i].name, settings.items[i].value, &arena,
                                 &cause);
    if (status != LEAT_OK)
        status =
            error_set(err, LEAT_UNSUPPORTED, "run the newer Leat that wrote it: %s", cause.message);
    else if (settings.count > 0)
        *copy = overrides_copy(topic_draft_pairs(&draft, &arena));
    arena_free(&arena);
    return status;
}

static leat_status apply_create_topic(struct metadata *metadata,
                                      const struct create_topic_entry *entry, leat_error *err)
{
    if (topic_name_fault(entry->name) != NULL)
        return error_set(err, LEAT_CORRUPT, "%s", topic_name_fault(entry->name));
    if (metadata_topic_like(metadata, entry->name) != NULL ||
        metadata_topic_by_id(metadata, entry->id) != NULL || uuid_is_zero(entry->id) ||
        uuid_equal(entry->id, METADATA_TOPIC_ID))
        return error_set(err, LEAT_CORRUPT, "the name or the id of topic %.*s is taken",
                         BYTES_ARG(entry->name));
    LEAT_TRY(check_replicas(metadata, entry->replicas, entry->replica_count, 0, err));
    struct config_pair_array overrides = {0};
    LEAT_TRY(copy_settings(entry->settings, &overrides, err));

    struct topic_state *topic = mem_zalloc(1, sizeof *topic + 2 * entry->name.size);
    memcpy(topic->names, entry->name.data, entry->name.size);
    topic->id = entry->id;
    topic->name = bytes_of(topic->names, entry->name.size);
    topic->replica_count = entry->replica_count;
    topic->overrides = overrides;
    add_partitions(metadata, topic, entry->replicas);
    table_put(&metadata->topics_by_id, id_key(&topic->id), topic);
    table_put(&metadata->topics_by_folded_name,
              topic_name_fold(topic->name, topic->names + topic->name.size), topic);
    return LEAT_OK;
}

static struct topic_state *find_topic(struct metadata *metadata, struct uuid id, leat_error *err)
{
    struct topic_state *topic = table_get(&metadata->topics_by_id, id_key(&id));
    if (topic == NULL)
        error_set(err, LEAT_CORRUPT, "no topic has the id %s", uuid_format(id).text);
    return topic;
}

static leat_status apply_add_partitions(struct metadata *metadata,
                                        const struct add_partitions_entry *entry, leat_error *err)
{
    struct topic_state *topic = find_topic(metadata, entry->id, err);
    if (topic == NULL)
        return LEAT_CORRUPT;
    LEAT_TRY(check_replicas(metadata, entry->replicas, topic->replica_count, topic->partition_count,
                            err));
    add_partitions(metadata, topic, entry->replicas);
    return LEAT_OK;
}

static leat_status apply_topic_settings(struct metadata *metadata,
                                        const struct topic_settings_entry *entry, leat_error *err)
{
    struct topic_state *topic = find_topic(metadata, entry->id, err);
    if (topic == NULL)
        return LEAT_CORRUPT;
    struct config_pair_array overrides = {0};
    LEAT_TRY(copy_settings(entry->settings, &overrides, err));
    free(topic->overrides.items);
    topic->overrides = overrides;
    return LEAT_OK;
}

static leat_status apply_delete_topic(struct metadata *metadata, struct uuid id, leat_error *err)
{
    struct topic_state *topic = find_topic(metadata, id, err);
    if (topic == NULL)
        return LEAT_CORRUPT;
    if (!topic_name_is_internal(topic->name))
        metadata->partition_count -= topic->partition_count;
    table_remove(&metadata->topics_by_id, id_key(&id));
    table_remove(&metadata->topics_by_folded_name, folded_name(topic));
    topic_state_free(topic);
    return LEAT_OK;
}

static leat_status apply_producer_ids(struct metadata *metadata,
                                      const struct producer_ids_entry *entry, leat_error *err)
{
    if (entry->first < metadata->next_producer_id || entry->count < 1 ||
        entry->first > INT64_MAX - entry->count)
        return error_set(err, LEAT_CORRUPT, "%d producer ids from %" PRId64 " are not free",
                         entry->count, entry->first);
    metadata->next_producer_id = entry->first + entry->count;
    return LEAT_OK;
}

static leat_status apply_body(struct metadata *metadata, const struct entry *entry, leat_error *err)
{
    switch (entry->type) {
    case ENTRY_VOTERS:
        return apply_voters(metadata, &entry->voters, err);
    case ENTRY_NEW_TERM:
        break;
    case ENTRY_NODE_START:
        apply_node_start(metadata, entry->node_start.node);
        break;
    case ENTRY_CREATE_TOPIC:
        return apply_create_topic(metadata, &entry->create_topic, err);
    case ENTRY_ADD_PARTITIONS:
        return apply_add_partitions(metadata, &entry->add_partitions, err);
    case ENTRY_TOPIC_SETTINGS:
        return apply_topic_settings(metadata, &entry->topic_settings, err);
    case ENTRY_DELETE_TOPIC:
        return apply_delete_topic(metadata, entry->delete_topic.id, err);
    case ENTRY_PRODUCER_IDS:
        return apply_producer_ids(metadata, &entry->producer_ids, err);
    }
    return LEAT_OK;
}

leat_status metadata_apply(struct metadata *metadata, int64_t index, int32_t term,
                           const struct entry *entry, leat_error *err)
{
    if (index != metadata->next_index)
        return error_set(err, LEAT_CORRUPT, "entry %" PRId64 " should come here",
                         metadata->next_index);
    if (term < metadata->term)
        return error_set(err, LEAT_CORRUPT, "its term, %d, is before %d", term, metadata->term);
    if (index == 0 && entry->type != ENTRY_VOTERS)
        return error_set(err, LEAT_CORRUPT, "the first entry must name the voters");
    LEAT_TRY(apply_body(metadata, entry, err));
    metadata->next_index++;
    metadata->term = term;
    return LEAT_OK;
}
