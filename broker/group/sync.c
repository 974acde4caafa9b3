/* What members of a generation do: get their assignments, send heartbeats, and commit. */
#include "broker/group/roster.h"

static void reply(const struct membership *group, struct group_step *step, struct request *request,
                  const struct group_member *member, int16_t error)
{
    struct sync_group_response *response = request->response;
    response->error = error;
    if (error == KAFKA_NONE) {
        response->protocol_type = arena_copy(&request->arena, group->protocol_type);
        response->protocol = arena_copy(&request->arena, group->protocol);
        response->assignment = arena_copy(&request->arena, member->assignment);
    }
    step_reply(step, request);
}

void sync_answer(struct membership *group, struct group_step *step, struct group_member *member,
                 int16_t error)
{
    if (member->sync == NULL)
        return;
    reply(group, step, member->sync, member, error);
    member->sync = NULL;
    session_renew(group, step, member);
}

static int16_t check_claim(const struct membership *group, struct member_claim claim,
                           struct group_member **member)
{
    int16_t error = roster_identify(group, claim.id, claim.instance_id, member);
    if (error == KAFKA_NONE && claim.generation != group->generation)
        return KAFKA_ILLEGAL_GENERATION;
    return error;
}

static void finish_assignment(struct membership *group, struct group_step *step, int16_t error)
{
    group->awaited_store = 0;
    TABLE_EACH (struct group_member, member, &group->members)
        sync_answer(group, step, member, error);
    if (error != KAFKA_NONE) {
        rebalance(group, step, leat_str("its assignment"), "could not be stored");
        return;
    }
    rebalance_set_state(group, step, GROUP_STABLE);
    LOG_INFO(step->logger, "group %.*s: generation %d is stable, with %u member%s",
             BYTES_ARG(group->name), group->generation, group->members.count,
             group->members.count == 1 ? "" : "s");
}

static void assign(struct membership *group, struct group_step *step,
                   struct sync_assignment_array assignments)
{
    size_t size = 0;
    for (size_t i = 0; i < assignments.count; i++)
        size += assignments.items[i].assignment.size;
    if (size > GROUP_MAX_BYTES ||
        (size > group->assignment_bytes && size - group->assignment_bytes > step->room_bytes)) {
        finish_assignment(group, step, KAFKA_MESSAGE_TOO_LARGE);
        return;
    }
    TABLE_EACH (struct group_member, member, &group->members)
        roster_set_assignment(group, member, leat_str(NULL));
    for (size_t i = 0; i < assignments.count; i++) {
        struct group_member *member = table_get(&group->members, assignments.items[i].member_id);
        if (member != NULL)
            roster_set_assignment(group, member, assignments.items[i].assignment);
    }
    group->awaited_store = rebalance_store(group, step);
}

static bool contradicts(leat_bytes claimed, leat_bytes actual)
{
    return claimed.data != NULL && actual.data != NULL && !bytes_equal(claimed, actual);
}

void membership_sync(struct membership *group, struct group_step *step, struct request *request)
{
    const struct sync_group_request *sync = request->body;
    struct group_member *member;
    int16_t error = check_claim(
        group, (struct member_claim){sync->member_id, sync->instance_id, sync->generation},
        &member);
    if (error == KAFKA_NONE && (contradicts(sync->protocol_type, group->protocol_type) ||
                                contradicts(sync->protocol, group->protocol)))
        error = KAFKA_INCONSISTENT_GROUP_PROTOCOL;
    if (error == KAFKA_NONE && group->state == GROUP_PREPARING)
        error = KAFKA_REBALANCE_IN_PROGRESS;
    if (error != KAFKA_NONE) {
        reply(group, step, request, NULL, error);
        return;
    }
    roster_set_owes_sync(group, member, false);
    if (group->state == GROUP_STABLE) {
        reply(group, step, request, member, KAFKA_NONE);
        return;
    }
    /* The client has given up on any earlier request, which came by another connection. */
    sync_answer(group, step, member, KAFKA_REBALANCE_IN_PROGRESS);
    member->sync = request;
    if (member == group->leader)
        assign(group, step, sync->assignments);
}

void membership_stored(struct membership *group, struct group_step *step, uint64_t store,
                       int16_t error)
{
    if (store == group->departure_store) {
        group->departure_store = 0;
        rebalance_store_departures(group, step);
        return;
    }
    if (store == group->awaited_store) {
        finish_assignment(group, step, error);
        return;
    }
    TABLE_EACH (struct group_member, member, &group->instances)
        if (store == member->awaited_store)
            join_takeover_stored(group, step, member, error);
}

int16_t membership_heartbeat(struct membership *group, struct group_step *step,
                             struct member_claim claim)
{
    struct group_member *member;
    int16_t error = check_claim(group, claim, &member);
    if (error != KAFKA_NONE)
        return error;
    session_renew(group, step, member);
    return group->state == GROUP_PREPARING ? KAFKA_REBALANCE_IN_PROGRESS : KAFKA_NONE;
}

int16_t membership_allow_commit(struct membership *group, struct group_step *step,
                                struct member_claim claim)
{
    /* A tool, or a consumer that chooses its own partitions. */
    if (claim.generation < 0 && group->state == GROUP_EMPTY)
        return KAFKA_NONE;
    struct group_member *member;
    int16_t error = check_claim(group, claim, &member);
    if (error != KAFKA_NONE)
        return error;
    /* While preparing it still has its partitions; now it does not know which it will have. */
    if (group->state == GROUP_COMPLETING)
        return KAFKA_REBALANCE_IN_PROGRESS;
    session_renew(group, step, member);
    return KAFKA_NONE;
}
