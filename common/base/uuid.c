/* 128 bits as 22 base64 digits, the last of which has four spare bits. */
#include "common/base/uuid.h"

#define DIGITS 22

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

struct uuid_text uuid_format(struct uuid id)
{
    uint8_t padded[sizeof id.bytes + 1] = {0};
    memcpy(padded, id.bytes, sizeof id.bytes);
    struct uuid_text out = {{0}};
    for (size_t digit = 0; digit < DIGITS; digit++) {
        size_t bit = digit * 6;
        out.text[digit] = alphabet[load_u16(padded + bit / 8) >> (10 - bit % 8) & 63];
    }
    return out;
}

bool uuid_parse(leat_bytes text, struct uuid *id)
{
    if (text.size != DIGITS)
        return false;
    uint8_t padded[sizeof id->bytes + 1] = {0};
    for (size_t digit = 0; digit < DIGITS; digit++) {
        const char *found = memchr(alphabet, text.data[digit], sizeof alphabet - 1);
        if (found == NULL)
            return false;
        size_t bit = digit * 6;
        uint8_t *at = padded + bit / 8;
        store_u16(at, (uint16_t)(load_u16(at) | (found - alphabet) << (10 - bit % 8)));
    }
    /* Spare bits would let two spellings name one id. */
    if (padded[sizeof id->bytes] != 0)
        return false;
    memcpy(id->bytes, padded, sizeof id->bytes);
    return true;
}

struct uuid uuid_from_random(uint64_t high, uint64_t low)
{
    struct uuid id;
    store_u64(id.bytes, high);
    store_u64(id.bytes + 8, low);
    id.bytes[6] = (uint8_t)((id.bytes[6] & 0x0f) | 0x40);
    id.bytes[8] = (uint8_t)((id.bytes[8] & 0x3f) | 0x80);
    /* A command would take it for a flag. */
    if (alphabet[id.bytes[0] >> 2] == '-')
        id.bytes[0] &= 0x7f;
    return id;
}
