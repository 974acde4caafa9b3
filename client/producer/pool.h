/* The producer's memory: blocks whose sizes are powers of two, counted against one limit. Blocks
 * that come back are kept for reuse, because fresh pages cost more than the records in them.
 *   P1  Blocks in use and blocks kept together stay within the limit, unless one was forced. */
#pragma once

#include "common/base/base.h"

#define POOL_SMALLEST_BYTES ((size_t)256)

struct pool {
    size_t limit_bytes;
    size_t overhead_bytes; /* Counted for each block in use, beside its size. */
    size_t used_bytes;
    size_t kept_bytes;
    struct kept_block *kept[sizeof(size_t) * 8];
};

/* The size of the smallest block that holds `size`. */
size_t pool_round_up(size_t size);
/* Whether a block of that size may be taken, after one of `returned` bytes (or 0) has come back.
 * The only block in use may be of any size. */
bool pool_has_room(const struct pool *pool, size_t capacity, size_t returned);
/* Does not look at the limit. */
uint8_t *pool_take(struct pool *pool, size_t capacity);
void pool_give(struct pool *pool, uint8_t *block, size_t capacity);
/* Frees the blocks that are kept. */
void pool_trim(struct pool *pool);
