#include "tests/unit/stream/join/sides.h"

static leat_stream *interval(struct rig *rig, int64_t delay_ms, const leat_join *options)
{
    leat_stream *left = side(rig, "left", delay_ms);
    return leat_interval_join(left, side(rig, "right", delay_ms), -2, 3, options);
}

START_TEST(both_bounds_are_included)
{
    struct rig *rig = rig_new(NULL);
    struct capture *out = capture_joined(rig, interval(rig, 0, NULL));
    rig_start(rig, NULL);
    put(rig, "right", "a", 7, 1);
    put(rig, "right", "a", 8, 2);
    put(rig, "left", "a", 10, 0);
    ck_assert_str_eq(capture_changes(out), "+I[[a, 10, 0, 8, 2]@10]");
    put(rig, "right", "a", 13, 3);
    put(rig, "right", "a", 14, 4);
    rig_finish(rig);
    ck_assert_str_eq(capture_changes(out), "+I[[a, 10, 0, 13, 3]@13]");
    rig_free(rig);
}
END_TEST

START_TEST(a_padded_row_appears_once_when_no_match_can_still_come)
{
    struct rig *rig = rig_new(NULL);
    struct capture *out = capture_joined(rig, interval(rig, 0, LEAT_JOIN(.kind = LEAT_FULL_JOIN)));
    rig_start(rig, NULL);
    put(rig, "left", "a", 10, 1);
    put(rig, "right", "b", 10, 2);
    pass_time(rig, 12);
    ck_assert_str_eq(capture_changes(out), "");
    pass_time(rig, 13);
    ck_assert_str_eq(capture_changes(out), "+I[[b, null, null, 10, 2]@10]");
    rig_restart(rig, 2);
    pass_time(rig, 14);
    ck_assert_str_eq(capture_changes(out), "+I[[a, 10, 1, null, null]@10]");
    rig_finish(rig);
    ck_assert_str_eq(capture_changes(out), "");
    rig_free(rig);
}
END_TEST

START_TEST(null_keys_never_join_and_stay_in_outer_joins)
{
    struct rig *rig = rig_new(NULL);
    struct capture *out = capture_joined(rig, interval(rig, 0, LEAT_JOIN(.kind = LEAT_LEFT_JOIN)));
    rig_start(rig, NULL);
    put(rig, "left", NULL, 10, 1);
    put(rig, "right", NULL, 10, 2);
    rig_finish(rig);
    ck_assert_str_eq(capture_folded(out), "[[null, 10, 1, null, null]@10]");
    ck_assert_uint_eq(rig_counts(rig, "join").filtered, 1);
    rig_free(rig);
}
END_TEST

START_TEST(late_rows_of_each_side_are_counted_and_can_be_had)
{
    struct rig *rig = rig_new(NULL);
    leat_stream *joined = interval(rig, 2, NULL);
    struct capture *out = capture_joined(rig, joined);
    struct capture *late_left = rig_capture(rig, leat_late_rows(joined));
    struct capture *late_right = rig_capture(rig, leat_late_right_rows(joined));
    rig_start(rig, NULL);
    pass_time(rig, 12);
    put(rig, "left", "a", 9, 1);
    put(rig, "left", "a", 10, 2);
    put(rig, "right", "a", 9, 3);
    put(rig, "right", "a", 10, 4);
    ck_assert_str_eq(capture_folded(out), "[[a, 10, 2, 10, 4]@10]");
    ck_assert_str_eq(capture_folded(late_left), "[a, 9, 1]");
    ck_assert_str_eq(capture_folded(late_right), "[a, 9, 3]");
    ck_assert_uint_eq(rig_counts(rig, "join").late, 2);
    rig_free(rig);
}
END_TEST

static bool right_is_greater(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    if (leat_get_integer(row, "right_v") == 13)
        leat_fail(scope, "unlucky");
    return leat_get_integer(row, "right_v") > leat_get_integer(row, "v");
}

START_TEST(rows_that_fail_the_condition_do_not_match)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    const leat_join *options = LEAT_JOIN(.kind = LEAT_RIGHT_JOIN, .condition = right_is_greater);
    struct capture *out = capture_joined(rig, interval(rig, 0, options));
    rig_start(rig, NULL);
    put(rig, "left", "a", 10, 5);
    put(rig, "right", "a", 10, 4);
    put(rig, "right", "a", 11, 6);
    put(rig, "right", "a", 12, 13);
    rig_finish(rig);
    ck_assert_str_eq(capture_folded(out), "[[a, 10, 5, 11, 6]@11] [[a, null, null, 10, 4]@10] "
                                          "[[a, null, null, 12, 13]@12]");
    ck_assert_uint_eq(rig_counts(rig, "join").bad, 1);
    ck_assert_ptr_nonnull(strstr((const char *)rig->bad_rows.data, "join right 0 2: unlucky"));
    rig_free(rig);
}
END_TEST

START_TEST(keys_may_have_other_names_and_places)
{
    struct rig *rig = rig_new(NULL);
    const leat_source *source =
        LEAT_SOURCE(.columns = "at integer, who text", .time = "at", .in_order = true);
    leat_stream *left = side(rig, "left", 0);
    leat_stream *right = leat_key_by(leat_from_topic(rig->pipeline, "right", source), "who");
    leat_stream *joined = leat_interval_join(left, right, 0, 0, LEAT_JOIN(.kind = LEAT_FULL_JOIN));
    struct capture *out = rig_capture(rig, leat_project(joined, "k, v, at"));
    rig_start(rig, LEAT_DRIVER(.parallelism = 3, .partitions = 2));
    rig_queue(rig, "left", 0, "{'k': 'a', 't': 1, 'v': 7}");
    rig_queue(rig, "right", 1, "{'who': 'a', 'at': 1}");
    rig_queue(rig, "right", 0, "{'who': 'b', 'at': 1}");
    rig_finish(rig);
    ck_assert_str_eq(capture_folded(out), "[a, 7, 1] [b, null, 1]");
    rig_free(rig);
}
END_TEST

static void expect_refusal(const leat_source *source, const char *key, int64_t most_ms,
                           const char *words)
{
    struct rig *rig = rig_new(NULL);
    leat_stream *right = leat_from_topic(rig->pipeline, "right", source);
    leat_interval_join(side(rig, "left", 0), key == NULL ? right : leat_key_by(right, key), 0,
                       most_ms, NULL);
    rig_expect_refusal(rig, "interval-join-1");
    rig_expect_refusal(rig, words);
    rig_free(rig);
}

START_TEST(a_join_that_makes_no_sense_is_refused_by_name)
{
    const leat_source *good = LEAT_SOURCE(.columns = "k text, n integer", .in_order = true);
    expect_refusal(good, NULL, 1, "the right input has no key");
    expect_refusal(good, "n", 1, "the keys");
    expect_refusal(good, "k, n", 1, "the keys");
    expect_refusal(good, "k", -1, "more than most_ms");
    expect_refusal(good, "k", INT64_MAX, "must be within");
    expect_refusal(LEAT_SOURCE(.columns = "k text"), "k", 1, "no watermark and no end");
}
END_TEST

TEST_SUITE(interval, both_bounds_are_included,
           a_padded_row_appears_once_when_no_match_can_still_come,
           null_keys_never_join_and_stay_in_outer_joins,
           late_rows_of_each_side_are_counted_and_can_be_had,
           rows_that_fail_the_condition_do_not_match, keys_may_have_other_names_and_places,
           a_join_that_makes_no_sense_is_refused_by_name);
