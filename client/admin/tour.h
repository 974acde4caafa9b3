/* The part of an errand that goes to the leader of each partition of one topic. Each round asks
 * afresh who leads, and takes up the partitions that are left. */
#pragma once

#include "client/admin/admin.h"
#include "client/core/lookup.h"

struct tour {
    /* The caller sets these. */
    struct errand *errand;
    const char *topic;
    /* Asks one leader about its partitions, and passes each one's error to tour_note(). */
    leat_status (*visit)(struct tour *tour, struct wire_int32s partitions, struct call *call);
    void *context;

    size_t partition_count;
    int32_t *leaders;
    struct lookup *stops; /* By partition. The tour reads only `done`, which visits set. */
    size_t outcomes;      /* In the latest answer. */
    leat_error failure;   /* The worst of this round. */
};

/* Comes first, and makes the stops. */
MUST_USE leat_status tour_find_leaders(struct tour *tour);
/* Leaves only these partitions to visit, each with its offset in `where.value`. */
MUST_USE leat_status tour_narrow(struct tour *tour, const leat_offset *places, size_t count);
MUST_USE leat_status tour_complete(struct tour *tour);
/* True if the partition was still to do, and `code` is no error. */
bool tour_note(struct tour *tour, int32_t partition, int code);
