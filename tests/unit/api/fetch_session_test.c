/* What an incremental Fetch repeats, and when. */
#include "tests/unit/api/consumer.h"

#include "broker/cluster/catalog.h"
#include "broker/replica/ledger.h"
#include "broker/replica/partition.h"
#include "common/wire/marker.h"

#define LONG_MS 30000

static int32_t given_a_wide_leader(void)
{
    trio_start();
    int32_t leader = next_node(trio_controller());
    given_wide_topic(leader);
    return leader;
}

static struct consumer given_a_session(int32_t node, int version)
{
    struct consumer consumer = consumer_of(node, version);
    ck_assert_poll(&consumer, "0 1 2 3", .name = "0123");
    ck_assert_int_gt(consumer.id, 0);
    return consumer;
}

START_TEST(a_partition_is_repeated_only_for_records_or_moved_offsets)
{
    int32_t leader = given_a_wide_leader();
    for (int version = BY_NAME; version <= BY_ID; version++) {
        struct consumer consumer = consumer_of(leader, version);
        int64_t end = consumer.offsets[2] = version - BY_NAME;
        ck_assert_poll(&consumer, "0 1 2 3", .name = "0123");
        ck_assert_poll(&consumer, "", .wait_ms = 100);
        ck_assert_int_ge(consumer.call->took_ms, 100);
        produce_to(leader, 2);
        ck_assert_poll(&consumer, "2+", .wait_ms = LONG_MS);
        ck_assert_poll(&consumer, "2+", .wait_ms = LONG_MS);
        consumer.offsets[2] = end + 1;
        ck_assert_poll(&consumer, "", .name = "2");
        consumer.offsets[2] = end;
        ck_assert_poll(&consumer, "2+", .name = "2");
    }
    trio_stop();
}
END_TEST

START_TEST(a_moved_start_is_told_once)
{
    int32_t leader = given_a_wide_leader();
    produce_to(leader, 1);
    struct consumer consumer = consumer_of(leader, BY_ID);
    consumer.offsets[1] = 1;
    ck_assert_poll(&consumer, "0 1", .name = "01");
    struct delete_records_request_partition partition = {1, 1};
    struct delete_records_request_topic topic = {leat_str("wide"), {&partition, 1}};
    call_response(
        send_to(leader, API_DELETE_RECORDS, &(struct delete_records_request){{&topic, 1}, 5000}));
    ck_assert_poll(&consumer, "1", 0);
    ck_assert_int_eq(first_polled(&consumer).log_start, 1);
    ck_assert_poll(&consumer, "", 0);
    trio_stop();
}
END_TEST

START_TEST(quiet_partitions_wake_a_waiting_request_once_they_have_enough)
{
    int32_t leader = given_a_wide_leader();
    struct consumer consumer = given_a_session(leader, BY_ID);
    SEND_POLL(&consumer, .wait_ms = LONG_MS, .min_bytes = 100);
    produce_to(leader, 3);
    trio_pass_ms(100);
    ck_assert(!consumer.call->ended);
    produce_to(leader, 1);
    ck_assert_pstr_eq(polled(&consumer), "1+ 3+");
    ck_assert_int_lt(consumer.call->took_ms, LONG_MS);
    trio_stop();
}
END_TEST

START_TEST(partitions_take_turns_when_the_reply_is_full)
{
    int32_t leader = given_a_wide_leader();
    struct consumer consumer = given_a_session(leader, BY_ID);
    produce_to(leader, 3);
    produce_to(leader, 2);
    produce_to(leader, 0);
    ck_assert_poll(&consumer, "0+ 2 3", .max_bytes = 1);
    ck_assert_poll(&consumer, "2+", .max_bytes = 1);
    ck_assert_poll(&consumer, "3+", .max_bytes = 1);
    ck_assert_poll(&consumer, "0+", .max_bytes = 1);
    ck_assert_poll(&consumer, "2+ 3+ 0+", 0);
    trio_stop();
}
END_TEST

START_TEST(a_forgotten_partition_is_silent_until_it_is_named_again)
{
    int32_t leader = given_a_wide_leader();
    struct consumer consumer = given_a_session(leader, BY_NAME);
    produce_to(leader, 0);
    ck_assert_poll(&consumer, "", .forget = "0127");
    produce_to(leader, 1);
    ck_assert_poll(&consumer, "", 0);
    ck_assert_poll(&consumer, "2 1+", .name = "221");
    ck_assert_poll(&consumer, "", .forget = "123", .wait_ms = LONG_MS);
    ck_assert_int_eq(consumer.id, 0);
    trio_stop();
}
END_TEST

START_TEST(an_error_is_repeated_until_it_is_over)
{
    int32_t leader = given_a_wide_leader();
    struct consumer consumer = given_a_session(leader, BY_NAME);
    consumer.offsets[1] = 5;
    ck_assert_poll(&consumer, "1!1 7!3", .name = "71", .wait_ms = LONG_MS);
    ck_assert_poll(&consumer, "1!1 7!3", .wait_ms = LONG_MS);
    consumer.offsets[1] = 0;
    ck_assert_poll(&consumer, "1", .name = "1", .forget = "7");
    ck_assert_poll(&consumer, "", 0);
    trio_stop();
}
END_TEST

START_TEST(a_topic_made_anew_is_found_by_its_name_but_not_by_its_old_id)
{
    int32_t leader = given_a_wide_leader();
    struct consumer by_name = given_a_session(leader, BY_NAME);
    struct consumer by_id = given_a_session(leader, BY_ID);
    SEND_POLL(&by_id, .wait_ms = LONG_MS);
    leat_bytes name = leat_str("wide");
    call_response(
        send_version(leader, API_DELETE_TOPICS, 5,
                     &(struct delete_topics_request){.names = {&name, 1}, .timeout_ms = 5000}));
    ck_assert_pstr_eq(polled(&by_id), "0!100 1!100 2!100 3!100");
    ck_assert_int_lt(by_id.call->took_ms, LONG_MS);
    given_wide_topic(leader);
    produce_to(leader, 2);
    ck_assert_poll(&by_name, "2+", 0);
    ck_assert_poll(&by_id, "0!100 1!100 2!100 3!100", 0);
    trio_stop();
}
END_TEST

START_TEST(a_quiet_partition_that_moves_away_says_so)
{
    int32_t leader = given_a_wide_leader();
    struct consumer consumer = given_a_session(leader, BY_ID);
    SEND_POLL(&consumer, .wait_ms = LONG_MS);
    int32_t successor = next_node(leader);
    struct wanted_move move = {2, {&successor, 1}};
    struct wanted_moves moves = {leat_str("wide"), {&move, 1}};
    call_response(send_to(leader, API_ALTER_REASSIGNMENTS,
                          &(struct alter_reassignments_request){5000, true, {&moves, 1}}));
    ck_assert_pstr_eq(polled(&consumer), "2!6");
    ck_assert_int_lt(consumer.call->took_ms, LONG_MS);
    trio_stop();
}
END_TEST

/* To partition 0, as a coordinator would allow. Waits for the commit, and frees the batch. */
static void append_in_transaction(int32_t node, struct buffer *batch, struct batch_header header)
{
    struct broker *broker = trio_node(node)->broker;
    struct topic *topic = catalog_find(broker->catalog, leat_str("wide"));
    struct log_policy policy = partition_policy(&topic->config, false);
    struct append_outcome outcome = {0};
    do {
        struct append_terms terms = {
            .permit = {outcome.ticket.needed, outcome.ticket.last_marker, 0}};
        leat_error err;
        outcome = partition_append(topic->partitions[0], &policy, terms, batch->data, &header, 1000,
                                   &err);
        store_commit(broker->store);
        trio_pass_ms(1);
    } while (outcome.blocked || outcome.ticket.needed);
    ck_assert_int_eq(outcome.error, KAFKA_NONE);
    AWAIT(partition_view(topic->partitions[0]).high_watermark == outcome.next_offset);
    topic_release(topic);
    buffer_free(batch);
}

START_TEST(a_reader_of_committed_records_hears_when_a_transaction_ends)
{
    int32_t leader = given_a_wide_leader();
    struct consumer consumer = given_a_session(leader, BY_ID);
    struct buffer batch = {0};
    struct batch_header header =
        ledger_build_batch(&(struct ledger_record){.value = leat_str("value")}, 1, 1000, &batch);
    header.attributes |= BATCH_TRANSACTIONAL;
    header.producer_id = 7;
    header.producer_epoch = 0;
    header.base_sequence = 0;
    batch_write_header(batch.data, &header);
    append_in_transaction(leader, &batch, header);
    ck_assert_poll(&consumer, "0", .committed = true);
    ck_assert_int_eq(first_polled(&consumer).last_stable, 0);
    ck_assert_poll(&consumer, "", .committed = true);

    SEND_POLL(&consumer, .committed = true, .wait_ms = LONG_MS);
    header = marker_build(&(struct marker){.producer_id = 7}, 1000, &batch);
    append_in_transaction(leader, &batch, header);
    ck_assert_pstr_eq(polled(&consumer), "0+");
    ck_assert_int_lt(consumer.call->took_ms, LONG_MS);
    ck_assert_int_eq(first_polled(&consumer).last_stable, 2);
    ck_assert_uint_eq(first_polled(&consumer).aborted.count, 1);
    trio_stop();
}
END_TEST

START_TEST(a_lapsed_lease_fails_quiet_partitions_too)
{
    int32_t leader = given_a_wide_leader();
    struct consumer consumer = given_a_session(leader, BY_ID);
    trio_isolate(leader);
    ck_assert_poll(&consumer, "0!6 1!6 2!6 3!6", .wait_ms = LONG_MS);
    ck_assert_int_le(consumer.call->took_ms, 3 * SESSION_MS + 50);
    trio_stop();
}
END_TEST

START_TEST(a_follower_keeps_a_session_for_as_long_as_the_consumer_is_in_its_rack)
{
    trio_start();
    given_wide_topic(1);
    produce_to(1, 0);
    struct consumer far = consumer_of(1, BY_ID);
    ck_assert_poll(&far, "0>2", .name = "0", .rack = "r2");
    ck_assert_poll(&far, "0>2", .rack = "r2");
    struct consumer near = consumer_of(2, BY_ID);
    ck_assert_poll(&near, "1 2", .name = "12", .rack = "r2");
    SEND_POLL(&near, .rack = "r2", .wait_ms = LONG_MS);
    produce_to(1, 2);
    ck_assert_pstr_eq(polled(&near), "2+");
    ck_assert_poll(&near, "1!6 2!6", .rack = "r3");
    trio_stop();
}
END_TEST

TEST_SUITE(fetch_session, a_partition_is_repeated_only_for_records_or_moved_offsets,
           a_moved_start_is_told_once,
           quiet_partitions_wake_a_waiting_request_once_they_have_enough,
           partitions_take_turns_when_the_reply_is_full,
           a_forgotten_partition_is_silent_until_it_is_named_again,
           an_error_is_repeated_until_it_is_over,
           a_topic_made_anew_is_found_by_its_name_but_not_by_its_old_id,
           a_quiet_partition_that_moves_away_says_so,
           a_reader_of_committed_records_hears_when_a_transaction_ends,
           a_lapsed_lease_fails_quiet_partitions_too,
           a_follower_keeps_a_session_for_as_long_as_the_consumer_is_in_its_rack);
