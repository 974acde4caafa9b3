/* Second inputs, broadcast, side outputs and inputs that are updated. */
#include "tests/unit/stream/keyed/script.h"

#include <stdlib.h>

START_TEST(two_inputs_share_a_keys_state_and_the_slower_holds_timers_back)
{
    struct rig *rig = rig_new(NULL);
    leat_stream *both =
        leat_process_both(script_input(rig, "left", 0), script_input(rig, "right", 0),
                          SCRIPT(.state = SCRIPT_STATE, .on_second_row = script_row));
    rig_capture(rig, both);
    struct capture *aside =
        rig_capture(rig, leat_side_output(both, "aside", "k text, t integer, orders text"));
    rig_start(rig, LEAT_DRIVER(.parallelism = 3));
    rig_send(rig, "left", "a,1,append l 1; timer e 10 0");
    rig_send(rig, "right", "a,2,append l 2");
    rig_send(rig, "left", "b,50,aside");
    ck_assert_said(rig, "");
    ck_assert_str_eq(capture_changes(aside), "+I[b, 50, aside]");
    rig_send(rig, "right", "b,10,");
    ck_assert_said(rig, "+I[a, e10#0 v= l=1.2 m=]");
    rig_free(rig);
}
END_TEST

START_TEST(keys_of_different_types_are_refused)
{
    struct rig *rig = rig_new(NULL);
    leat_stream *second = leat_key_by(script_input(rig, "right", 0), "t");
    rig_capture(rig, leat_process_both(script_input(rig, "left", 0), second,
                                       SCRIPT(.on_second_row = script_row)));
    rig_expect_refusal(rig, "the keys");
    rig_free(rig);
}
END_TEST

static struct rig *broadcast_rig(const char *broadcast_state)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    leat_stream *rules = leat_from_topic(
        rig->pipeline, "rules", LEAT_SOURCE(.format = LEAT_FORMAT_RAW, .columns = "orders text"));
    leat_processor *processor = SCRIPT(.state = "l list(integer)", .on_second_row = script_row,
                                       .broadcast_state = broadcast_state);
    rig_capture(rig, leat_process_broadcast(script_input(rig, "in", 0), rules, processor));
    return rig;
}

START_TEST(every_key_sees_broadcast_state_at_any_parallelism)
{
    struct rig *rig = broadcast_rig("v integer, m map(integer, integer)");
    rig_start(rig, LEAT_DRIVER(.parallelism = 2, .partitions = 3, .seed = test_seed()));
    /* Enough for many pages, which the tasks build in different orders. */
    for (int i = 0; i < 600; i++)
        rig_queue(rig, "rules", i % 3, "put m %d %d", i, i + 1);
    rig_run(rig);
    rig_restart(rig, 5);
    for (int i = 2; i < 599; i++)
        rig_queue(rig, "rules", i % 3, "remove m %d", i);
    rig_send(rig, "rules", "set v 9");
    for (int parallelism = 4; parallelism > 0; parallelism -= 3) {
        rig_restart(rig, parallelism);
        for (int key = 0; key < 12; key++) {
            rig_send(rig, "in", "k%d,1,show", key);
            char *expected = mem_format("+I[k%d, v=9 l= m=0:1.1:2.599:600]", key);
            ck_assert_said(rig, expected);
            free(expected);
        }
    }
    rig_free(rig);
}
END_TEST

START_TEST(a_broadcast_input_does_not_hold_time_back)
{
    for (int parallelism = 1; parallelism <= 2; parallelism++) {
        struct rig *rig = broadcast_rig("v integer, m map(integer, integer)");
        rig_start(rig, LEAT_DRIVER(.parallelism = parallelism));
        rig_send(rig, "in", "a,1,timer e 10 -1");
        rig_send(rig, "in", "b,10,");
        ck_assert_said(rig, "+I[a, e10#-1]");
        rig_free(rig);
    }
}
END_TEST

START_TEST(what_would_make_tasks_differ_is_not_allowed)
{
    struct rig *rig = broadcast_rig("v integer, m map(integer, integer)");
    rig_start(rig, NULL);
    rig_send(rig, "in", "a,1,set v 1");
    rig_send(rig, "rules", "set v 2; append l 1");
    rig_send(rig, "rules", "after 1 0");
    const char *causes[] = {"only for broadcast rows", "\"l\" belongs to a key", "a timer belongs"};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        ck_assert_ptr_nonnull(strstr((const char *)rig->bad_rows.data, causes[i]));
    rig_restart(rig, 0);
    rig_send(rig, "in", "a,1,show");
    ck_assert_said(rig, "+I[a, v= l= m=]");
    rig_free(rig);

    rig = broadcast_rig("all list(integer)");
    rig_expect_refusal(rig, "cannot be a list");
    rig_free(rig);
}
END_TEST

static void label(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    LEAT_EMIT(scope, leat_get(row, "value"), leat_state_get(scope, "label"));
}

static void relabel(void *context, const leat_row *row, leat_scope *scope)
{
    leat_state_set(scope, "label", leat_get(row, "value"));
    if (bytes_is(leat_get_bytes(row, "value"), "loud"))
        label(context, row, scope);
}

START_TEST(the_other_input_needs_no_key_and_only_it_may_emit)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    leat_source *source = LEAT_SOURCE(.format = LEAT_FORMAT_RAW, .columns = "value text");
    leat_stream *input = leat_from_topic(rig->pipeline, "in", source);
    leat_stream *labels = leat_from_topic(rig->pipeline, "labels", source);
    leat_processor *processor =
        LEAT_PROCESSOR(.columns = "value text, label text", .broadcast_state = "label text",
                       .on_row = label, .on_second_row = relabel);
    struct capture *out = rig_capture(rig, leat_process_broadcast(input, labels, processor));
    rig_start(rig, LEAT_DRIVER(.parallelism = 2, .partitions = 2));
    rig_send(rig, "labels", "red");
    rig_send(rig, "labels", "loud");
    rig_queue(rig, "in", 0, "a");
    rig_queue(rig, "in", 1, "b");
    rig_finish(rig);
    ck_assert_str_eq(capture_folded(out), "[a, red] [b, red]");
    ck_assert_ptr_nonnull(strstr((const char *)rig->bad_rows.data, "may not emit"));
    rig_free(rig);
}
END_TEST

static void note_weight(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    leat_emit_to(scope, "weights",
                 LEAT_VALUES(leat_get(row, "n"), leat_integer(leat_row_weight(row))));
}

static void answer_at_once(void *context, const leat_row *row, leat_call *call, leat_scope *scope)
{
    (void)context, (void)row, (void)scope;
    leat_call_answer(call, NULL, 0);
}

START_TEST(an_input_that_is_updated_gives_its_weights_and_an_output_that_is_not)
{
    struct rig *rig = rig_new(NULL);
    leat_stream *counts = leat_aggregate(script_input(rig, "in", 0), "count(*) as n");
    leat_stream *noted = leat_process(counts, LEAT_PROCESSOR(.on_row = note_weight));
    leat_stream *weights = leat_side_output(noted, "weights", "n integer, weight integer");
    rig_capture(rig, leat_map_async(weights, LEAT_ASYNC(.start = answer_at_once)));
    rig_start(rig, NULL);
    rig_send(rig, "in", "a,1,");
    rig_send(rig, "in", "a,2,");
    ck_assert_said(rig, "+I[1, 1] +I[1, -1] +I[2, 1]");
    rig_free(rig);

    rig = rig_new(NULL);
    counts = leat_aggregate(script_input(rig, "in", 0), "count(*) as n");
    rig_capture(rig, leat_map_async(counts, LEAT_ASYNC(.start = answer_at_once)));
    rig_expect_refusal(rig, "async-1: its input is updated");
    rig_free(rig);
}
END_TEST

START_TEST(both_copies_of_broadcast_state_count_against_the_limit)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.max_state_bytes = 1500000));
    leat_source *source = LEAT_SOURCE(.format = LEAT_FORMAT_RAW, .columns = "value text");
    leat_stream *input = leat_from_topic(rig->pipeline, "in", source);
    leat_stream *labels = leat_from_topic(rig->pipeline, "labels", source);
    leat_process_broadcast(
        input, labels,
        LEAT_PROCESSOR(.broadcast_state = "label text", .on_row = label, .on_second_row = relabel));
    rig_start(rig, NULL);
    rig_send(rig, "labels", "%0500000d", 0);
    ck_assert_uint_gt(rig_counts(rig, "process-1").state_bytes, 1000000);
    rig_queue(rig, "labels", 0, "%0800000d", 0);
    rig_expect_failure(rig, LEAT_FULL, "process-1: its state takes");
    rig_free(rig);
}
END_TEST

TEST_SUITE(inputs, both_copies_of_broadcast_state_count_against_the_limit,
           an_input_that_is_updated_gives_its_weights_and_an_output_that_is_not,
           the_other_input_needs_no_key_and_only_it_may_emit,
           two_inputs_share_a_keys_state_and_the_slower_holds_timers_back,
           keys_of_different_types_are_refused, every_key_sees_broadcast_state_at_any_parallelism,
           a_broadcast_input_does_not_hold_time_back, what_would_make_tasks_differ_is_not_allowed);
