/* Where fixed windows lie. */
#include "client/stream/window/window_plan.h"
#include "common/base/rng.h"
#include "tests/unit/stream/window/story.h"

#include <stdlib.h>

#define MINUTE_MS INT64_C(60000)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define NEW_YORK "America/New_York"
#define SPRING_MS INT64_C(1362891600000) /* Midnight there on 2013-03-10. */
#define AUTUMN_MS INT64_C(1383451200000) /* And on 2013-11-03. */

/* The windows of a time, counted in `unit_ms` from `base_ms`. */
static void expect_from(int64_t base_ms, int64_t unit_ms, const leat_window_options *options,
                        int64_t time, const char *expected)
{
    struct story story = story_of(NULL, 0);
    span_list spans = {0};
    window_list(leat_window(story.rows, options)->window, base_ms + time * unit_ms, &spans);
    struct buffer text = {0};
    buffer_format(&text, "%s", "");
    for (size_t i = 0; i < spans.count; i++)
        buffer_format(&text, "[%g,%g)",
                      (double)(spans.items[i].start_ms - base_ms) / (double)unit_ms,
                      (double)(spans.items[i].end_ms - base_ms) / (double)unit_ms);
    ck_assert_str_eq((const char *)text.data, expected);
    buffer_free(&text);
    free(spans.items);
    rig_free(story.rig);
}
#define expect(...) expect_from(0, 1, __VA_ARGS__)

START_TEST(tumbling_windows_are_found_by_floor_division)
{
    expect(LEAT_WINDOW(.size_ms = 10), 9, "[0,10)");
    expect(LEAT_WINDOW(.size_ms = 10), 10, "[10,20)");
    expect(LEAT_WINDOW(.size_ms = 10), -1, "[-10,0)");
    expect(LEAT_WINDOW(.size_ms = 10), -10, "[-10,0)");
    expect(LEAT_WINDOW(.size_ms = 10, .offset_ms = 3), 2, "[-7,3)");
}
END_TEST

START_TEST(a_time_is_in_any_number_of_hopping_or_cumulating_windows)
{
    expect(LEAT_WINDOW(.size_ms = 10, .slide_ms = 4), 9, "[0,10)[4,14)[8,18)");
    expect(LEAT_WINDOW(.size_ms = 10, .slide_ms = 4), 10, "[4,14)[8,18)");
    expect(LEAT_WINDOW(.size_ms = 2, .slide_ms = 5), 3, "");
    expect(LEAT_WINDOW(.size_ms = 6, .step_ms = 2), 3, "[0,4)[0,6)");
    expect(LEAT_WINDOW(.size_ms = 6, .step_ms = 2), -1, "[-6,0)");
}
END_TEST

START_TEST(a_day_in_new_york_may_have_23_or_25_hours)
{
    leat_window_options *days = LEAT_WINDOW(.size_ms = DAY_MS, .time_zone = NEW_YORK);
    expect_from(SPRING_MS, HOUR_MS, days, 22, "[0,23)");
    expect_from(SPRING_MS, HOUR_MS, days, 23, "[23,47)");
    expect_from(AUTUMN_MS, HOUR_MS, days, 2, "[0,25)");
    expect_from(AUTUMN_MS, HOUR_MS, days, 24, "[0,25)");
    expect_from(AUTUMN_MS, HOUR_MS, days, -1, "[-24,0)");
}
END_TEST

START_TEST(days_are_in_utc_whatever_the_zone_of_the_host)
{
    ck_assert_int_eq(setenv("TZ", NEW_YORK, 1), 0); /* NOLINT(concurrency-mt-unsafe) */
    expect_from(SPRING_MS, HOUR_MS, LEAT_WINDOW(.size_ms = DAY_MS), 3, "[-5,19)");
}
END_TEST

START_TEST(an_hour_keeps_its_length_when_the_clocks_change)
{
    leat_window_options *hours = LEAT_WINDOW(.size_ms = HOUR_MS, .time_zone = NEW_YORK);
    expect_from(AUTUMN_MS, HOUR_MS, hours, 1, "[1,2)");
    expect_from(AUTUMN_MS, HOUR_MS, hours, 2, "[2,3)");
    hours->time_zone = "Asia/Kolkata";
    expect_from(AUTUMN_MS, HOUR_MS, hours, 1, "[0.5,1.5)");
}
END_TEST

START_TEST(a_step_that_the_clocks_skip_gives_no_second_window)
{
    expect_from(SPRING_MS, HOUR_MS,
                LEAT_WINDOW(.size_ms = 4 * HOUR_MS, .step_ms = HOUR_MS, .time_zone = NEW_YORK), 0,
                "[0,1)[0,2)[0,3)");
}
END_TEST

START_TEST(a_slice_holds_its_time_around_any_change_of_the_clocks)
{
    struct rng rng = {test_seed()};
    struct story story = story_of(NULL, 0);
    for (int round = 0; round < 40; round++) {
        int64_t slide_ms = (1 + (int64_t)rng_below(&rng, 200)) * MINUTE_MS;
        int64_t size_ms = (61 + (int64_t)rng_below(&rng, 600)) * MINUTE_MS;
        const struct window_plan *plan =
            leat_window(story.rows, LEAT_WINDOW(.size_ms = size_ms, .slide_ms = slide_ms,
                                                .time_zone = NEW_YORK))
                ->window;
        int64_t from_ms = round % 2 == 0 ? SPRING_MS : AUTUMN_MS;
        struct slice before = window_slice_at(plan, from_ms);
        for (int64_t time_ms = from_ms; time_ms < from_ms + 5 * HOUR_MS; time_ms += MINUTE_MS) {
            struct slice slice = window_slice_at(plan, time_ms);
            bool follows = slice.id == before.id || slice.span.start_ms == before.span.end_ms;
            if (!follows || time_ms < slice.span.start_ms || time_ms >= slice.span.end_ms)
                ck_abort_msg("size %" PRId64 ", slide %" PRId64 ", at %" PRId64, size_ms, slide_ms,
                             time_ms);
            before = slice;
        }
    }
    rig_free(story.rig);
}
END_TEST

START_TEST(short_windows_follow_clocks_that_change_by_part_of_one)
{
    const int64_t july_ms = INT64_C(1593523800000);  /* Midnight on Lord Howe on 2020-07-01. */
    const int64_t april_ms = INT64_C(1586005200000); /* And on 2020-04-05, when 02:00 was 01:30. */
    leat_window_options *hours =
        LEAT_WINDOW(.size_ms = HOUR_MS, .time_zone = "Australia/Lord_Howe");
    expect_from(july_ms, MINUTE_MS, hours, 10, "[0,60)");
    expect_from(april_ms, MINUTE_MS, hours, 130, "[60,150)");
    expect_from(april_ms, MINUTE_MS, hours, 150, "[150,210)");
    hours->slide_ms = 30 * MINUTE_MS;
    expect_from(april_ms, MINUTE_MS, hours, 130, "[90,150)[120,180)");
    expect_from(AUTUMN_MS, MINUTE_MS, LEAT_WINDOW(.size_ms = 40 * MINUTE_MS, .time_zone = NEW_YORK),
                10, "[0,40)");
}
END_TEST

static char *counts_around(int64_t midnight_ms, const leat_window_options *window)
{
    struct story story = story_of(NULL, 0);
    leat_stream *windows = leat_window(story.rows, window);
    story.out = rig_capture(story.rig, leat_aggregate(windows, "count(*), min(t), max(t)"));
    rig_start(story.rig, NULL);
    for (int64_t minute = 0; minute < 240; minute += 5)
        rig_queue(story.rig, "in", 0, "{'t':%" PRId64 "}", midnight_ms + minute * MINUTE_MS);
    rig_finish(story.rig);
    char *counts = mem_format("%s", capture_folded(story.out));
    rig_free(story.rig);
    return counts;
}

/* With early firings each window is kept by itself. */
START_TEST(slices_give_what_separate_windows_do_when_the_clocks_change)
{
    leat_window_options *windows[] = {
        LEAT_WINDOW(.size_ms = 40 * MINUTE_MS, .slide_ms = 25 * MINUTE_MS),
        LEAT_WINDOW(.size_ms = 45 * MINUTE_MS, .step_ms = 15 * MINUTE_MS),
        LEAT_WINDOW(.size_ms = 2 * HOUR_MS, .slide_ms = 20 * MINUTE_MS),
    };
    for (size_t i = 0; i < 2 * COUNT_OF(windows); i++) {
        leat_window_options window = *windows[i / 2];
        int64_t midnight_ms = i % 2 == 0 ? SPRING_MS : AUTUMN_MS;
        window.time_zone = NEW_YORK;
        char *sliced = counts_around(midnight_ms, &window);
        window.early_rows = 1000;
        char *separate = counts_around(midnight_ms, &window);
        ck_assert_str_ne(sliced, "");
        ck_assert_str_eq(sliced, separate);
        free(sliced);
        free(separate);
    }
}
END_TEST

TEST_SUITE(grid, tumbling_windows_are_found_by_floor_division,
           a_time_is_in_any_number_of_hopping_or_cumulating_windows,
           a_day_in_new_york_may_have_23_or_25_hours, days_are_in_utc_whatever_the_zone_of_the_host,
           an_hour_keeps_its_length_when_the_clocks_change,
           a_step_that_the_clocks_skip_gives_no_second_window,
           a_slice_holds_its_time_around_any_change_of_the_clocks,
           short_windows_follow_clocks_that_change_by_part_of_one,
           slices_give_what_separate_windows_do_when_the_clocks_change);
