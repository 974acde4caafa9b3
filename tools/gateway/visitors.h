/* The bounds on HTTP connections that libevent 2.1 lacks: on their number, and on the input that
 * each may have waiting. At the limit the one longest without a request makes way, so that idle
 * connections cannot lock out a health check. */
#pragma once

#include "common/base/list.h"

#include <event2/http.h>

enum {
    HTTP_MAX_CONNECTIONS = 64,
    HTTP_MAX_HEADER_BYTES = 16 << 10,
    HTTP_MAX_BODY_BYTES = 16 << 10,
    HTTP_MAX_INPUT_BYTES = 64 << 10, /* Received but not yet parsed. */
};

struct visitors {
    struct list all; /* The longest without a request is first. */
    size_t count;
};

/* Puts the limits on the server's future connections. */
void visitors_guard(struct visitors *visitors, struct evhttp *http, int idle_ms);
/* Closes every connection. */
void visitors_dismiss(struct visitors *visitors);

void visitors_note_request(struct visitors *visitors, struct evhttp_request *request);
/* The bytes of replies that clients have yet to take. */
size_t visitors_unsent_bytes(const struct visitors *visitors);
