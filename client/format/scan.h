/* The byte searches that the readers and the writer spend their time in, sixteen bytes a step where
 * the base instruction set allows it. None reads past `end`. */
#pragma once

#include "common/base/bytes.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

static inline bool is_digit(uint8_t byte)
{
    return (uint8_t)(byte - '0') < 10;
}

static inline bool is_letter(uint8_t byte)
{
    return (uint8_t)((byte | 0x20) - 'a') < 26;
}

static inline const uint8_t *scan_digits(const uint8_t *at, const uint8_t *end)
{
    while (at < end && is_digit(*at))
        at++;
    return at;
}

/* The first quote, backslash, control character or byte above 127; or `end`. */
static inline const uint8_t *scan_plain_text(const uint8_t *at, const uint8_t *end)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const void *)at);
        __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                     _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
        /* The comparison is signed, so it takes in the bytes above 127. */
        int found =
            _mm_movemask_epi8(_mm_or_si128(marks, _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))));
        if (found != 0)
            return at + __builtin_ctz((unsigned)found);
    }
#endif
    while (at < end && *at >= ' ' && *at < 0x80 && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* The first control character or byte above 127; or `end`. */
static inline const uint8_t *scan_printable(const uint8_t *at, const uint8_t *end)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const void *)at);
        int found = _mm_movemask_epi8(_mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')));
        if (found != 0)
            return at + __builtin_ctz((unsigned)found);
    }
#endif
    while (at < end && *at >= ' ' && *at < 0x80)
        at++;
    return at;
}

#define SCAN_BLOCK_BYTES 64

/* A bit for each control character or byte above 127 in a block, the first lowest. */
static inline uint64_t scan_block_unprintable(const uint8_t *at)
{
    uint64_t found = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
    for (size_t i = 0; i < SCAN_BLOCK_BYTES; i += 16) {
        __m128i bytes = _mm_loadu_si128((const void *)(at + i));
        found |= (uint64_t)_mm_movemask_epi8(_mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))) << i;
    }
#else
    for (size_t i = 0; i < SCAN_BLOCK_BYTES; i++)
        found |= (uint64_t)(at[i] < ' ' || at[i] >= 0x80) << i;
#endif
    return found;
}

/* The first of three bytes, or `end`. */
static inline const uint8_t *scan_for(const uint8_t *at, const uint8_t *end, char a, char b, char c)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const void *)at);
        __m128i either = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(a)),
                                      _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b)));
        int found =
            _mm_movemask_epi8(_mm_or_si128(either, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(c))));
        if (found != 0)
            return at + __builtin_ctz((unsigned)found);
    }
#endif
    while (at < end && *at != (uint8_t)a && *at != (uint8_t)b && *at != (uint8_t)c)
        at++;
    return at;
}

/* The first byte above 127, or `end`. */
static inline const uint8_t *scan_ascii(const uint8_t *at, const uint8_t *end)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        int found = _mm_movemask_epi8(_mm_loadu_si128((const void *)at));
        if (found != 0)
            return at + __builtin_ctz((unsigned)found);
    }
#endif
    while (at < end && *at < 0x80)
        at++;
    return at;
}
