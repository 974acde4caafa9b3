/* The public calls, the peer port, and the tick. */
#include "broker/peer/internal.h"

#include "broker/settings/peer_addresses.h"
#include "common/base/error.h"
#include "common/net/connection.h"
#include "storage/store.h"

#include <stdlib.h>

int64_t peers_ticks_in(const struct peers *peers, int64_t ms)
{
    int64_t tick_ms = peers->broker->settings->heartbeat_ms;
    return (ms + tick_ms - 1) / tick_ms;
}

void peers_turn_away(struct peers *peers, socket_handle socket)
{
    static const struct stream_handler unused = {0};
    stream_close(loop_adopt(peers->broker->control, socket, &unused, NULL));
}

static void on_accepted(void *context, socket_handle socket)
{
    struct peers *peers = context;
    if (peers->started && !peers->broker->halted)
        handshake_accept(peers, socket);
    else
        peers_turn_away(peers, socket);
}

/* ---- Messages ---- */

void peers_handle(struct peers *peers, enum peer_type type, const struct wire_schema *schema,
                  peer_handler *handler, void *context)
{
    ASSERT(peers->handlers[type].handle == NULL);
    peers->handlers[type] = (struct message_handler){schema, handler, context};
}

leat_status peers_deliver(struct peers *peers, int32_t node, int16_t version, enum peer_type type,
                          leat_bytes body, leat_error *err)
{
    const struct message_handler *handler = &peers->handlers[type];
    if (handler->handle == NULL)
        return error_set(err, LEAT_CORRUPT, "a frame of unknown type %d", type);
    void *message = arena_zalloc(&peers->scratch, 1, handler->schema->size);
    leat_status status =
        peer_message_read(body, handler->schema, version, &peers->scratch, message, err);
    if (status == LEAT_OK)
        handler->handle(handler->context, node, message);
    else
        error_wrap(err, "a malformed frame");
    arena_reset(&peers->scratch);
    return status;
}

static void deliver_to_self(struct peers *peers)
{
    struct buffer frames = peers->to_self;
    peers->to_self = (struct buffer){0};
    for (size_t at = 0; at < frames.size;) {
        leat_bytes frame = bytes_of(frames.data + at + 4, load_u32(frames.data + at));
        at += 4 + frame.size;
        enum peer_type type = PEER_HELLO;
        leat_bytes body = {0};
        leat_error err;
        bool delivered =
            peer_frame_open(frame, &type, &body, &err) == LEAT_OK &&
            peers_deliver(peers, peers->self.node, PEER_VERSION_MAX, type, body, &err) == LEAT_OK;
        ASSERT(delivered);
    }
    buffer_free(&frames);
}

static void run_errands(struct task *task)
{
    struct peers *peers = CONTAINER_OF(task, struct peers, errands);
    peers->errands_queued = false;
    if (peers->broker->halted)
        return;
    for (size_t i = 0; i < peers->others.count; i++) {
        struct peer *peer = peers->others.items[i];
        if (peer->session.doomed)
            peer_session_end(peer, peer_is_kept(peer) ? PEER_UNKNOWN : PEER_DOWN);
    }
    deliver_to_self(peers);
}

void peers_queue_errands(struct peers *peers)
{
    if (peers->errands_queued || peers->broker->halted)
        return;
    peers->errands_queued = true;
    loop_post(peers->broker->control, &peers->errands);
}

bool peers_send(struct peers *peers, int32_t node, enum peer_type type,
                const struct wire_schema *schema, const void *message)
{
    if (peers->broker->halted)
        return false;
    if (node == peers->self.node) {
        peer_message_write(&peers->to_self, type, schema, PEER_VERSION_MAX, message);
        peers_queue_errands(peers);
        return true;
    }
    struct peer *peer = peer_find(peers, node);
    return peer != NULL && peer_session_send(peer, type, schema, message);
}

size_t peers_unsent_bytes(const struct peers *peers, int32_t node)
{
    const struct peer *peer = peer_find(peers, node);
    if (peer == NULL || peer->session.control == NULL)
        return 0;
    return connection_unsent_bytes(peer->session.control);
}

/* ---- Nodes ---- */

void peers_observe(struct peers *peers, const struct peer_observer *observer)
{
    *VECTOR_PUSH(&peers->observers) = *observer;
}

const struct peer_identity *peers_self(const struct peers *peers)
{
    return &peers->self;
}

struct peer_status peers_status(const struct peers *peers, int32_t node)
{
    if (node == peers->self.node)
        return (struct peer_status){PEER_UP, peers->self, peers->opened_us, NULL};
    const struct peer *peer = peer_find(peers, node);
    if (peer != NULL)
        return peer->status;
    bool too_soon = peers->listener != NULL && peers->ticks <= peers->session_ticks;
    return (struct peer_status){.state = too_soon ? PEER_UNKNOWN : PEER_DOWN,
                                .since_us = peers->opened_us,
                                .trouble = "its address is not known"};
}

bool peers_is_stray(const struct peers *peers, int32_t node)
{
    if (node == peers->self.node)
        return peers->ticks < peers->stray_until_tick;
    const struct peer *peer = peer_find(peers, node);
    return peer != NULL && peers->ticks < peer->stray_until_tick;
}

const char *peers_join_trouble(const struct peers *peers)
{
    return peers->seed == NULL || peers->statistics.sessions > 0 ? NULL
                                                                 : peers->seed->status.trouble;
}

struct peer_statistics peers_statistics(const struct peers *peers)
{
    return peers->statistics;
}

/* Callers may still hold an earlier list, so it is written in place, where it never moves. */
struct wire_int32s peers_list(struct peers *peers)
{
    struct wire_int32s list = {peers->listed, 0};
    for (size_t i = 0; i < peers->others.count && list.count < COUNT_OF(peers->listed); i++)
        if (peer_is_kept(peers->others.items[i]))
            list.items[list.count++] = peers->others.items[i]->node;
    return list;
}

static void expect(struct peers *peers, int32_t node, enum address_source source,
                   const struct address *address)
{
    if (node == peers->self.node)
        return;
    struct peer *peer = peer_find_or_add(peers, node);
    if (!peer_is_kept(peer))
        peer_dial_soon(peer);
    peer->expected = true;
    peer_learn_address(peer, source, address);
}

void peers_expect(struct peers *peers, int32_t node, const struct address *address)
{
    expect(peers, node, ADDRESS_EXPECTED, address);
}

void peers_forget(struct peers *peers, int32_t node)
{
    struct peer *peer = peer_find(peers, node);
    if (peer == NULL)
        return;
    peer->expected = false;
    peer->kept_until_tick = 0;
    peer->addresses[ADDRESS_EXPECTED] = (struct address){0};
    handshakes_drop(peers, peer);
    peer_session_doom(peer, "it is no longer a member");
}

void peers_break(struct peers *peers, int32_t node, uint64_t session, const char *reason)
{
    struct peer *peer = peer_find(peers, node);
    if (peer != NULL && peer->session.shown.number == session)
        peer_session_doom(peer, reason);
}

void peers_cluster_adopted(struct peers *peers)
{
    peers->self.cluster_id = store_cluster_id(peers->broker->store);
    handshakes_drop(peers, NULL); /* They were judged without it. */
    for (size_t i = 0; i < peers->others.count; i++) {
        struct peer *peer = peers->others.items[i];
        struct uuid theirs = peer->status.identity.cluster_id;
        if (!uuid_is_zero(theirs) && !uuid_equal(theirs, peers->self.cluster_id))
            peer_session_doom(peer, "it belongs to another cluster");
        else if (peer_session_is_usable(peer))
            peer_session_send_heartbeat(peer);
    }
}

/* ---- Time ---- */

static void drop_unkept(struct peers *peers)
{
    size_t kept = 0;
    for (size_t i = 0; i < peers->others.count; i++) {
        struct peer *peer = peers->others.items[i];
        if (peer_is_kept(peer) || peer->session.control != NULL) {
            peers->others.items[kept++] = peer;
        } else {
            handshakes_drop(peers, peer);
            peer_free(peer);
        }
    }
    peers->others.count = kept;
}

static void on_tick(void *context)
{
    struct peers *peers = context;
    if (peers->broker->halted)
        return;
    peers->ticks++;
    timer_start(peers->tick, peers->broker->settings->heartbeat_ms);
    handshakes_tick(peers);
    for (size_t i = 0; i < peers->others.count; i++) {
        struct peer *peer = peers->others.items[i];
        if (peer_session_is_usable(peer)) {
            peer_session_tick(peer);
        } else if (peer->status.state == PEER_UNKNOWN &&
                   peers->ticks - peer->heard_tick > peers->session_ticks) {
            if (peer->status.trouble == NULL)
                peer_set_trouble(peer, "it does not answer");
            peer_set_state(peer, PEER_DOWN);
        }
    }
    drop_unkept(peers);
}

/* ---- Opening and closing ---- */

/* The host stays empty if only a connection can tell it. */
static struct address choose_own_address(const struct settings *settings, uint16_t bound_port)
{
    const struct founder *own = founder_find(settings, settings->node_id);
    if (own != NULL)
        return own->address;
    struct address address = settings->peer_listen;
    if (address_is_any(&address))
        address = settings->advertise;
    address.port = bound_port;
    return address;
}

static leat_status bind_port(struct peers *peers, leat_error *err)
{
    struct broker *broker = peers->broker;
    const struct address *wanted = &broker->settings->peer_listen;
    leat_error cause;
    if (loop_listen(broker->control, wanted, on_accepted, peers, &peers->listener, &cause) !=
        LEAT_OK)
        return error_set(err, cause.status,
                         "cannot open the peer port (--peer-listen chooses another): %s",
                         cause.message);
    peers->self.address = choose_own_address(broker->settings, peers->listener->address.port);
    if (peers->self.address.port != peers->listener->address.port)
        LOG_WARNING(broker->logger,
                    "--peers says that this node is at %s, but its peer port is %s: unless the one "
                    "is forwarded to the other, give --peer-listen",
                    address_format(&peers->self.address).text,
                    address_format(&peers->listener->address).text);
    peers->tick = timer_new(broker->control, on_tick, peers);
    return LEAT_OK;
}

leat_status peers_open(struct broker *broker, struct peers **opened, leat_error *err)
{
    const struct settings *settings = broker->settings;
    struct peers *peers = *opened = NEW(struct peers);
    peers->broker = broker;
    peers->opened_us = clock_now_us(broker->clock);
    peers->self = (struct peer_identity){.node = settings->node_id,
                                         .incarnation = clock_random(broker->clock) >> 1 | 1,
                                         .folder_id = store_folder_id(broker->store),
                                         .cluster_id = store_cluster_id(broker->store),
                                         .version = PEER_VERSION_MAX};
    peers->session_ticks = peers_ticks_in(peers, settings->session_ms);
    peers->errands.run = run_errands;
    peers->complaints = (struct complaints){.logger = broker->logger, .clock = broker->clock};
    list_init(&peers->handshakes);
    peers_handle(peers, PEER_HEARTBEAT, &peer_heartbeat_schema, peer_session_on_heartbeat, peers);
    for (size_t i = 0; i < settings->founder_count; i++)
        expect(peers, settings->founders[i].node, ADDRESS_LISTED, &settings->founders[i].address);
    if (settings->join.host[0] != '\0') {
        peers->seed = peer_new(peers, UNKNOWN_NODE);
        peers->seed->expected = true;
        peer_learn_address(peers->seed, ADDRESS_LISTED, &settings->join);
    }
    return settings->peer_listen.host[0] == '\0' ? LEAT_OK : bind_port(peers, err);
}

struct address peers_port(const struct peers *peers)
{
    return peers->listener == NULL ? (struct address){0} : peers->listener->address;
}

void peers_start(struct peers *peers)
{
    peers->started = true;
    if (peers->listener == NULL)
        return;
    timer_start(peers->tick, peers->broker->settings->heartbeat_ms);
    for (size_t i = 0; i < peers->others.count; i++)
        peer_dial_soon(peers->others.items[i]);
    if (peers->seed != NULL)
        peer_dial_soon(peers->seed);
}

void peers_free(struct peers *peers)
{
    if (peers == NULL)
        return;
    handshakes_drop(peers, NULL);
    for (size_t i = 0; i < peers->others.count; i++) {
        connection_close(peers->others.items[i]->session.control);
        peer_free(peers->others.items[i]);
    }
    peer_free(peers->seed);
    listener_close(peers->listener);
    timer_free(peers->tick);
    buffer_free(&peers->to_self);
    arena_free(&peers->scratch);
    free((void *)peers->others.items);
    free(peers->observers.items);
    free(peers);
}
