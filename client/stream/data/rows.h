/* A batch of rows in typed columns: what flows between operators.
 *   D1  Beside its values each row has a stamp: a time, a mark, a weight and an origin.
 *   D2  Rows are borrowed for one call, text included. Whoever keeps any copies them.
 *   D3  A null's slot holds zero, so a loop may compute on it.
 *   D4  An update is a row of negative weight, then its replacement with the same origin. */
#pragma once

#include "client/format/column.h"

#define ROWS_MAX COLUMN_BATCH_ROWS /* In one push. A builder may hold more. */

#define NO_TIME LEAT_NO_TIME
#define END_OF_TIME LEAT_END_OF_TIME
/* Sources keep event times, and plans keep durations, within this of zero: some 35,000 years. So
 * sums of a few of them cannot overflow. */
#define TIME_LIMIT_MS ((int64_t)1 << 50)

/* `time_ms + by_ms`, where the two ends of time stay as they are. */
static inline int64_t time_shift(int64_t time_ms, int64_t by_ms)
{
    return time_ms == NO_TIME || time_ms == END_OF_TIME ? time_ms : time_ms + by_ms;
}

struct schema {
    const struct column_spec *columns;
    size_t count;
};

struct column_list {
    const uint32_t *items;
    size_t count;
};

/* The record that a row was made from. Zero is none. */
struct origin {
    int32_t partition; /* -1 for an input that has none. */
    uint32_t input;    /* The CRC-32C of its name. */
    int64_t offset;
};

struct stamp {
    int64_t time_ms; /* Event time, or NO_TIME in a stream that has none. */
    /* The watermark of the row's own partition just before it was read. Lateness is judged by this
     * (see operator_mark), so that it does not depend on how partitions were interleaved. NO_TIME
     * in a row that an operator derived from its state. */
    int64_t mark_ms;
    int64_t weight; /* Never 0. Always 1 in a stream that is not `updating`. */
    struct origin origin;
};

struct rows {
    struct column *columns;
    size_t column_count;
    size_t count;
    int64_t *times_ms;
    int64_t *marks_ms;
    int64_t *weights;
    struct origin *origins;
};

static inline struct stamp rows_stamp(const struct rows *rows, size_t row)
{
    return (struct stamp){rows->times_ms[row], rows->marks_ms[row], rows->weights[row],
                          rows->origins[row]};
}

/* The order of everything that must not depend on arrival: time, partition, input, offset. */
int stamp_compare(const struct stamp *a, const struct stamp *b);
/* Appends STAMP_ORDER_BYTES whose byte order is that one, for names in a sorted map. */
#define STAMP_ORDER_BYTES 24
void stamp_write_order(struct buffer *out, const struct stamp *stamp);

/* Some of the rows, without copying. `columns` has room for as many as `rows` has. */
struct rows rows_slice(const struct rows *rows, size_t first, size_t count, struct column *columns);
/* Appends an object with every column. */
void rows_write_json(const struct rows *rows, size_t row, struct buffer *out);

leat_value column_get(const struct column *column, size_t row);
/* The value is null, or of the column's type. Text is copied into `arena`. */
void column_set(struct column *into, size_t row, const leat_value *value, struct arena *arena);
/* Of two values that are not null, and have one type and scale. NaN is the greatest double. */
int value_compare(const leat_value *a, const leat_value *b);
/* Makes a user's value one of the column's type, if that loses nothing. Checks UTF-8 and JSON. */
MUST_USE leat_status value_fit(leat_value *value, const struct column_spec *spec, leat_error *err);

static inline int128 value_unscaled(const leat_value *value)
{
    return (int128)((unsigned __int128)(uint64_t)value->unscaled.high << 64 | value->unscaled.low);
}

static inline leat_value value_of_decimal(int128 unscaled, int scale)
{
    return (leat_value){LEAT_DECIMAL, scale,
                        .unscaled = {(uint64_t)unscaled, (int64_t)(unscaled >> 64)}};
}
