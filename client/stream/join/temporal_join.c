/* The join with a table as it was at each row's time. Rows and changes have their turns in the
 * order of time, as the watermark allows. A key has a timer for the first of all that it holds. */
#include "client/stream/join/table.h"

/* The last time whose rows and changes may have their turn. More rows of the stream may come at
 * that very time, but no change. */
static int64_t settled_ms(const struct op *op)
{
    bool table_is_ahead = op->inputs[SIDE_RIGHT].watermark_ms > op->watermark_ms;
    return table_is_ahead ? op->watermark_ms : time_shift(op->watermark_ms, -1);
}

static void take_turns(struct table_join *join, const struct state_key *key, int64_t until_ms)
{
    struct row_buffer *rows = &join->joiner.held[SIDE_LEFT];
    struct row_buffer *changes = &join->joiner.held[SIDE_RIGHT];
    joiner_aim(&join->joiner, key);
    struct held_row row;
    struct held_row change;
    bool has_row = row_buffer_from(rows, NO_TIME, &row);
    bool has_change = row_buffer_from(changes, NO_TIME, &change);
    while (has_row || has_change) {
        bool change_is_first =
            has_change && (!has_row || change.stamp.time_ms <= row.stamp.time_ms);
        int64_t time_ms = change_is_first ? change.stamp.time_ms : row.stamp.time_ms;
        if (time_ms > until_ms) {
            timers_set(join->joiner.timers, key, time_ms, 0);
            break;
        }
        if (change_is_first) {
            table_apply_change(join, key, &change);
            has_change = row_buffer_next(changes, &change);
        } else {
            row.stamp = derived_stamp(&row.stamp, time_ms);
            table_join_row(join, key, &row);
            has_row = row_buffer_next(rows, &row);
        }
    }
    row_buffer_remove_before(rows, time_shift(until_ms, 1));
    row_buffer_remove_before(changes, time_shift(until_ms, 1));
}

static void temporal_advance(struct op *op)
{
    struct table_join *join = (struct table_join *)op;
    int64_t until_ms = settled_ms(op);
    struct due_timer due;
    while (!operator_failed(op) && timers_pop(join->joiner.timers, until_ms, &due))
        take_turns(join, &due.key, until_ms);
}

static void temporal_push(struct op *op, size_t input, const struct rows *rows)
{
    struct table_join *join = (struct table_join *)op;
    struct joiner *joiner = &join->joiner;
    enum side side = (enum side)input;
    struct row_buffer *held = &joiner->held[side];
    /* Updates make sense only all together and in their own order, whatever their times. */
    bool in_turn = side == SIDE_RIGHT && join->counted;
    for (size_t i = 0; i < rows->count; i++) {
        if (!in_turn && joiner_drops_late(joiner, side, rows, i))
            continue;
        struct held_row row;
        if (side == SIDE_LEFT)
            row = joiner_encode(joiner, rows, i);
        else if (!table_read_change(join, rows, i, &row))
            continue;
        row_buffer_aim(held, &op->keys[i]);
        struct held_row last;
        if (in_turn && row_buffer_last(held, &last))
            row.stamp.time_ms = MAX(row.stamp.time_ms, last.stamp.time_ms);
        if (in_turn)
            row.stamp.origin = (struct origin){0};
        if (row_buffer_add(held, &row.stamp, &row))
            timers_set(joiner->timers, &op->keys[i], row.stamp.time_ms, 0);
    }
    temporal_advance(op);
}

static const struct operator_type temporal_join_type = {
    .kind = "temporal-join",
    .size = sizeof(struct table_join),
    .open = table_join_open,
    .close = table_join_close,
    .push = temporal_push,
    .advance = temporal_advance,
    .look_up = table_join_look_up,
};

leat_stream *leat_temporal_join(leat_stream *stream, leat_stream *table, const leat_join *options)
{
    struct vertex *vertex = table_join_begin(stream, table, options, &temporal_join_type);
    if (vertex == NULL || !join_needs_events(vertex, SIDE_LEFT) ||
        !join_needs_time(vertex, SIDE_RIGHT))
        return stream;
    leat_stream *output = join_give(vertex, false);
    if (output == NULL)
        return stream;
    join_give_late(vertex);
    return output;
}
