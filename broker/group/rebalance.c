/* How a rebalance starts and ends, and what happens when members leave or time runs out. */
#include "broker/group/roster.h"

/* How long to wait again when only static members are left and none has come back. */
#define ABSENT_RETRY_MIN_MS 1000

const char *group_state_name(enum group_state state)
{
    static const char *const names[GROUP_STATE_COUNT] = {
        [GROUP_EMPTY] = "Empty",
        [GROUP_PREPARING] = "PreparingRebalance",
        [GROUP_COMPLETING] = "CompletingRebalance",
        [GROUP_STABLE] = "Stable",
    };
    return names[state];
}

void rebalance_set_state(struct membership *group, const struct group_step *step,
                         enum group_state state)
{
    group->state = state;
    group->state_since_ms = clock_wall_ms(step->clock);
}

uint64_t rebalance_store(struct membership *group, struct group_step *step)
{
    step->store = ++group->store_count;
    return step->store;
}

void rebalance_store_departures(struct membership *group, struct group_step *step)
{
    if (!group->departure_unstored || group->departure_store != 0)
        return;
    group->departure_unstored = false;
    if (group->state == GROUP_PREPARING && group->protocol.data != NULL && step->store == 0)
        group->departure_store = rebalance_store(group, step);
}

static void start_generation(struct membership *group, struct group_step *step)
{
    /* A negative generation would mean "not a member" in a commit. */
    group->generation = group->generation == INT32_MAX ? 1 : group->generation + 1;
    if (group->members.count == 0) {
        text_replace(&group->protocol, leat_str(NULL));
        rebalance_set_state(group, step, GROUP_EMPTY);
        group->phase_deadline_ms = GROUP_NEVER;
        rebalance_store(group, step);
        return;
    }
    text_replace(&group->protocol, roster_vote(group));
    rebalance_set_state(group, step, GROUP_COMPLETING);
    deadline_set(group, &group->phase_deadline_ms,
                 step->now_ms + roster_rebalance_timeout_ms(group));
    TABLE_EACH (struct group_member, member, &group->members) {
        if (member->join != NULL)
            join_accept(group, step, join_take(group, member), member);
        member->is_new = false;
        roster_set_owes_sync(group, member, true);
        session_renew(group, step, member);
    }
}

/* Goes on with those who have joined. Static members keep their places until their sessions end. */
static void close_joining(struct membership *group, struct group_step *step)
{
    group->gathering = false;
    struct group_member *first_joined = NULL;
    TABLE_EACH (struct group_member, member, &group->members) {
        if (member->join == NULL && member->instance_id.data == NULL) {
            LOG_INFO(step->logger, "group %.*s: removed %.*s, which did not rejoin in time",
                     BYTES_ARG(group->name), BYTES_ARG(member->id));
            roster_remove(group, step, member);
        } else if (member->join != NULL && first_joined == NULL) {
            first_joined = member;
        }
    }
    if (group->members.count > 0 && first_joined == NULL) {
        int32_t timeout_ms = roster_rebalance_timeout_ms(group);
        deadline_set(group, &group->phase_deadline_ms,
                     step->now_ms + MAX(timeout_ms, ABSENT_RETRY_MIN_MS));
        return;
    }
    if (group->leader != NULL && group->leader->join == NULL)
        group->leader = first_joined;
    start_generation(group, step);
}

static void prepare(struct membership *group, struct group_step *step)
{
    TABLE_EACH (struct group_member, member, &group->members) {
        if (group->state == GROUP_COMPLETING) {
            roster_set_assignment(group, member, leat_str(NULL));
            sync_answer(group, step, member, KAFKA_REBALANCE_IN_PROGRESS);
        }
        roster_set_owes_sync(group, member, false);
        member->awaited_store = 0; /* Its parked join now counts for this rebalance. */
    }
    group->awaited_store = 0;
    group->gathering = group->state == GROUP_EMPTY;
    int32_t wait_ms = roster_rebalance_timeout_ms(group);
    if (group->gathering) {
        int32_t delay_ms = step->settings->group_initial_delay_ms;
        group->gathering_left_ms = MAX(wait_ms - delay_ms, 0);
        wait_ms = delay_ms;
    }
    deadline_set(group, &group->phase_deadline_ms, step->now_ms + wait_ms);
    rebalance_set_state(group, step, GROUP_PREPARING);
}

void rebalance(struct membership *group, struct group_step *step, leat_bytes member_id,
               const char *reason)
{
    if (group->state != GROUP_PREPARING) {
        LOG_INFO(step->logger, "group %.*s: rebalancing, as %.*s %s", BYTES_ARG(group->name),
                 BYTES_ARG(member_id), reason);
        prepare(group, step);
    }
    if (!group->gathering && group->joined_count == group->members.count &&
        group->pending.count == 0)
        close_joining(group, step);
}

static int16_t remove_leaver(struct membership *group, struct group_step *step,
                             const struct leaving_member *leaver)
{
    if (roster_remove_pending(group, leaver->member_id))
        return KAFKA_NONE;
    struct group_member *member;
    int16_t error = roster_identify(group, leaver->member_id, leaver->instance_id, &member);
    /* An operator removes a static member by its instance id alone. */
    if (error == KAFKA_FENCED_INSTANCE_ID && leaver->member_id.size == 0)
        error = KAFKA_NONE;
    if (error == KAFKA_NONE)
        roster_remove(group, step, member);
    return error;
}

void membership_leave(struct membership *group, struct group_step *step,
                      struct leaving_member_array leaving, struct left_member *outcomes)
{
    const struct leaving_member *gone = NULL;
    for (size_t i = 0; i < leaving.count; i++) {
        outcomes[i].error = remove_leaver(group, step, &leaving.items[i]);
        if (outcomes[i].error == KAFKA_NONE)
            gone = &leaving.items[i];
    }
    if (gone != NULL && group->state != GROUP_EMPTY)
        rebalance(group, step, gone->member_id.size > 0 ? gone->member_id : gone->instance_id,
                  "left");
    group->departure_unstored |= gone != NULL;
    rebalance_store_departures(group, step);
}

static void end_phase(struct membership *group, struct group_step *step)
{
    group->phase_deadline_ms = GROUP_NEVER;
    if (group->gathering && group->newcomer_arrived && group->gathering_left_ms > 0) {
        int32_t delay_ms = MIN(step->settings->group_initial_delay_ms, group->gathering_left_ms);
        group->gathering_left_ms -= delay_ms;
        deadline_set(group, &group->phase_deadline_ms, step->now_ms + delay_ms);
    } else if (group->state == GROUP_PREPARING) {
        close_joining(group, step);
    } else if (group->owed_sync_count > 0) {
        TABLE_EACH (struct group_member, member, &group->members) {
            if (!member->owes_sync)
                continue;
            LOG_INFO(step->logger, "group %.*s: removed %.*s, which did not sync in time",
                     BYTES_ARG(group->name), BYTES_ARG(member->id));
            roster_remove(group, step, member);
        }
        rebalance(group, step, leat_str("a member"), "was removed");
    }
    group->newcomer_arrived = false;
}

static void end_sessions(struct membership *group, struct group_step *step)
{
    size_t member_count = group->members.count;
    size_t pending_count = group->pending.count;
    TABLE_EACH (struct pending_member, pending, &group->pending)
        if (pending->deadline_ms <= step->now_ms)
            roster_remove_pending(group, pending->id);
    TABLE_EACH (struct group_member, member, &group->members) {
        if (member->deadline_ms > step->now_ms)
            continue;
        /* It is waiting for us, and our answer will start its session again. */
        if (!member->is_new && (member->join != NULL || member->sync != NULL)) {
            member->deadline_ms = GROUP_NEVER;
            continue;
        }
        LOG_INFO(step->logger, "group %.*s: removed %.*s, whose session timed out",
                 BYTES_ARG(group->name), BYTES_ARG(member->id));
        roster_remove(group, step, member);
    }
    if (group->members.count < member_count ||
        (group->pending.count < pending_count && group->state == GROUP_PREPARING))
        rebalance(group, step, leat_str("a member"), "was removed");
    group->departure_unstored |= group->members.count < member_count;
    rebalance_store_departures(group, step);
}

void membership_wake(struct membership *group, struct group_step *step)
{
    end_sessions(group, step);
    if (group->phase_deadline_ms <= step->now_ms)
        end_phase(group, step);
    group->wake_ms = group->phase_deadline_ms;
    TABLE_EACH (struct pending_member, pending, &group->pending)
        group->wake_ms = MIN(group->wake_ms, pending->deadline_ms);
    TABLE_EACH (struct group_member, member, &group->members)
        group->wake_ms = MIN(group->wake_ms, member->deadline_ms);
}

void membership_resume(struct membership *group, struct group_step *step)
{
    TABLE_EACH (struct group_member, member, &group->members)
        session_renew(group, step, member);
    if (group->members.count > (size_t)step->settings->group_max_size)
        rebalance(group, step, leat_str("group.max.size"), "is now smaller than the group");
    else if (group->was_rebalancing)
        rebalance(group, step, leat_str("a member"), "had gone under the last coordinator");
}

void membership_dismiss(struct membership *group, struct group_step *step)
{
    TABLE_EACH (struct group_member, member, &group->members) {
        if (member->join != NULL)
            join_refuse(step, join_take(group, member), KAFKA_NOT_COORDINATOR, member->id);
        sync_answer(group, step, member, KAFKA_NOT_COORDINATOR);
    }
    group->wake_ms = GROUP_NEVER;
}
