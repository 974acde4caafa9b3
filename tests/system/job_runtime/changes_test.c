/* Jobs that change: in their processes, their parallelism and their pipeline. */
#include "tests/system/job_runtime/works.h"

#include "common/base/fs.h"

#include <stdlib.h>

START_TEST(state_follows_a_job_from_one_parallelism_to_another)
{
    static const int32_t parallelisms[] = {1, 3, 2};
    struct works *works = works_open(4);
    for (size_t i = 0; i < COUNT_OF(parallelisms); i++) {
        struct run *run = run_start(
            works, NULL, REPLAYING_JOB(.parallelism = parallelisms[i], .no_local_files = i == 2));
        works_pass(works, 200);
        works_send(works, 500); /* Some of these are in flight. */
        if (i == 0)
            run_stop(run);
        else
            run_crash(works, run);
    }
    works_finish(works, run_start(works, NULL, LEAT_JOB(.parallelism = 1)));
}
END_TEST

START_TEST(a_process_that_names_no_parallelism_keeps_that_of_the_job)
{
    struct works *works = works_open(2);
    struct run *run = run_start(works, NULL, LEAT_JOB(.parallelism = 2));
    works_pass(works, 100);
    run_stop(run);
    run = run_start(works, NULL, LEAT_JOB());
    works_pass(works, 100);
    char *epochs = works_topic(works, ".epochs");
    ck_assert_msg(epochs != NULL, "there is a second generation");
    free(epochs);
    works_finish(works, run);
}
END_TEST

static void count_part(void *count, const char *name, bool is_folder)
{
    *(int *)count += !is_folder && name[0] != '.';
}

START_TEST(a_job_that_is_stopped_from_outside_publishes_its_open_files)
{
    struct works *works = works_open(1);
    struct stage *stage = works->stage;
    struct run *run = run_start(works, &(struct design){.files = works->folder.path}, LEAT_JOB());
    works_pass(works, 100);
    OK(leat_stop_job(stage->client, stage->group, PATIENCE_MS, &stage->err));
    run_expect(run, LEAT_STOPPED, "on request");
    struct fs *fs;
    int count = 0;
    OK(posix_fs_open(works->folder.path, false, &fs, &stage->err));
    OK(fs_list(fs, ".", count_part, &count, &stage->err));
    posix_fs_close(fs);
    ck_assert_int_eq(count, 1);
    works_close(works);
}
END_TEST

static bool has_both_stages(struct works *works, struct run *run)
{
    long before = run->pushed;
    uint64_t read = run_counts(run, "source").rows_in;
    works_pass(works, 200);
    return run->pushed > before && run_counts(run, "source").rows_in > read;
}

START_TEST(two_processes_share_each_stage_and_one_takes_over)
{
    struct works *works = works_open(4);
    struct run *first = run_start(works, NULL, LEAT_JOB(.parallelism = 2, .threads = 4));
    works_pass(works, 200);
    struct run *second = run_start(works, NULL, LEAT_JOB(.parallelism = 2, .threads = 4));
    UNTIL_TRUE(has_both_stages(works, second) && has_both_stages(works, first))
    continue;
    works_send(works, 500);
    run_stop(first);
    works_finish(works, second);
}
END_TEST

START_TEST(a_running_process_follows_a_newcomer_to_its_parallelism)
{
    struct works *works = works_open(4);
    struct run *first = run_start(works, NULL, LEAT_JOB());
    works_pass(works, 200);
    works_send(works, 500);
    struct run *second = run_start(works, NULL, LEAT_JOB(.parallelism = 2));
    UNTIL_TRUE(has_both_stages(works, second) && has_both_stages(works, first))
    continue;
    run_stop(second);
    works_finish(works, first);
}
END_TEST

START_TEST(an_edited_pipeline_keeps_its_state_after_a_clean_stop)
{
    for (int32_t parallelism = 1; parallelism <= 2; parallelism++) {
        struct works *works = works_open(2);
        const leat_job *job = REPLAYING_JOB(.parallelism = parallelism);
        struct run *run = run_start(works, NULL, job);
        works_pass(works, 200);
        works_send(works, 500);
        run_stop(run);
        works_finish(works, run_start(works, &(struct design){.projects = true}, job));
    }
}
END_TEST

START_TEST(an_edit_is_refused_while_there_are_epochs_to_replay)
{
    struct works *works = works_open(1);
    struct run *run = run_start(works, NULL, REPLAYING_JOB());
    for (int round = 0; round < 4; round++)
        works_pass(works, 50);
    run_crash(works, run);
    run_expect(run_start(works, &(struct design){.projects = true}, LEAT_JOB()), LEAT_BUSY,
               "was not stopped cleanly");
    works_finish(works, run_start(works, NULL, LEAT_JOB()));
}
END_TEST

START_TEST(state_is_dropped_only_on_request)
{
    struct works *works = works_open(1);
    const struct design renamed = {.counter = "other"};
    struct run *run = run_start(works, NULL, LEAT_JOB());
    works_pass(works, 100);
    run_stop(run);
    run_expect(run_start(works, &renamed, LEAT_JOB()), LEAT_INVALID, "counter");
    run = run_start(works, NULL, LEAT_JOB());
    works_pass(works, 100);
    run_stop(run);

    memset(works->seen, 0, sizeof works->seen);
    memset(works->wanted, 0, sizeof works->wanted);
    works_finish(works, run_start(works, &renamed, LEAT_JOB(.drop_state = true)));
}
END_TEST

START_TEST(a_failed_upgrade_leaves_the_state_and_the_output_as_they_were)
{
    const struct design old = {.version = 1};
    for (int32_t parallelism = 1; parallelism <= 2; parallelism++) {
        struct works *works = works_open(2);
        struct stage *stage = works->stage;
        const leat_job *job = LEAT_JOB(.parallelism = parallelism);
        struct run *run = run_start(works, &old, job);
        works_pass(works, 200);
        run_stop(run);
        works_send(works, 200);
        /* The other tasks run on while the one that fails is tried again. */
        run = run_start(works, &(struct design){.version = 2, .fails_upgrade = true},
                        LEAT_JOB(.restart = LEAT_RESTART_FIXED_DELAY, .restart_delay_ms = 100));
        run_expect(run, LEAT_INVALID, "not this key");
        if (parallelism > 1) {
            leat_rewound *rewound;
            OK(leat_reset_job(stage->client, stage->group,
                              LEAT_RESET(.to = {LEAT_LATEST, 0}, .wait_ms = PATIENCE_MS), &rewound,
                              &stage->err));
            leat_free(rewound);
        }
        run = run_start(works, &old, job);
        works_pass(works, 100);
        run_stop(run);

        run = run_start(works, &(struct design){.version = 2}, job);
        works_pass(works, 100);
        run_stop(run);
        run_expect(run_start(works, &old, job), LEAT_INVALID, "version 2, which is newer");
        works_finish(works, run_start(works, &(struct design){.version = 2}, job));
    }
}
END_TEST

START_TEST(replay_never_crosses_an_upgrade)
{
    struct works *works = works_open(1);
    struct run *run = run_start(works, &(struct design){.version = 1}, REPLAYING_JOB());
    for (int round = 0; round < 4; round++)
        works_pass(works, 50);
    run_crash(works, run);
    run_expect(run_start(works, &(struct design){.version = 2}, LEAT_JOB()), LEAT_BUSY,
               "was not stopped cleanly");
    works_finish(works, run_start(works, &(struct design){.version = 1}, LEAT_JOB()));
}
END_TEST

TEST_SUITE(changes, a_failed_upgrade_leaves_the_state_and_the_output_as_they_were,
           replay_never_crosses_an_upgrade, state_follows_a_job_from_one_parallelism_to_another,
           a_process_that_names_no_parallelism_keeps_that_of_the_job,
           a_job_that_is_stopped_from_outside_publishes_its_open_files,
           two_processes_share_each_stage_and_one_takes_over,
           a_running_process_follows_a_newcomer_to_its_parallelism,
           an_edited_pipeline_keeps_its_state_after_a_clean_stop,
           an_edit_is_refused_while_there_are_epochs_to_replay, state_is_dropped_only_on_request);

/* The broker's groups wait for more members for longer than this test would. */
START_TEST(a_process_that_is_alone_has_a_head_start)
{
    struct works *works = works_open(2);
    struct run *run = run_start(works, NULL, LEAT_JOB(.parallelism = 2));
    works_pass(works, 100);
    run_crash(works, run);
    works_finish(works, run_start(works, NULL, LEAT_JOB(.parallelism = 2)));
}
END_TEST

TEST_SUITE(alone, a_process_that_is_alone_has_a_head_start);
