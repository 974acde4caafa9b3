#include "broker/quorum/saved.h"

#include "broker/quorum/entry_batch.h"
#include "broker/quorum/quorum.h"
#include "common/base/error.h"

#include <inttypes.h>

#define READ_BYTES ((size_t)1 << 20)

/* Keeps damage for later, and lets a missing file pass. */
static leat_status tolerate(struct saved_quorum *saved, leat_status status, const leat_error *cause,
                            leat_error *err)
{
    if (status == LEAT_CORRUPT && saved->damage.status == LEAT_OK)
        saved->damage = *cause;
    if (status == LEAT_OK || status == LEAT_CORRUPT || status == LEAT_NOT_FOUND)
        return LEAT_OK;
    return error_copy(err, cause);
}

static leat_status take_batch(struct saved_quorum *saved, const uint8_t *batch,
                              const struct batch_header *header, leat_error *err)
{
    struct raft_log *log = &saved->log;
    int64_t index = header->base_offset + 1;
    int64_t last = raft_log_last(log);
    if (index == log->base_index) {
        saved->disk_is_stale = header->leader_epoch != log->base_term;
        return LEAT_OK;
    }
    if (index != last + 1 || header->leader_epoch < MAX(raft_log_term(log, last), 1))
        return error_set(err, LEAT_CORRUPT, "entry %" PRId64 " does not follow entry %" PRId64,
                         index, last);
    struct raft_entry entry;
    if (entry_batch_parse(batch, header, &entry, err) != LEAT_OK)
        return error_wrap(err, "entry %" PRId64, index);
    if (index == 1 && entry.kind != RAFT_ENTRY_MEMBERS)
        return error_set(err, LEAT_CORRUPT, "its first entry does not name the members");
    raft_log_append(log, &entry);
    saved->commit_index = MAX(saved->commit_index, entry.committed);
    return LEAT_OK;
}

static leat_status take_batches(struct saved_quorum *saved, leat_bytes batches, int64_t *offset,
                                leat_error *err)
{
    while (batches.size > 0 && !saved->disk_is_stale) {
        struct batch_header header;
        LEAT_TRY(batch_read_header(batches, &header, err));
        LEAT_TRY(take_batch(saved, batches.data, &header, err));
        *offset = batch_next_offset(&header);
        batches = bytes_of(batches.data + header.size, batches.size - header.size);
    }
    return LEAT_OK;
}

/* The snapshot's own last entry is read too, if it is there. A crash after a snapshot has been
 * installed can leave a log that ends before that entry, or has another in its place. */
static leat_status read_entries(struct saved_quorum *saved, struct log *disk, leat_error *err)
{
    log_lock(disk);
    struct log_bounds bounds = log_bounds(disk);
    log_unlock(disk);
    int64_t base = saved->log.base_index;
    saved->disk_end = bounds.end;
    saved->disk_is_stale = bounds.end < base;
    if (bounds.start > base)
        return error_set(err, LEAT_CORRUPT,
                         "it starts after entry %" PRId64 ", and the file '" SNAPSHOT_FILE
                         "' that stands in for those is missing or older",
                         bounds.start);
    struct log_read read = {.offset = MAX(bounds.start, base - 1),
                            .limit = bounds.end,
                            .max_bytes = READ_BYTES,
                            .at_least_one = true};
    leat_status status = LEAT_OK;
    for (struct log_batches batches = {.more = read.offset < read.limit};
         status == LEAT_OK && batches.more && !saved->disk_is_stale;) {
        status = log_read(disk, &read, &batches, err);
        if (status == LEAT_OK)
            status = take_batches(saved, batches.bytes, &read.offset, err);
        log_batches_free(&batches);
    }
    if (status == LEAT_OK && !saved->disk_is_stale && raft_log_last(&saved->log) != bounds.end)
        return error_set(err, LEAT_CORRUPT, "the entries after %" PRId64 " are missing",
                         raft_log_last(&saved->log));
    return status;
}

static leat_status read_log(struct saved_quorum *saved, struct store *store, struct fs *fs,
                            leat_error *err)
{
    if (saved->snapshot.token != 0)
        raft_log_reset(&saved->log, &saved->snapshot.snapshot);
    saved->commit_index = saved->log.base_index;
    struct log *disk = store_log(store, (struct log_id){METADATA_TOPIC_ID, 0});
    leat_status status = read_entries(saved, disk, err);
    log_release(disk);
    if (status == LEAT_NOT_FOUND) /* A segment is gone. */
        err->status = LEAT_CORRUPT;
    return status == LEAT_OK ? LEAT_OK : error_wrap(err, "the metadata log in %s", fs->root);
}

/* A log that starts without a snapshot was founded by the only member of its first entry. */
static int64_t owner_of_log(const struct saved_quorum *saved)
{
    if (saved->snapshot.token != 0 || raft_log_last(&saved->log) == 0)
        return saved->snapshot.token;
    struct raft_members first = {0};
    int64_t token = raft_members_decode(raft_log_entry(&saved->log, 1)->data, &first)
                        ? first.items[0].token
                        : 0;
    raft_members_free(&first);
    return token;
}

static leat_status match_vote(struct saved_quorum *saved, const char *root, leat_error *err)
{
    int64_t owner = owner_of_log(saved);
    int64_t last = raft_log_last(&saved->log);
    bool alone = raft_members_votes_alone(&saved->members, owner);
    saved->recovered = alone && saved->snapshot.snapshot.term > saved->vote.vote.term;
    /* A sole voter tells no one of a term before its log has an entry of that term. */
    if (alone && (!saved->has_vote_file || saved->recovered))
        saved->vote = (struct vote_file){.token = owner, .alone = true};
    if (owner != 0 && saved->vote.token == 0)
        return error_set(err, LEAT_CORRUPT, "%s/" VOTE_FILE " is missing", root);
    if (owner != 0 && saved->vote.token != owner)
        return error_set(err, LEAT_CORRUPT,
                         "%s/" VOTE_FILE " does not belong with the metadata log beside it", root);
    if (saved->vote.committed_index > last)
        return error_set(err, LEAT_CORRUPT,
                         "the metadata log in %s ends at entry %" PRId64
                         ", but the file '" VOTE_FILE "' shows that it reached entry %" PRId64,
                         root, last, saved->vote.committed_index);
    saved->commit_index = alone ? last : MAX(saved->commit_index, saved->vote.committed_index);
    return LEAT_OK;
}

leat_status saved_quorum_read(struct store *store, struct fs *fs, struct saved_quorum *saved,
                              leat_error *err)
{
    *saved = (struct saved_quorum){0};
    leat_error cause;
    LEAT_TRY(tolerate(saved, snapshot_file_read(fs, &saved->snapshot, &cause), &cause, err));
    LEAT_TRY(tolerate(saved, read_log(saved, store, fs, &cause), &cause, err));
    bool log_is_sound = saved->damage.status == LEAT_OK;
    leat_status status = vote_file_read(fs, &saved->vote, &cause);
    saved->has_vote_file = status == LEAT_OK;
    if (status == LEAT_CORRUPT)
        error_set(&cause, status, "%s/" VOTE_FILE " is damaged (a lone node can do without it)",
                  fs->root);
    LEAT_TRY(tolerate(saved, status, &cause, err));
    int64_t since = 0;
    leat_bytes members = raft_log_members(&saved->log, raft_log_last(&saved->log), &since);
    bool valid = raft_members_decode(members, &saved->members);
    ASSERT(valid || members.size == 0);
    return log_is_sound ? tolerate(saved, match_vote(saved, fs->root, &cause), &cause, err)
                        : LEAT_OK;
}

void saved_quorum_free(struct saved_quorum *saved)
{
    snapshot_file_free(&saved->snapshot);
    raft_log_free(&saved->log);
    raft_members_free(&saved->members);
}
