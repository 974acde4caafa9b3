/* The latest offset of each key, in bounded memory. It holds the keys themselves, so two that have
 * the same hash are still told apart. */
#pragma once

#include "common/base/bytes.h"

struct key_map {
    uint64_t *slots;
    size_t slot_count;
    size_t count;
    uint8_t *entries;
    size_t entry_bytes;
    size_t entry_capacity;
    size_t max_entry_bytes;
    uint64_t (*hash)(const void *data, size_t size, uint64_t seed);
    uint64_t seed;
};

/* No more than `max_keys` will come, which spares a small log a large table. */
void key_map_init(struct key_map *map, size_t max_bytes, uint64_t max_keys, uint64_t seed);
void key_map_free(struct key_map *map);
/* False if the key is new and there is no room. The first is always taken, whatever its size. */
MUST_USE bool key_map_put(struct key_map *map, leat_bytes key, int64_t offset);
/* -1 if the key is not there. */
int64_t key_map_get(const struct key_map *map, leat_bytes key);
