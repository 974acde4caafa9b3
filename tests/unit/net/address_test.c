/* Addresses as people write them. */
#include "common/net/loop.h"
#include "tests/unit/harness.h"

START_TEST(every_usual_spelling_of_an_address_is_understood)
{
    const char *cases[][2] = {
        {"broker-1.example:19092", "broker-1.example:19092"},
        {" localhost ", "localhost:9092"},
        {"[::1]:0", "[::1]:0"},
        {"[fe80::1%eth0]", "[fe80::1%eth0]:9092"},
        {"::1", "[::1]:9092"},
        {":65535", "0.0.0.0:65535"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        leat_error err;
        struct address address;
        ck_assert_ok(address_parse(leat_str(cases[i][0]), 9092, &address, &err), &err);
        struct address_text text = address_format(&address);
        ck_assert_str_eq(text.text, cases[i][1]);
    }
}
END_TEST

START_TEST(what_is_no_address_is_refused_and_quoted)
{
    const char *cases[] = {"",     "host:",  "host:65536", "host:-1", "host:http",        "[::1",
                           "[]:1", "[::1]9", "a b:1",      "a:1:2",   "http://host:9092", "a,b"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        leat_error err;
        struct address address;
        ck_assert_msg(address_parse(leat_str(cases[i]), 9092, &address, &err) == LEAT_INVALID, "%s",
                      cases[i]);
        ck_assert_ptr_nonnull(strstr(err.message, cases[i]));
    }
}
END_TEST

TEST_SUITE(address, every_usual_spelling_of_an_address_is_understood,
           what_is_no_address_is_refused_and_quoted);
