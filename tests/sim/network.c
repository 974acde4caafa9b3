/* Fake sockets. A write goes straight into the peer's buffer, and becomes readable there as its
 * `arrival` action lets it through. The end of the stream, or a reset, arrives the same way. */
#include "common/base/error.h"
#include "tests/sim/loop_internal.h"

#include <stdio.h>
#include <stdlib.h>

#define FIRST_FREE_PORT 32768
/* An attempt to connect that gets no answer is repeated, as a kernel would. */
#define REDIAL_US 250000

struct socket {
    struct stream stream; /* Its loop is NULL until it is adopted. */
    struct list link;     /* In the network's sockets. */
    struct host *host;
    struct host *peer_host;
    struct socket *peer; /* NULL before connecting, and once the peer has closed. */
    struct address local;
    struct address remote;
    const struct stream_handler *handler;
    void *context;
    bool connected;
    bool wants_read;
    bool wants_write;
    struct action dial;
    struct watcher on_dialled;
    struct watcher on_readable;
    struct watcher on_writable;

    struct action arrival;
    struct buffer inbound;
    size_t capacity;
    size_t consumed;
    size_t arrived;
    leat_status coming_end; /* LEAT_END or LEAT_NETWORK, on its way behind the bytes. */
    leat_status end;
};

struct sim_listener {
    struct listener listener;
    struct list link;
    struct watcher on_acceptable;
    loop_accepted *accepted;
    void *context;
    VECTOR(struct socket *) backlog;
};

static struct socket *socket_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct socket, stream);
}

static struct schedule *schedule_of(const struct socket *socket)
{
    return socket->host->network->schedule;
}

/* All of it, or now and then a part; short parts are as likely as long ones. */
static size_t perhaps_split(struct network *network, size_t size)
{
    struct rng *rng = &network->schedule->rng;
    if (size < 2 || !chance(rng, network->faults.split_odds))
        return size;
    network->counts.splits++;
    return 1 + rng_below(rng, rng_one_in(rng, 2) ? MIN(size - 1, 8) : size - 1);
}

static size_t room_in(const struct socket *socket)
{
    return socket->capacity - (socket->inbound.size - socket->consumed);
}

static bool is_readable(const struct socket *socket)
{
    return socket->wants_read && socket->connected &&
           (socket->arrived > socket->consumed || socket->end != LEAT_OK);
}

static bool is_writable(const struct socket *socket)
{
    return socket->wants_write && socket->connected &&
           (socket->peer == NULL || room_in(socket->peer) > 0);
}

static void wake_if_ready(struct socket *socket)
{
    if (is_readable(socket))
        sim_loop_wake(socket->stream.loop, &socket->on_readable);
    if (is_writable(socket))
        sim_loop_wake(socket->stream.loop, &socket->on_writable);
}

/* Both are level-triggered. They ask for the next turn first, since the callback may close. */
static void run_readable(struct watcher *watcher)
{
    struct socket *socket = CONTAINER_OF(watcher, struct socket, on_readable);
    if (is_readable(socket)) {
        sim_loop_wake(socket->stream.loop, watcher);
        socket->handler->readable(socket->context);
    }
}

static void run_writable(struct watcher *watcher)
{
    struct socket *socket = CONTAINER_OF(watcher, struct socket, on_writable);
    if (is_writable(socket)) {
        sim_loop_wake(socket->stream.loop, watcher);
        socket->handler->writable(socket->context);
    }
}

static void expect_arrival(struct socket *socket)
{
    struct schedule *schedule = schedule_of(socket);
    if (action_is_scheduled(&socket->arrival))
        return;
    schedule_after(schedule, &socket->arrival,
                   schedule_draw_delay(schedule, socket->host->network->faults.usual_delay_us));
}

static bool hears(const struct host *host, const struct host *other)
{
    return (host->deaf_to & other->bit) == 0;
}

static void arrive(struct action *action)
{
    struct socket *socket = CONTAINER_OF(action, struct socket, arrival);
    if (!hears(socket->host, socket->peer_host))
        return;
    socket->arrived += perhaps_split(socket->host->network, socket->inbound.size - socket->arrived);
    if (socket->arrived < socket->inbound.size)
        expect_arrival(socket);
    else if (socket->peer_host->state != HOST_POWERLESS)
        socket->end = socket->coming_end;
    wake_if_ready(socket);
}

/* Unless the end is orderly, some of what was on the way is lost. So is all that a cut link held
 * up, or a request that its sender gave up on could arrive at any later time. */
static void send_end(struct socket *socket, leat_status end)
{
    if (!hears(socket->host, socket->peer_host))
        socket->inbound.size = socket->arrived;
    if (end != LEAT_END)
        socket->inbound.size -=
            rng_below(&schedule_of(socket)->rng, socket->inbound.size - socket->arrived + 1);
    if (socket->coming_end == LEAT_OK)
        socket->coming_end = end;
    expect_arrival(socket);
}

static void part(struct socket *socket, leat_status end_for_peer)
{
    if (socket->peer == NULL)
        return;
    socket->peer->peer = NULL;
    send_end(socket->peer, end_for_peer);
    socket->peer = NULL;
}

static struct socket *new_socket(struct host *host)
{
    struct socket *socket = NEW(struct socket);
    *socket = (struct socket){
        .host = host,
        .on_readable.run = run_readable,
        .on_writable.run = run_writable,
        .arrival.run = arrive,
        .capacity = host->network->faults.buffer_bytes,
    };
    list_push(&host->network->sockets, &socket->link);
    return socket;
}

void sim_close(struct stream *stream)
{
    struct socket *socket = socket_of(stream);
    bool unread = socket->arrived > socket->consumed;
    part(socket, socket->host->state == HOST_POWERLESS ? LEAT_OK
                 : unread                              ? LEAT_NETWORK
                                                       : LEAT_END);
    if (stream->loop != NULL)
        sim_loop_of(stream->loop)->open_handles--;
    schedule_cancel(schedule_of(socket), &socket->dial);
    schedule_cancel(schedule_of(socket), &socket->arrival);
    list_remove(&socket->on_dialled.link);
    list_remove(&socket->on_readable.link);
    list_remove(&socket->on_writable.link);
    list_remove(&socket->link);
    buffer_free(&socket->inbound);
    free(socket);
}

struct stream *sim_adopt(struct loop *loop, socket_handle handle,
                         const struct stream_handler *handler, void *context)
{
    struct socket *socket = (struct socket *)handle;
    socket->stream.loop = loop;
    socket->handler = handler;
    socket->context = context;
    sim_loop_of(loop)->open_handles++;
    return &socket->stream;
}

socket_handle sim_detach(struct stream *stream)
{
    struct socket *socket = socket_of(stream);
    ASSERT(socket->connected);
    sim_loop_of(stream->loop)->open_handles--;
    stream->loop = NULL;
    socket->wants_read = socket->wants_write = false;
    list_remove(&socket->on_readable.link);
    list_remove(&socket->on_writable.link);
    return (socket_handle)socket;
}

static struct address address_on(struct host *host, uint16_t port)
{
    struct network *network = host->network;
    if (port == 0)
        port = network->last_port =
            (uint16_t)MAX((network->last_port + 1) % UINT16_MAX, FIRST_FREE_PORT);
    struct address address = {.port = port};
    snprintf(address.host, sizeof address.host, "%s", host->name);
    return address;
}

static struct sim_listener *find_listener(struct network *network, const char *host, uint16_t port)
{
    LIST_EACH (node, &network->listeners) {
        struct sim_listener *listener = CONTAINER_OF(node, struct sim_listener, link);
        if (listener->listener.address.port == port &&
            strcmp(sim_loop_of(listener->listener.loop)->host->name, host) == 0)
            return listener;
    }
    return NULL;
}

static void run_dialled(struct watcher *watcher)
{
    struct socket *socket = CONTAINER_OF(watcher, struct socket, on_dialled);
    leat_error failure;
    if (socket->local.host[0] == '\0')
        error_set(&failure, LEAT_NETWORK, "look up %s: Name or service not known",
                  socket->remote.host);
    else
        error_set(&failure, LEAT_NETWORK, "connect to %s: Connection refused",
                  address_format(&socket->remote).text);
    socket->connected = socket->peer_host != NULL;
    wake_if_ready(socket);
    socket->handler->connected(socket->context, socket->connected ? NULL : &failure);
}

static bool goes_unanswered(const struct socket *socket)
{
    const struct network *network = socket->host->network;
    for (size_t i = 0; i < network->hosts.count; i++) {
        const struct host *host = network->hosts.items[i];
        if (strcmp(host->name, socket->remote.host) == 0)
            return host->state == HOST_POWERLESS || !hears(host, socket->host) ||
                   !hears(socket->host, host);
    }
    return false;
}

static void finish_dial(struct action *action)
{
    struct socket *socket = CONTAINER_OF(action, struct socket, dial);
    struct network *network = socket->host->network;
    if (goes_unanswered(socket)) {
        schedule_after(network->schedule, action, REDIAL_US);
        return;
    }
    struct sim_listener *listener =
        find_listener(network, socket->remote.host, socket->remote.port);
    struct host *host = listener == NULL ? NULL : sim_loop_of(listener->listener.loop)->host;
    sim_loop_wake(socket->stream.loop, &socket->on_dialled);
    if (host == NULL || host->state != HOST_UP || socket->host->state != HOST_UP ||
        chance(&network->schedule->rng, network->faults.refuse_odds)) {
        network->counts.refusals++;
        return;
    }
    struct socket *peer = new_socket(host);
    peer->connected = true;
    peer->peer = socket;
    peer->peer_host = socket->host;
    peer->local = socket->remote;
    peer->remote = socket->local;
    socket->peer = peer;
    socket->peer_host = host;
    network->counts.connections++;
    *VECTOR_PUSH(&listener->backlog) = peer;
    sim_loop_wake(listener->listener.loop, &listener->on_acceptable);
}

static struct host_alias *alias_of(const struct socket *socket)
{
    const struct network *network = socket->host->network;
    for (size_t i = 0; i < network->alias_count; i++)
        if (strcmp(network->aliases[i].name, socket->remote.host) == 0)
            return &network->aliases[i];
    return NULL;
}

/* Like a real socket, it has no address of its own until now. */
static void start_dial(struct socket *socket)
{
    struct schedule *schedule = schedule_of(socket);
    socket->local = address_on(socket->host, 0);
    socket->dial.run = finish_dial;
    schedule_after(schedule, &socket->dial,
                   schedule_draw_delay(schedule, socket->host->network->faults.usual_delay_us));
}

static void finish_lookup(struct action *action)
{
    struct socket *socket = CONTAINER_OF(action, struct socket, dial);
    struct host_alias *alias = alias_of(socket);
    ASSERT(alias != NULL);
    alias->lookups++;
    if (alias->host == NULL) {
        sim_loop_wake(socket->stream.loop, &socket->on_dialled);
        return;
    }
    snprintf(socket->remote.host, sizeof socket->remote.host, "%s", alias->host->name);
    start_dial(socket);
}

struct stream *sim_connect(struct loop *loop, const struct address *address,
                           const struct stream_handler *handler, void *context)
{
    struct socket *socket = new_socket(sim_loop_of(loop)->host);
    socket->remote = *address;
    socket->on_dialled.run = run_dialled;
    const struct host_alias *alias = alias_of(socket);
    if (alias == NULL) {
        start_dial(socket);
    } else {
        socket->dial.run = finish_lookup;
        schedule_after(schedule_of(socket), &socket->dial, alias->lookup_us);
    }
    return sim_adopt(loop, (socket_handle)socket, handler, context);
}

void sim_want(struct stream *stream, bool read, bool write)
{
    socket_of(stream)->wants_read = read;
    socket_of(stream)->wants_write = write;
    wake_if_ready(socket_of(stream));
}

leat_status sim_read(struct stream *stream, void *into, size_t size, size_t *got, leat_error *err)
{
    struct socket *socket = socket_of(stream);
    socket->host->network->counts.reads++;
    *got = perhaps_split(socket->host->network, MIN(size, socket->arrived - socket->consumed));
    if (*got == 0 && socket->end == LEAT_OK)
        return LEAT_AGAIN;
    if (*got == 0)
        return error_set(err, socket->end,
                         socket->end == LEAT_END ? "the peer closed the connection"
                                                 : "receive: Connection reset by peer");
    memcpy(into, socket->inbound.data + socket->consumed, *got);
    socket->consumed += *got;
    if (socket->consumed >= socket->inbound.size / 2) {
        socket->inbound.size -= socket->consumed;
        socket->arrived -= socket->consumed;
        memmove(socket->inbound.data, socket->inbound.data + socket->consumed,
                socket->inbound.size);
        socket->consumed = 0;
    }
    if (socket->peer != NULL)
        wake_if_ready(socket->peer);
    return LEAT_OK;
}

leat_status sim_write(struct stream *stream, const leat_bytes *parts, size_t count, size_t *written,
                      leat_error *err)
{
    struct socket *socket = socket_of(stream);
    struct network *network = socket->host->network;
    ASSERT(count <= STREAM_MAX_PARTS && socket->connected);
    network->counts.writes++;
    *written = 0;
    if (socket->end == LEAT_NETWORK)
        return error_set(err, LEAT_NETWORK, "send: Connection reset by peer");
    for (size_t i = 0; i < count; i++)
        *written += parts[i].size;
    if (socket->host->state != HOST_UP)
        return LEAT_OK;
    if (socket->peer != NULL && chance(&network->schedule->rng, network->faults.reset_odds)) {
        network->counts.resets++;
        part(socket, LEAT_NETWORK);
    }
    if (socket->peer == NULL) {
        socket->coming_end = LEAT_NETWORK;
        send_end(socket, LEAT_NETWORK);
        return LEAT_OK;
    }
    network->counts.full_buffers += *written > room_in(socket->peer);
    *written = perhaps_split(network, MIN(*written, room_in(socket->peer)));
    socket->host->sent_bytes += *written;
    for (size_t i = 0, left = *written; i < count && left > 0; i++) {
        leat_bytes bytes = bytes_of(parts[i].data, MIN(parts[i].size, left));
        buffer_put(&socket->peer->inbound, bytes.data, bytes.size);
        schedule_trace(network->schedule, bytes);
        left -= bytes.size;
    }
    expect_arrival(socket->peer);
    return LEAT_OK;
}

void sim_addresses(struct stream *stream, struct address *local, struct address *remote)
{
    if (local != NULL)
        *local = socket_of(stream)->local;
    if (remote != NULL)
        *remote = socket_of(stream)->remote;
}

static void run_acceptable(struct watcher *watcher)
{
    struct sim_listener *listener = CONTAINER_OF(watcher, struct sim_listener, on_acceptable);
    struct socket *socket = listener->backlog.items[--listener->backlog.count];
    if (listener->backlog.count > 0)
        sim_loop_wake(listener->listener.loop, watcher);
    listener->accepted(listener->context, (socket_handle)socket);
}

leat_status sim_listen(struct loop *loop, const struct address *address, loop_accepted *accepted,
                       void *context, struct listener **made, leat_error *err)
{
    struct host *host = sim_loop_of(loop)->host;
    if (find_listener(host->network, host->name, address->port) != NULL)
        return error_set(err, LEAT_BUSY, "listen on %s: the port is in use",
                         address_format(address).text);
    struct sim_listener *listener = NEW(struct sim_listener);
    *listener = (struct sim_listener){.listener = {loop, *address},
                                      .on_acceptable.run = run_acceptable,
                                      .accepted = accepted,
                                      .context = context};
    listener->listener.address.port = address_on(host, address->port).port;
    list_push(&host->network->listeners, &listener->link);
    sim_loop_of(loop)->open_handles++;
    *made = &listener->listener;
    return LEAT_OK;
}

void sim_listener_close(struct listener *handle)
{
    struct sim_listener *listener = CONTAINER_OF(handle, struct sim_listener, listener);
    for (size_t i = 0; i < listener->backlog.count; i++)
        sim_close(&listener->backlog.items[i]->stream);
    sim_loop_of(handle->loop)->open_handles--;
    list_remove(&listener->on_acceptable.link);
    list_remove(&listener->link);
    free((void *)listener->backlog.items);
    free(listener);
}

void host_close_sockets(struct host *host)
{
    LIST_EACH (node, &host->network->sockets) {
        struct socket *socket = CONTAINER_OF(node, struct socket, link);
        if (socket->host == host && socket->stream.loop == NULL)
            sim_close(&socket->stream);
    }
}

void host_reset_connection(struct host *host)
{
    struct socket *chosen = NULL;
    uint64_t seen = 0;
    LIST_EACH (node, &host->network->sockets) {
        struct socket *socket = CONTAINER_OF(node, struct socket, link);
        if (socket->host == host && socket->peer != NULL &&
            rng_one_in(&host->network->schedule->rng, ++seen))
            chosen = socket;
    }
    if (chosen == NULL)
        return;
    host->network->counts.resets++;
    part(chosen, LEAT_NETWORK);
    send_end(chosen, LEAT_NETWORK);
}

void network_review(struct network *network)
{
    LIST_EACH (node, &network->sockets) {
        struct socket *socket = CONTAINER_OF(node, struct socket, link);
        if (socket->arrived < socket->inbound.size || socket->end != socket->coming_end)
            expect_arrival(socket);
    }
}

void network_init(struct network *network, struct schedule *schedule)
{
    *network = (struct network){.schedule = schedule,
                                .faults = {.usual_delay_us = 100, .buffer_bytes = (size_t)1 << 20}};
    list_init(&network->sockets);
    list_init(&network->listeners);
}

void network_free(struct network *network)
{
    ASSERT(list_is_empty(&network->sockets) && list_is_empty(&network->listeners));
    free((void *)network->hosts.items);
}
