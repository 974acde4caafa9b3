/* The calls that add an aggregating operator: choosing it, and saying what it gives. */
#include "client/stream/aggregate/running.h"
#include "client/stream/plan/phrase.h"
#include "client/stream/window/operators.h"

#include <inttypes.h>
#include <stdlib.h>

static struct vertex *add_operator(leat_stream *input)
{
    const struct window_plan *window = input->window;
    const struct operator_type *type = &triggered_windows_type;
    if (window == NULL)
        type = &running_type;
    else if (window->kind == WINDOW_COUNTED)
        type = &counted_windows_type;
    else if (window_is_fixed(window) && !window_has_trigger(window))
        type = &fixed_windows_type;
    struct vertex *vertex = vertex_add(input->pipeline, type, sizeof(struct window_summary));
    struct summary *summary = vertex->config;
    summary->window = window;
    summary->has_span =
        window != NULL && window->kind != WINDOW_COUNTED && window->kind != WINDOW_GLOBAL;
    return vertex;
}

/* Whether each row that is taken back has the time that it was given with, and so falls in the same
 * window. That holds for the results of windows of time, through operators that keep no state. */
static bool retracts_in_time(const leat_stream *stream)
{
    const leat_pipeline *pipeline = stream->pipeline;
    VECTOR(const struct vertex *) wanted = {0};
    *VECTOR_PUSH(&wanted) = stream->vertex;
    bool holds = true;
    for (size_t i = pipeline->vertices.count; i-- > 0 && holds;) {
        const struct vertex *vertex = pipeline->vertices.items[i];
        size_t at = 0;
        while (at < wanted.count && wanted.items[at] != vertex)
            at++;
        if (at == wanted.count)
            continue;
        if (vertex->type == &fixed_windows_type || vertex->type == &triggered_windows_type) {
            holds = ((const struct summary *)vertex->config)->has_span;
            continue;
        }
        holds = vertex->signature == NULL;
        for (size_t input = 0; input < vertex->inputs.count; input++)
            if (vertex->inputs.items[input]->from->updating)
                *VECTOR_PUSH(&wanted) = vertex->inputs.items[input]->from->vertex;
    }
    free(wanted.items);
    return holds;
}

/* NULL if the windows can take rows back. */
static const char *why_not_updating(const struct window_plan *window, const leat_stream *input)
{
    if (window->kind == WINDOW_COUNTED)
        return "a window by count";
    if (window_merges(window))
        return "a window that merges";
    if (window->options.processing_time)
        return "a window of processing time";
    if (window->options.purges)
        return "a window that purges";
    if (window->kind != WINDOW_GLOBAL && !retracts_in_time(input))
        return "a window of time, which is not told when the row was given,";
    return NULL;
}

/* One source with a watermark is enough, even if its rows are mixed with those of others. */
static bool may_be_late(const leat_stream *input)
{
    leat_pipeline *pipeline = input->pipeline;
    bool *upstream = PLAN_NEW(pipeline, bool, pipeline->vertices.count);
    upstream[input->vertex->number] = true;
    for (size_t v = input->vertex->number + 1; v-- > 0;) {
        const struct vertex *vertex = pipeline->vertices.items[v];
        if (upstream[v] && vertex->ports.items[0].stream->watermarked)
            return true;
        for (size_t i = 0; upstream[v] && i < vertex->inputs.count; i++)
            upstream[vertex->inputs.items[i]->from->vertex->number] = true;
    }
    return false;
}

static void choose_firing(struct window_summary *config, const leat_stream *input)
{
    const struct window_plan *window = config->summary.window;
    const leat_window_options *options = &window->options;
    bool ends = input->bounded || options->processing_time || window->kind == WINDOW_COUNTED ||
                (input->watermarked && window->kind != WINDOW_GLOBAL);
    bool fires_early = options->trigger != NULL || options->early_ms > 0 || options->early_rows > 0;
    config->lateness_ms = may_be_late(input) ? options->lateness_ms : 0;
    config->eager = !ends && !fires_early;
    config->revises = !options->purges && (config->eager || fires_early || config->lateness_ms > 0);
    const struct aggregation *aggregation = &config->summary.aggregation;
    config->sliced = aggregation->vertex->type == &fixed_windows_type &&
                     window->stride_ms < options->size_ms && !config->eager && !input->updating &&
                     aggregation->unmergeable == NULL && !aggregation->keeps_rows;
    /* The user's code would notice, where rows of two slices go to one tally. */
    bool shows_order =
        aggregation->has_callbacks && window->stride_ms < options->size_ms && !config->sliced;
    config->in_buckets = !config->eager && !shows_order;
}

static leat_stream *give_windows(struct vertex *vertex, const leat_stream *input)
{
    struct window_summary *config = vertex->config;
    struct summary *summary = &config->summary;
    const struct window_plan *window = summary->window;
    const leat_window_options *options = &window->options;
    choose_firing(config, input);
    const char *unable = input->updating ? why_not_updating(window, input) : NULL;
    if (unable != NULL)
        return vertex_refuse(vertex, "its input is updated, and %s cannot take a row back", unable);
    if (window_merges(window) && summary->aggregation.unmergeable != NULL)
        return vertex_refuse(vertex, "its windows merge, so the aggregator %s needs merge",
                             summary->aggregation.unmergeable);
    if (config->eager && options->purges)
        return vertex_refuse(vertex, "its windows would never fire; give early_ms, early_rows or a "
                                     "trigger, or give the source a watermark");
    leat_stream *output = summary_give(summary);
    if (output == NULL)
        return &vertex->pipeline->broken;
    output->timed |= summary->has_span;
    output->updating = config->revises;
    output->identified = config->revises && summary->function == NULL;
    vertex_give_late(vertex, input);
    vertex->has_callbacks |= options->assign != NULL || options->trigger != NULL;

    window_sign(window, vertex);
    /* With more of it, a window that has closed would start again from nothing. */
    if (config->lateness_ms > 0)
        vertex_sign(vertex, "lateness %" PRId64 " ms", config->lateness_ms);
    vertex_sign(vertex, "%s%s%s",
                options->purges   ? "purged"
                : config->revises ? "revised"
                                  : "final",
                vertex->type == &triggered_windows_type ? ", by timers" : "",
                config->sliced ? ", in slices" : "");
    return output;
}

static leat_stream *give(struct vertex *vertex, const leat_stream *input)
{
    return input->window == NULL ? running_give(vertex->config) : give_windows(vertex, input);
}

leat_stream *leat_aggregate_with(leat_stream *input, const char *aggregates,
                                 const leat_aggregate_options *given)
{
    if (!plan_accepts(input))
        return input;
    struct vertex *vertex = add_operator(input);
    struct summary *summary = vertex->config;
    leat_aggregate_options options;
    if (!vertex_copy_options(vertex, "leat_aggregate_options", given, &options, sizeof options) ||
        !aggregation_parse(&summary->aggregation, vertex, input, aggregates))
        return &input->pipeline->broken;
    if (options.per_batch && input->window != NULL)
        return vertex_refuse(vertex, "per_batch is for an aggregate with no window; to have fewer "
                                     "updates of a window, give it early_ms");
    summary->per_batch = options.per_batch;
    return give(vertex, input);
}

leat_stream *leat_aggregate(leat_stream *input, const char *aggregates)
{
    return leat_aggregate_with(input, aggregates, NULL);
}

leat_stream *leat_reduce(leat_stream *input, leat_reducer *reduce, void *context)
{
    if (!plan_accepts(input))
        return input;
    struct vertex *vertex = add_operator(input);
    struct summary *summary = vertex->config;
    if (!aggregation_reduce(&summary->aggregation, vertex, input, reduce, context))
        return &input->pipeline->broken;
    return give(vertex, input);
}

leat_stream *leat_apply(leat_stream *windows, const char *aggregates, const char *columns,
                        leat_window_function *function, void *context)
{
    if (!plan_accepts(windows))
        return windows;
    struct vertex *vertex = add_operator(windows);
    struct summary *summary = vertex->config;
    if (windows->window == NULL)
        return vertex_refuse(vertex, "leat_apply() needs windows; call leat_window() first");
    if (function == NULL)
        return vertex_refuse(vertex, "the function is NULL");
    if (aggregates == NULL)
        aggregation_keep_rows(&summary->aggregation, vertex, windows);
    else if (!aggregation_parse(&summary->aggregation, vertex, windows, aggregates))
        return &windows->pipeline->broken;
    if (columns != NULL && !schema_parse(vertex, columns, &summary->function_columns, NULL))
        return &windows->pipeline->broken;
    summary->function = function;
    summary->context = context;
    vertex->has_callbacks = true;
    return give_windows(vertex, windows);
}

leat_stream *leat_micro_batches(leat_stream *input, int64_t interval_ms, const char *columns,
                                leat_window_function *function, void *context)
{
    if (!plan_accepts(input))
        return input;
    if (interval_ms <= 0)
        return plan_refuse(input->pipeline,
                           "the micro-batches after %s: interval_ms must be above 0",
                           input->vertex->name);
    leat_stream *windows =
        leat_window(input, LEAT_WINDOW(.size_ms = interval_ms, .processing_time = true));
    return leat_apply(windows, NULL, columns, function, context);
}
