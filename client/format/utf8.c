#include "client/format/utf8.h"

size_t utf8_read(const uint8_t *at, const uint8_t *end, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*at < 0x80) {
        *character = *at;
        return 1;
    }
    size_t size = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    if (*at < 0xc2 || *at > 0xf4 || (size_t)(end - at) < size)
        return 0;
    uint32_t value = *at & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (at[i] & 0x3fU);
    }
    if (value < smallest[size] || value > 0x10ffff || is_high_surrogate(value) ||
        is_low_surrogate(value))
        return 0;
    *character = value;
    return size;
}

uint8_t *utf8_write(uint8_t *at, uint32_t character)
{
    if (character < 0x80) {
        *at = (uint8_t)character;
        return at + 1;
    }
    size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        at[i] = (uint8_t)(0x80 | (character & 0x3f));
    at[0] = (uint8_t)(0xff00U >> size | character);
    return at + size;
}

void utf8_put(struct buffer *out, uint32_t character)
{
    uint8_t *at = buffer_reserve(out, 4);
    out->size += (size_t)(utf8_write(at, character) - at);
}
