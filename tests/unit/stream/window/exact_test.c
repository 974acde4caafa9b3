/* Exact numbers, against the processor's own correctly rounded arithmetic. */
#include "client/stream/aggregate/exact.h"
#include "common/base/rng.h"
#include "tests/unit/stream/window/story.h"

#include <math.h>

/* Any finite double, often with few bits so that ties occur, and often near 2^near. */
static double any_double(struct rng *rng, int near)
{
    int bits = rng_one_in(rng, 2) ? 53 : 1 + (int)rng_below(rng, 53);
    int exponent = rng_one_in(rng, 4) ? (int)rng_below(rng, 2100) - 1130
                                      : near + (int)rng_below(rng, 120) - 60;
    double real = ldexp((double)(rng_next(rng) >> (64 - bits)), MIN(exponent, 970));
    return rng_one_in(rng, 2) ? real : -real;
}

static void expect_same(double got, double expected, double a, double b)
{
    if (got != expected)
        ck_abort_msg("%a and %a gave %a, not %a", a, b, got, expected);
}

START_TEST(sums_products_and_ratios_are_rounded_once)
{
    struct rng rng = {test_seed()};
    for (size_t round = 0; round < 1000 * test_rounds(20); round++) {
        int near = (int)rng_below(&rng, 2100) - 1130;
        double a = any_double(&rng, near);
        double b = any_double(&rng, near);
        struct big left;
        struct big right;
        big_set(&right, term_of_double(b));
        big_set(&left, term_of_double(a));
        big_add(&left, &right);
        expect_same(big_ratio(&left, NULL, 0), a + b, a, b);
        big_set(&left, term_of_double(a));
        big_multiply(&left, &right);
        expect_same(big_ratio(&left, NULL, 0), a * b, a, b);
        uint64_t divisors[] = {1 + rng_below(&rng, 1 << 26), 1 + rng_below(&rng, 20)};
        double divisor = (double)(divisors[0] * divisors[1]);
        expect_same(big_ratio(&right, divisors, 2), b / divisor, b, divisor);
    }
}
END_TEST

START_TEST(a_compact_number_takes_a_term_exactly_or_not_at_all)
{
    struct rng rng = {test_seed()};
    size_t taken = 0;
    for (size_t round = 0; round < 1000 * test_rounds(20); round++) {
        int near = (int)rng_below(&rng, 2100) - 1130;
        double a = any_double(&rng, near);
        double b = any_double(&rng, near);
        struct big big;
        struct compact compact;
        big_set(&big, term_of_double(a));
        bool stored = compact_store(&compact, &big);
        bool added = stored && compact_add(&compact, term_of_double(b));
        compact_load(&compact, &big);
        expect_same(big_ratio(&big, NULL, 0), added ? a + b : a, a, b);
        taken += added;
    }
    ck_assert_uint_gt(taken, 400 * test_rounds(20));
}
END_TEST

START_TEST(a_compact_number_takes_wide_terms_with_every_carry)
{
    struct rng rng = {test_seed()};
    struct compact compact = {0};
    struct big expected;
    big_set(&expected, term_of_integer(0));
    for (size_t round = 0; round < 1000 * test_rounds(20); round++) {
        uint128 bits = rng_one_in(&rng, 3) ? ~(uint128)0 : (uint128)rng_next(&rng) << 64 | 1;
        struct term term = {bits >> rng_below(&rng, 128), (int)rng_below(&rng, 260),
                            rng_one_in(&rng, 2)};
        bool fits = term.exponent > 255
                        ? false
                        : term.exponent <= 128 || term.magnitude >> (256 - term.exponent) == 0;
        bool added = compact_add(&compact, term);
        struct big other;
        big_set(&other, term);
        if (added)
            big_add(&expected, &other);
        compact_load(&compact, &other);
        other.negative = !other.negative;
        big_add(&other, &expected);
        if (other.count != 0 || (added != fits && term.magnitude != 0))
            ck_abort_msg("round %zu", round);
    }
}
END_TEST

TEST_SUITE(exact, a_compact_number_takes_wide_terms_with_every_carry,
           sums_products_and_ratios_are_rounded_once,
           a_compact_number_takes_a_term_exactly_or_not_at_all);
