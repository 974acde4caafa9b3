/* The driver's turn: it applies what is committed, and tells the rest of the node. */
#include "broker/quorum/quorum_private.h"
#include "common/base/error.h"

#include <inttypes.h>

/* Of applied entries, in memory. A member that is further behind is sent a snapshot. */
#define MAX_KEPT_BYTES ((int64_t)4 << 20)

void quorum_wake(struct quorum *quorum)
{
    if (quorum->started && !quorum->broker->halted)
        waiter_wake(&quorum->waiter);
}

struct raft *quorum_event(struct quorum *quorum)
{
    raft_set_time(quorum->raft, clock_now_ms(quorum->broker->clock));
    quorum_wake(quorum);
    return quorum->raft;
}

void quorum_fail(struct quorum *quorum, const leat_error *cause)
{
    quorum->broken = true;
    quorum->broker->options.failed(quorum->broker->options.context, cause);
}

struct quorum_status quorum_status(const struct quorum *quorum)
{
    const struct raft_state *state = quorum->state;
    return (struct quorum_status){
        .leader = gathering_node_of(quorum, state->leader),
        .term = state->vote.term,
        .deciding =
            raft_may_propose(quorum->raft) && quorum->applied_index >= state->term_start - 1,
        .alone = raft_members_votes_alone(&state->members, quorum->token),
        .changing = state->members_index > state->commit_index,
        .applied_index = quorum->applied_index,
        .commit_index = state->commit_index,
    };
}

struct raft_standing quorum_standing(const struct quorum *quorum, const struct raft_member *member)
{
    struct raft_standing standing = raft_standing(quorum->raft, member == NULL ? 0 : member->token);
    if (member != NULL && member->token != quorum->token)
        standing.responsive &= peers_status(quorum->broker->peers, member->node).state == PEER_UP;
    return standing;
}

size_t quorum_members(struct quorum *quorum, const struct quorum_member **members)
{
    quorum->listed.count = 0;
    for (size_t i = 0; i < quorum->state->members.count; i++) {
        const struct raft_member *member = &quorum->state->members.items[i];
        struct raft_standing standing = raft_standing(quorum->raft, member->token);
        *VECTOR_PUSH(&quorum->listed) =
            (struct quorum_member){member->node,         member->address,    member->voter,
                                   standing.match_index, standing.silent_ms, standing.behind_ms};
    }
    *members = quorum->listed.items;
    return quorum->listed.count;
}

int32_t quorum_departing(const struct quorum *quorum)
{
    const struct raft_state *state = quorum->state;
    struct raft_members committed = {0};
    int64_t since;
    if (state->members_index <= state->commit_index ||
        !raft_members_decode(raft_log_members(&state->log, state->commit_index, &since),
                             &committed))
        return -1;
    int32_t node = -1;
    for (size_t i = 0; i < committed.count; i++)
        if (raft_members_on_node(&state->members, committed.items[i].node) == NULL)
            node = committed.items[i].node;
    raft_members_free(&committed);
    return node;
}

struct quorum_statistics quorum_statistics(const struct quorum *quorum)
{
    const struct raft_counts *counts = &quorum->state->counts;
    return (struct quorum_statistics){.elections_started = counts->elections_started,
                                      .elections_won = counts->elections_won,
                                      .step_downs = counts->step_downs,
                                      .truncations = counts->truncations,
                                      .snapshots_taken = quorum->snapshots_taken,
                                      .snapshots_installed = quorum->snapshots_installed,
                                      .membership_changes = counts->membership_changes,
                                      .membership_rollbacks = counts->membership_rollbacks};
}

void quorum_propose(struct quorum *quorum, leat_bytes command,
                    void (*done)(void *context, enum quorum_outcome outcome), void *context)
{
    ASSERT(quorum->proposal.done == NULL);
    struct raft *raft = quorum_event(quorum);
    quorum->proposal = (struct own_proposal){done, context, 0, quorum->state->vote.term};
    if (quorum_status(quorum).deciding && command.size <= QUORUM_MAX_COMMAND_BYTES)
        quorum->proposal.index = raft_propose(raft, command);
    quorum->keeping.log_setback.retry_us = 0;
}

static void end_proposal(struct quorum *quorum, enum quorum_outcome outcome)
{
    struct own_proposal ended = quorum->proposal;
    quorum->proposal = (struct own_proposal){0};
    ended.done(ended.context, outcome);
}

static void end_lost_proposal(struct quorum *quorum)
{
    const struct own_proposal *proposal = &quorum->proposal;
    if (proposal->done == NULL)
        return;
    if (proposal->index == 0)
        end_proposal(quorum, QUORUM_REFUSED);
    else if (quorum->state->role != RAFT_LEADER || quorum->state->vote.term != proposal->term)
        end_proposal(quorum, QUORUM_UNKNOWN);
}

leat_status quorum_apply(struct quorum *quorum, leat_error *err)
{
    const struct raft_state *state = quorum->state;
    struct keeping *keeping = &quorum->keeping;
    while (quorum->applied_index < MIN(state->commit_index, state->stored_index)) {
        int64_t index = ++quorum->applied_index;
        struct raft_entry entry = *raft_log_entry(&state->log, index);
        int64_t start_us = quorum_now_us(quorum);
        if (entry.kind == RAFT_ENTRY_COMMAND &&
            quorum->machine.apply(quorum->machine.context, entry.data, err) != LEAT_OK)
            return error_wrap(err, "the metadata log in %s: entry %" PRId64,
                              quorum->broker->options.fs->root, index);
        keeping->replay_us += quorum_now_us(quorum) - start_us;
        keeping->replay_bytes += raft_entry_weight(&entry);
        keeping->replay_entries++;
        const struct own_proposal *proposal = &quorum->proposal;
        if (proposal->done != NULL && proposal->index == index && proposal->term == entry.term)
            end_proposal(quorum, QUORUM_APPLIED);
    }
    return LEAT_OK;
}

leat_status quorum_restore(struct quorum *quorum, const struct raft_snapshot *snapshot,
                           leat_error *err)
{
    quorum->applied_index = snapshot->index;
    if (quorum->machine.restore(quorum->machine.context, snapshot->state, err) != LEAT_OK)
        return error_wrap(err, "%s/" SNAPSHOT_FILE, quorum->broker->options.fs->root);
    return LEAT_OK;
}

void quorum_make_image(struct quorum *quorum, struct buffer *image)
{
    struct buffer state = {0};
    quorum->machine.save(quorum->machine.context, &state);
    raft_make_image(quorum->raft, quorum->applied_index, buffer_bytes(&state), image);
    buffer_free(&state);
}

static void log_leader(const struct quorum *quorum, const struct quorum_status *status)
{
    const struct logger *logger = quorum->broker->logger;
    if (status->alone || status->leader == quorum->announced.leader)
        return;
    if (status->leader >= 0)
        LOG_INFO(logger, "node %d is the controller, in term %d", status->leader, status->term);
    else if (quorum->announced.leader == quorum->broker->settings->node_id)
        LOG_INFO(logger, "this node is the controller no longer");
    else
        LOG_INFO(logger, "lost the controller, node %d", quorum->announced.leader);
}

static void announce(struct quorum *quorum)
{
    struct quorum_status status = quorum_status(quorum);
    const struct quorum_status *old = &quorum->announced;
    if (status.leader == old->leader && status.term == old->term &&
        status.deciding == old->deciding &&
        quorum->state->members_version == quorum->announced_members)
        return;
    log_leader(quorum, &status);
    quorum->announced = status;
    quorum->announced_members = quorum->state->members_version;
    quorum->machine.changed(quorum->machine.context);
}

static void exchange(struct quorum *quorum)
{
    if (raft_wants_image(quorum->raft)) {
        struct buffer image = {0};
        quorum_make_image(quorum, &image);
        raft_offer_image_take(quorum->raft, &image);
    }
    raft_emit(quorum->raft, gathering_send, quorum);
}

static void forget_applied(struct quorum *quorum)
{
    int64_t keep_bytes = MIN(quorum->broker->settings->snapshot_bytes, MAX_KEPT_BYTES);
    raft_forget(quorum->raft, quorum->applied_index,
                quorum->state->members.count > 1 ? (size_t)keep_bytes : 0);
}

static void sleep_until(struct quorum *quorum, int64_t due_us)
{
    int64_t now_us = quorum_now_us(quorum);
    int64_t delay_ms = raft_delay_ms(quorum->raft);
    if (delay_ms >= 0)
        due_us = MIN(due_us, now_us + delay_ms * 1000);
    if (due_us == INT64_MAX)
        timer_stop(quorum->timer);
    else
        timer_start(quorum->timer, MAX((due_us - now_us + 999) / 1000, 1));
}

void quorum_turn(struct task *task)
{
    struct quorum *quorum = CONTAINER_OF(task, struct quorum, waiter.task);
    watch_end(&quorum->keeping.watch);
    waiter_rearm(&quorum->waiter);
    if (quorum->broker->halted || quorum->broken)
        return;
    raft_set_time(quorum->raft, clock_now_ms(quorum->broker->clock));
    keeping_catch_up(quorum);
    if (quorum->broken)
        return;
    exchange(quorum);
    leat_error err;
    if (quorum_apply(quorum, &err) != LEAT_OK) {
        quorum_fail(quorum, &err);
        return;
    }
    end_lost_proposal(quorum);
    gathering_proceed(quorum);
    announce(quorum);
    int64_t due_us = waits_settle(quorum);
    int64_t retry_us = keeping_proceed(quorum);
    forget_applied(quorum);
    sleep_until(quorum, MIN(due_us, retry_us));
}
