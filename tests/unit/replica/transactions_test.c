/* A partition's transactions, against a model that rereads the whole log for each answer. */
#include "broker/replica/transactions.h"
#include "common/base/rng.h"
#include "tests/unit/harness.h"

enum {
    PRODUCERS = 4,
    STEPS = 400,
};

enum kind {
    DATA,
    COMMIT,
    ABORT
};

struct model {
    struct {
        int64_t producer;
        enum kind kind;
    } log[STEPS];
    int64_t end;
    int64_t high_watermark;
};

/* Of the transaction that has a batch at this offset. */
static int64_t marker_of(const struct model *model, int64_t offset)
{
    for (int64_t i = offset; i < model->end; i++)
        if (model->log[i].producer == model->log[offset].producer && model->log[i].kind != DATA)
            return i;
    return NO_MARKER;
}

static bool is_aborted(const struct model *model, int64_t offset)
{
    int64_t marker = marker_of(model, offset);
    return marker != NO_MARKER && model->log[marker].kind == ABORT;
}

/* Reads [from, to) as a consumer does. */
static void check_read(const struct model *model, const struct transactions *transactions,
                       int64_t from, int64_t to)
{
    struct arena arena = {0};
    struct aborted_transaction_array list = transactions_aborted(transactions, from, to, &arena);
    bool dropping[PRODUCERS] = {0};
    for (int64_t offset = from; offset < to; offset++) {
        for (size_t i = 0; i < list.count; i++)
            if (MAX(list.items[i].first_offset, from) == offset)
                dropping[list.items[i].producer_id] = true;
        int64_t producer = model->log[offset].producer;
        if (model->log[offset].kind == ABORT)
            dropping[producer] = false;
        if (model->log[offset].kind != DATA)
            continue;
        ck_assert(dropping[producer] == is_aborted(model, offset));
        ck_assert(transactions_is_aborted(transactions, producer, offset) == dropping[producer]);
    }
    arena_free(&arena);
}

static void note(const struct model *model, struct transactions *transactions, int64_t offset)
{
    int64_t producer = model->log[offset].producer;
    enum kind kind = model->log[offset].kind;
    if (kind != DATA)
        transactions_end(transactions, &(struct marker){producer, 0, 0, kind == COMMIT}, offset);
    else if (transactions_open_since(transactions, producer) < 0)
        transactions_begin(transactions, producer, 0, offset);
}

/* Gives its offset. */
static int64_t append(struct model *model, struct rng *rng)
{
    model->log[model->end].producer = (int64_t)rng_below(rng, PRODUCERS);
    model->log[model->end].kind = rng_one_in(rng, 2) ? DATA : rng_one_in(rng, 2) ? COMMIT : ABORT;
    return model->end++;
}

static int64_t last_stable(const struct model *model)
{
    int64_t stable = 0;
    while (stable < model->high_watermark &&
           (model->log[stable].kind != DATA || marker_of(model, stable) < model->high_watermark))
        stable++;
    return stable;
}

static void reload(struct transactions *transactions)
{
    struct buffer saved = {0};
    transactions_save(transactions, &saved);
    transactions_free(transactions);
    struct reader in = reader_of(buffer_bytes(&saved));
    transactions_restore(transactions, &in);
    ck_assert(in.failed_field == NULL && in.left == 0);
    buffer_free(&saved);
}

START_TEST(a_reader_drops_just_what_was_aborted_through_cuts_and_restarts)
{
    struct rng rng = {test_seed()};
    for (int run = 0; run < 10; run++) {
        struct model model = {0};
        struct transactions transactions = {0};
        for (int step = 0; step < STEPS; step++) {
            note(&model, &transactions, append(&model, &rng));
            uint64_t above = (uint64_t)(model.end - model.high_watermark);
            int64_t point = model.high_watermark + (int64_t)rng_below(&rng, above + 1);
            if (rng_one_in(&rng, 4))
                transactions_settle(&transactions, model.high_watermark = point);
            else if (rng_one_in(&rng, 10))
                transactions_truncate(&transactions, model.end = point);
            else if (rng_one_in(&rng, 20))
                reload(&transactions);
            int64_t stable = last_stable(&model);
            ck_assert_int_eq(transactions_last_stable(&transactions, model.high_watermark), stable);
            int64_t from = (int64_t)rng_below(&rng, (uint64_t)stable + 1);
            check_read(&model, &transactions, from,
                       MIN(stable, from + (int64_t)rng_below(&rng, 20)));
        }
        ck_assert_uint_gt(transactions.aborted.count, 0);
        transactions_free(&transactions);
    }
}
END_TEST

START_TEST(a_second_reading_makes_up_for_batches_that_were_missed)
{
    struct rng rng = {test_seed()};
    for (int run = 0; run < 100; run++) {
        struct model model = {0};
        struct transactions known = {0}, found = {0};
        while (model.end < 20)
            note(&model, &known, append(&model, &rng));
        int64_t first_lost = model.end, from = transactions_last_stable(&known, first_lost);
        for (uint64_t lost = 1 + rng_below(&rng, 4); lost > 0; lost--)
            append(&model, &rng);
        while (model.end < 40)
            note(&model, &known, append(&model, &rng));
        model.high_watermark = (int64_t)rng_below(&rng, 40);
        for (int64_t offset = from; offset < model.end; offset++)
            note(&model, &found, offset);
        transactions_settle(&known, model.high_watermark);
        transactions_settle(&found, model.high_watermark);

        transactions_correct(&known, &found, from, first_lost);
        if (rng_one_in(&rng, 2))
            transactions_truncate(&known, model.end = model.high_watermark);
        while (model.end < 50)
            note(&model, &known, append(&model, &rng));
        for (; model.high_watermark <= model.end; model.high_watermark++)
            ck_assert_int_eq(transactions_last_stable(&known, model.high_watermark),
                             last_stable(&model));
        model.high_watermark = model.end;
        check_read(&model, &known, 0, last_stable(&model));
        transactions_free(&known);
        transactions_free(&found);
    }
}
END_TEST

START_TEST(an_aborted_transaction_is_forgotten_with_its_marker)
{
    struct transactions transactions = {0};
    for (int64_t first = 0; first < 8; first += 2) {
        transactions_begin(&transactions, 1, 0, first);
        transactions_end(&transactions, &(struct marker){.producer_id = 1}, first + 1);
    }
    transactions_trim(&transactions, 3);
    transactions_forget(&transactions, (int64_t[]){4, 5}, 2);
    for (int64_t first = 0; first < 8; first += 2)
        ck_assert(transactions_is_aborted(&transactions, 1, first) == (first == 2 || first == 6));
    transactions_free(&transactions);
}
END_TEST

TEST_SUITE(transactions, a_reader_drops_just_what_was_aborted_through_cuts_and_restarts,
           a_second_reading_makes_up_for_batches_that_were_missed,
           an_aborted_transaction_is_forgotten_with_its_marker);
