/* A consumer's offsets, as a transaction commits them. They name the member and the generation that
 * they were read in, so the group refuses them if the partitions may have changed hands since. It
 * is a copy: the consumer may close, or belong to another client. */
#pragma once

#include "client/core/offsets.h"
#include "common/base/list.h"

struct progress {
    struct list node;
    struct arena arena;
    const char *group;
    int32_t generation;
    leat_bytes member_id;
    leat_bytes instance_id;
    leat_offsets offsets;
    int32_t *epochs; /* The leader epoch that goes with each. */
};

/* On the consumer's thread, unlocked. NULL `given` means all that has been received. LEAT_INVALID
 * is the caller's mistake; after any other error, what was made of the records must not be
 * committed.
 */
MUST_USE leat_status progress_take(leat_consumer *consumer, const leat_offset *given, size_t count,
                                   struct progress **progress, leat_error *err);
void progress_free(struct progress *progress);
