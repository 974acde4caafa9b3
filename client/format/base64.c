#include "client/format/base64.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_write(struct buffer *out, leat_bytes bytes)
{
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t size = MIN(bytes.size - at, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < size; i++)
            bits |= (uint32_t)bytes.data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            buffer_u8(out, i <= size ? (uint8_t)digits[bits >> (18 - 6 * i) & 63] : '=');
    }
}

bool base64_read(leat_bytes text, struct arena *arena, leat_bytes *bytes)
{
    for (int pads = 0; pads < 2 && text.size > 0 && text.data[text.size - 1] == '='; pads++)
        text.size--;
    uint8_t *out = arena_alloc(arena, text.size);
    size_t size = 0;
    uint32_t bits = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(digits, text.data[i], sizeof digits - 1);
        if (digit == NULL)
            return false;
        bits = bits << 6 | (uint32_t)(digit - digits);
        if (i % 4 != 0)
            out[size++] = (uint8_t)(bits >> (6 - 2 * (i % 4)));
    }
    *bytes = bytes_of(out, size);
    return text.size % 4 != 1;
}
