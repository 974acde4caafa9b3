#include "client/format/column.h"

#include "client/format/base64.h"
#include "client/format/json_scan.h"
#include "client/format/json_write.h"
#include "client/format/scan.h"
#include "client/format/timestamp.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct type_name type_name_of(leat_type type, int scale)
{
    static const char *const names[] = {"null",      "boolean", "integer", "decimal", "double",
                                        "timestamp", "text",    "binary",  "json"};
    struct type_name name;
    if (type == LEAT_DECIMAL)
        (void)snprintf(name.text, sizeof name.text, "decimal(%d)", scale);
    else
        (void)snprintf(name.text, sizeof name.text, "%s",
                       (size_t)type < COUNT_OF(names) ? names[type] : "unknown");
    return name;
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

void column_write_text(struct buffer *out, const struct column *column, size_t row)
{
    char time[TIMESTAMP_TEXT_BYTES];
    switch (column->nulls[row] ? LEAT_NULL : column->spec.type) {
    case LEAT_NULL:
        break;
    case LEAT_BOOLEAN:
        buffer_text(out, column->booleans[row] ? "true" : "false");
        break;
    case LEAT_INTEGER:
        json_write_integer(out, column->integers[row]);
        break;
    case LEAT_DECIMAL:
        write_decimal(out, column->decimals[row], column->spec.scale);
        break;
    case LEAT_DOUBLE: {
        double value = column->doubles[row];
        if (isfinite(value))
            json_write_double(out, value);
        else
            buffer_text(out, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        break;
    }
    case LEAT_TIMESTAMP:
        buffer_text(out, timestamp_format(column->times_ms[row], time));
        break;
    case LEAT_TEXT:
    case LEAT_BINARY:
    case LEAT_JSON:
        buffer_put(out, column->texts[row].data, column->texts[row].size);
        break;
    }
}

/* A callback may emit JSON as it was laid out for reading. */
static void write_on_one_line(struct buffer *out, leat_bytes json)
{
    const uint8_t *end = json.data + json.size;
    if (scan_for(json.data, end, '\n', '\r', '\n') == end)
        buffer_put(out, json.data, json.size);
    else
        json_compact(out, json);
}

void column_write_json(struct buffer *out, const struct column *column, size_t row)
{
    switch (column->nulls[row] ? LEAT_NULL : column->spec.type) {
    case LEAT_NULL:
        buffer_text(out, "null");
        break;
    case LEAT_DOUBLE:
        json_write_double(out, column->doubles[row]);
        break;
    case LEAT_TEXT:
        json_write_string(out, column->texts[row]);
        break;
    case LEAT_TIMESTAMP:
        buffer_u8(out, '"');
        column_write_text(out, column, row);
        buffer_u8(out, '"');
        break;
    case LEAT_BINARY:
        buffer_u8(out, '"');
        base64_write(out, column->texts[row]);
        buffer_u8(out, '"');
        break;
    case LEAT_JSON:
        write_on_one_line(out, column->texts[row]);
        break;
    case LEAT_BOOLEAN:
    case LEAT_INTEGER:
    case LEAT_DECIMAL:
        column_write_text(out, column, row);
        break;
    }
}

void columns_write_json(struct buffer *out, const struct column *columns, size_t count, size_t row)
{
    buffer_u8(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buffer_u8(out, ',');
        json_write_string(out, leat_str(columns[i].spec.name));
        buffer_u8(out, ':');
        column_write_json(out, &columns[i], row);
    }
    buffer_u8(out, '}');
}
