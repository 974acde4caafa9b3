#include "common/base/rng.h"
#include "tests/unit/stream/connect/desk.h"

#define NUMBERS LEAT_SOURCE(.columns = "n int")

static void emit_number(void *context, int64_t number, leat_scope *scope)
{
    if (context != NULL && number == *(int64_t *)context)
        leat_fail(scope, "unlucky");
    LEAT_EMIT(scope, leat_integer(number));
}

START_TEST(a_generator_keeps_to_its_rate_and_its_count_through_rescales)
{
    struct rig *rig = rig_new(NULL);
    struct numbers numbers = {0};
    leat_for_each(
        leat_name(leat_from_generator(rig->pipeline, "numbers", NUMBERS,
                                      LEAT_GENERATOR(.generate = emit_number, .count = 1000,
                                                     .per_second = 400, .splits = 4)),
                  "in"),
        numbers_note, &numbers);
    rig_start(rig, LEAT_DRIVER(.real_inputs = true, .parallelism = 2));
    rig_wait(rig, 500);
    ck_assert_uint_eq(numbers.values.count, 4 + 200);
    rig_wait(rig, 250);
    ck_assert_uint_eq(numbers.values.count, 4 + 300);
    for (int32_t parallelism = 1; parallelism <= 5; parallelism++) {
        rig_restart(rig, parallelism);
        rig_wait(rig, 400);
    }
    ck_assert_int_eq(rig_counts(rig, "in").watermark_ms, LEAT_END_OF_TIME);
    numbers_expect_each_once(&numbers, 1000);
    rig_free(rig);
}
END_TEST

START_TEST(a_number_on_which_the_generator_fails_is_a_bad_row)
{
    struct desk desk = desk_new();
    desk_start(&desk, leat_from_generator(desk.rig->pipeline, "numbers", NUMBERS,
                                          LEAT_GENERATOR(.generate = emit_number,
                                                         .context = &(int64_t){1}, .count = 3)));
    rig_run(desk.rig);
    ck_assert_str_eq(capture_changes(desk.rows), "+I[0] +I[2]");
    ck_assert_ptr_nonnull(strstr((const char *)desk.rig->bad_rows.data, "numbers 0 1: unlucky"));
    rig_free(desk.rig);
}
END_TEST

/* Split S holds S, S + 3, S + 6... below `available`. */
struct shelves {
    int64_t available;
    bool is_final;
    bool forgets_position;
    leat_status failure;
    bool is_open[3];
};

static leat_status read_shelf(void *context, int32_t split, leat_bytes position, leat_scope *scope)
{
    struct shelves *shelves = context;
    int64_t next = split;
    if (position.data != NULL)
        memcpy(&next, position.data, sizeof next);
    shelves->is_open[split] = true;
    for (int i = 0; i < 7 && next < shelves->available; i++, next += 3)
        LEAT_EMIT(scope, leat_integer(next));
    if (!shelves->forgets_position)
        leat_set_position(scope, bytes_of(&next, sizeof next));
    if (next < shelves->available)
        return shelves->failure;
    return shelves->is_final ? LEAT_END : LEAT_AGAIN;
}

static void close_shelf(void *context, int32_t split)
{
    struct shelves *shelves = context;
    ck_assert(shelves->is_open[split]);
    shelves->is_open[split] = false;
}

static leat_stream *from_shelves(leat_pipeline *pipeline, struct shelves *shelves, int32_t splits)
{
    return leat_from_reader(pipeline, "shelves", NUMBERS,
                            LEAT_READER(.read = read_shelf, .close = close_shelf,
                                        .context = shelves, .splits = splits));
}

START_TEST(a_reader_goes_on_from_its_saved_positions)
{
    struct rng rng = {test_seed()};
    struct rig *rig = rig_new(NULL);
    struct shelves shelves = {0};
    struct numbers numbers = {0};
    leat_for_each(from_shelves(rig->pipeline, &shelves, 3), numbers_note, &numbers);
    rig_start(rig, LEAT_DRIVER(.real_inputs = true, .seed = rng_next(&rng) | 1));
    for (int round = 0; round < 20; round++) {
        shelves.available += 1 + (int64_t)rng_below(&rng, 100);
        shelves.is_final = round == 19;
        rig_restart(rig, 1 + (int32_t)rng_below(&rng, 4));
    }
    rig_run(rig);
    ck_assert(!shelves.is_open[0] && !shelves.is_open[1] && !shelves.is_open[2]);
    numbers_expect_each_once(&numbers, shelves.available);
    rig_free(rig);
}
END_TEST

START_TEST(a_reader_that_fails_or_gives_no_position_fails_the_run)
{
    for (int i = 0; i < 2; i++) {
        struct desk desk = desk_new();
        struct shelves shelves = {100, .forgets_position = i == 0,
                                  .failure = i == 0 ? LEAT_OK : LEAT_NETWORK};
        desk_start(&desk, from_shelves(desk.rig->pipeline, &shelves, 1));
        rig_expect_failure(desk.rig, i == 0 ? LEAT_INVALID : LEAT_NETWORK,
                           i == 0 ? "without leat_set_position()" : "read split 0 of shelves");
        ck_assert_str_eq(capture_changes(desk.rows), "");
        rig_free(desk.rig);
    }
}
END_TEST

START_TEST(a_reader_may_gain_splits_but_not_lose_them)
{
    struct shelves shelves = {.available = 30};
    struct numbers numbers = {0};
    struct rig *rig = rig_new(NULL);
    leat_pipeline *more = leat_pipeline_new(NULL);
    leat_for_each(from_shelves(rig->pipeline, &shelves, 2), numbers_note, &numbers);
    leat_for_each(from_shelves(more, &shelves, 3), numbers_note, &numbers);
    rig_start(rig, LEAT_DRIVER(.real_inputs = true));
    ck_assert_ok(leat_driver_restart(rig->driver, more, 0, &rig->err), &rig->err);
    rig_run(rig);
    numbers_expect_each_once(&numbers, 30);
    ck_assert_int_eq(leat_driver_restart(rig->driver, rig->pipeline, 0, &rig->err), LEAT_INVALID);
    ck_assert_ptr_nonnull(strstr(rig->err.message, "split 2 has a saved position"));
    rig_free(rig);
    leat_pipeline_free(more);
}
END_TEST

TEST_SUITE(callbacks, a_generator_keeps_to_its_rate_and_its_count_through_rescales,
           a_number_on_which_the_generator_fails_is_a_bad_row,
           a_reader_goes_on_from_its_saved_positions,
           a_reader_that_fails_or_gives_no_position_fails_the_run,
           a_reader_may_gain_splits_but_not_lose_them);
