/* The real loop: tasks, timers and loopback sockets. A claim that fails by hanging is ended by the
 * harness. */
#include "common/base/thread.h"
#include "common/net/connection.h"
#include "common/net/event_loop.h"
#include "tests/unit/harness.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static struct loop *new_loop(void)
{
    leat_error err;
    struct loop *loop;
    ck_assert_ok(event_loop_new(&loop, &err), &err);
    return loop;
}

static void stop_loop(void *loop)
{
    event_loop_stop(loop);
}

struct note {
    struct task task;
    struct buffer *order;
    char letter;
};

static void take_note(struct task *task)
{
    struct note *note = CONTAINER_OF(task, struct note, task);
    buffer_format(note->order, "%c", note->letter);
}

START_TEST(posted_tasks_run_before_deferred_ones_and_before_a_stop)
{
    struct loop *loop = new_loop();
    struct buffer order = {0};
    struct note notes[5];
    for (size_t i = 0; i < COUNT_OF(notes); i++)
        notes[i] = (struct note){{take_note, NULL}, &order, (char)('a' + i)};
    loop_defer(loop, &notes[2].task);
    loop_post(loop, &notes[0].task);
    loop_defer(loop, &notes[3].task);
    loop_post(loop, &notes[1].task);
    event_loop_stop(loop);
    ck_assert_uint_eq(order.size, 0);
    event_loop_run(loop);
    ck_assert_str_eq((char *)order.data, "abcd");
    loop_post(loop, &notes[4].task);
    event_loop_free(loop);
    ck_assert_str_eq((char *)order.data, "abcde");
    buffer_free(&order);
}
END_TEST

#define POSTERS 3
#define POSTS 1000

struct poster {
    pthread_t thread;
    struct loop *loop;
    int *unfinished;
    atomic_int received;
    struct letter {
        struct task task;
        struct poster *from;
    } letters[POSTS];
};

static void receive_letter(struct task *task)
{
    struct letter *letter = CONTAINER_OF(task, struct letter, task);
    struct poster *poster = letter->from;
    ck_assert_int_eq(letter - poster->letters, poster->received);
    if (++poster->received == POSTS && --*poster->unfinished == 0)
        event_loop_stop(poster->loop);
}

/* Waiting now and then lets the loop fall asleep, where a lost wake-up would hang it. */
static void *post_letters(void *argument)
{
    struct poster *poster = argument;
    for (int i = 0; i < POSTS; i++) {
        while (i % 10 == 0 && poster->received < i)
            sched_yield();
        poster->letters[i] = (struct letter){{receive_letter, NULL}, poster};
        loop_post(poster->loop, &poster->letters[i].task);
    }
    return NULL;
}

START_TEST(tasks_from_other_threads_all_run_in_the_order_posted)
{
    leat_error err;
    struct loop *loop = new_loop();
    int unfinished = POSTERS;
    struct poster *posters = mem_zalloc(POSTERS, sizeof *posters);
    for (int i = 0; i < POSTERS; i++) {
        posters[i].loop = loop;
        posters[i].unfinished = &unfinished;
        ck_assert_ok(thread_start(&posters[i].thread, "poster", post_letters, &posters[i], &err),
                     &err);
    }
    event_loop_run(loop);
    event_loop_free(loop);
    for (int i = 0; i < POSTERS; i++)
        pthread_join(posters[i].thread, NULL);
    ck_assert_int_eq(unfinished, 0);
    free(posters);
}
END_TEST

static void must_not_fire(void *context)
{
    ck_abort_msg("%s fired", (const char *)context);
}

START_TEST(a_timer_follows_its_last_start_and_is_never_early)
{
    struct loop *loop = new_loop();
    struct timer *stopped = timer_new(loop, must_not_fire, "a stopped timer");
    struct timer *endless = timer_new(loop, must_not_fire, "an endless timer");
    struct timer *moved = timer_new(loop, stop_loop, loop);
    timer_start(stopped, 0);
    timer_stop(stopped);
    timer_start(endless, INT64_MAX);
    for (int64_t delay_ms = 0; delay_ms < 8; delay_ms++) {
        int64_t start_us = clock_now_us(loop->clock);
        timer_start(moved, delay_ms % 2 == 0 ? 3600000 : 0);
        timer_start(moved, delay_ms);
        event_loop_run(loop);
        ck_assert_int_ge(clock_now_us(loop->clock) - start_us, delay_ms * 1000);
    }
    timer_free(stopped);
    timer_free(endless);
    timer_free(moved);
    event_loop_free(loop);
}
END_TEST

#define MAX_FRAME_BYTES ((size_t)16 << 20)

/* A server that sends frames back, and one client. Whatever the client sees stops the loop. */
struct echo {
    struct loop *loop;
    struct listener *listener;
    struct connection *server;
    struct connection *client;
    struct buffer reply;
    leat_error end;
};

static void send_frame(struct connection *connection, leat_bytes frame)
{
    buffer_u32(connection_output(connection), (uint32_t)frame.size);
    buffer_put(connection_output(connection), frame.data, frame.size);
    connection_flush(connection);
}

static bool send_back(void *context, uint8_t *data, size_t size)
{
    send_frame(((struct echo *)context)->server, bytes_of(data, size));
    return true;
}

static bool keep_reply(void *context, uint8_t *data, size_t size)
{
    struct echo *echo = context;
    buffer_put(&echo->reply, data, size);
    event_loop_stop(echo->loop);
    return true;
}

static void keep_end(void *context, const leat_error *reason)
{
    struct echo *echo = context;
    echo->end = *reason;
    event_loop_stop(echo->loop);
}

static void accept_server(void *context, socket_handle socket)
{
    static const struct connection_handler handler = {.frame = send_back, .closed = keep_end};
    struct echo *echo = context;
    echo->server = connection_adopt(echo->loop, socket, MAX_FRAME_BYTES, &handler, echo);
}

static void echo_start(struct echo *echo, struct address address)
{
    static const struct connection_handler handler = {.frame = keep_reply, .closed = keep_end};
    leat_error err;
    *echo = (struct echo){.loop = new_loop()};
    ck_assert_ok(loop_listen(echo->loop, &address, accept_server, echo, &echo->listener, &err),
                 &err);
    echo->client =
        connection_open(echo->loop, &echo->listener->address, MAX_FRAME_BYTES, &handler, echo);
}

static void check_echo(struct echo *echo, leat_bytes frame)
{
    echo->reply.size = 0;
    send_frame(echo->client, frame);
    event_loop_run(echo->loop);
    ck_assert_msg(bytes_equal(buffer_bytes(&echo->reply), frame), "%s", echo->end.message);
}

static void echo_free(struct echo *echo)
{
    connection_close(echo->client);
    connection_close(echo->server);
    listener_close(echo->listener);
    event_loop_free(echo->loop);
    buffer_free(&echo->reply);
}

START_TEST(frames_larger_than_the_socket_buffers_cross_a_named_host)
{
    struct echo echo;
    echo_start(&echo, (struct address){"localhost", 0});
    uint8_t *large = mem_alloc(MAX_FRAME_BYTES);
    for (size_t i = 0; i < MAX_FRAME_BYTES; i += 8)
        store_u64(large + i, i);
    check_echo(&echo, leat_str("small"));
    check_echo(&echo, bytes_of(large, MAX_FRAME_BYTES));
    struct address local;
    struct address remote;
    connection_addresses(echo.client, &local, &remote);
    ck_assert_str_eq(remote.host, "127.0.0.1");
    ck_assert_uint_eq(remote.port, echo.listener->address.port);
    free(large);
    echo_free(&echo);
}
END_TEST

START_TEST(a_peer_that_leaves_is_an_end_and_writing_to_it_raises_no_signal)
{
    struct echo echo;
    echo_start(&echo, (struct address){"127.0.0.1", 0});
    check_echo(&echo, leat_str("hello"));
    connection_close(echo.server);
    echo.server = NULL;
    event_loop_run(echo.loop);
    ck_assert_int_eq(echo.end.status, LEAT_END);
    for (int i = 0; i < 3; i++) {
        send_frame(echo.client, leat_str("anyone?"));
        event_loop_stop(echo.loop);
        event_loop_run(echo.loop);
    }
    echo_free(&echo);
}
END_TEST

START_TEST(a_taken_port_and_a_closed_one_are_named)
{
    leat_error err;
    struct echo echo;
    echo_start(&echo, (struct address){"127.0.0.1", 0});
    struct address address = echo.listener->address;
    struct listener *second;
    ck_assert_int_eq(loop_listen(echo.loop, &address, accept_server, NULL, &second, &err),
                     LEAT_BUSY);
    ck_assert_ptr_nonnull(strstr(err.message, address_format(&address).text));
    listener_close(echo.listener);
    echo.listener = NULL;
    event_loop_run(echo.loop);
    ck_assert_int_eq(echo.end.status, LEAT_NETWORK);
    char *expected = mem_format("connect to 127.0.0.1:%u: Connection refused", address.port);
    ck_assert_str_eq(echo.end.message, expected);
    free(expected);
    echo_free(&echo);
}
END_TEST

START_TEST(a_connection_may_be_closed_while_its_name_is_looked_up)
{
    struct echo echo;
    echo_start(&echo, (struct address){"localhost", 0});
    echo_free(&echo);
    ck_assert_int_eq(echo.end.status, LEAT_OK);
}
END_TEST

static void restore_limit(void *limit)
{
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, limit), 0);
}

START_TEST(running_out_of_descriptors_delays_a_peer_and_ends_no_process)
{
    struct echo echo;
    echo_start(&echo, (struct address){"127.0.0.1", 0});
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    ck_assert_int_eq(
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free + 1, limit.rlim_max}), 0);
    struct loop *another;
    ck_assert_int_eq(event_loop_new(&another, NULL), LEAT_IO);
    struct timer *relief = timer_new(echo.loop, restore_limit, &limit);
    timer_start(relief, 20);
    check_echo(&echo, leat_str("at last"));
    timer_free(relief);
    echo_free(&echo);
}
END_TEST

TEST_SUITE(event_loop, posted_tasks_run_before_deferred_ones_and_before_a_stop,
           tasks_from_other_threads_all_run_in_the_order_posted,
           a_timer_follows_its_last_start_and_is_never_early,
           frames_larger_than_the_socket_buffers_cross_a_named_host,
           a_peer_that_leaves_is_an_end_and_writing_to_it_raises_no_signal,
           a_taken_port_and_a_closed_one_are_named,
           a_connection_may_be_closed_while_its_name_is_looked_up,
           running_out_of_descriptors_delays_a_peer_and_ends_no_process);
