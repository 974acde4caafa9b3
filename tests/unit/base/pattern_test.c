/* Regular expressions: their meaning, beside the C library's, and their limits. */
#include "common/base/buffer.h"
#include "common/base/pattern.h"
#include "common/base/rng.h"
#include "tests/unit/harness.h"

#include <regex.h>
#include <stdio.h>

static struct pattern *compiled(leat_bytes source)
{
    struct pattern *pattern;
    leat_error err;
    ck_assert_msg(pattern_compile(source, &pattern, &err) == LEAT_OK, "%.*s: %s", BYTES_ARG(source),
                  err.message);
    return pattern;
}

static bool matches(struct pattern *pattern, const char *text)
{
    return pattern_matches(pattern, leat_str(text), &(int64_t){INT64_MAX});
}

START_TEST(each_piece_of_syntax_takes_one_text_and_leaves_another)
{
    static const char *const cases[][3] = {
        {"", "", "a"},
        {"pay", "pay", "payments"},
        {"^pay.*$", "payments", "repay"},
        {"a|", "", "aa"},
        {"caf.", "caf\xc3\xa9", "caf\n"},
        {"(?s)..", "\n\xff", "\xe2\x82\xac"},
        {"[^a-c\\d]", "\xc3\xa9", "7"},
        {"[]a-]+", "]-a", "b"},
        {"[[:upper:][:^graph:]]+", "A B", "Ab"},
        {"\\w\\W\\s\\S\\D", "_- xy", "_- x1"},
        {"\\x41\\x{20AC}\\t\\.", "A\xe2\x82\xac\t.", "A\xe2\x82\xac\tx"},
        {"\\Qa.b\\E+", "a.bb", "a.ba.b"},
        {"a(?i:b[^c])d", "aBxd", "aBCd"},
        {"((?i)a)b", "Ab", "AB"},
        {"(?P<n>a)+?(?<m>b)", "aab", "b"},
        {".*\\bid\\B.*", "an idea", "an id"},
        {"a{,2}{x", "a{,2}{x", "aa{x"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pattern *pattern = compiled(leat_str(cases[i][0]));
        ck_assert_msg(matches(pattern, cases[i][1]) && !matches(pattern, cases[i][2]), "%s",
                      cases[i][0]);
        pattern_free(pattern);
    }
}
END_TEST

static void draw_pattern(struct rng *rng, int depth, struct buffer *out)
{
    static const char *const atoms[] = {"a", "b", ".", "[^a]"};
    static const char *const repeats[] = {"", "", "*", "+", "?", "{2}", "{0,2}", "{2,}", "{1,3}"};
    for (uint64_t left = 1 + rng_below(rng, 3); left > 0; left--) {
        if (depth > 0 && rng_below(rng, 3) == 0) {
            buffer_format(out, "(");
            draw_pattern(rng, depth - 1, out);
            buffer_format(out, ")");
        } else {
            buffer_format(out, "%s", atoms[rng_below(rng, COUNT_OF(atoms))]);
        }
        buffer_format(out, "%s", repeats[rng_below(rng, COUNT_OF(repeats))]);
        if (left > 1 && rng_below(rng, 3) == 0)
            buffer_format(out, "|");
    }
}

START_TEST(drawn_patterns_mean_what_they_do_to_the_c_library)
{
    struct rng rng = {1};
    for (int round = 0; round < 200; round++) {
        struct buffer source = {0};
        draw_pattern(&rng, 1, &source);
        struct pattern *ours = compiled(buffer_bytes(&source));
        char whole[256];
        (void)snprintf(whole, sizeof whole, "^(%.*s)$", BYTES_ARG(buffer_bytes(&source)));
        regex_t theirs;
        ck_assert_int_eq(regcomp(&theirs, whole, REG_EXTENDED | REG_NOSUB), 0);
        for (unsigned bits = 1; bits < 64; bits++) {
            char text[8] = {0};
            for (unsigned i = 0; bits >> i > 1; i++)
                text[i] = "ab"[bits >> i & 1];
            if (matches(ours, text) != (regexec(&theirs, text, 0, NULL, 0) == 0))
                ck_abort_msg("%s on '%s'", whole, text);
        }
        regfree(&theirs);
        pattern_free(ours);
        buffer_free(&source);
    }
}
END_TEST

static void check_refused(leat_bytes source, const char *words)
{
    struct pattern *pattern;
    leat_error err;
    ck_assert_int_eq(pattern_compile(source, &pattern, &err), LEAT_INVALID);
    ck_assert_msg(strstr(err.message, words) != NULL, "%s lacks %s", err.message, words);
}

START_TEST(a_bad_or_huge_pattern_is_refused_with_its_fault)
{
    static const char *const cases[][2] = {
        {"ab(c", "after 4 bytes of the pattern: a ( without"},
        {"a)", ") without"},
        {"[a", "[ without"},
        {"[b-a]", "backwards"},
        {"*", "of nothing"},
        {"a**", "of nothing"},
        {"a{1001}", "over 1000"},
        {"(a)\\1", "escape"},
        {"a\\", "escape"},
        {"\\x4", "\\x"},
        {"(?=a)", "kind of group"},
        {"((a{1000}){1000}){1000}", "too large"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_refused(leat_str(cases[i][0]), cases[i][1]);
    uint8_t openings[PATTERN_MAX_BYTES + 1];
    memset(openings, '(', sizeof openings);
    check_refused(bytes_of(openings, PATTERN_MAX_BYTES), "too deeply");
    check_refused(bytes_of(openings, sizeof openings), "bytes long");
}
END_TEST

START_TEST(work_grows_only_with_the_text_and_stops_when_the_fuel_is_spent)
{
    uint8_t text[10000];
    memset(text, 'a', sizeof text);
    struct pattern *pattern = compiled(leat_str("(a*)*(a|aa)+"));
    int64_t fuel = 20 * sizeof text;
    ck_assert(pattern_matches(pattern, bytes_of(text, sizeof text), &fuel));
    fuel = 100;
    ck_assert(!pattern_matches(pattern, bytes_of(text, sizeof text), &fuel));
    ck_assert(fuel < 0 && fuel > -20);
    pattern_free(pattern);
}
END_TEST

TEST_SUITE(pattern, each_piece_of_syntax_takes_one_text_and_leaves_another,
           drawn_patterns_mean_what_they_do_to_the_c_library,
           a_bad_or_huge_pattern_is_refused_with_its_fault,
           work_grows_only_with_the_text_and_stops_when_the_fuel_is_spent);
