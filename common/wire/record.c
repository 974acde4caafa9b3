#include "common/wire/record.h"

bool record_read_header(leat_bytes *headers, leat_bytes *key, leat_bytes *value)
{
    if (headers->size == 0)
        return false;
    const uint8_t *end = headers->data + headers->size;
    const uint8_t *at = record_take_bytes(headers->data, end, key);
    at = record_take_bytes(at, end, value);
    if (at == NULL || key->data == NULL)
        return false;
    *headers = bytes_of(at, (size_t)(end - at));
    return true;
}

bool record_headers_are_valid(leat_bytes headers, int64_t count)
{
    leat_bytes key, value;
    while (count > 0 && record_read_header(&headers, &key, &value))
        count--;
    return count == 0 && headers.size == 0;
}

static inline size_t bytes_size(leat_bytes bytes)
{
    return bytes.data == NULL ? 1 : varint_size((int64_t)bytes.size) + bytes.size;
}

static inline uint8_t *put_bytes(uint8_t *at, leat_bytes bytes)
{
    if (bytes.data == NULL)
        return varint_put(at, -1);
    at = varint_put(at, (int64_t)bytes.size);
    memcpy(at, bytes.data, bytes.size);
    return at + bytes.size;
}

/* What the record's own length field counts. */
static inline size_t body_size(const struct record *record)
{
    return 1 + varint_size(record->time_delta_ms) + varint_size(record->offset_delta) +
           bytes_size(record->key) + bytes_size(record->value) + varint_size(record->header_count) +
           record->headers.size;
}

size_t record_size(const struct record *record)
{
    size_t body = body_size(record);
    return varint_size((int64_t)body) + body;
}

void record_write(struct buffer *out, const struct record *record)
{
    size_t body = body_size(record);
    uint8_t *at = buffer_extend(out, varint_size((int64_t)body) + body);
    at = varint_put(at, (int64_t)body);
    *at++ = 0;
    at = varint_put(at, record->time_delta_ms);
    at = varint_put(at, record->offset_delta);
    at = put_bytes(at, record->key);
    at = put_bytes(at, record->value);
    at = varint_put(at, record->header_count);
    if (record->headers.size > 0)
        memcpy(at, record->headers.data, record->headers.size);
}

void record_write_header(struct buffer *headers, leat_bytes key, leat_bytes value)
{
    if (key.data == NULL)
        key = leat_str("");
    uint8_t *at = buffer_extend(headers, bytes_size(key) + bytes_size(value));
    put_bytes(put_bytes(at, key), value);
}
