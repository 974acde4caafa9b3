/* Sets up libevent's HTTP server and runs it. Once the thread has started, only it calls libevent
 * until it has been joined. */
#include "tools/gateway/gateway.h"

#include "common/base/error.h"
#include "common/base/thread.h"
#include "common/net/lookup.h"
#include "tools/gateway/routes.h"
#include "tools/gateway/visitors.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    BACKLOG = 128,
    ACCEPT_PAUSE_US = 100 * 1000,
    /* Whatever libevent can parse reaches the routes, which say what they allow. */
    METHODS = EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST | EVHTTP_REQ_PUT |
              EVHTTP_REQ_DELETE | EVHTTP_REQ_OPTIONS | EVHTTP_REQ_TRACE | EVHTTP_REQ_PATCH,
};

struct gateway {
    struct gateway_options options;
    struct event_base *base;
    struct evhttp *http;
    struct visitors visitors;
    int bell;
    struct event *bell_event;
    pthread_t thread;
};

static void resume_accepting(evutil_socket_t descriptor, short what, void *listener)
{
    (void)descriptor, (void)what;
    evconnlistener_enable(listener);
}

/* With no descriptor to spare the socket stays readable, and the loop would spin. */
static void pause_accepting(struct evconnlistener *listener, void *http)
{
    (void)http;
    if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting,
                        listener, &(struct timeval){.tv_usec = ACCEPT_PAUSE_US}) == 0)
        evconnlistener_disable(listener);
}

/* Like the Kafka port, this prefers IPv4 where a name has both. */
static const struct addrinfo *best_of(const struct addrinfo *found)
{
    for (const struct addrinfo *target = found; target != NULL; target = target->ai_next)
        if (target->ai_family == AF_INET)
            return target;
    return found;
}

static leat_status bind_port(struct gateway *gateway, leat_error *err)
{
    struct address *address = &gateway->options.address;
    struct addrinfo *found;
    LEAT_TRY(lookup_now(address, &found, err));
    const struct addrinfo *target = best_of(found);
    struct evconnlistener *listener =
        evconnlistener_new_bind(gateway->base, NULL, NULL,
                                LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_CLOSE_ON_FREE,
                                BACKLOG, target->ai_addr, (int)target->ai_addrlen);
    int failure = errno;
    freeaddrinfo(found);
    if (listener == NULL && failure == EADDRINUSE)
        return error_set(err, LEAT_BUSY, "listen for HTTP on %s: the port is in use",
                         address_format(address).text);
    if (listener == NULL)
        return error_system(err, failure, "listen for HTTP on %s", address_format(address).text);
    address->port = lookup_socket_end(evconnlistener_get_fd(listener), false).port;
    evconnlistener_set_error_cb(listener, pause_accepting);
    struct evhttp_bound_socket *bound = evhttp_bind_listener(gateway->http, listener);
    ASSERT(bound != NULL);
    return LEAT_OK;
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct gateway *gateway = context;
    visitors_note_request(&gateway->visitors, request);
    routes_answer(&gateway->options, &gateway->visitors, request);
}

static void on_bell(evutil_socket_t descriptor, short what, void *base)
{
    (void)descriptor, (void)what;
    event_base_loopbreak(base);
}

static leat_status make_loop(struct gateway *gateway, leat_error *err)
{
    gateway->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (gateway->bell < 0)
        return error_system(err, errno, "start the HTTP server");
    struct event_config *config = event_config_new();
    ASSERT(config != NULL);
    /* A cached time would stand still while a callback blocks, and cut timeouts short. */
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV |
                                      EVENT_BASE_FLAG_NO_CACHE_TIME);
    gateway->base = event_base_new_with_config(config);
    event_config_free(config);
    if (gateway->base != NULL)
        gateway->bell_event =
            event_new(gateway->base, gateway->bell, EV_READ, on_bell, gateway->base);
    if (gateway->bell_event == NULL || event_add(gateway->bell_event, NULL) != 0)
        return error_system(err, errno, "start the HTTP server");
    return LEAT_OK;
}

static void *run(void *base)
{
    event_base_dispatch(base);
    return NULL;
}

static leat_status start(struct gateway *gateway, leat_error *err)
{
    LEAT_TRY(make_loop(gateway, err));
    gateway->http = evhttp_new(gateway->base);
    ASSERT(gateway->http != NULL);
    evhttp_set_allowed_methods(gateway->http, METHODS);
    evhttp_set_gencb(gateway->http, on_request, gateway);
    int idle_ms = gateway->options.idle_ms;
    visitors_guard(&gateway->visitors, gateway->http, idle_ms == 0 ? GATEWAY_IDLE_MS : idle_ms);
    LEAT_TRY(bind_port(gateway, err));
    return thread_start(&gateway->thread, "leat-http", run, gateway->base, err);
}

static void gateway_free(struct gateway *gateway)
{
    if (gateway->http != NULL) {
        visitors_dismiss(&gateway->visitors);
        evhttp_free(gateway->http);
    }
    if (gateway->bell_event != NULL)
        event_free(gateway->bell_event);
    if (gateway->base != NULL)
        event_base_free(gateway->base);
    if (gateway->bell >= 0)
        close(gateway->bell);
    free(gateway);
}

leat_status gateway_start(const struct gateway_options *options, struct gateway **gateway,
                          leat_error *err)
{
    *gateway = NEW(struct gateway);
    (*gateway)->options = *options;
    leat_status status = start(*gateway, err);
    if (status != LEAT_OK) {
        gateway_free(*gateway);
        *gateway = NULL;
    }
    return status;
}

struct address gateway_address(const struct gateway *gateway)
{
    return gateway->options.address;
}

void gateway_stop(struct gateway *gateway)
{
    if (gateway == NULL)
        return;
    eventfd_write(gateway->bell, 1);
    pthread_join(gateway->thread, NULL);
    gateway_free(gateway);
}
