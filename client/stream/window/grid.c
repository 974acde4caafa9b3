/* Where fixed windows lie: see window_plan.h. */
#include "client/stream/window/window_plan.h"

#include "client/format/calendar.h"
#include "client/format/time_zone.h"

static int64_t round_down(int64_t value, int64_t step)
{
    return floor_divide(value, step) * step;
}

/* The second at which the clocks were changed, given one before the change and one not before. */
static int64_t find_change_s(const struct time_zone *zone, int64_t before_s, int64_t after_s)
{
    int offset_s = time_zone_offset_s(zone, after_s);
    while (after_s - before_s > 1) {
        int64_t middle_s = before_s + (after_s - before_s) / 2;
        if (time_zone_offset_s(zone, middle_s) == offset_s)
            after_s = middle_s;
        else
            before_s = middle_s;
    }
    return after_s;
}

/* The latest time that the clocks have shown by then. */
static int64_t point_of(const struct window_plan *plan, int64_t time_ms)
{
    const struct time_zone *zone = plan->zone;
    if (zone == NULL)
        return time_ms - plan->shift_ms;
    int64_t time_s = floor_divide(time_ms, 1000);
    int64_t offset_s = time_zone_offset_s(zone, time_s);
    int64_t first_s = time_zone_to_utc_s(zone, time_s + offset_s);
    if (first_s < time_s) {
        time_ms = find_change_s(zone, first_s, time_s) * 1000 - 1;
        offset_s = time_zone_offset_s(zone, first_s);
    }
    return time_ms + offset_s * 1000 - plan->shift_ms;
}

/* The first time at which the clocks show that, or later. */
static int64_t time_of(const struct window_plan *plan, int64_t point)
{
    const struct time_zone *zone = plan->zone;
    int64_t local_ms = point + plan->shift_ms;
    if (zone == NULL)
        return local_ms;
    int64_t local_s = floor_divide(local_ms, 1000);
    int64_t time_s = time_zone_to_utc_s(zone, local_s);
    int64_t skipped_s = time_s + time_zone_offset_s(zone, time_s) - local_s;
    if (skipped_s > 0)
        return find_change_s(zone, time_s - skipped_s, time_s) * 1000;
    return local_ms + (time_s - local_s) * 1000;
}

int64_t window_after(const struct window_plan *plan, int64_t point)
{
    int64_t size_ms = plan->options.size_ms;
    return round_down(point - size_ms, plan->stride_ms) + plan->stride_ms + size_ms;
}

int64_t window_start(const struct window_plan *plan, int64_t window)
{
    int64_t size_ms = plan->options.size_ms;
    return plan->kind == WINDOW_CUMULATING ? round_down(window - 1, size_ms) : window - size_ms;
}

struct span window_span(const struct window_plan *plan, int64_t window)
{
    return (struct span){time_of(plan, window_start(plan, window)), time_of(plan, window)};
}

bool window_is_skipped(const struct window_plan *plan, int64_t window)
{
    if (plan->zone == NULL || plan->kind != WINDOW_CUMULATING)
        return false;
    int64_t next = window + plan->stride_ms;
    return window_start(plan, next) == window_start(plan, window) &&
           time_of(plan, next) == time_of(plan, window);
}

struct slice window_slice_at(const struct window_plan *plan, int64_t time_ms)
{
    int64_t size_ms = plan->options.size_ms;
    int64_t point = point_of(plan, time_ms);
    int64_t start = round_down(point, plan->stride_ms);
    struct slice slice = {.first_window = window_after(plan, point)};
    slice.last_window =
        (plan->kind == WINDOW_CUMULATING ? round_down(point, size_ms) : start) + size_ms;
    slice.id = MAX(start, slice.first_window - plan->stride_ms);
    slice.span.start_ms = time_of(plan, slice.id);
    slice.span.end_ms = time_of(plan, MIN(start + plan->stride_ms, slice.first_window));
    return slice;
}

void window_list(const struct window_plan *plan, int64_t time_ms, span_list *spans)
{
    struct slice slice = window_slice_at(plan, time_ms);
    spans->count = 0;
    for (int64_t at = slice.first_window; at <= slice.last_window; at += plan->stride_ms)
        if (!window_is_skipped(plan, at))
            *VECTOR_PUSH(spans) = window_span(plan, at);
}
