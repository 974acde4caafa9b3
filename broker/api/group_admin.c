/* DescribeGroups, ListGroups and DeleteGroups. */
#include "broker/api/handlers.h"
#include "broker/group/write.h"
#include "common/base/text.h"

#define GROUP_TYPE "classic"

enum {
    FIRST_DESCRIBE_TOLD_OF_MISSING_GROUP = 6,
    /* Read, delete, describe, describe configs and alter configs: all that a group has. */
    EVERY_GROUP_OPERATION = 1 << 3 | 1 << 6 | 1 << 8 | 1 << 10 | 1 << 11,
};

static bool await_each(struct request *request, struct wire_strings ids,
                       void (*handler)(struct request *request))
{
    for (size_t i = 0; i < ids.count; i++)
        if (!coordinator_await(request, ids.items[i], handler))
            return false;
    return true;
}

static void describe_membership(const struct membership *membership, struct arena *arena,
                                struct described_group *answer)
{
    /* During a rebalance the protocol is not settled, and the assignments are the last stored. */
    bool stable = membership->state == GROUP_STABLE;
    answer->state = leat_str(group_state_name(membership->state));
    answer->protocol_type = arena_copy(arena, membership->protocol_type);
    if (stable)
        answer->protocol = arena_copy(arena, membership->protocol);
    answer->members.items = ARENA_NEW(arena, struct described_member, membership->members.count);
    TABLE_EACH (struct group_member, member, &membership->members) {
        struct described_member *described = &answer->members.items[answer->members.count++];
        described->member_id = arena_copy(arena, member->id);
        described->instance_id = arena_copy(arena, member->instance_id);
        described->client_id = arena_copy(arena, member->client_id);
        described->client_host = arena_copy(arena, member->client_host);
        if (stable)
            described->metadata =
                arena_copy(arena, group_member_metadata(member, membership->protocol));
        if (membership->awaited_store == 0)
            described->assignment = arena_copy(arena, member->assignment);
    }
}

static struct described_group describe_group(struct request *request, leat_bytes id)
{
    const struct describe_groups_request *body = request->body;
    struct group *group;
    struct described_group answer = {
        .error = coordinator_find(request->broker->coordinator, id, &group),
        .group = id,
        .operations = INT32_MIN,
    };
    if (answer.error == BUCKET_UNREADABLE) {
        answer.message = leat_str("The group's partition of " OFFSETS_TOPIC
                                  " cannot be read. The broker's log says why.");
    } else if (request->arena.used > GROUP_REPLY_MAX_BYTES) {
        answer.error = KAFKA_MESSAGE_TOO_LARGE;
    } else if (group != NULL) {
        describe_membership(&group->membership, &request->arena, &answer);
    } else if (answer.error == KAFKA_NONE) {
        answer.state = leat_str("Dead");
        if (request->header.version >= FIRST_DESCRIBE_TOLD_OF_MISSING_GROUP) {
            answer.error = KAFKA_GROUP_ID_NOT_FOUND;
            answer.message = arena_format(&request->arena, "Group %.*s not found.", BYTES_ARG(id));
        }
    }
    if (body->want_operations && answer.error == KAFKA_NONE)
        answer.operations = EVERY_GROUP_OPERATION;
    return answer;
}

void serve_describe_groups(struct request *request)
{
    const struct describe_groups_request *body = request->body;
    struct describe_groups_response *response = request->response;
    if (!await_each(request, body->groups, serve_describe_groups))
        return;
    response->groups.count = body->groups.count;
    response->groups.items = ARENA_NEW(&request->arena, struct described_group, body->groups.count);
    for (size_t i = 0; i < body->groups.count; i++)
        response->groups.items[i] = describe_group(request, body->groups.items[i]);
    request_reply(request);
}

/* An empty filter lets everything through. */
static bool filter_has(struct wire_strings filter, const char *name)
{
    for (size_t i = 0; i < filter.count; i++)
        if (text_equal_ignoring_case(text_trim(filter.items[i]), leat_str(name)))
            return true;
    return filter.count == 0;
}

void serve_list_groups(struct request *request)
{
    const struct list_groups_request *body = request->body;
    struct list_groups_response *response = request->response;
    if (!tenure_await_all(&request->broker->coordinator->tenure, request, serve_list_groups))
        return;
    response->error = tenure_list_error(&request->broker->coordinator->tenure);
    bool wanted[GROUP_STATE_COUNT];
    for (enum group_state state = 0; state < GROUP_STATE_COUNT; state++)
        wanted[state] = filter_has(body->types, GROUP_TYPE) &&
                        filter_has(body->states, group_state_name(state));
    const struct coordinator *coordinator = request->broker->coordinator;
    size_t count = 0;
    for (int32_t i = 0; i < coordinator->tenure.bucket_count; i++)
        if (coordinator->tenure.buckets[i].state == BUCKET_READY)
            count += coordinator->tenure.buckets[i].entries.count;

    struct arena *arena = &request->arena;
    response->groups.items = ARENA_NEW(arena, struct listed_group, count);
    struct group_cursor cursor = {0};
    for (struct group *group; (group = coordinator_next(coordinator, &cursor)) != NULL;)
        if (wanted[group->membership.state])
            response->groups.items[response->groups.count++] = (struct listed_group){
                .group = arena_copy(arena, group->id),
                .protocol_type = arena_copy(arena, group->membership.protocol_type),
                .state = leat_str(group_state_name(group->membership.state)),
                .type = leat_str(GROUP_TYPE),
            };
    request_reply(request);
}

struct deletion {
    struct request *request;
    struct deleted_group *outcome;
};

/* request->state counts the writes under way, and the handler itself while it starts them. */
static void count_down(struct request *request)
{
    size_t *unfinished = request->state;
    if (--*unfinished == 0)
        request_reply(request);
}

static void on_deleted(void *context, int16_t error)
{
    struct deletion *deletion = context;
    deletion->outcome->error = error;
    count_down(deletion->request);
}

static int16_t start_deletion(struct request *request, struct deleted_group *outcome)
{
    struct group *group;
    int16_t error = coordinator_find(request->broker->coordinator, outcome->group, &group);
    if (error != KAFKA_NONE)
        return error;
    if (group == NULL)
        return KAFKA_GROUP_ID_NOT_FOUND;
    group_meet_deadlines(group);
    if (group->membership.state != GROUP_EMPTY)
        return KAFKA_NON_EMPTY_GROUP;
    struct deletion *deletion = ARENA_NEW(&request->arena, struct deletion, 1);
    *deletion = (struct deletion){request, outcome};
    ++*(size_t *)request->state;
    struct group_write *write = group_write_new(group);
    group_write_forget_group(write);
    group_write_submit(write, on_deleted, deletion);
    return KAFKA_NONE;
}

void serve_delete_groups(struct request *request)
{
    const struct delete_groups_request *body = request->body;
    struct delete_groups_response *response = request->response;
    if (!await_each(request, body->groups, serve_delete_groups))
        return;
    size_t *unfinished = ARENA_NEW(&request->arena, size_t, 1);
    *unfinished = 1;
    request->state = unfinished;
    response->groups.items = ARENA_NEW(&request->arena, struct deleted_group, body->groups.count);
    struct table seen = {0};
    for (size_t i = 0; i < body->groups.count; i++) {
        if (table_put(&seen, body->groups.items[i], request) != NULL)
            continue;
        struct deleted_group *outcome = &response->groups.items[response->groups.count++];
        outcome->group = body->groups.items[i];
        outcome->error = start_deletion(request, outcome);
    }
    table_free(&seen);
    count_down(request);
}
