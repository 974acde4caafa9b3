/* Faults come from an action of their own, so that they also strike in the middle of administration
 * and audits. Each lasts about as long as the timeouts that should notice it, a little less or
 * rather more, and the next often follows at once, while the cluster is dealing with the last. */
#include "tests/sim/swarm_internal.h"

#include <inttypes.h>

struct sim_node *swarm_any_node(struct world *world)
{
    struct sim_node *chosen = NULL;
    uint64_t seen = 0;
    EACH_NODE (node, world)
        if (rng_one_in(world->rng, ++seen))
            chosen = node;
    return chosen;
}

static struct sim_node *another_node(struct sim_node *node)
{
    struct sim_node *other = node;
    while (other == node)
        other = swarm_any_node(node->world);
    return other;
}

/* Often one whose loss matters. */
static struct sim_node *draw_victim(struct world *world)
{
    struct topic_history *topic =
        &world->history.topics[rng_below(world->rng, world->history.topic_count)];
    if (world->history.trades.all.count > 0 && rng_one_in(world->rng, 4)) {
        struct sim_node *coordinator = world_coordinator(world, leat_str("account-0"), false);
        if (coordinator->belongs)
            return coordinator;
    }
    uint64_t choice = rng_below(world->rng, 4);
    struct sim_node *victim = choice == 0  ? world_controller(world)
                              : choice > 1 ? NULL
                                           : leader_of(world, topic->partitions);
    return victim == NULL ? swarm_any_node(world) : victim;
}

static int64_t draw_duration(struct swarm *swarm)
{
    struct rng *rng = swarm->world->rng;
    return (int64_t)rng_below(rng, (uint64_t)(swarm->session_us * PICK(rng, 1, 4, 8, 16) / 4));
}

static void relieve_later(struct swarm *swarm, struct relief *reliefs, struct sim_node *node)
{
    schedule_after(&swarm->world->schedule, &reliefs[node->number].action, draw_duration(swarm));
}

static struct sim_node *node_of(struct action *relief)
{
    return CONTAINER_OF(relief, struct relief, action)->node;
}

static void plan_return(struct swarm *swarm, struct sim_node *node)
{
    struct rng *rng = swarm->world->rng;
    node->next_downtime_us = rng_one_in(rng, 3) ? 0 : draw_duration(swarm);
    if (rng_one_in(rng, 4))
        node->recovery_crash_at = 1 + rng_below(rng, 30);
}

static void end_process(struct swarm *swarm, struct sim_node *node, enum node_ending how)
{
    if (node->broker == NULL)
        return;
    plan_return(swarm, node);
    node_strike(node, how);
}

static void kill_one(struct swarm *swarm, struct sim_node *node)
{
    end_process(swarm, node, END_BY_KILL);
}

static void cut_power(struct swarm *swarm, struct sim_node *node)
{
    end_process(swarm, node, END_BY_POWER_CUT);
}

static void cut_all_power(struct swarm *swarm, struct sim_node *ignored)
{
    (void)ignored;
    EACH_NODE (node, swarm->world)
        cut_power(swarm, node);
    swarm->world->tally.power_cuts_of_all++;
}

static void stop_gracefully(struct swarm *swarm, struct sim_node *node)
{
    node->next_downtime_us = draw_duration(swarm);
    node_stop(node);
}

static void resume(struct action *relief)
{
    node_pause(node_of(relief), false);
}

static void freeze(struct swarm *swarm, struct sim_node *node)
{
    node_pause(node, true);
    relieve_later(swarm, swarm->resume, node);
}

static void unstall(struct action *relief)
{
    node_stall_disk(node_of(relief), false);
}

static void stall_disk(struct swarm *swarm, struct sim_node *node)
{
    node_stall_disk(node, true);
    relieve_later(swarm, swarm->unstall, node);
}

/* A wiped node loses its vote, so the others must be a majority that has kept theirs. */
static void wipe(struct swarm *swarm, struct sim_node *node)
{
    struct world *world = swarm->world;
    size_t others = 0;
    EACH_NODE (other, world)
        others += other != node;
    if (!swarm->wipes || swarm->is_reshaping || others < 2 || !world_quorum_is_whole(world) ||
        !promise_covers_loss_of(node))
        return;
    node->next_downtime_us = draw_duration(swarm);
    node_wipe(node);
    /* Its old command line may have no other address, or that of a node that is gone. */
    if (swarm->reshapes)
        node_rejoin(node, another_node(node));
}

static void crash_in_operation(struct swarm *swarm, struct sim_node *node)
{
    struct rng *rng = swarm->world->rng;
    plan_return(swarm, node);
    node->crash_ending = rng_one_in(rng, 3) ? END_BY_KILL : END_BY_POWER_CUT;
    node->disk->faults.crash_at = node->disk->counts.operations + 1 + rng_below(rng, 30);
}

static void fail_a_sync(struct swarm *swarm, struct sim_node *node)
{
    plan_return(swarm, node);
    node->disk->faults.fail_sync_at =
        node->disk->counts.syncs + 1 + rng_below(swarm->world->rng, 8);
}

static enum disk_verdict fail_one_operation(void *context, enum disk_operation operation,
                                            const char *path)
{
    struct sim_node *node = context;
    struct world *world = node->world;
    if (operation == DISK_SYNC || operation == DISK_SYNC_FOLDER || !rng_one_in(world->rng, 8))
        return DISK_PROCEED;
    world_note(world, "node %d: an operation on %s fails", node->id, path);
    node->disk->faults.judge = NULL;
    node->disk_has_failed = true;
    world->tally.other_io_errors++;
    return DISK_FAIL;
}

static void fail_an_operation(struct swarm *swarm, struct sim_node *node)
{
    (void)swarm;
    node->disk->faults.judge = fail_one_operation;
}

static void free_space(struct action *relief)
{
    node_of(relief)->disk->faults.capacity_bytes = 0;
}

static void fill_disk(struct swarm *swarm, struct sim_node *node)
{
    struct disk *disk = node->disk;
    disk_files found = disk_find(disk, "reserve");
    bool holds_its_reserve =
        found.count == 1 && found.items[0].size == (uint64_t)node->settings.reserve_bytes;
    disk_files_free(&found);
    if (!holds_its_reserve || !node->ready || disk->faults.capacity_bytes != 0)
        return;
    disk->faults.capacity_bytes = disk->counts.used_bytes + 1 + rng_below(swarm->world->rng, 10000);
    relieve_later(swarm, swarm->free_space, node);
}

static void evict_cache(struct swarm *swarm, struct sim_node *node)
{
    (void)swarm;
    disk_evict(node->disk);
}

static void jump_clock(struct swarm *swarm, struct sim_node *node)
{
    struct world *world = swarm->world;
    int64_t jump_ms = PICK(world->rng, 50, 3000, 60000, (int64_t)400 * 24 * 3600 * 1000);
    node->host.wall_jump_ms = rng_one_in(world->rng, 2) ? jump_ms : -jump_ms;
    world->tally.clock_jumps++;
}

static void mend(struct action *action)
{
    world_mend(CONTAINER_OF(action, struct swarm, mend)->world);
}

static void mend_later(struct swarm *swarm, uint64_t *count)
{
    ++*count;
    schedule_after(&swarm->world->schedule, &swarm->mend, draw_duration(swarm));
}

/* The victim, and now and then others with it. */
static uint32_t draw_side(struct world *world, const struct sim_node *node)
{
    uint32_t others = (uint32_t)rng_next(world->rng) & ALL_NODES;
    return node->host.bit | (rng_one_in(world->rng, 2) ? others : 0);
}

static void partition(struct swarm *swarm, struct sim_node *node)
{
    uint32_t side = draw_side(swarm->world, node);
    if (rng_one_in(swarm->world->rng, 2))
        world_mend(swarm->world);
    world_cut(swarm->world, side, ALL_NODES & ~side);
    mend_later(swarm, &swarm->world->tally.partitions);
}

static void cut_one_way(struct swarm *swarm, struct sim_node *node)
{
    uint32_t side = draw_side(swarm->world, node);
    if (rng_one_in(swarm->world->rng, 2))
        side ^= ALL_NODES;
    world_cut_one_way(swarm->world, side, ALL_NODES & ~side);
    mend_later(swarm, &swarm->world->tally.one_way_cuts);
}

/* Two sides that cannot reach each other, while a third reaches both. */
static void bridge(struct swarm *swarm, struct sim_node *node)
{
    struct world *world = swarm->world;
    world_cut(world, node->host.bit, draw_side(world, swarm_any_node(world)));
    mend_later(swarm, &world->tally.bridges);
}

static void cut_off_clients(struct swarm *swarm, struct sim_node *node)
{
    struct world *world = swarm->world;
    uint32_t clients = (uint32_t)rng_next(world->rng) & ALL_CLIENTS & ~world->admin.host.bit;
    world_cut(world, clients, draw_side(world, node));
    mend_later(swarm, &world->tally.clients_cut_off);
}

static void reset_connection(struct swarm *swarm, struct sim_node *node)
{
    (void)swarm;
    host_reset_connection(&node->host);
}

static void replace_client(struct swarm *swarm, struct sim_node *ignored)
{
    (void)ignored;
    struct world *world = swarm->world;
    size_t chosen = rng_below(world->rng, swarm->producer_count + swarm->consumer_count);
    if (swarm->trader_count > 0 && !rng_one_in(world->rng, 3))
        trader_start(&world->traders[rng_below(world->rng, swarm->trader_count)]);
    else if (chosen < swarm->producer_count)
        producer_start(&world->producers[chosen]);
    else
        consumer_start(&world->consumers[chosen - swarm->producer_count]);
}

#define FAULT(strike)   \
    {                   \
#strike, strike \
    }
static const struct {
    const char *name;
    void (*strike)(struct swarm *swarm, struct sim_node *node);
} faults[] = {
    FAULT(kill_one),
    FAULT(cut_power),
    FAULT(cut_all_power),
    FAULT(stop_gracefully),
    FAULT(freeze),
    FAULT(stall_disk),
    FAULT(wipe),
    FAULT(crash_in_operation),
    FAULT(fail_a_sync),
    FAULT(fail_an_operation),
    FAULT(fill_disk),
    FAULT(evict_cache),
    FAULT(jump_clock),
    FAULT(partition),
    FAULT(cut_one_way),
    FAULT(bridge),
    FAULT(cut_off_clients),
    FAULT(reset_connection),
    FAULT(replace_client),
};

/* A transaction is over in milliseconds, so few faults would meet one by chance. */
static bool rouse_traders(struct swarm *swarm)
{
    struct world *world = swarm->world;
    swarm->has_roused = swarm->trader_count > 0 && !swarm->has_roused && rng_one_in(world->rng, 2);
    if (!swarm->has_roused)
        return false;
    for (size_t i = 0; i < swarm->trader_count; i++)
        trader_order(&world->traders[i], MAX(world->traders[i].trades_left, 1));
    schedule_after(&world->schedule, &swarm->next_fault,
                   (int64_t)rng_below(world->rng, (uint64_t)PICK(world->rng, 3, 10, 40) * MS));
    return true;
}

static void next_fault(struct action *action)
{
    struct swarm *swarm = CONTAINER_OF(action, struct swarm, next_fault);
    struct world *world = swarm->world;
    if (world->schedule.now_us >= swarm->until_us) {
        swarm_end_faults(swarm, ALL_NODES);
        return;
    }
    if (rouse_traders(swarm))
        return;
    size_t kind;
    do
        kind = rng_below(world->rng, COUNT_OF(faults));
    while (!(swarm->kinds >> kind & 1) && !(swarm->wipes && faults[kind].strike == wipe));
    struct sim_node *victim = draw_victim(world);
    world_note(world, "fault: %s, at node %d", faults[kind].name, victim->id);
    faults[kind].strike(swarm, victim);
    int64_t calm_us = rng_one_in(world->rng, 3) ? PICK(world->rng, 3, 30) * MS : swarm->max_calm_us;
    calm_us = (int64_t)rng_below(world->rng, (uint64_t)calm_us);
    schedule_after(&world->schedule, action,
                   MIN(calm_us, swarm->until_us - world->schedule.now_us));
}

void swarm_start_faults(struct swarm *swarm)
{
    struct world *world = swarm->world;
    swarm->kinds = rng_next(world->rng);
    if (rng_one_in(world->rng, 2))
        swarm->kinds &= rng_next(world->rng);
    swarm->kinds |= (uint64_t)1 << rng_below(world->rng, COUNT_OF(faults));
    swarm->max_calm_us = swarm->session_us * PICK(world->rng, 1, 2, 4) / 2;
    swarm->next_fault.run = next_fault;
    swarm->mend.run = mend;
    for (size_t i = 0; i < MAX_NODES; i++) {
        swarm->resume[i] = (struct relief){{.run = resume}, &world->nodes[i]};
        swarm->unstall[i] = (struct relief){{.run = unstall}, &world->nodes[i]};
        swarm->free_space[i] = (struct relief){{.run = free_space}, &world->nodes[i]};
    }
    schedule_after(&world->schedule, &swarm->next_fault,
                   (int64_t)rng_below(world->rng, (uint64_t)swarm->max_calm_us));
}

static void relieve_now(struct relief *relief)
{
    schedule_cancel(&relief->node->world->schedule, &relief->action);
    relief->action.run(&relief->action);
}

void swarm_end_faults(struct swarm *swarm, uint32_t nodes)
{
    struct world *world = swarm->world;
    world_note(world, "the faults end");
    schedule_cancel(&world->schedule, &swarm->next_fault);
    schedule_cancel(&world->schedule, &swarm->mend);
    world->network.faults.reset_odds = world->network.faults.refuse_odds = 0;
    world_mend_between(world, nodes, nodes | ALL_CLIENTS);
    for (size_t i = 0; i < MAX_NODES; i++) {
        struct sim_node *node = &world->nodes[i];
        if (!(nodes & node->host.bit))
            continue;
        relieve_now(&swarm->resume[i]);
        relieve_now(&swarm->unstall[i]);
        relieve_now(&swarm->free_space[i]);
        node->disk->faults.crash_at = node->disk->faults.fail_sync_at = node->recovery_crash_at = 0;
        node->disk->faults.judge = NULL;
        node->start_at_us = node->next_downtime_us = 0;
        if (node->broker == NULL)
            keeper_call(node, 0);
    }
}

void swarm_flip_bits(struct sim_node *node, disk_files files)
{
    struct world *world = node->world;
    for (size_t i = 0; i < files.count; i++) {
        if (files.items[i].size == 0 || !rng_one_in(world->rng, 1 + files.count / 4))
            continue;
        uint64_t position = rng_below(world->rng, files.items[i].size);
        world_note(world, "node %d: a bit flips at %" PRIu64 " of %s", node->id, position,
                   files.items[i].path);
        disk_flip_bit(node->disk, files.items[i].path, position,
                      (unsigned)rng_below(world->rng, 8));
        world->tally.flipped_bits++;
    }
    disk_files_free(&files);
}
