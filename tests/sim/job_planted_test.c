/* Bugs planted in a job, to show that each of its rules can fail. See job_taps.c. */
#include "tests/sim/job.h"

#define ATTEMPTS 20
#define STRIKES 3

struct planting {
    enum job_bug bug;
    struct trap trap;
    int32_t parallelism;
    bool no_replay;
    const char *rules; /* The digits of those that may be the first to break. */
};

static const struct planting plantings[] = {
    {OUTPUT_OUTSIDE_TRANSACTION, {STEP_ENTRY_SENT, FATE_ZOMBIE}, 1, false, "1"},
    {ENTRY_OUTSIDE_TRANSACTION, {STEP_ENTRY_SENT, FATE_LINGERS}, 1, false, "28"},
    {NO_FENCING, {STEP_APPLIED, FATE_ZOMBIE}, 1, false, "1345"},
    {REPLAY_NOT_MUTED, {STEP_COMMITTED, FATE_KILLED}, 1, false, "134"},
    {REPLAY_BY_ANOTHER_CLOCK, {STEP_COMMITTED, FATE_KILLED}, 1, false, "57"},
    {MANIFEST_BEFORE_CHUNKS, {STEP_COMMITTED, FATE_KILLED}, 1, true, "7"},
    {STRAY_CHUNKS_ADMITTED, {STEP_SNAPSHOT_STORED, FATE_KILLED}, 1, true, "1234578"},
    {SHUFFLE_READ_UNCOMMITTED, {STEP_COMMIT_ASKED, FATE_KILLED}, 2, false, "12345"},
    {SOURCE_READ_UNCOMMITTED, {STEP_FED, FATE_KILLED}, 1, false, "134"},
    {SINK_BEFORE_COMMIT, {STEP_EPOCH_ENDED, FATE_KILLED}, 1, false, "58"},
    {WATERMARK_BEFORE_ROWS, {STEP_COMMITTED, FATE_KILLED}, 2, false, "348"},
    {REMOVALS_LOST, {STEP_COMMITTED, FATE_KILLED}, 1, true, "12345"},
    {TRIM_BY_LAST_MANIFEST, {STEP_TRIMMING, FATE_KILLED}, 1, true, "6"},
};

static void tell_story(struct world *world, const struct planting *planting, enum job_bug bug)
{
    struct trial *trial =
        trial_begin(world, (struct job_plan){.job = {.parallelism = planting->parallelism,
                                                     .no_replay = planting->no_replay,
                                                     .no_local_files = true},
                                             .bug = bug});
    for (size_t i = 0; i < STRIKES; i++) {
        trial_await_progress(trial);
        trial_await(trial, STEP_COMMITTED, 2);
        trial_spring(trial, &planting->trap, 1);
    }
    trial_judge(trial);
    trial_free(trial);
}

START_TEST(without_a_bug_the_same_stories_break_no_rule)
{
    for (struct runs runs = runs_of("job_planted", "1", COUNT_OF(plantings)); runs_next(&runs);)
        tell_story(runs.world, &plantings[runs.turn % COUNT_OF(plantings)], NO_JOB_BUG);
}
END_TEST

static void check_that_it_is_caught(const struct planting *planting)
{
    leat_error violation = {0};
    for (struct runs runs = runs_of("job_planted", "1", ATTEMPTS); runs_next(&runs);) {
        tell_story(runs.world, planting, planting->bug);
        violation = runs_end_unjudged(&runs);
        const char *rule = violation.message;
        if (violation.status != LEAT_OK && rule[0] == 'J' && strchr(planting->rules, rule[1]))
            return;
    }
    ck_abort_msg("bug %d was not caught by its rules. The last run gave: %s", planting->bug,
                 violation.message);
}

START_TEST(each_planted_bug_is_caught)
{
    for (size_t i = 0; i < COUNT_OF(plantings); i++)
        check_that_it_is_caught(&plantings[i]);
}
END_TEST

TEST_SUITE(job_planted, without_a_bug_the_same_stories_break_no_rule, each_planted_bug_is_caught);
