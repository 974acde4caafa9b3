/* The memory of one table's entries: blocks that go back all at once, and between times a free list
 * for each class of size. Zero is empty. */
#pragma once

#include "common/base/base.h"

#define POOLED_MAX_BYTES ((size_t)16 << 10) /* Larger entries are allocated one by one. */
#define POOL_CLASSES 57

struct entry_pool {
    struct pool_block *blocks;
    uint8_t *next;
    size_t left;
    size_t block_bytes;
    size_t large_bytes;
    void *spare[POOL_CLASSES];
};

/* What a request for `size` really gets: a multiple of 8, and at most a quarter more. */
static inline size_t entry_pool_round(size_t size)
{
    size_t step = size <= 256 ? 8 : (size_t)1 << (61 - __builtin_clzll(size - 1));
    return (size + step - 1) & ~(step - 1);
}

/* Sizes have been rounded. The memory is aligned to 8, and not zeroed. */
ALLOCATES void *entry_pool_take(struct entry_pool *pool, size_t size);
void entry_pool_give(struct entry_pool *pool, void *memory, size_t size);
/* Large entries must have been given back. */
void entry_pool_free(struct entry_pool *pool);

/* Asks for huge pages under the whole ones within it, which spares most faults and TLB misses. */
void prefer_huge_pages(void *memory, size_t size);
