/* Pre-votes and votes. Voters stand one after the other, in the order of the membership, and one
 * that grants a pre-vote holds back; so a vote is seldom split, though nobody waits long. */
#include "broker/quorum/raft_private.h"

#define TURNS_PER_HEARTBEAT 5
#define MAX_BALLOTS 64

static int64_t turn_ms(const struct raft *raft)
{
    return MAX(raft->options.heartbeat_ms / TURNS_PER_HEARTBEAT, 1);
}

/* How many voters stand before this one. The leader, whose loss is the occasion, does not. */
static int64_t rank(const struct raft *raft)
{
    const struct raft_members *members = &raft->state.members;
    int64_t before = 0;
    for (size_t i = 0; i < members->count && members->items[i].token != raft->options.token; i++)
        before += members->items[i].voter && members->items[i].token != raft->state.leader;
    return before;
}

/* One that is retiring leaves the others a whole timeout. It cannot stay out for good: they may
 * need its vote, which it must refuse while its log is the longest. */
void raft_schedule_election(struct raft *raft, int64_t wait_ms)
{
    if (raft->retiring)
        wait_ms += raft->options.election_ms;
    raft->election_ms = raft->now_ms + wait_ms + rank(raft) * turn_ms(raft);
}

void raft_lose_leader(struct raft *raft)
{
    int64_t planned_ms = raft->election_ms;
    raft_schedule_election(raft, 0);
    raft->election_ms = MIN(raft->election_ms, planned_ms);
    raft->state.leader = 0;
}

static bool may_stand(const struct raft *raft)
{
    return !raft->installing && raft->state.vote.term < INT32_MAX - 1 &&
           raft_members_votes(&raft->state.members, raft->options.token);
}

static bool has_majority(const struct raft *raft)
{
    size_t votes = 1;
    for (size_t i = 0; i < raft->supporters.count; i++)
        votes += raft_members_votes(&raft->state.members, raft->supporters.items[i]);
    return raft_is_majority(raft, votes);
}

static void start_canvassing(struct raft *raft, enum raft_role role)
{
    raft->state.role = role;
    raft->supporters.count = 0;
    raft->canvass_due_ms = raft->now_ms;
    raft_schedule_election(raft, raft->options.election_ms);
}

static void stand(struct raft *raft, bool invited)
{
    raft_become_follower(raft, raft->state.vote.term + 1);
    raft->state.vote.voted_for = raft->options.token;
    raft->state.counts.elections_started++;
    raft->invited = invited;
    start_canvassing(raft, RAFT_CANDIDATE);
    if (has_majority(raft))
        raft_become_leader(raft);
}

void raft_check_election(struct raft *raft)
{
    if (raft->now_ms < raft->election_ms)
        return;
    raft->state.leader = 0;
    if (!may_stand(raft)) {
        raft->state.role = RAFT_FOLLOWER;
        raft_schedule_election(raft, raft->options.election_ms);
    } else if (raft->state.role == RAFT_CANDIDATE && !raft_vote_is_stored(raft)) {
        raft_schedule_election(raft, raft->options.election_ms);
    } else {
        start_canvassing(raft, RAFT_PRE_CANDIDATE);
        if (has_majority(raft))
            stand(raft, false);
    }
}

void raft_on_invitation(struct raft *raft)
{
    if (raft->state.role != RAFT_LEADER && !raft->retiring && may_stand(raft))
        stand(raft, true);
}

static void queue_ballot(struct raft *raft, int64_t to, int32_t term, bool pre_vote, bool granted)
{
    if (raft->ballots.count < MAX_BALLOTS)
        *VECTOR_PUSH(&raft->ballots) =
            (struct raft_ballot){{.to = to, .term = term}, pre_vote, granted};
}

void raft_refuse(struct raft *raft, int64_t to, bool pre_vote)
{
    if (raft->state.vote.term > 0)
        queue_ballot(raft, to, raft->state.vote.term, pre_vote, false);
}

/* Loyalty ends before the timeout does, since the others last heard the leader at other times. */
static bool is_loyal(const struct raft *raft)
{
    return raft->state.role == RAFT_LEADER ||
           (raft->state.leader != 0 &&
            raft->now_ms - raft->following.heard_ms < (int64_t)raft->options.election_ms * 3 / 4);
}

/* Positive if the candidate's log is ahead of this one. */
static int64_t compare_logs(const struct raft *raft, const struct raft_canvass *canvass)
{
    int64_t last = raft_log_last(&raft->state.log);
    int32_t last_term = raft_log_term(&raft->state.log, last);
    if (canvass->last_term != last_term)
        return (int64_t)canvass->last_term - last_term;
    return (canvass->last_index > last) - (canvass->last_index < last);
}

/* Of two that canvass at once, just one yields. It does so only now and then, because the other
 * may be unable to win. */
static void yield_to(struct raft *raft, const struct raft_canvass *canvass)
{
    bool outranked = compare_logs(raft, canvass) > 0 || canvass->header.from < raft->options.token;
    if (raft->now_ms < raft->may_yield_ms || raft->state.role == RAFT_CANDIDATE ||
        (raft->state.role == RAFT_PRE_CANDIDATE && !outranked))
        return;
    raft->may_yield_ms = raft->now_ms + raft->options.election_ms;
    int64_t until_ms = raft->now_ms + raft->options.heartbeat_ms + rank(raft) * turn_ms(raft);
    if (raft->state.role == RAFT_PRE_CANDIDATE || raft->election_ms < until_ms)
        raft->election_ms = until_ms;
    raft->state.role = RAFT_FOLLOWER;
}

static void answer_pre_vote(struct raft *raft, const struct raft_canvass *canvass)
{
    if (canvass->header.term == raft->state.vote.term || compare_logs(raft, canvass) < 0) {
        raft_refuse(raft, canvass->header.from, true);
        return;
    }
    yield_to(raft, canvass);
    queue_ballot(raft, canvass->header.from, canvass->header.term, true, true);
}

static void answer_vote(struct raft *raft, const struct raft_canvass *canvass)
{
    struct raft_state *state = &raft->state;
    int64_t candidate = canvass->header.from;
    if (canvass->header.term > state->vote.term) {
        raft_become_follower(raft, canvass->header.term);
        raft_schedule_election(raft, raft->options.heartbeat_ms);
    }
    if ((state->vote.voted_for != 0 && state->vote.voted_for != candidate) ||
        compare_logs(raft, canvass) < 0) {
        raft_refuse(raft, candidate, false);
        return;
    }
    if (state->vote.voted_for == 0) {
        state->vote.voted_for = candidate;
        state->role = RAFT_FOLLOWER;
        raft_schedule_election(raft, raft->options.election_ms);
    }
    queue_ballot(raft, candidate, state->vote.term, false, true);
}

void raft_on_canvass(struct raft *raft, const struct raft_canvass *canvass)
{
    /* A leader that canvasses has restarted or stepped down. */
    if (canvass->header.from == raft->state.leader && canvass->header.term > raft->state.vote.term)
        raft_lose_leader(raft);
    if (is_loyal(raft) && !canvass->invited)
        raft_refuse(raft, canvass->header.from, canvass->pre_vote);
    else if (canvass->pre_vote)
        answer_pre_vote(raft, canvass);
    else
        answer_vote(raft, canvass);
}

static void add_supporter(struct raft *raft, int64_t token)
{
    for (size_t i = 0; i < raft->supporters.count; i++)
        if (raft->supporters.items[i] == token)
            return;
    if (raft_members_votes(&raft->state.members, token))
        *VECTOR_PUSH(&raft->supporters) = token;
}

/* The vote may be split, which is not worth a whole timeout. */
static void retry_soon(struct raft *raft)
{
    int64_t heartbeat_ms = raft->options.heartbeat_ms;
    int64_t wait_ms = heartbeat_ms / 2 + (int64_t)rng_below(&raft->rng, (uint64_t)heartbeat_ms);
    raft->election_ms = MIN(raft->election_ms, raft->now_ms + wait_ms);
}

void raft_on_ballot(struct raft *raft, const struct raft_ballot *ballot)
{
    const struct raft_state *state = &raft->state;
    if (state->role != (ballot->pre_vote ? RAFT_PRE_CANDIDATE : RAFT_CANDIDATE) ||
        ballot->header.term != state->vote.term + ballot->pre_vote)
        return;
    if (!ballot->granted) {
        retry_soon(raft);
        return;
    }
    add_supporter(raft, ballot->header.from);
    if (!has_majority(raft))
        return;
    if (!ballot->pre_vote)
        raft_become_leader(raft);
    else if (may_stand(raft))
        stand(raft, false);
}

void raft_retire(struct raft *raft)
{
    if (raft->retiring)
        return;
    raft->retiring = true;
    raft->election_ms = MAX(raft->election_ms, raft->now_ms) + raft->options.election_ms;
    if (raft->state.role == RAFT_PRE_CANDIDATE)
        raft->state.role = RAFT_FOLLOWER;
    raft->following.owes_report = true;
}

static void canvass(struct raft *raft)
{
    const struct raft_state *state = &raft->state;
    bool pre_vote = state->role == RAFT_PRE_CANDIDATE;
    int64_t last = raft_log_last(&state->log);
    struct raft_canvass request = {.header.term = state->vote.term + pre_vote,
                                   .last_index = last,
                                   .last_term = raft_log_term(&state->log, last),
                                   .pre_vote = pre_vote,
                                   .invited = !pre_vote && raft->invited};
    for (size_t i = 0; i < state->members.count; i++) {
        const struct raft_member *member = &state->members.items[i];
        if (member->voter && member->token != raft->options.token)
            raft_send(raft, member->token, (struct raft_message){RAFT_CANVASS, .canvass = request});
    }
    raft->canvass_due_ms = raft->now_ms + raft->options.heartbeat_ms;
}

void raft_emit_election(struct raft *raft)
{
    /* Before any grant, so that a rival has yielded by the time it gets that. */
    enum raft_role role = raft->state.role;
    if ((role == RAFT_PRE_CANDIDATE || role == RAFT_CANDIDATE) &&
        raft->now_ms >= raft->canvass_due_ms)
        canvass(raft);
    for (size_t i = 0; i < raft->ballots.count; i++) {
        const struct raft_ballot *ballot = &raft->ballots.items[i];
        raft_send(raft, ballot->header.to, (struct raft_message){RAFT_BALLOT, .ballot = *ballot});
    }
    raft->ballots.count = 0;
}
