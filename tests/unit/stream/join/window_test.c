#include "tests/unit/stream/join/sides.h"

static leat_stream *windowed(struct rig *rig, int64_t delay_ms, const leat_window_options *windows,
                             leat_join_kind kind)
{
    leat_stream *left = leat_window(side(rig, "left", delay_ms), windows);
    leat_stream *right = leat_window(side(rig, "right", delay_ms), windows);
    return leat_window_join(left, right, LEAT_JOIN(.kind = kind));
}

START_TEST(a_window_is_joined_when_the_watermark_reaches_its_end)
{
    struct rig *rig = rig_new(NULL);
    struct capture *out =
        capture_joined(rig, windowed(rig, 0, LEAT_WINDOW(.size_ms = 10), LEAT_FULL_JOIN));
    rig_start(rig, NULL);
    put(rig, "left", "a", 0, 1);
    put(rig, "right", "a", 9, 2);
    put(rig, "right", "a", 10, 3);
    ck_assert_str_eq(capture_changes(out), "");
    pass_time(rig, 10);
    ck_assert_str_eq(capture_changes(out), "+I[[a, 0, 10, 0, 1, 9, 2]@9]");
    rig_finish(rig);
    ck_assert_str_eq(capture_changes(out), "+I[[a, 10, 20, null, null, 10, 3]@19]");
    rig_free(rig);
}
END_TEST

START_TEST(a_row_is_matched_or_padded_in_each_of_its_windows)
{
    struct rig *rig = rig_new(NULL);
    const leat_window_options *hops = LEAT_WINDOW(.size_ms = 10, .slide_ms = 4);
    struct capture *out = capture_joined(rig, windowed(rig, 0, hops, LEAT_LEFT_JOIN));
    rig_start(rig, NULL);
    put(rig, "left", "a", 9, 1);
    put(rig, "right", "a", 13, 2);
    rig_finish(rig);
    ck_assert_str_eq(capture_changes(out),
                     "+I[[a, 0, 10, 9, 1, null, null]@9] "
                     "+I[[a, 4, 14, 9, 1, 13, 2]@13] +I[[a, 8, 18, 9, 1, 13, 2]@17]");
    rig_free(rig);
}
END_TEST

START_TEST(a_session_is_made_of_the_rows_of_both_sides)
{
    struct rig *rig = rig_new(NULL);
    struct capture *out =
        capture_joined(rig, windowed(rig, 0, LEAT_WINDOW(.gap_ms = 5), LEAT_INNER_JOIN));
    rig_start(rig, NULL);
    put(rig, "left", "a", 10, 1);
    pass_time(rig, 15);
    put(rig, "right", "a", 15, 2);
    put(rig, "left", "a", 20, 3);
    put(rig, "right", "a", 26, 4);
    pass_time(rig, 26);
    ck_assert_str_eq(capture_changes(out),
                     "+I[[a, 10, 25, 10, 1, 15, 2]@24] +I[[a, 10, 25, 20, 3, 15, 2]@24]");
    rig_free(rig);
}
END_TEST

START_TEST(windows_that_a_change_of_the_clocks_ends_together_keep_their_rows)
{
    const int64_t hour_ms = 3600000;
    const int64_t change_ms = 1362898800000; /* 2013-03-10 in New York: 02:00 becomes 03:00. */
    struct rig *rig = rig_new(NULL);
    const leat_window_options *hops =
        LEAT_WINDOW(.size_ms = 2 * hour_ms, .slide_ms = hour_ms, .time_zone = "America/New_York");
    struct capture *out = rig_capture(
        rig, leat_project(windowed(rig, 0, hops, LEAT_INNER_JOIN), "window_start, window_end"));
    rig_start(rig, NULL);
    put(rig, "left", "a", change_ms - 2, 1);
    put(rig, "right", "a", change_ms - 1, 2);
    rig_finish(rig);
    ck_assert_str_eq(capture_changes(out),
                     "+I[1362891600000, 1362898800000] +I[1362895200000, 1362898800000]");
    rig_free(rig);
}
END_TEST

START_TEST(no_result_is_late_when_idle_inputs_close_the_window)
{
    for (uint64_t seed = 1; seed <= 8; seed++) {
        struct rig *rig = rig_new(NULL);
        const leat_source *source = LEAT_SOURCE(.columns = "k text, t integer, v integer",
                                                .time = "t", .in_order = true, .idle_ms = 100);
        const leat_window_options *second = LEAT_WINDOW(.size_ms = 1000);
        leat_stream *rows =
            leat_window(leat_key_by(leat_from_topic(rig->pipeline, "left", source), "k"), second);
        leat_stream *joined = leat_key_by(leat_window_join(rows, rows, NULL), "v");
        struct capture *out =
            rig_capture(rig, leat_aggregate(leat_window(joined, second), "count(*) as n"));
        rig_start(rig, LEAT_DRIVER(.seed = test_seed() + seed, .parallelism = 3));
        for (int key = 0; key < 12; key++)
            rig_queue(rig, "left", 0, "{'k': '%d', 't': 5, 'v': 1}", key);
        rig_run(rig);
        rig_wait(rig, 200);
        rig_wait(rig, 2000);
        ck_assert_str_eq(capture_folded(out), "[1, 0, 1000, 12]");
        rig_free(rig);
    }
}
END_TEST

static void expect_refusal(const leat_window_options *left, const leat_window_options *right,
                           const char *words)
{
    struct rig *rig = rig_new(NULL);
    leat_stream *first = leat_window(side(rig, "left", 0), left);
    leat_stream *second = side(rig, "right", 0);
    leat_window_join(first, right == NULL ? second : leat_window(second, right), NULL);
    rig_expect_refusal(rig, words);
    rig_free(rig);
}

START_TEST(windows_that_cannot_be_joined_in_are_refused)
{
    const leat_window_options *ten = LEAT_WINDOW(.size_ms = 10);
    expect_refusal(ten, NULL, "the right input has no windows");
    expect_refusal(ten, LEAT_WINDOW(.size_ms = 20), "different windows");
    expect_refusal(ten, LEAT_WINDOW(.size_ms = 10, .offset_ms = 1), "different windows");
    expect_refusal(LEAT_WINDOW(.rows = 10), ten, "the left input needs tumbling");
    expect_refusal(ten, LEAT_WINDOW(.size_ms = 10, .lateness_ms = 1), "fire once");
}
END_TEST

TEST_SUITE(window, a_window_is_joined_when_the_watermark_reaches_its_end,
           a_row_is_matched_or_padded_in_each_of_its_windows,
           a_session_is_made_of_the_rows_of_both_sides,
           windows_that_a_change_of_the_clocks_ends_together_keep_their_rows,
           no_result_is_late_when_idle_inputs_close_the_window,
           windows_that_cannot_be_joined_in_are_refused);
