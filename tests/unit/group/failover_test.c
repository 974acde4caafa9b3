/* A coordinator that gains and loses its partitions, and whose writes are slow to commit. */
#include "tests/unit/group/clients.h"

static int64_t only_offset(const struct request *request)
{
    ck_assert(request->answered);
    const struct offset_fetch_response *response = request->response;
    ck_assert_int_eq(response->error, KAFKA_NONE);
    return response->topics.items[0].partitions.items[0].offset;
}

static int16_t fetch_error(const struct request *request)
{
    ck_assert(request->answered);
    return ((const struct offset_fetch_response *)request->response)->error;
}

static const struct list_groups_response *list_groups(void)
{
    struct request *request = rig_send(API_LIST_GROUPS, 5, &(struct list_groups_request){0});
    ck_assert(request->answered);
    return request->response;
}

START_TEST(members_carry_on_in_their_generation_after_a_failover)
{
    struct rig *rig = rig_start();
    struct client a = {0}, b = {0};
    SETTLE(&a, &b);
    rig_elect(false);
    ck_assert_int_eq(heartbeat(&a), KAFKA_NOT_COORDINATOR);
    ck_assert_uint_eq(list_groups()->groups.count, 0);
    ck_assert_uint_eq(rig->broker.coordinator->bytes, 0);
    rig_pass_ms(2L * SESSION_MS);
    rig_elect(true);
    ck_assert_int_eq(heartbeat(&a), KAFKA_NONE);
    ck_assert_int_eq(COMMIT(.client = &b, .offset = 4), KAFKA_NONE);
    rig_stop();
}
END_TEST

START_TEST(members_that_have_left_stay_gone_after_a_failover)
{
    struct rig *rig = rig_start();
    struct client a = {0}, b = {0}, c = {0};
    SETTLE(&a, &b, &c);
    rig->hold_writes = true;
    ck_assert_int_eq(leave(&a), KAFKA_NONE);
    ck_assert_int_eq(leave(&b), KAFKA_NONE);
    ck_assert_uint_eq(rig_unfinished_writes(), 1);
    rig->hold_writes = false;
    rig_pass_ms(0);
    rig_elect(true);
    ck_assert_int_eq(heartbeat(&b), KAFKA_UNKNOWN_MEMBER_ID);
    ck_assert_int_eq(heartbeat(&c), KAFKA_REBALANCE_IN_PROGRESS);
    ck_assert_int_eq(COMMIT(.client = &c), KAFKA_NONE);
    SETTLE(&c);
    ck_assert_uint_eq(describe("g").members.count, 1);
    rig_stop();
}
END_TEST

START_TEST(a_deposed_coordinator_sends_away_all_who_wait)
{
    struct rig *rig = rig_start();
    struct client a = {0}, b = {0};
    SETTLE(&a);
    rig->hold_writes = true;
    struct request *commit = SEND_COMMIT(.client = &a, .offset = 1);
    join(&b);
    ck_assert(!commit->answered && !b.join->answered);
    rig_elect(false);
    ck_assert_int_eq(commit_error(commit), KAFKA_NOT_COORDINATOR);
    ck_assert_int_eq(joined(&b)->error, KAFKA_NOT_COORDINATOR);
    rig_stop();
}
END_TEST

START_TEST(an_assignment_that_is_being_stored_is_not_handed_out_by_a_deposed_coordinator)
{
    struct rig *rig = rig_start();
    struct client a = {0};
    join(&a);
    rig->hold_writes = true;
    send_sync(&a);
    rig_elect(false);
    ck_assert_int_eq(synced(&a)->error, KAFKA_NOT_COORDINATOR);
    rig_stop();
}
END_TEST

START_TEST(a_new_coordinator_reads_only_once_its_whole_log_is_committed)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.offset = 1), KAFKA_NONE);
    rig->hold_writes = true;
    SEND_COMMIT(.offset = 2);
    rig_elect(true);
    struct request *offsets = send_fetch("g");
    ck_assert(!offsets->answered);
    rig_finish_write(KAFKA_NONE);
    rig_pass_ms(0);
    ck_assert_int_eq(only_offset(offsets), 2);
    rig_stop();
}
END_TEST

START_TEST(requests_do_not_wait_for_ever_on_a_partition_that_cannot_settle)
{
    struct rig *rig = rig_start();
    rig->hold_writes = true;
    SEND_COMMIT(.offset = 2);
    rig_elect(true);
    struct request *offsets = send_fetch("g");
    rig_pass_ms(SESSION_MS);
    ck_assert_int_eq(fetch_error(offsets), KAFKA_COORDINATOR_LOAD_IN_PROGRESS);
    ck_assert_int_eq(list_groups()->error, KAFKA_COORDINATOR_LOAD_IN_PROGRESS);
    rig_finish_write(KAFKA_NONE);
    ck_assert_int_eq(committed("orders", 0), 2);
    rig_stop();
}
END_TEST

START_TEST(what_was_being_read_when_the_epoch_ended_is_read_again)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.offset = 1), KAFKA_NONE);
    rig->hold_loads = true;
    rig_elect(true);
    struct request *early = send_fetch("g");
    rig_elect(false);
    ck_assert_int_eq(fetch_error(early), KAFKA_NOT_COORDINATOR);
    rig_elect(true);
    struct request *late = send_fetch("g");
    rig->hold_loads = false;
    rig_pass_ms(0);
    ck_assert_int_eq(only_offset(late), 1);
    rig_stop();
}
END_TEST

START_TEST(a_commit_of_unknown_outcome_shows_if_it_commits_after_all)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.offset = 1), KAFKA_NONE);
    rig->hold_writes = true;
    struct request *commit = SEND_COMMIT(.offset = 2);
    rig_time_out_writes();
    ck_assert_int_eq(commit_error(commit), KAFKA_REQUEST_TIMED_OUT);
    ck_assert_int_eq(committed("orders", 0), 1);
    rig_finish_write(KAFKA_NONE);
    ck_assert_int_eq(committed("orders", 0), 2);
    rig_stop();
}
END_TEST

START_TEST(a_coordinator_that_cannot_make_sure_of_its_place_shows_no_offset)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.offset = 1), KAFKA_NONE);
    rig->cut_off = true;
    ck_assert_int_eq(fetch_error(send_fetch("g")), KAFKA_NOT_COORDINATOR);
    ck_assert_int_eq(COMMIT(.topic = "new"), KAFKA_NOT_COORDINATOR);
    rig_stop();
}
END_TEST

START_TEST(a_lapsed_lease_is_noticed_by_the_next_request)
{
    struct rig *rig = rig_start();
    struct client a = {0};
    SETTLE(&a);
    rig->broker.lease_until_us = rig->schedule.now_us + 1000;
    rig_pass_ms(2);
    ck_assert_int_eq(heartbeat(&a), KAFKA_NOT_COORDINATOR);
    ck_assert_int_eq(list_groups()->error, KAFKA_COORDINATOR_NOT_AVAILABLE);
    rig->broker.lease_until_us = rig->schedule.now_us + 1000;
    ck_assert_int_eq(heartbeat(&a), KAFKA_NONE);
    rig_stop();
}
END_TEST

START_TEST(a_damaged_partition_is_read_again_once_it_is_repaired)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.offset = 1), KAFKA_NONE);
    ck_assert_int_eq(COMMIT(.offset = 2), KAFKA_NONE);
    rig->replicated = true;
    rig->replay_failure = LEAT_CORRUPT;
    rig_elect(true);
    ck_assert_int_eq(describe("g").error, KAFKA_COORDINATOR_NOT_AVAILABLE);
    rig->replay_failure = LEAT_OK;
    rig_pass_ms(SESSION_MS);
    ck_assert_int_eq(committed("orders", 0), 2);
    rig_stop();
}
END_TEST

START_TEST(the_sweep_keeps_the_offsets_of_a_topic_that_it_has_not_heard_of)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.offset = 1), KAFKA_NONE);
    size_t records = rig->log.count;
    rig_hide_topic("orders");
    rig_pass_ms(2L * CHECK_MS);
    ck_assert_uint_eq(rig->log.count, records);
    rig_stop();
}
END_TEST

TEST_SUITE(failover, members_carry_on_in_their_generation_after_a_failover,
           members_that_have_left_stay_gone_after_a_failover,
           a_deposed_coordinator_sends_away_all_who_wait,
           an_assignment_that_is_being_stored_is_not_handed_out_by_a_deposed_coordinator,
           a_new_coordinator_reads_only_once_its_whole_log_is_committed,
           requests_do_not_wait_for_ever_on_a_partition_that_cannot_settle,
           what_was_being_read_when_the_epoch_ended_is_read_again,
           a_commit_of_unknown_outcome_shows_if_it_commits_after_all,
           a_coordinator_that_cannot_make_sure_of_its_place_shows_no_offset,
           a_lapsed_lease_is_noticed_by_the_next_request,
           a_damaged_partition_is_read_again_once_it_is_repaired,
           the_sweep_keeps_the_offsets_of_a_topic_that_it_has_not_heard_of);
