#include "common/base/rng.h"
#include "tests/unit/stream/rig.h"

#include <inttypes.h>

#define KEYS 7
#define PARTITIONS 3

static leat_stream *numbers(struct rig *rig, const char *topic)
{
    return leat_from_topic(rig->pipeline, topic, LEAT_SOURCE(.columns = "k integer, n integer"));
}

static void repeat(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    int64_t n = leat_get_integer(row, "n");
    for (int64_t copy = 0; copy < n % 4; copy++)
        LEAT_EMIT(scope, leat_integer(copy), leat_get(row, "k"), leat_integer(n));
    if (n % 5 == 0)
        leat_emit_row(scope, "fives", row);
    if (n % 35 == 0)
        leat_fail(scope, "%" PRId64 " is unlucky", n);
}

static bool is_odd(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    (void)scope;
    return leat_get_integer(row, "n") % 2 == 1;
}

static int by_remainder(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    (void)scope;
    return (int)(leat_get_integer(row, "n") % 3) - 1;
}

/* Each partition's numbers rise, and say which partition they are from. */
static void expect_rising(void *context, const leat_row *row, leat_scope *scope)
{
    int64_t(*last)[PARTITIONS] = context;
    int64_t n = leat_get_integer(row, "n");
    int64_t *mine = &last[leat_get_integer(row, "k")][n / 100000];
    if (n < *mine)
        ck_abort_msg("%" PRId64 " came after %" PRId64, n, *mine);
    *mine = n;
    leat_emit_row(scope, NULL, row);
}

static void run_against_model(struct rng *rng)
{
    int64_t last[KEYS][PARTITIONS] = {{0}};
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    leat_stream *input = numbers(rig, "in");
    leat_stream *copies =
        leat_flat_map(leat_key_by(input, "k"), "copy integer, k integer, n integer", repeat, NULL);
    struct capture *fives = rig_capture(rig, leat_side_output(copies, "fives", NULL));
    leat_stream *ordered =
        leat_map(leat_key_by(leat_project(copies, "k, n"), "k"), NULL, expect_rising, last);
    leat_stream *branches[2];
    leat_split(input, by_remainder, NULL, branches, 2);
    struct capture *both =
        rig_capture(rig, leat_union(leat_filter(ordered, is_odd, NULL), branches[0]));
    struct capture *twos = rig_capture(rig, leat_project(leat_key_by(branches[1], "n"), "n as m"));
    rig_start(rig, LEAT_DRIVER(.parallelism = 1 + (int32_t)rng_below(rng, 4),
                               .partitions = PARTITIONS, .seed = rng_next(rng)));

    struct bag wanted[3] = {0};
    uint64_t count = rng_below(rng, 1500);
    uint64_t unlucky = 0;
    for (uint64_t i = 0; i < count; i++) {
        int partition = (int)rng_below(rng, PARTITIONS);
        int k = (int)rng_below(rng, KEYS);
        int n = partition * 100000 + (int)i;
        rig_queue(rig, "in", partition, "{'k':%d,'n':%d}", k, n);
        unlucky += n % 35 == 0;
        bag_add(&wanted[0], n % 5 == 0 && n % 35 != 0, "[%d, %d]", k, n);
        bag_add(&wanted[1], (n % 35 != 0 && n % 2 == 1 ? n % 4 : 0) + (n % 3 == 1), "[%d, %d]", k,
                n);
        bag_add(&wanted[2], n % 3 == 2, "[%d]", n);
        if (rng_one_in(rng, 500))
            rig_restart(rig, 1 + (int32_t)rng_below(rng, 4));
    }
    rig_finish(rig);
    ck_assert_str_eq(capture_folded(fives), bag_text(&wanted[0]));
    ck_assert_str_eq(capture_folded(both), bag_text(&wanted[1]));
    ck_assert_str_eq(capture_folded(twos), bag_text(&wanted[2]));
    ck_assert_uint_eq(rig_counts(rig, "source-1").rows_in, count);
    ck_assert_uint_eq(rig_counts(rig, "flat-map-1").bad, unlucky);
    leat_counts split = rig_counts(rig, "split-1");
    ck_assert_uint_eq(split.rows_out + split.filtered, count);
    ck_assert_int_eq(rig_counts(rig, "union-1").watermark_ms, LEAT_END_OF_TIME);
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        bag_free(&wanted[i]);
    rig_free(rig);
}

START_TEST(a_graph_gives_the_models_rows_and_counts_and_keeps_each_keys_order)
{
    struct rng rng = {test_seed()};
    for (int round = 0; round < 8; round++)
        run_against_model(&rng);
}
END_TEST

static void count_up(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    for (int64_t i = 0; i < leat_get_integer(row, "n"); i++)
        LEAT_EMIT(scope, leat_get(row, "k"), leat_integer(i));
}

START_TEST(one_row_may_make_many_batches_up_to_a_limit)
{
    struct rig *rig = rig_new(NULL);
    leat_to_topic(
        leat_sample(leat_key_by(leat_flat_map(numbers(rig, "in"), NULL, count_up, NULL), "n"), 0,
                    0),
        "out", NULL);
    rig_start(rig, LEAT_DRIVER(.parallelism = 2));
    rig_send(rig, "in", "{'k':1,'n':20000}");
    ck_assert_uint_eq(rig_counts(rig, "sample-1").filtered, 20000);
    rig_queue(rig, "in", 0, "{'k':1,'n':%d}", LEAT_EMITS_MAX + 1);
    rig_expect_failure(
        rig, LEAT_INVALID,
        "flat-map-1: in, partition 0, offset 1: a callback can emit at most 1048576 rows");
    rig_free(rig);
}
END_TEST

START_TEST(a_sample_is_about_its_fraction_and_the_same_in_any_run)
{
    struct rig *rigs[2];
    struct capture *kept[2];
    for (int i = 0; i < 2; i++) {
        rigs[i] = rig_new(NULL);
        kept[i] = rig_capture(rigs[i], leat_sample(numbers(rigs[i], "in"), 0.25, 9));
        rig_start(rigs[i], LEAT_DRIVER(.parallelism = 1 + i, .partitions = 2,
                                       .seed = test_seed() + (uint64_t)i));
        for (int n = 0; n < 2000; n++)
            rig_queue(rigs[i], "in", n % 2, "{'k':0,'n':%d}", n % 10);
        rig_run(rigs[i]);
        uint64_t count = rig_counts(rigs[i], "sample-1").rows_out;
        ck_assert(count > 420 && count < 580);
    }
    ck_assert_str_eq(capture_folded(kept[0]), capture_folded(kept[1]));
    rig_free(rigs[0]);
    rig_free(rigs[1]);
}
END_TEST

static void collatz(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    int64_t steps = leat_get_integer(row, "k");
    int64_t n = leat_get_integer(row, "n");
    if (n == 1)
        leat_emit_to(scope, "done", LEAT_VALUES(leat_integer(steps)));
    else
        LEAT_EMIT(scope, leat_integer(steps + 1), leat_integer(n % 2 == 0 ? n / 2 : 3 * n + 1));
}

START_TEST(a_loop_runs_to_its_fixed_point_or_its_limit)
{
    for (int32_t parallelism = 1; parallelism <= 3; parallelism += 2) {
        struct rig *rig = rig_new(NULL);
        leat_stream *loop = leat_loop(numbers(rig, "in"), 111);
        leat_stream *next = leat_flat_map(leat_key_by(loop, "n"), NULL, collatz, NULL);
        struct capture *steps =
            rig_capture(rig, leat_key_by(leat_side_output(next, "done", "steps integer"), "steps"));
        leat_feed_back(loop, next);
        rig_start(rig,
                  LEAT_DRIVER(.parallelism = parallelism, .partitions = 2, .seed = test_seed()));
        rig_queue(rig, "in", 0, "{'k':0,'n':27}");
        rig_queue(rig, "in", 1, "{'k':0,'n':6}");
        rig_send(rig, "in", "{'k':0,'n':1}");
        ck_assert_str_eq(capture_folded(steps), "[0] [111] [8]");
        rig_queue(rig, "in", 0, "{'k':0,'n':54}");
        rig_expect_failure(rig, LEAT_FULL,
                           "loop-1: rows were still fed back after max_rounds (111)");
        rig_free(rig);
    }
}
END_TEST

static void misbehave(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    switch (leat_get_integer(row, "n")) {
    case 0:
        LEAT_EMIT(scope, leat_get(row, "m"), leat_null());
        break;
    case 1:
        LEAT_EMIT(scope, leat_text(leat_get_bytes(row, "n")), leat_null());
        break;
    case 2:
        LEAT_EMIT(scope, leat_null());
        break;
    case 3:
        LEAT_EMIT(scope, leat_double(1), leat_null());
        break;
    case 4:
        LEAT_EMIT(scope, leat_text(leat_str("\xff")), leat_null());
        break;
    case 5:
        LEAT_EMIT(scope, leat_null(), leat_decimal(1234, 3));
        break;
    case 6:
        leat_emit_to(scope, "aside", NULL, 0);
        break;
    case 7:
        break;
    default:
        LEAT_EMIT(scope, leat_text(leat_str("")), leat_integer(-3));
    }
}

START_TEST(a_callback_that_misuses_a_row_fails_on_that_row_alone)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    struct capture *out = rig_capture(rig, leat_map(leat_key_by(numbers(rig, "in"), "k"),
                                                    "t text, d decimal(2)", misbehave, NULL));
    rig_start(rig, LEAT_DRIVER(.parallelism = 2));
    for (int n = 0; n <= 8; n++)
        rig_send(rig, "in", "{'n':%d}", n);
    ck_assert_str_eq(
        (const char *)rig->bad_rows.data,
        "map-1 in 0 0: there is no column \"m\"\n"
        "map-1 in 0 1: column n is integer, and was read as bytes\n"
        "map-1 in 0 2: 1 values were given for 2 columns\n"
        "map-1 in 0 3: column t is text, and was given double\n"
        "map-1 in 0 4: column t is text, and \"\\xff\" is not UTF-8\n"
        "map-1 in 0 5: column d is decimal(2), and the value has more digits\n"
        "map-1 in 0 6: there is no side output \"aside\"\n"
        "map-1 in 0 7: a map emits one row, and this emitted 0; use leat_flat_map()\n");
    ck_assert_str_eq(capture_changes(out), "+I[, -3.00]");
    rig_free(rig);
}
END_TEST

TEST_SUITE(dataflow, a_graph_gives_the_models_rows_and_counts_and_keeps_each_keys_order,
           one_row_may_make_many_batches_up_to_a_limit,
           a_sample_is_about_its_fraction_and_the_same_in_any_run,
           a_loop_runs_to_its_fixed_point_or_its_limit,
           a_callback_that_misuses_a_row_fails_on_that_row_alone);
