/* The state that stands in for the start of the metadata log: a sealed file whose body is
 *
 *     0 the token of the member that stored it (8)    8 an image
 *
 * Both calls block. */
#pragma once

#include "broker/quorum/messages.h"
#include "common/base/fs.h"

#define SNAPSHOT_FILE "snapshot"

/* Zero is none. */
struct snapshot_file {
    int64_t token;
    struct raft_snapshot snapshot; /* Points into `body`. */
    struct buffer body;
};

/* LEAT_NOT_FOUND if there is none. */
MUST_USE leat_status snapshot_file_read(struct fs *fs, struct snapshot_file *file, leat_error *err);
MUST_USE leat_status snapshot_file_write(struct fs *fs, int64_t token, leat_bytes image,
                                         leat_error *err);
void snapshot_file_free(struct snapshot_file *file);
