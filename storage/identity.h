/* Whose folder this is. `identity` is three lines of text, written once: format, cluster.id,
 * node.id. */
#pragma once

#include "storage/store.h"

/* Locks the folder, then checks its identity against the store's options or gives it one. */
MUST_USE leat_status identity_claim(struct store *store, leat_error *err);
MUST_USE leat_status identity_read(struct fs *fs, struct uuid *cluster_id, int32_t *node_id,
                                   leat_error *err);
