/* From one socket to a session's three lanes:
 *
 *     dialler                                  answerer
 *     OFFER, on the control lane          ->
 *                                         <-   ANSWER, with a token or a refusal
 *     the token on each of two new lanes  ->   (or an OBJECTION)
 *                                         <-   READY
 *
 * Both nodes dial, so two handshakes may cross. That is settled at one point: when the lanes have
 * arrived, a node whose own dial has got as far keeps that one if it has the lower id. A session
 * that opens drops every other handshake with its node. */
#include "broker/peer/internal.h"

#include "common/base/error.h"

#include <stdlib.h>

#define MAX_UNFINISHED 128
#define LEAST_STEP_MS 1000
#define LOOKUP_MS 60000

enum stage {
    DIALLING,
    AWAITING_ANSWER,
    AWAITING_READY,
    AWAITING_OFFER,
    AWAITING_LANES,
    PARTING, /* We have refused, and wait for them to hang up, so that they get the reason. */
};

struct handshake {
    struct peers *peers;
    struct list link;
    enum stage stage;
    int64_t stage_tick;
    int64_t lookup_end_tick; /* A look-up that takes longer counts as no answer. */
    struct peer *dialled;    /* NULL if they called. */
    enum address_source source;
    struct address remote;
    struct peer_session session; /* The node is UNKNOWN_NODE until their greeting is accepted. */
    int64_t token;
    struct greeter *control;
    struct greeter *live;
    struct greeter *catch_up;
};

static const struct greeter_handler greeter_events;

static struct handshake *handshake_at(struct list *link)
{
    return CONTAINER_OF(link, struct handshake, link);
}

static void enter(struct handshake *handshake, enum stage stage)
{
    handshake->stage = stage;
    handshake->stage_tick = handshake->peers->ticks;
}

static struct handshake *handshake_new(struct peers *peers, enum stage stage)
{
    struct handshake *handshake = NEW(struct handshake);
    handshake->peers = peers;
    handshake->session.identity.node = UNKNOWN_NODE;
    enter(handshake, stage);
    list_push(&peers->handshakes, &handshake->link);
    return handshake;
}

static void drop(struct handshake *handshake)
{
    greeter_close(handshake->control);
    greeter_close(handshake->live);
    greeter_close(handshake->catch_up);
    list_remove(&handshake->link);
    free(handshake);
}

static bool is_with(const struct handshake *handshake, const struct peer *peer)
{
    return handshake->dialled == peer ||
           (peer->node != UNKNOWN_NODE && handshake->session.identity.node == peer->node);
}

void handshakes_drop(struct peers *peers, const struct peer *peer)
{
    LIST_EACH (link, &peers->handshakes)
        if (peer == NULL || is_with(handshake_at(link), peer))
            drop(handshake_at(link));
}

/* The node is not down if it is our dial that gave way to one of its own. */
static void note_failure(struct peer *peer, const char *trouble, bool is_down)
{
    if (peer == NULL || peer->session.control != NULL)
        return;
    LIST_EACH (link, &peer->peers->handshakes)
        if (handshake_at(link)->stage == AWAITING_LANES && is_with(handshake_at(link), peer))
            return;
    peer_set_trouble(peer, trouble);
    if (is_down)
        peer_set_state(peer, PEER_DOWN);
}

static void on_failed(void *context, const leat_error *reason)
{
    struct handshake *handshake = context;
    struct peers *peers = handshake->peers;
    struct peer *dialled = handshake->dialled;
    leat_error trouble = *reason;
    if (handshake->stage == AWAITING_ANSWER && reason->status == LEAT_END)
        error_set(&trouble, LEAT_END, "%s hung up without a greeting: is that a node's peer port?",
                  address_format(&handshake->remote).text);
    else if (dialled != NULL && handshake->stage != DIALLING)
        error_wrap(&trouble, "greet %s", address_format(&handshake->remote).text);
    peers->statistics.bad_frames += reason->status == LEAT_CORRUPT;
    if (dialled == NULL && reason->status == LEAT_CORRUPT)
        complain(&peers->complaints, "closed a connection from %s to the peer port: %s",
                 handshake->remote.host, reason->message);
    else if (dialled != NULL && dialled == peers->seed)
        complain(&peers->complaints, "%s: %s",
                 uuid_is_zero(peers->self.cluster_id)
                     ? "waiting to join"
                     : "this node reaches no other, not even at its --join address",
                 trouble.message);
    drop(handshake);
    note_failure(dialled, trouble.message, true);
}

static void fail(struct handshake *handshake, leat_status status, const char *reason)
{
    leat_error err;
    error_set(&err, status, "%s", reason);
    on_failed(handshake, &err);
}

static void open_session(struct handshake *handshake)
{
    struct peers *peers = handshake->peers;
    struct peer_session session = handshake->session;
    struct peer *peer = peer_find_or_add(peers, session.identity.node);
    bool answered = handshake->dialled == NULL;
    if (peers->self.address.host[0] == '\0') {
        struct address local = greeter_local_address(handshake->control);
        memcpy(peers->self.address.host, local.host, sizeof local.host);
    }
    peer->addresses[ADDRESS_REPORTED] = session.identity.address;
    peer->next_address = handshake->dialled == peer ? handshake->source : ADDRESS_REPORTED;
    struct lanes lanes = {.control = greeter_detach(handshake->control)};
    lanes.live = greeter_detach(handshake->live);
    lanes.catch_up = greeter_detach(handshake->catch_up);
    handshake->control = handshake->live = handshake->catch_up = NULL;
    handshakes_drop(peers, peer);
    peer_session_open(peer, &session, lanes, answered);
}

/* ---- The dialler ---- */

void handshake_dial(struct peer *peer, enum address_source source)
{
    struct handshake *handshake = handshake_new(peer->peers, DIALLING);
    handshake->dialled = peer;
    handshake->source = source;
    handshake->lookup_end_tick = peer->peers->ticks + peers_ticks_in(peer->peers, LOOKUP_MS);
    handshake->remote = peer->addresses[source];
    handshake->control =
        greeter_dial(peer->peers->broker->control, &handshake->remote, &greeter_events, handshake);
}

static bool is_looking_up(const struct handshake *handshake)
{
    return handshake->stage == DIALLING &&
           greeter_local_address(handshake->control).host[0] == '\0';
}

bool handshake_is_promising(const struct peer *peer)
{
    LIST_EACH (link, &peer->peers->handshakes) {
        const struct handshake *each = handshake_at(link);
        if (each->dialled == peer && (each->stage != DIALLING || is_looking_up(each)))
            return true;
    }
    return false;
}

static void offer(struct handshake *handshake)
{
    LIST_EACH (link, &handshake->peers->handshakes)
        if (handshake_at(link) != handshake && handshake_at(link)->dialled == handshake->dialled)
            drop(handshake_at(link));
    struct arena arena = {0};
    struct address local = greeter_local_address(handshake->control);
    struct peer_hello ours =
        verdict_introduce(handshake->peers, handshake->dialled, &local, &arena);
    ours.step = STEP_OFFER;
    greeter_send(handshake->control, &ours);
    greeter_listen(handshake->control);
    enter(handshake, AWAITING_ANSWER);
    arena_free(&arena);
}

static void on_connected(void *context, struct greeter *greeter)
{
    struct handshake *handshake = context;
    if (greeter == handshake->control) {
        offer(handshake);
        return;
    }
    int8_t step = greeter == handshake->live ? STEP_LIVE_LANE : STEP_CATCH_UP_LANE;
    greeter_send(greeter, &(struct peer_hello){.step = step, .token = handshake->token});
    enter(handshake, AWAITING_READY);
}

/* To the very address that answered: the name may stand for several nodes. */
static void dial_lanes(struct handshake *handshake, int64_t token)
{
    struct loop *loop = handshake->peers->broker->control;
    struct address address = greeter_remote_address(handshake->control);
    if (address.host[0] == '\0' || strchr(handshake->remote.host, '%') != NULL)
        address = handshake->remote;
    handshake->token = token;
    handshake->live = greeter_dial(loop, &address, &greeter_events, handshake);
    handshake->catch_up = greeter_dial(loop, &address, &greeter_events, handshake);
    greeter_listen(handshake->control);
    enter(handshake, AWAITING_READY);
}

static void part(struct handshake *handshake, const struct peer_hello *refusal)
{
    greeter_send(handshake->control, refusal);
    greeter_listen(handshake->control);
    handshake->dialled = NULL;
    enter(handshake, PARTING);
}

static void settle_refusal(struct handshake *handshake, struct peer_hello *ours,
                           const struct peer_hello *theirs, const struct peer_identity *identity)
{
    struct peers *peers = handshake->peers;
    struct peer *dialled = handshake->dialled;
    bool ours_counts = ours->refusal >= theirs->refusal;
    leat_error trouble;
    error_set(&trouble, LEAT_REFUSED, "%.*s", BYTES_ARG((ours_counts ? ours : theirs)->reason));
    ours->step = STEP_OBJECTION;
    if (ours->refusal != REFUSAL_NONE)
        part(handshake, ours);
    else
        drop(handshake);
    if (ours->refusal > theirs->refusal)
        verdict_announce(peers, ours, identity);
    else
        verdict_suffer(peers, theirs, dialled, ours->refusal != REFUSAL_BANNED);
    /* If it only asks us to wait, it is evidently there. */
    note_failure(dialled, trouble.message,
                 ours->refusal != REFUSAL_NONE || theirs->refusal != REFUSAL_NOT_YET);
}

static void take_answer(struct handshake *handshake, struct peer_hello *ours,
                        const struct peer_hello *theirs, const struct peer_session *session)
{
    struct peer *found = peer_find(handshake->peers, theirs->node);
    int32_t wanted = handshake->dialled->node;
    if (ours->refusal != REFUSAL_NONE || theirs->refusal != REFUSAL_NONE) {
        settle_refusal(handshake, ours, theirs, &session->identity);
    } else if (wanted != UNKNOWN_NODE && wanted != theirs->node) {
        leat_error err;
        error_set(&err, LEAT_NETWORK, "node %d answers there", theirs->node);
        on_failed(handshake, &err);
    } else if (found != NULL && peer_session_is_usable(found)) {
        drop(handshake);
    } else {
        handshake->session = *session;
        dial_lanes(handshake, theirs->token);
    }
}

/* ---- The answerer ---- */

/* Those that have said nothing go first, so that idle connections cannot keep a node out. */
static void make_room(struct peers *peers)
{
    size_t count = 0;
    struct handshake *victim = NULL;
    LIST_EACH (link, &peers->handshakes) {
        struct handshake *each = handshake_at(link);
        if (each->dialled != NULL)
            continue;
        count++;
        if (victim == NULL || (victim->stage == AWAITING_LANES && each->stage != AWAITING_LANES))
            victim = each;
    }
    if (count >= MAX_UNFINISHED)
        drop(victim);
}

void handshake_accept(struct peers *peers, socket_handle socket)
{
    make_room(peers);
    struct handshake *handshake = handshake_new(peers, AWAITING_OFFER);
    handshake->control = greeter_adopt(peers->broker->control, socket, &greeter_events, handshake);
    handshake->remote = greeter_remote_address(handshake->control);
    greeter_listen(handshake->control);
}

static void answer(struct handshake *handshake, struct peer_hello *ours,
                   const struct peer_session *session)
{
    ours->step = STEP_ANSWER;
    if (ours->refusal != REFUSAL_NONE) {
        verdict_announce(handshake->peers, ours, &session->identity);
        part(handshake, ours);
        return;
    }
    handshake->session = *session;
    ours->token = handshake->token = (int64_t)clock_random(handshake->peers->broker->clock);
    greeter_send(handshake->control, ours);
    greeter_listen(handshake->control);
    enter(handshake, AWAITING_LANES);
}

static bool yields_to_own_dial(const struct handshake *handshake)
{
    const struct peer_identity *theirs = &handshake->session.identity;
    LIST_EACH (link, &handshake->peers->handshakes) {
        const struct handshake *each = handshake_at(link);
        if (each->stage == AWAITING_READY &&
            each->session.identity.incarnation == theirs->incarnation)
            return handshake->peers->self.node < theirs->node;
    }
    return false;
}

static void take_lane(struct handshake *arrival, const struct peer_hello *hello)
{
    struct handshake *owner = NULL;
    LIST_EACH (link, &arrival->peers->handshakes)
        if (handshake_at(link)->stage == AWAITING_LANES &&
            handshake_at(link)->token == hello->token)
            owner = handshake_at(link);
    if (owner != NULL) {
        struct greeter **lane = hello->step == STEP_LIVE_LANE ? &owner->live : &owner->catch_up;
        greeter_close(*lane);
        *lane = arrival->control;
        arrival->control = NULL;
    }
    drop(arrival);
    if (owner == NULL || owner->live == NULL || owner->catch_up == NULL)
        return;
    if (yields_to_own_dial(owner))
        drop(owner);
    else
        open_session(owner);
}

/* ---- Both ---- */

static void weigh(struct handshake *handshake, const struct peer_hello *theirs)
{
    struct peer_session session;
    leat_error reason;
    if (verdict_identify(theirs, &session, &reason) != LEAT_OK) {
        on_failed(handshake, &reason);
        return;
    }
    struct arena arena = {0};
    struct address local = greeter_local_address(handshake->control);
    struct peer_hello ours =
        verdict_introduce(handshake->peers, handshake->dialled, &local, &arena);
    verdict_reach(handshake->peers, theirs, &session.identity, &ours, &reason);
    if (handshake->dialled == NULL)
        answer(handshake, &ours, &session);
    else
        take_answer(handshake, &ours, theirs, &session);
    arena_free(&arena);
}

static void on_heard(void *context, const struct peer_hello *hello)
{
    struct handshake *handshake = context;
    enum stage stage = handshake->stage;
    int8_t step = hello->step;
    if ((stage == AWAITING_OFFER && step == STEP_OFFER) ||
        (stage == AWAITING_ANSWER && step == STEP_ANSWER)) {
        weigh(handshake, hello);
    } else if (stage == AWAITING_OFFER && (step == STEP_LIVE_LANE || step == STEP_CATCH_UP_LANE)) {
        take_lane(handshake, hello);
    } else if (stage == AWAITING_READY && step == STEP_READY &&
               greeter_is_connected(handshake->live) && greeter_is_connected(handshake->catch_up)) {
        open_session(handshake);
    } else if ((stage == AWAITING_LANES || stage == PARTING) && step == STEP_OBJECTION) {
        if (stage == AWAITING_LANES)
            verdict_suffer(handshake->peers, hello, NULL, true);
        drop(handshake);
    } else {
        fail(handshake, LEAT_CORRUPT, "a greeting came out of turn");
    }
}

static const struct greeter_handler greeter_events = {on_connected, on_heard, on_failed};

static struct handshake *find_overdue(struct peers *peers)
{
    int64_t step_ticks = MAX(peers->session_ticks, peers_ticks_in(peers, LEAST_STEP_MS));
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): drop() unlinks what it frees. */
    LIST_EACH (link, &peers->handshakes) {
        struct handshake *each = handshake_at(link);
        /* A slow look-up must not use up the time that the connection has. */
        if (is_looking_up(each) && peers->ticks < each->lookup_end_tick)
            each->stage_tick = peers->ticks;
        if (peers->ticks - each->stage_tick > step_ticks)
            return each;
    }
    return NULL;
}

/* A failure reaches observers, who may drop any handshake. So the search starts afresh each time.
 */
void handshakes_tick(struct peers *peers)
{
    for (struct handshake *overdue; (overdue = find_overdue(peers)) != NULL;) {
        leat_error err;
        if (overdue->stage == DIALLING)
            error_set(&err, LEAT_TIMEOUT, "connect to %s: no answer",
                      address_format(&overdue->remote).text);
        else
            error_set(&err, LEAT_TIMEOUT, "no answer");
        on_failed(overdue, &err);
    }
}
