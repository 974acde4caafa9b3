/* libevent tells us of a connection only by asking for its bufferevent, before the connection
 * itself exists. So a visitor holds a reference to the bufferevent, whose callback argument is the
 * connection while that lives and NULL afterwards, and hooks on to it a moment later. */
#include "tools/gateway/visitors.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdlib.h>

struct visitor {
    struct list link;
    struct visitors *visitors;
    struct bufferevent *stream;
    struct event *check; /* Runs outside libevent's own callbacks, where closing is safe. */
};

static struct visitor *visitor_of(const struct list *link)
{
    return CONTAINER_OF(link, struct visitor, link);
}

static struct evhttp_connection *connection_of(const struct visitor *visitor)
{
    void *connection;
    bufferevent_getcb(visitor->stream, NULL, NULL, NULL, &connection);
    return connection;
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
    (void)change;
    struct visitor *visitor = context;
    if (evbuffer_get_length(input) >= HTTP_MAX_INPUT_BYTES)
        event_active(visitor->check, 0, 0);
}

static void forget(struct visitor *visitor)
{
    list_remove(&visitor->link);
    visitor->visitors->count--;
    evbuffer_remove_cb(bufferevent_get_input(visitor->stream), on_input, visitor);
    bufferevent_decref(visitor->stream);
    event_free(visitor->check);
    free(visitor);
}

static void on_closed(struct evhttp_connection *connection, void *visitor)
{
    (void)connection;
    forget(visitor);
}

static void dismiss(struct visitor *visitor)
{
    struct evhttp_connection *connection = connection_of(visitor);
    forget(visitor);
    if (connection != NULL) {
        evhttp_connection_set_closecb(connection, NULL, NULL);
        evhttp_connection_free(connection);
    }
}

/* Input that stays at the watermark would never time out, and libevent would spin on it. */
static void on_check(evutil_socket_t descriptor, short what, void *context)
{
    (void)descriptor, (void)what;
    struct visitor *visitor = context;
    struct evhttp_connection *connection = connection_of(visitor);
    if (connection == NULL ||
        evbuffer_get_length(bufferevent_get_input(visitor->stream)) >= HTTP_MAX_INPUT_BYTES)
        dismiss(visitor);
    else
        evhttp_connection_set_closecb(connection, on_closed, visitor);
}

static struct bufferevent *admit(struct event_base *base, void *context)
{
    struct visitors *visitors = context;
    if (visitors->count == HTTP_MAX_CONNECTIONS)
        dismiss(visitor_of(visitors->all.next));
    struct visitor *visitor = NEW(struct visitor);
    visitor->visitors = visitors;
    visitor->stream = bufferevent_socket_new(base, -1, 0);
    visitor->check = event_new(base, -1, 0, on_check, visitor);
    ASSERT(visitor->stream != NULL && visitor->check != NULL);
    bufferevent_incref(visitor->stream);
    bufferevent_setwatermark(visitor->stream, EV_READ, 0, HTTP_MAX_INPUT_BYTES);
    evbuffer_add_cb(bufferevent_get_input(visitor->stream), on_input, visitor);
    event_active(visitor->check, 0, 0);
    list_push(&visitors->all, &visitor->link);
    visitors->count++;
    return visitor->stream;
}

void visitors_guard(struct visitors *visitors, struct evhttp *http, int idle_ms)
{
    list_init(&visitors->all);
    evhttp_set_max_headers_size(http, HTTP_MAX_HEADER_BYTES);
    evhttp_set_max_body_size(http, HTTP_MAX_BODY_BYTES);
    evhttp_set_timeout_tv(http, &(struct timeval){idle_ms / 1000, idle_ms % 1000 * 1000L});
    evhttp_set_bevcb(http, admit, visitors);
}

void visitors_dismiss(struct visitors *visitors)
{
    LIST_EACH (link, &visitors->all)
        dismiss(visitor_of(link));
}

void visitors_note_request(struct visitors *visitors, struct evhttp_request *request)
{
    LIST_EACH (link, &visitors->all) {
        if (connection_of(visitor_of(link)) == evhttp_request_get_connection(request)) {
            list_remove(link);
            list_push(&visitors->all, link);
            return;
        }
    }
}

size_t visitors_unsent_bytes(const struct visitors *visitors)
{
    size_t bytes = 0;
    LIST_EACH (link, &visitors->all)
        bytes += evbuffer_get_length(bufferevent_get_output(visitor_of(link)->stream));
    return bytes;
}
