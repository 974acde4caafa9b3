#include "tests/system/job_runtime/works.h"

#include "client/stream/flow/operator.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define OUTPUT_PARTITIONS 2
#define PAUSE_MS 2

void works_pause(void)
{
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_MS * 1000000L}, NULL);
}

struct works *works_open(int32_t partitions)
{
    struct works *works = NEW(struct works);
    struct stage *stage = works->stage = stage_open(partitions, NULL);
    leat_setting keep = {"retention.ms", "-1"};
    works->folder = test_folder();
    (void)snprintf(works->output, sizeof works->output, "%s-out", stage->topic);
    OK(leat_create_topic(
        stage->client, works->output,
        LEAT_NEW_TOPIC(.partitions = OUTPUT_PARTITIONS, .settings = &keep, .setting_count = 1),
        &stage->err));
    OK(leat_subscribe(stage->client, works->output, NULL, &works->reader, &stage->err));
    return works;
}

void works_close(struct works *works)
{
    stage_close(works->stage);
    free(works);
}

void works_send_to(struct works *works, const char *topic, int32_t partition, int64_t count)
{
    struct stage *stage = works->stage;
    for (int64_t end = works->sent + count; works->sent < end; works->sent++) {
        int64_t key = works->sent % KEYS;
        char value[32];
        (void)snprintf(value, sizeof value, "{\"k\":%" PRId64 "}", key);
        leat_record record = {.key = leat_str(value),
                              .value = leat_str(value),
                              .time_ms = TIME_OF(works->sent),
                              .partition = partition,
                              .flags = partition < 0 ? 0 : LEAT_SEND_TO_PARTITION};
        OK(leat_send(stage->client, topic, &record, &stage->err));
        works->wanted[key]++;
    }
    OK(leat_flush(stage->client, PATIENCE_MS, &stage->err));
}

void works_send(struct works *works, int64_t count)
{
    works_send_to(works, works->stage->topic, LEAT_ALL_PARTITIONS, count);
}

static int64_t number_in(leat_bytes text)
{
    char copy[32];
    (void)snprintf(copy, sizeof copy, "%.*s", BYTES_ARG(text));
    return strtoll(copy, NULL, 10);
}

void works_await(struct works *works)
{
    while (memcmp(works->seen, works->wanted, sizeof works->seen) != 0) {
        leat_record record = receive_one(works->stage, works->reader);
        int64_t key = number_in(record.key);
        int64_t count = number_in(record.value);
        if (key >= 0 && key < KEYS && count == works->seen[key] + 1 && count <= works->wanted[key])
            works->seen[key]++;
        else if (key >= 0 && key < KEYS && count <= works->seen[key] && works->allows_repeats)
            works->repeats++;
        else
            ck_abort_msg("key %" PRId64 " has %" PRId64 " after %" PRId64, key, count,
                         works->seen[(uint64_t)key % KEYS]);
    }
}

void works_pass(struct works *works, int64_t count)
{
    works_send(works, count);
    works_await(works);
}

void works_expect_no_more(struct works *works)
{
    struct stage *stage = works->stage;
    for (int32_t partition = 0; partition < OUTPUT_PARTITIONS; partition++) {
        int64_t end = works_offset(works, works->output, partition, LEAT_LATEST);
        leat_record record;
        do
            ck_assert_int_eq(leat_receive(works->reader, 1, &record, NULL), LEAT_TIMEOUT);
        while (position_of(stage, works->reader, (size_t)partition).offset < end);
    }
}

char *works_topic(struct works *works, const char *ending)
{
    struct stage *stage = works->stage;
    leat_topics *topics;
    char *found = NULL;
    size_t count = 0;
    OK(leat_describe_topics(stage->client, NULL, &topics, &stage->err));
    for (size_t i = 0; i < topics->count; i++) {
        const char *name = topics->items[i]->name;
        if (strstr(name, stage->group) != NULL && strstr(name, ending) != NULL && count++ == 0)
            found = mem_strdup(name);
    }
    leat_free(topics);
    if (count == 1)
        return found;
    free(found);
    return NULL;
}

int64_t works_offset(struct works *works, const char *topic, int32_t partition,
                     leat_where_kind kind)
{
    struct stage *stage = works->stage;
    leat_offsets *offsets;
    OK(leat_find_offsets(stage->client, topic, leat_at(kind, 0), &offsets, &stage->err));
    int64_t found = offsets->items[partition].offset;
    leat_free(offsets);
    return found;
}

static void count_rows(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    struct run *run = *(struct run *const *)op->config;
    while (run->blocks)
        works_pause();
    if (!operator_is_replaying(op) && run->trips > 0) {
        run->trips--;
        operator_fail(op, LEAT_IO, "it has tripped");
        return;
    }
    run->pushed += (long)rows->count;
    struct state_table *table = operator_table(op, "counts", 0);
    for (size_t i = 0; i < rows->count; i++) {
        int64_t *count =
            state_resize(table, &op->keys[i], sizeof *count + run->design.padding_bytes);
        *count += run->design.step;
        for (int ms = 0; ms < run->row_ms; ms += PAUSE_MS)
            works_pause();
        struct stamp stamp = rows_stamp(rows, i);
        size_t row = builder_add(op->builders, &stamp);
        leat_value values[] = {column_get(rows->columns, i), leat_integer(*count)};
        builder_set(op->builders, row, 0, &values[0]);
        builder_set(op->builders, row, 1, &values[1]);
        if (run->row_ms > 0)
            operator_drain(op);
    }
}

static leat_stream *add_counter(leat_stream *input, struct run *run)
{
    static const struct operator_type type = {
        .kind = "counter", .size = sizeof(struct op), .push = count_rows};
    static const struct column_spec columns[] = {{.name = "k", .type = LEAT_INTEGER},
                                                 {.name = "n", .type = LEAT_INTEGER}};
    ck_assert(plan_accepts(input));
    struct vertex *vertex = vertex_add(input->pipeline, &type, sizeof(struct run *));
    *(struct run **)vertex->config = run;
    ck_assert(vertex_take_keyed(vertex, input));
    vertex_sign(vertex, "counts");
    return vertex_give(vertex, NULL, (struct schema){columns, COUNT_OF(columns)});
}

static void add_ballast(void *context, const leat_row *row, leat_scope *scope)
{
    const struct run *run = context;
    void *ballast = mem_zalloc(run->design.ballast_bytes, 1);
    LEAT_EMIT(scope, leat_get(row, "k"), leat_binary(bytes_of(ballast, run->design.ballast_bytes)));
    free(ballast);
}

static void recount(void *context, const leat_row *row, leat_scope *scope)
{
    const struct design *design = context;
    leat_value old = leat_state_get(scope, "steps");
    int64_t steps = (old.type == LEAT_NULL ? 0 : old.integer) + design->version;
    leat_state_set(scope, "steps", leat_integer(steps));
    LEAT_EMIT(scope, leat_get(row, "k"), leat_integer(steps / design->version));
}

static void upgrade_steps(void *context, int32_t old_version, const leat_row *key,
                          leat_scope *scope)
{
    const struct design *design = context;
    int64_t count = leat_state_get(scope, "steps").integer / old_version;
    leat_state_set(scope, "steps", leat_integer(count * design->version));
    if (design->fails_upgrade && leat_get(key, "k").integer == 0)
        leat_fail(scope, "not this key");
}

static void on_log(void *context, leat_log_level level, const char *line)
{
    (void)level;
    struct run *run = context;
    pthread_mutex_lock(&run->lock);
    buffer_format(&run->log, "%s\n", line);
    pthread_mutex_unlock(&run->lock);
    if (secure_getenv("LEAT_TEST_VERBOSE") != NULL)
        (void)fprintf(stderr, "%s\n", line);
}

static void build(struct works *works, struct run *run)
{
    struct design *design = &run->design;
    design->step = design->step == 0 ? 1 : design->step;
    design->source.size = sizeof design->source;
    design->source.columns = "k integer";
    run->pipeline = leat_pipeline_new(
        LEAT_PIPELINE(.bad_rows = design->bad_rows, .on_log = on_log, .context = run));
    const char *topics = design->topics == NULL ? works->stage->topic : design->topics;
    leat_stream *rows =
        leat_name(leat_from_topic(run->pipeline, topics, &design->source), "source");
    if (design->ballast_bytes > 0)
        rows = leat_pure(leat_map(rows, "k integer, ballast binary", add_ballast, run));
    rows = leat_name(add_counter(leat_key_by(rows, "k"), run),
                     design->counter == NULL ? "counter" : design->counter);
    if (design->version > 0)
        rows = leat_pure(
            leat_process(leat_key_by(rows, "k"),
                         LEAT_PROCESSOR(.state = "steps int", .on_row = recount, .context = design,
                                        .version = design->version, .upgrade = upgrade_steps)));
    if (design->projects)
        rows = leat_project(rows, "n, k");
    if (design->files != NULL)
        leat_to_files(rows, design->files, NULL, LEAT_ROLLING(.age_ms = LEAT_FOREVER));
    leat_to_topic(rows, works->output,
                  LEAT_SINK(.format = LEAT_FORMAT_RAW, .key = "k", .value = "n"));
}

static void *run_job(void *context)
{
    struct run *run = context;
    run->status = leat_run(run->pipeline, &run->job, &run->err);
    if (secure_getenv("LEAT_TEST_VERBOSE") != NULL)
        (void)fprintf(stderr, "ended: %s\n", run->err.message);
    run->ended = true;
    return NULL;
}

struct run *run_start(struct works *works, const struct design *design, const leat_job *job)
{
    static const leat_options patient = {.size = sizeof patient, .connect_timeout_ms = PATIENCE_MS};
    struct run *run = NEW(struct run);
    run->design = design == NULL ? (struct design){0} : *design;
    run->row_ms = run->design.row_ms;
    run->job = *job;
    run->job.name = works->stage->group;
    run->job.brokers = stage_brokers();
    run->job.client = job->client == NULL ? &patient : job->client;
    run->job.folder = works->folder.path;
    run->job.threads = job->threads == 0 ? 2 : job->threads;
    run->job.epoch_ms = job->epoch_ms == 0 ? 10 : job->epoch_ms;
    run->job.stop_timeout_ms = PATIENCE_MS;
    pthread_mutex_init(&run->lock, NULL);
    buffer_format(&run->log, "\n");
    build(works, run);
    ck_assert_int_eq(pthread_create(&run->thread, NULL, run_job, run), 0);
    return run;
}

void run_expect(struct run *run, leat_status status, const char *words)
{
    UNTIL_TRUE(run->ended)
    works_pause();
    pthread_join(run->thread, NULL);
    ck_assert_msg(run->status == status && strstr(run->err.message, words) != NULL,
                  "wanted status %d with \"%s\", but got %d: %s", status, words, run->status,
                  run->err.message);
    leat_pipeline_free(run->pipeline);
    pthread_mutex_destroy(&run->lock);
    buffer_free(&run->log);
    free(run);
}

void run_stop(struct run *run)
{
    leat_pipeline_stop(run->pipeline);
    run_expect(run, LEAT_STOPPED, "");
}

void run_crash(struct works *works, struct run *run)
{
    run->trips = INT32_MAX;
    works_send(works, 1);
    run_expect(run, LEAT_IO, "it has tripped");
}

bool run_has_logged(struct run *run, const char *words)
{
    pthread_mutex_lock(&run->lock);
    bool found = strstr((const char *)run->log.data, words) != NULL;
    pthread_mutex_unlock(&run->lock);
    return found;
}

leat_counts run_counts(struct run *run, const char *name)
{
    leat_counts counts = {.size = sizeof counts};
    if (run->ended)
        ck_abort_msg("the run has ended: %s", run->err.message);
    if (leat_get_counts(run->pipeline, name, &counts, NULL) != LEAT_OK)
        ck_abort_msg("there are no counts of %s", name);
    return counts;
}

void works_finish(struct works *works, struct run *run)
{
    works_pass(works, 100);
    run_stop(run);
    works_expect_no_more(works);
    works_close(works);
}
