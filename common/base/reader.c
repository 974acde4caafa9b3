/* The one read that is too long to inline. */
#include "common/base/reader.h"

uint32_t reader_long_uvarint(struct reader *in, const char *field)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift <= 28; shift += 7) {
        const uint8_t *byte = reader_take(in, 1, field);
        if (byte == NULL || (shift == 28 && *byte > 0x0f))
            break;
        value |= (uint32_t)(*byte & 0x7f) << shift;
        if (*byte < 0x80)
            return value;
    }
    reader_fail(in, field);
    return 0;
}
