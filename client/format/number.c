#include "client/format/number.h"

#include "client/format/scan.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

static const uint8_t *scan_some_digits(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *after = scan_digits(at, end);
    return after == at ? NULL : after;
}

const uint8_t *number_scan(const uint8_t *at, const uint8_t *end)
{
    if (at < end && *at == '-')
        at++;
    at = at < end && *at == '0' ? at + 1 : scan_some_digits(at, end);
    if (at != NULL && at < end && *at == '.')
        at = scan_some_digits(at + 1, end);
    if (at != NULL && at < end && (*at | 0x20) == 'e') {
        if (++at < end && (*at == '+' || *at == '-'))
            at++;
        at = scan_some_digits(at, end);
    }
    return at;
}

static leat_bytes take_digits(const uint8_t **at, const uint8_t *end)
{
    const uint8_t *start = *at;
    *at = scan_digits(start, end);
    return bytes_of(start, (size_t)(*at - start));
}

static bool take_minus(const uint8_t **at, const uint8_t *end)
{
    return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

bool decimal_read(leat_bytes text, struct decimal *number)
{
    if (text.size == 0)
        return false;
    const uint8_t *at = text.data;
    const uint8_t *end = at + text.size;
    *number = (struct decimal){.negative = take_minus(&at, end)};
    number->whole = take_digits(&at, end);
    if (at < end && *at == '.') {
        at++;
        number->fraction = take_digits(&at, end);
    }
    if (number->whole.size + number->fraction.size == 0)
        return false;
    if (at == end || (*at | 0x20) != 'e')
        return at == end;
    at++;
    bool negative = take_minus(&at, end);
    leat_bytes digits = take_digits(&at, end);
    int64_t exponent = 0;
    for (size_t i = 0; i < digits.size; i++)
        exponent = MIN(exponent * 10 + (digits.data[i] - '0'), 1000000000);
    number->exponent = (int32_t)(negative ? -exponent : exponent);
    return digits.size > 0 && at == end;
}

static size_t digit_count(const struct decimal *number)
{
    return number->whole.size + number->fraction.size;
}

static int digit_at(const struct decimal *number, size_t index)
{
    size_t whole = number->whole.size;
    return (index < whole ? number->whole.data[index] : number->fraction.data[index - whole]) - '0';
}

/* The index of the first digit from `index` on that is not zero, or the count of digits. */
static size_t skip_zeros(const struct decimal *number, size_t index)
{
    while (index < digit_count(number) && digit_at(number, index) == 0)
        index++;
    return index;
}

bool decimal_is_zero(const struct decimal *number)
{
    return skip_zeros(number, 0) == digit_count(number);
}

int64_t decimal_whole_digits(const struct decimal *number)
{
    size_t first = skip_zeros(number, 0);
    if (first == digit_count(number))
        return 0;
    return (int64_t)number->whole.size - (int64_t)first + number->exponent;
}

/* Scales and cuts toward zero. `cut` says whether a digit other than zero was lost. */
static bool scale_and_cut(const struct decimal *number, int scale, int128 *value, bool *cut)
{
    size_t index = skip_zeros(number, 0);
    size_t count = digit_count(number);
    int64_t kept = index == count ? 0 : decimal_whole_digits(number) + scale;
    if (kept > DECIMAL_DIGITS_MAX)
        return false;
    int128 magnitude = 0;
    for (; kept > 0; kept--)
        magnitude = magnitude * 10 + (index < count ? digit_at(number, index++) : 0);
    *value = number->negative ? -magnitude : magnitude;
    *cut = skip_zeros(number, index) < count;
    return true;
}

bool decimal_exact(const struct decimal *number, int scale, int128 *value)
{
    bool cut;
    return scale_and_cut(number, scale, value, &cut) && !cut;
}

bool decimal_floor(const struct decimal *number, int scale, int64_t *value)
{
    int128 wide;
    bool cut;
    if (!scale_and_cut(number, scale, &wide, &cut))
        return false;
    wide -= cut && number->negative;
    *value = (int64_t)wide;
    return wide >= INT64_MIN && wide <= INT64_MAX;
}

/* strtod() expects the locale's decimal mark, so it is given digits and an exponent alone. A
 * halfway point between doubles has under 770 digits; those after can only break a tie. */
static double round_by_library(const struct decimal *number)
{
    char text[832];
    size_t used = 0;
    size_t index = skip_zeros(number, 0);
    for (; index < digit_count(number) && used < 800; index++)
        text[used++] = (char)('0' + digit_at(number, index));
    text[used++] = skip_zeros(number, index) < digit_count(number) ? '1' : '0';
    long long exponent = decimal_whole_digits(number) - (int64_t)used;
    (void)snprintf(text + used, sizeof text - used, "e%lld", exponent);
    return strtod(text, NULL);
}

double decimal_to_double(const struct decimal *number)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    int64_t power = number->exponent - (int64_t)number->fraction.size;
    double magnitude;
    /* Digits and power that are both exact as doubles need one operation, so one rounding. */
    if (FLT_EVAL_METHOD == 0 && digit_count(number) <= 15 && power >= -22 && power <= 22) {
        int64_t digits = 0;
        for (size_t i = 0; i < digit_count(number); i++)
            digits = digits * 10 + digit_at(number, i);
        magnitude = power < 0 ? (double)digits / powers[-power] : (double)digits * powers[power];
    } else {
        magnitude = round_by_library(number);
    }
    return number->negative ? -magnitude : magnitude;
}
