/* The HTTP server over real sockets on loopback, with callbacks that stand in for the broker. */
#include "tools/gateway/gateway.h"

#include "common/base/error.h"
#include "tests/unit/harness.h"
#include "tools/gateway/visitors.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define GET(path) "GET " path " HTTP/1.1\r\nHost: leat\r\nConnection: close\r\n\r\n"
#define ck_assert_has(text, part) \
    ck_assert_msg(strstr(text, part) != NULL, "no \"%s\" in: %s", part, text)

struct reply {
    char text[2048];
};

static leat_status is_well(void *context, leat_error *err)
{
    (void)context, (void)err;
    return LEAT_OK;
}

static leat_status is_recovering(void *context, struct buffer *notes, leat_error *err)
{
    (void)context, (void)notes;
    return error_set(err, LEAT_AGAIN, "still recovering");
}

/* `context`, if any, is the size of a page of padding. */
static leat_status write_metrics(void *context, struct buffer *out, leat_error *err)
{
    (void)err;
    buffer_text(out, "leat_up 1\n");
    if (context != NULL)
        buffer_zeros(out, *(size_t *)context);
    return LEAT_OK;
}

static struct gateway_options usual_options(void)
{
    return (struct gateway_options){.address.host = "127.0.0.1",
                                    .health = is_well,
                                    .ready = is_recovering,
                                    .metrics = write_metrics};
}

static struct gateway *start(struct gateway_options options)
{
    struct gateway *gateway;
    leat_error err;
    ck_assert_ok(gateway_start(&options, &gateway, &err), &err);
    return gateway;
}

/* Connects and sends the text. The server may hang up before it has all gone. */
static int dial(const struct gateway *gateway, const char *text)
{
    struct sockaddr_in to = {.sin_family = AF_INET,
                             .sin_port = htons(gateway_address(gateway).port),
                             .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int client = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(connect(client, (struct sockaddr *)&to, sizeof to), 0);
    send(client, text, strlen(text), MSG_NOSIGNAL);
    return client;
}

/* Reads until the server hangs up, or the reply is full. */
static struct reply read_all(int client)
{
    struct reply reply = {0};
    size_t size = 0;
    for (ssize_t got; (got = read(client, reply.text + size, sizeof reply.text - 1 - size)) > 0;)
        size += (size_t)got;
    return reply;
}

static struct reply ask(const struct gateway *gateway, const char *text)
{
    int client = dial(gateway, text);
    struct reply reply = read_all(client);
    close(client);
    return reply;
}

static struct reply ask_padded(const struct gateway *gateway, const char *before, int padding,
                               const char *after)
{
    struct buffer text = {0};
    buffer_format(&text, "%s%0*d%s", before, padding, 0, after);
    struct reply reply = ask(gateway, (const char *)text.data);
    buffer_free(&text);
    return reply;
}

START_TEST(each_path_gives_its_page_or_the_reason_why_not)
{
    static const struct {
        const char *request, *status, *part;
    } cases[] = {
        {GET("/health"), "HTTP/1.1 200 OK", "\r\n\r\nok\n"},
        {GET("/ready"), "HTTP/1.1 503", "\r\n\r\nstill recovering\n"},
        {GET("/metrics?x=1"), "text/plain; version=0.0.4", "\r\n\r\nleat_up 1\n"},
        {GET("/"), "HTTP/1.1 200 OK", "/metrics"},
        {GET("/health/"), "HTTP/1.1 404", "no such page"},
        {"GET /health HTTP/1.0\r\n\r\n", "HTTP/1.0 200 OK", "ok\n"},
        {"POST /ready HTTP/1.0\r\nContent-Length: 2\r\n\r\nhi", " 405 ", "Allow: GET, HEAD"},
        {"hello\r\n\r\n", " 400 ", "Bad Request"},
    };
    struct gateway *gateway = start(usual_options());
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct reply reply = ask(gateway, cases[i].request);
        ck_assert_has(reply.text, cases[i].status);
        ck_assert_has(reply.text, cases[i].part);
    }
    gateway_stop(gateway);
}
END_TEST

START_TEST(head_gives_the_length_and_no_body_so_that_the_connection_can_go_on)
{
    struct gateway *gateway = start(usual_options());
    struct reply reply = ask(gateway, "HEAD /metrics HTTP/1.1\r\n\r\n" GET("/health"));
    ck_assert_has(reply.text, "Content-Length: 10\r\n");
    ck_assert_has(reply.text, "\r\n\r\nHTTP/1.1 200 OK");
    gateway_stop(gateway);
}
END_TEST

START_TEST(what_is_too_large_is_not_served_and_harms_no_one_else)
{
    struct gateway *gateway = start(usual_options());
    struct reply replies[] = {
        ask_padded(gateway, "GET /health HTTP/1.1\r\nCookie: ", HTTP_MAX_HEADER_BYTES, "\r\n\r\n"),
        ask(gateway, "GET /health HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n"),
        /* A chunk's size that never ends is the one line on which libevent puts no limit. */
        ask_padded(gateway, "GET /health HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n",
                   2 * HTTP_MAX_INPUT_BYTES, ""),
    };
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        ck_assert_ptr_null(strstr(replies[i].text, "200 OK"));
    ck_assert_has(replies[1].text, " 413 ");
    struct reply reply = ask(gateway, GET("/health"));
    ck_assert_has(reply.text, "200 OK");
    gateway_stop(gateway);
}
END_TEST

START_TEST(at_the_limit_the_longest_idle_connection_makes_way)
{
    struct gateway_options options = usual_options();
    options.idle_ms = INT32_MAX;
    struct gateway *gateway = start(options);
    int idle[HTTP_MAX_CONNECTIONS];
    for (size_t i = 0; i < COUNT_OF(idle); i++)
        idle[i] = dial(gateway, "");
    struct reply reply = ask(gateway, GET("/health"));
    ck_assert_has(reply.text, "200 OK");
    reply = read_all(idle[0]);
    ck_assert_str_eq(reply.text, "");
    ck_assert_int_gt(write(idle[1], GET("/health"), strlen(GET("/health"))), 0);
    reply = read_all(idle[1]);
    ck_assert_has(reply.text, "200 OK");
    gateway_stop(gateway);
    for (size_t i = 0; i < COUNT_OF(idle); i++)
        close(idle[i]);
}
END_TEST

START_TEST(a_silent_connection_is_closed)
{
    struct gateway_options options = usual_options();
    options.idle_ms = 20;
    struct gateway *gateway = start(options);
    struct reply reply = ask(gateway, "GET /hea");
    ck_assert_str_eq(reply.text, "");
    gateway_stop(gateway);
}
END_TEST

START_TEST(unread_metrics_do_not_pile_up)
{
    struct gateway_options options = usual_options();
    options.context = &(size_t){(size_t)64 << 20};
    struct gateway *gateway = start(options);
    int slow = dial(gateway, GET("/metrics"));
    struct reply reply = read_all(slow);
    ck_assert_has(reply.text, "200 OK");
    reply = ask(gateway, GET("/metrics"));
    ck_assert_has(reply.text, "have yet to read");
    reply = ask(gateway, GET("/health"));
    ck_assert_has(reply.text, "200 OK");
    gateway_stop(gateway);
    close(slow);
}
END_TEST

START_TEST(a_port_in_use_is_named)
{
    struct gateway *first = start(usual_options());
    struct gateway_options options = usual_options();
    options.address = gateway_address(first);
    struct gateway *second;
    leat_error err;
    ck_assert_int_eq(gateway_start(&options, &second, &err), LEAT_BUSY);
    ck_assert_has(err.message, address_format(&options.address).text);
    ck_assert_has(err.message, "in use");
    gateway_stop(first);
}
END_TEST

TEST_SUITE(gateway, each_path_gives_its_page_or_the_reason_why_not,
           head_gives_the_length_and_no_body_so_that_the_connection_can_go_on,
           what_is_too_large_is_not_served_and_harms_no_one_else,
           at_the_limit_the_longest_idle_connection_makes_way, a_silent_connection_is_closed,
           unread_metrics_do_not_pile_up, a_port_in_use_is_named);
