/* The join with a table that is loaded first. Changes have their turn at once, and rows as soon as
 * the table has been loaded. A key that holds rows has a timer, which only serves to list it. */
#include "client/stream/join/table.h"

static bool is_loaded(const struct op *op)
{
    const struct frontier *table = &op->inputs[SIDE_RIGHT];
    return table->watermark_ms == END_OF_TIME || table->caught_up;
}

static void loaded_open(struct op *op)
{
    table_join_open(op);
    op->hold_ms =
        timers_next_ms(((struct joiner *)op)->timers) == INT64_MAX ? END_OF_TIME : NO_TIME;
}

static void loaded_advance(struct op *op)
{
    struct table_join *join = (struct table_join *)op;
    struct row_buffer *held = &join->joiner.held[SIDE_LEFT];
    if (!is_loaded(op))
        return;
    struct due_timer due;
    while (!operator_failed(op) && timers_pop(join->joiner.timers, 0, &due)) {
        struct held_row row;
        row_buffer_aim(held, &due.key);
        for (bool more = row_buffer_from(held, NO_TIME, &row); more;
             more = row_buffer_next(held, &row))
            table_join_row(join, &due.key, &row);
        row_buffer_remove_before(held, END_OF_TIME);
    }
    op->hold_ms = END_OF_TIME;
}

static void loaded_push(struct op *op, size_t input, const struct rows *rows)
{
    struct table_join *join = (struct table_join *)op;
    struct joiner *joiner = &join->joiner;
    loaded_advance(op);
    for (size_t i = 0; i < rows->count; i++) {
        struct held_row row;
        if (input == SIDE_RIGHT) {
            if (table_read_change(join, rows, i, &row))
                table_apply_change(join, &op->keys[i], &row);
            continue;
        }
        row = joiner_encode(joiner, rows, i);
        if (is_loaded(op)) {
            table_join_row(join, &op->keys[i], &row);
            continue;
        }
        row_buffer_aim(&joiner->held[SIDE_LEFT], &op->keys[i]);
        if (row_buffer_add(&joiner->held[SIDE_LEFT], &(struct stamp){0}, &row))
            timers_set(joiner->timers, &op->keys[i], 0, 0);
        op->hold_ms = NO_TIME;
    }
}

static const struct operator_type table_join_type = {
    .kind = "table-join",
    .size = sizeof(struct table_join),
    .open = loaded_open,
    .close = table_join_close,
    .push = loaded_push,
    .advance = loaded_advance,
    .look_up = table_join_look_up,
};

leat_stream *leat_table_join(leat_stream *stream, leat_stream *table, const leat_join *options)
{
    struct vertex *vertex = table_join_begin(stream, table, options, &table_join_type);
    /* A row that is taken back must meet the same table as when it was given. */
    if (vertex == NULL || (!table->bounded && !join_needs_inserts(vertex, SIDE_LEFT)))
        return stream;
    vertex->inputs.items[SIDE_RIGHT]->timeless = true;
    vertex->pipeline->loads_tables |= !table->bounded;
    leat_stream *output = join_give(vertex, false);
    if (output == NULL)
        return stream;
    output->timed = stream->timed;
    output->watermarked = stream->watermarked;
    output->bounded = stream->bounded;
    return output;
}
