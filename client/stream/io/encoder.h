/* What all sinks share: the kind of each change, and rows as JSON, CSV or raw text. */
#pragma once

#include "client/stream/plan/plan.h"

struct encoder {
    leat_format format; /* Settled. */
    struct schema schema;
    struct column_list value;
    struct column_list key;
    const leat_bytes *labels; /* For each column, "name": as JSON spells it. */
    bool shows_change;        /* In a first column. */
    bool guards_csv;
    bool changelog; /* This and the next are as the user asked. */
    bool has_own_key;
};

/* Reads the user's options for a sink on `input`. With `as_lines` the rows are for a file or a
 * terminal, where a result that is updated shows its changes. False after refusing. */
MUST_USE bool encoder_plan(struct vertex *vertex, const leat_stream *input,
                           const leat_sink *options, leat_format usual_format, bool as_lines,
                           struct encoder *encoder);

/* Each appends, with no line end. False if the result is null: a raw null, or no key. */
bool encoder_write_value(const struct encoder *encoder, const struct rows *rows, size_t row,
                         leat_row_change change, struct buffer *out);
bool encoder_write_key(const struct encoder *encoder, const struct rows *rows, size_t row,
                       struct buffer *out);
/* False for a format that has none. */
bool encoder_write_header(const struct encoder *encoder, struct buffer *out);

/* A row that is taken back is half of an update if the next row replaces it: it has the same origin
 * and, in `identity` if that is not NULL, the same values. A sink repeats a row by its weight. */
leat_row_change change_of(const struct rows *rows, size_t row, const struct column_list *identity);

static inline const struct column_list *identity_of(const leat_stream *input)
{
    return input->identified ? &input->identity : NULL;
}

/* "+I", "-U", "+U" or "-D". */
const char *change_name(leat_row_change change);
