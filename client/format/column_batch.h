/* Decodes rows into typed columns, for operators that run one tight loop per column.
 *   B1  A row is added whole or not at all.
 *   B2  No value is rounded or cut to fit: that is an error. Only LEAT_DOUBLE is inexact, and
 *       only LEAT_TIMESTAMP drops digits, those below a millisecond.
 *   B3  A missing field is null, and a null's slot holds zero, so a loop may compute on it. */
#pragma once

#include "client/format/column.h"
#include "client/format/timestamp.h"
#include "client/format/value.h"

struct column_batch {
    struct column *columns;
    size_t column_count;
    size_t row_count;
    struct timestamp_options times; /* How text and numbers become times. The caller may set it. */
    struct arena arena;             /* Text that could not be left where it was. */
    struct json_picker *picker;
    struct stencils *stencils;
    struct value *values;
};

/* Each name is a column of a table, or a path as json_picker.h describes. They are borrowed. */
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

/* Converts one value, into a column that need not be the batch's. */
MUST_USE leat_status column_batch_store(struct column_batch *batch, struct column *column,
                                        size_t row, const struct value *value, bool must_copy,
                                        leat_error *err);

/* The fast way: adds some of the first records, as long as they are spelt like ones that
 * column_batch_add_json() has had. Returns how many; if none, give the first to that. */
size_t column_batch_add_usual(struct column_batch *batch, const leat_bytes *records, size_t count);
