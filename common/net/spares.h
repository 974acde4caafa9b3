/* Buffers that a loop's connections borrow while they have bytes in hand. A busy loop goes round
 * the same few, which stay in the processor's cache; an idle connection holds none; and about a
 * second after the traffic that needed a buffer has ended, its memory goes back to the system. */
#pragma once

#include "common/base/buffer.h"

#define SPARES_MAX_COUNT 16

struct spares {
    struct loop *loop;
    struct timer *trim; /* Running while `trimming`. */
    bool trimming;
    size_t peak_bytes; /* The most that any buffer has held since the last trim. */
    size_t kept_bytes;
    size_t count;
    struct buffer kept[SPARES_MAX_COUNT];
};

/* An empty buffer, perhaps with no memory yet. */
struct buffer spares_take(struct spares *spares);
/* Takes `buffer`, whose size says how much of it was needed, and leaves it zero. */
void spares_give(struct spares *spares, struct buffer *buffer);
void spares_free(struct spares *spares);
