/* The HTTP port: health, readiness and metrics. It runs on a thread of its own, and knows the
 * broker only through these callbacks. */
#pragma once

#include "common/base/buffer.h"
#include "common/net/loop.h"

#define GATEWAY_IDLE_MS 30000

struct gateway;

/* The callbacks run on the gateway's thread, one at a time, and may block for a moment. A failure
 * is answered with 503 and its message. */
struct gateway_options {
    struct address address; /* Port 0 picks a free one. */
    int idle_ms;            /* A silent connection is closed after this; 0 for GATEWAY_IDLE_MS. */
    void *context;
    leat_status (*health)(void *context, leat_error *err);
    leat_status (*ready)(void *context, struct buffer *notes, leat_error *err);
    leat_status (*metrics)(void *context, struct buffer *out, leat_error *err);
};

/* Binds the port and starts serving. A port in use is LEAT_BUSY. */
MUST_USE leat_status gateway_start(const struct gateway_options *options, struct gateway **gateway,
                                   leat_error *err);
/* With the port that was really bound. */
struct address gateway_address(const struct gateway *gateway);
/* Waits for a callback that is running, drops the connections and frees everything. */
void gateway_stop(struct gateway *gateway);
