/* What could still be read of the metadata when a node set it aside as damaged: a sealed file whose
 * body is a raft_remnant. If no other node is left to send a new copy, nothing else can say which
 * topics the folder holds. Both calls block. */
#pragma once

#include "broker/quorum/saved.h"
#include "storage/layout.h"

#define REMNANT_FILE ASIDE_FOLDER "/remnant"

/* Leaves an earlier one in place if nothing could be read. */
MUST_USE leat_status remnant_write(struct fs *fs, const struct saved_quorum *saved,
                                   leat_error *err);
/* Replaces the log, the snapshot's state and the commit index. LEAT_NOT_FOUND if there is none. */
MUST_USE leat_status remnant_read(struct fs *fs, struct saved_quorum *saved, leat_error *err);
