#include "broker/peer/frame.h"

#include "common/base/crc32c.h"
#include "common/base/error.h"

enum {
    SIZE_BYTES = 4,
    CHECKSUM_BYTES = 4,
    TYPE_AT = SIZE_BYTES + CHECKSUM_BYTES,
};

size_t peer_frame_begin(struct buffer *out, enum peer_type type)
{
    size_t start = out->size;
    store_u16(buffer_extend(out, PEER_FRAME_HEADER_BYTES) + TYPE_AT, (uint16_t)type);
    return start;
}

void peer_frame_end(struct buffer *out, size_t start)
{
    uint8_t *frame = out->data + start;
    size_t size = out->size - start;
    ASSERT(size <= INT32_MAX);
    store_u32(frame, (uint32_t)(size - SIZE_BYTES));
    store_u32(frame + SIZE_BYTES, crc32c(0, frame + TYPE_AT, size - TYPE_AT));
}

void peer_frame_extend(uint8_t *frame, size_t size, uint32_t crc)
{
    ASSERT(size <= INT32_MAX - load_u32(frame));
    store_u32(frame, load_u32(frame) + (uint32_t)size);
    store_u32(frame + SIZE_BYTES, crc32c_join(load_u32(frame + SIZE_BYTES), crc, size));
}

leat_status peer_frame_open(leat_bytes frame, enum peer_type *type, leat_bytes *body,
                            leat_error *err)
{
    const size_t header_bytes = PEER_FRAME_HEADER_BYTES - SIZE_BYTES;
    if (frame.size < header_bytes)
        return error_set(err, LEAT_CORRUPT, "a damaged frame: %zu bytes are too few for a header",
                         frame.size);
    const uint8_t *checked = frame.data + CHECKSUM_BYTES;
    if (load_u32(frame.data) != crc32c(0, checked, frame.size - CHECKSUM_BYTES))
        return error_set(err, LEAT_CORRUPT, "a damaged frame: its %zu bytes fail their checksum",
                         frame.size);
    uint16_t number = load_u16(checked);
    if (number == 0 || number >= PEER_TYPE_LIMIT)
        return error_set(err, LEAT_CORRUPT, "a frame of unknown type %u", (unsigned)number);
    *type = (enum peer_type)number;
    *body = bytes_of(frame.data + header_bytes, frame.size - header_bytes);
    return LEAT_OK;
}
