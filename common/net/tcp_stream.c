/* The real loop's streams. Each has one libevent event, whose interest follows what the owner wants
 * only when the loop is about to wait, so that a steady connection makes no epoll_ctl() calls. */
#include "common/base/error.h"
#include "common/net/event_loop_internal.h"
#include "common/net/lookup.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

/* How long one of a name's addresses may stay silent while there are others to try. */
#define ATTEMPT_SECONDS 2

/* What a stream needs only until it is connected. */
struct dial {
    struct address address;
    struct lookup *lookup;
    struct addrinfo *found;
    const struct addrinfo *next;
    int failure; /* The errno of the last attempt. */
};

struct tcp_stream {
    struct stream stream;
    const struct stream_handler *handler;
    void *context;
    int socket; /* -1 while there is none. */
    struct event *event;
    short wanted;
    short watched;
    struct list changed;
    struct dial *dial;
    bool in_callback; /* Closing then leaves the freeing to the callback. */
    bool closed;
};

static struct tcp_stream *tcp_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct tcp_stream, stream);
}

leat_status socket_error(leat_error *err, int number, const char *action,
                         const struct address *address)
{
    char text[128];
    return error_set(err, LEAT_NETWORK, "%s%s%s: %s", action, address == NULL ? "" : " ",
                     address == NULL ? "" : address_format(address).text,
                     strerror_r(number, text, sizeof text));
}

static void on_ready(evutil_socket_t socket, short what, void *context)
{
    (void)socket;
    struct tcp_stream *tcp = context;
    event_loop_note_awake(event_loop_of(tcp->stream.loop));
    tcp->in_callback = true;
    if (what & tcp->wanted & EV_READ)
        tcp->handler->readable(tcp->context);
    if (!tcp->closed && (what & tcp->wanted & EV_WRITE))
        tcp->handler->writable(tcp->context);
    tcp->in_callback = false;
    if (tcp->closed)
        free(tcp);
}

static void watch(struct tcp_stream *tcp, short what, event_callback_fn callback,
                  const struct timeval *limit)
{
    event_del(tcp->event);
    event_assign(tcp->event, event_loop_of(tcp->stream.loop)->base, tcp->socket, what, callback,
                 tcp);
    if (event_add(tcp->event, limit) != 0) {
        /* The kernel has no room to watch it. Let the owner find it broken, and not wait for ever.
         */
        shutdown(tcp->socket, SHUT_RDWR);
        event_active(tcp->event, what & (EV_READ | EV_WRITE), 0);
    }
}

void tcp_apply_changes(struct event_loop *loop)
{
    for (struct list *node; (node = list_pop(&loop->changed_streams)) != NULL;) {
        struct tcp_stream *tcp = CONTAINER_OF(node, struct tcp_stream, changed);
        if (tcp->wanted == tcp->watched || tcp->dial != NULL || tcp->socket < 0)
            continue;
        tcp->watched = tcp->wanted;
        if (tcp->wanted == 0)
            event_del(tcp->event);
        else
            watch(tcp, (short)(tcp->wanted | EV_PERSIST), on_ready, NULL);
    }
}

static void note_change(struct tcp_stream *tcp)
{
    if (tcp->wanted != tcp->watched && !list_is_linked(&tcp->changed))
        list_push(&event_loop_of(tcp->stream.loop)->changed_streams, &tcp->changed);
}

void tcp_want(struct stream *stream, bool read, bool write)
{
    tcp_of(stream)->wanted = (short)((read ? EV_READ : 0) | (write ? EV_WRITE : 0));
    note_change(tcp_of(stream));
}

/* Keep-alives free what a peer that vanished would otherwise hold for ever. */
static void set_options(int socket)
{
    int on = 1;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
}

struct stream *tcp_adopt(struct loop *loop, socket_handle socket,
                         const struct stream_handler *handler, void *context)
{
    struct tcp_stream *tcp = NEW(struct tcp_stream);
    *tcp = (struct tcp_stream){
        .stream.loop = loop, .handler = handler, .context = context, .socket = (int)socket};
    tcp->event = event_new(event_loop_of(loop)->base, -1, 0, on_ready, tcp);
    ASSERT(tcp->event != NULL);
    if (socket >= 0)
        set_options(tcp->socket);
    return &tcp->stream;
}

static void close_socket(struct tcp_stream *tcp)
{
    event_del(tcp->event);
    if (tcp->socket >= 0)
        close(tcp->socket);
    tcp->socket = -1;
}

static void end_dial(struct tcp_stream *tcp)
{
    if (tcp->dial == NULL)
        return;
    lookup_cancel(tcp->dial->lookup);
    if (tcp->dial->found != NULL)
        freeaddrinfo(tcp->dial->found);
    free(tcp->dial);
    tcp->dial = NULL;
}

static void report_dial(struct tcp_stream *tcp, const leat_error *failure)
{
    end_dial(tcp);
    note_change(tcp);
    tcp->handler->connected(tcp->context, failure);
}

static int outcome_of_attempt(int socket)
{
    int failure = 0;
    socklen_t size = sizeof failure;
    if (getsockopt(socket, SOL_SOCKET, SO_ERROR, &failure, &size) != 0)
        return errno;
    if (failure != 0)
        return failure;
    /* Dialling a free local port can be given that very port, and so reach itself. */
    struct address local = lookup_socket_end(socket, false);
    struct address remote = lookup_socket_end(socket, true);
    return local.port == remote.port && strcmp(local.host, remote.host) == 0 ? ECONNREFUSED : 0;
}

static void try_next_address(struct tcp_stream *tcp);

static void on_attempt_ended(evutil_socket_t socket, short what, void *context)
{
    struct tcp_stream *tcp = context;
    event_loop_note_awake(event_loop_of(tcp->stream.loop));
    tcp->dial->failure = what & EV_WRITE ? outcome_of_attempt(socket) : ETIMEDOUT;
    if (tcp->dial->failure == 0)
        report_dial(tcp, NULL);
    else
        try_next_address(tcp);
}

static void try_next_address(struct tcp_stream *tcp)
{
    struct dial *dial = tcp->dial;
    close_socket(tcp);
    while (dial->next != NULL) {
        const struct addrinfo *target = dial->next;
        dial->next = target->ai_next;
        tcp->socket = socket(target->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (tcp->socket >= 0 && (connect(tcp->socket, target->ai_addr, target->ai_addrlen) == 0 ||
                                 errno == EINPROGRESS)) {
            struct timeval limit = {.tv_sec = ATTEMPT_SECONDS};
            set_options(tcp->socket);
            watch(tcp, EV_WRITE, on_attempt_ended, dial->next == NULL ? NULL : &limit);
            return;
        }
        /* That this machine lacks IPv6 says less than what another address answered. */
        if (dial->failure == 0)
            dial->failure = errno;
        close_socket(tcp);
    }
    leat_error failure;
    socket_error(&failure, dial->failure, "connect to", &dial->address);
    report_dial(tcp, &failure);
}

static void on_looked_up(void *context, struct addrinfo *found, const leat_error *failure)
{
    struct tcp_stream *tcp = context;
    tcp->dial->lookup = NULL;
    tcp->dial->next = tcp->dial->found = found;
    if (failure != NULL)
        report_dial(tcp, failure);
    else
        try_next_address(tcp);
}

struct stream *tcp_connect(struct loop *loop, const struct address *address,
                           const struct stream_handler *handler, void *context)
{
    struct tcp_stream *tcp = tcp_of(tcp_adopt(loop, -1, handler, context));
    tcp->dial = NEW(struct dial);
    tcp->dial->address = *address;
    tcp->dial->lookup = lookup_start(loop, address, on_looked_up, tcp);
    return &tcp->stream;
}

leat_status tcp_read(struct stream *stream, void *into, size_t size, size_t *got, leat_error *err)
{
    ssize_t count = recv(tcp_of(stream)->socket, into, size, MSG_DONTWAIT);
    *got = count < 0 ? 0 : (size_t)count;
    if (count > 0 || size == 0)
        return LEAT_OK;
    if (count == 0)
        return error_set(err, LEAT_END, "the peer closed the connection");
    return errno == EAGAIN || errno == EINTR ? LEAT_AGAIN
                                             : socket_error(err, errno, "receive", NULL);
}

leat_status tcp_write(struct stream *stream, const leat_bytes *parts, size_t count, size_t *written,
                      leat_error *err)
{
    ASSERT(count <= STREAM_MAX_PARTS);
    const int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    struct iovec vectors[STREAM_MAX_PARTS];
    for (size_t i = 0; i < count; i++)
        vectors[i] = (struct iovec){(void *)parts[i].data, parts[i].size};
    struct msghdr message = {.msg_iov = vectors, .msg_iovlen = count};
    int socket = tcp_of(stream)->socket;
    ssize_t sent = count == 1 ? send(socket, parts[0].data, parts[0].size, flags)
                              : sendmsg(socket, &message, flags);
    *written = sent < 0 ? 0 : (size_t)sent;
    return sent >= 0 || errno == EAGAIN || errno == EINTR ? LEAT_OK
                                                          : socket_error(err, errno, "send", NULL);
}

void tcp_addresses(struct stream *stream, struct address *local, struct address *remote)
{
    if (local != NULL)
        *local = lookup_socket_end(tcp_of(stream)->socket, false);
    if (remote != NULL)
        *remote = lookup_socket_end(tcp_of(stream)->socket, true);
}

void tcp_close(struct stream *stream)
{
    struct tcp_stream *tcp = tcp_of(stream);
    list_remove(&tcp->changed);
    end_dial(tcp);
    close_socket(tcp);
    event_free(tcp->event);
    tcp->closed = true;
    if (!tcp->in_callback)
        free(tcp);
}

socket_handle tcp_detach(struct stream *stream)
{
    struct tcp_stream *tcp = tcp_of(stream);
    ASSERT(tcp->dial == NULL && tcp->socket >= 0);
    socket_handle socket = tcp->socket;
    tcp->socket = -1;
    tcp_close(stream);
    return socket;
}
