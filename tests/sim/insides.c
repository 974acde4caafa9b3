/* Follows every replica and every assignment, and checks I3 to I8. */
#include "tests/sim/insides.h"

#include "broker/cluster/catalog.h"
#include "broker/cluster/topic_name.h"
#include "broker/node.h"
#include "broker/replica/partition.h"
#include "storage/layout.h"
#include "tests/sim/world.h"

#include <inttypes.h>
#include <stdlib.h>

void insides_free(struct insides *insides)
{
    TABLE_EACH (struct partition_facts, partition, &insides->partitions) {
        for (size_t i = 0; i < MAX_NODES; i++)
            free(partition->replicas[i].epochs.items);
        free(partition->leaders.items);
        free(partition->committed.items);
        free(partition->last_stable.items);
        free(partition);
    }
    table_free(&insides->partitions);
    for (size_t i = 0; i < MAX_NODES; i++) {
        free(insides->nodes[i].machine);
        buffer_free(&insides->nodes[i].journal);
        free(insides->nodes[i].unsynced.items);
    }
    free((void *)insides->touched.items);
    free(insides->raft_leaders.items);
    free(insides->commands.items);
}

void insides_fail(struct world *world, const char *format, ...)
{
    if (world->insides.unchecked)
        return;
    va_list arguments;
    va_start(arguments, format);
    history_vfail(&world->history, format, arguments);
    va_end(arguments);
}

struct replica_facts *insides_replica(struct sim_node *node, struct log_id id)
{
    struct partition_facts *partition =
        table_get(&node->world->insides.partitions, log_id_key(&id));
    return partition == NULL ? NULL : &partition->replicas[node->number];
}

struct partition_facts *facts_of(struct world *world, const struct partition_history *partition)
{
    struct log_id id = {partition->topic->id, partition->index};
    return table_get(&world->insides.partitions, log_id_key(&id));
}

/* The entry that covers the offset, or NULL if the table starts later. */
static const struct epoch_start *epoch_at(const epoch_table *table, int64_t offset)
{
    for (size_t i = table->count; i-- > 0;)
        if (table->items[i].offset <= offset)
            return &table->items[i];
    return NULL;
}

static bool agree_at(const struct replica_facts *replica, int64_t offset)
{
    const struct epoch_start *own = epoch_at(&replica->epochs, offset);
    const struct epoch_start *committed = epoch_at(&replica->partition->committed, offset);
    return committed == NULL || (own != NULL && own->epoch == committed->epoch);
}

/* Two tables differ, if at all, where an entry of either begins. A copy of a compacted log may lack
 * any record, and so any epoch, but what it has must be right. */
static bool agrees(const struct replica_facts *replica, int64_t end)
{
    const struct partition_facts *partition = replica->partition;
    int64_t start = replica->bounds.start;
    for (size_t i = 0; i < replica->epochs.count; i++) {
        int64_t offset = replica->epochs.items[i].offset;
        if (offset > start && offset < end && !agree_at(replica, offset))
            return false;
    }
    for (size_t i = 0; i < partition->committed.count && !partition->compacted; i++) {
        int64_t offset = MAX(partition->committed.items[i].offset, start);
        if (offset < end && !agree_at(replica, offset))
            return false;
    }
    return true;
}

bool replica_holds(const struct replica_facts *replica, int64_t end)
{
    return replica->bounds.durable_end >= end && agrees(replica, end);
}

static void check_holding(const struct replica_facts *replica)
{
    const struct partition_facts *partition = replica->partition;
    const struct assignment *assignment = &partition->assignment;
    struct sim_node *node = replica->node;
    replica_set trusted = assignment->in_sync | assignment->eligible | assignment->crashed;
    if (!(assignment_bit_of(assignment, node->id) & trusted) || replica->excused ||
        partition->suspended)
        return;
    if (!replica_holds(replica, partition->committed_end))
        insides_fail(node->world,
                     "I5: node %d could lead %s-%d, and lacks records: it has synced up to %" PRId64
                     ", and %" PRId64 " are committed",
                     node->id, FACTS_ARG(partition), replica->bounds.durable_end,
                     partition->committed_end);
    if (on_disk_end(replica) < partition->committed_end)
        insides_fail(node->world,
                     "I6: offset %" PRId64 " of %s-%d is committed, and not on the disk of node %d",
                     on_disk_end(replica), FACTS_ARG(partition), node->id);
}

static void check_all_holdings(const struct partition_facts *partition)
{
    for (size_t i = 0; i < MAX_NODES; i++)
        check_holding(&partition->replicas[i]);
}

static void commit_up_to(struct replica_facts *leader)
{
    struct partition_facts *partition = leader->partition;
    epoch_table *committed = &partition->committed;
    for (size_t i = 0; i < leader->epochs.count; i++) {
        struct epoch_start entry = leader->epochs.items[i];
        if (entry.offset < leader->high_watermark && entry.offset >= partition->committed_end &&
            (committed->count == 0 || entry.epoch != committed->items[committed->count - 1].epoch))
            *VECTOR_PUSH(committed) = entry;
    }
    partition->committed_end = leader->high_watermark;
    check_all_holdings(partition);
}

/* False if the topic is gone. */
static bool look_at(struct replica_facts *replica, struct partition_view *view)
{
    struct log_id id = replica->partition->id;
    struct topic *topic = catalog_find_id(replica->node->broker->catalog, id.topic);
    struct partition *partition = topic_partition(topic, id.partition);
    if (partition != NULL) {
        *view = partition_view(partition);
        const struct epoch_start *epochs;
        size_t count = log_epochs(partition_log(partition), &epochs);
        replica->epochs.count = 0;
        for (size_t i = 0; i < count; i++)
            *VECTOR_PUSH(&replica->epochs) = epochs[i];
    }
    topic_release(topic);
    return partition != NULL && !view->bounds.deleted;
}

/* A replica that was copied after the start had moved does not know of transactions before it. */
static void check_last_stable(const struct replica_facts *replica)
{
    struct partition_facts *partition = replica->partition;
    while (partition->last_stable.count <= (size_t)replica->high_watermark)
        *VECTOR_PUSH(&partition->last_stable) = -1;
    int64_t *known = &partition->last_stable.items[replica->high_watermark];
    int64_t lower = MIN(*known, replica->last_stable);
    if (*known >= 0 && *known != replica->last_stable &&
        (lower > partition->highest_start || partition->highest_start == 0))
        insides_fail(replica->node->world,
                     "I8: at watermark %" PRId64 " %s-%d was stable up to %" PRId64
                     ", and node %d says %" PRId64,
                     replica->high_watermark, FACTS_ARG(partition), *known, replica->node->id,
                     replica->last_stable);
    *known = replica->last_stable;
}

static void inspect(struct replica_facts *replica)
{
    struct partition_facts *partition = replica->partition;
    struct sim_node *node = replica->node;
    struct partition_view view;
    if (!replica->assigned || !look_at(replica, &view))
        return;
    replica->bounds = view.bounds;
    replica->high_watermark = view.high_watermark;
    replica->last_stable = view.last_stable;
    partition->highest_start = MAX(partition->highest_start, view.bounds.start);
    if (partition->suspended)
        return;
    replica->astray &= view.role != ROLE_LEADER && !view.settled;
    if (!replica->astray && !agrees(replica, MIN(view.high_watermark, partition->committed_end)))
        insides_fail(node->world, "I4: node %d has other records of %s-%d below %" PRId64, node->id,
                     FACTS_ARG(partition), view.high_watermark);
    if (view.settled)
        check_last_stable(replica);
    if (view.high_watermark > partition->committed_end && view.role == ROLE_LEADER)
        commit_up_to(replica);
    else
        check_holding(replica);
}

void insides_touch(struct replica_facts *replica)
{
    if (replica->touched || !replica->assigned)
        return;
    replica->touched = true;
    *VECTOR_PUSH(&replica->node->world->insides.touched) = replica;
}

void insides_inspect(struct world *world)
{
    struct insides *insides = &world->insides;
    insides->inspecting = true;
    for (size_t i = 0; i < insides->touched.count; i++) {
        struct replica_facts *replica = insides->touched.items[i];
        replica->touched = false;
        if (node_is_running(replica->node))
            inspect(replica);
    }
    insides->touched.count = 0;
    insides->inspecting = false;
}

static bool is_well_formed(const struct assignment *assignment)
{
    unsigned members =
        replica_set_size(assignment->in_sync) + replica_set_size(assignment->eligible) +
        replica_set_size(assignment->crashed) + replica_set_size(assignment->doubted);
    return members == replica_set_size(last_set(assignment)) &&
           (last_set(assignment) & ~assignment_all(assignment)) == 0 &&
           (assignment->leader == NO_NODE ||
            (assignment_bit_of(assignment, assignment->leader) & assignment->in_sync));
}

static bool are_equal(const struct assignment *a, const struct assignment *b)
{
    return a->leader == b->leader && a->leader_epoch == b->leader_epoch &&
           a->in_sync == b->in_sync && last_set(a) == last_set(b) &&
           a->replica_count == b->replica_count &&
           memcmp(a->replicas, b->replicas, a->replica_count * sizeof *a->replicas) == 0;
}

static void check_assignment(struct world *world, struct partition_facts *partition,
                             const struct assignment *assignment)
{
    if (partition->leaders.count == 0)
        partition->first_epoch = assignment->leader_epoch;
    int32_t place = assignment->leader_epoch - partition->first_epoch;
    while ((int32_t)partition->leaders.count <= place)
        *VECTOR_PUSH(&partition->leaders) = 0;
    if (place >= 0 && partition->leaders.items[place] == 0)
        partition->leaders.items[place] = assignment->leader;
    if (place >= 0 && partition->leaders.items[place] != assignment->leader)
        insides_fail(world, "I3: epoch %d of %s-%d has two leaders", assignment->leader_epoch,
                     FACTS_ARG(partition));
    if (!is_well_formed(assignment) || (assignment->version == partition->assignment.version &&
                                        !are_equal(assignment, &partition->assignment)))
        insides_fail(world, "I3: version %d of %s-%d is ill formed, or differs between nodes",
                     assignment->version, FACTS_ARG(partition));
}

static struct partition_facts *follow(struct world *world, const struct topic *topic, int32_t index,
                                      const struct assignment *assignment)
{
    struct partition_facts *partition = NEW(struct partition_facts);
    *partition = (struct partition_facts){
        .id = {topic->id, index}, .compacted = topic->config.compact, .assignment = *assignment};
    partition->assignment.version--;
    partition->of_transactions = bytes_is(topic->name, TRANSACTIONS_TOPIC);
    for (size_t i = 0; i < world->history.topic_count && index < MAX_PARTITIONS; i++)
        if (bytes_is(topic->name, world->history.topics[i].name))
            partition->history = &world->history.topics[i].partitions[index];
    if (partition->history != NULL)
        partition->history->topic->id = topic->id;
    for (size_t i = 0; i < MAX_NODES; i++)
        partition->replicas[i] =
            (struct replica_facts){.partition = partition, .node = &world->nodes[i]};
    table_put(&world->insides.partitions, log_id_key(&partition->id), partition);
    return partition;
}

static void tell(const struct world *world, const struct partition_facts *partition)
{
    const struct assignment *assignment = &partition->assignment;
    struct buffer replicas = {0};
    for (size_t i = 0; i < assignment->replica_count; i++) {
        replica_set bit = replica_bit(i);
        buffer_format(&replicas, " %d%s%s", assignment->replicas[i],
                      assignment->in_sync & bit    ? ""
                      : assignment->eligible & bit ? ":eligible"
                      : assignment->crashed & bit  ? ":crashed"
                      : assignment->doubted & bit  ? ":doubted"
                                                   : ":out",
                      assignment->adding & bit     ? ":adding"
                      : assignment->removing & bit ? ":removing"
                                                   : "");
    }
    world_note(world, "%s-%d: version %d, epoch %d, leader %d, committed %" PRId64 ", replicas%s",
               FACTS_ARG(partition), assignment->version, assignment->leader_epoch,
               assignment->leader, partition->committed_end, (char *)replicas.data);
    buffer_free(&replicas);
}

static void take_assignment(struct world *world, struct partition_facts *partition,
                            const struct assignment *assignment)
{
    struct assignment before = partition->assignment;
    partition->assignment = *assignment;
    if (world->verbosity > 0)
        tell(world, partition);
    world->tally.partitions_offline += assignment->leader == NO_NODE && before.leader != NO_NODE;
    world->tally.partitions_under_minimum +=
        assignment_has_minimum(&before) && !assignment_has_minimum(assignment);
    world->tally.moves_completed +=
        (before.adding | before.removing) && !(assignment->adding | assignment->removing);
    if (assignment->leader_epoch != before.leader_epoch)
        promise_note_epoch(world, partition, &before);
}

void insides_assigned(struct sim_node *node, const struct topic *topic, int32_t index,
                      const struct assignment *assignment)
{
    struct world *world = node->world;
    struct replica_facts *replica = insides_replica(node, (struct log_id){topic->id, index});
    if (replica == NULL)
        replica = &follow(world, topic, index, assignment)->replicas[node->number];
    struct partition_facts *partition = replica->partition;
    check_assignment(world, partition, assignment);
    if (assignment->version > partition->assignment.version)
        take_assignment(world, partition, assignment);
    replica->assignment = *assignment;
    replica->assigned = true;
    replica->excused = false;
    promise_review(world, partition);
    /* What this node holds is looked at once the step is over. */
    insides_touch(replica);
    for (size_t i = 0; i < MAX_NODES; i++)
        if (!partition->replicas[i].touched)
            check_holding(&partition->replicas[i]);
}

void insides_node_ended(struct sim_node *node, enum loss loss)
{
    struct world *world = node->world;
    world->insides.nodes[node->number].unsynced.count = 0;
    world->insides.nodes[node->number].journal.size = 0;
    world->insides.nodes[node->number].outcast &= loss != LOST_DISK;
    world->history.first_pass_of_leader = world->history.passes + 1;
    TABLE_EACH (struct partition_facts, partition, &world->insides.partitions) {
        struct replica_facts *replica = &partition->replicas[node->number];
        bool fragile = partition->history != NULL && partition->history->topic->was_unsynced;
        replica->assigned = false;
        if (loss == LOST_DISK || (loss == LOST_CACHE && fragile)) {
            replica->lost = MAX(replica->lost, loss);
            replica->excused = true;
        }
        promise_review(world, partition);
    }
}

void insides_check_committed(struct world *world, const struct sent *sent, int64_t offset)
{
    const struct partition_facts *partition = facts_of(world, sent->partition);
    if (history_trusts(sent) && partition != NULL && !partition->suspended &&
        offset >= partition->committed_end)
        insides_fail(world, "I7: a client was told of offset %" PRId64 " of %s-%d, uncommitted",
                     offset, FACTS_ARG(partition));
}
