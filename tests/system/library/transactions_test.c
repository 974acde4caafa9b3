/* Most stories run twice: in KIP-890's flow, where the broker offers it, and in the classic one. */
#include "tests/system/library/stage.h"

#include <stdio.h>

#define BEGIN() OK(leat_begin_transaction(stage->client, PATIENCE_MS, &stage->err))
#define COMMIT() OK(leat_commit_transaction(stage->client, PATIENCE_MS, &stage->err))
#define ABORT() OK(leat_abort_transaction(stage->client, PATIENCE_MS, &stage->err))
#define STATE_IS(state) ck_assert_int_eq(leat_get_transaction_state(stage->client), state)
#define IN_BOTH_FLOWS(name)              \
    static void name##_in(bool classic); \
    START_TEST(name)                     \
    {                                    \
        name##_in(false);                \
        name##_in(true);                 \
    }                                    \
    END_TEST                             \
    static void name##_in(bool classic)

static leat_client *connect_as(struct stage *stage, const char *suffix, leat_options *options)
{
    char id[80];
    (void)snprintf(id, sizeof id, "%s%s", stage->topic, suffix);
    options->transactional_id = id;
    leat_client *client = stage_connect(stage, options);
    options->transactional_id = NULL;
    return client;
}

static struct stage *open_with(int32_t partitions, leat_options *options)
{
    struct stage *stage = stage_open(partitions, NULL);
    leat_close(stage->client);
    stage->client = connect_as(stage, "", options);
    return stage;
}

static struct stage *open_in_flow(int32_t partitions, bool classic)
{
    return open_with(partitions, LEAT_OPTIONS(.classic_transactions = classic));
}

static void commit_numbers(struct stage *stage, int32_t partition, int64_t first, int64_t end)
{
    BEGIN();
    send_numbers(stage, partition, first, end);
    COMMIT();
}

static leat_status send_bytes(struct stage *stage, int64_t number, size_t size)
{
    uint8_t value[4000] = {0};
    store_i64(value, number);
    leat_record record = {.value = bytes_of(value, size), .flags = LEAT_SEND_TO_PARTITION};
    return leat_send(stage->client, stage->topic, &record, &stage->err);
}

static leat_consumer *join(struct stage *stage)
{
    return subscribe(stage, LEAT_SUBSCRIPTION(.group = stage->group, .manual_commit = true,
                                              .heartbeat_interval_ms = 20));
}

static void expect_abortable_commit(struct stage *stage)
{
    ck_assert_int_ne(leat_commit_transaction(stage->client, PATIENCE_MS, &stage->err), LEAT_OK);
    ck_assert_msg(strstr(stage->err.message, "must be aborted") != NULL, "%s", stage->err.message);
    ck_assert(!stage->err.retriable);
    STATE_IS(LEAT_TRANSACTION_ABORTABLE);
}

IN_BOTH_FLOWS(each_transaction_keeps_its_own_outcome_whatever_the_fetch_size)
{
    struct stage *stage = open_in_flow(2, classic);
    for (int64_t round = 0; round < 5; round++) {
        BEGIN();
        send_numbers(stage, 0, 900, 902);
        send_numbers(stage, 1, 900, 902);
        send_numbers(stage, 0, 902, 904);
        ABORT();
        commit_numbers(stage, 0, round * 2, round * 2 + 2);
    }
    expect_numbers(stage, subscribe(stage, NULL), 0, 10);
    expect_numbers(stage, subscribe(stage, LEAT_SUBSCRIPTION(.partition_fetch_bytes = 1)), 0, 10);
    leat_consumer *all = subscribe(stage, LEAT_SUBSCRIPTION(.read_uncommitted = true));
    expect_numbers(stage, all, 900, 902);
    stage_close(stage);
}

START_TEST(a_partition_ends_where_its_oldest_open_transaction_begins)
{
    struct stage *stage = open_in_flow(1, false);
    commit_numbers(stage, 0, 0, 2);
    BEGIN();
    send_numbers(stage, 0, 900, 901);
    struct stage other = *stage;
    other.client = connect_as(stage, "-other", LEAT_OPTIONS());
    commit_numbers(&other, 0, 2, 4);
    leat_close(other.client);

    leat_record record;
    leat_consumer *consumer = subscribe(stage, LEAT_SUBSCRIPTION(.report_ends = true));
    expect_numbers(stage, consumer, 0, 2);
    FAILS(leat_receive(consumer, PATIENCE_MS, &record, &stage->err), LEAT_END, "offset 3");
    ck_assert_int_eq(position_of(stage, consumer, 0).lag, 0);
    leat_offsets *ends;
    OK(leat_find_stable_offsets(stage->client, stage->topic, leat_at(LEAT_LATEST, 0), &ends,
                                &stage->err));
    ck_assert_int_eq(ends->items[0].offset, 3);
    leat_free(ends);
    leat_consumer *late =
        subscribe(stage, LEAT_SUBSCRIPTION(.from = leat_at(LEAT_LATEST, 0), .report_ends = true));
    FAILS(leat_receive(late, PATIENCE_MS, &record, &stage->err), LEAT_END, "offset 3");

    ABORT();
    expect_numbers(stage, consumer, 2, 4);
    expect_numbers(stage, late, 2, 4);
    stage_close(stage);
}
END_TEST

IN_BOTH_FLOWS(offsets_are_committed_with_the_transaction_or_not_at_all)
{
    struct stage *stage = open_in_flow(1, classic);
    commit_numbers(stage, 0, 0, 6);
    leat_consumer *consumer = join(stage);
    for (int64_t first = 0; first < 6; first += 3) {
        BEGIN();
        expect_numbers(stage, consumer, first, first + 2);
        OK(leat_send_offsets(stage->client, consumer, NULL, 0, &stage->err));
        send_numbers(stage, 0, 900, 901);
        ABORT();
        OK(leat_rewind(consumer, &stage->err));
        BEGIN();
        expect_numbers(stage, consumer, first, first + 3);
        OK(leat_send_offsets(stage->client, consumer, NULL, 0, &stage->err));
        COMMIT();
    }
    UNTIL_TRUE(committed_offset(stage, 0) == 6)
    continue;
    stage_close(stage);
}

static void lose_a_partition(struct stage *stage, leat_consumer *member)
{
    leat_consumer *newcomer = join(stage);
    leat_record record;
    UNTIL_TRUE(leat_receive(newcomer, 5, &record, NULL) == LEAT_OK)
    FAILS(leat_receive(member, 5, &record, &stage->err), LEAT_TIMEOUT, "");
}

START_TEST(a_member_that_gave_up_a_partition_cannot_commit_what_it_made_of_it)
{
    struct stage *stage = open_in_flow(2, false);
    commit_numbers(stage, 0, 0, 1);
    commit_numbers(stage, 1, 0, 1);
    leat_consumer *member = join(stage);
    BEGIN();
    receive_one(stage, member);
    receive_one(stage, member);
    lose_a_partition(stage, member);
    FAILS(leat_send_offsets(stage->client, member, NULL, 0, &stage->err), LEAT_BUSY,
          "has taken partitions");
    expect_abortable_commit(stage);
    ABORT();
    OK(leat_rewind(member, &stage->err));
    BEGIN();
    expect_numbers(stage, member, 0, 1);
    OK(leat_send_offsets(stage->client, member, NULL, 0, &stage->err));
    COMMIT();
    stage_close(stage);
}
END_TEST

START_TEST(offsets_that_were_refused_for_want_of_a_transaction_count_as_unsent)
{
    struct stage *stage = open_in_flow(2, false);
    commit_numbers(stage, 0, 0, 1);
    commit_numbers(stage, 1, 0, 1);
    leat_consumer *member = join(stage);
    receive_one(stage, member);
    receive_one(stage, member);
    FAILS(leat_send_offsets(stage->client, member, NULL, 0, &stage->err), LEAT_INVALID,
          "no transaction is open");
    lose_a_partition(stage, member);
    FAILS(leat_send_offsets(stage->client, member, NULL, 0, &stage->err), LEAT_INVALID,
          "no transaction is open");
    BEGIN();
    FAILS(leat_send_offsets(stage->client, member, NULL, 0, &stage->err), LEAT_BUSY,
          "has taken partitions");
    stage_close(stage);
}
END_TEST

START_TEST(the_group_refuses_the_offsets_of_a_member_that_was_replaced)
{
    struct stage *stage = open_in_flow(1, false);
    commit_numbers(stage, 0, 0, 1);
    leat_subscription *subscription =
        LEAT_SUBSCRIPTION(.group = stage->group, .instance_id = "only", .manual_commit = true,
                          .session_timeout_ms = 120000, .heartbeat_interval_ms = 100000);
    leat_consumer *replaced = subscribe(stage, subscription);
    expect_numbers(stage, replaced, 0, 1);
    expect_numbers(stage, subscribe(stage, subscription), 0, 1);
    BEGIN();
    OK(leat_send_offsets(stage->client, replaced, NULL, 0, &stage->err));
    expect_abortable_commit(stage);
    ck_assert_ptr_nonnull(strstr(stage->err.message, "FENCED_INSTANCE_ID"));
    ABORT();
    ck_assert_int_eq(committed_offset(stage, 0), LEAT_NO_OFFSET);
    stage_close(stage);
}
END_TEST

IN_BOTH_FLOWS(a_successor_aborts_what_was_left_open_and_fences_for_good)
{
    struct stage *stage = open_in_flow(1, classic);
    BEGIN();
    send_numbers(stage, 0, 900, 901);
    struct stage successor = *stage;
    successor.client = connect_as(stage, "", LEAT_OPTIONS(.classic_transactions = classic));
    commit_numbers(&successor, 0, 0, 1);
    FAILS(leat_commit_transaction(stage->client, PATIENCE_MS, &stage->err), LEAT_FENCED,
          "no more transactions");
    STATE_IS(LEAT_TRANSACTION_FATAL);
    FAILS(leat_abort_transaction(stage->client, PATIENCE_MS, &stage->err), LEAT_FENCED, "");
    FAILS(leat_begin_transaction(stage->client, PATIENCE_MS, &stage->err), LEAT_FENCED, "");
    FAILS(send_bytes(stage, 901, 8), LEAT_FENCED, "");
    commit_numbers(&successor, 0, 1, 2);
    leat_close(successor.client);
    expect_numbers(stage, subscribe(stage, NULL), 0, 2);
    stage_close(stage);
}

IN_BOTH_FLOWS(a_large_batch_is_split_and_a_refused_record_spoils_only_its_transaction)
{
    struct stage *stage =
        open_with(0, LEAT_OPTIONS(.classic_transactions = classic, .linger_ms = LEAT_SECONDS(100)));
    leat_setting limit = {"max.message.bytes", "2000"};
    OK(leat_create_topic(stage->client, stage->topic,
                         LEAT_NEW_TOPIC(.partitions = 1, .settings = &limit, .setting_count = 1),
                         &stage->err));
    BEGIN();
    OK(send_bytes(stage, 0, 8));
    OK(leat_flush(stage->client, PATIENCE_MS, &stage->err));
    for (int64_t number = 1; number < 20; number++)
        OK(send_bytes(stage, number, 500));
    COMMIT();
    BEGIN();
    OK(send_bytes(stage, 900, 8));
    OK(send_bytes(stage, 901, 4000));
    expect_abortable_commit(stage);
    ABORT();
    commit_numbers(stage, 0, 20, 22);
    expect_numbers(stage, subscribe(stage, NULL), 0, 22);
    stage_close(stage);
}

IN_BOTH_FLOWS(a_commit_that_timed_out_is_repeated_and_closing_aborts)
{
    struct stage *stage = open_in_flow(1, classic);
    BEGIN();
    OK(send_bytes(stage, 0, 8));
    FAILS(leat_commit_transaction(stage->client, 0, &stage->err), LEAT_TIMEOUT, "");
    ck_assert(stage->err.retriable);
    STATE_IS(LEAT_TRANSACTION_COMMITTING);
    FAILS(send_bytes(stage, 900, 8), LEAT_INVALID, "repeat leat_commit_transaction()");
    COMMIT();
    BEGIN();
    send_numbers(stage, 0, 900, 901);
    leat_close(stage->client);

    stage->client = stage_connect(stage, NULL);
    send_numbers(stage, 0, 1, 2);
    leat_consumer *consumer = subscribe(stage, NULL);
    int64_t began_ms = stage_now_ms();
    expect_numbers(stage, consumer, 0, 2);
    ck_assert_int_lt(stage_now_ms() - began_ms, LEAT_SECONDS(30)); /* Half its timeout. */
    stage_close(stage);
}

START_TEST(a_transaction_of_one_batch_takes_two_requests)
{
    struct stage *stage = open_in_flow(1, false);
    uint64_t fewest = UINT64_MAX;
    for (int64_t number = 0; number < 20; number++) {
        uint64_t before = stats_of(stage->client).requests;
        commit_numbers(stage, 0, number, number + 1);
        uint64_t made = stats_of(stage->client).requests - before;
        fewest = MIN(fewest, made);
    }
    ck_assert_uint_eq(fewest, 2);
    stage_close(stage);
}
END_TEST

IN_BOTH_FLOWS(a_transaction_that_outlasts_its_timeout_cannot_commit)
{
    struct stage *stage =
        open_with(1, LEAT_OPTIONS(.classic_transactions = classic, .transaction_timeout_ms = 500));
    struct stage plain = *stage;
    plain.client = stage_connect(stage, NULL);
    send_numbers(&plain, 0, 0, 1);
    BEGIN();
    send_numbers(stage, 0, 900, 901);
    send_numbers(&plain, 0, 1, 2);
    leat_close(plain.client);
    expect_numbers(stage, subscribe(stage, NULL), 0, 2);
    ck_assert_int_ne(leat_commit_transaction(stage->client, PATIENCE_MS, &stage->err), LEAT_OK);
    ck_assert(!stage->err.retriable);
    if (stage->err.status != LEAT_FENCED) {
        STATE_IS(LEAT_TRANSACTION_ABORTABLE);
        ABORT();
        BEGIN();
    }
    stage_close(stage);
}

START_TEST(an_open_transaction_outlives_a_restart_of_the_broker)
{
    struct stage *stages[] = {open_in_flow(1, false), open_in_flow(1, true)};
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        struct stage *stage = stages[i];
        BEGIN();
        send_numbers(stage, 0, 0, 2);
    }
    stage_order("kill");
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        struct stage *stage = stages[i];
        OK(send_bytes(stage, 2, 8));
        FAILS(leat_commit_transaction(stage->client, 20, &stage->err), LEAT_TIMEOUT, "");
    }
    stage_order("start");
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        struct stage *stage = stages[i];
        COMMIT();
        commit_numbers(stage, 0, 3, 4);
        expect_numbers(stage, subscribe(stage, NULL), 0, 4);
        stage_close(stage);
    }
}
END_TEST

START_TEST(calls_out_of_order_change_nothing)
{
    struct stage *stage = stage_open(1, NULL);
    leat_client *refused;
    FAILS(leat_begin_transaction(stage->client, 0, &stage->err), LEAT_INVALID, "transactional_id");
    FAILS(leat_connect(stage_brokers(),
                       LEAT_OPTIONS(.transactional_id = "t", .acks = LEAT_ACKS_LEADER), &refused,
                       &stage->err),
          LEAT_INVALID, "acks=all");
    leat_close(stage->client);
    stage->client = connect_as(stage, "", LEAT_OPTIONS(.transaction_timeout_ms = INT32_MAX));
    FAILS(leat_begin_transaction(stage->client, PATIENCE_MS, &stage->err), LEAT_INVALID,
          "INVALID_TRANSACTION_TIMEOUT");
    STATE_IS(LEAT_TRANSACTION_FATAL);
    leat_close(stage->client);
    stage->client = connect_as(stage, "", LEAT_OPTIONS());
    for (int round = 0; round < 2; round++) {
        FAILS(send_bytes(stage, 900, 8), LEAT_INVALID, "no transaction is open");
        FAILS(leat_commit_transaction(stage->client, 0, &stage->err), LEAT_INVALID,
              "no transaction");
        ABORT();
        BEGIN();
        FAILS(leat_begin_transaction(stage->client, 0, &stage->err), LEAT_INVALID, "open already");
        leat_consumer *alone = subscribe(stage, NULL);
        FAILS(leat_send_offsets(stage->client, alone, NULL, 0, &stage->err), LEAT_INVALID,
              "manual_commit");
        STATE_IS(LEAT_TRANSACTION_OPEN);
        COMMIT();
        STATE_IS(LEAT_TRANSACTION_NONE);
    }
    stage_close(stage);
}
END_TEST

TEST_SUITE(transactions, each_transaction_keeps_its_own_outcome_whatever_the_fetch_size,
           a_partition_ends_where_its_oldest_open_transaction_begins,
           offsets_are_committed_with_the_transaction_or_not_at_all,
           a_member_that_gave_up_a_partition_cannot_commit_what_it_made_of_it,
           offsets_that_were_refused_for_want_of_a_transaction_count_as_unsent,
           the_group_refuses_the_offsets_of_a_member_that_was_replaced,
           a_successor_aborts_what_was_left_open_and_fences_for_good,
           a_large_batch_is_split_and_a_refused_record_spoils_only_its_transaction,
           a_commit_that_timed_out_is_repeated_and_closing_aborts,
           a_transaction_of_one_batch_takes_two_requests,
           a_transaction_that_outlasts_its_timeout_cannot_commit,
           an_open_transaction_outlives_a_restart_of_the_broker, calls_out_of_order_change_nothing);
