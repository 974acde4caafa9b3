/* Produce, Fetch, ListOffsets and DeleteRecords on a cluster. */
#include "tests/unit/api/requests.h"

/* Gives the leader of "t", which holds one record. It is not the controller. */
static int32_t given_a_leader(const char *min_in_sync)
{
    trio_start();
    int32_t leader = next_node(trio_controller());
    given_topic(leader, min_in_sync);
    return leader;
}

START_TEST(a_follower_refuses_and_says_where_the_leader_is)
{
    int32_t leader = given_a_leader(NULL);
    struct call *call = send_produce(next_node(leader), -1);
    ck_assert_int_eq(produced(call).error, KAFKA_NOT_LEADER_OR_FOLLOWER);
    ck_assert_int_eq(produced(call).leader.id, leader);
    ck_assert_int_eq(produced(call).leader.epoch, partition_seen_by(leader).leader_epoch);
    struct node_endpoint_array endpoints = ((struct produce_response *)call->response)->endpoints;
    ck_assert_uint_eq(endpoints.count, 1);
    ck_assert_bytes(endpoints.items[0].host, trio_node(leader)->host.name);
    ck_assert_int_eq(endpoints.items[0].port, NODE_PORT);

    struct fetch_response_partition fetch = FETCH(next_node(leader), 0);
    ck_assert_int_eq(fetch.error, KAFKA_NOT_LEADER_OR_FOLLOWER);
    ck_assert_int_eq(fetch.leader.id, leader);
    ck_assert_int_eq(list_offset(next_node(leader), LATEST).error, KAFKA_NOT_LEADER_OR_FOLLOWER);
    ck_assert_int_eq(delete_records(next_node(leader), 1).error, KAFKA_NOT_LEADER_OR_FOLLOWER);
    ck_assert_ptr_null(call_wait(send_produce(next_node(leader), 0)));
    ck_assert_int_eq(list_offset(leader, LATEST).offset, 1);
    trio_stop();
}
END_TEST

START_TEST(a_record_that_the_leader_alone_has_is_acknowledged_for_one_and_not_shown)
{
    int32_t leader = given_a_leader(NULL);
    trio_isolate(next_node(leader));
    struct call *for_all = send_produce(leader, -1);
    ck_assert_int_eq(produced(send_produce(leader, 1)).error, KAFKA_NONE);
    struct fetch_response_partition fetch = FETCH(leader, .offset = 2);
    ck_assert_int_eq(fetch.error, KAFKA_NONE);
    ck_assert_int_eq(fetch.high_watermark, 1);
    ck_assert_int_eq(list_offset(leader, LATEST).offset, 1);
    ck_assert(!for_all->ended);
    ck_assert_int_eq(produced(for_all).error, KAFKA_NONE);
    trio_stop();
}
END_TEST

START_TEST(too_few_replicas_is_unknown_after_the_append_and_not_written_before_it)
{
    int32_t leader = given_a_leader("3");
    trio_isolate(next_node(leader));
    ck_assert_int_eq(produced(send_produce(leader, -1)).error,
                     KAFKA_NOT_ENOUGH_REPLICAS_AFTER_APPEND);
    ck_assert_int_eq(produced(send_produce(leader, -1)).error, KAFKA_NOT_ENOUGH_REPLICAS);
    ck_assert_int_eq(delete_records(leader, 1).error, KAFKA_NOT_ENOUGH_REPLICAS);
    trio_heal();
    AWAIT(partition_seen_by(leader).in_sync.count == NODES);
    ck_assert_int_eq(produce(leader), 2);
    trio_stop();
}
END_TEST

START_TEST(an_isolated_leader_lets_go_of_what_waits_when_its_lease_lapses)
{
    int32_t leader = given_a_leader(NULL);
    trio_isolate(leader);
    struct call *write = send_produce(leader, -1);
    struct call *read = SEND_FETCH(leader, .offset = 1, .wait_ms = 30000);
    ck_assert_int_eq(produced(write).error, KAFKA_REQUEST_TIMED_OUT);
    ck_assert_int_eq(fetched(read).error, KAFKA_NOT_LEADER_OR_FOLLOWER);
    ck_assert_int_le(MAX(write->took_ms, read->took_ms), 3 * SESSION_MS + 50);
    struct produce_response_partition late = produced(send_produce(leader, 1));
    ck_assert_int_eq(late.error, KAFKA_NOT_LEADER_OR_FOLLOWER);
    ck_assert_int_eq(late.leader.id, -1);
    trio_stop();
}
END_TEST

START_TEST(a_deposed_leader_that_does_not_know_it_reports_no_end_and_no_range)
{
    int32_t old = given_a_leader(NULL);
    trio_isolate(old);
    struct call *write = send_produce(old, -1);
    AWAIT(partition_seen_by(next_node(old)).leader != old);
    int32_t leader = partition_seen_by(next_node(old)).leader;
    for (int i = 0; i < 3; i++)
        produce(leader);
    ck_assert(broker_holds_lease(trio_node(old)->broker));
    ck_assert_int_eq(FETCH(old, .offset = 4).error, KAFKA_NOT_LEADER_OR_FOLLOWER);
    ck_assert(kafka_error_is_retriable(list_offset(old, LATEST).error));
    /* The watermark passes its offset when the node returns, but with another's record there. */
    trio_heal();
    ck_assert_int_eq(produced(write).error, KAFKA_REQUEST_TIMED_OUT);
    ck_assert_int_eq(FETCH(leader, .offset = 5).error, KAFKA_OFFSET_OUT_OF_RANGE);
    trio_stop();
}
END_TEST

START_TEST(a_new_leader_that_cannot_move_its_watermark_does_not_pass_it_off_as_the_end)
{
    int32_t old = given_a_leader("3");
    trio_isolate(next_node(old));
    ck_assert_int_eq(produced(send_produce(old, 1)).error, KAFKA_NONE);
    AWAIT(partition_seen_by(old).in_sync.count == 2);
    trio_kill(old);
    trio_heal();
    int32_t leader = next_node(next_node(old));
    AWAIT(broker_holds_lease(trio_node(leader)->broker) &&
          partition_seen_by(leader).leader == leader);
    ck_assert_int_eq(list_offset(leader, LATEST).error, KAFKA_OFFSET_NOT_AVAILABLE);
    ck_assert_int_eq(list_offset(leader, EARLIEST).offset, 0);
    ck_assert_int_eq(FETCH(leader, .offset = 1, .wait_ms = 10).error, KAFKA_OFFSET_NOT_AVAILABLE);
    trio_launch(old);
    AWAIT(list_offset(leader, LATEST).offset == 2);
    trio_stop();
}
END_TEST

START_TEST(an_old_epoch_is_fenced_with_a_hint_and_one_to_come_is_unknown)
{
    int32_t old = given_a_leader(NULL);
    int32_t epoch = partition_seen_by(old).leader_epoch;
    trio_kill(old);
    struct metadata_partition now = partition_seen_by(next_node(old));
    struct fetch_response_partition fetch = FETCH(now.leader, .with_epoch = true, .epoch = epoch);
    ck_assert_int_eq(fetch.error, KAFKA_FENCED_LEADER_EPOCH);
    ck_assert_int_eq(fetch.leader.epoch, now.leader_epoch);
    ck_assert_int_eq(FETCH(now.leader, .with_epoch = true, .epoch = now.leader_epoch + 1).error,
                     KAFKA_UNKNOWN_LEADER_EPOCH);
    trio_stop();
}
END_TEST

START_TEST(a_consumer_is_sent_to_the_follower_in_its_rack_while_that_is_in_sync)
{
    int32_t leader = given_a_leader(NULL);
    int32_t near = next_node(leader);
    const char *rack = trio_node(near)->settings.rack;
    struct fetch_response_partition fetch = FETCH(leader, .rack = rack, .wait_ms = 30000);
    ck_assert_int_eq(fetch.preferred_replica, near);
    ck_assert_uint_eq(fetch.records.size, 0);
    ck_assert_int_eq(FETCH(leader, .rack = "elsewhere").preferred_replica, -1);
    ck_assert_int_eq(FETCH(leader, .rack = trio_node(leader)->settings.rack).preferred_replica, -1);

    struct call *waiting = SEND_FETCH(near, .offset = 1, .rack = rack, .wait_ms = 30000);
    produce(leader);
    ck_assert_uint_gt(fetched(waiting).records.size, 0);
    ck_assert_int_lt(waiting->took_ms, SESSION_MS);
    ck_assert_int_eq(FETCH(near, .offset = 9, .rack = rack).error, KAFKA_NOT_LEADER_OR_FOLLOWER);
    ck_assert_int_eq(FETCH(leader, .offset = 9, .rack = rack).error, KAFKA_OFFSET_OUT_OF_RANGE);

    trio_kill(near);
    AWAIT(partition_seen_by(leader).in_sync.count == 2);
    ck_assert_uint_gt(FETCH(leader, .rack = rack).records.size, 0);
    trio_stop();
}
END_TEST

START_TEST(a_consumer_is_not_sent_to_a_follower_that_starts_after_its_offset)
{
    int32_t old = given_a_leader(NULL);
    int32_t leader = next_node(old);
    int32_t near = next_node(leader);
    const char *rack = trio_node(near)->settings.rack;
    produce(old);
    trio_isolate(leader);
    send_delete_records(old, 1);
    AWAIT(FETCH(near, .offset = 1, .rack = rack).log_start == 1);
    trio_kill(old);
    trio_heal();
    AWAIT(list_offset(leader, LATEST).offset == 2);
    produce(leader);
    ck_assert_int_eq(FETCH(near, .rack = rack).error, KAFKA_NOT_LEADER_OR_FOLLOWER);
    struct fetch_response_partition fetch = FETCH(leader, .rack = rack);
    ck_assert_int_eq(fetch.preferred_replica, -1);
    ck_assert_uint_gt(fetch.records.size, 0);
    ck_assert_int_eq(FETCH(leader, .offset = 1, .rack = rack).preferred_replica, near);
    trio_stop();
}
END_TEST

START_TEST(an_empty_selector_keeps_consumers_on_the_leader)
{
    trio_init();
    trio_set("replica.selector.class", "");
    trio_start();
    given_topic(1, NULL);
    ck_assert_uint_gt(FETCH(1, .rack = "r2").records.size, 0);
    trio_stop();
}
END_TEST

START_TEST(deleted_records_stay_deleted_under_the_next_leader)
{
    int32_t old = given_a_leader(NULL);
    produce(old);
    ck_assert_int_eq(delete_records(old, 1).log_start, 1);
    trio_kill(old);
    int32_t leader = partition_seen_by(next_node(old)).leader;
    ck_assert_int_eq(list_offset(leader, EARLIEST).offset, 1);
    trio_stop();
}
END_TEST

TEST_SUITE(records, a_follower_refuses_and_says_where_the_leader_is,
           a_record_that_the_leader_alone_has_is_acknowledged_for_one_and_not_shown,
           too_few_replicas_is_unknown_after_the_append_and_not_written_before_it,
           an_isolated_leader_lets_go_of_what_waits_when_its_lease_lapses,
           a_deposed_leader_that_does_not_know_it_reports_no_end_and_no_range,
           a_new_leader_that_cannot_move_its_watermark_does_not_pass_it_off_as_the_end,
           an_old_epoch_is_fenced_with_a_hint_and_one_to_come_is_unknown,
           a_consumer_is_sent_to_the_follower_in_its_rack_while_that_is_in_sync,
           a_consumer_is_not_sent_to_a_follower_that_starts_after_its_offset,
           an_empty_selector_keeps_consumers_on_the_leader,
           deleted_records_stay_deleted_under_the_next_leader);
