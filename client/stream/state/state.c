/* The tables of a state, and its keys. A key's XXH3 gives its group by the low half, and its place
 * in a table by the high half. */
#include "client/stream/state/internal.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct state *state_new(uint32_t key_groups, uint64_t seed)
{
    ASSERT(key_groups >= 1 && key_groups <= KEY_GROUPS_MAX);
    struct state *state = NEW(struct state);
    state->key_groups = key_groups;
    state->seed = seed;
    return state;
}

void state_free(struct state *state)
{
    if (state == NULL)
        return;
    TABLE_EACH (struct state_table, table, &state->tables)
        state_drop_table(table);
    table_free(&state->tables);
    free(state);
}

static ALWAYS_INLINE uint64_t hash_of(uint64_t seed, leat_bytes bytes)
{
    return XXH3_64bits_withSeed(bytes.data == NULL ? (const void *)"" : bytes.data, bytes.size,
                                seed);
}

/* Flattened, since the compiler would otherwise call the hash for each. */
__attribute__((flatten)) void state_hash_keys(const struct state *state, struct state_key *keys,
                                              size_t count)
{
    const uint64_t seed = state->seed;
    const uint64_t key_groups = state->key_groups;
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = hash_of(seed, keys[i].bytes);
        keys[i].hash = (uint32_t)(hash >> 32);
        keys[i].group = (uint16_t)((uint32_t)hash * key_groups >> 32);
    }
}

struct state_key state_key_of(const struct state *state, leat_bytes bytes)
{
    struct state_key key = {.bytes = bytes};
    state_hash_keys(state, &key, 1);
    return key;
}

struct state_key state_key_in(const struct state *state, uint16_t group, leat_bytes bytes)
{
    return (struct state_key){bytes, (uint32_t)(hash_of(state->seed, bytes) >> 32), group};
}

struct state_key state_subkey(const struct state *state, const struct state_key *key,
                              leat_bytes suffix, struct buffer *scratch)
{
    scratch->size = 0;
    buffer_put(scratch, key->bytes.data, key->bytes.size);
    buffer_put(scratch, suffix.data, suffix.size);
    return state_key_in(state, key->group, buffer_bytes(scratch));
}

static struct buffer label_of(const char *owner, const char *name, int64_t space)
{
    struct buffer label = {0};
    buffer_put(&label, owner, strlen(owner) + 1);
    buffer_put(&label, name, strlen(name) + 1);
    buffer_i64(&label, space);
    return label;
}

struct state_table *state_find_table(const struct state *state, const char *owner, const char *name,
                                     int64_t space)
{
    struct buffer label = label_of(owner, name, space);
    struct state_table *table = table_get(&state->tables, buffer_bytes(&label));
    buffer_free(&label);
    return table;
}

struct state_table *state_table(struct state *state, const char *owner, const char *name,
                                int64_t space)
{
    struct state_table *table = state_find_table(state, owner, name, space);
    if (table != NULL)
        return table;
    table = NEW(struct state_table);
    table->state = state;
    table->id = ++state->last_id;
    table->label = label_of(owner, name, space);
    table->owner = (const char *)table->label.data;
    table->name = table->owner + strlen(owner) + 1;
    table->space = space;
    table->salt = (uint32_t)hash_of(state->seed, buffer_bytes(&table->label)) | 1;
    entries_init(table);
    table_put(&state->tables, buffer_bytes(&table->label), table);
    return table;
}

void state_drop_table(struct state_table *table)
{
    table_remove(&table->state->tables, buffer_bytes(&table->label));
    entries_free(table);
    buffer_free(&table->label);
    free(table);
}

void state_list_spaces(const struct state *state, const char *owner, const char *name,
                       space_list *spaces)
{
    spaces->count = 0;
    TABLE_EACH (struct state_table, table, &state->tables)
        if (strcmp(table->owner, owner) == 0 && strcmp(table->name, name) == 0)
            *VECTOR_PUSH(spaces) = table->space;
    if (spaces->count > 1)
        qsort(spaces->items, spaces->count, sizeof(int64_t), compare_i64);
}

uint64_t state_bytes(const struct state *state)
{
    return state->bytes;
}

uint64_t state_bytes_of(const struct state *state, const char *owner)
{
    uint64_t bytes = 0;
    TABLE_EACH (struct state_table, table, &state->tables)
        if (strcmp(table->owner, owner) == 0)
            bytes += table->counted_bytes;
    return bytes;
}
