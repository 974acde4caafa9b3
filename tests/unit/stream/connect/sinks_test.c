#include "client/stream/connect/file_sink.h"
#include "client/stream/flow/flow.h"
#include "client/stream/io/encoder.h"
#include "client/stream/state/snapshot.h"
#include "common/base/reader.h"
#include "common/base/text.h"
#include "tests/sim/disk.h"
#include "tests/unit/stream/connect/desk.h"

#include <stdlib.h>

#define NUMBERS LEAT_SOURCE(.columns = "n int")
#define RAW LEAT_SINK(.format = LEAT_FORMAT_RAW)

static void note_name(void *context, const char *name, bool is_folder)
{
    struct bag *names = context;
    if (!is_folder)
        bag_add(names, 1, "%s", name);
}

/* Appends the visible files in the order of their names, each followed by `mark`, and removes them.
 */
static void take_files(struct fs *fs, const char *mark, struct buffer *out)
{
    struct bag names = {0};
    leat_error err;
    ck_assert_ok(fs_list(fs, ".", note_name, &names, &err), &err);
    for (const char *at = bag_text(&names); *at != '\0'; at += strspn(at, " ")) {
        char *name = mem_format("%.*s", (int)strcspn(at, " "), at);
        ck_assert_ok(fs_read_all(fs, name, out, &err), &err);
        ck_assert_ok(fs_remove(fs, name, &err), &err);
        buffer_text(out, mark);
        at += strlen(name);
        free(name);
    }
    ck_assert_ok(fs_sync_folder(fs, ".", &err), &err);
    bag_free(&names);
}

static void expect_files(struct fs *fs, const char *expected)
{
    struct buffer text = {0};
    take_files(fs, "|", &text);
    buffer_u8(&text, 0);
    ck_assert_str_eq((const char *)text.data, expected);
    buffer_free(&text);
}

/* Frees the text. */
static void expect_each_line_once(struct buffer *text, int64_t count)
{
    struct numbers numbers = {0};
    for (size_t start = 0, at = 0; at < text->size; at++) {
        if (text->data[at] != '\n')
            continue;
        if (!text_to_i64(bytes_of(text->data + start, at - start), VECTOR_PUSH(&numbers.values)))
            ck_abort_msg("the line at byte %zu is damaged", start);
        start = at + 1;
    }
    numbers_expect_each_once(&numbers, count);
    buffer_free(text);
}

START_TEST(files_roll_by_size_age_inactivity_and_the_end_of_input)
{
    struct disk *disk = disk_new(1);
    struct rig *rig = rig_new(NULL);
    file_sink_add(leat_from_topic(rig->pipeline, "in", NUMBERS), "out",
                  LEAT_SINK(.format = LEAT_FORMAT_CSV),
                  LEAT_ROLLING(.bytes = 12, .age_ms = 1000, .idle_ms = 600), &disk->fs);
    rig_start(rig, NULL);
    rig_send(rig, "in", "{'n':1000}");
    expect_files(&disk->fs, "");
    rig_send(rig, "in", "{'n':2000}");
    expect_files(&disk->fs, "n\n1000\n2000\n|");

    rig_send(rig, "in", "{'n':3}");
    rig_wait(rig, 599);
    expect_files(&disk->fs, "");
    rig_wait(rig, 1);
    expect_files(&disk->fs, "n\n3\n|");

    rig_send(rig, "in", "{'n':4}");
    rig_wait(rig, 500);
    rig_send(rig, "in", "{'n':5}");
    rig_wait(rig, 499);
    expect_files(&disk->fs, "");
    rig_wait(rig, 1);
    expect_files(&disk->fs, "n\n4\n5\n|");

    rig_wait(rig, 5000);
    rig_send(rig, "in", "{'n':6}");
    rig_finish(rig);
    expect_files(&disk->fs, "n\n6\n|");
    rig_free(rig);
    disk_free(disk);
}
END_TEST

static void show_epoch(void *context, const leat_epoch *epoch, leat_scope *scope)
{
    (void)scope;
    for (size_t i = 0; i < leat_rows_count(epoch->rows); i++) {
        buffer_text(context, change_name(epoch->changes[i]));
        row_show(leat_rows_at(epoch->rows, i), context);
    }
}

START_TEST(a_result_that_is_updated_is_a_changelog_whose_updates_stay_in_one_file)
{
    struct disk *disk = disk_new(1);
    struct buffer stored = {0};
    struct rig *rig = rig_new(NULL);
    leat_stream *sums = leat_aggregate(
        leat_key_by(leat_from_topic(rig->pipeline, "in", LEAT_SOURCE(.columns = "k text, n int")),
                    "k"),
        "sum(n) as total");
    file_sink_add(sums, "out", LEAT_SINK(.format = LEAT_FORMAT_CSV), LEAT_ROLLING(.bytes = 1),
                  &disk->fs);
    leat_to_store(sums, show_epoch, &stored);
    rig_start(rig, NULL);
    rig_send(rig, "in", "{'k':'=a','n':5}");
    rig_send(rig, "in", "{'k':'=a','n':3}");
    expect_files(&disk->fs, "change,k,total\n+I,'=a,5\n|change,k,total\n-U,'=a,5\n+U,'=a,8\n|");
    buffer_u8(&stored, 0);
    ck_assert_str_eq((const char *)stored.data, "+I[=a, 5]-U[=a, 5]+U[=a, 8]");
    buffer_free(&stored);
    rig_free(rig);
    disk_free(disk);
}
END_TEST

struct store {
    struct table last_numbers; /* By writer. */
    struct arena arena;
    struct numbers numbers;
    int repeats;
    bool is_down;
};

static void store_epoch(void *context, const leat_epoch *epoch, leat_scope *scope)
{
    struct store *store = context;
    if (store->is_down) {
        leat_fail(scope, "the database is down");
        return;
    }
    int64_t *last = table_get(&store->last_numbers, leat_str(epoch->writer));
    if (last == NULL)
        table_put(&store->last_numbers, arena_copy(&store->arena, leat_str(epoch->writer)),
                  last = ARENA_NEW(&store->arena, int64_t, 1));
    store->repeats += epoch->number <= *last;
    for (size_t i = 0; epoch->number > *last && i < leat_rows_count(epoch->rows); i++)
        numbers_note(&store->numbers, epoch->changes[i], leat_rows_at(epoch->rows, i), scope);
    *last = MAX(*last, epoch->number);
}

static void store_finish(struct store *store, int64_t count)
{
    numbers_expect_each_once(&store->numbers, count);
    table_free(&store->last_numbers);
    arena_free(&store->arena);
}

START_TEST(both_sinks_are_exact_through_restarts_and_rescales)
{
    struct rng rng = {test_seed()};
    struct disk *disk = disk_new(rng_next(&rng));
    struct store store = {0};
    struct buffer text = {0};
    struct rig *rig = rig_new(NULL);
    leat_stream *keyed = leat_key_by(leat_from_topic(rig->pipeline, "in", NUMBERS), "n");
    file_sink_add(keyed, "out", RAW, LEAT_ROLLING(.bytes = 300), &disk->fs);
    leat_to_store(keyed, store_epoch, &store);
    rig_start(rig, LEAT_DRIVER(.seed = rng_next(&rng) | 1, .partitions = 3, .parallelism = 2));
    for (int n = 0; n < 1000; n++) {
        rig_queue(rig, "in", n % 3, "{'n':%d}", n);
        if (!rng_one_in(&rng, 50))
            continue;
        rig_restart(rig, (int32_t)rng_below(&rng, 4));
        take_files(&disk->fs, "", &text);
    }
    rig_finish(rig);
    take_files(&disk->fs, "", &text);
    expect_each_line_once(&text, 1000);
    store_finish(&store, 1000);
    rig_free(rig);
    disk_free(disk);
}
END_TEST

static void emit_number(void *context, int64_t number, leat_scope *scope)
{
    LEAT_EMIT(scope, leat_integer(number));
    if (context != NULL && number == 10)
        leat_pipeline_stop(context);
}

static void keep_block(void *context, uint16_t group, leat_bytes block)
{
    buffer_u16(context, group);
    buffer_u32(context, (uint32_t)block.size);
    buffer_put(context, block.data, block.size);
}

/* A job of one task that snapshots in every epoch. Its snapshots outlive the disk's crashes. */
struct saved_job {
    struct flow_settings settings;
    struct buffer catalogue;
    struct buffer blocks;
};

static void restore(struct saved_job *job, struct state *state)
{
    struct state_load *load;
    leat_error err;
    ck_assert_ok(state_load_begin(state, buffer_bytes(&job->catalogue),
                                  &(struct load_options){.continues = true, .share = 1}, &load,
                                  &err),
                 &err);
    for (struct reader in = reader_of(buffer_bytes(&job->blocks)); in.left > 0;) {
        uint16_t group = reader_u16(&in, "group");
        uint32_t size = reader_u32(&in, "size");
        ck_assert_ok(state_load_block(load, group, reader_bytes(&in, size, "block"), &err), &err);
    }
    state_load_end(load);
}

/* Returns whether it reached the end. */
static bool run_until_failure(struct saved_job *job)
{
    struct state *state = state_new(256, 1);
    struct flow *flow;
    leat_error err;
    job->settings.continues = job->catalogue.size > 0;
    if (job->settings.continues)
        restore(job, state);
    ck_assert_ok(flow_open(&job->settings, state, &flow, &err), &err);
    if (job->settings.continues)
        flow_commit(flow);
    (void)flow_tick(flow, 1000);
    bool is_finished = false;
    while (flow_status(flow, &err) == LEAT_OK && !is_finished) {
        (void)flow_poll(flow, true);
        is_finished = flow_is_finished(flow);
        flow_end_epoch(flow);
        job->catalogue.size = 0;
        state_snapshot(state, NULL, keep_block, &job->blocks, &job->catalogue);
        flow_commit(flow);
    }
    is_finished = flow_status(flow, &err) == LEAT_OK;
    flow_close(flow);
    state_free(state);
    return is_finished;
}

static struct saved_job saved_job_of(leat_pipeline *pipeline)
{
    leat_error err;
    ck_assert_ok(leat_pipeline_check(pipeline, &err), &err);
    return (struct saved_job){.settings = {pipeline, 1, .job = "job", .lineage = 7}};
}

static void saved_job_free(struct saved_job *job)
{
    leat_pipeline_free(job->settings.pipeline);
    buffer_free(&job->catalogue);
    buffer_free(&job->blocks);
}

static leat_stream *numbers_below(int64_t count)
{
    return leat_from_generator(leat_pipeline_new(NULL), "numbers", NUMBERS,
                               LEAT_GENERATOR(.generate = emit_number, .count = count));
}

START_TEST(a_power_cut_at_any_call_loses_and_repeats_no_row)
{
    bool has_crashed = true;
    for (uint64_t operation = 1; has_crashed; operation++) {
        struct disk *disk = disk_new(test_seed() + operation);
        struct buffer text = {0};
        leat_stream *sink =
            file_sink_add(numbers_below(4000), "out", RAW, LEAT_ROLLING(.bytes = 14000), &disk->fs);
        struct saved_job job = saved_job_of(sink->pipeline);
        disk->faults.crash_at = operation;
        has_crashed = !run_until_failure(&job) || disk->stopped;
        disk->faults.crash_at = 0;
        disk_cut_power(disk);
        take_files(&disk->fs, "", &text);
        ck_assert(run_until_failure(&job));
        disk_cut_power(disk);
        take_files(&disk->fs, "", &text);
        expect_each_line_once(&text, 4000);
        saved_job_free(&job);
        disk_free(disk);
    }
}
END_TEST

START_TEST(an_epoch_that_could_not_be_stored_comes_again)
{
    struct store store = {.is_down = true};
    struct saved_job job =
        saved_job_of(leat_to_store(numbers_below(3000), store_epoch, &store)->pipeline);
    ck_assert(!run_until_failure(&job));
    store.is_down = false;
    ck_assert(run_until_failure(&job));
    ck_assert_int_eq(store.repeats, 0);
    ck_assert(run_until_failure(&job));
    ck_assert_int_eq(store.repeats, 1);
    store_finish(&store, 3000);
    saved_job_free(&job);
}
END_TEST

static void count_name(void *context, const char *name, bool is_folder)
{
    (void)name;
    (void)is_folder;
    ++*(int *)context;
}

START_TEST(a_stop_publishes_what_is_open_and_leaves_nothing_hidden)
{
    struct desk desk = desk_new();
    leat_pipeline *pipeline = desk.rig->pipeline;
    leat_error *err = &desk.rig->err;
    leat_stream *numbers =
        leat_name(leat_from_generator(pipeline, "numbers", NUMBERS,
                                      LEAT_GENERATOR(.generate = emit_number, .context = pipeline)),
                  "in");
    leat_to_files(leat_key_by(numbers, "n"), AT(&desk, "new/out"), RAW, NULL);
    ck_assert_int_eq(leat_run(pipeline, LEAT_JOB(.parallelism = 2), err), LEAT_STOPPED);
    struct fs *fs;
    struct buffer text = {0};
    int left = 0;
    ck_assert_ok(posix_fs_open(AT(&desk, "new/out"), false, &fs, err), err);
    take_files(fs, "", &text);
    expect_each_line_once(&text, (int64_t)rig_counts(desk.rig, "in").rows_out);
    ck_assert_ok(fs_list(fs, ".", count_name, &left, err), err);
    ck_assert_int_eq(left, 0);
    posix_fs_close(fs);
    rig_free(desk.rig);
}
END_TEST

TEST_SUITE(sinks, a_result_that_is_updated_is_a_changelog_whose_updates_stay_in_one_file,
           files_roll_by_size_age_inactivity_and_the_end_of_input,
           both_sinks_are_exact_through_restarts_and_rescales,
           a_power_cut_at_any_call_loses_and_repeats_no_row,
           an_epoch_that_could_not_be_stored_comes_again,
           a_stop_publishes_what_is_open_and_leaves_nothing_hidden);
