/* The records inside a batch; batch.h has the layout. Reading allocates nothing. */
#pragma once

#include "common/wire/batch.h"
#include "common/wire/varint.h"

struct record {
    int64_t time_delta_ms;
    int32_t offset_delta;
    int32_t header_count;
    leat_bytes key;
    leat_bytes value;
    leat_bytes headers; /* Encoded, without their count. */
};

/* Whether `headers` is exactly `count` well-formed headers. */
bool record_headers_are_valid(leat_bytes headers, int64_t count);

/* Takes a length and that many bytes. `at` and the result are as for varint_take(). */
static ALWAYS_INLINE const uint8_t *record_take_bytes(const uint8_t *at, const uint8_t *end,
                                                      leat_bytes *bytes)
{
    int64_t length = 0;
    at = varint_take(at, end, 32, &length);
    if (at == NULL || (uint64_t)length > (uint64_t)(end - at)) {
        *bytes = bytes_of(NULL, 0);
        return length == -1 ? at : NULL;
    }
    *bytes = bytes_of(at, (size_t)length);
    return at + length;
}

/* Takes one record off the front of `records`. False if it is malformed in any part, its headers
 * included, or if its length disagrees with its contents. It is inline because the broker and the
 * consumer run it for every record, and each needs only some of the fields. */
MUST_USE static ALWAYS_INLINE bool record_read(leat_bytes *records, struct record *record)
{
    leat_bytes body = {0};
    if (records->size > 0)
        record_take_bytes(records->data, records->data + records->size, &body);
    if (body.size == 0)
        return false;

    const uint8_t *at = body.data + 1, *end = body.data + body.size;
    int64_t offset_delta = 0, header_count = 0;
    at = varint_take(at, end, 64, &record->time_delta_ms);
    at = varint_take(at, end, 32, &offset_delta);
    at = record_take_bytes(at, end, &record->key);
    at = record_take_bytes(at, end, &record->value);
    at = varint_take(at, end, 32, &header_count);
    if (at == NULL)
        return false;

    record->offset_delta = (int32_t)offset_delta;
    record->header_count = (int32_t)header_count;
    record->headers = bytes_of(at, (size_t)(end - at));
    if ((header_count != 0 || at != end) &&
        !record_headers_are_valid(record->headers, header_count))
        return false;
    *records = bytes_of(end, records->size - (size_t)(end - records->data));
    return true;
}

/* Takes one header off the front of a record's `headers`. False at their end. */
MUST_USE bool record_read_header(leat_bytes *headers, leat_bytes *key, leat_bytes *value);

/* The bytes that record_write() would add. */
size_t record_size(const struct record *record);
void record_write(struct buffer *out, const struct record *record);
/* A header's key cannot be null, so a null one is written as empty. */
void record_write_header(struct buffer *headers, leat_bytes key, leat_bytes value);

/* The time that a reader gives the record. */
static inline int64_t record_time_ms(const struct batch_header *header, const struct record *record)
{
    if (header->attributes & BATCH_APPEND_TIME)
        return header->max_time_ms;
    return (int64_t)((uint64_t)header->base_time_ms + (uint64_t)record->time_delta_ms);
}
