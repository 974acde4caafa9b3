/* Stands between each node's quorum and its metadata, and checks I1 and I2. */
#include "broker/quorum/quorum.h"
#include "common/base/crc32c.h"
#include "tests/sim/world.h"

static struct node_facts *facts_of_node(const struct sim_node *node)
{
    return &node->world->insides.nodes[node->number];
}

static void check_command(struct sim_node *node, leat_bytes command)
{
    struct insides *insides = &node->world->insides;
    struct node_facts *facts = facts_of_node(node);
    size_t index = (size_t)quorum_status(node->broker->quorum).applied_index;
    uint32_t checksum = crc32c(0, command.data, command.size) | 1;
    while (insides->commands.count <= index)
        *VECTOR_PUSH(&insides->commands) = 0;
    if (insides->commands.items[index] == 0)
        insides->commands.items[index] = checksum;
    bool in_order = index >= facts->next_index;
    for (size_t passed = facts->next_index; passed > 0 && passed < index; passed++)
        in_order &= insides->commands.items[passed] == 0;
    if (insides->commands.items[index] != checksum || !in_order)
        insides_fail(node->world, "I2: node %d applied %s at index %zu", node->id,
                     in_order ? "another command" : "a command out of turn", index);
    facts->next_index = index + 1;
}

/* Entry number n has offset n - 1 in the metadata log, and its term is that batch's epoch. */
static void check_commit(struct sim_node *node)
{
    struct insides *insides = &node->world->insides;
    struct quorum_status status = quorum_status(node->broker->quorum);
    if (status.commit_index <= insides->raft_commit_index)
        return;
    insides->raft_commit_index = status.commit_index;
    struct log *log = store_log(node->broker->store, (struct log_id){METADATA_TOPIC_ID, 0});
    const struct epoch_start *terms;
    size_t count = log_epochs(log, &terms);
    if (status.leader == node->id && !status.alone && count > 0 &&
        (terms[count - 1].epoch != status.term || terms[count - 1].offset >= status.commit_index))
        insides_fail(node->world, "I2: node %d committed an entry from before its term, %d",
                     node->id, status.term);
    log_release(log);
}

/* What a node replays while it opens has no index yet. Its outcome is compared in the end. */
static leat_status apply(void *context, leat_bytes command, leat_error *err)
{
    const struct quorum_machine *real = facts_of_node(context)->machine;
    if (node_is_running(context)) {
        check_command(context, command);
        check_commit(context);
    }
    return real->apply(real->context, command, err);
}

static void save(void *context, struct buffer *out)
{
    const struct quorum_machine *real = facts_of_node(context)->machine;
    real->save(real->context, out);
}

static leat_status restore(void *context, leat_bytes snapshot, leat_error *err)
{
    const struct quorum_machine *real = facts_of_node(context)->machine;
    facts_of_node(context)->next_index = 0;
    return real->restore(real->context, snapshot, err);
}

static void check_leader(struct sim_node *node)
{
    struct insides *insides = &node->world->insides;
    struct quorum_status status = quorum_status(node->broker->quorum);
    while (insides->raft_leaders.count <= (size_t)status.term)
        *VECTOR_PUSH(&insides->raft_leaders) = NO_NODE;
    /* A leader starts with what it knew as a follower, which perhaps no node has applied. */
    if (status.leader != NO_NODE && insides->raft_leaders.items[status.term] == NO_NODE)
        insides->raft_commit_index = MAX(insides->raft_commit_index, status.commit_index);
    int32_t *leader = &insides->raft_leaders.items[status.term];
    if (*leader == NO_NODE && status.leader != NO_NODE) {
        *leader = status.leader;
        world_note(node->world, "node %d leads the quorum in term %d", *leader, status.term);
    }
    if (status.leader != NO_NODE && status.leader != *leader)
        insides_fail(node->world, "I1: nodes %d and %d both lead term %d", *leader, status.leader,
                     status.term);
}

static void changed(void *context)
{
    const struct quorum_machine *real = facts_of_node(context)->machine;
    if (node_is_running(context))
        check_leader(context);
    real->changed(real->context);
}

uint32_t raft_facts_state(struct sim_node *node)
{
    struct buffer state = {0};
    save(node, &state);
    uint32_t checksum = crc32c(0, state.data, state.size);
    buffer_free(&state);
    return checksum;
}

struct quorum_machine raft_facts_interpose(struct sim_node *node,
                                           const struct quorum_machine *machine)
{
    struct node_facts *facts = facts_of_node(node);
    if (facts->machine == NULL)
        facts->machine = NEW(struct quorum_machine);
    *facts->machine = *machine;
    facts->next_index = 0;
    return facts->outcast ? *machine : (struct quorum_machine){node, apply, save, restore, changed};
}
