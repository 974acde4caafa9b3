/* Joining, syncing and leaving, and the clocks that run meanwhile. */
#include "tests/unit/group/clients.h"

START_TEST(a_new_member_is_given_an_id_and_joins_with_it)
{
    rig_start();
    struct client a = {0};
    send_join(&a);
    ck_assert_int_eq(joined(&a)->error, KAFKA_MEMBER_ID_REQUIRED);
    ck_assert_uint_eq(a.id.size, strlen("app-") + 36);
    ck_assert_state("Empty");
    send_join(&a);
    ck_assert_int_eq(joined(&a)->generation, 1);
    ck_assert(bytes_equal(joined(&a)->leader, a.id));
    ck_assert_state("CompletingRebalance");
    rig_stop();
}
END_TEST

START_TEST(old_versions_are_admitted_at_once)
{
    rig_start();
    struct client a = {.version = 3};
    send_join(&a);
    ck_assert_int_eq(joined(&a)->error, KAFKA_NONE);
    rig_stop();
}
END_TEST

START_TEST(an_unused_id_lapses_with_its_session)
{
    rig_start();
    struct client a = {0};
    send_join(&a);
    joined(&a);
    rig_pass_ms(SESSION_MS);
    send_join(&a);
    ck_assert_int_eq(joined(&a)->error, KAFKA_UNKNOWN_MEMBER_ID);
    rig_stop();
}
END_TEST

START_TEST(a_rebalance_waits_for_an_id_that_was_handed_out)
{
    rig_start();
    struct client a = {0}, b = {0};
    SETTLE(&a);
    send_join(&b);
    join(&a);
    rig_pass_ms(SESSION_MS - 1);
    ck_assert(!a.join->answered);
    rig_pass_ms(1);
    ck_assert_uint_eq(joined(&a)->members.count, 1);
    rig_stop();
}
END_TEST

START_TEST(the_first_rebalance_waits_for_as_long_as_members_keep_coming)
{
    struct rig *rig = rig_start();
    rig->settings.group_initial_delay_ms = 3000;
    struct client a = {0}, b = {0};
    join(&a);
    rig_pass_ms(2999);
    join(&b);
    rig_pass_ms(3000);
    ck_assert(!a.join->answered);
    rig_pass_ms(1);
    ck_assert_uint_eq(joined(&a)->members.count, 2);
    ck_assert_uint_eq(joined(&b)->members.count, 0);
    rig_stop();
}
END_TEST

START_TEST(newcomers_cannot_put_off_the_first_rebalance_beyond_its_timeout)
{
    struct rig *rig = rig_start();
    rig->settings.group_initial_delay_ms = 3000;
    struct client clients[REBALANCE_MS / 2000] = {0};
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        join(&clients[i]);
        ck_assert(!clients[0].join->answered);
        rig_pass_ms(2000);
    }
    ck_assert_uint_eq(joined(&clients[0])->members.count, COUNT_OF(clients));
    rig_stop();
}
END_TEST

START_TEST(no_one_learns_an_assignment_before_it_is_stored)
{
    struct rig *rig = rig_start();
    struct client a = {0}, b = {0};
    SETTLE(&a);
    join(&b);
    join(&a);
    rig->hold_writes = true;
    send_sync(&b);
    send_sync(&a);
    ck_assert(!a.sync->answered && !b.sync->answered);
    ck_assert_int_eq(heartbeat(&b), KAFKA_NONE);
    rig_finish_write(KAFKA_NONE);
    ck_assert(bytes_equal(synced(&b)->assignment, b.id));
    ck_assert_state("Stable");
    rig_stop();
}
END_TEST

START_TEST(an_assignment_that_cannot_be_stored_starts_another_rebalance)
{
    struct rig *rig = rig_start();
    struct client a = {0};
    join(&a);
    rig->hold_writes = true;
    send_sync(&a);
    rig_finish_write(KAFKA_STORAGE_ERROR);
    ck_assert_int_eq(synced(&a)->error, KAFKA_COORDINATOR_NOT_AVAILABLE);
    ck_assert_uint_eq(synced(&a)->assignment.size, 0);
    ck_assert_state("PreparingRebalance");
    rig_stop();
}
END_TEST

START_TEST(the_store_of_an_older_assignment_does_not_settle_a_newer_generation)
{
    struct rig *rig = rig_start();
    struct client a = {0}, b = {0};
    join(&a);
    rig->hold_writes = true;
    send_sync(&a);
    join(&b);
    ck_assert_int_eq(synced(&a)->error, KAFKA_REBALANCE_IN_PROGRESS);
    join(&a);
    send_sync(&a);
    rig_finish_write(KAFKA_NONE);
    ck_assert(!a.sync->answered);
    rig_finish_write(KAFKA_NONE);
    ck_assert_int_eq(synced(&a)->error, KAFKA_NONE);
    rig_stop();
}
END_TEST

START_TEST(members_vote_for_their_first_choice_among_what_all_offer)
{
    rig_start();
    struct client a = {.protocols = "odd,range,sticky"};
    struct client b = {.protocols = "sticky,range"};
    struct client c = {.protocols = "odd,sticky,sticky,range"};
    SETTLE(&a, &b, &c);
    ck_assert_bytes(joined(&a)->protocol, "sticky");
    rig_stop();
}
END_TEST

START_TEST(a_member_with_nothing_in_common_is_refused)
{
    rig_start();
    struct client a = {0};
    SETTLE(&a);
    struct client others[] = {{.protocols = "sticky"}, {.type = "connect"}, {.protocols = ""}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        join(&others[i]);
        ck_assert_int_eq(joined(&others[i])->error, KAFKA_INCONSISTENT_GROUP_PROTOCOL);
    }
    ck_assert_state("Stable");
    rig_stop();
}
END_TEST

START_TEST(a_session_timeout_out_of_bounds_is_refused)
{
    rig_start();
    struct client hasty = {.session_ms = 999}, slow = {.session_ms = INT32_MAX};
    join(&hasty);
    join(&slow);
    ck_assert_int_eq(joined(&hasty)->error, KAFKA_INVALID_SESSION_TIMEOUT);
    ck_assert_int_eq(joined(&slow)->error, KAFKA_INVALID_SESSION_TIMEOUT);
    ck_assert_state("Dead");
    rig_stop();
}
END_TEST

START_TEST(only_the_leader_or_a_change_of_metadata_unsettles_a_stable_group)
{
    rig_start();
    struct client leader = {0}, follower = {0};
    SETTLE(&leader, &follower);
    join(&follower);
    ck_assert_int_eq(joined(&follower)->generation, leader.generation);
    ck_assert_state("Stable");
    join(&leader);
    ck_assert_state("PreparingRebalance");
    SETTLE(&follower, &leader);
    follower.topic = "clicks";
    join(&follower);
    ck_assert_state("PreparingRebalance");
    rig_stop();
}
END_TEST

START_TEST(a_heartbeat_tells_of_a_rebalance_a_wrong_generation_or_an_unknown_id)
{
    rig_start();
    struct client a = {0}, b = {0};
    ck_assert_int_eq(heartbeat(&a), KAFKA_UNKNOWN_MEMBER_ID);
    SETTLE(&a);
    ck_assert_int_eq(heartbeat(&a), KAFKA_NONE);
    ck_assert_int_eq(heartbeat(&(struct client){.id = a.id, .generation = 9}),
                     KAFKA_ILLEGAL_GENERATION);
    ck_assert_int_eq(heartbeat(&(struct client){.id = leat_str("x"), .generation = 1}),
                     KAFKA_UNKNOWN_MEMBER_ID);
    join(&b);
    ck_assert_int_eq(heartbeat(&a), KAFKA_REBALANCE_IN_PROGRESS);
    rig_stop();
}
END_TEST

START_TEST(a_silent_member_is_removed_when_its_session_ends)
{
    rig_start();
    struct client a = {0}, b = {0};
    SETTLE(&a, &b);
    keep_alive(&b, SESSION_MS - 1);
    ck_assert_int_eq(heartbeat(&b), KAFKA_NONE);
    rig_pass_ms(1);
    ck_assert_int_eq(heartbeat(&a), KAFKA_UNKNOWN_MEMBER_ID);
    SETTLE(&b);
    ck_assert(bytes_equal(joined(&b)->leader, b.id));
    rig_stop();
}
END_TEST

START_TEST(a_member_that_heartbeats_but_never_rejoins_is_dropped_and_those_parked_are_not)
{
    rig_start();
    struct client busy = {0}, waiting = {0}, newcomer = {0};
    SETTLE(&busy, &waiting);
    join(&newcomer);
    join(&waiting);
    keep_alive(&busy, REBALANCE_MS - 1);
    ck_assert(!waiting.join->answered);
    rig_pass_ms(1);
    ck_assert_uint_eq(joined(&waiting)->members.count, 2);
    ck_assert_int_eq(heartbeat(&busy), KAFKA_UNKNOWN_MEMBER_ID);
    rig_stop();
}
END_TEST

START_TEST(a_leader_that_heartbeats_but_never_syncs_is_dropped)
{
    rig_start();
    struct client leader = {0}, follower = {0};
    SETTLE(&leader);
    join(&follower);
    join(&leader);
    joined(&leader);
    send_sync(&follower);
    keep_alive(&leader, REBALANCE_MS);
    ck_assert_int_eq(synced(&follower)->error, KAFKA_REBALANCE_IN_PROGRESS);
    ck_assert_int_eq(heartbeat(&leader), KAFKA_UNKNOWN_MEMBER_ID);
    SETTLE(&follower);
    rig_stop();
}
END_TEST

START_TEST(a_request_that_is_sent_again_releases_the_one_before)
{
    rig_start();
    struct client a = {0}, b = {0};
    SETTLE(&a);
    join(&b);
    struct client earlier = b;
    send_join(&b);
    ck_assert_int_eq(joined(&earlier)->error, KAFKA_REBALANCE_IN_PROGRESS);
    join(&a);
    send_sync(&b);
    earlier = b;
    send_sync(&b);
    ck_assert_int_eq(synced(&earlier)->error, KAFKA_REBALANCE_IN_PROGRESS);
    ck_assert_int_eq(leave(&b), KAFKA_NONE);
    ck_assert_int_eq(synced(&b)->error, KAFKA_UNKNOWN_MEMBER_ID);
    rig_stop();
}
END_TEST

START_TEST(the_last_to_leave_empties_the_group_for_good)
{
    rig_start();
    struct client a = {0};
    ck_assert_int_eq(leave(&a), KAFKA_UNKNOWN_MEMBER_ID);
    SETTLE(&a);
    ck_assert_int_eq(leave(&a), KAFKA_NONE);
    ck_assert_int_eq(leave(&a), KAFKA_UNKNOWN_MEMBER_ID);
    rig_crash_and_restart();
    ck_assert_state("Empty");
    struct client b = {0};
    SETTLE(&b);
    ck_assert_int_eq(b.generation, 3);
    rig_stop();
}
END_TEST

START_TEST(members_go_on_after_a_restart_without_a_rebalance)
{
    rig_start();
    struct client a = {.protocols = "range,sticky"}, b = {.instance_id = "b"};
    SETTLE(&a, &b);
    rig_crash_and_restart();
    ck_assert_int_eq(heartbeat(&a), KAFKA_NONE);
    ck_assert_int_eq(COMMIT(.client = &b, .offset = 3), KAFKA_NONE);
    send_sync(&b);
    ck_assert(bytes_equal(synced(&b)->assignment, b.id));
    struct described_group group = describe("g");
    ck_assert_bytes(group.members.items[1].client_host, "/127.0.0.1");
    rig_pass_ms(SESSION_MS);
    ck_assert_state("Empty");
    rig_stop();
}
END_TEST

START_TEST(a_full_group_refuses_newcomers_and_shrinks_to_a_lower_limit)
{
    struct rig *rig = rig_start();
    rig->settings.group_max_size = 2;
    struct client a = {0}, b = {0}, c = {0};
    SETTLE(&a, &b);
    join(&c);
    ck_assert_int_eq(joined(&c)->error, KAFKA_GROUP_MAX_SIZE_REACHED);
    ck_assert_state("Stable");
    rig->settings.group_max_size = 1;
    rig_crash_and_restart();
    ck_assert_int_eq(heartbeat(&b), KAFKA_REBALANCE_IN_PROGRESS);
    join(&b);
    join(&a);
    ck_assert_int_eq(joined(&a)->error, KAFKA_GROUP_MAX_SIZE_REACHED);
    ck_assert_uint_eq(joined(&b)->members.count, 1);
    rig_stop();
}
END_TEST

START_TEST(ids_that_are_never_used_do_not_pile_up)
{
    rig_start();
    struct client first = {0}, last = {0};
    send_join(&first);
    joined(&first);
    for (int i = 0; i < GROUP_MAX_MEMBERS; i++)
        send_join(&last);
    joined(&last);
    send_join(&first);
    ck_assert_int_eq(joined(&first)->error, KAFKA_UNKNOWN_MEMBER_ID);
    send_join(&last);
    ck_assert_int_eq(joined(&last)->error, KAFKA_NONE);
    rig_stop();
}
END_TEST

START_TEST(heartbeats_cause_about_one_wake_up_a_session_and_an_empty_group_none)
{
    struct rig *rig = rig_start();
    struct client clients[20] = {0};
    struct client *list[COUNT_OF(clients) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        list[i] = &clients[i];
    settle(list);
    rig->timers_fired = 0;
    for (size_t beat = 0; beat < 5 * SESSION_MS / 50; beat++) {
        ck_assert_int_eq(heartbeat(&clients[beat % COUNT_OF(clients)]), KAFKA_NONE);
        rig_pass_ms(50);
    }
    ck_assert_uint_le(rig->timers_fired, 6);
    rig_pass_ms(SESSION_MS);
    ck_assert_state("Empty");
    rig->timers_fired = 0;
    rig_pass_ms(CHECK_MS - 7 * SESSION_MS);
    ck_assert_uint_eq(rig->timers_fired, 0);
    rig_stop();
}
END_TEST

TEST_SUITE(rebalance, a_new_member_is_given_an_id_and_joins_with_it,
           old_versions_are_admitted_at_once, an_unused_id_lapses_with_its_session,
           a_rebalance_waits_for_an_id_that_was_handed_out,
           the_first_rebalance_waits_for_as_long_as_members_keep_coming,
           newcomers_cannot_put_off_the_first_rebalance_beyond_its_timeout,
           no_one_learns_an_assignment_before_it_is_stored,
           an_assignment_that_cannot_be_stored_starts_another_rebalance,
           the_store_of_an_older_assignment_does_not_settle_a_newer_generation,
           members_vote_for_their_first_choice_among_what_all_offer,
           a_member_with_nothing_in_common_is_refused, a_session_timeout_out_of_bounds_is_refused,
           only_the_leader_or_a_change_of_metadata_unsettles_a_stable_group,
           a_heartbeat_tells_of_a_rebalance_a_wrong_generation_or_an_unknown_id,
           a_silent_member_is_removed_when_its_session_ends,
           a_member_that_heartbeats_but_never_rejoins_is_dropped_and_those_parked_are_not,
           a_leader_that_heartbeats_but_never_syncs_is_dropped,
           a_request_that_is_sent_again_releases_the_one_before,
           the_last_to_leave_empties_the_group_for_good,
           members_go_on_after_a_restart_without_a_rebalance,
           a_full_group_refuses_newcomers_and_shrinks_to_a_lower_limit,
           ids_that_are_never_used_do_not_pile_up,
           heartbeats_cause_about_one_wake_up_a_session_and_an_empty_group_none);
