/* The user's aggregates, reducers and window functions. */
#include "tests/unit/stream/window/story.h"

/* The set of digits seen, as a count of each up to the greatest. It fails above 9. */
static void digits_add(void *context, leat_accumulator *digits, const leat_row *arguments,
                       leat_scope *scope)
{
    (void)context;
    size_t digit = (size_t)leat_get_at(arguments, 0).integer;
    if (!leat_accumulator_resize(digits, MAX(digits->size, digit + 1)))
        return;
    ((uint8_t *)digits->data)[digit]++;
    if (digit > 9)
        leat_fail(scope, "%zu is no digit", digit);
}

static void digits_remove(void *context, leat_accumulator *digits, const leat_row *arguments,
                          leat_scope *scope)
{
    (void)context, (void)scope;
    ((uint8_t *)digits->data)[leat_get_at(arguments, 0).integer]--;
}

static void digits_merge(void *context, leat_accumulator *into, const leat_accumulator *from,
                         leat_scope *scope)
{
    (void)context, (void)scope;
    ck_assert(leat_accumulator_resize(into, MAX(into->size, from->size)));
    for (size_t i = 0; i < from->size; i++)
        ((uint8_t *)into->data)[i] += ((const uint8_t *)from->data)[i];
}

/* The digits in rising order, as one number. That is not an integer if it is 7. */
static leat_value digits_result(void *context, const leat_accumulator *digits, leat_scope *scope)
{
    (void)context, (void)scope;
    int64_t number = 0;
    for (size_t i = 0; i < digits->size; i++)
        for (int copies = ((const uint8_t *)digits->data)[i]; copies > 0; copies--)
            number = number * 10 + (int64_t)i;
    return number == 7 ? leat_text(leat_str("seven")) : leat_integer(number);
}

static struct story with_digits(bool whole)
{
    struct story story = story_of(NULL, 10);
    leat_define_aggregate(story.rig->pipeline,
                          LEAT_AGGREGATOR(.name = "digits", .type = "integer", .add = digits_add,
                                          .remove = whole ? digits_remove : NULL,
                                          .merge = whole ? digits_merge : NULL,
                                          .result = digits_result));
    return story;
}

static void expect_bad(struct story *story, const char *words)
{
    ck_assert_msg(story->rig->bad_rows.size > 0 &&
                      strstr((const char *)story->rig->bad_rows.data, words) != NULL,
                  "no bad row with \"%s\"", words);
}

START_TEST(an_own_aggregate_hops_with_merge_or_without)
{
    for (int whole = 0; whole < 2; whole++) {
        struct story story = with_digits(whole);
        leat_stream *hops = leat_window(story.rows, LEAT_WINDOW(.size_ms = 3, .slide_ms = 1));
        story_start(&story, leat_aggregate(hops, "digits(v), count(*)"));
        when_row(&story, "a", 1, 5);
        when_row(&story, "a", 2, 3);
        rig_restart(story.rig, 0);
        when_row(&story, "a", 3, 9);
        ck_assert_str_eq(when_it_ends(&story), "+I[-1, 2, 5, 1] +I[0, 3, 35, 2] +I[1, 4, 359, 3] "
                                               "+I[2, 5, 39, 2] +I[3, 6, 9, 1]");
        rig_free(story.rig);
    }
}
END_TEST

START_TEST(a_row_that_one_aggregate_fails_on_counts_in_none_and_joins_no_sessions)
{
    struct story story = with_digits(true);
    story_start(&story, leat_aggregate(leat_window(story.rows, LEAT_WINDOW(.gap_ms = 2)),
                                       "count(*), digits(t), digits(v)"));
    when_row(&story, "a", 1, 4);
    when_row(&story, "a", 5, 2);
    when_row(&story, "a", 3, 12);
    when_row(&story, "a", 9, LEAT_ACCUMULATOR_MAX_BYTES);
    ck_assert_str_eq(story_look_up(&story, NULL), "[1, 3, 1, 1, 4] [5, 7, 1, 5, 2]");
    expect_bad(&story, "2: 12 is no digit");
    expect_bad(&story, "over the limit");
    when_row(&story, "a", 3, 8);
    ck_assert_str_eq(when_it_ends(&story), "+I[1, 7, 3, 135, 248]");
    rig_free(story.rig);
}
END_TEST

START_TEST(a_result_that_does_not_fit_its_type_is_bad_and_is_never_taken_back)
{
    struct story story = with_digits(true);
    story_start(&story, leat_aggregate(leat_key_by(story.rows, "k"), "digits(v)"));
    ck_assert_str_eq(when_row(&story, "a", 1, 7), "");
    ck_assert_str_eq(story_look_up(&story, "a"), "[a, null]");
    ck_assert_uint_eq(rig_counts(story.rig, "it").bad, 1);
    ck_assert_str_eq(when_row(&story, "a", 1, 1), "+I[a, 17]");
    rig_free(story.rig);
}
END_TEST

static leat_stream *digits_of_counts(struct story *story)
{
    leat_stream *counts = leat_aggregate(leat_key_by(story->rows, "k"), "count(*) as n");
    return leat_aggregate(leat_project(counts, "n"), "digits(n)");
}

START_TEST(the_inverse_takes_rows_back)
{
    struct story story = with_digits(true);
    story_start(&story, digits_of_counts(&story));
    when_row(&story, "a", 1, 1);
    when_row(&story, "b", 1, 1);
    ck_assert_str_eq(when_row(&story, "a", 1, 1), "-U[11] +U[12]");
    rig_free(story.rig);
}
END_TEST

START_TEST(an_aggregator_is_refused_where_it_lacks_what_is_needed)
{
    struct story story = with_digits(false);
    rig_capture(story.rig, digits_of_counts(&story));
    rig_expect_refusal(story.rig, "digits needs remove");
    rig_free(story.rig);

    story = with_digits(false);
    leat_aggregate(leat_window(story.rows, LEAT_WINDOW(.gap_ms = 2)), "digits(v)");
    rig_expect_refusal(story.rig, "digits needs merge");
    rig_free(story.rig);

    story = with_digits(false);
    leat_define_aggregate(story.rig->pipeline,
                          LEAT_AGGREGATOR(.name = "Sum", .type = "integer", .add = digits_add,
                                          .result = digits_result));
    rig_expect_refusal(story.rig, "\"Sum\" already");
    rig_free(story.rig);
}
END_TEST

/* Keeps the row with the greater value, and neither if they are equal. */
static void keep_greater(void *context, const leat_row *so_far, const leat_row *row,
                         leat_scope *scope)
{
    (void)context;
    int64_t more = leat_get_integer(row, "v") - leat_get_integer(so_far, "v");
    if (more != 0)
        leat_emit_row(scope, NULL, more > 0 ? row : so_far);
}

START_TEST(a_reducer_runs_on_each_key)
{
    struct story story = story_of(NULL, 0);
    story_start(&story, leat_reduce(leat_key_by(story.rows, "k"), keep_greater, NULL));
    ck_assert_str_eq(when_row(&story, "a", 1, 5), "+I[a, 1, 5]");
    ck_assert_str_eq(when_row(&story, "a", 2, 4), "");
    ck_assert_str_eq(when_row(&story, "a", 3, 5), "");
    expect_bad(&story, "emitted 0 rows");
    ck_assert_str_eq(when_row(&story, "a", 4, 6), "-U[a, 1, 5] +U[a, 4, 6]");
    rig_free(story.rig);
}
END_TEST

START_TEST(a_reducer_also_merges_windows_and_must_not_fail_at_that)
{
    struct story story = story_of(NULL, 10);
    leat_stream *sessions = leat_window(leat_key_by(story.rows, "k"), LEAT_WINDOW(.gap_ms = 2));
    story_start(&story, leat_reduce(sessions, keep_greater, NULL));
    when_row(&story, "a", 1, 5);
    when_row(&story, "a", 5, 8);
    when_row(&story, "a", 3, 2);
    ck_assert_str_eq(story_look_up(&story, "a"), "[a, 1, 7, 5, 8]");
    when_row(&story, "a", 9, 8);
    rig_queue(story.rig, "in", 0, "{'k':'a','t':7,'v':1}");
    rig_expect_failure(story.rig, LEAT_INVALID, "merging two results of the reducer");
    rig_free(story.rig);
}
END_TEST

/* Emits each row's time and the column named by `context`, and whether the window has ended. */
static void list_rows(void *context, const leat_pane *pane, const leat_rows *rows,
                      leat_scope *scope)
{
    for (size_t i = 0; i < leat_rows_count(rows); i++) {
        const leat_row *row = leat_rows_at(rows, i);
        LEAT_EMIT(scope, leat_integer(leat_row_time(row)), leat_get(row, context),
                  leat_boolean(pane->ended));
    }
    if (leat_column_count(pane->key) > 0 && bytes_is(leat_get_bytes(pane->key, "k"), "bad"))
        leat_fail(scope, "not this key");
}
#define LISTED "at integer, value integer, ended boolean"

START_TEST(a_window_function_sees_the_rows_in_the_order_of_time)
{
    struct story story = story_of(NULL, 5);
    leat_stream *tens = leat_window(leat_key_by(story.rows, "k"), LEAT_WINDOW(.size_ms = 10));
    story_start(&story, leat_apply(tens, NULL, LISTED, list_rows, "v"));
    when_row(&story, "a", 7, 1);
    when_row(&story, "a", 3, 9);
    when_row(&story, "a", 3, 2);
    when_row(&story, "bad", 3, 2);
    ck_assert_str_eq(when_it_ends(&story), "+I[a, 0, 10, 3, 9, true] +I[a, 0, 10, 3, 2, true] "
                                           "+I[a, 0, 10, 7, 1, true]");
    expect_bad(&story, "not this key");
    rig_free(story.rig);
}
END_TEST

START_TEST(a_window_function_may_follow_aggregates_and_its_rows_are_taken_back)
{
    struct story story = story_of(NULL, 0);
    leat_stream *tens = leat_window(story.rows, LEAT_WINDOW(.size_ms = 10, .early_rows = 2));
    story_start(&story, leat_apply(tens, "sum(v) as total", LISTED, list_rows, "total"));
    when_row(&story, "a", 1, 3);
    ck_assert_str_eq(when_row(&story, "a", 2, 4), "+I[0, 10, 9, 7, false]");
    rig_finish(story.rig);
    ck_assert_str_eq(capture_folded(story.out), "[0, 10, 9, 7, true]");
    rig_free(story.rig);
}
END_TEST

START_TEST(a_window_function_that_asks_for_no_such_column_fails)
{
    struct story story = story_of(NULL, 0);
    story_start(&story, leat_apply(leat_window(story.rows, LEAT_WINDOW(.rows = 1)), NULL, LISTED,
                                   list_rows, "missing"));
    ck_assert_str_eq(when_time(&story, 1), "");
    expect_bad(&story, "missing");
    rig_free(story.rig);
}
END_TEST

static void note_batch(void *context, const leat_pane *pane, const leat_rows *rows,
                       leat_scope *scope)
{
    (void)scope;
    buffer_format(context, "%" PRId64 ":%zu ", pane->start_ms, leat_rows_count(rows));
}

START_TEST(a_micro_batch_has_the_rows_that_came_in_its_interval)
{
    struct story story = story_of(NULL, 0);
    struct buffer batches = {0};
    leat_micro_batches(story.rows, 100, NULL, note_batch, &batches);
    story_start(&story, story.rows);
    when_time(&story, 50);
    when_waiting(&story, 99);
    when_time(&story, 1);
    ck_assert_uint_eq(batches.size, 0);
    when_waiting(&story, 250);
    when_time(&story, 2);
    when_waiting(&story, 100);
    ck_assert_str_eq((const char *)batches.data, "1000:2 1300:1 ");
    buffer_free(&batches);
    rig_free(story.rig);
}
END_TEST

/* Writes the digits in the order in which it is given them. */
static void spell_add(void *context, leat_accumulator *number, const leat_row *arguments,
                      leat_scope *scope)
{
    (void)context, (void)scope;
    *(int64_t *)number->data = *(int64_t *)number->data * 10 + leat_get_at(arguments, 0).integer;
}

static leat_value spell_result(void *context, const leat_accumulator *number, leat_scope *scope)
{
    (void)context, (void)scope;
    return leat_integer(*(const int64_t *)number->data);
}

START_TEST(an_aggregate_with_no_merge_sees_a_batch_in_its_order_of_arrival)
{
    struct story story = story_of(NULL, 10);
    leat_define_aggregate(story.rig->pipeline,
                          LEAT_AGGREGATOR(.name = "spell", .type = "integer",
                                          .initial_bytes = sizeof(int64_t), .add = spell_add,
                                          .result = spell_result));
    leat_stream *hops = leat_window(story.rows, LEAT_WINDOW(.size_ms = 2, .slide_ms = 1));
    story_start(&story, leat_aggregate(hops, "spell(v)"));
    for (int digit = 1; digit <= 4; digit++)
        rig_queue(story.rig, "in", 0, "{'t':%d,'v':%d}", digit % 2, digit);
    ck_assert_str_eq(when_it_ends(&story), "+I[-1, 1, 24] +I[0, 2, 1234] +I[1, 3, 13]");
    rig_free(story.rig);
}
END_TEST

static void keep_ends(void *context, const leat_row *so_far, const leat_row *row, leat_scope *scope)
{
    (void)context;
    LEAT_EMIT(scope, leat_get_at(so_far, 0), leat_get_at(row, 1));
}

START_TEST(a_reducer_is_given_the_earlier_of_two_slices_first)
{
    struct story story = story_of("t integer, v integer", 0);
    leat_stream *hops = leat_window(story.rows, LEAT_WINDOW(.size_ms = 4, .slide_ms = 1));
    story_start(&story, leat_reduce(hops, keep_ends, NULL));
    for (int t = 0; t < 5; t++)
        when_row(&story, "a", t, t);
    ck_assert_str_eq(when_row(&story, "a", 5, 5), "+I[1, 5, 1, 4]");
    ck_assert_str_eq(story_look_up(&story, NULL),
                     "[2, 6, 2, 5] [3, 7, 3, 5] [4, 8, 4, 5] [5, 9, 5, 5]");
    ck_assert_str_eq(when_it_ends(&story),
                     "+I[2, 6, 2, 5] +I[3, 7, 3, 5] +I[4, 8, 4, 5] +I[5, 9, 5, 5]");
    rig_free(story.rig);
}
END_TEST

START_TEST(a_rescale_does_not_fire_an_open_window_again)
{
    struct story story = with_digits(true);
    leat_stream *tens =
        leat_window(leat_key_by(story.rows, "k"), LEAT_WINDOW(.size_ms = 10, .lateness_ms = 100));
    story_start(&story, leat_aggregate(tens, "digits(v)"));
    when_row(&story, "a", 1, 7);
    when_row(&story, "a", 20, 1);
    ck_assert_uint_eq(rig_counts(story.rig, "it").bad, 1);
    rig_restart(story.rig, 2);
    ck_assert_str_eq(when_it_ends(&story), "+I[a, 20, 30, 1]");
    ck_assert_uint_eq(rig_counts(story.rig, "it").bad, 1);
    rig_free(story.rig);
}
END_TEST

static void count_calls(void *context, leat_accumulator *ignored, const leat_row *arguments,
                        leat_scope *scope)
{
    (void)ignored, (void)arguments, (void)scope;
    ++*(int *)context;
}

START_TEST(a_row_in_very_many_windows_stops_at_the_limit_on_state)
{
    const leat_window_options *windows[] = {
        LEAT_WINDOW(.size_ms = 5000, .slide_ms = 1),
        LEAT_WINDOW(.size_ms = 5000, .slide_ms = 1, .early_rows = 9),
        LEAT_WINDOW(.rows = 5000, .slide_rows = 1),
    };
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        int calls = 0;
        struct story story = {rig_new(LEAT_PIPELINE(.max_state_bytes = 100000)), NULL, NULL};
        story.rows =
            leat_from_topic(story.rig->pipeline, "in",
                            LEAT_SOURCE(.columns = "t integer", .time = "t", .in_order = true));
        leat_define_aggregate(story.rig->pipeline,
                              LEAT_AGGREGATOR(.name = "calls", .type = "integer",
                                              .initial_bytes = 1000, .add = count_calls,
                                              .result = spell_result, .context = &calls));
        story_start(&story, leat_aggregate(leat_window(story.rows, windows[i]), "calls(t)"));
        rig_queue(story.rig, "in", 0, "{'t':1}");
        rig_expect_failure(story.rig, LEAT_FULL, "max_state_bytes");
        ck_assert_int_lt(calls, 200);
        rig_free(story.rig);
    }
}
END_TEST

TEST_SUITE(own_functions, an_own_aggregate_hops_with_merge_or_without,
           a_row_that_one_aggregate_fails_on_counts_in_none_and_joins_no_sessions,
           a_result_that_does_not_fit_its_type_is_bad_and_is_never_taken_back,
           the_inverse_takes_rows_back, an_aggregator_is_refused_where_it_lacks_what_is_needed,
           a_reducer_runs_on_each_key, a_reducer_also_merges_windows_and_must_not_fail_at_that,
           a_window_function_sees_the_rows_in_the_order_of_time,
           a_window_function_may_follow_aggregates_and_its_rows_are_taken_back,
           a_window_function_that_asks_for_no_such_column_fails,
           a_micro_batch_has_the_rows_that_came_in_its_interval,
           an_aggregate_with_no_merge_sees_a_batch_in_its_order_of_arrival,
           a_reducer_is_given_the_earlier_of_two_slices_first,
           a_rescale_does_not_fire_an_open_window_again,
           a_row_in_very_many_windows_stops_at_the_limit_on_state);
