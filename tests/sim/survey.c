/* Looks into the running nodes, for tests that wait on a state or aim at a role. */
#include "broker/group/groups.h"
#include "broker/quorum/quorum.h"
#include "broker/txn/coordinator.h"
#include "tests/sim/world.h"

bool node_has_lease(const struct sim_node *node)
{
    return node_is_running(node) && node->ready &&
           broker_has_lease(node->broker, clock_now_us(node->broker->clock));
}

struct assignment assignment_of(struct world *world, const struct partition_history *partition)
{
    const struct partition_facts *facts = facts_of(world, partition);
    return facts == NULL ? (struct assignment){.leader = NO_NODE} : facts->assignment;
}

struct sim_node *leader_of(struct world *world, const struct partition_history *partition)
{
    int32_t leader = assignment_of(world, partition).leader;
    return leader == NO_NODE ? NULL : &world->nodes[leader - 1];
}

struct sim_node *world_controller(struct world *world)
{
    struct sim_node *found = NULL;
    int32_t term = -1;
    EACH_NODE (node, world) {
        if (!node_is_running(node))
            continue;
        struct quorum_status status = quorum_status(node->broker->quorum);
        if (status.deciding && status.term > term) {
            found = node;
            term = status.term;
        }
    }
    return found;
}

struct sim_node *world_await_controller(struct world *world)
{
    struct sim_node *controller = NULL;
    WORLD_AWAIT(world, (controller = world_controller(world)) != NULL);
    return controller == NULL ? world->nodes : controller;
}

static bool knows_all_members(struct sim_node *node, size_t count, int64_t commit_index)
{
    const struct quorum_member *members;
    size_t voters = 0;
    if (quorum_members(node->broker->quorum, &members) != count)
        return false;
    for (size_t i = 0; i < count; i++)
        voters += members[i].voter;
    return voters == MIN(count, QUORUM_MAX_VOTERS) &&
           quorum_status(node->broker->quorum).applied_index == commit_index;
}

bool world_quorum_is_whole(struct world *world)
{
    struct sim_node *controller = world_controller(world);
    size_t count = 0;
    EACH_NODE (node, world) {
        if (!node_has_lease(node) || node->stopping)
            return false;
        count++;
    }
    if (controller == NULL || quorum_status(controller->broker->quorum).changing)
        return false;
    EACH_NODE (node, world)
        if (!knows_all_members(node, count, quorum_status(controller->broker->quorum).commit_index))
            return false;
    return true;
}

bool world_is_healthy(struct world *world)
{
    if (!world_quorum_is_whole(world))
        return false;
    TABLE_EACH (struct partition_facts, partition, &world->insides.partitions) {
        const struct assignment *assignment = &partition->assignment;
        if (facts_are_current(partition) &&
            (assignment->in_sync != assignment_all(assignment) || assignment->leader == NO_NODE ||
             assignment->adding != 0 || assignment->removing != 0))
            return false;
    }
    return true;
}

void world_await_health(struct world *world)
{
    EACH_NODE (node, world)
        node_bring_up(node);
    WORLD_POLL(world, world_is_healthy(world));
}

struct sim_node *world_one_of(struct world *world, uint32_t hosts)
{
    for (;;) {
        struct sim_node *node = &world->nodes[rng_below(world->rng, world->node_count)];
        if (hosts == 0 || (hosts & node->host.bit))
            return node;
    }
}

struct sim_node *world_coordinator(struct world *world, leat_bytes key, bool of_group)
{
    uint32_t hosts = 0;
    EACH_NODE (node, world) {
        if (!node_is_running(node) || !node->ready)
            continue;
        const struct bucket *bucket = tenure_bucket(of_group ? &node->broker->coordinator->tenure
                                                             : &node->broker->transactions->tenure,
                                                    key);
        if (bucket != NULL && bucket->state != BUCKET_FOREIGN)
            hosts |= node->host.bit;
    }
    return world_one_of(world, hosts);
}
