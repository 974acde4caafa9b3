#include "common/wire/batch.h"

#include "common/base/crc32c.h"
#include "common/base/error.h"

/* Where each field of the header begins. */
enum {
    AT_BASE_OFFSET = 0,
    AT_LENGTH = 8,
    AT_LEADER_EPOCH = 12,
    AT_CRC = 17,
    AT_ATTRIBUTES = 21,
    AT_LAST_OFFSET_DELTA = 23,
    AT_BASE_TIME = 27,
    AT_MAX_TIME = 35,
    AT_PRODUCER_ID = 43,
    AT_PRODUCER_EPOCH = 51,
    AT_BASE_SEQUENCE = 53,
    AT_COUNT = 57,
};

/* The length of an empty message of format 0. Anything shorter is of no format at all. */
enum {
    OLDEST_FORMAT_MIN_LENGTH = 14
};

leat_status batch_read_header(leat_bytes bytes, struct batch_header *header, leat_error *err)
{
    if (bytes.size <= BATCH_MAGIC_AT)
        return LEAT_END;
    const uint8_t *batch = bytes.data;
    int32_t length = load_i32(batch + AT_LENGTH);
    if (batch[BATCH_MAGIC_AT] != BATCH_MAGIC && length >= OLDEST_FORMAT_MIN_LENGTH)
        return error_set(err, LEAT_UNSUPPORTED, "the batch is of format %d; only %d is supported",
                         batch[BATCH_MAGIC_AT], BATCH_MAGIC);
    if (length < BATCH_HEADER_BYTES - BATCH_LENGTH_END || length > INT32_MAX - BATCH_LENGTH_END)
        return error_set(err, LEAT_CORRUPT, "the batch claims an impossible length, %d", length);
    if (bytes.size < BATCH_HEADER_BYTES)
        return LEAT_END;

    *header = (struct batch_header){
        .base_offset = load_i64(batch + AT_BASE_OFFSET),
        .size = (size_t)length + BATCH_LENGTH_END,
        .leader_epoch = load_i32(batch + AT_LEADER_EPOCH),
        .crc = load_u32(batch + AT_CRC),
        .attributes = load_u16(batch + AT_ATTRIBUTES),
        .last_offset_delta = load_i32(batch + AT_LAST_OFFSET_DELTA),
        .base_time_ms = load_i64(batch + AT_BASE_TIME),
        .max_time_ms = load_i64(batch + AT_MAX_TIME),
        .producer_id = load_i64(batch + AT_PRODUCER_ID),
        .producer_epoch = load_i16(batch + AT_PRODUCER_EPOCH),
        .base_sequence = load_i32(batch + AT_BASE_SEQUENCE),
        .count = load_i32(batch + AT_COUNT),
    };
    return LEAT_OK;
}

static uint32_t batch_crc(const uint8_t *batch, size_t size)
{
    return crc32c(0, batch + BATCH_CRC_START, size - BATCH_CRC_START);
}

bool batch_crc_matches(const uint8_t *batch, const struct batch_header *header)
{
    return batch_crc(batch, header->size) == header->crc;
}

void batch_write_header(uint8_t *batch, struct batch_header *header)
{
    ASSERT(header->size >= BATCH_HEADER_BYTES && header->size <= INT32_MAX);
    batch_stamp(batch, header->base_offset, header->leader_epoch);
    store_u32(batch + AT_LENGTH, (uint32_t)(header->size - BATCH_LENGTH_END));
    batch[BATCH_MAGIC_AT] = BATCH_MAGIC;
    store_u16(batch + AT_ATTRIBUTES, header->attributes);
    store_i32(batch + AT_LAST_OFFSET_DELTA, header->last_offset_delta);
    store_i64(batch + AT_BASE_TIME, header->base_time_ms);
    store_i64(batch + AT_MAX_TIME, header->max_time_ms);
    store_i64(batch + AT_PRODUCER_ID, header->producer_id);
    store_i16(batch + AT_PRODUCER_EPOCH, header->producer_epoch);
    store_i32(batch + AT_BASE_SEQUENCE, header->base_sequence);
    store_i32(batch + AT_COUNT, header->count);
    header->crc = batch_crc(batch, header->size);
    store_u32(batch + AT_CRC, header->crc);
}

leat_status batch_records(const uint8_t *batch, const struct batch_header *header,
                          struct compressor *compressor, size_t max_bytes, struct buffer *scratch,
                          leat_bytes *records, leat_error *err)
{
    leat_bytes stored = bytes_of(batch + BATCH_HEADER_BYTES, header->size - BATCH_HEADER_BYTES);
    enum compression codec = batch_compression(header);
    if (codec == COMPRESSION_NONE && stored.size <= max_bytes) {
        *records = stored;
        return LEAT_OK;
    }
    scratch->size = 0;
    LEAT_TRY(compressor_unpack(compressor, codec, stored, max_bytes, scratch, err));
    *records = buffer_bytes(scratch);
    return LEAT_OK;
}

void batch_build(struct buffer *out, struct batch_header *header, leat_bytes records,
                 struct compressor *compressor, int level)
{
    size_t start = out->size;
    buffer_extend(out, BATCH_HEADER_BYTES);
    compressor_pack(compressor, batch_compression(header), level, records, out);
    header->size = out->size - start;
    batch_write_header(out->data + start, header);
}
