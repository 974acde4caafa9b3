/* ListOffsets and OffsetForLeaderEpoch: where in a log something lies. A node first makes sure that
 * it still leads, since an end that a deposed leader reported would seem to have moved back. */
#include "broker/api/freshness.h"
#include "broker/api/held_topics.h"
#include "broker/api/leaders.h"
#include "common/base/table.h"

#define FIRST_VERSION_TOLD_TO_WAIT 5

/* The times that stand for something else. The last three are about tiered storage. */
enum {
    LATEST = -1,
    EARLIEST = -2,
    GREATEST_TIME = -3,
    EARLIEST_LOCAL = -4,
    LATEST_TIERED = -5,
    EARLIEST_NOT_UPLOADED = -6,
};

static bool is_known_in(int64_t time_ms, int16_t version)
{
    static const int16_t since[] = {[-GREATEST_TIME] = 7,
                                    [-EARLIEST_LOCAL] = 8,
                                    [-LATEST_TIERED] = 9,
                                    [-EARLIEST_NOT_UPLOADED] = 11};
    return time_ms >= 0 || (time_ms >= EARLIEST_NOT_UPLOADED && version >= since[-time_ms]);
}

static bool needs_search(int64_t time_ms)
{
    return time_ms >= 0 || time_ms == GREATEST_TIME;
}

static int64_t end_for(const struct request *request, const struct partition_view *view)
{
    return readable_end(view, ((const struct list_offsets_request *)request->body)->isolation);
}

static int16_t search(struct request *request, struct partition *partition,
                      const struct partition_view *view, int64_t time_ms, struct log_match *match)
{
    leat_error err;
    leat_status status = log_find_time(partition_log(partition),
                                       time_ms == GREATEST_TIME ? LOG_GREATEST_TIME : time_ms,
                                       end_for(request, view), match, &err);
    if (status == LEAT_OK)
        return KAFKA_NONE;
    if (status == LEAT_CORRUPT)
        return damage_error(view);
    LOG_ERROR(request->broker->logger, "look up a time: %s", err.message);
    return KAFKA_STORAGE_ERROR;
}

static int16_t find_offset(struct request *request, struct partition *partition,
                           const struct list_offsets_request_partition *asked,
                           struct log_match *match)
{
    struct partition_view view = partition_view(partition);
    int16_t error = leader_error(&view, asked->leader_epoch, broker_holds_lease(request->broker));
    if (error != KAFKA_NONE)
        return error;
    if (asked->time_ms == EARLIEST || asked->time_ms == EARLIEST_LOCAL) {
        *match = (struct log_match){view.bounds.start, -1, partition_first_epoch(partition)};
        return KAFKA_NONE;
    }
    /* The first record from a time on is the same however much follows it. */
    if (asked->time_ms >= 0) {
        error = search(request, partition, &view, asked->time_ms, match);
        if (error != KAFKA_NONE || match->offset >= 0)
            return error;
    }
    if (!view.settled || request->freshness != FRESHNESS_CONFIRMED)
        return request->header.version >= FIRST_VERSION_TOLD_TO_WAIT ? KAFKA_OFFSET_NOT_AVAILABLE
                                                                     : KAFKA_LEADER_NOT_AVAILABLE;
    if (asked->time_ms == GREATEST_TIME)
        return search(request, partition, &view, GREATEST_TIME, match);
    if (asked->time_ms == LATEST)
        *match = (struct log_match){end_for(request, &view), -1, view.leader_epoch};
    return KAFKA_NONE;
}

/* A partition that is asked about twice gets one refusal, as in Kafka. */
static bool is_repeated(struct table *seen, struct arena *arena, struct partition *partition,
                        struct list_offsets_response_partition *response)
{
    struct list_offsets_response_partition *earlier = table_put(
        seen, arena_copy(arena, bytes_of(&partition, sizeof(struct partition *))), response);
    if (earlier != NULL)
        *earlier = (struct list_offsets_response_partition){earlier->index, KAFKA_INVALID_REQUEST,
                                                            -1, -1, -1};
    return earlier != NULL;
}

static void answer_offsets(struct request *request)
{
    const struct list_offsets_request *body = request->body;
    struct list_offsets_response *response = request->response;
    struct arena *arena = &request->arena;
    struct held_topics held = held_topics_new(request, body->topics.count);
    struct table seen = {0};
    response->topics = (struct list_offsets_response_topic_array){
        ARENA_NEW(arena, struct list_offsets_response_topic, body->topics.count),
        body->topics.count};
    for (size_t i = 0; i < body->topics.count; i++) {
        const struct list_offsets_request_topic *asked = &body->topics.items[i];
        const struct topic *topic =
            held_topics_add(&held, request, asked->name, (struct uuid){{0}});
        struct list_offsets_response_partition *answers =
            ARENA_NEW(arena, struct list_offsets_response_partition, asked->partitions.count);
        size_t count = 0;
        for (size_t j = 0; j < asked->partitions.count; j++) {
            const struct list_offsets_request_partition *wanted = &asked->partitions.items[j];
            struct partition *partition = topic_partition(topic, wanted->index);
            struct log_match match = {-1, -1, -1};
            int16_t error = missing_partition_error(request, topic, asked->name);
            if (partition != NULL && is_repeated(&seen, arena, partition, &answers[count]))
                continue;
            if (!is_known_in(wanted->time_ms, request->header.version))
                error = KAFKA_UNSUPPORTED_VERSION;
            else if (partition != NULL)
                error = find_offset(request, partition, wanted, &match);
            answers[count++] = (struct list_offsets_response_partition){
                wanted->index, error, match.time_ms, match.offset, match.leader_epoch};
        }
        response->topics.items[i] =
            (struct list_offsets_response_topic){asked->name, {answers, count}};
    }
    table_free(&seen);
    held_topics_release(&held);
    request_reply(request);
}

void serve_list_offsets(struct request *request)
{
    if (!await_latest(request, PATIENCE_LONG, serve_list_offsets))
        return;
    const struct list_offsets_request *body = request->body;
    bool searches = false;
    for (size_t i = 0; i < body->topics.count; i++)
        for (size_t j = 0; j < body->topics.items[i].partitions.count; j++)
            searches |= needs_search(body->topics.items[i].partitions.items[j].time_ms);
    if (searches)
        request_move_to_worker(request, answer_offsets);
    else
        answer_offsets(request);
}

static struct epoch_response_partition find_epoch_end(const struct request *request,
                                                      const struct topic *topic,
                                                      const struct epoch_request_partition *asked)
{
    struct epoch_response_partition answer = {missing_partition_error(request, topic, leat_str("")),
                                              asked->index, -1, -1};
    struct partition *partition = topic_partition(topic, asked->index);
    if (partition == NULL)
        return answer;
    struct partition_view view = partition_view(partition);
    answer.error =
        leader_error(&view, asked->current_epoch, request->freshness == FRESHNESS_CONFIRMED);
    if (answer.error == KAFKA_NONE) {
        struct epoch_end end = partition_epoch_end(partition, asked->epoch);
        answer.epoch = end.epoch;
        answer.end_offset = end.offset;
    }
    return answer;
}

void serve_offset_for_leader_epoch(struct request *request)
{
    if (!await_latest(request, PATIENCE_LONG, serve_offset_for_leader_epoch))
        return;
    const struct offset_for_leader_epoch_request *body = request->body;
    struct offset_for_leader_epoch_response *response = request->response;
    struct held_topics held = held_topics_new(request, body->topics.count);
    response->topics = (struct epoch_response_topic_array){
        ARENA_NEW(&request->arena, struct epoch_response_topic, body->topics.count),
        body->topics.count};
    for (size_t i = 0; i < body->topics.count; i++) {
        const struct epoch_request_topic *asked = &body->topics.items[i];
        const struct topic *topic =
            held_topics_add(&held, request, asked->name, (struct uuid){{0}});
        struct epoch_response_partition *answers =
            ARENA_NEW(&request->arena, struct epoch_response_partition, asked->partitions.count);
        response->topics.items[i] =
            (struct epoch_response_topic){asked->name, {answers, asked->partitions.count}};
        for (size_t j = 0; j < asked->partitions.count; j++)
            answers[j] = find_epoch_end(request, topic, &asked->partitions.items[j]);
    }
    held_topics_release(&held);
    request_reply(request);
}
