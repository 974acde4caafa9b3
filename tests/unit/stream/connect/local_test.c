/* leat_run() without a job's name. What needs a broker is in tests/system/test_stream_files.py. */
#include "tests/unit/stream/connect/desk.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct tally {
    leat_pipeline *pipeline;
    _Atomic int64_t made;
    _Atomic int64_t taken;
    _Atomic int64_t sum;
    _Atomic int64_t most_on_the_way;
    int64_t stop_at;
    int64_t fail_at;
    size_t padding;
    int slowness;
    int64_t last_of_key[16];
};

static void make(void *context, int64_t number, leat_scope *scope)
{
    static const uint8_t zeros[1 << 14];
    struct tally *tally = context;
    tally->made++;
    LEAT_EMIT(scope, leat_integer(number), leat_integer(number % 16), leat_integer(number % 7),
              leat_binary(bytes_of(zeros, tally->padding)));
}

static void take(void *context, leat_row_change change, const leat_row *row, leat_scope *scope)
{
    (void)change;
    struct tally *tally = context;
    int64_t number = leat_get_integer(row, "n");
    int64_t taken = ++tally->taken;
    tally->sum += number;
    if (tally->made - taken > tally->most_on_the_way)
        tally->most_on_the_way = tally->made - taken;
    if (taken == tally->stop_at)
        leat_pipeline_stop(tally->pipeline);
    if (taken == tally->fail_at)
        leat_fail(scope, "that is enough");
    for (int i = 0; i < tally->slowness; i++)
        sched_yield();
}

static void pass(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    leat_emit_row(scope, NULL, row);
}

static leat_stream *generated(struct tally *tally, int64_t count, int32_t splits)
{
    tally->pipeline = leat_pipeline_new(NULL);
    return leat_from_generator(
        tally->pipeline, "numbers", LEAT_SOURCE(.columns = "n int, a int, b int, padding binary"),
        LEAT_GENERATOR(.generate = make, .context = tally, .count = count, .splits = splits));
}

static void shuffle_twice(struct tally *tally, int64_t count, int32_t splits)
{
    leat_stream *once =
        leat_map(leat_key_by(generated(tally, count, splits), "a"), NULL, pass, NULL);
    leat_name(leat_for_each(leat_key_by(once, "b"), take, tally), "out");
}

START_TEST(a_batch_gives_every_row_on_any_number_of_threads)
{
    static const int32_t shapes[][2] = {{1, 0}, {2, 1}, {3, 2}, {4, 12}};
    struct tally tally = {0};
    shuffle_twice(&tally, 5000, 3);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        leat_error err;
        tally.sum = 0;
        ck_assert_ok(leat_run(tally.pipeline,
                              LEAT_JOB(.parallelism = shapes[i][0], .threads = shapes[i][1]), &err),
                     &err);
        ck_assert_int_eq(tally.sum, 5000 * 4999 / 2);
        leat_counts counts = {.size = sizeof counts};
        ck_assert_ok(leat_get_counts(tally.pipeline, "out", &counts, &err), &err);
        ck_assert_uint_eq(counts.rows_in, 5000);
    }
    leat_pipeline_free(tally.pipeline);
}
END_TEST

static void take_in_order(void *context, leat_row_change change, const leat_row *row,
                          leat_scope *scope)
{
    struct tally *tally = context;
    int64_t *last = &tally->last_of_key[leat_get_integer(row, "a")];
    if (leat_get_integer(row, "n") < *last)
        leat_fail(scope, "out of order");
    *last = leat_get_integer(row, "n");
    take(context, change, row, scope);
}

START_TEST(a_stage_that_shuffles_to_itself_ends_and_keeps_each_keys_order)
{
    struct tally tally = {0};
    struct tally both = {0};
    leat_stream *numbers = generated(&tally, 5000, 1);
    leat_stream *keyed = leat_map(leat_key_by(numbers, "a"), NULL, pass, NULL);
    leat_for_each(keyed, take_in_order, &tally);
    leat_for_each(leat_union(keyed, numbers), take, &both);
    leat_error err;
    ck_assert_ok(leat_run(tally.pipeline, LEAT_JOB(.parallelism = 3, .threads = 3), &err), &err);
    ck_assert_int_eq(tally.taken, 5000);
    ck_assert_int_eq(both.taken, 10000);
    leat_pipeline_free(tally.pipeline);
}
END_TEST

/* Six inboxes of a MiB, and a batch of 2 MiB in each task's hands, are some 12,000 rows. */
START_TEST(a_slow_sink_slows_the_source)
{
    struct tally tally = {.padding = 2048, .slowness = 2};
    shuffle_twice(&tally, 40000, 2);
    leat_error err;
    ck_assert_ok(leat_run(tally.pipeline, LEAT_JOB(.parallelism = 2, .threads = 6), &err), &err);
    ck_assert_int_eq(tally.taken, 40000);
    ck_assert_int_lt(tally.most_on_the_way, 12000);
    leat_pipeline_free(tally.pipeline);
}
END_TEST

START_TEST(a_stop_delivers_all_that_was_read)
{
    for (int32_t parallelism = 1; parallelism <= 3; parallelism++) {
        struct tally tally = {.stop_at = 100, .padding = 200};
        shuffle_twice(&tally, 0, 3);
        leat_error err;
        ck_assert_int_eq(
            leat_run(tally.pipeline, LEAT_JOB(.parallelism = parallelism, .threads = 4), &err),
            LEAT_STOPPED);
        ck_assert_int_eq(tally.taken, tally.made);
        leat_pipeline_free(tally.pipeline);
    }
}
END_TEST

START_TEST(a_failure_in_one_task_ends_them_all)
{
    struct tally tally = {.fail_at = 100, .padding = 200};
    shuffle_twice(&tally, 0, 3);
    leat_error err;
    ck_assert_int_ne(leat_run(tally.pipeline, LEAT_JOB(.parallelism = 3, .threads = 4), &err),
                     LEAT_OK);
    ck_assert_ptr_nonnull(strstr(err.message, "that is enough"));
    leat_pipeline_free(tally.pipeline);
}
END_TEST

static leat_status read_nothing(void *context, int32_t split, leat_bytes position,
                                leat_scope *scope)
{
    (void)split;
    (void)position;
    struct tally *tally = context;
    if (tally->made++ == 0)
        tally->stop_at = leat_now(scope) + 200;
    if (leat_now(scope) >= tally->stop_at)
        leat_pipeline_stop(tally->pipeline);
    return LEAT_AGAIN;
}

START_TEST(a_quiet_input_is_not_polled_without_rest)
{
    struct tally tally = {.pipeline = leat_pipeline_new(NULL)};
    leat_stream *quiet = leat_from_reader(tally.pipeline, "quiet", LEAT_SOURCE(.columns = "n int"),
                                          LEAT_READER(.read = read_nothing, .context = &tally));
    leat_for_each(leat_key_by(quiet, "n"), take, &tally);
    leat_error err;
    ck_assert_int_eq(leat_run(tally.pipeline, LEAT_JOB(.parallelism = 2), &err), LEAT_STOPPED);
    ck_assert_int_lt(tally.made, 60);
    leat_pipeline_free(tally.pipeline);
}
END_TEST

static void *run_until_stopped(void *pipeline)
{
    leat_error err;
    ck_assert_int_eq(leat_run(pipeline, LEAT_JOB(.parallelism = 3, .threads = 2), &err),
                     LEAT_STOPPED);
    return NULL;
}

START_TEST(another_thread_looks_up_state_and_stops_the_run)
{
    struct tally tally = {0};
    leat_name(leat_aggregate(leat_key_by(generated(&tally, 0, 1), "b"), "min(n) as least"),
              "least");
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, run_until_stopped, tally.pipeline), 0);
    while (tally.made == 0)
        sched_yield();
    for (int64_t key = 0; key < 7;) {
        leat_rows *rows = NULL;
        leat_error err;
        leat_status status =
            leat_look_up(tally.pipeline, "least", LEAT_VALUES(leat_integer(key)), &rows, &err);
        if (status != LEAT_OK && status != LEAT_AGAIN)
            ck_abort_msg("%s", err.message);
        if (status == LEAT_OK && leat_rows_count(rows) > 0)
            ck_assert_int_eq(leat_get_integer(leat_rows_at(rows, 0), "least"), key++);
        leat_rows_free(rows);
    }
    leat_pipeline_stop(tally.pipeline);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    leat_pipeline_free(tally.pipeline);
}
END_TEST

TEST_SUITE(local, another_thread_looks_up_state_and_stops_the_run,
           a_batch_gives_every_row_on_any_number_of_threads,
           a_stage_that_shuffles_to_itself_ends_and_keeps_each_keys_order,
           a_slow_sink_slows_the_source, a_stop_delivers_all_that_was_read,
           a_failure_in_one_task_ends_them_all, a_quiet_input_is_not_polled_without_rest);
