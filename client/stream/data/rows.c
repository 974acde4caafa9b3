#include "client/stream/data/rows.h"

#include "client/format/excerpt.h"
#include "client/format/json_scan.h"
#include "common/base/error.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <math.h>

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

int stamp_compare(const struct stamp *a, const struct stamp *b)
{
    if (a->time_ms != b->time_ms)
        return ORDER_OF(a->time_ms, b->time_ms);
    if (a->origin.partition != b->origin.partition)
        return ORDER_OF(a->origin.partition, b->origin.partition);
    if (a->origin.input != b->origin.input)
        return ORDER_OF(a->origin.input, b->origin.input);
    return ORDER_OF(a->origin.offset, b->origin.offset);
}

void stamp_write_order(struct buffer *out, const struct stamp *stamp)
{
    buffer_i64(out, stamp->time_ms ^ INT64_MIN);
    buffer_i32(out, stamp->origin.partition ^ INT32_MIN);
    buffer_u32(out, stamp->origin.input);
    buffer_i64(out, stamp->origin.offset ^ INT64_MIN);
}

struct rows rows_slice(const struct rows *rows, size_t first, size_t count, struct column *columns)
{
    for (size_t i = 0; i < rows->column_count; i++) {
        columns[i] = rows->columns[i];
        columns[i].nulls += first;
        columns[i].slots =
            (uint8_t *)columns[i].slots + first * type_slot_bytes(columns[i].spec.type);
    }
    return (struct rows){columns,
                         rows->column_count,
                         count,
                         rows->times_ms + first,
                         rows->marks_ms + first,
                         rows->weights + first,
                         rows->origins + first};
}

void rows_write_json(const struct rows *rows, size_t row, struct buffer *out)
{
    columns_write_json(out, rows->columns, rows->column_count, row);
}

leat_value column_get(const struct column *column, size_t row)
{
    leat_type type = column->nulls[row] ? LEAT_NULL : column->spec.type;
    switch (type) {
    case LEAT_NULL:
        break;
    case LEAT_BOOLEAN:
        return leat_boolean(column->booleans[row]);
    case LEAT_INTEGER:
    case LEAT_TIMESTAMP:
        return (leat_value){type, .integer = column->integers[row]};
    case LEAT_DECIMAL:
        return value_of_decimal(column->decimals[row], column->spec.scale);
    case LEAT_DOUBLE:
        return leat_double(column->doubles[row]);
    case LEAT_TEXT:
    case LEAT_BINARY:
    case LEAT_JSON:
        return (leat_value){type, .bytes = column->texts[row]};
    }
    return leat_null();
}

void column_set(struct column *into, size_t row, const leat_value *value, struct arena *arena)
{
    into->nulls[row] = false;
    switch (value->type == LEAT_NULL ? LEAT_NULL : into->spec.type) {
    case LEAT_NULL:
        column_set_null(into, row);
        break;
    case LEAT_BOOLEAN:
        into->booleans[row] = value->boolean;
        break;
    case LEAT_INTEGER:
    case LEAT_TIMESTAMP:
        into->integers[row] = value->integer;
        break;
    case LEAT_DECIMAL:
        into->decimals[row] = value_unscaled(value);
        break;
    case LEAT_DOUBLE:
        into->doubles[row] = value->real;
        break;
    case LEAT_TEXT:
    case LEAT_BINARY:
    case LEAT_JSON:
        into->texts[row] = value->bytes.size == 0 ? leat_str("") : arena_copy(arena, value->bytes);
        break;
    }
}

int value_compare(const leat_value *a, const leat_value *b)
{
    switch (a->type) {
    case LEAT_NULL:
        break;
    case LEAT_BOOLEAN:
        return ORDER_OF(a->boolean, b->boolean);
    case LEAT_INTEGER:
    case LEAT_TIMESTAMP:
        return ORDER_OF(a->integer, b->integer);
    case LEAT_DECIMAL:
        return ORDER_OF(value_unscaled(a), value_unscaled(b));
    case LEAT_DOUBLE:
        if (isnan(a->real) || isnan(b->real))
            return ORDER_OF(isnan(a->real) != 0, isnan(b->real) != 0);
        return ORDER_OF(a->real, b->real);
    case LEAT_TEXT:
    case LEAT_BINARY:
    case LEAT_JSON:
        return bytes_compare(a->bytes, b->bytes);
    }
    return 0;
}

static bool rescale(int128 *unscaled, int from, int to)
{
    const int128 limit = (int128)UINT64_C(10000000000000000000) * UINT64_C(10000000000000000000);
    if (from < 0 || from > DECIMAL_DIGITS_MAX)
        return false;
    for (; from > to; from--, *unscaled /= 10)
        if (*unscaled % 10 != 0)
            return false;
    for (; from < to; from++, *unscaled *= 10)
        if (*unscaled >= limit / 10 || *unscaled <= -limit / 10)
            return false;
    return *unscaled<limit && * unscaled> - limit;
}

static leat_status fit_decimal(leat_value *value, const struct column_spec *spec, leat_error *err)
{
    bool is_whole = value->type == LEAT_INTEGER;
    int128 unscaled = is_whole ? value->integer : value_unscaled(value);
    if (!rescale(&unscaled, is_whole ? 0 : value->scale, spec->scale))
        return error_set(err, LEAT_INVALID, "column %s is %s, and the value has more digits",
                         spec->name, TYPE_NAME(spec));
    *value = value_of_decimal(unscaled, spec->scale);
    return LEAT_OK;
}

static leat_status fit_bytes(leat_value *value, const struct column_spec *spec, leat_error *err)
{
    if (value->bytes.data == NULL) {
        *value = leat_null();
        return LEAT_OK;
    }
    if (spec->type == LEAT_TEXT && !text_is_utf8(value->bytes))
        return error_set(err, LEAT_INVALID, "column %s is text, and %s is not UTF-8", spec->name,
                         EXCERPT(value->bytes));
    if (spec->type == LEAT_JSON && !json_is_valid(value->bytes))
        return error_set(err, LEAT_INVALID, "column %s is json, and %s is not", spec->name,
                         EXCERPT(value->bytes));
    value->type = spec->type;
    return LEAT_OK;
}

static leat_status fit_time(leat_value *value, const struct column_spec *spec, leat_error *err)
{
    if (value->integer > TIME_LIMIT_MS || value->integer < -TIME_LIMIT_MS)
        return error_set(err, LEAT_INVALID, "column %s is a timestamp, and %" PRId64 " ms is none",
                         spec->name, value->integer);
    value->type = LEAT_TIMESTAMP;
    return LEAT_OK;
}

leat_status value_fit(leat_value *value, const struct column_spec *spec, leat_error *err)
{
    bool same = value->type == spec->type;
    bool whole = value->type == LEAT_INTEGER;
    if (spec->type == LEAT_DECIMAL && (same || whole))
        return fit_decimal(value, spec, err);
    if (spec->type == LEAT_TIMESTAMP && (same || whole))
        return fit_time(value, spec, err);
    if ((same && type_has_bytes(spec->type)) ||
        (spec->type == LEAT_BINARY && value->type == LEAT_TEXT))
        return fit_bytes(value, spec, err);
    if (spec->type == LEAT_DOUBLE && whole)
        *value = leat_double((double)value->integer);
    else if (!same && value->type != LEAT_NULL)
        return error_set(err, LEAT_INVALID, "column %s is %s, and was given %s", spec->name,
                         TYPE_NAME(spec), TYPE_NAME(value));
    return LEAT_OK;
}
