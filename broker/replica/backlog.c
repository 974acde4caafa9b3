#include "broker/replica/backlog.h"

#include <stdlib.h>

struct entry {
    struct list link;
    struct push push;
    size_t size;
    uint8_t bytes[];
};

static struct entry *entry_of(struct list *link)
{
    return CONTAINER_OF(link, struct entry, link);
}

void backlog_init(struct backlog *backlog, _Atomic size_t *total_bytes)
{
    list_init(&backlog->entries);
    backlog->total_bytes = total_bytes;
}

void backlog_clear(struct backlog *backlog)
{
    while (!list_is_empty(&backlog->entries))
        backlog_drop_first(backlog);
}

void backlog_add(struct backlog *backlog, struct push push)
{
    size_t size = sizeof(struct entry) + push.batches.size;
    struct entry *entry = mem_alloc(size);
    *entry = (struct entry){.push = push, .size = size};
    entry->push.batches.data = memcpy(entry->bytes, push.batches.data, push.batches.size);
    *backlog->total_bytes += size;
    struct list *before = backlog->entries.previous;
    while (before != &backlog->entries && entry_of(before)->push.from > push.from)
        before = before->previous;
    list_push(before->next, &entry->link);
}

struct push *backlog_first(struct backlog *backlog)
{
    return list_is_empty(&backlog->entries) ? NULL : &entry_of(backlog->entries.next)->push;
}

void backlog_drop_first(struct backlog *backlog)
{
    struct entry *entry = entry_of(list_pop(&backlog->entries));
    *backlog->total_bytes -= entry->size;
    free(entry);
}
