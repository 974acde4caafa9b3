/* These order the broker about, and leave it running. It must be the only one of its cluster. */
#include "tests/system/library/stage.h"

#include <pthread.h>
#include <stdatomic.h>

struct flood {
    struct stage stage;
    atomic_bool enough;
    int64_t sent;
};

static void *flood_topic(void *argument)
{
    struct flood *flood = argument;
    struct stage *stage = &flood->stage;
    for (; !flood->enough; flood->sent++) {
        uint8_t value[8];
        store_i64(value, flood->sent / 2);
        leat_record record = {.value = bytes_of(value, sizeof value),
                              .partition = (int32_t)(flood->sent % 2),
                              .flags = LEAT_SEND_TO_PARTITION};
        OK(leat_send(stage->client, stage->topic, &record, &stage->err));
    }
    OK(leat_flush(stage->client, PATIENCE_MS, &stage->err));
    return NULL;
}

/* Commits often, so that a member that is thrown out repeats records but cannot skip any. */
static void read_on(struct stage *stage, leat_consumer *consumer, int64_t next[2], int64_t total)
{
    while (next[0] + next[1] < total) {
        leat_record record = receive_one(stage, consumer);
        int64_t *expected = &next[record.partition];
        if (number_of(&record) != record.offset || record.offset > *expected)
            ck_abort_msg("a record was lost, stored twice or stored out of order");
        *expected = MAX(*expected, record.offset + 1);
    }
}

START_TEST(records_are_stored_once_and_in_order_while_the_broker_is_killed_and_comes_back)
{
    struct stage *stage =
        stage_open(2, LEAT_OPTIONS(.batch_bytes = 2000, .buffer_bytes = 64 << 10));
    leat_consumer *consumer =
        subscribe(stage, LEAT_SUBSCRIPTION(.group = stage->group, .commit_interval_ms = 20));
    struct flood flood = {.stage = *stage};
    pthread_t thread;
    int64_t next[2] = {0};
    ck_assert_int_eq(pthread_create(&thread, NULL, flood_topic, &flood), 0);
    for (int round = 0; round < 2; round++) {
        read_on(stage, consumer, next, (int64_t)stats_of(stage->client).records_sent + 5000);
        stage_order("kill");
        stage_order("start");
    }
    flood.enough = true;
    pthread_join(thread, NULL);
    read_on(stage, consumer, next, flood.sent);
    ck_assert_int_eq(offset_at(stage, 0, leat_at(LEAT_LATEST, 0)), next[0]);
    ck_assert_int_eq(offset_at(stage, 1, leat_at(LEAT_LATEST, 0)), next[1]);
    ck_assert_uint_gt(stats_of(stage->client).connections_lost, 0);
    stage_close(stage);
}
END_TEST

struct failures {
    int count;
    int maybe_stored;
};

static void count_failure(void *context, const leat_delivery *delivery)
{
    struct failures *failures = context;
    failures->count += delivery->error != NULL;
    failures->maybe_stored += delivery->maybe_stored;
}

START_TEST(without_a_broker_calls_end_with_its_address_and_later_records_get_through)
{
    struct stage *stage = stage_open(1, NULL);
    struct failures failures = {0};
    leat_client *hasty =
        stage_connect(stage, LEAT_OPTIONS(.delivery_timeout_ms = 2000, .call_timeout_ms = 2000,
                                          .on_delivery = count_failure, .context = &failures));
    leat_record record = {.value = leat_str("12345678")};
    UNTIL_TRUE(leat_send(hasty, stage->topic, &record, NULL) == LEAT_OK &&
               leat_flush(hasty, PATIENCE_MS, NULL) == LEAT_OK)
    failures.count = 0;
    stage_order("kill");

    leat_topics *topics;
    OK(leat_send(hasty, stage->topic, &record, &stage->err));
    FAILS(leat_describe_topics(hasty, NULL, &topics, &stage->err), LEAT_NETWORK, stage_brokers());
    FAILS(leat_flush(hasty, PATIENCE_MS, &stage->err), LEAT_NETWORK, stage_brokers());
    ck_assert_int_eq(failures.count, 1);

    stage_order("start");
    UNTIL_TRUE(leat_send(hasty, stage->topic, &record, NULL) == LEAT_OK &&
               leat_flush(hasty, PATIENCE_MS, NULL) == LEAT_OK)
    continue;
    ck_assert_int_ge(offset_at(stage, 0, leat_at(LEAT_LATEST, 0)), 2);
    leat_close(hasty);
    stage_close(stage);
}
END_TEST

START_TEST(closing_does_not_hang_on_a_frozen_broker_and_reports_every_record)
{
    struct failures failures = {0};
    struct stage *stage =
        stage_open(1, LEAT_OPTIONS(.close_timeout_ms = 200, .buffer_bytes = 64 << 10,
                                   .request_timeout_ms = 10 * PATIENCE_MS,
                                   .on_delivery = count_failure, .context = &failures));
    send_numbers(stage, 0, 0, 2);
    expect_numbers(stage, subscribe(stage, LEAT_SUBSCRIPTION(.group = stage->group)), 0, 2);
    stage_order("freeze");
    uint64_t batches = stats_of(stage->client).batches_sent;
    int sent = 0;
    leat_record record = {.value = leat_str("12345678"), .flags = LEAT_SEND_NO_WAIT};
    while (leat_send(stage->client, stage->topic, &record, &stage->err) == LEAT_OK)
        sent++;
    ck_assert_int_eq(stage->err.status, LEAT_AGAIN);
    ck_assert_uint_le(stats_of(stage->client).buffered_bytes, 64 << 10);
    UNTIL_TRUE(stats_of(stage->client).batches_sent > batches)
    FAILS(leat_flush(stage->client, 10, &stage->err), LEAT_TIMEOUT, "not yet acknowledged");
    stage_close(stage);
    stage_order("thaw");
    ck_assert(failures.count == sent && failures.maybe_stored > 0);
}
END_TEST

TEST_SUITE(outages, records_are_stored_once_and_in_order_while_the_broker_is_killed_and_comes_back,
           without_a_broker_calls_end_with_its_address_and_later_records_get_through,
           closing_does_not_hang_on_a_frozen_broker_and_reports_every_record);
