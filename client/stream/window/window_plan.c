/* leat_window(): checking its options. */
#include "client/stream/window/window_plan.h"

#include "client/core/options.h"
#include "client/format/time_zone.h"
#include "common/base/error.h"

#include <inttypes.h>

#define HOUR_MS INT64_C(3600000)
/* A zone is judged by its offsets in the quarters from 2000 to 2024. Those are past, so new rules
 * for it do not move the windows of a job that has state. */
#define YEAR_2000_S INT64_C(946684800)
#define QUARTER_S INT64_C(7889400)
#define QUARTERS 100

static leat_status check_ranges(const leat_window_options *options, leat_error *err)
{
    const struct {
        const char *name;
        int64_t value;
        int64_t least;
    } numbers[] = {
        {"size_ms", options->size_ms, 0},       {"slide_ms", options->slide_ms, 0},
        {"step_ms", options->step_ms, 0},       {"offset_ms", options->offset_ms, -TIME_LIMIT_MS},
        {"gap_ms", options->gap_ms, 0},         {"rows", options->rows, 0},
        {"slide_rows", options->slide_rows, 0}, {"lateness_ms", options->lateness_ms, 0},
        {"early_ms", options->early_ms, 0},     {"early_rows", options->early_rows, 0},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i].value < numbers[i].least || numbers[i].value > TIME_LIMIT_MS)
            return error_set(err, LEAT_INVALID,
                             "%s is %" PRId64 ", and must be from %" PRId64 " to %" PRId64,
                             numbers[i].name, numbers[i].value, numbers[i].least, TIME_LIMIT_MS);
    return LEAT_OK;
}

/* NULL if the options go together. */
static const char *find_conflict(const struct window_plan *plan)
{
    const leat_window_options *o = &plan->options;
    if ((o->size_ms > 0) + (o->gap_ms > 0) + (o->rows > 0) + o->global + (o->assign != NULL) != 1)
        return "give one of size_ms, gap_ms, rows, global and assign";
    if (o->size_ms == 0 && (o->slide_ms || o->step_ms || o->offset_ms || o->time_zone != NULL))
        return "slide_ms, step_ms, offset_ms and time_zone need size_ms";
    if (o->slide_ms > 0 && o->step_ms > 0)
        return "give slide_ms or step_ms, not both";
    if (o->step_ms > 0 && o->size_ms % o->step_ms != 0)
        return "size_ms must be a multiple of step_ms";
    if (o->slide_rows > 0 && o->rows == 0)
        return "slide_rows needs rows";
    if (o->merges && o->assign == NULL)
        return "merges needs assign";
    if ((o->rows > 0 || o->global) && (o->processing_time || o->lateness_ms > 0))
        return "processing_time and lateness_ms are for windows of time";
    if (o->processing_time && o->lateness_ms > 0)
        return "nothing is late in processing time, so leave out lateness_ms";
    if (o->rows > 0 && window_has_trigger(plan))
        return "a window by count fires when it is full; give a global window the trigger";
    if (o->trigger != NULL && (o->early_ms > 0 || o->early_rows > 0))
        return "a trigger alone decides when to fire, so leave out early_ms and early_rows";
    return NULL;
}

static enum window_kind kind_of(const struct window_plan *plan)
{
    const leat_window_options *options = &plan->options;
    if (options->size_ms == 0)
        return options->gap_ms > 0 ? WINDOW_SESSION
               : options->rows > 0 ? WINDOW_COUNTED
               : options->global   ? WINDOW_GLOBAL
                                   : WINDOW_ASSIGNED;
    if (plan->stride_ms == options->size_ms)
        return WINDOW_TUMBLING;
    return options->step_ms > 0 ? WINDOW_CUMULATING : WINDOW_HOPPING;
}

static void release_zone(void *zone)
{
    time_zone_free(zone);
}

/* Whether the zone's clocks change only by whole periods, so that one offset stands for all. */
static bool keeps_step(const struct time_zone *zone, int64_t period_ms)
{
    int64_t first_s = time_zone_offset_s(zone, YEAR_2000_S);
    for (int64_t i = 1; i < QUARTERS; i++) {
        int64_t change_s = time_zone_offset_s(zone, YEAR_2000_S + i * QUARTER_S) - first_s;
        if (change_s * 1000 % period_ms != 0)
            return false;
    }
    return true;
}

static leat_status lay_grid(leat_pipeline *pipeline, struct window_plan *plan, leat_error *err)
{
    leat_window_options *options = &plan->options;
    plan->shift_ms = options->offset_ms;
    options->time_zone = plan_text(pipeline, options->time_zone);
    if (options->time_zone == NULL)
        return LEAT_OK;
    struct time_zone *zone;
    LEAT_TRY(time_zone_open(options->time_zone, &zone, err));
    plan_on_free(pipeline, release_zone, zone);
    int64_t period_ms = plan->kind == WINDOW_CUMULATING ? options->size_ms : plan->stride_ms;
    if (options->size_ms > HOUR_MS || period_ms > HOUR_MS || !keeps_step(zone, period_ms))
        plan->zone = zone;
    else
        plan->shift_ms -= time_zone_offset_s(zone, YEAR_2000_S) * INT64_C(1000);
    return LEAT_OK;
}

static leat_status make_plan(const leat_stream *input, const leat_window_options *given,
                             struct window_plan *plan, leat_error *err)
{
    leat_window_options *options = &plan->options;
    if (input->window != NULL)
        return error_set(err, LEAT_INVALID, "the stream is in windows already");
    LEAT_TRY(options_copy("leat_window_options", given, options, sizeof *options, err));
    LEAT_TRY(check_ranges(options, err));
    const char *conflict = find_conflict(plan);
    if (conflict != NULL)
        return error_set(err, LEAT_INVALID, "%s", conflict);
    plan->stride_ms = MAX(options->slide_ms, options->step_ms);
    if (plan->stride_ms == 0)
        plan->stride_ms = options->size_ms;
    if (options->slide_rows == 0)
        options->slide_rows = options->rows;
    plan->kind = kind_of(plan);

    int64_t overlap = window_is_fixed(plan) ? (options->size_ms - 1) / plan->stride_ms + 1
                      : options->rows > 0   ? (options->rows - 1) / options->slide_rows + 1
                                            : 1;
    if (overlap > LEAT_WINDOWS_PER_ROW_MAX)
        return error_set(err, LEAT_INVALID,
                         "a row would be in %" PRId64 " windows, and the most is %d", overlap,
                         LEAT_WINDOWS_PER_ROW_MAX);
    bool by_event_time = options->rows == 0 && !options->global && !options->processing_time;
    if (by_event_time && !input->timed)
        return error_set(err, LEAT_INVALID,
                         "the rows have no event time; name the source's time column, or set "
                         "processing_time");
    return lay_grid(input->pipeline, plan, err);
}

leat_stream *leat_window(leat_stream *input, const leat_window_options *options)
{
    if (!plan_accepts(input))
        return input;
    struct window_plan *plan = PLAN_NEW(input->pipeline, struct window_plan, 1);
    leat_error err;
    if (make_plan(input, options, plan, &err) != LEAT_OK)
        return plan_refuse(input->pipeline, "the window after %s: %s", input->vertex->name,
                           err.message);
    leat_stream *view = stream_view(input);
    view->window = plan;
    return view;
}

void window_sign(const struct window_plan *plan, struct vertex *vertex)
{
    const leat_window_options *options = &plan->options;
    if (window_is_fixed(plan))
        vertex_sign(vertex, "window(%" PRId64 " ms, %s %" PRId64 ", offset %" PRId64 ", %s)",
                    options->size_ms, plan->kind == WINDOW_CUMULATING ? "step" : "slide",
                    plan->stride_ms, options->offset_ms,
                    options->time_zone == NULL ? "UTC" : options->time_zone);
    else if (plan->kind == WINDOW_SESSION)
        vertex_sign(vertex, "session(%" PRId64 " ms)", options->gap_ms);
    else if (plan->kind == WINDOW_COUNTED)
        vertex_sign(vertex, "window(%" PRId64 " rows, slide %" PRId64 ")", options->rows,
                    options->slide_rows);
    else
        vertex_sign(vertex, "window(%s)",
                    options->global   ? "global"
                    : options->merges ? "assigned, merging"
                                      : "assigned");
    if (options->processing_time)
        vertex_sign(vertex, "processing time");
}
