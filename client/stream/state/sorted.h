/* For each key, a map from names to values in the byte order of the names: what lists, maps, join
 * buffers and sessions are made of. It is a B+tree whose pages are entries of one table, so a small
 * map is one entry, and a change to a large one rewrites a few small ones. An empty map takes no
 * room. The table holds nothing else, and none of its keys is the start of another. */
#pragma once

#include "client/stream/state/state.h"

#define SORTED_DEPTH_MAX 64

struct sorted_item {
    leat_bytes name;
    leat_bytes value; /* Not aligned. */
};

/* A handle that is aimed at one key after another. Zero is ready. */
struct sorted {
    struct state_table *table;
    struct state_key key;
    struct sorted_step {
        uint64_t page;
        uint32_t index;
        const uint8_t *bytes;
    } path[SORTED_DEPTH_MAX]; /* The cursor, from the root down. */
    size_t depth;
    struct buffer page_key;
    struct buffer draft;
    struct buffer carried;
};

/* The key's bytes are borrowed until it is aimed again. */
static inline void sorted_aim(struct sorted *map, struct state_table *table,
                              const struct state_key *key)
{
    map->table = table;
    map->key = *key;
    map->depth = 0;
}

void sorted_free(struct sorted *map);

/* What these give lasts until the map is changed, and may be passed to the call that changes it. */
uint64_t sorted_count(struct sorted *map);
/* Null if it is absent. */
leat_bytes sorted_get(struct sorted *map, leat_bytes name);

/* Each puts the cursor on an item, and returns whether there is one. */
bool sorted_first(struct sorted *map, struct sorted_item *item);
bool sorted_last(struct sorted *map, struct sorted_item *item);
bool sorted_at_or_after(struct sorted *map, leat_bytes name, struct sorted_item *item);
bool sorted_before(struct sorted *map, leat_bytes name, struct sorted_item *item);
/* These go on from the cursor. After any other call on the handle, or a change, seek again. */
bool sorted_next(struct sorted *map, struct sorted_item *item);
bool sorted_previous(struct sorted *map, struct sorted_item *item);

/* Returns whether the name is new. */
bool sorted_put(struct sorted *map, leat_bytes name, leat_bytes value);
/* Returns whether it was there. */
bool sorted_remove(struct sorted *map, leat_bytes name);
/* Removes every item whose name is less than `name`, a page at a time. */
void sorted_remove_before(struct sorted *map, leat_bytes name);
void sorted_clear(struct sorted *map);

/* A number as 8 bytes whose order is its own. */
static inline void sorted_write_i64(struct buffer *name, int64_t number)
{
    buffer_u64(name, (uint64_t)number ^ (uint64_t)INT64_MIN);
}

static inline int64_t sorted_read_i64(const uint8_t *at)
{
    return (int64_t)(load_u64(at) ^ (uint64_t)INT64_MIN);
}
