/* The built-in aggregates, and the changes of one that has no window. */
#include "tests/unit/stream/window/story.h"

#include <math.h>
#include <stdlib.h>

static struct story running(const char *key, const char *aggregates)
{
    struct story story = story_of(NULL, 0);
    story_start(&story, leat_aggregate(key == NULL ? story.rows : leat_key_by(story.rows, key),
                                       aggregates));
    return story;
}

START_TEST(a_running_sum_gives_a_change_only_when_it_changes)
{
    struct story story = running("k", "sum(v)");
    ck_assert_str_eq(when_row(&story, "a", 1, 5), "+I[a, 5]");
    ck_assert_str_eq(when_row(&story, "a", 1, 3), "-U[a, 5] +U[a, 8]");
    ck_assert_str_eq(when_row(&story, "a", 1, 0), "");
    ck_assert_str_eq(story_look_up(&story, "a"), "[a, 8]");
    ck_assert_str_eq(story_look_up(&story, "b"), "");
    rig_free(story.rig);
}
END_TEST

static void expect_batch(bool per_batch, const char *expected)
{
    struct story story = story_of(NULL, 0);
    story_start(&story, leat_aggregate_with(leat_key_by(story.rows, "k"), "count(*)",
                                            LEAT_AGGREGATE(.per_batch = per_batch)));
    when_row(&story, "a", 1, 1);
    rig_queue(story.rig, "in", 0, "{'k':'a','t':1}");
    rig_queue(story.rig, "in", 0, "{'t':1}");
    ck_assert_str_eq(when_row(&story, "a", 1, 1), expected);
    rig_free(story.rig);
}

START_TEST(rows_that_come_together_give_a_change_each_unless_asked)
{
    expect_batch(false, "-U[a, 1] +U[a, 2] +I[null, 1] -U[a, 2] +U[a, 3]");
    expect_batch(true, "-U[a, 1] +U[a, 3] +I[null, 1]");
}
END_TEST

static bool is_positive(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context, (void)scope;
    return leat_get_integer(row, "total") > 0;
}

/* Aggregates over each key's total, while that is above zero. */
static struct story over_totals(const char *key, const char *aggregates)
{
    struct story story = story_of(NULL, 0);
    leat_stream *totals = leat_aggregate(leat_key_by(story.rows, "k"), "sum(v) as total");
    leat_stream *kept = leat_filter(totals, is_positive, NULL);
    kept = key == NULL ? leat_project(kept, "total") : leat_key_by(kept, key);
    story_start(&story, leat_aggregate(kept, aggregates));
    return story;
}

START_TEST(an_emptied_group_is_deleted)
{
    struct story story = over_totals("total", "count(*)");
    ck_assert_str_eq(when_row(&story, "a", 1, 5), "+I[5, 1]");
    ck_assert_str_eq(when_row(&story, "a", 1, 1), "-D[5, 1] +I[6, 1]");
    ck_assert_str_eq(when_row(&story, "a", 1, -6), "-D[6, 1]");
    rig_free(story.rig);
}
END_TEST

START_TEST(with_no_key_the_row_stays_and_min_and_max_survive_retraction)
{
    struct story story = over_totals(NULL, "count(*), min(total), max(total), first(total)");
    when_row(&story, "a", 1, 5);
    when_row(&story, "b", 2, 9);
    ck_assert_str_eq(when_row(&story, "b", 3, -7), "-U[2, 5, 9, 5] +U[2, 2, 5, 5]");
    ck_assert_str_eq(when_row(&story, "a", 4, -5), "-U[2, 2, 5, 5] +U[1, 2, 2, 2]");
    ck_assert_str_eq(when_row(&story, "b", 5, -2), "-U[1, 2, 2, 2] +U[0, null, null, null]");
    ck_assert_str_eq(when_it_ends(&story), "");
    rig_free(story.rig);
}
END_TEST

START_TEST(with_no_key_an_empty_input_has_a_result)
{
    struct story story = running(NULL, "count(*), sum(v)");
    ck_assert_str_eq(when_it_ends(&story), "+I[0, null]");
    rig_free(story.rig);
}
END_TEST

/* One window of rows whose `x` is each of `values` in turn; `odd` is true in every other. */
static struct story window_over(const char *type, const char *values, const char *aggregates)
{
    char *columns = mem_format("t integer, x %s, odd boolean", type);
    struct story story = story_of(columns, 0);
    free(columns);
    leat_stream *results =
        leat_aggregate(leat_window(story.rows, LEAT_WINDOW(.size_ms = 100)), aggregates);
    story_start(&story, results);
    for (int t = 1; *values != '\0'; t++) {
        size_t size = strcspn(values, " ");
        rig_queue(story.rig, "in", 0, "{'t':%d,'x':%.*s,'odd':%s}", t, (int)size, values,
                  t % 2 == 1 ? "true" : "false");
        values += size + (values[size] == ' ');
    }
    return story;
}

static void expect(const char *type, const char *values, const char *aggregates, const char *row)
{
    struct story story = window_over(type, values, aggregates);
    char *expected = mem_format("+I[0, 100, %s]", row);
    ck_assert_str_eq(when_it_ends(&story), expected);
    free(expected);
    rig_free(story.rig);
}

START_TEST(aggregates_pass_over_nulls)
{
    const char *all =
        "count(*), count(x), sum(x), mean(x), min(x), first(x), last(x), variance(x), "
        "count(distinct x) as d, approx_distinct(x), quantile(x, 1), top(x, 2)";
    expect("integer", "null 4 1 null", all, "4, 2, 5, 2.5, 1, 4, 1, 4.5, 2, 2, 4, [4,1]");
    expect("integer", "null", all, "1, 0, null, null, null, null, null, null, 0, 0, null, null");
}
END_TEST

START_TEST(an_aggregate_may_be_filtered_or_distinct)
{
    expect("integer", "1 2 1 2 7",
           "count(*) filter (where odd), sum(x) filter (where odd) as a, sum(distinct x) as b, "
           "MEAN(distinct x) filter (where odd) as c, var_pop(distinct x) filter (where odd) as d",
           "3, 9, 10, 4.0, 9.0");
    expect("double", "0.0 -0.0 1e300 1e-300 1e300", "count(distinct x), sum(distinct x)",
           "3, 1e+300");
}
END_TEST

START_TEST(values_of_every_type_have_an_order)
{
    const char *ends = "min(x), max(x), first(x), last(x), quantile(x, 0.5)";
    expect("text", "'pear' '' 'plum' 'fig'", ends, ", plum, pear, fig, fig");
    expect("decimal(2)", "1.5 -0.25 -7 1", ends, "-7.00, 1.50, 1.50, 1.00, -0.25");
    expect("double", "-1.5 2.5 -0.5", ends, "-1.5, 2.5, -1.5, -0.5, -0.5");
    expect("boolean", "true false true", ends, "false, true, true, true, true");
}
END_TEST

START_TEST(sums_of_doubles_and_variances_lose_nothing)
{
    expect("double", "1e308 1e308 0.1 -1e308 5e-324 -1e308", "sum(x)", "0.1");
    expect("double", "0.1 0.1 0.1 0.1 0.1 0.1 0.1 0.1 0.1 0.1", "sum(x), mean(x), variance(x)",
           "1.0, 0.1, 0.0");
    expect("double", "1000000000000004 1000000000000007 1000000000000013 1000000000000016",
           "variance(x), var_pop(x)", "30.0, 22.5");
    expect("decimal(1)", "0.2 0.4 0.4 0.4 0.5 0.5 0.7 0.9", "sum(x), mean(x), var_pop(x)",
           "4.0, 0.5, 0.04");
    expect("integer", "2 4 4 4 5 5 7 9", "stddev_pop(x)", "2.0");
    expect("integer", "2 5 8", "stddev(x)", "3.0");
}
END_TEST

static void emit_special(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    int64_t total = leat_get_integer(row, "total");
    LEAT_EMIT(scope, leat_double(total == 1 ? INFINITY : total == 2 ? -INFINITY : 0.5));
}

START_TEST(an_infinity_that_is_taken_back_leaves_no_trace)
{
    struct story story = story_of(NULL, 0);
    leat_stream *totals = leat_aggregate(leat_key_by(story.rows, "k"), "sum(v) as total");
    story_start(&story, leat_aggregate(leat_map(totals, "x double", emit_special, NULL), "sum(x)"));
    ck_assert_str_eq(when_row(&story, "a", 1, 1), "+I[Infinity]");
    ck_assert_str_eq(when_row(&story, "b", 1, 2), "-U[Infinity] +U[NaN]");
    ck_assert_str_eq(when_row(&story, "a", 1, 5), "-U[NaN] +U[-Infinity]");
    ck_assert_str_eq(when_row(&story, "b", 1, 5), "-U[-Infinity] +U[1.0]");
    rig_free(story.rig);
}
END_TEST

#define NINES "99999999999999999999999999999999999999"

START_TEST(overflow_is_an_error_only_if_the_whole_sum_overflows)
{
    expect("integer", "9223372036854775807 9223372036854775807 -9223372036854775807", "sum(x)",
           "9223372036854775807");
    expect("decimal(0)", NINES " " NINES " " NINES " -" NINES " -" NINES, "sum(x)", NINES);
    const char *cases[][2] = {{"integer", "9223372036854775807 1"}, {"decimal(0)", NINES " 1"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct story story = window_over(cases[i][0], cases[i][1], "sum(x) as total");
        rig_queue(story.rig, "in", 0, "{'t':100}");
        rig_expect_failure(story.rig, LEAT_FULL, "overflow: total");
        ck_assert_str_eq(capture_changes(story.out), "");
        rig_free(story.rig);
    }
}
END_TEST

START_TEST(the_top_few_are_json_with_ties_in_the_order_of_time)
{
    expect("integer", "5 9 2 9 5 5", "top(x, 3), top_by(t, x, 4), most_frequent(x, 2)",
           "[9,9,5], [2,4,1,5], [{\"value\":5,\"count\":3},{\"value\":9,\"count\":2}]");
    expect("text", "'c' 'b' 'a' 'd'", "top(x, 9), most_frequent(x, 1)",
           "[\"d\",\"c\",\"b\",\"a\"], [{\"value\":\"a\",\"count\":1}]");
}
END_TEST

static void check_sketches(void *context, leat_row_change change, const leat_row *row,
                           leat_scope *scope)
{
    (void)change, (void)scope;
    double count = leat_get_double(row, "exact");
    double quantile = leat_get_double(row, "quantile_x");
    ck_assert_double_eq_tol(leat_get_double(row, "rough"), count, 0.025 * count + 0.5);
    ck_assert_double_eq_tol(leat_get_double(row, "approx_quantile_x"), quantile, quantile / 256);
    ++*(int *)context;
}

START_TEST(merged_sketches_stay_within_their_stated_error)
{
    struct story story = story_of("t integer, x integer", 0);
    int results = 0;
    leat_stream *steps = leat_window(story.rows, LEAT_WINDOW(.size_ms = 4, .step_ms = 1));
    leat_for_each(leat_aggregate(steps, "count(*) as exact, approx_distinct(x) as rough, "
                                        "quantile(x, 0.9), approx_quantile(x, 0.9)"),
                  check_sketches, &results);
    rig_start(story.rig, NULL);
    for (int i = 1; i <= 8000; i++)
        rig_queue(story.rig, "in", 0, "{'t':%d,'x':%d}", (i > 10) + (i > 300) + (i > 2000),
                  i * 977);
    rig_finish(story.rig);
    ck_assert_int_eq(results, 4);
    rig_free(story.rig);
}
END_TEST

static void emit_many(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context, (void)row;
    for (int64_t i = 0; i < 100000; i++)
        LEAT_EMIT(scope, leat_integer(i));
}

START_TEST(a_sketch_whose_registers_are_all_in_use_stays_within_its_error)
{
    struct story story = story_of(NULL, 0);
    leat_stream *many = leat_flat_map(story.rows, "x integer", emit_many, NULL);
    story_start(&story,
                leat_aggregate_with(many, "approx_distinct(x)", LEAT_AGGREGATE(.per_batch = true)));
    when_time(&story, 1);
    ck_assert_double_eq_tol(strtod(capture_folded(story.out) + 1, NULL), 100000, 2500);
    rig_free(story.rig);
}
END_TEST

START_TEST(a_list_that_makes_no_sense_is_refused)
{
    const char *cases[][2] = {
        {"", "aggregate-1: expected an aggregate"},
        {"median(v)", "no aggregate \"median\""},
        {"sum(k)", "sum() takes a column of numbers"},
        {"sum(*)", "sum() takes a column of numbers"},
        {"sum(w)", "\"w\""},
        {"sum(v", "expected"},
        {"sum(v, 3)", "sum() takes"},
        {"quantile(v, 2)", "a fraction from 0 to 1"},
        {"top(v)", "a whole number from 1 to 10000"},
        {"top_by(v, k, 2)", "to rank it by"},
        {"min(distinct v)", "min() does not take distinct"},
        {"count(*) filter (where v)", "must be a boolean"},
        {"sum(v), sum(v)", "sum_v"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct story story = story_of(NULL, 0);
        rig_capture(story.rig, leat_aggregate(story.rows, cases[i][0]));
        rig_expect_refusal(story.rig, cases[i][1]);
        rig_free(story.rig);
    }
}
END_TEST

static leat_status restart_with(const char *aggregates, int64_t size_ms, int64_t lateness_ms)
{
    struct story story =
        story_of_windows(0, LEAT_WINDOW(.size_ms = 10, .lateness_ms = 1), "sum(v), top(v, 2)");
    struct story edited = story_of(NULL, 0);
    leat_stream *windows =
        leat_window(edited.rows, LEAT_WINDOW(.size_ms = size_ms, .lateness_ms = lateness_ms));
    rig_capture(edited.rig, leat_name(leat_aggregate(windows, aggregates), "it"));
    when_time(&story, 1);
    leat_status status = leat_driver_restart(story.rig->driver, edited.rig->pipeline, 0, NULL);
    rig_free(story.rig);
    rig_free(edited.rig);
    return status;
}

START_TEST(state_fits_an_edit_only_if_it_keeps_its_meaning)
{
    ck_assert_int_eq(restart_with("sum(v) as total, top(v, 2)", 10, 1), LEAT_OK);
    ck_assert_int_eq(restart_with("sum(v), top(v, 2)", 20, 1), LEAT_INVALID);
    ck_assert_int_eq(restart_with("sum(v), top(v, 3)", 10, 1), LEAT_INVALID);
    ck_assert_int_eq(restart_with("sum(v), top(v, 2)", 10, 9), LEAT_INVALID);
    ck_assert_int_eq(restart_with("max(v), top(v, 2)", 10, 1), LEAT_INVALID);
}
END_TEST

START_TEST(with_no_key_there_is_one_row_at_any_parallelism)
{
    struct story story = story_of(NULL, 0);
    story.out = rig_capture(story.rig, leat_aggregate(story.rows, "count(*)"));
    rig_start(story.rig, LEAT_DRIVER(.parallelism = 3, .partitions = 3));
    ck_assert_str_eq(when_it_ends(&story), "+I[0]");
    rig_free(story.rig);
}
END_TEST

TEST_SUITE(aggregates, a_sketch_whose_registers_are_all_in_use_stays_within_its_error,
           a_running_sum_gives_a_change_only_when_it_changes,
           rows_that_come_together_give_a_change_each_unless_asked, an_emptied_group_is_deleted,
           with_no_key_the_row_stays_and_min_and_max_survive_retraction,
           with_no_key_an_empty_input_has_a_result, aggregates_pass_over_nulls,
           an_aggregate_may_be_filtered_or_distinct, values_of_every_type_have_an_order,
           sums_of_doubles_and_variances_lose_nothing,
           an_infinity_that_is_taken_back_leaves_no_trace,
           overflow_is_an_error_only_if_the_whole_sum_overflows,
           the_top_few_are_json_with_ties_in_the_order_of_time,
           merged_sketches_stay_within_their_stated_error, a_list_that_makes_no_sense_is_refused,
           state_fits_an_edit_only_if_it_keeps_its_meaning,
           with_no_key_there_is_one_row_at_any_parallelism);
