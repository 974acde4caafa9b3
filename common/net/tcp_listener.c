/* The real loop's listening sockets. */
#include "common/base/error.h"
#include "common/net/event_loop_internal.h"
#include "common/net/lookup.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#define BACKLOG 65535 /* The kernel lowers it to its own limit. */
#define MAX_ACCEPTS_PER_TURN 64
#define PAUSE_MS 100

struct tcp_listener {
    struct listener listener;
    int socket;
    struct event *event;
    struct timer *pause;
    loop_accepted *accepted;
    void *context;
    bool in_callback; /* Closing then leaves the freeing to the callback. */
    bool closed;
};

static void start_accepting(void *context)
{
    struct tcp_listener *tcp = context;
    if (event_add(tcp->event, NULL) != 0)
        timer_start(tcp->pause, PAUSE_MS);
}

static void on_acceptable(evutil_socket_t socket, short what, void *context)
{
    (void)what;
    struct tcp_listener *tcp = context;
    event_loop_note_awake(event_loop_of(tcp->listener.loop));
    tcp->in_callback = true;
    for (int i = 0; i < MAX_ACCEPTS_PER_TURN && !tcp->closed; i++) {
        int peer = accept4(socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (peer >= 0) {
            tcp->accepted(tcp->context, peer);
            continue;
        }
        /* The peer stays in the queue, so without a pause the loop would spin. */
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            event_del(tcp->event);
            timer_start(tcp->pause, PAUSE_MS);
        }
        break;
    }
    tcp->in_callback = false;
    if (tcp->closed)
        free(tcp);
}

/* A socket, or a negated errno. */
static int listen_on(const struct addrinfo *target)
{
    int listening = socket(target->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listening < 0)
        return -errno;
    int on = 1;
    int off = 0;
    setsockopt(listening, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (target->ai_family == AF_INET6)
        setsockopt(listening, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(listening, target->ai_addr, target->ai_addrlen) == 0 &&
        listen(listening, BACKLOG) == 0)
        return listening;
    int failure = errno;
    close(listening);
    return -failure;
}

/* Of a name's addresses IPv4 comes first, since every client tries that. A port in use ends the
 * search: moving on would leave two servers behind one name. */
static int listen_on_best(const struct addrinfo *found)
{
    static const int families[] = {AF_INET, AF_INET6};
    int outcome = -EADDRNOTAVAIL;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const struct addrinfo *target = found; target != NULL; target = target->ai_next) {
            if (target->ai_family == families[i])
                outcome = listen_on(target);
            if (outcome >= 0 || outcome == -EADDRINUSE)
                return outcome;
        }
    }
    return outcome;
}

leat_status tcp_listen(struct loop *loop, const struct address *address, loop_accepted *accepted,
                       void *context, struct listener **listener, leat_error *err)
{
    struct addrinfo *found;
    LEAT_TRY(lookup_now(address, &found, err));
    int socket = listen_on_best(found);
    freeaddrinfo(found);
    if (socket == -EADDRINUSE)
        return error_set(err, LEAT_BUSY, "listen on %s: the port is in use",
                         address_format(address).text);
    if (socket < 0)
        return socket_error(err, -socket, "listen on", address);
    struct tcp_listener *tcp = NEW(struct tcp_listener);
    *tcp = (struct tcp_listener){
        .listener = {loop, *address}, .socket = socket, .accepted = accepted, .context = context};
    tcp->listener.address.port = lookup_socket_end(socket, false).port;
    tcp->pause = timer_new(loop, start_accepting, tcp);
    tcp->event =
        event_new(event_loop_of(loop)->base, socket, EV_READ | EV_PERSIST, on_acceptable, tcp);
    ASSERT(tcp->event != NULL);
    start_accepting(tcp);
    *listener = &tcp->listener;
    return LEAT_OK;
}

void tcp_listener_close(struct listener *listener)
{
    struct tcp_listener *tcp = CONTAINER_OF(listener, struct tcp_listener, listener);
    timer_free(tcp->pause);
    event_free(tcp->event);
    close(tcp->socket);
    tcp->closed = true;
    if (!tcp->in_callback)
        free(tcp);
}
