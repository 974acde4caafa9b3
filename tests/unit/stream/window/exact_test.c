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

TEST_SUITE(exact, sums_products_and_ratios_are_rounded_once,
           a_compact_number_takes_a_term_exactly_or_not_at_all);
