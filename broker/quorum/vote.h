/* Which member this node is, and its term and vote: a sealed file whose body is
 *
 *     0 token (8)    8 term (4)    12 voted for (8)    20 committed index (8)    28 alone (1)
 *
 * Both calls block. */
#pragma once

#include "broker/quorum/raft.h"
#include "common/base/fs.h"

#define VOTE_FILE "vote"

struct vote_file {
    int64_t token;
    struct raft_vote vote;
    /* These two are what was so when it was written, for judging a log that turns out damaged. */
    int64_t committed_index; /* Stored too, so a log that ends earlier has lost entries. */
    bool alone;              /* It was the only voter. */
};

/* LEAT_NOT_FOUND if there is none. */
MUST_USE leat_status vote_file_read(struct fs *fs, struct vote_file *file, leat_error *err);
MUST_USE leat_status vote_file_write(struct fs *fs, const struct vote_file *file, leat_error *err);
