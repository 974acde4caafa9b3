/* How a group's leader shares out partitions. Pure functions over a plan, in which members are
 * numbers and the partitions of all topics lie in one row. */
#pragma once

#include <leat/leat.h>

#include "common/base/bytes.h"

enum {
    NOBODY = -1,
    DISPUTED = -2, /* Several members claim it, with equal right. */
};

struct plan_topic {
    size_t first; /* Where its partitions start in the row. */
    size_t partition_count;
    int32_t *subscribers; /* In rising order. */
    size_t subscriber_count;
};

struct plan {
    size_t member_count;
    struct plan_topic *topics;
    size_t topic_count;
    size_t partition_count;
    int32_t *owners;    /* Who says that it holds each partition now. */
    int32_t *assignees; /* The result: who is to hold each, or NOBODY. */
};

/* Each topic in runs, the longer ones to the first members. */
void assign_range(struct plan *plan);
/* All partitions dealt out in turn. */
void assign_round_robin(struct plan *plan);
/* No partition could move to a subscriber that has two fewer, and few move from their owners: as
 * few as possible, if all members want the same topics. A partition that has to move goes to
 * NOBODY, so that its owner gives it up before the next round hands it on. */
void assign_cooperative_sticky(struct plan *plan);

/* Its name in the protocol. */
const char *assignor_name(leat_assignor assignor);
/* LEAT_ASSIGN_DEFAULT for a name that is not known. */
leat_assignor assignor_named(leat_bytes name);
void assignor_run(leat_assignor assignor, struct plan *plan);
