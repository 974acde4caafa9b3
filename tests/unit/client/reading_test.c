/* Consuming and committing while brokers die, freeze and lag, on simulated time. */
#include "tests/unit/client/mock.h"

#include "common/wire/kafka_error.h"

#define PATIENCE_MS LEAT_SECONDS(600)

/* Broker 0 leads partition 0, which has two records, and coordinates the group. */
static struct mock *given_a_cluster(void)
{
    struct mock *mock = mock_open_at("mock:9000,mock:9001", test_seed(), NULL);
    mock->has_groups = true;
    mock_append(mock, 0, 2, 3, 0);
    return mock;
}

static leat_consumer *subscribe(struct mock *mock, const leat_subscription *subscription)
{
    leat_consumer *consumer;
    leat_error err;
    ck_assert_ok(leat_subscribe(mock->client, "t", subscription, &consumer, &err), &err);
    return consumer;
}

static void expect_offsets(leat_consumer *consumer, int64_t first, int64_t end, int64_t within_ms)
{
    for (int64_t offset = first; offset < end; offset++) {
        leat_record record;
        leat_error err;
        ck_assert_ok(leat_receive(consumer, within_ms, &record, &err), &err);
        ck_assert_int_eq(record.offset, offset);
    }
}

static void wait_ms(struct mock *mock, int64_t duration_ms)
{
    schedule_run_for(&mock->schedule, duration_ms * 1000);
}

START_TEST(reading_goes_on_at_the_successor_of_a_frozen_leader)
{
    struct mock *mock = given_a_cluster();
    leat_consumer *consumer = subscribe(mock, NULL);
    expect_offsets(consumer, 0, 2, PATIENCE_MS);
    mock->brokers[0].is_frozen = true;
    wait_ms(mock, 1200);
    mock_move_leader(mock, 0, 1);
    mock_append(mock, 0, 2, 3, 0);
    expect_offsets(consumer, 2, 4, 100);
    mock_close(mock);
}
END_TEST

START_TEST(a_new_leader_that_has_no_offsets_to_give_yet_is_waited_for)
{
    struct mock *mock = given_a_cluster();
    leat_record record;
    mock->lookup_error = KAFKA_OFFSET_NOT_AVAILABLE;
    leat_consumer *consumer = subscribe(mock, NULL);
    ck_assert_int_eq(leat_receive(consumer, 100, &record, NULL), LEAT_TIMEOUT);
    mock->lookup_error = KAFKA_NONE;
    expect_offsets(consumer, 0, 2, 60);
    mock_close(mock);
}
END_TEST

START_TEST(r2_a_commit_carries_its_epoch_so_the_next_owner_notices_a_cut_below_it)
{
    struct mock *mock = given_a_cluster();
    struct mock_log *log = &mock->logs[0];
    size_t kept = log->batches.size;
    mock_move_leader(mock, 0, 1);
    mock_append(mock, 0, 2, 3, 0);
    leat_consumer *consumer = subscribe(mock, LEAT_SUBSCRIPTION(.group = "g"));
    leat_record record;
    leat_error err;
    expect_offsets(consumer, 0, 4, PATIENCE_MS);
    ck_assert_ok(leat_commit(consumer, &err), &err);
    leat_consumer_close(consumer);
    ck_assert(mock->group.committed[0].offset == 4 && mock->group.committed[0].leader_epoch == 1);

    log->batches.size = kept;
    log->end = 2;
    mock_move_leader(mock, 0, 2);
    mock_append(mock, 0, 3, 7, 0);
    consumer = subscribe(mock, LEAT_SUBSCRIPTION(.group = "g"));
    ck_assert_int_eq(leat_receive(consumer, PATIENCE_MS, &record, &err), LEAT_OUT_OF_RANGE);
    ck_assert_ptr_nonnull(strstr(err.message, "was cut from the log"));
    expect_offsets(consumer, 2, 5, PATIENCE_MS);
    mock_close(mock);
}
END_TEST

static void count_success(void *context, const leat_error *error)
{
    *(int64_t *)context += error == NULL;
}

/* One a millisecond, each further on. */
static void commit_for(struct mock *mock, leat_consumer *consumer, int64_t duration_ms,
                       leat_offset *place, int64_t *confirmed)
{
    for (int64_t i = 0; i < duration_ms; i++) {
        place->offset++;
        ASSERT(leat_commit_async(consumer, place, 1, count_success, confirmed, NULL) == LEAT_OK);
        wait_ms(mock, 1);
    }
}

START_TEST(commits_follow_the_coordinator_and_none_is_lost_or_overtaken)
{
    for (int is_frozen = 0; is_frozen <= 1; is_frozen++) {
        struct mock *mock = given_a_cluster();
        leat_consumer *consumer =
            subscribe(mock, LEAT_SUBSCRIPTION(.group = "g", .manual_commit = true));
        leat_offset place = {.topic = "t"};
        int64_t confirmed = 0;
        expect_offsets(consumer, 0, 2, PATIENCE_MS);
        commit_for(mock, consumer, 20, &place, &confirmed);
        mock_lag(mock, 2);
        mock->brokers[0].is_frozen = is_frozen;
        if (!is_frozen)
            mock_kill(mock, 0);
        commit_for(mock, consumer, is_frozen ? 1100 : 100, &place, &confirmed);
        mock_fence(mock, 0);
        commit_for(mock, consumer, 200, &place, &confirmed);
        wait_ms(mock, 10);
        ck_assert_int_eq(confirmed, place.offset);
        ck_assert_int_eq(mock->group.committed[0].offset, place.offset);
        ck_assert(mock->group.regressions == 0 && mock->group.generation == 1);
        mock_close(mock);
    }
}
END_TEST

START_TEST(a_join_that_a_frozen_coordinator_holds_goes_to_its_successor)
{
    struct mock *mock = given_a_cluster();
    leat_consumer *consumer = subscribe(mock, LEAT_SUBSCRIPTION(.group = "g"));
    while (mock->brokers[0].requests[API_JOIN_GROUP] == 0)
        ASSERT(schedule_step(&mock->schedule, INT64_MAX));
    mock->brokers[0].is_frozen = true;
    wait_ms(mock, 1100);
    mock_fence(mock, 0);
    expect_offsets(consumer, 0, 2, 1500);
    mock_close(mock);
}
END_TEST

START_TEST(a_partition_that_a_reply_leaves_out_has_not_been_committed)
{
    struct mock *mock = given_a_cluster();
    leat_offset places[] = {{.topic = "t", .offset = 1},
                            {.topic = "t", .partition = 1, .offset = 5}};
    leat_consumer *consumer;
    leat_error err;
    mock->omissions = 1;
    ck_assert_int_eq(leat_set_group_offsets(mock->client, "g", places, 2, &err), LEAT_CORRUPT);
    ck_assert_ptr_nonnull(strstr(err.message, "left a partition out"));
    mock->omissions = 2;
    ck_assert_ok(
        leat_subscribe(mock->client, NULL, LEAT_SUBSCRIPTION(.group = "g"), &consumer, &err), &err);
    ck_assert_ok(leat_commit_offsets(consumer, places, 2, &err), &err);
    ck_assert_int_eq(mock->group.committed[1].offset, 5);
    mock_close(mock);
}
END_TEST

/* Of partition 0 alone, from broker 2. */
static leat_consumer *given_a_reader_of_a_follower(struct mock *mock)
{
    leat_consumer *consumer;
    leat_error err;
    mock->follower = 2;
    ck_assert_ok(
        leat_subscribe(mock->client, NULL, LEAT_SUBSCRIPTION(.rack = "east"), &consumer, &err),
        &err);
    ck_assert_ok(leat_assign(consumer, &(leat_offset){.topic = "t"}, 1, &err), &err);
    expect_offsets(consumer, 0, 2, PATIENCE_MS);
    wait_ms(mock, 100);
    ck_assert_int_eq(mock->brokers[0].requests[API_FETCH], 1);
    return consumer;
}

START_TEST(a_follower_is_left_for_the_leader_at_any_trouble_and_tried_again_later)
{
    static const int16_t troubles[] = {KAFKA_OFFSET_OUT_OF_RANGE, KAFKA_NOT_LEADER_OR_FOLLOWER,
                                       KAFKA_OFFSET_NOT_AVAILABLE};
    for (size_t i = 0; i < COUNT_OF(troubles); i++) {
        struct mock *mock = given_a_cluster();
        leat_consumer *consumer = given_a_reader_of_a_follower(mock);
        mock->follower_error = troubles[i];
        mock_append(mock, 0, 2, 3, 0);
        expect_offsets(consumer, 2, 4, 500);
        mock->follower_error = KAFKA_NONE;
        wait_ms(mock, 6000);
        int at_leader = mock->brokers[0].requests[API_FETCH];
        mock_append(mock, 0, 2, 3, 0);
        expect_offsets(consumer, 4, 6, 50);
        ck_assert_int_eq(mock->brokers[0].requests[API_FETCH], at_leader);
        mock_close(mock);
    }
}
END_TEST

START_TEST(a_follower_that_dies_or_freezes_is_left_for_the_leader)
{
    for (int is_frozen = 0; is_frozen <= 1; is_frozen++) {
        struct mock *mock = given_a_cluster();
        leat_consumer *consumer = given_a_reader_of_a_follower(mock);
        mock->brokers[2].is_frozen = is_frozen;
        if (!is_frozen)
            mock_kill(mock, 2);
        mock_append(mock, 0, 2, 3, 0);
        expect_offsets(consumer, 2, 4, is_frozen ? 900 : 50);
        wait_ms(mock, 6000); /* The leader names it again, and now it cannot even be dialled. */
        mock_append(mock, 0, 2, 3, 0);
        expect_offsets(consumer, 4, 6, 50);
        mock_close(mock);
    }
}
END_TEST

TEST_SUITE(reading, reading_goes_on_at_the_successor_of_a_frozen_leader,
           a_new_leader_that_has_no_offsets_to_give_yet_is_waited_for,
           r2_a_commit_carries_its_epoch_so_the_next_owner_notices_a_cut_below_it,
           commits_follow_the_coordinator_and_none_is_lost_or_overtaken,
           a_join_that_a_frozen_coordinator_holds_goes_to_its_successor,
           a_partition_that_a_reply_leaves_out_has_not_been_committed,
           a_follower_is_left_for_the_leader_at_any_trouble_and_tried_again_later,
           a_follower_that_dies_or_freezes_is_left_for_the_leader);
