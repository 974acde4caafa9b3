/* The entries of one table. */
#include "client/stream/state/internal.h"

#include <stdlib.h>

#define FEWEST_SLOTS 8
#define MOST_SLOTS ((size_t)1 << 31)
#define PREFETCH_AHEAD ((size_t)16)
#define GUESSED_SLOTS 4
#define ENTRY_STORED_OVERHEAD 3 /* About what a block adds to each. */

static uint32_t salted(const struct state_table *table, uint32_t hash)
{
    return hash * table->salt;
}

static uint32_t home_of(const struct state_table *table, uint32_t hash)
{
    return salted(table, hash) >> table->shift;
}

static uint64_t slot_of(const struct state_entry *entry)
{
    return (uint64_t)entry->hash << SLOT_TAG_SHIFT | (uintptr_t)entry;
}

static size_t room_for(size_t key_size, size_t value_size)
{
    return entry_pool_round(sizeof(struct state_entry) + ((key_size + 7) & ~(size_t)7) +
                            value_size);
}

static size_t room_of(const struct state_entry *entry)
{
    return room_for(entry_key_size(entry), entry->value_size);
}

static uint64_t stored_size(const struct state_entry *entry)
{
    return ENTRY_STORED_OVERHEAD + entry_key_size(entry) + entry->value_size;
}

static void recount(struct state_table *table)
{
    uint64_t bytes = sizeof *table + ((uint64_t)table->mask + 1) * sizeof(uint64_t) +
                     table->pool.block_bytes + table->pool.large_bytes;
    table->state->bytes += bytes - table->counted_bytes;
    table->counted_bytes = bytes;
}

static void set_slot_count(struct state_table *table, size_t count)
{
    ASSERT(count <= MOST_SLOTS);
    struct state_table old = {.slots = table->slots, .mask = table->mask};
    table->slots = mem_zalloc(count, sizeof(uint64_t));
    prefer_huge_pages(table->slots, count * sizeof(uint64_t));
    table->mask = (uint32_t)(count - 1);
    table->shift = (uint32_t)__builtin_clz(table->mask);
    size_t cursor = 0;
    for (struct state_entry *entry; old.slots != NULL && (entry = entries_next(&old, &cursor));) {
        uint32_t at = home_of(table, entry->hash);
        while (table->slots[at] != 0)
            at = (at + 1) & table->mask;
        table->slots[at] = slot_of(entry);
    }
    free(old.slots);
    recount(table);
}

static bool is_crowded(size_t count, size_t slot_count)
{
    return count > slot_count / 8 * 5;
}

void state_reserve(struct state_table *table, size_t count)
{
    size_t slot_count = (size_t)table->mask + 1;
    while (is_crowded(count, slot_count) && slot_count < MOST_SLOTS)
        slot_count *= 2;
    if (slot_count > (size_t)table->mask + 1)
        set_slot_count(table, slot_count);
}

void entries_init(struct state_table *table)
{
    set_slot_count(table, FEWEST_SLOTS);
}

void entries_free(struct state_table *table)
{
    size_t cursor = 0;
    for (struct state_entry *entry; (entry = entries_next(table, &cursor)) != NULL;) {
        table->state->group_bytes[entry_group(entry)] -= stored_size(entry);
        if (table->pool.large_bytes > 0 && room_of(entry) > POOLED_MAX_BYTES)
            entry_pool_give(&table->pool, entry, room_of(entry));
    }
    table->state->bytes -= table->counted_bytes;
    entry_pool_free(&table->pool);
    free(table->slots);
    free(table->changed.items);
    buffer_free(&table->removed);
}

static ALWAYS_INLINE bool words_equal(const uint8_t *a, const uint8_t *b, size_t size)
{
    uint64_t x = 0;
    uint64_t y = 0;
    memcpy(&x, a, size);
    memcpy(&y, b, size);
    return x == y;
}

/* Most keys are short, and two overlapping words beat a call. */
static ALWAYS_INLINE bool same_bytes(const uint8_t *a, const uint8_t *b, size_t size)
{
    if (size >= 8 && size <= 16)
        return words_equal(a, b, 8) && words_equal(a + size - 8, b + size - 8, 8);
    if (size >= 4 && size < 8)
        return words_equal(a, b, 4) && words_equal(a + size - 4, b + size - 4, 4);
    return size == 0 || memcmp(a, b, size) == 0;
}

/* The key's slot, or the empty one where it would go. */
static ALWAYS_INLINE uint64_t *probe(const struct state_table *table, const struct state_key *key)
{
    for (uint32_t at = home_of(table, key->hash);; at = (at + 1) & table->mask) {
        uint64_t *slot = &table->slots[at];
        if (*slot == 0)
            return slot;
        const struct state_entry *entry = slot_entry(*slot);
        if (*slot >> SLOT_TAG_SHIFT == (uint16_t)key->hash &&
            entry_key_size(entry) == key->bytes.size &&
            same_bytes(entry->bytes, key->bytes.data, key->bytes.size))
            return slot;
    }
}

static ALWAYS_INLINE void note_change(struct state_table *table, struct state_entry *entry)
{
    if (table->tracked && (entry->change & ENTRY_PLACE) == 0) {
        *VECTOR_PUSH(&table->changed) = entry;
        entry->change |= (uint32_t)table->changed.count;
    }
}

static struct state_entry *allocate(struct state_table *table, size_t key_size, size_t value_size)
{
    ASSERT(key_size <= STATE_KEY_MAX_BYTES && value_size <= STATE_VALUE_MAX_BYTES);
    struct state_entry *entry = entry_pool_take(&table->pool, room_for(key_size, value_size));
    ASSERT(slot_entry((uintptr_t)entry) == entry);
    recount(table);
    return entry;
}

static struct state_entry *add(struct state_table *table, uint64_t *slot,
                               const struct state_key *key, size_t size)
{
    if (is_crowded(++table->count, (size_t)table->mask + 1)) {
        set_slot_count(table, 2 * ((size_t)table->mask + 1));
        slot = probe(table, key);
    }
    struct state_entry *entry = allocate(table, key->bytes.size, size);
    *entry = (struct state_entry){key->hash,
                                  (uint32_t)key->group << KEY_SIZE_BITS | (uint32_t)key->bytes.size,
                                  (uint32_t)size, 0};
    if (key->bytes.size > 0)
        memcpy(entry->bytes, key->bytes.data, key->bytes.size);
    *slot = slot_of(entry);
    table->state->group_bytes[key->group] += stored_size(entry);
    return entry;
}

static struct state_entry *resize(struct state_table *table, uint64_t *slot, size_t size)
{
    struct state_entry *entry = slot_entry(*slot);
    size_t room = room_of(entry);
    size_t new_room = room_for(entry_key_size(entry), size);
    if (new_room != room) {
        struct state_entry *moved = allocate(table, entry_key_size(entry), size);
        memcpy(moved, entry, MIN(room, new_room));
        entry_pool_give(&table->pool, entry, room);
        recount(table);
        entry = moved;
        *slot = slot_of(entry);
        if ((entry->change & ENTRY_PLACE) != 0)
            table->changed.items[(entry->change & ENTRY_PLACE) - 1] = entry;
    }
    table->state->group_bytes[entry_group(entry)] += size - entry->value_size;
    entry->value_size = (uint32_t)size;
    return entry;
}

struct state_entry *entries_find(const struct state_table *table, const struct state_key *key)
{
    return slot_entry(*probe(table, key));
}

struct state_entry *entries_write(struct state_table *table, const struct state_key *key,
                                  size_t size, size_t *kept)
{
    uint64_t *slot = probe(table, key);
    struct state_entry *entry = slot_entry(*slot);
    *kept = entry == NULL ? 0 : MIN(size, entry->value_size);
    if (entry == NULL)
        entry = add(table, slot, key, size);
    else if (entry->value_size != size)
        entry = resize(table, slot, size);
    note_change(table, entry);
    return entry;
}

size_t state_count(const struct state_table *table)
{
    return table->count;
}

leat_bytes state_get(const struct state_table *table, const struct state_key *key)
{
    struct state_entry *entry = entries_find(table, key);
    return entry == NULL ? leat_str(NULL) : bytes_of(entry_value(entry), entry->value_size);
}

struct state_value state_change(struct state_table *table, const struct state_key *key)
{
    struct state_entry *entry = entries_find(table, key);
    if (entry == NULL)
        return (struct state_value){0};
    note_change(table, entry);
    return (struct state_value){entry_value(entry), entry->value_size};
}

void *state_resize(struct state_table *table, const struct state_key *key, size_t size)
{
    size_t kept;
    uint8_t *value = entry_value(entries_write(table, key, size, &kept));
    memset(value + kept, 0, size - kept);
    return value;
}

void state_put(struct state_table *table, const struct state_key *key, leat_bytes value)
{
    size_t kept;
    uint8_t *into = entry_value(entries_write(table, key, value.size, &kept));
    if (value.size > 0)
        memcpy(into, value.data, value.size);
}

void state_prefetch(const struct state_table *table, const struct state_key *key)
{
    __builtin_prefetch(&table->slots[home_of(table, key->hash)]);
}

static ALWAYS_INLINE const struct state_key *picked(const struct state_key *keys,
                                                    const uint32_t *picks, size_t index)
{
    return &keys[picks == NULL ? index : picks[index]];
}

/* The entry that probably has the key, or NULL. How far a key lies from its home cannot be
 * predicted, so this looks at the first few slots without a branch. */
static ALWAYS_INLINE struct state_entry *guess(const struct state_table *table, uint32_t hash)
{
    uint32_t home = home_of(table, hash);
    uint64_t found = 0;
#pragma GCC unroll 4
    for (uint32_t step = GUESSED_SLOTS; step > 0; step--) {
        uint64_t slot = table->slots[(home + step - 1) & table->mask];
        found = slot >> SLOT_TAG_SHIFT == (uint16_t)hash ? slot : found;
    }
    return slot_entry(found);
}

void state_change_many(struct state_table *table, const struct state_key *keys,
                       const uint32_t *picks, size_t count, size_t size, void **values)
{
    const struct state_table before = {
        .slots = table->slots, .mask = table->mask, .shift = table->shift, .salt = table->salt};
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_AHEAD < count)
            state_prefetch(&before, picked(keys, picks, i + PREFETCH_AHEAD));
        values[i] = guess(&before, picked(keys, picks, i)->hash);
    }
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_AHEAD < count) {
            __builtin_prefetch(values[i + PREFETCH_AHEAD]);
            __builtin_prefetch((void *)((uintptr_t)values[i + PREFETCH_AHEAD] + 63)); /* NOLINT */
        }
        const struct state_key *key = picked(keys, picks, i);
        struct state_entry *entry = values[i];
        if (entry == NULL || entry_key_size(entry) != key->bytes.size ||
            !same_bytes(entry->bytes, key->bytes.data, key->bytes.size)) {
            uint64_t *slot = probe(table, key);
            entry = slot_entry(*slot);
            if (entry == NULL) {
                entry = add(table, slot, key, size);
                memset(entry_value(entry), 0, size);
            }
        }
        note_change(table, entry);
        values[i] = entry_value(entry);
    }
}

static void note_removal(struct state_table *table, const struct state_entry *entry)
{
    uint32_t place = entry->change & ENTRY_PLACE;
    if (place != 0) {
        struct state_entry *last = table->changed.items[--table->changed.count];
        table->changed.items[place - 1] = last;
        last->change = (last->change & ENTRY_STORED) | place;
    }
    if (table->tracked && (entry->change & ENTRY_STORED) != 0) {
        buffer_u32(&table->removed, entry->group_and_key_size);
        buffer_put(&table->removed, entry->bytes, entry_key_size(entry));
    }
}

/* Moves back those after it that would otherwise be cut off from their homes. */
static void close_gap(struct state_table *table, uint32_t gap)
{
    for (uint32_t at = (gap + 1) & table->mask; table->slots[at] != 0;
         at = (at + 1) & table->mask) {
        uint32_t home = home_of(table, slot_entry(table->slots[at])->hash);
        if (((at - home) & table->mask) >= ((at - gap) & table->mask)) {
            table->slots[gap] = table->slots[at];
            gap = at;
        }
    }
    table->slots[gap] = 0;
}

bool state_remove(struct state_table *table, const struct state_key *key)
{
    uint64_t *slot = probe(table, key);
    struct state_entry *entry = slot_entry(*slot);
    if (entry == NULL)
        return false;
    note_removal(table, entry);
    table->state->group_bytes[entry_group(entry)] -= stored_size(entry);
    close_gap(table, (uint32_t)(slot - table->slots));
    entry_pool_give(&table->pool, entry, room_of(entry));
    size_t slot_count = (size_t)table->mask + 1;
    if (--table->count < slot_count / 16 && slot_count > 64)
        set_slot_count(table, slot_count / 4);
    if (table->count == 0 && table->pool.block_bytes > POOLED_MAX_BYTES)
        entry_pool_free(&table->pool);
    recount(table);
    return true;
}

static bool comes_before(const struct state_table *table, const struct state_key *a,
                         const struct state_key *b)
{
    if (a->hash != b->hash)
        return salted(table, a->hash) < salted(table, b->hash);
    return bytes_compare(a->bytes, b->bytes) < 0;
}

/* The slots are nearly in order already, so this takes few steps. */
static void insert_in_order(const struct state_table *table, item_list *items,
                            struct state_entry *entry)
{
    struct state_item item = {entry_key(entry), {entry_value(entry), entry->value_size}};
    struct state_item *at = VECTOR_PUSH(items);
    for (; at > items->items && comes_before(table, &item.key, &at[-1].key); at--)
        *at = at[-1];
    *at = item;
}

void state_list(const struct state_table *table, item_list *items)
{
    items->count = 0;
    size_t cursor = 0;
    /* Those that have wrapped around from the last slots come last. */
    for (struct state_entry *entry; (entry = entries_next(table, &cursor)) != NULL;)
        if (home_of(table, entry->hash) < cursor)
            insert_in_order(table, items, entry);
    for (uint32_t at = 0; table->slots[at] != 0; at++)
        if (home_of(table, slot_entry(table->slots[at])->hash) > at)
            insert_in_order(table, items, slot_entry(table->slots[at]));
}
