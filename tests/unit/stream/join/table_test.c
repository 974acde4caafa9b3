#include "tests/unit/stream/join/sides.h"

static leat_stream *temporal(struct rig *rig, leat_stream *table)
{
    return leat_temporal_join(side(rig, "left", 0), table, LEAT_JOIN(.kind = LEAT_LEFT_JOIN));
}

START_TEST(a_row_takes_the_version_of_its_time)
{
    struct rig *rig = rig_new(NULL);
    struct capture *out = capture_joined(rig, temporal(rig, side(rig, "right", 0)));
    rig_start(rig, NULL);
    put(rig, "right", "a", 5, 50);
    put(rig, "right", "a", 10, 100);
    put(rig, "right", "a", 11, 110);
    put(rig, "left", "a", 4, 1);
    put(rig, "left", "a", 9, 2);
    put(rig, "left", "a", 10, 3);
    ck_assert_str_eq(capture_changes(out), "+I[[a, 4, 1, null, null]@4] +I[[a, 9, 2, 5, 50]@9] "
                                           "+I[[a, 10, 3, 10, 100]@10]");
    ck_assert_str_eq(rig_look_up(rig, "join", LEAT_VALUES(leat_text(leat_str("a")))),
                     "[a, 10, 100]");
    rig_free(rig);
}
END_TEST

START_TEST(a_row_waits_for_the_watermark_of_the_table)
{
    struct rig *rig = rig_new(NULL);
    struct capture *out = capture_joined(rig, temporal(rig, side(rig, "right", 0)));
    rig_start(rig, NULL);
    put(rig, "left", "a", 10, 1);
    put(rig, "left", "-", 100, 0);
    put(rig, "right", "a", 10, 50);
    ck_assert_str_eq(capture_changes(out), "");
    put(rig, "right", "a", 10, 60);
    put(rig, "right", "b", 11, 0);
    ck_assert_str_eq(capture_changes(out), "+I[[a, 10, 1, 10, 60]@10]");
    rig_free(rig);
}
END_TEST

static leat_stream *compacted(struct rig *rig, bool watermarked)
{
    const leat_source *source = LEAT_SOURCE(.columns = "k text from $key, price integer",
                                            .tombstones = true, .in_order = watermarked);
    return leat_key_by(leat_from_topic(rig->pipeline, "prices", source), "k");
}

static void queue_price(struct rig *rig, const char *key, const char *value, int64_t time_ms)
{
    leat_record record = {.key = leat_str(key), .value = leat_str(value), .time_ms = time_ms};
    ck_assert_ok(leat_driver_queue(rig->driver, "prices", &record, &rig->err), &rig->err);
}

START_TEST(a_tombstone_deletes_from_its_time_on)
{
    struct rig *rig = rig_new(NULL);
    struct capture *out = capture_joined(rig, temporal(rig, compacted(rig, true)));
    rig_start(rig, NULL);
    queue_price(rig, "a", "{\"price\": 7}", 5);
    queue_price(rig, "a", NULL, 10);
    put(rig, "left", "a", 9, 1);
    put(rig, "left", "a", 10, 2);
    rig_finish(rig);
    ck_assert_str_eq(capture_changes(out), "+I[[a, 9, 1, 7]@9] +I[[a, 10, 2, null]@10]");
    rig_free(rig);
}
END_TEST

START_TEST(a_tombstone_has_the_time_of_its_record)
{
    struct rig *rig = rig_new(NULL);
    const leat_source *source =
        LEAT_SOURCE(.columns = "k text from $key, at integer", .time = "at", .tombstones = true);
    struct capture *out = capture_joined(rig, leat_from_topic(rig->pipeline, "prices", source));
    rig_start(rig, NULL);
    queue_price(rig, "a", "{\"at\": 7}", 5);
    queue_price(rig, "a", NULL, 10);
    queue_price(rig, "a", " ", 11);
    rig_run(rig);
    ck_assert_str_eq(capture_changes(out), "+I[[a, 7, false]@7] +I[[a, null, true]@10]");
    rig_free(rig);
}
END_TEST

START_TEST(rows_wait_until_the_table_is_loaded)
{
    for (uint64_t seed = 1; seed <= 12; seed++) {
        struct rig *rig = rig_new(NULL);
        leat_stream *stream = side(rig, "left", 0);
        struct capture *out =
            capture_joined(rig, leat_table_join(stream, compacted(rig, false), NULL));
        rig_start(rig,
                  LEAT_DRIVER(.seed = test_seed() + seed, .parallelism = (int32_t)(1 + seed % 3)));
        rig_queue(rig, "left", 0, "{'k': 'a', 't': 1, 'v': 1}");
        rig_queue(rig, "left", 0, "{'k': 'b', 't': 2, 'v': 2}");
        queue_price(rig, "b", "{\"price\": 1}", 1);
        for (int i = 0; i < 20; i++)
            queue_price(rig, "a", "{\"price\": 1}", 1);
        queue_price(rig, "b", NULL, 1);
        queue_price(rig, "a", "{\"price\": 7}", 1);
        rig_run(rig);
        ck_assert_str_eq(capture_folded(out), "[[a, 1, 1, 7]@1]");

        rig_restart(rig, (int32_t)(1 + seed % 2));
        queue_price(rig, "b", "{\"price\": 9}", 1);
        rig_run(rig);
        put(rig, "left", "b", 3, 3);
        ck_assert_str_eq(capture_folded(out), "[[a, 1, 1, 7]@1] [[b, 3, 3, 9]@3]");
        ck_assert_int_eq(rig_counts(rig, "join").watermark_ms, 3);
        rig_free(rig);
    }
}
END_TEST

START_TEST(a_table_that_ends_is_loaded_to_its_end)
{
    struct rig *rig = rig_new(NULL);
    const leat_source *source = LEAT_SOURCE(.columns = "k text, price integer", .until_end = true);
    leat_stream *table = leat_key_by(leat_from_topic(rig->pipeline, "prices", source), "k");
    struct capture *out = capture_joined(rig, leat_table_join(side(rig, "left", 0), table, NULL));
    rig_start(rig, NULL);
    put(rig, "left", "a", 5, 1);
    put(rig, "left", "a", 9, 2);
    rig_restart(rig, 2);
    rig_send(rig, "prices", "{'k': 'a', 'price': 7}");
    ck_assert_str_eq(capture_changes(out), "");
    rig_finish(rig);
    ck_assert_str_eq(capture_changes(out), "+I[[a, 5, 1, 7]@5] +I[[a, 9, 2, 7]@9]");
    rig_free(rig);
}
END_TEST

START_TEST(rows_that_wait_for_the_table_hold_time_back_though_their_stream_is_idle)
{
    for (int32_t parallelism = 1; parallelism <= 3; parallelism++) {
        struct rig *rig = rig_new(NULL);
        const leat_source *sales = LEAT_SOURCE(.columns = "k text, t integer, v integer",
                                               .time = "t", .in_order = true, .idle_ms = 100);
        const leat_source *prices = LEAT_SOURCE(.columns = "k text", .until_end = true);
        leat_stream *stream = leat_key_by(leat_from_topic(rig->pipeline, "left", sales), "k");
        leat_stream *table = leat_key_by(leat_from_topic(rig->pipeline, "prices", prices), "k");
        leat_stream *joined = leat_table_join(stream, table, NULL);
        leat_stream *all = leat_key_by(leat_union(joined, side(rig, "other", 0)), "v");
        struct capture *out = rig_capture(
            rig, leat_aggregate(leat_window(all, LEAT_WINDOW(.size_ms = 10)), "count(*) as n"));
        rig_start(rig, LEAT_DRIVER(.parallelism = parallelism));
        put(rig, "left", "a", 5, 1);
        rig_wait(rig, 1000);
        put(rig, "other", "b", 25, 2);
        rig_send(rig, "prices", "{'k': 'a'}");
        rig_finish(rig);
        ck_assert_str_eq(capture_folded(out), "[1, 0, 10, 1] [2, 20, 30, 1]");
        rig_free(rig);
    }
}
END_TEST

START_TEST(a_result_that_is_updated_is_a_table)
{
    struct rig *rig = rig_new(NULL);
    leat_stream *sums = leat_aggregate(side(rig, "right", 100), "sum(v) as total");
    struct capture *out = capture_joined(rig, temporal(rig, sums));
    rig_start(rig, NULL);
    put(rig, "right", "a", 1, 1);
    put(rig, "right", "a", 10, 10);
    put(rig, "right", "a", 5, 100);
    put(rig, "left", "a", 0, 0);
    put(rig, "left", "a", 7, 0);
    put(rig, "left", "a", 10, 0);
    rig_finish(rig);
    ck_assert_str_eq(capture_changes(out),
                     "+I[[a, 0, 0, null]@0] +I[[a, 7, 0, 1]@7] +I[[a, 10, 0, 111]@10]");
    rig_free(rig);
}
END_TEST

START_TEST(a_stream_that_is_updated_joins_only_a_table_that_ends)
{
    for (int ends = 0; ends < 2; ends++) {
        struct rig *rig = rig_new(NULL);
        const leat_source *source =
            LEAT_SOURCE(.columns = "k text, price integer", .until_end = ends);
        leat_stream *table = leat_key_by(leat_from_topic(rig->pipeline, "prices", source), "k");
        leat_stream *sums = leat_aggregate(side(rig, "left", 0), "sum(v) as total");
        struct capture *out = rig_capture(rig, leat_table_join(sums, table, NULL));
        if (ends) {
            rig_start(rig, NULL);
            put(rig, "left", "a", 1, 5);
            put(rig, "left", "a", 2, 3);
            rig_send(rig, "prices", "{'k': 'a', 'price': 7}");
            rig_finish(rig);
            ck_assert_str_eq(capture_changes(out), "+I[a, 5, 7] -U[a, 5, 7] +U[a, 8, 7]");
        } else {
            rig_expect_refusal(rig, "the left input is a result that is updated");
        }
        rig_free(rig);
    }
}
END_TEST

START_TEST(a_table_is_loaded_through_the_operators_before_it)
{
    for (uint64_t seed = 1; seed <= 6; seed++) {
        struct rig *rig = rig_new(NULL);
        leat_stream *sums = leat_aggregate(side(rig, "right", 0), "sum(v) as total");
        leat_stream *table = leat_table_join(side(rig, "middle", 0), sums, NULL);
        leat_stream *left = leat_key_by(leat_project(side(rig, "left", 0), "k"), "k");
        struct capture *out = rig_capture(rig, leat_table_join(left, table, NULL));
        rig_start(rig,
                  LEAT_DRIVER(.seed = test_seed() + seed, .parallelism = (int32_t)(1 + seed % 3)));
        rig_queue(rig, "left", 0, "{'k': 'a', 't': 1}");
        rig_queue(rig, "middle", 0, "{'k': 'a', 't': 2, 'v': 3}");
        for (int i = 1; i <= 10; i++)
            rig_queue(rig, "right", 0, "{'k': 'a', 't': %d, 'v': %d}", i, i);
        rig_run(rig);
        ck_assert_str_eq(capture_folded(out), "[a, 2, 3, 55]");
        rig_free(rig);
    }
}
END_TEST

START_TEST(a_table_has_no_outer_side)
{
    struct rig *rig = rig_new(NULL);
    leat_table_join(side(rig, "left", 0), side(rig, "right", 0), LEAT_JOIN(.kind = LEAT_FULL_JOIN));
    rig_expect_refusal(rig, "an inner or a left join");
    rig_free(rig);
}
END_TEST

TEST_SUITE(table, a_row_takes_the_version_of_its_time, a_row_waits_for_the_watermark_of_the_table,
           a_tombstone_deletes_from_its_time_on, a_tombstone_has_the_time_of_its_record,
           rows_wait_until_the_table_is_loaded, a_table_that_ends_is_loaded_to_its_end,
           rows_that_wait_for_the_table_hold_time_back_though_their_stream_is_idle,
           a_result_that_is_updated_is_a_table,
           a_stream_that_is_updated_joins_only_a_table_that_ends,
           a_table_is_loaded_through_the_operators_before_it, a_table_has_no_outer_side);
