/* An operator's choice of who votes, within what the leader can do safely. */
#include "broker/quorum/plan.h"
#include "broker/quorum/quorum_private.h"

/* Room to add a voter or two before others are removed. */
#define MAX_CHOSEN_VOTERS (QUORUM_MAX_VOTERS + 2)

static bool could_commit(const struct quorum *quorum, const struct raft_members *members)
{
    size_t in_touch = 0;
    for (size_t i = 0; i < members->count; i++)
        in_touch +=
            members->items[i].voter && quorum_standing(quorum, &members->items[i]).responsive;
    return in_touch > raft_members_voters(members) / 2;
}

static enum vote_change judge(struct quorum *quorum, const struct raft_members *next,
                              const struct raft_member *member)
{
    size_t voters = raft_members_voters(next);
    if (member->voter ? voters > MAX_CHOSEN_VOTERS : voters < PLAN_MIN_VOTERS)
        return member->voter ? VOTE_TOO_MANY : VOTE_TOO_FEW;
    if (member->voter && !plan_is_fit(quorum_standing(quorum, member), quorum->state->commit_index))
        return VOTE_BEHIND;
    if (!could_commit(quorum, next))
        return VOTE_NO_MAJORITY;
    if (member->token != quorum->token)
        return VOTE_WRITTEN;
    raft_hand_over(quorum_event(quorum));
    return VOTE_BUSY;
}

enum vote_change quorum_change_vote(struct quorum *quorum, int32_t node, bool votes, int64_t *index)
{
    if (!raft_may_change_members(quorum_event(quorum)))
        return VOTE_BUSY;
    const struct raft_member *present = raft_members_on_node(&quorum->state->members, node);
    if (present == NULL || present->voter == votes)
        return present == NULL ? VOTE_NO_MEMBER : VOTE_UNCHANGED;
    struct raft_members next = raft_members_copy(&quorum->state->members);
    struct raft_member *member = raft_members_on_node(&next, node);
    member->voter = votes;
    member->abstains = !votes;
    enum vote_change change = judge(quorum, &next, member);
    if (change == VOTE_WRITTEN) {
        LOG_INFO(quorum->broker->logger, "node %d %s, as an operator asked", node,
                 votes ? "now votes" : "votes no longer");
        raft_change_members(quorum->raft, &next);
        *index = quorum->state->members_index;
    }
    raft_members_free(&next);
    return change;
}
