#include "client/stream/job/record_queue.h"

#include <stdlib.h>

#define BUNDLE_BYTES ((size_t)256 << 10)

struct bundle {
    struct bundle *next;
    struct arena arena;
    VECTOR(leat_record) records;
    size_t bytes;
};

void record_queue_push(struct record_queue *queue, const leat_record *record)
{
    if (queue->last == NULL || queue->last->bytes >= BUNDLE_BYTES) {
        struct bundle *added = NEW(struct bundle);
        if (queue->last == NULL)
            queue->first = queue->reading = added;
        else
            queue->last->next = added;
        queue->last = added;
    }
    struct bundle *bundle = queue->last;
    struct arena *arena = &bundle->arena;
    size_t used = arena->used;
    leat_record *copy = VECTOR_PUSH(&bundle->records);
    *copy = *record;
    copy->key = arena_copy(arena, record->key);
    copy->value = arena_copy(arena, record->value);
    if (record->header_count > 0) {
        leat_header *headers = ARENA_NEW(arena, leat_header, record->header_count);
        for (size_t i = 0; i < record->header_count; i++)
            headers[i] = (leat_header){arena_copy(arena, record->headers[i].name),
                                       arena_copy(arena, record->headers[i].value)};
        copy->headers = headers;
    }
    size_t bytes = sizeof *copy + arena->used - used;
    bundle->bytes += bytes;
    queue->bytes += bytes;
    queue->count++;
}

const leat_record *record_queue_peek(struct record_queue *queue)
{
    if (queue->count == 0)
        return NULL;
    if (queue->next == queue->reading->records.count) {
        queue->reading = queue->reading->next;
        queue->next = 0;
    }
    return &queue->reading->records.items[queue->next];
}

void record_queue_pop(struct record_queue *queue)
{
    queue->next++;
    queue->count--;
}

void record_queue_tidy(struct record_queue *queue)
{
    const struct bundle *kept = queue->count == 0 ? NULL : queue->reading;
    while (queue->first != NULL && queue->first != kept) {
        struct bundle *bundle = queue->first;
        queue->first = bundle->next;
        queue->bytes -= bundle->bytes;
        arena_free(&bundle->arena);
        free(bundle->records.items);
        free(bundle);
    }
    if (kept == NULL)
        *queue = (struct record_queue){0};
}

void record_queue_free(struct record_queue *queue)
{
    queue->count = 0;
    record_queue_tidy(queue);
}
