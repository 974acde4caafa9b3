/* Firing and closing fixed windows, and looking into them. */
#include "client/stream/window/fixed.h"

#include "client/stream/window/spaces.h"

#include <stdlib.h>

int64_t fixed_end_ms(const struct fixed *fixed, int64_t id)
{
    return id == NO_WINDOW ? END_OF_TIME : window_span(fixed->plan, id).end_ms;
}

static struct window describe(struct fixed *fixed, int64_t id)
{
    struct span span = window_span(fixed->plan, id);
    return (struct window){fixed, .firing = {.start_ms = span.start_ms,
                                             .end_ms = span.end_ms,
                                             .ended = span.end_ms <= windows_reached_ms(&fixed->op),
                                             .time_ms = span.end_ms - 1}};
}

struct window fixed_window(struct fixed *fixed, int64_t id)
{
    struct window window = describe(fixed, id);
    spaces_add(&fixed->windows, fixed->closed, id);
    window.tallies = operator_table(&fixed->op, "tallies", id);
    window.items = tallier_items(&fixed->outlet.tallier, "items", id);
    if (fixed->config->revises)
        window.shown = operator_table(&fixed->op, "shown", id);
    return window;
}

struct tally fixed_change_tally(const struct window *window, const struct state_key *key)
{
    size_t size = window->fixed->config->summary.aggregation.tally_bytes;
    return (struct tally){state_resize(window->tallies, key, size), window->fixed->op.state,
                          window->items, key};
}

/* ---- Firing ---------------------------------------------------------------------------------- */

void fixed_give(void *context, const struct state_key *key, const struct tally *tally)
{
    struct window *window = context;
    window->firing.key = key->bytes;
    if (window->shown != NULL)
        outlet_revise(&window->fixed->outlet, &window->firing, tally, window->shown);
    else
        outlet_emit(&window->fixed->outlet, &window->firing, tally);
}

static void keep_result(void *context, const struct state_key *key, const struct tally *tally)
{
    struct window *window = context;
    struct tally kept = fixed_change_tally(window, key);
    tally_merge(&window->fixed->outlet.tallier, &kept, tally);
}

static void ignore_result(void *context, const struct state_key *key, const struct tally *tally)
{
    (void)context, (void)key, (void)tally;
}

static void fire_table(struct fixed *fixed, int64_t id, bool closes)
{
    struct window window = fixed_window(fixed, id);
    if (closes && window.shown != NULL && state_count(window.shown) == 0)
        window.shown = NULL;
    state_list(window.tallies, &fixed->listed);
    for (size_t i = 0; i < fixed->listed.count && !operator_failed(&fixed->op); i++) {
        const struct state_item *item = &fixed->listed.items[i];
        struct tally tally = {(void *)item->value.data, fixed->op.state, window.items, &item->key};
        fixed_give(&window, &item->key, &tally);
    }
}

static void fire(struct fixed *fixed, int64_t id, bool has_table, bool closes)
{
    if (fixed->config->sliced && slices_next(&fixed->slices) == id) {
        bool skipped = window_is_skipped(fixed->plan, id);
        has_table |= !closes && !skipped;
        struct window window = has_table ? fixed_window(fixed, id) : describe(fixed, id);
        slices_combine(&fixed->slices,
                       skipped     ? ignore_result
                       : has_table ? keep_result
                                   : fixed_give,
                       &window);
    }
    if (has_table)
        fire_table(fixed, id, closes);
}

static void close_windows(struct fixed *fixed, int64_t last, int64_t until_ms)
{
    static const char *const names[] = {"tallies", "items", "shown"};
    while (fixed->closed < fixed->windows.count) {
        int64_t id = fixed->windows.items[fixed->closed];
        if (id > last || fixed_end_ms(fixed, id) > until_ms)
            break;
        for (size_t i = 0; i < COUNT_OF(names); i++)
            spaces_drop_table(fixed->op.state, fixed->op.vertex->name, names[i], id);
        spaces_drop_first(&fixed->windows, &fixed->closed);
    }
}

/* The first window with tables that is after `after`, and has not fired. */
static int64_t next_table(const struct fixed *fixed, int64_t after)
{
    size_t first = spaces_find(&fixed->windows, fixed->closed, after + 1);
    for (size_t end = fixed->windows.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (fixed_end_ms(fixed, fixed->windows.items[middle]) <= fixed->fired_ms)
            first = middle + 1;
        else
            end = middle;
    }
    return first < fixed->windows.count ? fixed->windows.items[first] : NO_WINDOW;
}

static int64_t next_sliced(const struct fixed *fixed)
{
    return fixed->config->sliced ? slices_next(&fixed->slices) : NO_WINDOW;
}

void fixed_plan_ahead(struct fixed *fixed)
{
    struct op *op = &fixed->op;
    op->hold_ms = time_shift(windows_reached_ms(op), -fixed->config->lateness_ms);
    if (fixed->plan->options.processing_time)
        op->wake_ms = fixed_end_ms(fixed, MIN(next_table(fixed, NO_TIME), next_sliced(fixed)));
}

static void fixed_advance(struct op *op)
{
    struct fixed *fixed = (struct fixed *)op;
    int64_t reached_ms = windows_reached_ms(op);
    int64_t closed_ms = time_shift(reached_ms, -fixed->config->lateness_ms);
    for (int64_t id = NO_TIME; !operator_failed(op);) {
        int64_t with_table = next_table(fixed, id);
        id = MIN(with_table, next_sliced(fixed));
        if (id == NO_WINDOW || fixed_end_ms(fixed, id) > reached_ms)
            break;
        fire(fixed, id, id == with_table, fixed_end_ms(fixed, id) <= closed_ms);
        close_windows(fixed, id, closed_ms);
    }
    close_windows(fixed, NO_WINDOW, closed_ms);
    fixed->fired_ms = reached_ms;
    fixed_plan_ahead(fixed);
}

/* ---- The rest -------------------------------------------------------------------------------- */

static struct state_key fired_key(const struct op *op)
{
    return state_key_in(op->state, TASK_GROUP, leat_str(""));
}

static int64_t load_fired(struct op *op)
{
    struct state_key key = fired_key(op);
    leat_bytes held = state_get(operator_table(op, "fired", 0), &key);
    return held.data == NULL ? NO_TIME : load_i64(held.data) ^ INT64_MAX;
}

static void store_fired(struct op *op, int64_t fired_ms)
{
    struct state_key key = fired_key(op);
    struct state_table *table = operator_table(op, "fired", 0);
    if (state_count(table) == 0 || load_fired(op) != fired_ms)
        store_i64(state_resize(table, &key, sizeof fired_ms), fired_ms ^ INT64_MAX);
}

static void fixed_open(struct op *op)
{
    struct fixed *fixed = (struct fixed *)op;
    fixed->config = op->config;
    fixed->plan = fixed->config->summary.window;
    outlet_open(&fixed->outlet, op);
    if (fixed->config->sliced)
        slices_open(&fixed->slices, &fixed->outlet.tallier, fixed->plan);
    state_list_spaces(op->state, op->vertex->name, "tallies", &fixed->windows);
    fixed->fired_ms = load_fired(op);
    fixed_plan_ahead(fixed);
}

static void fixed_close(struct op *op)
{
    struct fixed *fixed = (struct fixed *)op;
    outlet_close(&fixed->outlet);
    slices_close(&fixed->slices);
    free(fixed->windows.items);
    free(fixed->listed.items);
}

static void fixed_flush(struct op *op)
{
    struct fixed *fixed = (struct fixed *)op;
    slices_flush(&fixed->slices);
    if (fixed->config->revises) /* Otherwise a window that has fired is gone. */
        store_fired(op, fixed->fired_ms);
}

static struct tally find_tally(struct fixed *fixed, int64_t id, const struct state_key *key)
{
    struct op *op = &fixed->op;
    struct state_table *table = state_find_table(op->state, op->vertex->name, "tallies", id);
    return (struct tally){table == NULL ? NULL : (void *)state_get(table, key).data, op->state,
                          tallier_find_items(&fixed->outlet.tallier, "items", id), key};
}

static void fixed_look_up(struct op *op, const struct state_key *key, struct builder *answer)
{
    struct fixed *fixed = (struct fixed *)op;
    struct tallier *tallier = &fixed->outlet.tallier;
    builder_init(answer, fixed->config->summary.held);
    tallier->peeking = true;
    space_list ids = {0};
    struct key_slices found = {0};
    if (fixed->config->sliced)
        slices_find(&fixed->slices, key, &found, &ids);
    for (size_t i = fixed->closed; i < fixed->windows.count; i++)
        if (find_tally(fixed, fixed->windows.items[i], key).cells != NULL)
            spaces_add(&ids, 0, fixed->windows.items[i]);
    for (size_t i = 0; i < ids.count; i++) {
        struct tally own = find_tally(fixed, ids.items[i], key);
        const struct tally *tally = &own;
        if (fixed->config->sliced) {
            tally = tally_spare(tallier, own.cells == NULL ? NULL : &own);
            slices_gather(&fixed->slices, &found, ids.items[i], tally);
        }
        struct firing firing = describe(fixed, ids.items[i]).firing;
        firing.key = key->bytes;
        if (!window_is_skipped(fixed->plan, ids.items[i]))
            outlet_peek(&fixed->outlet, &firing, tally, answer);
    }
    tallier->peeking = false;
    free(ids.items);
    free(found.parts.items);
}

const struct operator_type fixed_windows_type = {
    .kind = "window",
    .size = sizeof(struct fixed),
    .takes_windows = true,
    .open = fixed_open,
    .close = fixed_close,
    .push = fixed_push,
    .advance = fixed_advance,
    .tick = fixed_advance,
    .flush = fixed_flush,
    .look_up = fixed_look_up,
};
