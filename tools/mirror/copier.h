/* What `leat mirror` does: copies topics, their settings and groups' offsets between two clusters.
 * It keeps nothing of its own. Where to go on is read from the target, and every write is
 * conditional on where the target's log ends, so a kill or a second copier causes no duplicate. */
#pragma once

#include "common/base/base.h"

#include <leat/leat.h>

struct copier;

struct copier_progress {
    size_t topics;
    size_t groups;     /* Those whose offsets are being copied. */
    uint64_t records;  /* By this run. */
    int64_t lag;       /* In the source's offsets; -1 until every partition has been looked at. */
    const char *delay; /* What has held up the work for some seconds now, or NULL. */
};

struct copier_options {
    leat_client *source;
    leat_client *target;
    const char *topics; /* Names and patterns, with commas between. NULL for all. */
    void (*on_note)(void *context, const char *line);
    void (*on_progress)(void *context, const struct copier_progress *progress);
    void *context;
};

struct copier *copier_new(const struct copier_options *options);
/* Close the clients first: one that was stopped may still refer to a request. */
void copier_free(struct copier *copier);

/* Each gives LEAT_STOPPED once the clients are stopped. Call only one. */

/* Copies until someone has promoted every topic. Brokers that are away are waited for. */
MUST_USE leat_status copier_follow(struct copier *copier, leat_error *err);
/* Copies what is left, confirms that the source is at rest, and opens the copies to writers. */
MUST_USE leat_status copier_promote(struct copier *copier, leat_error *err);
/* Opens them as they are. Needs no source. */
MUST_USE leat_status copier_force(struct copier *copier, leat_error *err);
