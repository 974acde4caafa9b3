/* Jobs in particular situations. */
#include "tests/sim/job.h"

START_TEST(a_job_that_is_left_alone_gives_every_result_once_under_any_guarantee)
{
    for (struct runs runs = runs_of("job_stories", "1", 6); runs_next(&runs);) {
        struct trial *trial = trial_begin(
            runs.world, (struct job_plan){.job = {.parallelism = 1 + (int32_t)(runs.turn % 2),
                                                  .guarantee = (leat_guarantee)(runs.turn % 3)}});
        trial->model.guarantee = LEAT_EXACTLY_ONCE;
        trial_await(trial, STEP_TRIMMING, 4);
        trial_judge(trial);
        EXPECT(runs.world, trial->tally.steps[STEP_DROPPED] == 0);
        trial_free(trial);
    }
}
END_TEST

static void check_guarantee(leat_guarantee guarantee, enum job_step step)
{
    size_t repeated = 0;
    size_t missing = 0;
    struct runs runs = runs_of("job_stories", "1", 2);
    while (runs_next(&runs)) {
        struct trial *trial = trial_begin(
            runs.world, (struct job_plan){.job = {.parallelism = 1 + (int32_t)(runs.turn % 2),
                                                  .guarantee = guarantee}});
        for (size_t i = 0; i < (runs.turn % 2 == 0 ? 8 : 3); i++) {
            trial_await_progress(trial);
            trial_spring(trial, &(struct trap){step, FATE_KILLED}, 1);
        }
        trial_judge(trial);
        for (size_t id = 0; id < trial->model.events.count; id++) {
            const struct job_event *event = &trial->model.events.items[id];
            repeated += event->deeds[0] > 1;
            missing += event->flaw == FLAW_NONE && event->deeds[0] == 0;
        }
        trial_free(trial);
    }
    EXPECT_OVER_ALL(runs, (guarantee == LEAT_AT_LEAST_ONCE ? repeated : missing) > 0);
}

START_TEST(at_least_once_a_kill_before_the_commit_repeats_results_and_loses_none)
{
    check_guarantee(LEAT_AT_LEAST_ONCE, STEP_ENTRY_SENT);
}
END_TEST

START_TEST(at_most_once_a_kill_after_the_commit_loses_results_and_repeats_none)
{
    check_guarantee(LEAT_AT_MOST_ONCE, STEP_COMMITTED);
}
END_TEST

/* Leaves the job with a timer to fire, and nothing else to do. */
static void pause_input(struct trial *trial)
{
    struct job_model *model = &trial->model;
    trial_await_progress(trial);
    trial->feeder.draws = false;
    size_t id;
    do {
        model_draw_event(model, trial->world->rng);
        id = model->events.count - 1;
    } while (id % ALARM_EVERY != 0 || model->events.items[id].flaw != FLAW_NONE);
    WORLD_AWAIT(trial->world, model->events.items[id].stored->number != 0);
}

START_TEST(an_edit_after_a_crash_does_not_fire_a_timer_again)
{
    uint64_t refused = 0;
    struct runs runs = runs_of("job_stories", "1", 2);
    while (runs_next(&runs)) {
        struct trial *trial = trial_begin(
            runs.world, (struct job_plan){.job = {.snapshot_interval_ms = 60}, .store_only = true});
        for (size_t i = 0; i < 2; i++) {
            pause_input(trial);
            world_run_for(runs.world, 90 * MS); /* Its snapshot has all the input. */
            trial->plan.is_edited = !trial->plan.is_edited;
            trial->was_edited = true;
            trial_spring(trial, &(struct trap){STEP_APPLIED, FATE_KILLED}, 1);
            trial->feeder.draws = true;
        }
        trial_judge(trial);
        refused += trial->tally.refused_edits;
        trial_free(trial);
    }
    EXPECT_OVER_ALL(runs, refused > 0);
}
END_TEST

/* What it was about to read has been trimmed, which is no damage. */
START_TEST(a_zombie_that_wakes_in_the_middle_of_its_recovery_gives_way)
{
    static const enum job_step steps[] = {STEP_SURVEYED, STEP_LOADED};
    for (struct runs runs = runs_of("job_stories", "1", 2); runs_next(&runs);) {
        struct trial *trial = trial_begin(
            runs.world, (struct job_plan){.job = {.parallelism = 1 + (int32_t)(runs.turn % 2),
                                                  .keep_ms = 1,
                                                  .no_local_files = true}});
        struct machine *zombie = trial->machines;
        trial_await_progress(trial);
        trial_spring(
            trial, (struct trap[]){{STEP_FENCED, FATE_SPARED}, {steps[runs.turn % 2], FATE_ZOMBIE}},
            2);
        WORLD_AWAIT(runs.world, !zombie->awaits_successor);
        zombie->thaw_at_us = NEVER_US;
        trial_await(trial, STEP_TRIMMING, 40);
        machine_thaw(zombie);
        trial_await_progress(trial);
        trial_judge(trial);
        trial_free(trial);
    }
}
END_TEST

/* The new process's join waits for the old one's session to end, and the broker never answers it.
 */
START_TEST(a_join_that_a_power_cut_has_swallowed_is_made_again)
{
    for (struct runs runs = runs_of("job_stories", "1", 2); runs_next(&runs);) {
        struct trial *trial = trial_begin(
            runs.world, (struct job_plan){.job = {.no_local_files = true}, .machines = 1});
        trial_await_progress(trial);
        machine_befall(&trial->machines[0], FATE_KILLED, NO_TASK);
        world_run_for(runs.world, 200 * MS);
        trial->was_harmed = true;
        world_end_all(runs.world, END_BY_POWER_CUT);
        trial_judge(trial);
        trial_free(trial);
    }
}
END_TEST

TEST_SUITE(job_stories, a_join_that_a_power_cut_has_swallowed_is_made_again,
           a_job_that_is_left_alone_gives_every_result_once_under_any_guarantee,
           at_least_once_a_kill_before_the_commit_repeats_results_and_loses_none,
           at_most_once_a_kill_after_the_commit_loses_results_and_repeats_none,
           an_edit_after_a_crash_does_not_fire_a_timer_again,
           a_zombie_that_wakes_in_the_middle_of_its_recovery_gives_way);
