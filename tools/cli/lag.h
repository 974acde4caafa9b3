/* How far a group is behind, in each partition of the topics that it has committed in or been
 * assigned. Where it has committed nothing, every record that is kept counts as unread. */
#pragma once

#include "common/base/base.h"

#include <leat/leat.h>

/* A figure that is not known is -1. */
struct partition_lag {
    leat_offset unread; /* The next offset that the group would read. */
    int64_t committed;
    int64_t end;
    int64_t records;
    int64_t age_ms; /* Of the first unread record, by its timestamp; 0 if there is none. */
    const leat_member *owner; /* Or NULL. */
};

struct lag {
    VECTOR(struct partition_lag) partitions; /* Sorted. They borrow from the group and `commits`. */
    leat_offsets *commits;
};

/* Call lag_free() whatever it returns. */
MUST_USE leat_status lag_measure(leat_client *client, const leat_group *group, struct lag *lag,
                                 leat_error *err);
void lag_free(struct lag *lag);
