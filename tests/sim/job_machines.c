/* The job's processes: what befalls them, and the keeper that starts them again. */
#include "tests/sim/job.h"

#include <inttypes.h>

#define LOOK_US (5 * MS)

static int64_t now_us(const struct machine *machine)
{
    return machine->trial->world->schedule.now_us;
}

static int64_t within(const struct machine *machine, int64_t duration_us)
{
    return now_us(machine) + (int64_t)rng_below(machine->trial->world->rng, (uint64_t)duration_us);
}

struct machine *any_machine(struct trial *trial)
{
    struct machine *chosen = trial->machines;
    uint64_t seen = 0;
    EACH_MACHINE (machine, trial)
        if (machine->process != NULL && rng_one_in(trial->world->rng, ++seen))
            chosen = machine;
    return chosen;
}

static void set_cut_off(struct machine *machine, bool is_cut)
{
    struct world *world = machine->trial->world;
    (is_cut ? world_cut : world_mend_between)(world, machine->seat->host.bit, ALL_NODES);
    machine->mend_at_us = is_cut ? within(machine, 3 * MS * SESSION_MS) : NEVER_US;
}

static void call_for_successor(struct machine *zombie)
{
    struct machine *spare = NULL;
    EACH_MACHINE (machine, zombie->trial) {
        if (machine->is_wanted && !machine->is_frozen)
            return;
        spare = spare == NULL && !machine->is_wanted ? machine : spare;
    }
    if (spare != NULL)
        spare->is_wanted = true;
    else
        zombie->thaw_at_us = now_us(zombie);
}

static void fail_over(struct world *world)
{
    struct sim_node *node = world_one_of(world, 0);
    if (node == NULL || !node_is_running(node))
        return;
    node->next_downtime_us = (int64_t)rng_below(world->rng, 400 * MS);
    node_strike(node, rng_one_in(world->rng, 2) ? END_BY_KILL : END_BY_POWER_CUT);
}

void machine_befall(struct machine *machine, enum fate fate, uint32_t task)
{
    static const char *const words[] = {"is killed",   "is about to be killed",
                                        "is a zombie", "naps",
                                        "is cut off",  "sees a broker die"};
    struct trial *trial = machine->trial;
    struct host *host = &machine->seat->host;
    if (machine->process == NULL || machine->is_frozen || fate == FATE_SPARED)
        return;
    world_note(trial->world, "%s %s", host->name, words[fate]);
    trial->was_harmed = true;
    machine->is_frozen = fate <= FATE_NAPS;
    host->paused = fate == FATE_ZOMBIE || fate == FATE_NAPS;
    if (fate == FATE_KILLED) {
        host->state = HOST_KILLED;
        machine->kill_at_us = now_us(machine);
    } else if (fate == FATE_LINGERS) {
        machine->kill_at_us = within(machine, 10 * MS);
    } else if (fate == FATE_ZOMBIE) {
        machine->awaits_successor = true;
        machine->task = task;
        call_for_successor(machine);
    } else if (fate == FATE_NAPS) {
        machine->thaw_at_us = within(machine, 2 * MS * SESSION_MS);
    } else if (fate == FATE_CUT_OFF) {
        set_cut_off(machine, true);
    } else {
        fail_over(trial->world);
    }
    schedule_after(&trial->world->schedule, &trial->keeper,
                   MIN(machine->kill_at_us - now_us(machine), LOOK_US));
}

/* A rescale may have done away with the zombie's task, and then any will do. */
static void note_succession(struct trial *trial, uint32_t task, enum job_step step)
{
    EACH_MACHINE (zombie, trial) {
        if (zombie->awaits_successor && step == STEP_DEFINING)
            zombie->task = NO_TASK;
        if (!zombie->awaits_successor || step != STEP_COMMITTED ||
            (zombie->task != task && zombie->task != NO_TASK))
            continue;
        zombie->awaits_successor = false;
        zombie->thaw_at_us = within(zombie, rng_one_in(trial->world->rng, 2) ? 700 * MS : MS);
        trial->tally.usurped_zombies++;
    }
}

static bool on_step(void *context, uint32_t task, enum job_step step)
{
    struct machine *machine = context;
    struct trial *trial = machine->trial;
    world_note(trial->world, "%s: task %" PRId32 ": %s", machine->seat->host.name, (int32_t)task,
               job_step_name(step));
    if (machine->is_frozen)
        return false;
    trial->tally.steps[step]++;
    note_succession(trial, task, step);
    if (trial->trap_count > 0 && trial->traps->step == step) {
        enum fate fate = trial->traps->fate;
        trial->traps[0] = trial->traps[1];
        trial->trap_count--;
        machine_befall(machine, fate, task);
    }
    return !machine->is_frozen;
}

static void spoil_files(struct machine *machine)
{
    struct rng *rng = machine->trial->world->rng;
    disk_files files = disk_find(machine->disk, "");
    const struct disk_file *file =
        files.count == 0 ? NULL : &files.items[rng_below(rng, files.count)];
    uint64_t choice = rng_below(rng, 6);
    if (choice == 0)
        disk_wipe(machine->disk);
    else if (choice == 1)
        disk_cut_power(machine->disk);
    else if (choice == 2 && file != NULL && file->size > 0)
        disk_flip_bit(machine->disk, file->path, rng_below(rng, file->size), 0);
    machine->trial->tally.spoiled_files += choice <= 2 && file != NULL;
    disk_files_free(&files);
}

static void clear_away(struct machine *machine)
{
    struct trial *trial = machine->trial;
    struct seat *seat = machine->seat;
    job_on_loop_kill(machine->process);
    sim_loop_run_tasks(seat->loop);
    leat_pipeline_free(machine->pipeline);
    seat->host.state = HOST_UP;
    seat->host.paused = false;
    sim_loop_resume(seat->loop);
    network_review(&trial->world->network);
    machine->process = NULL;
    machine->is_frozen = machine->awaits_successor = machine->was_asked_to_stop = false;
    machine->kill_at_us = machine->thaw_at_us = NEVER_US;
    machine->start_at_us = within(machine, 50 * MS) + 5 * MS;
    if (trial->spoils_files)
        spoil_files(machine);
}

void machine_kill(struct machine *machine)
{
    if (machine->process == NULL)
        return;
    world_note(machine->trial->world, "%s dies", machine->seat->host.name);
    machine->trial->was_harmed = true;
    machine->seat->host.state = HOST_KILLED;
    clear_away(machine);
}

void machine_stop(struct machine *machine)
{
    if (machine->process == NULL)
        return;
    world_note(machine->trial->world, "%s is asked to stop", machine->seat->host.name);
    machine->was_asked_to_stop = true;
    job_on_loop_stop(machine->process);
}

void machine_thaw(struct machine *machine)
{
    if (!machine->is_frozen || machine->kill_at_us != NEVER_US)
        return;
    world_note(machine->trial->world, "%s thaws", machine->seat->host.name);
    machine->is_frozen = machine->awaits_successor = machine->seat->host.paused = false;
    machine->thaw_at_us = NEVER_US;
    sim_loop_resume(machine->seat->loop);
    job_on_loop_thaw(machine->process);
}

/* J7. An edit halts the processes of the other pipeline, and is refused if those left work undone.
 */
static bool is_excused(struct machine *machine)
{
    struct trial *trial = machine->trial;
    leat_status status = machine->outcome.status;
    if (status == LEAT_BUSY && trial->was_edited) {
        trial->plan.is_edited = !machine->plan.is_edited;
        trial->tally.refused_edits++;
        return true;
    }
    if (status == LEAT_OK)
        return trial->plan.bounded_events > 0;
    if (status == LEAT_FENCED)
        return trial->was_edited && strstr(machine->outcome.message, "another pipeline") != NULL;
    return (status == LEAT_STOPPED && (machine->was_asked_to_stop || trial->was_edited)) ||
           (status == LEAT_TIMEOUT && machine->was_asked_to_stop && trial->was_harmed);
}

static void note_ending(struct machine *machine)
{
    leat_error outcome = {0};
    if (job_on_loop_outcome(machine->process, &outcome) == LEAT_AGAIN)
        return;
    struct world *world = machine->trial->world;
    world_note(world, "%s has ended: %s", machine->seat->host.name, outcome.message);
    machine->outcome = outcome;
    machine->is_wanted &= outcome.status != LEAT_OK;
    if (!is_excused(machine))
        history_fail(&world->history, "J7: %s", outcome.message);
    clear_away(machine);
}

static void start(struct machine *machine)
{
    struct trial *trial = machine->trial;
    struct job_plan *plan = &machine->plan;
    *plan = trial->plan;
    plan->job.client = &plan->client;
    plan->client.on_log = seat_log;
    plan->client.log_debug = trial->world->verbosity > 1;
    plan->client.context = machine->seat;
    machine->pipeline = pipeline_for(machine);
    world_note(trial->world, "%s starts, with parallelism %" PRId32 "%s", machine->seat->host.name,
               plan->job.parallelism, plan->is_edited ? " and the edit" : "");
    leat_error err;
    if (job_on_loop_start(machine->seat->loop, plan->job.no_local_files ? NULL : &machine->disk->fs,
                          machine->pipeline, &plan->job, &(struct job_watch){on_step, machine},
                          &machine->process, &err) != LEAT_OK)
        assert_failed(__FILE__, __LINE__, err.message);
}

static void keep(struct action *keeper)
{
    struct trial *trial = CONTAINER_OF(keeper, struct trial, keeper);
    schedule_after(&trial->world->schedule, keeper, LOOK_US);
    EACH_MACHINE (machine, trial) {
        if (now_us(machine) >= machine->mend_at_us)
            set_cut_off(machine, false);
        if (now_us(machine) >= machine->kill_at_us)
            machine_kill(machine);
        if (now_us(machine) >= machine->thaw_at_us)
            machine_thaw(machine);
        if (machine->awaits_successor)
            call_for_successor(machine);
        if (machine->process != NULL && !machine->is_frozen)
            note_ending(machine);
        if (machine->process == NULL && machine->is_wanted &&
            now_us(machine) >= machine->start_at_us)
            start(machine);
    }
}

void machines_open(struct trial *trial)
{
    struct world *world = trial->world;
    for (size_t i = 0; i < MACHINES; i++)
        trial->machines[i] = (struct machine){.trial = trial,
                                              .seat = &world->traders[i].producer.seat,
                                              .disk = disk_new(rng_next(world->rng)),
                                              .is_wanted = i < trial->plan.machines,
                                              .kill_at_us = NEVER_US,
                                              .thaw_at_us = NEVER_US,
                                              .mend_at_us = NEVER_US};
    trial->keeper.run = keep;
    schedule_after(&world->schedule, &trial->keeper, 0);
}

void machines_close(struct trial *trial)
{
    schedule_cancel(&trial->world->schedule, &trial->keeper);
    EACH_MACHINE (machine, trial) {
        machine_kill(machine);
        disk_free(machine->disk);
    }
}
