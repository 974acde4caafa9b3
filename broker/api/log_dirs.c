/* DescribeLogDirs: the size of each replica in this node's one folder. */
#include "broker/api/handlers.h"
#include "broker/cluster/catalog.h"
#include "broker/replica/partition.h"
#include "common/wire/codec.h"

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
        if (partition == NULL)
            continue;
        struct assignment assignment = partition_assignment(partition);
        if (assignment_bit_of(&assignment, request->broker->settings->node_id) != 0)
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
    const struct describe_log_dirs_request *body = request->body;
    struct describe_log_dirs_response *response = request->response;
    struct log_dir *dir = ARENA_NEW(&request->arena, struct log_dir, 1);
    wire_init(&log_dir_schema, dir);
    dir->path = leat_str(request->broker->options.fs->root);
    dir->usable_bytes = (int64_t)store_statistics(request->broker->store).free_bytes;
    if (body->topics.items == NULL)
        describe_all(request, &dir->topics);
    else
        describe_named(request, body->topics, &dir->topics);
    response->dirs = (struct log_dir_array){dir, 1};
    request_reply(request);
}
