/* The latest offset of each key, in bounded memory. Keys are known by a seeded 128-bit hash. */
#pragma once

#include "common/base/bytes.h"

struct key_map {
    struct key_slot *slots;
    size_t capacity;
    size_t count;
    uint64_t seed;
};

void key_map_free(struct key_map *map);
/* Whether `more` new keys would keep it within `max_bytes`. */
bool key_map_has_room(const struct key_map *map, size_t more, size_t max_bytes);
void key_map_put(struct key_map *map, leat_bytes key, int64_t offset);
/* -1 if the key is not there. */
int64_t key_map_get(const struct key_map *map, leat_bytes key);
