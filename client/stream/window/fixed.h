/* Tumbling, hopping and cumulating windows. A window that is open has tables of its own, which are
 * dropped whole when it closes, so there are no timers:
 *
 *   tallies, items    by the window: see tally.h
 *   shown             by the window, if it may fire again: see outlet.h
 *   fired             the task's own: `fired_ms`, big-endian and with all but its sign turned over,
 *                     so that the earliest is kept when tasks are dealt anew
 *
 * Where windows share slices, those tables have only the rows that came too late for an earlier
 * window, until the window fires. */
#pragma once

#include "client/stream/window/slices.h"

#define BUCKETS_MAX 8

/* The rows of a push that are in one slice, and in time for all of its windows. */
struct bucket {
    struct slice slice;
    int64_t marks_below_ms; /* Which rows those are. */
    size_t count;
    uint32_t picks[ROWS_MAX];
};

struct fixed {
    struct op op;
    const struct window_summary *config;
    const struct window_plan *plan;
    struct outlet outlet;
    struct slices slices;
    space_list windows; /* Those that have tables, from `closed` on. */
    size_t closed;
    int64_t fired_ms; /* Those that end by then have fired. */
    item_list listed;

    struct bucket buckets[BUCKETS_MAX];
    size_t bucket_count;
    void *cells[ROWS_MAX];
};

struct window {
    struct fixed *fixed;
    struct firing firing;
    struct state_table *tallies;
    struct state_table *items;
    struct state_table *shown;
};

/* END_OF_TIME for NO_WINDOW. */
int64_t fixed_end_ms(const struct fixed *fixed, int64_t id);
/* Finds or makes its tables. */
struct window fixed_window(struct fixed *fixed, int64_t id);
struct tally fixed_change_tally(const struct window *window, const struct state_key *key);
/* Emits a key's result. The context is a struct window. */
tally_visitor fixed_give;
/* Sets the operator's hold and its next tick. */
void fixed_plan_ahead(struct fixed *fixed);

void fixed_push(struct op *op, size_t input, const struct rows *rows);
