/* Rows and their values, and what a callback may do with them. Include <leat/stream.h>.
 *
 * Columns are declared in text, as "NAME TYPE, ...": "page text, at timestamp, price decimal(2)".
 * A name with other characters than letters, digits and _ goes in "double quotes" or `backticks`.
 * Any value may be null. */
#ifndef LEAT_STREAM_ROW_H
#define LEAT_STREAM_ROW_H

#include <leat/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum leat_type {
    LEAT_NULL = 0,      /* Of a value only. */
    LEAT_BOOLEAN = 1,   /* "boolean" */
    LEAT_INTEGER = 2,   /* "integer", "int" or "bigint": 64 bits. */
    LEAT_DECIMAL = 3,   /* "decimal(SCALE)": 38 digits, SCALE of them after the point. */
    LEAT_DOUBLE = 4,    /* "double" */
    LEAT_TIMESTAMP = 5, /* "timestamp": milliseconds since 1970, in UTC. */
    LEAT_TEXT = 6,      /* "text" or "string": UTF-8. */
    LEAT_BINARY = 7,    /* "binary" or "bytes": any bytes. They are base64 in JSON and CSV. */
    LEAT_JSON = 8,      /* "json": any JSON value, nested ones included. */
} leat_type;

/* A whole number of 128 bits, in two's complement. */
typedef struct leat_wide {
    uint64_t low;
    int64_t high;
} leat_wide;

typedef struct leat_value {
    leat_type type;
    int32_t scale; /* Of a decimal. */
#if defined(__GNUC__)
    __extension__ /* For C99. */
#endif
        union {
        leat_wide unscaled; /* A decimal, times 10^scale. */
        bool boolean;
        int64_t integer; /* A timestamp too. */
        double real;
        leat_bytes bytes; /* Text, binary and JSON. Borrowed. */
    };
} leat_value;

static inline leat_value leat_value_of(leat_type type)
{
    leat_value value;
    memset(&value, 0, sizeof value);
    value.type = type;
    return value;
}

static inline leat_value leat_null(void)
{
    return leat_value_of(LEAT_NULL);
}

static inline leat_value leat_boolean(bool boolean)
{
    leat_value value = leat_value_of(LEAT_BOOLEAN);
    value.boolean = boolean;
    return value;
}

static inline leat_value leat_integer(int64_t integer)
{
    leat_value value = leat_value_of(LEAT_INTEGER);
    value.integer = integer;
    return value;
}

/* leat_decimal(1995, 2) is 19.95. */
static inline leat_value leat_decimal(int64_t unscaled, int32_t scale)
{
    leat_value value = leat_value_of(LEAT_DECIMAL);
    value.scale = scale;
    value.unscaled.low = (uint64_t)unscaled;
    value.unscaled.high = unscaled < 0 ? -1 : 0;
    return value;
}

static inline leat_value leat_double(double real)
{
    leat_value value = leat_value_of(LEAT_DOUBLE);
    value.real = real;
    return value;
}

static inline leat_value leat_timestamp(int64_t time_ms)
{
    leat_value value = leat_value_of(LEAT_TIMESTAMP);
    value.integer = time_ms;
    return value;
}

/* In these three, null bytes give a null value. */
static inline leat_value leat_text(leat_bytes bytes)
{
    leat_value value = leat_value_of(bytes.data == NULL ? LEAT_NULL : LEAT_TEXT);
    value.bytes = bytes;
    return value;
}

static inline leat_value leat_binary(leat_bytes bytes)
{
    leat_value value = leat_value_of(bytes.data == NULL ? LEAT_NULL : LEAT_BINARY);
    value.bytes = bytes;
    return value;
}

static inline leat_value leat_json(leat_bytes bytes)
{
    leat_value value = leat_value_of(bytes.data == NULL ? LEAT_NULL : LEAT_JSON);
    value.bytes = bytes;
    return value;
}

/* In C, the two arguments for a list of values: LEAT_VALUES(leat_integer(1), leat_null()). */
#define LEAT_VALUES(...)               \
    (const leat_value[]){__VA_ARGS__}, \
        sizeof((const leat_value[]){__VA_ARGS__}) / sizeof(leat_value)

/* Before and after every time. */
#define LEAT_NO_TIME INT64_MIN
#define LEAT_END_OF_TIME INT64_MAX

/* ---- Reading a row. It, and the bytes in it, last until the callback returns. ---------------- */

typedef struct leat_row leat_row;

/* Asking for a column that is not there gives null, and fails the callback. */
LEAT_API leat_value leat_get(const leat_row *row, const char *column);
LEAT_API leat_value leat_get_at(const leat_row *row, size_t index);
/* These give 0, false or null bytes for a null. A column of another type fails the callback. */
LEAT_API bool leat_get_boolean(const leat_row *row, const char *column);
LEAT_API int64_t leat_get_integer(const leat_row *row, const char *column); /* Or a timestamp. */
LEAT_API double leat_get_double(const leat_row *row, const char *column);   /* Any number. */
LEAT_API leat_bytes leat_get_bytes(const leat_row *row, const char *column);

LEAT_API size_t leat_column_count(const leat_row *row);
/* NULL past the last. */
LEAT_API const char *leat_column_name(const leat_row *row, size_t index);
/* Its event time, or LEAT_NO_TIME. */
LEAT_API int64_t leat_row_time(const leat_row *row);
/* How many copies of the row this adds. Below zero, it takes back copies that were given before. */
LEAT_API int64_t leat_row_weight(const leat_row *row);

/* Rows that the caller owns. Release them with leat_rows_free(). */
typedef struct leat_rows leat_rows;
LEAT_API size_t leat_rows_count(const leat_rows *rows);
/* NULL past the last. It lasts as long as `rows`. */
LEAT_API const leat_row *leat_rows_at(const leat_rows *rows, size_t index);
LEAT_API void leat_rows_free(leat_rows *rows);

/* ---- Inside a callback ------------------------------------------------------------------------
 */

/* One run of a callback. If it fails, the rows that it emitted are dropped, and its input is a bad
 * row (see leat_bad_rows). */
typedef struct leat_scope leat_scope;

typedef void leat_row_function(void *context, const leat_row *row, leat_scope *scope);

#define LEAT_EMITS_MAX 1048576 /* By one run of a callback. */

/* Emits a row, with one value for each column of the operator's output, in order. The values are
 * copied. An integer also fits a decimal, a double or a timestamp, and text also fits binary. The
 * row has the time and the weight of the input. */
LEAT_API void leat_emit(leat_scope *scope, const leat_value *values, size_t count);
#define LEAT_EMIT(scope, ...) leat_emit(scope, LEAT_VALUES(__VA_ARGS__))
/* The same, to one of leat_side_output(). */
LEAT_API void leat_emit_to(leat_scope *scope, const char *output, const leat_value *values,
                           size_t count);
/* Emits the values of `row` as they are. A NULL `output` is the main one. */
LEAT_API void leat_emit_row(leat_scope *scope, const char *output, const leat_row *row);

#if defined(__GNUC__)
__attribute__((format(printf, 2, 3)))
#endif
LEAT_API void
leat_fail(leat_scope *scope, const char *format, ...);

/* Processing time. It never goes back, and in a replay it reads what it read the first time. */
LEAT_API int64_t leat_now(const leat_scope *scope);
/* The operator's watermark: LEAT_NO_TIME at first, LEAT_END_OF_TIME once its input has ended. */
LEAT_API int64_t leat_watermark(const leat_scope *scope);

#ifdef __cplusplus
}
#endif

#endif
