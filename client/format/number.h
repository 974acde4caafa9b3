/* Decimal numbers in JSON's spelling, and their exact values. The locale plays no part. */
#pragma once

#include "common/base/bytes.h"

typedef __int128 int128;

#define DECIMAL_DIGITS_MAX 38

/* A number taken apart. The digits are borrowed from its text. */
struct decimal {
    bool negative;
    leat_bytes whole;
    leat_bytes fraction;
    int32_t exponent; /* Held within a billion either way. */
};

/* The end of the JSON number that starts at `at`, or NULL if none does. */
const uint8_t *number_scan(const uint8_t *at, const uint8_t *end);

/* Takes a JSON number, and also a plus sign, leading zeros, ".5" and "5.". */
MUST_USE bool decimal_read(leat_bytes text, struct decimal *number);
bool decimal_is_zero(const struct decimal *number);
/* The digits before the point once the exponent is applied: 3 for 1.5e2, and -1 for 0.05. */
int64_t decimal_whole_digits(const struct decimal *number);
/* The number times 10^scale, if that is whole and has at most 38 digits. */
MUST_USE bool decimal_exact(const struct decimal *number, int scale, int128 *value);
/* The number times 10^scale, rounded down, if that fits. */
MUST_USE bool decimal_floor(const struct decimal *number, int scale, int64_t *value);
/* The nearest double; infinite beyond their range. */
double decimal_to_double(const struct decimal *number);
