#include "broker/cluster/placement.h"

#include "broker/cluster/spread.h"
#include "common/wire/kafka_error.h"

static struct wire_int32s new_replicas(struct proposal *proposal, size_t partitions, size_t each)
{
    return (struct wire_int32s){ARENA_NEW(&proposal->arena, int32_t, partitions * each),
                                partitions * each};
}

struct spread placement_sites(struct proposal *proposal)
{
    const struct metadata *metadata = proposal->metadata;
    struct spread spread = {ARENA_NEW(&proposal->arena, struct site, metadata->nodes.count),
                            metadata->nodes.count};
    for (size_t i = 0; i < spread.count; i++) {
        const struct node_state *node = &metadata->nodes.items[i];
        spread.sites[i] = (struct site){.node = node->id,
                                        .rack = node->rack,
                                        .live = proposal_node_is_up(proposal, node->id),
                                        .open = !node->draining};
    }
    return spread;
}

leat_status placement_refuse_count(const struct spread *spread, size_t count, leat_error *err)
{
    size_t open = spread_open_count(spread, false);
    return refuse(err, KAFKA_INVALID_REPLICATION_FACTOR,
                  "%zu replicas need as many nodes, and the cluster has %zu%s", count, open,
                  open < spread->count ? " that are not drained" : "");
}

leat_status place_evenly(struct proposal *proposal, int32_t count, int16_t replica_count,
                         struct wire_int32s *replicas, leat_error *err)
{
    struct spread spread = placement_sites(proposal);
    size_t each = (size_t)replica_count;
    if (each > spread_open_count(&spread, false))
        return placement_refuse_count(&spread, each, err);
    if (each > MAX_REPLICAS)
        return refuse(err, KAFKA_INVALID_REPLICATION_FACTOR, "a topic has at most %d replicas",
                      MAX_REPLICAS);
    *replicas = new_replicas(proposal, (size_t)count, each);
    int64_t turn = proposal->metadata->partition_count + proposal->new_partitions;
    spread_deal(&spread, (uint64_t)turn, (size_t)count, each, replicas->items);
    return LEAT_OK;
}

static leat_status check_choice(const struct metadata *metadata, struct wire_int32s nodes,
                                size_t replica_count, leat_error *err)
{
    const int16_t code = KAFKA_INVALID_REPLICA_ASSIGNMENT;
    if (nodes.count == 0)
        return refuse(err, code, "a partition is assigned to no node");
    /* A long list fails at once, on a stranger or a repeat. */
    for (size_t i = 0; i < nodes.count; i++) {
        if (metadata_node(metadata, nodes.items[i]) == NULL)
            return refuse(err, code,
                          "a partition is assigned to node %d, which is not in the cluster",
                          nodes.items[i]);
        for (size_t before = 0; before < i; before++) {
            if (nodes.items[before] == nodes.items[i])
                return refuse(err, code, "a partition is assigned to node %d twice",
                              nodes.items[i]);
        }
    }
    if (nodes.count != replica_count)
        return refuse(err, code, "a partition is assigned to %zu nodes, and the others to %zu",
                      nodes.count, replica_count);
    return LEAT_OK;
}

leat_status place_new_topic(struct proposal *proposal, struct replica_assignment_array chosen,
                            int16_t *replica_count, struct wire_int32s *replicas, leat_error *err)
{
    size_t each = chosen.items[0].replicas.count;
    LEAT_TRY(check_choice(proposal->metadata, chosen.items[0].replicas, each, err));
    *replica_count = (int16_t)each;
    *replicas = new_replicas(proposal, chosen.count, each);
    bool *seen = ARENA_NEW(&proposal->arena, bool, chosen.count);
    for (size_t i = 0; i < chosen.count; i++) {
        size_t index = (size_t)chosen.items[i].index;
        if (index >= chosen.count || seen[index])
            return refuse(err, KAFKA_INVALID_REPLICA_ASSIGNMENT,
                          "the assignments must be for partitions 0 to %zu, once each",
                          chosen.count - 1);
        seen[index] = true;
        LEAT_TRY(check_choice(proposal->metadata, chosen.items[i].replicas, each, err));
        memcpy(replicas->items + index * each, chosen.items[i].replicas.items,
               each * sizeof(int32_t));
    }
    return LEAT_OK;
}

leat_status place_new_partitions(struct proposal *proposal, struct new_partition_array chosen,
                                 int16_t replica_count, struct wire_int32s *replicas,
                                 leat_error *err)
{
    size_t each = (size_t)replica_count;
    *replicas = new_replicas(proposal, chosen.count, each);
    for (size_t i = 0; i < chosen.count; i++) {
        LEAT_TRY(check_choice(proposal->metadata, chosen.items[i].replicas, each, err));
        memcpy(replicas->items + i * each, chosen.items[i].replicas.items, each * sizeof(int32_t));
    }
    return LEAT_OK;
}
