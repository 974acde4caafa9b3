/* Numbers here are big-endian.
 *
 *   catalogue  u8 version | u32 key groups | u64 seed | u64 last id | u32 count | tables
 *   table      u64 id | u64 entries | i64 space | owner | name      (each a varint size, and bytes)
 *   block      any number of:
 *                varint 0 | u64 id                               what follows is of that table
 *                varint key size + 1 | varint 0 | key            removed
 *                varint key size + 1 | varint value size + 1 | key | value */
#include "client/stream/state/snapshot.h"

#include "client/stream/state/internal.h"
#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/base/reader.h"

#include <stdlib.h>

#define CATALOGUE_VERSION 1
#define LOAD_RUN 512  /* Entries that are hashed together. */
#define LOAD_AHEAD 12 /* How far ahead of the one being added a slot is fetched. */

struct open_block {
    struct buffer bytes;
    uint64_t table_id;
};

struct snapshot_pass {
    const bool *whole; /* NULL if no group is. */
    block_sink *sink;
    void *context;
    struct open_block blocks[TASK_GROUP + 1];
};

static void end_block(struct snapshot_pass *pass, uint16_t group)
{
    struct open_block *block = &pass->blocks[group];
    if (block->bytes.size > 0)
        pass->sink(pass->context, group, buffer_bytes(&block->bytes));
    block->bytes.size = 0;
    block->table_id = 0;
}

/* A null value is a removal. */
static void write_change(struct snapshot_pass *pass, const struct state_table *table,
                         uint16_t group, leat_bytes key, leat_bytes value)
{
    struct open_block *block = &pass->blocks[group];
    if (block->table_id != table->id) {
        block->table_id = table->id;
        buffer_u8(&block->bytes, 0);
        buffer_u64(&block->bytes, table->id);
    }
    buffer_uvarint(&block->bytes, key.size + 1);
    buffer_uvarint(&block->bytes, value.data == NULL ? 0 : value.size + 1);
    buffer_put(&block->bytes, key.data, key.size);
    if (value.data != NULL)
        buffer_put(&block->bytes, value.data, value.size);
    if (block->bytes.size >= STATE_BLOCK_BYTES)
        end_block(pass, group);
}

static void write_entry(struct snapshot_pass *pass, const struct state_table *table,
                        struct state_entry *entry)
{
    write_change(pass, table, entry_group(entry), entry_key(entry).bytes,
                 bytes_of(entry_value(entry), entry->value_size));
}

static bool is_whole(const struct snapshot_pass *pass, uint16_t group)
{
    return pass->whole != NULL && pass->whole[group];
}

static void write_table(struct snapshot_pass *pass, struct state_table *table)
{
    /* Removals go first, since a key may have come back. */
    for (struct reader in = reader_of(buffer_bytes(&table->removed)); in.left > 0;) {
        uint32_t group_and_size = reader_u32(&in, "");
        leat_bytes key = reader_bytes(&in, group_and_size & STATE_KEY_MAX_BYTES, "");
        uint16_t group = (uint16_t)(group_and_size >> KEY_SIZE_BITS);
        if (!is_whole(pass, group))
            write_change(pass, table, group, key, leat_str(NULL));
    }
    for (size_t i = 0; i < table->changed.count; i++) {
        __builtin_prefetch(table->changed.items[MIN(i + 8, table->changed.count - 1)]);
        struct state_entry *entry = table->changed.items[i];
        entry->change = ENTRY_STORED;
        if (!is_whole(pass, entry_group(entry)))
            write_entry(pass, table, entry);
    }
    size_t cursor = 0;
    for (struct state_entry *entry; (!table->tracked || pass->whole != NULL) &&
                                    (entry = entries_next(table, &cursor)) != NULL;) {
        if (!table->tracked)
            entry->change = ENTRY_STORED;
        if (!table->tracked || is_whole(pass, entry_group(entry)))
            write_entry(pass, table, entry);
    }
    table->tracked = true;
    table->changed.count = 0;
    buffer_free(&table->removed);
}

static void write_name(struct buffer *out, const char *name)
{
    buffer_uvarint(out, strlen(name));
    buffer_text(out, name);
}

void state_snapshot(struct state *state, const bool *whole, block_sink *sink, void *context,
                    struct buffer *catalogue)
{
    struct snapshot_pass *pass = NEW(struct snapshot_pass);
    pass->whole = whole != NULL && memchr(whole, true, TASK_GROUP + 1) != NULL ? whole : NULL;
    pass->sink = sink;
    pass->context = context;
    buffer_u8(catalogue, CATALOGUE_VERSION);
    buffer_u32(catalogue, state->key_groups);
    buffer_u64(catalogue, state->seed);
    buffer_u64(catalogue, state->last_id);
    buffer_u32(catalogue, state->tables.count);
    TABLE_EACH (struct state_table, table, &state->tables) {
        write_table(pass, table);
        buffer_u64(catalogue, table->id);
        buffer_u64(catalogue, table->count);
        buffer_i64(catalogue, table->space);
        write_name(catalogue, table->owner);
        write_name(catalogue, table->name);
    }
    for (uint16_t group = 0; group <= TASK_GROUP; group++) {
        end_block(pass, group);
        buffer_free(&pass->blocks[group].bytes);
    }
    free(pass);
}

uint64_t state_group_bytes(const struct state *state, uint16_t group)
{
    return state->group_bytes[group];
}

struct loaded_table {
    uint8_t id[8];
    struct state_table *table;
    /* For TASK_GROUP: the same if the load continues, and otherwise one to be merged at the end. */
    struct state_table *own;
};

struct state_load {
    struct state *state;
    bool continues;
    struct state *aside;
    struct table tables;
    struct arena arena;
};

static const char *read_name(struct reader *in, struct arena *arena)
{
    leat_bytes name = reader_bytes(in, reader_uvarint(in, "a name"), "a name");
    return name.data == NULL ? "" : (const char *)arena_copy(arena, name).data;
}

static void read_table(struct state_load *load, struct reader *in,
                       const struct load_options *options)
{
    const uint64_t reserved_max = (uint64_t)1 << 28; /* A count is only a hint. */
    uint64_t id = reader_u64(in, "a table's id");
    uint64_t count = reader_u64(in, "a table's size");
    int64_t space = reader_i64(in, "a table's space");
    const char *owner = read_name(in, &load->arena);
    const char *name = read_name(in, &load->arena);
    if (in->failed_field != NULL ||
        (options->wants != NULL && !options->wants(options->context, owner)))
        return;
    struct loaded_table *loaded = ARENA_NEW(&load->arena, struct loaded_table, 1);
    store_u64(loaded->id, id);
    loaded->table = state_table(load->state, owner, name, space);
    loaded->own = load->continues ? loaded->table : state_table(load->aside, owner, name, space);
    if (load->continues)
        loaded->table->id = id;
    double share = load->continues || options->share > 1 ? 1 : MAX(options->share, 0);
    state_reserve(loaded->table,
                  loaded->table->count + (size_t)((double)MIN(count, reserved_max) * share));
    table_put(&load->tables, bytes_of(loaded->id, sizeof loaded->id), loaded);
}

leat_status state_load_begin(struct state *state, leat_bytes catalogue,
                             const struct load_options *options, struct state_load **result,
                             leat_error *err)
{
    *result = NULL;
    struct reader in = reader_of(catalogue);
    uint8_t version = reader_u8(&in, "the version");
    if (in.failed_field == NULL && version != CATALOGUE_VERSION)
        return error_set(err, LEAT_UNSUPPORTED,
                         "the snapshot is of format %u, which this release cannot read", version);
    uint32_t key_groups = reader_u32(&in, "the key groups");
    uint64_t seed = reader_u64(&in, "the seed");
    uint64_t last_id = reader_u64(&in, "the last id");
    if (in.failed_field == NULL && (key_groups != state->key_groups || seed != state->seed))
        return error_set(err, LEAT_CORRUPT, "the snapshot's keys were grouped in another way");
    struct state_load *load = NEW(struct state_load);
    load->state = state;
    load->continues = options->continues;
    load->aside = state_new(state->key_groups, state->seed);
    for (uint32_t left = reader_u32(&in, "the tables"); left > 0 && in.failed_field == NULL; left--)
        read_table(load, &in, options);
    if (load->continues)
        state->last_id = MAX(state->last_id, last_id);
    if (in.failed_field != NULL || in.left > 0) {
        state_load_end(load);
        return error_set(err, LEAT_CORRUPT, "the snapshot's catalogue is damaged, at %s",
                         in.failed_field != NULL ? in.failed_field : "its end");
    }
    *result = load;
    return LEAT_OK;
}

static void apply(struct state_table *table, uint16_t group, struct state_key *keys,
                  const leat_bytes *values, size_t count)
{
    if (table == NULL)
        return;
    state_hash_keys(table->state, keys, count);
    for (size_t i = 0; i < MIN(count, LOAD_AHEAD); i++)
        state_prefetch(table, &keys[i]);
    for (size_t i = 0; i < count; i++) {
        if (i + LOAD_AHEAD < count)
            state_prefetch(table, &keys[i + LOAD_AHEAD]);
        keys[i].group = group;
        if (values[i].data == NULL) {
            state_remove(table, &keys[i]);
            continue;
        }
        size_t kept;
        struct state_entry *entry = entries_write(table, &keys[i], values[i].size, &kept);
        memcpy(entry_value(entry), values[i].data, values[i].size);
        entry->change = ENTRY_STORED;
    }
}

leat_status state_load_block(struct state_load *load, uint16_t group, leat_bytes block,
                             leat_error *err)
{
    struct reader in = reader_of(block);
    if (group >= load->state->key_groups && group != TASK_GROUP)
        reader_fail(&in, "its group");
    struct state_table *table = NULL;
    struct state_key keys[LOAD_RUN];
    leat_bytes values[LOAD_RUN];
    size_t count = 0;
    while (in.left > 0) {
        uint32_t key_code = reader_uvarint(&in, "a key's size");
        if (key_code == 0 || count == LOAD_RUN) {
            apply(table, group, keys, values, count);
            count = 0;
        }
        if (key_code == 0) {
            struct loaded_table *loaded = table_get(&load->tables, reader_bytes(&in, 8, "an id"));
            table = loaded == NULL ? NULL : group == TASK_GROUP ? loaded->own : loaded->table;
            continue;
        }
        uint32_t value_code = reader_uvarint(&in, "a value's size");
        if (key_code > STATE_KEY_MAX_BYTES + 1 || value_code > STATE_VALUE_MAX_BYTES + 1)
            reader_fail(&in, "an entry's size");
        keys[count].bytes = reader_bytes(&in, key_code - 1, "a key");
        values[count++] =
            value_code == 0 ? leat_str(NULL) : reader_bytes(&in, value_code - 1, "a value");
    }
    if (in.failed_field != NULL)
        return error_set(err, LEAT_CORRUPT, "a block of the snapshot is damaged, at %s",
                         in.failed_field);
    apply(table, group, keys, values, count);
    return LEAT_OK;
}

static void keep_greater(struct state_table *into, const struct state_table *from)
{
    size_t cursor = 0;
    for (struct state_entry *entry; (entry = entries_next(from, &cursor)) != NULL;) {
        struct state_key key = entry_key(entry);
        leat_bytes value = bytes_of(entry_value(entry), entry->value_size);
        leat_bytes held = state_get(into, &key);
        if (held.data == NULL || bytes_compare(value, held) > 0)
            state_put(into, &key, value);
    }
}

void state_load_end(struct state_load *load)
{
    if (load == NULL)
        return;
    TABLE_EACH (struct loaded_table, loaded, &load->tables) {
        if (load->continues)
            loaded->table->tracked = true;
        else
            keep_greater(loaded->table, loaded->own);
    }
    table_free(&load->tables);
    state_free(load->aside);
    arena_free(&load->arena);
    free(load);
}
