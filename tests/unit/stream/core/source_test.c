#include "client/stream/run/pacing.h"
#include "tests/unit/stream/rig.h"

#define DAY_MS INT64_C(86400000)

static void send_record(struct rig *rig, const leat_record *record)
{
    ck_assert_ok(leat_driver_send(rig->driver, "in", record, &rig->err), &rig->err);
}

START_TEST(columns_come_from_the_value_and_from_the_record_around_it)
{
    struct rig *rig = rig_new(NULL);
    struct capture *rows = rig_capture(
        rig,
        leat_from_topic(rig->pipeline, "in",
                        LEAT_SOURCE(.columns = "id integer from $key, x double from at.1, \"the "
                                               "price\" decimal(10, 2), blob bytes, "
                                               "t timestamp from $time, topic text from $input, p "
                                               "int from $partition, o int from $offset, "
                                               "trace text from $header.trace-id")));
    rig_start(rig, LEAT_DRIVER(.partitions = 2));
    leat_header header = {leat_str("trace-id"), leat_str("t1")};
    send_record(rig, &(leat_record){leat_str("7"),
                                    leat_str("{\"at\":[1,2.5],\"the price\":3,\"blob\":\"aGk=\"}"),
                                    &header, 1, 99, .partition = 1});
    send_record(rig, &(leat_record){
                         .value = leat_str("\xef\xbb\xbf {}\r\n"), .time_ms = -1, .partition = 1});
    ck_assert_str_eq(
        capture_changes(rows),
        "+I[7, 2.5, 3.00, hi, 99, in, 1, 0, t1] +I[null, null, null, null, null, in, 1, 1, null]");
    rig_free(rig);
}
END_TEST

START_TEST(csv_and_raw_records_are_read_and_blank_ones_counted)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    struct capture *csv = rig_capture(
        rig, leat_from_topic(rig->pipeline, "in",
                             LEAT_SOURCE(.format = LEAT_FORMAT_CSV, .columns = "a text, n integer",
                                         .delimiter = ';')));
    struct capture *raw = rig_capture(rig, leat_from_topic(rig->pipeline, "in", NULL));
    rig_start(rig, NULL);
    rig_send(rig, "in", "'x;''y'; 5\r\n");
    rig_send(rig, "in", ";");
    rig_send(rig, "in", " ");
    send_record(rig, &(leat_record){.key = leat_str("k")});
    rig_send(rig, "in", "a;1;2");
    ck_assert_str_eq(capture_changes(csv), "+I[x;\"y, 5] +I[null, null]");
    ck_assert_str_eq(
        capture_changes(raw),
        "+I[null, \"x;\"\"y\"; 5\r\n] +I[null, ;] +I[null,  ] +I[k, null] +I[null, a;1;2]");
    ck_assert_str_eq((const char *)rig->bad_rows.data,
                     "source-1 in 0 4: it has 3 cells, and 2 columns are declared\n");
    leat_counts counts = rig_counts(rig, "source-1");
    ck_assert(counts.rows_in == 5 && counts.rows_out == 2 && counts.filtered == 2 &&
              counts.bad == 1);
    rig_free(rig);
}
END_TEST

static struct rig *given_timed_rows(const leat_pipeline_options *options, int64_t idle_ms,
                                    int32_t parallelism)
{
    struct rig *rig = rig_new(options);
    leat_stream *rows = leat_from_topic(rig->pipeline, "in",
                                        LEAT_SOURCE(.columns = "t integer, k text", .time = "t",
                                                    .max_delay_ms = 2, .idle_ms = idle_ms));
    leat_name(leat_to_topic(leat_key_by(rows, "k"), "out", NULL), "sink");
    rig_start(rig, LEAT_DRIVER(.parallelism = parallelism, .partitions = 2, .now_ms = 1000));
    return rig;
}

static int64_t watermark_after(struct rig *rig, int32_t partition, int time_ms)
{
    rig_queue(rig, "in", partition, "{'t':%d}", time_ms);
    rig_run(rig);
    return rig_counts(rig, "sink").watermark_ms;
}

START_TEST(the_watermark_is_the_least_of_the_partitions_and_never_falls)
{
    for (int32_t parallelism = 1; parallelism <= 3; parallelism++) {
        struct rig *rig = given_timed_rows(NULL, 0, parallelism);
        ck_assert_int_eq(watermark_after(rig, 0, 50), LEAT_NO_TIME);
        rig_wait(rig, DAY_MS);
        ck_assert_int_eq(watermark_after(rig, 1, 10), 8);
        ck_assert_int_eq(watermark_after(rig, 1, 5), 8);
        rig_restart(rig, 0);
        ck_assert_int_eq(watermark_after(rig, 1, 6), 8);
        rig_restart(rig, 4 - parallelism);
        ck_assert_int_eq(rig_counts(rig, "sink").watermark_ms, 8);
        ck_assert_int_eq(watermark_after(rig, 1, 70), 48);
        rig_finish(rig);
        ck_assert_int_eq(rig_counts(rig, "sink").watermark_ms, LEAT_END_OF_TIME);
        rig_free(rig);
    }
}
END_TEST

START_TEST(an_idle_partition_lets_time_go_on_and_all_idle_follow_the_clock)
{
    for (int32_t parallelism = 1; parallelism <= 3; parallelism++) {
        struct rig *rig = given_timed_rows(NULL, 100, parallelism);
        rig_wait(rig, 60);
        ck_assert_int_eq(watermark_after(rig, 0, 50), LEAT_NO_TIME);
        rig_wait(rig, 40);
        ck_assert_int_eq(rig_counts(rig, "sink").watermark_ms, 48);
        rig_wait(rig, 59);
        ck_assert_int_eq(rig_counts(rig, "sink").watermark_ms, 48);
        rig_wait(rig, 1);
        ck_assert_int_eq(rig_counts(rig, "sink").watermark_ms, 148);
        ck_assert_int_eq(watermark_after(rig, 1, 60), 148);
        ck_assert_int_eq(watermark_after(rig, 0, 500), 148);
        ck_assert_int_eq(watermark_after(rig, 1, 300), 298);
        rig_free(rig);
    }
}
END_TEST

START_TEST(ingestion_time_is_the_clocks)
{
    struct rig *rig = rig_new(NULL);
    leat_to_topic(leat_from_topic(rig->pipeline, "in", LEAT_SOURCE(.ingestion_time = true)), "out",
                  NULL);
    rig_start(rig, LEAT_DRIVER(.now_ms = 1000));
    rig_wait(rig, 500);
    send_record(rig, &(leat_record){.value = leat_str("v"), .time_ms = 7});
    rig_wait(rig, 500);
    leat_record record;
    ck_assert_ok(leat_driver_receive(rig->driver, "out", &record, &rig->err), &rig->err);
    ck_assert_int_eq(record.time_ms, 1500);
    ck_assert_int_eq(rig_counts(rig, "to-topic-1").watermark_ms, 2000);
    rig_free(rig);
}
END_TEST

START_TEST(a_bad_row_stops_the_run_by_default_and_says_where_it_is)
{
    struct rig *rig = given_timed_rows(NULL, 0, 1);
    rig_queue(rig, "in", 1, "{'t':1}");
    rig_queue(rig, "in", 1, "{'t':2,}");
    rig_expect_failure(rig, LEAT_INVALID, "source-1: in, partition 1, offset 1: not valid JSON");
    ck_assert_uint_eq(rig_counts(rig, "source-1").bad, 1);
    rig_free(rig);
}
END_TEST

START_TEST(bad_rows_become_dead_letters_and_do_not_move_time)
{
    static const char *const bad[][2] = {
        {"{\"t\":null}", "its event time is null"},
        {"{\"t\":86401001}",
         "its event time, 1970-01-02T00:00:01.001Z, is more than a day ahead of the clock"},
        {"{\"t\":-9223372036854775807}", "its event time, -9223372036854775807 ms, is none"},
        {"{\"t\":\"soon\"}", "field t: \"soon\" is not a whole number of 64 bits"},
        {"12", "\"12\" is not a JSON object"},
    };
    struct rig *rig = given_timed_rows(
        LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_DEAD_LETTER, .dead_letter_topic = "dead"), 0, 2);
    watermark_after(rig, 0, 86401000);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        send_record(rig, &(leat_record){leat_str("key"), leat_str(bad[i][0]), .partition = 1});
        leat_record letter;
        ck_assert_ok(leat_driver_receive(rig->driver, "dead", &letter, &rig->err), &rig->err);
        ck_assert(bytes_is(letter.key, "key") && bytes_is(letter.value, bad[i][0]) &&
                  letter.header_count == 5);
        ck_assert_str_eq((const char *)letter.headers[0].value.data, bad[i][1]);
        ck_assert(bytes_is(letter.headers[2].value, "in") &&
                  bytes_is(letter.headers[3].value, "1"));
        ck_assert_int_eq(letter.headers[4].value.data[0] - '0', (int)i);
    }
    ck_assert_int_eq(watermark_after(rig, 1, 5), 3);
    ck_assert_uint_eq(rig_counts(rig, "source-1").bad, COUNT_OF(bad));
    rig_free(rig);
}
END_TEST

START_TEST(advice_names_the_sources_fields_and_leaves_what_it_quotes)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    rig_capture(rig, leat_from_topic(rig->pipeline, "in", LEAT_SOURCE(.columns = "t timestamp")));
    rig_start(rig, NULL);
    rig_send(rig, "in", "{'t':5}");
    rig_send(rig, "in", "{'t':'01/02/2024'}");
    rig_send(rig, "in", "{'t':'5\\' --text'}");
    const char *const causes[] = {"give .time_unit s,", "give .date_order dmy",
                                  "\"5\" --text\" is not"};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        ck_assert_ptr_nonnull(strstr((const char *)rig->bad_rows.data, causes[i]));
    rig_free(rig);
}
END_TEST

START_TEST(a_partition_waits_only_after_many_rows_ahead_in_a_row)
{
    int64_t rows = 0;
    pacing_count(&rows, true, AHEAD_ROWS_MAX - 1);
    ck_assert(!pacing_must_wait(rows, true));
    pacing_count(&rows, true, 1);
    ck_assert(pacing_must_wait(rows, true) && !pacing_must_wait(rows, false));
    pacing_count(&rows, false, 1);
    ck_assert(!pacing_must_wait(rows, true));
}
END_TEST

START_TEST(quiet_time_goes_on_from_what_the_split_has_noted)
{
    const struct split split = {.quiet_ms = 30};
    int64_t since_ms = END_OF_TIME;
    ck_assert_int_eq(pacing_quiet_ms(&since_ms, &split, 1000), 30);
    ck_assert_int_eq(pacing_quiet_ms(&since_ms, &split, 1200), 230);
}
END_TEST

START_TEST(a_bad_time_in_a_run_of_like_records_costs_only_its_own_row)
{
    struct rig *rig = rig_new(LEAT_PIPELINE(.bad_rows = LEAT_BAD_ROWS_SKIP));
    struct capture *rows =
        rig_capture(rig, leat_from_topic(rig->pipeline, "in",
                                         LEAT_SOURCE(.columns = "t integer, o integer", .time = "t",
                                                     .in_order = true)));
    rig_start(rig, LEAT_DRIVER(.now_ms = 1000));
    struct bag wanted = {0};
    for (int i = 0; i < 3000; i++) {
        if (i % 301 == 300)
            rig_queue(rig, "in", 0, "{'t':%s,'o':%d}", i % 2 == 0 ? "null" : "99999999", i);
        else
            rig_queue(rig, "in", 0, "{'t':%d,'o':%d}", i, i);
        bag_add(&wanted, i % 301 != 300, "[%d, %d]", i, i);
    }
    rig_run(rig);
    ck_assert_str_eq(capture_folded(rows), bag_text(&wanted));
    leat_counts counts = rig_counts(rig, "source-1");
    ck_assert(counts.bad == 9 && counts.watermark_ms == 2999);
    ck_assert_ptr_nonnull(
        strstr((const char *)rig->bad_rows.data, "in 0 2708: its event time is null"));
    bag_free(&wanted);
    rig_free(rig);
}
END_TEST

TEST_SUITE(source, a_bad_time_in_a_run_of_like_records_costs_only_its_own_row,
           a_partition_waits_only_after_many_rows_ahead_in_a_row,
           quiet_time_goes_on_from_what_the_split_has_noted,
           advice_names_the_sources_fields_and_leaves_what_it_quotes,
           columns_come_from_the_value_and_from_the_record_around_it,
           csv_and_raw_records_are_read_and_blank_ones_counted,
           the_watermark_is_the_least_of_the_partitions_and_never_falls,
           an_idle_partition_lets_time_go_on_and_all_idle_follow_the_clock,
           ingestion_time_is_the_clocks, a_bad_row_stops_the_run_by_default_and_says_where_it_is,
           bad_rows_become_dead_letters_and_do_not_move_time);
