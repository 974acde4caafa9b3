/* Bad rows, limits, and patterns that make no sense. */
#include "tests/unit/stream/pattern/search.h"

START_TEST(too_many_partial_matches_are_an_error_that_names_the_limit)
{
    struct rig *rig = rig_new(NULL);
    leat_pattern *pattern = leat_pattern_then(step(rig, 'a'), step(rig, 'b'), NULL);
    rig_capture(rig, find(events(rig, 0), pattern, LEAT_FIND(.max_partial_matches = 3)));
    rig_start(rig, NULL);
    play(rig, "a1 a2 a3 a4");
    rig_queue(rig, "events", 0, "{'k': 'k', 't': 5, 'is': 'x'}");
    rig_expect_failure(rig, LEAT_FULL, "more than 3 partial matches, which is max_partial_matches");
    rig_free(rig);
}
END_TEST

START_TEST(a_row_on_which_a_condition_fails_has_no_effect)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    leat_pattern *pattern =
        leat_pattern_then(step(rig, 'a'), step(rig, 'b'), LEAT_GAP(.contiguity = LEAT_STRICT));
    struct capture *out = rig_capture(rig, find(events(rig, 0), pattern, NULL));
    rig_start(rig, NULL);
    play(rig, "a1 ab!2 b3");
    rig_finish(rig);
    ck_assert_str_eq(capture_folded(out), "[a1 b3 @3]");
    ck_assert_uint_eq(rig_counts(rig, "find").bad, 1);
    ck_assert_ptr_nonnull(strstr((const char *)rig->bad_rows.data, "find events 0 1: it shouts"));
    rig_free(rig);
}
END_TEST

static void misspell(void *context, const leat_match *match, leat_scope *scope)
{
    show_match(context, match, scope);
    ck_assert_ptr_null(leat_match_row(match, "a", 1));
    ck_assert_ptr_null(leat_match_row(match, "a", INT64_MIN));
    ck_assert_ptr_null(leat_match_row(match, "z", 0));
}

START_TEST(a_failing_match_function_makes_the_last_row_bad)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    leat_pattern *pattern = leat_pattern_then(step(rig, 'a'), step(rig, 'b'), NULL);
    struct capture *out =
        rig_capture(rig, find(events(rig, 0), pattern, LEAT_FIND(.on_match = misspell)));
    rig_start(rig, NULL);
    play(rig, "a1 x2 b3");
    rig_finish(rig);
    ck_assert_str_eq(capture_folded(out), "");
    ck_assert_ptr_nonnull(
        strstr((const char *)rig->bad_rows.data, "events 0 2: the pattern has no step \"z\""));
    rig_free(rig);
}
END_TEST

START_TEST(state_is_freed_even_behind_a_partial_match_that_never_ends)
{
    struct rig *rig = rig_new(NULL);
    leat_pattern *quick = leat_pattern_then(step(rig, 'a'), step(rig, 'b'), LEAT_GAP(.max_ms = 5));
    leat_pattern *slow = leat_pattern_then(step(rig, 'y'), step(rig, 'z'), NULL);
    struct capture *out = rig_capture(
        rig, find(events(rig, 0), leat_pattern_any_of(LEAT_PATTERNS(quick, slow)), NULL));
    rig_start(rig, NULL);
    play(rig, "y0");
    uint64_t early_bytes = 0;
    for (int i = 1; i <= 1500; i++) {
        rig_queue(rig, "events", 0, "{'k': 'k', 't': %d, 'is': 'a'}", i);
        rig_queue(rig, "events", 0, "{'k': '%04d', 't': %d, 'is': 'a'}", i, i);
        if (i % 30 == 0)
            rig_run(rig);
        if (i == 300)
            early_bytes = rig_counts(rig, "find").state_bytes;
    }
    ck_assert_uint_gt(early_bytes, 0);
    ck_assert_uint_le(rig_counts(rig, "find").state_bytes, early_bytes * 3 / 2);
    play(rig, "z2000 x2001");
    ck_assert_str_eq(capture_folded(out), "[y0 z2000 @2000]");
    rig_free(rig);
}
END_TEST

/* Frees the rig, and gives the next. */
static struct rig *refused(struct rig *rig, const leat_pattern *pattern,
                           const leat_find_options *options, const char *words)
{
    find(events(rig, 0), pattern, options);
    rig_expect_refusal(rig, words);
    rig_free(rig);
    return rig_new(NULL);
}

START_TEST(a_pattern_that_makes_no_sense_is_refused)
{
    struct rig *rig = rig_new(NULL);
    rig = refused(rig, NULL, NULL, "it needs a pattern");
    rig = refused(rig, leat_pattern_repeat(step(rig, 'a'), NULL, NULL), NULL,
                  "can match no rows at all");
    leat_pattern *any =
        leat_pattern_repeat(leat_pattern_repeat(step(rig, 'a'), NULL, NULL), NULL, NULL);
    rig = refused(rig, leat_pattern_then(step(rig, 'b'), any, NULL), NULL, "repeats without limit");
    rig = refused(rig, leat_pattern_repeat(step(rig, 'a'), LEAT_REPEAT(.min = 3, .max = 2), NULL),
                  NULL, "from 3 to 2 times");
    rig = refused(rig, leat_pattern_repeat(step(rig, 'a'), LEAT_REPEAT(.min = INT32_MAX), NULL),
                  NULL, "more than 100000 parts");
    leat_pattern *a = step(rig, 'a');
    rig = refused(rig, leat_pattern_any_order(LEAT_PATTERNS(a, a, a, a, a, a, a), NULL), NULL,
                  "more than 6 parts");
    a = step(rig, 'a');
    for (int i = 0; i < 100; i++)
        a = leat_pattern_then(a, a, NULL);
    rig = refused(rig, a, NULL, "at most 1000 parts");
    a = step(rig, 'a');
    for (int i = 1; i <= 65; i++)
        a = leat_pattern_then(a, step(rig, 'b'), LEAT_GAP(.max_ms = i));
    rig = refused(rig, a, NULL, "more than 64 different gaps");
    a = step(rig, 'a');
    rig = refused(rig, leat_pattern_then(a, a, LEAT_GAP(.min_ms = 2, .max_ms = 1)), NULL,
                  "min_ms is more than");
    a = leat_pattern_step(rig->pipeline, "a", NULL, NULL);
    rig = refused(rig, leat_pattern_then(a, step(rig, 'a'), NULL), NULL, "both named \"a\"");
    a = step(rig, 'a');
    rig = refused(rig, a, LEAT_FIND(.absent = a), "go together");
    rig = refused(rig, step(rig, 'a'), LEAT_FIND(.skip = LEAT_SKIP_TO_LAST, .skip_step = "z"),
                  "no step \"z\"");
    find(leat_from_topic(rig->pipeline, "events", NULL), step(rig, 'a'), NULL);
    rig_expect_refusal(rig, "no watermark and no end");
    rig_free(rig);
}
END_TEST

TEST_SUITE(limits, too_many_partial_matches_are_an_error_that_names_the_limit,
           a_row_on_which_a_condition_fails_has_no_effect,
           a_failing_match_function_makes_the_last_row_bad,
           state_is_freed_even_behind_a_partial_match_that_never_ends,
           a_pattern_that_makes_no_sense_is_refused);
