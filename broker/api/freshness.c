/* The waits happen on the control loop. Those for a lease or a failover are rare and short, so a
 * timer looks at them, and runs only while there are any. Every bound is a multiple of the session
 * timeout, which sets the pace of all that they wait for. */
#include "broker/api/freshness.h"

#include "broker/cluster/catalog.h"
#include "broker/peer/peers.h"
#include "broker/quorum/quorum.h"

#include <stdlib.h>

enum {
    TICK_MS = 4,
    FIRST_LEASE_SESSIONS = 8, /* The other nodes may be starting too. */
};

struct lobby {
    struct broker *broker;
    struct list held; /* Of struct stay. */
    struct timer *timer;
};

/* Lies in its request's arena. */
struct stay {
    struct request *request;
    void (*handler)(struct request *request);
    bool on_control; /* That is where the handler is to run. */
    bool overview;
    int64_t patience_ms;
    struct quorum_wait latest;
    struct list link;
};

static void resume(struct stay *stay)
{
    if (stay->on_control)
        stay->handler(stay->request);
    else
        request_move_home(stay->request, stay->handler);
}

static void advance(struct stay *stay);

static void on_latest(struct quorum_wait *latest, bool reached)
{
    struct stay *stay = CONTAINER_OF(latest, struct stay, latest);
    stay->request->freshness = reached ? FRESHNESS_CONFIRMED : FRESHNESS_DOUBTED;
    if (stay->overview)
        advance(stay);
    else
        resume(stay);
}

static void ask_quorum(struct stay *stay)
{
    stay->latest.done = on_latest;
    quorum_await_latest(stay->request->broker->quorum, &stay->latest, stay->patience_ms);
}

/* A node that stays out of reach and yet listed is one that the controller can still hear. */
static bool failover_is_due(struct broker *broker, int64_t now_us)
{
    struct node_list *nodes = catalog_nodes(broker->catalog);
    bool due = false;
    for (size_t i = 0; i < nodes->count && !due; i++) {
        struct peer_status status = peers_status(broker->peers, nodes->items[i].id);
        due = nodes->items[i].live && status.state != PEER_UP &&
              now_us - status.since_us < (int64_t)broker->settings->session_ms * 1000;
    }
    node_list_release(nodes);
    return due;
}

static void hold(struct stay *stay)
{
    struct lobby *lobby = stay->request->broker->lobby;
    if (list_is_empty(&lobby->held))
        timer_start(lobby->timer, TICK_MS);
    list_push(&lobby->held, &stay->link);
}

static void advance(struct stay *stay)
{
    struct request *request = stay->request;
    struct broker *broker = request->broker;
    int64_t now_us = clock_now_us(broker->clock);
    int64_t waited_ms = (now_us - request->arrived_us) / 1000;
    int64_t session_ms = broker->settings->session_ms;
    if (!broker_has_lease(broker, now_us)) {
        bool starting = broker->lease_until_us == 0;
        if (waited_ms < (starting ? FIRST_LEASE_SESSIONS * session_ms : session_ms / 2)) {
            hold(stay);
        } else {
            request->reply = REPLY_HANG_UP;
            request_reply(request);
        }
    } else if (waited_ms < 2 * session_ms && failover_is_due(broker, now_us)) {
        hold(stay);
    } else if (request->freshness == FRESHNESS_UNASKED) {
        ask_quorum(stay);
    } else {
        resume(stay);
    }
}

static void on_tick(void *context)
{
    struct lobby *lobby = context;
    if (lobby->broker->halted)
        return;
    /* Those that are held again go to the back, behind this marker. */
    struct list marker;
    list_push(&lobby->held, &marker);
    for (struct list *link; (link = list_pop(&lobby->held)) != &marker;)
        advance(CONTAINER_OF(link, struct stay, link));
    if (!list_is_empty(&lobby->held))
        timer_start(lobby->timer, TICK_MS);
}

static void begin(struct request *request)
{
    struct stay *stay = request->stay;
    if (stay->overview)
        advance(stay);
    else
        ask_quorum(stay);
}

static void start(struct request *request, bool overview, int64_t patience_ms,
                  void (*handler)(struct request *request))
{
    struct stay *stay = request->stay = ARENA_NEW(&request->arena, struct stay, 1);
    *stay = (struct stay){.request = request,
                          .handler = handler,
                          .on_control = request->away,
                          .overview = overview,
                          .patience_ms = patience_ms};
    request_move_to_control(request, begin);
}

bool freshness_is_open(struct request *request)
{
    struct broker *broker = request->broker;
    if (request->freshness != FRESHNESS_UNASKED)
        return false;
    if (broker_is_alone(broker))
        request->freshness = FRESHNESS_CONFIRMED;
    else if (!broker_holds_lease(broker))
        request->freshness = FRESHNESS_DOUBTED;
    return request->freshness == FRESHNESS_UNASKED;
}

void request_catch_up(struct request *request, enum patience patience,
                      void (*handler)(struct request *request))
{
    int64_t session_ms = request->broker->settings->session_ms;
    start(request, false, patience == PATIENCE_LONG ? 2 * session_ms : session_ms / 4, handler);
}

bool await_latest(struct request *request, enum patience patience,
                  void (*handler)(struct request *request))
{
    bool open = freshness_is_open(request);
    if (open)
        request_catch_up(request, patience, handler);
    return !open;
}

bool await_overview(struct request *request, void (*handler)(struct request *request))
{
    if (request->freshness == FRESHNESS_UNASKED && broker_is_alone(request->broker))
        request->freshness = FRESHNESS_CONFIRMED;
    if (request->freshness != FRESHNESS_UNASKED)
        return true;
    start(request, true, request->broker->settings->session_ms, handler);
    return false;
}

struct lobby *lobby_new(struct broker *broker)
{
    struct lobby *lobby = NEW(struct lobby);
    lobby->broker = broker;
    list_init(&lobby->held);
    lobby->timer = timer_new(broker->control, on_tick, lobby);
    return lobby;
}

void lobby_free(struct lobby *lobby)
{
    if (lobby == NULL)
        return;
    timer_free(lobby->timer);
    free(lobby);
}
