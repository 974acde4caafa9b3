/* From the text of a list of aggregates to their types and their places in a tally. */
#include "client/stream/aggregate/functions.h"
#include "client/stream/plan/phrase.h"

#include <stdlib.h>
#include <strings.h>

#define TOP_MAX 10000

/* In `takes`, a letter for each argument: x any column, n a number, o a number or a timestamp. */
static const struct function {
    const char *name;
    const char *usage;
    const char *takes;
    aggregate_chooser *choose;
    int variant;
    bool takes_distinct;
    enum {
        NO_PARAMETER,
        FRACTION,
        HOW_MANY
    } parameter;
} functions[] = {
    {"count", "* or a column", "x", choose_count, 0, true, NO_PARAMETER},
    {"sum", "a column of numbers", "n", choose_sum, 0, true, NO_PARAMETER},
    {"mean", "a column of numbers", "n", choose_sum, VARIANT_MEAN, true, NO_PARAMETER},
    {"avg", "a column of numbers", "n", choose_sum, VARIANT_MEAN, true, NO_PARAMETER},
    {"variance", "a column of numbers", "n", choose_variance, VARIANT_SAMPLE, true, NO_PARAMETER},
    {"var_pop", "a column of numbers", "n", choose_variance, 0, true, NO_PARAMETER},
    {"stddev", "a column of numbers", "n", choose_variance, VARIANT_SAMPLE | VARIANT_ROOT, true,
     NO_PARAMETER},
    {"stddev_pop", "a column of numbers", "n", choose_variance, VARIANT_ROOT, true, NO_PARAMETER},
    {"min", "a column", "x", choose_extreme, VARIANT_LEAST, false, NO_PARAMETER},
    {"max", "a column", "x", choose_extreme, 0, false, NO_PARAMETER},
    {"first", "a column", "x", choose_edge, VARIANT_LEAST, false, NO_PARAMETER},
    {"last", "a column", "x", choose_edge, 0, false, NO_PARAMETER},
    {"approx_distinct", "a column", "x", choose_approx_distinct, 0, false, NO_PARAMETER},
    {"quantile", "a column", "x", choose_quantile, 0, false, FRACTION},
    {"approx_quantile", "a column of numbers", "n", choose_quantile, VARIANT_ROUNDED, false,
     FRACTION},
    {"top", "a column", "x", choose_top, 0, false, HOW_MANY},
    {"top_by", "a column, a column of numbers or timestamps to rank it by,", "xo", choose_top_by, 0,
     false, HOW_MANY},
    {"most_frequent", "a column", "x", choose_most_frequent, 0, false, HOW_MANY},
};

static const struct function *find_function(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strcasecmp(name, functions[i].name) == 0)
            return &functions[i];
    return NULL;
}

bool function_is_built_in(const char *name)
{
    return find_function(name) != NULL;
}

static bool refuse_unknown(struct vertex *vertex, const char *name)
{
    struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        buffer_format(&known, "%s, ", functions[i].name);
    vertex_refuse(vertex,
                  "there is no aggregate \"%s\"; there are %sand those of "
                  "leat_define_aggregate()",
                  name, (const char *)known.data);
    buffer_free(&known);
    return false;
}

static bool arguments_fit(const struct function *function, const struct aggregate *call)
{
    if (call->arguments.count == 0)
        return function->choose == choose_count && !call->distinct;
    if (call->arguments.count != strlen(function->takes))
        return false;
    for (size_t i = 0; i < call->arguments.count; i++) {
        leat_type type = call->input.columns[call->arguments.items[i]].type;
        bool is_number = type == LEAT_INTEGER || type == LEAT_DECIMAL || type == LEAT_DOUBLE;
        char takes = function->takes[i];
        if (takes != 'x' && !is_number && !(takes == 'o' && type == LEAT_TIMESTAMP))
            return false;
    }
    return true;
}

static bool parameter_fits(const struct function *function, const struct aggregate *call)
{
    double number = call->parameter;
    if (function->parameter == NO_PARAMETER || !call->has_parameter)
        return function->parameter == NO_PARAMETER && !call->has_parameter;
    if (function->parameter == FRACTION)
        return number >= 0 && number <= 1;
    return number >= 1 && number <= TOP_MAX && number == (int)number;
}

static bool choose_built_in(struct vertex *vertex, const struct function *function,
                            struct aggregate *aggregate)
{
    if (!arguments_fit(function, aggregate) || !parameter_fits(function, aggregate)) {
        static const char *const more[] = {"", " and a fraction from 0 to 1",
                                           " and a whole number from 1 to 10000"};
        vertex_refuse(vertex, "%s() takes %s%s, which %s does not give it", function->name,
                      function->usage, more[function->parameter], aggregate->result.name);
        return false;
    }
    aggregate->function = function->name;
    aggregate->variant = function->variant;
    aggregate->result.type = aggregate->argument.type;
    function->choose(aggregate);
    aggregate->result.scale =
        aggregate->result.type == LEAT_DECIMAL ? aggregate->argument.scale : 0;
    if (aggregate->distinct)
        make_distinct(aggregate, vertex->pipeline);
    /* A quantile's fraction may be edited, since it keeps every value. */
    if (function->parameter == HOW_MANY)
        vertex_sign(vertex, "%d", (int)aggregate->parameter);
    return true;
}

void aggregation_init(struct aggregation *aggregation, struct vertex *vertex,
                      const leat_stream *input, size_t capacity)
{
    *aggregation = (struct aggregation){
        .vertex = vertex,
        .input = input,
        .items = PLAN_NEW(vertex->pipeline, struct aggregate, capacity),
        .results = {PLAN_NEW(vertex->pipeline, struct column_spec, capacity), 0},
        .tally_bytes = sizeof(int64_t),
    };
    if (input->updating)
        vertex_sign(vertex, "updated");
}

void aggregation_place(struct aggregation *aggregation, struct aggregate aggregate)
{
    aggregate.offset = aggregation->tally_bytes;
    aggregation->tally_bytes += aggregate.type->cell_bytes;
    aggregation->has_maps |= aggregate.type->has_map;
    aggregation->has_callbacks |= aggregate.type->draft != NULL;
    aggregation->vertex->has_callbacks |= aggregation->has_callbacks;
    ((struct column_spec *)aggregation->results.columns)[aggregation->results.count++] =
        aggregate.result;
    aggregation->items[aggregation->count++] = aggregate;
}

static bool check_modifiers(struct vertex *vertex, const struct function *function,
                            const struct aggregate *call)
{
    if (call->filtered && call->input.columns[call->filter].type != LEAT_BOOLEAN)
        vertex_refuse(vertex, "the filter of %s must be a boolean, and %s is %s", call->result.name,
                      call->input.columns[call->filter].name,
                      TYPE_NAME(&call->input.columns[call->filter]));
    else if (call->distinct && (function == NULL || !function->takes_distinct))
        vertex_refuse(vertex, "%s() does not take distinct", call->function);
    else
        return true;
    return false;
}

bool aggregation_add(struct aggregation *aggregation, const struct aggregate *call)
{
    struct vertex *vertex = aggregation->vertex;
    const struct function *function = find_function(call->function);
    const struct own_aggregate *own = own_aggregate_find(vertex->pipeline, call->function);
    if (function == NULL && own == NULL)
        return refuse_unknown(vertex, call->function);
    struct aggregate aggregate = *call;
    aggregate.input = aggregation->input->schema;
    aggregate.updating = aggregation->input->updating;
    aggregate.map = (uint16_t)(2 * aggregation->count);
    if (call->arguments.count > 0)
        aggregate.argument = aggregate.input.columns[call->arguments.items[0]];
    if (!check_modifiers(vertex, function, &aggregate) ||
        !(own == NULL ? choose_built_in(vertex, function, &aggregate)
                      : own_aggregate_choose(aggregation, own, &aggregate)))
        return false;
    leat_bytes label =
        arena_format(&vertex->pipeline->arena, "%s%s%s", call->filtered ? "filtered " : "",
                     call->distinct ? "distinct " : "", aggregate.function);
    vertex_sign_types(vertex, (const char *)label.data, aggregate.input, &call->arguments);
    aggregation_place(aggregation, aggregate);
    return true;
}

/* ---- NAME([distinct] ARGUMENTS) [filter (where COLUMN)] [as NAME] ---------------------------- */

static bool number_comes_next(const struct phrase *phrase)
{
    const char *next = phrase->at + strspn(phrase->at, " \t\r\n");
    return *next != '\0' && strchr("0123456789.-", *next) != NULL;
}

static void parse_arguments(struct phrase *phrase, struct schema input, struct aggregate *call)
{
    phrase_require(phrase, "(");
    call->distinct = phrase_accept(phrase, "distinct");
    if (phrase_accept(phrase, "*")) {
        phrase_require(phrase, ")");
        return;
    }
    VECTOR(uint32_t) columns = {0};
    do {
        call->has_parameter = columns.count > 0 && number_comes_next(phrase);
        if (call->has_parameter)
            call->parameter = phrase_number(phrase, "a number");
        else
            *VECTOR_PUSH(&columns) = phrase_column(phrase, input);
    } while (!call->has_parameter && phrase_accept(phrase, ","));
    phrase_require(phrase, ")");
    uint32_t *kept = PLAN_NEW(phrase->vertex->pipeline, uint32_t, columns.count);
    memcpy(kept, columns.items, columns.count * sizeof *kept);
    call->arguments = (struct column_list){kept, columns.count};
    free(columns.items);
}

static void parse_call(struct phrase *phrase, struct schema input, struct aggregate *call)
{
    call->function = call->result.name = phrase_name(phrase, "an aggregate");
    parse_arguments(phrase, input, call);
    call->filtered = phrase_accept(phrase, "filter");
    if (call->filtered) {
        phrase_require(phrase, "(");
        phrase_require(phrase, "where");
        call->filter = phrase_column(phrase, input);
        phrase_require(phrase, ")");
    }
    if (phrase_accept(phrase, "as"))
        call->result.name = phrase_name(phrase, "a name");
    else if (call->arguments.count > 0 && !phrase_failed(phrase))
        call->result.name =
            (const char *)arena_format(&phrase->vertex->pipeline->arena, "%s_%s", call->function,
                                       input.columns[call->arguments.items[0]].name)
                .data;
}

bool aggregation_parse(struct aggregation *aggregation, struct vertex *vertex,
                       const leat_stream *input, const char *text)
{
    size_t capacity = 1;
    for (const char *at = text; at != NULL && *at != '\0' && capacity < COLUMNS_MAX; at++)
        capacity += *at == ',';
    aggregation_init(aggregation, vertex, input, capacity);
    struct phrase phrase = phrase_of(vertex, text);
    do {
        struct aggregate call = {0};
        parse_call(&phrase, input->schema, &call);
        if (aggregation->count == capacity)
            vertex_refuse(vertex, "there are more than %d aggregates", COLUMNS_MAX);
        if (phrase_failed(&phrase) || !aggregation_add(aggregation, &call))
            return false;
    } while (phrase_more(&phrase));
    return !phrase_failed(&phrase);
}
