#include "client/stream/aggregate/exact.h"

#include <float.h>
#include <math.h>

#define LEAST_EXPONENT (DBL_MIN_EXP - DBL_MANT_DIG) /* Of the last bit of any double. */

static void trim(struct big *big)
{
    while (big->count > 0 && big->limbs[big->count - 1] == 0)
        big->count--;
    int zeros = 0;
    while (zeros < big->count && big->limbs[zeros] == 0)
        zeros++;
    big->count -= zeros;
    big->base = big->count == 0 ? 0 : big->base + zeros;
    big->negative &= big->count > 0;
    memmove(big->limbs, big->limbs + zeros, (size_t)big->count * sizeof *big->limbs);
}

/* Pads the number with zeros, to span the limbs [base, end). */
static void widen(struct big *big, int base, int end)
{
    ASSERT(end - base <= BIG_LIMBS);
    int below = big->base - base;
    memmove(big->limbs + below, big->limbs, (size_t)big->count * sizeof *big->limbs);
    memset(big->limbs, 0, (size_t)below * sizeof *big->limbs);
    for (int i = below + big->count; i < end - base; i++)
        big->limbs[i] = 0;
    big->base = base;
    big->count = end - base;
}

static void negate(uint64_t *limbs, int count)
{
    bool carry = true;
    for (int i = 0; i < count; i++) {
        limbs[i] = ~limbs[i] + carry;
        carry &= limbs[i] == 0;
    }
}

void big_set(struct big *big, struct term term)
{
    int shift = term.exponent & 63;
    big->negative = term.negative;
    big->base = (term.exponent - shift) / 64;
    big->count = 3;
    big->limbs[0] = (uint64_t)(term.magnitude << shift);
    big->limbs[1] = (uint64_t)(term.magnitude << shift >> 64);
    big->limbs[2] = (uint64_t)(term.magnitude >> 64 << shift >> 64);
    trim(big);
}

void big_add(struct big *sum, const struct big *more)
{
    if (more->count == 0)
        return;
    if (sum->count == 0)
        sum->base = more->base;
    widen(sum, MIN(sum->base, more->base),
          MAX(sum->base + sum->count, more->base + more->count) + 1);
    bool subtract = sum->negative != more->negative;
    uint128 carry = subtract;
    for (int i = more->base - sum->base, j = 0; i < sum->count; i++, j++) {
        uint64_t limb = j < more->count ? more->limbs[j] : 0;
        carry += (uint128)sum->limbs[i] + (subtract ? ~limb : limb);
        sum->limbs[i] = (uint64_t)carry;
        carry >>= 64;
    }
    if (subtract && carry == 0) {
        negate(sum->limbs, sum->count);
        sum->negative = !sum->negative;
    }
    trim(sum);
}

void big_multiply(struct big *product, const struct big *by)
{
    int count = product->count + by->count;
    ASSERT(count <= BIG_LIMBS);
    uint64_t limbs[BIG_LIMBS] = {0};
    for (int i = 0; i < product->count; i++) {
        uint128 carry = 0;
        for (int j = 0; j < by->count; j++) {
            carry += (uint128)product->limbs[i] * by->limbs[j] + limbs[i + j];
            limbs[i + j] = (uint64_t)carry;
            carry >>= 64;
        }
        limbs[i + by->count] = (uint64_t)carry;
    }
    memcpy(product->limbs, limbs, (size_t)count * sizeof *limbs);
    product->negative = product->negative != by->negative;
    product->base += by->base;
    product->count = count;
    trim(product);
}

/* Returns whether there was a remainder. */
static bool divide(struct big *big, uint64_t divisor)
{
    uint128 rest = 0;
    for (int i = big->count - 1; i >= 0; i--) {
        rest = rest << 64 | big->limbs[i];
        big->limbs[i] = (uint64_t)(rest / divisor);
        rest -= (uint128)big->limbs[i] * divisor;
    }
    return rest != 0;
}

/* To the nearest, and ties to even. `inexact` says that the number is a little greater. */
static double round_to_double(const struct big *big, bool inexact)
{
    int top = big->count - 1;
    int zeros = __builtin_clzll(big->limbs[top]);
    uint128 bits = ((uint128)big->limbs[top] << 64 | (top > 0 ? big->limbs[top - 1] : 0)) << zeros;
    int exponent = 64 * (big->base + top - 1) - zeros;
    inexact |= top > 1;
    int dropped = MAX(128 - DBL_MANT_DIG, LEAST_EXPONENT - exponent);
    if (dropped > 128)
        return 0;
    uint64_t halves = (uint64_t)(bits >> (dropped - 1));
    inexact |= bits << (129 - dropped) != 0;
    uint64_t kept = (halves >> 1) + ((halves & 1) != 0 && (inexact || (halves & 2) != 0));
    return ldexp((double)kept, exponent + dropped);
}

double big_ratio(struct big *big, const uint64_t *divisors, size_t count)
{
    if (big->count == 0)
        return 0;
    bool inexact = false;
    if (count > 0) {
        widen(big, big->base - (int)count - 2, big->base + big->count);
        for (size_t i = 0; i < count; i++)
            inexact |= divide(big, divisors[i]);
        trim(big);
    }
    double magnitude = round_to_double(big, inexact);
    return big->negative ? -magnitude : magnitude;
}

bool big_to_integer(const struct big *big, int128 *integer)
{
    if (big->base < 0 || big->base + big->count > 2)
        return false;
    uint128 magnitude = 0;
    for (int i = 0; i < big->count; i++)
        magnitude |= (uint128)big->limbs[i] << (big->base + i == 0 ? 0 : 64);
    *integer = (int128)(big->negative ? -magnitude : magnitude);
    return magnitude >> 127 == 0;
}

void compact_load(const struct compact *compact, struct big *big)
{
    memcpy(big->limbs, compact->limbs, sizeof compact->limbs);
    big->base = (int)compact->base;
    big->count = COMPACT_LIMBS;
    big->negative = compact->limbs[COMPACT_LIMBS - 1] >> 63;
    if (big->negative)
        negate(big->limbs, COMPACT_LIMBS);
    trim(big);
}

bool compact_store(struct compact *compact, const struct big *big)
{
    int room = COMPACT_LIMBS - 1 - big->count;
    if (room < 0)
        return false;
    int below = room / 2;
    *compact = (struct compact){.base = big->base - below};
    memcpy(compact->limbs + below, big->limbs, (size_t)big->count * sizeof *big->limbs);
    if (big->negative)
        negate(compact->limbs, COMPACT_LIMBS);
    return true;
}
