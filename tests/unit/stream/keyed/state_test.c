#include "client/stream/data/rows.h"
#include "tests/unit/stream/keyed/script.h"

#include <math.h>

#define SKIPPING LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP)
#define KEY(text) LEAT_VALUES(leat_text(leat_str(text)))

START_TEST(each_key_has_its_own_value_list_and_map_over_a_rescale)
{
    struct rig *rig = script_rig(NULL, SCRIPT(.state = SCRIPT_STATE));
    rig_start(rig, NULL);
    rig_send(rig, "in", "a,1,set v 1; append l 7; append l 8; append l 9; put m 5 1; put m -5 2");
    rig_send(rig, "in", "b,2,show; set v 2");
    ck_assert_said(rig, "+I[b, v= l= m=]");
    rig_restart(rig, 3);
    rig_send(rig, "in", "a,3,show; drop l 2; remove m 5; clear v; show");
    ck_assert_said(rig, "+I[a, v=1 l=7.8.9 m=-5:2.5:1] +I[a, v= l=9 m=-5:2]");
    ck_assert_str_eq(rig_look_up(rig, "p", KEY("a")), "[null, [9], {\"-5\":2}]");
    ck_assert_str_eq(rig_look_up(rig, "p", KEY("b")), "[2, null, null]");
    ck_assert_str_eq(rig_look_up(rig, "p", KEY("c")), "");
    rig_free(rig);
}
END_TEST

START_TEST(a_callback_that_fails_leaves_no_trace)
{
    struct rig *rig = script_rig(SKIPPING, SCRIPT(.state = SCRIPT_STATE));
    rig_start(rig, NULL);
    rig_send(rig, "in", "a,1,set v 1; append l 1; put m 1 1; timer e 10 0");
    rig_send(rig, "in",
             "a,2,set v 2; set v 3; clear l; append l 2; remove m 1; put m 2 2; "
             "cancel e 10 0; timer e 9 0; show; fail");
    rig_finish(rig);
    ck_assert_said(rig, "+I[a, e10#0 v=1 l=1 m=1:1]");
    ck_assert_uint_eq(rig_counts(rig, "p").bad, 1);
    rig_free(rig);
}
END_TEST

START_TEST(each_entry_lives_for_its_ttl_from_its_last_write)
{
    struct rig *rig = script_rig(
        NULL, SCRIPT(.state = "v integer, l list(integer) ttl 0.2 seconds, m map(int, int) forever",
                     .ttl_ms = 100));
    rig_start(rig, NULL);
    rig_send(rig, "in", "a,1,set v 1; append l 1; put m 1 1");
    rig_wait(rig, 60);
    rig_send(rig, "in", "a,1,set v 2; append l 2");
    rig_restart(rig, 2);
    rig_wait(rig, 99);
    rig_send(rig, "in", "a,1,show");
    rig_wait(rig, 1);
    rig_send(rig, "in", "a,1,show");
    rig_wait(rig, 40);
    rig_send(rig, "in", "a,1,show");
    ck_assert_said(rig, "+I[a, v=2 l=1.2 m=1:1] +I[a, v= l=1.2 m=1:1] +I[a, v= l=2 m=1:1]");
    rig_free(rig);
}
END_TEST

START_TEST(a_timer_sees_what_had_not_expired_at_its_own_time)
{
    struct rig *rig = script_rig(
        NULL, SCRIPT(.state = SCRIPT_STATE, .ttl_ms = 10, .ttl_timeline = LEAT_EVENT_TIME));
    rig_start(rig, NULL);
    rig_send(rig, "in", "a,0,set v 1; put m 1 1; timer e 9 0; timer e 10 0; timer e 15 0");
    rig_send(rig, "in", "a,5,put m 2 2");
    rig_send(rig, "in", "b,1000,");
    ck_assert_said(rig, "+I[a, e9#0 v=1 l= m=1:1.2:2] +I[a, e10#0 v= l= m=2:2] "
                        "+I[a, e15#0 v= l= m=]");
    rig_free(rig);
}
END_TEST

static uint64_t bytes_after_keys_expire(struct rig *rig, int round)
{
    for (int key = 0; key < 500; key++)
        rig_queue(rig, "in", 0, "%d-%d,1,set v 1; append l 1; put m 1 1", round, key);
    rig_run(rig);
    uint64_t full_bytes = rig_counts(rig, "p").state_bytes;
    rig_wait(rig, 100);
    uint64_t bytes = rig_counts(rig, "p").state_bytes;
    ck_assert_uint_lt(bytes, full_bytes / 10);
    return bytes;
}

START_TEST(keys_that_are_never_seen_again_leave_memory)
{
    struct rig *rig = script_rig(NULL, SCRIPT(.state = SCRIPT_STATE, .ttl_ms = 100));
    rig_start(rig, NULL);
    uint64_t first_bytes = bytes_after_keys_expire(rig, 0);
    ck_assert_uint_eq(bytes_after_keys_expire(rig, 1), first_bytes);
    rig_free(rig);
}
END_TEST

struct ordered_keys {
    const char *state;
    leat_value keys[5]; /* Rising. */
};

static void check_key_order(void *context, const leat_row *row, leat_scope *scope)
{
    (void)row;
    const struct ordered_keys *given = context;
    for (size_t i = 0; i < 5; i++)
        leat_state_put(scope, "m", given->keys[i * 3 % 5], given->keys[i * 3 % 5]);
    size_t count = 0;
    for (leat_value key = leat_null(), value; leat_state_next(scope, "m", &key, &value); count++) {
        leat_state_put(scope, "m", key, leat_null());
        LEAT_EMIT(scope, leat_boolean(value_compare(&key, &given->keys[count]) == 0 &&
                                      value_compare(&value, &key) == 0));
    }
}

START_TEST(a_map_is_in_the_order_of_its_keys_and_may_be_changed_on_the_way)
{
    struct ordered_keys cases[] = {
        {"m map(double, double)",
         {leat_double(-INFINITY), leat_double(-1.5), leat_double(0), leat_double(2),
          leat_double(NAN)}},
        {"m map(decimal(2), decimal(2))",
         {leat_decimal(-300, 2), leat_decimal(-1, 2), leat_decimal(0, 2), leat_decimal(255, 2),
          leat_decimal(256, 2)}},
        {"m map(bytes, bytes)",
         {leat_binary(leat_str("")), leat_binary(bytes_of("\0", 1)), leat_binary(leat_str("a")),
          leat_binary(bytes_of("a\0", 2)), leat_binary(leat_str("\xff"))}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *rig =
            script_rig(NULL, LEAT_PROCESSOR(.columns = "right boolean", .state = cases[i].state,
                                            .on_row = check_key_order, .context = &cases[i]));
        rig_start(rig, NULL);
        rig_send(rig, "in", "a,1,");
        ck_assert_said(rig, "+I[true] +I[true] +I[true] +I[true] +I[true]");
        rig_free(rig);
    }
}
END_TEST

static void misuse(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    static const uint8_t long_key[LEAT_STATE_KEY_MAX_BYTES + 1];
    int64_t number = leat_row_time(row);
    if (number == 0)
        leat_state_get(scope, "w");
    if (number == 1)
        leat_state_append(scope, "v", leat_integer(1));
    if (number == 2)
        leat_state_set(scope, "v", leat_double(0.5));
    if (number == 3)
        leat_state_put(scope, "m", leat_null(), leat_integer(1));
    if (number == 4)
        leat_state_put(scope, "m", leat_binary(bytes_of(long_key, sizeof long_key)), leat_null());
    if (number == 5)
        leat_timer_set(scope, LEAT_EVENT_TIME, 10, 0);
}

START_TEST(a_misuse_of_state_fails_the_callback_and_says_why)
{
    const char *causes[] = {"\"w\" is not declared", "is a value, not a list",
                            "in the state",          "is null",
                            "the limit is 65536",    "needs on_timer"};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        struct rig *rig =
            script_rig(NULL, LEAT_PROCESSOR(.state = "v int, m map(bytes, int)", .on_row = misuse));
        rig_start(rig, NULL);
        rig_queue(rig, "in", 0, "a,%zu,", i);
        rig_expect_failure(rig, LEAT_INVALID, causes[i]);
        rig_free(rig);
    }

    struct rig *rig = rig_new(NULL);
    rig_capture(rig, leat_flat_map(script_input(rig, "in", 0), NULL, misuse, NULL));
    rig_start(rig, NULL);
    rig_queue(rig, "in", 0, "a,0,");
    rig_expect_failure(rig, LEAT_INVALID, "only the callbacks of leat_process()");
    rig_free(rig);
}
END_TEST

START_TEST(a_process_function_that_makes_no_sense_is_refused)
{
    const struct {
        const leat_processor *processor;
        const char *words;
    } cases[] = {
        {NULL, "process-1: on_row is missing"},
        {SCRIPT(.state = "v int, v text"), "declared twice"},
        {SCRIPT(.state = "m map(int)"), "expected"},
        {SCRIPT(.state = "m map(json, int)"), "no order"},
        {SCRIPT(.state = "v int ttl 5 weeks"), "hours or days"},
        {SCRIPT(.state = "v int ttl 0 days"), "from 1 millisecond"},
        {SCRIPT(.ttl_ms = -1), "ttl_ms"},
        {SCRIPT(.broadcast_state = "v int"), "leat_process_broadcast()"},
        {SCRIPT(.on_second_row = script_row), "one input"},
        {SCRIPT(.state = "v int", .ttl_ms = 1, .ttl_timeline = LEAT_EVENT_TIME), "never expire"},
        {SCRIPT(.state = "v int"), "leat_key_by()"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *rig = rig_new(NULL);
        rig_capture(rig,
                    leat_process(leat_from_topic(rig->pipeline, "in", NULL), cases[i].processor));
        rig_expect_refusal(rig, cases[i].words);
        rig_free(rig);
    }
}
END_TEST

TEST_SUITE(state, each_key_has_its_own_value_list_and_map_over_a_rescale,
           a_callback_that_fails_leaves_no_trace, each_entry_lives_for_its_ttl_from_its_last_write,
           a_timer_sees_what_had_not_expired_at_its_own_time,
           keys_that_are_never_seen_again_leave_memory,
           a_map_is_in_the_order_of_its_keys_and_may_be_changed_on_the_way,
           a_misuse_of_state_fails_the_callback_and_says_why,
           a_process_function_that_makes_no_sense_is_refused);
