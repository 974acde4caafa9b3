/* Entries lie in an array in the order of insertion; a removed one stays, with no value, until the
 * array is next rebuilt. `slots` is a linear-probing index into it, twice as long, where 0 is free
 * and n names entry n - 1. Only the index depends on the hash. */
#include "common/base/table.h"

#include <stdlib.h>
#include <sys/auxv.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define MIN_CAPACITY 4U
#define MAX_CAPACITY (1U << 30)

struct table_entry {
    const uint8_t *key;
    void *value;
    uint32_t key_size;
    uint32_t hash;
};

/* The kernel gives each process 16 random bytes, which spares us a system call and a global. */
static uint64_t process_seed(void)
{
    const void *random = (const void *)getauxval(AT_RANDOM);
    return random == NULL ? 0 : XXH3_64bits(random, 16);
}

static uint32_t hash_of(const struct table *table, leat_bytes key)
{
    const void *data = key.data == NULL ? (const void *)"" : key.data;
    return (uint32_t)XXH3_64bits_withSeed(data, key.size, table->seed);
}

static uint32_t slot_mask(const struct table *table)
{
    return table->capacity * 2 - 1;
}

/* The slot that holds the key, or the free one where it would go. */
static uint32_t *find_slot(const struct table *table, leat_bytes key, uint32_t hash)
{
    for (uint32_t at = hash;; at++) {
        uint32_t *slot = &table->slots[at & slot_mask(table)];
        if (*slot == 0)
            return slot;
        const struct table_entry *entry = &table->entries[*slot - 1];
        if (entry->hash == hash && bytes_equal(bytes_of(entry->key, entry->key_size), key))
            return slot;
    }
}

/* Closes the gaps and leaves room for as many entries again, which may shrink the table. */
static void rebuild(struct table *table)
{
    ASSERT(table->count <= MAX_CAPACITY / 2);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < table->used; i++)
        if (table->entries[i].value != NULL)
            table->entries[kept++] = table->entries[i];
    table->used = kept;
    table->capacity = MIN_CAPACITY;
    while (table->capacity < kept * 2)
        table->capacity *= 2;
    table->entries = mem_resize(table->entries, table->capacity, sizeof *table->entries);
    free(table->slots);
    table->slots = mem_zalloc((size_t)table->capacity * 2, sizeof *table->slots);
    for (uint32_t i = 0; i < kept; i++) {
        uint32_t at = table->entries[i].hash;
        while (table->slots[at & slot_mask(table)] != 0)
            at++;
        table->slots[at & slot_mask(table)] = i + 1;
    }
}

/* Frees a slot, and pulls back the later ones that could otherwise no longer be reached. */
static void free_slot(struct table *table, uint32_t hole)
{
    uint32_t mask = slot_mask(table);
    for (uint32_t at = (hole + 1) & mask; table->slots[at] != 0; at = (at + 1) & mask) {
        uint32_t home = table->entries[table->slots[at] - 1].hash;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole] = 0;
}

void table_free(struct table *table)
{
    free(table->entries);
    free(table->slots);
    *table = (struct table){0};
}

void *table_get(const struct table *table, leat_bytes key)
{
    if (table->count == 0)
        return NULL;
    uint32_t number = *find_slot(table, key, hash_of(table, key));
    return number == 0 ? NULL : table->entries[number - 1].value;
}

void *table_put(struct table *table, leat_bytes key, void *value)
{
    ASSERT(value != NULL && key.size <= UINT32_MAX);
    if (table->capacity == 0) {
        table->seed = process_seed();
        rebuild(table);
    }
    uint32_t hash = hash_of(table, key);
    uint32_t *slot = find_slot(table, key, hash);
    void *replaced = NULL;
    if (*slot != 0) {
        replaced = table->entries[*slot - 1].value;
    } else {
        if (table->used == table->capacity) {
            rebuild(table);
            slot = find_slot(table, key, hash);
        }
        *slot = ++table->used;
        table->count++;
    }
    table->entries[*slot - 1] = (struct table_entry){key.data, value, (uint32_t)key.size, hash};
    return replaced;
}

void *table_remove(struct table *table, leat_bytes key)
{
    if (table->count == 0)
        return NULL;
    uint32_t *slot = find_slot(table, key, hash_of(table, key));
    if (*slot == 0)
        return NULL;
    struct table_entry *entry = &table->entries[*slot - 1];
    void *value = entry->value;
    entry->value = NULL;
    free_slot(table, (uint32_t)(slot - table->slots));
    if (--table->count == 0)
        table->used = 0;
    return value;
}

void *table_next(const struct table *table, size_t *cursor)
{
    while (*cursor < table->used) {
        void *value = table->entries[(*cursor)++].value;
        if (value != NULL)
            return value;
    }
    return NULL;
}
