#include "tools/cli/where.h"

#include "tests/unit/harness.h"

#define NOW_MS INT64_C(1700000000000)

START_TEST(each_form_names_its_place)
{
    static const struct {
        const char *text;
        leat_where_kind kind;
        int64_t value;
    } cases[] = {
        {"earliest", LEAT_EARLIEST, 0},
        {"latest", LEAT_LATEST, 0},
        {"end", LEAT_LATEST, 0},
        {"0", LEAT_AT_OFFSET, 0},
        {"20240131", LEAT_AT_OFFSET, 20240131},
        {"-0", LEAT_BEFORE_END, 0},
        {"-10", LEAT_BEFORE_END, 10},
        {"250ms", LEAT_AT_TIME, NOW_MS - 250},
        {"1w2d3h4m5s", LEAT_AT_TIME, NOW_MS - 788645000},
        {"9999w", LEAT_AT_TIME, 0},
        {"2013-01-01", LEAT_AT_TIME, 1356998400000},
        {"2013-01-01T01:00:00.5+01:00", LEAT_AT_TIME, 1356998400500},
        {"1969-12-31T23:59:59.999Z", LEAT_AT_TIME, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct where where;
        ck_assert_msg(where_parse(cases[i].text, NOW_MS, &where), "%s", cases[i].text);
        ck_assert_int_eq(where.place.kind, cases[i].kind);
        ck_assert_int_eq(where.place.value, cases[i].value);
        ck_assert_int_eq(where.moves, strcmp(cases[i].text, "latest") == 0);
    }
}
END_TEST

START_TEST(what_is_ambiguous_or_too_large_is_refused)
{
    static const char *const texts[] = {
        "",
        "-",
        "+5",
        "h",
        "2h5",
        "1.5h",
        "-2h",
        "2M",
        "01/02/2024",
        "2024-13-01",
        "9223372036854775808",
        "-9223372036854775808",
        "99999999999999w",
        "9223372036854775807ms1ms",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct where where;
        ck_assert_msg(!where_parse(texts[i], NOW_MS, &where), "%s", texts[i]);
    }
}
END_TEST

TEST_SUITE(where, each_form_names_its_place, what_is_ambiguous_or_too_large_is_refused);
