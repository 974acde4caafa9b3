/* The interval join. A row is matched with what the other side holds, and is then held itself until
 * the watermark has passed the last time that a partner could have. It is flagged once it has
 * matched. Each side of a key has a timer for its first row. */
#include "client/stream/join/joiner.h"

#include <inttypes.h>

struct interval_config {
    struct join_config join;
    /* The times of a row's partners, less its own, for a row of each side. */
    int64_t least_ms[2];
    int64_t most_ms[2];
};

/* A padded row has its own time, and appears up to `most_ms` after the watermark has passed that.
 */
static void hold_watermark(struct op *op)
{
    const struct interval_config *config = op->config;
    op->hold_ms = END_OF_TIME;
    for (size_t side = 0; side < 2; side++)
        if (config->join.sides[side].outer)
            op->hold_ms = MIN(op->hold_ms, time_shift(op->watermark_ms, -config->most_ms[side]));
}

static void interval_open(struct op *op)
{
    joiner_open(op);
    hold_watermark(op);
}

static void pad(struct joiner *joiner, enum side side, const struct held_row *row)
{
    struct stamp stamp = derived_stamp(&row->stamp, row->stamp.time_ms);
    if (joiner->config->sides[side].outer && !row->flagged)
        joiner_pad(joiner, &stamp, side, row->cells);
}

static void match_with_held(struct joiner *joiner, enum side side, struct held_row *row)
{
    const struct interval_config *config = joiner->op.config;
    struct row_buffer *others = &joiner->held[other_side(side)];
    struct held_row other;
    for (bool more = row_buffer_from(others, row->stamp.time_ms + config->least_ms[side], &other);
         more && other.stamp.time_ms <= row->stamp.time_ms + config->most_ms[side];
         more = row_buffer_next(others, &other)) {
        const struct held_row *left = side == SIDE_LEFT ? row : &other;
        const struct held_row *right = side == SIDE_LEFT ? &other : row;
        const struct stamp *later = later_stamp(&left->stamp, &right->stamp);
        struct stamp stamp = derived_stamp(later, later->time_ms);
        if (!joiner_match(joiner, &stamp, left->cells, right->cells))
            continue;
        row->flagged = true;
        if (!other.flagged && config->join.sides[other_side(side)].outer)
            row_buffer_flag(others);
    }
}

/* When the watermark reaches this, a row of that time has no partner to come. */
static int64_t expiry_ms(const struct joiner *joiner, enum side side, int64_t time_ms)
{
    const struct interval_config *config = joiner->op.config;
    return time_ms + config->most_ms[side] + 1;
}

static void interval_push(struct op *op, size_t input, const struct rows *rows)
{
    struct joiner *joiner = (struct joiner *)op;
    enum side side = (enum side)input;
    for (size_t i = 0; i < rows->count && !operator_failed(op); i++) {
        if (joiner_drops_late(joiner, side, rows, i))
            continue;
        struct held_row row = joiner_encode(joiner, rows, i);
        if (joiner_key_has_null(joiner, side, rows, i)) {
            op->counts.filtered += !joiner->config->sides[side].outer;
            pad(joiner, side, &row);
            continue;
        }
        joiner_aim(joiner, &op->keys[i]);
        match_with_held(joiner, side, &row);
        int64_t until_ms = expiry_ms(joiner, side, row.stamp.time_ms);
        if (until_ms <= op->watermark_ms)
            pad(joiner, side, &row);
        else if (row_buffer_add(&joiner->held[side], &row.stamp, &row))
            timers_set(joiner->timers, &op->keys[i], until_ms, side);
    }
}

static void expire(struct joiner *joiner, const struct state_key *key, enum side side)
{
    struct row_buffer *held = &joiner->held[side];
    row_buffer_aim(held, key);
    struct held_row row;
    bool more = row_buffer_from(held, NO_TIME, &row);
    for (; more && expiry_ms(joiner, side, row.stamp.time_ms) <= joiner->op.watermark_ms;
         more = row_buffer_next(held, &row))
        pad(joiner, side, &row);
    row_buffer_remove_before(held, more ? row.stamp.time_ms : END_OF_TIME);
    if (more)
        timers_set(joiner->timers, key, expiry_ms(joiner, side, row.stamp.time_ms), side);
}

static void interval_advance(struct op *op)
{
    struct joiner *joiner = (struct joiner *)op;
    struct due_timer due;
    while (!operator_failed(op) && timers_pop(joiner->timers, op->watermark_ms, &due))
        expire(joiner, &due.key, (enum side)due.tag);
    hold_watermark(op);
}

static const struct operator_type interval_join_type = {
    .kind = "interval-join",
    .size = sizeof(struct joiner),
    .open = interval_open,
    .close = joiner_close,
    .push = interval_push,
    .advance = interval_advance,
};

leat_stream *leat_interval_join(leat_stream *left, leat_stream *right, int64_t least_ms,
                                int64_t most_ms, const leat_join *options)
{
    struct vertex *vertex =
        join_begin(left, right, options, &interval_join_type, sizeof(struct interval_config));
    if (vertex == NULL || !join_needs_events(vertex, SIDE_LEFT) ||
        !join_needs_events(vertex, SIDE_RIGHT))
        return left;
    if (least_ms > most_ms)
        return vertex_refuse(vertex,
                             "least_ms is %" PRId64 ", which is more than most_ms, %" PRId64,
                             least_ms, most_ms);
    if (least_ms < -TIME_LIMIT_MS || most_ms > TIME_LIMIT_MS)
        return vertex_refuse(vertex, "least_ms and most_ms must be within %" PRId64 " of zero",
                             TIME_LIMIT_MS);
    struct interval_config *config = vertex->config;
    config->least_ms[SIDE_LEFT] = least_ms;
    config->most_ms[SIDE_LEFT] = most_ms;
    config->least_ms[SIDE_RIGHT] = -most_ms;
    config->most_ms[SIDE_RIGHT] = -least_ms;
    /* The kind decides which rows are flagged, and how far the watermark is held back. */
    vertex_sign(vertex, "kind %d from %" PRId64 " to %" PRId64 " ms",
                (int)config->join.options.kind, least_ms, most_ms);
    leat_stream *output = join_give(vertex, false);
    if (output == NULL)
        return left;
    join_give_late(vertex);
    return output;
}
