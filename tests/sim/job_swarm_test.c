/* Each seed draws a job, its processes and a run of faults. LEAT_ROUNDS makes more of them. */
#include "tests/sim/job.h"

#define RUNS 6
#define ONE_OF(rng, ...) \
    ((const int64_t[]){  \
        __VA_ARGS__})[rng_below(rng, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))]

static struct job_plan draw_plan(struct rng *rng)
{
    struct job_plan plan = {0};
    leat_job *job = &plan.job;
    job->parallelism = (int32_t)ONE_OF(rng, 1, 1, 2, 2, 3);
    job->threads = (int32_t)ONE_OF(rng, 1, 3);
    job->guarantee = (leat_guarantee)ONE_OF(rng, 0, 0, 0, 0, LEAT_AT_LEAST_ONCE, LEAT_AT_MOST_ONCE);
    job->epoch_ms = ONE_OF(rng, 10, 50, 100);
    job->no_replay = rng_one_in(rng, 5);
    job->no_local_files = rng_one_in(rng, 4);
    job->replay_budget_ms = ONE_OF(rng, 0, 1);
    job->snapshot_interval_ms = ONE_OF(rng, 30, 150, 1000, 30000);
    job->keep_ms = ONE_OF(rng, 1, 400, 2000);
    job->cut_interval_ms = ONE_OF(rng, 0, 700);
    job->max_backlog_bytes = ONE_OF(rng, 0, 0, 500);
    plan.client.classic_transactions = rng_one_in(rng, 3);
    plan.machines = 1 + rng_below(rng, MACHINES);
    plan.is_impure = rng_one_in(rng, 8);
    plan.is_heavy = rng_one_in(rng, 12);
    plan.idle_ms = job->guarantee == LEAT_EXACTLY_ONCE ? ONE_OF(rng, 0, 0, 0, 100) : 0;
    plan.store_only = rng_one_in(rng, 8);
    plan.bounded_events = rng_one_in(rng, 8) ? 100 : 0;
    return plan;
}

static void trouble_brokers(struct world *world)
{
    struct rng *rng = world->rng;
    struct sim_node *node = world_one_of(world, 0);
    int64_t duration_us = (int64_t)rng_below(rng, 2 * SECONDS);
    uint64_t choice = rng_below(rng, 5);
    if (choice == 0) {
        world_end_all(world, END_BY_POWER_CUT);
    } else if (node == NULL || !node_is_running(node)) {
        return;
    } else if (choice == 1) {
        node_stop(node);
    } else if (choice == 2) {
        node_pause(node, true);
        world_run_for(world, duration_us);
        node_pause(node, false);
    } else if (choice == 3) {
        world_isolate(node);
        world_run_for(world, duration_us);
        world_mend_between(world, ALL_NODES, ALL_NODES);
    } else {
        world->network.faults.reset_odds = 40;
        world_run_for(world, duration_us / 4);
        world->network.faults.reset_odds = 0;
    }
}

static void change_the_crew(struct trial *trial)
{
    struct machine *machine = &trial->machines[1 + rng_below(trial->world->rng, MACHINES - 1)];
    machine->is_wanted = !machine->is_wanted;
    if (!machine->is_wanted)
        (rng_one_in(trial->world->rng, 2) ? machine_stop : machine_kill)(machine);
}

static void strike(struct trial *trial)
{
    struct rng *rng = trial->world->rng;
    uint64_t choice = rng_below(rng, 12);
    if (choice < 4) {
        for (trial->trap_count = 0; trial->trap_count < 2; trial->trap_count++) {
            struct trap *trap = &trial->traps[trial->trap_count];
            trap->step = (enum job_step)rng_below(rng, STEP_COUNT);
            trap->fate = (enum fate)rng_below(rng, FATE_COUNT);
        }
    } else if (choice < 6) {
        enum fate fate = (enum fate)rng_below(rng, FATE_COUNT);
        machine_befall(any_machine(trial), fate, NO_TASK);
    } else if (choice == 6) {
        trial_rescale(trial, 1 + (int32_t)rng_below(rng, 3));
    } else if (choice == 7) {
        trial_edit(trial);
    } else if (choice == 8) {
        machine_stop(any_machine(trial));
    } else if (choice == 9) {
        change_the_crew(trial);
    } else {
        trial->was_harmed = true;
        trouble_brokers(trial->world);
    }
}

START_TEST(no_run_of_faults_changes_a_result)
{
    for (struct runs runs = runs_of("job_swarm", "13", test_rounds(RUNS) / 2); runs_next(&runs);) {
        struct world *world = runs.world;
        struct rng *rng = world->rng;
        world->network.faults.usual_delay_us = ONE_OF(rng, 100, 100, 2000);
        world->network.faults.split_odds = (uint64_t)ONE_OF(rng, 0, 10);
        struct trial *trial = trial_begin(world, draw_plan(rng));
        trial->spoils_files = true;
        EACH_MACHINE (machine, trial)
            machine->seat->host.wall_skew_ms = ONE_OF(rng, 0, 0, -40, 300);
        for (uint64_t left = 4 + rng_below(rng, 12); left > 0; left--) {
            strike(trial);
            uint64_t longest_us = (uint64_t)ONE_OF(rng, 20 * MS, 400 * MS, 1000 * MS);
            world_run_for(world, (int64_t)rng_below(rng, longest_us));
        }
        if (rng_one_in(rng, 2))
            trial_lose_machines(trial);
        trial_judge(trial);
        trial_free(trial);
    }
}
END_TEST

TEST_SUITE(job_swarm, no_run_of_faults_changes_a_result);
