/* The operators that aggregate over windows. The config of each is a struct window_summary. */
#pragma once

#include "client/stream/aggregate/outlet.h"
#include "client/stream/window/window_plan.h"

#include <inttypes.h>

/* Tumbling, hopping and cumulating windows that fire by time alone: a table for each. */
extern const struct operator_type fixed_windows_type;
/* Sessions, global windows, and all that have an assigner or a trigger: a record for each key and
 * window, with timers. */
extern const struct operator_type triggered_windows_type;
extern const struct operator_type counted_windows_type;

struct window_summary {
    struct summary summary;
    int64_t lateness_ms; /* 0 if nothing can be late. */
    bool eager;          /* Time will not end its windows, so they fire for each row. */
    bool revises;        /* A window may fire again, and replace its result. */
    bool sliced;         /* Its windows overlap, and share slices: see slices.h. */
    bool in_buckets;     /* A batch may be added slice by slice, and not in its own order. */
};

/* The flow checks the limit on state after a batch, which is too late if each row is in thousands
 * of windows. So this is asked between a row's windows. If they have none, the operator fails. */
static inline bool windows_have_room(struct op *op)
{
    int64_t limit_bytes = op->vertex->pipeline->options.max_state_bytes;
    if (state_bytes(op->state) <= (uint64_t)limit_bytes)
        return true;
    operator_fail(op, LEAT_FULL,
                  "its overlapping windows take the state past max_state_bytes (%" PRId64
                  "); raise that, or let fewer overlap",
                  limit_bytes);
    return false;
}

/* How far the windows' time has come. */
static inline int64_t windows_reached_ms(const struct op *op)
{
    const struct summary *summary = op->config;
    bool by_clock = summary->window->options.processing_time && op->watermark_ms != END_OF_TIME;
    return by_clock ? operator_now(op) : op->watermark_ms;
}
