#include "tests/unit/stream/connect/desk.h"

#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* Says each of its texts to one connection, and hangs up. */
struct server {
    int fd;
    char address[32];
    const char *texts[3];
    pthread_t thread;
};

static void reserve_port(struct server *server)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    server->fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(server->fd, (struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_eq(
        getsockname(server->fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    (void)snprintf(server->address, sizeof server->address, "127.0.0.1:%d",
                   ntohs(address.sin_port));
}

static void *serve(void *context)
{
    struct server *server = context;
    for (const char **text = server->texts; *text != NULL; text++) {
        int fd = accept(server->fd, NULL, NULL);
        (void)send(fd, *text, strlen(*text), MSG_NOSIGNAL);
        (void)close(fd);
    }
    return NULL;
}

static void start(struct server *server)
{
    reserve_port(server);
    ck_assert_int_eq(listen(server->fd, 4), 0);
    ck_assert_int_eq(pthread_create(&server->thread, NULL, serve, server), 0);
}

static void finish(struct server *server)
{
    ck_assert_int_eq(pthread_join(server->thread, NULL), 0);
    (void)close(server->fd);
}

START_TEST(a_socket_is_read_once_until_its_peer_hangs_up)
{
    struct server server = {.texts = {"m;n\nx;0\nx;1;y\nx;1\nx;2"}};
    start(&server);
    struct desk desk = desk_new();
    struct numbers numbers = {0};
    leat_for_each(leat_from_socket(desk.rig->pipeline, server.address,
                                   LEAT_SOURCE(.format = LEAT_FORMAT_CSV, .columns = "n int"),
                                   NULL),
                  numbers_note, &numbers);
    ck_assert_ok(leat_run(desk.rig->pipeline, LEAT_JOB(.parallelism = 3), &desk.rig->err),
                 &desk.rig->err);
    numbers_expect_each_once(&numbers, 3);
    ck_assert_ptr_nonnull(strstr((const char *)desk.rig->bad_rows.data, " -1 3: "));
    finish(&server);
    rig_free(desk.rig);
}
END_TEST

static void stop_at_third(void *pipeline, leat_row_change change, const leat_row *row,
                          leat_scope *scope)
{
    (void)change;
    (void)scope;
    ck_assert_int_eq(leat_get_integer(row, "line"), leat_get_integer(row, "n"));
    if (leat_get_integer(row, "n") == 3)
        leat_pipeline_stop(pipeline);
}

START_TEST(lines_are_numbered_on_over_a_reconnection)
{
    struct server server = {.texts = {"{\"n\":1}\n{\"n\":2}", "{\"n\":3}\n"}};
    start(&server);
    struct rig *rig = rig_new(NULL);
    leat_for_each(leat_from_socket(rig->pipeline, server.address,
                                   LEAT_SOURCE(.columns = "n int, line int from $offset"),
                                   LEAT_SOCKET(.reconnect = true)),
                  stop_at_third, rig->pipeline);
    ck_assert_int_eq(leat_run(rig->pipeline, NULL, &rig->err), LEAT_STOPPED);
    finish(&server);
    rig_free(rig);
}
END_TEST

START_TEST(a_peer_that_is_not_there_is_an_error)
{
    struct server server;
    reserve_port(&server);
    struct rig *rig = rig_new(NULL);
    (void)rig_capture(rig, leat_from_socket(rig->pipeline, server.address, NULL, NULL));
    ck_assert_int_eq(leat_run(rig->pipeline, NULL, &rig->err), LEAT_NETWORK);
    ck_assert_ptr_nonnull(strstr(rig->err.message, server.address));
    ck_assert_ptr_nonnull(strstr(rig->err.message, "refused"));
    (void)close(server.fd);
    rig_free(rig);

    rig = rig_new(NULL);
    (void)leat_from_socket(rig->pipeline, "127.0.0.1", NULL, NULL);
    rig_expect_refusal(rig, "is not a HOST:PORT");
    rig_free(rig);
}
END_TEST

TEST_SUITE(socket, a_socket_is_read_once_until_its_peer_hangs_up,
           lines_are_numbered_on_over_a_reconnection, a_peer_that_is_not_there_is_an_error);
