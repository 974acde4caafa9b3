/* What the files of the state share. A table is open addressing with linear probing; a slot holds
 * an entry's address and 16 bits of its hash, so that most misses touch no entry. */
#pragma once

#include "client/stream/state/entry_pool.h"
#include "client/stream/state/state.h"
#include "common/base/table.h"

#define KEY_SIZE_BITS 21
#define SLOT_TAG_SHIFT 48
#define ENTRY_STORED (UINT32_C(1) << 31) /* A snapshot has it, so its removal must be written. */
#define ENTRY_PLACE (ENTRY_STORED - 1)

struct state_entry {
    uint32_t hash;
    uint32_t group_and_key_size;
    uint32_t value_size;
    uint32_t change; /* ENTRY_STORED, and its place in `changed` plus 1, or 0. */
    uint8_t bytes[]; /* The key, and from the next multiple of 8 the value. */
};

struct state_table {
    struct state *state;
    uint64_t *slots;
    uint32_t mask;  /* The number of slots, less 1. */
    uint32_t shift; /* Takes a salted hash to its home slot. */
    /* Odd, and from the name. Otherwise filling one table in another's order would pile up. */
    uint32_t salt;
    size_t count;
    struct entry_pool pool;
    uint64_t counted_bytes; /* Its part of the state's. */

    /* Until its first snapshot all of it is new, and no changes are noted. */
    bool tracked;
    VECTOR(struct state_entry *) changed;
    struct buffer removed; /* Each a group and key size as in an entry, and the key. */

    uint64_t id; /* Never used again, so that blocks of a dropped table mean nothing. */
    const char *owner;
    const char *name;
    int64_t space;
    struct buffer label; /* The three above, and what holds the first two. */
};

struct state {
    uint32_t key_groups;
    uint64_t seed;
    struct table tables;
    uint64_t last_id;
    uint64_t bytes;
    uint64_t group_bytes[TASK_GROUP + 1];
};

static inline size_t entry_key_size(const struct state_entry *entry)
{
    return entry->group_and_key_size & STATE_KEY_MAX_BYTES;
}

static inline uint16_t entry_group(const struct state_entry *entry)
{
    return (uint16_t)(entry->group_and_key_size >> KEY_SIZE_BITS);
}

static inline struct state_key entry_key(const struct state_entry *entry)
{
    return (struct state_key){
        {entry->bytes, entry_key_size(entry)}, entry->hash, entry_group(entry)};
}

static inline uint8_t *entry_value(struct state_entry *entry)
{
    return entry->bytes + ((entry_key_size(entry) + 7) & ~(size_t)7);
}

/* NULL for an empty slot. */
static inline struct state_entry *slot_entry(uint64_t slot)
{
    return (struct state_entry *)(uintptr_t)(slot & (((uint64_t)1 << SLOT_TAG_SHIFT) - 1));
}

/* The entry at or after the slot `*cursor`, which starts at 0; NULL at the end. It prefetches. */
static inline struct state_entry *entries_next(const struct state_table *table, size_t *cursor)
{
    const size_t ahead = 24;
    while (*cursor <= table->mask) {
        __builtin_prefetch(slot_entry(table->slots[(*cursor + ahead) & table->mask]));
        uint64_t slot = table->slots[(*cursor)++];
        if (slot != 0)
            return slot_entry(slot);
    }
    return NULL;
}

void entries_init(struct state_table *table);
void entries_free(struct state_table *table);
/* NULL if it is absent. */
struct state_entry *entries_find(const struct state_table *table, const struct state_key *key);
/* Finds or adds it, at that size, and notes the change. Bytes beyond `*kept` are not set. */
struct state_entry *entries_write(struct state_table *table, const struct state_key *key,
                                  size_t size, size_t *kept);
