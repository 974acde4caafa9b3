/* Text, messages and properties files. */
#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/logger.h"
#include "common/base/properties.h"
#include "common/base/text.h"
#include "tests/unit/harness.h"

#include <errno.h>
#include <stdio.h>

START_TEST(integers_are_read_to_their_limits_and_no_further)
{
    int64_t value = 0;
    ck_assert(text_to_i64(leat_str("-9223372036854775808"), &value) && value == INT64_MIN);
    ck_assert(text_to_i64(leat_str("+9223372036854775807"), &value) && value == INT64_MAX);
    const char *bad[] = {
        NULL, "-", " 1", "1 ", "1e3", "0x1", "9223372036854775808", "-9223372036854775809"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert(!text_to_i64(leat_str(bad[i]), &value));
}
END_TEST

START_TEST(only_well_formed_utf8_passes)
{
    ck_assert(text_is_utf8(leat_str("plain text, then \xc3\xa9 \xe2\x82\xac \xf4\x8f\xbf\xbf")));
    const char *bad[] = {"\x80",         "\xc0\xaf",         "\xe0\x9f\xbf",
                         "\xed\xa0\x80", "\xf4\x90\x80\x80", "1234567\xe2\x82",
                         "\xc3("};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!text_is_utf8(leat_str(bad[i])), "case %zu", i);
}
END_TEST

static const char *suggest(const char *wrong)
{
    const char *names[] = {"retention.bytes", "retention.ms", "list", "produce"};
    struct suggestion suggestion = {.wrong = leat_str(wrong)};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        suggestion_offer(&suggestion, names[i]);
    return suggestion.best;
}

START_TEST(a_slip_gets_the_nearest_name_and_a_stranger_gets_none)
{
    ck_assert_str_eq(suggest("retension.ms"), "retention.ms");
    ck_assert_str_eq(suggest("RETENTION_MS"), "retention.ms");
    ck_assert_str_eq(suggest("lsit"), "list");
    ck_assert_ptr_null(suggest("banana"));
    ck_assert_ptr_null(suggest(""));
}
END_TEST

START_TEST(an_error_gathers_context_in_front_of_its_cause)
{
    leat_error err;
    ck_assert_int_eq(error_system(&err, ENOSPC, "write %s", "a\nb"), LEAT_NO_SPACE);
    ck_assert_int_eq(error_wrap(&err, "append to %s", "orders"), LEAT_NO_SPACE);
    ck_assert_str_eq(err.message, "append to orders: write a?b: No space left on device");
    ck_assert_int_eq(error_system(NULL, EACCES, "open"), LEAT_IO);
}
END_TEST

START_TEST(a_long_context_is_cut_between_characters_and_spares_the_cause)
{
    struct buffer name = {0};
    for (int i = 0; i < 400; i++)
        buffer_format(&name, "\xe2\x82\xac");
    for (int shift = 0; shift < 3; shift++) {
        leat_error err;
        error_system(&err, ENOENT, "%*s%s", shift, "", (char *)name.data);
        ck_assert(text_is_utf8(leat_str(err.message)));
        ck_assert_ptr_nonnull(strstr(err.message, "...: No such file or directory"));
    }
    buffer_free(&name);
}
END_TEST

static void keep_line(void *context, leat_log_level level, const char *line)
{
    buffer_format(context, "%d %s;", level, line);
}

START_TEST(a_logged_name_cannot_forge_a_line)
{
    struct buffer lines = {0};
    struct logger logger = {keep_line, &lines, LEAT_LOG_WARNING};
    LOG_WARNING(&logger, "client %s", "a\r\nerror \x1b[0m");
    LOG_INFO(&logger, "unwanted");
    LOG_ERROR(NULL, "nowhere");
    ck_assert_str_eq((char *)lines.data, "1 client a??error ?[0m;");
    buffer_free(&lines);
}
END_TEST

static leat_status keep_pair(void *context, const char *name, const char *value, leat_error *err)
{
    if (strcmp(name, "bad") == 0)
        return error_set(err, LEAT_INVALID, "no such setting");
    buffer_format(context, "[%s|%s]", name, value);
    return LEAT_OK;
}

/* `expected` is the pairs, or the end of the message. */
static void check_properties(leat_bytes content, const char *expected)
{
    char path[TEST_PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/file", test_folder().path);
    FILE *file = fopen(path, "wb");
    ck_assert_uint_eq(fwrite(content.data, 1, content.size, file), content.size);
    fclose(file);
    struct buffer pairs = {0};
    leat_error err;
    if (properties_read(path, keep_pair, &pairs, &err) == LEAT_OK)
        ck_assert_msg(bytes_is(buffer_bytes(&pairs), expected), "%.*s",
                      BYTES_ARG(buffer_bytes(&pairs)));
    else
        ck_assert_str_eq(err.message + strlen(path), expected);
    buffer_free(&pairs);
}

START_TEST(properties_follow_the_rules_of_java)
{
    check_properties(leat_str(""), "");
    check_properties(leat_str("# note \\\na=1\n ! note\n\n b : 2 \t\nc 3\nd\ne==x#y"),
                     "[a|1][b|2][c|3][d|][e|=x#y]");
    check_properties(leat_str("list=a,\\\r\n   #b\rx=c:\\\\\ny=\\"), "[list|a,#b][x|c:\\][y|]");
    check_properties(leat_str("a\\ b\\=c=\\t\\u00e9\\uD83D\\ude00\\  "),
                     "[a b=c|\t\xc3\xa9\xf0\x9f\x98\x80 ]");
}
END_TEST

START_TEST(properties_are_the_same_in_every_usual_encoding)
{
    const char *expected = "[a|\xc3\xa9]";
    check_properties(leat_str("\xef\xbb\xbf"
                              "a=\xc3\xa9\r\n"),
                     expected);
    check_properties(leat_str("a=\xe9"), expected);
    check_properties(bytes_of("\xff\xfe"
                              "a\0=\0\xe9\0",
                              8),
                     expected);
    check_properties(bytes_of("\xfe\xff\0a\0=\0\xe9", 8), expected);
    check_properties(bytes_of("a\0=\0\xe9\0", 6), expected);
}
END_TEST

START_TEST(a_bad_property_is_reported_with_its_line)
{
    check_properties(leat_str("a=\\\n1\r\n\nbad=2\n"), ":4: no such setting");
    check_properties(leat_str("dir=c:\\users"),
                     ":1: \\u needs four hexadecimal digits; write \\\\ for a backslash");
    check_properties(bytes_of("ab=c\0d", 6),
                     ":1: the line holds a NUL character; is this a text file?");
    ck_assert_int_eq(properties_read(test_folder().path, keep_pair, NULL, NULL), LEAT_IO);
}
END_TEST

TEST_SUITE(text, integers_are_read_to_their_limits_and_no_further, only_well_formed_utf8_passes,
           a_slip_gets_the_nearest_name_and_a_stranger_gets_none,
           an_error_gathers_context_in_front_of_its_cause,
           a_long_context_is_cut_between_characters_and_spares_the_cause,
           a_logged_name_cannot_forge_a_line, properties_follow_the_rules_of_java,
           properties_are_the_same_in_every_usual_encoding,
           a_bad_property_is_reported_with_its_line);
