/* A pattern as a tree of terms, and the automaton that is made of it. Steps are numbers here: what
 * they test is the business of whoever runs it.
 *   A1  A move takes one row. The moves from a position are in SQL's order of preference: earlier
 *       alternatives, permutations in lexicographic order, and more repetitions unless reluctant.
 *   A2  A move's gap is the last one that the pattern passes on the way to its step.
 *   A3  Position 0 is the start. No move leads there, it does not accept, and its gaps mean
 * nothing.
 */
#pragma once

#include <leat/stream/pattern.h>

#include "client/stream/data/rows.h"

#define NO_STEP UINT32_MAX
#define UNBOUNDED UINT32_MAX
#define PERMUTATION_PARTS_MAX 6
#define GAPS_MAX 64 /* That differ. */
#define AUTOMATON_NODES_MAX 100000
#define AUTOMATON_MOVES_MAX 1000000

struct gap {
    leat_contiguity contiguity;
    uint32_t absent; /* A step, or NO_STEP. */
    int64_t min_ms;
    int64_t max_ms; /* Included. END_OF_TIME is no limit. */
};

enum term_kind {
    TERM_STEP,
    TERM_SEQUENCE,
    TERM_CHOICE,
    TERM_PERMUTATION,
    TERM_REPETITION,
};

/* Whoever makes one bounds its depth. */
struct term {
    enum term_kind kind;
    uint32_t step;
    const struct term *parts; /* At least one, and of a repetition just one. */
    size_t part_count;
    struct gap gap; /* Between parts, or between repetitions. */
    uint32_t min;
    uint32_t max; /* At least 1 and `min`; may be UNBOUNDED. */
    bool reluctant;
};

struct move {
    uint32_t step;
    uint32_t gap;
    uint32_t to;
};

struct position {
    uint32_t first_move;
    uint32_t move_count;
    uint32_t preferred_count; /* The moves that are better than accepting here; else all. */
    bool accepts;
};

struct automaton {
    const struct position *positions;
    const struct move *moves;
    const struct gap *gaps;
    size_t gap_count;
    uint32_t checksum; /* Of all that gives a stored partial match its meaning. */
};

/* LEAT_INVALID if the pattern is too large, can match no rows at all, or repeats without limit a
 * part that can. */
MUST_USE leat_status automaton_build(const struct term *pattern, struct arena *arena,
                                     struct automaton *automaton, leat_error *err);
