/* The record batch, format 2: what a producer sends, the disk holds and a consumer gets.
 *
 *     0 base offset (8)        21 attributes (2)           51 producer epoch (2)
 *     8 length after it (4)    23 last offset delta (4)    53 base sequence (4)
 *    12 leader epoch (4)       27 base time (8)            57 count (4)
 *    16 magic (1)              35 max time (8)             61 the records, which alone
 *    17 CRC-32C from 21 (4)    43 producer id (8)             may be compressed
 *
 * A record, in zigzag varints: length, one unused byte, time delta, offset delta, key, value,
 * header count, then each header's key and value. A length of -1 is null. */
#pragma once

#include "common/base/buffer.h"
#include "common/wire/compression.h"

enum {
    BATCH_HEADER_BYTES = 61,
    BATCH_LENGTH_END = 12, /* The length counts the bytes from here on. */
    BATCH_MAGIC_AT = 16,
    BATCH_CRC_START = 21,
    BATCH_MAGIC = 2,
};

enum batch_attribute {
    BATCH_COMPRESSION_MASK = 7,
    BATCH_APPEND_TIME = 8,
    BATCH_TRANSACTIONAL = 16,
    BATCH_CONTROL = 32,
    BATCH_DELETE_HORIZON = 64, /* The base time is when the batch's tombstones may go. */
};

struct batch_header {
    int64_t base_offset;
    size_t size; /* Of the whole batch. */
    int32_t leader_epoch;
    uint32_t crc;
    uint16_t attributes;
    int32_t last_offset_delta;
    int64_t base_time_ms;
    int64_t max_time_ms;
    int64_t producer_id;
    int16_t producer_epoch;
    int32_t base_sequence;
    int32_t count;
};

/* Reads the header at the start of `bytes`. The batch may run on past their end: compare `size`.
 * LEAT_END (no message) with too few bytes to tell, LEAT_UNSUPPORTED for another magic, and
 * LEAT_CORRUPT for an impossible length. */
MUST_USE leat_status batch_read_header(leat_bytes bytes, struct batch_header *header,
                                       leat_error *err);
/* `batch` holds header->size bytes. */
bool batch_crc_matches(const uint8_t *batch, const struct batch_header *header);
/* Writes every field over the start of `batch`, and sets the CRC there and in `header`. */
void batch_write_header(uint8_t *batch, struct batch_header *header);

/* These two fields lie outside the CRC. */
static inline void batch_stamp(uint8_t *batch, int64_t base_offset, int32_t leader_epoch)
{
    store_i64(batch, base_offset);
    store_i32(batch + BATCH_LENGTH_END, leader_epoch);
}

/* Wraps rather than overflows, for headers that are not yet trusted. */
static inline int64_t batch_next_offset(const struct batch_header *header)
{
    return (int64_t)((uint64_t)header->base_offset + (uint64_t)header->last_offset_delta + 1);
}

static inline enum compression batch_compression(const struct batch_header *header)
{
    return (enum compression)(header->attributes & BATCH_COMPRESSION_MASK);
}

/* The batch's records, uncompressed: a part of `batch`, or else the contents of `scratch`, which is
 * emptied first. LEAT_FULL if they would pass `max_bytes`. */
MUST_USE leat_status batch_records(const uint8_t *batch, const struct batch_header *header,
                                   struct compressor *compressor, size_t max_bytes,
                                   struct buffer *scratch, leat_bytes *records, leat_error *err);
/* Appends a whole batch of the encoded `records`, compressed as header->attributes says, and sets
 * header->size and header->crc. The other fields are the caller's. */
void batch_build(struct buffer *out, struct batch_header *header, leat_bytes records,
                 struct compressor *compressor, int level);
