/* Sums that lose nothing, so that they depend neither on order nor on what was taken back. */
#pragma once

#include "client/format/number.h"

typedef unsigned __int128 uint128;

/* ± magnitude * 2^exponent */
struct term {
    uint128 magnitude;
    int exponent;
    bool negative;
};

static inline struct term term_of_integer(int128 integer)
{
    return (struct term){integer < 0 ? -(uint128)integer : (uint128)integer, 0, integer < 0};
}

/* `real` is finite. */
static inline struct term term_of_double(double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    uint64_t fraction = bits & ((UINT64_C(1) << 52) - 1);
    int biased = (int)(bits >> 52 & 0x7ff);
    fraction |= (uint64_t)(biased != 0) << 52;
    int zeros = fraction == 0 ? 0 : __builtin_ctzll(fraction);
    return (struct term){fraction >> zeros, MAX(biased, 1) - 1075 + zeros, bits >> 63};
}

/* Room for the square of any sum of doubles, and for dividing it. */
#define BIG_LIMBS 88
#define BIG_DIVISORS_MAX 6

/* ± limbs * 2^(64 * base), the least limb first. Neither the first nor the last is zero. */
struct big {
    bool negative;
    int base;
    int count;
    uint64_t limbs[BIG_LIMBS];
};

void big_set(struct big *big, struct term term);
void big_add(struct big *sum, const struct big *more);
void big_multiply(struct big *product, const struct big *by);
/* The double nearest to the number divided by each of the divisors. It uses the number up. */
double big_ratio(struct big *big, const uint64_t *divisors, size_t count);
/* For a whole number: whether its magnitude is below 2^127. */
MUST_USE bool big_to_integer(const struct big *big, int128 *integer);

#define COMPACT_LIMBS 5

/* A number of limited span: limbs * 2^(64 * base), in two's complement. Terms stay out of the last
 * limb, which so has room for the carries of any number of rows. */
struct compact {
    int64_t base;
    uint64_t limbs[COMPACT_LIMBS];
};

/* For two of one base. */
static inline void compact_merge(struct compact *sum, const struct compact *more)
{
    uint128 carry = 0;
    for (int i = 0; i < COMPACT_LIMBS; i++) {
        carry += (uint128)sum->limbs[i] + more->limbs[i];
        sum->limbs[i] = (uint64_t)carry;
        carry >>= 64;
    }
}

/* Returns false, changing nothing, if the term lies outside the sum's span. */
static ALWAYS_INLINE bool compact_add(struct compact *sum, struct term term)
{
    if (term.magnitude == 0)
        return true;
    int shift = term.exponent & 63;
    int64_t at = (term.exponent - shift) / 64 - sum->base;
    uint128 low = term.magnitude << shift;
    uint64_t high = (uint64_t)(term.magnitude >> 65) >> (63 - shift);
    if (at < 0 || at + 1 + (high != 0) + ((low >> 64 | high) != 0) >= COMPACT_LIMBS)
        return false;
    uint128 held = (uint128)sum->limbs[at + 1] << 64 | sum->limbs[at];
    uint128 now = term.negative ? held - low : held + low;
    sum->limbs[at] = (uint64_t)now;
    sum->limbs[at + 1] = (uint64_t)(now >> 64);
    uint64_t carry = high + (term.negative ? now > held : now < held);
    for (at += 2; carry != 0 && at < COMPACT_LIMBS; at++) {
        uint64_t *limb = &sum->limbs[at];
        bool over = term.negative ? __builtin_sub_overflow(*limb, carry, limb)
                                  : __builtin_add_overflow(*limb, carry, limb);
        carry = over;
    }
    return true;
}

void compact_load(const struct compact *compact, struct big *big);
/* Returns false, changing nothing, if the number is too wide. */
MUST_USE bool compact_store(struct compact *compact, const struct big *big);
