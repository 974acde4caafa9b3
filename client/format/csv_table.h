/* A table whose layout is known: turns each row into a JSON object and the values of chosen
 * columns. An ambiguity anywhere in the sample is reported before the first row is given. */
#pragma once

#include "client/format/csv_layout.h"
#include "client/format/encoding.h"
#include "client/format/value.h"

struct csv_table;

/* Names and types the columns from the sample. On failure `*line` is the line at fault. */
MUST_USE leat_status csv_table_open(const struct csv_layout *layout, leat_bytes sample,
                                    bool is_whole, const struct read_options *options,
                                    struct text_decoder *decoder, struct csv_table **table,
                                    uint64_t *line, leat_error *err);
void csv_table_free(struct csv_table *table);
const char *csv_table_header(const struct csv_table *table);

enum csv_outcome {
    CSV_ROW,
    CSV_NOT_DATA,  /* Blank, the header again, or left out by an option. */
    CSV_BAD_QUOTE, /* Where the row ends is in doubt. */
    CSV_BAD_ROW,
    CSV_AMBIGUOUS,
};

/* `row` is UTF-8. Appends the object to `json`, and fills in a value for each of options->fields.
 */
MUST_USE enum csv_outcome csv_table_read(struct csv_table *table, leat_bytes row, uint64_t line,
                                         struct arena *arena, struct buffer *json,
                                         struct value *fields, leat_error *err);
