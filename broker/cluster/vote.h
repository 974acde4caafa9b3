/* Raft's term and vote, in the file "vote" of the data folder:
 *
 *     0 "LEATVOTE" (8)    8 version (4)    12 term (4)    16 voted for (4)    20 CRC-32C of 0-19
 * (4)
 *
 * Both calls block. */
#pragma once

#include "common/base/fs.h"

#define VOTE_FILE "vote"

struct vote {
    int32_t term;
    int32_t voted_for; /* -1 for no one. */
};

/* A missing file gives term 0. */
MUST_USE leat_status vote_read(struct fs *fs, struct vote *vote, leat_error *err);
/* After a crash the file is wholly old or wholly new. */
MUST_USE leat_status vote_write(struct fs *fs, struct vote vote, leat_error *err);
