#include "broker/replica/replication.h"

#include "broker/cluster/catalog.h"
#include "broker/replica/partition_private.h"

#include <stdlib.h>

struct replication {
    struct broker *broker;
    struct replication_statistics figures;
};

struct replication *replication_new(struct broker *broker)
{
    struct replication *replication = NEW(struct replication);
    replication->broker = broker;
    return replication;
}

void replication_free(struct replication *replication)
{
    free(replication);
}

static enum role role_in(const struct assignment *assignment, int32_t node)
{
    if (assignment->leader == NO_NODE || assignment_bit_of(assignment, node) == 0)
        return ROLE_NONE;
    return assignment->leader == node ? ROLE_LEADER : ROLE_FOLLOWER;
}

void replication_assign(struct replication *replication, const struct topic *topic, int32_t index,
                        const struct assignment *assignment)
{
    struct partition *partition = topic->partitions[index];
    struct log *log = partition_lock(partition);
    partition->assignment = *assignment;
    partition->role = role_in(assignment, replication->broker->settings->node_id);
    partition_advance(partition);
    log_unlock(log);
}

void replication_applied(struct replication *replication)
{
    store_commit(replication->broker->store);
}

struct replication_statistics replication_statistics(const struct replication *replication)
{
    return replication->figures;
}
