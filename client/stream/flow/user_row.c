/* A row as the user's code reads it. */
#include "client/format/excerpt.h"
#include "client/stream/flow/scope.h"

#include <math.h>
#include <stdlib.h>

struct leat_rows {
    struct builder builder;
    leat_row *items;
};

leat_value leat_get_at(const leat_row *row, size_t index)
{
    if (row == NULL)
        return leat_null();
    if (index < row->rows->column_count)
        return column_get(&row->rows->columns[index], row->index);
    leat_fail(row->scope, "there is no column %zu in a row of %zu", index, row->rows->column_count);
    return leat_null();
}

static const struct column *find(const leat_row *row, const char *name)
{
    if (row == NULL)
        return NULL;
    for (size_t i = 0; name != NULL && i < row->rows->column_count; i++) {
        const struct column *column = &row->rows->columns[i];
        if (column->spec.name[0] == name[0] && strcmp(column->spec.name, name) == 0)
            return column;
    }
    leat_fail(row->scope, "there is no column %s", EXCERPT(leat_str(name)));
    return NULL;
}

leat_value leat_get(const leat_row *row, const char *name)
{
    const struct column *column = find(row, name);
    return column == NULL ? leat_null() : column_get(column, row->index);
}

/* Null unless the column's type is among the bits of `types`. */
static leat_value get_typed(const leat_row *row, const char *name, unsigned types,
                            const char *wanted)
{
    const struct column *column = find(row, name);
    if (column == NULL)
        return leat_null();
    if ((types >> column->spec.type & 1) != 0)
        return column_get(column, row->index);
    leat_fail(row->scope, "column %s is %s, and was read as %s", name, TYPE_NAME(&column->spec),
              wanted);
    return leat_null();
}

bool leat_get_boolean(const leat_row *row, const char *column)
{
    return get_typed(row, column, 1U << LEAT_BOOLEAN, "a boolean").boolean;
}

int64_t leat_get_integer(const leat_row *row, const char *column)
{
    return get_typed(row, column, 1U << LEAT_INTEGER | 1U << LEAT_TIMESTAMP, "an integer").integer;
}

double leat_get_double(const leat_row *row, const char *column)
{
    leat_value value = get_typed(
        row, column, 1U << LEAT_INTEGER | 1U << LEAT_DECIMAL | 1U << LEAT_DOUBLE, "a number");
    if (value.type == LEAT_DECIMAL)
        return (double)value_unscaled(&value) / pow(10, value.scale);
    return value.type == LEAT_DOUBLE ? value.real : (double)value.integer;
}

leat_bytes leat_get_bytes(const leat_row *row, const char *column)
{
    return get_typed(row, column, 1U << LEAT_TEXT | 1U << LEAT_BINARY | 1U << LEAT_JSON, "bytes")
        .bytes;
}

size_t leat_column_count(const leat_row *row)
{
    return row == NULL ? 0 : row->rows->column_count;
}

const char *leat_column_name(const leat_row *row, size_t index)
{
    return index < leat_column_count(row) ? row->rows->columns[index].spec.name : NULL;
}

int64_t leat_row_time(const leat_row *row)
{
    return row == NULL ? NO_TIME : row->rows->times_ms[row->index];
}

int64_t leat_row_weight(const leat_row *row)
{
    return row == NULL ? 0 : row->rows->weights[row->index];
}

leat_rows *rows_for_user(const struct rows *rows)
{
    leat_rows *copy = NEW(leat_rows);
    struct column_spec *specs = mem_zalloc(rows->column_count + 1, sizeof *specs);
    builder_init(&copy->builder, (struct schema){specs, rows->column_count});
    free(specs);
    for (size_t i = 0; i < rows->column_count; i++) {
        struct column_spec *spec = &copy->builder.rows.columns[i].spec;
        *spec = rows->columns[i].spec;
        spec->name = (const char *)arena_copy(&copy->builder.arena, leat_str(spec->name)).data;
    }
    copy->items = ARENA_NEW(&copy->builder.arena, leat_row, rows->count);
    for (size_t row = 0; row < rows->count; row++)
        copy->items[row] =
            (leat_row){&copy->builder.rows, builder_copy_row(&copy->builder, rows, row), NULL};
    return copy;
}

size_t leat_rows_count(const leat_rows *rows)
{
    return rows == NULL ? 0 : rows->builder.rows.count;
}

const leat_row *leat_rows_at(const leat_rows *rows, size_t index)
{
    return index < leat_rows_count(rows) ? &rows->items[index] : NULL;
}

void leat_rows_free(leat_rows *rows)
{
    if (rows != NULL)
        builder_free(&rows->builder);
    free(rows);
}
