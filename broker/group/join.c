/* JoinGroup: who is let in, and whether that takes a rebalance. */
#include "broker/group/roster.h"

enum {
    FIRST_VERSION_WITH_PENDING_IDS = 4,
    FIRST_VERSION_THAT_SKIPS_ASSIGNMENT = 9,
    /* A newcomer sends no heartbeats, so a rebalance that never ends would hold it for ever. */
    NEWCOMER_TIMEOUT_MS = 5 * 60 * 1000,
    ID_PREFIX_MAX_BYTES = 512,
};

void join_refuse(struct group_step *step, struct request *request, int16_t error,
                 leat_bytes member_id)
{
    *(struct join_group_response *)request->response = (struct join_group_response){
        .error = error,
        .generation = -1,
        .member_id = arena_copy(&request->arena, member_id),
    };
    step_reply(step, request);
}

static struct joined_member_array list_members(const struct membership *group, struct arena *arena)
{
    struct joined_member_array members = {
        .items = ARENA_NEW(arena, struct joined_member, group->members.count)};
    TABLE_EACH (struct group_member, member, &group->members)
        members.items[members.count++] = (struct joined_member){
            .member_id = arena_copy(arena, member->id),
            .instance_id = arena_copy(arena, member->instance_id),
            .metadata = arena_copy(arena, group_member_metadata(member, group->protocol)),
        };
    return members;
}

void join_accept(const struct membership *group, struct group_step *step, struct request *request,
                 const struct group_member *member)
{
    struct arena *arena = &request->arena;
    struct join_group_response *response = request->response;
    response->generation = group->generation;
    response->protocol_type = arena_copy(arena, group->protocol_type);
    response->protocol = arena_copy(arena, group->protocol);
    response->leader = arena_copy(arena, group->leader->id);
    response->member_id = arena_copy(arena, member->id);
    if (member == group->leader)
        response->members = list_members(group, arena);
    step_reply(step, request);
}

struct request *join_take(struct membership *group, struct group_member *member)
{
    struct request *request = member->join;
    if (request != NULL)
        group->joined_count--;
    member->join = NULL;
    member->awaited_store = 0;
    return request;
}

/* Takes the member's new wishes from the request, and keeps that for a later answer. */
static void park(struct membership *group, struct group_step *step, struct group_member *member,
                 struct request *request)
{
    const struct join_group_request *join = request->body;
    /* The client has given up on its earlier request, which came by another connection. */
    if (member->join != NULL)
        join_refuse(step, join_take(group, member), KAFKA_REBALANCE_IN_PROGRESS, member->id);
    roster_set_protocols(group, member, join->protocols);
    member->session_timeout_ms = join->session_timeout_ms;
    member->rebalance_timeout_ms =
        request->header.version == 0 ? join->session_timeout_ms : join->rebalance_timeout_ms;
    member->join = request;
    group->joined_count++;
}

/* "PREFIX-UUID", as Kafka's are. Clients recognise a static member by the prefix. */
static leat_bytes new_member_id(const struct group_step *step, struct request *request)
{
    const struct join_group_request *join = request->body;
    leat_bytes prefix =
        join->instance_id.data != NULL ? join->instance_id : request->header.client_id;
    if (prefix.size > ID_PREFIX_MAX_BYTES) {
        prefix.size = ID_PREFIX_MAX_BYTES;
        while (prefix.size > 0 && (prefix.data[prefix.size] & 0xc0) == 0x80)
            prefix.size--;
    }
    uint64_t high = clock_random(step->clock);
    struct uuid id = uuid_from_random(high, clock_random(step->clock));
    return arena_format(&request->arena, "%.*s-%08x-%04x-%04x-%04x-%04x%08x", BYTES_ARG(prefix),
                        load_u32(id.bytes), load_u16(id.bytes + 4), load_u16(id.bytes + 6),
                        load_u16(id.bytes + 8), load_u16(id.bytes + 10), load_u32(id.bytes + 12));
}

static void admit(struct membership *group, struct group_step *step, struct request *request,
                  leat_bytes id)
{
    const struct join_group_request *join = request->body;
    if (group->members.count == 0)
        text_replace(&group->protocol_type, join->protocol_type);
    /* Kafka shows hosts as Java prints them, and tools expect the slash. */
    leat_bytes host = arena_format(&request->arena, "/%s", request->client_host);
    struct group_member *member =
        roster_add(group, id, join->instance_id, request->header.client_id, host);
    member->is_new = true;
    deadline_set(group, &member->deadline_ms, step->now_ms + NEWCOMER_TIMEOUT_MS);
    park(group, step, member, request);
    group->newcomer_arrived = group->gathering;
    rebalance(group, step, member->id, "joined");
}

/* A new process has the instance id of `member`. It inherits the assignment. */
static void take_over(struct membership *group, struct group_step *step,
                      struct group_member *member, struct request *request)
{
    if (member->join != NULL)
        join_refuse(step, join_take(group, member), KAFKA_FENCED_INSTANCE_ID, member->id);
    sync_answer(group, step, member, KAFKA_FENCED_INSTANCE_ID);
    leat_bytes *former_leader = ARENA_NEW(&request->arena, leat_bytes, 1);
    *former_leader = arena_copy(&request->arena, group->leader->id);
    request->state = former_leader;

    roster_rename(group, member, new_member_id(step, request));
    member->is_new = false;
    park(group, step, member, request);
    session_renew(group, step, member);
    if (group->state == GROUP_STABLE && bytes_equal(roster_vote(group), group->protocol))
        member->awaited_store = rebalance_store(group, step);
    else
        rebalance(group, step, member->id, "took over its instance id");
}

void join_takeover_stored(struct membership *group, struct group_step *step,
                          struct group_member *member, int16_t error)
{
    struct request *request = join_take(group, member);
    session_renew(group, step, member);
    if (error != KAFKA_NONE) {
        join_refuse(step, request, error, leat_str(""));
        return;
    }
    join_accept(group, step, request, member);
    /* A returning leader must not assign afresh, since a Stable group would not pass that on.
     * Versions that cannot be told so are left to think that another member leads. */
    struct join_group_response *response = request->response;
    if (request->header.version >= FIRST_VERSION_THAT_SKIPS_ASSIGNMENT) {
        response->skip_assignment = member == group->leader;
    } else {
        response->leader = *(leat_bytes *)request->state;
        response->members.count = 0;
    }
}

static void join_without_id(struct membership *group, struct group_step *step,
                            struct request *request)
{
    const struct join_group_request *join = request->body;
    bool is_static = join->instance_id.data != NULL;
    struct group_member *holder =
        is_static ? table_get(&group->instances, join->instance_id) : NULL;
    if (holder != NULL) {
        take_over(group, step, holder, request);
    } else if (is_static || request->header.version < FIRST_VERSION_WITH_PENDING_IDS) {
        admit(group, step, request, new_member_id(step, request));
    } else {
        leat_bytes id = new_member_id(step, request);
        roster_add_pending(group, id, step->now_ms + join->session_timeout_ms);
        join_refuse(step, request, KAFKA_MEMBER_ID_REQUIRED, id);
    }
}

static bool protocols_equal(struct join_protocol_array a, struct join_protocol_array b)
{
    if (a.count != b.count)
        return false;
    for (size_t i = 0; i < a.count; i++)
        if (!bytes_equal(a.items[i].name, b.items[i].name) ||
            !bytes_equal(a.items[i].metadata, b.items[i].metadata))
            return false;
    return true;
}

static void join_with_id(struct membership *group, struct group_step *step, struct request *request)
{
    const struct join_group_request *join = request->body;
    if (table_get(&group->pending, join->member_id) != NULL) {
        /* The id was given to a dynamic member. Kafka has no better error for this either. */
        if (join->instance_id.data != NULL) {
            join_refuse(step, request, KAFKA_UNKNOWN_SERVER_ERROR, leat_str(""));
            return;
        }
        roster_remove_pending(group, join->member_id);
        admit(group, step, request, join->member_id);
        return;
    }
    struct group_member *member;
    int16_t error = roster_identify(group, join->member_id, join->instance_id, &member);
    if (error != KAFKA_NONE) {
        join_refuse(step, request, error, join->member_id);
        return;
    }
    /* A leader rejoins to assign what the members' metadata does not show, like new partitions. */
    bool leader_asks = group->state == GROUP_STABLE && member == group->leader;
    bool changed = !protocols_equal(member->protocols, join->protocols);
    if (group->state == GROUP_PREPARING || leader_asks || changed) {
        park(group, step, member, request);
        rebalance(group, step, member->id, changed ? "changed its metadata" : "asked for it");
    } else {
        join_accept(group, step, request, member);
    }
}

static bool has_place(const struct membership *group, const struct group_step *step,
                      const struct group_member *member)
{
    size_t limit = (size_t)MIN(step->settings->group_max_size, GROUP_MAX_MEMBERS);
    /* During a rebalance places go to whoever comes first, so that a group can shrink. */
    if (group->state == GROUP_PREPARING)
        return (member != NULL && member->join != NULL) || group->joined_count < limit;
    return member != NULL || group->members.count < limit;
}

static bool has_memory(const struct membership *group, const struct group_step *step,
                       const struct request *request, const struct group_member *member)
{
    const struct join_group_request *join = request->body;
    if (member == NULL && join->instance_id.data != NULL)
        member = table_get(&group->instances, join->instance_id);
    size_t wanted = protocols_size(join->protocols);
    size_t held = member == NULL ? 0 : protocols_size(member->protocols);
    if (wanted <= held)
        return true;
    size_t growth = wanted - held;
    return growth <= step->room_bytes && group->member_bytes + growth <= GROUP_MAX_BYTES;
}

static bool shares_a_protocol(const struct membership *group, const struct join_group_request *join)
{
    if (group->state == GROUP_EMPTY)
        return join->protocol_type.size > 0 && join->protocols.count > 0;
    if (!bytes_equal(join->protocol_type, group->protocol_type))
        return false;
    for (size_t i = 0; i < join->protocols.count; i++)
        if (roster_all_offer(group, join->protocols.items[i].name))
            return true;
    return false;
}

/* The stored record gives names 16-bit lengths. */
static bool can_be_stored(const struct join_group_request *join)
{
    size_t longest = MAX(join->instance_id.size, join->protocol_type.size);
    for (size_t i = 0; i < join->protocols.count; i++)
        longest = MAX(longest, join->protocols.items[i].name.size);
    return longest <= GROUP_MAX_NAME_BYTES && join->protocols.count <= GROUP_MAX_PROTOCOLS;
}

void membership_join(struct membership *group, struct group_step *step, struct request *request)
{
    const struct join_group_request *join = request->body;
    struct group_member *member = table_get(&group->members, join->member_id);
    if (!can_be_stored(join)) {
        join_refuse(step, request, KAFKA_INVALID_REQUEST, join->member_id);
    } else if (!has_place(group, step, member) || !has_memory(group, step, request, member)) {
        join_refuse(step, request, KAFKA_GROUP_MAX_SIZE_REACHED, leat_str(""));
        bool was_pending = roster_remove_pending(group, join->member_id);
        if (member != NULL)
            roster_remove(group, step, member);
        if (member != NULL || (was_pending && group->state == GROUP_PREPARING))
            rebalance(group, step, join->member_id, "no longer fits");
    } else if (!shares_a_protocol(group, join)) {
        join_refuse(step, request, KAFKA_INCONSISTENT_GROUP_PROTOCOL, join->member_id);
    } else if (join->member_id.size == 0) {
        join_without_id(group, step, request);
    } else {
        join_with_id(group, step, request);
    }
}
