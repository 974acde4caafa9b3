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
           windows_that_cannot_be_joined_in_are_refused);
