/* Every page is plain text, made afresh, and holds nothing of what the client sent. */
#include "tools/gateway/routes.h"

#include "common/base/error.h"

#include <event2/buffer.h>
#include <stdio.h>
#include <stdlib.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"
#define MAX_UNSENT_BYTES ((size_t)32 << 20)

struct page {
    const struct gateway_options *options;
    const struct visitors *visitors;
    struct buffer body;
};

struct route {
    const char *path;
    const char *content_type;
    leat_status (*write)(struct page *page, leat_error *err);
};

static leat_status write_index(struct page *page, leat_error *err)
{
    (void)err;
    buffer_text(&page->body, "Leat " PACKAGE_VERSION "\n\n"
                             "/health   200 while the broker is alive\n"
                             "/ready    200 while it serves Kafka clients\n"
                             "/metrics  figures for Prometheus\n");
    return LEAT_OK;
}

static leat_status write_health(struct page *page, leat_error *err)
{
    buffer_text(&page->body, "ok\n");
    return page->options->health(page->options->context, err);
}

static leat_status write_ready(struct page *page, leat_error *err)
{
    buffer_text(&page->body, "ready\n");
    return page->options->ready(page->options->context, &page->body, err);
}

static leat_status write_metrics(struct page *page, leat_error *err)
{
    if (visitors_unsent_bytes(page->visitors) > MAX_UNSENT_BYTES)
        return error_set(err, LEAT_FULL, "other clients have yet to read %zu MiB of metrics",
                         MAX_UNSENT_BYTES >> 20);
    return page->options->metrics(page->options->context, &page->body, err);
}

static const struct route *find_route(struct evhttp_request *request)
{
    static const struct route routes[] = {
        {"/", PLAIN_TEXT, write_index},
        {"/health", PLAIN_TEXT, write_health},
        {"/ready", PLAIN_TEXT, write_ready},
        {"/metrics", PROMETHEUS_TEXT, write_metrics},
    };
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    for (size_t i = 0; path != NULL && i < COUNT_OF(routes); i++)
        if (strcmp(path, routes[i].path) == 0)
            return &routes[i];
    return NULL;
}

static void free_sent(const void *data, size_t size, void *memory)
{
    (void)data, (void)size;
    free(memory);
}

static void send_take(struct evhttp_request *request, int code, const char *content_type,
                      struct buffer body)
{
    char length[24];
    snprintf(length, sizeof length, "%zu", body.size);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", content_type);
    evhttp_add_header(headers, "Content-Length", length);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    /* libevent would send a body even in answer to HEAD. */
    if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD || body.size == 0) {
        buffer_free(&body);
    } else {
        int outcome = evbuffer_add_reference(evhttp_request_get_output_buffer(request), body.data,
                                             body.size, free_sent, body.data);
        ASSERT(outcome == 0);
    }
    evhttp_send_reply(request, code, NULL, NULL);
}

static void refuse(struct evhttp_request *request, int code, const char *reason)
{
    struct buffer body = {0};
    buffer_format(&body, "%s\n", reason);
    send_take(request, code, PLAIN_TEXT, body);
}

void routes_answer(const struct gateway_options *options, const struct visitors *visitors,
                   struct evhttp_request *request)
{
    const struct route *route = find_route(request);
    if (route == NULL) {
        refuse(request, HTTP_NOTFOUND, "no such page; there are /health, /ready and /metrics");
        return;
    }
    if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
        refuse(request, HTTP_BADMETHOD, "this page can only be read; use GET or HEAD");
        return;
    }
    struct page page = {.options = options, .visitors = visitors};
    leat_error err;
    if (route->write(&page, &err) == LEAT_OK) {
        send_take(request, HTTP_OK, route->content_type, page.body);
    } else {
        buffer_free(&page.body);
        refuse(request, HTTP_SERVUNAVAIL, err.message);
    }
}
