/* What leat_window() was asked for, and where fixed windows lie.
 *
 * Fixed windows are regular on a grid: the time that the zone's clocks show, less the offset. Grid
 * time stands still through an hour that is repeated, so it never goes back, and every window is
 * one stretch of real time. Windows of an hour or less ignore such changes of the clocks, in a zone
 * where that leaves them in step with it. */
#pragma once

#include "client/stream/plan/plan.h"

enum window_kind {
    WINDOW_TUMBLING,
    WINDOW_HOPPING,
    WINDOW_CUMULATING,
    WINDOW_SESSION,
    WINDOW_COUNTED,
    WINDOW_GLOBAL,
    WINDOW_ASSIGNED,
};

struct window_plan {
    enum window_kind kind;
    leat_window_options options; /* Checked. */
    /* For fixed windows. */
    int64_t stride_ms;            /* From one window's end to the next one's. */
    int64_t shift_ms;             /* Where the grid starts. */
    const struct time_zone *zone; /* NULL if the grid is regular in real time too. */
};

/* [start, end) */
struct span {
    int64_t start_ms;
    int64_t end_ms;
};
typedef VECTOR(struct span) span_list;

static inline bool window_is_fixed(const struct window_plan *plan)
{
    return plan->kind <= WINDOW_CUMULATING;
}

static inline bool window_merges(const struct window_plan *plan)
{
    return plan->kind == WINDOW_SESSION || plan->options.merges;
}

/* Whether anything but time's passing decides when they fire, or what firing does. */
static inline bool window_has_trigger(const struct window_plan *plan)
{
    const leat_window_options *options = &plan->options;
    return options->trigger != NULL || options->early_ms > 0 || options->early_rows > 0 ||
           options->purges;
}

/* Adds what decides which rows share a window to the vertex's signature. */
void window_sign(const struct window_plan *plan, struct vertex *vertex);

/* ---- Fixed windows only ---------------------------------------------------------------------- */

/* Replaces `spans` with the windows that hold a time, by rising end. There may be none. */
void window_list(const struct window_plan *plan, int64_t time_ms, span_list *spans);

/* A window is known by its end on the grid. A slice is a stretch in which no window starts or ends,
 * and is known by its start on the grid. */
struct slice {
    int64_t id;
    struct span span;
    /* Its windows, `stride_ms` apart. If it is in none, the first is after the last. */
    int64_t first_window;
    int64_t last_window;
};

struct slice window_slice_at(const struct window_plan *plan, int64_t time_ms);
/* The first window that ends after a point of the grid. */
int64_t window_after(const struct window_plan *plan, int64_t point);
/* Its start on the grid. */
int64_t window_start(const struct window_plan *plan, int64_t window);
struct span window_span(const struct window_plan *plan, int64_t window);
/* Whether a change of the clocks leaves it with the span of the next, and so no result. */
bool window_is_skipped(const struct window_plan *plan, int64_t window);
