/* A consumer's offsets, as a transaction commits them. They name the member and the generation that
 * they were read in, so the group refuses them if the partitions may have changed hands since. It
 * is a copy: the consumer may close, or belong to another client. */
#pragma once

#include "client/core/offsets.h"
#include "common/base/list.h"

#include <stdlib.h>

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

static inline void progress_free(struct progress *progress)
{
    if (progress != NULL)
        arena_free(&progress->arena);
    free(progress);
}
