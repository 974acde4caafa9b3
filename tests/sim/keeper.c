/* Starts each node, clears it away when it has died, and asks why it did. */
#include "tests/sim/world.h"

/* A node must end this soon after a sync has failed. */
#define FAILURE_GRACE_US (5 * SECONDS)

static bool has_failed_a_sync(const struct sim_node *node)
{
    return node->disk->counts.failed_syncs != node->failed_syncs_seen;
}

/* The broker may give up only if its disk, or the test, has given it cause. */
static void check_excuse(struct sim_node *node, const char *what, const leat_error *cause)
{
    struct world *world = node->world;
    world_note(world, "node %d %s: %s", node->id, what, cause->message);
    if (node->host.state != HOST_UP || node->disk_has_failed || has_failed_a_sync(node) ||
        (cause->status == LEAT_NO_SPACE && world->reserve_is_scant))
        return;
    /* Only a refusal is final. Until then the quorum may need a node that is being removed. */
    if (node->may_be_refused)
        node->keep_down = true;
    else
        history_fail(&world->history, "node %d %s: %s", node->id, what, cause->message);
}

static void count_ending(struct sim_node *node, bool handed_over)
{
    struct world *world = node->world;
    enum host_state state = node->host.state;
    world_note(world, "node %d %s", node->id,
               state == HOST_UP       ? "stopped"
               : state == HOST_KILLED ? "was killed"
                                      : "lost its power");
    world->tally.clean_stops += state == HOST_UP;
    world->tally.hand_overs += state == HOST_UP && handed_over;
    world->tally.kills += state == HOST_KILLED;
    world->tally.power_cuts += state == HOST_POWERLESS;
}

void node_end(struct sim_node *node, enum node_ending how)
{
    struct world *world = node->world;
    leat_error err;
    if (node->disk_workers == NULL)
        return;
    if (node->failure.status != LEAT_OK) {
        check_excuse(node, "gave up", &node->failure);
        node_strike(node, END_BY_KILL);
    }
    node_strike(node, how);
    insides_inspect(world);
    tally_add_node(&world->tally, node);
    bool handed_over = node->handed_over;
    bool flushed = node_clear_away(node, &err) == LEAT_OK;
    if (!flushed)
        check_excuse(node, "could not stop cleanly", &err);
    count_ending(node, handed_over);
    enum host_state state = node->host.state;
    bool cache_lost = state == HOST_POWERLESS || node->disk_has_failed || has_failed_a_sync(node);
    insides_node_ended(node, cache_lost ? LOST_CACHE : LOST_NOTHING);
    if (world->node_count == 1 && flushed && state == HOST_UP && !cache_lost)
        history_all_synced(&world->history);
    node->failed_syncs_seen = node->disk->counts.failed_syncs;
    node->disk_has_failed = false;
    int64_t downtime_us = node->next_downtime_us + schedule_draw_delay(&world->schedule, 30 * MS);
    node->next_downtime_us = 0;
    node->start_at_us = world->schedule.now_us + downtime_us;
    schedule_after(&world->schedule, &node->keeper, downtime_us);
}

static void start(struct sim_node *node)
{
    leat_error err;
    if (node->recovery_crash_at != 0 && node->host.state != HOST_UP) {
        node->disk->faults.crash_at = node->disk->counts.operations + node->recovery_crash_at;
        node->recovery_crash_at = 0;
    }
    world_note(node->world, "node %d starts", node->id);
    if (node_launch(node, &err) != LEAT_OK) {
        check_excuse(node, "could not start", &err);
        node_end(node, END_BY_KILL);
        node->failure = err;
    }
}

static void look(struct action *keeper)
{
    struct sim_node *node = CONTAINER_OF(keeper, struct sim_node, keeper);
    struct world *world = node->world;
    if (node->broker == NULL) {
        if (node->start_at_us > world->schedule.now_us)
            keeper_call(node, node->start_at_us - world->schedule.now_us);
        else if (!node->keep_down && world_is_sound(world))
            start(node);
    } else if (node->host.state != HOST_UP || node->failure.status != LEAT_OK) {
        node_end(node, END_BY_KILL);
    } else if (node->handed_over) {
        node_end(node, END_CLEANLY);
    } else if (has_failed_a_sync(node) && (node->host.paused || node->disk_is_stalled)) {
        keeper_call(node, FAILURE_GRACE_US);
    } else if (has_failed_a_sync(node)) {
        history_fail(&world->history, "node %d ran on after a failed sync", node->id);
    }
}

void keeper_call(struct sim_node *node, int64_t delay_us)
{
    struct schedule *schedule = &node->world->schedule;
    if (node->keeper.run != NULL &&
        (!action_is_scheduled(&node->keeper) || node->keeper.due_us > schedule->now_us + delay_us))
        schedule_after(schedule, &node->keeper, delay_us);
}

static void on_crash(void *context)
{
    struct sim_node *node = context;
    node->world->tally.crashes_inside_an_operation++;
    node->world->tally.crashes_in_recovery += node->broker == NULL;
    node_strike(node, node->crash_ending);
}

static void on_failed_sync(void *node)
{
    keeper_call(node, FAILURE_GRACE_US);
}

void keeper_init(struct sim_node *node)
{
    node->keeper.run = look;
    node->keep_down = true;
    node->disk->faults =
        (struct disk_faults){.context = node, .crashed = on_crash, .sync_failed = on_failed_sync};
}

void node_take_down(struct sim_node *node, enum node_ending how)
{
    node->keep_down = true;
    node_end(node, how);
}

void node_bring_up(struct sim_node *node)
{
    node->keep_down = false;
    if (node->broker == NULL)
        keeper_call(node, 0);
}

void node_await(struct sim_node *node)
{
    node_bring_up(node);
    WORLD_AWAIT(node->world, node_has_lease(node));
}

void node_wipe(struct sim_node *node)
{
    node_end(node, END_BY_KILL);
    world_note(node->world, "node %d is wiped", node->id);
    disk_wipe(node->disk);
    node->world->tally.wipes++;
    insides_node_ended(node, LOST_DISK);
}
