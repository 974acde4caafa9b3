/* Adding an asynchronous map to a pipeline. */
#include "client/stream/keyed/async.h"
#include "client/stream/plan/phrase.h"

#define DEFAULT_CAPACITY 100
#define DEFAULT_TIMEOUT_MS LEAT_SECONDS(10)

static bool check_options(struct vertex *vertex, leat_async *user, const leat_stream *input)
{
    if (user->start == NULL)
        vertex_refuse(vertex, "start is missing");
    else if (user->capacity < 0 || user->capacity > LEAT_ASYNC_CAPACITY_MAX)
        vertex_refuse(vertex, "capacity must be from 1 to %d", LEAT_ASYNC_CAPACITY_MAX);
    else if (input->updating)
        vertex_refuse(vertex, "its input is updated, and a row that is taken back might get "
                              "another answer than it had");
    else
        return vertex_check_duration(vertex, "timeout_ms", user->timeout_ms);
    return false;
}

leat_stream *leat_map_async(leat_stream *input, const leat_async *options)
{
    if (!plan_accepts(input))
        return input;
    leat_pipeline *pipeline = input->pipeline;
    struct vertex *vertex = vertex_add(pipeline, &async_type, sizeof(struct async_config));
    struct async_config *config = vertex->config;
    leat_async *user = &config->user;
    if (!vertex_copy_options(vertex, "leat_async", options, user, sizeof *user) ||
        !check_options(vertex, user, input) || !vertex_take(vertex, input) ||
        (user->columns != NULL && !schema_parse(vertex, user->columns, &config->answer, NULL)))
        return &pipeline->broken;
    user->capacity = user->capacity == 0 ? DEFAULT_CAPACITY : user->capacity;
    user->timeout_ms = user->timeout_ms == 0 ? DEFAULT_TIMEOUT_MS : user->timeout_ms;
    config->input = input;
    vertex->has_callbacks = vertex->unrepeatable = true;

    size_t width = input->schema.count;
    struct column_spec *columns = schema_select(
        pipeline, input->schema, columns_up_to(pipeline, width), config->answer.count);
    for (size_t i = 0; i < config->answer.count; i++)
        columns[width + i] = config->answer.columns[i];
    struct schema schema = {columns, width + config->answer.count};
    if (!schema_check_names(vertex, schema))
        return &pipeline->broken;
    leat_stream *output = vertex_give_like(vertex, NULL, input);
    output->schema = schema;
    return output;
}
