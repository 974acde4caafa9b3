/* What every join does at work: holding rows, and making joined ones of their encoded cells. */
#pragma once

#include "client/stream/flow/scope.h"
#include "client/stream/join/join_plan.h"
#include "client/stream/join/row_buffer.h"
#include "client/stream/state/timers.h"

/* The start of every join's instance. */
struct joiner {
    struct op op;
    const struct join_config *config;
    struct row_buffer held[2];
    struct timers *timers;
    int64_t window_ms[2]; /* What the output's window columns are given. */

    struct buffer cells;
    leat_value *values[2];
    struct builder candidate;
    leat_scope scope;
};

/* The hooks of an operator_type. */
void joiner_open(struct op *op);
void joiner_close(struct op *op);

/* Aims both of `held`. */
void joiner_aim(struct joiner *joiner, const struct state_key *key);
/* A row of the input as it would be held. It lasts until the next call. */
struct held_row joiner_encode(struct joiner *joiner, const struct rows *rows, size_t row);
bool joiner_key_has_null(const struct joiner *joiner, enum side side, const struct rows *rows,
                         size_t row);
/* Counts the row and returns true if it is late. */
bool joiner_drops_late(struct joiner *joiner, enum side side, const struct rows *rows, size_t row);

/* Emits the joined row if the two meet the condition, and returns whether they do. */
bool joiner_match(struct joiner *joiner, const struct stamp *stamp, leat_bytes left,
                  leat_bytes right);
/* Emits a row of one side, with nulls for the other. */
void joiner_pad(struct joiner *joiner, const struct stamp *stamp, enum side side, leat_bytes cells);

/* For a row that is made from state, at that time. */
static inline struct stamp derived_stamp(const struct stamp *from, int64_t time_ms)
{
    return (struct stamp){time_ms, NO_TIME, from->weight, from->origin};
}

static inline const struct stamp *later_stamp(const struct stamp *a, const struct stamp *b)
{
    return stamp_compare(a, b) >= 0 ? a : b;
}
