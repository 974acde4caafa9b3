/* JSON values in their plainest spellings, read eight bytes at a time. Each step gives the end of
 * the value, or NULL if it is spelt in any other way, rightly or wrongly. The record that it lies
 * in has at least eight bytes, and nothing outside that is read. */
#pragma once

#include "client/format/scan.h"
#include "client/format/timestamp.h"

#define MINUTE_BYTES 16 /* 2024-01-31T09:30 */
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* The last time that was spelt in ISO 8601 at one place, up to its minutes. */
struct known_minute {
    uint8_t text[MINUTE_BYTES];
    int64_t time_ms;
};

/* Eight bytes, the first lowest. */
static ALWAYS_INLINE uint64_t load_word(const uint8_t *at)
{
    return __builtin_bswap64(load_u64(at));
}

/* The same, with zeros past the end.
 */
static ALWAYS_INLINE uint64_t peek(const uint8_t *at, const uint8_t *end)
{
    size_t left = (size_t)(end - at);
    if (__builtin_expect(left >= 8, 1))
        return load_word(at);
    return load_word(end - 8) >> 8 >> (56 - 8 * left);
}

static const uint64_t powers_of_ten[] = {1,
                                         10,
                                         100,
                                         1000,
                                         10000,
                                         100000,
                                         1000000,
                                         10000000,
                                         100000000,
                                         1000000000,
                                         10000000000,
                                         100000000000,
                                         1000000000000,
                                         10000000000000,
                                         100000000000000,
                                         1000000000000000};

/* Appends up to eight digits to `*number`, and returns how many. */
static ALWAYS_INLINE size_t take_eight_digits(const uint8_t *at, const uint8_t *end,
                                              uint64_t *number)
{
    uint64_t word = peek(at, end) ^ EACH_BYTE('0');
    uint64_t others = ((word + EACH_BYTE(0x76)) | word) & EACH_BYTE(0x80);
    size_t count = others == 0 ? 8 : (size_t)__builtin_ctzll(others) / 8;
    word = word << (32 - 4 * count) << (32 - 4 * count);
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *number = *number * powers_of_ten[count] + (uint32_t)(word * 10000 + (word >> 32));
    return count;
}

/* The same for up to sixteen. */
static ALWAYS_INLINE size_t take_digits(const uint8_t *at, const uint8_t *end, uint64_t *number)
{
    size_t count = take_eight_digits(at, end, number);
    return count < 8 ? count : 8 + take_eight_digits(at + 8, end, number);
}

struct plain_number {
    int64_t digits;  /* With the sign, and without the point. */
    size_t count;    /* At most 15. */
    size_t fraction; /* How many of them follow the point. */
};

static ALWAYS_INLINE const uint8_t *take_number(const uint8_t *at, const uint8_t *end,
                                                bool has_fraction, struct plain_number *number)
{
    bool negative = *at == '-';
    at += negative;
    uint64_t digits = 0;
    size_t count = take_digits(at, end, &digits);
    if (count == 0 || (*at == '0' && count > 1))
        return NULL;
    at += count;
    size_t fraction = 0;
    if (has_fraction && at < end && *at == '.') {
        if ((fraction = take_digits(at + 1, end, &digits)) == 0)
            return NULL;
        at += 1 + fraction;
    }
    if (count + fraction > 15 || at == end || *at == '.' || (*at | 0x20) == 'e' ||
        (negative && digits == 0))
        return NULL;
    *number = (struct plain_number){negative ? -(int64_t)digits : (int64_t)digits, count + fraction,
                                    fraction};
    return at;
}

static ALWAYS_INLINE const uint8_t *take_text(const uint8_t *at, const uint8_t *end,
                                              leat_bytes *text)
{
    if (*at++ != '"')
        return NULL;
    /* Exact up to the first byte that is found, which is all that is used. */
    uint64_t word = peek(at, end);
    uint64_t special =
        (((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) | ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1)) |
         (word - EACH_BYTE(' ')) | word) &
        EACH_BYTE(0x80);
    const uint8_t *stop =
        special != 0 ? at + __builtin_ctzll(special) / 8 : scan_plain_text(at + 8, end);
    if (stop >= end || *stop != '"')
        return NULL;
    *text = bytes_of(at, (size_t)(stop - at));
    return stop + 1;
}

/* What follows the minutes: ":SS", perhaps ".mmm", and a Z unless UTC is understood. Or -1. */
static ALWAYS_INLINE int64_t seconds_ms(leat_bytes text, bool assumes_utc)
{
    if (text.size < MINUTE_BYTES + 3)
        return -1;
    const uint8_t *at = text.data + MINUTE_BYTES;
    bool has_z = text.data[text.size - 1] == 'Z';
    size_t size = text.size - MINUTE_BYTES - has_z;
    if (!(has_z || assumes_utc) || (size != 3 && size != 7) || at[0] != ':' || !is_digit(at[1]) ||
        at[1] > '5' || !is_digit(at[2]))
        return -1;
    int64_t whole_ms = (int64_t)((at[1] - '0') * 10 + at[2] - '0') * 1000;
    if (size == 3)
        return whole_ms;
    if (at[3] != '.' || !is_digit(at[4]) || !is_digit(at[5]) || !is_digit(at[6]))
        return -1;
    return whole_ms + (int64_t)((at[4] - '0') * 100 + (at[5] - '0') * 10 + at[6] - '0');
}

static inline bool learn_minute(struct known_minute *minute, leat_bytes text)
{
    uint8_t start[] = "0000-00-00T00:00:00Z";
    for (size_t i = 0; i < MINUTE_BYTES; i++)
        if (start[i] == '0' ? !is_digit(text.data[i])
                            : text.data[i] != start[i] && !(i == 10 && text.data[i] == ' '))
            return false;
    memcpy(start, text.data, MINUTE_BYTES);
    int64_t minute_ms;
    if (timestamp_parse(bytes_of(start, sizeof start - 1), &(struct timestamp_options){0},
                        &minute_ms, NULL) != LEAT_OK ||
        memcmp(start + 11, "24", 2) == 0)
        return false;
    minute->time_ms = minute_ms;
    memcpy(minute->text, start, MINUTE_BYTES);
    return true;
}

static ALWAYS_INLINE const uint8_t *take_time(struct known_minute *minute,
                                              const struct timestamp_options *options,
                                              const uint8_t *at, const uint8_t *end,
                                              int64_t *time_ms)
{
    if (*at != '"') {
        struct plain_number number;
        if ((at = take_number(at, end, false, &number)) == NULL)
            return NULL;
        bool is_ms = options->unit == TIME_UNIT_UNKNOWN
                         ? number.count == 12 || number.count == 13
                         : options->unit == TIME_MILLISECONDS && number.count <= 14;
        *time_ms = number.digits;
        return is_ms ? at : NULL;
    }
    leat_bytes text;
    if ((at = take_text(at, end, &text)) == NULL)
        return NULL;
    int64_t rest_ms = seconds_ms(text, options->zone == NULL);
    if (rest_ms < 0 ||
        (memcmp(text.data, minute->text, MINUTE_BYTES) != 0 && !learn_minute(minute, text)))
        return NULL;
    *time_ms = minute->time_ms + rest_ms;
    return at;
}
