/* What a data folder holds of the quorum: the vote, the snapshot and the log, read together and
 * checked against one another. Reading changes nothing, and blocks. */
#pragma once

#include "broker/quorum/snapshot.h"
#include "broker/quorum/vote.h"
#include "storage/store.h"

struct saved_quorum {
    /* The token is 0 if no file gives one. A vote that a sole voter lacks is made up. */
    struct vote_file vote;
    bool has_vote_file;
    struct snapshot_file snapshot;
    struct raft_log log;         /* From the snapshot on, up to any damage. */
    struct raft_members members; /* The newest in that. */
    int64_t commit_index;        /* As far as the files show. */
    int64_t disk_end;
    bool disk_is_stale; /* The store's log does not lead on from the snapshot, and is void. */
    bool recovered;     /* offline_replace() wrote the snapshot, and may have got no further. */
    leat_error damage;  /* The first that was found; otherwise its status is LEAT_OK. */
};

/* Damage is no failure. Free `saved` whatever the outcome. */
MUST_USE leat_status saved_quorum_read(struct store *store, struct fs *fs,
                                       struct saved_quorum *saved, leat_error *err);
void saved_quorum_free(struct saved_quorum *saved);
