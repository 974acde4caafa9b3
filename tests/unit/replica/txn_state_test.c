/* The rules of a transactional id. */
#include "broker/txn/state.h"
#include "common/wire/kafka_error.h"
#include "tests/unit/harness.h"

#include <stdlib.h>

enum {
    ID = 7,
    FRESH_ID = 8,
    LAST_EPOCH = INT16_MAX - 1
};

static struct txn_partition partition = {.index = 1};

#define ASK(state, what, id, its_epoch, ...)                   \
    ask(state, (struct txn_ask){.verb = (what),                \
                                .producer_id = (id),           \
                                .epoch = (its_epoch),          \
                                .partitions = {&partition, 1}, \
                                .commit = __VA_ARGS__})

/* Carries out the verdict, with markers that are written at once. */
static int16_t ask(struct txn_state *state, struct txn_ask what)
{
    for (;;) {
        struct txn_verdict verdict = txn_decide(state, &what, FRESH_ID, 0);
        if (verdict.action == TXN_ANSWER)
            return verdict.error;
        struct txn_state next = verdict.action == TXN_WAIT ? txn_completed(state) : verdict.next;
        free(state->partitions.items);
        *state = next;
        if (verdict.action == TXN_STORE)
            return KAFKA_NONE;
    }
}

static struct txn_state given_an_open_one(int16_t epoch)
{
    struct txn_state state = {.producer_id = ID, .epoch = epoch, .next_producer_id = -1};
    ck_assert_int_eq(ASK(&state, TXN_VERIFY, ID, epoch, false), KAFKA_TRANSACTION_ABORTABLE);
    ck_assert_int_eq(ASK(&state, TXN_ADD, ID, epoch, false), KAFKA_NONE);
    ck_assert_int_eq(ASK(&state, TXN_VERIFY, ID, epoch, false), KAFKA_NONE);
    return state;
}

START_TEST(an_end_can_be_repeated_but_not_reversed_and_a_late_batch_is_refused)
{
    for (int raises = 0; raises < 2; raises++) {
        struct txn_state state = given_an_open_one(3);
        ck_assert_int_eq(ASK(&state, TXN_END, ID, 3, true, raises), KAFKA_NONE);
        for (int after_markers = 0; after_markers < 2; after_markers++) {
            ck_assert_int_eq(ASK(&state, TXN_END, ID, 3, true, raises), KAFKA_NONE);
            ck_assert_int_eq(ASK(&state, TXN_END, ID, 3, false, raises), KAFKA_INVALID_TXN_STATE);
            ck_assert_int_eq(ASK(&state, TXN_VERIFY, ID, 3, false),
                             raises ? KAFKA_PRODUCER_FENCED : KAFKA_TRANSACTION_ABORTABLE);
        }
        ck_assert(state.stage == TXN_COMPLETE_COMMIT && state.epoch == 3 + raises);
    }
}
END_TEST

START_TEST(a_second_producer_aborts_what_is_open_and_fences_the_first_for_good)
{
    struct txn_state state = given_an_open_one(3);
    ck_assert_int_eq(ASK(&state, TXN_INIT, -1, -1, false), KAFKA_NONE);
    ck_assert(state.stage == TXN_EMPTY && state.epoch == 5);
    ck_assert_int_eq(ASK(&state, TXN_END, ID, 3, true, true), KAFKA_PRODUCER_FENCED);
    ck_assert_int_eq(ASK(&state, TXN_INIT, ID, 3, false), KAFKA_PRODUCER_FENCED);
    ck_assert_int_eq(ASK(&state, TXN_ADD, FRESH_ID, 5, false), KAFKA_INVALID_PRODUCER_ID_MAPPING);
}
END_TEST

START_TEST(a_producer_that_has_timed_out_cannot_commit_but_can_go_on)
{
    struct txn_state state = given_an_open_one(3);
    ck_assert_int_eq(ASK(&state, TXN_TIME_OUT, -1, -1, false), KAFKA_NONE);
    ck_assert_int_eq(ASK(&state, TXN_END, ID, 3, true), KAFKA_PRODUCER_FENCED);
    ck_assert_int_eq(ASK(&state, TXN_END, ID, 3, true, true), KAFKA_INVALID_TXN_STATE);
    ck_assert_int_eq(ASK(&state, TXN_INIT, ID, 3, false), KAFKA_NONE);
    ck_assert(state.stage == TXN_COMPLETE_ABORT && state.epoch == 4);
}
END_TEST

START_TEST(after_the_last_epoch_the_markers_have_the_old_id_and_the_producer_a_new_one)
{
    struct txn_state state = given_an_open_one(LAST_EPOCH);
    ck_assert_int_eq(ASK(&state, TXN_END, ID, LAST_EPOCH, true, true), KAFKA_NONE);
    ck_assert(state.producer_id == ID && state.epoch == INT16_MAX);
    ck_assert_int_eq(ASK(&state, TXN_VERIFY, FRESH_ID, 0, false), KAFKA_TRANSACTION_ABORTABLE);
    ck_assert_int_eq(ASK(&state, TXN_END, ID, LAST_EPOCH, true, true), KAFKA_NONE);
    ck_assert(state.stage == TXN_COMPLETE_COMMIT && state.producer_id == FRESH_ID &&
              state.epoch == 0);
}
END_TEST

TEST_SUITE(txn_state, an_end_can_be_repeated_but_not_reversed_and_a_late_batch_is_refused,
           a_second_producer_aborts_what_is_open_and_fences_the_first_for_good,
           a_producer_that_has_timed_out_cannot_commit_but_can_go_on,
           after_the_last_epoch_the_markers_have_the_old_id_and_the_producer_a_new_one);
