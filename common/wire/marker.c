#include "common/wire/marker.h"

#include "common/base/reader.h"
#include "common/wire/record.h"

enum {
    TYPE_ABORT = 0,
    TYPE_COMMIT = 1
};

struct batch_header marker_build(const struct marker *marker, int64_t now_ms, struct buffer *out)
{
    uint8_t key[4] = {[3] = marker->commit ? TYPE_COMMIT : TYPE_ABORT}, value[6] = {0};
    store_i32(value + 2, marker->coordinator_epoch);
    struct buffer encoded = {0};
    record_write(&encoded, &(struct record){.key = bytes_of(key, sizeof key),
                                            .value = bytes_of(value, sizeof value)});
    struct batch_header header = {.attributes = BATCH_TRANSACTIONAL | BATCH_CONTROL,
                                  .base_time_ms = now_ms,
                                  .max_time_ms = now_ms,
                                  .producer_id = marker->producer_id,
                                  .producer_epoch = marker->producer_epoch,
                                  .base_sequence = -1,
                                  .count = 1};
    struct compressor unused = {0};
    batch_build(out, &header, buffer_bytes(&encoded), &unused, COMPRESSION_DEFAULT_LEVEL);
    buffer_free(&encoded);
    return header;
}

bool marker_read(const uint8_t *batch, const struct batch_header *header, struct marker *marker)
{
    if (!(header->attributes & BATCH_CONTROL) || batch_compression(header) != COMPRESSION_NONE)
        return false;
    leat_bytes records = bytes_of(batch + BATCH_HEADER_BYTES, header->size - BATCH_HEADER_BYTES);
    struct record record;
    if (!record_read(&records, &record))
        return false;
    /* Later versions only add fields. */
    struct reader key = reader_of(record.key), value = reader_of(record.value);
    reader_i16(&key, "version");
    int16_t type = reader_i16(&key, "type");
    reader_i16(&value, "version");
    *marker = (struct marker){header->producer_id, header->producer_epoch,
                              reader_i32(&value, "coordinator epoch"), type == TYPE_COMMIT};
    return key.failed_field == NULL && value.failed_field == NULL &&
           (type == TYPE_ABORT || type == TYPE_COMMIT);
}
