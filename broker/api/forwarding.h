/* What the two ends of forwarding share: forwarder.c sends, and guests.c serves. */
#pragma once

#include "broker/api/forwarder.h"
#include "broker/peer/peers.h"
#include "broker/quorum/quorum.h"

#define STRUCT WIRE_DECLARE
#include "broker/api/messages.def"
#undef STRUCT

/* For one frame or reply. A client with a larger request is sent to the controller itself. */
#define FORWARD_MAX_MESSAGE_BYTES ((size_t)32 << 20)

/* The requests that one end holds. */
struct forward_load {
    size_t count;
    size_t bytes;
};

struct forwarder {
    struct broker *broker;
    struct list unsent; /* Of struct errand, as is the next. */
    struct list sent;
    struct timer *timer;
    bool ticking;
    uint64_t next_id;
    struct forward_load errands;
    struct forward_load guests;
};

/* False, changing nothing, if there is no room for the frame. */
MUST_USE bool forward_load_add(struct forward_load *load, leat_bytes frame);
void forward_load_remove(struct forward_load *load, leat_bytes frame);

/* The handler of PEER_FORWARD. */
void guest_arrive(void *forwarder, int32_t node, void *message);
