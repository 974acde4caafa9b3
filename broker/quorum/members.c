#include "broker/quorum/members.h"

#include "broker/quorum/messages.h"
#include "common/wire/codec.h"

#include <stdio.h>
#include <stdlib.h>

#define FORMAT ((struct wire_format){0, true})

void raft_members_free(struct raft_members *members)
{
    free(members->items);
    *members = (struct raft_members){0};
}

struct raft_members raft_members_copy(const struct raft_members *members)
{
    struct raft_members copy = {.cluster_id = members->cluster_id, .founder = members->founder};
    for (size_t i = 0; i < members->count; i++)
        *VECTOR_PUSH(&copy) = members->items[i];
    return copy;
}

void raft_members_encode(const struct raft_members *members, struct buffer *out)
{
    struct raft_member_record *records = mem_zalloc(members->count, sizeof *records);
    for (size_t i = 0; i < members->count; i++) {
        const struct raft_member *member = &members->items[i];
        records[i] = (struct raft_member_record){
            member->token,        member->voter,   member->node, leat_str(member->address.host),
            member->address.port, member->abstains};
    }
    struct raft_members_record whole = {
        members->cluster_id, members->founder, {records, members->count}};
    wire_encode(&raft_members_record_schema, FORMAT, &whole, out, NULL);
    free(records);
}

static bool add_record(struct raft_members *members, const struct raft_member_record *record)
{
    struct raft_member member = {record->token, record->voter, record->node,
                                 .address.port = (uint16_t)record->port,
                                 .abstains = record->abstains};
    if (record->token == 0 || record->node < 0 || record->port != member.address.port ||
        record->host.size >= sizeof member.address.host ||
        raft_members_find(members, record->token) != NULL ||
        raft_members_on_node(members, record->node) != NULL)
        return false;
    snprintf(member.address.host, sizeof member.address.host, "%.*s", BYTES_ARG(record->host));
    *VECTOR_PUSH(members) = member;
    return true;
}

bool raft_members_decode(leat_bytes bytes, struct raft_members *members)
{
    struct reader in = reader_of(bytes);
    struct arena arena = {0};
    struct raft_members_record whole = {0};
    leat_error err;
    bool valid =
        wire_decode(&raft_members_record_schema, FORMAT, &in, &arena,
                    RAFT_MAX_MEMBERS * sizeof(struct raft_member_record), &whole, &err) == LEAT_OK;
    members->count = 0;
    members->cluster_id = whole.cluster_id;
    members->founder = whole.founder;
    for (size_t i = 0; valid && i < whole.members.count; i++)
        valid = add_record(members, &whole.members.items[i]);
    arena_free(&arena);
    if (valid && raft_members_voters(members) > 0)
        return true;
    raft_members_free(members);
    return false;
}

struct raft_member *raft_members_find(const struct raft_members *members, int64_t token)
{
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].token == token)
            return &members->items[i];
    return NULL;
}

struct raft_member *raft_members_on_node(const struct raft_members *members, int32_t node)
{
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].node == node)
            return &members->items[i];
    return NULL;
}

void raft_members_remove(struct raft_members *members, struct raft_member *member)
{
    members->count--;
    memmove(member, member + 1,
            (size_t)(members->items + members->count - member) * sizeof *member);
}

size_t raft_members_voters(const struct raft_members *members)
{
    size_t voters = 0;
    for (size_t i = 0; i < members->count; i++)
        voters += members->items[i].voter;
    return voters;
}

bool raft_members_votes(const struct raft_members *members, int64_t token)
{
    const struct raft_member *member = raft_members_find(members, token);
    return member != NULL && member->voter;
}

bool raft_members_votes_alone(const struct raft_members *members, int64_t token)
{
    return raft_members_votes(members, token) && raft_members_voters(members) == 1;
}
