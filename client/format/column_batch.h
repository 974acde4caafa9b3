/* Rows held as typed columns, for operators that run one tight loop per column.
 *   B1  A row is added whole or not at all.
 *   B2  No value is rounded or cut to fit: that is an error. Only COLUMN_DOUBLE is inexact, and
 *       only COLUMN_TIMESTAMP drops digits, those below a millisecond.
 *   B3  A missing field is null, and a null's slot holds zero, so a loop may compute on it. */
#pragma once

#include "client/format/number.h"
#include "client/format/timestamp.h"
#include "client/format/value.h"
#include "common/base/arena.h"

#define COLUMN_BATCH_ROWS 1024

enum column_type {
    COLUMN_BOOLEAN,
    COLUMN_INTEGER,
    COLUMN_DECIMAL,
    COLUMN_DOUBLE,
    COLUMN_TIMESTAMP,
    COLUMN_TEXT,
    COLUMN_JSON, /* Any value, nested ones included, as JSON. */
};

struct column_spec {
    const char *name; /* A column of a table, or a path as json_picker.h describes. */
    enum column_type type;
    int scale; /* For COLUMN_DECIMAL: the digits after the point, of 38 in all. */
};

struct column {
    struct column_spec spec;
    bool *nulls;
    union {
        void *slots;
        bool *booleans;
        int64_t *integers;
        int128 *decimals; /* Times 10^scale. */
        double *doubles;
        int64_t *times_ms;
        leat_bytes *texts; /* For COLUMN_JSON too. */
    };
};

struct column_batch {
    struct column *columns;
    size_t column_count;
    size_t row_count;
    struct timestamp_options times; /* How text and numbers become times. The caller may set it. */
    struct arena arena;             /* Text that could not be left where it was. */
    struct json_picker *picker;
    struct value *values;
};

/* The names must outlive the batch. */
struct column_batch *column_batch_new(const struct column_spec *specs, size_t count);
void column_batch_free(struct column_batch *batch);
void column_batch_clear(struct column_batch *batch);

static inline bool column_batch_is_full(const struct column_batch *batch)
{
    return batch->row_count == COLUMN_BATCH_ROWS;
}

/* Each adds a row to a batch that is not full. LEAT_CORRUPT if it is malformed or a value does not
 * fit its column; LEAT_INVALID if a time is ambiguous. Text that spells a number is taken for it.
 */

/* Decodes a record's value. Text is left in `json`, which must last until the batch is cleared. */
MUST_USE leat_status column_batch_add_json(struct column_batch *batch, leat_bytes json,
                                           leat_error *err);
/* Takes the fields of a row_reader that was given the columns' names. Text is copied. */
MUST_USE leat_status column_batch_add_fields(struct column_batch *batch, const struct value *fields,
                                             leat_error *err);

/* Appends one row as an object, in which each column's name, dots and all, is one name. */
void column_batch_write_json(const struct column_batch *batch, size_t row, struct buffer *out);
