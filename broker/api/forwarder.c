/* The sending end of forwarding. A timer runs only while a request is held, and looks for a
 * controller and for deadlines. */
#include "broker/api/forwarding.h"

#include "broker/api/dispatch.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define STRUCT WIRE_DEFINE
#include "broker/api/messages.def"
#undef STRUCT

enum {
    TICK_MS = 10,
    MIN_TIMEOUT_MS = 1000,
    USUAL_TIMEOUT_MS = 15000, /* For a request that names none. */
    MAX_TIMEOUT_MS = 60000,
    MAX_HELD = 1024,
    MAX_REROUTES = 3,
};

#define MAX_HELD_BYTES ((size_t)64 << 20)
#define MAX_DECODED_REPLY_BYTES ((size_t)64 << 20)
/* Heartbeats share the lane, so requests do not queue up in front of them. */
#define MAX_UNSENT_BYTES ((size_t)1 << 20)

/* A request on its way. Lies in that request's arena. */
struct errand {
    struct list link;
    struct request *request;
    int64_t deadline_us;
    int64_t id;
    int32_t node; /* Where it was last sent. */
    struct quorum_wait applied;
};

bool forward_load_add(struct forward_load *load, leat_bytes frame)
{
    if (frame.size > FORWARD_MAX_MESSAGE_BYTES || load->count == MAX_HELD ||
        load->bytes + frame.size > MAX_HELD_BYTES)
        return false;
    load->count++;
    load->bytes += frame.size;
    return true;
}

void forward_load_remove(struct forward_load *load, leat_bytes frame)
{
    load->count--;
    load->bytes -= frame.size;
}

static int64_t timeout_ms_of(const struct request *request)
{
    const struct wire_schema *schema = api_find(request->header.key)->request;
    int32_t timeout_ms = 0;
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct wire_field *field = &schema->fields[i];
        if (field->type == WIRE_INT32 && strcmp(field->name, "timeout_ms") == 0)
            memcpy(&timeout_ms, (const char *)request->body + field->offset, sizeof timeout_ms);
    }
    return timeout_ms <= 0 ? USUAL_TIMEOUT_MS
                           : MIN(MAX(timeout_ms, MIN_TIMEOUT_MS), MAX_TIMEOUT_MS);
}

static void serve_here(struct request *request, int16_t refusal)
{
    request->refusal = refusal;
    request_serve(request);
}

static struct request *end_errand(struct errand *errand)
{
    struct request *request = errand->request;
    list_remove(&errand->link);
    forward_load_remove(&request->broker->forwarder->errands, request->frame);
    return request;
}

static void keep_ticking(struct forwarder *forwarder)
{
    if (forwarder->ticking ||
        (list_is_empty(&forwarder->unsent) && list_is_empty(&forwarder->sent)))
        return;
    forwarder->ticking = true;
    timer_start(forwarder->timer, TICK_MS);
}

static bool try_to_send(struct forwarder *forwarder, struct errand *errand, int32_t node)
{
    struct broker *broker = forwarder->broker;
    if (node < 0 || node == broker->settings->node_id ||
        peers_status(broker->peers, node).state != PEER_UP ||
        peers_unsent_bytes(broker->peers, node) > MAX_UNSENT_BYTES)
        return false;
    errand->id = (int64_t)forwarder->next_id++;
    errand->node = node;
    struct forwarded_request message = {errand->id, leat_str(errand->request->client_host),
                                        errand->request->frame};
    return peers_send(broker->peers, node, PEER_FORWARD, &forwarded_request_schema, &message);
}

static void attempt(struct forwarder *forwarder, struct errand *errand)
{
    struct quorum_status status = quorum_status(forwarder->broker->quorum);
    if (status.deciding)
        serve_here(end_errand(errand), KAFKA_NONE);
    else if (clock_now_us(forwarder->broker->clock) >= errand->deadline_us)
        serve_here(end_errand(errand), KAFKA_NOT_CONTROLLER);
    else if (try_to_send(forwarder, errand, status.leader))
        list_push(&forwarder->sent, &errand->link);
    else
        list_push(&forwarder->unsent, &errand->link);
}

static void on_tick(void *context)
{
    struct forwarder *forwarder = context;
    if (forwarder->broker->halted)
        return;
    int64_t now_us = clock_now_us(forwarder->broker->clock);
    LIST_EACH (link, &forwarder->sent) {
        struct errand *errand = CONTAINER_OF(link, struct errand, link);
        if (now_us >= errand->deadline_us)
            serve_here(end_errand(errand), KAFKA_REQUEST_TIMED_OUT);
    }
    /* Those that find no controller go to the back, behind this marker. */
    struct list marker;
    list_push(&forwarder->unsent, &marker);
    for (struct list *link; (link = list_pop(&forwarder->unsent)) != &marker;)
        attempt(forwarder, CONTAINER_OF(link, struct errand, link));
    forwarder->ticking = false;
    keep_ticking(forwarder);
}

/* NULL if there was no room, and the request has been refused. */
static struct errand *start_errand(struct request *request)
{
    if (!forward_load_add(&request->broker->forwarder->errands, request->frame)) {
        serve_here(request, KAFKA_NOT_CONTROLLER);
        return NULL;
    }
    struct errand *errand = ARENA_NEW(&request->arena, struct errand, 1);
    errand->request = request;
    errand->deadline_us = request->arrived_us + timeout_ms_of(request) * 1000;
    return errand;
}

void forwarder_route(struct request *request)
{
    struct forwarder *forwarder = request->broker->forwarder;
    if (quorum_status(request->broker->quorum).deciding) {
        request_serve(request);
        return;
    }
    struct errand *errand = start_errand(request);
    if (errand != NULL)
        attempt(forwarder, errand);
    keep_ticking(forwarder);
}

void forwarder_reroute(struct request *request)
{
    struct forwarder *forwarder = request->broker->forwarder;
    if (request->forwarded) {
        request->refusal = KAFKA_NOT_CONTROLLER;
        request->reply = REPLY_NOTHING;
        request_reply(request);
        return;
    }
    request_rewind(request);
    if (request->rewinds > MAX_REROUTES) {
        serve_here(request, KAFKA_NOT_CONTROLLER);
        return;
    }
    struct errand *errand = start_errand(request);
    if (errand != NULL)
        list_push(&forwarder->unsent, &errand->link);
    keep_ticking(forwarder);
}

/* The change is made, whether or not this node has caught up with it in time. */
static void on_applied(struct quorum_wait *wait, bool reached)
{
    (void)reached;
    request_reply(end_errand(CONTAINER_OF(wait, struct errand, applied)));
}

static bool take_response(struct request *request, leat_bytes body)
{
    const struct api *api = api_find(request->header.key);
    struct reader in = reader_of(arena_copy(&request->arena, body));
    leat_error err;
    if (wire_decode(api->response, api_format(api, request->header.version), &in, &request->arena,
                    MAX_DECODED_REPLY_BYTES, request->response, &err) == LEAT_OK)
        return true;
    LOG_WARNING(request->broker->logger, "cannot read the controller's answer to %s: %s", api->name,
                err.message);
    wire_init(api->response, request->response);
    return false;
}

static struct errand *find_sent(struct forwarder *forwarder, int32_t node, int64_t id)
{
    LIST_EACH (link, &forwarder->sent) {
        struct errand *errand = CONTAINER_OF(link, struct errand, link);
        if (errand->id == id && errand->node == node)
            return errand;
    }
    return NULL;
}

static void on_reply(void *context, int32_t node, void *message)
{
    struct forwarder *forwarder = context;
    const struct forwarded_reply *reply = message;
    struct errand *errand = find_sent(forwarder, node, reply->id);
    if (errand == NULL)
        return;
    list_remove(&errand->link);
    if (reply->error == KAFKA_NOT_CONTROLLER) {
        list_push(&forwarder->unsent, &errand->link);
    } else if (reply->error != KAFKA_NONE) {
        serve_here(end_errand(errand), reply->error);
    } else if (!take_response(errand->request, reply->body)) {
        serve_here(end_errand(errand), KAFKA_REQUEST_TIMED_OUT);
    } else {
        int64_t left_ms = (errand->deadline_us - clock_now_us(forwarder->broker->clock)) / 1000;
        errand->applied.done = on_applied;
        quorum_await_index(forwarder->broker->quorum, &errand->applied, reply->applied_index,
                           MAX(left_ms, 1));
    }
}

static void on_closed(void *context, const struct peer_session *session)
{
    struct forwarder *forwarder = context;
    if (forwarder->broker->halted)
        return;
    LIST_EACH (link, &forwarder->sent) {
        struct errand *errand = CONTAINER_OF(link, struct errand, link);
        if (errand->node == session->identity.node)
            serve_here(end_errand(errand), KAFKA_REQUEST_TIMED_OUT);
    }
}

struct forwarder *forwarder_new(struct broker *broker)
{
    struct forwarder *forwarder = NEW(struct forwarder);
    forwarder->broker = broker;
    list_init(&forwarder->unsent);
    list_init(&forwarder->sent);
    forwarder->timer = timer_new(broker->control, on_tick, forwarder);
    /* So that an answer meant for an earlier run of this node matches nothing. */
    forwarder->next_id = peers_self(broker->peers)->incarnation;
    peers_handle(broker->peers, PEER_FORWARD, &forwarded_request_schema, guest_arrive, forwarder);
    peers_handle(broker->peers, PEER_FORWARD_REPLY, &forwarded_reply_schema, on_reply, forwarder);
    peers_observe(broker->peers,
                  &(struct peer_observer){.context = forwarder, .closed = on_closed});
    return forwarder;
}

void forwarder_free(struct forwarder *forwarder)
{
    if (forwarder == NULL)
        return;
    timer_free(forwarder->timer);
    free(forwarder);
}
