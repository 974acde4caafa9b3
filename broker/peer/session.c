/* An open session: its control lane, its heartbeats, and its end. */
#include "broker/peer/internal.h"

#include "common/base/error.h"
#include "common/net/connection.h"

#include <stdlib.h>

#define MAX_FRAME_BYTES ((size_t)128 << 20)
#define MAX_UNSENT_BYTES ((size_t)256 << 20)
/* An echo waits for a tick at either end. */
#define ECHO_SLACK_TICKS 2

bool peer_session_is_usable(const struct peer *peer)
{
    return peer->session.control != NULL && !peer->session.doomed;
}

void peer_session_doom(struct peer *peer, const char *reason)
{
    if (!peer_session_is_usable(peer))
        return;
    peer->session.doomed = true;
    peer_set_trouble(peer, reason);
    peers_queue_errands(peer->peers);
}

void peer_session_end(struct peer *peer, enum peer_state next)
{
    struct peers *peers = peer->peers;
    struct session_state ended = peer->session;
    peer->session = (struct session_state){0};
    connection_close(ended.control);
    /* If it ended because they no longer heard us, they get no second timeout. */
    peer->heard_tick = MIN(peer->heard_tick, ended.echo_advance_tick);
    if (next != PEER_DOWN)
        LOG_INFO(peers->broker->logger, "the session with node %d has ended: %s", peer->node,
                 peer->status.trouble);
    /* One that breaks as soon as it is made is not made again at full speed. */
    if (peers->ticks - ended.opened_tick > 1)
        peer->backoff_ms = 0;
    peer_dial_soon(peer);
    peer_enter_state(peer, next);
    for (size_t i = 0; i < peers->observers.count; i++) {
        const struct peer_observer *observer = &peers->observers.items[i];
        if (observer->closed != NULL)
            observer->closed(observer->context, &ended.shown);
    }
    peer_announce_change(peer);
}

static void reject_frame(struct peer *peer, const leat_error *cause)
{
    peer->peers->statistics.bad_frames++;
    complain(&peer->peers->complaints, "ending the session with node %d, which sent %s", peer->node,
             cause->message);
    peer_session_doom(peer, cause->message);
}

static bool on_frame(void *context, uint8_t *data, size_t size)
{
    struct peer *peer = context;
    struct peers *peers = peer->peers;
    if (peers->broker->halted || peer->session.doomed)
        return true;
    peer->heard_tick = peers->ticks;
    enum peer_type type = PEER_HELLO;
    leat_bytes body = {0};
    leat_error err;
    if (peer_frame_open(bytes_of(data, size), &type, &body, &err) != LEAT_OK ||
        peers_deliver(peers, peer->node, peer->session.shown.version, type, body, &err) != LEAT_OK)
        reject_frame(peer, &err);
    return true;
}

static void on_closed(void *context, const leat_error *reason)
{
    struct peer *peer = context;
    leat_error cause = *reason;
    if (reason->status == LEAT_END || reason->status == LEAT_NETWORK) {
        peer_session_doom(peer, reason->message);
    } else {
        error_wrap(&cause, "a damaged frame");
        reject_frame(peer, &cause);
    }
}

static const struct connection_handler control_events = {.frame = on_frame, .closed = on_closed};

bool peer_session_send(struct peer *peer, enum peer_type type, const struct wire_schema *schema,
                       const void *message)
{
    if (!peer_session_is_usable(peer))
        return false;
    struct connection *control = peer->session.control;
    if (connection_unsent_bytes(control) > MAX_UNSENT_BYTES) {
        peer_session_doom(peer, "it does not read what is sent to it");
        return false;
    }
    peer_message_write(connection_output(control), type, schema, peer->session.shown.version,
                       message);
    connection_flush(control);
    return true;
}

/* A node that joins knows one address, and must reach whichever node leads. */
static struct peer_place_array list_members(const struct peer *newcomer)
{
    const struct peers *peers = newcomer->peers;
    struct peer_place_array members = {mem_zalloc(peers->others.count, sizeof *members.items), 0};
    for (size_t i = 0; i < peers->others.count; i++) {
        const struct peer *each = peers->others.items[i];
        enum address_source source =
            peer_session_is_usable(each) ? ADDRESS_REPORTED : ADDRESS_EXPECTED;
        if (each != newcomer && each->addresses[ADDRESS_EXPECTED].host[0] != '\0')
            members.items[members.count++] = peer_place_of(each->node, &each->addresses[source]);
    }
    return members;
}

void peer_session_send_heartbeat(struct peer *peer)
{
    struct peer_heartbeat heartbeat = {.tick = peer->peers->ticks,
                                       .echo = peer->session.their_tick,
                                       .cluster_id = peer->peers->self.cluster_id};
    if (uuid_is_zero(peer->status.identity.cluster_id))
        heartbeat.members = list_members(peer);
    peer_session_send(peer, PEER_HEARTBEAT, &peer_heartbeat_schema, &heartbeat);
    free(heartbeat.members.items);
}

static void meet_members(struct peers *peers, struct peer_place_array members)
{
    for (size_t i = 0; i < members.count && peers->others.count < MAX_PEERS; i++) {
        const struct peer_place *place = &members.items[i];
        struct address address;
        if (place->node < 0 || place->node == peers->self.node ||
            peer_find(peers, place->node) != NULL ||
            !peer_address_of(place->host, place->port, &address))
            continue;
        struct peer *peer = peer_find_or_add(peers, place->node);
        peer_keep_awhile(peer);
        peer_learn_address(peer, ADDRESS_REPORTED, &address);
    }
}

static void learn_cluster(struct peer *peer, struct uuid cluster_id)
{
    struct peers *peers = peer->peers;
    if (!uuid_is_zero(peers->self.cluster_id) && !uuid_equal(peers->self.cluster_id, cluster_id)) {
        peer_session_doom(peer, "it has joined another cluster");
        return;
    }
    peer->status.identity.cluster_id = cluster_id;
    peer_announce_change(peer);
}

void peer_session_on_heartbeat(void *peers, int32_t node, void *message)
{
    const struct peer_heartbeat *heartbeat = message;
    struct peer *peer = peer_find(peers, node);
    struct session_state *session = &peer->session;
    session->their_tick = heartbeat->tick;
    if (heartbeat->echo > session->echo) {
        session->echo = heartbeat->echo;
        session->echo_advance_tick = peer->peers->ticks;
    }
    meet_members(peers, heartbeat->members);
    if (!uuid_equal(heartbeat->cluster_id, peer->status.identity.cluster_id))
        learn_cluster(peer, heartbeat->cluster_id);
}

void peer_session_tick(struct peer *peer)
{
    struct peers *peers = peer->peers;
    if (peers->ticks - peer->heard_tick > peers->session_ticks) {
        peer_set_trouble(peer, "it has been silent for broker.session.timeout.ms");
        peer_session_end(peer, PEER_DOWN);
    } else if (peers->ticks - peer->session.echo_advance_tick >
               peers->session_ticks + ECHO_SLACK_TICKS) {
        peer_set_trouble(peer, "it has not heard this node for broker.session.timeout.ms");
        peer_session_end(peer, PEER_DOWN);
    } else {
        peer_keep_awhile(peer);
        peer_session_send_heartbeat(peer);
    }
}

static void hand_out_lanes(struct peers *peers, const struct peer_session *shown,
                           struct lanes lanes)
{
    for (size_t i = 0; i < peers->observers.count; i++) {
        const struct peer_observer *observer = &peers->observers.items[i];
        if (observer->take_lanes != NULL) {
            observer->take_lanes(observer->context, shown, lanes.live, lanes.catch_up);
            return;
        }
    }
    peers_turn_away(peers, lanes.live);
    peers_turn_away(peers, lanes.catch_up);
}

void peer_session_open(struct peer *peer, const struct peer_session *shown, struct lanes lanes,
                       bool answered)
{
    struct peers *peers = peer->peers;
    struct session_state *session = &peer->session;
    if (peer_session_is_usable(peer))
        peer_set_trouble(peer, "it has made a new one");
    if (session->control != NULL)
        peer_session_end(peer, PEER_UNKNOWN);
    *session = (struct session_state){
        .control = connection_adopt(peers->broker->control, lanes.control, MAX_FRAME_BYTES,
                                    &control_events, peer),
        .shown = *shown,
        .opened_tick = peers->ticks,
        .echo_advance_tick = peers->ticks,
    };
    session->shown.number = ++peers->statistics.sessions;
    peer->heard_tick = peers->ticks;
    peer->status.identity = shown->identity;
    peer->status.trouble = NULL;
    peer->stray_until_tick = 0;
    peer_keep_awhile(peer);
    timer_stop(peer->dial);
    if (answered)
        peer_message_write(connection_output(session->control), PEER_HELLO, &peer_hello_schema, 0,
                           &(struct peer_hello){.step = STEP_READY});
    peer_session_send_heartbeat(peer);

    peer_enter_state(peer, PEER_UP);
    for (size_t i = 0; i < peers->observers.count; i++) {
        const struct peer_observer *observer = &peers->observers.items[i];
        if (observer->opened != NULL)
            observer->opened(observer->context, &session->shown);
    }
    hand_out_lanes(peers, &session->shown, lanes);
    peer_announce_change(peer);
}
