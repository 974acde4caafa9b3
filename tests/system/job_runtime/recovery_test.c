#include "tests/system/job_runtime/works.h"

#include "common/base/fs.h"

#include <stdlib.h>

/* Leaves committed epochs after the last snapshot. */
static void run_and_crash(struct works *works, const struct design *design, const leat_job *job)
{
    struct run *run = run_start(works, design, job);
    for (int round = 0; round < 4; round++)
        works_pass(works, 50);
    run_crash(works, run);
}

START_TEST(a_job_that_lost_its_memory_replays_to_where_it_was)
{
    for (int32_t parallelism = 1; parallelism <= 2; parallelism++) {
        struct works *works = works_open(3);
        const leat_job *job = REPLAYING_JOB(.parallelism = parallelism);
        run_and_crash(works, NULL, job);
        struct run *run = run_start(works, NULL, job);
        works_pass(works, KEYS);
        ck_assert_int_gt(run->pushed, KEYS + 1);
        works_finish(works, run);
    }
}
END_TEST

START_TEST(with_a_snapshot_in_every_epoch_nothing_is_replayed)
{
    struct works *works = works_open(3);
    run_and_crash(works, NULL, LEAT_JOB(.no_replay = true));
    struct run *run = run_start(works, NULL, LEAT_JOB(.no_local_files = true));
    works_await(works);
    ck_assert(run_has_logged(run, "after replaying 0"));
    works_finish(works, run);
}
END_TEST

START_TEST(a_compacted_input_is_never_replayed)
{
    struct works *works = works_open(0);
    struct stage *stage = works->stage;
    leat_setting policy = {"cleanup.policy", "compact"};
    OK(leat_create_topic(stage->client, stage->topic,
                         LEAT_NEW_TOPIC(.partitions = 1, .settings = &policy, .setting_count = 1),
                         &stage->err));
    run_and_crash(works, NULL, REPLAYING_JOB());
    struct run *run = run_start(works, NULL, REPLAYING_JOB());
    works_await(works);
    ck_assert(run_has_logged(run, "after replaying 0"));
    works_finish(works, run);
}
END_TEST

START_TEST(a_replay_that_differs_stops_the_job_unless_that_is_accepted)
{
    struct works *works = works_open(1);
    run_and_crash(works, NULL, REPLAYING_JOB());
    const struct design changed = {.step = 2};
    run_expect(run_start(works, &changed, REPLAYING_JOB()), LEAT_CORRUPT, "set accept_mismatch");
    works_expect_no_more(works);
    struct run *run = run_start(works, &changed, REPLAYING_JOB(.accept_mismatch = true));
    leat_record record = receive_one(works->stage, works->reader);
    ck_assert(bytes_is(record.key, "0"));
    ck_assert(run_has_logged(run, "accepting a mismatch"));
    run_stop(run);
    works_close(works);
}
END_TEST

START_TEST(blocks_and_parcels_may_be_larger_than_any_record)
{
    struct works *works = works_open(1);
    const struct design design = {.padding_bytes = 1300000, .ballast_bytes = 1300000};
    struct run *run = run_start(works, &design, LEAT_JOB(.parallelism = 2));
    works_pass(works, 3);
    run_stop(run);
    run = run_start(works, &design, REPLAYING_JOB(.parallelism = 2));
    works->sent = 0; /* The same keys. */
    works_pass(works, 3);
    works->sent = 0;
    run_crash(works, run);
    run = run_start(works, &design, LEAT_JOB(.parallelism = 2, .no_local_files = true));
    works_pass(works, 2);
    run_stop(run);
    works_close(works);
}
END_TEST

static void spoil_file(void *context, const char *name, bool is_folder)
{
    struct fs_file *file;
    uint64_t size;
    ck_assert(!is_folder);
    ck_assert(fs_open(context, name, 0, &file, NULL) == LEAT_OK);
    ck_assert(fs_size(file, &size, NULL) == LEAT_OK);
    ck_assert(fs_write(file, size / 2, leat_str("damage"), NULL) == LEAT_OK);
    fs_close(file);
}

static void spoil_local_files(struct works *works)
{
    struct fs *fs;
    char *folder = mem_format("%s/%s", works->folder.path, works->stage->group);
    ck_assert(posix_fs_open(folder, false, &fs, NULL) == LEAT_OK);
    ck_assert(fs_list(fs, ".", spoil_file, fs, NULL) == LEAT_OK);
    posix_fs_close(fs);
    free(folder);
}

static void delete_all_of(struct works *works, const char *topic, int32_t partition)
{
    struct stage *stage = works->stage;
    leat_offset end = {topic, partition,
                       .offset = works_offset(works, topic, partition, LEAT_LATEST)};
    OK(leat_delete_records(stage->client, &end, 1, &stage->err));
}

START_TEST(either_the_local_files_or_the_brokers_will_do_but_one_is_needed)
{
    struct works *works = works_open(1);
    run_and_crash(works, NULL, LEAT_JOB(.no_replay = true));
    spoil_local_files(works);
    struct run *run = run_start(works, NULL, LEAT_JOB());
    works_await(works);
    run_stop(run);

    char *topic = works_topic(works, ".state");
    delete_all_of(works, topic, 1);
    free(topic);
    run_expect(run_start(works, NULL, LEAT_JOB(.no_local_files = true)), LEAT_CORRUPT,
               "is gone, and the job needs it");
    works_finish(works, run_start(works, NULL, LEAT_JOB()));
}
END_TEST

START_TEST(input_that_a_replay_needs_and_lacks_is_an_error)
{
    struct works *works = works_open(1);
    run_and_crash(works, NULL, REPLAYING_JOB());
    delete_all_of(works, works->stage->topic, 0);
    run_expect(run_start(works, NULL, LEAT_JOB()), LEAT_OUT_OF_RANGE,
               "is gone, and the job needs it");
    works_expect_no_more(works);
    works_close(works);
}
END_TEST

START_TEST(an_epoch_log_that_has_lost_its_entries_is_an_error)
{
    struct works *works = works_open(1);
    run_and_crash(works, NULL, LEAT_JOB());
    char *topic = works_topic(works, ".epochs");
    delete_all_of(works, topic, 0);
    free(topic);
    run_expect(run_start(works, NULL, LEAT_JOB()), LEAT_CORRUPT, "has lost the entries");
    works_close(works);
}
END_TEST

START_TEST(a_task_that_is_fenced_recovers_and_goes_on)
{
    struct works *works = works_open(2);
    struct stage *stage = works->stage;
    struct run *run = run_start(works, NULL, LEAT_JOB());
    works_pass(works, 100);
    char *id = mem_format("__job.%s.0", stage->group);
    leat_client *usurper = stage_connect(stage, LEAT_OPTIONS(.transactional_id = id));
    OK(leat_begin_transaction(usurper, PATIENCE_MS, &stage->err));
    leat_close(usurper);
    free(id);
    works_pass(works, 100);
    ck_assert(run_has_logged(run, "has lost its transaction"));
    works_finish(works, run);
}
END_TEST

START_TEST(a_failed_task_is_started_again_as_often_as_its_strategy_allows)
{
    struct works *works = works_open(1);
    struct run *run = run_start(
        works, NULL,
        LEAT_JOB(.restart = LEAT_RESTART_FIXED_DELAY, .restart_limit = 2, .restart_delay_ms = 1));
    works_pass(works, 100);
    run->trips = 2;
    works_pass(works, 100);
    ck_assert(run_has_logged(run, "has failed, and starts again in 1 ms"));
    run_crash(works, run);
    works_close(works);
}
END_TEST

START_TEST(the_weaker_guarantees_lose_no_state)
{
    for (leat_guarantee guarantee = LEAT_AT_LEAST_ONCE; guarantee <= LEAT_AT_MOST_ONCE;
         guarantee++) {
        struct works *works = works_open(2);
        works->allows_repeats = guarantee == LEAT_AT_LEAST_ONCE;
        run_and_crash(works, NULL, REPLAYING_JOB(.guarantee = guarantee));
        struct run *run = run_start(works, NULL, LEAT_JOB(.guarantee = guarantee));
        works_pass(works, 100);
        run_stop(run);
        works_close(works);
    }
}
END_TEST

START_TEST(what_no_kept_snapshot_needs_is_trimmed)
{
    struct works *works = works_open(2);
    const struct design design = {.padding_bytes = 4000};
    run_and_crash(works, &design, LEAT_JOB(.no_replay = true));
    struct run *run = run_start(
        works, &design,
        LEAT_JOB(.parallelism = 2, .no_replay = true, .keep_ms = 1, .cut_interval_ms = 300));
    char *shuffle = NULL;
    char *state = NULL;
    UNTIL_TRUE((shuffle = works_topic(works, ".shuffle")) != NULL)
    works_pause();
    UNTIL_TRUE((state = works_topic(works, ".state")) != NULL) /* The first generation's goes. */
    works_pause();
    char *epochs = works_topic(works, ".epochs");
    UNTIL_TRUE(works_offset(works, epochs, 3, LEAT_EARLIEST) > 0 &&
               works_offset(works, state, 7, LEAT_EARLIEST) > 0 &&
               works_offset(works, shuffle, 3, LEAT_EARLIEST) > 0)
    works_pass(works, KEYS);
    free(state);
    free(epochs);
    free(shuffle);
    run_crash(works, run);
    works_finish(works,
                 run_start(works, &design, LEAT_JOB(.parallelism = 2, .no_local_files = true)));
}
END_TEST

START_TEST(older_snapshots_are_kept_only_up_to_keep_bytes)
{
    struct works *works = works_open(1);
    const struct design design = {.padding_bytes = 4000};
    struct run *run = run_start(works, &design, LEAT_JOB(.no_replay = true, .keep_bytes = 500000));
    for (int round = 0; round < 20; round++)
        works_pass(works, KEYS);
    char *state = works_topic(works, ".state");
    UNTIL_TRUE(works_offset(works, state, 1, LEAT_EARLIEST) > 0)
    works_pause();
    ck_assert(run_has_logged(run, "more than keep_bytes"));
    free(state);
    run_crash(works, run);
    works_finish(works, run_start(works, &design, LEAT_JOB(.no_local_files = true)));
}
END_TEST

START_TEST(a_job_that_a_bad_row_has_stopped_goes_on_under_another_policy)
{
    struct works *works = works_open(1);
    struct stage *stage = works->stage;
    struct run *run = run_start(works, NULL, REPLAYING_JOB());
    for (int round = 0; round < 4; round++)
        works_pass(works, 50);
    OK(leat_send(stage->client, stage->topic, &(leat_record){.value = leat_str("{")}, &stage->err));
    works_send(works, 50);
    run_expect(run, LEAT_INVALID, "200");
    works_finish(works,
                 run_start(works, &(struct design){.bad_rows = LEAT_BAD_ROWS_SKIP}, LEAT_JOB()));
}
END_TEST

/* In one batch, the first result would come only after all the others. */
START_TEST(a_slow_operator_is_given_few_rows_at_a_time)
{
    struct works *works = works_open(1);
    works_send(works, 1000);
    struct run *run = run_start(works, &(struct design){.row_ms = 40}, LEAT_JOB());
    UNTIL_TRUE(run_counts(run, "counter").rows_in > 0)
    works_pause();
    ck_assert_int_lt(run->pushed, 1000);
    run->row_ms = 0;
    works_finish(works, run);
}
END_TEST

static bool passes_with_no_loss(struct works *works, struct run *run)
{
    long before = run->pushed;
    works->sent = 0;
    works_pass(works, 10);
    return run->pushed == before + 10;
}

/* Rows come to the counter in a parcel, and it passes them on one by one. */
START_TEST(an_epoch_may_take_longer_than_a_transaction_may)
{
    struct works *works = works_open(1);
    const leat_options *client =
        LEAT_OPTIONS(.connect_timeout_ms = PATIENCE_MS, .transaction_timeout_ms = 500);
    struct run *run = run_start(
        works, NULL, LEAT_JOB(.parallelism = 2, .client = client, .threads = 4, .no_replay = true));
    works_pass(works, KEYS);
    run->row_ms = 400;
    UNTIL_TRUE(passes_with_no_loss(works, run))
    continue;
    run->row_ms = 0;
    works_finish(works, run);
}
END_TEST

TEST_SUITE(recovery, a_job_that_lost_its_memory_replays_to_where_it_was,
           with_a_snapshot_in_every_epoch_nothing_is_replayed, a_compacted_input_is_never_replayed,
           a_replay_that_differs_stops_the_job_unless_that_is_accepted,
           blocks_and_parcels_may_be_larger_than_any_record,
           either_the_local_files_or_the_brokers_will_do_but_one_is_needed,
           input_that_a_replay_needs_and_lacks_is_an_error,
           an_epoch_log_that_has_lost_its_entries_is_an_error,
           a_task_that_is_fenced_recovers_and_goes_on,
           a_failed_task_is_started_again_as_often_as_its_strategy_allows,
           the_weaker_guarantees_lose_no_state, what_no_kept_snapshot_needs_is_trimmed,
           older_snapshots_are_kept_only_up_to_keep_bytes,
           a_job_that_a_bad_row_has_stopped_goes_on_under_another_policy);

TEST_SUITE(pace, a_slow_operator_is_given_few_rows_at_a_time,
           an_epoch_may_take_longer_than_a_transaction_may);
