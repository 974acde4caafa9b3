/* OffsetCommit and OffsetDelete. Each is one write, answered when that has been committed. */
#include "broker/api/offset_commit.h"

#include "broker/api/freshness.h"

enum {
    FIRST_COMMIT_TOLD_OF_MISSING_GROUP = 9,
    FIRST_COMMIT_BY_TOPIC_ID = 10,
};

static void fail_the_rest(struct partition_outcome_array outcomes, int16_t error)
{
    for (size_t i = 0; i < outcomes.count; i++)
        if (outcomes.items[i].error == KAFKA_NONE)
            outcomes.items[i].error = error;
}

static void answer_commit(void *context, int16_t error)
{
    struct request *request = context;
    struct offset_commit_response *response = request->response;
    for (size_t i = 0; i < response->topics.count; i++)
        fail_the_rest(response->topics.items[i].partitions, error);
    request_reply(request);
}

/* Lays out the response with the errors for what does not exist, and the names and ids of what
 * does. Returns how many partitions do. */
static size_t resolve_topic(struct request *request,
                            const struct offset_commit_request_topic *asked,
                            struct offset_commit_response_topic *answer)
{
    struct catalog *catalog = request->broker->catalog;
    bool by_id = request->header.version >= FIRST_COMMIT_BY_TOPIC_ID;
    struct topic *topic =
        by_id ? catalog_find_id(catalog, asked->id) : catalog_find(catalog, asked->name);
    answer->name = topic == NULL ? asked->name : arena_copy(&request->arena, topic->name);
    answer->id = topic == NULL ? asked->id : topic->id;
    answer->partitions.count = asked->partitions.count;
    answer->partitions.items =
        ARENA_NEW(&request->arena, struct partition_outcome, asked->partitions.count);
    size_t found = 0;
    for (size_t i = 0; i < asked->partitions.count; i++) {
        struct partition_outcome *outcome = &answer->partitions.items[i];
        outcome->index = asked->partitions.items[i].index;
        if (topic_partition(topic, outcome->index) != NULL)
            found++;
        else if (request->freshness == FRESHNESS_DOUBTED)
            outcome->error = KAFKA_NOT_COORDINATOR;
        else if (topic == NULL && by_id)
            outcome->error = KAFKA_UNKNOWN_TOPIC_ID;
        else
            outcome->error = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    }
    if (topic != NULL)
        topic_release(topic);
    return found;
}

int16_t commit_find_group(struct request *request, const struct offset_commit_request *commit,
                          struct group **group)
{
    struct coordinator *coordinator = request->broker->coordinator;
    int16_t error = coordinator_find(coordinator, commit->group, group);
    if (error != KAFKA_NONE)
        return error;
    if (*group == NULL && commit->generation >= 0)
        return request->header.version >= FIRST_COMMIT_TOLD_OF_MISSING_GROUP
                   ? KAFKA_GROUP_ID_NOT_FOUND
                   : KAFKA_ILLEGAL_GENERATION;
    if (*group == NULL)
        *group = coordinator_add(coordinator, commit->group);
    if (*group == NULL)
        return KAFKA_INVALID_COMMIT_OFFSET_SIZE;
    struct group_step step;
    group_step_begin(*group, &step);
    error = membership_allow_commit(
        &(*group)->membership, &step,
        (struct member_claim){commit->member_id, commit->instance_id, commit->generation});
    group_step_end(*group, &step);
    return error;
}

static void commit_topic(struct request *request, const struct offset_commit_request *commit,
                         struct group_write *write, const struct offset_commit_request_topic *asked,
                         struct offset_commit_response_topic *answer)
{
    size_t metadata_limit = (size_t)request->broker->settings->offset_metadata_max_bytes;
    struct offset_value value = {
        .commit_time_ms = clock_wall_ms(request->broker->clock),
        .topic_id = answer->id,
        .expire_time_ms = -1,
    };
    if (commit->retention_ms != -1 &&
        __builtin_add_overflow(value.commit_time_ms, commit->retention_ms, &value.expire_time_ms))
        value.expire_time_ms = INT64_MAX;
    for (size_t i = 0; i < asked->partitions.count; i++) {
        const struct offset_commit_request_partition *partition = &asked->partitions.items[i];
        struct partition_outcome *outcome = &answer->partitions.items[i];
        if (outcome->error != KAFKA_NONE)
            continue;
        value.offset = partition->offset;
        value.leader_epoch = MAX(partition->leader_epoch, -1);
        value.metadata = partition->metadata;
        if (value.metadata.size > GROUP_MAX_NAME_BYTES ||
            java_string_length(value.metadata) > metadata_limit)
            outcome->error = KAFKA_OFFSET_METADATA_TOO_LARGE;
        else if (!group_write_commit(write, answer->name, partition->index, &value))
            outcome->error = KAFKA_INVALID_COMMIT_OFFSET_SIZE;
    }
}

void commit_fill(struct request *request, const struct offset_commit_request *commit,
                 struct offset_commit_response *response, struct group_write *write)
{
    for (size_t i = 0; i < commit->topics.count; i++)
        commit_topic(request, commit, write, &commit->topics.items[i], &response->topics.items[i]);
}

bool commit_resolve(struct request *request, const struct offset_commit_request *commit,
                    struct offset_commit_response *response,
                    void (*handler)(struct request *request), bool *any)
{
    struct offset_commit_response_topic *answers =
        ARENA_NEW(&request->arena, struct offset_commit_response_topic, commit->topics.count);
    response->topics = (struct offset_commit_response_topic_array){answers, commit->topics.count};
    bool may_be_behind = freshness_is_open(request);
    size_t named = 0;
    size_t found = 0;
    for (size_t i = 0; i < commit->topics.count; i++) {
        named += commit->topics.items[i].partitions.count;
        found += resolve_topic(request, &commit->topics.items[i], &answers[i]);
    }
    *any = found > 0;
    if (found == named || !may_be_behind)
        return true;
    request_catch_up(request, PATIENCE_LONG, handler);
    return false;
}

void serve_offset_commit(struct request *request)
{
    const struct offset_commit_request *commit = request->body;
    bool any = false;
    if (!coordinator_await(request, commit->group, serve_offset_commit) ||
        !commit_resolve(request, commit, request->response, serve_offset_commit, &any))
        return;
    struct group *group = NULL;
    int16_t error = KAFKA_NONE;
    if (any)
        error = commit_find_group(request, commit, &group);
    if (!any || error != KAFKA_NONE) {
        answer_commit(request, error);
        return;
    }
    struct group_write *write = group_write_new(group);
    commit_fill(request, commit, request->response, write);
    group_write_submit(write, answer_commit, request);
}

static void answer_delete(void *context, int16_t error)
{
    struct request *request = context;
    struct offset_delete_response *response = request->response;
    response->error = error;
    if (error != KAFKA_NONE)
        response->topics.count = 0;
    request_reply(request);
}

static int16_t find_group_to_delete_from(struct request *request, struct group **group)
{
    const struct offset_delete_request *body = request->body;
    if (body->group.size == 0)
        return KAFKA_INVALID_GROUP_ID;
    if (request->freshness != FRESHNESS_CONFIRMED)
        return KAFKA_NOT_COORDINATOR;
    int16_t error = coordinator_find(request->broker->coordinator, body->group, group);
    if (error != KAFKA_NONE)
        return error;
    if (*group == NULL)
        return KAFKA_GROUP_ID_NOT_FOUND;
    /* Only consumers say which topics they use. */
    const struct membership *membership = &(*group)->membership;
    if (membership->state != GROUP_EMPTY && !membership_is_of_consumers(membership))
        return KAFKA_NON_EMPTY_GROUP;
    return KAFKA_NONE;
}

static struct offset_delete_response_topic
delete_topic(struct request *request, struct group *group, struct group_write *write,
             const struct offset_delete_request_topic *asked, bool subscribed)
{
    struct topic *topic = catalog_find(request->broker->catalog, asked->name);
    struct partition_outcome *outcomes =
        ARENA_NEW(&request->arena, struct partition_outcome, asked->partitions.count);
    for (size_t i = 0; i < asked->partitions.count; i++) {
        int32_t index = asked->partitions.items[i];
        struct offset_entry *entry = offsets_find(&group->offsets, asked->name, index);
        outcomes[i].index = index;
        if (topic_partition(topic, index) == NULL)
            outcomes[i].error = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
        else if (subscribed)
            outcomes[i].error = KAFKA_GROUP_SUBSCRIBED_TO_TOPIC;
        else if (entry != NULL)
            group_write_forget(write, entry);
    }
    if (topic != NULL)
        topic_release(topic);
    return (struct offset_delete_response_topic){asked->name, {outcomes, asked->partitions.count}};
}

void serve_offset_delete(struct request *request)
{
    const struct offset_delete_request *body = request->body;
    struct offset_delete_response *response = request->response;
    if (!await_latest(request, PATIENCE_LONG, serve_offset_delete) ||
        !coordinator_await(request, body->group, serve_offset_delete))
        return;
    struct group *group = NULL;
    int16_t error = find_group_to_delete_from(request, &group);
    if (error != KAFKA_NONE) {
        answer_delete(request, error);
        return;
    }
    struct subscriptions reading = membership_subscriptions(&group->membership);
    struct group_write *write = group_write_new(group);
    response->topics.count = body->topics.count;
    response->topics.items =
        ARENA_NEW(&request->arena, struct offset_delete_response_topic, body->topics.count);
    for (size_t i = 0; i < body->topics.count; i++) {
        const struct offset_delete_request_topic *asked = &body->topics.items[i];
        response->topics.items[i] = delete_topic(request, group, write, asked,
                                                 subscriptions_include(&reading, asked->name));
    }
    subscriptions_free(&reading);
    group_write_submit(write, answer_delete, request);
}
