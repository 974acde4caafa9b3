/* Makes the store's log follow Raft's. Writes go to the page cache, and the journal syncs them. */
#include "broker/quorum/entry_batch.h"
#include "broker/quorum/quorum_private.h"
#include "common/base/error.h"

#include <inttypes.h>

#define OPENING_WAIT_US 20000

static leat_status write_entry(struct quorum *quorum, struct log *log, int64_t index,
                               leat_error *err)
{
    const struct settings *settings = quorum->broker->settings;
    struct log_policy policy = {.segment_ms = INT64_MAX,
                                .segment_bytes = (uint32_t)settings->metadata_segment_bytes,
                                .index_interval_bytes =
                                    (uint32_t)settings->topic_defaults.index_interval_bytes,
                                .durable = true,
                                .essential = true};
    int64_t now_ms = clock_wall_ms(quorum->broker->clock);
    struct buffer batch = {0};
    struct batch_header header;
    entry_batch_build(raft_log_entry(&quorum->state->log, index), now_ms, &batch, &header);
    leat_status status = log_append(log, &policy, batch.data, &header, now_ms, err);
    buffer_free(&batch);
    ASSERT(status != LEAT_OK || header.base_offset == index - 1);
    return status;
}

/* Whether the store's log is Raft's, up to where that has been written. */
static bool is_in_step(const struct quorum *quorum, const struct log *log)
{
    return !quorum->keeping.log_is_stale && log_bounds(log).end == quorum->state->written_index;
}

static leat_status write_log(struct quorum *quorum, struct log *log, leat_error *err)
{
    const struct raft_state *state = quorum->state;
    if (quorum->keeping.log_is_stale)
        LEAT_TRY(log_reset(log, state->written_index, err));
    quorum->keeping.log_is_stale = false;
    if (log_bounds(log).end > state->written_index)
        LEAT_TRY(log_truncate(log, state->written_index, err));
    if (!is_in_step(quorum, log))
        return error_set(err, LEAT_CORRUPT, "it has lost entries before %" PRId64,
                         state->written_index);
    while (state->written_index < raft_log_last(&state->log)) {
        LEAT_TRY(write_entry(quorum, log, state->written_index + 1, err));
        raft_log_written(quorum->raft, state->written_index + 1);
    }
    return LEAT_OK;
}

void keeping_sync_soon(struct quorum *quorum)
{
    quorum->keeping.sync_due_us = 0;
    shard_commit_soon(&quorum->broker->shards[0]);
}

/* A lone node registers right after it has opened its term, and one sync can serve for both. */
static bool has_only_opened_term(const struct quorum *quorum)
{
    return quorum->state->members.count == 1 &&
           quorum->state->written_index == quorum->state->term_start;
}

static void note_outcome(struct quorum *quorum, leat_status status, leat_error *err)
{
    struct keeping *keeping = &quorum->keeping;
    if (status == LEAT_OK && has_only_opened_term(quorum))
        keeping->sync_due_us = quorum_now_us(quorum) + OPENING_WAIT_US;
    else
        keeping_sync_soon(quorum);
    if (status == LEAT_OK) {
        keeping->log_setback = (struct setback){0};
    } else if (status == LEAT_AGAIN) {
        shard_retry_later(&quorum->broker->shards[0], &keeping->blocked);
    } else if (status == LEAT_CORRUPT) {
        error_wrap(err, "the metadata log in %s", quorum->broker->options.fs->root);
        quorum_fail(quorum, err);
    } else {
        setback_note(quorum, &keeping->log_setback, err);
        if (raft_log_failed(quorum->raft) != 0)
            quorum->proposal.index = 0;
    }
}

static bool may_write_log(const struct quorum *quorum)
{
    return !list_is_linked(&quorum->keeping.blocked.link) &&
           setback_is_over(quorum, &quorum->keeping.log_setback);
}

static bool has_unwritten(const struct quorum *quorum)
{
    return quorum->state->written_index < raft_log_last(&quorum->state->log);
}

void keeping_write_log(struct quorum *quorum)
{
    struct log *log = partition_log(quorum->keeping.log);
    leat_error err;
    log_lock(log);
    bool writing = may_write_log(quorum) && (has_unwritten(quorum) || !is_in_step(quorum, log));
    leat_status status = writing ? write_log(quorum, log, &err) : LEAT_OK;
    if (is_in_step(quorum, log))
        raft_log_stored(quorum->raft, log_bounds(log).durable_end);
    log_unlock(log);
    if (writing)
        note_outcome(quorum, status, &err);
}

/* Until the log is in step its durable end may lie beyond what is stored, and would wake at once.
 */
void keeping_watch_log(struct quorum *quorum)
{
    const struct raft_state *state = quorum->state;
    struct log *log = partition_log(quorum->keeping.log);
    if (has_unwritten(quorum) && may_write_log(quorum))
        quorum_wake(quorum);
    if (state->stored_index == state->written_index)
        return;
    log_lock(log);
    bool in_step = is_in_step(quorum, log);
    log_unlock(log);
    if (in_step)
        watch_start(
            &quorum->keeping.watch, &quorum->waiter, quorum->keeping.log,
            (struct watch_goal){.durable_end = state->stored_index + 1, .unassigned = true});
}

void keeping_trim_log(struct quorum *quorum, int64_t index)
{
    struct log *log = partition_log(quorum->keeping.log);
    log_lock(log);
    if (!quorum->keeping.log_is_stale && index <= log_bounds(log).durable_end)
        log_trim(log, index);
    log_unlock(log);
    keeping_sync_soon(quorum);
}
