/* Offsets that were committed inside a transaction, and await its marker.
 * Of two records for one offset the later in the log holds, whenever their transactions end, as it
 * does after compaction. These touch only the bucket's tables, so its loader may use them. */
#pragma once

#include "broker/group/groups.h"

/* Each is called in the order of the log. A NULL value deletes. */
void pending_set_plainly(struct group *group, struct offset_entry *entry,
                         const struct offset_value *value);
void pending_add(struct group *group, struct offset_entry *entry, int64_t producer_id,
                 const struct offset_value *value);
/* `changed`, unless it is NULL, is called for the group of each offset. */
void pending_end(struct bucket *bucket, const struct marker *marker,
                 void (*changed)(struct group *group));
/* Before the bucket's groups are freed. */
void pending_free_all(struct bucket *bucket);
