/* Borrowed bytes, and big-endian numbers at a known place. */
#pragma once

#include "common/base/base.h"

/* For printf("%.*s", BYTES_ARG(name)). */
#define BYTES_ARG(bytes) (int)(bytes).size, (bytes).data == NULL ? "" : (const char *)(bytes).data

static inline leat_bytes bytes_of(const void *data, size_t size)
{
    return (leat_bytes){data, size};
}

/* Null equals empty here. */
static inline bool bytes_equal(leat_bytes a, leat_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_is(leat_bytes bytes, const char *text)
{
    return bytes_equal(bytes, leat_str(text));
}

int bytes_compare(leat_bytes a, leat_bytes b);
/* A copy on the heap, with a NUL after it. Null stays null. Release with bytes_free(). */
leat_bytes bytes_copy(leat_bytes bytes);
void bytes_free(leat_bytes bytes);

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define BIG_ENDIAN_OF(bits, value) __builtin_bswap##bits(value)
#else
#define BIG_ENDIAN_OF(bits, value) (value)
#endif

/* load_u16, load_i16, store_u16, store_i16, and the same for 32 and 64 bits. */
#define DEFINE_LOAD_AND_STORE(bits)                                     \
    static inline uint##bits##_t load_u##bits(const uint8_t *at)        \
    {                                                                   \
        uint##bits##_t value;                                           \
        memcpy(&value, at, sizeof value);                               \
        return BIG_ENDIAN_OF(bits, value);                              \
    }                                                                   \
    static inline int##bits##_t load_i##bits(const uint8_t *at)         \
    {                                                                   \
        return (int##bits##_t)load_u##bits(at);                         \
    }                                                                   \
    static inline void store_u##bits(uint8_t *at, uint##bits##_t value) \
    {                                                                   \
        value = BIG_ENDIAN_OF(bits, value);                             \
        memcpy(at, &value, sizeof value);                               \
    }                                                                   \
    static inline void store_i##bits(uint8_t *at, int##bits##_t value)  \
    {                                                                   \
        store_u##bits(at, (uint##bits##_t)value);                       \
    }
DEFINE_LOAD_AND_STORE(16)
DEFINE_LOAD_AND_STORE(32)
DEFINE_LOAD_AND_STORE(64)
