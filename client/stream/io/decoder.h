/* Turns a source's records into rows, and stamps them. It emits by itself when it is full. */
#pragma once

#include "client/stream/io/source.h"

struct decoder *decoder_new(struct source *source);
void decoder_free(struct decoder *decoder);

/* At most ROWS_MAX. Their bytes are borrowed until decoder_emit(). */
void decoder_add_records(struct decoder *decoder, struct split *split, const leat_record *records,
                         size_t count);
void decoder_add_lines(struct decoder *decoder, struct split *split, const leat_bytes *lines,
                       size_t count, int64_t first_line);
void decoder_add_fields(struct decoder *decoder, struct split *split, const leat_record *record,
                        const struct value *fields);
void decoder_add_values(struct decoder *decoder, struct split *split, const leat_record *record,
                        const leat_value *values, size_t count);
void decoder_reject(struct decoder *decoder, const struct split *split, const leat_record *record,
                    const char *cause);
void decoder_emit(struct decoder *decoder);
