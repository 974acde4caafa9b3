#include "broker/cluster/transition.h"

static replica_set without(replica_set set, replica_set others)
{
    return (replica_set)(set & ~others);
}

static int32_t first_of(const struct assignment *assignment, replica_set set)
{
    return set == 0 ? NO_NODE : assignment->replicas[__builtin_ctz(set)];
}

replica_set assignment_bits_of(const struct assignment *assignment, struct wire_int32s nodes)
{
    replica_set set = 0;
    for (size_t i = 0; i < nodes.count; i++)
        set |= assignment_bit_of(assignment, nodes.items[i]);
    return set;
}

const char *assignment_fault(const struct assignment *assignment)
{
    const struct assignment *a = assignment;
    if (a->replica_count < 1 || a->replica_count > MAX_REPLICAS)
        return "it has no replica, or too many";
    for (size_t i = 0; i < a->replica_count; i++) {
        if (assignment_bit_of(a, a->replicas[i]) != replica_bit(i))
            return "it has a replica twice";
    }
    replica_set last = assignment_last_set(a);
    if (without(last | a->adding | a->removing, assignment_all(a)) != 0)
        return "one of its sets names no replica";
    if (last == 0 ||
        replica_set_size(last) != replica_set_size(a->in_sync) + replica_set_size(a->eligible) +
                                      replica_set_size(a->crashed) + replica_set_size(a->doubted))
        return "its last in-sync set is empty, or has a replica twice";
    if ((a->adding & a->removing) != 0 || a->removing == assignment_all(a))
        return "its move makes no sense";
    if (a->min_in_sync < 1 || a->min_in_sync > a->replica_count - replica_set_size(a->adding))
        return "its minimum is out of range";
    if (a->leader != NO_NODE && (a->in_sync & assignment_bit_of(a, a->leader)) == 0)
        return "its leader is not in sync";
    return NULL;
}

static bool is_same(const struct assignment *a, const struct assignment *b)
{
    return a->leader == b->leader && a->leader_epoch == b->leader_epoch &&
           a->replica_count == b->replica_count && a->min_in_sync == b->min_in_sync &&
           a->in_sync == b->in_sync && a->eligible == b->eligible && a->crashed == b->crashed &&
           a->doubted == b->doubted && a->adding == b->adding && a->removing == b->removing &&
           memcmp(a->replicas, b->replicas, a->replica_count * sizeof *a->replicas) == 0;
}

static uint8_t minimum_of(unsigned replicas, int32_t setting)
{
    if (setting == 0)
        return replicas >= 3 ? 2 : 1;
    return (uint8_t)MIN((unsigned)setting, replicas);
}

/* Appends the nodes of `set` to a list, in their order. */
static void append_nodes(const struct assignment *assignment, replica_set set,
                         struct wire_int32s *nodes)
{
    for (size_t i = 0; i < assignment->replica_count; i++) {
        if (set & replica_bit(i))
            nodes->items[nodes->count++] = assignment->replicas[i];
    }
}

/* Makes `nodes` the replicas. Each keeps its standing, and a leader that is not among them is
 * followed by the first that is in sync. */
static void rearrange(struct assignment *assignment, struct wire_int32s nodes)
{
    const struct assignment old = *assignment;
    *assignment = (struct assignment){.leader = old.leader,
                                      .leader_epoch = old.leader_epoch,
                                      .version = old.version,
                                      .replica_count = (uint8_t)nodes.count};
    for (size_t i = 0; i < nodes.count; i++) {
        replica_set was = assignment_bit_of(&old, nodes.items[i]);
        replica_set bit = replica_bit(i);
        assignment->replicas[i] = nodes.items[i];
        assignment->in_sync |= old.in_sync & was ? bit : 0;
        assignment->eligible |= old.eligible & was ? bit : 0;
        assignment->crashed |= old.crashed & was ? bit : 0;
        assignment->doubted |= old.doubted & was ? bit : 0;
        assignment->adding |= was == 0 || old.adding & was ? bit : 0;
    }
    if (old.leader != NO_NODE && assignment_bit_of(assignment, old.leader) == 0)
        assignment->leader = first_of(assignment, assignment->in_sync);
}

static void complete_if_ready(struct assignment *assignment, int32_t setting)
{
    replica_set staying = without(assignment_all(assignment), assignment->removing);
    if (assignment->leader == NO_NODE || without(assignment->adding, assignment->in_sync) != 0 ||
        replica_set_size(assignment->in_sync & staying) <
            minimum_of(replica_set_size(staying), setting))
        return;
    int32_t space[MAX_REPLICAS];
    struct wire_int32s nodes = {space, 0};
    append_nodes(assignment, staying, &nodes);
    rearrange(assignment, nodes);
    assignment->adding = 0;
}

static bool has_lost_a_replica(const struct assignment *assignment, const struct assignment *before)
{
    for (size_t i = 0; i < before->replica_count; i++) {
        if (assignment_bit_of(assignment, before->replicas[i]) == 0)
            return true;
    }
    return false;
}

/* Draws the consequences of a change. */
static void settle(struct assignment *assignment, const struct assignment *before, int32_t setting)
{
    if (assignment_is_moving(assignment))
        complete_if_ready(assignment, setting);
    assignment->min_in_sync =
        minimum_of(assignment->replica_count - replica_set_size(assignment->adding), setting);
    if (assignment->leader != NO_NODE && assignment_has_minimum(assignment))
        assignment->eligible = assignment->crashed = assignment->doubted = 0;
    if (assignment->leader != before->leader || has_lost_a_replica(assignment, before))
        assignment->leader_epoch = before->leader_epoch + 1;
    if (!is_same(assignment, before))
        assignment->version = before->version + 1;
}

static void set_in_sync(struct assignment *assignment, replica_set in_sync)
{
    assignment->eligible = without(assignment->eligible | assignment->in_sync, in_sync);
    assignment->crashed = without(assignment->crashed, in_sync);
    assignment->doubted = without(assignment->doubted, in_sync);
    assignment->in_sync = in_sync;
}

/* Also where the leader is the same node, in another run. */
static void crown(struct assignment *assignment, int32_t leader, const struct assignment *before)
{
    assignment->leader = leader;
    assignment->leader_epoch = before->leader_epoch + 1;
    set_in_sync(assignment, assignment->in_sync | assignment_bit_of(assignment, leader));
}

struct assignment transition_create(struct wire_int32s replicas, replica_set live, int32_t setting)
{
    struct assignment assignment = {.replica_count = (uint8_t)replicas.count, .in_sync = live};
    memcpy(assignment.replicas, replicas.items, replicas.count * sizeof *replicas.items);
    assignment.leader = first_of(&assignment, live);
    /* There is nothing yet that they could lack. */
    assignment.eligible = without(assignment_all(&assignment), live);
    const struct assignment before = assignment;
    settle(&assignment, &before, setting);
    assignment.version = 0;
    return assignment;
}

static enum election elect_at_once(struct assignment *assignment, replica_set electable,
                                   const struct assignment *before)
{
    const struct {
        enum election grounds;
        replica_set candidates;
    } ranks[] = {
        {ELECTION_IN_SYNC, assignment->in_sync},
        {ELECTION_ELIGIBLE, assignment->eligible},
        {ELECTION_SOLE, assignment->replica_count == 1 ? replica_bit(0) : 0},
    };
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        if (ranks[i].candidates & electable) {
            crown(assignment, first_of(assignment, ranks[i].candidates & electable), before);
            return ranks[i].grounds;
        }
    }
    return ELECTION_NONE;
}

enum election transition_roll_call(struct assignment *assignment, struct absences absences,
                                   int32_t setting)
{
    const struct assignment before = *assignment;
    set_in_sync(assignment, without(assignment->in_sync, absences.left));
    assignment->crashed |= assignment->eligible & (absences.crashed | absences.doubted);
    assignment->eligible = without(assignment->eligible, assignment->crashed);
    assignment->doubted |= assignment->crashed & absences.doubted;
    assignment->crashed = without(assignment->crashed, assignment->doubted);
    if (assignment_bit_of(assignment, assignment->leader) & absences.left)
        assignment->leader = NO_NODE;
    enum election grounds = assignment->leader == NO_NODE
                                ? elect_at_once(assignment, absences.electable, &before)
                                : ELECTION_NONE;
    settle(assignment, &before, setting);
    return grounds;
}

void transition_in_sync(struct assignment *assignment, replica_set in_sync, int32_t setting)
{
    const struct assignment before = *assignment;
    set_in_sync(assignment, in_sync);
    settle(assignment, &before, setting);
    assignment->version = before.version + 1;
}

void transition_elect(struct assignment *assignment, int32_t leader, enum election grounds,
                      int32_t setting)
{
    const struct assignment before = *assignment;
    /* The history starts anew, and having all of the old one counts for nothing. */
    if (grounds == ELECTION_UNCLEAN)
        assignment->eligible = assignment->crashed = assignment->doubted = 0;
    crown(assignment, leader, &before);
    settle(assignment, &before, setting);
}

void transition_minimum(struct assignment *assignment, int32_t setting)
{
    const struct assignment before = *assignment;
    settle(assignment, &before, setting);
}

enum move_verdict transition_move(struct assignment *assignment, struct wire_int32s target,
                                  int32_t setting)
{
    const struct assignment before = *assignment;
    replica_set original = without(assignment_all(&before), before.adding);
    replica_set wanted = assignment_bits_of(&before, target);
    replica_set unwanted = without(original, wanted);
    replica_set dropped = without(before.adding, wanted);
    if (target.count + replica_set_size(unwanted) > MAX_REPLICAS)
        return MOVE_TOO_WIDE;
    /* An eligible replica will not do: it is away, and its disk may be why. */
    if ((dropped & assignment_last_set(&before)) != 0 && without(before.in_sync, dropped) == 0)
        return MOVE_UNSAFE;

    int32_t space[MAX_REPLICAS];
    struct wire_int32s nodes = {space, 0};
    for (; nodes.count < target.count; nodes.count++)
        space[nodes.count] = target.items[nodes.count];
    append_nodes(&before, unwanted, &nodes);
    rearrange(assignment, nodes);
    if (target.count > 0)
        assignment->removing =
            without(assignment_all(assignment), assignment_bits_of(assignment, target));
    settle(assignment, &before, setting);
    return MOVE_MADE;
}

void transition_keep_only(struct assignment *assignment, int32_t node, int32_t epochs)
{
    /* Near the end of the range, half of what is left stays for the elections to come. */
    int32_t jump = MIN(epochs, (INT32_MAX - assignment->leader_epoch) / 2);
    *assignment = (struct assignment){.leader = NO_NODE,
                                      .leader_epoch = assignment->leader_epoch + jump,
                                      .version = assignment->version + 1,
                                      .replica_count = 1,
                                      .min_in_sync = 1,
                                      .eligible = replica_bit(0),
                                      .replicas = {node}};
}
