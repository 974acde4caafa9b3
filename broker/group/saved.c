/* A membership as a record, and back. Only the protocol in use is kept for each member: the rest
 * come back with its next join. */
#include "broker/group/roster.h"

struct group_value membership_save(const struct membership *group, struct arena *arena)
{
    bool preparing = group->state == GROUP_PREPARING;
    struct group_value value = {
        .protocol_type = group->protocol_type,
        .generation = group->generation,
        .protocol = group->protocol,
        .leader = group->leader == NULL || preparing ? leat_str(NULL) : group->leader->id,
        .state_since_ms = group->state_since_ms,
        .members.items = ARENA_NEW(arena, struct saved_member, group->members.count),
    };
    TABLE_EACH (struct group_member, member, &group->members) {
        if (preparing && member->is_new)
            continue;
        value.members.items[value.members.count++] = (struct saved_member){
            .id = member->id,
            .instance_id = member->instance_id,
            .client_id = member->client_id,
            .client_host = member->client_host,
            .rebalance_timeout_ms = member->rebalance_timeout_ms,
            .session_timeout_ms = member->session_timeout_ms,
            .metadata = group_member_metadata(member, group->protocol),
            .assignment = member->assignment,
        };
    }
    return value;
}

static bool restore_member(struct membership *group, const struct saved_member *saved)
{
    if (saved->id.size == 0 || table_get(&group->members, saved->id) != NULL ||
        (saved->instance_id.data != NULL &&
         table_get(&group->instances, saved->instance_id) != NULL))
        return false;
    struct group_member *member =
        roster_add(group, saved->id, saved->instance_id, saved->client_id, saved->client_host);
    member->rebalance_timeout_ms = saved->rebalance_timeout_ms;
    member->session_timeout_ms = saved->session_timeout_ms;
    struct join_protocol protocol = {group->protocol, saved->metadata};
    roster_set_protocols(group, member, (struct join_protocol_array){&protocol, 1});
    roster_set_assignment(group, member, saved->assignment);
    return true;
}

bool membership_restore(struct membership *group, const struct group_value *value)
{
    membership_free(group);
    membership_init(group, group->name);
    group->generation = value->generation;
    group->state_since_ms = value->state_since_ms;
    if (value->protocol_type.size > 0)
        group->protocol_type = bytes_copy(value->protocol_type);
    if (value->members.count == 0)
        return true;
    if (value->protocol.data == NULL)
        return false;
    group->state = GROUP_STABLE;
    group->protocol = bytes_copy(value->protocol);
    for (size_t i = 0; i < value->members.count; i++)
        if (!restore_member(group, &value->members.items[i]))
            return false;
    group->was_rebalancing = value->leader.data == NULL;
    if (group->was_rebalancing)
        return true;
    group->leader = table_get(&group->members, value->leader);
    return group->leader != NULL;
}
