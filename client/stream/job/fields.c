#include "client/stream/job/fields.h"

#include "common/base/error.h"

void put_bytes(struct buffer *out, leat_bytes bytes)
{
    buffer_uvarint(out, bytes.size);
    buffer_put(out, bytes.data, bytes.size);
}

uint64_t take_number(struct reader *in, const char *field)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = reader_u8(in, field);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return in->failed_field == NULL ? value : 0;
    }
    reader_fail(in, field);
    return 0;
}

int64_t take_signed(struct reader *in, const char *field)
{
    uint64_t zigzag = take_number(in, field);
    return (int64_t)(zigzag >> 1 ^ (zigzag & 1 ? UINT64_MAX : 0));
}

uint32_t take_up_to(struct reader *in, uint32_t most, const char *field)
{
    uint64_t value = take_number(in, field);
    if (value <= most)
        return (uint32_t)value;
    reader_fail(in, field);
    return 0;
}

size_t take_count(struct reader *in, const char *field)
{
    uint64_t count = take_number(in, field);
    if (count <= in->left)
        return count;
    reader_fail(in, field);
    return 0;
}

leat_bytes take_bytes(struct reader *in, const char *field)
{
    return reader_bytes(in, take_count(in, field), field);
}

const char *take_text(struct reader *in, struct arena *arena, const char *field)
{
    leat_bytes text = take_bytes(in, field);
    return text.size == 0 ? "" : (const char *)arena_copy(arena, text).data;
}

leat_status take_version(struct reader *in, const char *what, leat_error *err)
{
    uint8_t version = reader_u8(in, "version");
    if (version == 0)
        return error_set(err, LEAT_CORRUPT, "%s is damaged, at its version", what);
    if (version > JOB_FORMAT_VERSION)
        return error_set(err, LEAT_UNSUPPORTED,
                         "%s has format %d, which this libleat lacks; upgrade the library", what,
                         version);
    return LEAT_OK;
}

leat_status take_end(const struct reader *in, const char *what, leat_error *err)
{
    if (in->failed_field == NULL && in->left == 0)
        return LEAT_OK;
    return error_set(err, LEAT_CORRUPT, "%s is damaged, at its %s", what,
                     in->failed_field == NULL ? "end" : in->failed_field);
}
