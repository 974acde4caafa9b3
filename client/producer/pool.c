#include "client/producer/pool.h"

#include <stdlib.h>

struct kept_block {
    struct kept_block *next;
};

static unsigned order_of(size_t capacity)
{
    return (unsigned)__builtin_ctzll(capacity);
}

size_t pool_round_up(size_t size)
{
    size_t capacity = POOL_SMALLEST_BYTES;
    while (capacity < size)
        capacity *= 2;
    return capacity;
}

bool pool_has_room(const struct pool *pool, size_t capacity, size_t returned)
{
    size_t others = pool->used_bytes - (returned == 0 ? 0 : returned + pool->overhead_bytes);
    return others == 0 || others + capacity + pool->overhead_bytes <= pool->limit_bytes;
}

static void *take_kept(struct pool *pool, unsigned order)
{
    struct kept_block *block = pool->kept[order];
    if (block != NULL) {
        pool->kept[order] = block->next;
        pool->kept_bytes -= (size_t)1 << order;
    }
    return block;
}

static void shed(struct pool *pool, size_t limit_bytes)
{
    for (unsigned order = 0; pool->kept_bytes > 0 && order < COUNT_OF(pool->kept); order++)
        while (pool->kept[order] != NULL && pool->used_bytes + pool->kept_bytes > limit_bytes)
            free(take_kept(pool, order));
}

uint8_t *pool_take(struct pool *pool, size_t capacity)
{
    pool->used_bytes += capacity + pool->overhead_bytes;
    uint8_t *block = take_kept(pool, order_of(capacity));
    if (block != NULL)
        return block;
    shed(pool, pool->limit_bytes);
    return mem_alloc(capacity);
}

void pool_give(struct pool *pool, uint8_t *block, size_t capacity)
{
    pool->used_bytes -= capacity + pool->overhead_bytes;
    if (pool->used_bytes + pool->kept_bytes + capacity > pool->limit_bytes) {
        free(block);
        return;
    }
    struct kept_block *kept = (struct kept_block *)(void *)block;
    kept->next = pool->kept[order_of(capacity)];
    pool->kept[order_of(capacity)] = kept;
    pool->kept_bytes += capacity;
}

void pool_trim(struct pool *pool)
{
    shed(pool, 0);
}
