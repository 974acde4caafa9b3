/* Tumbling, hopping and cumulating windows. A window that is open has tables of its own, which are
 * dropped whole when it closes, so there are no timers:
 *
 *   tallies, items    by the window: see tally.h
 *   shown             by the window, if it may fire again: see outlet.h
 *
 * Where windows share slices, those tables have only the rows that came too late for an earlier
 * window, until the window fires. */
#include "client/stream/flow/flow.h"
#include "client/stream/window/slices.h"
#include "client/stream/window/spaces.h"

#include <stdlib.h>

#define BUCKETS_MAX 8

/* The rows of a push that are in one slice, and in time for all of its windows. */
struct bucket {
    struct slice slice;
    int64_t marks_below_ms; /* Which rows those are. */
    size_t count;
    uint32_t picks[ROWS_MAX];
};

struct fixed {
    struct op op;
    const struct window_summary *config;
    const struct window_plan *plan;
    struct outlet outlet;
    struct slices slices;
    space_list windows; /* Those that have tables, from `closed` on. */
    size_t closed;
    int64_t fired_ms; /* Those that end by then have fired. */
    item_list listed;

    struct bucket buckets[BUCKETS_MAX];
    size_t bucket_count;
    void *cells[ROWS_MAX];
};

struct window {
    struct fixed *fixed;
    struct firing firing;
    struct state_table *tallies;
    struct state_table *items;
    struct state_table *shown;
};

static int64_t end_of(const struct fixed *fixed, int64_t id)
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

static struct window open_window(struct fixed *fixed, int64_t id)
{
    struct window window = describe(fixed, id);
    spaces_add(&fixed->windows, fixed->closed, id);
    window.tallies = operator_table(&fixed->op, "tallies", id);
    window.items = tallier_items(&fixed->outlet.tallier, "items", id);
    if (fixed->config->revises)
        window.shown = operator_table(&fixed->op, "shown", id);
    return window;
}

static struct tally change_tally(const struct window *window, const struct state_key *key)
{
    size_t size = window->fixed->config->summary.aggregation.tally_bytes;
    return (struct tally){state_resize(window->tallies, key, size), window->fixed->op.state,
                          window->items, key};
}

/* ---- Firing -----------------------------------------------------------------------------------
 */

static void give_result(void *context, const struct state_key *key, const struct tally *tally)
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
    struct tally kept = change_tally(window, key);
    tally_merge(&window->fixed->outlet.tallier, &kept, tally);
}

static void ignore_result(void *context, const struct state_key *key, const struct tally *tally)
{
    (void)context, (void)key, (void)tally;
}

static void fire_table(struct fixed *fixed, int64_t id, bool closes)
{
    struct window window = open_window(fixed, id);
    if (closes && window.shown != NULL && state_count(window.shown) == 0)
        window.shown = NULL;
    state_list(window.tallies, &fixed->listed);
    for (size_t i = 0; i < fixed->listed.count && !operator_failed(&fixed->op); i++) {
        const struct state_item *item = &fixed->listed.items[i];
        struct tally tally = {(void *)item->value.data, fixed->op.state, window.items, &item->key};
        give_result(&window, &item->key, &tally);
    }
}

static void fire(struct fixed *fixed, int64_t id, bool has_table, bool closes)
{
    if (fixed->config->sliced && slices_next(&fixed->slices) == id) {
        bool skipped = window_is_skipped(fixed->plan, id);
        has_table |= !closes && !skipped;
        struct window window = has_table ? open_window(fixed, id) : describe(fixed, id);
        slices_combine(&fixed->slices,
                       skipped     ? ignore_result
                       : has_table ? keep_result
                                   : give_result,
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
        if (id > last || end_of(fixed, id) > until_ms)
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
        if (end_of(fixed, fixed->windows.items[middle]) <= fixed->fired_ms)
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

static void plan_ahead(struct fixed *fixed)
{
    struct op *op = &fixed->op;
    op->hold_ms = time_shift(windows_reached_ms(op), -fixed->config->lateness_ms);
    if (fixed->plan->options.processing_time)
        op->wake_ms = end_of(fixed, MIN(next_table(fixed, NO_TIME), next_sliced(fixed)));
}

static void fixed_advance(struct op *op)
{
    struct fixed *fixed = (struct fixed *)op;
    int64_t reached_ms = windows_reached_ms(op);
    int64_t closed_ms = time_shift(reached_ms, -fixed->config->lateness_ms);
    for (int64_t id = NO_TIME; !operator_failed(op);) {
        int64_t with_table = next_table(fixed, id);
        id = MIN(with_table, next_sliced(fixed));
        if (id == NO_WINDOW || end_of(fixed, id) > reached_ms)
            break;
        fire(fixed, id, id == with_table, end_of(fixed, id) <= closed_ms);
        close_windows(fixed, id, closed_ms);
    }
    close_windows(fixed, NO_WINDOW, closed_ms);
    fixed->fired_ms = reached_ms;
    plan_ahead(fixed);
}

/* ---- Adding -----------------------------------------------------------------------------------
 */

static void add_to_table(struct fixed *fixed, struct feed *feed, struct state_table *table)
{
    state_change_many(table, feed->keys, feed->picks, feed->count,
                      fixed->config->summary.aggregation.tally_bytes, feed->tallies);
    tally_add(&fixed->outlet.tallier, feed);
}

static void empty_buckets(struct fixed *fixed, const struct rows *rows)
{
    for (size_t i = 0; i < fixed->bucket_count; i++) {
        struct bucket *bucket = &fixed->buckets[i];
        const struct slice *slice = &bucket->slice;
        struct feed feed = {rows, bucket->picks, fixed->cells, bucket->count,
                            .keys = fixed->op.keys};
        if (fixed->config->sliced && feed.count > 0) {
            add_to_table(fixed, &feed, slices_table(&fixed->slices, slice->id, &feed.items));
            continue;
        }
        for (int64_t id = slice->first_window; id <= slice->last_window && feed.count > 0;
             id += fixed->plan->stride_ms) {
            if (window_is_skipped(fixed->plan, id))
                continue;
            struct window window = open_window(fixed, id);
            feed.items = window.items;
            add_to_table(fixed, &feed, window.tallies);
        }
    }
    fixed->bucket_count = 0;
}

static struct bucket *find_bucket(struct fixed *fixed, const struct rows *rows, int64_t time_ms)
{
    for (size_t i = 0; i < fixed->bucket_count; i++) {
        const struct span *span = &fixed->buckets[i].slice.span;
        if (time_ms >= span->start_ms && time_ms < span->end_ms)
            return &fixed->buckets[i];
    }
    if (fixed->bucket_count == BUCKETS_MAX)
        empty_buckets(fixed, rows);
    struct bucket *bucket = &fixed->buckets[fixed->bucket_count++];
    bucket->slice = window_slice_at(fixed->plan, time_ms);
    bucket->count = 0;
    int64_t end_ms = end_of(fixed, bucket->slice.first_window);
    bool waits = !fixed->config->eager && windows_reached_ms(&fixed->op) < end_ms &&
                 bucket->slice.first_window <= bucket->slice.last_window;
    bucket->marks_below_ms = waits ? end_ms + fixed->config->lateness_ms : NO_TIME;
    return bucket;
}

/* For a row that is late for some of its windows, or fires them, or has none. */
static void add_alone(struct fixed *fixed, const struct slice *slice, const struct rows *rows,
                      size_t row)
{
    struct op *op = &fixed->op;
    int64_t closed_ms = time_shift(operator_mark(op, rows, row), -fixed->config->lateness_ms);
    if (slice->first_window > slice->last_window) {
        op->counts.filtered++;
        return;
    }
    if (end_of(fixed, slice->last_window) <= closed_ms) {
        operator_drop_late(op, op->vertex->late_port, rows, row);
        return;
    }
    for (int64_t id = slice->first_window; id <= slice->last_window; id += fixed->plan->stride_ms) {
        if (end_of(fixed, id) <= closed_ms || window_is_skipped(fixed->plan, id))
            continue;
        struct window window = open_window(fixed, id);
        struct tally tally = change_tally(&window, &op->keys[row]);
        if (!tally_add_row(&fixed->outlet.tallier, &tally, rows, row))
            return;
        window.firing.origin = rows->origins[row];
        if (window.firing.ended || fixed->config->eager)
            give_result(&window, tally.key, &tally);
    }
}

/* Takes rows from `row` on while they belong in the bucket, and returns the first that does not. */
static size_t fill_bucket(struct bucket *bucket, const struct rows *rows, size_t row)
{
    const int64_t *times_ms = rows->times_ms;
    const int64_t *marks_ms = rows->marks_ms;
    struct span span = bucket->slice.span;
    int64_t below_ms = bucket->marks_below_ms;
    uint32_t *pick = bucket->picks + bucket->count;
    for (size_t end = rows->count; row < end && times_ms[row] >= span.start_ms &&
                                   times_ms[row] < span.end_ms && marks_ms[row] < below_ms;)
        *pick++ = (uint32_t)row++;
    bucket->count = (size_t)(pick - bucket->picks);
    return row;
}

static void add_by_event_time(struct fixed *fixed, const struct rows *rows)
{
    for (size_t row = 0; row < rows->count && !operator_failed(&fixed->op);) {
        if (rows->times_ms[row] == NO_TIME) {
            operator_reject(&fixed->op, rows, row++, "the row has no event time");
            continue;
        }
        struct bucket *bucket = find_bucket(fixed, rows, rows->times_ms[row]);
        if (rows->marks_ms[row] < bucket->marks_below_ms)
            row = fill_bucket(bucket, rows, row);
        else
            add_alone(fixed, &bucket->slice, rows, row++);
    }
}

static void add_by_clock(struct fixed *fixed, const struct rows *rows)
{
    struct bucket *bucket = find_bucket(fixed, rows, operator_now(&fixed->op));
    if (bucket->slice.first_window > bucket->slice.last_window)
        fixed->op.counts.filtered += rows->count;
    for (; bucket->count < rows->count && bucket->slice.first_window <= bucket->slice.last_window;
         bucket->count++)
        bucket->picks[bucket->count] = (uint32_t)bucket->count;
}

static void fixed_push(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    struct fixed *fixed = (struct fixed *)op;
    if (fixed->plan->options.processing_time)
        add_by_clock(fixed, rows);
    else
        add_by_event_time(fixed, rows);
    empty_buckets(fixed, rows);
    plan_ahead(fixed);
}

/* ---- The rest ---------------------------------------------------------------------------------
 */

static void fixed_open(struct op *op)
{
    struct fixed *fixed = (struct fixed *)op;
    fixed->config = op->config;
    fixed->plan = fixed->config->summary.window;
    outlet_open(&fixed->outlet, op);
    if (fixed->config->sliced)
        slices_open(&fixed->slices, &fixed->outlet.tallier, fixed->plan);
    state_list_spaces(op->state, op->vertex->name, "tallies", &fixed->windows);
    /* Key groups from another task may be further behind. To fire again gives nothing new. */
    bool caught_up = operator_settings(op)->continues && fixed->config->revises;
    fixed->fired_ms = caught_up ? op->watermark_ms : NO_TIME;
    plan_ahead(fixed);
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
    slices_flush(&((struct fixed *)op)->slices);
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
