/* Does for the broker what `leat serve` does, and what the kernel does when it dies. */
#include "tests/sim/node.h"

#include "tests/sim/workers.h"
#include "tests/sim/world.h"

#define READ_THREADS 2

static const char *const host_names[MAX_NODES] = {"10.0.0.1", "10.0.0.2", "10.0.0.3",
                                                  "10.0.0.4", "10.0.0.5", "10.0.0.6"};

static void write_log(void *context, leat_log_level level, const char *line)
{
    struct sim_node *node = context;
    /* What a dead process has to say about its dead disk is of no interest. */
    if (node->host.state != HOST_UP)
        return;
    if (level <= LEAT_LOG_WARNING)
        buffer_format(&node->log, "%s\n", line);
    world_note(node->world, "node %d: %s", node->id, line);
}

void node_init(struct sim_node *node, struct world *world, size_t number, struct disk *disk)
{
    *node = (struct sim_node){
        .world = world,
        .number = number,
        .id = (int32_t)number + 1,
        .host = {.network = &world->network, .name = host_names[number], .bit = 1U << number},
        .disk = disk,
        .logger = {write_log, node, world->verbosity > 0 ? LEAT_LOG_DEBUG : LEAT_LOG_WARNING},
        .loop_count = 1,
        .usual_step_us = 10,
        .usual_disk_us = 500,
        .crash_ending = END_BY_POWER_CUT,
    };
    settings_init(&node->settings);
    node_set(node, "listeners", "%s:%d", node->host.name, NODE_PORT);
    node_set(node, "node.id", "%d", node->id);
}

void node_free(struct sim_node *node)
{
    ASSERT(node->disk_workers == NULL);
    schedule_cancel(&node->world->schedule, &node->keeper);
    settings_free(&node->settings);
    buffer_free(&node->log);
}

void node_set(struct sim_node *node, const char *name, const char *format, ...)
{
    struct buffer value = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&value, format, arguments);
    va_end(arguments);
    leat_error err;
    if (settings_set(&node->settings, name, (char *)value.data, &node->logger, &err) != LEAT_OK)
        assert_failed(__FILE__, __LINE__, err.message);
    buffer_free(&value);
}

void node_rejoin(struct sim_node *node, const struct sim_node *through)
{
    node_set(node, "peers", "%s", "");
    node_set(node, "join", "%s:%d", through->host.name, NODE_PEER_PORT);
}

static void on_ready(void *context)
{
    ((struct sim_node *)context)->ready = true;
}

/* A real process runs on for a moment after it has decided to end, and must do no harm then. */
static void on_failed(void *context, const leat_error *cause)
{
    struct sim_node *node = context;
    if (node->failure.status != LEAT_OK || node->host.state != HOST_UP)
        return;
    node->failure = *cause;
    keeper_call(node, schedule_draw_delay(&node->world->schedule, 10 * MS));
}

leat_status node_launch(struct sim_node *node, leat_error *err)
{
    struct schedule *schedule = &node->world->schedule;
    node->host.state = HOST_UP;
    node->host.steady_skew_us = (int64_t)rng_below(&schedule->rng, 3600 * SECONDS);
    node->host.wall_jump_ms = 0;
    node->failure.status = LEAT_OK;
    node->runs++;
    network_review(node->host.network);
    for (size_t i = 0; i < node->loop_count; i++)
        node->loops[i] = sim_loop_new(&node->host, node->usual_step_us);
    node->disk_workers = sim_workers_new(schedule, BROKER_DISK_THREADS, node->usual_disk_us);
    node->read_workers = sim_workers_new(schedule, READ_THREADS, node->usual_disk_us);
    LEAT_TRY(settings_finish(&node->settings, err));
    struct broker_options options = {
        .settings = &node->settings,
        .fs = &node->disk->fs,
        .loops = node->loops,
        .loop_count = node->loop_count,
        .disk_workers = node->disk_workers,
        .read_workers = node->read_workers,
        .logger = &node->logger,
        .context = node,
        .ready = on_ready,
        .failed = on_failed,
    };
    struct broker *broker = NULL;
    LEAT_TRY(broker_open(&options, &broker, err));
    node->broker = broker;
    return LEAT_OK;
}

void node_strike(struct sim_node *node, enum node_ending how)
{
    if (how == END_CLEANLY || node->host.state == HOST_POWERLESS)
        return;
    node->host.state = how == END_BY_KILL ? HOST_KILLED : HOST_POWERLESS;
    node->disk->stopped = true;
    keeper_call(node, 0);
}

static void on_handed_over(void *context)
{
    struct sim_node *node = context;
    node->handed_over = true;
    keeper_call(node, 0);
}

void node_stop(struct sim_node *node)
{
    if (!node_is_running(node) || node->stopping)
        return;
    world_note(node->world, "node %d is asked to stop", node->id);
    node->stopping = true;
    broker_hand_over(node->broker, on_handed_over);
}

static void hold_workers(struct sim_node *node)
{
    sim_workers_hold(node->disk_workers, node->host.paused || node->disk_is_stalled);
    sim_workers_hold(node->read_workers, node->host.paused);
}

void node_pause(struct sim_node *node, bool paused)
{
    if (node->broker == NULL || node->host.paused == paused)
        return;
    world_note(node->world, "node %d %s", node->id, paused ? "is paused" : "goes on");
    node->host.paused = paused;
    node->world->tally.pauses += paused;
    hold_workers(node);
    for (size_t i = 0; i < NODE_MAX_LOOPS && node->loops[i] != NULL && !paused; i++)
        sim_loop_resume(node->loops[i]);
}

void node_stall_disk(struct sim_node *node, bool stalled)
{
    if (node->broker == NULL || node->disk_is_stalled == stalled)
        return;
    world_note(node->world, "the disk of node %d %s", node->id, stalled ? "stalls" : "goes on");
    node->disk_is_stalled = stalled;
    node->world->tally.stalled_disks += stalled;
    hold_workers(node);
}

static void run_queued_tasks(struct sim_node *node)
{
    for (bool any = true; any;) {
        any = false;
        for (size_t i = 0; i < NODE_MAX_LOOPS && node->loops[i] != NULL; i++)
            any |= sim_loop_run_tasks(node->loops[i]);
    }
}

leat_status node_clear_away(struct sim_node *node, leat_error *err)
{
    leat_status status = LEAT_OK;
    if (node->broker != NULL) {
        broker_halt(node->broker);
        if (node->host.state == HOST_UP)
            status = broker_flush(node->broker, err);
        run_queued_tasks(node);
        broker_free(node->broker);
    }
    for (size_t i = 0; i < NODE_MAX_LOOPS && node->loops[i] != NULL; i++) {
        sim_loop_free(node->loops[i]);
        node->loops[i] = NULL;
    }
    sim_workers_free(node->disk_workers);
    sim_workers_free(node->read_workers);
    node->broker = NULL;
    node->disk_workers = node->read_workers = NULL;
    node->ready = node->stopping = node->handed_over = false;
    node->host.paused = node->disk_is_stalled = false;
    host_close_sockets(&node->host);
    if (node->host.state == HOST_POWERLESS)
        disk_cut_power(node->disk);
    else if (node->host.state == HOST_KILLED)
        disk_restart_process(node->disk);
    return status;
}

bool node_has_logged(const struct sim_node *node, const char *part)
{
    return node->log.data != NULL && strstr((char *)node->log.data, part) != NULL;
}
