/* Builds the world, turns it, and looks after the broker between steps. */
#include "tests/sim/world.h"

#include <stdio.h>
#include <stdlib.h>

/* The most that one step lets pass when nothing is due, so that waiting calls see their deadlines.
 */
#define IDLE_STEP_US (10 * MS)

static const char *const seat_names[] = {"10.0.1.0", "10.0.1.1", "10.0.1.2", "10.0.1.3",
                                         "10.0.1.4", "10.0.1.5", "10.0.1.6"};
_Static_assert(COUNT_OF(seat_names) == 1 + MAX_PRODUCERS + MAX_CONSUMERS, "a name for each seat");

static struct seat *seat_at(struct world *world, size_t number)
{
    if (number < MAX_PRODUCERS)
        return &world->producers[number].seat;
    number -= MAX_PRODUCERS;
    return number < MAX_CONSUMERS ? &world->consumers[number].seat : &world->admin;
}

void world_note(const struct world *world, const char *format, ...)
{
    if (!world->verbose || !world_is_sound(world))
        return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%12.6f ", (double)world->schedule.now_us / 1e6);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

static void on_disk_crash(void *context)
{
    struct world *world = context;
    world->tally.crashes_inside_an_operation++;
    world->tally.crashes_in_recovery += !world->node.ready;
    node_strike(&world->node, world->crash_ending);
}

static void set_small_sizes(struct sim_node *node)
{
    static const char *const settings[][2] = {
        {"auto.create.topics.enable", "false"},
        {"group.initial.rebalance.delay.ms", "0"},
        {"log.checkpoint.interval.ms", "5000"},
        {"log.cleaner.backoff.ms", "1000"},
        {"log.journal.bypass.bytes", "16384"},
        {"log.journal.bytes", "262144"},
        {"log.max.open.files", "64"},
        {"log.reserve.bytes", "262144"},
        {"log.retention.check.interval.ms", "1000"},
        {"log.scrub.bytes.per.second", "0"},
        {"log.scrub.interval.ms", "2000"},
        {"offsets.topic.num.partitions", "2"},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        node_set(node, settings[i][0], "%s", settings[i][1]);
}

struct world *world_new(uint64_t seed)
{
    struct world *world = NEW(struct world);
    schedule_init(&world->schedule, seed);
    world->rng = &world->schedule.rng;
    world->history.schedule = &world->schedule;
    world->history.first_pass_of_run = 1;
    world->crash_ending = END_BY_POWER_CUT;
    network_init(&world->network, &world->schedule);
    node_init(&world->node, &world->network, BROKER_HOST, disk_new(rng_next(world->rng)));
    set_small_sizes(&world->node);
    world->node.disk->faults = (struct disk_faults){.context = world, .crashed = on_disk_crash};
    world->verbose = world->node.verbose = secure_getenv("LEAT_SIM_VERBOSE") != NULL;
    world->node.disk->logger = world->verbose ? &world->node.logger : NULL;
    for (size_t i = 0; i < COUNT_OF(seat_names); i++) {
        struct seat *seat = seat_at(world, i);
        *seat = (struct seat){.world = world, .host = {&world->network, seat_names[i], HOST_UP, 0}};
        seat->loop = sim_loop_new(&seat->host, 10);
    }
    for (size_t i = 0; i < MAX_PRODUCERS; i++) {
        world->producers[i].sender.seat = i;
        world->producers[i].habits = (struct producer_habits){
            .max_burst = 4, .max_value_bytes = 2000, .max_pause_us = 20 * MS};
    }
    seat_open_admin(&world->admin);
    return world;
}

static void count_broker_run(struct world *world)
{
    struct tally *tally = &world->tally;
    if (world->node.broker == NULL)
        return;
    struct store_statistics store = node_statistics(&world->node);
    tally->checkpoints += store.checkpoints;
    tally->replayed_entries += store.replayed_entries;
    tally->bypassed_batches += store.bypassed_batches;
    tally->rebuilt_indexes += store.rebuilt_indexes;
}

/* The broker may give up only if its disk has given it cause. */
static void check_excuse(struct world *world, const char *what, const leat_error *cause)
{
    const struct disk *disk = world->node.disk;
    world_note(world, "the broker %s: %s", what, cause->message);
    if (cause->status == LEAT_NO_SPACE && world->reserve_is_scant)
        return;
    if (world->node.host.state == HOST_UP && !world->disk_has_failed &&
        disk->counts.failed_syncs == world->failed_syncs_seen)
        history_fail(&world->history, "the broker %s: %s", what, cause->message);
}

void world_end_broker(struct world *world, enum ending how)
{
    struct sim_node *node = &world->node;
    leat_error err;
    if (node->disk_workers == NULL)
        return;
    node_strike(node, how);
    count_broker_run(world);
    bool flushed = node_end(node, &err) == LEAT_OK;
    if (!flushed)
        check_excuse(world, "could not stop cleanly", &err);
    enum host_state state = node->host.state;
    world_note(world, "the broker %s",
               state == HOST_UP       ? "stopped"
               : state == HOST_KILLED ? "was killed"
                                      : "lost its power");
    world->tally.clean_stops += state == HOST_UP;
    world->tally.kills += state == HOST_KILLED;
    world->tally.power_cuts += state == HOST_POWERLESS;
    world->disk_has_failed |= node->disk->counts.failed_syncs != world->failed_syncs_seen;
    bool cache_lost = state == HOST_POWERLESS || world->disk_has_failed;
    history_broker_ended(&world->history, cache_lost                    ? CACHE_LOST
                                          : flushed && state == HOST_UP ? CACHE_SYNCED
                                                                        : CACHE_KEPT);
    world->failed_syncs_seen = node->disk->counts.failed_syncs;
    world->disk_has_failed = false;
    world->must_end_by_us = world->exit_at_us = 0;
    world->start_at_us = world->schedule.now_us + schedule_draw_delay(&world->schedule, 30 * MS);
}

static void start_broker(struct world *world)
{
    struct sim_node *node = &world->node;
    leat_error err;
    if (world->recovery_crash_at != 0 && node->host.state != HOST_UP) {
        node->disk->faults.crash_at = node->disk->counts.operations + world->recovery_crash_at;
        world->recovery_crash_at = 0;
    }
    world_note(world, "the broker starts");
    if (node_start(node, &err) != LEAT_OK) {
        check_excuse(world, "could not start", &err);
        world_end_broker(world, END_BY_KILL);
    }
}

/* A real process runs on for a moment after it has decided to end, and must do no harm then. */
static void watch_for_failure(struct world *world)
{
    struct sim_node *node = &world->node;
    int64_t now_us = world->schedule.now_us;
    if (node->disk->counts.failed_syncs != world->failed_syncs_seen && world->must_end_by_us == 0)
        world->must_end_by_us = now_us + 5 * SECONDS;
    if (node->failure.status != LEAT_OK && world->exit_at_us == 0) {
        check_excuse(world, "gave up", &node->failure);
        world->exit_at_us = now_us + schedule_draw_delay(&world->schedule, 10 * MS);
    }
    if (world->exit_at_us != 0 && now_us >= world->exit_at_us)
        world_end_broker(world, END_BY_KILL);
    else if (world->must_end_by_us != 0 && now_us > world->must_end_by_us)
        history_fail(&world->history, "the broker ran on after a failed sync");
}

void world_step(struct world *world)
{
    struct sim_node *node = &world->node;
    struct schedule *schedule = &world->schedule;
    if (node->broker == NULL && !world->keep_down && schedule->now_us >= world->start_at_us &&
        world_is_sound(world))
        start_broker(world);
    else if (!schedule_step(schedule, schedule->now_us + IDLE_STEP_US))
        schedule->now_us += IDLE_STEP_US;
    if (node->broker != NULL && node->host.state != HOST_UP)
        world_end_broker(world, END_BY_KILL);
    if (node->broker != NULL)
        watch_for_failure(world);
}

void world_run_for(struct world *world, int64_t duration_us)
{
    int64_t until_us = world->schedule.now_us + duration_us;
    while (world->schedule.now_us < until_us && world_is_sound(world))
        world_step(world);
}

bool world_keep_waiting(struct world *world, int64_t since_us, const char *condition)
{
    if (world->schedule.now_us - since_us > PATIENCE_US)
        history_fail(&world->history, "waited in vain for %s", condition);
    return world_is_sound(world);
}

void world_await_broker(struct world *world)
{
    world->keep_down = false;
    WORLD_AWAIT (world, world->node.ready)
        ;
}

static void complete_tally(struct world *world)
{
    struct tally *tally = &world->tally;
    const struct disk_counts *disk = &world->node.disk->counts;
    tally->failed_syncs = disk->failed_syncs;
    tally->lost_blocks = disk->lost_blocks;
    tally->torn_blocks = disk->torn_blocks;
    tally->lost_sizes = disk->lost_sizes;
    tally->lost_names = disk->lost_names;
    tally->refused_for_space = disk->refused_for_space;
    tally->cold_reads = disk->cold_reads;
    tally->resets = world->network.counts.resets;
    tally->refused_connections = world->network.counts.refusals;
    tally->full_socket_buffers = world->network.counts.full_buffers;
    tally->acknowledged_records = world->history.acknowledged;
    tally->acknowledged_commits = world->history.acknowledged_commits;
    tally->compacted_records = world->history.compacted_away;
    tally->removed_tombstones = world->history.tombstones_gone;
    tally->expiries = world->history.expiries;
}

void world_finish(struct world *world)
{
    count_broker_run(world);
    complete_tally(world);
    struct tally tally = world->tally;
    world->keep_down = true;
    world_end_broker(world, END_BY_KILL);
    world->tally = tally;
    for (size_t i = 0; i < COUNT_OF(seat_names); i++)
        seat_close(seat_at(world, i), 0);
    connection_close(world->probe);
    for (int64_t since_us = world->schedule.now_us; world->closing_clients > 0; world_step(world))
        ASSERT(world->schedule.now_us - since_us < PATIENCE_US);
    for (size_t i = 0; i < COUNT_OF(seat_names); i++)
        sim_loop_free(seat_at(world, i)->loop);
    if (world->history.pending > 0)
        history_fail(&world->history, "%zu records never got a report", world->history.pending);
}

void world_free(struct world *world)
{
    node_free(&world->node);
    disk_free(world->node.disk);
    network_free(&world->network);
    history_free(&world->history);
    buffer_free(&world->probe_reply);
    schedule_free(&world->schedule);
    free(world);
}

void tally_add(struct tally *sum, const struct tally *more)
{
#define TALLY(name) sum->name += more->name;
#include "tests/sim/tallies.def"
#undef TALLY
}
