#include "client/stream/state/entry_pool.h"

#include "common/base/poison.h"

#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define FIRST_BLOCK_BYTES ((size_t)512)

struct pool_block {
    struct pool_block *older;
    size_t size;
};

static size_t class_of(size_t size)
{
    if (size <= 256)
        return size / 8;
    size_t top_bit = (size_t)(63 - __builtin_clzll(size - 1));
    return 32 + (top_bit - 8) * 4 + (size >> (top_bit - 2)) - 4;
}

void prefer_huge_pages(void *memory, size_t size)
{
    size_t skipped = -(uintptr_t)memory % HUGE_PAGE_BYTES;
    if (size >= skipped + HUGE_PAGE_BYTES)
        (void)madvise((uint8_t *)memory + skipped, (size - skipped) & ~(HUGE_PAGE_BYTES - 1),
                      MADV_HUGEPAGE);
}

static void add_block(struct entry_pool *pool, size_t wanted)
{
    size_t size = MAX(pool->block_bytes / 4, FIRST_BLOCK_BYTES) + 2 * wanted;
    struct pool_block *block;
    if (size < HUGE_PAGE_BYTES) {
        block = mem_alloc(size);
    } else {
        size = MIN(size & ~(HUGE_PAGE_BYTES - 1), 16 * HUGE_PAGE_BYTES);
        block = aligned_alloc(HUGE_PAGE_BYTES, size);
        ASSERT(block != NULL);
        prefer_huge_pages(block, size);
    }
    *block = (struct pool_block){pool->blocks, size};
    pool->blocks = block;
    pool->block_bytes += size;
    pool->next = (uint8_t *)(block + 1);
    pool->left = size - sizeof *block;
    ASAN_POISON_MEMORY_REGION(pool->next, pool->left);
}

void *entry_pool_take(struct entry_pool *pool, size_t size)
{
    if (size > POOLED_MAX_BYTES) {
        pool->large_bytes += size;
        return mem_alloc(size);
    }
    void **spare = &pool->spare[class_of(size)];
    void *memory = *spare;
    if (memory != NULL) {
        ASAN_UNPOISON_MEMORY_REGION(memory, size);
        memcpy(spare, memory, sizeof *spare);
        return memory;
    }
    if (pool->next == NULL || pool->left < size)
        add_block(pool, size);
    memory = pool->next;
    pool->next += size;
    pool->left -= size;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void entry_pool_give(struct entry_pool *pool, void *memory, size_t size)
{
    if (size > POOLED_MAX_BYTES) {
        pool->large_bytes -= size;
        free(memory);
        return;
    }
    void **spare = &pool->spare[class_of(size)];
    memcpy(memory, spare, sizeof *spare);
    *spare = memory;
    ASAN_POISON_MEMORY_REGION(memory, size);
}

void entry_pool_free(struct entry_pool *pool)
{
    for (struct pool_block *block = pool->blocks, *older; block != NULL; block = older) {
        older = block->older;
        ASAN_UNPOISON_MEMORY_REGION(block, block->size);
        free(block);
    }
    *pool = (struct entry_pool){0};
}
