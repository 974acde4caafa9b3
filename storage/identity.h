/* Whose folder this is. `identity` is lines of text: format, cluster.id ("none" until the folder
 * has a cluster), node.id and folder.id. It is replaced whole, and no other file names the cluster.
 */
#pragma once

#include "storage/store.h"

struct identity {
    struct uuid cluster_id; /* Zero while it awaits one. */
    struct uuid folder_id;
    int32_t node_id;
};

/* Locks the folder, then checks its identity against the store's options or gives it one. */
MUST_USE leat_status identity_claim(struct store *store, leat_error *err);
MUST_USE leat_status identity_read(struct fs *fs, struct identity *identity, leat_error *err);
/* LEAT_BUSY if a broker has the folder now. */
MUST_USE leat_status identity_check_unlocked(struct fs *fs, leat_error *err);
