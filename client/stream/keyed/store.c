#include "client/stream/keyed/store.h"

#include "client/stream/data/row_codec.h"

#include <stdlib.h>

#define AGE_BYTES 16

/* An entry or a timer as it was before a change. */
struct undo {
    struct slot *slot; /* NULL for a timer. */
    leat_bytes name;
    leat_bytes entry;
    struct timers *timers;
    int64_t at_ms;
    int64_t tag;
    bool was_set;
};

void keyed_store_open(struct store *store, struct op *op)
{
    store->op = op;
    store->undoable = op->vertex->pipeline->options.bad_rows != LEAT_BAD_ROWS_STOP;
}

void store_close(struct store *store)
{
    for (size_t i = 0; i < store->slots.count; i++)
        if (store->slots.items[i].expiries != NULL)
            timers_close(store->slots.items[i].expiries);
    if (store->copies != NULL)
        state_free(store->copies);
    free(store->slots.items);
    free(store->undos.items);
    arena_free(&store->arena);
    sorted_free(&store->map);
    buffer_free(&store->entry);
    buffer_free(&store->timer_key);
}

static struct state_table *table_of(struct store *store, const char *kind, const char *name)
{
    char *table_name = mem_format("%s:%s", kind, name);
    struct state_table *table = operator_table(store->op, table_name, 0);
    free(table_name);
    return table;
}

static void write_entry(struct store *store, struct slot *slot, leat_bytes name, leat_bytes entry);

static void copy_broadcast(struct store *store, struct slot *slot)
{
    if (store->copies == NULL) {
        store->copies = state_new(1, 0);
        store->no_key = state_key_of(store->copies, leat_str(""));
    }
    slot->table = state_table(store->copies, "", slot->is.name, 0);
    struct state_table *stored = table_of(store, "broadcast", slot->is.name);
    item_list items = {0};
    state_list(stored, &items);
    for (size_t i = 0; i < items.count; i++)
        write_entry(store, slot, items.items[i].key.bytes, items.items[i].value);
    free(items.items);
    slot->stored = stored;
}

void store_add(struct store *store, const struct declaration *declaration)
{
    struct slot *slot = VECTOR_PUSH(&store->slots);
    *slot = (struct slot){.is = *declaration};
    const char *name = declaration->name;
    if (declaration->broadcast)
        copy_broadcast(store, slot);
    else
        slot->table = table_of(store, declaration->kind == STATE_VALUE ? "value" : "sorted", name);
    if (declaration->expires)
        slot->expiries = timers_open(table_of(store, "expiry", name));
}

void store_drop_last(struct store *store)
{
    struct slot *slot = &store->slots.items[--store->slots.count];
    state_drop_table(slot->table);
    if (slot->stored != NULL)
        state_drop_table(slot->stored);
    if (slot->expiries != NULL) {
        timers_close(slot->expiries);
        state_drop_table(table_of(store, "expiry", slot->is.name));
    }
}

struct slot *store_find(struct store *store, const char *name)
{
    for (size_t i = 0; i < store->slots.count; i++)
        if (strcmp(store->slots.items[i].is.name, name) == 0)
            return &store->slots.items[i];
    return NULL;
}

void store_begin(struct store *store, const struct state_key *key)
{
    store->key = key == NULL ? (struct state_key){0} : *key;
    store->undos.count = 0;
    if (store->arena.used > 0)
        arena_reset(&store->arena);
}

static const struct state_key *key_for(const struct store *store, const struct slot *slot)
{
    return slot->is.broadcast ? &store->no_key : &store->key;
}

struct sorted *store_entries(struct store *store, struct slot *slot)
{
    sorted_aim(&store->map, slot->table, key_for(store, slot));
    return &store->map;
}

leat_bytes store_get(struct store *store, struct slot *slot, leat_bytes name)
{
    if (slot->is.kind == STATE_VALUE)
        return state_get(slot->table, key_for(store, slot));
    return sorted_get(store_entries(store, slot), name);
}

leat_value slot_value(const struct slot *slot, leat_bytes entry)
{
    if (entry.data == NULL)
        return leat_null();
    struct reader in = reader_of(entry);
    reader_take(&in, slot->is.expires ? AGE_BYTES : 0, "age");
    return decode_value(&in, &slot->is.value);
}

int64_t slot_expiry_ms(const struct slot *slot, leat_bytes entry)
{
    return slot->is.expires && entry.data != NULL ? load_i64(entry.data) : NO_TIME;
}

static int64_t timer_ms_of(leat_bytes entry)
{
    return load_i64(entry.data + sizeof(int64_t));
}

static void put_or_remove(struct state_table *table, const struct state_key *key, leat_bytes value)
{
    if (value.data == NULL)
        state_remove(table, key);
    else
        state_put(table, key, value);
}

/* A null entry removes it. */
static void write_entry(struct store *store, struct slot *slot, leat_bytes name, leat_bytes entry)
{
    if (slot->is.kind == STATE_VALUE)
        put_or_remove(slot->table, key_for(store, slot), entry);
    else if (entry.data == NULL)
        sorted_remove(store_entries(store, slot), name);
    else
        sorted_put(store_entries(store, slot), name, entry);
    if (slot->stored != NULL) {
        struct state_key key = state_key_in(store->op->state, TASK_GROUP, name);
        put_or_remove(slot->stored, &key, entry);
    }
}

/* Keeps K1 as `old` becomes `entry`. */
static void move_timer(struct store *store, struct slot *slot, leat_bytes name, leat_bytes old,
                       leat_bytes entry)
{
    if (old.data != NULL && entry.data != NULL && timer_ms_of(old) == timer_ms_of(entry))
        return;
    struct buffer *bytes = &store->timer_key;
    bytes->size = 0;
    buffer_put(bytes, store->key.bytes.data, store->key.bytes.size);
    buffer_put(bytes, name.data, name.size);
    buffer_u32(bytes, (uint32_t)name.size);
    struct state_key key = state_key_in(store->op->state, store->key.group, buffer_bytes(bytes));
    if (old.data != NULL)
        timers_cancel(slot->expiries, &key, timer_ms_of(old), 0);
    if (entry.data != NULL)
        timers_set(slot->expiries, &key, timer_ms_of(entry), 0);
    store->may_be_due = true;
}

static void replace(struct store *store, struct slot *slot, leat_bytes name, leat_bytes old,
                    leat_bytes entry)
{
    if (slot->is.expires)
        move_timer(store, slot, name, old, entry);
    write_entry(store, slot, name, entry);
}

/* Gives the entry that is about to be changed, if anything depends on it. */
static leat_bytes prepare_change(struct store *store, struct slot *slot, leat_bytes name)
{
    if (!store->undoable && !slot->is.expires)
        return leat_str(NULL);
    leat_bytes old = store_get(store, slot, name);
    if (store->undoable)
        *VECTOR_PUSH(&store->undos) = (struct undo){.slot = slot,
                                                    .name = arena_copy(&store->arena, name),
                                                    .entry = arena_copy(&store->arena, old)};
    return old;
}

void store_put(struct store *store, struct slot *slot, leat_bytes name, const leat_value *value,
               int64_t expiry_ms)
{
    leat_bytes old = prepare_change(store, slot, name);
    store->entry.size = 0;
    if (slot->is.expires) {
        /* The timer stays where it is, so that an entry that is often written seldom moves it. */
        buffer_i64(&store->entry, MAX(expiry_ms, slot_expiry_ms(slot, old)));
        buffer_i64(&store->entry, old.data == NULL ? expiry_ms : timer_ms_of(old));
    }
    encode_value(&store->entry, value);
    replace(store, slot, name, old, buffer_bytes(&store->entry));
}

void store_remove(struct store *store, struct slot *slot, leat_bytes name)
{
    replace(store, slot, name, prepare_change(store, slot, name), leat_str(NULL));
}

void store_switch_timer(struct store *store, struct timers *timers, int64_t at_ms, int64_t tag,
                        bool on)
{
    if (store->undoable || !on) {
        bool was_set = timers_cancel(timers, &store->key, at_ms, tag);
        if (store->undoable)
            *VECTOR_PUSH(&store->undos) =
                (struct undo){.timers = timers, .at_ms = at_ms, .tag = tag, .was_set = was_set};
    }
    if (on)
        timers_set(timers, &store->key, at_ms, tag);
    store->may_be_due = true;
}

void store_undo(struct store *store)
{
    while (store->undos.count > 0) {
        const struct undo *undo = &store->undos.items[--store->undos.count];
        if (undo->slot != NULL)
            replace(store, undo->slot, undo->name, store_get(store, undo->slot, undo->name),
                    undo->entry);
        else if (undo->was_set)
            timers_set(undo->timers, &store->key, undo->at_ms, undo->tag);
        else
            timers_cancel(undo->timers, &store->key, undo->at_ms, undo->tag);
    }
}

static void expire_entry(struct store *store, struct slot *slot, const struct due_timer *due,
                         int64_t until_ms)
{
    leat_bytes both = due->key.bytes;
    both.size -= sizeof(uint32_t);
    size_t name_size = load_u32(both.data + both.size);
    leat_bytes name = bytes_of(both.data + both.size - name_size, name_size);
    store->key =
        state_key_in(store->op->state, due->key.group, bytes_of(both.data, both.size - name_size));

    leat_bytes entry = store_get(store, slot, name);
    ASSERT(entry.data != NULL);
    int64_t expiry_ms = slot_expiry_ms(slot, entry);
    if (expiry_ms == NO_TIME)
        expiry_ms = time_shift(until_ms, slot->is.ttl_ms);
    if (expiry_ms <= until_ms) {
        write_entry(store, slot, name, leat_str(NULL));
        return;
    }
    store->entry.size = 0;
    buffer_i64(&store->entry, expiry_ms);
    buffer_i64(&store->entry, expiry_ms);
    buffer_put(&store->entry, entry.data + AGE_BYTES, entry.size - AGE_BYTES);
    replace(store, slot, name, leat_str(NULL), buffer_bytes(&store->entry));
}

void store_expire(struct store *store, leat_timeline timeline, int64_t until_ms)
{
    for (size_t i = 0; i < store->slots.count && until_ms != NO_TIME; i++) {
        struct slot *slot = &store->slots.items[i];
        struct due_timer due;
        if (slot->is.expires && slot->is.ttl_timeline == timeline)
            while (timers_pop(slot->expiries, until_ms, &due))
                expire_entry(store, slot, &due, until_ms);
    }
}

int64_t store_next_expiry_ms(const struct store *store, leat_timeline timeline)
{
    int64_t next_ms = END_OF_TIME;
    for (size_t i = 0; i < store->slots.count; i++) {
        const struct slot *slot = &store->slots.items[i];
        if (slot->is.expires && slot->is.ttl_timeline == timeline)
            next_ms = MIN(next_ms, timers_next_ms(slot->expiries));
    }
    return next_ms;
}
