#include "client/stream/join/joiner.h"

#include <stdlib.h>

void joiner_open(struct op *op)
{
    struct joiner *joiner = (struct joiner *)op;
    joiner->config = op->config;
    joiner->held[SIDE_LEFT].table = operator_table(op, "left", 0);
    joiner->held[SIDE_RIGHT].table = operator_table(op, "right", 0);
    joiner->timers = timers_open(operator_table(op, "timers", 0));
    for (size_t side = 0; side < 2; side++)
        joiner->values[side] =
            mem_zalloc(joiner->config->sides[side].schema.count, sizeof(leat_value));
    builder_init(&joiner->candidate, op->vertex->ports.items[0].stream->schema);
    scope_init(&joiner->scope, op);
    joiner->scope.main = NULL;
}

void joiner_close(struct op *op)
{
    struct joiner *joiner = (struct joiner *)op;
    for (size_t side = 0; side < 2; side++) {
        row_buffer_free(&joiner->held[side]);
        free(joiner->values[side]);
    }
    timers_close(joiner->timers);
    buffer_free(&joiner->cells);
    builder_free(&joiner->candidate);
}

void joiner_aim(struct joiner *joiner, const struct state_key *key)
{
    row_buffer_aim(&joiner->held[SIDE_LEFT], key);
    row_buffer_aim(&joiner->held[SIDE_RIGHT], key);
}

struct held_row joiner_encode(struct joiner *joiner, const struct rows *rows, size_t row)
{
    joiner->cells.size = 0;
    encode_row(&joiner->cells, rows, row);
    return (struct held_row){.stamp = rows_stamp(rows, row), .cells = buffer_bytes(&joiner->cells)};
}

bool joiner_key_has_null(const struct joiner *joiner, enum side side, const struct rows *rows,
                         size_t row)
{
    struct column_list key = joiner->config->sides[side].key;
    for (size_t i = 0; i < key.count; i++)
        if (rows->columns[key.items[i]].nulls[row])
            return true;
    return false;
}

bool joiner_drops_late(struct joiner *joiner, enum side side, const struct rows *rows, size_t row)
{
    if (rows->times_ms[row] >= operator_mark(&joiner->op, rows, row))
        return false;
    operator_drop_late(&joiner->op, joiner->config->sides[side].late_port, rows, row);
    return true;
}

/* `cells` has NULL for a side that is missing. */
static void build(struct joiner *joiner, struct builder *builder, const struct stamp *stamp,
                  const leat_bytes *const cells[2])
{
    const struct join_config *config = joiner->config;
    for (size_t side = 0; side < 2; side++) {
        if (cells[side] == NULL)
            continue;
        struct schema schema = config->sides[side].schema;
        struct reader in = reader_of(*cells[side]);
        for (size_t i = 0; i < schema.count; i++)
            joiner->values[side][i] = decode_value(&in, &schema.columns[i]);
    }
    size_t row = builder_add(builder, stamp);
    for (size_t column = 0; column < builder->rows.column_count; column++) {
        uint32_t left = config->sides[SIDE_LEFT].columns[column];
        uint32_t right = config->sides[SIDE_RIGHT].columns[column];
        if (left != NO_COLUMN && cells[SIDE_LEFT] != NULL)
            builder_set(builder, row, column, &joiner->values[SIDE_LEFT][left]);
        else if (right != NO_COLUMN && cells[SIDE_RIGHT] != NULL)
            builder_set(builder, row, column, &joiner->values[SIDE_RIGHT][right]);
        else
            builder_set_nulls(builder, row, column, 1);
    }
    for (size_t i = 0; i < 2 && config->window_column != NO_COLUMN; i++) {
        leat_value bound = leat_timestamp(joiner->window_ms[i]);
        builder_set(builder, row, config->window_column + i, &bound);
    }
}

/* An update's two rows stay together (D4). */
static void spill(struct joiner *joiner, const struct stamp *stamp)
{
    if (stamp->weight > 0)
        operator_spill(&joiner->op);
}

bool joiner_match(struct joiner *joiner, const struct stamp *stamp, leat_bytes left,
                  leat_bytes right)
{
    const leat_join *options = &joiner->config->options;
    const leat_bytes *const cells[] = {&left, &right};
    if (options->condition == NULL) {
        build(joiner, &joiner->op.builders[0], stamp, cells);
        spill(joiner, stamp);
        return true;
    }
    if (operator_failed(&joiner->op))
        return false;
    const struct rows *candidate = &joiner->candidate.rows;
    builder_clear(&joiner->candidate);
    build(joiner, &joiner->candidate, stamp, cells);
    scope_begin(&joiner->scope, stamp);
    bool met = options->condition(options->context, &(leat_row){candidate, 0, &joiner->scope},
                                  &joiner->scope);
    if (!scope_end_row(&joiner->scope, candidate, 0) || !met)
        return false;
    builder_copy_row(&joiner->op.builders[0], candidate, 0);
    spill(joiner, stamp);
    return true;
}

void joiner_pad(struct joiner *joiner, const struct stamp *stamp, enum side side, leat_bytes cells)
{
    const leat_bytes *both[2] = {NULL, NULL};
    both[side] = &cells;
    build(joiner, &joiner->op.builders[0], stamp, both);
    spill(joiner, stamp);
}
