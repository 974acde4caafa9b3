#include "tests/system/library/stage.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

static void expect_end(struct stage *stage, leat_consumer *consumer, int64_t offset)
{
    leat_record record;
    FAILS(leat_receive(consumer, PATIENCE_MS, &record, &stage->err), LEAT_END, "to its end");
    ck_assert_int_eq(record.offset, offset);
    ck_assert_str_eq(record.topic, stage->topic);
}

START_TEST(a_consumer_starts_wherever_it_is_told)
{
    struct stage *stage = stage_open(1, NULL);
    send_numbers(stage, 0, 0, 100);
    const struct {
        leat_where from;
        int64_t first;
    } cases[] = {
        {{LEAT_EARLIEST, 0}, 0},
        {{LEAT_LATEST, 0}, 100},
        {{LEAT_AT_OFFSET, 42}, 42},
        {{LEAT_AT_OFFSET, 500}, 100},
        {{LEAT_BEFORE_END, 3}, 97},
        {{LEAT_BEFORE_END, 500}, 0},
        {{LEAT_AT_TIME, TIME_OF(7)}, 7},
        {{LEAT_AT_TIME, TIME_OF(7) + 1}, 8},
        {{LEAT_AT_TIME, TIME_OF(500)}, 100},
        {{LEAT_AT_TIME, -1}, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        leat_consumer *consumer =
            subscribe(stage, LEAT_SUBSCRIPTION(.from = cases[i].from, .report_ends = true));
        expect_numbers(stage, consumer, cases[i].first, 100);
        expect_end(stage, consumer, 100);
        ck_assert_int_eq(offset_at(stage, 0, cases[i].from), cases[i].first);
        leat_consumer_close(consumer);
    }
    stage_close(stage);
}
END_TEST

/* The fetch is parked for longer than the test's patience, so each seek has to withdraw it. */
START_TEST(a_seek_takes_effect_at_once_and_leaves_the_last_record_readable)
{
    struct stage *stage = stage_open(1, NULL);
    send_numbers(stage, 0, 0, 100);
    leat_consumer *consumer = subscribe(stage, LEAT_SUBSCRIPTION(.fetch_wait_ms = 2 * PATIENCE_MS));
    leat_record first = receive_one(stage, consumer);
    OK(leat_seek(consumer, stage->topic, 0, leat_at(LEAT_AT_OFFSET, 90), &stage->err));
    ck_assert_int_eq(number_of(&first), 0);
    expect_numbers(stage, consumer, 90, 100);
    OK(leat_seek(consumer, NULL, LEAT_ALL_PARTITIONS, leat_at(LEAT_AT_TIME, TIME_OF(20)),
                 &stage->err));
    expect_numbers(stage, consumer, 20, 100);
    FAILS(leat_seek(consumer, stage->topic, 1, leat_at(LEAT_EARLIEST, 0), &stage->err),
          LEAT_NOT_FOUND, "not assigned");
    stage_close(stage);
}
END_TEST

START_TEST(a_paused_partition_waits_and_goes_on_where_it_was)
{
    struct stage *stage = stage_open(2, NULL);
    send_numbers(stage, 0, 0, 1000);
    leat_consumer *consumer = subscribe(stage, LEAT_SUBSCRIPTION(.prefetch_bytes = 1024));
    expect_numbers(stage, consumer, 0, 10);
    OK(leat_pause(consumer, stage->topic, 0, &stage->err));
    send_numbers(stage, 1, 5000, 6000);
    expect_numbers(stage, consumer, 5000, 6000);
    leat_position paused = position_of(stage, consumer, 0);
    ck_assert(paused.paused && paused.offset == 10 && paused.latest == 1000 && paused.lag == 990);
    ck_assert_uint_eq(stats_of(stage->client).lag_records, 990);
    OK(leat_resume(consumer, stage->topic, 0, &stage->err));
    expect_numbers(stage, consumer, 10, 1000);
    ck_assert_uint_eq(stats_of(stage->client).records_received, 2000);
    stage_close(stage);
}
END_TEST

START_TEST(prefetching_stays_within_its_limit_and_serves_every_partition)
{
    enum {
        LIMIT = 32 << 10
    };
    struct stage *stage = stage_open(4, LEAT_OPTIONS(.batch_bytes = 4000));
    for (int32_t partition = 0; partition < 4; partition++)
        send_numbers(stage, partition, 0, 10000);
    leat_consumer *consumer = subscribe(stage, LEAT_SUBSCRIPTION(.prefetch_bytes = LIMIT));
    leat_cluster *cluster;
    OK(leat_describe_cluster(stage->client, &cluster, &stage->err));
    int64_t next[4] = {0};
    for (size_t total = 0, count; total < 40000; total += count) {
        leat_record records[64];
        OK(leat_receive_many(consumer, PATIENCE_MS, records, COUNT_OF(records), &count,
                             &stage->err));
        for (size_t i = 0; i < count; i++)
            if (number_of(&records[i]) != next[records[0].partition]++)
                ck_abort_msg("a record is out of place");
        ck_assert_uint_le(stats_of(stage->client).prefetched_bytes,
                          LIMIT + cluster->broker_count * (LIMIT / 2 + 1024));
    }
    ck_assert(next[0] == 10000 && next[1] == 10000 && next[2] == 10000 && next[3] == 10000);
    leat_free(cluster);
    stage_close(stage);
}
END_TEST

START_TEST(a_record_larger_than_every_fetch_limit_still_arrives)
{
    struct stage *stage = stage_open(2, NULL);
    leat_bytes value = bytes_of(mem_zalloc(1, 900000), 900000);
    for (int32_t i = 0; i < 4; i++) {
        leat_record record = {.value = value, .partition = i % 2, .flags = LEAT_SEND_TO_PARTITION};
        OK(leat_send(stage->client, stage->topic, &record, &stage->err));
    }
    leat_consumer *consumer =
        subscribe(stage, LEAT_SUBSCRIPTION(.partition_fetch_bytes = 1000, .prefetch_bytes = 4096));
    for (int i = 0; i < 4; i++)
        ck_assert(bytes_equal(receive_one(stage, consumer).value, value));
    bytes_free(value);
    stage_close(stage);
}
END_TEST

static leat_consumer *given_offset_10_is_gone(struct stage *stage, leat_gone_policy policy)
{
    send_numbers(stage, 0, 0, 100);
    leat_offset place = {stage->topic, 0, .offset = 10};
    OK(leat_set_group_offsets(stage->client, stage->group, &place, 1, &stage->err));
    place.offset = 60;
    OK(leat_delete_records(stage->client, &place, 1, &stage->err));
    return subscribe(
        stage, LEAT_SUBSCRIPTION(.group = stage->group, .if_gone = policy, .report_ends = true));
}

START_TEST(an_offset_that_is_gone_is_reported_once_and_reading_goes_on)
{
    struct stage *stage = stage_open(1, NULL);
    leat_consumer *consumer = given_offset_10_is_gone(stage, LEAT_GONE_REPORT);
    leat_record record;
    FAILS(leat_receive(consumer, PATIENCE_MS, &record, &stage->err), LEAT_OUT_OF_RANGE,
          "going on from offset 60");
    ck_assert(record.partition == 0 && record.offset == 10);
    expect_numbers(stage, consumer, 60, 100);
    stage_close(stage);
}
END_TEST

static void keep_warning(void *context, leat_log_level level, const char *line)
{
    if (level == LEAT_LOG_WARNING)
        (void)snprintf(context, 512, "%s", line);
}

START_TEST(the_other_policies_skip_with_a_warning_or_stop)
{
    char warning[512] = "";
    struct stage *stage = stage_open(1, LEAT_OPTIONS(.on_log = keep_warning, .context = warning));
    expect_numbers(stage, given_offset_10_is_gone(stage, LEAT_GONE_EARLIEST), 60, 100);
    stage_close(stage);
    ck_assert_ptr_nonnull(strstr(warning, "offset 10 of"));

    stage = stage_open(1, NULL);
    expect_end(stage, given_offset_10_is_gone(stage, LEAT_GONE_LATEST), 100);
    stage_close(stage);

    stage = stage_open(1, NULL);
    leat_consumer *consumer = given_offset_10_is_gone(stage, LEAT_GONE_FAIL);
    leat_record record;
    for (int i = 0; i < 2; i++)
        FAILS(leat_receive(consumer, PATIENCE_MS, &record, &stage->err), LEAT_OUT_OF_RANGE, "seek");
    OK(leat_seek(consumer, stage->topic, 0, leat_at(LEAT_AT_OFFSET, 95), &stage->err));
    expect_numbers(stage, consumer, 95, 100);
    stage_close(stage);
}
END_TEST

START_TEST(a_topic_that_is_created_again_is_not_read_from_the_old_offset)
{
    struct stage *stage = stage_open(1, NULL);
    send_numbers(stage, 0, 0, 10);
    leat_consumer *consumer = subscribe(stage, NULL);
    expect_numbers(stage, consumer, 0, 10);
    OK(leat_pause(consumer, NULL, LEAT_ALL_PARTITIONS, &stage->err));
    OK(leat_delete_topic(stage->client, stage->topic, &stage->err));
    OK(leat_create_topic(stage->client, stage->topic, LEAT_NEW_TOPIC(.partitions = 1),
                         &stage->err));
    send_numbers(stage, 0, 100, 130);
    OK(leat_resume(consumer, NULL, LEAT_ALL_PARTITIONS, &stage->err));
    leat_record record;
    FAILS(leat_receive(consumer, PATIENCE_MS, &record, &stage->err), LEAT_OUT_OF_RANGE,
          "created again");
    expect_numbers(stage, consumer, 100, 130);
    stage_close(stage);
}
END_TEST

START_TEST(a_pattern_picks_up_topics_and_partitions_that_appear_later)
{
    struct stage *stage = stage_open(0, LEAT_OPTIONS(.metadata_max_age_ms = 50));
    struct stage *other = stage_open(0, NULL);
    char pattern[128];
    leat_consumer *consumer;
    (void)snprintf(pattern, sizeof pattern, "%s.*.temp", stage->topic);
    OK(leat_subscribe(stage->client, pattern, NULL, &consumer, &stage->err));

    (void)snprintf(other->topic, sizeof other->topic, "%.32s.roof.wind", stage->topic);
    send_numbers(other, 0, 100, 101);
    (void)snprintf(other->topic, sizeof other->topic, "%.32s.roof.temp", stage->topic);
    send_numbers(other, 0, 0, 5);
    expect_numbers(stage, consumer, 0, 5);
    OK(leat_add_partitions(other->client, other->topic, 8, &stage->err));
    send_numbers(other, 7, 5, 10);
    expect_numbers(stage, consumer, 5, 10);
    stage_close(other);
    stage_close(stage);
}
END_TEST

START_TEST(chosen_partitions_are_read_from_their_offsets_and_can_be_committed)
{
    struct stage *stage = stage_open(3, NULL);
    for (int32_t partition = 0; partition < 3; partition++)
        send_numbers(stage, partition, (int64_t)partition * 100, (int64_t)partition * 100 + 10);
    leat_consumer *consumer;
    OK(leat_subscribe(stage->client, NULL,
                      LEAT_SUBSCRIPTION(.group = stage->group, .manual_commit = true), &consumer,
                      &stage->err));
    OK(leat_assign(consumer, &(leat_offset){stage->topic, 1, .offset = 4}, 1, &stage->err));
    expect_numbers(stage, consumer, 104, 107);
    OK(leat_commit(consumer, &stage->err));
    OK(leat_assign(consumer, &(leat_offset){stage->topic, 2, .offset = -1}, 1, &stage->err));
    expect_numbers(stage, consumer, 200, 202);
    OK(leat_assign(consumer, &(leat_offset){stage->topic, 1, .offset = -1}, 1, &stage->err));
    expect_numbers(stage, consumer, 107, 110);

    leat_record record;
    OK(leat_assign(consumer, &(leat_offset){stage->topic, 9, .offset = 0}, 1, &stage->err));
    FAILS(leat_receive(consumer, PATIENCE_MS, &record, &stage->err), LEAT_NOT_FOUND,
          "no such partition");
    stage_close(stage);
}
END_TEST

static leat_client *client_to_stop; /* A signal handler has no other way to it. */

static void stop_client(int signal_number)
{
    (void)signal_number;
    leat_stop(client_to_stop); /* NOLINT(bugprone-signal-handler) */
}

START_TEST(a_signal_handler_stops_a_receive_and_the_way_out_still_works)
{
    struct stage *stage = stage_open(1, NULL);
    send_numbers(stage, 0, 0, 3);
    leat_consumer *consumer = subscribe(stage, LEAT_SUBSCRIPTION(.group = stage->group));
    expect_numbers(stage, consumer, 0, 3);
    client_to_stop = stage->client;
    ck_assert_int_eq(sigaction(SIGALRM, &(struct sigaction){.sa_handler = stop_client}, NULL), 0);
    ck_assert_int_eq(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL),
                     0);
    leat_record record;
    FAILS(leat_receive(consumer, LEAT_FOREVER, &record, &stage->err), LEAT_STOPPED, "stopped");
    FAILS(leat_receive(consumer, LEAT_FOREVER, &record, &stage->err), LEAT_STOPPED, "stopped");
    OK(leat_commit(consumer, &stage->err));
    ck_assert_int_eq(committed_offset(stage, 0), 3);
    send_numbers(stage, 0, 3, 4);
    stage_close(stage);
}
END_TEST

/* The fewest bytes that the client sends with any one fetch of the next few. */
static uint64_t bytes_of_a_quiet_fetch(struct stage *stage, leat_consumer *consumer)
{
    uint64_t fewest = UINT64_MAX;
    for (int i = 0; i < 5; i++) {
        leat_stats before = stats_of(stage->client), after;
        leat_record record;
        UNTIL_TRUE((after = stats_of(stage->client)).requests > before.requests + 1)
        FAILS(leat_receive(consumer, 5, &record, &stage->err), LEAT_TIMEOUT, "");
        fewest =
            MIN(fewest, (after.bytes_out - before.bytes_out) / (after.requests - before.requests));
    }
    return fewest;
}

START_TEST(quiet_partitions_are_not_named_in_each_fetch_and_miss_nothing)
{
    enum {
        PARTITIONS = 40
    };
    struct stage *stage = stage_open(PARTITIONS, NULL);
    leat_consumer *consumer =
        subscribe(stage, LEAT_SUBSCRIPTION(.report_ends = true, .fetch_wait_ms = 20));
    for (int i = 0; i < PARTITIONS; i++)
        expect_end(stage, consumer, 0);
    /* Each would take 33 bytes. */
    ck_assert_uint_lt(bytes_of_a_quiet_fetch(stage, consumer), 200);

    send_numbers(stage, 37, 0, 3);
    expect_numbers(stage, consumer, 0, 3);
    expect_end(stage, consumer, 3);

    OK(leat_pause(consumer, stage->topic, 37, &stage->err));
    ck_assert_uint_lt(bytes_of_a_quiet_fetch(stage, consumer), 200);
    send_numbers(stage, 37, 3, 5);
    send_numbers(stage, 2, 100, 101);
    expect_numbers(stage, consumer, 100, 101);
    expect_end(stage, consumer, 1);
    OK(leat_resume(consumer, stage->topic, 37, &stage->err));
    expect_numbers(stage, consumer, 3, 5);
    expect_end(stage, consumer, 5);

    /* To the place that the broker remembers, where it has nothing new to say. */
    OK(leat_seek(consumer, stage->topic, 37, leat_at(LEAT_AT_OFFSET, 5), &stage->err));
    expect_end(stage, consumer, 5);
    ck_assert_uint_lt(bytes_of_a_quiet_fetch(stage, consumer), 200);
    OK(leat_seek(consumer, stage->topic, 37, leat_at(LEAT_EARLIEST, 0), &stage->err));
    expect_numbers(stage, consumer, 0, 5);
    stage_close(stage);
}
END_TEST

TEST_SUITE(consuming, quiet_partitions_are_not_named_in_each_fetch_and_miss_nothing,
           a_consumer_starts_wherever_it_is_told,
           a_seek_takes_effect_at_once_and_leaves_the_last_record_readable,
           a_paused_partition_waits_and_goes_on_where_it_was,
           prefetching_stays_within_its_limit_and_serves_every_partition,
           a_record_larger_than_every_fetch_limit_still_arrives,
           an_offset_that_is_gone_is_reported_once_and_reading_goes_on,
           the_other_policies_skip_with_a_warning_or_stop,
           a_topic_that_is_created_again_is_not_read_from_the_old_offset,
           a_pattern_picks_up_topics_and_partitions_that_appear_later,
           chosen_partitions_are_read_from_their_offsets_and_can_be_committed,
           a_signal_handler_stops_a_receive_and_the_way_out_still_works);
