/* A group's members, and the counts that spare a join from looking at the others. */
#include "broker/group/roster.h"

#include <stdlib.h>

struct protocol_support {
    leat_bytes name;
    size_t member_count;
    size_t votes; /* Zero outside roster_vote(). */
};

void membership_init(struct membership *group, leat_bytes name)
{
    *group = (struct membership){
        .name = name,
        .state_since_ms = -1,
        .phase_deadline_ms = GROUP_NEVER,
        .wake_ms = GROUP_NEVER,
    };
}

static size_t identity_size(const struct group_member *member)
{
    return sizeof *member + member->id.size + member->instance_id.size + member->client_id.size +
           member->client_host.size;
}

static void member_free(struct membership *group, struct group_member *member)
{
    roster_set_protocols(group, member, (struct join_protocol_array){0});
    roster_set_assignment(group, member, leat_str(NULL));
    group->member_bytes -= identity_size(member);
    bytes_free(member->id);
    bytes_free(member->instance_id);
    bytes_free(member->client_id);
    bytes_free(member->client_host);
    free(member);
}

void membership_free(struct membership *group)
{
    TABLE_EACH (struct group_member, member, &group->members)
        member_free(group, member);
    TABLE_EACH (struct pending_member, pending, &group->pending)
        roster_remove_pending(group, pending->id);
    table_free(&group->members);
    table_free(&group->instances);
    table_free(&group->pending);
    table_free(&group->support);
    bytes_free(group->protocol_type);
    bytes_free(group->protocol);
}

struct group_member *roster_add(struct membership *group, leat_bytes id, leat_bytes instance_id,
                                leat_bytes client_id, leat_bytes client_host)
{
    struct group_member *member = NEW(struct group_member);
    member->id = bytes_copy(id);
    member->instance_id = bytes_copy(instance_id);
    member->client_id = bytes_copy(client_id);
    member->client_host = bytes_copy(client_host);
    member->deadline_ms = GROUP_NEVER;
    group->member_bytes += identity_size(member);
    table_put(&group->members, member->id, member);
    if (instance_id.data != NULL)
        table_put(&group->instances, member->instance_id, member);
    if (group->leader == NULL)
        group->leader = member;
    return member;
}

void roster_remove(struct membership *group, struct group_step *step, struct group_member *member)
{
    if (member->join != NULL)
        join_refuse(step, join_take(group, member), KAFKA_UNKNOWN_MEMBER_ID, leat_str(""));
    sync_answer(group, step, member, KAFKA_UNKNOWN_MEMBER_ID);
    roster_set_owes_sync(group, member, false);
    table_remove(&group->members, member->id);
    if (member->instance_id.data != NULL)
        table_remove(&group->instances, member->instance_id);
    if (group->leader == member)
        group->leader = table_next(&group->members, &(size_t){0});
    member_free(group, member);
}

void roster_rename(struct membership *group, struct group_member *member, leat_bytes id)
{
    table_remove(&group->members, member->id);
    group->member_bytes = group->member_bytes - member->id.size + id.size;
    text_replace(&member->id, id);
    table_put(&group->members, member->id, member);
}

size_t protocols_size(struct join_protocol_array protocols)
{
    size_t size = 0;
    for (size_t i = 0; i < protocols.count; i++)
        size += sizeof protocols.items[i] + protocols.items[i].name.size +
                protocols.items[i].metadata.size;
    return size;
}

static bool repeats_an_earlier_name(struct join_protocol_array protocols, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (bytes_equal(protocols.items[i].name, protocols.items[index].name))
            return true;
    return false;
}

static void support_add(struct membership *group, leat_bytes name)
{
    struct protocol_support *support = table_get(&group->support, name);
    if (support == NULL) {
        support = NEW(struct protocol_support);
        support->name = bytes_copy(name);
        table_put(&group->support, support->name, support);
    }
    support->member_count++;
}

static void support_drop(struct membership *group, leat_bytes name)
{
    struct protocol_support *support = table_get(&group->support, name);
    if (--support->member_count > 0)
        return;
    table_remove(&group->support, name);
    bytes_free(support->name);
    free(support);
}

void roster_set_protocols(struct membership *group, struct group_member *member,
                          struct join_protocol_array protocols)
{
    struct join_protocol_array old = member->protocols;
    group->member_bytes = group->member_bytes - protocols_size(old) + protocols_size(protocols);
    member->protocols = (struct join_protocol_array){NULL, protocols.count};
    if (protocols.count > 0)
        member->protocols.items = mem_zalloc(protocols.count, sizeof *protocols.items);
    for (size_t i = 0; i < protocols.count; i++) {
        member->protocols.items[i].name = bytes_copy(protocols.items[i].name);
        member->protocols.items[i].metadata = bytes_copy(protocols.items[i].metadata);
        if (!repeats_an_earlier_name(protocols, i))
            support_add(group, protocols.items[i].name);
    }
    for (size_t i = old.count; i-- > 0;) {
        if (!repeats_an_earlier_name(old, i))
            support_drop(group, old.items[i].name);
        bytes_free(old.items[i].name);
        bytes_free(old.items[i].metadata);
    }
    free(old.items);
}

void roster_set_assignment(struct membership *group, struct group_member *member,
                           leat_bytes assignment)
{
    group->assignment_bytes = group->assignment_bytes - member->assignment.size + assignment.size;
    text_replace(&member->assignment, assignment);
}

void roster_set_owes_sync(struct membership *group, struct group_member *member, bool owes)
{
    group->owed_sync_count = group->owed_sync_count - member->owes_sync + owes;
    member->owes_sync = owes;
}

void roster_add_pending(struct membership *group, leat_bytes id, int64_t deadline_ms)
{
    /* The oldest id is the likeliest to have been given up. Its client can ask for another. */
    if (group->pending.count >= GROUP_MAX_MEMBERS) {
        struct pending_member *oldest = table_next(&group->pending, &(size_t){0});
        roster_remove_pending(group, oldest->id);
    }
    struct pending_member *pending = NEW(struct pending_member);
    pending->id = bytes_copy(id);
    deadline_set(group, &pending->deadline_ms, deadline_ms);
    group->member_bytes += sizeof *pending + id.size;
    table_put(&group->pending, pending->id, pending);
}

bool roster_remove_pending(struct membership *group, leat_bytes id)
{
    struct pending_member *pending = table_remove(&group->pending, id);
    if (pending == NULL)
        return false;
    group->member_bytes -= sizeof *pending + pending->id.size;
    bytes_free(pending->id);
    free(pending);
    return true;
}

int16_t roster_identify(const struct membership *group, leat_bytes id, leat_bytes instance_id,
                        struct group_member **member)
{
    *member = instance_id.data == NULL ? table_get(&group->members, id)
                                       : table_get(&group->instances, instance_id);
    if (*member == NULL)
        return KAFKA_UNKNOWN_MEMBER_ID;
    return bytes_equal((*member)->id, id) ? KAFKA_NONE : KAFKA_FENCED_INSTANCE_ID;
}

bool roster_all_offer(const struct membership *group, leat_bytes protocol)
{
    const struct protocol_support *support = table_get(&group->support, protocol);
    return (support == NULL ? 0 : support->member_count) == group->members.count;
}

leat_bytes roster_vote(const struct membership *group)
{
    TABLE_EACH (struct group_member, member, &group->members) {
        for (size_t i = 0; i < member->protocols.count; i++) {
            struct protocol_support *support =
                table_get(&group->support, member->protocols.items[i].name);
            if (support->member_count == group->members.count) {
                support->votes++;
                break;
            }
        }
    }
    leat_bytes winner = {0};
    size_t most_votes = 0;
    TABLE_EACH (struct protocol_support, support, &group->support) {
        /* A tie goes to the protocol in use, which spares a static member's return a rebalance. */
        if (support->votes > most_votes || (support->votes == most_votes && most_votes > 0 &&
                                            bytes_equal(support->name, group->protocol))) {
            most_votes = support->votes;
            winner = support->name;
        }
        support->votes = 0;
    }
    ASSERT(most_votes > 0);
    return winner;
}

int32_t roster_rebalance_timeout_ms(const struct membership *group)
{
    int32_t longest_ms = 0;
    TABLE_EACH (struct group_member, member, &group->members)
        longest_ms = MAX(longest_ms, member->rebalance_timeout_ms);
    return longest_ms;
}

leat_bytes group_member_metadata(const struct group_member *member, leat_bytes protocol)
{
    for (size_t i = 0; i < member->protocols.count; i++)
        if (bytes_equal(member->protocols.items[i].name, protocol))
            return member->protocols.items[i].metadata;
    return leat_str(NULL);
}
