/* What a leader decides: what is committed, which reads may go on, and whether it still leads. */
#include "broker/quorum/raft_private.h"

#include <stdlib.h>

/* A disk that has stored nothing for this many election timeouts hangs, and is not merely busy. */
#define HUNG_DISK_TIMEOUTS 3

struct raft_progress *raft_progress(const struct raft *raft, int64_t token)
{
    for (size_t i = 0; i < raft->leading.progress.count; i++)
        if (raft->leading.progress.items[i].token == token)
            return &raft->leading.progress.items[i];
    return NULL;
}

void raft_track_members(struct raft *raft)
{
    const struct raft_members *members = &raft->state.members;
    struct raft_progress *tracked = mem_zalloc(members->count, sizeof *tracked);
    for (size_t i = 0; i < members->count; i++) {
        const struct raft_progress *known = raft_progress(raft, members->items[i].token);
        tracked[i] =
            known != NULL
                ? *known
                : (struct raft_progress){.token = members->items[i].token,
                                         .probing = true,
                                         .heard_ms = raft->now_ms,
                                         .next_index = raft_log_last(&raft->state.log) + 1};
        tracked[i].voter = members->items[i].voter;
    }
    free(raft->leading.progress.items);
    raft->leading.progress.items = tracked;
    raft->leading.progress.count = raft->leading.progress.capacity = members->count;
}

static int64_t append_own(struct raft *raft, enum raft_entry_kind kind, leat_bytes data)
{
    const struct raft_state *state = &raft->state;
    raft_append(raft,
                &(struct raft_entry){state->vote.term, (int8_t)kind, state->commit_index, data});
    return raft_log_last(&state->log);
}

void raft_become_leader(struct raft *raft)
{
    struct raft_state *state = &raft->state;
    state->role = RAFT_LEADER;
    state->leader = raft->options.token;
    state->counts.elections_won++;
    raft->leading.kept_up_ms = raft->now_ms;
    raft_track_members(raft);
    /* Most followers have the whole log, and then the no-op commits in one round trip. */
    for (size_t i = 0; i < raft->leading.progress.count; i++)
        raft->leading.progress.items[i].probing = false;
    state->term_start = raft_log_last(&state->log) == 0
                            ? append_own(raft, RAFT_ENTRY_MEMBERS, state->log.base_members)
                            : append_own(raft, RAFT_ENTRY_NO_OP, bytes_of(NULL, 0));
}

void raft_stop_leading(struct raft *raft)
{
    free(raft->leading.progress.items);
    buffer_free(&raft->leading.image);
    raft->leading = (struct raft_leading){0};
    raft->state.handing_over = false;
}

static bool was_heard_lately(const struct raft *raft, const struct raft_progress *progress)
{
    return progress->token == raft->options.token ||
           raft->now_ms - progress->heard_ms < raft->options.election_ms;
}

bool raft_is_responsive(const struct raft *raft, const struct raft_progress *progress)
{
    return (progress->heard || progress->token == raft->options.token) &&
           was_heard_lately(raft, progress);
}

struct raft_standing raft_standing(const struct raft *raft, int64_t token)
{
    const struct raft_progress *progress = raft_progress(raft, token);
    if (progress == NULL)
        return (struct raft_standing){.match_index = -1, .silent_ms = -1, .behind_ms = -1};
    struct raft_standing standing = {.match_index = progress->match_index,
                                     .responsive = raft_is_responsive(raft, progress),
                                     .retiring = progress->retiring};
    if (token != raft->options.token) {
        standing.silent_ms = progress->reported ? raft->now_ms - progress->heard_ms : -1;
        standing.behind_ms = progress->caught_up ? raft->now_ms - progress->caught_up_ms : -1;
    }
    return standing;
}

typedef int64_t progress_measure(const struct raft_progress *progress);

static int64_t match_of(const struct raft_progress *progress)
{
    return progress->match_index;
}

static int64_t round_of(const struct raft_progress *progress)
{
    return progress->round;
}

/* The greatest value that a majority of the voters has reached. */
static int64_t reached_by_majority(const struct raft *raft, progress_measure *measure)
{
    const struct raft_progress *all = raft->leading.progress.items;
    size_t count = raft->leading.progress.count;
    int64_t greatest = 0;
    for (size_t i = 0; i < count; i++) {
        if (!all[i].voter || measure(&all[i]) <= greatest)
            continue;
        size_t voters = 0;
        for (size_t j = 0; j < count; j++)
            voters += all[j].voter && measure(&all[j]) >= measure(&all[i]);
        if (raft_is_majority(raft, voters))
            greatest = measure(&all[i]);
    }
    return greatest;
}

static void advance_commit(struct raft *raft)
{
    int64_t index = reached_by_majority(raft, match_of);
    if (index >= raft->state.term_start)
        raft->state.commit_index = MAX(raft->state.commit_index, index);
}

/* A round starts after the reads in it were asked for. If a majority answers it in this term, no
 * later leader had committed anything by then. */
static void start_round(struct raft *raft)
{
    struct raft_leading *leading = &raft->leading;
    for (size_t i = 0; i < leading->progress.count; i++) {
        struct raft_reads *reads = &leading->progress.items[i].reads;
        reads->confirming = reads->waiting;
        reads->waiting = 0;
        leading->confirming |= reads->confirming != 0;
    }
    if (!leading->confirming)
        return;
    raft_progress(raft, raft->options.token)->round = ++leading->round;
    for (size_t i = 0; i < leading->progress.count; i++)
        if (leading->progress.items[i].voter)
            leading->progress.items[i].due_ms = raft->now_ms;
}

static void end_round(struct raft *raft)
{
    struct raft_leading *leading = &raft->leading;
    if (!leading->confirming || raft->state.commit_index < raft->state.term_start ||
        reached_by_majority(raft, round_of) < leading->round)
        return;
    leading->confirming = false;
    for (size_t i = 0; i < leading->progress.count; i++) {
        struct raft_progress *progress = &leading->progress.items[i];
        if (progress->reads.confirming == 0)
            continue;
        progress->reads.confirmed = progress->reads.confirming;
        progress->reads.confirming = 0;
        progress->reads.index = raft->state.commit_index;
        progress->due_ms = raft->now_ms;
        if (progress->token == raft->options.token)
            raft_answer_read(raft, progress->reads.confirmed, progress->reads.index);
    }
}

static void advance_reads(struct raft *raft, struct raft_progress *self)
{
    end_round(raft);
    if (raft->leading.confirming)
        return;
    if (raft->asked_ticket > raft->state.read_ticket)
        self->reads.waiting = raft->asked_ticket;
    start_round(raft);
    end_round(raft); /* A sole voter is its own majority. */
}

static bool hears_majority(const struct raft *raft)
{
    size_t voters = 0;
    for (size_t i = 0; i < raft->leading.progress.count; i++) {
        const struct raft_progress *progress = &raft->leading.progress.items[i];
        voters += progress->voter && was_heard_lately(raft, progress);
    }
    return raft_is_majority(raft, voters);
}

static void make_way(struct raft *raft)
{
    if (raft_members_votes_alone(&raft->state.members, raft->options.token))
        return;
    raft_become_follower(raft, raft->state.vote.term);
    raft_schedule_election(raft, 2 * (int64_t)raft->options.election_ms);
}

/* The others could go on committing, but a leader that cannot apply decides nothing. */
static bool has_hung_disk(struct raft *raft, const struct raft_progress *self)
{
    const struct raft_state *state = &raft->state;
    bool behind = state->stored_index < state->commit_index ||
                  state->written_index < raft_log_last(&state->log);
    if (!behind || state->stored_index > self->match_index)
        raft->leading.kept_up_ms = raft->now_ms;
    return raft->now_ms - raft->leading.kept_up_ms >
           HUNG_DISK_TIMEOUTS * (int64_t)raft->options.election_ms;
}

void raft_check_leadership(struct raft *raft)
{
    struct raft_progress *self = raft_progress(raft, raft->options.token);
    bool hung = has_hung_disk(raft, self);
    self->match_index = raft->state.stored_index;
    advance_commit(raft);
    advance_reads(raft, self);
    if (raft->now_ms >= raft->leading.hand_over_end_ms)
        raft->state.handing_over = false;
    if (hung)
        make_way(raft);
    if (raft->state.role == RAFT_LEADER && !hears_majority(raft))
        raft_become_follower(raft, raft->state.vote.term);
}

bool raft_may_propose(const struct raft *raft)
{
    return raft->state.role == RAFT_LEADER && !raft->state.handing_over;
}

int64_t raft_propose(struct raft *raft, leat_bytes command)
{
    ASSERT(raft_may_propose(raft));
    return append_own(raft, RAFT_ENTRY_COMMAND, command);
}

/* With all written, a command that raft_log_failed() drops has no membership after it. */
bool raft_may_change_members(const struct raft *raft)
{
    const struct raft_state *state = &raft->state;
    return raft_may_propose(raft) && state->written_index == raft_log_last(&state->log) &&
           state->commit_index >= MAX(state->term_start, state->members_index);
}

static size_t voters_missing_from(const struct raft_members *other, const struct raft_members *one)
{
    size_t missing = 0;
    for (size_t i = 0; i < one->count; i++)
        missing += one->items[i].voter && !raft_members_votes(other, one->items[i].token);
    return missing;
}

void raft_change_members(struct raft *raft, const struct raft_members *members)
{
    const struct raft_members *old = &raft->state.members;
    ASSERT(raft_may_change_members(raft) && raft_members_votes(members, raft->options.token));
    ASSERT(voters_missing_from(old, members) + voters_missing_from(members, old) <= 1);
    struct buffer encoded = {0};
    raft_members_encode(members, &encoded);
    append_own(raft, RAFT_ENTRY_MEMBERS, buffer_bytes(&encoded));
    buffer_free(&encoded);
}

void raft_hand_over(struct raft *raft)
{
    if (!raft_may_propose(raft))
        return;
    for (size_t i = 0; i < raft->leading.progress.count; i++) {
        const struct raft_progress *progress = &raft->leading.progress.items[i];
        if (progress->token != raft->options.token && progress->voter && !progress->retiring &&
            raft_is_responsive(raft, progress))
            raft->state.handing_over = true;
    }
    raft->leading.hand_over_end_ms = raft->now_ms + raft->options.election_ms;
}

int64_t raft_log_failed(struct raft *raft)
{
    struct raft_state *state = &raft->state;
    int64_t last = raft_log_last(&state->log);
    int64_t dropped = 0;
    if (state->role == RAFT_LEADER && last > state->written_index &&
        raft_log_entry(&state->log, last)->kind == RAFT_ENTRY_COMMAND) {
        raft_truncate(raft, last - 1);
        dropped = last;
    }
    if (state->role == RAFT_LEADER)
        make_way(raft);
    return dropped;
}
