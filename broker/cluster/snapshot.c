/* Saving and restoring the metadata. snapshot.def has the layout. */
#include "broker/cluster/metadata_edit.h"

#include "common/base/error.h"
#include "common/wire/codec.h"

#define STRUCT WIRE_DECLARE
#include "broker/cluster/snapshot.def"
#undef STRUCT
#define STRUCT WIRE_DEFINE
#include "broker/cluster/snapshot.def"
#undef STRUCT

#define SNAPSHOT_VERSION 0
#define MAX_DECODED_BYTES ((size_t)16 << 20)
#define MIN_PARTITION_BYTES 31

static void put(struct buffer *out, const struct wire_schema *schema, const void *part)
{
    wire_encode(schema, (struct wire_format){SNAPSHOT_VERSION, true}, part, out, NULL);
}

static struct saved_node saved_node_of(const struct node_state *node)
{
    return (struct saved_node){.id = node->id,
                               .folder_id = node->folder_id,
                               .incarnation = (int64_t)node->incarnation,
                               .host = leat_str(node->address.host),
                               .port = node->address.port,
                               .rack = node->rack,
                               .peer_version = node->peer_version,
                               .live = node->live,
                               .stopped = node->stopped,
                               .draining = node->draining,
                               .first_producer_id = node->first_producer_id,
                               .producer_id_count = node->producer_id_count,
                               .settings = node->settings};
}

static void save_cluster(const struct metadata *metadata, struct buffer *out)
{
    struct arena arena = {0};
    size_t nodes = metadata->nodes.count;
    size_t removed = metadata->removed_nodes.count;
    struct saved_cluster saved = {
        .next_producer_id = metadata->next_producer_id,
        .min_in_sync = metadata->min_in_sync,
        .settings = metadata->settings,
        .nodes = {ARENA_NEW(&arena, struct saved_node, nodes), nodes},
        .removed_nodes = {ARENA_NEW(&arena, struct saved_removal, removed), removed},
        .deleted_topics = bytes_of(metadata->deleted_topics.items,
                                   metadata->deleted_topics.count * sizeof(struct uuid)),
        .deleted_names = {metadata->deleted_names.items, metadata->deleted_names.count},
        .former_clusters = bytes_of(metadata->former_clusters.items,
                                    metadata->former_clusters.count * sizeof(struct uuid)),
        .topic_count = (int32_t)metadata->topics_by_id.count,
    };
    for (size_t i = 0; i < nodes; i++)
        saved.nodes.items[i] = saved_node_of(&metadata->nodes.items[i]);
    for (size_t i = 0; i < removed; i++) {
        const struct removed_node *node = &metadata->removed_nodes.items[i];
        saved.removed_nodes.items[i] = (struct saved_removal){node->id, node->folder_id};
    }
    put(out, &saved_cluster_schema, &saved);
    arena_free(&arena);
}

static void save_partition(struct assignment *assignment, struct buffer *out)
{
    struct saved_partition saved = {.replicas = {assignment->replicas, assignment->replica_count},
                                    .leader = assignment->leader,
                                    .leader_epoch = assignment->leader_epoch,
                                    .version = assignment->version,
                                    .min_in_sync = (int8_t)assignment->min_in_sync,
                                    .in_sync = (int16_t)assignment->in_sync,
                                    .eligible = (int16_t)assignment->eligible,
                                    .crashed = (int16_t)assignment->crashed,
                                    .doubted = (int16_t)assignment->doubted,
                                    .adding = (int16_t)assignment->adding,
                                    .removing = (int16_t)assignment->removing};
    put(out, &saved_partition_schema, &saved);
}

void metadata_save(const struct metadata *metadata, struct buffer *out)
{
    buffer_i16(out, SNAPSHOT_VERSION);
    save_cluster(metadata, out);
    TABLE_EACH (const struct topic_state, topic, &metadata->topics_by_id) {
        put(out, &saved_topic_schema,
            &(struct saved_topic){topic->id, topic->name, topic->overrides, topic->partition_count,
                                  topic->reuses_name});
        for (int32_t i = 0; i < topic->partition_count; i++)
            save_partition(&topic->partitions[i], out);
    }
}

struct restoration {
    struct metadata metadata;
    struct reader in;
    int16_t version;
    struct arena arena;
};

/* The part lasts until the next is taken. */
static leat_status take(struct restoration *from, const struct wire_schema *schema, void *part,
                        leat_error *err)
{
    arena_reset(&from->arena);
    return wire_decode(schema, (struct wire_format){from->version, true}, &from->in, &from->arena,
                       MAX_DECODED_BYTES, part, err);
}

static leat_status restore_node(struct metadata *metadata, const struct saved_node *saved,
                                leat_error *err)
{
    if (saved->id < 0 || metadata_node(metadata, saved->id) != NULL)
        return error_set(err, LEAT_CORRUPT, "the node id %d is negative or taken", saved->id);
    struct node_state *node = metadata_add_node(metadata, saved->id);
    *node = (struct node_state){.id = saved->id,
                                .folder_id = saved->folder_id,
                                .incarnation = (uint64_t)saved->incarnation,
                                .rack = bytes_copy(saved->rack),
                                .peer_version = saved->peer_version,
                                .live = saved->live,
                                .stopped = saved->stopped,
                                .draining = saved->draining,
                                .first_producer_id = saved->first_producer_id,
                                .producer_id_count = saved->producer_id_count};
    LEAT_TRY(broker_settings_replace(&node->settings, saved->settings, err));
    return node_address_of(saved->host, saved->port, &node->address, err);
}

static leat_status restore_cluster(struct metadata *metadata, const struct saved_cluster *saved,
                                   leat_error *err)
{
    const size_t id_size = sizeof(struct uuid);
    if (saved->next_producer_id < 0 || saved->min_in_sync < 0 ||
        saved->deleted_topics.size % id_size != 0 || saved->former_clusters.size % id_size != 0)
        return error_set(err, LEAT_CORRUPT, "its part about the cluster is malformed");
    metadata->next_producer_id = saved->next_producer_id;
    metadata->min_in_sync = saved->min_in_sync;
    LEAT_TRY(broker_settings_replace(&metadata->settings, saved->settings, err));
    for (size_t i = 0; i < saved->nodes.count; i++)
        LEAT_TRY(restore_node(metadata, &saved->nodes.items[i], err));
    for (size_t i = 0; i < saved->removed_nodes.count; i++) {
        const struct saved_removal *node = &saved->removed_nodes.items[i];
        *VECTOR_PUSH(&metadata->removed_nodes) = (struct removed_node){node->id, node->folder_id};
    }
    for (size_t at = 0; at < saved->deleted_topics.size; at += id_size)
        memcpy(VECTOR_PUSH(&metadata->deleted_topics), saved->deleted_topics.data + at, id_size);
    for (size_t i = 0; i < saved->deleted_names.count; i++)
        *VECTOR_PUSH(&metadata->deleted_names) = saved->deleted_names.items[i];
    for (size_t at = 0; at < saved->former_clusters.size; at += id_size)
        memcpy(VECTOR_PUSH(&metadata->former_clusters), saved->former_clusters.data + at, id_size);
    return LEAT_OK;
}

static leat_status restore_partition(struct restoration *from, struct assignment *assignment,
                                     leat_error *err)
{
    struct saved_partition saved;
    LEAT_TRY(take(from, &saved_partition_schema, &saved, err));
    if (saved.replicas.count > MAX_REPLICAS)
        return error_set(err, LEAT_CORRUPT, "it has too many replicas");
    *assignment = (struct assignment){.leader = saved.leader,
                                      .leader_epoch = saved.leader_epoch,
                                      .version = saved.version,
                                      .replica_count = (uint8_t)saved.replicas.count,
                                      .min_in_sync = (uint8_t)saved.min_in_sync,
                                      .in_sync = (replica_set)saved.in_sync,
                                      .eligible = (replica_set)saved.eligible,
                                      .crashed = (replica_set)saved.crashed,
                                      .doubted = (replica_set)saved.doubted,
                                      .adding = (replica_set)saved.adding,
                                      .removing = (replica_set)saved.removing};
    for (size_t i = 0; i < saved.replicas.count; i++) {
        assignment->replicas[i] = saved.replicas.items[i];
        if (metadata_node(&from->metadata, saved.replicas.items[i]) == NULL)
            return error_set(err, LEAT_CORRUPT, "node %d is not in the cluster",
                             saved.replicas.items[i]);
    }
    const char *fault = assignment_fault(assignment);
    if (fault != NULL)
        return error_set(err, LEAT_CORRUPT, "%s", fault);
    metadata_count(&from->metadata, assignment, 1);
    return LEAT_OK;
}

static leat_status restore_topic(struct restoration *from, leat_error *err)
{
    struct saved_topic saved;
    LEAT_TRY(take(from, &saved_topic_schema, &saved, err));
    size_t count = (size_t)saved.partition_count;
    if (saved.partition_count < 1 || count > from->in.left / MIN_PARTITION_BYTES)
        return error_set(err, LEAT_CORRUPT, "it cannot hold a topic of %d partitions",
                         saved.partition_count);
    struct topic_state *topic = NULL;
    LEAT_TRY(
        metadata_add_topic(&from->metadata, saved.id, saved.name, saved.settings, &topic, err));
    topic->reuses_name = saved.reuses_name;
    struct assignment *partitions = metadata_grow_topic(&from->metadata, topic, count);
    for (size_t i = 0; i < count; i++) {
        if (restore_partition(from, &partitions[i], err) != LEAT_OK)
            return error_wrap(err, "%.*s-%zu", BYTES_ARG(topic->name), i);
    }
    return LEAT_OK;
}

static leat_status restore(struct restoration *from, leat_error *err)
{
    from->version = reader_i16(&from->in, "version");
    if (from->version < 0 || from->version > SNAPSHOT_VERSION)
        return error_set(err, LEAT_UNSUPPORTED,
                         "it has version %d, and this build reads up to %d: run the newer Leat "
                         "that wrote it",
                         from->version, SNAPSHOT_VERSION);
    struct saved_cluster cluster;
    LEAT_TRY(take(from, &saved_cluster_schema, &cluster, err));
    LEAT_TRY(restore_cluster(&from->metadata, &cluster, err));
    for (int32_t i = 0; i < cluster.topic_count; i++)
        LEAT_TRY(restore_topic(from, err));
    if (from->in.left > 0)
        return error_set(err, LEAT_CORRUPT, "%zu bytes follow its last topic", from->in.left);
    return LEAT_OK;
}

leat_status metadata_restore(struct metadata *metadata, leat_bytes snapshot, leat_error *err)
{
    struct restoration from = {.in = reader_of(snapshot)};
    leat_error cause;
    leat_status status = restore(&from, &cause);
    arena_free(&from.arena);
    if (status != LEAT_OK) {
        metadata_free(&from.metadata);
        error_wrap(&cause, "a snapshot of the metadata");
        return error_copy(err, &cause);
    }
    metadata_free(metadata);
    *metadata = from.metadata;
    return LEAT_OK;
}
