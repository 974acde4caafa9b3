#include "tests/unit/stream/keyed/script.h"

START_TEST(event_timers_fire_once_in_order_when_the_watermark_reaches_them)
{
    struct rig *rig = script_rig(NULL, SCRIPT(.state = SCRIPT_STATE));
    rig_start(rig, NULL);
    rig_send(rig, "in", "b,1,timer e 10 -1; timer e 10 -1; timer e 8 -1; timer e 9 -1");
    rig_send(rig, "in", "a,2,timer e 10 -1; timer e 10 -2; timer e 11 -1");
    rig_send(rig, "in", "b,7,cancel e 9 -1");
    rig_restart(rig, 0);
    ck_assert_said(rig, "");
    rig_send(rig, "in", "c,10,");
    ck_assert_said(rig, "+I[b, e8#-1] +I[a, e10#-2] +I[a, e10#-1] +I[b, e10#-1]");
    rig_free(rig);
}
END_TEST

static void show_time(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    LEAT_EMIT(scope, leat_get(row, "said"), leat_integer(leat_row_time(row)));
}

START_TEST(a_timers_row_has_its_time_and_is_never_behind_the_watermark)
{
    struct rig *rig = rig_new(NULL);
    leat_stream *said = leat_process(script_input(rig, "in", 0), SCRIPT(.state = SCRIPT_STATE));
    rig_capture(rig, leat_map(said, "said text, time integer", show_time, NULL));
    rig_start(rig, LEAT_DRIVER(.now_ms = 1000));
    rig_send(rig, "in", "a,1,timer e 5 -1; after 50 -1");
    rig_send(rig, "in", "a,20,");
    rig_send(rig, "in", "a,20,timer e 7 -1");
    ck_assert_said(rig, "+I[e5#-1, 5] +I[e7#-1, 20]");
    rig_wait(rig, 49);
    ck_assert_said(rig, "");
    rig_restart(rig, 2);
    rig_wait(rig, 1);
    ck_assert_said(rig, "+I[p1050#-1, 20]");
    rig_free(rig);
}
END_TEST

/* The tag is the period. */
static void repeat(void *context, const leat_row *key, const leat_timer *timer, leat_scope *scope)
{
    script_timer(context, key, timer, scope);
    leat_timer_set(scope, timer->timeline, timer->at_ms - timer->tag - 1, timer->tag);
}

static struct rig *repeating_rig(void)
{
    return script_rig(
        LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP),
        LEAT_PROCESSOR(.columns = "k text, said text", .on_row = script_row, .on_timer = repeat));
}

START_TEST(timers_that_set_the_next_let_the_input_end)
{
    struct rig *rig = repeating_rig();
    rig_start(rig, LEAT_DRIVER(.now_ms = 1000));
    rig_send(rig, "in", "a,1,timer e 10 -11; after 500 -11");
    rig_send(rig, "in", "a,25,");
    ck_assert_said(rig, "+I[a, e10#-11] +I[a, e20#-11]");
    rig_finish(rig);
    ck_assert_said(rig, "+I[a, e30#-11] +I[a, p1500#-11]");
    rig_free(rig);
}
END_TEST

START_TEST(a_timer_that_sets_itself_is_bad_and_does_not_spin)
{
    struct rig *rig = repeating_rig();
    rig_start(rig, NULL);
    rig_send(rig, "in", "a,1,timer e 10 -1");
    rig_send(rig, "in", "a,25,");
    ck_assert_said(rig, "");
    ck_assert_uint_eq(rig_counts(rig, "p").bad, 1);
    ck_assert_ptr_nonnull(strstr((const char *)rig->bad_rows.data, "which is not later"));
    rig_free(rig);
}
END_TEST

START_TEST(an_event_timer_needs_a_watermark)
{
    struct rig *rig = rig_new(NULL);
    leat_stream *input =
        leat_from_topic(rig->pipeline, "in",
                        LEAT_SOURCE(.format = LEAT_FORMAT_CSV, .columns = "k text, orders text"));
    rig_capture(rig, leat_process(leat_key_by(input, "k"), SCRIPT(.state = SCRIPT_STATE)));
    rig_start(rig, NULL);
    rig_queue(rig, "in", 0, "a,timer e 10 0");
    rig_expect_failure(rig, LEAT_INVALID, "would never fire");
    rig_free(rig);
}
END_TEST

TEST_SUITE(timer, event_timers_fire_once_in_order_when_the_watermark_reaches_them,
           a_timers_row_has_its_time_and_is_never_behind_the_watermark,
           timers_that_set_the_next_let_the_input_end,
           a_timer_that_sets_itself_is_bad_and_does_not_spin, an_event_timer_needs_a_watermark);
