/* The user's aggregates and reducers. Each keeps one value in its map: the accumulator, or the row
 * so far. It is worked on in a copy, so a callback that fails changes nothing. */
#include "client/core/options.h"
#include "client/stream/aggregate/functions.h"
#include "client/stream/data/row_codec.h"
#include "client/stream/plan/phrase.h"

#include <strings.h>

static const struct stamp no_stamp = {NO_TIME, NO_TIME, 1, {0}};

static leat_bytes held_by(const struct slot *slot)
{
    return sorted_get(slot_map(slot), DRAFT_NAME);
}

/* Rows that are in neither accumulator alone would be lost, so this is not a bad row. */
static void end_merge(const struct slot *into, const struct buffer *merged)
{
    struct tallier *tallier = into->tallier;
    tallier->scope.failed |= tallier->peeking; /* Which takes back any side output. */
    if (scope_end(&tallier->scope) || tallier->peeking)
        (void)sorted_put(slot_map(into), DRAFT_NAME, buffer_bytes(merged));
    else
        operator_fail(tallier->op, LEAT_INVALID, "merging two results of %s: %s",
                      into->aggregate->function, tallier->scope.error.message);
}

/* Returns whether both hold something, so that the user's code must merge them. */
static bool begin_merge(const struct slot *into, const struct slot *from)
{
    leat_bytes other = held_by(from);
    if (other.data == NULL)
        return false;
    if (held_by(into).data == NULL) {
        (void)sorted_put(slot_map(into), DRAFT_NAME, other);
        return false;
    }
    scope_begin(&into->tallier->scope, &no_stamp);
    return true;
}

/* ---- add, merge and result ------------------------------------------------------------------- */

struct own_aggregate {
    leat_aggregator aggregator;
    struct own_aggregate *next;
};

struct accumulator {
    leat_accumulator shown;
    struct buffer *bytes;
    leat_scope *scope;
};

static const leat_aggregator *aggregator_of(const struct slot *slot)
{
    return slot->aggregate->details;
}

static struct accumulator load(const struct slot *slot, struct buffer *bytes)
{
    leat_bytes held = held_by(slot);
    bytes->size = 0;
    (void)buffer_reserve(bytes, 1);
    if (held.data == NULL)
        buffer_zeros(bytes, aggregator_of(slot)->initial_bytes);
    else
        buffer_put(bytes, held.data, held.size);
    return (struct accumulator){{bytes->data, bytes->size}, bytes, &slot->tallier->scope};
}

bool leat_accumulator_resize(leat_accumulator *shown, size_t size)
{
    struct accumulator *accumulator = CONTAINER_OF(shown, struct accumulator, shown);
    struct buffer *bytes = accumulator->bytes;
    if (size > LEAT_ACCUMULATOR_MAX_BYTES) {
        leat_fail(accumulator->scope, "an accumulator of %zu bytes is over the limit of %d", size,
                  LEAT_ACCUMULATOR_MAX_BYTES);
        return false;
    }
    if (size > bytes->size)
        buffer_zeros(bytes, size - bytes->size);
    bytes->size = size;
    *shown = (leat_accumulator){bytes->data, size};
    return true;
}

static bool own_draft(const struct slot *slot, const struct rows *rows, size_t row,
                      struct buffer *draft)
{
    const leat_aggregator *aggregator = aggregator_of(slot);
    leat_scope *scope = &slot->tallier->scope;
    struct rows arguments = *rows;
    if (slot->aggregate->arguments.count > 0) {
        arguments.columns = slot->tallier->columns;
        arguments.column_count = slot->aggregate->arguments.count;
        for (size_t i = 0; i < arguments.column_count; i++)
            arguments.columns[i] = *slot_argument(slot, rows, i);
    }
    struct accumulator accumulator = load(slot, draft);
    struct stamp stamp = rows_stamp(rows, row);
    leat_accumulate *change = stamp.weight > 0 ? aggregator->add : aggregator->remove;
    scope_begin(scope, &stamp);
    for (int64_t left = stamp.weight; left != 0 && !scope->failed; left += left > 0 ? -1 : 1)
        change(aggregator->context, &accumulator.shown, &(leat_row){&arguments, row, scope}, scope);
    return scope_end_row(scope, rows, row);
}

static void own_merge(const struct slot *into, const struct slot *from)
{
    if (!begin_merge(into, from))
        return;
    struct tallier *tallier = into->tallier;
    struct accumulator target = load(into, &tallier->scratch);
    struct accumulator source = load(from, &tallier->other);
    const leat_aggregator *aggregator = aggregator_of(into);
    aggregator->merge(aggregator->context, &target.shown, &source.shown, &tallier->scope);
    end_merge(into, &tallier->scratch);
}

static leat_value own_result(const struct slot *slot)
{
    const leat_aggregator *aggregator = aggregator_of(slot);
    leat_scope *scope = &slot->tallier->scope;
    struct accumulator accumulator = load(slot, &slot->tallier->scratch);
    scope_begin(scope, &no_stamp);
    leat_value value = aggregator->result(aggregator->context, &accumulator.shown, scope);
    leat_error err;
    if (!scope->failed && value_fit(&value, &slot->aggregate->result, &err) != LEAT_OK)
        leat_fail(scope, "%s", err.message);
    if (scope->failed)
        value = leat_null();
    scope->failed |= slot->tallier->peeking;
    (void)scope_end(scope);
    return value;
}

const struct own_aggregate *own_aggregate_find(const leat_pipeline *pipeline, const char *name)
{
    const struct own_aggregate *own = pipeline->own_aggregates;
    while (own != NULL && strcasecmp(own->aggregator.name, name) != 0)
        own = own->next;
    return own;
}

void leat_define_aggregate(leat_pipeline *pipeline, const leat_aggregator *given)
{
    if (!plan_is_open(pipeline))
        return;
    struct own_aggregate *own = PLAN_NEW(pipeline, struct own_aggregate, 1);
    leat_aggregator *aggregator = &own->aggregator;
    leat_error err;
    if (options_copy("leat_aggregator", given, aggregator, sizeof *aggregator, &err) != LEAT_OK) {
        plan_refuse(pipeline, "%s", err.message);
        return;
    }
    const char *name = aggregator->name = plan_text(pipeline, aggregator->name);
    aggregator->type = plan_text(pipeline, aggregator->type);
    if (name == NULL || aggregator->type == NULL || !aggregator->add || !aggregator->result) {
        plan_refuse(pipeline, "an aggregator needs a name, a type, add and result");
    } else if (function_is_built_in(name) || own_aggregate_find(pipeline, name) != NULL) {
        plan_refuse(pipeline, "there is an aggregate \"%s\" already", name);
    } else if (aggregator->initial_bytes > LEAT_ACCUMULATOR_MAX_BYTES) {
        plan_refuse(pipeline, "the aggregator %s: initial_bytes is over the limit of %d", name,
                    LEAT_ACCUMULATOR_MAX_BYTES);
    } else {
        own->next = pipeline->own_aggregates;
        pipeline->own_aggregates = own;
    }
}

bool own_aggregate_choose(struct aggregation *aggregation, const struct own_aggregate *own,
                          struct aggregate *aggregate)
{
    static const struct aggregate_type type = {.has_map = true,
                                               .sees_nulls = true,
                                               .draft = own_draft,
                                               .merge = own_merge,
                                               .result = own_result};
    const leat_aggregator *aggregator = &own->aggregator;
    struct vertex *vertex = aggregation->vertex;
    if (aggregate->has_parameter)
        vertex_refuse(vertex, "%s() takes only columns", aggregator->name);
    if (aggregate->updating && aggregator->remove == NULL)
        vertex_refuse(vertex, "its input is updated, so the aggregator %s needs remove",
                      aggregator->name);
    if (aggregator->merge == NULL)
        aggregation->unmergeable = aggregator->name;
    aggregate->function = aggregator->name;
    aggregate->type = &type;
    aggregate->details = aggregator;
    vertex_sign(vertex, "version %d", aggregator->version);
    struct phrase phrase = phrase_of(vertex, aggregator->type);
    phrase_type(&phrase, &aggregate->result);
    if (phrase_more(&phrase))
        phrase_expected(&phrase, "one type");
    return !phrase_failed(&phrase);
}

/* ---- Reducers -------------------------------------------------------------------------------- */

struct reduction {
    leat_reducer *reduce;
    void *context;
    bool *in_key; /* For each column. */
};

static leat_row add_to_pair(const struct slot *slot, leat_bytes encoded)
{
    struct builder *pair = &slot->tallier->pair;
    struct reader in = reader_of(encoded);
    size_t row = builder_add(pair, &no_stamp);
    decode_cells(&in, pair, row, 0, pair->rows.column_count);
    return (leat_row){&pair->rows, row, &slot->tallier->scope};
}

/* In a scope that has begun: reduces what the slot holds and `row` into `out`. */
static void run_reducer(const struct slot *slot, const leat_row *row, struct buffer *out)
{
    const struct reduction *reduction = slot->aggregate->details;
    struct tallier *tallier = slot->tallier;
    leat_scope *scope = &tallier->scope;
    leat_row so_far = add_to_pair(slot, held_by(slot));
    reduction->reduce(reduction->context, &so_far, row, scope);
    if (!scope->failed && scope->emitted != 1)
        leat_fail(scope, "the reducer emitted %zu rows, and must emit one", scope->emitted);
    out->size = 0;
    encode_row(out, scope->failed ? so_far.rows : &tallier->reduced.rows,
               scope->failed ? so_far.index : 0);
}

static void prepare_reducer(struct tallier *tallier)
{
    builder_clear(&tallier->pair);
    builder_clear(&tallier->reduced);
    tallier->scope.main = &tallier->reduced;
}

static bool reduce_draft(const struct slot *slot, const struct rows *rows, size_t row,
                         struct buffer *draft)
{
    if (held_by(slot).data == NULL) {
        draft->size = 0;
        encode_row(draft, rows, row);
        return true;
    }
    leat_scope *scope = &slot->tallier->scope;
    struct stamp stamp = rows_stamp(rows, row);
    prepare_reducer(slot->tallier);
    scope_begin(scope, &stamp);
    run_reducer(slot, &(leat_row){rows, row, scope}, draft);
    return scope_end_row(scope, rows, row);
}

static void reduce_merge(const struct slot *into, const struct slot *from)
{
    prepare_reducer(into->tallier);
    if (!begin_merge(into, from))
        return;
    leat_row other = add_to_pair(from, held_by(from));
    run_reducer(into, &other, &into->tallier->scratch);
    end_merge(into, &into->tallier->scratch);
}

static void reduce_give(const struct slot *slot, struct builder *out, size_t row, size_t column)
{
    const struct reduction *reduction = slot->aggregate->details;
    struct schema input = slot->aggregate->input;
    leat_bytes held = held_by(slot);
    struct reader in = reader_of(held);
    for (size_t i = 0; i < input.count; i++) {
        leat_value value = held.data == NULL ? leat_null() : decode_value(&in, &input.columns[i]);
        if (!reduction->in_key[i])
            builder_set(out, row, column++, &value);
    }
}

bool aggregation_reduce(struct aggregation *aggregation, struct vertex *vertex,
                        const leat_stream *input, leat_reducer *reduce, void *context)
{
    static const struct aggregate_type type = {
        .has_map = true, .draft = reduce_draft, .merge = reduce_merge, .give = reduce_give};
    if (reduce == NULL || input->updating) {
        vertex_refuse(vertex, reduce == NULL ? "the reducer is NULL"
                                             : "its input is updated, and a reducer cannot take a "
                                               "row back; define an aggregate that has remove");
        return false;
    }
    struct schema schema = input->schema;
    struct reduction *reduction = PLAN_NEW(vertex->pipeline, struct reduction, 1);
    *reduction =
        (struct reduction){reduce, context, PLAN_NEW(vertex->pipeline, bool, schema.count)};
    for (size_t i = 0; input->keyed && i < input->key.count; i++)
        reduction->in_key[input->key.items[i]] = true;
    aggregation_init(aggregation, vertex, input, 1);
    aggregation_place(aggregation, (struct aggregate){.function = "the reducer",
                                                      .type = &type,
                                                      .input = schema,
                                                      .details = reduction});
    struct column_spec *others = PLAN_NEW(vertex->pipeline, struct column_spec, schema.count);
    aggregation->results = (struct schema){others, 0};
    for (size_t i = 0; i < schema.count; i++)
        if (!reduction->in_key[i])
            others[aggregation->results.count++] = schema.columns[i];
    vertex_sign_types(vertex, "reduce", schema, NULL);
    return true;
}
