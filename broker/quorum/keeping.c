/* Keeps Raft's state on disk: its log in the store, and its vote and snapshot in their files. What
 * finds the disk full is tried again, and until then Raft promises nothing that rests on it. */
#include "broker/quorum/quorum_private.h"

#define RETRY_US 250000
/* A snapshot is taken at either of these too, so that a start stays quick. */
#define MAX_REPLAY_ENTRIES 1000
#define MAX_REPLAY_US 200000

void setback_note(struct quorum *quorum, struct setback *setback, const leat_error *cause)
{
    if (!setback->failing)
        LOG_ERROR(quorum->broker->logger, "cannot store the metadata log: %s", cause->message);
    *setback = (struct setback){true, quorum_now_us(quorum) + RETRY_US};
}

bool setback_is_over(const struct quorum *quorum, const struct setback *setback)
{
    return quorum_now_us(quorum) >= setback->retry_us;
}

static void start_chore(struct chore *chore)
{
    chore->busy = true;
    chore->done = false;
    workers_submit(chore->quorum->broker->options.disk_workers, &chore->job);
}

static bool end_chore(struct chore *chore, leat_status status)
{
    struct waiter *waiter = &chore->quorum->waiter;
    chore->status = status;
    chore->done = true;
    waiter_wake(waiter);
    return false;
}

/* True once for each chore that has succeeded. */
static bool collect_chore(struct chore *chore, struct setback *setback)
{
    if (!chore->busy || !chore->done)
        return false;
    chore->busy = false;
    if (chore->status == LEAT_OK)
        *setback = (struct setback){0};
    else if (chore->status == LEAT_NO_SPACE)
        setback_note(chore->quorum, setback, &chore->err);
    else
        quorum_fail(chore->quorum, &chore->err);
    return chore->status == LEAT_OK;
}

static bool write_vote(struct job *job)
{
    struct chore *chore = CONTAINER_OF(job, struct chore, job);
    struct quorum *quorum = chore->quorum;
    struct broker *broker = quorum->broker;
    if (broker->halted)
        return false;
    leat_status status = LEAT_OK;
    if (quorum->keeping.adopting)
        status = store_adopt_cluster(broker->store, quorum->cluster_id, &chore->err);
    if (status == LEAT_OK)
        status = vote_file_write(broker->options.fs, &quorum->keeping.vote, &chore->err);
    return end_chore(chore, status);
}

/* A sole voter leads before its vote is stored, so that a start waits for one sync and not three.
 * The file follows the term's first entry, and so can tell if the log has lost that. */
static void start_vote(struct quorum *quorum)
{
    const struct raft_state *state = quorum->state;
    struct keeping *keeping = &quorum->keeping;
    bool alone = raft_members_votes_alone(&state->members, quorum->token);
    bool due = !raft_vote_is_stored(quorum->raft) || alone != keeping->vote.alone ||
               keeping->vote_setback.failing;
    bool leads = state->role == RAFT_LEADER && quorum->applied_index >= state->term_start;
    if (!due || keeping->vote_chore.busy || !setback_is_over(quorum, &keeping->vote_setback) ||
        (alone && !leads))
        return;
    keeping->vote = (struct vote_file){quorum->token, state->vote, quorum->applied_index, alone};
    start_chore(&keeping->vote_chore);
}

static void finish_vote(struct quorum *quorum)
{
    struct keeping *keeping = &quorum->keeping;
    raft_vote_stored(quorum->raft, keeping->vote.vote);
    if (!keeping->adopting)
        return;
    keeping->adopting = false;
    LOG_INFO(quorum->broker->logger, "this node now belongs to cluster %s",
             uuid_format(quorum->cluster_id).text);
    peers_cluster_adopted(quorum->broker->peers);
}

static bool write_snapshot(struct job *job)
{
    struct chore *chore = CONTAINER_OF(job, struct chore, job);
    struct quorum *quorum = chore->quorum;
    if (quorum->broker->halted)
        return false;
    return end_chore(chore, snapshot_file_write(quorum->broker->options.fs, quorum->token,
                                                quorum->keeping.image, &chore->err));
}

void quorum_snapshot_soon(struct quorum *quorum)
{
    quorum->keeping.snapshot_soon = true;
    quorum_wake(quorum);
}

static bool is_snapshot_due(const struct quorum *quorum)
{
    const struct keeping *keeping = &quorum->keeping;
    return keeping->replay_entries > 0 &&
           (keeping->snapshot_soon || keeping->replay_entries >= MAX_REPLAY_ENTRIES ||
            keeping->replay_us >= MAX_REPLAY_US ||
            keeping->replay_bytes >= (uint64_t)quorum->broker->settings->snapshot_bytes);
}

static void reset_replay(struct keeping *keeping)
{
    keeping->replay_bytes = keeping->replay_entries = 0;
    keeping->replay_us = 0;
    keeping->snapshot_soon = false;
}

/* An image of its own that could not be stored is kept, and tried again. */
static void start_snapshot(struct quorum *quorum)
{
    struct keeping *keeping = &quorum->keeping;
    if (keeping->snapshot_chore.busy || !setback_is_over(quorum, &keeping->snapshot_setback) ||
        !raft_vote_is_stored(quorum->raft))
        return;
    keeping->image = raft_received_image(quorum->raft);
    if (keeping->image.size > 0) {
        buffer_free(&keeping->own_image);
    } else {
        if (keeping->own_image.size == 0 && is_snapshot_due(quorum)) {
            quorum_make_image(quorum, &keeping->own_image);
            keeping->own_image_index = quorum->applied_index;
            reset_replay(keeping);
        }
        keeping->image = buffer_bytes(&keeping->own_image);
    }
    if (keeping->image.size > 0)
        start_chore(&keeping->snapshot_chore);
}

static void finish_snapshot(struct quorum *quorum)
{
    struct keeping *keeping = &quorum->keeping;
    if (keeping->own_image.size > 0) {
        buffer_free(&keeping->own_image);
        keeping_trim_log(quorum, keeping->own_image_index);
        quorum->snapshots_taken++;
        return;
    }
    struct buffer image = raft_image_stored(quorum->raft);
    keeping->log_is_stale = true;
    reset_replay(keeping);
    quorum->snapshots_installed++;
    struct raft_snapshot snapshot;
    bool valid = raft_snapshot_decode(buffer_bytes(&image), &snapshot);
    ASSERT(valid);
    leat_error err;
    if (quorum_restore(quorum, &snapshot, &err) != LEAT_OK)
        quorum_fail(quorum, &err);
    buffer_free(&image);
}

void keeping_catch_up(struct quorum *quorum)
{
    struct keeping *keeping = &quorum->keeping;
    if (collect_chore(&keeping->vote_chore, &keeping->vote_setback))
        finish_vote(quorum);
    if (collect_chore(&keeping->snapshot_chore, &keeping->snapshot_setback))
        finish_snapshot(quorum);
    keeping_write_log(quorum);
}

int64_t keeping_proceed(struct quorum *quorum)
{
    const struct keeping *keeping = &quorum->keeping;
    int64_t started_us = quorum_now_us(quorum);
    start_vote(quorum);
    start_snapshot(quorum);
    keeping_watch_log(quorum);
    const struct setback *setbacks[] = {&keeping->log_setback, &keeping->vote_setback,
                                        &keeping->snapshot_setback};
    if (keeping->sync_due_us != 0 && keeping->sync_due_us <= started_us)
        keeping_sync_soon(quorum);
    int64_t retry_us = keeping->sync_due_us != 0 ? keeping->sync_due_us : INT64_MAX;
    for (size_t i = 0; i < COUNT_OF(setbacks); i++)
        if (setbacks[i]->retry_us > started_us)
            retry_us = MIN(retry_us, setbacks[i]->retry_us);
    return retry_us;
}

static void on_unblocked(struct retry *retry)
{
    quorum_wake(CONTAINER_OF(retry, struct quorum, keeping.blocked));
}

void keeping_init(struct quorum *quorum, const struct saved_quorum *saved)
{
    struct keeping *keeping = &quorum->keeping;
    keeping->log = partition_open(quorum->broker->store, (struct log_id){METADATA_TOPIC_ID, 0});
    keeping->blocked.run = on_unblocked;
    keeping->log_is_stale = saved->disk_is_stale;
    keeping->vote = saved->vote;
    keeping->adopting = uuid_is_zero(quorum->cluster_id);
    keeping->vote_chore.job.step = write_vote;
    keeping->snapshot_chore.job.step = write_snapshot;
    keeping->vote_chore.quorum = keeping->snapshot_chore.quorum = quorum;
}

void keeping_free(struct quorum *quorum)
{
    struct keeping *keeping = &quorum->keeping;
    watch_end(&keeping->watch);
    list_remove(&keeping->blocked.link);
    partition_release(keeping->log);
    buffer_free(&keeping->own_image);
}
