#include "broker/replica/producers.h"
#include "common/wire/kafka_error.h"
#include "tests/unit/harness.h"

#define DUPLICATE_OF(offset) (-100 - (offset))

struct sent {
    int64_t id;
    int16_t epoch;
    int32_t sequence;
    int32_t count;
};

static struct batch_header header_of(struct sent sent, int64_t offset)
{
    return (struct batch_header){.base_offset = offset,
                                 .producer_id = sent.id,
                                 .producer_epoch = sent.epoch,
                                 .base_sequence = sent.sequence,
                                 .last_offset_delta = sent.count - 1,
                                 .count = sent.count};
}

/* The error, or DUPLICATE_OF() the original's offset. A new batch is stored at `offset`. */
static int64_t send(struct producers *producers, struct sent sent, int64_t offset)
{
    struct batch_header header = header_of(sent, offset);
    const struct stored_batch *original = NULL;
    int16_t error = producers_check(producers, &header, &original, NULL);
    if (original != NULL)
        return DUPLICATE_OF(original->base_offset);
    if (error == KAFKA_NONE)
        producers_note_append(producers, &header, offset);
    return error;
}

START_TEST(a_retry_of_any_of_the_last_five_batches_gets_its_offset_even_after_a_restart)
{
    struct producers before = {0};
    for (int32_t i = 0; i < 6; i++)
        ck_assert_int_eq(send(&before, (struct sent){7, 0, 2 * i, 2}, 10 + 2 * i), KAFKA_NONE);
    struct buffer saved = {0};
    producers_save(&before, &saved);
    struct producers after = {0};
    struct reader in = reader_of(buffer_bytes(&saved));
    producers_restore(&after, &in);
    ck_assert_ptr_null(in.failed_field);

    for (int32_t i = 1; i < 6; i++)
        ck_assert_int_eq(send(&after, (struct sent){7, 0, 2 * i, 2}, 99), DUPLICATE_OF(10 + 2 * i));
    ck_assert_int_eq(send(&after, (struct sent){7, 0, 0, 2}, 99),
                     KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    ck_assert_int_eq(send(&after, (struct sent){7, 0, 10, 3}, 99),
                     KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    ck_assert_int_eq(send(&after, (struct sent){7, 0, 12, 1}, 99), KAFKA_NONE);
    buffer_free(&saved);
    producers_free(&before);
    producers_free(&after);
}
END_TEST

START_TEST(a_higher_epoch_starts_at_zero_and_fences_the_lower)
{
    struct producers producers = {0};
    ck_assert_int_eq(send(&producers, (struct sent){7, 1, 40, 1}, 0), KAFKA_NONE);
    ck_assert_int_eq(send(&producers, (struct sent){7, 2, 41, 1}, 1),
                     KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    ck_assert_int_eq(send(&producers, (struct sent){7, 2, 0, 1}, 1), KAFKA_NONE);
    ck_assert_int_eq(send(&producers, (struct sent){7, 1, 40, 1}, 2), KAFKA_INVALID_PRODUCER_EPOCH);
    producers_free(&producers);
}
END_TEST

START_TEST(sequences_wrap_to_zero)
{
    struct producers producers = {0};
    ck_assert_int_eq(send(&producers, (struct sent){7, 0, INT32_MAX - 1, 5}, 0), KAFKA_NONE);
    ck_assert_int_eq(send(&producers, (struct sent){7, 0, 3, 1}, 5), KAFKA_NONE);
    producers_free(&producers);
}
END_TEST

START_TEST(a_batch_cannot_overtake_a_first_one_that_was_refused)
{
    struct producers producers = {0};
    struct batch_header first = header_of((struct sent){7, 0, 0, 3}, 0);
    producers_note_refusal(&producers, &first, 0);
    ck_assert_int_eq(send(&producers, (struct sent){7, 0, 3, 1}, 0),
                     KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    ck_assert_int_eq(send(&producers, (struct sent){7, 0, 0, 3}, 0), KAFKA_NONE);
    producers_free(&producers);
}
END_TEST

START_TEST(the_longest_silent_producers_are_forgotten_first)
{
    struct producers producers = {0};
    for (int64_t id = 0; id <= MAX_PRODUCERS; id++)
        send(&producers, (struct sent){id, 0, 0, 1}, id);
    ck_assert_uint_le(producers.by_id.count, MAX_PRODUCERS);
    ck_assert_int_eq(send(&producers, (struct sent){MAX_PRODUCERS / 2, 0, 0, 1}, 0),
                     DUPLICATE_OF(MAX_PRODUCERS / 2));
    ck_assert_int_eq(send(&producers, (struct sent){0, 0, 9, 1}, 0), KAFKA_NONE);
    ck_assert(producers_expire(&producers, MAX_PRODUCERS));
    ck_assert_uint_eq(producers.by_id.count, 1);
    producers_free(&producers);
}
END_TEST

TEST_SUITE(producers, a_retry_of_any_of_the_last_five_batches_gets_its_offset_even_after_a_restart,
           a_higher_epoch_starts_at_zero_and_fences_the_lower, sequences_wrap_to_zero,
           a_batch_cannot_overtake_a_first_one_that_was_refused,
           the_longest_silent_producers_are_forgotten_first);
