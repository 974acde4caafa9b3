/* A connection to one broker that dials on demand, agrees on versions and pairs each reply with its
 * request. It queues nothing: its owner sends when it is ready, and decides what to retry.
 *   L1  Every request gets exactly one callback, in the order sent, unless it is forgotten or the
 *       link is freed first.
 *   L2  When that callback runs, the link no longer refers to any bytes of the request.
 *   L3  A request that is not answered in time breaks the connection, and so fails the others.
 *   L4  Long before that the link counts as silent. That is only a reason to ask the other brokers:
 *       it is broken early if they have given its broker up, or its work to another. */
#pragma once

#include <leat/leat.h>

#include "common/base/list.h"
#include "common/net/connection.h"
#include "common/wire/codec.h"

#define LINK_MAX_FRAME_BYTES ((size_t)256 << 20)
#define LINK_SILENCE_MS 300

/* Zero allows an attempt at once. */
struct backoff {
    int64_t until_ms;
    int64_t delay_ms;
};

struct reply {
    struct link *link;
    uint64_t tag;
    const leat_error *failure; /* If set, no answer came, and nothing below is set. */
    int16_t version;
    const void *response; /* NULL for a request that takes no answer. */
    leat_bytes body;      /* What `response` was decoded from. */
};

struct request {
    enum api_key key;
    int16_t max_version; /* The newest whose layout the caller has filled in. */
    const void *body;
    int64_t timeout_ms; /* 0 for the client's usual one. */
    int64_t parks_ms;   /* How long a healthy broker may sit on it. */
    bool unanswered;    /* Done once it is written. */
    void (*done)(void *context, const struct reply *reply); /* Runs with the lock. */
    void *context;
    uint64_t tag;
};

enum link_state {
    LINK_DOWN,
    LINK_GREETING,
    LINK_UP,
};

struct link {
    leat_client *client;
    int32_t node; /* -1 for a bootstrap address. */
    struct address address;
    enum link_state state;
    struct connection *connection;
    bool is_scout;
    struct backoff backoff;
    leat_error failure; /* Why it last broke; LEAT_OK once it is up again. */
    uint64_t failures;  /* How often it has. */

    struct list pending;
    size_t in_flight;
    int64_t sent_at_ms;  /* When the latest request was. */
    int64_t heard_at_ms; /* When the latest reply came. */
    int32_t correlation_id;
    uint64_t queued_bytes;
    struct api_version_range versions[API_KEY_LIMIT];
    struct arena arena;
    uint8_t *frame; /* The one being delivered. */
};

void link_init(struct link *link, leat_client *client, int32_t node);
/* Drops the requests in flight, without their callbacks. */
void link_destroy(struct link *link);
/* In a turn: dials if need be. There will be another turn when the answer may differ. */
bool link_ready(struct link *link);
/* In a turn, for a link that is ready. If the broker knows no suitable version, the callback runs
 * at once, with LEAT_UNSUPPORTED. */
void link_send(struct link *link, const struct request *request);
/* The version that link_send() would use, or -1. */
int16_t link_version(const struct link *link, enum api_key key, int16_t max_version);
/* In every turn, after any sending: enforces the timeouts. */
void link_watch(struct link *link);
/* Since when an answer, or a greeting, has been due. For a link with something in flight. */
int64_t link_quiet_since_ms(const struct link *link);
/* In a turn: L4. There will be another turn when the answer may differ. */
bool link_is_silent(const struct link *link);
/* How long to leave between questions about a silent link's broker. It grows with the silence. */
int64_t link_inquiry_pause_ms(const struct link *link);
/* As if the connection had broken: those in flight fail with LEAT_NETWORK. */
void link_break(struct link *link, const char *cause);
/* Hangs up, which is the only way to withdraw a request. Those in flight fail with LEAT_STOPPED. */
void link_hang_up(struct link *link);
/* Cancels the callbacks that have this context, which is about to be freed. */
void link_forget(struct link *link, const void *context);
/* Inside a callback: takes the memory that the response's bytes lie in, to free() later. They may
 * have moved, by `*shift` bytes. */
void *link_keep_reply(struct link *link, ptrdiff_t *shift);

/* For a link that is up. Leat promises more than Kafka about what some errors mean. */
static inline bool link_is_to_leat(const struct link *link)
{
    return link->versions[API_DESCRIBE_NODES].max_version >= 0;
}

/* One link to each broker, made on demand. */
struct links {
    leat_client *client;
    VECTOR(struct link *) all;
};

void links_init(struct links *links, leat_client *client);
void links_free(struct links *links);
/* NULL for a broker whose address is not known. A link lasts as long as its set. */
struct link *links_get(struct links *links, int32_t node);
/* The same, but NULL also while it is not ready; and asks for metadata if that might help. */
struct link *links_get_ready(struct links *links, int32_t node);
void links_watch(struct links *links);
/* Why the link to that broker is down, or NULL. */
const leat_error *links_failure(const struct links *links, int32_t node);
