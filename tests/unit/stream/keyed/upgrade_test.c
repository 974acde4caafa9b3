/* Edits of a process function and of a map-with-state, with their state. */
#include "tests/unit/stream/keyed/script.h"

#define KEY(text) LEAT_VALUES(leat_text(leat_str(text)))

/* The edited rig takes over the driver, if the state fits. */
static leat_status edit(struct rig *old, struct rig *edited, int32_t parallelism)
{
    LEAT_TRY(leat_driver_restart(old->driver, edited->pipeline, parallelism, &edited->err));
    edited->driver = old->driver;
    old->driver = NULL;
    return LEAT_OK;
}

static struct rig *old_job(void)
{
    struct rig *rig =
        script_rig(NULL, SCRIPT(.state = "v integer, old list(integer)", .version = 1));
    rig_start(rig, LEAT_DRIVER(.parallelism = 2));
    rig_send(rig, "in", "a,1,set v 1; append old 5; append old 6; timer e 10 -1");
    rig_send(rig, "in", "b,1,set v 2");
    for (int i = 0; i < 400; i++) /* Many pages of one key. */
        rig_queue(rig, "in", 0, "c,1,append old 1");
    rig_run(rig);
    return rig;
}

static void sum_the_list(void *context, int32_t old_version, const leat_row *key, leat_scope *scope)
{
    ++*(int *)context;
    int64_t sum = 0;
    for (size_t i = 0; i < leat_state_count(scope, "old"); i++)
        sum += leat_state_item(scope, "old", i).integer;
    leat_state_put(scope, "sums", leat_get(key, "k"), leat_integer(sum * 10 + old_version));
}

START_TEST(an_upgrade_runs_once_for_each_key_and_can_read_what_is_dropped)
{
    int calls = 0;
    struct rig *old = old_job();
    struct rig *rig = script_rig(NULL, SCRIPT(.state = "sums map(text, int), v int", .version = 3,
                                              .upgrade = sum_the_list, .context = &calls));
    ck_assert_ok(edit(old, rig, 3), &rig->err);
    rig_send(rig, "in", "d,10,");
    ck_assert_said(rig, "+I[a, e10#-1]");
    rig_restart(rig, 1);
    ck_assert_int_eq(calls, 3);
    ck_assert_str_eq(rig_look_up(rig, "p", KEY("a")), "[{\"a\":111}, 1]");
    ck_assert_str_eq(rig_look_up(rig, "p", KEY("b")), "[{\"b\":1}, 2]");
    ck_assert_str_eq(rig_look_up(rig, "p", KEY("c")), "[{\"c\":4001}, null]");
    rig_free(rig);
    rig_free(old);
}
END_TEST

START_TEST(a_state_may_be_added_without_an_upgrade)
{
    struct rig *old = old_job();
    struct rig *rig =
        script_rig(NULL, SCRIPT(.state = "new text, old list(integer), v integer", .version = 1));
    ck_assert_ok(edit(old, rig, 0), &rig->err);
    ck_assert_str_eq(rig_look_up(rig, "p", KEY("a")), "[null, [5,6], 1]");
    rig_free(rig);
    rig_free(old);
}
END_TEST

START_TEST(state_that_does_not_fit_is_an_error_that_says_what_to_do)
{
    int calls = 0;
    const struct {
        const leat_processor *processor;
        const char *words;
    } cases[] = {
        {SCRIPT(.state = "v integer", .version = 1), "\"old\" is stored, but no longer declared"},
        {SCRIPT(.state = "v text, old list(int)", .version = 1), "as integer, and is now text"},
        {SCRIPT(.state = "v int ttl 1 day, old list(int)", .version = 1), "that expires"},
        {SCRIPT(.state = "v int, old list(int)"), "newer than this program's 0"},
        {SCRIPT(.state = "v int, old list(int)", .version = 2), "no upgrade to 2"},
        {SCRIPT(.state = "v int", .version = 2, .upgrade = sum_the_list, .context = &calls),
         "from version 1 failed: the state \"sums\" is not declared"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *old = old_job();
        struct rig *rig = script_rig(NULL, cases[i].processor);
        ck_assert_int_eq(edit(old, rig, 0), LEAT_INVALID);
        ck_assert_msg(strstr(rig->err.message, cases[i].words) != NULL, "%s", rig->err.message);
        rig_free(old);
        rig_free(rig);
    }
}
END_TEST

static void move_to_map(void *context, int32_t old_version, const leat_row *key, leat_scope *scope)
{
    (void)context, (void)old_version;
    if (key == NULL)
        leat_state_put(scope, "m", leat_integer(0), leat_state_get(scope, "old"));
    else
        leat_state_append(scope, "l", leat_state_find(scope, "m", leat_integer(0)));
}

static struct rig *broadcast_rig(leat_processor *processor)
{
    struct rig *rig = rig_new(NULL);
    processor->state = "v integer, l list(integer)";
    processor->on_second_row = script_row;
    leat_stream *input = script_input(rig, "in", 0);
    rig_capture(rig, leat_process_broadcast(input, script_input(rig, "rules", 0), processor));
    return rig;
}

START_TEST(broadcast_state_is_upgraded_before_the_keys)
{
    struct rig *old = broadcast_rig(SCRIPT(.broadcast_state = "old integer"));
    rig_start(old, LEAT_DRIVER(.parallelism = 2));
    rig_send(old, "rules", "r,1,set old 7");
    rig_send(old, "in", "a,1,set v 1");
    struct rig *rig = broadcast_rig(
        SCRIPT(.broadcast_state = "m map(int, int)", .version = 1, .upgrade = move_to_map));
    ck_assert_ok(edit(old, rig, 3), &rig->err);
    rig_restart(rig, 1);
    rig_send(rig, "in", "a,1,show");
    ck_assert_said(rig, "+I[a, v=1 l=7 m=0:7]");
    rig_free(rig);
    rig_free(old);
}
END_TEST

/* The time is what is added. */
static void add_narrow(void *context, const leat_row *row, void *state, leat_scope *scope)
{
    (void)context;
    int32_t *sum = state;
    *sum += (int32_t)leat_get_integer(row, "t");
    LEAT_EMIT(scope, leat_get(row, "k"), leat_integer(*sum));
    if (leat_get_bytes(row, "orders").size > 0)
        leat_fail(scope, "told to");
}

static void add_wide(void *context, const leat_row *row, void *state, leat_scope *scope)
{
    (void)context;
    int64_t *sum = state;
    *sum += leat_get_integer(row, "t");
    LEAT_EMIT(scope, leat_get(row, "k"), leat_integer(*sum));
}

static void widen(void *context, int32_t old_version, leat_bytes old, void *state,
                  leat_scope *scope)
{
    (void)context, (void)old_version, (void)scope;
    *(int64_t *)state = *(const int32_t *)(const void *)old.data;
}

static struct rig *summing_rig(leat_stateful *options)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    options->columns = "k text, sum integer";
    rig_capture(rig, leat_name(leat_map_with_state(script_input(rig, "in", 0), options), "sums"));
    return rig;
}

START_TEST(a_struct_is_kept_until_it_is_zeros_or_expires)
{
    struct rig *rig =
        summing_rig(LEAT_STATEFUL(.state_size = 4, .on_row = add_narrow, .ttl_ms = 100));
    rig_start(rig, NULL);
    rig_send(rig, "in", "a,5,");
    rig_send(rig, "in", "b,2,");
    rig_send(rig, "in", "a,7,fail");
    rig_restart(rig, 2);
    rig_send(rig, "in", "a,-5,");
    ck_assert_said(rig, "+I[a, 5] +I[b, 2] +I[a, 0]");
    ck_assert_str_eq(rig_look_up(rig, "sums", KEY("a")), "");
    ck_assert_str_ne(rig_look_up(rig, "sums", KEY("b")), "");
    rig_wait(rig, 100);
    ck_assert_str_eq(rig_look_up(rig, "sums", KEY("b")), "");
    rig_free(rig);
}
END_TEST

START_TEST(a_struct_changes_its_size_only_through_an_upgrade)
{
    for (int32_t version = 0; version <= 1; version++) {
        struct rig *old = summing_rig(LEAT_STATEFUL(.state_size = 4, .on_row = add_narrow));
        rig_start(old, NULL);
        rig_send(old, "in", "a,-5,");
        struct rig *rig =
            summing_rig(LEAT_STATEFUL(.state_size = 8, .on_row = add_wide, .version = version,
                                      .upgrade = version == 0 ? NULL : widen));
        ck_assert_int_eq(edit(old, rig, 0), version == 0 ? LEAT_INVALID : LEAT_OK);
        if (version == 0) {
            ck_assert_ptr_nonnull(strstr(rig->err.message, "a size of 4, which is now 8"));
        } else {
            rig_send(rig, "in", "a,2,");
            ck_assert_said(rig, "+I[a, -3]");
        }
        rig_free(old);
        rig_free(rig);
    }
}
END_TEST

TEST_SUITE(upgrade, broadcast_state_is_upgraded_before_the_keys,
           an_upgrade_runs_once_for_each_key_and_can_read_what_is_dropped,
           a_state_may_be_added_without_an_upgrade,
           state_that_does_not_fit_is_an_error_that_says_what_to_do,
           a_struct_is_kept_until_it_is_zeros_or_expires,
           a_struct_changes_its_size_only_through_an_upgrade);
