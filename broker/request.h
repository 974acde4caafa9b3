/* A decoded request on its way to a reply.
 *
 * A handler fills in `response` and calls request_reply(), at once or later, exactly once. The
 * request stays alive until then even if its connection has closed. The connection starts no other
 * request meanwhile, so effects keep their order. Requests still unanswered at broker_free() are
 * freed there: whoever holds one just forgets it. */
#pragma once

#include "common/base/list.h"
#include "common/base/workers.h"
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
    /* For a handler whose place is CONTROLLER. If not 0, the controller's answer could not be had,
     * and the handler is called only to put this error into a reply of the right shape. */
    int16_t refusal;
    /* Whether this node knew of every earlier change to the cluster. See api/freshness.h. */
    enum {
        FRESHNESS_UNASKED,
        FRESHNESS_CONFIRMED,
        FRESHNESS_DOUBTED
    } freshness;

    /* For the handler's use while it holds the request. */
    struct list link;
    void *state;
    /* If set, called just before the request is freed, answered or not. */
    void (*release)(struct request *request);

    /* For handlers that stay on the connection's loop. */
    struct shard *shard;
    leat_bytes frame;
    /* If set, called when the handler should stop waiting: the connection has closed, the
     * node's lease has lapsed, `deadline_us` is up to a second past, or request_set_timer() has run
     * out. It must not reply before it returns. */
    void (*hurry)(struct request *request);
    int64_t deadline_us;
    bool overlaps; /* See request_overlap(). */
    enum {
        REPLY_SEND,
        REPLY_NOTHING,
        REPLY_HANG_UP
    } reply;

    /* For one from request_new_inner(): called with it once it is answered, on the control loop. */
    void (*deliver)(struct request *request, void *context);
    void *deliver_context;
    bool forwarded; /* By another node. */

    /* The session's own, and the dispatcher's. */
    struct session *session;
    struct stay *stay;
    struct txn_call *enrolment; /* See api/txn_enrol.h. */
    unsigned rewinds;
    struct list in_session;
    struct task task;
    struct job job;
    void (*next_handler)(struct request *request);
    void *kept_frame;
    int64_t arrived_us;
    unsigned holds; /* Its reply is being encoded, or is queued with bytes of the request's. */
    bool away;      /* It has left the connection's loop. */
    bool timed;
    bool answered;
};

/* On the control loop: a request that no connection of this node has sent. Copies both arguments.
 * Set `deliver`. The request is freed when that returns. */
struct request *request_new_inner(struct broker *broker, leat_bytes frame, leat_bytes client_host);

/* From any thread. The handler must not touch the request afterwards. */
void request_reply(struct request *request);
/* Each calls `handler` with the request, later: on the control loop, on a read worker, where it may
 * block, or back on the connection's loop. */
void request_move_to_control(struct request *request, void (*handler)(struct request *request));
void request_move_to_worker(struct request *request, void (*handler)(struct request *request));
void request_move_home(struct request *request, void (*handler)(struct request *request));

/* ---- On the connection's loop. ---- */

/* Calls `hurry` after the delay. For a request that does not overlap. */
void request_set_timer(struct request *request, int64_t delay_ms);
/* A Produce alone is decoded where it was received, so its body lasts only for the handler's first
 * call. This, within that call, keeps `frame`, which may move it. */
void request_keep_frame(struct request *request);
/* Says that a Produce has had all its effects, so that another may start before it is answered. */
void request_overlap(struct request *request);
