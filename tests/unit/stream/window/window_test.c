/* When windows fire, and which rows are late. */
#include "tests/unit/stream/window/story.h"

#include <stdlib.h>

#define TENS LEAT_WINDOW(.size_ms = 10)

START_TEST(a_window_fires_when_the_watermark_reaches_its_end)
{
    struct story story = story_of(NULL, 2);
    leat_stream *counts = leat_aggregate(leat_window(story.rows, TENS), "count(*)");
    struct capture *late = rig_capture(story.rig, leat_late_rows(counts));
    story_start(&story, counts);
    ck_assert_str_eq(when_time(&story, 1), "");
    ck_assert_str_eq(when_time(&story, 11), "");
    ck_assert_str_eq(when_time(&story, 9), "");
    ck_assert_str_eq(when_time(&story, 12), "+I[0, 10, 2]");
    ck_assert_str_eq(when_time(&story, 8), "");
    ck_assert_str_eq(capture_changes(late), "+I[a, 8, 1]");
    ck_assert_str_eq(when_time(&story, 55), "+I[10, 20, 2]");
    ck_assert_str_eq(when_it_ends(&story), "+I[50, 60, 1]");
    leat_counts seen = rig_counts(story.rig, "it");
    ck_assert_uint_eq(seen.rows_in, 6);
    ck_assert_uint_eq(seen.late, 1);
    rig_free(story.rig);
}
END_TEST

START_TEST(a_row_within_the_allowed_lateness_updates_the_result)
{
    struct story story =
        story_of_windows(2, LEAT_WINDOW(.size_ms = 10, .lateness_ms = 5), "count(*)");
    when_time(&story, 1);
    when_time(&story, 11);
    when_time(&story, 9);
    ck_assert_str_eq(when_time(&story, 12), "+I[0, 10, 2]");
    rig_restart(story.rig, 0);
    ck_assert_str_eq(when_time(&story, 8), "-U[0, 10, 2] +U[0, 10, 3]");
    ck_assert_str_eq(when_time(&story, 16), "");
    ck_assert_str_eq(when_time(&story, 7), "-U[0, 10, 3] +U[0, 10, 4]");
    ck_assert_str_eq(when_time(&story, 17), "");
    ck_assert_str_eq(when_time(&story, 7), "");
    ck_assert_uint_eq(rig_counts(story.rig, "it").late, 1);
    rig_free(story.rig);
}
END_TEST

static void emit_time(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    LEAT_EMIT(scope, leat_integer(leat_row_time(row)));
}

START_TEST(a_result_has_the_last_time_of_its_window)
{
    struct story story = story_of(NULL, 0);
    leat_stream *counts = leat_aggregate(leat_window(story.rows, TENS), "count(*)");
    story_start(&story, leat_map(counts, "at integer", emit_time, NULL));
    when_time(&story, -3);
    ck_assert_str_eq(when_time(&story, 10), "+I[-1]");
    ck_assert_str_eq(when_it_ends(&story), "+I[19]");
    rig_free(story.rig);
}
END_TEST

START_TEST(a_row_counts_in_those_of_its_windows_that_are_open)
{
    struct story story = story_of_windows(0, LEAT_WINDOW(.size_ms = 10, .slide_ms = 4), "count(*)");
    when_time(&story, 9);
    ck_assert_str_eq(when_time(&story, 10), "+I[0, 10, 1]");
    ck_assert_str_eq(when_time(&story, 5), "");
    ck_assert_str_eq(story_look_up(&story, NULL), "[4, 14, 3] [8, 18, 2]");
    ck_assert_str_eq(when_it_ends(&story), "+I[4, 14, 3] +I[8, 18, 2]");
    ck_assert_uint_eq(rig_counts(story.rig, "it").late, 0);
    rig_free(story.rig);
}
END_TEST

START_TEST(a_row_in_no_window_is_filtered_and_not_late)
{
    struct story story = story_of_windows(0, LEAT_WINDOW(.size_ms = 2, .slide_ms = 5), "count(*)");
    when_time(&story, 21);
    when_time(&story, 3);
    ck_assert_str_eq(when_it_ends(&story), "+I[20, 22, 1]");
    ck_assert_uint_eq(rig_counts(story.rig, "it").late, 0);
    ck_assert_uint_eq(rig_counts(story.rig, "it").filtered, 1);
    rig_free(story.rig);
}
END_TEST

START_TEST(a_row_between_two_sessions_merges_them)
{
    struct story story = story_of_windows(10, LEAT_WINDOW(.gap_ms = 5), "count(*)");
    when_time(&story, 10);
    when_time(&story, 12);
    when_time(&story, 20);
    ck_assert_str_eq(story_look_up(&story, NULL), "[10, 17, 2] [20, 25, 1]");
    when_time(&story, 16);
    ck_assert_str_eq(when_time(&story, 40), "+I[10, 25, 4]");
    ck_assert_str_eq(when_time(&story, 29), "");
    ck_assert_uint_eq(rig_counts(story.rig, "it").late, 1);
    rig_free(story.rig);
}
END_TEST

START_TEST(a_row_at_the_end_of_a_session_joins_it_whatever_other_keys_do)
{
    struct story story = story_of(NULL, 0);
    leat_stream *sessions = leat_window(leat_key_by(story.rows, "k"), LEAT_WINDOW(.gap_ms = 5));
    story_start(&story, leat_aggregate(sessions, "count(*)"));
    when_row(&story, "a", 10, 1);
    ck_assert_str_eq(when_row(&story, "b", 15, 1), "");
    when_row(&story, "a", 15, 1);
    when_row(&story, "b", 16, 1);
    ck_assert_str_eq(when_row(&story, "b", 21, 1), "+I[a, 10, 20, 2]");
    rig_free(story.rig);
}
END_TEST

START_TEST(a_late_merge_takes_back_both_sessions)
{
    struct story story =
        story_of_windows(0, LEAT_WINDOW(.gap_ms = 5, .lateness_ms = 50), "count(*)");
    when_time(&story, 10);
    ck_assert_str_eq(when_time(&story, 20), "+I[10, 15, 1]");
    ck_assert_str_eq(when_time(&story, 40), "+I[20, 25, 1]");
    ck_assert_str_eq(when_time(&story, 15), "-D[10, 15, 1] -D[20, 25, 1] +I[10, 25, 3]");
    rig_free(story.rig);
}
END_TEST

START_TEST(with_no_watermark_nothing_is_late_and_each_row_updates)
{
    struct story story = story_of_windows(NO_WATERMARK, TENS, "count(*)");
    ck_assert_str_eq(when_time(&story, 500), "+I[500, 510, 1]");
    ck_assert_str_eq(when_time(&story, 1), "+I[0, 10, 1]");
    ck_assert_str_eq(when_time(&story, 2), "-U[0, 10, 1] +U[0, 10, 2]");
    ck_assert_str_eq(when_it_ends(&story), "");
    rig_free(story.rig);
}
END_TEST

START_TEST(on_a_bounded_input_with_no_watermark_windows_fire_once_at_the_end)
{
    struct story story = {rig_new(NULL), NULL, NULL};
    story.rows =
        leat_from_topic(story.rig->pipeline, "in",
                        LEAT_SOURCE(.columns = "t integer", .time = "t", .until_end = true));
    story_start(&story, leat_aggregate(leat_window(story.rows, TENS), "count(*)"));
    ck_assert_str_eq(when_time(&story, 500), "");
    ck_assert_str_eq(when_time(&story, 1), "");
    ck_assert_str_eq(when_it_ends(&story), "+I[0, 10, 1] +I[500, 510, 1]");
    rig_free(story.rig);
}
END_TEST

START_TEST(a_row_is_late_by_its_own_partition_while_another_holds_the_window_open)
{
    struct story story = story_of(NULL, 0);
    story.out = rig_capture(story.rig, leat_aggregate(leat_window(story.rows, TENS), "sum(v)"));
    rig_start(story.rig, LEAT_DRIVER(.partitions = 2));
    when_row(&story, "a", 5, 1);
    when_row(&story, "a", 30, 2);
    ck_assert_str_eq(when_row(&story, "a", 6, 4), "");
    rig_queue(story.rig, "in", 1, "{'t':7,'v':8}");
    rig_queue(story.rig, "in", 1, "{'t':10,'v':16}");
    rig_run(story.rig);
    ck_assert_str_eq(capture_changes(story.out), "+I[0, 10, 9]");
    rig_free(story.rig);
}
END_TEST

START_TEST(an_update_of_a_window_is_never_late_for_the_next_window)
{
    struct story story = story_of(NULL, 0);
    leat_stream *inner = leat_window(story.rows, LEAT_WINDOW(.size_ms = 10, .lateness_ms = 15));
    leat_stream *counts = leat_aggregate(inner, "count(*) as n");
    story_start(&story, leat_aggregate(leat_window(counts, LEAT_WINDOW(.size_ms = 20)),
                                       "min(n), max(n), count(*)"));
    when_time(&story, 1);
    when_time(&story, 11);
    ck_assert_str_eq(when_time(&story, 34), "");
    when_time(&story, 12);
    ck_assert_str_eq(when_time(&story, 35), "+I[0, 20, 1, 2, 2]");
    ck_assert_uint_eq(rig_counts(story.rig, "it").late, 0);
    rig_free(story.rig);
}
END_TEST

START_TEST(windows_of_processing_time_follow_the_clock)
{
    struct story story = story_of_windows(
        0, LEAT_WINDOW(.size_ms = 20, .slide_ms = 10, .processing_time = true), "count(*)");
    when_time(&story, 500);
    when_time(&story, 1);
    ck_assert_str_eq(when_waiting(&story, 9), "");
    rig_restart(story.rig, 0);
    ck_assert_str_eq(when_waiting(&story, 1), "+I[990, 1010, 2]");
    when_time(&story, 2);
    ck_assert_str_eq(when_waiting(&story, 10), "+I[1000, 1020, 3]");
    ck_assert_str_eq(when_it_ends(&story), "+I[1010, 1030, 1]");
    rig_free(story.rig);
}
END_TEST

START_TEST(a_session_of_processing_time_ends_after_a_pause)
{
    struct story story =
        story_of_windows(0, LEAT_WINDOW(.gap_ms = 5, .processing_time = true), "count(*)");
    when_time(&story, 500);
    when_waiting(&story, 5);
    when_time(&story, 1);
    ck_assert_str_eq(when_waiting(&story, 5), "");
    ck_assert_str_eq(when_waiting(&story, 1), "+I[1000, 1010, 2]");
    when_time(&story, 1);
    ck_assert_str_eq(when_it_ends(&story), "+I[1011, 1016, 1]");
    rig_free(story.rig);
}
END_TEST

START_TEST(a_window_by_count_fires_when_it_is_full_or_the_input_ends)
{
    struct story story = story_of_windows(0, LEAT_WINDOW(.rows = 3, .slide_rows = 2), "sum(v)");
    ck_assert_str_eq(when_row(&story, "a", 9, 1), "");
    ck_assert_str_eq(when_row(&story, "a", 8, 2), "+I[3]");
    ck_assert_str_eq(when_row(&story, "a", 7, 4), "");
    ck_assert_str_eq(when_row(&story, "a", 6, 8), "+I[14]");
    ck_assert_str_eq(when_row(&story, "a", 5, 16), "");
    ck_assert_str_eq(story_look_up(&story, NULL), "[24]");
    ck_assert_str_eq(when_it_ends(&story), "+I[24]");
    rig_free(story.rig);
}
END_TEST

START_TEST(hopping_days_follow_the_clocks_of_their_zone)
{
    const int64_t hour_ms = 3600000;
    const int64_t autumn_ms = INT64_C(1383451200000); /* 2013-11-03 in New York. */
    struct story story = story_of(NULL, 0);
    leat_stream *days =
        leat_window(story.rows, LEAT_WINDOW(.size_ms = 24 * hour_ms, .slide_ms = 12 * hour_ms,
                                            .time_zone = "America/New_York"));
    story.out = rig_capture(story.rig, leat_project(leat_aggregate(days, "count(*)"), "count"));
    rig_start(story.rig, NULL);
    for (int64_t hour = -24; hour < 49; hour++)
        rig_queue(story.rig, "in", 0, "{'t':%" PRId64 "}", autumn_ms + hour * hour_ms);
    ck_assert_str_eq(when_it_ends(&story), "+I[12] +I[24] +I[25] +I[25] +I[24] +I[24] +I[12]");
    rig_free(story.rig);
}
END_TEST

START_TEST(state_stays_flat_while_windows_close)
{
    const leat_window_options *closing[] = {
        LEAT_WINDOW(.size_ms = 10),
        LEAT_WINDOW(.size_ms = 10, .lateness_ms = 20),
        LEAT_WINDOW(.size_ms = 30, .slide_ms = 10),
        LEAT_WINDOW(.size_ms = 30, .step_ms = 10),
        LEAT_WINDOW(.size_ms = 10, .early_rows = 1),
        LEAT_WINDOW(.gap_ms = 5, .lateness_ms = 5),
        LEAT_WINDOW(.rows = 2),
        LEAT_WINDOW(.global = true, .early_rows = 2, .purges = true),
    };
    for (size_t i = 0; i < COUNT_OF(closing); i++) {
        struct story story = story_of(NULL, 0);
        story_start(&story, leat_aggregate(leat_window(leat_key_by(story.rows, "k"), closing[i]),
                                           "sum(v), count(distinct v)"));
        uint64_t early_bytes = 0;
        for (int t = 0; t < 900; t++) {
            rig_queue(story.rig, "in", 0, "{'k':'%06d','t':%d,'v':%d}", t / 2, t, t);
            if (t % 30 == 29)
                rig_run(story.rig);
            if (t == 119)
                early_bytes = rig_counts(story.rig, "it").state_bytes;
        }
        ck_assert_uint_gt(early_bytes, 0);
        ck_assert_uint_le(rig_counts(story.rig, "it").state_bytes, early_bytes + early_bytes / 4);
        rig_free(story.rig);
    }
}
END_TEST

static void expect_refusal(const leat_window_options *window, bool updated, const char *words)
{
    struct story story = story_of(NULL, 0);
    leat_stream *rows = updated ? leat_aggregate(story.rows, "count(*)") : story.rows;
    rig_capture(story.rig, leat_aggregate(leat_window(rows, window), "count(*) as n"));
    rig_expect_refusal(story.rig, words);
    rig_free(story.rig);
}

START_TEST(windows_that_make_no_sense_are_refused)
{
    expect_refusal(NULL, false, "give one of size_ms, gap_ms");
    expect_refusal(LEAT_WINDOW(.size_ms = 5, .gap_ms = 5), false, "give one of");
    expect_refusal(LEAT_WINDOW(.size_ms = -5), false, "size_ms is -5");
    expect_refusal(LEAT_WINDOW(.size_ms = 5, .step_ms = 2), false, "multiple of step_ms");
    expect_refusal(LEAT_WINDOW(.gap_ms = 5, .slide_ms = 2), false, "need size_ms");
    expect_refusal(LEAT_WINDOW(.size_ms = 100001, .slide_ms = 1), false, "in 100001 windows");
    expect_refusal(LEAT_WINDOW(.size_ms = 5, .time_zone = "Mars/Tharsis"), false, "no time zone");
    expect_refusal(LEAT_WINDOW(.rows = 5, .early_rows = 1), false, "fires when it is full");
    expect_refusal(LEAT_WINDOW(.global = true, .purges = true), false, "would never fire");
    expect_refusal(LEAT_WINDOW(.gap_ms = 5), true, "window-1: its input is updated");
    expect_refusal(LEAT_WINDOW(.rows = 5), true, "by count cannot take a row back");
    expect_refusal(TENS, true, "not told when the row was given");
}
END_TEST

START_TEST(null_keys_share_a_window_and_a_null_time_is_bad)
{
    struct story story = story_of(NULL, 0);
    story_start(&story, leat_aggregate(leat_window(leat_key_by(story.rows, "k"), TENS), "sum(v)"));
    rig_send(story.rig, "in", "{'t':1,'v':1}");
    rig_send(story.rig, "in", "{'k':null,'t':2,'v':2}");
    rig_send(story.rig, "in", "{'k':null,'t':null,'v':4}");
    ck_assert_str_eq(when_it_ends(&story), "+I[null, 0, 10, 3]");
    ck_assert_uint_gt(story.rig->bad_rows.size, 0);
    rig_free(story.rig);
}
END_TEST

/* Each key has a burst of rows in turn, so tasks stop combining slices at different windows. */
static char *sums_of_bursts(const leat_window_options *window, int rescale_ms)
{
    struct story story = story_of(NULL, 0);
    leat_stream *windows = leat_window(leat_key_by(story.rows, "k"), window);
    story.out = rig_capture(story.rig, leat_aggregate(windows, "sum(t), count(distinct t)"));
    rig_start(story.rig, LEAT_DRIVER(.parallelism = rescale_ms < 0 ? 1 : 4));
    for (int t = 0; t < 60; t++) {
        rig_send(story.rig, "in", "{'k':'%d','t':%d}", t / 5 % 6, t);
        if (t == rescale_ms || t == rescale_ms + 3)
            rig_restart(story.rig, t == rescale_ms ? 1 : 3);
    }
    rig_finish(story.rig);
    char *sums = mem_format("%s", capture_folded(story.out));
    rig_free(story.rig);
    return sums;
}

START_TEST(slices_from_tasks_that_are_at_different_windows_fit_together)
{
    const leat_window_options *windows[] = {
        LEAT_WINDOW(.size_ms = 7, .slide_ms = 2),
        LEAT_WINDOW(.size_ms = 6, .slide_ms = 2, .lateness_ms = 5),
        LEAT_WINDOW(.size_ms = 8, .step_ms = 2),
    };
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        char *expected = sums_of_bursts(windows[i], -9);
        for (int rescale_ms = 15; rescale_ms < 45; rescale_ms += 5) {
            char *found = sums_of_bursts(windows[i], rescale_ms);
            ck_assert_msg(strcmp(found, expected) == 0, "windows %zu, at %d", i, rescale_ms);
            free(found);
        }
        free(expected);
    }
}
END_TEST

START_TEST(another_sources_watermark_does_not_make_a_window_update)
{
    struct rig *rig = rig_new(NULL);
    leat_print(leat_from_topic(rig->pipeline, "other", LEAT_SOURCE(.in_order = true)), NULL);
    leat_stream *rows = leat_from_topic(rig->pipeline, "in", LEAT_SOURCE(.until_end = true));
    leat_stream *windows = leat_window(rows, LEAT_WINDOW(.size_ms = 10, .lateness_ms = 5));
    leat_to_topic(leat_project(leat_aggregate(windows, "count(*) as n"), "n"), "out", NULL);
    ck_assert_ok(leat_pipeline_check(rig->pipeline, &rig->err), &rig->err);
    rig_free(rig);
}
END_TEST

TEST_SUITE(
    windows, another_sources_watermark_does_not_make_a_window_update,
    hopping_days_follow_the_clocks_of_their_zone, a_window_fires_when_the_watermark_reaches_its_end,
    a_row_within_the_allowed_lateness_updates_the_result, a_result_has_the_last_time_of_its_window,
    a_row_counts_in_those_of_its_windows_that_are_open, a_row_in_no_window_is_filtered_and_not_late,
    a_row_between_two_sessions_merges_them,
    a_row_at_the_end_of_a_session_joins_it_whatever_other_keys_do,
    a_late_merge_takes_back_both_sessions, with_no_watermark_nothing_is_late_and_each_row_updates,
    on_a_bounded_input_with_no_watermark_windows_fire_once_at_the_end,
    a_row_is_late_by_its_own_partition_while_another_holds_the_window_open,
    an_update_of_a_window_is_never_late_for_the_next_window,
    windows_of_processing_time_follow_the_clock, a_session_of_processing_time_ends_after_a_pause,
    a_window_by_count_fires_when_it_is_full_or_the_input_ends, state_stays_flat_while_windows_close,
    windows_that_make_no_sense_are_refused, null_keys_share_a_window_and_a_null_time_is_bad,
    slices_from_tasks_that_are_at_different_windows_fit_together);
