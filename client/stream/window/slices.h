/* Overlapping windows at a cost that hardly depends on their overlap. A row is added to one slice,
 * and as windows fire in turn their tallies are combined from the slices as in a queue made of two
 * stacks: each key's head has a front, for the window's slices before a pivot, and a back, for the
 * rest. A slice that enters is merged into the back. When the front runs out the pivot moves on,
 * and each slice before it is replaced with the sum of those after it, so that when it leaves it is
 * the new front. Cumulating windows have only a back, and drop a slice once it has entered.
 *
 *   slices, slice-items                by the slice: a tally for each key
 *   heads, front-items, back-items     by the pivot: two tallies for each key
 *   positions                          for each key group, the last window that was combined
 *
 * All of it is state, so nothing is rebuilt after a restore. Where the pivot lies depends on the
 * window alone, so key groups that come from different tasks fit together. */
#pragma once

#include "client/stream/window/operators.h"

#define NO_WINDOW INT64_MAX

struct slices {
    struct tallier *tallier;
    const struct window_plan *plan;
    space_list ids; /* From `dropped` on. */
    size_t dropped;
    space_list pivots;
    int64_t position; /* Of the key group that is furthest behind, or NO_TIME. */
    int64_t *ahead;   /* Each key group's, while any is further on. */
    int64_t furthest;
    bool moved; /* Since the positions were stored. */
    item_list listed;
    size_t usual_keys; /* In the last slice that entered. It is only a hint. */
};

void slices_open(struct slices *slices, struct tallier *tallier, const struct window_plan *plan);
/* Harmless on zero. */
void slices_close(struct slices *slices);
void slices_flush(struct slices *slices);

/* The table for a slice none of whose windows has been combined, and that for its maps. */
struct state_table *slices_table(struct slices *slices, int64_t id, struct state_table **items);

/* The next window that has rows, or NO_WINDOW. */
int64_t slices_next(const struct slices *slices);

/* The key is not the tally's own. */
typedef void tally_visitor(void *context, const struct state_key *key, const struct tally *tally);
/* Moves on to the next window, and gives each key's tally for it. */
void slices_combine(struct slices *slices, tally_visitor *visit, void *context);

/* For a look-up: what the slices hold of one key. */
struct key_slices {
    const struct state_key *key;
    int64_t position;
    VECTOR(struct key_slice {
        int64_t id;
        struct tally tally;
    })
    parts;
};
/* Adds to `windows` those still to come that it has rows in. Free `found->parts.items`. */
void slices_find(struct slices *slices, const struct state_key *key, struct key_slices *found,
                 space_list *windows);
/* Merges what is in a window into a tally. */
void slices_gather(struct slices *slices, const struct key_slices *found, int64_t window,
                   const struct tally *into);
