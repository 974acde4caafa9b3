/* The changes that an operator asks for in where partitions lie, who leads them, and which nodes
 * there are. */
#include "broker/cluster/proposal.h"

#include "broker/cluster/survey.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>

static bool has_node(struct wire_int32s nodes, int32_t node)
{
    for (size_t i = 0; i < nodes.count; i++) {
        if (nodes.items[i] == node)
            return true;
    }
    return false;
}

bool proposal_node_is_up(const struct proposal *proposal, int32_t node)
{
    return has_node(proposal->up, node);
}

static struct assignment_mark mark_of(const struct topic_state *topic, int32_t index)
{
    return (struct assignment_mark){topic->id, index, topic->partitions[index].version};
}

void proposal_elect(struct proposal *proposal, const struct topic_state *topic, int32_t index,
                    int32_t leader, enum election grounds)
{
    struct leader_entry entry = {mark_of(topic, index), leader, (int8_t)grounds};
    proposal_add(proposal, &(struct entry){ENTRY_LEADER, .leader = entry});
}

static leat_status check_partition(const struct proposal *proposal, const struct topic_state *topic,
                                   int32_t index, leat_error *err)
{
    if (topic == NULL)
        return refuse(err, KAFKA_UNKNOWN_TOPIC_OR_PARTITION, "there is no such topic");
    if (index < 0 || index >= topic->partition_count)
        return refuse(err, KAFKA_UNKNOWN_TOPIC_OR_PARTITION, "topic %.*s has no partition %d",
                      BYTES_ARG(topic->name), index);
    return proposal_check_room(proposal, err);
}

static leat_status check_target(const struct metadata *metadata, const struct assignment *from,
                                struct wire_int32s target, leat_error *err)
{
    const int16_t code = KAFKA_INVALID_REPLICA_ASSIGNMENT;
    if (target.count == 0 || target.count > MAX_REPLICAS)
        return refuse(err, code, "a partition has 1 to %d replicas, not %zu", MAX_REPLICAS,
                      target.count);
    for (size_t i = 0; i < target.count; i++) {
        int32_t id = target.items[i];
        const struct node_state *node = metadata_node(metadata, id);
        if (node == NULL)
            return refuse(err, code, "node %d is not in the cluster", id);
        if (has_node((struct wire_int32s){target.items, i}, id))
            return refuse(err, code, "node %d is named twice", id);
        if (node->draining && assignment_bit_of(from, id) == 0)
            return refuse(err, code, "node %d is being drained, and takes no new replicas", id);
    }
    return LEAT_OK;
}

leat_status propose_move(struct proposal *proposal, const struct topic_state *topic, int32_t index,
                         struct wire_int32s target, leat_error *err)
{
    LEAT_TRY(check_partition(proposal, topic, index, err));
    struct assignment trial = topic->partitions[index];
    if (target.items != NULL)
        LEAT_TRY(check_target(proposal->metadata, &trial, target, err));
    else if (!assignment_is_moving(&trial))
        return refuse(err, KAFKA_NO_REASSIGNMENT_IN_PROGRESS, "%.*s-%d is not being moved",
                      BYTES_ARG(topic->name), index);
    switch (transition_move(&trial, target, topic_min_in_sync(proposal->metadata, topic))) {
    case MOVE_TOO_WIDE:
        return refuse(err, KAFKA_INVALID_REPLICA_ASSIGNMENT,
                      "the old replicas and the new are more than %d together: move in two steps",
                      MAX_REPLICAS);
    case MOVE_UNSAFE:
        return refuse(err, KAFKA_INVALID_REPLICA_ASSIGNMENT,
                      "that could lose records of %.*s-%d: only the replicas being added are known "
                      "to have them all",
                      BYTES_ARG(topic->name), index);
    case MOVE_MADE:
        break;
    }
    if (trial.version != topic->partitions[index].version)
        proposal_add(proposal,
                     &(struct entry){ENTRY_MOVE, .move = {mark_of(topic, index), target}});
    return LEAT_OK;
}

static leat_status elect_preferred(struct proposal *proposal, const struct topic_state *topic,
                                   int32_t index, leat_error *err)
{
    const struct assignment *assignment = &topic->partitions[index];
    int32_t preferred = assignment->replicas[0];
    if (assignment->leader == preferred)
        return refuse(err, KAFKA_ELECTION_NOT_NEEDED, "node %d leads already", preferred);
    if ((assignment->in_sync & replica_bit(0)) == 0 || !proposal_node_is_up(proposal, preferred))
        return refuse(err, KAFKA_PREFERRED_LEADER_NOT_AVAILABLE,
                      "the preferred replica, on node %d, is down or out of sync", preferred);
    proposal_elect(proposal, topic, index, preferred, ELECTION_PREFERRED);
    return LEAT_OK;
}

static leat_status elect_unclean(struct proposal *proposal, const struct topic_state *topic,
                                 int32_t index, leat_error *err)
{
    const struct assignment *assignment = &topic->partitions[index];
    if (assignment->leader != NO_NODE)
        return refuse(err, KAFKA_ELECTION_NOT_NEEDED, "node %d leads already", assignment->leader);
    struct ballot ballot = survey_ballot(proposal->survey, proposal, topic, index);
    if (assignment->in_sync != 0 || ballot.answered == 0)
        return refuse(err, KAFKA_ELIGIBLE_LEADERS_NOT_AVAILABLE,
                      "no replica of %.*s-%d is up and has said where its log ends",
                      BYTES_ARG(topic->name), index);
    proposal_elect(proposal, topic, index, assignment->replicas[ballot_longest(&ballot)],
                   ELECTION_UNCLEAN);
    return LEAT_OK;
}

leat_status propose_leader(struct proposal *proposal, const struct topic_state *topic,
                           int32_t index, enum election_type type, leat_error *err)
{
    LEAT_TRY(check_partition(proposal, topic, index, err));
    return type == ELECT_PREFERRED ? elect_preferred(proposal, topic, index, err)
                                   : elect_unclean(proposal, topic, index, err);
}

static leat_status refuse_stranger(int32_t node, leat_error *err)
{
    return refuse(err, KAFKA_BROKER_ID_NOT_REGISTERED, "node %d is not in the cluster", node);
}

leat_status propose_draining(struct proposal *proposal, int32_t node, bool draining,
                             leat_error *err)
{
    const struct node_state *state = metadata_node(proposal->metadata, node);
    if (state == NULL)
        return refuse_stranger(node, err);
    if (state->draining != draining)
        proposal_add(proposal, &(struct entry){ENTRY_DRAINING, .draining = {node, draining}});
    return LEAT_OK;
}

/* A learner does not count: it gets the vote only after the others have committed the removal. */
static leat_status check_majority_without(const struct proposal *proposal, int32_t node,
                                          leat_error *err)
{
    size_t others = 0;
    size_t others_up = 0;
    for (size_t i = 0; i < proposal->voters.count; i++) {
        int32_t voter = proposal->voters.items[i];
        others += voter != node;
        others_up += voter != node && proposal_node_is_up(proposal, voter);
    }
    if (others_up > others / 2)
        return LEAT_OK;
    return refuse(err, KAFKA_INVALID_REQUEST,
                  "without node %d only %zu of %zu voters would be up, which is no majority: "
                  "start or remove those that are down first",
                  node, others_up, others);
}

leat_status propose_node_removal(struct proposal *proposal, int32_t node, leat_error *err)
{
    const struct metadata *metadata = proposal->metadata;
    bool registered = metadata_node(metadata, node) != NULL;
    if (!registered && !has_node(proposal->members, node))
        return refuse_stranger(node, err);
    if (metadata->nodes.count - registered == 0)
        return refuse(err, KAFKA_INVALID_REQUEST, "node %d is the cluster's only node", node);
    int64_t replicas = metadata_replicas_on(metadata, node);
    if (replicas > 0)
        return refuse(err, KAFKA_INVALID_REQUEST,
                      "node %d still holds %" PRId64 " replicas: drain it first", node, replicas);
    if (proposal_node_is_up(proposal, node))
        LEAT_TRY(check_majority_without(proposal, node, err));
    proposal_add(proposal, &(struct entry){ENTRY_REMOVE_NODE, .remove_node = {node}});
    return LEAT_OK;
}
