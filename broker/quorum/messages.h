/* The types of messages.def, and the encoding of those that are kept as bytes. */
#pragma once

#include "common/base/buffer.h"
#include "common/wire/messages.h"

#define STRUCT WIRE_DECLARE
#include "broker/quorum/messages.def"
#undef STRUCT

/* These numbers are stored. */
enum raft_entry_kind {
    RAFT_ENTRY_NO_OP = 1,
    RAFT_ENTRY_MEMBERS = 2,
    RAFT_ENTRY_COMMAND = 3,
};

/* On the wire a kind is added to PEER_RAFT. */
enum raft_message_kind {
    RAFT_CANVASS,
    RAFT_BALLOT,
    RAFT_APPEND,
    RAFT_REPORT,
    RAFT_CHUNK,
    RAFT_INVITATION,
};

#define RAFT_MESSAGE_KINDS (RAFT_INVITATION + 1)

struct raft_message {
    enum raft_message_kind kind;
    union {
        struct raft_header header; /* Every body starts with it. */
        struct raft_canvass canvass;
        struct raft_ballot ballot;
        struct raft_append append;
        struct raft_report report;
        struct raft_chunk chunk;
        struct raft_invitation invitation;
    };
};

const struct wire_schema *raft_message_schema(enum raft_message_kind kind);

/* Whether this build could store and apply the entry. */
bool raft_entry_is_valid(const struct raft_entry *entry);

void raft_snapshot_encode(const struct raft_snapshot *snapshot, struct buffer *image);
/* The snapshot points into `image`. False if it is malformed, its members included. */
MUST_USE bool raft_snapshot_decode(leat_bytes image, struct raft_snapshot *snapshot);
