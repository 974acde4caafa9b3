/* An arena is a chain of blocks, newest first. Small requests share a block. */
#include "common/base/arena.h"

#include "common/base/poison.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define SMALL_BLOCK_BYTES ((size_t)4000)
#define LARGE_BLOCK_BYTES ((size_t)64000)
#define ALIGNMENT alignof(max_align_t)

struct arena_block {
    struct arena_block *older;
    size_t size;
    alignas(max_align_t) uint8_t data[];
};

static uint8_t *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = mem_alloc(sizeof *block + size);
    block->older = arena->blocks;
    block->size = size;
    arena->blocks = block;
    return block->data;
}

static void start_in(struct arena *arena, uint8_t *data, size_t size)
{
    arena->next = data;
    arena->left = size;
    ASAN_POISON_MEMORY_REGION(data, size);
}

void *arena_alloc(struct arena *arena, size_t size)
{
    ASSERT(size <= SIZE_MAX / 2);
    size_t padded = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    arena->used += size;
    if (arena->next == NULL || padded > arena->left) {
        size_t block_bytes = MIN(MAX(arena->used - size, SMALL_BLOCK_BYTES), LARGE_BLOCK_BYTES);
        if (padded > block_bytes / 2)
            return add_block(arena, size);
        start_in(arena, add_block(arena, block_bytes), block_bytes);
    }
    uint8_t *memory = arena->next;
    arena->next += padded;
    arena->left -= padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *arena_zalloc(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    bool overflowed = __builtin_mul_overflow(count, size, &total);
    ASSERT(!overflowed);
    return memset(arena_alloc(arena, total), 0, total);
}

leat_bytes arena_copy(struct arena *arena, leat_bytes bytes)
{
    if (bytes.data == NULL)
        return bytes;
    uint8_t *copy = arena_alloc(arena, bytes.size + 1);
    memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return bytes_of(copy, bytes.size);
}

leat_bytes arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    ASSERT(length >= 0);
    char *text = arena_alloc(arena, (size_t)length + 1);
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return bytes_of(text, (size_t)length);
}

void arena_reset(struct arena *arena)
{
    struct arena_block *kept = NULL;
    for (struct arena_block *block = arena->blocks, *older; block != NULL; block = older) {
        older = block->older;
        if (kept == NULL && block->size == SMALL_BLOCK_BYTES)
            kept = block;
        else
            free(block);
    }
    *arena = (struct arena){.blocks = kept};
    if (kept != NULL) {
        kept->older = NULL;
        start_in(arena, kept->data, kept->size);
    }
}

void arena_free(struct arena *arena)
{
    arena_reset(arena);
    free(arena->blocks);
    *arena = (struct arena){0};
}
