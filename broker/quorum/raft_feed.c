/* A leader feeds each follower: it sends ahead within a window, and backs off on a rejection. An
 * append without entries is the heartbeat and the probe, and shows up any that were lost. */
#include "broker/quorum/raft_private.h"

static void back_off(struct raft *raft, struct raft_progress *progress,
                     const struct raft_report *report)
{
    const struct raft_log *log = &raft->state.log;
    bool outdated = progress->probing ? report->rejected_index != progress->next_index - 1
                                      : report->rejected_index < progress->match_index;
    if (outdated)
        return;
    int64_t index = raft_log_search(log, report->hint_index, report->hint_term);
    if (report->hint_index >= 0)
        index = MAX(index, progress->match_index);
    progress->probing = true;
    progress->needs_image = index < log->base_index;
    progress->next_index = MAX(index, log->base_index) + 1;
    if (!progress->needs_image && index < report->rejected_index)
        progress->due_ms = raft->now_ms;
}

static void note_agreement(struct raft_progress *progress, const struct raft_report *report)
{
    progress->match_index = MAX(progress->match_index, report->stored_index);
    if (report->agreed_index > 0 && report->agreed_index >= progress->next_index - 1) {
        progress->next_index = report->agreed_index + 1;
        progress->probing = progress->needs_image = false;
    }
}

void raft_on_report(struct raft *raft, const struct raft_report *report)
{
    struct raft_progress *progress = raft_progress(raft, report->header.from);
    if (progress == NULL || report->agreed_index > raft_log_last(&raft->state.log) ||
        report->stored_index > report->agreed_index || report->round > raft->leading.round)
        return;
    progress->heard = progress->reported = true;
    progress->heard_ms = raft->now_ms;
    if (report->stored_index >= raft->state.commit_index) {
        progress->caught_up = true;
        progress->caught_up_ms = raft->now_ms;
    }
    progress->retiring = report->retiring;
    progress->round = MAX(progress->round, report->round);
    struct raft_reads *reads = &progress->reads;
    if (report->ticket != 0 && report->ticket != reads->confirming &&
        report->ticket != reads->confirmed)
        reads->waiting = report->ticket;
    note_agreement(progress, report);
    if (report->rejected)
        back_off(raft, progress, report);
    raft_note_image_progress(raft, progress, report);
}

/* How many entries the next message may carry. The window always admits one. */
static size_t count_sendable(const struct raft *raft, const struct raft_progress *progress)
{
    const struct raft_log *log = &raft->state.log;
    if (progress->probing || progress->next_index > raft->state.written_index)
        return 0;
    /* Until it has matched, what it has been sent is known only from this term's start. */
    int64_t settled =
        progress->match_index > 0 ? progress->match_index : raft->state.term_start - 1;
    size_t in_flight_bytes = 0;
    for (int64_t i = MAX(settled, log->base_index) + 1; i < progress->next_index; i++)
        in_flight_bytes += raft_entry_weight(raft_log_entry(log, i));
    size_t bytes = 0;
    int64_t end = progress->next_index;
    while (end <= raft->state.written_index && bytes < raft->options.chunk_bytes &&
           in_flight_bytes + bytes < raft->options.window_bytes)
        bytes += raft_entry_weight(raft_log_entry(log, end++));
    return (size_t)(end - progress->next_index);
}

static void send_append(struct raft *raft, struct raft_progress *progress, size_t count)
{
    const struct raft_state *state = &raft->state;
    struct raft_append append = {
        .previous_index = progress->next_index - 1,
        .previous_term = raft_log_term(&state->log, progress->next_index - 1),
        .commit_index = state->commit_index,
        .round = raft->leading.round,
        .ticket = progress->reads.confirmed,
        .read_index = progress->reads.index,
        .entries = {count > 0 ? raft_log_entry(&state->log, progress->next_index) : NULL, count}};
    raft_send(raft, progress->token, (struct raft_message){RAFT_APPEND, .append = append});
    progress->next_index += (int64_t)count;
    progress->sent_commit = state->commit_index;
    progress->due_ms = raft->now_ms + raft->options.heartbeat_ms;
}

static void feed(struct raft *raft, struct raft_progress *progress)
{
    const struct raft_state *state = &raft->state;
    if (progress->next_index <= state->log.base_index) {
        progress->next_index = state->log.base_index + 1;
        progress->probing = true;
    }
    for (size_t count; (count = count_sendable(raft, progress)) > 0;)
        send_append(raft, progress, count);
    if (raft->now_ms >= progress->due_ms ||
        (!progress->probing && progress->sent_commit < state->commit_index))
        send_append(raft, progress, 0);
}

static void invite(struct raft *raft, const struct raft_progress *progress)
{
    int64_t last = raft_log_last(&raft->state.log);
    if (raft->now_ms < raft->leading.invitation_due_ms || !progress->voter || progress->retiring ||
        !raft_is_responsive(raft, progress) || progress->match_index < last ||
        MIN(raft->state.commit_index, raft->state.stored_index) < last)
        return;
    raft_send(raft, progress->token, (struct raft_message){.kind = RAFT_INVITATION});
    raft->leading.invitation_due_ms = raft->now_ms + raft->options.heartbeat_ms;
}

void raft_emit_appends(struct raft *raft)
{
    for (size_t i = 0; i < raft->leading.progress.count; i++) {
        struct raft_progress *progress = &raft->leading.progress.items[i];
        if (progress->token == raft->options.token)
            continue;
        feed(raft, progress);
        if (raft->state.handing_over)
            invite(raft, progress);
    }
}
