/* The signed numbers inside a record: zigzag, then seven bits a byte, lowest first. */
#pragma once

#include "common/base/base.h"

enum {
    VARINT_MAX_BYTES = 10
};

static inline uint64_t zigzag_encode(int64_t value)
{
    return ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t zigzag_decode(uint64_t coded)
{
    return (int64_t)((coded >> 1) ^ -(coded & 1));
}

static inline size_t varint_size(int64_t value)
{
    return (size_t)(63 - __builtin_clzll(zigzag_encode(value) | 1)) / 7 + 1;
}

/* Returns the position after the number. */
static inline uint8_t *varint_put(uint8_t *at, int64_t value)
{
    uint64_t coded = zigzag_encode(value);
    for (; coded >= 0x80; coded >>= 7)
        *at++ = (uint8_t)(coded | 0x80);
    *at++ = (uint8_t)coded;
    return at;
}

/* Reads a number of `bits` bits and returns the position after it, or NULL if it is too wide or
 * runs into `end`. A NULL `at` is passed on, so that a chain of calls needs one check. */
static ALWAYS_INLINE const uint8_t *varint_take(const uint8_t *at, const uint8_t *end,
                                                unsigned bits, int64_t *value)
{
    if (__builtin_expect(at == NULL || at == end, 0))
        return NULL;
    uint64_t coded = *at++;
    if (coded >= 0x80) {
        if (__builtin_expect(at == end, 0))
            return NULL;
        uint64_t byte = *at++;
        coded = (coded & 0x7f) | (byte & 0x7f) << 7;
        for (unsigned shift = 14; __builtin_expect(byte >= 0x80, 0); shift += 7) {
            if (at == end)
                return NULL;
            byte = *at++;
            if (bits - shift < 7 && byte >> (bits - shift) != 0)
                return NULL;
            coded |= (byte & 0x7f) << shift;
        }
    }
    *value = zigzag_decode(coded);
    return at;
}
