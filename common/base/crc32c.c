/* CRC-32C three ways: ISA-L for long runs, the SSE4.2 instruction, and tables. */
#include "common/base/crc32c.h"

#ifdef HAVE_ISAL
#include <isa-l/crc.h>
#endif

/* A CRC is linear, so each table follows from its entries for the eight single bits. */
#define SPAN_2(sum, a) (sum), (sum) ^ (a)
#define SPAN_4(sum, a, b) SPAN_2(sum, a), SPAN_2((sum) ^ (b), a)
#define SPAN_16(sum, a, b, c, d)                                             \
    SPAN_4(sum, a, b), SPAN_4((sum) ^ (c), a, b), SPAN_4((sum) ^ (d), a, b), \
        SPAN_4((sum) ^ (c) ^ (d), a, b)
#define SPAN_64(sum, e, f, ...)                                   \
    SPAN_16(sum, __VA_ARGS__), SPAN_16((sum) ^ (e), __VA_ARGS__), \
        SPAN_16((sum) ^ (f), __VA_ARGS__), SPAN_16((sum) ^ (e) ^ (f), __VA_ARGS__)
#define ROW(a, b, c, d, e, f, g, h)                                                            \
    SPAN_64(0U, e, f, a, b, c, d), SPAN_64(g, e, f, a, b, c, d), SPAN_64(h, e, f, a, b, c, d), \
        SPAN_64((g) ^ (h), e, f, a, b, c, d)

/* remainders[n][byte] is for that byte followed by n zero bytes. */
static const uint32_t remainders[8][256] = {
    {ROW(0xf26b8303, 0xe13b70f7, 0xc79a971f, 0x8ad958cf, 0x105ec76f, 0x20bd8ede, 0x417b1dbc,
         0x82f63b78)},
    {ROW(0x13a29877, 0x274530ee, 0x4e8a61dc, 0x9d14c3b8, 0x3fc5f181, 0x7f8be302, 0xff17c604,
         0xfbc3faf9)},
    {ROW(0xa541927e, 0x4f6f520d, 0x9edea41a, 0x38513ec5, 0x70a27d8a, 0xe144fb14, 0xc76580d9,
         0x8b277743)},
    {ROW(0xdd45aab8, 0xbf672381, 0x7b2231f3, 0xf64463e6, 0xe964b13d, 0xd725148b, 0xaba65fe7,
         0x52a0c93f)},
    {ROW(0x38116fac, 0x7022df58, 0xe045beb0, 0xc5670b91, 0x8f2261d3, 0x1ba8b557, 0x37516aae,
         0x6ea2d55c)},
    {ROW(0xef306b19, 0xdb8ca0c3, 0xb2f53777, 0x6006181f, 0xc00c303e, 0x85f4168d, 0x0e045beb,
         0x1c08b7d6)},
    {ROW(0x68032cc8, 0xd0065990, 0xa5e0c5d1, 0x4e2dfd53, 0x9c5bfaa6, 0x3d5b83bd, 0x7ab7077a,
         0xf56e0ef4)},
    {ROW(0x493c7d27, 0x9278fa4e, 0x211d826d, 0x423b04da, 0x847609b4, 0x0d006599, 0x1a00cb32,
         0x34019664)},
};

uint32_t crc32c_portable(uint32_t crc, const void *data, size_t size)
{
    const uint8_t *at = data;
    crc = ~crc;
    for (; size >= 8; at += 8, size -= 8)
        crc = remainders[7][at[0] ^ (crc & 0xff)] ^ remainders[6][at[1] ^ (crc >> 8 & 0xff)] ^
              remainders[5][at[2] ^ (crc >> 16 & 0xff)] ^ remainders[4][at[3] ^ (crc >> 24)] ^
              remainders[3][at[4]] ^ remainders[2][at[5]] ^ remainders[1][at[6]] ^
              remainders[0][at[7]];
    for (; size > 0; at++, size--)
        crc = remainders[0][*at ^ (crc & 0xff)] ^ (crc >> 8);
    return ~crc;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t by_instruction(uint32_t crc, const uint8_t *at,
                                                                 size_t size)
{
    uint64_t wide = ~crc;
    for (; size >= 8; at += 8, size -= 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        wide = __builtin_ia32_crc32di(wide, word);
    }
    crc = (uint32_t)wide;
    for (; size > 0; at++, size--)
        crc = __builtin_ia32_crc32qi(crc, *at);
    return ~crc;
}
#endif

#ifdef HAVE_ISAL
/* Below this, setting up the vector code takes longer than it saves. */
#define ISAL_MIN_BYTES 256

/* ISA-L inverts the sum neither before nor after, and takes an int for the size. */
static uint32_t by_isal(uint32_t crc, const uint8_t *at, size_t size)
{
    crc = ~crc;
    while (size > 0) {
        size_t part = MIN(size, (size_t)1 << 30);
        crc = crc32_iscsi((unsigned char *)at, (int)part, crc);
        at += part;
        size -= part;
    }
    return ~crc;
}
#endif

uint32_t crc32c(uint32_t crc, const void *data, size_t size)
{
#ifdef HAVE_ISAL
    if (size >= ISAL_MIN_BYTES)
        return by_isal(crc, data, size);
#endif
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2"))
        return by_instruction(crc, data, size);
#endif
    return crc32c_portable(crc, data, size);
}

/* Of two polynomials, modulo the CRC's. The top bit stands for x^0. */
static uint32_t product(uint32_t a, uint32_t b)
{
    uint32_t sum = 0;
    for (; a != 0; a <<= 1) {
        sum ^= b & -(a >> 31);
        b = (b >> 1) ^ (0x82f63b78 & -(b & 1));
    }
    return sum;
}

/* Each byte that follows multiplies the first sum by x^8. The inversions cancel out. */
uint32_t crc32c_join(uint32_t first, uint32_t second, size_t second_size)
{
    for (uint32_t power = 0x80000000 >> 8; second_size > 0; second_size >>= 1) {
        if (second_size & 1)
            first = product(first, power);
        power = product(power, power);
    }
    return first ^ second;
}
