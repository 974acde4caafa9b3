#include "tests/system/library/stage.h"

#include "client/producer/partitioner.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* Tokens are the records' numbers. */
struct reports {
    int64_t count;
    int64_t failed;
    int64_t out_of_order;
    pthread_t thread;
    leat_error last_error;
};

static void *token_of(int64_t number)
{
    return (void *)(intptr_t)number; /* NOLINT(performance-no-int-to-ptr) */
}

/* For one partition that starts empty. */
static void count_report(void *context, const leat_delivery *delivery)
{
    struct reports *reports = context;
    int64_t offset = delivery->error != NULL ? LEAT_NO_OFFSET : reports->count - reports->failed;
    reports->out_of_order +=
        delivery->token != token_of(reports->count) || delivery->offset != offset;
    reports->count++;
    reports->thread = pthread_self();
    if (delivery->error != NULL) {
        reports->failed++;
        reports->last_error = *delivery->error;
    }
}

static leat_status send_sized(struct stage *stage, int64_t number, size_t size, uint32_t flags)
{
    uint8_t *value = mem_zalloc(1, size);
    store_i64(value, number);
    leat_record record = {
        .value = bytes_of(value, size), .token = token_of(number), .flags = flags};
    leat_status status = leat_send(stage->client, stage->topic, &record, &stage->err);
    free(value);
    return status;
}

START_TEST(every_part_of_a_record_comes_back_and_null_differs_from_empty)
{
    struct stage *stage = stage_open(2, NULL);
    leat_header headers[] = {{leat_str("a"), leat_str("1")}, {leat_str("a"), {0}}};
    const leat_record sent[] = {
        {leat_str("key"), leat_str("value"), headers, 2, .time_ms = TIME_OF(5)},
        {leat_str(""), {0}, .time_ms = TIME_OF(1)},
        {{0}, leat_str(""), .flags = LEAT_SEND_EXACT_TIME},
    };
    for (size_t i = 0; i < COUNT_OF(sent); i++) {
        leat_record record = sent[i];
        record.partition = 1;
        record.flags |= LEAT_SEND_TO_PARTITION;
        OK(leat_send(stage->client, stage->topic, &record, &stage->err));
    }
    leat_consumer *consumer = subscribe(stage, NULL);
    for (size_t i = 0; i < COUNT_OF(sent); i++) {
        leat_record got = receive_one(stage, consumer);
        ck_assert(bytes_equal(got.key, sent[i].key) && bytes_equal(got.value, sent[i].value));
        ck_assert((got.key.data == NULL) == (sent[i].key.data == NULL));
        ck_assert((got.value.data == NULL) == (sent[i].value.data == NULL));
        ck_assert_str_eq(got.topic, stage->topic);
        ck_assert(got.partition == 1 && got.offset == (int64_t)i && got.time_ms == sent[i].time_ms);
        ck_assert_uint_eq(got.header_count, sent[i].header_count);
        if (got.header_count > 0)
            ck_assert(bytes_is(got.headers[0].value, "1") && bytes_is(got.headers[1].name, "a") &&
                      got.headers[1].value.data == NULL);
    }
    stage_close(stage);
}
END_TEST

START_TEST(each_codec_shrinks_the_traffic_and_reads_back)
{
    for (int codec = LEAT_COMPRESSION_GZIP; codec <= LEAT_COMPRESSION_ZSTD; codec++) {
        struct stage *stage = stage_open(1, LEAT_OPTIONS(.compression = (leat_compression)codec));
        for (int64_t number = 0; number < 2000; number++)
            OK(send_sized(stage, number, 1000, 0));
        expect_numbers(stage, subscribe(stage, NULL), 0, 2000);
        ck_assert_uint_lt(stats_of(stage->client).bytes_out, 2000 * 1000 / 3);
        stage_close(stage);
    }
}
END_TEST

START_TEST(each_record_gets_one_report_in_order_with_its_token_and_offset)
{
    for (int acks = LEAT_ACKS_ALL; acks <= LEAT_ACKS_LEADER; acks++) {
        struct reports reports = {0};
        struct stage *stage =
            stage_open(1, LEAT_OPTIONS(.on_delivery = count_report, .context = &reports,
                                       .acks = (leat_acks)acks, .batch_bytes = 4000));
        for (int64_t number = 0; number < 5000; number++)
            OK(send_sized(stage, number, 8 + (size_t)number % 50, 0));
        OK(leat_flush(stage->client, PATIENCE_MS, &stage->err));
        ck_assert(reports.count == 5000 && reports.failed == 0 && reports.out_of_order == 0);
        ck_assert(!pthread_equal(reports.thread, pthread_self()));
        leat_stats stats = stats_of(stage->client);
        ck_assert(stats.records_acknowledged == 5000 && stats.buffered_bytes == 0);
        stage_close(stage);
    }
}
END_TEST

START_TEST(records_sent_without_acknowledgement_arrive)
{
    struct stage *stage = stage_open(1, LEAT_OPTIONS(.acks = LEAT_ACKS_NONE, .batch_bytes = 4000));
    send_numbers(stage, 0, 0, 3000);
    expect_numbers(stage, subscribe(stage, NULL), 0, 3000);
    stage_close(stage);
}
END_TEST

START_TEST(closing_delivers_what_is_still_lingering)
{
    struct stage *stage = stage_open(1, LEAT_OPTIONS(.linger_ms = 100000));
    OK(send_sized(stage, 0, 8, 0));
    leat_close(stage->client);
    stage->client = stage_connect(stage, NULL);
    ck_assert_int_eq(offset_at(stage, 0, leat_at(LEAT_LATEST, 0)), 1);
    stage_close(stage);
}
END_TEST

enum {
    THREADS = 4,
    PER_THREAD = 10000
};

struct sender {
    struct stage stage;
    uint8_t key;
};

static void *send_from_thread(void *argument)
{
    struct sender *sender = argument;
    struct stage *stage = &sender->stage;
    for (int64_t number = 0; number < PER_THREAD; number++) {
        uint8_t value[100] = {0};
        store_i64(value, number);
        leat_record record = {.key = bytes_of(&sender->key, 1),
                              .value = bytes_of(value, sizeof value)};
        OK(leat_send(stage->client, stage->topic, &record, &stage->err));
        if (number % 1000 == 0)
            ck_assert_uint_le(stats_of(stage->client).buffered_bytes, 128 << 10);
    }
    OK(leat_flush(stage->client, PATIENCE_MS, &stage->err));
    return NULL;
}

START_TEST(several_threads_share_a_small_buffer_and_each_keeps_its_order)
{
    struct stage *stage =
        stage_open(3, LEAT_OPTIONS(.buffer_bytes = 128 << 10, .linger_ms = 100000));
    struct sender senders[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        senders[i] = (struct sender){*stage, (uint8_t)i};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, send_from_thread, &senders[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    int64_t next[THREADS] = {0};
    leat_consumer *consumer = subscribe(stage, NULL);
    for (int i = 0; i < THREADS * PER_THREAD; i++) {
        leat_record record = receive_one(stage, consumer);
        if (number_of(&record) != next[record.key.data[0]]++ ||
            record.partition != partition_of_key(LEAT_PARTITION_MURMUR2, record.key, 3))
            ck_abort_msg("record %d is out of place", i);
    }
    ck_assert_uint_eq(stats_of(stage->client).records_sent, (size_t)THREADS * PER_THREAD);
    stage_close(stage);
}
END_TEST

START_TEST(records_without_keys_fill_a_batch_and_then_move_on)
{
    struct stage *stage = stage_open(4, LEAT_OPTIONS(.batch_bytes = 2000, .linger_ms = 100000));
    for (int64_t number = 0; number < 400; number++)
        OK(send_sized(stage, number, 100, 0));
    OK(leat_flush(stage->client, PATIENCE_MS, &stage->err));
    for (int32_t partition = 0; partition < 4; partition++)
        ck_assert_int_gt(offset_at(stage, partition, leat_at(LEAT_LATEST, 0)), 0);
    ck_assert_uint_lt(stats_of(stage->client).batches_sent, 200);
    stage_close(stage);
}
END_TEST

START_TEST(a_batch_over_the_topics_limit_is_split_and_only_a_record_over_it_fails)
{
    struct reports reports = {0};
    struct stage *stage = stage_open(
        0, LEAT_OPTIONS(.on_delivery = count_report, .context = &reports, .linger_ms = 100000));
    leat_setting limit = {"max.message.bytes", "2000"};
    OK(leat_create_topic(stage->client, stage->topic,
                         LEAT_NEW_TOPIC(.partitions = 1, .settings = &limit, .setting_count = 1),
                         &stage->err));
    for (int64_t number = 0; number < 200; number++)
        OK(send_sized(stage, number, number == 120 ? 3000 : 100, 0));
    FAILS(leat_flush(stage->client, PATIENCE_MS, &stage->err), LEAT_FULL, "1 record failed");
    ck_assert(reports.count == 200 && reports.failed == 1 && reports.out_of_order == 0);
    OK(leat_flush(stage->client, 0, &stage->err));

    leat_consumer *consumer = subscribe(stage, NULL);
    expect_numbers(stage, consumer, 0, 120);
    expect_numbers(stage, consumer, 121, 200);
    stage_close(stage);
}
END_TEST

START_TEST(a_send_that_cannot_work_is_refused_with_the_cause)
{
    struct stage *stage = stage_open(2, LEAT_OPTIONS(.no_auto_create = true));
    leat_client *client = stage->client;
    leat_record record = {.value = leat_str("v")};
    FAILS(leat_send(client, "client-absent", &record, &stage->err), LEAT_NOT_FOUND,
          "leat topic create");
    FAILS(leat_send(client, "a b", &record, &stage->err), LEAT_INVALID, "cannot name a topic");
    FAILS(send_sized(stage, 0, 2 << 20, 0), LEAT_FULL, "max.request.size");
    record = (leat_record){.partition = 2, .flags = LEAT_SEND_TO_PARTITION};
    FAILS(leat_send(client, stage->topic, &record, &stage->err), LEAT_NOT_FOUND, "no partition 2");
    record = (leat_record){.time_ms = -5};
    FAILS(leat_send(client, stage->topic, &record, &stage->err), LEAT_INVALID, "1970");
    ck_assert_uint_eq(stats_of(client).records_sent, 0);
    stage_close(stage);
}
END_TEST

START_TEST(sending_creates_a_missing_topic)
{
    struct stage *stage = stage_open(0, NULL);
    OK(send_sized(stage, 7, 8, 0));
    expect_numbers(stage, subscribe(stage, NULL), 7, 8);
    stage_close(stage);
}
END_TEST

static void note_partition(void *context, const leat_delivery *delivery)
{
    *(int32_t *)context = MAX(*(int32_t *)context, delivery->partition);
}

START_TEST(a_running_producer_notices_added_partitions)
{
    int32_t highest = 0;
    struct stage *stage =
        stage_open(1, LEAT_OPTIONS(.metadata_max_age_ms = 50, .on_delivery = note_partition,
                                   .context = &highest));
    OK(send_sized(stage, 0, 8, 0));
    OK(leat_flush(stage->client, PATIENCE_MS, &stage->err));
    leat_client *administrator = stage_connect(stage, NULL);
    OK(leat_add_partitions(administrator, stage->topic, 3, &stage->err));
    UNTIL_TRUE(highest == 2)
    {
        OK(send_sized(stage, 0, 8, 0));
        OK(leat_flush(stage->client, PATIENCE_MS, &stage->err));
    }
    leat_close(administrator);
    stage_close(stage);
}
END_TEST

START_TEST(an_event_loop_can_send_and_receive_without_ever_blocking)
{
    struct reports reports = {0};
    struct stage *stage =
        stage_open(1, LEAT_OPTIONS(.on_delivery = count_report, .context = &reports,
                                   .reports_in_step = true, .buffer_bytes = 32 << 10));
    leat_consumer *consumer = subscribe(stage, LEAT_SUBSCRIPTION(.group = stage->group));
    struct pollfd ready = {leat_fd(stage->client), POLLIN, 0};
    int64_t sent = 0;
    int64_t received = 0;
    while (received < 3000 || reports.count < 3000) {
        ck_assert_int_eq(poll(&ready, 1, PATIENCE_MS), 1);
        OK(leat_step(stage->client, &stage->err));
        leat_status status = LEAT_AGAIN;
        while (sent < 3000 && (status = send_sized(stage, sent, 100, LEAT_SEND_NO_WAIT)) == LEAT_OK)
            sent++;
        ck_assert(sent == 3000 || status == LEAT_AGAIN);
        leat_record record;
        while ((status = leat_receive(consumer, 0, &record, &stage->err)) == LEAT_OK)
            ck_assert_int_eq(number_of(&record), received++);
        ck_assert_int_eq(status, LEAT_TIMEOUT);
    }
    ck_assert(reports.out_of_order == 0 && pthread_equal(reports.thread, pthread_self()));
    stage_close(stage);
}
END_TEST

static void flush_inside_report(void *context, const leat_delivery *delivery)
{
    struct stage *stage = *(struct stage **)context;
    (void)delivery;
    FAILS(leat_flush(stage->client, PATIENCE_MS, &stage->err), LEAT_INVALID, "would wait");
}

START_TEST(a_callback_that_would_wait_for_itself_is_told_so)
{
    for (int in_step = 0; in_step <= 1; in_step++) {
        struct stage *stage = NULL;
        stage = stage_open(1, LEAT_OPTIONS(.on_delivery = flush_inside_report,
                                           .context = (void *)&stage, .reports_in_step = in_step));
        send_numbers(stage, 0, 0, 1);
        ck_assert_int_eq(stage->err.status, LEAT_INVALID);
        stage_close(stage);
    }
}
END_TEST

TEST_SUITE(producing, every_part_of_a_record_comes_back_and_null_differs_from_empty,
           each_codec_shrinks_the_traffic_and_reads_back,
           each_record_gets_one_report_in_order_with_its_token_and_offset,
           records_sent_without_acknowledgement_arrive, closing_delivers_what_is_still_lingering,
           several_threads_share_a_small_buffer_and_each_keeps_its_order,
           records_without_keys_fill_a_batch_and_then_move_on,
           a_batch_over_the_topics_limit_is_split_and_only_a_record_over_it_fails,
           a_send_that_cannot_work_is_refused_with_the_cause, sending_creates_a_missing_topic,
           a_running_producer_notices_added_partitions,
           an_event_loop_can_send_and_receive_without_ever_blocking,
           a_callback_that_would_wait_for_itself_is_told_so);
