/* A partial match, as the two halves of the matcher see it. */
#pragma once

#include "client/stream/pattern/matcher.h"

enum phase {
    PHASE_WAITING, /* For a row that one of its moves takes. */
    PHASE_GUARDED, /* Complete, unless the absent step is met by its deadline. */
    PHASE_MATCHED, /* These two wait only for their turn to be reported. */
    PHASE_TIMED_OUT,
};

/* Saved as it is, with `first_stretch` zero, and then its stretches. */
struct partial {
    int64_t first_ms;
    int64_t last_ms;
    int64_t deadline_ms;  /* The last time at which a row can matter to it. */
    uint64_t closed_gaps; /* It has passed over a row that these do not allow. */
    uint32_t position;
    uint32_t first_stretch;
    uint32_t stretch_count;
    uint16_t phase;
    uint16_t start_has_matched;
};

static inline struct trail trail_of(const struct matcher *matcher, const struct partial *partial)
{
    if (partial->stretch_count == 0)
        return (struct trail){0};
    return (struct trail){matcher->now.stretches.items + partial->first_stretch,
                          partial->stretch_count};
}
