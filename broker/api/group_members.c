/* JoinGroup, SyncGroup, Heartbeat and LeaveGroup: find the group, and hand it the event. */
#include "broker/api/handlers.h"
#include "broker/group/groups.h"

enum {
    FIRST_LEAVE_WITH_MANY_MEMBERS = 3,
    FIRST_SYNC_WITH_PROTOCOL = 5,
};

/* To a would-be member, a missing group is one that does not know it. */
static int16_t find_group(struct request *request, leat_bytes id, struct group **group)
{
    *group = NULL;
    if (id.size == 0)
        return KAFKA_INVALID_GROUP_ID;
    int16_t error = coordinator_find(request->broker->coordinator, id, group);
    if (error == KAFKA_NONE && *group == NULL)
        return KAFKA_UNKNOWN_MEMBER_ID;
    return error;
}

static int16_t find_group_to_join(struct request *request, struct group **group)
{
    const struct join_group_request *join = request->body;
    const struct settings *settings = request->broker->settings;
    int16_t error = find_group(request, join->group, group);
    if (error == KAFKA_INVALID_GROUP_ID)
        return error;
    if (join->session_timeout_ms < settings->group_min_session_ms ||
        join->session_timeout_ms > settings->group_max_session_ms)
        return KAFKA_INVALID_SESSION_TIMEOUT;
    if (error != KAFKA_UNKNOWN_MEMBER_ID || join->member_id.size > 0)
        return error;
    *group = coordinator_add(request->broker->coordinator, join->group);
    return *group == NULL ? KAFKA_GROUP_MAX_SIZE_REACHED : KAFKA_NONE;
}

void serve_join_group(struct request *request)
{
    const struct join_group_request *join = request->body;
    if (!coordinator_await(request, join->group, serve_join_group))
        return;
    struct group *group;
    int16_t error = find_group_to_join(request, &group);
    if (error != KAFKA_NONE) {
        *(struct join_group_response *)request->response = (struct join_group_response){
            .error = error, .generation = -1, .member_id = join->member_id};
        request_reply(request);
        return;
    }
    struct group_step step;
    group_step_begin(group, &step);
    membership_join(&group->membership, &step, request);
    group_step_end(group, &step);
}

void serve_sync_group(struct request *request)
{
    const struct sync_group_request *sync = request->body;
    struct sync_group_response *response = request->response;
    if (!coordinator_await(request, sync->group, serve_sync_group))
        return;
    struct group *group;
    response->error = find_group(request, sync->group, &group);
    if (request->header.version >= FIRST_SYNC_WITH_PROTOCOL &&
        (sync->protocol_type.data == NULL || sync->protocol.data == NULL))
        response->error = KAFKA_INCONSISTENT_GROUP_PROTOCOL;
    if (response->error != KAFKA_NONE) {
        request_reply(request);
        return;
    }
    struct group_step step;
    group_step_begin(group, &step);
    membership_sync(&group->membership, &step, request);
    group_step_end(group, &step);
}

void serve_heartbeat(struct request *request)
{
    const struct heartbeat_request *beat = request->body;
    struct heartbeat_response *response = request->response;
    if (!coordinator_await(request, beat->group, serve_heartbeat))
        return;
    struct group *group;
    response->error = find_group(request, beat->group, &group);
    if (response->error == KAFKA_NONE) {
        struct group_step step;
        group_step_begin(group, &step);
        response->error = membership_heartbeat(
            &group->membership, &step,
            (struct member_claim){beat->member_id, beat->instance_id, beat->generation});
        group_step_end(group, &step);
    }
    request_reply(request);
}

void serve_leave_group(struct request *request)
{
    const struct leave_group_request *leave = request->body;
    struct leave_group_response *response = request->response;
    if (!coordinator_await(request, leave->group, serve_leave_group))
        return;
    struct group *group;
    int16_t error = find_group(request, leave->group, &group);
    if (error != KAFKA_NONE && error != KAFKA_UNKNOWN_MEMBER_ID) {
        response->error = error;
        request_reply(request);
        return;
    }
    bool names_one = request->header.version < FIRST_LEAVE_WITH_MANY_MEMBERS;
    struct leaving_member only = {.member_id = leave->member_id};
    struct leaving_member_array leaving =
        names_one ? (struct leaving_member_array){&only, 1} : leave->members;
    struct left_member *outcomes = ARENA_NEW(&request->arena, struct left_member, leaving.count);
    for (size_t i = 0; i < leaving.count; i++)
        outcomes[i] =
            (struct left_member){leaving.items[i].member_id, leaving.items[i].instance_id, error};
    if (group != NULL) {
        struct group_step step;
        group_step_begin(group, &step);
        membership_leave(&group->membership, &step, leaving, outcomes);
        group_step_end(group, &step);
    }
    response->members = (struct left_member_array){outcomes, leaving.count};
    if (names_one)
        response->error = outcomes[0].error;
    request_reply(request);
}
