#include "tests/unit/format/transcript.h"

#include "client/format/json_write.h"
#include "client/format/number.h"

#include <math.h>
#include <stdlib.h>

static struct decimal given(const char *text)
{
    struct decimal number;
    ck_assert_msg(decimal_read(leat_str(text), &number), "%s", text);
    return number;
}

START_TEST(doubles_are_those_of_the_c_library)
{
    struct rng rng = {test_seed()};
    for (int round = 0; round < 5000; round++) {
        struct buffer text = {0};
        buffer_format(&text, "%s%d.", rng_one_in(&rng, 2) ? "-" : "", (int)rng_below(&rng, 1000));
        for (uint64_t count = rng_below(&rng, rng_one_in(&rng, 50) ? 900 : 20); count > 0; count--)
            buffer_u8(&text, (uint8_t)('0' + rng_below(&rng, 10)));
        int reach = rng_one_in(&rng, 2) ? 20 : 340;
        buffer_format(&text, "e%d", (int)rng_below(&rng, 2 * (uint64_t)reach) - reach);
        struct decimal number = given((const char *)text.data);
        ck_assert_msg(decimal_to_double(&number) == strtod((const char *)text.data, NULL), "%s",
                      text.data);
        buffer_free(&text);
    }
}
END_TEST

START_TEST(a_written_double_reads_back_the_same)
{
    struct rng rng = {test_seed()};
    for (int round = 0; round < 3000; round++) {
        uint64_t bits = rng_next(&rng);
        double value;
        memcpy(&value, &bits, sizeof value);
        if (!isfinite(value))
            continue;
        struct buffer text = {0};
        struct decimal number;
        json_write_double(&text, value);
        ck_assert_ptr_eq(number_scan(text.data, text.data + text.size), text.data + text.size);
        ck_assert(decimal_read(buffer_bytes(&text), &number) &&
                  decimal_to_double(&number) == value);
        buffer_free(&text);
    }
}
END_TEST

START_TEST(scaling_is_exact_or_refused)
{
    int128 wide;
    int64_t narrow;
    struct decimal number = given("-1.2500e1");
    ck_assert(decimal_exact(&number, 1, &wide) && wide == -125);
    ck_assert(!decimal_exact(&number, 0, &wide));
    ck_assert(decimal_floor(&number, 0, &narrow) && narrow == -13);
    ck_assert(decimal_floor(&number, -3, &narrow) && narrow == -1);
    number = given("1e37");
    ck_assert(decimal_exact(&number, 0, &wide) && !decimal_exact(&number, 1, &wide));
    ck_assert(!decimal_floor(&number, 0, &narrow));
    number = given("0e99999999999999999999");
    ck_assert(decimal_exact(&number, 0, &wide) && wide == 0);
}
END_TEST

START_TEST(only_numbers_are_read)
{
    static const char *const others[] = {"",   "-",  ".",  "1e",    "1e+",
                                         "e1", "1 ", "1x", "1.2.3", "0x1"};
    struct decimal number;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        ck_assert_msg(!decimal_read(leat_str(others[i]), &number), "%s", others[i]);
}
END_TEST

TEST_SUITE(number, doubles_are_those_of_the_c_library, a_written_double_reads_back_the_same,
           scaling_is_exact_or_refused, only_numbers_are_read);
