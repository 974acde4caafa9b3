/* Which rows a match has taken, and for which steps. A row is known by its number in its key. */
#pragma once

#include "client/stream/pattern/automaton.h"

/* Rows with consecutive numbers that one step took. */
struct stretch {
    uint64_t first;
    uint32_t count;
    uint32_t step;
};

struct trail {
    const struct stretch *stretches; /* In order. */
    size_t count;
};

static inline uint64_t trail_last(struct trail trail)
{
    ASSERT(trail.count > 0);
    return trail.stretches[trail.count - 1].first + trail.stretches[trail.count - 1].count - 1;
}

/* In these, NO_STEP means every step. */

static inline size_t trail_count(struct trail trail, uint32_t step)
{
    size_t count = 0;
    for (size_t i = 0; i < trail.count; i++)
        if (step == NO_STEP || trail.stretches[i].step == step)
            count += trail.stretches[i].count;
    return count;
}

/* The row at `index` among those of a step, as a stretch of one; zero if there is no such row. */
static inline struct stretch trail_row(struct trail trail, uint32_t step, size_t index)
{
    for (size_t i = 0; i < trail.count; i++) {
        const struct stretch *stretch = &trail.stretches[i];
        if (step != NO_STEP && stretch->step != step)
            continue;
        if (index < stretch->count)
            return (struct stretch){stretch->first + index, 1, stretch->step};
        index -= stretch->count;
    }
    return (struct stretch){0};
}
