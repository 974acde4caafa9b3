/* Listing, describing and deleting groups, and their offsets as seen from outside. */
#include "client/admin/admin.h"

#include "client/core/offsets.h"
#include "client/core/result.h"
#include "client/core/topic_name.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define LIST_GROUPS_VERSION 4
#define DESCRIBE_GROUPS_VERSION 5
#define DELETE_GROUPS_VERSION 2
#define OFFSET_DELETE_VERSION 0

static leat_status ask_coordinator(struct errand *errand, const char *group, struct call *call)
{
    LEAT_TRY(name_check("group", group, &errand->error));
    call->route = ROUTE_COORDINATOR;
    call->group = group;
    return errand_ask(errand, call);
}

static int error_in_list(const void *body, leat_bytes *message)
{
    const struct list_groups_response *response = body;
    if (response->error == KAFKA_UNKNOWN_SERVER_ERROR)
        *message = leat_str("a broker cannot read all of __consumer_offsets: its log says why");
    return response->error;
}

static int compare_groups(const void *a, const void *b)
{
    return strcmp((*(leat_group *const *)a)->name, (*(leat_group *const *)b)->name);
}

/* A group whose coordinator is changing may be listed by both. */
static void drop_repeats(leat_groups *groups)
{
    size_t kept = 0;
    for (size_t i = 0; i < groups->count; i++)
        if (kept == 0 || strcmp(groups->items[kept - 1]->name, groups->items[i]->name) != 0)
            groups->items[kept++] = groups->items[i];
    groups->count = kept;
}

static leat_status ask_every_broker(struct errand *errand, leat_groups **result)
{
    static const struct list_groups_request everything;
    const struct metadata_response *cluster;
    LEAT_TRY(errand_describe(errand, &(leat_bytes){0}, 0, &cluster));
    struct listed_group_array *lists =
        ARENA_NEW(&errand->arena, struct listed_group_array, cluster->brokers.count);
    size_t total = 0;
    for (size_t i = 0; i < cluster->brokers.count; i++) {
        struct call call = {.route = ROUTE_NODE,
                            .node = cluster->brokers.items[i].id,
                            .key = API_LIST_GROUPS,
                            .max_version = LIST_GROUPS_VERSION,
                            .request = &everything,
                            .once = true,
                            .error_in = error_in_list};
        LEAT_TRY(errand_ask(errand, &call));
        lists[i] = ((const struct list_groups_response *)call.response)->groups;
        total += lists[i].count;
    }
    leat_groups *groups = *result = result_new(sizeof *groups);
    groups->items = RESULT_LIST(groups, leat_group, total);
    for (size_t i = 0; i < cluster->brokers.count; i++)
        for (size_t j = 0; j < lists[i].count; j++)
            *groups->items[groups->count++] = (leat_group){
                .name = result_text_or_empty(groups, lists[i].items[j].group),
                .state = result_text_or_empty(groups, lists[i].items[j].state),
                .protocol_type = result_text_or_empty(groups, lists[i].items[j].protocol_type),
                .assignor = "",
                .coordinator = cluster->brokers.items[i].id};
    qsort((void *)groups->items, groups->count, sizeof(leat_group *), compare_groups);
    drop_repeats(groups);
    return LEAT_OK;
}

/* The groups of a broker that fails go to others, which may have been asked already. */
static leat_status list_groups(struct errand *errand, leat_groups **result)
{
    while (ask_every_broker(errand, result) != LEAT_OK)
        if (!errand->error.retriable || !errand_pause(errand))
            return errand->error.status;
    return LEAT_OK;
}

leat_status leat_list_groups(leat_client *client, leat_groups **groups, leat_error *err)
{
    *groups = NULL;
    struct errand errand = errand_begin(client);
    return errand_end(&errand, list_groups(&errand, groups), err, "list the groups");
}

static int error_in_description(const void *body, leat_bytes *message)
{
    const struct describe_groups_response *response = body;
    (void)message;
    if (response->groups.count != 1)
        return KAFKA_UNKNOWN_SERVER_ERROR;
    const struct described_group *group = response->groups.items;
    bool is_unknown = group->error == KAFKA_NONE && bytes_is(group->state, "Dead");
    return is_unknown ? KAFKA_GROUP_ID_NOT_FOUND : group->error;
}

static int compare_members(const void *a, const void *b)
{
    return strcmp((*(leat_member *const *)a)->id, (*(leat_member *const *)b)->id);
}

static leat_status describe_group(struct errand *errand, const char *name, leat_group **result)
{
    leat_bytes wanted = leat_str(name);
    struct describe_groups_request request = {.groups = {&wanted, 1}};
    struct call call = {.key = API_DESCRIBE_GROUPS,
                        .max_version = DESCRIBE_GROUPS_VERSION,
                        .request = &request,
                        .error_in = error_in_description};
    LEAT_TRY(ask_coordinator(errand, name, &call));

    const struct described_group *said =
        ((const struct describe_groups_response *)call.response)->groups.items;
    leat_group *group = *result = result_new(sizeof *group);
    *group = (leat_group){.name = result_text(group, wanted),
                          .state = result_text_or_empty(group, said->state),
                          .protocol_type = result_text_or_empty(group, said->protocol_type),
                          .assignor = result_text_or_empty(group, said->protocol),
                          .coordinator = call.node,
                          .member_count = said->members.count,
                          .members = RESULT_LIST(group, leat_member, said->members.count)};
    for (size_t i = 0; i < group->member_count; i++) {
        const struct described_member *from = &said->members.items[i];
        leat_member *member = group->members[i];
        *member = (leat_member){.id = result_text_or_empty(group, from->member_id),
                                .instance_id = result_text(group, from->instance_id),
                                .client_id = result_text_or_empty(group, from->client_id),
                                .host = result_text_or_empty(group, from->client_host)};
        /* One member's unreadable assignment must not hide the group. */
        if (bytes_is(said->protocol_type, "consumer") &&
            offsets_from_assignment(result_arena(group), from->assignment, &member->assignment,
                                    NULL) != LEAT_OK)
            member->assignment = (leat_offsets){0};
    }
    qsort((void *)group->members, group->member_count, sizeof(leat_member *), compare_members);
    return LEAT_OK;
}

leat_status leat_describe_group(leat_client *client, const char *group, leat_group **result,
                                leat_error *err)
{
    *result = NULL;
    struct errand errand = errand_begin(client);
    return errand_end(&errand, describe_group(&errand, group, result), err, "describe group %.*s",
                      BYTES_ARG(leat_str(group)));
}

static int error_in_deletion(const void *body, leat_bytes *message)
{
    const struct delete_groups_response *response = body;
    (void)message;
    return response->groups.count == 1 ? response->groups.items->error : KAFKA_UNKNOWN_SERVER_ERROR;
}

leat_status leat_delete_group(leat_client *client, const char *group, leat_error *err)
{
    struct errand errand = errand_begin(client);
    leat_bytes name = leat_str(group);
    struct delete_groups_request request = {{&name, 1}};
    struct call call = {.key = API_DELETE_GROUPS,
                        .max_version = DELETE_GROUPS_VERSION,
                        .request = &request,
                        .error_in = error_in_deletion};
    return errand_end(&errand, ask_coordinator(&errand, group, &call), err, "delete group %.*s",
                      BYTES_ARG(name));
}

/* Each of these responses has an error for each partition of each topic, and two have their own. */
#define DEFINE_ERROR_IN(name, own_error)                                               \
    static int error_in_##name(const void *body, leat_bytes *message)                  \
    {                                                                                  \
        const struct name##_response *response = body;                                 \
        int code = (own_error);                                                        \
        (void)message;                                                                 \
        for (size_t i = 0; i < response->topics.count; i++) {                          \
            const struct name##_response_topic *topic = &response->topics.items[i];    \
            for (size_t j = 0; code == KAFKA_NONE && j < topic->partitions.count; j++) \
                code = topic->partitions.items[j].error;                               \
        }                                                                              \
        return code;                                                                   \
    }
DEFINE_ERROR_IN(offset_fetch, response->error)
DEFINE_ERROR_IN(offset_delete, response->error)
DEFINE_ERROR_IN(offset_commit, KAFKA_NONE)

static leat_status get_offsets(struct errand *errand, const char *group, leat_offsets **result)
{
    struct offset_fetch_request request = {.group = leat_str(group)};
    struct call call = {.key = API_OFFSET_FETCH,
                        .max_version = OFFSET_FETCH_VERSION,
                        .request = &request,
                        .error_in = error_in_offset_fetch};
    LEAT_TRY(ask_coordinator(errand, group, &call));

    struct offset_fetch_response_topic_array topics =
        ((const struct offset_fetch_response *)call.response)->topics;
    size_t total = 0;
    for (size_t i = 0; i < topics.count; i++)
        total += topics.items[i].partitions.count;
    leat_offsets *offsets = *result = result_new(sizeof *offsets);
    offsets->items = ARENA_NEW(result_arena(offsets), leat_offset, total);
    for (size_t i = 0; i < topics.count; i++) {
        const char *topic = result_text_or_empty(offsets, topics.items[i].name);
        for (size_t j = 0; j < topics.items[i].partitions.count; j++) {
            const struct offset_fetch_response_partition *said =
                &topics.items[i].partitions.items[j];
            if (said->offset >= 0)
                offsets->items[offsets->count++] = (leat_offset){
                    .topic = topic,
                    .partition = said->index,
                    .offset = said->offset,
                    .time_ms = -1,
                    .metadata =
                        said->metadata.size == 0 ? NULL : result_text(offsets, said->metadata)};
        }
    }
    offsets_sort(offsets->items, offsets->count);
    return LEAT_OK;
}

leat_status leat_get_group_offsets(leat_client *client, const char *group, leat_offsets **offsets,
                                   leat_error *err)
{
    *offsets = NULL;
    struct errand errand = errand_begin(client);
    return errand_end(&errand, get_offsets(&errand, group, offsets), err,
                      "get the offsets of group %.*s", BYTES_ARG(leat_str(group)));
}

static leat_status set_offsets(struct errand *errand, const char *group, const leat_offset *given,
                               size_t count)
{
    leat_offsets offsets;
    LEAT_TRY(offsets_take_in(&errand->arena, given, count, 0, &offsets, &errand->error));
    struct offset_commit_request request = {.group = leat_str(group),
                                            .generation = -1,
                                            .retention_ms = -1,
                                            .topics =
                                                offsets_to_commit(&errand->arena, offsets, NULL)};
    struct call call = {.key = API_OFFSET_COMMIT,
                        .max_version = OFFSET_COMMIT_VERSION,
                        .request = &request,
                        .error_in = error_in_offset_commit};
    leat_status status = ask_coordinator(errand, group, &call);
    int code = status == LEAT_OK ? KAFKA_NONE : errand->error.kafka_code;
    if (code == KAFKA_UNKNOWN_MEMBER_ID || code == KAFKA_REBALANCE_IN_PROGRESS ||
        code == KAFKA_ILLEGAL_GENERATION)
        return error_set(&errand->error, LEAT_BUSY, "the group has members; stop them first");
    LEAT_TRY(status);
    const struct offset_commit_response *response = call.response;
    struct roll_call roll = {.asked = offsets};
    for (size_t i = 0; i < response->topics.count; i++)
        roll_call_add(&roll, response->topics.items[i].name, response->topics.items[i].partitions);
    return roll_call_finish(&roll) == KAFKA_NONE ? LEAT_OK : errand_left_out(errand);
}

leat_status leat_set_group_offsets(leat_client *client, const char *group,
                                   const leat_offset *offsets, size_t count, leat_error *err)
{
    struct errand errand = errand_begin(client);
    return errand_end(&errand, set_offsets(&errand, group, offsets, count), err,
                      "set the offsets of group %.*s", BYTES_ARG(leat_str(group)));
}

static leat_status delete_offsets(struct errand *errand, const char *group,
                                  const leat_offset *given, size_t count)
{
    leat_offsets partitions;
    LEAT_TRY(offsets_take_in(&errand->arena, given, count, INT64_MIN, &partitions, &errand->error));
    struct consumer_topic_array topics = offsets_by_topic(&errand->arena, partitions);
    struct offset_delete_request request = {
        leat_str(group),
        {ARENA_NEW(&errand->arena, struct offset_delete_request_topic, topics.count),
         topics.count}};
    for (size_t i = 0; i < topics.count; i++)
        request.topics.items[i] =
            (struct offset_delete_request_topic){topics.items[i].name, topics.items[i].partitions};
    struct call call = {.key = API_OFFSET_DELETE,
                        .max_version = OFFSET_DELETE_VERSION,
                        .request = &request,
                        .error_in = error_in_offset_delete};
    LEAT_TRY(ask_coordinator(errand, group, &call));
    const struct offset_delete_response *response = call.response;
    struct roll_call roll = {.asked = partitions};
    for (size_t i = 0; i < response->topics.count; i++)
        roll_call_add(&roll, response->topics.items[i].name, response->topics.items[i].partitions);
    return roll_call_finish(&roll) == KAFKA_NONE ? LEAT_OK : errand_left_out(errand);
}

leat_status leat_delete_group_offsets(leat_client *client, const char *group,
                                      const leat_offset *partitions, size_t count, leat_error *err)
{
    struct errand errand = errand_begin(client);
    return errand_end(&errand, delete_offsets(&errand, group, partitions, count), err,
                      "delete offsets of group %.*s", BYTES_ARG(leat_str(group)));
}
