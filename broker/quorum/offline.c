#include "broker/quorum/offline.h"

#include "broker/quorum/remnant.h"
#include "common/base/error.h"

#include <stdlib.h>

#define TERM_JUMP 1000000

static void describe(struct offline_quorum *quorum)
{
    const struct saved_quorum *saved = quorum->saved;
    const struct raft_log *log = &saved->log;
    quorum->last_index = raft_log_last(log);
    quorum->term = MAX(saved->vote.vote.term, raft_log_term(log, quorum->last_index));
    quorum->commit_index = saved->commit_index;
    quorum->snapshot_index = log->base_index;
    quorum->state = saved->snapshot.snapshot.state;
    quorum->damage = saved->damage;
    for (int64_t index = log->base_index + 1; index <= quorum->last_index; index++) {
        const struct raft_entry *entry = raft_log_entry(log, index);
        if (entry->kind == RAFT_ENTRY_COMMAND)
            *VECTOR_PUSH(&quorum->commands) = (struct offline_command){
                index, entry->term, index <= saved->commit_index, entry->data};
    }
}

leat_status offline_quorum_read(struct store *store, struct fs *fs, struct offline_quorum *quorum,
                                leat_error *err)
{
    *quorum = (struct offline_quorum){.saved = NEW(struct saved_quorum)};
    LEAT_TRY(saved_quorum_read(store, fs, quorum->saved, err));
    quorum->members = raft_members_copy(&quorum->saved->members);
    describe(quorum);
    return LEAT_OK;
}

leat_status offline_quorum_fall_back(struct fs *fs, struct offline_quorum *quorum, leat_error *err)
{
    if (quorum->last_index > 0)
        return LEAT_OK;
    leat_status status = remnant_read(fs, quorum->saved, err);
    if (status != LEAT_OK)
        return status == LEAT_NOT_FOUND ? LEAT_OK : status;
    error_set(&quorum->saved->damage, LEAT_CORRUPT,
              "the metadata log was set aside, and %s/" REMNANT_FILE
              " has what could be read of it",
              fs->root);
    describe(quorum);
    return LEAT_OK;
}

void offline_quorum_free(struct offline_quorum *quorum)
{
    if (quorum->saved != NULL)
        saved_quorum_free(quorum->saved);
    free(quorum->saved);
    free(quorum->commands.items);
    raft_members_free(&quorum->members);
    *quorum = (struct offline_quorum){0};
}

/* The node puts in its peer address when it starts. */
static leat_status write_snapshot(struct fs *fs, const struct offline_successor *successor,
                                  const struct vote_file *vote, leat_error *err)
{
    struct raft_member self = {.token = successor->token, .voter = true, .node = successor->node};
    struct buffer members = {0};
    raft_members_encode(&(struct raft_members){successor->cluster_id, self.token, &self, 1, 1},
                        &members);
    struct buffer image = {0};
    raft_snapshot_encode(&(struct raft_snapshot){vote->committed_index, vote->vote.term,
                                                 buffer_bytes(&members), successor->state},
                         &image);
    leat_status status = snapshot_file_write(fs, successor->token, buffer_bytes(&image), err);
    buffer_free(&image);
    buffer_free(&members);
    return status;
}

/* The snapshot decides it. It lies beyond the log's end, which makes the log void. */
leat_status offline_quorum_replace(struct store *store, struct fs *fs,
                                   const struct offline_quorum *old,
                                   const struct offline_successor *successor, leat_error *err)
{
    ASSERT(successor->token != 0 && !uuid_is_zero(successor->cluster_id));
    if (old->term > INT32_MAX - 2 * TERM_JUMP)
        return error_set(err, LEAT_FULL, "the metadata log in %s has used up its terms", fs->root);
    struct vote_file vote = {.token = successor->token,
                             .vote.term = old->term + TERM_JUMP,
                             .committed_index = MAX(old->last_index, old->saved->disk_end) + 1,
                             .alone = true};
    LEAT_TRY(write_snapshot(fs, successor, &vote, err));
    LEAT_TRY(store_adopt_cluster(store, successor->cluster_id, err));
    return vote_file_write(fs, &vote, err);
}
