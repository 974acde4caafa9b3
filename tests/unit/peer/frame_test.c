#include "broker/peer/messages.h"
#include "tests/unit/cluster/support.h"

static leat_status open_frame(const struct buffer *frame, size_t size, leat_bytes *body,
                              leat_error *err)
{
    enum peer_type type = PEER_HELLO;
    return peer_frame_open(bytes_of(frame->data + 4, size - 4), &type, body, err);
}

static struct buffer a_heartbeat(void)
{
    struct buffer frame = {0};
    struct peer_place member = {3, leat_str("c"), 9093};
    peer_message_write(&frame, PEER_HEARTBEAT, &peer_heartbeat_schema, 0,
                       &(struct peer_heartbeat){.tick = 7, .members = {&member, 1}});
    return frame;
}

START_TEST(a_message_comes_out_of_its_frame_as_it_went_in)
{
    struct buffer frame = a_heartbeat();
    struct arena arena = {0};
    struct peer_heartbeat read;
    leat_bytes body;
    leat_error err;
    ck_assert_uint_eq(load_u32(frame.data), frame.size - 4);
    ck_assert_ok(open_frame(&frame, frame.size, &body, &err), &err);
    ck_assert_ok(peer_message_read(body, &peer_heartbeat_schema, 0, &arena, &read, &err), &err);
    ck_assert_int_eq(read.tick, 7);
    ck_assert_bytes(read.members.items[0].host, "c");
    arena_free(&arena);
    buffer_free(&frame);
}
END_TEST

START_TEST(any_flipped_bit_or_lost_tail_is_noticed)
{
    struct buffer frame = a_heartbeat();
    leat_bytes body;
    for (size_t bit = 32; bit < frame.size * 8; bit++) {
        frame.data[bit / 8] ^= (uint8_t)(1U << bit % 8);
        ck_assert_int_eq(open_frame(&frame, frame.size, &body, NULL), LEAT_CORRUPT);
        frame.data[bit / 8] ^= (uint8_t)(1U << bit % 8);
    }
    for (size_t size = 4; size < frame.size; size++)
        ck_assert_int_eq(open_frame(&frame, size, &body, NULL), LEAT_CORRUPT);
    buffer_free(&frame);
}
END_TEST

START_TEST(a_type_beyond_the_table_is_refused)
{
    struct buffer frame = {0};
    leat_bytes body;
    leat_error err;
    peer_frame_end(&frame, peer_frame_begin(&frame, PEER_TYPE_LIMIT));
    ck_assert_int_eq(open_frame(&frame, frame.size, &body, &err), LEAT_CORRUPT);
    ck_assert_has(err.message, "unknown type 96");
    buffer_free(&frame);
}
END_TEST

START_TEST(an_address_from_the_wire_must_fit)
{
    struct address address;
    char long_host[sizeof address.host];
    memset(long_host, 'a', sizeof long_host);
    ck_assert(peer_address_of(bytes_of(long_host, sizeof long_host - 1), 65535, &address));
    ck_assert(!peer_address_of(bytes_of(long_host, sizeof long_host), 1, &address));
    ck_assert(!peer_address_of(bytes_of("a\0b", 3), 1, &address));
    ck_assert(!peer_address_of(leat_str(""), 1, &address));
    ck_assert(!peer_address_of(leat_str("a"), 0, &address));
    ck_assert(!peer_address_of(leat_str("a"), 65536, &address));
}
END_TEST

TEST_SUITE(frame, a_message_comes_out_of_its_frame_as_it_went_in,
           any_flipped_bit_or_lost_tail_is_noticed, a_type_beyond_the_table_is_refused,
           an_address_from_the_wire_must_fit);
