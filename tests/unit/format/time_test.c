#include "tests/unit/format/transcript.h"

#include "client/format/timestamp.h"

#include <stdlib.h>
#include <time.h>

static void expect_time(const char *text, struct timestamp_options options, const char *expected)
{
    int64_t time_ms;
    leat_error err;
    char shown[TIMESTAMP_TEXT_BYTES];
    ck_assert_ok(timestamp_parse(leat_str(text), &options, &time_ms, &err), &err);
    ck_assert_msg(strcmp(timestamp_format(time_ms, shown), expected) == 0, "%s gave %s", text,
                  shown);
}

START_TEST(the_usual_spellings_give_one_instant)
{
    static const char *const spellings[] = {"2024-01-31T21:30:00Z",
                                            "2024-01-31 21:30",
                                            " 2024-01-31t21:30:00.000000z ",
                                            "2024-02-01T03:00:00+05:30",
                                            "2024-01-31 16:30:00 -0500",
                                            "2024-01-31T22:30:00,0+01",
                                            "20240131T213000Z",
                                            "20240131213000",
                                            "2024/1/31 21:30:00 UTC",
                                            "2024.01.31 21:30",
                                            "2024年1月31日 21:30",
                                            "31/01/2024 21:30",
                                            "1/31/2024 9:30:00 PM",
                                            "1/31/2024, 9:30\u202fp.m.",
                                            "31.01.2024 22:30 CET",
                                            "31-Jan-24 21:30",
                                            "January 31st, 2024 at 9:30pm",
                                            "Wed, 31 Jan 2024 21:30:00 GMT",
                                            "Wed Jan 31 13:30:00 PST 2024",
                                            "Wed Jan 31 21:30:00 2024",
                                            "Wed Jan 31 2024 22:30:00 GMT+0100",
                                            "31/Jan/2024:21:30:00 +0000",
                                            "1706736600",
                                            "1706736600.0",
                                            "1706736600000",
                                            "1.7067366E+12",
                                            "1706736600000000",
                                            "1706736600000000999"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        expect_time(spellings[i], (struct timestamp_options){0}, "2024-01-31T21:30:00.000Z");
}
END_TEST

START_TEST(options_settle_what_the_text_leaves_open)
{
    expect_time("01/02/2024", (struct timestamp_options){.order = DATE_DAY_FIRST},
                "2024-02-01T00:00:00.000Z");
    expect_time("1/2/69 12:05 AM", (struct timestamp_options){.order = DATE_MONTH_FIRST},
                "1969-01-02T00:05:00.000Z");
    expect_time("1500", (struct timestamp_options){.unit = TIME_MILLISECONDS},
                "1970-01-01T00:00:01.500Z");
    expect_time("-1.5", (struct timestamp_options){.unit = TIME_SECONDS},
                "1969-12-31T23:59:58.500Z");
    expect_time("45322.895833333336", (struct timestamp_options){.unit = TIME_SPREADSHEET_DAYS},
                "2024-01-31T21:30:00.000Z");
}
END_TEST

START_TEST(an_ambiguous_time_names_its_flag_and_an_impossible_one_is_bad)
{
    static const struct {
        const char *text;
        leat_status status;
        const char *message;
    } cases[] = {{"01/02/2024", LEAT_INVALID, "--date-order"},
                 {"13/02/24", LEAT_INVALID, "--date-order"},
                 {"45322", LEAT_INVALID, "--time-unit"},
                 {"2023-02-29", LEAT_CORRUPT, "exists"},
                 {"2024-01-31T25:00", LEAT_CORRUPT, "exists"},
                 {"13/13/2024", LEAT_CORRUPT, "exists"},
                 {"1e30", LEAT_CORRUPT, "out of range"},
                 {"2024-01-31 10:00 IST", LEAT_CORRUPT, "not a time"},
                 {"2024-01-31T10:00+25:00", LEAT_CORRUPT, "not a time"},
                 {"", LEAT_CORRUPT, "not a time"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t time_ms;
        leat_error err = {0};
        leat_status status = timestamp_parse(leat_str(cases[i].text),
                                             &(struct timestamp_options){0}, &time_ms, &err);
        ck_assert_msg(status == cases[i].status && strstr(err.message, cases[i].message) != NULL,
                      "%s: %s", cases[i].text, err.message);
    }
}
END_TEST

START_TEST(a_formatted_time_is_the_c_librarys_and_reads_back)
{
    struct rng rng = {test_seed()};
    for (int round = 0; round < 5000; round++) {
        int64_t time_ms = (int64_t)rng_below(&rng, 280000000000000) - 30000000000000;
        char ours[TIMESTAMP_TEXT_BYTES];
        char theirs[TIMESTAMP_TEXT_BYTES];
        struct tm parts;
        size_t size = strftime(theirs, sizeof theirs, "%Y-%m-%dT%H:%M:%S",
                               gmtime_r(&(time_t){floor_divide(time_ms, 1000)}, &parts));
        int64_t again;
        ck_assert_mem_eq(timestamp_format(time_ms, ours), theirs, size);
        ck_assert(timestamp_parse_iso8601(leat_str(ours), &again) && again == time_ms);
    }
    char text[TIMESTAMP_TEXT_BYTES];
    ck_assert_str_eq(timestamp_format(INT64_MIN, text), "-292275055-05-16T16:47:04.192Z");
    ck_assert_str_eq(timestamp_format(INT64_MAX, text), "+292278994-08-17T07:12:55.807Z");
}
END_TEST

static struct time_zone *given_zone(const char *name)
{
    struct time_zone *zone;
    leat_error err;
    ck_assert_ok(time_zone_open(name, &zone, &err), &err);
    return zone;
}

START_TEST(zones_agree_with_the_c_library)
{
    static const char *const names[] = {"America/New_York", "Europe/Dublin", "Australia/Lord_Howe",
                                        "Asia/Kolkata",     "America/Nuuk",  "Africa/Casablanca"};
    struct rng rng = {test_seed()};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct time_zone *zone = given_zone(names[i]);
        /* NOLINTNEXTLINE(concurrency-mt-unsafe): a test has a process to itself. */
        ck_assert_int_eq(setenv("TZ", names[i], 1), 0);
        tzset();
        for (int round = 0; round < 1000; round++) {
            time_t at = (time_t)rng_below(&rng, 7000000000) - 2000000000;
            struct tm parts;
            ck_assert_int_eq(time_zone_offset_s(zone, at), localtime_r(&at, &parts)->tm_gmtoff);
        }
        time_zone_free(zone);
    }
}
END_TEST

START_TEST(a_local_time_near_a_change_of_clocks_has_one_meaning)
{
    struct time_zone *zone = given_zone("America/New_York");
    struct timestamp_options options = {.zone = zone};
    expect_time("2013-03-10 02:30", options, "2013-03-10T07:30:00.000Z");
    expect_time("2013-03-10 03:00", options, "2013-03-10T07:00:00.000Z");
    expect_time("2013-11-03 01:30", options, "2013-11-03T05:30:00.000Z");
    expect_time("2013-11-03 02:00", options, "2013-11-03T07:00:00.000Z");
    expect_time("2013-11-03 02:00Z", options, "2013-11-03T02:00:00.000Z");
    time_zone_free(zone);
    options.zone = zone = given_zone("+0530");
    expect_time("2013-11-03", options, "2013-11-02T18:30:00.000Z");
    time_zone_free(zone);
    ck_assert_int_eq(time_zone_open("Europe/Atlantis", &zone, NULL), LEAT_NOT_FOUND);
    ck_assert_int_eq(time_zone_decode(leat_str("TZif2"), &zone, NULL), LEAT_CORRUPT);
}
END_TEST

TEST_SUITE(time, the_usual_spellings_give_one_instant, options_settle_what_the_text_leaves_open,
           an_ambiguous_time_names_its_flag_and_an_impossible_one_is_bad,
           a_formatted_time_is_the_c_librarys_and_reads_back, zones_agree_with_the_c_library,
           a_local_time_near_a_change_of_clocks_has_one_meaning);
