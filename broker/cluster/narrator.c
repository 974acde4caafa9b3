#include "broker/cluster/narrator.h"

#include <inttypes.h>

void narrator_free(struct narrator *narrator)
{
    for (size_t i = 0; i < MAX_NARRATED; i++)
        buffer_free(&narrator->lines[i]);
}

static void narrate_registration(const struct logger *logger, const struct node_state *before,
                                 const struct node_state *node)
{
    if (before == NULL)
        LOG_INFO(logger, "node %d has joined the cluster", node->id);
    else if (!uuid_equal(before->folder_id, node->folder_id))
        LOG_WARNING(logger, "node %d has started with another data folder, and will be refilled",
                    node->id);
    else if (before->incarnation != node->incarnation)
        LOG_INFO(logger, "node %d has started again", node->id);
    else if (before->live)
        LOG_INFO(logger, "clients are now sent to node %d at %s", node->id,
                 address_format(&node->address).text);
    else
        LOG_INFO(logger, "node %d is back", node->id);
}

static void narrate_fence(const struct broker *broker, int32_t node)
{
    if (node == broker->settings->node_id)
        LOG_WARNING(broker->logger, "the controller lost touch with this node, and has given its "
                                    "partitions to others until it is back");
    else
        LOG_WARNING(broker->logger,
                    "node %d is fenced: it leads nothing and is in sync nowhere until it is back",
                    node);
}

void narrate_node(struct narrator *narrator, const struct node_state *before,
                  const struct node_state *node)
{
    const struct broker *broker = narrator->broker;
    const struct logger *logger = broker->logger;
    if (node == NULL && before->id == broker->settings->node_id)
        LOG_WARNING(logger, "this node has been removed from the cluster, and can be stopped");
    else if (node == NULL)
        LOG_INFO(logger, "node %d has been removed from the cluster", before->id);
    else if (before != NULL && before->draining != node->draining)
        LOG_INFO(logger, "node %d is %s drained", node->id,
                 node->draining ? "being" : "no longer being");
    else if (node->live)
        narrate_registration(logger, before, node);
    else if (node->stopped)
        LOG_INFO(logger, "node %d is stopping", node->id);
    else
        narrate_fence(broker, node->id);
}

static void list_nodes(struct buffer *line, const struct assignment *assignment, replica_set set)
{
    const char *separator = "";
    for (size_t i = 0; i < assignment->replica_count; i++) {
        if (set & replica_bit(i)) {
            buffer_format(line, "%s%d", separator, assignment->replicas[i]);
            separator = ",";
        }
    }
}

static void describe(struct buffer *line, const struct topic_state *topic, int32_t index)
{
    const struct assignment *assignment = &topic->partitions[index];
    line->size = 0;
    buffer_format(line, "%.*s-%d ", BYTES_ARG(topic->name), index);
    if (assignment->leader == NO_NODE) {
        buffer_format(line, "has no leader, and waits for one of the nodes ");
        list_nodes(line, assignment, assignment_last_set(assignment));
        return;
    }
    buffer_format(line, "is led by node %d in epoch %d, with ", assignment->leader,
                  assignment->leader_epoch);
    list_nodes(line, assignment, assignment->in_sync);
    buffer_format(line, " in sync of ");
    list_nodes(line, assignment, assignment_all(assignment));
}

void narrate_partition(struct narrator *narrator, const struct topic_state *topic, int32_t index,
                       const struct assignment *before)
{
    const struct assignment *after = &topic->partitions[index];
    bool new_epoch = after->leader_epoch != before->leader_epoch;
    int growth = (int)replica_set_size(after->in_sync) - (int)replica_set_size(before->in_sync);
    if (!new_epoch && growth == 0 && after->replica_count == before->replica_count)
        return;
    bool only_fewer =
        after->leader == before->leader && after->replica_count < before->replica_count;
    narrator->new_leaders += new_epoch && after->leader != NO_NODE && !only_fewer;
    narrator->shrunk += growth < 0;
    narrator->grown += growth > 0;
    if (narrator->changed < MAX_NARRATED)
        describe(&narrator->lines[narrator->changed], topic, index);
    narrator->changed++;
}

static void summarise(const struct narrator *narrator, const struct metadata *metadata)
{
    const struct {
        size_t count;
        const char *what;
    } parts[] = {
        {narrator->new_leaders, "with a new leader"},
        {narrator->shrunk, "with fewer replicas in sync"},
        {narrator->grown, "with more replicas in sync"},
        {(size_t)metadata->last.moves_completed, "no longer moving"},
    };
    struct buffer line = {0};
    buffer_format(&line, "%zu partitions changed", narrator->changed);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].count > 0)
            buffer_format(&line, ", %zu %s", parts[i].count, parts[i].what);
    }
    LOG_INFO(narrator->broker->logger, "%s; %" PRId64 " are now under-replicated",
             (const char *)line.data, metadata->tally.under_replicated);
    buffer_free(&line);
}

void narrate_command(struct narrator *narrator, const struct metadata *metadata)
{
    const struct logger *logger = narrator->broker->logger;
    const struct command_effects *effects = &metadata->last;
    if (narrator->changed == 0)
        return;
    if (narrator->changed > MAX_NARRATED)
        summarise(narrator, metadata);
    for (size_t i = 0; narrator->changed <= MAX_NARRATED && i < narrator->changed; i++)
        LOG_INFO(logger, "%s", (const char *)narrator->lines[i].data);
    if (effects->leaders_lost > 0)
        LOG_WARNING(logger,
                    "partitions without a leader: %" PRId64
                    ". None of their replicas that is up is known to have every record",
                    metadata->tally.offline);
    if (effects->elections[ELECTION_UNCLEAN] > 0)
        LOG_WARNING(logger,
                    "partitions with an unclean election: %" PRId64
                    ". They may have lost acknowledged records",
                    effects->elections[ELECTION_UNCLEAN]);
    narrator->changed = narrator->new_leaders = narrator->shrunk = narrator->grown = 0;
}

void narrate_lease(struct narrator *narrator, bool has_lease, bool in_good_standing)
{
    const struct logger *logger = narrator->broker->logger;
    if (has_lease && narrator->lost_lease)
        LOG_INFO(logger, "this node is serving again");
    else if (!has_lease && in_good_standing)
        LOG_WARNING(logger, "this node has not heard from a majority of the voters for too long, "
                            "and serves no partition until it does");
    narrator->lost_lease = !has_lease;
}
