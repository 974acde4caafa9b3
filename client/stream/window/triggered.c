/* Windows that each key has for itself: which of them a row is in, and whether it is late. */
#include "client/stream/window/panes.h"

#include <inttypes.h>
#include <stdlib.h>

struct triggered {
    struct op op;
    struct panes panes;
    span_list spans; /* Of the row in hand. */
};

static void triggered_open(struct op *op)
{
    panes_open(&((struct triggered *)op)->panes, op);
}

static void triggered_close(struct op *op)
{
    struct triggered *triggered = (struct triggered *)op;
    panes_close(&triggered->panes);
    free(triggered->spans.items);
}

void leat_assign_window(leat_scope *scope, int64_t start_ms, int64_t end_ms)
{
    if (scope->op->vertex->type != &triggered_windows_type || scope->extension == NULL) {
        leat_fail(scope, "leat_assign_window() is for a window's assigner");
        return;
    }
    struct triggered *triggered = scope->extension;
    size_t most = triggered->panes.plan->options.merges ? 1 : LEAT_WINDOWS_PER_ROW_MAX;
    if (start_ms >= end_ms || start_ms < -TIME_LIMIT_MS || end_ms > TIME_LIMIT_MS)
        leat_fail(scope,
                  "[%" PRId64 ", %" PRId64 ") is no window: it is empty, or absurdly far off",
                  start_ms, end_ms);
    else if (triggered->spans.count == most)
        leat_fail(scope, "a row may be assigned at most %zu of these windows", most);
    else
        *VECTOR_PUSH(&triggered->spans) = (struct span){start_ms, end_ms};
}

static int compare_spans(const void *first, const void *second)
{
    const struct span *a = first;
    const struct span *b = second;
    return a->end_ms != b->end_ms ? compare_i64(&a->end_ms, &b->end_ms)
                                  : compare_i64(&a->start_ms, &b->start_ms);
}

static bool ask_assigner(struct triggered *triggered, const struct rows *rows, size_t row)
{
    const leat_window_options *options = &triggered->panes.plan->options;
    leat_scope *scope = &triggered->panes.scope;
    struct stamp stamp = rows_stamp(rows, row);
    scope_begin(scope, &stamp);
    scope->extension = triggered;
    options->assign(options->context, &(leat_row){rows, row, scope}, scope);
    scope->extension = NULL;
    if (triggered->spans.count > 1)
        qsort(triggered->spans.items, triggered->spans.count, sizeof(struct span), compare_spans);
    return scope_end_row(scope, rows, row);
}

/* Fills in `spans`, and returns false if the row is bad. */
static bool assign(struct triggered *triggered, const struct rows *rows, size_t row)
{
    const struct window_plan *plan = triggered->panes.plan;
    int64_t time_ms =
        plan->options.processing_time ? operator_now(&triggered->op) : rows->times_ms[row];
    triggered->spans.count = 0;
    if (plan->kind == WINDOW_ASSIGNED)
        return ask_assigner(triggered, rows, row);
    if (plan->kind == WINDOW_GLOBAL) {
        *VECTOR_PUSH(&triggered->spans) = (struct span){0};
    } else if (time_ms == NO_TIME) {
        operator_reject(&triggered->op, rows, row, "the row has no event time");
        return false;
    } else if (plan->kind == WINDOW_SESSION) {
        *VECTOR_PUSH(&triggered->spans) = (struct span){time_ms, time_ms + plan->options.gap_ms};
    } else {
        window_list(plan, time_ms, &triggered->spans);
    }
    return true;
}

/* One that merges is late if it could touch a window that has closed. */
static bool is_late(const struct triggered *triggered, struct span span, int64_t mark_ms)
{
    const struct window_plan *plan = triggered->panes.plan;
    int64_t closed_ms = time_shift(mark_ms, -triggered->panes.config->lateness_ms);
    if (plan->kind == WINDOW_GLOBAL)
        return false;
    return window_merges(plan) ? span.start_ms < closed_ms : span.end_ms <= closed_ms;
}

static void add_row(struct triggered *triggered, const struct rows *rows, size_t row)
{
    struct op *op = &triggered->op;
    if (!assign(triggered, rows, row))
        return;
    int64_t mark_ms = triggered->panes.plan->options.processing_time ? operator_now(op)
                                                                     : operator_mark(op, rows, row);
    const struct span *spans = triggered->spans.items;
    bool used = false;
    for (size_t i = 0; i < triggered->spans.count; i++) {
        if (is_late(triggered, spans[i], mark_ms) ||
            (i > 0 && compare_spans(&spans[i - 1], &spans[i]) == 0))
            continue;
        if ((used && !windows_have_room(op)) || !panes_add(&triggered->panes, spans[i], rows, row))
            return;
        used = true;
    }
    if (triggered->spans.count == 0)
        op->counts.filtered++;
    else if (!used)
        operator_drop_late(op, op->vertex->late_port, rows, row);
}

static void triggered_push(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    struct triggered *triggered = (struct triggered *)op;
    for (size_t row = 0; row < rows->count && !operator_failed(op); row++)
        add_row(triggered, rows, row);
    panes_plan_ahead(&triggered->panes);
}

static void triggered_advance(struct op *op)
{
    panes_advance(&((struct triggered *)op)->panes);
}

static void triggered_look_up(struct op *op, const struct state_key *key, struct builder *answer)
{
    struct panes *panes = &((struct triggered *)op)->panes;
    builder_init(answer, panes->config->summary.held);
    panes_look_up(panes, key, answer);
}

const struct operator_type triggered_windows_type = {
    .kind = "window",
    .size = sizeof(struct triggered),
    .takes_windows = true,
    .open = triggered_open,
    .close = triggered_close,
    .push = triggered_push,
    .advance = triggered_advance,
    .tick = triggered_advance,
    .look_up = triggered_look_up,
};
