/* Memory that is released all at once. Zero is an empty arena. */
#pragma once

#include "common/base/bytes.h"

struct arena {
    struct arena_block *blocks;
    uint8_t *next;
    size_t left;
    size_t used; /* Bytes handed out since the last reset. */
};

/* Zeroed, and aligned for any type. Not NULL even for a size of 0. */
ALLOCATES void *arena_zalloc(struct arena *arena, size_t count, size_t size);
/* Not zeroed. A large request gets a block of its own. */
ALLOCATES void *arena_alloc(struct arena *arena, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)arena_zalloc(arena, count, sizeof(type)))
/* A copy with a NUL after it. Null stays null. */
leat_bytes arena_copy(struct arena *arena, leat_bytes bytes);
PRINTF_LIKE(2, 3) leat_bytes arena_format(struct arena *arena, const char *format, ...);
/* Releases everything but one small block, which the next use starts in. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
