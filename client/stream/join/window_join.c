/* The window join. A row is held once, however many windows it is in, and is flagged if its key has
 * a null. A key has a timer for the end of each fixed window, whose tag is the start; or for
 * sessions, one just past the gap after each row. */
#include "client/stream/join/joiner.h"
#include "client/stream/window/window_plan.h"

#include <stdlib.h>

struct window_join_config {
    struct join_config join;
    const struct window_plan *plan;
};

struct window_join {
    struct joiner joiner;
    const struct window_plan *plan;
    span_list spans;
    VECTOR(struct held_row) rights; /* Of the window that is closing; flagged once they match. */
};

/* A row at the very end of a session is not late, and prolongs it. So a session closes only when
 * the watermark has passed its end, and its results are 1 ms before that end. */
static void hold_watermark(struct window_join *join)
{
    if (join->plan->kind == WINDOW_SESSION)
        join->joiner.op.hold_ms = time_shift(join->joiner.op.watermark_ms, -1);
}

static void window_join_open(struct op *op)
{
    struct window_join *join = (struct window_join *)op;
    joiner_open(op);
    join->plan = ((const struct window_join_config *)op->config)->plan;
    hold_watermark(join);
}

static void window_join_close(struct op *op)
{
    struct window_join *join = (struct window_join *)op;
    free(join->spans.items);
    free(join->rights.items);
    joiner_close(op);
}

/* Returns whether the time is in any window. */
static bool set_timers(struct window_join *join, const struct state_key *key, int64_t time_ms)
{
    if (join->plan->kind == WINDOW_SESSION) {
        timers_set(join->joiner.timers, key, time_ms + join->plan->options.gap_ms + 1, 0);
        return true;
    }
    window_list(join->plan, time_ms, &join->spans);
    for (size_t i = 0; i < join->spans.count; i++)
        timers_set(join->joiner.timers, key, join->spans.items[i].end_ms,
                   join->spans.items[i].start_ms);
    return join->spans.count > 0;
}

static bool is_in_no_window(struct window_join *join, int64_t time_ms)
{
    if (join->plan->kind != WINDOW_HOPPING ||
        join->plan->options.slide_ms <= join->plan->options.size_ms)
        return false;
    window_list(join->plan, time_ms, &join->spans);
    return join->spans.count == 0;
}

static void window_join_push(struct op *op, size_t input, const struct rows *rows)
{
    struct window_join *join = (struct window_join *)op;
    struct joiner *joiner = &join->joiner;
    enum side side = (enum side)input;
    for (size_t i = 0; i < rows->count; i++) {
        if (is_in_no_window(join, rows->times_ms[i])) {
            op->counts.filtered++;
            continue;
        }
        if (joiner_drops_late(joiner, side, rows, i))
            continue;
        struct held_row row = joiner_encode(joiner, rows, i);
        row.flagged = joiner_key_has_null(joiner, side, rows, i);
        if ((row.flagged && !joiner->config->sides[side].outer) ||
            !set_timers(join, &op->keys[i], row.stamp.time_ms)) {
            op->counts.filtered++;
            continue;
        }
        row_buffer_aim(&joiner->held[side], &op->keys[i]);
        row_buffer_add(&joiner->held[side], &row.stamp, &row);
    }
}

static void join_left_row(struct window_join *join, const struct held_row *left, int64_t time_ms)
{
    struct joiner *joiner = &join->joiner;
    bool matched = false;
    for (size_t i = 0; i < join->rights.count && !left->flagged; i++) {
        struct held_row *right = &join->rights.items[i];
        struct stamp stamp = derived_stamp(later_stamp(&left->stamp, &right->stamp), time_ms);
        if (joiner_match(joiner, &stamp, left->cells, right->cells))
            matched = right->flagged = true;
    }
    struct stamp stamp = derived_stamp(&left->stamp, time_ms);
    if (!matched && joiner->config->sides[SIDE_LEFT].outer)
        joiner_pad(joiner, &stamp, SIDE_LEFT, left->cells);
}

static void join_window(struct window_join *join, struct span window)
{
    struct joiner *joiner = &join->joiner;
    joiner->window_ms[0] = window.start_ms;
    joiner->window_ms[1] = window.end_ms;
    join->rights.count = 0;
    struct held_row row;
    struct row_buffer *held = &joiner->held[SIDE_RIGHT];
    for (bool more = row_buffer_from(held, window.start_ms, &row);
         more && row.stamp.time_ms < window.end_ms; more = row_buffer_next(held, &row))
        *VECTOR_PUSH(&join->rights) = (struct held_row){row.stamp, row.cells, false};

    held = &joiner->held[SIDE_LEFT];
    for (bool more = row_buffer_from(held, window.start_ms, &row);
         more && row.stamp.time_ms < window.end_ms && !operator_failed(&joiner->op);
         more = row_buffer_next(held, &row))
        join_left_row(join, &row, window.end_ms - 1);

    for (size_t i = 0; i < join->rights.count && joiner->config->sides[SIDE_RIGHT].outer; i++) {
        const struct held_row *right = &join->rights.items[i];
        struct stamp stamp = derived_stamp(&right->stamp, window.end_ms - 1);
        if (!right->flagged)
            joiner_pad(joiner, &stamp, SIDE_RIGHT, right->cells);
    }
}

static void forget_before(struct joiner *joiner, int64_t time_ms)
{
    row_buffer_remove_before(&joiner->held[SIDE_LEFT], time_ms);
    row_buffer_remove_before(&joiner->held[SIDE_RIGHT], time_ms);
}

static void close_fixed(struct window_join *join, struct span window)
{
    join_window(join, window);
    /* Those that close after it may end with it, where the clocks are put forward. */
    window_list(join->plan, window.end_ms - 1, &join->spans);
    int64_t needed_ms = window.end_ms;
    for (size_t i = 0; i < join->spans.count; i++) {
        struct span other = join->spans.items[i];
        if (other.end_ms > window.end_ms || other.start_ms > window.start_ms)
            needed_ms = MIN(needed_ms, other.start_ms);
    }
    forget_before(&join->joiner, needed_ms);
}

static void close_session(struct window_join *join, int64_t end_ms)
{
    int64_t last_ms = end_ms - join->plan->options.gap_ms;
    int64_t start_ms = END_OF_TIME;
    for (size_t side = 0; side < 2; side++) {
        struct row_buffer *held = &join->joiner.held[side];
        struct held_row next;
        if (row_buffer_from(held, last_ms + 1, &next) && next.stamp.time_ms <= end_ms)
            return;
        int64_t first_ms = row_buffer_first_ms(held);
        start_ms = MIN(start_ms, first_ms);
    }
    join_window(join, (struct span){start_ms, end_ms});
    forget_before(&join->joiner, end_ms);
}

static void window_join_advance(struct op *op)
{
    struct window_join *join = (struct window_join *)op;
    struct due_timer due;
    while (!operator_failed(op) && timers_pop(join->joiner.timers, op->watermark_ms, &due)) {
        joiner_aim(&join->joiner, &due.key);
        if (join->plan->kind == WINDOW_SESSION)
            close_session(join, due.at_ms - 1);
        else
            close_fixed(join, (struct span){due.tag, due.at_ms});
    }
    hold_watermark(join);
}

static const struct operator_type window_join_type = {
    .kind = "window-join",
    .size = sizeof(struct window_join),
    .takes_windows = true,
    .open = window_join_open,
    .close = window_join_close,
    .push = window_join_push,
    .advance = window_join_advance,
};

/* NULL if they can be joined in. */
static const char *obstacle(const struct window_plan *plan)
{
    if (plan == NULL)
        return "has no windows: call leat_window() on it first";
    if (!window_is_fixed(plan) && plan->kind != WINDOW_SESSION)
        return "needs tumbling, hopping, cumulating or session windows";
    if (plan->options.processing_time)
        return "needs windows in event time: give its source `ingestion_time` instead";
    if (window_has_trigger(plan) || plan->options.lateness_ms > 0)
        return "needs windows that fire once, with no trigger, early firing or lateness";
    return NULL;
}

static bool are_alike(const struct window_plan *first, const struct window_plan *second)
{
    const leat_window_options *a = &first->options;
    const leat_window_options *b = &second->options;
    return first->kind == second->kind && a->size_ms == b->size_ms && a->gap_ms == b->gap_ms &&
           first->stride_ms == second->stride_ms && a->offset_ms == b->offset_ms &&
           bytes_equal(leat_str(a->time_zone), leat_str(b->time_zone));
}

leat_stream *leat_window_join(leat_stream *left, leat_stream *right, const leat_join *options)
{
    struct vertex *vertex =
        join_begin(left, right, options, &window_join_type, sizeof(struct window_join_config));
    if (vertex == NULL)
        return left;
    if (obstacle(left->window) != NULL)
        return vertex_refuse(vertex, "the left input %s", obstacle(left->window));
    if (obstacle(right->window) != NULL)
        return vertex_refuse(vertex, "the right input %s", obstacle(right->window));
    if (!are_alike(left->window, right->window))
        return vertex_refuse(vertex, "its inputs have different windows");
    if (!join_needs_events(vertex, SIDE_LEFT) || !join_needs_events(vertex, SIDE_RIGHT))
        return left;
    ((struct window_join_config *)vertex->config)->plan = left->window;
    window_sign(left->window, vertex);
    leat_stream *output = join_give(vertex, true);
    if (output == NULL)
        return left;
    join_give_late(vertex);
    return output;
}
