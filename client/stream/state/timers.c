/* Each timer is an entry whose key is the row's key, the time and the tag. A binary heap of those
 * entries gives their order, and each entry's value is its place in the heap, which means nothing
 * in a snapshot. */
#include "client/stream/state/timers.h"

#include "client/stream/state/internal.h"
#include "client/stream/state/sorted.h"

#include <stdlib.h>

#define SUFFIX_BYTES 16

struct heap_item {
    int64_t at_ms;
    struct state_entry *entry;
};

struct timers {
    struct state_table *table;
    VECTOR(struct heap_item) heap;
    struct buffer name;
    struct buffer popped;
};

static bool is_earlier(struct heap_item a, struct heap_item b)
{
    if (a.at_ms != b.at_ms)
        return a.at_ms < b.at_ms;
    return bytes_compare(entry_key(a.entry).bytes, entry_key(b.entry).bytes) < 0;
}

static void place(struct timers *timers, size_t at, struct heap_item item)
{
    timers->heap.items[at] = item;
    store_u32(entry_value(item.entry), (uint32_t)at);
}

static void sift_down(struct timers *timers, size_t at, struct heap_item item)
{
    const struct heap_item *heap = timers->heap.items;
    for (size_t child; (child = 2 * at + 1) < timers->heap.count; at = child) {
        if (child + 1 < timers->heap.count && is_earlier(heap[child + 1], heap[child]))
            child++;
        if (!is_earlier(heap[child], item))
            break;
        place(timers, at, heap[child]);
    }
    place(timers, at, item);
}

static void sift(struct timers *timers, size_t at, struct heap_item item)
{
    for (; at > 0 && is_earlier(item, timers->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
        place(timers, at, timers->heap.items[(at - 1) / 2]);
    sift_down(timers, at, item);
}

struct timers *timers_open(struct state_table *table)
{
    struct timers *timers = NEW(struct timers);
    timers->table = table;
    size_t cursor = 0;
    for (struct state_entry *entry; (entry = entries_next(table, &cursor)) != NULL;) {
        ASSERT(entry_key_size(entry) >= SUFFIX_BYTES && entry->value_size == sizeof(uint32_t));
        int64_t at_ms = sorted_read_i64(entry->bytes + entry_key_size(entry) - SUFFIX_BYTES);
        (void)VECTOR_PUSH(&timers->heap);
        place(timers, timers->heap.count - 1, (struct heap_item){at_ms, entry});
    }
    for (size_t at = timers->heap.count / 2; at-- > 0;)
        sift_down(timers, at, timers->heap.items[at]);
    return timers;
}

void timers_close(struct timers *timers)
{
    if (timers == NULL)
        return;
    free(timers->heap.items);
    buffer_free(&timers->name);
    buffer_free(&timers->popped);
    free(timers);
}

static struct state_key name_of(struct timers *timers, const struct state_key *key, int64_t at_ms,
                                int64_t tag)
{
    timers->name.size = 0;
    buffer_put(&timers->name, key->bytes.data, key->bytes.size);
    sorted_write_i64(&timers->name, at_ms);
    sorted_write_i64(&timers->name, tag);
    return state_key_in(timers->table->state, key->group, buffer_bytes(&timers->name));
}

void timers_set(struct timers *timers, const struct state_key *key, int64_t at_ms, int64_t tag)
{
    struct state_key name = name_of(timers, key, at_ms, tag);
    if (entries_find(timers->table, &name) != NULL)
        return;
    size_t kept;
    struct state_entry *entry = entries_write(timers->table, &name, sizeof(uint32_t), &kept);
    (void)VECTOR_PUSH(&timers->heap);
    sift(timers, timers->heap.count - 1, (struct heap_item){at_ms, entry});
}

static void take_out(struct timers *timers, struct state_entry *entry)
{
    size_t at = load_u32(entry_value(entry));
    struct heap_item last = timers->heap.items[--timers->heap.count];
    if (at < timers->heap.count)
        sift(timers, at, last);
    struct state_key name = entry_key(entry);
    state_remove(timers->table, &name);
}

bool timers_cancel(struct timers *timers, const struct state_key *key, int64_t at_ms, int64_t tag)
{
    struct state_key name = name_of(timers, key, at_ms, tag);
    struct state_entry *entry = entries_find(timers->table, &name);
    if (entry != NULL)
        take_out(timers, entry);
    return entry != NULL;
}

int64_t timers_next_ms(const struct timers *timers)
{
    return timers->heap.count == 0 ? INT64_MAX : timers->heap.items[0].at_ms;
}

bool timers_pop(struct timers *timers, int64_t until_ms, struct due_timer *due)
{
    if (timers->heap.count == 0 || timers->heap.items[0].at_ms > until_ms)
        return false;
    struct heap_item first = timers->heap.items[0];
    size_t key_size = entry_key_size(first.entry) - SUFFIX_BYTES;
    timers->popped.size = 0;
    buffer_put(&timers->popped, first.entry->bytes, key_size + SUFFIX_BYTES);
    due->key = state_key_in(timers->table->state, entry_group(first.entry),
                            bytes_of(timers->popped.data, key_size));
    due->at_ms = first.at_ms;
    due->tag = sorted_read_i64(timers->popped.data + key_size + sizeof(int64_t));
    take_out(timers, first.entry);
    return true;
}
