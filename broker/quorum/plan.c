#include "broker/quorum/plan.h"

/* A learner this close to the commit index would not hold up the others as a voter. */
#define CAUGHT_UP_ENTRIES 8

bool plan_is_fit(struct raft_standing standing, int64_t commit_index)
{
    return standing.responsive && !standing.retiring &&
           standing.match_index > MAX(commit_index - CAUGHT_UP_ENTRIES, 0);
}

static enum plan_step step_for(const struct plan_input *input, const struct plan_node *node)
{
    const struct raft_member *member = raft_members_on_node(input->members, node->node);
    if (node->expelled)
        return member != NULL && member->token != input->leader ? PLAN_REMOVE : PLAN_NOTHING;
    if (node->token == 0)
        return PLAN_NOTHING;
    if (member == NULL || member->token != node->token) {
        /* A copied folder under another id has a member's token, and must not count twice. */
        if (raft_members_find(input->members, node->token) != NULL)
            return PLAN_NOTHING;
        if (member != NULL)
            return member->token == input->leader ? PLAN_NOTHING : PLAN_REPLACE;
        return input->members->count < RAFT_MAX_MEMBERS ? PLAN_ADD : PLAN_NOTHING;
    }
    if (node->address.host[0] != '\0' && !address_equal(&member->address, &node->address))
        return PLAN_READDRESS;
    size_t wanted = member->abstains ? PLAN_MIN_VOTERS : input->max_voters;
    return !member->voter && plan_is_fit(node->standing, input->commit_index) &&
                   raft_members_voters(input->members) < wanted
               ? PLAN_PROMOTE
               : PLAN_NOTHING;
}

static void take_step(struct raft_members *members, enum plan_step step,
                      const struct plan_node *node)
{
    struct raft_member *member = raft_members_on_node(members, node->node);
    struct raft_member learner = {node->token, false, node->node, node->address, false};
    switch (step) {
    case PLAN_NOTHING:
        break;
    case PLAN_REMOVE:
        raft_members_remove(members, member);
        break;
    case PLAN_REPLACE:
        learner.abstains = member->abstains;
        *member = learner;
        break;
    case PLAN_ADD:
        *VECTOR_PUSH(members) = learner;
        break;
    case PLAN_READDRESS:
        member->address = node->address;
        break;
    case PLAN_PROMOTE:
        member->voter = true;
        member->abstains = false;
        break;
    }
}

static bool could_commit(const struct plan_input *input, const struct raft_members *members)
{
    size_t in_touch = 0;
    for (size_t i = 0; i < input->node_count; i++) {
        const struct plan_node *node = &input->nodes[i];
        in_touch += node->standing.responsive && raft_members_votes(members, node->token);
    }
    return in_touch > raft_members_voters(members) / 2;
}

struct plan plan_members(const struct plan_input *input)
{
    for (size_t i = 0; i < input->node_count; i++) {
        const struct plan_node *node = &input->nodes[i];
        enum plan_step step = step_for(input, node);
        if (step == PLAN_NOTHING)
            continue;
        struct plan plan = {step, node->node, raft_members_copy(input->members)};
        take_step(&plan.members, step, node);
        if (could_commit(input, &plan.members))
            return plan;
        raft_members_free(&plan.members);
    }
    return (struct plan){.step = PLAN_NOTHING};
}
