/* Framed connections, over the simulator's network, where bytes come in any pieces. */
#include "common/base/crc32c.h"
#include "common/net/connection.h"
#include "tests/sim/network.h"
#include "tests/unit/harness.h"

#include <stdlib.h>

#define MAX_FRAME_BYTES ((size_t)2 << 20)
#define MOMENT_US 100000

/* A sender and a receiver on one loop. Each keeps a checksum of the frames and their sizes. */
struct pair {
    struct schedule schedule;
    struct network network;
    struct host host;
    struct loop *loop;
    struct listener *listener;
    struct connection *sender;
    struct connection *receiver;
    struct timer *resume;
    uint64_t hold_odds;
    uint64_t keep_odds;
    bool close_on_frame;
    uint32_t sent_sum;
    uint32_t received_sum;
    size_t received;
    size_t kept_in_place;
    size_t spliced;
    size_t released;
    size_t drained;
    leat_error end;
};

struct loan {
    struct pair *pair;
    size_t number;
    uint8_t bytes[];
};

static uint32_t add_frame(uint32_t sum, const uint8_t *data, size_t size)
{
    return crc32c(crc32c(sum, &size, sizeof size), data, size);
}

static bool on_frame(void *context, uint8_t *data, size_t size)
{
    struct pair *pair = context;
    if (chance(&pair->schedule.rng, pair->hold_odds)) {
        if (pair->hold_odds > 1)
            timer_start(pair->resume, (int64_t)rng_below(&pair->schedule.rng, 3));
        return false;
    }
    const uint8_t *before = data;
    void *kept = chance(&pair->schedule.rng, pair->keep_odds)
                     ? connection_keep_frame(pair->receiver, &data)
                     : NULL;
    pair->kept_in_place += kept != NULL && data == before;
    if (pair->close_on_frame) {
        connection_close(pair->receiver);
        pair->receiver = NULL;
    }
    pair->received_sum = add_frame(pair->received_sum, data, size);
    pair->received++;
    free(kept);
    return true;
}

static void on_resume(void *context)
{
    connection_resume(((struct pair *)context)->receiver);
}

static void on_drained(void *context)
{
    ((struct pair *)context)->drained++;
}

static void on_closed(void *context, const leat_error *reason)
{
    ((struct pair *)context)->end = *reason;
}

static const struct connection_handler handler = {NULL, on_frame, on_drained, on_closed};

static void on_accepted(void *context, socket_handle socket)
{
    struct pair *pair = context;
    pair->receiver = connection_adopt(pair->loop, socket, MAX_FRAME_BYTES, &handler, pair);
}

static struct pair *pair_new(uint64_t seed, size_t buffer_bytes)
{
    leat_error err;
    struct pair *pair = NEW(struct pair);
    schedule_init(&pair->schedule, seed);
    network_init(&pair->network, &pair->schedule);
    pair->network.faults.buffer_bytes = buffer_bytes;
    pair->host = (struct host){.network = &pair->network, .name = "host"};
    pair->loop = sim_loop_new(&pair->host, 2);
    pair->resume = timer_new(pair->loop, on_resume, pair);
    struct address address = {"host", 1};
    ck_assert_ok(loop_listen(pair->loop, &address, on_accepted, pair, &pair->listener, &err), &err);
    pair->sender = connection_open(pair->loop, &address, MAX_FRAME_BYTES, &handler, pair);
    return pair;
}

static void pair_free(struct pair *pair)
{
    connection_close(pair->sender);
    connection_close(pair->receiver);
    ck_assert_uint_eq(pair->released, pair->spliced);
    timer_free(pair->resume);
    listener_close(pair->listener);
    sim_loop_free(pair->loop);
    network_free(&pair->network);
    schedule_free(&pair->schedule);
    free(pair);
}

static void release_loan(void *context)
{
    struct loan *loan = context;
    ck_assert_uint_eq(loan->number, loan->pair->released++);
    free(loan);
}

/* The last `spliced` bytes of the frame are lent, and the rest copied. */
static void send_frame(struct pair *pair, size_t size, size_t spliced)
{
    struct loan *loan = mem_zalloc(1, sizeof *loan + size);
    for (size_t i = 0; i < size; i += 61)
        loan->bytes[i] = (uint8_t)rng_next(&pair->schedule.rng);
    loan->pair = pair;
    loan->number = pair->spliced++;
    pair->sent_sum = add_frame(pair->sent_sum, loan->bytes, size);
    struct buffer *out = connection_output(pair->sender);
    buffer_u32(out, (uint32_t)size);
    buffer_put(out, loan->bytes, size - spliced);
    connection_splice(pair->sender, out->size, bytes_of(loan->bytes + size - spliced, spliced),
                      release_loan, loan);
    connection_flush(pair->sender);
}

static void run_until_quiet(struct pair *pair)
{
    while (schedule_step(&pair->schedule, pair->schedule.now_us + MOMENT_US)) {
    }
}

START_TEST(frames_arrive_whole_and_in_order_however_they_are_split_held_or_kept)
{
    for (uint64_t run = 0; run < 40; run++) {
        struct pair *pair = pair_new(test_seed() + run, (size_t)4096 << run % 10);
        struct rng *rng = &pair->schedule.rng;
        pair->network.faults.split_odds = rng_below(rng, 3) * 2;
        pair->hold_odds = rng_below(rng, 3) * 3;
        pair->keep_odds = rng_below(rng, 3);
        for (int i = 0; i < 100; i++) {
            size_t size = rng_below(rng, (uint64_t)1 << rng_below(rng, 21));
            send_frame(pair, size, rng_below(rng, size + 1));
            if (rng_one_in(rng, run + 1))
                schedule_run_for(&pair->schedule, (int64_t)rng_below(rng, 2000));
        }
        run_until_quiet(pair);
        ck_assert_uint_eq(pair->received, 100);
        ck_assert_uint_eq(pair->received_sum, pair->sent_sum);
        ck_assert(pair->released == 100 && pair->drained > 0);
        ck_assert_uint_eq(connection_unsent_bytes(pair->sender), 0);
        pair_free(pair);
    }
}
END_TEST

START_TEST(the_small_frames_of_one_turn_take_one_write_and_one_read)
{
    struct pair *pair = pair_new(test_seed(), MAX_FRAME_BYTES);
    run_until_quiet(pair);
    for (int i = 0; i < 30; i++)
        send_frame(pair, 100, 50);
    run_until_quiet(pair);
    ck_assert_uint_eq(pair->received, 30);
    ck_assert_uint_eq(pair->network.counts.writes, 1);
    ck_assert_uint_eq(pair->network.counts.reads, 1);
    pair_free(pair);
}
END_TEST

START_TEST(large_frames_take_one_read_each_and_are_kept_without_a_copy)
{
    struct pair *pair = pair_new(test_seed(), (size_t)32 << 20);
    pair->keep_odds = 1;
    for (int i = 0; i < 20; i++)
        send_frame(pair, 1000000, 1000000);
    run_until_quiet(pair);
    ck_assert_uint_eq(pair->kept_in_place, 20);
    ck_assert_uint_le(pair->network.counts.reads, 21);
    pair_free(pair);
}
END_TEST

START_TEST(memory_follows_the_bytes_that_came_and_goes_when_they_stop)
{
    struct pair *pair = pair_new(test_seed(), MAX_FRAME_BYTES);
    buffer_u32(connection_output(pair->sender), MAX_FRAME_BYTES);
    for (int i = 0; i < 3; i++) {
        buffer_zeros(connection_output(pair->sender), 100);
        connection_flush(pair->sender);
        run_until_quiet(pair);
    }
    ck_assert_uint_eq(pair->loop->spare_input.count, 1);
    ck_assert_uint_le(pair->loop->spare_input.kept_bytes, MAX_FRAME_BYTES / 8);
    schedule_run_for(&pair->schedule, 3000000);
    ck_assert_uint_eq(pair->loop->spare_input.kept_bytes + pair->loop->spare_output.kept_bytes, 0);
    ck_assert_uint_eq(pair->schedule.heap.count, 0);
    pair_free(pair);
}
END_TEST

START_TEST(an_unfit_size_ends_the_connection_and_is_named)
{
    const char *cases[][2] = {
        {"\xff\xff\xff\xfe", "a frame claims a negative size, -2"},
        {"\x00\x20\x00\x01", "a frame of 2097153 bytes is over the limit of 2097152"},
        {"\x16\x03\x01\x02",
         "a frame of 369295618 bytes is over the limit of 2097152; the peer seems to speak TLS"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pair *pair = pair_new(test_seed(), MAX_FRAME_BYTES);
        send_frame(pair, 10, 0);
        buffer_put(connection_output(pair->sender), cases[i][0], 4);
        run_until_quiet(pair);
        ck_assert_uint_eq(pair->received, 1);
        ck_assert_str_eq(pair->end.message, cases[i][1]);
        pair_free(pair);
    }
}
END_TEST

START_TEST(a_held_connection_slows_its_sender)
{
    struct pair *pair = pair_new(test_seed(), 65536);
    pair->hold_odds = 1;
    for (int i = 0; i < 1000; i++)
        send_frame(pair, 1000, 0);
    run_until_quiet(pair);
    ck_assert_uint_gt(connection_unsent_bytes(pair->sender), 500000);
    pair->hold_odds = 0;
    connection_resume(pair->receiver);
    run_until_quiet(pair);
    ck_assert_uint_eq(pair->received_sum, pair->sent_sum);
    pair_free(pair);
}
END_TEST

START_TEST(a_held_connection_sees_its_peer_leave_and_still_has_the_frames)
{
    struct pair *pair = pair_new(test_seed(), 65536);
    pair->hold_odds = 1;
    run_until_quiet(pair);
    send_frame(pair, 10, 5);
    send_frame(pair, 0, 0);
    connection_close(pair->sender);
    pair->sender = NULL;
    run_until_quiet(pair);
    ck_assert_int_eq(pair->end.status, LEAT_END);
    pair->hold_odds = 0;
    connection_resume(pair->receiver);
    run_until_quiet(pair);
    ck_assert(pair->received == 2 && pair->received_sum == pair->sent_sum);
    pair_free(pair);
}
END_TEST

START_TEST(closing_inside_a_handler_spares_its_frame_and_delivers_no_more)
{
    struct pair *pair = pair_new(test_seed(), 4096);
    pair->close_on_frame = true;
    send_frame(pair, 100, 0);
    uint32_t first_sum = pair->sent_sum;
    send_frame(pair, 100, 0);
    send_frame(pair, 100000, 100000);
    run_until_quiet(pair);
    ck_assert(pair->received == 1 && pair->received_sum == first_sum);
    ck_assert_int_ne(pair->end.status, LEAT_OK);
    pair_free(pair);
}
END_TEST

TEST_SUITE(connection, frames_arrive_whole_and_in_order_however_they_are_split_held_or_kept,
           the_small_frames_of_one_turn_take_one_write_and_one_read,
           large_frames_take_one_read_each_and_are_kept_without_a_copy,
           memory_follows_the_bytes_that_came_and_goes_when_they_stop,
           an_unfit_size_ends_the_connection_and_is_named, a_held_connection_slows_its_sender,
           a_held_connection_sees_its_peer_leave_and_still_has_the_frames,
           closing_inside_a_handler_spares_its_frame_and_delivers_no_more);
