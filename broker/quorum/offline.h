/* The metadata log of a node that is not running, for tools. Every call blocks, and needs no loop.
 */
#pragma once

#include "broker/quorum/members.h"
#include "storage/store.h"

struct offline_command {
    int64_t index;
    int32_t term;
    bool committed; /* False does not mean that it is not: this node may not have been told. */
    leat_bytes bytes;
};

struct offline_quorum {
    int32_t term;
    int64_t last_index;
    int64_t commit_index;
    int64_t snapshot_index; /* 0 without a snapshot. */
    leat_bytes state;       /* The snapshot's, for the machine's `restore`; or null. */
    VECTOR(struct offline_command) commands; /* Those after the snapshot, in order. */
    struct raft_members members;             /* The newest; empty if this node never got a log. */
    /* Unless its status is LEAT_OK, what is here is only the part that could be read. */
    leat_error damage;
    struct saved_quorum *saved; /* Holds the bytes. */
};

/* The store may be read-only. Free `quorum` whatever the outcome. */
MUST_USE leat_status offline_quorum_read(struct store *store, struct fs *fs,
                                         struct offline_quorum *quorum, leat_error *err);
/* If no log was found, takes what was left of the last that the node set aside, if there is one. */
MUST_USE leat_status offline_quorum_fall_back(struct fs *fs, struct offline_quorum *quorum,
                                              leat_error *err);
void offline_quorum_free(struct offline_quorum *quorum);

struct offline_successor {
    struct uuid cluster_id; /* The folder adopts it. */
    int32_t node;
    int64_t token; /* Newly drawn, and not 0. */
    leat_bytes state;
};

/* Puts a snapshot of `state` in the place of all that `old` has read. Its only member is this node,
 * in a term far beyond any that the old cluster can have reached. After a crash nothing has
 * changed, or else the node's next start completes it. */
MUST_USE leat_status offline_quorum_replace(struct store *store, struct fs *fs,
                                            const struct offline_quorum *old,
                                            const struct offline_successor *successor,
                                            leat_error *err);
