/* Decides which faults the promise covers, from what the replicas really held. */
#include "tests/sim/world.h"

static bool is_among(const struct replica_facts *replica, replica_set set)
{
    return assignment_bit_of(&replica->partition->assignment, replica->node->id) & set;
}

static void tell(struct world *world, const struct partition_facts *partition, const char *news)
{
    world_note(world, "the promise %s for %s-%d", news, FACTS_ARG(partition));
}

/* Until there is a leader in an epoch after `epoch`. */
static void suspend(struct world *world, struct partition_facts *partition, enum forgetting what,
                    int32_t epoch)
{
    if (partition->history != NULL && facts_are_current(partition))
        history_forget(&world->history, partition->history, what);
    if (partition->suspended)
        return;
    tell(world, partition, "is suspended");
    partition->suspended = true;
    partition->suspended_in_epoch = epoch;
    world->tally.promises_suspended++;
}

/* Whether there is a new leader, no node that still believes in an old one, and no replica that
 * could yet be elected for what it held before. */
static bool may_resume(const struct partition_facts *partition)
{
    const struct assignment *assignment = &partition->assignment;
    if (assignment->leader == NO_NODE ||
        assignment->leader_epoch <= partition->suspended_in_epoch ||
        (assignment->eligible | assignment->crashed) != 0)
        return false;
    for (size_t i = 0; i < MAX_NODES; i++) {
        const struct replica_facts *replica = &partition->replicas[i];
        if (replica->assigned && replica->assignment.leader_epoch < assignment->leader_epoch)
            return false;
        if (replica->excused && is_among(replica, assignment->in_sync))
            return false;
    }
    return true;
}

static void resume(struct world *world, struct partition_facts *partition)
{
    tell(world, partition, "holds again");
    partition->suspended = false;
    partition->committed_end = 0;
    partition->committed.count = partition->last_stable.count = 0;
    for (size_t i = 0; i < MAX_NODES; i++) {
        partition->replicas[i].astray = true;
        insides_touch(&partition->replicas[i]);
    }
    if (partition->history != NULL && facts_are_current(partition))
        partition->history->contested = false;
}

/* The worst that has befallen the records. Those that were never synced are promised only while a
 * member of the last set keeps its cache. Synced ones are promised while any replica has them. */
static enum loss loss_of(const struct partition_facts *partition)
{
    enum loss least = LOST_DISK;
    bool held = false;
    for (size_t i = 0; i < MAX_NODES; i++) {
        const struct replica_facts *replica = &partition->replicas[i];
        if (is_among(replica, last_set(&partition->assignment)))
            least = MIN(least, replica->lost);
        else if (is_among(replica, assignment_all(&partition->assignment)))
            held |=
                replica->lost == LOST_NOTHING && replica_holds(replica, partition->committed_end);
    }
    return least == LOST_DISK && held ? LOST_NOTHING : least;
}

void promise_review(struct world *world, struct partition_facts *partition)
{
    const struct assignment *assignment = &partition->assignment;
    bool any_lost = false;
    for (size_t i = 0; i < MAX_NODES; i++) {
        struct replica_facts *replica = &partition->replicas[i];
        if (!replica->excused && is_among(replica, assignment->in_sync))
            replica->lost = LOST_NOTHING;
        any_lost |= replica->lost != LOST_NOTHING;
    }
    enum loss loss = any_lost ? loss_of(partition) : LOST_NOTHING;
    if (loss != LOST_NOTHING)
        suspend(world, partition, loss == LOST_CACHE ? FORGET_FRAGILE : FORGET_ALL, -1);
    else if (partition->suspended && may_resume(partition))
        resume(world, partition);
}

static void note_leader(struct world *world, const struct partition_facts *partition,
                        const struct assignment *before)
{
    struct tally *tally = &world->tally;
    replica_set leader = assignment_bit_of(before, partition->assignment.leader);
    world->history.first_pass_of_leader = world->history.passes + 1;
    tally->leaders_from_in_sync += (leader & before->in_sync) != 0;
    tally->leaders_from_eligible += (leader & before->eligible) != 0;
    tally->leaders_from_crashed += (leader & before->crashed) != 0;
    tally->leaders_from_doubted += (leader & before->doubted) != 0;
    tally->leaders_from_outside += (leader & last_set(before)) == 0;
}

/* A node that is not registered yet applies assignments unseen. So a leader can have come and gone,
 * which takes two epochs. */
static bool may_have_been_unclean(const struct assignment *now, const struct assignment *before)
{
    if (now->leader == NO_NODE)
        return now->leader_epoch > before->leader_epoch + 1;
    replica_set fit = before->in_sync | before->eligible | before->crashed;
    return now->version != before->version + 1 || !(assignment_bit_of(before, now->leader) & fit);
}

/* A move that ended unseen can have left only replicas that have since lost their records. */
static bool has_moved_unseen(const struct assignment *now, const struct assignment *before)
{
    bool moved = false;
    for (size_t i = 0; i < before->replica_count; i++)
        moved |= assignment_bit_of(now, before->replicas[i]) == 0;
    return moved && now->version > before->version + 1;
}

void promise_note_epoch(struct world *world, struct partition_facts *partition,
                        const struct assignment *before)
{
    if (partition->assignment.leader != NO_NODE)
        note_leader(world, partition, before);
    if (partition->history != NULL && partition->history->topic->rules.unclean &&
        may_have_been_unclean(&partition->assignment, before))
        suspend(world, partition, FORGET_ALL_WHILE_CONTESTED, before->leader_epoch);
    if (has_moved_unseen(&partition->assignment, before))
        promise_review(world, partition);
}

void promise_start_over(struct sim_node *survivor)
{
    struct insides *insides = &survivor->world->insides;
    insides->raft_leaders.count = insides->commands.count = 0;
    insides->raft_commit_index = 0;
    bool commits_lost = false;
    for (size_t i = 0; i < survivor->world->node_count; i++)
        insides->nodes[i].outcast = i != survivor->number;
    TABLE_EACH (struct partition_facts, partition, &insides->partitions) {
        const struct replica_facts *replica = &partition->replicas[survivor->number];
        if (replica->lost != LOST_NOTHING || !replica_holds(replica, partition->committed_end) ||
            !is_among(replica, assignment_all(&partition->assignment))) {
            suspend(survivor->world, partition, FORGET_ALL, partition->assignment.leader_epoch);
            commits_lost |= partition->history == NULL && !partition->of_transactions;
            if (partition->history == NULL)
                trades_lose_coordinators(&survivor->world->history.trades);
        }
        for (size_t i = 0; i < MAX_NODES; i++)
            partition->replicas[i].excused = true;
        partition->leaders.count = 0;
        partition->assignment.version = -1;
    }
    history_recovered(&survivor->world->history, commits_lost);
}

bool promise_covers_loss_of(struct sim_node *node)
{
    TABLE_EACH (struct partition_facts, partition, &node->world->insides.partitions) {
        const struct assignment *assignment = &partition->assignment;
        bool covered = assignment_bit_of(assignment, node->id) == 0;
        for (size_t i = 0; i < MAX_NODES; i++) {
            const struct replica_facts *other = &partition->replicas[i];
            covered |= i != node->number && other->lost == LOST_NOTHING &&
                       is_among(other, assignment->in_sync & ~assignment->removing);
        }
        if (!covered && facts_are_current(partition))
            return false;
    }
    return true;
}

bool promise_has_untold_loss(struct world *world)
{
    TABLE_EACH (struct partition_facts, partition, &world->insides.partitions)
        for (size_t i = 0; i < MAX_NODES; i++)
            if (partition->replicas[i].lost == LOST_DISK && partition->replicas[i].excused &&
                is_among(&partition->replicas[i], last_set(&partition->assignment)) &&
                facts_are_current(partition))
                return true;
    return false;
}
