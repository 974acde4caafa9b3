/* The records inside a batch; batch.h has the layout. Reading allocates nothing. */
#pragma once

#include "common/wire/batch.h"

struct record {
    int64_t time_delta_ms;
    int32_t offset_delta;
    int32_t header_count;
    leat_bytes key;
    leat_bytes value;
    leat_bytes headers; /* Encoded, without their count. */
};

/* Takes one record off the front of `records`. False if it is malformed in any part, its headers
 * included, or if its length disagrees with its contents. */
MUST_USE bool record_read(leat_bytes *records, struct record *record);
/* Takes one header off the front of a record's `headers`. False at their end. */
MUST_USE bool record_read_header(leat_bytes *headers, leat_bytes *key, leat_bytes *value);

/* The bytes that record_write() would add. */
size_t record_size(const struct record *record);
void record_write(struct buffer *out, const struct record *record);
void record_write_header(struct buffer *headers, leat_bytes key, leat_bytes value);

/* The time that a reader gives the record. */
static inline int64_t record_time_ms(const struct batch_header *header, const struct record *record)
{
    if (header->attributes & BATCH_APPEND_TIME)
        return header->max_time_ms;
    return (int64_t)((uint64_t)header->base_time_ms + (uint64_t)record->time_delta_ms);
}
