#include "client/stream/flow/scope.h"

#include "client/format/excerpt.h"
#include "common/base/error.h"

void scope_init(leat_scope *scope, struct op *op)
{
    scope->op = op;
    scope->main = &op->builders[0];
    scope->extension = NULL;
    scope->aside = (struct buffer){0};
    scope_begin(scope, &(struct stamp){NO_TIME, NO_TIME, .weight = 1});
}

void scope_begin(leat_scope *scope, const struct stamp *stamp)
{
    scope->stamp = *stamp;
    scope->emitted = scope->emitted_aside = 0;
    scope->failed = false;
}

bool scope_end(leat_scope *scope)
{
    if (scope->failed && scope->main != NULL)
        scope->main->rows.count -= scope->emitted;
    for (size_t at = 0; scope->failed && at < scope->aside.size; at += sizeof(uint32_t))
        scope->op->builders[load_u32(scope->aside.data + at)].rows.count--;
    if (scope->aside.data != NULL)
        buffer_free(&scope->aside);
    return !scope->failed;
}

bool scope_end_row(leat_scope *scope, const struct rows *rows, size_t row)
{
    if (!scope_end(scope))
        operator_reject(scope->op, rows, row, "%s", scope->error.message);
    return !scope->failed;
}

bool scope_run(leat_scope *scope, leat_row_function *function, void *context,
               const struct rows *rows, size_t row)
{
    struct stamp stamp = rows_stamp(rows, row);
    scope_begin(scope, &stamp);
    function(context, &(leat_row){rows, row, scope}, scope);
    return scope_end_row(scope, rows, row);
}

void leat_fail(leat_scope *scope, const char *format, ...)
{
    if (scope == NULL || scope->failed)
        return;
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    error_set(&scope->error, LEAT_INVALID, "%.*s", BYTES_ARG(buffer_bytes(&text)));
    buffer_free(&text);
    scope->failed = true;
}

int64_t leat_now(const leat_scope *scope)
{
    return operator_now(scope->op);
}

int64_t leat_watermark(const leat_scope *scope)
{
    return scope->op->watermark_ms;
}

leat_status builder_add_values(struct builder *builder, const struct stamp *stamp,
                               const leat_value *values, size_t count, leat_error *err)
{
    if (count != builder->rows.column_count)
        return error_set(err, LEAT_INVALID, "%zu values were given for %zu columns", count,
                         builder->rows.column_count);
    size_t row = builder_add(builder, stamp);
    for (size_t i = 0; i < count; i++) {
        leat_value value = values[i];
        leat_status status = value_fit(&value, &builder->rows.columns[i].spec, err);
        if (status != LEAT_OK) {
            builder->rows.count--;
            return status;
        }
        builder_set(builder, row, i, &value);
    }
    return LEAT_OK;
}

/* The port that a callback may emit one more row to; 0 is the main one. False after failing it. */
static bool find_output(leat_scope *scope, const char *output, size_t *port)
{
    const struct vertex *vertex = scope->op->vertex;
    *port = output == NULL ? 0 : 1;
    while (output != NULL && *port < vertex->ports.count &&
           (output[0] == '$' || !bytes_is(leat_str(vertex->ports.items[*port].name), output)))
        ++*port;
    if (output == NULL && scope->main == NULL)
        leat_fail(scope, "this callback cannot emit to the main output");
    else if (*port >= vertex->ports.count)
        leat_fail(scope, "there is no side output %s", EXCERPT(leat_str(output)));
    else if (scope->emitted + scope->emitted_aside == LEAT_EMITS_MAX)
        leat_fail(scope, "a callback can emit at most %d rows", LEAT_EMITS_MAX);
    return !scope->failed;
}

static struct builder *builder_at(leat_scope *scope, size_t port)
{
    return port == 0 ? scope->main : &scope->op->builders[port];
}

static void note_emitted(leat_scope *scope, size_t port)
{
    if (port == 0) {
        scope->emitted++;
    } else {
        scope->emitted_aside++;
        buffer_u32(&scope->aside, (uint32_t)port);
    }
}

void leat_emit_to(leat_scope *scope, const char *output, const leat_value *values, size_t count)
{
    size_t port;
    if (!find_output(scope, output, &port))
        return;
    if (builder_add_values(builder_at(scope, port), &scope->stamp, values, count, &scope->error) ==
        LEAT_OK)
        note_emitted(scope, port);
    else
        scope->failed = true;
}

void leat_emit(leat_scope *scope, const leat_value *values, size_t count)
{
    leat_emit_to(scope, NULL, values, count);
}

void leat_emit_row(leat_scope *scope, const char *output, const leat_row *row)
{
    size_t port;
    if (!find_output(scope, output, &port))
        return;
    struct builder *builder = builder_at(scope, port);
    bool fits = row != NULL && row->rows->column_count == builder->rows.column_count;
    for (size_t i = 0; fits && i < builder->rows.column_count; i++) {
        const struct column_spec *given = &row->rows->columns[i].spec;
        const struct column_spec *wanted = &builder->rows.columns[i].spec;
        fits = given->type == wanted->type && given->scale == wanted->scale;
    }
    if (!fits) {
        leat_fail(scope, "the row that was emitted has other types than the output");
        return;
    }
    builder_copy_cells(builder, builder_add(builder, &scope->stamp), 0, row->rows, row->index);
    note_emitted(scope, port);
}
