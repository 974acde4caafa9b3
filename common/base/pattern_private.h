/* A compiled pattern: a program for a machine that takes every branch at once. */
#pragma once

#include "common/base/pattern.h"

#define LAST_RUNE 0x10FFFF
#define NO_RUNE (-1)

enum pattern_op {
    PATTERN_ONE_OF, /* Takes a character. */
    PATTERN_FORK,   /* Goes on both with the next step and at `jump`. */
    PATTERN_JUMP,
    PATTERN_AT_START,
    PATTERN_AT_END,
    PATTERN_AT_EDGE, /* Of a word. */
};

struct rune_range {
    int32_t low;
    int32_t high;
};

struct pattern_step {
    enum pattern_op op;
    int32_t jump; /* From this step, so that a run of steps can be moved or copied. */
    bool negated;
    bool folds_case;
    size_t first_range;
    size_t range_count;
};

/* To run past the last step is to match. */
struct pattern {
    VECTOR(struct pattern_step) steps;
    VECTOR(struct rune_range) ranges;
    /* For matching. Each has a place for every step, and one more. */
    uint32_t *reached;
    uint32_t *survivors;
    uint64_t *reached_in; /* The round in which a step was last reached. */
    uint64_t round;
};

/* Takes a character from UTF-8, or gives NO_RUNE at the end. A stray byte is U+FFFD. */
int32_t rune_take(leat_bytes *text);
