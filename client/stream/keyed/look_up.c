/* A key's state as one row, with a column for each state. */
#include "client/stream/keyed/map_key.h"
#include "client/stream/keyed/process.h"

static void write_json(struct buffer *out, leat_value value, const struct column_spec *spec)
{
    struct builder cell;
    builder_init(&cell, (struct schema){spec, 1});
    builder_set(&cell, builder_add(&cell, &(struct stamp){0}), 0, &value);
    column_write_json(out, &cell.rows.columns[0], 0);
    builder_free(&cell);
}

/* JSON's names are strings, so a number gets quotes. */
static void write_name(struct buffer *out, leat_bytes name, const struct column_spec *spec)
{
    struct buffer json = {0};
    write_json(&json, map_key_read(name, spec), spec);
    const char *quote = json.data[0] == '"' ? "" : "\"";
    buffer_format(out, "%s%.*s%s:", quote, BYTES_ARG(buffer_bytes(&json)), quote);
    buffer_free(&json);
}

/* Null if it is empty. The text is in `out`. */
static leat_value entries_as_json(struct store *store, struct slot *slot, struct buffer *out)
{
    bool is_map = slot->is.kind == STATE_MAP;
    struct sorted *entries = store_entries(store, slot);
    struct sorted_item item;
    if (!sorted_first(entries, &item))
        return leat_null();
    out->size = 0;
    do {
        buffer_text(out, out->size > 0 ? "," : is_map ? "{" : "[");
        if (is_map)
            write_name(out, item.name, &slot->is.key);
        write_json(out, slot_value(slot, item.value), &slot->is.value);
    } while (sorted_next(entries, &item));
    buffer_text(out, is_map ? "}" : "]");
    return leat_json(buffer_bytes(out));
}

void process_look_up(struct op *op, const struct state_key *key, struct builder *answer)
{
    struct process *process = (struct process *)op;
    struct store *store = &process->store;
    struct schema schema = process->config->answer_schema;
    builder_init(answer, schema);
    size_t row = builder_add(answer, &(struct stamp){NO_TIME, NO_TIME, .weight = 1});
    struct buffer json = {0};
    bool has_any = false;
    store_begin(store, key);
    for (size_t i = 0; i < schema.count; i++) {
        struct slot *slot = &store->slots.items[i];
        leat_value value = slot->is.kind == STATE_VALUE
                               ? slot_value(slot, store_get(store, slot, leat_str("")))
                               : entries_as_json(store, slot, &json);
        builder_set(answer, row, i, &value);
        has_any |= value.type != LEAT_NULL;
    }
    buffer_free(&json);
    if (!has_any)
        builder_clear(answer);
}
