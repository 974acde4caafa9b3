/* A bounds-checked cursor over big-endian bytes. The first failure sticks and later reads give
 * zero, so a decoder checks `failed_field` once, before it uses what it read. */
#pragma once

#include "common/base/bytes.h"

struct reader {
    const uint8_t *next;
    size_t left;
    const char *failed_field;
};

static inline struct reader reader_of(leat_bytes bytes)
{
    return (struct reader){bytes.data == NULL ? (const uint8_t *)"" : bytes.data, bytes.size, NULL};
}

static inline void reader_fail(struct reader *in, const char *field)
{
    if (in->failed_field == NULL)
        in->failed_field = field;
    in->left = 0;
}

/* NULL after a failure. */
static inline const uint8_t *reader_take(struct reader *in, size_t size, const char *field)
{
    if (size > in->left || in->failed_field != NULL) {
        reader_fail(in, field);
        return NULL;
    }
    in->next += size;
    in->left -= size;
    return in->next - size;
}

static inline leat_bytes reader_bytes(struct reader *in, size_t size, const char *field)
{
    const uint8_t *at = reader_take(in, size, field);
    return bytes_of(at, at == NULL ? 0 : size);
}

static inline uint8_t reader_u8(struct reader *in, const char *field)
{
    const uint8_t *at = reader_take(in, 1, field);
    return at == NULL ? 0 : *at;
}

/* reader_u16, reader_i16, and the same for 32 and 64 bits. */
#define DEFINE_READER_GET(bits)                                                       \
    static inline uint##bits##_t reader_u##bits(struct reader *in, const char *field) \
    {                                                                                 \
        const uint8_t *at = reader_take(in, (bits) / 8, field);                       \
        return at == NULL ? 0 : load_u##bits(at);                                     \
    }                                                                                 \
    static inline int##bits##_t reader_i##bits(struct reader *in, const char *field)  \
    {                                                                                 \
        return (int##bits##_t)reader_u##bits(in, field);                              \
    }
DEFINE_READER_GET(16)
DEFINE_READER_GET(32)
DEFINE_READER_GET(64)

uint32_t reader_long_uvarint(struct reader *in, const char *field);

/* The protocol's unsigned varint, of at most 32 bits. */
static inline uint32_t reader_uvarint(struct reader *in, const char *field)
{
    return in->left > 0 && *in->next < 0x80 ? reader_u8(in, field) : reader_long_uvarint(in, field);
}
