#include "client/stream/join/join_plan.h"

#include "client/stream/plan/phrase.h"

static const char *const side_names[] = {"left", "right"};
static const char late_right_port[] = "$late-right";

static const leat_stream *input_of(const struct vertex *vertex, enum side side)
{
    return vertex->inputs.items[side]->from;
}

static bool take_side(struct vertex *vertex, enum side side, const leat_stream *input)
{
    struct join_config *config = vertex->config;
    if (!input->keyed) {
        vertex_refuse(vertex, "the %s input has no key: call leat_key_by() on it first",
                      side_names[side]);
        return false;
    }
    leat_join_kind kind = config->options.kind;
    config->sides[side] = (struct join_side){
        .schema = input->schema,
        .key = input->key,
        .outer = kind == LEAT_FULL_JOIN ||
                 kind == (side == SIDE_LEFT ? LEAT_LEFT_JOIN : LEAT_RIGHT_JOIN),
    };
    vertex_sign_types(vertex, side_names[side], input->schema, NULL);
    return vertex_take_keyed(vertex, input);
}

struct vertex *join_begin(leat_stream *left, leat_stream *right, const leat_join *options,
                          const struct operator_type *type, size_t config_size)
{
    if (!plan_accepts(left)) {
        if (left == NULL && plan_accepts(right))
            plan_refuse(right->pipeline, "the left input of a join is NULL");
        return NULL;
    }
    struct vertex *vertex = vertex_add(left->pipeline, type, config_size);
    struct join_config *config = vertex->config;
    config->window_column = config->tombstone_column = NO_COLUMN;
    if (right == NULL || right->pipeline != left->pipeline) {
        vertex_refuse(vertex, "the right input is not a stream of the same pipeline");
        return NULL;
    }
    if (!vertex_copy_options(vertex, "leat_join", options, &config->options,
                             sizeof config->options))
        return NULL;
    if ((unsigned)config->options.kind > LEAT_FULL_JOIN) {
        vertex_refuse(vertex, "%d is not a kind of join", (int)config->options.kind);
        return NULL;
    }
    vertex->has_callbacks = config->options.condition != NULL;
    if (!take_side(vertex, SIDE_LEFT, left) || !take_side(vertex, SIDE_RIGHT, right) ||
        !schema_check_alike(vertex, "the keys", left->schema, &left->key, right->schema,
                            &right->key))
        return NULL;
    return vertex;
}

bool join_needs_inserts(struct vertex *vertex, enum side side)
{
    if (!input_of(vertex, side)->updating)
        return true;
    vertex_refuse(vertex,
                  "the %s input is a result that is updated, and this join takes only rows "
                  "that are never taken back",
                  side_names[side]);
    return false;
}

bool join_needs_time(struct vertex *vertex, enum side side)
{
    const leat_stream *input = input_of(vertex, side);
    if (!input->timed)
        vertex_refuse(vertex, "the %s input has no event time: give its source a `time`",
                      side_names[side]);
    else if (!input->watermarked && !input->bounded)
        vertex_refuse(vertex,
                      "the %s input has no watermark and no end, so time would never pass: "
                      "give its source `max_delay_ms` or `in_order`",
                      side_names[side]);
    return input->timed && (input->watermarked || input->bounded);
}

struct output_draft {
    struct column_spec *specs;
    uint32_t *columns[2];
    size_t count;
};

static void add_column(struct output_draft *draft, struct column_spec spec, uint32_t left,
                       uint32_t right)
{
    draft->columns[SIDE_LEFT][draft->count] = left;
    draft->columns[SIDE_RIGHT][draft->count] = right;
    draft->specs[draft->count++] = spec;
}

static bool is_in_key(const struct join_side *side, uint32_t column)
{
    for (size_t i = 0; i < side->key.count; i++)
        if (side->key.items[i] == column)
            return true;
    return false;
}

/* With the side's name before it, if it is taken. */
static struct column_spec unique_spec(leat_pipeline *pipeline, const struct output_draft *draft,
                                      struct column_spec spec, enum side side)
{
    for (size_t i = 0; i < draft->count; i++) {
        if (strcmp(draft->specs[i].name, spec.name) == 0) {
            spec.name =
                (const char *)arena_format(&pipeline->arena, "%s_%s", side_names[side], spec.name)
                    .data;
            break;
        }
    }
    return spec;
}

leat_stream *join_give(struct vertex *vertex, bool with_window)
{
    leat_pipeline *pipeline = vertex->pipeline;
    struct join_config *config = vertex->config;
    struct join_side *left = &config->sides[SIDE_LEFT];
    struct join_side *right = &config->sides[SIDE_RIGHT];
    size_t room = left->key.count + 2 + left->schema.count + right->schema.count;
    struct output_draft draft = {
        .specs = PLAN_NEW(pipeline, struct column_spec, room),
        .columns = {PLAN_NEW(pipeline, uint32_t, room), PLAN_NEW(pipeline, uint32_t, room)},
    };
    for (size_t i = 0; i < left->key.count; i++)
        add_column(&draft, left->schema.columns[left->key.items[i]], left->key.items[i],
                   right->key.items[i]);
    if (with_window) {
        config->window_column = (uint32_t)draft.count;
        add_column(&draft, (struct column_spec){"window_start", LEAT_TIMESTAMP, 0}, NO_COLUMN,
                   NO_COLUMN);
        add_column(&draft, (struct column_spec){"window_end", LEAT_TIMESTAMP, 0}, NO_COLUMN,
                   NO_COLUMN);
    }
    for (uint32_t i = 0; i < left->schema.count; i++)
        if (!is_in_key(left, i))
            add_column(&draft, unique_spec(pipeline, &draft, left->schema.columns[i], SIDE_LEFT), i,
                       NO_COLUMN);
    for (uint32_t i = 0; i < right->schema.count; i++)
        if (!is_in_key(right, i) && i != config->tombstone_column)
            add_column(&draft, unique_spec(pipeline, &draft, right->schema.columns[i], SIDE_RIGHT),
                       NO_COLUMN, i);
    left->columns = draft.columns[SIDE_LEFT];
    right->columns = draft.columns[SIDE_RIGHT];

    struct schema schema = {draft.specs, draft.count};
    if (!schema_check_names(vertex, schema))
        return NULL;
    const leat_stream *first = input_of(vertex, SIDE_LEFT);
    const leat_stream *second = input_of(vertex, SIDE_RIGHT);
    leat_stream *output = vertex_give(vertex, NULL, schema);
    stream_keep_key(output, first);
    output->updating = first->updating;
    output->watermarked = first->watermarked || second->watermarked;
    return output;
}

void join_give_late(struct vertex *vertex)
{
    struct join_config *config = vertex->config;
    vertex_give_late(vertex, input_of(vertex, SIDE_LEFT));
    config->sides[SIDE_LEFT].late_port = vertex->late_port;
    config->sides[SIDE_RIGHT].late_port = vertex->ports.count;
    leat_stream *late = vertex_give_like(vertex, late_right_port, input_of(vertex, SIDE_RIGHT));
    late->window = NULL;
}

leat_stream *leat_late_right_rows(leat_stream *joined)
{
    if (!plan_accepts(joined))
        return joined;
    struct vertex *vertex = joined->vertex;
    for (size_t i = 0; i < vertex->ports.count; i++)
        if (bytes_is(leat_str(vertex->ports.items[i].name), late_right_port))
            return stream_view(vertex->ports.items[i].stream);
    return vertex_refuse(vertex, "it is not a join in event time, so it has no late right rows");
}
