/* The course of a trial. */
#include "tests/sim/job.h"

#include <stdlib.h>

/* Less than a transaction's timeout, so that waiting for one counts as a stall. */
#define STALL_US (20 * SECONDS)
/* Of the events, so that a result's timestamp is its own time and not the clock's. */
#define AGE_MS 3600000

static void set_unless_given(int64_t *value, int64_t usual)
{
    *value = *value == 0 ? usual : *value;
}

static void fill_in(struct job_plan *plan)
{
    leat_job *job = &plan->job;
    job->size = sizeof *job;
    job->name = "trial";
    job->brokers = EVERY_BROKER;
    job->parallelism = MAX(job->parallelism, 1);
    set_unless_given(&job->epoch_ms, 50);
    set_unless_given(&job->snapshot_interval_ms, 150);
    set_unless_given(&job->keep_ms, 400);
    set_unless_given(&job->session_timeout_ms, SESSION_MS);
    set_unless_given(&job->stop_timeout_ms, 3000);
    plan->client.size = sizeof plan->client;
    plan->client.request_timeout_ms = REQUEST_TIMEOUT_MS;
    plan->client.connect_timeout_ms = REQUEST_TIMEOUT_MS;
    plan->client.connect_later = true;
    plan->machines = MAX(plan->machines, 1);
}

struct trial *trial_begin(struct world *world, struct job_plan plan)
{
    struct trial *trial = NEW(struct trial);
    fill_in(&plan);
    trial->world = world;
    trial->plan = plan;
    trial->model = (struct job_model){.history = &world->history,
                                      .guarantee = plan.job.guarantee,
                                      .has_topics = !plan.store_only,
                                      .idles = plan.idle_ms > 0,
                                      .now_ms = clock_wall_ms(&world->schedule.clock) - AGE_MS};
    taps_follow(trial);
    world_set_number(world, "group.min.session.timeout.ms", SESSION_MS);
    EACH_NODE (node, world)
        node_await(node);
    trial_open_clients(trial);
    trial->feeder.draws = plan.bounded_events == 0;
    while (trial->model.events.count < plan.bounded_events)
        model_draw_event(&trial->model, world->rng);
    if (plan.bounded_events > 0) {
        trial->model.closed_ms = INT64_MAX;
        WORLD_POLL(world, trial->feeder.committed == plan.bounded_events);
        world_run_for(world, 500 * MS); /* For the markers. */
    }
    machines_open(trial);
    return trial;
}

void trial_free(struct trial *trial)
{
    machines_close(trial);
    trial_close_clients(trial);
    EACH_NODE (node, trial->world)
        node_pause(node, true); /* What follows then costs next to nothing. */
    /* A client may take a second to close, and is then freed on its loop. */
    schedule_run_for(&trial->world->schedule, 1100 * MS);
    taps_follow(NULL);
    model_free(&trial->model);
    free(trial->manifests.items);
    free(trial);
}

/* J8 */
static bool keep_waiting(struct trial *trial, int64_t since_us, const char *what)
{
    struct world *world = trial->world;
    if (world->schedule.now_us - since_us > STALL_US)
        history_fail(&world->history, "J8: waited in vain for %s", what);
    return world_is_sound(world);
}

#define TRIAL_AWAIT(trial, condition, what)                    \
    for (int64_t since_us = (trial)->world->schedule.now_us;   \
         !(condition) && keep_waiting(trial, since_us, what);) \
    world_run_for((trial)->world, 5 * MS)

void trial_await(struct trial *trial, enum job_step step, uint64_t times)
{
    uint64_t goal = trial->tally.steps[step] + times;
    TRIAL_AWAIT(trial, trial->tally.steps[step] >= goal, job_step_name(step));
}

static bool is_any_frozen(const struct trial *trial)
{
    for (size_t i = 0; i < MACHINES; i++)
        if (trial->machines[i].is_frozen)
            return true;
    return false;
}

static bool has_stored_from(const struct trial *trial, size_t first)
{
    for (size_t id = first; id < trial->model.events.count; id++)
        if (trial->model.events.items[id].stored->number != 0)
            return true;
    return false;
}

void trial_await_progress(struct trial *trial)
{
    TRIAL_AWAIT(trial, !is_any_frozen(trial), "a zombie's successor");
    size_t first = trial->model.events.count;
    TRIAL_AWAIT(trial, has_stored_from(trial, first), "the job to go on");
}

void trial_rescale(struct trial *trial, int32_t parallelism)
{
    trial->plan.job.parallelism = parallelism;
    (rng_one_in(trial->world->rng, 2) ? machine_stop : machine_kill)(any_machine(trial));
}

void trial_edit(struct trial *trial)
{
    trial->plan.is_edited = !trial->plan.is_edited;
    trial->was_edited = true;
    machine_stop(any_machine(trial));
}

void trial_lose_machines(struct trial *trial)
{
    EACH_MACHINE (machine, trial) {
        machine_kill(machine);
        disk_wipe(machine->disk);
    }
}

/* Does what leads to a step that a job does not take when it is left alone. */
static void provoke(struct trial *trial, enum job_step step)
{
    int32_t parallelism = trial->plan.job.parallelism;
    if (step == STEP_SEALED)
        trial_edit(trial);
    else if (step == STEP_DEFINING || step == STEP_ROUND_TOLD)
        trial_rescale(trial, parallelism == 2 ? 1 : 2);
    else if (step == STEP_DROPPED)
        machine_befall(any_machine(trial), FATE_ZOMBIE, NO_TASK);
    else if (step <= STEP_RECOVERED)
        machine_kill(any_machine(trial));
}

void trial_spring(struct trial *trial, const struct trap *traps, size_t count)
{
    struct world *world = trial->world;
    ASSERT(count <= COUNT_OF(trial->traps));
    memcpy(trial->traps, traps, count * sizeof *traps);
    trial->trap_count = count;
    int64_t provoke_at_us = world->schedule.now_us;
    for (int64_t since_us = provoke_at_us;
         trial->trap_count > 0 && keep_waiting(trial, since_us, job_step_name(trial->traps->step));
         world_run_for(world, 5 * MS)) {
        if (world->schedule.now_us < provoke_at_us || is_any_frozen(trial))
            continue;
        provoke(trial, trial->traps->step);
        provoke_at_us =
            world->schedule.now_us + 800 * MS + (int64_t)rng_below(world->rng, 200 * MS);
    }
}

static bool is_any_running(const struct trial *trial)
{
    for (size_t i = 0; i < MACHINES; i++)
        if (trial->machines[i].process != NULL || trial->machines[i].is_wanted)
            return true;
    return false;
}

void trial_judge(struct trial *trial)
{
    struct world *world = trial->world;
    bool is_bounded = trial->plan.bounded_events > 0;
    world_note(world, "the faults end");
    trial->trap_count = 0;
    trial->feeder.draws = false;
    world_mend(world);
    EACH_MACHINE (machine, trial)
        machine_thaw(machine);
    if (!is_bounded)
        model_close(&trial->model);
    leat_error lack;
    TRIAL_AWAIT(trial, model_is_complete(&trial->model, !trial->was_harmed, &lack), lack.message);
    for (size_t i = 0; i < MACHINES && !is_bounded; i++) {
        trial->machines[i].is_wanted = false;
        machine_stop(&trial->machines[i]);
    }
    TRIAL_AWAIT(trial, !is_any_running(trial), "the processes to end");
    trial_read_to_end(trial);
    model_audit(&trial->model);
}
