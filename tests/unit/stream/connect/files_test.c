#include "common/base/rng.h"
#include "tests/unit/stream/connect/desk.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define TEXT(literal)                                   \
    {                                                   \
        (const uint8_t *)(literal), sizeof(literal) - 1 \
    }

START_TEST(files_as_people_save_them_give_the_same_rows)
{
    static const struct {
        const char *name;
        leat_bytes text;
    } files[] = {
        {"a.jsonl", TEXT("{\"name\":\"Zoë\",\"price\":1.5}\n{\"name\":\"007\"}\n")},
        {"a.jsonl",
         TEXT("\ufeff{\"name\":\"Zoë\",\"price\":1.5} \r\n\r\n\ufeff{\"name\":\"007\"}")},
        {"a.jsonl", TEXT("\n{\"name\":\"Zo\xeb\",\t\"price\":1.5}\r{\"name\":\"007\"}\r")},
        {"a.json", TEXT("[\n {\"name\": \"Zoë\",\n  \"price\": 1.5},\n {\"name\": \"007\"}\n]\n")},
        {"a.csv", TEXT("name,price\nZoë,1.5\n007,\n")},
        {"a.csv", TEXT("Prices\r\n\r\nPrice;NAME\r\n1,5;Zo\xeb\r\nNA;007\r\n")},
        {"a.tsv", TEXT("name\tprice\nZoë\t1.5\n007\t\n")},
        {"a.csv", TEXT("\xff\xfen\0a\0m\0e\0,\0p\0r\0i\0c\0e\0\n\0Z\0o\0\xeb\0,\0001\0.\0005\0\n\0"
                       "0\0000\0007\0,\0\n\0")},
    };
    for (size_t i = 0; i < COUNT_OF(files) * 2; i++) {
        struct desk desk = desk_new();
        desk_write_bytes(&desk, files[i / 2].name, "w", files[i / 2].text);
        desk_read(&desk, i % 2 == 0 ? files[i / 2].name : "",
                  LEAT_SOURCE(.columns = "name text, price double"), NULL);
        rig_run(desk.rig);
        ck_assert_str_eq(capture_changes(desk.rows), "+I[Zoë, 1.5] +I[007, null]");
        ck_assert_int_eq(rig_counts(desk.rig, "in").watermark_ms, LEAT_END_OF_TIME);
        rig_free(desk.rig);
    }
}
END_TEST

START_TEST(raw_lines_have_their_numbers)
{
    struct desk desk = desk_new();
    desk_write(&desk, "a.log", "one\n\n two \r\nthree");
    desk_read(&desk, "a.log",
              LEAT_SOURCE(.format = LEAT_FORMAT_RAW, .columns = "n int from $offset, line text"),
              NULL);
    rig_run(desk.rig);
    ck_assert_str_eq(capture_changes(desk.rows), "+I[1, one] +I[3,  two ] +I[4, three]");
    rig_free(desk.rig);
}
END_TEST

START_TEST(a_bad_row_is_reported_with_its_file_and_line)
{
    struct desk desk = desk_new();
    desk_write(&desk, "a.jsonl", "{\"n\":1}\n{\"n\":2}\n{\"n\":\n\n{\"n\":\"x\"}\n{\"n\":3}\n");
    desk_write(&desk, "b.csv", "n,m\n4,0\n5\n6,0\n");
    desk_read(&desk, "", LEAT_SOURCE(.columns = "n int"), NULL);
    rig_run(desk.rig);
    ck_assert_str_eq(capture_changes(desk.rows), "+I[1] +I[2] +I[3] +I[4] +I[6]");
    static const char *const places[] = {"a.jsonl -1 3: ", "a.jsonl -1 5: ", "b.csv -1 3: "};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        ck_assert_ptr_nonnull(strstr((const char *)desk.rig->bad_rows.data, places[i]));
    leat_counts counts = rig_counts(desk.rig, "in");
    ck_assert_uint_eq(counts.rows_in, 8);
    ck_assert_uint_eq(counts.bad, 3);
    rig_free(desk.rig);
}
END_TEST

START_TEST(what_cannot_be_read_says_why)
{
    static const struct {
        const char *path;
        leat_status status;
        const char *words;
    } cases[] = {
        {"absent.csv", LEAT_NOT_FOUND, "absent.csv: No such file"},
        {"absent/*.csv", LEAT_NOT_FOUND, "absent/: No such file"},
        {"*.jsonl", LEAT_NOT_FOUND, "no file is found at"},
        {"drafts", LEAT_NOT_FOUND, "other than hidden or temporary"},
        {"misspelt.csv", LEAT_INVALID,
         "misspelt.csv:1: no column is named \"day\" (did you mean \"days\"?)"},
        {"ambiguous.csv", LEAT_INVALID, ".date_order"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct desk desk = desk_new();
        desk_write(&desk, "drafts/a.csv.tmp", "day\n");
        desk_write(&desk, "misspelt.csv", "days,n\n2024-01-31,1\n");
        desk_write(&desk, "ambiguous.csv", "day,n\n01/02/2024,1\n");
        desk_read(&desk, cases[i].path, LEAT_SOURCE(.columns = "day timestamp"), NULL);
        rig_expect_failure(desk.rig, cases[i].status, cases[i].words);
        rig_free(desk.rig);
    }
}
END_TEST

START_TEST(advice_names_options_and_leaves_the_users_text_alone)
{
    struct desk desk = desk_new();
    desk_write(&desk, "a.jsonl", "{\"t\":\"01/02/2024\"}\n{\"t\":\"--text\"}\n");
    desk_read(&desk, "a.jsonl", LEAT_SOURCE(.columns = "t timestamp"), NULL);
    rig_run(desk.rig);
    ck_assert_ptr_nonnull(strstr((const char *)desk.rig->bad_rows.data, "give .date_order"));
    ck_assert_ptr_nonnull(strstr((const char *)desk.rig->bad_rows.data, "\"--text\""));
    rig_free(desk.rig);
}
END_TEST

START_TEST(a_dialect_settles_what_is_ambiguous)
{
    struct desk desk = desk_new();
    desk_write(&desk, "a.csv", "02/01/1970|1.234|-\n");
    desk_read(&desk, "a.csv",
              LEAT_SOURCE(.columns = "day timestamp, n int, m int", .date_order = "dmy"),
              LEAT_FILES(.dialect = LEAT_DIALECT(.decimal_mark = ',', .no_header = true,
                                                 .names = "day,n,m", .nulls = "?, -")));
    rig_run(desk.rig);
    ck_assert_str_eq(capture_changes(desk.rows), "+I[86400000, 1234, null]");
    rig_free(desk.rig);

    struct rig *rig = rig_new(NULL);
    (void)leat_from_files(rig->pipeline, "a.csv", NULL,
                          LEAT_FILES(.dialect = LEAT_DIALECT(.encoding = "runes")));
    rig_expect_refusal(rig, "no encoding is called \"runes\"");
    rig_free(rig);
}
END_TEST

START_TEST(a_path_is_a_file_a_folder_or_a_pattern)
{
    static const char *const names[] = {"b/2.log",     "a/1.log",      "a/deep/3.txt", "a/.4.log",
                                        "a/5.log.tmp", "_spark/6.log", "[7].log"};
    static const char *const cases[][2] = {
        {"", "+I[[7].log] +I[a/1.log] +I[a/deep/3.txt] +I[b/2.log]"},
        {"*/*.log", "+I[a/1.log] +I[b/2.log]"},
        {"[a]", "+I[a/1.log] +I[a/deep/3.txt]"},
        {"a/.4.log", "+I[a/.4.log]"},
        {"[7].log", "+I[[7].log]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct desk desk = desk_new();
        for (size_t j = 0; j < COUNT_OF(names); j++)
            desk_write(&desk, names[j], names[j]);
        desk_read(&desk, cases[i][0],
                  LEAT_SOURCE(.format = LEAT_FORMAT_RAW, .columns = "line text"), NULL);
        rig_run(desk.rig);
        ck_assert_str_eq(capture_changes(desk.rows), cases[i][1]);
        rig_free(desk.rig);
    }
}
END_TEST

/* The numbers below `count`, in files that are each in order but overlap at random. */
static void deal_numbers(const struct desk *desk, struct rng *rng, size_t files, int64_t count)
{
    struct buffer *texts = mem_zalloc(files, sizeof *texts);
    for (int64_t n = 0; n < count; n++) {
        size_t file = (size_t)n < files ? (size_t)n : rng_below(rng, files);
        if (file % 3 == 0)
            buffer_format(&texts[file], "%s%ld,x\n", texts[file].size == 0 ? "n,m\n" : "", (long)n);
        else
            buffer_format(&texts[file], file % 3 == 1 ? "%s{\"n\":%ld}\n" : "%s{\"n\":%ld}",
                          file % 3 == 1           ? ""
                          : texts[file].size == 0 ? "["
                                                  : ",",
                          (long)n);
    }
    for (size_t file = 0; file < files; file++) {
        char name[64];
        (void)snprintf(name, sizeof name, "%u-%zu.%s", (unsigned)rng_below(rng, 100), file,
                       file % 3 == 0 ? "csv" : "json");
        buffer_text(&texts[file], file % 3 == 2 ? "]" : "");
        desk_write_bytes(desk, name, "w", buffer_bytes(&texts[file]));
        buffer_free(&texts[file]);
    }
    free(texts);
}

static void read_shaken(struct rng *rng, size_t files, int64_t count)
{
    struct desk desk = desk_new();
    struct numbers numbers = {0};
    deal_numbers(&desk, rng, files, count);
    leat_for_each(leat_from_files(desk.rig->pipeline, desk.folder.path,
                                  LEAT_SOURCE(.columns = "n int", .time = "n", .in_order = true),
                                  NULL),
                  numbers_note, &numbers);
    rig_start(desk.rig, LEAT_DRIVER(.real_inputs = true, .seed = rng_next(rng) | 1,
                                    .parallelism = 1 + (int32_t)rng_below(rng, 3)));
    rig_run(desk.rig);
    rig_restart(desk.rig, 1 + (int32_t)rng_below(rng, 3));
    rig_run(desk.rig);
    for (size_t i = 0; i < numbers.values.count; i++)
        if (numbers.values.items[i] < numbers.watermarks_ms.items[i])
            ck_abort_msg("%ld came after its watermark", (long)numbers.values.items[i]);
    numbers_expect_each_once(&numbers, count);
    rig_free(desk.rig);
}

START_TEST(each_row_comes_once_and_on_time_through_restarts)
{
    struct rng rng = {test_seed()};
    for (int round = 0; round < 4; round++)
        read_shaken(&rng, 3 + rng_below(&rng, 3), 9000);
}
END_TEST

START_TEST(many_files_need_few_descriptors)
{
    struct rng rng = {test_seed()};
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){48, limit.rlim_max}), 0);
    struct desk desk = desk_new();
    struct numbers numbers = {0};
    deal_numbers(&desk, &rng, 100, 1000);
    leat_for_each(leat_from_files(desk.rig->pipeline, desk.folder.path,
                                  LEAT_SOURCE(.columns = "n int"),
                                  LEAT_FILES(.follow = LEAT_FOLLOW_LINES)),
                  numbers_note, &numbers);
    rig_start(desk.rig, LEAT_DRIVER(.real_inputs = true));
    rig_run(desk.rig);
    numbers_expect_each_once(&numbers, 1000);
    rig_free(desk.rig);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
}
END_TEST

TEST_SUITE(files, files_as_people_save_them_give_the_same_rows, raw_lines_have_their_numbers,
           a_bad_row_is_reported_with_its_file_and_line, what_cannot_be_read_says_why,
           advice_names_options_and_leaves_the_users_text_alone,
           a_dialect_settles_what_is_ambiguous, a_path_is_a_file_a_folder_or_a_pattern,
           each_row_comes_once_and_on_time_through_restarts, many_files_need_few_descriptors);
