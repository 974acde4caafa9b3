/* Fitting stored state to what a process function declares now. The declarations are stored with
 * the state rather than signed, so that states can be added, and removed by an upgrade:
 *
 *   4 bytes each: the version, the size of a map-with-state's struct, the number of declarations
 *   the declarations */
#include "client/stream/data/row_codec.h"
#include "client/stream/keyed/process.h"

#include <inttypes.h>
#include <stdlib.h>

struct declared {
    int32_t version;
    uint32_t state_size;
    struct declarations declarations;
};

typedef VECTOR(struct state_key) key_list;

static void write_declared(const struct process_config *config, struct buffer *out)
{
    buffer_i32(out, config->user.version);
    buffer_u32(out, config->state_size);
    buffer_u32(out, (uint32_t)config->declarations.count);
    for (size_t i = 0; i < config->declarations.count; i++)
        declaration_write(&config->declarations.items[i], out);
}

static bool read_declared(struct op *op, leat_bytes bytes, struct arena *arena,
                          struct declared *old)
{
    struct reader in = reader_of(bytes);
    old->version = reader_i32(&in, "version");
    old->state_size = reader_u32(&in, "size");
    size_t count = reader_u32(&in, "count");
    if (count > DECLARATIONS_MAX)
        reader_fail(&in, "count");
    old->declarations.items = ARENA_NEW(arena, struct declaration, DECLARATIONS_MAX);
    while (old->declarations.count < count && in.failed_field == NULL)
        old->declarations.items[old->declarations.count++] = declaration_read(&in, arena);
    if (in.failed_field != NULL)
        operator_fail(op, LEAT_CORRUPT, "the stored declarations have a bad %s", in.failed_field);
    return in.failed_field == NULL;
}

static void check_unchanged(struct op *op, const struct declaration *old,
                            const struct declaration *now)
{
    struct buffer was = {0};
    struct buffer is = {0};
    declaration_describe(old, &was);
    declaration_describe(now, &is);
    if (!bytes_equal(buffer_bytes(&was), buffer_bytes(&is)))
        operator_fail(op, LEAT_INVALID,
                      "the state \"%s\" was stored as %.*s, and is now %.*s; give the new one "
                      "another name, raise the version, and copy it in an upgrade",
                      old->name, BYTES_ARG(buffer_bytes(&was)), BYTES_ARG(buffer_bytes(&is)));
    buffer_free(&was);
    buffer_free(&is);
}

static bool check_fit(struct process *process, const struct declared *old)
{
    struct op *op = &process->op;
    const struct process_config *config = process->config;
    int32_t version = config->user.version;
    if (old->version > version)
        operator_fail(op, LEAT_INVALID,
                      "its state has version %" PRId32
                      ", which is newer than this program's %" PRId32,
                      old->version, version);
    else if (old->version < version && config->user.upgrade == NULL)
        operator_fail(op, LEAT_INVALID,
                      "its state has version %" PRId32 ", and there is no upgrade to %" PRId32,
                      old->version, version);
    else if (old->version == version && old->state_size != config->state_size)
        operator_fail(op, LEAT_INVALID,
                      "its state was stored with a size of %" PRIu32 ", which is now %" PRIu32
                      "; raise the version, and give an upgrade",
                      old->state_size, config->state_size);

    for (size_t i = 0; i < old->declarations.count && !operator_failed(op); i++) {
        const struct declaration *state = &old->declarations.items[i];
        const struct declaration *now = declarations_find(config->declarations, state->name);
        if (now != NULL)
            check_unchanged(op, state, now);
        else if (old->version == version)
            operator_fail(op, LEAT_INVALID,
                          "the state \"%s\" is stored, but no longer declared; to drop it, raise "
                          "the version and give an upgrade",
                          state->name);
    }
    return !operator_failed(op);
}

static int compare_keys(const void *a, const void *b)
{
    return bytes_compare(((const struct state_key *)a)->bytes,
                         ((const struct state_key *)b)->bytes);
}

/* In order, and some more than once. The pages of a sorted map start with its key. */
static void list_keys(struct process *process, struct arena *arena, key_list *keys)
{
    struct schema schema = process->config->key_schema;
    item_list items = {0};
    for (size_t i = 0; i < process->store.slots.count; i++) {
        const struct slot *slot = &process->store.slots.items[i];
        if (slot->is.broadcast)
            continue;
        state_list(slot->table, &items);
        for (size_t item = 0; item < items.count; item++) {
            const struct state_key *stored = &items.items[item].key;
            struct reader in = reader_of(stored->bytes);
            for (size_t column = 0; column < schema.count; column++)
                decode_value(&in, &schema.columns[column]);
            leat_bytes bytes = bytes_of(stored->bytes.data, stored->bytes.size - in.left);
            *VECTOR_PUSH(keys) =
                state_key_in(process->op.state, stored->group, arena_copy(arena, bytes));
        }
    }
    free(items.items);
    if (keys->count > 0)
        qsort(keys->items, keys->count, sizeof keys->items[0], compare_keys);
}

static void upgrade_key(struct process *process, int32_t old_version, const struct state_key *key)
{
    const leat_processor *user = &process->config->user;
    struct stamp stamp = {.time_ms = process->latest_ms, .mark_ms = NO_TIME, .weight = 1};
    leat_row row = key == NULL ? (leat_row){0} : process_key_row(process, key, &stamp);
    process_begin(process, FOR_UPGRADE, key, &stamp);
    user->upgrade(user->context, old_version, key == NULL ? NULL : &row, &process->scope);
    if (!process_end(process))
        operator_fail(&process->op, LEAT_INVALID, "the upgrade from version %" PRId32 " failed: %s",
                      old_version, process->scope.error.message);
}

static void upgrade_all(struct process *process, const struct declared *old, struct arena *arena)
{
    struct store *store = &process->store;
    bool has_broadcast = false;
    for (size_t i = 0; i < old->declarations.count; i++) {
        const struct declaration *state = &old->declarations.items[i];
        has_broadcast |= state->broadcast;
        if (store_find(store, state->name) == NULL)
            store_add(store, state);
    }
    if (has_broadcast)
        upgrade_key(process, old->version, NULL);

    key_list keys = {0};
    list_keys(process, arena, &keys);
    for (size_t i = 0; i < keys.count && !operator_failed(&process->op); i++)
        if (i == 0 || compare_keys(&keys.items[i - 1], &keys.items[i]) != 0)
            upgrade_key(process, old->version, &keys.items[i]);
    free(keys.items);
    while (store->slots.count > process->config->declarations.count)
        store_drop_last(store);
}

static void adopt(struct process *process, leat_bytes stored)
{
    const struct process_config *config = process->config;
    struct arena arena = {0};
    struct declared old = {.version = config->user.version};
    if (stored.data == NULL ||
        (read_declared(&process->op, stored, &arena, &old) && check_fit(process, &old))) {
        for (size_t i = 0; i < config->declarations.count; i++)
            store_add(&process->store, &config->declarations.items[i]);
        if (old.version < config->user.version)
            upgrade_all(process, &old, &arena);
    }
    arena_free(&arena);
}

void process_upgrade(struct process *process)
{
    struct state_key key = state_key_in(process->op.state, TASK_GROUP, leat_str("declared"));
    adopt(process, state_get(process->own, &key));

    struct buffer now = {0};
    write_declared(process->config, &now);
    if (!bytes_equal(state_get(process->own, &key), buffer_bytes(&now)))
        state_put(process->own, &key, buffer_bytes(&now));
    buffer_free(&now);
}
