/* Rows as bytes, for keys, state and shuffles. The layout is part of the stored format.
 *
 *   null                   00
 *   boolean                01, then 00 or 01
 *   integer, timestamp     01, then 8 bytes, little-endian
 *   double                 01, then its 8 bytes, little-endian
 *   decimal                01, then 16 bytes, little-endian
 *   text, binary, JSON     its size plus 1 as a varint, then its bytes
 *   stamp                  time, mark, weight: 8 bytes each; partition, input: 4; offset: 8
 *
 * No encoding is the start of another of the same types, so more may be appended to a key. */
#pragma once

#include "client/stream/data/builder.h"
#include "common/base/reader.h"

#define STAMP_BYTES 40

void encode_cell(struct buffer *out, const struct column *column, size_t row);
/* `value` is null, or of its column's type. */
void encode_value(struct buffer *out, const leat_value *value);
/* Every cell, without the stamp. */
void encode_row(struct buffer *out, const struct rows *rows, size_t row);
void encode_stamp(struct buffer *out, const struct stamp *stamp);

/* As above, but equal values have equal bytes: there is one zero and one NaN. */
void encode_key_value(struct buffer *out, const leat_value *value);
void encode_key(struct buffer *out, const struct rows *rows, size_t row, struct column_list key);
/* Replaces `out` with the keys of all the rows, and gives where each ends. */
void encode_keys(struct buffer *out, const struct rows *rows, struct column_list key, size_t *ends);

/* Text is borrowed from `in`. */
leat_value decode_value(struct reader *in, const struct column_spec *spec);
/* Into `count` columns from `first_column` on. Text is copied. */
void decode_cells(struct reader *in, struct builder *builder, size_t row, size_t first_column,
                  size_t count);
struct stamp decode_stamp(struct reader *in);
