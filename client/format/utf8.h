/* Single characters in UTF-8. */
#pragma once

#include "common/base/buffer.h"

#define UTF8_REPLACEMENT 0xfffdU

/* The size of the character at `at`, which is before `end`; 0 if the bytes there are not one.
 * Overlong forms, surrogates and values past U+10FFFF are not. */
size_t utf8_read(const uint8_t *at, const uint8_t *end, uint32_t *character);
/* Writes at most four bytes, and returns their end. */
uint8_t *utf8_write(uint8_t *at, uint32_t character);
void utf8_put(struct buffer *out, uint32_t character);

static inline bool is_high_surrogate(uint32_t unit)
{
    return (unit & ~0x3ffU) == 0xd800;
}

static inline bool is_low_surrogate(uint32_t unit)
{
    return (unit & ~0x3ffU) == 0xdc00;
}

static inline uint32_t surrogates_join(uint32_t high, uint32_t low)
{
    return 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff);
}
