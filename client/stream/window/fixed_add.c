/* Adding a batch to fixed windows: by slice, so that each aggregate runs one loop for each. */
#include "client/stream/window/fixed.h"

static void add_to_table(struct fixed *fixed, struct feed *feed, struct state_table *table)
{
    state_change_many(table, feed->keys, feed->picks, feed->count,
                      fixed->config->summary.aggregation.tally_bytes, feed->tallies);
    tally_feed(&fixed->outlet.tallier, feed);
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
            if (id > slice->first_window && !windows_have_room(&fixed->op))
                break;
            struct window window = fixed_window(fixed, id);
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
    int64_t end_ms = fixed_end_ms(fixed, bucket->slice.first_window);
    bool waits = fixed->config->in_buckets && windows_reached_ms(&fixed->op) < end_ms &&
                 bucket->slice.first_window <= bucket->slice.last_window;
    bucket->marks_below_ms = waits ? end_ms + fixed->config->lateness_ms : NO_TIME;
    return bucket;
}

/* For a row that is late for some of its windows, or fires them, or has none, or cannot wait. */
static void add_alone(struct fixed *fixed, const struct slice *slice, const struct rows *rows,
                      size_t row)
{
    struct op *op = &fixed->op;
    int64_t closed_ms = time_shift(operator_mark(op, rows, row), -fixed->config->lateness_ms);
    if (slice->first_window > slice->last_window) {
        op->counts.filtered++;
        return;
    }
    if (fixed_end_ms(fixed, slice->last_window) <= closed_ms) {
        operator_drop_late(op, op->vertex->late_port, rows, row);
        return;
    }
    for (int64_t id = slice->first_window; id <= slice->last_window; id += fixed->plan->stride_ms) {
        if (fixed_end_ms(fixed, id) <= closed_ms || window_is_skipped(fixed->plan, id))
            continue;
        if (id > slice->first_window && !windows_have_room(op))
            return;
        struct window window = fixed_window(fixed, id);
        struct tally tally = fixed_change_tally(&window, &op->keys[row]);
        if (!tally_add_row(&fixed->outlet.tallier, &tally, rows, row))
            return;
        window.firing.origin = rows->origins[row];
        if (window.firing.ended || fixed->config->eager)
            fixed_give(&window, tally.key, &tally);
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

void fixed_push(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    struct fixed *fixed = (struct fixed *)op;
    if (fixed->plan->options.processing_time)
        add_by_clock(fixed, rows);
    else
        add_by_event_time(fixed, rows);
    empty_buckets(fixed, rows);
    fixed_plan_ahead(fixed);
}
