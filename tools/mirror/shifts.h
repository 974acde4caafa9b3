/* How one partition's offsets at the source map to those of a copy that has no gaps. With no shift
 * they are the same. */
#pragma once

#include "common/base/base.h"

/* The copy's offset `target` holds the source's offset `source`, and so on up to the next shift. */
struct shift {
    int64_t target;
    int64_t source;
};

struct shifts {
    struct shift *items; /* Rising in both. */
    size_t count;
    size_t capacity;
};

/* Replaces those at or after its `target`, which were for records that were never written. */
void shifts_add(struct shifts *shifts, struct shift shift);
int64_t shifts_to_source(const struct shifts *shifts, int64_t target);
/* The first offset of the copy that holds `source` or a later one. */
int64_t shifts_to_target(const struct shifts *shifts, int64_t source);
