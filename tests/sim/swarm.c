/* The course of a run: set-up, faults, and then the checks that all is well. */
#include "tests/sim/swarm_internal.h"

static bool majority_can_serve(const struct partition_facts *partition, uint32_t majority)
{
    const struct assignment *assignment = &partition->assignment;
    unsigned inside = 0;
    for (size_t i = 0; i < assignment->replica_count; i++) {
        const struct replica_facts *replica = &partition->replicas[assignment->replicas[i] - 1];
        inside += (majority & replica->node->host.bit) != 0;
    }
    return !partition->history->topic->was_unsynced && !partition->history->topic->rules.unclean &&
           inside >= assignment->min_in_sync &&
           assignment->replica_count - inside < assignment->min_in_sync;
}

/* R12. The others keep their faults, and are cut off besides. */
static void heal_a_majority(struct swarm *swarm)
{
    struct world *world = swarm->world;
    uint32_t majority = 0;
    while ((size_t)__builtin_popcount(majority) <= world->node_count / 2)
        majority |= swarm_any_node(world)->host.bit;
    swarm_end_faults(swarm, majority);
    world_cut(world, ALL_NODES & ~majority, majority | ALL_CLIENTS);
    world->tally.majorities_healed++;
    for (size_t i = 0; i < world->history.topic_count; i++) {
        struct topic_history *topic = &world->history.topics[i];
        for (int32_t j = 0; j < topic->rules.partition_count && topic->state == TOPIC_PRESENT; j++)
            if (majority_can_serve(facts_of(world, &topic->partitions[j]), majority))
                world_audit_partition(world, &topic->partitions[j]);
    }
}

/* Copiers never rest, so two with one id would fence each other for ever. */
static void finish_copying(struct swarm *swarm)
{
    struct trader *traders = swarm->world->traders;
    if (!traders->copies)
        return;
    for (size_t i = 0; i < swarm->trader_count; i++) {
        traders[i].dawdle_odds = 0;
        if (traders[i].account != i) {
            traders[i].account = i;
            trader_start(&traders[i]);
        }
    }
    world_await_copies(swarm->world);
}

/* Each commits once more, or is killed where it stands and leaves the rest to the coordinator. */
static void finish_trading(struct swarm *swarm)
{
    struct world *world = swarm->world;
    for (size_t i = 0; i < swarm->trader_count; i++) {
        if (!rng_one_in(world->rng, 3))
            trader_await_commit(&world->traders[i]);
        trader_stop(&world->traders[i], 0);
    }
    if (swarm->trader_count > 0)
        world_audit_trades(world);
}

static void check_that_all_works(struct swarm *swarm)
{
    struct world *world = swarm->world;
    for (size_t i = 0; i < world->history.topic_count; i++)
        if (world->history.topics[i].state == TOPIC_ABSENT)
            swarm_create_again(world, &world->history.topics[i]);
    for (size_t i = 0; i < swarm->producer_count; i++)
        world->producers[i].records_left = MIN(world->producers[i].records_left, 1);
    for (size_t i = 0; i < swarm->trader_count; i++)
        world->traders[i].trades_left = MIN(world->traders[i].trades_left, 1);
    world_await_health(world);
    finish_copying(swarm);
    finish_trading(swarm);
    world_await_producers(world);
    for (size_t i = 0; i < world->history.topic_count; i++)
        for (int32_t j = 0; j < world->history.topics[i].rules.partition_count; j++)
            world_produce(world, &world->history.topics[i].partitions[j], 1, 10);
    WORLD_POLL(world, swarm->consumer_count == 0 || history_group_is_done(&world->history));
    for (size_t i = 0; i < MAX_CONSUMERS; i++)
        seat_close(&world->consumers[i].seat, 0);
    world_audit(world);
    world_await_health(world);
    world_compare_replicas(world);
}

/* So that what comes next finds a transaction at any of its steps. */
static void trade_briefly(struct swarm *swarm)
{
    struct world *world = swarm->world;
    if (swarm->trader_count == 0)
        return;
    trader_await_commit(world->traders);
    world->traders->abort_odds = 2;
    trader_order(world->traders, 3);
    world_run_for(world, (int64_t)rng_below(world->rng, 30 * MS));
}

static bool is_replicated(struct world *world, const struct topic_history *topic)
{
    for (int32_t i = 0; i < topic->rules.partition_count; i++)
        if (assignment_of(world, &topic->partitions[i]).replica_count < 2)
            return false;
    return true;
}

/* Without another copy, a coordinator whose log is damaged rightly refuses to serve. */
static void damage_coordinators(struct sim_node *node)
{
    TABLE_EACH (const struct partition_facts, partition, &node->world->insides.partitions)
        if (partition->history == NULL && partition->assignment.replica_count < 2)
            return;
    TABLE_EACH (const struct partition_facts, partition, &node->world->insides.partitions)
        if (partition->history == NULL && partition->id.partition == 0)
            swarm_flip_bits(node, node_topic_files(node, partition->id.topic, ".log"));
}

/* Damage to a segment costs the records that it hits, unless another replica has them. An index or
 * one of the two checkpoint files costs nothing. Either way the log goes on. */
static void check_damage(struct swarm *swarm)
{
    struct world *world = swarm->world;
    struct rng *rng = world->rng;
    struct sim_node *node = swarm_any_node(world);
    struct topic_history *topic =
        &world->history.topics[rng_below(rng, world->history.topic_count)];
    world_produce(world, topic->partitions, 2, 100);
    trade_briefly(swarm);
    node_end(node, (enum node_ending)rng_below(rng, 3));
    disk_settle(node->disk, NULL);
    world->disk_is_damaged = !topic->was_unsynced && rng_one_in(rng, 2);
    if (world->disk_is_damaged)
        swarm_flip_bits(node, node_topic_files(node, topic->id, ".log"));
    if (world->disk_is_damaged && swarm->trader_count > 0)
        damage_coordinators(node);
    if (rng_one_in(rng, 2))
        swarm_flip_bits(node, disk_find(node->disk, ".index"));
    if (rng_one_in(rng, 2) && node->host.state == HOST_UP)
        swarm_flip_bits(
            node, disk_find(node->disk, rng_one_in(rng, 2) ? "checkpoint.0" : "checkpoint.1"));
    world_await_health(world);
    for (int32_t i = 0; i < topic->rules.partition_count; i++)
        world_elect(world, &topic->partitions[i], false);
    WORLD_AWAIT_EVERY(world, 500 * MS, world_audit(world) == 0 || !is_replicated(world, topic));
    world_produce(world, topic->partitions, 2, 100);
    world_end_all(world, END_BY_POWER_CUT);
    world_audit(world);
}

/* With records on their way. Then one of the old nodes is emptied, and joins. */
static void check_recovery(struct swarm *swarm)
{
    struct world *world = swarm->world;
    struct sim_node *survivor = swarm_any_node(world);
    struct sim_node *other = swarm_any_node(world);
    trade_briefly(swarm);
    producer_order(&world->producers[0], 10, 10000);
    world_run_for(world, (int64_t)rng_below(world->rng, 3 * MS));
    trader_stop(world->traders, 0);
    world_recover_from(survivor);
    if (other != survivor) {
        node_wipe(other);
        node_rejoin(other, survivor);
        other->belongs = true;
    }
    world->producers[0].records_left = 0;
    producer_start(&world->producers[0]);
    world_await_health(world);
    world_produce(world, world->history.topics[0].partitions, 1, 10);
    world_audit(world);
}

static void run_with_faults(struct swarm *swarm)
{
    struct world *world = swarm->world;
    struct rng *rng = world->rng;
    int64_t duration_us = PICK(rng, 2, 4, 4, 10) * swarm->session_us;
    swarm->until_us = world->schedule.now_us + duration_us;
    swarm_start_clients(swarm, duration_us);
    swarm_start_faults(swarm);
    int64_t last_turn_us = swarm->until_us - duration_us / 5;
    while (world->schedule.now_us < last_turn_us && world_is_sound(world)) {
        world_run_for(world, (int64_t)rng_below(rng, (uint64_t)duration_us / 5));
        swarm_operate(swarm);
    }
    world_run_for(world, swarm->until_us - world->schedule.now_us - 1);
    if (world->node_count > 2 && !swarm->reshapes && !swarm->wipes && world_is_sound(world) &&
        rng_one_in(rng, 2))
        heal_a_majority(swarm);
    swarm_end_faults(swarm, ALL_NODES);
}

void swarm_run(struct world *world)
{
    struct rng *rng = world->rng;
    struct swarm swarm = {.world = world};
    swarm.trader_count = (size_t)PICK(rng, 0, 0, 0, 0, 1, 2, 2, MAX_TRADERS);
    swarm.producer_count = swarm.trader_count > 0 ? 1 : (size_t)PICK(rng, 1, 1, 2, MAX_PRODUCERS);
    swarm.consumer_count = (size_t)PICK(rng, 0, 0, 1, 1, 2, MAX_CONSUMERS);
    swarm.changes_durability = rng_one_in(rng, 5);
    swarm.reshapes = rng_one_in(rng, 3);
    swarm.wipes = rng_one_in(rng, 4);
    swarm_draw_cluster(&swarm);
    for (int64_t count = PICK(rng, 1, 1, 2, 3); count > 0; count--)
        world_add_topic(world, swarm_draw_topic(&swarm));

    run_with_faults(&swarm);
    check_that_all_works(&swarm);
    uint64_t last_act = rng_below(rng, 8);
    if (last_act < 2) {
        trade_briefly(&swarm);
        world_end_all(world, END_BY_POWER_CUT);
        world_audit(world);
    } else if (last_act == 2 && world_is_sound(world)) {
        check_damage(&swarm);
    } else if (last_act == 3 && world_is_sound(world)) {
        check_recovery(&swarm);
    }
    if (last_act < 4 && world_is_sound(world))
        finish_trading(&swarm);
}
