#include "broker/replica/message.h"
#include "common/base/rng.h"
#include "tests/unit/harness.h"

#include <stdlib.h>

static void put_filler(struct buffer *out, int64_t offset, int32_t epoch)
{
    struct filler filler = filler_at(offset, epoch);
    buffer_put(out, filler.bytes, sizeof filler.bytes);
}

static struct message push_of(const struct buffer *batches)
{
    return (struct message){.kind = MESSAGE_PUSH,
                            .id = {{{1, 2, 3}}, 7},
                            .epoch = 5,
                            .attempt = 0xfedcba98,
                            .push = {10, 9, 1700000000000},
                            .batches = buffer_bytes(batches)};
}

static void expect_refusal(const struct message *message, const char *cause)
{
    struct buffer bytes = {0};
    message_write(message, &bytes);
    struct reader in = reader_of(buffer_bytes(&bytes));
    struct message read;
    leat_error err;
    ck_assert_int_eq(message_read(&in, &read, &err), LEAT_CORRUPT);
    ck_assert_msg(strstr(err.message, cause) != NULL, "%s", err.message);
    buffer_free(&bytes);
}

START_TEST(messages_are_read_back_one_after_another)
{
    struct buffer batches = {0};
    put_filler(&batches, 10, 4);
    put_filler(&batches, 20, 5);
    struct message push = push_of(&batches);
    struct buffer bytes = {0};
    message_write(&push, &bytes);
    message_write(&(struct message){.kind = MESSAGE_FOLLOW, .follow = {3, 2, -1}}, &bytes);

    struct reader in = reader_of(buffer_bytes(&bytes));
    struct message read;
    leat_error err;
    ck_assert_ok(message_read(&in, &read, &err), &err);
    ck_assert_mem_eq(&read.id, &push.id, sizeof push.id);
    ck_assert(read.kind == MESSAGE_PUSH && read.epoch == 5 && read.attempt == push.attempt);
    ck_assert_mem_eq(read.fields, push.fields, sizeof push.fields);
    ck_assert(bytes_equal(read.batches, push.batches));
    struct batch_header header;
    const uint8_t *batch = batches_take(&read.batches, &header);
    ck_assert(batch_crc_matches(batch, &header) && batch_next_offset(&header) == 11);
    ck_assert_ok(message_read(&in, &read, &err), &err);
    ck_assert(read.kind == MESSAGE_FOLLOW && read.follow.end == 3 && read.follow.last_epoch == -1);
    ck_assert_uint_eq(in.left, 0);
    buffer_free(&bytes);
    buffer_free(&batches);
}
END_TEST

START_TEST(numbers_out_of_range_are_refused)
{
    expect_refusal(&(struct message){.kind = MESSAGE_ACK, .ack = {-1, 0}}, "offset");
    expect_refusal(&(struct message){.kind = MESSAGE_RESTART, .restart = {INT64_MAX, 0}}, "offset");
    expect_refusal(&(struct message){.kind = MESSAGE_CUT, .cut = {0, INT32_MAX + 1LL}}, "epoch");
}
END_TEST

START_TEST(batches_that_are_torn_or_out_of_order_or_from_a_later_epoch_are_refused)
{
    static const struct {
        int64_t offset;
        int32_t epoch;
        size_t missing;
    } seconds[] = {{11, 4, 1}, {10, 4, 0}, {11, 3, 0}, {11, 6, 0}, {INT64_MAX, 4, 0}};
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        struct buffer batches = {0};
        put_filler(&batches, 10, 4);
        put_filler(&batches, seconds[i].offset, seconds[i].epoch);
        batches.size -= seconds[i].missing;
        struct message push = push_of(&batches);
        expect_refusal(&push, "batch");
        buffer_free(&batches);
    }
}
END_TEST

/* The sanitizers watch the reads, and batches_take() asserts. */
START_TEST(a_damaged_message_is_refused_or_safe_to_walk)
{
    struct rng rng = {test_seed()};
    struct buffer batches = {0};
    put_filler(&batches, 10, 4);
    put_filler(&batches, 20, 5);
    struct message push = push_of(&batches);
    struct buffer whole = {0};
    message_write(&push, &whole);
    int refused = 0;
    for (int round = 0; round < 20000; round++) {
        size_t size = rng_one_in(&rng, 4) ? 1 + rng_below(&rng, whole.size) : whole.size;
        uint8_t *bytes = memcpy(mem_alloc(size), whole.data, size);
        bytes[rng_below(&rng, size)] = (uint8_t)rng_next(&rng);
        struct reader in = reader_of(bytes_of(bytes, size));
        struct message read;
        if (message_read(&in, &read, NULL) != LEAT_OK)
            refused++;
        else
            for (struct batch_header header; read.batches.size > 0;)
                batches_take(&read.batches, &header);
        free(bytes);
    }
    ck_assert(refused > 5000 && refused < 15000);
    buffer_free(&whole);
    buffer_free(&batches);
}
END_TEST

TEST_SUITE(message, messages_are_read_back_one_after_another, numbers_out_of_range_are_refused,
           batches_that_are_torn_or_out_of_order_or_from_a_later_epoch_are_refused,
           a_damaged_message_is_refused_or_safe_to_walk);
