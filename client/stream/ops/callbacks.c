/* The operators that run a callback on each row and keep nothing: map, flat-map, filter and split.
 */
#include "client/stream/flow/scope.h"
#include "client/stream/plan/phrase.h"

#define BRANCHES_MAX 1024

struct callback_config {
    leat_row_function *function;
    leat_predicate *keep;
    leat_chooser *choose;
    void *context;
    bool one_to_one;
    size_t branch_count;
};

/* NULL after refusing. */
static struct vertex *add(leat_stream *input, const struct operator_type *type,
                          struct callback_config config)
{
    struct vertex *vertex = vertex_add(input->pipeline, type, sizeof config);
    *(struct callback_config *)vertex->config = config;
    vertex->has_callbacks = true;
    if (config.function == NULL && config.keep == NULL && config.choose == NULL)
        vertex_refuse(vertex, "its function is NULL");
    return vertex_take(vertex, input) ? vertex : NULL;
}

static void push_to_map(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    const struct callback_config *config = op->config;
    leat_scope scope;
    scope_init(&scope, op);
    for (size_t row = 0; row < rows->count && !operator_failed(op); row++) {
        struct stamp stamp = rows_stamp(rows, row);
        scope_begin(&scope, &stamp);
        config->function(config->context, &(leat_row){rows, row, &scope}, &scope);
        if (config->one_to_one && scope.emitted != 1)
            leat_fail(&scope, "a map emits one row, and this emitted %zu; use leat_flat_map()",
                      scope.emitted);
        if (scope_end_row(&scope, rows, row) && scope.emitted + scope.emitted_aside == 0)
            op->counts.filtered++;
        if (stamp.weight > 0 && scope.emitted_aside > ROWS_MAX)
            operator_drain(op);
        else if (stamp.weight > 0)
            operator_spill(op);
    }
}

static leat_stream *add_map(leat_stream *input, const struct operator_type *type,
                            const char *columns, struct callback_config config)
{
    if (!plan_accepts(input))
        return input;
    struct vertex *vertex = add(input, type, config);
    struct schema schema = input->schema;
    if (vertex == NULL || (columns != NULL && !schema_parse(vertex, columns, &schema, NULL)))
        return &input->pipeline->broken;
    return vertex_give(vertex, NULL, schema);
}

leat_stream *leat_map(leat_stream *input, const char *columns, leat_row_function *function,
                      void *context)
{
    static const struct operator_type type = {"map", sizeof(struct op), .push = push_to_map};
    return add_map(input, &type, columns,
                   (struct callback_config){function, .context = context, .one_to_one = true});
}

leat_stream *leat_flat_map(leat_stream *input, const char *columns, leat_row_function *function,
                           void *context)
{
    static const struct operator_type type = {"flat-map", sizeof(struct op), .push = push_to_map};
    return add_map(input, &type, columns, (struct callback_config){function, .context = context});
}

/* A filter is a split with one branch. */
static void push_to_split(struct op *op, size_t input, const struct rows *rows)
{
    (void)input;
    const struct callback_config *config = op->config;
    int16_t choices[ROWS_MAX];
    leat_scope scope;
    scope_init(&scope, op);
    scope.main = NULL;
    size_t count = 0;
    for (; count < rows->count && !operator_failed(op); count++) {
        struct stamp stamp = rows_stamp(rows, count);
        leat_row row = {rows, count, &scope};
        scope_begin(&scope, &stamp);
        int choice = config->choose != NULL ? config->choose(config->context, &row, &scope)
                                            : (int)config->keep(config->context, &row, &scope) - 1;
        if (choice >= (int)config->branch_count)
            leat_fail(&scope, "it chose branch %d of %zu", choice, config->branch_count);
        bool succeeded = scope_end_row(&scope, rows, count);
        op->counts.filtered += succeeded && choice < 0;
        choices[count] = (int16_t)(succeeded ? MAX(choice, -1) : -1);
    }
    uint32_t picks[ROWS_MAX];
    for (size_t branch = 0; branch < config->branch_count; branch++) {
        size_t picked = 0;
        for (uint32_t row = 0; row < count; row++) {
            picks[picked] = row;
            picked += choices[row] == (int)branch;
        }
        operator_emit_picks(op, branch, rows, picks, picked);
        op->counts.out += branch > 0 ? picked : 0;
    }
}

leat_stream *leat_filter(leat_stream *input, leat_predicate *keep, void *context)
{
    static const struct operator_type type = {"filter", sizeof(struct op), .push = push_to_split};
    if (!plan_accepts(input))
        return input;
    struct vertex *vertex =
        add(input, &type,
            (struct callback_config){.keep = keep, .context = context, .branch_count = 1});
    return vertex == NULL ? &input->pipeline->broken : vertex_give_like(vertex, NULL, input);
}

void leat_split(leat_stream *input, leat_chooser *choose, void *context, leat_stream **branches,
                size_t count)
{
    static const struct operator_type type = {"split", sizeof(struct op), .push = push_to_split};
    struct callback_config config = {.choose = choose, .context = context, .branch_count = count};
    struct vertex *vertex = plan_accepts(input) ? add(input, &type, config) : NULL;
    if (vertex != NULL && (count == 0 || count > BRANCHES_MAX))
        vertex_refuse(vertex, "it has %zu branches; it can have from 1 to %d", count, BRANCHES_MAX);
    for (size_t i = 0; i < count; i++)
        branches[i] = vertex != NULL && plan_accepts(input)
                          ? vertex_give_like(vertex, i == 0 ? NULL : "$branch", input)
                          : input;
}
