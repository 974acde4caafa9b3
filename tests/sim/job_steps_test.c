/* A job that meets a fate at each of its steps in turn, and again while it recovers from that. */
#include "tests/sim/job.h"

static const struct job_plan plans[] = {
    {.job = {.parallelism = 1}},
    {.job = {.parallelism = 2}, .machines = 2},
    {.job = {.parallelism = 1, .no_replay = true}},
    {.job = {.parallelism = 2}, .is_impure = true},
};

/* With no replay, there is no such step. */
static bool is_taken(const struct job_plan *plan, enum job_step step)
{
    return step != STEP_REPLAYED || !(plan->job.no_replay || plan->is_impure);
}

static enum job_step draw_recovery_step(const struct trial *trial)
{
    enum job_step step;
    do
        step = (enum job_step)(STEP_FENCING +
                               rng_below(trial->world->rng, STEP_RECOVERED + 1 - STEP_FENCING));
    while (!is_taken(&trial->plan, step));
    return step;
}

/* A run takes a quarter of the steps, so that a failure has a short story. */
#define PARTS 4

/* Unless the run is a long one, it takes only the first `plan_count` plans. */
static void strike_each_step(const char *suite, const char *sizes, enum fate fate,
                             size_t plan_count)
{
    plan_count = MIN(test_rounds(plan_count), COUNT_OF(plans));
    for (struct runs runs = runs_of(suite, sizes, plan_count * PARTS); runs_next(&runs);) {
        struct world *world = runs.world;
        const struct job_plan *plan = &plans[runs.turn / PARTS % COUNT_OF(plans)];
        struct trial *trial = trial_begin(world, *plan);
        trial->spoils_files = true;
        for (enum job_step step = runs.turn % PARTS; step < STEP_COUNT; step += PARTS) {
            if (!is_taken(plan, step))
                continue;
            uint64_t usurped = trial->tally.usurped_zombies;
            struct trap traps[] = {{step, fate}, {draw_recovery_step(trial), FATE_KILLED}};
            trial_spring(trial, traps, fate == FATE_KILLED ? 2 : 1);
            trial_await_progress(trial);
            EXPECT(world, fate != FATE_ZOMBIE || trial->tally.usurped_zombies > usurped);
            if (trial->plan.job.parallelism != plan->job.parallelism) {
                trial_rescale(trial, plan->job.parallelism);
                trial_await_progress(trial);
            }
        }
        trial_lose_machines(trial);
        trial_judge(trial);
        EXPECT(world, trial->tally.checked_trims > 0);
        trial_free(trial);
    }
}

START_TEST(a_kill_at_any_step_and_another_in_the_recovery_change_no_result)
{
    strike_each_step("job_kills", "1", FATE_KILLED, 3);
}
END_TEST

START_TEST(a_zombie_from_any_step_changes_no_result)
{
    strike_each_step("job_zombies", "1", FATE_ZOMBIE, 2);
}
END_TEST

START_TEST(a_failover_at_any_step_changes_no_result)
{
    strike_each_step("job_failovers", "3", FATE_FAILOVER, 2);
}
END_TEST

TEST_SUITE(job_kills, a_kill_at_any_step_and_another_in_the_recovery_change_no_result);
TEST_SUITE(job_zombies, a_zombie_from_any_step_changes_no_result);
TEST_SUITE(job_failovers, a_failover_at_any_step_changes_no_result);
