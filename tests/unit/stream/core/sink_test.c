#include "tests/unit/stream/rig.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static leat_stream *rows(struct rig *rig)
{
    return leat_from_topic(rig->pipeline, "in", LEAT_SOURCE(.columns = "k text, n integer"));
}

static leat_stream *sums(struct rig *rig)
{
    return leat_aggregate(leat_key_by(rows(rig), "k"), "sum(n) as total");
}

/* Each new record as "KEY=VALUE", after any header's value. */
static const char *written(struct rig *rig, const char *topic)
{
    struct buffer *out = &rig->scratch;
    out->size = 0;
    for (leat_record record; leat_driver_receive(rig->driver, topic, &record, NULL) == LEAT_OK;)
        buffer_format(out, "%s%s%s=%s", out->size == 0 ? "" : " ",
                      record.header_count == 0 ? "" : (const char *)record.headers[0].value.data,
                      record.key.data == NULL ? "null" : (const char *)record.key.data,
                      record.value.data == NULL ? "null" : (const char *)record.value.data);
    buffer_u8(out, 0);
    return (const char *)out->data;
}

START_TEST(rows_go_to_a_topic_in_each_format_under_their_key)
{
    struct rig *rig = rig_new(NULL);
    leat_stream *in = rows(rig);
    leat_to_topic(in, "json", NULL);
    leat_to_topic(leat_key_by(in, "k"), "csv", LEAT_SINK(.format = LEAT_FORMAT_CSV));
    leat_to_topic(in, "raw", LEAT_SINK(.format = LEAT_FORMAT_RAW, .value = "n", .key = "n, k"));
    leat_to_topic(leat_from_topic(rig->pipeline, "in", NULL), "copy", NULL);
    rig_start(rig, NULL);
    rig_send(rig, "in", "{'k':'=a,\\'','n':-1}");
    rig_send(rig, "in", "{'k':''}");
    ck_assert_str_eq(written(rig, "json"),
                     "null={\"k\":\"=a,\\\"\",\"n\":-1} null={\"k\":\"\",\"n\":null}");
    ck_assert_str_eq(written(rig, "csv"), "=a,\"=\"=a,\"\"\",-1 =\"\",");
    ck_assert_str_eq(written(rig, "raw"),
                     "{\"n\":-1,\"k\":\"=a,\\\"\"}=-1 {\"n\":null,\"k\":\"\"}=null");
    ck_assert_str_eq(written(rig, "copy"), "null={\"k\":\"=a,\\\"\",\"n\":-1} null={\"k\":\"\"}");
    rig_free(rig);
}
END_TEST

static bool is_small(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context;
    (void)scope;
    return leat_get_integer(row, "total") < 10;
}

START_TEST(an_updated_result_goes_to_a_topic_as_upserts_or_as_a_changelog)
{
    struct rig *rig = rig_new(NULL);
    leat_stream *small = leat_filter(sums(rig), is_small, NULL);
    leat_to_topic(small, "upserts", LEAT_SINK(.format = LEAT_FORMAT_RAW, .value = "total"));
    leat_to_topic(small, "changes",
                  LEAT_SINK(.format = LEAT_FORMAT_RAW, .value = "total", .changelog = true));
    rig_start(rig, LEAT_DRIVER(.parallelism = 2, .seed = test_seed()));
    for (const char *n = "5304"; *n != '\0'; n++)
        rig_queue(rig, "in", 0, "{'k':'a','n':%c}", *n);
    rig_run(rig);
    ck_assert_str_eq(written(rig, "upserts"), "a=5 a=8 a=null");
    ck_assert_str_eq(written(rig, "changes"), "+Ia=5 -Ua=5 +Ua=8 -Da=8");
    rig_free(rig);

    rig = rig_new(NULL);
    leat_to_topic(leat_project(sums(rig), "total"), "upserts", NULL);
    rig_expect_refusal(rig, "to-topic-1: its rows are updated, and it is not known which columns");
    rig_free(rig);
}
END_TEST

START_TEST(an_update_is_never_split_by_a_batch_or_a_shuffle)
{
    for (int32_t parallelism = 1; parallelism <= 2; parallelism++) {
        struct rig *rig = rig_new(NULL);
        leat_stream *totals =
            leat_key_by(leat_project(sums(rig), "k, k as again, total"), "k, again");
        leat_to_topic(totals, "out", NULL);
        rig_start(rig, LEAT_DRIVER(.parallelism = parallelism));
        for (int i = 0; i < 5000; i++)
            rig_queue(rig, "in", 0, "{'k':'%060d','n':1}", i % 3);
        rig_run(rig);
        ck_assert_uint_eq(rig_counts(rig, "to-topic-1").rows_out, 5000);
        rig_free(rig);
    }
}
END_TEST

static void expect_printed(int writer, int reader, const leat_sink *options, const char *wanted)
{
    int saved = dup(STDOUT_FILENO);
    ck_assert(fflush(stdout) == 0 && dup2(writer, STDOUT_FILENO) >= 0);
    struct rig *rig = rig_new(NULL);
    leat_print(sums(rig), options);
    rig_start(rig, NULL);
    rig_send(rig, "in", "{'k':'=1+1','n':-5}");
    rig_send(rig, "in", "{'k':'\\u001b[2J\\u009b','n':1}");
    rig_free(rig);
    ck_assert(dup2(saved, STDOUT_FILENO) >= 0 && close(saved) == 0);
    char text[200] = "";
    for (size_t size = 0; size < strlen(wanted) && strncmp(text, wanted, size) == 0; size++)
        ck_assert_int_eq(read(reader, text + size, 1), 1);
    ck_assert_str_eq(text, wanted);
}

START_TEST(printed_text_can_drive_neither_a_spreadsheet_nor_a_terminal)
{
    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_NONBLOCK), 0);
    expect_printed(ends[1], ends[0], LEAT_SINK(.format = LEAT_FORMAT_CSV),
                   "change,k,total\n+I,'=1+1,-5\n+I,\033[2J\xc2\x9b,1\n");
    expect_printed(ends[1], ends[0],
                   LEAT_SINK(.format = LEAT_FORMAT_CSV, .value = "k", .exact_csv = true),
                   "change,k\n+I,=1+1\n+I,\033[2J\xc2\x9b\n");
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    char name[64];
    ck_assert(master >= 0 && unlockpt(master) == 0 && ptsname_r(master, name, sizeof name) == 0);
    int terminal = open(name, O_WRONLY | O_NOCTTY);
    expect_printed(terminal, master, LEAT_SINK(.format = LEAT_FORMAT_RAW, .value = "k"),
                   "+I =1+1\r\n+I ?[2J??\r\n");
    ck_assert(close(terminal) == 0 && close(master) == 0 && close(ends[0]) == 0 &&
              close(ends[1]) == 0);
}
END_TEST

START_TEST(a_key_that_is_too_long_makes_a_bad_row_and_a_letter_that_fits)
{
    struct rig *rig =
        rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_DEAD_LETTER, .dead_letter_topic = "dead"));
    struct capture *totals = rig_capture(rig, sums(rig));
    rig_start(rig, LEAT_DRIVER(.parallelism = 2));
    rig_queue(rig, "in", 0, "{'k':'a','n':1}");
    rig_queue(rig, "in", 0, "{'k':'%0*d','n':1}", 3 * LEAT_KEY_MAX_BYTES, 0);
    rig_send(rig, "in", "{'k':'a','n':1}");
    ck_assert_str_eq(capture_folded(totals), "[a, 2]");
    ck_assert_ptr_nonnull(
        strstr((const char *)rig->bad_rows.data, " in 0 1: its key takes 3145732 bytes"));
    leat_record letter;
    ck_assert_ok(leat_driver_receive(rig->driver, "dead", &letter, &rig->err), &rig->err);
    ck_assert(letter.value.size < 1000000 && bytes_is(letter.headers[5].name, "leat.cut_from"));
    rig_free(rig);
}
END_TEST

START_TEST(state_past_its_limit_is_an_error_that_names_the_operator)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.max_state_bytes = 100000));
    leat_name(sums(rig), "totals");
    rig_start(rig, LEAT_DRIVER(.parallelism = 2));
    for (int i = 0; i < 3000; i++)
        rig_queue(rig, "in", 0, "{'k':'%d','n':1}", i);
    rig_expect_failure(rig, LEAT_FULL, "totals: its state takes");
    rig_free(rig);
}
END_TEST

static void lay_out(void *context, const leat_row *row, leat_scope *scope)
{
    (void)context, (void)row;
    LEAT_EMIT(scope, leat_json(leat_str("{\n  \"a b\": [1, 2]\r\n}\n")));
}

START_TEST(a_row_of_json_takes_one_line)
{
    struct rig *rig = rig_new(NULL);
    leat_to_topic(leat_map(rows(rig), "j json", lay_out, NULL), "out", NULL);
    rig_start(rig, NULL);
    rig_send(rig, "in", "{}");
    ck_assert_str_eq(written(rig, "out"), "null={\"j\":{\"a b\":[1,2]}}");
    rig_free(rig);
}
END_TEST

TEST_SUITE(sink, a_row_of_json_takes_one_line, rows_go_to_a_topic_in_each_format_under_their_key,
           an_updated_result_goes_to_a_topic_as_upserts_or_as_a_changelog,
           an_update_is_never_split_by_a_batch_or_a_shuffle,
           printed_text_can_drive_neither_a_spreadsheet_nor_a_terminal,
           a_key_that_is_too_long_makes_a_bad_row_and_a_letter_that_fits,
           state_past_its_limit_is_an_error_that_names_the_operator);
