/* One column of a table: the type that its first rows suggest, and the value of each cell.
 *   C1  A cell that is not plainly of the column's type stays text, so typing loses nothing.
 *   C2  A number keeps its digits, and a time in ISO 8601 its spelling.
 *   C3  A cell that reads two ways is an error, unless a flag or other cells have settled which. */
#pragma once

#include "client/format/cell.h"
#include "client/format/read_options.h"
#include "client/format/value.h"

enum csv_type {
    CSV_UNDECIDED, /* No value yet: the first one decides. */
    CSV_TEXT,
    CSV_BOOLEAN,
    CSV_NUMBER,
    CSV_TIME,
};

struct csv_column {
    leat_bytes name;
    leat_bytes json_name; /* Quoted, and with the colon. */
    bool is_unnamed;
    enum csv_type type;
    size_t votes[CELL_KINDS];
    unsigned marks;  /* The readings of numbers that are known to be in use. */
    unsigned orders; /* The same for dates. */
    bool told_of_text;
    bool told_of_null;
};

/* What the columns of a table share. */
struct csv_context {
    const struct read_options *options;
    char delimiter;
    uint64_t line;
    struct arena *arena;
    struct buffer scratch;
};

/* Call with each cell of the sample, and then csv_columns_decide(). */
void csv_column_observe(struct csv_column *column, const struct csv_context *context,
                        leat_bytes cell);
void csv_columns_decide(struct csv_column *columns, size_t count,
                        const struct csv_context *context);

/* LEAT_INVALID if the cell is ambiguous. */
MUST_USE leat_status csv_column_read(struct csv_column *column, struct csv_context *context,
                                     leat_bytes cell, struct value *value, leat_error *err);
