#include "common/base/rng.h"
#include "common/base/thread.h"
#include "tests/unit/stream/keyed/script.h"

#define CALLS_MAX 400
#define KEYS 5

/* Answers each row with twice its time. */
struct service {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct {
        leat_call *call;
        int64_t number;
    } open[CALLS_MAX];
    size_t count;
    size_t most; /* That were open at once. */
    bool stops;
    struct rng rng;
};
#define SERVICE                                                                \
    {                                                                          \
        .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER \
    }

static void answer(struct service *service, size_t index)
{
    leat_call_answer(service->open[index].call,
                     LEAT_VALUES(leat_integer(service->open[index].number * 2)));
    service->open[index] = service->open[--service->count];
}

static void ask(void *context, const leat_row *row, leat_call *call, leat_scope *scope)
{
    struct service *service = context;
    leat_bytes orders = leat_get_bytes(row, "orders");
    if (bytes_is(orders, "refuse")) {
        leat_call_fail(call, "no such customer");
    } else if (bytes_is(orders, "misfit")) {
        leat_call_answer(call, LEAT_VALUES(leat_text(leat_str("many"))));
    } else if (bytes_is(orders, "short")) {
        leat_call_answer(call, NULL, 0);
    } else {
        pthread_mutex_lock(&service->lock);
        service->open[service->count].call = call;
        service->open[service->count++].number = leat_row_time(row);
        service->most = MAX(service->most, service->count);
        while (bytes_is(orders, "all") && service->count > 0) /* The last first. */
            answer(service, service->count - 1);
        pthread_cond_signal(&service->changed);
        pthread_mutex_unlock(&service->lock);
    }
    if (bytes_is(orders, "fail"))
        leat_fail(scope, "told to");
}

static struct rig *asking_rig(leat_async *options)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    options->columns = "answer integer";
    options->start = ask;
    rig_capture(rig,
                leat_project(leat_map_async(script_input(rig, "in", 0), options), "k, answer"));
    return rig;
}

START_TEST(rows_keep_their_order_or_at_least_that_of_their_key)
{
    const char *expected[] = {"+I[a, 2] +I[b, 4] +I[a, 6] +I[c, 8]",
                              "+I[c, 8] +I[b, 4] +I[a, 2] +I[a, 6]"};
    for (int unordered = 0; unordered <= 1; unordered++) {
        struct service service = SERVICE;
        struct rig *rig = asking_rig(LEAT_ASYNC(.context = &service, .unordered = unordered));
        rig_start(rig, NULL);
        rig_queue(rig, "in", 0, "a,1,");
        rig_queue(rig, "in", 0, "b,2,");
        rig_queue(rig, "in", 0, "a,3,");
        rig_send(rig, "in", "c,4,all");
        ck_assert_said(rig, expected[unordered]);
        rig_free(rig);
    }
}
END_TEST

START_TEST(an_answer_after_the_timeout_or_the_run_is_dropped)
{
    for (int nulls = 0; nulls <= 1; nulls++) {
        struct service service = SERVICE;
        struct rig *rig =
            asking_rig(LEAT_ASYNC(.context = &service, .timeout_ms = 1, .null_on_timeout = nulls));
        rig_start(rig, NULL);
        rig_send(rig, "in", "a,1,");
        rig_send(rig, "in", "a,2,all");
        rig_send(rig, "in", "a,3,");
        ck_assert_said(rig, nulls ? "+I[a, null] +I[a, 4] +I[a, null]" : "+I[a, 4]");
        ck_assert_uint_eq(rig_counts(rig, "async-1").bad, nulls ? 0 : 2);
        rig_free(rig);
        answer(&service, 0);
    }
}
END_TEST

START_TEST(a_call_that_goes_wrong_makes_its_own_row_bad)
{
    struct service service = SERVICE;
    struct rig *rig = asking_rig(LEAT_ASYNC(.context = &service));
    rig_start(rig, NULL);
    const char *orders[] = {"", "refuse", "misfit", "short", "fail", "all"};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        rig_queue(rig, "in", 0, "a,%zu,%s", i, orders[i]);
    rig_run(rig);
    ck_assert_said(rig, "+I[a, 0] +I[a, 10]");
    const char *causes[] = {"in 0 1: no such customer", "in 0 2: ", "in 0 3: the answer has 0",
                            "in 0 4: told to"};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        ck_assert_ptr_nonnull(strstr((const char *)rig->bad_rows.data, causes[i]));
    rig_free(rig);
}
END_TEST

START_TEST(an_asynchronous_map_that_makes_no_sense_is_refused)
{
    const struct {
        const leat_async *options;
        const char *words;
    } cases[] = {
        {NULL, "async-1: start is missing"},
        {LEAT_ASYNC(.start = ask, .capacity = -1), "capacity"},
        {LEAT_ASYNC(.start = ask, .timeout_ms = LEAT_FOREVER), "timeout_ms"},
        {LEAT_ASYNC(.start = ask, .columns = "orders text"), "orders"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *rig = rig_new(NULL);
        rig_capture(rig, leat_map_async(script_input(rig, "in", 0), cases[i].options));
        rig_expect_refusal(rig, cases[i].words);
        rig_free(rig);
    }
}
END_TEST

static void *serve_at_random(void *context)
{
    struct service *service = context;
    pthread_mutex_lock(&service->lock);
    while (!service->stops) {
        if (service->count == 0)
            pthread_cond_wait(&service->changed, &service->lock);
        else
            answer(service, rng_below(&service->rng, service->count));
    }
    pthread_mutex_unlock(&service->lock);
    return NULL;
}

static void stop_serving(struct service *service, pthread_t thread)
{
    pthread_mutex_lock(&service->lock);
    service->stops = true;
    pthread_cond_signal(&service->changed);
    pthread_mutex_unlock(&service->lock);
    pthread_join(thread, NULL);
}

/* The input is in order, so a row behind the watermark has been overtaken by it. */
static void note_order(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    LEAT_EMIT(scope, leat_get(row, "k"), leat_get(row, "answer"), leat_state_get(scope, "last"),
              leat_boolean(leat_row_time(row) < leat_watermark(scope)));
    leat_state_set(scope, "last", leat_get(row, "answer"));
}

static void run_round(struct rng *rng)
{
    struct service service = SERVICE;
    service.rng.state = rng_next(rng);
    int32_t capacity = 1 + (int32_t)rng_below(rng, 20);
    struct rig *rig = rig_new(NULL);
    pthread_t thread;
    ck_assert_ok(thread_start(&thread, "service", serve_at_random, &service, &rig->err), &rig->err);
    leat_stream *answers = leat_map_async(
        script_input(rig, "in", 0),
        LEAT_ASYNC(.columns = "answer integer", .start = ask, .context = &service,
                   .capacity = capacity, .unordered = rng_one_in(rng, 2), .timeout_ms = 600000));
    struct capture *noted = rig_capture(
        rig, leat_process(answers,
                          LEAT_PROCESSOR(.columns = "k text, answer int, last int, late boolean",
                                         .state = "last integer", .on_row = note_order)));
    int32_t parallelism = 1 + (int32_t)rng_below(rng, 3);
    rig_start(rig,
              LEAT_DRIVER(.seed = rng_next(rng) | 1, .parallelism = parallelism, .partitions = 2));

    struct bag expected = {0};
    int last[KEYS] = {0};
    for (int time_ms = 1; time_ms <= 200; time_ms++) {
        int key = (int)rng_below(rng, KEYS);
        rig_queue(rig, "in", key % 2, "k%d,%d,", key, time_ms);
        if (last[key] == 0)
            bag_add(&expected, 1, "[k%d, %d, null, false]", key, time_ms * 2);
        else
            bag_add(&expected, 1, "[k%d, %d, %d, false]", key, time_ms * 2, last[key]);
        last[key] = time_ms * 2;
        if (rng_one_in(rng, 70))
            rig_restart(rig, 1 + (int32_t)rng_below(rng, (uint64_t)parallelism));
    }
    rig_finish(rig);
    stop_serving(&service, thread);

    ck_assert_str_eq(capture_folded(noted), bag_text(&expected));
    ck_assert_uint_le(service.most, (size_t)capacity * (size_t)parallelism);
    bag_free(&expected);
    rig_free(rig);
}

START_TEST(answers_from_another_thread_in_any_order_lose_nothing_and_are_not_overtaken)
{
    struct rng rng = {test_seed()};
    for (size_t round = test_rounds(10); round > 0; round--)
        run_round(&rng);
}
END_TEST

static void generate(void *context, int64_t number, leat_scope *scope)
{
    (void)context;
    LEAT_EMIT(scope, leat_integer(number % KEYS), leat_integer(number), leat_null());
}

/* Each key is in one task, so its slot needs no lock. */
static void expect_next(void *context, leat_row_change change, const leat_row *row,
                        leat_scope *scope)
{
    (void)change;
    int64_t key = leat_get_integer(row, "k");
    int64_t *seen = (int64_t *)context + key;
    if (leat_get_integer(row, "answer") != 2 * (key + KEYS * (*seen)++))
        leat_fail(scope, "a row is out of order");
}

START_TEST(a_run_with_threads_ends_only_when_every_row_has_its_answer)
{
    struct service service = SERVICE;
    int64_t seen[KEYS] = {0};
    leat_error err;
    pthread_t thread;
    ck_assert_ok(thread_start(&thread, "service", serve_at_random, &service, &err), &err);
    leat_pipeline *pipeline = leat_pipeline_new(NULL);
    leat_source *source = LEAT_SOURCE(.columns = "k int, t int, orders text", .time = "t");
    leat_stream *rows = leat_from_generator(pipeline, "numbers", source,
                                            LEAT_GENERATOR(.generate = generate, .count = 5000));
    leat_async *asking = LEAT_ASYNC(.columns = "answer integer", .start = ask, .context = &service,
                                    .unordered = true, .timeout_ms = 600000);
    leat_for_each(leat_map_async(leat_key_by(rows, "k"), asking), expect_next, seen);
    ck_assert_ok(leat_run(pipeline, LEAT_JOB(.parallelism = 2, .epoch_ms = 5), &err), &err);
    leat_pipeline_free(pipeline);
    stop_serving(&service, thread);
    for (size_t key = 0; key < KEYS; key++)
        ck_assert_int_eq(seen[key], 5000 / KEYS);
}
END_TEST

TEST_SUITE(async, a_run_with_threads_ends_only_when_every_row_has_its_answer,
           rows_keep_their_order_or_at_least_that_of_their_key,
           an_answer_after_the_timeout_or_the_run_is_dropped,
           a_call_that_goes_wrong_makes_its_own_row_bad,
           an_asynchronous_map_that_makes_no_sense_is_refused,
           answers_from_another_thread_in_any_order_lose_nothing_and_are_not_overtaken);
