#include "tools/cli/render.h"

#include "common/base/rng.h"
#include "common/base/text.h"
#include "tests/unit/harness.h"

static void check(void (*render)(struct buffer *, leat_bytes), const char *text,
                  const char *expected)
{
    struct buffer out = {0};
    render(&out, leat_str(text));
    buffer_u8(&out, '\0');
    ck_assert_str_eq((const char *)out.data, expected);
    buffer_free(&out);
}

START_TEST(control_characters_and_stray_bytes_are_spelt_out)
{
    check(render_visible, "caf\xc3\xa9 \\ ok", "caf\xc3\xa9 \\ ok");
    check(render_visible, "\t\r\n\x1b\x7f", "\\t\\r\\n\\x1b\\x7f");
    check(render_visible, "\xc2\x9b \xff \xe2\x82", "\\xc2\\x9b \\xff \\xe2\\x82");
}
END_TEST

START_TEST(any_bytes_become_one_line_of_utf8)
{
    struct rng rng = {test_seed()};
    for (int round = 0; round < 2000; round++) {
        uint8_t bytes[8];
        store_u64(bytes, rng_next(&rng));
        struct buffer out = {0};
        render_visible(&out, bytes_of(bytes, sizeof bytes));
        ck_assert(text_is_utf8(buffer_bytes(&out)));
        ck_assert_uint_le(render_width(buffer_bytes(&out)), out.size);
        for (size_t i = 0; i < out.size; i++)
            ck_assert_uint_ge(out.data[i], ' ');
        buffer_free(&out);
    }
}
END_TEST

START_TEST(json_falls_back_on_base64)
{
    check(render_json, NULL, "null");
    check(render_json, "", "\"\"");
    check(render_json, "\xfb\xff\xbf\x80", "{\"base64\":\"+/+/gA==\"}");
}
END_TEST

START_TEST(figures_are_short_and_readable)
{
    ck_assert_str_eq(render_count(999).text, "999");
    ck_assert_str_eq(render_count(1002003).text, "1,002,003");
    ck_assert_str_eq(render_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    ck_assert_str_eq(render_size(999).text, "999 B");
    ck_assert_str_eq(render_size(999999).text, "1.0 MB");
    ck_assert_str_eq(render_duration(999).text, "999ms");
    ck_assert_str_eq(render_duration(59999).text, "59.9s");
    ck_assert_str_eq(render_duration(185000).text, "3m05s");
    ck_assert_str_eq(render_duration(3600000).text, "1h00m");
    ck_assert_str_eq(render_duration(90000000).text, "1d01h");
}
END_TEST

TEST_SUITE(render, control_characters_and_stray_bytes_are_spelt_out,
           any_bytes_become_one_line_of_utf8, json_falls_back_on_base64,
           figures_are_short_and_readable);
