/* Adding vertices, with their inputs and outputs. */
#include "client/core/options.h"
#include "client/format/excerpt.h"
#include "client/stream/flow/operator.h"
#include "client/stream/plan/phrase.h"

#include <inttypes.h>

struct vertex *vertex_add(leat_pipeline *pipeline, const struct operator_type *type,
                          size_t config_size)
{
    size_t number = 1;
    for (size_t i = 0; i < pipeline->vertices.count; i++)
        number += strcmp(pipeline->vertices.items[i]->type->kind, type->kind) == 0;
    struct vertex *vertex = PLAN_NEW(pipeline, struct vertex, 1);
    vertex->pipeline = pipeline;
    vertex->type = type;
    vertex->name = (const char *)arena_format(&pipeline->arena, "%s-%zu", type->kind, number).data;
    vertex->config = arena_zalloc(&pipeline->arena, 1, config_size);
    vertex->unrepeatable = type->poll != NULL;
    vertex->number = (uint32_t)pipeline->vertices.count;
    *VECTOR_PUSH(&pipeline->vertices) = vertex;
    return vertex;
}

static bool take(struct vertex *vertex, const leat_stream *input, enum routing routing,
                 bool wants_keys)
{
    if (input == NULL || input->pipeline != vertex->pipeline)
        vertex_refuse(vertex, "an input is NULL, or belongs to another pipeline");
    else if (input->vertex != NULL && input->vertex->type->is_sink && input->port == 0)
        vertex_refuse(vertex, "its input is the sink %s, which has no rows", input->vertex->name);
    else if (input->window != NULL && !vertex->type->takes_windows)
        vertex_refuse(vertex, "it cannot follow leat_window(); aggregate the windows first");
    if (!plan_is_open(vertex->pipeline))
        return false;
    struct edge *edge = PLAN_NEW(vertex->pipeline, struct edge, 1);
    *edge = (struct edge){input, vertex, vertex->inputs.count, routing, .wants_keys = wants_keys};
    *VECTOR_PUSH(&vertex->inputs) = edge;
    return true;
}

bool vertex_take(struct vertex *vertex, const leat_stream *input)
{
    bool must_move = input != NULL && input->keyed && !input->placed;
    return take(vertex, input, must_move ? ROUTING_KEYED : ROUTING_FORWARD, false);
}

bool vertex_take_keyed(struct vertex *vertex, const leat_stream *input)
{
    bool placed = input != NULL && input->keyed && input->placed;
    if (!take(vertex, input, placed ? ROUTING_FORWARD : ROUTING_KEYED, true))
        return false;
    ASSERT(input != NULL);
    vertex->solitary |= input->key.count == 0;
    vertex_sign_types(vertex, "key", input->schema, &input->key);
    return true;
}

bool vertex_take_broadcast(struct vertex *vertex, const leat_stream *input)
{
    return take(vertex, input, ROUTING_BROADCAST, false);
}

bool vertex_copy_options(struct vertex *vertex, const char *type, const void *given, void *into,
                         size_t size)
{
    leat_error err;
    if (options_copy(type, given, into, size, &err) == LEAT_OK)
        return true;
    vertex_refuse(vertex, "%s", err.message);
    return false;
}

bool vertex_check_duration(struct vertex *vertex, const char *name, int64_t duration_ms)
{
    if (duration_ms >= 0 && duration_ms <= TIME_LIMIT_MS)
        return true;
    vertex_refuse(vertex, "%s is %" PRId64 "; it can be from 0 to %" PRId64, name, duration_ms,
                  TIME_LIMIT_MS);
    return false;
}

leat_stream *vertex_give(struct vertex *vertex, const char *name, struct schema schema)
{
    leat_stream *stream = PLAN_NEW(vertex->pipeline, leat_stream, 1);
    *stream = (leat_stream){vertex->pipeline, vertex,        vertex->ports.count,
                            schema,           .timed = true, .watermarked = true,
                            .bounded = true};
    for (size_t i = 0; i < vertex->inputs.count; i++) {
        const leat_stream *input = vertex->inputs.items[i]->from;
        stream->updating |= input->updating && !vertex->emits_insertions;
        bool relays = input->updating && !vertex->inputs.items[i]->wants_keys;
        stream->scattered |= relays && (input->scattered || vertex->inputs.count > 1);
        stream->of_windows |= input->window != NULL || (relays && input->of_windows);
        if (vertex->inputs.items[i]->timeless)
            continue;
        stream->timed &= input->timed;
        stream->bounded &= input->bounded;
        /* One that ends holds time back only until then. */
        stream->watermarked &= input->watermarked || input->bounded;
    }
    for (size_t i = 0; i < vertex->inputs.count && stream->bounded; i++)
        if (!vertex->inputs.items[i]->timeless)
            stream->watermarked &= vertex->inputs.items[i]->from->watermarked;
    *VECTOR_PUSH(&vertex->ports) =
        (struct port){.name = plan_text(vertex->pipeline, name), .stream = stream};
    return stream;
}

leat_stream *vertex_give_like(struct vertex *vertex, const char *name, const leat_stream *input)
{
    leat_stream *stream = vertex_give(vertex, name, input->schema);
    stream->keyed = stream->placed = input->keyed;
    stream->key = input->key;
    stream->updating = input->updating;
    stream->identified = input->identified;
    stream->identity = input->identity;
    stream->scattered = input->scattered;
    stream->of_windows = input->of_windows;
    return stream;
}

void vertex_give_late(struct vertex *vertex, const leat_stream *input)
{
    ASSERT(vertex->ports.count > 0);
    vertex->late_port = vertex_give_like(vertex, "$late", input)->port;
}

void stream_keep_key(leat_stream *output, const leat_stream *input)
{
    output->keyed = output->placed = input->keyed;
    output->key = columns_up_to(output->pipeline, input->key.count);
}

leat_stream *stream_view(const leat_stream *stream)
{
    leat_stream *view = PLAN_NEW(stream->pipeline, leat_stream, 1);
    *view = *stream;
    return view;
}

leat_stream *stream_keyed_by(const leat_stream *stream, struct column_list key)
{
    leat_stream *keyed = stream_view(stream);
    keyed->placed = stream->placed && key.count > 0 && stream->key.count == key.count &&
                    memcmp(stream->key.items, key.items, key.count * sizeof *key.items) == 0;
    keyed->keyed = true;
    keyed->key = key;
    keyed->scattered |= stream->updating && !keyed->placed && key.count > 0 &&
                        !(stream->identified && columns_include(stream->identity, key));
    return keyed;
}

void vertex_sign(struct vertex *vertex, const char *format, ...)
{
    struct buffer text = {0};
    if (vertex->signature != NULL)
        buffer_format(&text, "%s ", vertex->signature);
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    vertex->signature = plan_text(vertex->pipeline, (const char *)text.data);
    buffer_free(&text);
}

void vertex_sign_types(struct vertex *vertex, const char *label, struct schema schema,
                       const struct column_list *columns)
{
    struct buffer types = {0};
    for (size_t i = 0; i < (columns == NULL ? schema.count : columns->count); i++) {
        const struct column_spec *column = &schema.columns[columns == NULL ? i : columns->items[i]];
        buffer_text(&types, i == 0 ? "" : ", ");
        if (columns != NULL)
            buffer_format(&types, "%s ", column->name);
        buffer_text(&types, TYPE_NAME(column));
    }
    vertex_sign(vertex, "%s(%.*s)", label, BYTES_ARG(buffer_bytes(&types)));
    buffer_free(&types);
}

leat_stream *leat_name(leat_stream *stream, const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
    if (!plan_accepts(stream))
        return stream;
    size_t size = name == NULL ? 0 : strlen(name);
    if (size == 0 || size > OPERATOR_NAME_MAX_BYTES || strspn(name, allowed) != size)
        return vertex_refuse(stream->vertex,
                             "%s is no name: use 1 to %d letters, digits and \".-_\"",
                             EXCERPT(leat_str(name)), OPERATOR_NAME_MAX_BYTES);
    stream->vertex->name = plan_text(stream->pipeline, name);
    return stream;
}

leat_stream *leat_pure(leat_stream *stream)
{
    if (plan_accepts(stream))
        stream->vertex->declared_pure = true;
    return stream;
}

leat_stream *leat_key_by(leat_stream *input, const char *columns)
{
    if (!plan_accepts(input))
        return input;
    leat_pipeline *pipeline = input->pipeline;
    struct vertex speaker = {
        .pipeline = pipeline,
        .name =
            (const char *)arena_format(&pipeline->arena, "key after %s", input->vertex->name).data};
    struct column_list key;
    if (!schema_pick(&speaker, input->schema, columns, &key))
        return &pipeline->broken;
    if (key.count == 0)
        return vertex_refuse(&speaker, "it names no column");
    if (input->window != NULL)
        return vertex_refuse(&speaker, "leat_key_by() comes before leat_window()");
    return stream_keyed_by(input, key);
}

leat_stream *leat_side_output(leat_stream *stream, const char *name, const char *columns)
{
    if (!plan_accepts(stream))
        return stream;
    struct vertex *vertex = stream->vertex;
    if (!vertex->has_callbacks)
        return vertex_refuse(vertex, "it has no callback that could emit to a side output");
    if (name == NULL || name[0] == '\0' || name[0] == '$')
        return vertex_refuse(vertex, "a side output needs a name, which does not start with $");
    for (size_t i = 0; i < vertex->ports.count; i++)
        if (bytes_is(leat_str(vertex->ports.items[i].name), name))
            return vertex_refuse(vertex, "it has two outputs named %s", EXCERPT(leat_str(name)));
    struct schema schema = {0};
    if (columns == NULL && vertex->inputs.count > 0)
        schema = vertex->inputs.items[0]->from->schema;
    else if (!schema_parse(vertex, columns, &schema, NULL))
        return &stream->pipeline->broken;
    leat_stream *side = vertex_give(vertex, name, schema);
    side->updating |= vertex->ports.items[0].stream->updating;
    return side;
}

leat_stream *leat_late_rows(leat_stream *stream)
{
    if (!plan_accepts(stream))
        return stream;
    struct vertex *vertex = stream->vertex;
    if (vertex->late_port == 0)
        return vertex_refuse(vertex, "no row is ever late for it");
    return stream_view(vertex->ports.items[vertex->late_port].stream);
}
