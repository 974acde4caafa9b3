/* What every join settles when it is planned: its two inputs, and where each column comes from. */
#pragma once

#include "client/stream/plan/plan.h"

/* The numbers of a join's inputs. */
enum side {
    SIDE_LEFT,
    SIDE_RIGHT,
};

static inline enum side other_side(enum side side)
{
    return side == SIDE_LEFT ? SIDE_RIGHT : SIDE_LEFT;
}

#define NO_COLUMN UINT32_MAX

struct join_side {
    struct schema schema;
    struct column_list key;
    bool outer; /* Its rows appear even if they match nothing. */
    /* For each column of the output, the one of this side that gives it, or NO_COLUMN. Where both
     * sides give it, the left does unless it is missing. */
    const uint32_t *columns;
    size_t late_port;
};

/* The start of every join's config. */
struct join_config {
    leat_join options;
    struct join_side sides[2];
    uint32_t window_column;    /* Where window_start and window_end are, or NO_COLUMN. */
    uint32_t tombstone_column; /* Of the right, or NO_COLUMN. */
};

/* Adds the vertex, and takes both inputs by their keys. NULL after refusing. */
struct vertex *join_begin(leat_stream *left, leat_stream *right, const leat_join *options,
                          const struct operator_type *type, size_t config_size);

/* These return false after refusing. */
MUST_USE bool join_needs_inserts(struct vertex *vertex, enum side side);
/* That the input has event time, and that it passes. */
MUST_USE bool join_needs_time(struct vertex *vertex, enum side side);

static inline MUST_USE bool join_needs_events(struct vertex *vertex, enum side side)
{
    return join_needs_inserts(vertex, side) && join_needs_time(vertex, side);
}

/* Adds the main output, in the columns that join.h promises. NULL after refusing. */
leat_stream *join_give(struct vertex *vertex, bool with_window);
/* For a join in event time, after that: adds the outputs for late rows. */
void join_give_late(struct vertex *vertex);
