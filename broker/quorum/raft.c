/* What holds in every role: time, terms, the log and its membership. */
#include "broker/quorum/raft_private.h"

#include <stdlib.h>

/* A longer gap between two moments means that this member was not running. */
#define MAX_STEP_HEARTBEATS 2

struct raft *raft_new_take(const struct raft_options *options, struct raft_vote vote,
                           struct raft_log *log, int64_t commit_index, int64_t now_ms)
{
    struct raft *raft = NEW(struct raft);
    raft->options = *options;
    raft->rng.state = options->seed;
    raft->clock_ms = now_ms;
    /* So that an answer to an earlier run's read fits none of this run's. */
    raft->asked_ticket = (int64_t)(rng_next(&raft->rng) >> 2) + 1;
    int64_t last = raft_log_last(log);
    raft->state = (struct raft_state){.vote = vote,
                                      .stored_vote = vote,
                                      .log = *log,
                                      .written_index = last,
                                      .stored_index = last,
                                      .commit_index = MAX(commit_index, log->base_index),
                                      .read_ticket = raft->asked_ticket};
    *log = (struct raft_log){0};
    raft_become_follower(raft, raft_log_term(&raft->state.log, last));
    raft_reload_members(raft);
    /* No one else can have been elected, so nothing in a sole voter's log can be overwritten. */
    if (raft_members_votes_alone(&raft->state.members, options->token))
        raft->state.commit_index = last;
    raft_schedule_election(raft, 0);
    return raft;
}

void raft_free(struct raft *raft)
{
    if (raft == NULL)
        return;
    raft_stop_leading(raft);
    raft_log_free(&raft->state.log);
    raft_members_free(&raft->state.members);
    free(raft->supporters.items);
    free(raft->ballots.items);
    buffer_free(&raft->incoming);
    free(raft);
}

const struct raft_state *raft_state(const struct raft *raft)
{
    return &raft->state;
}

void raft_set_time(struct raft *raft, int64_t now_ms)
{
    int64_t most_ms = MAX_STEP_HEARTBEATS * (int64_t)raft->options.heartbeat_ms;
    raft->now_ms += MIN(now_ms - raft->clock_ms, most_ms);
    raft->clock_ms = now_ms;
}

bool raft_is_majority(const struct raft *raft, size_t voters)
{
    return voters > raft_members_voters(&raft->state.members) / 2;
}

void raft_become_follower(struct raft *raft, int32_t term)
{
    struct raft_state *state = &raft->state;
    if (state->role == RAFT_LEADER) {
        state->counts.step_downs++;
        state->leader = 0;
        raft_stop_leading(raft);
        raft_schedule_election(raft, raft->options.heartbeat_ms);
    }
    state->role = RAFT_FOLLOWER;
    if (term <= state->vote.term)
        return;
    state->vote = (struct raft_vote){.term = term};
    state->leader = 0;
    raft->following = (struct raft_following){0};
    raft->ballots.count = 0;
    if (!raft->installing)
        buffer_free(&raft->incoming);
}

void raft_reload_members(struct raft *raft)
{
    struct raft_state *state = &raft->state;
    leat_bytes encoded =
        raft_log_members(&state->log, raft_log_last(&state->log), &state->members_index);
    bool valid = raft_members_decode(encoded, &state->members);
    ASSERT(valid || encoded.size == 0);
    state->members_version++;
    if (state->role == RAFT_LEADER)
        raft_track_members(raft);
}

void raft_append(struct raft *raft, const struct raft_entry *entry)
{
    raft_log_append(&raft->state.log, entry);
    if (entry->kind == RAFT_ENTRY_MEMBERS) {
        raft->state.counts.membership_changes++;
        raft_reload_members(raft);
    }
}

void raft_truncate(struct raft *raft, int64_t index)
{
    struct raft_state *state = &raft->state;
    ASSERT(index >= state->commit_index);
    raft_log_truncate(&state->log, index);
    state->written_index = MIN(state->written_index, index);
    state->stored_index = MIN(state->stored_index, index);
    if (state->members_index > index) {
        state->counts.membership_rollbacks++;
        raft_reload_members(raft);
    }
}

/* A pre-vote's term is only proposed, and a canvass may be refused without regard to its term. */
static bool imposes_term(const struct raft_message *message)
{
    if (message->kind == RAFT_BALLOT)
        return !(message->ballot.pre_vote && message->ballot.granted);
    return message->kind != RAFT_CANVASS;
}

void raft_receive(struct raft *raft, const struct raft_message *message)
{
    const struct raft_header *header = &message->header;
    int64_t self = raft->options.token;
    if (header->to != self || header->from == self || header->from == 0 || header->term <= 0 ||
        header->term == INT32_MAX)
        return;
    if (header->term < raft->state.vote.term) {
        if (message->kind == RAFT_CANVASS || message->kind == RAFT_APPEND)
            raft_refuse(raft, header->from, false);
        return;
    }
    if (header->term > raft->state.vote.term && imposes_term(message))
        raft_become_follower(raft, header->term);
    switch (message->kind) {
    case RAFT_CANVASS:
        raft_on_canvass(raft, &message->canvass);
        break;
    case RAFT_BALLOT:
        raft_on_ballot(raft, &message->ballot);
        break;
    case RAFT_APPEND:
        raft_on_append(raft, &message->append);
        break;
    case RAFT_REPORT:
        raft_on_report(raft, &message->report);
        break;
    case RAFT_CHUNK:
        raft_on_chunk(raft, &message->chunk);
        break;
    case RAFT_INVITATION:
        raft_on_invitation(raft);
        break;
    }
}

void raft_member_gone(struct raft *raft, int64_t token)
{
    const struct raft_state *state = &raft->state;
    struct raft_progress *progress = raft_progress(raft, token);
    int64_t awaited = state->leader != 0 ? state->leader : state->vote.voted_for;
    if (progress != NULL)
        progress->heard = false;
    else if (state->role == RAFT_FOLLOWER && token == awaited)
        raft_lose_leader(raft);
}

void raft_member_back(struct raft *raft, int64_t token)
{
    struct raft_progress *progress = raft_progress(raft, token);
    if (progress != NULL && token != raft->options.token) {
        progress->due_ms = progress->chunk_due_ms = raft->now_ms;
        /* Its next report says it again, unless it has been put back from an older copy. */
        progress->match_index = 0;
    }
    raft->canvass_due_ms = raft->now_ms;
}

bool raft_vote_is_stored(const struct raft *raft)
{
    const struct raft_state *state = &raft->state;
    return state->vote.term == state->stored_vote.term &&
           state->vote.voted_for == state->stored_vote.voted_for;
}

void raft_vote_stored(struct raft *raft, struct raft_vote vote)
{
    bool was_stored = raft_vote_is_stored(raft);
    raft->state.stored_vote = vote;
    /* The others get their whole time to answer, however slow this disk is. */
    if (!was_stored && raft->state.role == RAFT_CANDIDATE)
        raft_schedule_election(raft, raft->options.election_ms);
}

void raft_log_written(struct raft *raft, int64_t index)
{
    ASSERT(index >= raft->state.written_index && index <= raft_log_last(&raft->state.log));
    raft->state.written_index = index;
}

void raft_log_stored(struct raft *raft, int64_t index)
{
    ASSERT(index <= raft->state.written_index);
    if (index <= raft->state.stored_index)
        return;
    raft->state.stored_index = index;
    raft->following.owes_report = true;
}

int64_t raft_read(struct raft *raft)
{
    raft->following.owes_report = true;
    return ++raft->asked_ticket;
}

void raft_answer_read(struct raft *raft, int64_t ticket, int64_t index)
{
    if (ticket <= raft->state.read_ticket || ticket > raft->asked_ticket)
        return;
    raft->state.read_ticket = ticket;
    raft->state.read_index = index;
}

void raft_send(struct raft *raft, int64_t to, struct raft_message message)
{
    message.header.from = raft->options.token;
    message.header.to = to;
    if (message.header.term == 0)
        message.header.term = raft->state.vote.term;
    raft->send(raft->send_context, &message);
}

void raft_emit(struct raft *raft, raft_sender *send, void *context)
{
    if (raft->state.role != RAFT_LEADER)
        raft_check_election(raft);
    if (raft->state.role == RAFT_LEADER)
        raft_check_leadership(raft);
    if (!raft_vote_is_stored(raft))
        return;
    raft->send = send;
    raft->send_context = context;
    raft_emit_election(raft);
    if (raft->state.role == RAFT_LEADER) {
        raft_emit_appends(raft);
        raft_emit_chunks(raft);
    } else {
        raft_emit_report(raft);
    }
}

int64_t raft_delay_ms(const struct raft *raft)
{
    const struct raft_state *state = &raft->state;
    if (state->role == RAFT_LEADER && state->members.count == 1)
        return -1;
    int64_t due_ms = raft->now_ms + raft->options.heartbeat_ms;
    if (state->role != RAFT_LEADER)
        due_ms = MIN(due_ms, raft->election_ms);
    if (raft_vote_is_stored(raft)) {
        if (state->role == RAFT_PRE_CANDIDATE || state->role == RAFT_CANDIDATE)
            due_ms = MIN(due_ms, raft->canvass_due_ms);
        for (size_t i = 0; i < raft->leading.progress.count; i++)
            if (raft->leading.progress.items[i].token != raft->options.token)
                due_ms = MIN(due_ms, raft->leading.progress.items[i].due_ms);
    }
    return MAX(due_ms - raft->now_ms, 0);
}
