/* A decoded request on its way to a reply.
 *
 * A handler fills in `response` and calls request_reply(), at once or later, exactly once. The
 * request stays alive until then even if its connection has closed. The connection starts no other
 * request meanwhile, so effects keep their order. Requests still unanswered at broker_free() are
 * freed there: whoever holds one just forgets it. */
#pragma once

#include "common/base/list.h"
#include "common/net/loop.h"
#include "common/wire/codec.h"

struct request {
    struct broker *broker;
    struct request_header header;
    void *body;     /* The struct for header.key. It and its strings last as long as this does. */
    void *response; /* Likewise, set up by wire_init(). */
    struct arena arena; /* For all that the response points to: it is encoded later, elsewhere. */
    const char *client_host;
    const struct address *advertised; /* Where this client should be told to find this node. */

    /* For the handler's use while it holds the request. */
    struct list link;
    void *state;
    /* If set, called on the connection's loop when the connection closes before the reply. */
    void (*abandon)(struct request *request);
    /* If set, called just before the request is freed, answered or not. */
    void (*release)(struct request *request);

    /* The session's own. */
    struct session *session;
    struct shard *shard;
    struct list in_session;
    struct task task;
    int64_t arrived_us;
    size_t frame_bytes;
    bool answered;
    bool overlaps; /* Its effects are complete, so a Produce behind it may start. */
    enum {
        REPLY_SEND,
        REPLY_NOTHING,
        REPLY_HANG_UP
    } reply;
};

/* From any thread. The handler must not touch the request afterwards. */
void request_reply(struct request *request);
/* Calls `handler` with the request on the control loop, later. */
void request_move_to_control(struct request *request, void (*handler)(struct request *request));
/* Calls `handler` with the request on a read worker, where it may block. */
void request_move_to_worker(struct request *request, void (*handler)(struct request *request));
