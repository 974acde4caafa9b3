/* Members with instance ids, whose places outlive their processes. */
#include "tests/unit/group/clients.h"

START_TEST(a_new_process_takes_the_place_and_assignment_and_fences_the_old)
{
    struct rig *rig = rig_start();
    struct client leader = {0}, old = {.instance_id = "b"}, new = {.instance_id = "b"};
    SETTLE(&leader, &old);
    rig->hold_writes = true;
    join(&new);
    ck_assert(!new.join->answered);
    rig_finish_write(KAFKA_NONE);
    ck_assert_int_eq(joined(&new)->generation, old.generation);
    send_sync(&new);
    ck_assert(bytes_equal(synced(&new)->assignment, old.id));
    for (int run = 0; run < 2; run++) {
        ck_assert_int_eq(heartbeat(&leader), KAFKA_NONE);
        ck_assert_int_eq(heartbeat(&new), KAFKA_NONE);
        ck_assert_int_eq(heartbeat(&old), KAFKA_FENCED_INSTANCE_ID);
        ck_assert_int_eq(COMMIT(.client = &old), KAFKA_FENCED_INSTANCE_ID);
        ck_assert_int_eq(leave(&old), KAFKA_FENCED_INSTANCE_ID);
        rig_crash_and_restart();
    }
    rig_stop();
}
END_TEST

START_TEST(a_returning_leader_is_kept_from_assigning_in_the_way_its_version_knows)
{
    rig_start();
    struct client first = {.instance_id = "a"}, second = first,
                  third = {.instance_id = "a", .version = 8};
    SETTLE(&first);
    join(&second);
    ck_assert(joined(&second)->skip_assignment);
    ck_assert(bytes_equal(joined(&second)->leader, second.id));
    ck_assert_uint_eq(joined(&second)->members.count, 1);
    join(&third);
    ck_assert(bytes_equal(joined(&third)->leader, second.id));
    ck_assert_uint_eq(joined(&third)->members.count, 0);
    rig_stop();
}
END_TEST

START_TEST(a_return_that_changes_the_protocol_rebalances)
{
    rig_start();
    struct client old = {.instance_id = "a", .protocols = "range,sticky"};
    struct client new = {.instance_id = "a", .protocols = "sticky,range"};
    SETTLE(&old);
    join(&new);
    ck_assert_int_eq(joined(&new)->generation, old.generation + 1);
    ck_assert_bytes(joined(&new)->protocol, "sticky");
    rig_stop();
}
END_TEST

START_TEST(a_return_before_the_assignment_fences_the_parked_sync_and_rebalances)
{
    rig_start();
    struct client leader = {0}, old = {.instance_id = "b"}, new = old;
    SETTLE(&leader);
    join(&old);
    join(&leader);
    send_sync(&old);
    join(&new);
    ck_assert_int_eq(synced(&old)->error, KAFKA_FENCED_INSTANCE_ID);
    ck_assert_state("PreparingRebalance");
    rig_stop();
}
END_TEST

START_TEST(a_takeover_that_cannot_be_stored_can_be_tried_again)
{
    struct rig *rig = rig_start();
    struct client old = {.instance_id = "a"}, new = old;
    SETTLE(&old);
    rig->hold_writes = true;
    join(&new);
    rig_finish_write(KAFKA_STORAGE_ERROR);
    ck_assert_int_eq(joined(&new)->error, KAFKA_COORDINATOR_NOT_AVAILABLE);
    rig->hold_writes = false;
    join(&new);
    ck_assert_int_eq(joined(&new)->generation, old.generation);
    rig_stop();
}
END_TEST

START_TEST(a_takeover_overtaken_by_a_rebalance_is_answered_by_that)
{
    struct rig *rig = rig_start();
    struct client old = {.instance_id = "a"}, new = old, other = {0};
    SETTLE(&old, &other);
    rig->hold_writes = true;
    join(&new);
    other.topic = "clicks";
    join(&other);
    rig_finish_write(KAFKA_NONE);
    ck_assert_int_eq(joined(&new)->generation, old.generation + 1);
    ck_assert(!joined(&new)->skip_assignment);
    rig_stop();
}
END_TEST

START_TEST(an_absent_static_member_keeps_its_place_but_not_the_lead)
{
    rig_start();
    struct client absent = {.instance_id = "a", .session_ms = 4 * REBALANCE_MS}, other = {0};
    SETTLE(&absent);
    join(&other);
    rig_pass_ms(REBALANCE_MS);
    ck_assert_uint_eq(joined(&other)->members.count, 2);
    ck_assert(bytes_equal(joined(&other)->leader, other.id));
    rig_stop();
}
END_TEST

START_TEST(a_group_of_absent_static_members_waits_until_their_sessions_end)
{
    rig_start();
    struct client absent = {.instance_id = "a", .session_ms = 4 * REBALANCE_MS}, other = {0};
    SETTLE(&absent, &other);
    ck_assert_int_eq(leave(&other), KAFKA_NONE);
    rig_pass_ms(absent.session_ms - 1);
    ck_assert_state("PreparingRebalance");
    rig_pass_ms(1);
    ck_assert_state("Empty");
    rig_stop();
}
END_TEST

START_TEST(an_operator_removes_a_static_member_by_its_instance_id)
{
    rig_start();
    struct client a = {.instance_id = "a"};
    SETTLE(&a);
    ck_assert_int_eq(leave(&(struct client){.instance_id = "b"}), KAFKA_UNKNOWN_MEMBER_ID);
    ck_assert_int_eq(leave(&(struct client){.instance_id = "a"}), KAFKA_NONE);
    ck_assert_state("Empty");
    rig_stop();
}
END_TEST

TEST_SUITE(static_members, a_new_process_takes_the_place_and_assignment_and_fences_the_old,
           a_returning_leader_is_kept_from_assigning_in_the_way_its_version_knows,
           a_return_that_changes_the_protocol_rebalances,
           a_return_before_the_assignment_fences_the_parked_sync_and_rebalances,
           a_takeover_that_cannot_be_stored_can_be_tried_again,
           a_takeover_overtaken_by_a_rebalance_is_answered_by_that,
           an_absent_static_member_keeps_its_place_but_not_the_lead,
           a_group_of_absent_static_members_waits_until_their_sessions_end,
           an_operator_removes_a_static_member_by_its_instance_id);
