/* Adding a process function to a pipeline, and refusing one that makes no sense. */
#include "client/stream/keyed/process.h"
#include "client/stream/plan/phrase.h"

static const struct operator_type PROCESS = PROCESS_TYPE("process");

static bool has_event_time(const leat_stream *stream)
{
    return stream->timed && (stream->watermarked || stream->bounded);
}

static const char *find_fault_in_callbacks(const struct process_config *config,
                                           const leat_stream *second)
{
    const leat_processor *user = &config->user;
    if (user->on_row == NULL)
        return "on_row is missing";
    if (second != NULL && user->on_second_row == NULL)
        return "on_second_row is missing";
    if (second == NULL && user->on_second_row != NULL)
        return "it has on_second_row, but one input; see leat_process_both()";
    if (user->version < 0)
        return "version is below zero";
    if (user->upgrade != NULL && user->version == 0)
        return "upgrade would never be called, as version is 0";
    if (user->ttl_timeline != LEAT_PROCESSING_TIME && user->ttl_timeline != LEAT_EVENT_TIME)
        return "ttl_timeline is not a timeline";
    return NULL;
}

static const char *find_fault_in_inputs(const struct process_config *config,
                                        const leat_stream *second)
{
    bool needs_key = !config->has_broadcast || config->user.on_timer != NULL;
    for (size_t i = 0; i < config->declarations.count; i++) {
        const struct declaration *state = &config->declarations.items[i];
        needs_key |= !state->broadcast;
        if (state->broadcast && !config->has_broadcast)
            return "broadcast_state is for leat_process_broadcast()";
        if (state->ttl_timeline == LEAT_EVENT_TIME && !config->has_event_time)
            return "its state would never expire in event time, as an input has no watermark; "
                   "give its source max_delay_ms or in_order";
    }
    if (needs_key && !config->keyed)
        return "its input has no key; call leat_key_by() first";
    if (second != NULL && !config->has_broadcast && !second->keyed)
        return "its second input has no key; call leat_key_by() first";
    return NULL;
}

static bool take_inputs(struct vertex *vertex, const leat_stream *first, const leat_stream *second)
{
    const struct process_config *config = vertex->config;
    if (!(config->keyed ? vertex_take_keyed(vertex, first) : vertex_take(vertex, first)))
        return false;
    if (second == NULL)
        return true;
    if (config->has_broadcast)
        return vertex_take_broadcast(vertex, second);
    return vertex_take_keyed(vertex, second) &&
           schema_check_alike(vertex, "the keys", first->schema, &first->key, second->schema,
                              &second->key);
}

static struct schema plan_answers(leat_pipeline *pipeline, struct declarations declarations)
{
    struct column_spec *columns = PLAN_NEW(pipeline, struct column_spec, declarations.count);
    size_t count = 0;
    for (; count < declarations.count && !declarations.items[count].broadcast; count++) {
        const struct declaration *state = &declarations.items[count];
        columns[count] = state->kind == STATE_VALUE
                             ? state->value
                             : (struct column_spec){.name = state->name, .type = LEAT_JSON};
    }
    return (struct schema){columns, count};
}

leat_stream *process_plan(struct vertex *vertex, leat_stream *first, leat_stream *second)
{
    leat_pipeline *pipeline = vertex->pipeline;
    struct process_config *config = vertex->config;
    const leat_processor *user = &config->user;
    config->keyed = first->keyed;
    config->has_event_time = has_event_time(first) &&
                             (second == NULL || config->has_broadcast || has_event_time(second));
    struct schema schema = first->schema;
    if (!vertex_check_duration(vertex, "ttl_ms", user->ttl_ms) ||
        !declarations_parse(vertex, user, &config->declarations) ||
        (user->columns != NULL && !schema_parse(vertex, user->columns, &schema, NULL)))
        return &pipeline->broken;
    const char *fault = find_fault_in_callbacks(config, second);
    if (fault == NULL)
        fault = find_fault_in_inputs(config, second);
    if (fault != NULL)
        return vertex_refuse(vertex, "%s", fault);
    if (!take_inputs(vertex, first, second))
        return &pipeline->broken;

    struct column_list key = first->keyed ? first->key : (struct column_list){0};
    config->key_schema = (struct schema){schema_select(pipeline, first->schema, key, 0), key.count};
    config->answer_schema = plan_answers(pipeline, config->declarations);
    vertex->has_callbacks = true;
    vertex->version = user->version;
    if (!config->keyed)
        vertex_sign(vertex, "with no key");
    vertex->emits_insertions = true;
    if (config->has_broadcast)
        vertex->inputs.items[1]->timeless = true;
    return vertex_give(vertex, NULL, schema);
}

static leat_stream *add_process(leat_stream *first, leat_stream *second, bool has_broadcast,
                                const leat_processor *processor)
{
    struct vertex *vertex = vertex_add(first->pipeline, &PROCESS, sizeof(struct process_config));
    struct process_config *config = vertex->config;
    config->has_broadcast = has_broadcast;
    if (!vertex_copy_options(vertex, "leat_processor", processor, &config->user,
                             sizeof config->user))
        return &first->pipeline->broken;
    return process_plan(vertex, first, second);
}

static leat_stream *add_with_second(leat_stream *first, leat_stream *second, bool has_broadcast,
                                    const leat_processor *processor)
{
    if (!plan_accepts(first))
        return first;
    if (second == NULL)
        return plan_refuse(first->pipeline, "process: its second input is NULL");
    return add_process(first, second, has_broadcast, processor);
}

leat_stream *leat_process(leat_stream *input, const leat_processor *processor)
{
    return plan_accepts(input) ? add_process(input, NULL, false, processor) : input;
}

leat_stream *leat_process_both(leat_stream *first, leat_stream *second,
                               const leat_processor *processor)
{
    return add_with_second(first, second, false, processor);
}

leat_stream *leat_process_broadcast(leat_stream *input, leat_stream *broadcast,
                                    const leat_processor *processor)
{
    return add_with_second(input, broadcast, true, processor);
}
