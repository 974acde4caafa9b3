#include "client/stream/join/table.h"

#include "client/stream/io/source.h"

void table_join_open(struct op *op)
{
    struct table_join *join = (struct table_join *)op;
    joiner_open(op);
    join->contents = operator_table(op, "table", 0);
    join->counted = op->vertex->inputs.items[SIDE_RIGHT]->from->updating;
}

void table_join_close(struct op *op)
{
    sorted_free(&((struct table_join *)op)->counts);
    joiner_close(op);
}

bool table_read_change(struct table_join *join, const struct rows *rows, size_t row,
                       struct held_row *change)
{
    struct joiner *joiner = &join->joiner;
    if (joiner_key_has_null(joiner, SIDE_RIGHT, rows, row)) {
        joiner->op.counts.filtered++;
        return false;
    }
    uint32_t tombstone = joiner->config->tombstone_column;
    *change = joiner_encode(joiner, rows, row);
    change->flagged = tombstone != NO_COLUMN && rows->columns[tombstone].booleans[row];
    return true;
}

void table_apply_change(struct table_join *join, const struct state_key *key,
                        const struct held_row *change)
{
    if (!join->counted) {
        if (change->flagged)
            state_remove(join->contents, key);
        else
            state_put(join->contents, key, change->cells);
        return;
    }
    sorted_aim(&join->counts, join->contents, key);
    leat_bytes stored = sorted_get(&join->counts, change->cells);
    int64_t count = stored.data == NULL ? 0 : load_i64(stored.data);
    uint8_t bytes[sizeof count];
    if (__builtin_add_overflow(count, change->stamp.weight, &count))
        operator_fail(&join->joiner.op, LEAT_FULL, "the copies of a row overflow 64 bits");
    store_i64(bytes, count);
    if (count == 0)
        sorted_remove(&join->counts, change->cells);
    else
        sorted_put(&join->counts, change->cells, bytes_of(bytes, sizeof bytes));
}

/* The table's rows for one key. */
struct table_row {
    leat_bytes cells;
    int64_t copies;
};

static bool read_counted(bool found, const struct sorted_item *item, struct table_row *row)
{
    if (found)
        *row = (struct table_row){item->name, load_i64(item->value.data)};
    return found;
}

static bool first_row(struct table_join *join, const struct state_key *key, struct table_row *row)
{
    if (!join->counted) {
        *row = (struct table_row){state_get(join->contents, key), 1};
        return row->cells.data != NULL;
    }
    struct sorted_item item;
    sorted_aim(&join->counts, join->contents, key);
    return read_counted(sorted_first(&join->counts, &item), &item, row);
}

static bool next_row(struct table_join *join, struct table_row *row)
{
    struct sorted_item item;
    return join->counted && read_counted(sorted_next(&join->counts, &item), &item, row);
}

void table_join_row(struct table_join *join, const struct state_key *key,
                    const struct held_row *row)
{
    struct joiner *joiner = &join->joiner;
    bool matched = false;
    struct table_row found;
    for (bool more = first_row(join, key, &found); more; more = next_row(join, &found))
        for (int64_t i = 0;
             i < found.copies && joiner_match(joiner, &row->stamp, row->cells, found.cells); i++)
            matched = true;
    if (matched)
        return;
    if (joiner->config->sides[SIDE_LEFT].outer)
        joiner_pad(joiner, &row->stamp, SIDE_LEFT, row->cells);
    else
        joiner->op.counts.filtered++;
}

void table_join_look_up(struct op *op, const struct state_key *key, struct builder *answer)
{
    struct table_join *join = (struct table_join *)op;
    builder_init(answer, join->joiner.config->sides[SIDE_RIGHT].schema);
    struct table_row found;
    for (bool more = first_row(join, key, &found); more; more = next_row(join, &found)) {
        struct stamp stamp = {.time_ms = NO_TIME, .mark_ms = NO_TIME, .weight = found.copies};
        held_row_decode(&(struct held_row){.stamp = stamp, .cells = found.cells}, answer);
    }
}

struct vertex *table_join_begin(leat_stream *stream, leat_stream *table, const leat_join *options,
                                const struct operator_type *type)
{
    struct vertex *vertex = join_begin(stream, table, options, type, sizeof(struct join_config));
    if (vertex == NULL)
        return NULL;
    struct join_config *config = vertex->config;
    if (config->sides[SIDE_RIGHT].outer) {
        vertex_refuse(vertex, "a join with a table is an inner or a left join");
        return NULL;
    }
    for (uint32_t i = 0; i < table->schema.count && !table->updating; i++) {
        const struct column_spec *column = &table->schema.columns[i];
        if (column->type == LEAT_BOOLEAN && strcmp(column->name, TOMBSTONE_COLUMN) == 0)
            config->tombstone_column = i;
    }
    vertex_sign(vertex, "%s", table->updating ? "updates" : "upserts");
    return vertex;
}
