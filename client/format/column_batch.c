#include "client/format/column_batch.h"

#include "client/format/excerpt.h"
#include "client/format/json_picker.h"
#include "client/format/json_scan.h"
#include "client/format/json_write.h"
#include "common/base/error.h"
#include "common/base/text.h"

#include <math.h>
#include <stdlib.h>

static const struct {
    size_t slot_bytes;
    const char *holds;
} types[] = {
    [COLUMN_BOOLEAN] = {sizeof(bool), "true or false"},
    [COLUMN_INTEGER] = {sizeof(int64_t), "a whole number of 64 bits"},
    [COLUMN_DECIMAL] = {sizeof(int128), "a number that fits the column's digits"},
    [COLUMN_DOUBLE] = {sizeof(double), "a number that a double can hold"},
    [COLUMN_TIMESTAMP] = {sizeof(int64_t), "a time"},
    [COLUMN_TEXT] = {sizeof(leat_bytes), "text"},
    [COLUMN_JSON] = {sizeof(leat_bytes), "JSON"},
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
        batch->columns[i].slots = mem_zalloc(COLUMN_BATCH_ROWS, types[specs[i].type].slot_bytes);
    }
    batch->picker = json_picker_new(paths, count);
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

static leat_status store(struct column_batch *batch, struct column *column,
                         const struct value *value, bool must_copy, leat_error *err)
{
    size_t row = batch->row_count;
    bool fits = true;
    switch (column->spec.type) {
    case COLUMN_BOOLEAN:
        fits = to_boolean(value->text, &column->booleans[row]);
        break;
    case COLUMN_INTEGER:
        fits = to_integer(value->text, &column->integers[row]);
        break;
    case COLUMN_DECIMAL:
        fits = to_decimal(value->text, column->spec.scale, &column->decimals[row]);
        break;
    case COLUMN_DOUBLE:
        fits = to_double(value->text, &column->doubles[row]);
        break;
    case COLUMN_TIMESTAMP:
        return timestamp_parse(value->text, &batch->times, &column->times_ms[row], err);
    case COLUMN_TEXT:
        column->texts[row] =
            must_copy ? arena_copy(&batch->arena, value->spelling) : value->spelling;
        break;
    case COLUMN_JSON:
        column->texts[row] = to_json(value, must_copy, &batch->arena);
        break;
    }
    if (fits)
        return LEAT_OK;
    return error_set(err, LEAT_CORRUPT, "%s is not %s", EXCERPT(value->spelling),
                     types[column->spec.type].holds);
}

static leat_status add(struct column_batch *batch, const struct value *values, bool must_copy,
                       leat_error *err)
{
    ASSERT(!column_batch_is_full(batch));
    size_t row = batch->row_count;
    for (size_t i = 0; i < batch->column_count; i++) {
        struct column *column = &batch->columns[i];
        const struct value *value = &values[i];
        /* A table's NA is text to a column that is declared to be text. */
        column->nulls[row] =
            (column->spec.type == COLUMN_TEXT ? value->spelling : value->text).data == NULL;
        if (column->nulls[row]) {
            size_t slot_bytes = types[column->spec.type].slot_bytes;
            memset((uint8_t *)column->slots + row * slot_bytes, 0, slot_bytes);
            continue;
        }
        leat_status status = store(batch, column, value, must_copy, err);
        if (status != LEAT_OK)
            return err == NULL ? status : error_wrap(err, "field %s", column->spec.name);
    }
    batch->row_count++;
    return LEAT_OK;
}

leat_status column_batch_add_json(struct column_batch *batch, leat_bytes json, leat_error *err)
{
    size_t fault_offset;
    LEAT_TRY(json_pick(batch->picker, json, &batch->arena, batch->values, &fault_offset, err));
    return add(batch, batch->values, false, err);
}

leat_status column_batch_add_fields(struct column_batch *batch, const struct value *fields,
                                    leat_error *err)
{
    return add(batch, fields, true, err);
}

static void write_decimal(struct buffer *out, int128 value, int scale)
{
    uint8_t text[DECIMAL_DIGITS_MAX + 4];
    size_t first = sizeof text;
    int128 rest = value;
    for (int place = 0; rest != 0 || place <= scale; place++, rest /= 10) {
        if (place == scale && scale > 0)
            text[--first] = '.';
        text[--first] = (uint8_t)('0' + abs((int)(rest % 10)));
    }
    if (value < 0)
        text[--first] = '-';
    buffer_put(out, text + first, sizeof text - first);
}

static void write_slot(struct buffer *out, const struct column *column, size_t row)
{
    char time[TIMESTAMP_TEXT_BYTES];
    switch (column->spec.type) {
    case COLUMN_BOOLEAN:
        buffer_text(out, column->booleans[row] ? "true" : "false");
        break;
    case COLUMN_INTEGER:
        json_write_integer(out, column->integers[row]);
        break;
    case COLUMN_DECIMAL:
        write_decimal(out, column->decimals[row], column->spec.scale);
        break;
    case COLUMN_DOUBLE:
        json_write_double(out, column->doubles[row]);
        break;
    case COLUMN_TIMESTAMP:
        json_write_string(out, leat_str(timestamp_format(column->times_ms[row], time)));
        break;
    case COLUMN_TEXT:
        json_write_string(out, column->texts[row]);
        break;
    case COLUMN_JSON:
        buffer_put(out, column->texts[row].data, column->texts[row].size);
        break;
    }
}

void column_batch_write_json(const struct column_batch *batch, size_t row, struct buffer *out)
{
    buffer_u8(out, '{');
    for (size_t i = 0; i < batch->column_count; i++) {
        const struct column *column = &batch->columns[i];
        if (i > 0)
            buffer_u8(out, ',');
        json_write_string(out, leat_str(column->spec.name));
        buffer_u8(out, ':');
        if (column->nulls[row])
            buffer_text(out, "null");
        else
            write_slot(out, column, row);
    }
    buffer_u8(out, '}');
}
