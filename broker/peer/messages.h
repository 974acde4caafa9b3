/* The greeting and the heartbeat, and how any message becomes a frame. docs/formats.md has the
 * layouts. */
#pragma once

#include "broker/peer/frame.h"
#include "common/net/loop.h"
#include "common/wire/codec.h"

#define STRUCT WIRE_DECLARE
#include "broker/peer/messages.def"
#undef STRUCT

enum hello_step {
    STEP_OFFER = 1,
    STEP_ANSWER = 2,
    STEP_OBJECTION = 3,
    STEP_LIVE_LANE = 4,
    STEP_CATCH_UP_LANE = 5,
    STEP_READY = 6,
};

enum refusal {
    REFUSAL_NONE = 0,
    REFUSAL_NOT_YET = 1,  /* It may pass by itself. */
    REFUSAL_FOUNDERS = 2, /* An empty node's --peers does not fit. */
    REFUSAL_STRANGER = 3, /* The two do not belong together, and either may be the one astray. */
    REFUSAL_BANNED = 4,   /* The refuser knows that the other is astray. */
};

/* How much a node's refusal weighs. */
enum standing {
    STANDING_NONE = 0,   /* It has no lease. */
    STANDING_ALONE = 1,  /* It serves, as a cluster of one. */
    STANDING_MEMBER = 2, /* It serves, with others. */
};

/* Appends one whole frame. */
void peer_message_write(struct buffer *out, enum peer_type type, const struct wire_schema *schema,
                        int16_t version, const void *message);
/* The message borrows from `body` and `arena`. */
MUST_USE leat_status peer_message_read(leat_bytes body, const struct wire_schema *schema,
                                       int16_t version, struct arena *arena, void *message,
                                       leat_error *err);

/* Borrows the host. */
struct peer_place peer_place_of(int32_t node, const struct address *address);
/* False for a host or a port that no address can have. */
MUST_USE bool peer_address_of(leat_bytes host, int32_t port, struct address *address);
