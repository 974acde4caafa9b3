/* What is done to the cluster on purpose, while the faults go on. */
#include "tests/sim/swarm_internal.h"

#define MAX_CLUSTER 5

static size_t count_nodes(struct world *world)
{
    size_t count = 0;
    EACH_NODE (node, world)
        count++;
    return count;
}

/* One copy would keep every node from being wiped. */
static size_t draw_replica_count(struct swarm *swarm)
{
    size_t nodes = count_nodes(swarm->world);
    size_t count = 1 + rng_below(swarm->world->rng, nodes);
    return count + (count == 1 && nodes > 1 && swarm->wipes);
}

void swarm_create_again(struct world *world, struct topic_history *topic)
{
    topic->rules.replicas = MIN(topic->rules.replicas, (int32_t)count_nodes(world));
    world_create_topic(world, topic);
}

static void move(struct swarm *swarm, struct partition_history *partition)
{
    struct world *world = swarm->world;
    int32_t ids[MAX_NODES] = {0};
    size_t count = 0;
    EACH_NODE (node, world) {
        size_t place = rng_below(world->rng, ++count);
        ids[count - 1] = ids[place];
        ids[place] = node->id;
    }
    world_move(world, partition, ids, draw_replica_count(swarm));
    if (rng_one_in(world->rng, 4))
        world_move(world, partition, NULL, 0);
}

static void remove_a_node(struct swarm *swarm)
{
    struct world *world = swarm->world;
    struct sim_node *node = swarm_any_node(world);
    if (count_nodes(world) == 1 || !world_quorum_is_whole(world))
        return;
    if (!world_remove_node(node)) {
        world_manage(world,
                     (struct manage_cluster_request){.action = CLUSTER_UNDRAIN, .node = node->id});
        return;
    }
    /* It still votes until the quorum has let it go. */
    WORLD_POLL(world, world_quorum_is_whole(world));
    node_take_down(node, END_BY_KILL);
}

static void reshape(struct swarm *swarm, struct partition_history *partition)
{
    struct world *world = swarm->world;
    struct manage_cluster_request request = {.action = CLUSTER_BALANCE};
    uint64_t choice = rng_below(world->rng, 10);
    /* A move that relies on a wiped replica, before that is known, gives up the only good one. */
    if (promise_has_untold_loss(world))
        return;
    swarm->is_reshaping = true;
    if (choice < 3 && count_nodes(world) < MAX_CLUSTER && world->node_count < MAX_NODES) {
        struct sim_node *through = swarm_any_node(world);
        if (node_has_lease(through))
            world_add_node(world, through);
    } else if (choice < 6) {
        move(swarm, partition);
    } else if (choice == 6) {
        request.action = CLUSTER_REPLICA_COUNT;
        request.topic = leat_str(partition->topic->name);
        request.replica_count = (int16_t)draw_replica_count(swarm);
        world_manage(world, request);
    } else if (choice == 7) {
        world_manage(world, request);
    } else {
        remove_a_node(swarm);
    }
    swarm->is_reshaping = false;
}

static void restart_with_other_settings(struct sim_node *node)
{
    node_end(node, END_CLEANLY);
    /* A larger journal would be refused, and rightly. */
    if (node->disk->faults.capacity_bytes == 0)
        swarm_draw_node(node);
}

/* Two replicas lead by turns and never meet, so that their logs differ in several epochs. */
static void seesaw(struct swarm *swarm, struct partition_history *partition)
{
    struct world *world = swarm->world;
    struct assignment assignment = assignment_of(world, partition);
    struct sim_node *pair[] = {&world->nodes[assignment.replicas[0] - 1],
                               &world->nodes[assignment.replicas[1] - 1]};
    for (size_t turn = 0; turn < 5; turn++) {
        node_take_down(pair[turn % 2], END_CLEANLY);
        node_bring_up(pair[1 - turn % 2]);
        world_run_for(world, 100 * MS);
        for (size_t i = 0; i < swarm->producer_count; i++)
            producer_send(&world->producers[i], partition, 50);
        world_run_for(world, 200 * MS);
    }
    node_bring_up(pair[0]);
}

static bool can_seesaw(struct world *world, const struct partition_history *partition)
{
    struct assignment assignment = assignment_of(world, partition);
    return count_nodes(world) > 2 && assignment.replica_count == 2 &&
           (assignment.min_in_sync == 2 || partition->topic->rules.unclean);
}

void swarm_operate(struct swarm *swarm)
{
    struct world *world = swarm->world;
    struct rng *rng = world->rng;
    struct topic_history *topic =
        &world->history.topics[rng_below(rng, world->history.topic_count)];
    struct partition_history *partition =
        &topic->partitions[rng_below(rng, (uint64_t)topic->rules.partition_count)];
    uint64_t known = (uint64_t)MAX(partition->end - partition->start, 0);
    uint64_t choice = rng_below(rng, 16);
    if (topic->state == TOPIC_ABSENT) {
        world_audit_end(world, partition);
        swarm_create_again(world, topic);
    } else if (swarm->reshapes && rng_one_in(rng, 2)) {
        reshape(swarm, partition);
    } else if (choice > 10 && can_seesaw(world, partition)) {
        seesaw(swarm, partition);
    } else if (choice < 3 && topic->rules.transient) {
        world_delete_topic(world, topic);
    } else if (choice < 5 && !topic->rules.compacted && known > 0) {
        world_delete_records(world, partition, partition->end - (int64_t)rng_below(rng, known));
    } else if (choice == 5) {
        restart_with_other_settings(swarm_any_node(world));
    } else if (choice == 6) {
        world_audit(world);
    } else if (choice == 7) {
        world_audit_partition(world, partition);
    } else if (choice == 8) {
        world_elect(world, partition, topic->rules.unclean);
    } else if (choice < 11 && swarm->changes_durability) {
        world_set_unsynced(world, topic, !topic->rules.unsynced);
    } else {
        world_audit_end(world, partition);
    }
}
