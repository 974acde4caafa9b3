/* The asynchronous map.
 *   A1  It has no state: every row has been passed on or rejected before its epoch ends. So a crash
 *       or a rescale can neither lose nor double one.
 *   A2  The watermark that it passes on is the one that its oldest row arrived under.
 *   A3  At its capacity it waits, and so slows the source. The timeout bounds every wait. */
#pragma once

#include "client/stream/flow/operator.h"

struct async_config {
    leat_async user;
    const leat_stream *input;
    struct schema answer;
};

extern const struct operator_type async_type;
