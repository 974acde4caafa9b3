#include "broker/replica/producers.h"
#include "common/base/rng.h"
#include "common/wire/kafka_error.h"
#include "tests/unit/harness.h"

#include <stdlib.h>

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
    if (original != NULL && error == KAFKA_NONE)
        return DUPLICATE_OF(original->base_offset);
    if (error == KAFKA_NONE)
        producers_note_append(producers, &header, offset);
    return error;
}

static struct producers restart(struct producers *before)
{
    struct buffer saved = {0};
    producers_save(before, &saved);
    producers_free(before);
    struct producers after = {0};
    struct reader in = reader_of(buffer_bytes(&saved));
    producers_restore(&after, &in);
    ck_assert(in.failed_field == NULL && in.left == 0);
    buffer_free(&saved);
    return after;
}

START_TEST(a_retry_of_any_of_the_last_five_batches_gets_its_offset_even_after_a_restart)
{
    struct producers before = {.alone = true};
    for (int32_t i = 0; i < 6; i++)
        ck_assert_int_eq(send(&before, (struct sent){7, 0, 2 * i, 2}, 10 + 2 * i), KAFKA_NONE);
    struct producers after = restart(&before);

    for (int32_t i = 1; i < 6; i++)
        ck_assert_int_eq(send(&after, (struct sent){7, 0, 2 * i, 2}, 99), DUPLICATE_OF(10 + 2 * i));
    ck_assert_int_eq(send(&after, (struct sent){7, 0, 0, 2}, 99),
                     KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    ck_assert_int_eq(send(&after, (struct sent){7, 0, 10, 3}, 99),
                     KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    ck_assert_int_eq(send(&after, (struct sent){7, 0, 12, 1}, 99), KAFKA_NONE);
    producers_free(&after);
}
END_TEST

START_TEST(an_older_retry_is_known_to_be_stored_as_far_back_as_there_is_no_gap)
{
    struct producers before = {0};
    producers_inherit(&before);
    for (int32_t i = 0; i < 8; i++) /* Sequences -2 to 13, of which 4 and up are remembered. */
        ck_assert_int_eq(
            send(&before, (struct sent){7, 0, (2 * i - 2) & INT32_MAX, 2}, (int64_t)2 * i), 0);
    struct producers after = restart(&before);

    const int64_t stored = KAFKA_DUPLICATE_SEQUENCE_NUMBER;
    const int64_t refused = KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER;
    ck_assert_int_eq(send(&after, (struct sent){7, 0, 2, 2}, 99), stored);
    ck_assert_int_eq(send(&after, (struct sent){7, 0, INT32_MAX - 1, 2}, 99), stored);
    ck_assert_int_eq(send(&after, (struct sent){7, 0, INT32_MAX - 3, 2}, 99), refused);
    ck_assert_int_eq(send(&after, (struct sent){7, 0, 2, 20}, 99), refused);
    ck_assert_int_eq(send(&after, (struct sent){7, 0, 16, 2}, 99), refused);

    for (int32_t i = 0; i < 5; i++) { /* Copied from a compacted log, which has a gap. */
        struct batch_header copied = header_of((struct sent){7, 0, 20 + i, 1}, 30 + i);
        producers_note_append(&after, &copied, 0);
    }
    ck_assert_int_eq(send(&after, (struct sent){7, 0, 19, 1}, 99), refused);
    producers_free(&after);
}
END_TEST

START_TEST(a_higher_epoch_starts_at_zero_and_fences_the_lower)
{
    struct producers producers = {0};
    producers_inherit(&producers);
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
    producers_inherit(&producers);
    ck_assert_int_eq(send(&producers, (struct sent){7, 0, INT32_MAX - 1, 5}, 0), KAFKA_NONE);
    ck_assert_int_eq(send(&producers, (struct sent){7, 0, 3, 1}, 5), KAFKA_NONE);
    producers_free(&producers);
}
END_TEST

START_TEST(a_batch_cannot_overtake_a_first_one_that_was_refused)
{
    struct producers producers = {0};
    producers_inherit(&producers);
    struct batch_header first = header_of((struct sent){7, 0, 0, 3}, 0);
    producers_note_refusal(&producers, &first, 0);
    producers_truncate(&producers, 0, false); /* As when the next write fails too. */
    ck_assert_int_eq(send(&producers, (struct sent){7, 0, 3, 1}, 0),
                     KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    ck_assert_int_eq(send(&producers, (struct sent){7, 0, 0, 3}, 0), KAFKA_NONE);
    producers_free(&producers);
}
END_TEST

START_TEST(nor_can_one_of_a_producer_that_is_known_only_by_a_marker)
{
    for (int16_t epoch = 4; epoch <= 5; epoch++) {
        struct producers producers = {0};
        producers_inherit(&producers);
        struct batch_header marker = header_of((struct sent){7, 4, -1, 1}, 0);
        producers_note_marker(&producers, &marker, 0, 0);
        struct batch_header first = header_of((struct sent){7, epoch, 0, 3}, 1);
        producers_note_refusal(&producers, &first, 0);
        ck_assert_int_eq(send(&producers, (struct sent){7, epoch, 3, 1}, 1),
                         KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
        ck_assert_int_eq(send(&producers, (struct sent){7, epoch, 0, 3}, 1), KAFKA_NONE);
        ck_assert_int_eq(producers_standing(&producers, 7).last_marker, 0);
        producers_free(&producers);
    }
}
END_TEST

START_TEST(a_stranger_that_was_refused_is_not_admitted_because_another_has_been_forgotten)
{
    struct producers producers = {0};
    send(&producers, (struct sent){7, 0, 0, 1}, 0);
    struct batch_header refused = header_of((struct sent){99, 0, 3, 2}, 0);
    producers_note_refusal(&producers, &refused, 10);
    ck_assert(producers_expire(&producers, 5));
    ck_assert_int_eq(send(&producers, (struct sent){99, 0, 5, 1}, 1),
                     KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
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

static bool admits_a_stranger(const struct producers *producers)
{
    struct batch_header header = header_of((struct sent){99, 0, 5, 1}, 0);
    const struct stored_batch *original = NULL;
    return producers_check(producers, &header, &original, NULL) == KAFKA_NONE;
}

START_TEST(a_stranger_starts_at_zero_unless_a_producer_may_have_been_forgotten)
{
    struct producers producers = {0};
    struct batch_header second = header_of((struct sent){99, 0, 5, 1}, 0);
    producers_note_refusal(&producers, &second, 0);
    send(&producers, (struct sent){7, 0, 0, 1}, 0);
    producers = restart(&producers);
    ck_assert(!admits_a_stranger(&producers));

    ck_assert(producers_expire(&producers, 1));
    producers = restart(&producers);
    ck_assert(admits_a_stranger(&producers));

    producers_truncate(&producers, 0, true);
    ck_assert(!admits_a_stranger(&producers));
    send(&producers, (struct sent){7, 0, 0, 1}, 10); /* After a gap. */
    ck_assert(admits_a_stranger(&producers));

    producers_truncate(&producers, 10, true);
    ck_assert(admits_a_stranger(&producers));
    producers_inherit(&producers);
    producers_truncate(&producers, 0, true);
    ck_assert(admits_a_stranger(&producers));
    producers_free(&producers);
}
END_TEST

enum {
    IDS = 4
};

struct history {
    VECTOR(struct batch_header) log;
    VECTOR(struct batch_header) ever;
    struct producers producers;
};

static int64_t end_of_first(const struct history *history, size_t count)
{
    return count == 0 ? 0 : batch_next_offset(&history->log.items[count - 1]);
}

static void append_drawn(struct history *history, struct rng *rng)
{
    struct sent sent = {.id = (int64_t)rng_below(rng, IDS + 1) - 1};
    sent.count = 1 + (int32_t)rng_below(rng, 3);
    for (size_t i = 0; i < history->log.count; i++) {
        const struct batch_header *earlier = &history->log.items[i];
        if (earlier->producer_id == sent.id) {
            sent.epoch = earlier->producer_epoch;
            sent.sequence = earlier->base_sequence + earlier->count;
        }
    }
    if (rng_one_in(rng, 10)) {
        sent.epoch++;
        sent.sequence = 0;
    }
    int64_t offset = end_of_first(history, history->log.count);
    ck_assert_int_eq(send(&history->producers, sent, offset), KAFKA_NONE);
    *VECTOR_PUSH(&history->log) = *VECTOR_PUSH(&history->ever) = header_of(sent, offset);
}

static int64_t answer(const struct producers *producers, const struct batch_header *header)
{
    const struct stored_batch *original = NULL;
    int16_t error = producers_check(producers, header, &original, NULL);
    return original != NULL && error == KAFKA_NONE ? DUPLICATE_OF(original->base_offset) : error;
}

static bool holds_sequences_of(const struct history *history, const struct batch_header *header)
{
    for (size_t i = 0; i < history->log.count; i++) {
        const struct batch_header *each = &history->log.items[i];
        if (each->producer_id == header->producer_id &&
            each->producer_epoch == header->producer_epoch &&
            each->base_sequence + each->count >= header->base_sequence + header->count)
            return true;
    }
    return false;
}

/* Offers every batch that there has ever been, to the state and to a replay of the log. Without
 * `exactly`, the state may know less, but it never points at a batch that the log lacks. */
static void compare_with_replay(const struct history *history, bool exactly)
{
    struct producers replayed = {0};
    for (size_t i = 0; i < history->log.count; i++)
        producers_note_append(&replayed, &history->log.items[i], 0);
    for (size_t i = 0; i < history->ever.count; i++) {
        int64_t got = answer(&history->producers, &history->ever.items[i]);
        int64_t expected = answer(&replayed, &history->ever.items[i]);
        if (got == KAFKA_DUPLICATE_SEQUENCE_NUMBER)
            ck_assert(holds_sequences_of(history, &history->ever.items[i]));
        bool matters = exactly || got <= DUPLICATE_OF(0) || expected == KAFKA_NONE;
        if (matters && got != expected)
            ck_abort_msg("batch %zu gets %lld, and after a replay %lld", i, (long long)got,
                         (long long)expected);
    }
    producers_free(&replayed);
}

static void cut(struct history *history, size_t kept)
{
    producers_truncate(&history->producers, end_of_first(history, kept), false);
    history->log.count = kept;
}

START_TEST(a_cut_leaves_what_a_replay_gives_and_a_deeper_one_nothing_false)
{
    for (uint64_t round = 0; round < 100; round++) {
        struct rng rng = {test_seed() + round};
        struct history history = {0};
        size_t settled = 0;
        for (int step = 0; step < 200; step++) {
            uint64_t choice = rng_below(&rng, 40);
            size_t place = settled + rng_below(&rng, history.log.count - settled + 1);
            if (choice < 35) {
                append_drawn(&history, &rng);
            } else if (choice < 37) {
                producers_settle(&history.producers, end_of_first(&history, settled = place));
            } else if (choice < 38) {
                history.producers = restart(&history.producers);
            } else {
                cut(&history, place);
                compare_with_replay(&history, true);
            }
        }
        cut(&history, rng_below(&rng, settled + 1));
        compare_with_replay(&history, false);
        producers_free(&history.producers);
        free(history.log.items);
        free(history.ever.items);
    }
}
END_TEST

START_TEST(undo_records_are_bounded_and_a_sole_replica_keeps_none)
{
    struct producers producers = {0};
    for (int32_t i = 0; i < 3 * MAX_UNDO_RECORDS; i++)
        send(&producers, (struct sent){7, 0, i, 1}, i);
    producers_truncate(&producers, (int64_t)2 * MAX_UNDO_RECORDS, false);
    ck_assert_int_eq(send(&producers, (struct sent){7, 0, 2 * MAX_UNDO_RECORDS - 5, 1}, 0),
                     DUPLICATE_OF(2 * MAX_UNDO_RECORDS - 5));
    producers_truncate(&producers, MAX_UNDO_RECORDS, false);
    ck_assert_uint_eq(producers.by_id.count, 0);

    producers_set_alone(&producers, true);
    producers = restart(&producers);
    send(&producers, (struct sent){8, 0, 0, 1}, MAX_UNDO_RECORDS);
    ck_assert_ptr_null(producers.undo);
    producers_free(&producers);
}
END_TEST

START_TEST(a_cut_beyond_the_undo_records_still_knows_who_is_in_a_transaction)
{
    struct producers producers = {0};
    struct transactions transactions = {0};
    /* Producer 1's marker is cut, and so is producer 2's first batch. */
    struct batch_header batches[] = {header_of((struct sent){1, 4, 0, 1}, 0),
                                     header_of((struct sent){2, 0, 0, 1}, 1),
                                     header_of((struct sent){2, 0, 1, 1}, 2)};
    batches[0].attributes = batches[2].attributes = BATCH_TRANSACTIONAL;
    for (size_t i = 0; i < COUNT_OF(batches); i++)
        producers_note_append(&producers, &batches[i], 0);
    transactions_begin(&transactions, 1, 4, 0);
    transactions_begin(&transactions, 2, 0, 2);
    struct batch_header marker = header_of((struct sent){1, 5, -1, 1}, 3);
    producers_note_marker(&producers, &marker, 0, 0);
    transactions_end(&transactions, &(struct marker){1, 5, 0, true}, 3);
    for (int32_t i = 0; i < MAX_UNDO_RECORDS; i++)
        send(&producers, (struct sent){7, 0, i, 1}, 4 + i);

    producers_truncate(&producers, 2, false);
    transactions_truncate(&transactions, 2);
    producers_agree_with(&producers, &transactions);
    ck_assert(producers_standing(&producers, 1).in_transaction);
    ck_assert_int_eq(producers_standing(&producers, 1).epoch, 4);
    ck_assert(!producers_standing(&producers, 2).in_transaction);
    producers_free(&producers);
    transactions_free(&transactions);
}
END_TEST

TEST_SUITE(producers, a_cut_beyond_the_undo_records_still_knows_who_is_in_a_transaction,
           a_stranger_starts_at_zero_unless_a_producer_may_have_been_forgotten,
           a_cut_leaves_what_a_replay_gives_and_a_deeper_one_nothing_false,
           undo_records_are_bounded_and_a_sole_replica_keeps_none,
           a_retry_of_any_of_the_last_five_batches_gets_its_offset_even_after_a_restart,
           an_older_retry_is_known_to_be_stored_as_far_back_as_there_is_no_gap,
           a_higher_epoch_starts_at_zero_and_fences_the_lower, sequences_wrap_to_zero,
           a_batch_cannot_overtake_a_first_one_that_was_refused,
           nor_can_one_of_a_producer_that_is_known_only_by_a_marker,
           a_stranger_that_was_refused_is_not_admitted_because_another_has_been_forgotten,
           the_longest_silent_producers_are_forgotten_first);
