/* DeleteRecords: moves the start of logs, and answers once every in-sync replica has. */
#include "broker/api/commit_wait.h"
#include "broker/api/freshness.h"
#include "broker/api/held_topics.h"
#include "broker/api/leaders.h"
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

/* Only a leader that knows itself to be the leader can say what lies beyond the end. */
static int16_t readiness_error(const struct request *request, const struct partition_view *view)
{
    int16_t error = leader_error(view, -1, request->freshness == FRESHNESS_CONFIRMED);
    if (error == KAFKA_NONE && !view->has_minimum)
        return KAFKA_NOT_ENOUGH_REPLICAS;
    return error;
}

static int16_t trim(struct request *request, const struct topic *topic, int64_t offset,
                    struct delete_records_response_partition *answer)
{
    struct partition *partition = topic_partition(topic, answer->index);
    if (partition == NULL)
        return missing_partition_error(request, topic, leat_str(""));
    if (topic->internal)
        return KAFKA_INVALID_TOPIC_EXCEPTION;
    if (!topic->config.delete_old && topic->config.compact)
        return KAFKA_POLICY_VIOLATION;
    struct partition_view view = partition_view(partition);
    int16_t error = readiness_error(request, &view);
    if (error == KAFKA_NONE)
        error = partition_trim(partition, &offset);
    if (error != KAFKA_NONE)
        return error;
    struct deletion *deletion = request->state;
    struct watch_goal goal = {
        .committed_start = offset, .leader_epoch = view.leader_epoch, .needs_minimum = true};
    commit_wait_add(&deletion->wait, (struct commit_goal){.partition = partition,
                                                          .goal = goal,
                                                          .error = &answer->error,
                                                          .reached_start = &answer->log_start});
    return answer->error;
}

void serve_delete_records(struct request *request)
{
    if (!await_latest(request, PATIENCE_LONG, serve_delete_records))
        return;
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
            answers[j].error = trim(request, topic, asked->partitions.items[j].offset, &answers[j]);
        }
    }
    shard_commit_soon(request->shard);
    commit_wait_start(request, body->timeout_ms);
}
