#include "client/core/result.h"

#include <leat/leat.h>

#include <stdlib.h>

struct result {
    struct arena arena;
    max_align_t body[];
};

void *result_new(size_t size)
{
    struct result *result = mem_zalloc(1, sizeof *result + size);
    return result->body;
}

struct arena *result_arena(void *result)
{
    return &CONTAINER_OF(result, struct result, body)->arena;
}

const char *result_text(void *result, leat_bytes text)
{
    return (const char *)arena_copy(result_arena(result), text).data;
}

const char *result_text_or_empty(void *result, leat_bytes text)
{
    return text.data == NULL ? "" : result_text(result, text);
}

int32_t *result_nodes(void *result, struct wire_int32s nodes, size_t *count)
{
    int32_t *copy = ARENA_NEW(result_arena(result), int32_t, nodes.count);
    for (*count = 0; *count < nodes.count; ++*count)
        copy[*count] = nodes.items[*count];
    return copy;
}

void *result_list(void *result, size_t count, size_t item_size)
{
    void **list = ARENA_NEW(result_arena(result), void *, count);
    char *items = arena_zalloc(result_arena(result), count, item_size);
    for (size_t i = 0; i < count; i++)
        list[i] = items + i * item_size;
    return (void *)list;
}

void leat_free(void *result)
{
    if (result == NULL)
        return;
    arena_free(result_arena(result));
    free(CONTAINER_OF(result, struct result, body));
}
