#include "client/format/column_batch.h"

#include "client/format/base64.h"
#include "client/format/excerpt.h"
#include "client/format/json_picker.h"
#include "client/format/json_scan.h"
#include "client/format/json_stencil.h"
#include "client/format/json_write.h"
#include "common/base/error.h"
#include "common/base/text.h"

#include <math.h>
#include <stdlib.h>

static const char *const holds[] = {
    [LEAT_BOOLEAN] = "true or false",
    [LEAT_INTEGER] = "a whole number of 64 bits",
    [LEAT_DECIMAL] = "a number that fits the column's digits",
    [LEAT_DOUBLE] = "a number that a double can hold",
    [LEAT_TIMESTAMP] = "a time",
    [LEAT_TEXT] = "text",
    [LEAT_BINARY] = "base64",
    [LEAT_JSON] = "JSON",
};

struct column_batch *column_batch_new(const struct column_spec *specs, size_t count)
{
    struct column_batch *batch = NEW(struct column_batch);
    const char **paths = mem_zalloc(count + 1, sizeof(const char *));
    batch->columns = mem_zalloc(count + 1, sizeof(struct column));
    batch->values = mem_zalloc(count + 1, sizeof(struct value));
    batch->column_count = count;
    for (size_t i = 0; i < count; i++) {
        ASSERT(specs[i].scale >= 0 && specs[i].scale <= DECIMAL_DIGITS_MAX);
        paths[i] = specs[i].name;
        batch->columns[i].spec = specs[i];
        batch->columns[i].nulls = mem_zalloc(COLUMN_BATCH_ROWS, sizeof(bool));
        batch->columns[i].slots = mem_zalloc(COLUMN_BATCH_ROWS, type_slot_bytes(specs[i].type));
    }
    batch->picker = json_picker_new(paths, count);
    batch->stencils = stencils_new();
    free(paths);
    return batch;
}

void column_batch_free(struct column_batch *batch)
{
    if (batch == NULL)
        return;
    for (size_t i = 0; i < batch->column_count; i++) {
        free(batch->columns[i].nulls);
        free(batch->columns[i].slots);
    }
    json_picker_free(batch->picker);
    stencils_free(batch->stencils);
    arena_free(&batch->arena);
    free(batch->columns);
    free(batch->values);
    free(batch);
}

void column_batch_clear(struct column_batch *batch)
{
    batch->row_count = 0;
    arena_reset(&batch->arena);
}

static bool to_boolean(leat_bytes text, bool *result)
{
    *result = text_equal_ignoring_case(text, leat_str("true"));
    return *result || text_equal_ignoring_case(text, leat_str("false"));
}

static bool to_decimal(leat_bytes text, int scale, int128 *result)
{
    struct decimal number;
    return decimal_read(text, &number) && decimal_exact(&number, scale, result);
}

static bool to_integer(leat_bytes text, int64_t *result)
{
    if (text_to_i64(text, result))
        return true;
    int128 wide; /* 12.0 and 1e3 are whole too. */
    if (!to_decimal(text, 0, &wide) || wide < INT64_MIN || wide > INT64_MAX)
        return false;
    *result = (int64_t)wide;
    return true;
}

static bool to_double(leat_bytes text, double *result)
{
    struct decimal number;
    if (decimal_read(text, &number)) {
        *result = decimal_to_double(&number);
        return isfinite(*result);
    }
    *result = bytes_is(text, "NaN") ? NAN : bytes_is(text, "Infinity") ? INFINITY : -INFINITY;
    return *result != -INFINITY || bytes_is(text, "-Infinity");
}

/* JSON on one line, which the value's own text is unless it is a string or has space in it. */
static leat_bytes to_json(const struct value *value, bool must_copy, struct arena *arena)
{
    leat_bytes text = value->text;
    bool has_space = false;
    for (size_t i = 0; i < text.size && value->kind == VALUE_NESTED && !has_space; i++)
        has_space = json_is_space(text.data[i]);
    if (value->kind != VALUE_TEXT && !has_space)
        return must_copy ? arena_copy(arena, text) : text;
    struct buffer json = {0};
    if (has_space)
        json_compact(&json, text);
    else
        json_write_string(&json, text);
    text = arena_copy(arena, buffer_bytes(&json));
    buffer_free(&json);
    return text;
}

leat_status column_batch_store(struct column_batch *batch, struct column *column, size_t row,
                               const struct value *value, bool must_copy, leat_error *err)
{
    /* A table's NA is text to a column that is declared to be text. */
    if ((column->spec.type == LEAT_TEXT ? value->spelling : value->text).data == NULL) {
        column_set_null(column, row);
        return LEAT_OK;
    }
    column->nulls[row] = false;
    bool fits = true;
    switch (column->spec.type) {
    case LEAT_NULL:
        break;
    case LEAT_BOOLEAN:
        fits = to_boolean(value->text, &column->booleans[row]);
        break;
    case LEAT_INTEGER:
        fits = to_integer(value->text, &column->integers[row]);
        break;
    case LEAT_DECIMAL:
        fits = to_decimal(value->text, column->spec.scale, &column->decimals[row]);
        break;
    case LEAT_DOUBLE:
        fits = to_double(value->text, &column->doubles[row]);
        break;
    case LEAT_TIMESTAMP:
        return timestamp_parse(value->text, &batch->times, &column->times_ms[row], err);
    case LEAT_TEXT:
        column->texts[row] =
            must_copy ? arena_copy(&batch->arena, value->spelling) : value->spelling;
        break;
    case LEAT_BINARY:
        fits = base64_read(value->spelling, &batch->arena, &column->texts[row]);
        break;
    case LEAT_JSON:
        column->texts[row] = to_json(value, must_copy, &batch->arena);
        break;
    }
    if (fits)
        return LEAT_OK;
    return error_set(err, LEAT_CORRUPT, "%s is not %s", EXCERPT(value->spelling),
                     holds[column->spec.type]);
}

static leat_status add(struct column_batch *batch, const struct value *values, bool must_copy,
                       leat_error *err)
{
    ASSERT(!column_batch_is_full(batch));
    for (size_t i = 0; i < batch->column_count; i++) {
        struct column *column = &batch->columns[i];
        leat_status status =
            column_batch_store(batch, column, batch->row_count, &values[i], must_copy, err);
        if (status != LEAT_OK)
            return err == NULL ? status : error_wrap(err, "field %s", column->spec.name);
    }
    batch->row_count++;
    return LEAT_OK;
}

size_t column_batch_add_usual(struct column_batch *batch, const leat_bytes *records, size_t count)
{
    count = MIN(count, COLUMN_BATCH_ROWS - batch->row_count);
    size_t added = count == 0 ? 0 : stencils_fill(batch->stencils, batch, records, count);
    batch->row_count += added;
    return added;
}

leat_status column_batch_add_json(struct column_batch *batch, leat_bytes json, leat_error *err)
{
    size_t fault_offset;
    LEAT_TRY(json_pick(batch->picker, json, &batch->arena, batch->values, &fault_offset, err));
    LEAT_TRY(add(batch, batch->values, false, err));
    stencils_learn(batch->stencils, batch, json);
    return LEAT_OK;
}

leat_status column_batch_add_fields(struct column_batch *batch, const struct value *fields,
                                    leat_error *err)
{
    return add(batch, fields, true, err);
}
