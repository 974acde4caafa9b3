/* Aborting by hand the transaction that producer 7 has open from offset 5 of t-0, on broker 0. */
#include "tests/unit/client/mock.h"

#include "common/wire/kafka_error.h"

static int markers(const struct mock *mock)
{
    return mock->brokers[0].requests[API_WRITE_TXN_MARKERS];
}

static const void *describe_producers(void)
{
    static struct described_producer producer = {.id = 7, .open_since_offset = 5};
    static struct producers_of_partition partition = {.producers = {&producer, 1}};
    static struct producers_of_topic topic = {{(const uint8_t *)"t", 1}, {&partition, 1}};
    static const struct describe_producers_response response = {.topics = {&topic, 1}};
    return &response;
}

static const void *list_transactions(struct arena *arena)
{
    struct list_transactions_response *response =
        ARENA_NEW(arena, struct list_transactions_response, 1);
    response->transactions.items = ARENA_NEW(arena, struct listed_transaction, 1);
    response->transactions.items[response->transactions.count++] =
        (struct listed_transaction){leat_str("id"), 7, leat_str("")};
    return response;
}

static const void *describe_transaction(bool ongoing, struct arena *arena)
{
    struct txn_topic *topic = ARENA_NEW(arena, struct txn_topic, 1);
    *topic = (struct txn_topic){leat_str("t"), {ARENA_NEW(arena, int32_t, 1), 1}};
    struct describe_transactions_response *response =
        ARENA_NEW(arena, struct describe_transactions_response, 1);
    response->transactions.items = ARENA_NEW(arena, struct described_transaction, 1);
    response->transactions.items[response->transactions.count++] =
        (struct described_transaction){.transactional_id = leat_str("id"),
                                       .state = leat_str(ongoing ? "Ongoing" : "CompleteAbort"),
                                       .producer_id = 7,
                                       .topics = {topic, ongoing}};
    return response;
}

static const void *write_marker(bool refused, struct arena *arena)
{
    struct txn_partition_result *partition = ARENA_NEW(arena, struct txn_partition_result, 1);
    partition->error = refused ? KAFKA_NOT_ENOUGH_REPLICAS : KAFKA_NONE;
    struct txn_topic_result *topic = ARENA_NEW(arena, struct txn_topic_result, 1);
    *topic = (struct txn_topic_result){leat_str("t"), {partition, 1}};
    struct write_txn_markers_response *response =
        ARENA_NEW(arena, struct write_txn_markers_response, 1);
    response->markers.items = ARENA_NEW(arena, struct marker_result, 1);
    response->markers.items[response->markers.count++] = (struct marker_result){7, {topic, 1}};
    return response;
}

static const void *refuse_the_first_marker(struct mock *mock, int key, struct arena *arena)
{
    switch (key) {
    case API_DESCRIBE_PRODUCERS:
        return describe_producers();
    case API_LIST_TRANSACTIONS:
        return list_transactions(arena);
    case API_DESCRIBE_TRANSACTIONS:
        return describe_transaction(false, arena);
    default:
        return write_marker(markers(mock) == 1, arena);
    }
}

static const void *resume_after_the_first_marker(struct mock *mock, int key, struct arena *arena)
{
    return key == API_DESCRIBE_TRANSACTIONS ? describe_transaction(markers(mock) > 0, arena)
                                            : refuse_the_first_marker(mock, key, arena);
}

START_TEST(a_refused_marker_is_sent_again_while_the_transaction_hangs)
{
    struct mock *mock = mock_open(test_seed(), NULL);
    mock->has_groups = true;
    mock->answer_tools = refuse_the_first_marker;
    leat_error err;
    ck_assert_ok(leat_abort_hanging_transaction(mock->client, "t", 0, 5, &err), &err);
    ck_assert_int_eq(markers(mock), 2);
    mock_close(mock);
}
END_TEST

START_TEST(a_refused_marker_is_not_sent_again_once_the_producer_has_resumed)
{
    struct mock *mock = mock_open(test_seed(), NULL);
    mock->has_groups = true;
    mock->answer_tools = resume_after_the_first_marker;
    ck_assert_int_eq(leat_abort_hanging_transaction(mock->client, "t", 0, 5, NULL), LEAT_BUSY);
    ck_assert_int_eq(markers(mock), 1);
    mock_close(mock);
}
END_TEST

TEST_SUITE(hanging, a_refused_marker_is_sent_again_while_the_transaction_hangs,
           a_refused_marker_is_not_sent_again_once_the_producer_has_resumed);
