/* Early firings, and the user's assigners and triggers. */
#include "tests/unit/stream/window/story.h"

START_TEST(a_window_fires_early_after_so_many_rows)
{
    struct story story = story_of_windows(
        0, LEAT_WINDOW(.size_ms = 10, .early_rows = 2, .lateness_ms = 5), "count(*)");
    ck_assert_str_eq(when_time(&story, 1), "");
    ck_assert_str_eq(when_time(&story, 2), "+I[0, 10, 2]");
    ck_assert_str_eq(when_time(&story, 3), "");
    ck_assert_str_eq(when_time(&story, 10), "-U[0, 10, 2] +U[0, 10, 3]");
    ck_assert_str_eq(when_time(&story, 4), "-U[0, 10, 3] +U[0, 10, 4]");
    rig_free(story.rig);
}
END_TEST

START_TEST(a_window_fires_early_a_while_after_a_new_row)
{
    struct story story =
        story_of_windows(0, LEAT_WINDOW(.size_ms = 10, .early_ms = 100), "count(*)");
    when_time(&story, 1);
    ck_assert_str_eq(when_waiting(&story, 99), "");
    when_time(&story, 2);
    rig_restart(story.rig, 0);
    ck_assert_str_eq(when_waiting(&story, 1), "+I[0, 10, 2]");
    ck_assert_str_eq(when_waiting(&story, 500), "");
    ck_assert_str_eq(when_time(&story, 10), "");
    rig_free(story.rig);
}
END_TEST

START_TEST(a_window_that_purges_gives_each_row_once)
{
    struct story story =
        story_of_windows(0, LEAT_WINDOW(.global = true, .early_rows = 2, .purges = true), "sum(v)");
    when_row(&story, "a", 5, 1);
    ck_assert_str_eq(when_row(&story, "a", 1, 2), "+I[3]");
    when_row(&story, "a", 1, 4);
    ck_assert_str_eq(when_row(&story, "a", 1, 8), "+I[12]");
    when_row(&story, "a", 1, 16);
    ck_assert_str_eq(when_it_ends(&story), "+I[16]");
    rig_free(story.rig);
}
END_TEST

/* Fires at a value of 100, discards at 0, and fails at 13. */
static leat_firing by_value(void *context, leat_trigger_event *event, leat_scope *scope)
{
    (void)context;
    int64_t value = event->row == NULL ? 1 : leat_get_integer(event->row, "v");
    if (value == 13)
        leat_fail(scope, "unlucky");
    return value == 0 ? LEAT_DISCARD : value == 100 || value == 13 ? LEAT_FIRE : LEAT_HOLD;
}

START_TEST(a_trigger_alone_decides_when_a_window_fires)
{
    struct story story =
        story_of_windows(0, LEAT_WINDOW(.size_ms = 10, .trigger = by_value), "sum(v)");
    when_row(&story, "a", 1, 5);
    ck_assert_str_eq(when_row(&story, "a", 2, 100), "+I[0, 10, 105]");
    ck_assert_str_eq(when_row(&story, "a", 3, 0), "");
    ck_assert_str_eq(when_row(&story, "a", 3, 13), "");
    ck_assert_uint_eq(rig_counts(story.rig, "it").bad, 1);
    ck_assert_str_eq(when_row(&story, "a", 4, 100), "-U[0, 10, 105] +U[0, 10, 113]");
    when_row(&story, "a", 5, 7);
    ck_assert_str_eq(when_it_ends(&story), "");
    rig_free(story.rig);
}
END_TEST

/* Fires every 4 ms of event time, twice at most, and after 50 ms of silence. */
static leat_firing by_timers(void *context, leat_trigger_event *event, leat_scope *scope)
{
    (void)context;
    if (event->cause == LEAT_TRIGGER_ROW)
        event->clock_timer_ms = leat_now(scope) + 50;
    if (event->event_timer_ms == LEAT_END_OF_TIME && event->note < 2)
        event->event_timer_ms = event->pane->start_ms + 4 * ++event->note;
    return event->cause == LEAT_TRIGGER_ROW ? LEAT_HOLD : LEAT_FIRE;
}

START_TEST(a_trigger_keeps_timers_and_a_note_over_a_restart)
{
    struct story story = story_of_windows(
        0, LEAT_WINDOW(.size_ms = 20, .trigger = by_timers, .purges = true), "count(*)");
    ck_assert_str_eq(when_time(&story, 1), "");
    ck_assert_str_eq(when_time(&story, 4), "+I[0, 20, 2]");
    rig_restart(story.rig, 0);
    ck_assert_str_eq(when_time(&story, 8), "+I[0, 20, 1]");
    ck_assert_str_eq(when_time(&story, 13), "");
    ck_assert_str_eq(when_waiting(&story, 50), "+I[0, 20, 1]");
    when_time(&story, 14);
    ck_assert_str_eq(when_it_ends(&story), "+I[0, 20, 1]");
    rig_free(story.rig);
}
END_TEST

static leat_firing always_again(void *context, leat_trigger_event *event, leat_scope *scope)
{
    (void)context, (void)scope;
    event->event_timer_ms = event->clock_timer_ms = 0;
    return event->cause == LEAT_TRIGGER_END ? LEAT_FIRE : LEAT_HOLD;
}

START_TEST(timers_that_are_set_for_the_past_do_not_loop)
{
    struct story story =
        story_of_windows(0, LEAT_WINDOW(.global = true, .trigger = always_again), "count(*)");
    when_time(&story, 1);
    when_time(&story, 50);
    when_waiting(&story, 10);
    ck_assert_str_eq(when_it_ends(&story), "+I[2]");
    rig_free(story.rig);
}
END_TEST

/* The row's value is the window's length. */
static void as_long_as_the_value(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    leat_assign_window(scope, leat_row_time(row), leat_row_time(row) + leat_get_integer(row, "v"));
}

START_TEST(assigned_windows_may_merge_as_sessions_with_a_gap_for_each_row)
{
    struct story story = story_of_windows(
        100, LEAT_WINDOW(.assign = as_long_as_the_value, .merges = true), "count(*)");
    when_row(&story, "a", 10, 2);
    when_row(&story, "a", 20, 2);
    when_row(&story, "a", 30, 9);
    when_row(&story, "a", 50, 1);
    when_row(&story, "a", 5, 26);
    when_row(&story, "a", 7, 0);
    ck_assert_str_eq(when_it_ends(&story), "+I[5, 39, 4] +I[50, 51, 1]");
    ck_assert_ptr_nonnull(strstr((const char *)story.rig->bad_rows.data, "[7, 7) is no window"));
    rig_free(story.rig);
}
END_TEST

static void tens_and_hundreds(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    int64_t time_ms = leat_row_time(row);
    for (int copy = 0; copy < leat_get_integer(row, "v"); copy++)
        for (int64_t size_ms = 100; size_ms >= 10; size_ms /= 10)
            leat_assign_window(scope, time_ms / size_ms * size_ms,
                               (time_ms / size_ms + 1) * size_ms);
}

START_TEST(an_assigner_gives_a_row_any_number_of_windows_and_each_once)
{
    struct story story = story_of_windows(0, LEAT_WINDOW(.assign = tens_and_hundreds), "count(*)");
    when_row(&story, "a", 5, 2);
    ck_assert_str_eq(when_row(&story, "a", 15, 0), "+I[0, 10, 1]");
    when_row(&story, "a", 6, 1);
    ck_assert_str_eq(when_row(&story, "a", 100, 0), "+I[0, 100, 2]");
    when_row(&story, "a", 7, 1);
    ck_assert_uint_eq(rig_counts(story.rig, "it").filtered, 2);
    ck_assert_uint_eq(rig_counts(story.rig, "it").late, 1);
    rig_free(story.rig);
}
END_TEST

START_TEST(only_an_assigner_may_assign)
{
    struct story story = story_of(NULL, 0);
    story_start(&story, leat_flat_map(story.rows, NULL, as_long_as_the_value, NULL));
    when_time(&story, 1);
    ck_assert_ptr_nonnull(
        strstr((const char *)story.rig->bad_rows.data, "for a window's assigner"));
    rig_free(story.rig);
}
END_TEST

static leat_firing set_timers_long_past(void *context, leat_trigger_event *event, leat_scope *scope)
{
    (void)context, (void)scope;
    ck_assert_int_lt(event->note++, 10);
    event->event_timer_ms = event->clock_timer_ms = LEAT_NO_TIME;
    return LEAT_FIRE;
}

START_TEST(a_timer_for_the_past_does_not_loop_where_there_is_no_watermark)
{
    struct story story = story_of_windows(
        NO_WATERMARK, LEAT_WINDOW(.global = true, .trigger = set_timers_long_past), "count(*)");
    ck_assert_str_eq(when_time(&story, 1), "+I[1]");
    ck_assert_str_eq(when_waiting(&story, 1), "");
    rig_free(story.rig);
}
END_TEST

TEST_SUITE(triggers, a_window_fires_early_after_so_many_rows,
           a_window_fires_early_a_while_after_a_new_row, a_window_that_purges_gives_each_row_once,
           a_trigger_alone_decides_when_a_window_fires,
           a_trigger_keeps_timers_and_a_note_over_a_restart,
           timers_that_are_set_for_the_past_do_not_loop,
           assigned_windows_may_merge_as_sessions_with_a_gap_for_each_row,
           an_assigner_gives_a_row_any_number_of_windows_and_each_once, only_an_assigner_may_assign,
           a_timer_for_the_past_does_not_loop_where_there_is_no_watermark);
