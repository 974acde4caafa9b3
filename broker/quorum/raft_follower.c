/* Taking a leader's entries, and telling it how things stand. */
#include "broker/quorum/raft_private.h"

void raft_follow(struct raft *raft, int64_t leader)
{
    raft->state.role = RAFT_FOLLOWER;
    raft->state.leader = leader;
    raft->following.heard_ms = raft->now_ms;
    raft->may_yield_ms = 0;
    raft_schedule_election(raft, raft->options.election_ms);
}

static bool is_well_formed(const struct raft_append *append)
{
    if (append->previous_index < 0 || append->previous_index > INT64_MAX / 2 ||
        append->previous_term < 0)
        return false;
    int32_t term = MAX(append->previous_term, 1);
    for (size_t i = 0; i < append->entries.count; i++) {
        const struct raft_entry *entry = &append->entries.items[i];
        if (entry->term < term || !raft_entry_is_valid(entry) ||
            entry->committed > append->previous_index + (int64_t)i)
            return false;
        term = entry->term;
    }
    return term <= append->header.term;
}

/* A log begins with an image, which says whose it is. What is forgotten was committed, and so is
 * the same on every leader. */
static bool continues_log(const struct raft *raft, const struct raft_append *append)
{
    const struct raft_log *log = &raft->state.log;
    return raft_log_last(log) > 0 &&
           (append->previous_index < log->base_index ||
            raft_log_term(log, append->previous_index) == append->previous_term);
}

/* The hint passes over whole terms that the leader cannot have. */
static void reject(struct raft *raft, const struct raft_append *append)
{
    const struct raft_log *log = &raft->state.log;
    struct raft_report *report = &raft->following.report;
    report->rejected = true;
    report->rejected_index = append->previous_index;
    report->hint_index = raft_log_last(log) == 0
                             ? -1
                             : raft_log_search(log, append->previous_index, append->previous_term);
    report->hint_term = raft_log_term(log, report->hint_index);
    raft->following.owes_report = true;
}

/* Returns the index up to which the logs are now known to agree. */
static int64_t take_entries(struct raft *raft, const struct raft_append *append)
{
    struct raft_state *state = &raft->state;
    int64_t index = append->previous_index;
    for (size_t i = 0; i < append->entries.count; i++) {
        const struct raft_entry *entry = &append->entries.items[i];
        if (++index <= state->commit_index || raft_log_term(&state->log, index) == entry->term)
            continue;
        if (index <= raft_log_last(&state->log)) {
            state->counts.truncations++;
            raft_truncate(raft, index - 1);
        }
        raft_append(raft, entry);
    }
    return index;
}

void raft_on_append(struct raft *raft, const struct raft_append *append)
{
    struct raft_state *state = &raft->state;
    struct raft_report *report = &raft->following.report;
    if (state->role == RAFT_LEADER || !is_well_formed(append))
        return;
    raft_follow(raft, append->header.from);
    /* New entries are reported once they are stored, and the leader needs no word before that. */
    if (append->entries.count == 0 || append->round > report->round || raft->installing)
        raft->following.owes_report = true;
    report->round = MAX(report->round, append->round);
    raft_answer_read(raft, append->ticket, append->read_index);
    if (raft->installing)
        return;
    if (!continues_log(raft, append)) {
        reject(raft, append);
        return;
    }
    /* A leader that never heard of an install may probe at index 0, where agreement says nothing.
     */
    int64_t taken_index = take_entries(raft, append);
    int64_t agreed_index = MAX(taken_index, state->log.base_index);
    if (agreed_index <= state->stored_index)
        raft->following.owes_report = true;
    report->rejected = false;
    report->agreed_index = MAX(report->agreed_index, agreed_index);
    state->commit_index = MAX(state->commit_index, MIN(append->commit_index, report->agreed_index));
}

void raft_emit_report(struct raft *raft)
{
    const struct raft_state *state = &raft->state;
    if (!raft->following.owes_report || state->leader == 0)
        return;
    struct raft_report report = raft->following.report;
    report.stored_index = MIN(report.agreed_index, state->stored_index);
    report.ticket = raft->asked_ticket > state->read_ticket ? raft->asked_ticket : 0;
    report.image_received = (int64_t)raft->incoming.size;
    report.retiring = raft->retiring;
    raft_send(raft, state->leader, (struct raft_message){RAFT_REPORT, .report = report});
    raft->following.owes_report = false;
    raft->following.report.rejected = false;
}
