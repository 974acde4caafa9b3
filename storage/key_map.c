/* A quarter of the memory is a table of slots, and the rest is the entries, end to end.
 * A slot is 0, or the top bits of a key's hash above its entry's position plus one.
 * An entry is the offset (8), the key's size (4) and the key. */
#include "storage/key_map.h"

#include "common/base/reader.h"

#include <stdlib.h>
#include <xxhash.h>

#define POSITION_MASK (((uint64_t)1 << 40) - 1)
#define SIZE_AT 8
#define KEY_AT 12
#define MIN_SLOTS 4

static uint64_t hash_key(const void *data, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(data, size, seed);
}

void key_map_init(struct key_map *map, size_t max_bytes, uint64_t max_keys, uint64_t seed)
{
    max_bytes = (size_t)MIN(max_bytes, POSITION_MASK);
    size_t most_slots = max_bytes / 4 / sizeof *map->slots;
    size_t slot_count = (size_t)MIN(most_slots, 2 * MIN(max_keys, most_slots) + MIN_SLOTS);
    *map = (struct key_map){.slot_count = MAX(slot_count, MIN_SLOTS),
                            .max_entry_bytes = max_bytes - slot_count * sizeof *map->slots,
                            .hash = hash_key,
                            .seed = seed};
    map->slots = mem_zalloc(map->slot_count, sizeof *map->slots);
}

void key_map_free(struct key_map *map)
{
    free(map->slots);
    free(map->entries);
    *map = (struct key_map){0};
}

static uint8_t *entry_of(const struct key_map *map, uint64_t slot)
{
    return map->entries + (slot & POSITION_MASK) - 1;
}

/* The key's slot, or the empty one where it belongs. */
static uint64_t *find(const struct key_map *map, leat_bytes key, uint64_t hash)
{
    for (size_t at = (size_t)(hash % map->slot_count);;
         at = at + 1 < map->slot_count ? at + 1 : 0) {
        uint64_t *slot = &map->slots[at];
        if (*slot == 0)
            return slot;
        const uint8_t *entry = entry_of(map, *slot);
        if ((*slot ^ hash) <= POSITION_MASK &&
            bytes_equal(key, bytes_of(entry + KEY_AT, load_u32(entry + SIZE_AT))))
            return slot;
    }
}

static bool add_entry(struct key_map *map, leat_bytes key)
{
    size_t end = map->entry_bytes + KEY_AT + key.size;
    if (map->count > 0 && (end > map->max_entry_bytes || map->count >= map->slot_count * 3 / 4))
        return false;
    if (end > map->entry_capacity) {
        map->entry_capacity = MAX(end, MIN(2 * end, map->max_entry_bytes));
        map->entries = mem_resize(map->entries, map->entry_capacity, 1);
    }
    uint8_t *entry = map->entries + map->entry_bytes;
    store_u32(entry + SIZE_AT, (uint32_t)key.size);
    memcpy(entry + KEY_AT, key.data, key.size);
    map->entry_bytes = end;
    map->count++;
    return true;
}

bool key_map_put(struct key_map *map, leat_bytes key, int64_t offset)
{
    uint64_t hash = map->hash(key.data, key.size, map->seed);
    uint64_t *slot = find(map, key, hash);
    if (*slot == 0) {
        size_t position = map->entry_bytes;
        if (!add_entry(map, key))
            return false;
        *slot = (hash & ~POSITION_MASK) | (position + 1);
    }
    store_i64(entry_of(map, *slot), offset);
    return true;
}

int64_t key_map_get(const struct key_map *map, leat_bytes key)
{
    uint64_t slot = *find(map, key, map->hash(key.data, key.size, map->seed));
    return slot == 0 ? -1 : load_i64(entry_of(map, slot));
}
