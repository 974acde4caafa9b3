#include "broker/quorum/messages.h"

#include "broker/quorum/members.h"
#include "common/wire/codec.h"

#define STRUCT WIRE_DEFINE
#include "broker/quorum/messages.def"
#undef STRUCT

#define FORMAT ((struct wire_format){0, true})

const struct wire_schema *raft_message_schema(enum raft_message_kind kind)
{
    static const struct wire_schema *const schemas[RAFT_MESSAGE_KINDS] = {
        [RAFT_CANVASS] = &raft_canvass_schema, [RAFT_BALLOT] = &raft_ballot_schema,
        [RAFT_APPEND] = &raft_append_schema,   [RAFT_REPORT] = &raft_report_schema,
        [RAFT_CHUNK] = &raft_chunk_schema,     [RAFT_INVITATION] = &raft_invitation_schema,
    };
    return schemas[kind];
}

static bool are_members(leat_bytes bytes)
{
    struct raft_members members = {0};
    bool valid = raft_members_decode(bytes, &members);
    raft_members_free(&members);
    return valid;
}

bool raft_entry_is_valid(const struct raft_entry *entry)
{
    if (entry->kind == RAFT_ENTRY_MEMBERS)
        return are_members(entry->data);
    return entry->kind == RAFT_ENTRY_NO_OP || entry->kind == RAFT_ENTRY_COMMAND;
}

void raft_snapshot_encode(const struct raft_snapshot *snapshot, struct buffer *image)
{
    wire_encode(&raft_snapshot_schema, FORMAT, snapshot, image, NULL);
}

bool raft_snapshot_decode(leat_bytes image, struct raft_snapshot *snapshot)
{
    struct reader in = reader_of(image);
    struct arena unused = {0};
    leat_error err;
    leat_status status =
        wire_decode(&raft_snapshot_schema, FORMAT, &in, &unused, 0, snapshot, &err);
    arena_free(&unused);
    return status == LEAT_OK && snapshot->index > 0 && snapshot->term > 0 &&
           are_members(snapshot->members);
}
