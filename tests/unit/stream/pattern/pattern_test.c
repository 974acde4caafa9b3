#include "tests/unit/stream/pattern/search.h"

#define STRICT LEAT_GAP(.contiguity = LEAT_STRICT)

/* Runs the story to its end, and frees the rig. */
static void expect(struct rig *rig, const leat_pattern *pattern, const leat_find_options *options,
                   const char *story, const char *matches)
{
    struct capture *out = rig_capture(rig, find(events(rig, 0), pattern, options));
    rig_start(rig, NULL);
    play(rig, story);
    rig_finish(rig);
    ck_assert_str_eq(capture_folded(out), matches);
    rig_free(rig);
}

static void expect_abc(const char *story, const char *matches)
{
    struct rig *rig = rig_new(NULL);
    leat_pattern *both =
        leat_pattern_any_order(LEAT_PATTERNS(step(rig, 'a'), step(rig, 'b')), NULL);
    expect(rig, leat_pattern_then(both, step(rig, 'c'), LEAT_GAP(.min_ms = 5000, .max_ms = 15000)),
           NULL, story, matches);
}

START_TEST(a_and_b_in_either_order_then_c_from_5_to_15_seconds_later)
{
    expect_abc("a0 b1000 c6000", "[a0 b1000 c6000 @6000]");
    expect_abc("b0 a1000 c16000", "[b0 a1000 c16000 @16000]");
    expect_abc("a0 b1000 c5999", "");
    expect_abc("b0 a1000 c16001", "");
    expect_abc("a0 c6000", "");
    expect_abc("a0 x1 b1000 c2000 x3000 c7000 c8000", "[a0 b1000 c7000 @7000]");
}
END_TEST

static void expect_a_then_b(const leat_gap *gap, const leat_find_options *options,
                            const char *story, const char *matches)
{
    struct rig *rig = rig_new(NULL);
    expect(rig, leat_pattern_then(step(rig, 'a'), step(rig, 'b'), gap), options, story, matches);
}

START_TEST(contiguity_says_which_rows_may_be_passed_over)
{
    const leat_find_options *all = LEAT_FIND(.skip = LEAT_SKIP_NOTHING);
    expect_a_then_b(STRICT, all, "a1 x2 b3 a4 b5", "[a4 b5 @5]");
    expect_a_then_b(NULL, all, "a1 x2 b3 b4", "[a1 b3 @3]");
    expect_a_then_b(LEAT_GAP(.contiguity = LEAT_ANY_LATER), all, "a1 x2 b3 b4",
                    "[a1 b3 @3] [a1 b4 @4]");
}
END_TEST

START_TEST(the_window_of_a_match_includes_its_end_and_times_out_after_it)
{
    const leat_find_options *options = LEAT_FIND(.within_ms = 10, .on_timeout = show_timeout);
    expect_a_then_b(NULL, options, "a1 b11", "[a1 b11 @11]");
    expect_a_then_b(NULL, options, "a1 a2 b12", "[a1 timeout @11] [a2 b12 @12]");
    expect_a_then_b(STRICT, options, "a1 x2", "");
}
END_TEST

START_TEST(an_absent_step_must_not_come_between)
{
    struct rig *rig = rig_new(NULL);
    leat_pattern *pattern =
        leat_pattern_then(step(rig, 'a'), step(rig, 'b'), LEAT_GAP(.absent = step(rig, 'n')));
    expect(rig, pattern, NULL, "a1 n2 b3 a4 x5 nb6", "[a4 b6 @6]");
}
END_TEST

START_TEST(absence_at_the_end_is_decided_by_time_alone)
{
    struct rig *rig = rig_new(NULL);
    const leat_find_options *options = LEAT_FIND(.absent = step(rig, 'n'), .absent_ms = 10);
    struct capture *out = rig_capture(rig, find(events(rig, 0), step(rig, 'a'), options));
    rig_start(rig, NULL);
    play(rig, "a1 a2 n11 a20");
    rig_send(rig, "events", "{'k': 'other', 't': 30, 'is': 'n'}");
    ck_assert_str_eq(capture_changes(out), "");
    rig_restart(rig, 2);
    rig_send(rig, "events", "{'k': 'other', 't': 31, 'is': 'n'}");
    ck_assert_str_eq(capture_changes(out), "+I[a20 @30]");
    rig_free(rig);
}
END_TEST

static void expect_a_bs_c(const leat_repeat *times, const char *matches)
{
    struct rig *rig = rig_new(NULL);
    leat_pattern *start = leat_pattern_then(
        step(rig, 'a'), leat_pattern_repeat(step(rig, 'b'), times, STRICT), STRICT);
    expect(rig, leat_pattern_then(start, step(rig, 'c'), STRICT), NULL, "a1 bc2 bc3 bc4 x5",
           matches);
}

START_TEST(repetition_is_greedy_unless_reluctant)
{
    expect_a_bs_c(NULL, "[a1 b2 b3 c4 @5]");
    expect_a_bs_c(LEAT_REPEAT(.reluctant = true), "[a1 c2 @2]");
    expect_a_bs_c(LEAT_REPEAT(.min = 1, .reluctant = true), "[a1 b2 c3 @3]");
    expect_a_bs_c(LEAT_REPEAT(.max = 1), "[a1 b2 c3 @3]");
    expect_a_bs_c(LEAT_REPEAT(.min = 3), "");
}
END_TEST

START_TEST(the_first_row_that_fits_an_alternative_is_taken_by_the_first_that_it_fits)
{
    struct rig *rig = rig_new(NULL);
    leat_pattern *either = leat_pattern_any_of(LEAT_PATTERNS(step(rig, 'b'), step(rig, 'c')));
    expect(rig, leat_pattern_then(step(rig, 'a'), either, NULL), NULL, "a1 c2 b3 a4 cb5",
           "[a1 c2 @2] [a4 b5 @5]");
}
END_TEST

static void expect_skip(leat_skip skip, const char *name, const char *matches)
{
    struct rig *rig = rig_new(NULL);
    leat_pattern *bs = leat_pattern_repeat(step(rig, 'b'), LEAT_REPEAT(.min = 2, .max = 2), NULL);
    expect(rig, leat_pattern_then(step(rig, 'a'), bs, NULL),
           LEAT_FIND(.skip = skip, .skip_step = name), "a1 a2 ab3 ab4 b5 b6", matches);
}

START_TEST(the_skip_strategy_says_where_the_next_match_may_start)
{
    expect_skip(LEAT_SKIP_TO_NEXT, NULL, "[a1 b3 b4 @4] [a2 b3 b4 @4] [a3 b4 b5 @5] [a4 b5 b6 @6]");
    expect_skip(LEAT_SKIP_PAST_LAST, NULL, "[a1 b3 b4 @4]");
    expect_skip(LEAT_SKIP_TO_FIRST, "b", "[a1 b3 b4 @4] [a3 b4 b5 @5] [a4 b5 b6 @6]");
    expect_skip(LEAT_SKIP_TO_LAST, "b", "[a1 b3 b4 @4] [a4 b5 b6 @6]");
}
END_TEST

static bool is_longer(void *context, const leat_row *row, const leat_match *so_far,
                      leat_scope *scope)
{
    (void)context, (void)scope;
    const leat_row *last = leat_match_row(so_far, "up", -1);
    if (last == NULL)
        last = leat_match_row(so_far, "a", 0);
    return leat_get_bytes(row, "is").size > leat_get_bytes(last, "is").size;
}

START_TEST(a_condition_sees_the_rows_matched_so_far)
{
    struct rig *rig = rig_new(NULL);
    leat_pattern *up = leat_pattern_step(rig->pipeline, "up", is_longer, NULL);
    leat_pattern *ups = leat_pattern_repeat(up, LEAT_REPEAT(.min = 2, .max = 2), NULL);
    expect(rig, leat_pattern_then(step(rig, 'a'), ups, NULL), NULL, "axx1 a2 xx3 xxxx4 xxx5 xxxxx6",
           "[a1 up4 up6 @6] [a2 up3 up4 @4]");
}
END_TEST

START_TEST(rows_are_sorted_first_and_late_ones_set_aside)
{
    struct rig *rig = rig_new(NULL);
    leat_pattern *pattern = leat_pattern_then(step(rig, 'a'), step(rig, 'b'), STRICT);
    leat_stream *found = leat_find(events(rig, 5), pattern,
                                   LEAT_FIND(.columns = "match text", .on_match = show_match));
    struct capture *out = rig_capture(rig, found);
    struct capture *late = rig_capture(rig, leat_late_rows(found));
    rig_start(rig, NULL);
    play(rig, "b12 a10 x17 x11");
    ck_assert_str_eq(capture_folded(out), "");
    play(rig, "x18");
    ck_assert_str_eq(capture_folded(out), "[a10 b12 ]");
    ck_assert_str_eq(capture_folded(late), "[k, 11, x]");
    rig_free(rig);
}
END_TEST

START_TEST(a_match_that_the_end_of_the_input_decides_has_the_last_time)
{
    struct rig *rig = rig_new(NULL);
    expect(rig, leat_pattern_repeat(step(rig, 'a'), LEAT_REPEAT(.min = 2), NULL),
           LEAT_FIND(.skip = LEAT_SKIP_PAST_LAST), "a1 a2 x3 a4 x9", "[a1 a2 a4 @9]");
}
END_TEST

static void expect_at_the_end(bool ends, const leat_gap *gap, const char *before, const char *after)
{
    struct rig *rig = rig_new(NULL);
    const leat_source *source = LEAT_SOURCE(.columns = "k text, t integer, is text", .time = "t",
                                            .in_order = true, .until_end = ends);
    leat_stream *input = leat_key_by(leat_from_topic(rig->pipeline, "events", source), "k");
    leat_pattern *pattern = leat_pattern_repeat(step(rig, 'a'), LEAT_REPEAT(.min = 2), gap);
    struct capture *out = rig_capture(rig, find(input, pattern, NULL));
    rig_start(rig, NULL);
    play(rig, "a1 a2");
    rig_send(rig, "events", "{'k': 'other', 't': 50, 'is': 'x'}");
    ck_assert_str_eq(capture_changes(out), before);
    rig_restart(rig, 2);
    rig_finish(rig);
    ck_assert_str_eq(capture_changes(out), after);
    rig_free(rig);
}

START_TEST(in_an_input_that_ends_the_time_of_a_match_does_not_depend_on_the_watermark)
{
    expect_at_the_end(true, NULL, "", "+I[a1 a2 @2]");
    expect_at_the_end(true, LEAT_GAP(.max_ms = 10), "+I[a1 a2 @12]", "");
    expect_at_the_end(false, NULL, "", "+I[a1 a2 @50]");
}
END_TEST

TEST_SUITE(pattern, a_and_b_in_either_order_then_c_from_5_to_15_seconds_later,
           contiguity_says_which_rows_may_be_passed_over,
           the_window_of_a_match_includes_its_end_and_times_out_after_it,
           an_absent_step_must_not_come_between, absence_at_the_end_is_decided_by_time_alone,
           repetition_is_greedy_unless_reluctant,
           the_first_row_that_fits_an_alternative_is_taken_by_the_first_that_it_fits,
           the_skip_strategy_says_where_the_next_match_may_start,
           a_condition_sees_the_rows_matched_so_far, rows_are_sorted_first_and_late_ones_set_aside,
           a_match_that_the_end_of_the_input_decides_has_the_last_time,
           in_an_input_that_ends_the_time_of_a_match_does_not_depend_on_the_watermark);
