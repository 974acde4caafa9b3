#include "storage/key_map.h"

#include <stdlib.h>
#include <xxhash.h>

struct key_slot {
    XXH128_hash_t hash;
    int64_t offset_plus_one; /* Zero is empty. */
};

static size_t capacity_for(size_t capacity, size_t count)
{
    capacity = MAX(capacity, 16);
    while (count > capacity / 4 * 3)
        capacity *= 2;
    return capacity;
}

static struct key_slot *find(const struct key_map *map, XXH128_hash_t hash)
{
    for (size_t at = (size_t)hash.low64;; at++) {
        struct key_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->offset_plus_one == 0 ||
            (slot->hash.low64 == hash.low64 && slot->hash.high64 == hash.high64))
            return slot;
    }
}

static void resize(struct key_map *map, size_t capacity)
{
    struct key_map old = *map;
    map->slots = mem_zalloc(capacity, sizeof *map->slots);
    map->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].offset_plus_one != 0)
            *find(map, old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

void key_map_free(struct key_map *map)
{
    free(map->slots);
    *map = (struct key_map){0};
}

bool key_map_has_room(const struct key_map *map, size_t more, size_t max_bytes)
{
    return capacity_for(map->capacity, map->count + more) <= max_bytes / sizeof(struct key_slot);
}

void key_map_put(struct key_map *map, leat_bytes key, int64_t offset)
{
    size_t capacity = capacity_for(map->capacity, map->count + 1);
    if (capacity != map->capacity)
        resize(map, capacity);
    XXH128_hash_t hash = XXH3_128bits_withSeed(key.data, key.size, map->seed);
    struct key_slot *slot = find(map, hash);
    map->count += slot->offset_plus_one == 0;
    *slot = (struct key_slot){hash, offset + 1};
}

int64_t key_map_get(const struct key_map *map, leat_bytes key)
{
    if (map->count == 0)
        return -1;
    return find(map, XXH3_128bits_withSeed(key.data, key.size, map->seed))->offset_plus_one - 1;
}
