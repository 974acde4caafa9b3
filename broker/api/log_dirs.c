/* DescribeLogDirs and AlterReplicaLogDirs. A node has one folder, so a replica can only be asked
 * to stay in it. */
#include "broker/api/freshness.h"
#include "broker/api/handlers.h"
#include "broker/cluster/catalog.h"
#include "broker/replica/partition.h"
#include "common/wire/codec.h"

static bool is_held(const struct request *request, struct partition *partition)
{
    struct assignment assignment = partition_assignment(partition);
    return assignment_bit_of(&assignment, request->broker->settings->node_id) != 0;
}

/* `only` is NULL for all of the topic's partitions. */
static void describe_topic(struct request *request, const struct topic *topic,
                           const struct wire_int32s *only, struct stored_topic_array *topics)
{
    size_t count = only != NULL ? only->count : (size_t)topic->partition_count;
    struct stored_partition_array held = {
        ARENA_NEW(&request->arena, struct stored_partition, count), 0};
    for (size_t i = 0; i < count; i++) {
        int32_t index = only != NULL ? only->items[i] : (int32_t)i;
        struct partition *partition = topic_partition(topic, index);
        if (partition != NULL && is_held(request, partition))
            held.items[held.count++] = (struct stored_partition){
                .index = index, .size_bytes = (int64_t)partition_status(partition).size_bytes};
    }
    if (held.count > 0)
        topics->items[topics->count++] =
            (struct stored_topic){arena_copy(&request->arena, topic->name), held};
}

static void describe_all(struct request *request, struct stored_topic_array *topics)
{
    struct topic_list all = catalog_list(request->broker->catalog);
    topics->items = ARENA_NEW(&request->arena, struct stored_topic, all.count);
    for (size_t i = 0; i < all.count; i++)
        describe_topic(request, all.items[i], NULL, topics);
    topic_list_release(&all);
}

static void describe_named(struct request *request, struct named_partitions_array asked,
                           struct stored_topic_array *topics)
{
    topics->items = ARENA_NEW(&request->arena, struct stored_topic, asked.count);
    for (size_t i = 0; i < asked.count; i++) {
        struct topic *topic = catalog_find(request->broker->catalog, asked.items[i].name);
        if (topic != NULL)
            describe_topic(request, topic, &asked.items[i].partitions, topics);
        topic_release(topic);
    }
}

void serve_describe_log_dirs(struct request *request)
{
    if (!await_latest(request, PATIENCE_SHORT, serve_describe_log_dirs))
        return;
    const struct describe_log_dirs_request *body = request->body;
    struct describe_log_dirs_response *response = request->response;
    struct log_dir *dir = ARENA_NEW(&request->arena, struct log_dir, 1);
    wire_init(&log_dir_schema, dir);
    dir->path = leat_str(request->broker->options.fs->root);
    struct store_statistics store = store_statistics(request->broker->store);
    dir->total_bytes = (int64_t)store.disk_bytes;
    dir->usable_bytes = (int64_t)store.free_bytes;
    if (body->topics.items == NULL)
        describe_all(request, &dir->topics);
    else
        describe_named(request, body->topics, &dir->topics);
    response->dirs = (struct log_dir_array){dir, 1};
    request_reply(request);
}

static struct placed_topic place_topic(struct request *request, leat_bytes path,
                                       const struct named_partitions *asked)
{
    size_t count = asked->partitions.count;
    struct placed_partition *rows = ARENA_NEW(&request->arena, struct placed_partition, count);
    struct topic *topic = catalog_find(request->broker->catalog, asked->name);
    for (size_t i = 0; i < count; i++) {
        rows[i].index = asked->partitions.items[i];
        struct partition *partition = topic_partition(topic, rows[i].index);
        if (!bytes_is(path, request->broker->options.fs->root))
            rows[i].error = KAFKA_LOG_DIR_NOT_FOUND;
        else if (partition == NULL)
            rows[i].error = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
        else if (!is_held(request, partition))
            rows[i].error = KAFKA_REPLICA_NOT_AVAILABLE;
    }
    topic_release(topic);
    return (struct placed_topic){asked->name, {rows, count}};
}

void serve_alter_replica_log_dirs(struct request *request)
{
    if (!await_latest(request, PATIENCE_SHORT, serve_alter_replica_log_dirs))
        return;
    struct wanted_log_dir_array dirs =
        ((const struct alter_replica_log_dirs_request *)request->body)->dirs;
    struct placed_topic_array *rows =
        &((struct alter_replica_log_dirs_response *)request->response)->topics;
    size_t count = 0;
    for (size_t i = 0; i < dirs.count; i++)
        count += dirs.items[i].topics.count;
    rows->items = ARENA_NEW(&request->arena, struct placed_topic, count);
    for (size_t i = 0; i < dirs.count; i++)
        for (size_t j = 0; j < dirs.items[i].topics.count; j++)
            rows->items[rows->count++] =
                place_topic(request, dirs.items[i].path, &dirs.items[i].topics.items[j]);
    request_reply(request);
}
