/* DeleteRecords: moves the start of logs, and answers once that is durable. */
#include "broker/api/commit_wait.h"
#include "broker/api/held_topics.h"
#include "broker/shard.h"

struct deletion {
    struct commit_wait wait;
    struct held_topics topics;
};

static void release(struct request *request)
{
    struct deletion *deletion = request->state;
    commit_wait_end(&deletion->wait);
    held_topics_release(&deletion->topics);
}

static int16_t trim(struct deletion *deletion, const struct topic *topic, int64_t offset,
                    struct delete_records_response_partition *answer)
{
    struct partition *partition = topic_partition(topic, answer->index);
    if (partition == NULL)
        return KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    if (topic->internal)
        return KAFKA_INVALID_TOPIC_EXCEPTION;
    if (!topic->config.delete_old && topic->config.compact)
        return KAFKA_POLICY_VIOLATION;
    int16_t error = partition_trim(partition, &offset);
    if (error == KAFKA_NONE)
        deletion->wait.goals[deletion->wait.count++] =
            (struct commit_goal){partition, offset, 0, &answer->error, &answer->log_start};
    return error;
}

void serve_delete_records(struct request *request)
{
    const struct delete_records_request *body = request->body;
    struct delete_records_response *response = request->response;
    struct arena *arena = &request->arena;
    size_t count = 0;
    for (size_t i = 0; i < body->topics.count; i++)
        count += body->topics.items[i].partitions.count;
    struct deletion *deletion = request->state = ARENA_NEW(arena, struct deletion, 1);
    request->release = release;
    deletion->topics = held_topics_new(request, body->topics.count);
    deletion->wait.goals = ARENA_NEW(arena, struct commit_goal, count);

    response->topics = (struct delete_records_response_topic_array){
        ARENA_NEW(arena, struct delete_records_response_topic, body->topics.count),
        body->topics.count};
    for (size_t i = 0; i < body->topics.count; i++) {
        const struct delete_records_request_topic *asked = &body->topics.items[i];
        const struct topic *topic =
            held_topics_add(&deletion->topics, request, asked->name, (struct uuid){{0}});
        struct delete_records_response_partition *answers =
            ARENA_NEW(arena, struct delete_records_response_partition, asked->partitions.count);
        response->topics.items[i] =
            (struct delete_records_response_topic){asked->name, {answers, asked->partitions.count}};
        for (size_t j = 0; j < asked->partitions.count; j++) {
            answers[j] = (struct delete_records_response_partition){
                .index = asked->partitions.items[j].index, .log_start = -1};
            answers[j].error =
                trim(deletion, topic, asked->partitions.items[j].offset, &answers[j]);
        }
    }
    shard_commit_soon(request->shard);
    commit_wait_start(request, body->timeout_ms);
}
