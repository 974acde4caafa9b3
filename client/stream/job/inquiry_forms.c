/* The request for each kind of inquiry, and what its answer means. */
#include "client/stream/job/inquiry.h"

#include "client/core/offsets.h"
#include "client/stream/job/names.h"
#include "common/wire/kafka_error.h"

#define DELETE_RECORDS_VERSION 2
#define CREATE_TOPICS_VERSION 7
#define DELETE_TOPICS_VERSION 5 /* The last that names them. No name here is ever used twice. */
#define DESCRIBE_CONFIGS_VERSION 4
#define DESCRIBE_GROUPS_VERSION 5 /* The last for which an unknown group is merely empty. */
#define RESOURCE_TOPIC 2
#define LEFT_OUT KAFKA_NETWORK_EXCEPTION

/* A copy of a request's part, in the inquiry's arena. */
#define KEPT(inquiry, type, ...) \
    ((type *)memcpy(ARENA_NEW(&(inquiry)->arena, type, 1), &(type){__VA_ARGS__}, sizeof(type)))
/* The only partition in a response, or NULL. */
#define ONLY_PARTITION(response)                                                      \
    ((response)->topics.count == 1 && (response)->topics.items->partitions.count == 1 \
         ? (response)->topics.items->partitions.items                                 \
         : NULL)

static int32_t timeout_ms_of(const struct inquiry *inquiry)
{
    return (int32_t)inquiry->client->options.request_timeout_ms;
}

static struct call ask_offset(struct inquiry *inquiry, struct leader leader)
{
    const struct question *question = &inquiry->question;
    struct list_offsets_request_topic *topic =
        KEPT(inquiry, struct list_offsets_request_topic, leat_str(question->topic),
             {KEPT(inquiry, struct list_offsets_request_partition, question->partition,
                   leader.epoch, lookup_question(&inquiry->lookup)),
              1});
    int8_t isolation = (int8_t)lookup_isolation(question->where, question->stable);
    return (struct call){.route = ROUTE_NODE,
                         .node = leader.node,
                         .key = API_LIST_OFFSETS,
                         .max_version = LIST_OFFSETS_VERSION,
                         .request = KEPT(inquiry, struct list_offsets_request, .replica_id = -1,
                                         .isolation = isolation, .topics = {topic, 1})};
}

static int hear_offset(struct inquiry *inquiry, leat_bytes *message)
{
    (void)message;
    const struct list_offsets_response *response = inquiry->call.response;
    const struct list_offsets_response_partition *said = ONLY_PARTITION(response);
    if (said == NULL || said->error != KAFKA_NONE)
        return said == NULL ? LEFT_OUT : said->error;
    lookup_answer(&inquiry->lookup, said->offset, said->time_ms);
    inquiry->offset = inquiry->lookup.offset;
    return KAFKA_NONE;
}

static struct call ask_trim(struct inquiry *inquiry, struct leader leader)
{
    const struct question *question = &inquiry->question;
    struct delete_records_request_topic *topic =
        KEPT(inquiry, struct delete_records_request_topic, leat_str(question->topic),
             {KEPT(inquiry, struct delete_records_request_partition, question->partition,
                   question->where.value),
              1});
    return (struct call){.route = ROUTE_NODE,
                         .node = leader.node,
                         .key = API_DELETE_RECORDS,
                         .max_version = DELETE_RECORDS_VERSION,
                         .request = KEPT(inquiry, struct delete_records_request, {topic, 1},
                                         timeout_ms_of(inquiry))};
}

static int hear_trim(struct inquiry *inquiry, leat_bytes *message)
{
    (void)message;
    const struct delete_records_response *response = inquiry->call.response;
    const struct delete_records_response_partition *said = ONLY_PARTITION(response);
    return said == NULL ? LEFT_OUT : said->error;
}

static struct call ask_create(struct inquiry *inquiry, struct leader leader)
{
    (void)leader;
    const struct question *question = &inquiry->question;
    struct config_pair *pairs =
        ARENA_NEW(&inquiry->arena, struct config_pair, JOB_TOPIC_SETTING_COUNT);
    for (size_t i = 0; i < JOB_TOPIC_SETTING_COUNT; i++)
        pairs[i] = (struct config_pair){leat_str(job_topic_settings[i][0]),
                                        leat_str(job_topic_settings[i][1])};
    struct new_topic *topic =
        KEPT(inquiry, struct new_topic, leat_str(question->topic), question->partition_count,
             (int16_t)(question->replicas == 0 ? -1 : question->replicas),
             .configs = {pairs, JOB_TOPIC_SETTING_COUNT});
    return (struct call){.route = ROUTE_CONTROLLER,
                         .key = API_CREATE_TOPICS,
                         .max_version = CREATE_TOPICS_VERSION,
                         .request = KEPT(inquiry, struct create_topics_request, {topic, 1},
                                         timeout_ms_of(inquiry), false)};
}

static int hear_create(struct inquiry *inquiry, leat_bytes *message)
{
    const struct create_topics_response *response = inquiry->call.response;
    if (response->topics.count != 1)
        return LEFT_OUT;
    *message = response->topics.items->message;
    int code = response->topics.items->error;
    return code == KAFKA_TOPIC_ALREADY_EXISTS ? KAFKA_NONE : code;
}

static struct call ask_delete(struct inquiry *inquiry, struct leader leader)
{
    (void)leader;
    leat_bytes *name = ARENA_NEW(&inquiry->arena, leat_bytes, 1);
    *name = leat_str(inquiry->question.topic);
    return (struct call){.route = ROUTE_CONTROLLER,
                         .key = API_DELETE_TOPICS,
                         .max_version = DELETE_TOPICS_VERSION,
                         .request = KEPT(inquiry, struct delete_topics_request, .names = {name, 1},
                                         .timeout_ms = timeout_ms_of(inquiry))};
}

static int hear_delete(struct inquiry *inquiry, leat_bytes *message)
{
    const struct delete_topics_response *response = inquiry->call.response;
    if (response->topics.count != 1)
        return LEFT_OUT;
    *message = response->topics.items->message;
    int code = response->topics.items->error;
    return code == KAFKA_UNKNOWN_TOPIC_OR_PARTITION ? KAFKA_NONE : code;
}

static struct call ask_policy(struct inquiry *inquiry, struct leader leader)
{
    leat_bytes *key = ARENA_NEW(&inquiry->arena, leat_bytes, 1);
    *key = leat_str("cleanup.policy");
    struct config_query *query = KEPT(inquiry, struct config_query, RESOURCE_TOPIC,
                                      leat_str(inquiry->question.topic), {key, 1});
    return (struct call){
        .route = ROUTE_NODE,
        .node = leader.node,
        .key = API_DESCRIBE_CONFIGS,
        .max_version = DESCRIBE_CONFIGS_VERSION,
        .request = KEPT(inquiry, struct describe_configs_request, .resources = {query, 1})};
}

static int hear_policy(struct inquiry *inquiry, leat_bytes *message)
{
    const struct describe_configs_response *response = inquiry->call.response;
    if (response->resources.count != 1)
        return LEFT_OUT;
    const struct described_resource *said = response->resources.items;
    *message = said->message;
    inquiry->compacted =
        said->configs.count != 1 || !bytes_is(said->configs.items->value, "delete");
    return said->error;
}

static struct call ask_committed(struct inquiry *inquiry, struct leader leader)
{
    (void)leader;
    const struct question *question = &inquiry->question;
    size_t count = (size_t)question->partition_count;
    int32_t *partitions = ARENA_NEW(&inquiry->arena, int32_t, count);
    for (size_t i = 0; i < count; i++)
        partitions[i] = (int32_t)i;
    struct offset_fetch_request_topic *topic =
        KEPT(inquiry, struct offset_fetch_request_topic, .name = leat_str(question->topic),
             .partitions = {partitions, count});
    return (struct call){.route = ROUTE_COORDINATOR,
                         .group = question->group,
                         .key = API_OFFSET_FETCH,
                         .max_version = OFFSET_FETCH_VERSION,
                         .request = KEPT(inquiry, struct offset_fetch_request,
                                         .group = leat_str(question->group), .topics = {topic, 1})};
}

static int hear_committed(struct inquiry *inquiry, leat_bytes *message)
{
    (void)message;
    const struct offset_fetch_response *response = inquiry->call.response;
    int32_t count = inquiry->question.partition_count;
    int64_t *offsets = ARENA_NEW(&inquiry->arena, int64_t, (size_t)count);
    for (size_t i = 0; response->topics.count == 1 && i < response->topics.items->partitions.count;
         i++) {
        const struct offset_fetch_response_partition *said =
            &response->topics.items->partitions.items[i];
        if (said->error == KAFKA_NONE && said->index >= 0 && said->index < count)
            offsets[said->index] = said->offset;
    }
    inquiry->offsets = offsets;
    return response->error;
}

static struct call ask_members(struct inquiry *inquiry, struct leader leader)
{
    (void)leader;
    leat_bytes *name = ARENA_NEW(&inquiry->arena, leat_bytes, 1);
    *name = leat_str(inquiry->question.group);
    return (struct call){.route = ROUTE_COORDINATOR,
                         .group = inquiry->question.group,
                         .key = API_DESCRIBE_GROUPS,
                         .max_version = DESCRIBE_GROUPS_VERSION,
                         .request =
                             KEPT(inquiry, struct describe_groups_request, .groups = {name, 1})};
}

static int hear_members(struct inquiry *inquiry, leat_bytes *message)
{
    (void)message;
    const struct describe_groups_response *response = inquiry->call.response;
    if (response->groups.count != 1)
        return LEFT_OUT;
    inquiry->member_count = response->groups.items->members.count;
    inquiry->gathers = bytes_is(response->groups.items->state, "PreparingRebalance");
    return response->groups.items->error;
}

const struct inquiry_form inquiry_forms[] = {
    [INQUIRE_OFFSET] = {"find an offset in", true, ask_offset, hear_offset},
    [INQUIRE_TRIM] = {"trim", true, ask_trim, hear_trim},
    [INQUIRE_CREATE] = {"create", false, ask_create, hear_create},
    [INQUIRE_DELETE] = {"delete", false, ask_delete, hear_delete},
    [INQUIRE_POLICY] = {"read the settings of", true, ask_policy, hear_policy},
    [INQUIRE_COMMITTED] = {"read the group's offsets in", false, ask_committed, hear_committed},
    [INQUIRE_MEMBERS] = {"describe the group that reads", false, ask_members, hear_members},
};
