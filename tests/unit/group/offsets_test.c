/* Committing, deleting and expiring offsets, and what a restart makes of them. */
#include "tests/unit/group/clients.h"

static struct offset_fetch_response_topic_array all_offsets(void)
{
    const struct offset_fetch_response *response = send_fetch("g")->response;
    return response->topics;
}

START_TEST(a_commit_is_answered_and_shown_only_once_it_is_committed)
{
    struct rig *rig = rig_start();
    rig->hold_writes = true;
    struct request *commit = SEND_COMMIT(.offset = 7, .metadata = "note");
    ck_assert(!commit->answered);
    ck_assert_int_eq(committed("orders", 0), -1);
    ck_assert_uint_eq(all_offsets().count, 0);
    rig_finish_write(KAFKA_NONE);
    ck_assert_int_eq(commit_error(commit), KAFKA_NONE);
    rig_crash_and_restart();
    struct offset_fetch_response_partition found = fetch("g", "orders", 0);
    ck_assert_int_eq(found.offset, 7);
    ck_assert_int_eq(found.leader_epoch, 5);
    ck_assert_bytes(found.metadata, "note");
    rig_stop();
}
END_TEST

START_TEST(a_commit_that_fails_leaves_the_one_before)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.offset = 1), KAFKA_NONE);
    rig->hold_writes = true;
    struct request *commit = SEND_COMMIT(.offset = 2);
    rig_finish_write(KAFKA_STORAGE_ERROR);
    ck_assert_int_eq(commit_error(commit), KAFKA_COORDINATOR_NOT_AVAILABLE);
    ck_assert_int_eq(committed("orders", 0), 1);
    ck_assert_ptr_nonnull(strstr(rig->last_error, "cannot write to __consumer_offsets-1"));
    rig_stop();
}
END_TEST

START_TEST(who_may_commit_depends_on_the_state_of_the_group)
{
    rig_start();
    struct client a = {.generation = 1}, b = {0};
    ck_assert_int_eq(COMMIT(.client = &a, .version = 8), KAFKA_ILLEGAL_GENERATION);
    ck_assert_int_eq(COMMIT(.client = &a, .version = 9), KAFKA_GROUP_ID_NOT_FOUND);
    SETTLE(&a);
    ck_assert_int_eq(COMMIT(.client = NULL), KAFKA_UNKNOWN_MEMBER_ID);
    join(&b);
    ck_assert_int_eq(COMMIT(.client = &a), KAFKA_NONE);
    send_join(&a);
    ck_assert_int_eq(COMMIT(.client = &a), KAFKA_ILLEGAL_GENERATION);
    joined(&a);
    ck_assert_int_eq(COMMIT(.client = &a), KAFKA_REBALANCE_IN_PROGRESS);
    rig_stop();
}
END_TEST

START_TEST(a_commit_counts_as_a_heartbeat)
{
    rig_start();
    struct client a = {0};
    SETTLE(&a);
    for (int i = 0; i < 3; i++) {
        rig_pass_ms(SESSION_MS - 1);
        ck_assert_int_eq(COMMIT(.client = &a), KAFKA_NONE);
    }
    rig_stop();
}
END_TEST

START_TEST(a_commit_to_what_does_not_exist_makes_no_group)
{
    rig_start();
    ck_assert_int_eq(COMMIT(.topic = "nothing"), KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    ck_assert_int_eq(COMMIT(.partition = 4), KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    ck_assert_int_eq(COMMIT(.partition = -1), KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    ck_assert_state("Dead");
    rig_stop();
}
END_TEST

START_TEST(metadata_is_limited_in_characters_as_in_kafka)
{
    struct rig *rig = rig_start();
    rig->settings.offset_metadata_max_bytes = 3;
    ck_assert_int_eq(COMMIT(.metadata = "äöü"), KAFKA_NONE);
    ck_assert_int_eq(COMMIT(.metadata = "abcd"), KAFKA_OFFSET_METADATA_TOO_LARGE);
    rig_stop();
}
END_TEST

START_TEST(all_offsets_come_by_topic_and_partition)
{
    rig_start();
    ck_assert_int_eq(COMMIT(.partition = 3), KAFKA_NONE);
    ck_assert_int_eq(COMMIT(.topic = "clicks"), KAFKA_NONE);
    ck_assert_int_eq(COMMIT(.partition = 1), KAFKA_NONE);
    struct offset_fetch_response_topic_array topics = all_offsets();
    ck_assert_uint_eq(topics.count, 2);
    ck_assert_bytes(topics.items[1].name, "orders");
    ck_assert_uint_eq(topics.items[1].partitions.count, 2);
    ck_assert_int_eq(topics.items[1].partitions.items[1].index, 3);
    rig_stop();
}
END_TEST

START_TEST(a_new_topic_of_the_same_name_has_no_offsets_even_if_the_broker_crashed_in_between)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.offset = 7), KAFKA_NONE);
    rig->hold_writes = true;
    SEND_COMMIT(.partition = 1, .offset = 8);
    rig_delete_topic("orders");
    rig_create_topic("orders");
    rig_finish_write(KAFKA_NONE);
    for (int run = 0; run < 2; run++) {
        ck_assert_int_eq(committed("orders", 0), -1);
        ck_assert_int_eq(committed("orders", 1), -1);
        ck_assert_uint_eq(all_offsets().count, 0);
        rig_crash_and_restart();
    }
    rig_stop();
}
END_TEST

START_TEST(clearing_up_after_a_deleted_topic_spares_a_commit_for_its_successor)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.partition = 0, .offset = 7), KAFKA_NONE);
    ck_assert_int_eq(COMMIT(.partition = 1, .offset = 7), KAFKA_NONE);
    rig_delete_topic("orders");
    rig_create_topic("orders");
    rig->hold_writes = true;
    SEND_COMMIT(.offset = 1);
    coordinator_topic_deleted(rig->broker.coordinator, leat_str("orders"), (struct uuid){{0}});
    rig_pass_ms(0);
    rig->hold_writes = false;
    rig_pass_ms(0);
    ck_assert_uint_eq(rig->log.count, 4);
    ck_assert_ptr_null(rig->log.items[3].value.data);
    rig_crash_and_restart();
    ck_assert_int_eq(committed("orders", 0), 1);
    rig_stop();
}
END_TEST

START_TEST(deleting_a_group_covers_commits_before_it_and_not_those_after)
{
    struct rig *rig = rig_start();
    rig->hold_writes = true;
    SEND_COMMIT(.partition = 0, .offset = 1);
    send_delete_group("g");
    SEND_COMMIT(.partition = 1, .offset = 2);
    rig->hold_writes = false;
    rig_pass_ms(0);
    for (int run = 0; run < 2; run++) {
        ck_assert_int_eq(committed("orders", 0), -1);
        ck_assert_int_eq(committed("orders", 1), 2);
        rig_crash_and_restart();
    }
    rig_stop();
}
END_TEST

START_TEST(only_an_empty_group_can_be_deleted_and_it_stays_deleted)
{
    struct rig *rig = rig_start();
    struct client a = {0};
    ck_assert_int_eq(delete_group("g"), KAFKA_GROUP_ID_NOT_FOUND);
    SETTLE(&a);
    ck_assert_int_eq(COMMIT(.client = &a), KAFKA_NONE);
    ck_assert_int_eq(delete_group("g"), KAFKA_NON_EMPTY_GROUP);
    leave(&a);
    ck_assert_int_eq(delete_group("g"), KAFKA_NONE);
    ck_assert_state("Dead");
    ck_assert_uint_eq(rig->broker.coordinator->bytes, 0);
    rig_crash_and_restart();
    ck_assert_state("Dead");
    rig_stop();
}
END_TEST

START_TEST(a_group_can_be_deleted_as_its_last_session_ends_though_the_timer_is_late)
{
    struct rig *rig = rig_start();
    struct client a = {0};
    SETTLE(&a);
    ck_assert_int_eq(COMMIT(.client = &a), KAFKA_NONE);
    rig_pass_ms(SESSION_MS - 1);
    ck_assert_int_eq(delete_group("g"), KAFKA_NON_EMPTY_GROUP);
    rig->schedule.now_us += 1000;
    ck_assert_int_eq(delete_group("g"), KAFKA_NONE);
    rig_stop();
}
END_TEST

START_TEST(offsets_that_members_may_be_using_cannot_be_deleted)
{
    rig_start();
    struct client consumer = {0}, worker = {.type = "connect"};
    ck_assert_int_eq(delete_offset("orders", 0), KAFKA_GROUP_ID_NOT_FOUND);
    ck_assert_int_eq(COMMIT(.topic = "clicks"), KAFKA_NONE);
    SETTLE(&consumer);
    ck_assert_int_eq(delete_offset("orders", 0), KAFKA_GROUP_SUBSCRIBED_TO_TOPIC);
    ck_assert_int_eq(delete_offset("orders", 9), KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    ck_assert_int_eq(delete_offset("clicks", 0), KAFKA_NONE);
    ck_assert_int_eq(committed("clicks", 0), -1);
    leave(&consumer);
    SETTLE(&worker);
    ck_assert_int_eq(delete_offset("clicks", 0), KAFKA_NON_EMPTY_GROUP);
    rig_stop();
}
END_TEST

START_TEST(offsets_from_outside_a_group_expire_one_by_one)
{
    rig_start();
    ck_assert_int_eq(COMMIT(.partition = 0), KAFKA_NONE);
    rig_pass_ms(CHECK_MS);
    ck_assert_int_eq(COMMIT(.partition = 1), KAFKA_NONE);
    rig_pass_ms(RETENTION_MS - CHECK_MS);
    ck_assert_int_eq(committed("orders", 0), -1);
    ck_assert_int_eq(committed("orders", 1), 0);
    rig_pass_ms(CHECK_MS);
    ck_assert_state("Dead");
    rig_crash_and_restart();
    ck_assert_state("Dead");
    rig_stop();
}
END_TEST

START_TEST(no_jump_of_the_wall_clock_makes_an_offset_expire_early)
{
    struct rig *rig = rig_start();
    int64_t origin_ms = rig->schedule.wall_origin_ms;
    rig->schedule.wall_origin_ms = origin_ms - (int64_t)2 * RETENTION_MS;
    ck_assert_int_eq(COMMIT(.partition = 0), KAFKA_NONE);
    rig->schedule.wall_origin_ms = origin_ms + (int64_t)2 * RETENTION_MS;
    rig_pass_ms(RETENTION_MS - 1);
    ck_assert_int_eq(committed("orders", 0), 0);
    rig_pass_ms(CHECK_MS);
    ck_assert_int_eq(committed("orders", 0), -1);
    rig_stop();
}
END_TEST

START_TEST(a_live_group_keeps_what_it_reads_and_its_clock_starts_when_it_empties)
{
    rig_start();
    struct client a = {0};
    SETTLE(&a);
    ck_assert_int_eq(COMMIT(.client = &a, .topic = "orders"), KAFKA_NONE);
    ck_assert_int_eq(COMMIT(.client = &a, .topic = "clicks"), KAFKA_NONE);
    keep_alive(&a, RETENTION_MS);
    ck_assert_int_eq(committed("clicks", 0), -1);
    leave(&a);
    rig_crash_and_restart();
    rig_pass_ms(RETENTION_MS - 1);
    ck_assert_int_eq(committed("orders", 0), 0);
    rig_pass_ms(1);
    ck_assert_state("Dead");
    rig_stop();
}
END_TEST

START_TEST(a_reset_of_a_group_that_has_long_been_empty_gets_its_whole_time)
{
    rig_start();
    struct client a = {0};
    SETTLE(&a);
    ck_assert_int_eq(COMMIT(.client = &a), KAFKA_NONE);
    leave(&a);
    rig_pass_ms(RETENTION_MS - 1);
    ck_assert_int_eq(COMMIT(.offset = 9), KAFKA_NONE);
    rig_pass_ms(RETENTION_MS - 1);
    ck_assert_int_eq(committed("orders", 0), 9);
    rig_stop();
}
END_TEST

START_TEST(an_old_client_chooses_its_own_retention)
{
    rig_start();
    ck_assert_int_eq(COMMIT(.partition = 0, .version = 4, .retention_ms = 1), KAFKA_NONE);
    ck_assert_int_eq(COMMIT(.partition = 1, .version = 4, .retention_ms = INT64_MAX), KAFKA_NONE);
    rig_crash_and_restart();
    rig_pass_ms(CHECK_MS);
    ck_assert_int_eq(committed("orders", 0), -1);
    rig_pass_ms(RETENTION_MS);
    ck_assert_int_eq(committed("orders", 1), 0);
    rig_stop();
}
END_TEST

START_TEST(expiry_reaches_more_groups_than_fit_in_a_turn)
{
    struct rig *rig = rig_start();
    for (int i = 0; i < 2500; i++)
        SEND_COMMIT(.group = (const char *)arena_format(&rig->arena, "g%d", i).data);
    rig_pass_ms(RETENTION_MS);
    ck_assert_uint_gt(rig->broker.coordinator->bytes, 0);
    rig_pass_ms(10);
    ck_assert_uint_eq(rig->broker.coordinator->bytes, 0);
    rig_stop();
}
END_TEST

START_TEST(at_the_memory_limit_what_exists_goes_on_and_nothing_is_added)
{
    struct rig *rig = rig_start();
    struct client a = {0}, b = {0};
    SETTLE(&a);
    ck_assert_int_eq(COMMIT(.client = &a), KAFKA_NONE);
    rig->broker.coordinator->max_bytes = rig->broker.coordinator->bytes;
    ck_assert_int_eq(COMMIT(.client = &a, .offset = 2), KAFKA_NONE);
    SETTLE(&a);
    ck_assert_int_eq(COMMIT(.client = &a, .partition = 1), KAFKA_INVALID_COMMIT_OFFSET_SIZE);
    ck_assert_int_eq(COMMIT(.group = "other"), KAFKA_INVALID_COMMIT_OFFSET_SIZE);
    join(&b);
    ck_assert_int_eq(joined(&b)->error, KAFKA_GROUP_MAX_SIZE_REACHED);
    ck_assert_ptr_nonnull(strstr(rig->last_error, "delete unused groups"));
    rig_stop();
}
END_TEST

TEST_SUITE(offsets, a_commit_is_answered_and_shown_only_once_it_is_committed,
           a_commit_that_fails_leaves_the_one_before,
           who_may_commit_depends_on_the_state_of_the_group, a_commit_counts_as_a_heartbeat,
           a_commit_to_what_does_not_exist_makes_no_group,
           metadata_is_limited_in_characters_as_in_kafka, all_offsets_come_by_topic_and_partition,
           a_new_topic_of_the_same_name_has_no_offsets_even_if_the_broker_crashed_in_between,
           clearing_up_after_a_deleted_topic_spares_a_commit_for_its_successor,
           deleting_a_group_covers_commits_before_it_and_not_those_after,
           only_an_empty_group_can_be_deleted_and_it_stays_deleted,
           a_group_can_be_deleted_as_its_last_session_ends_though_the_timer_is_late,
           offsets_that_members_may_be_using_cannot_be_deleted,
           offsets_from_outside_a_group_expire_one_by_one,
           no_jump_of_the_wall_clock_makes_an_offset_expire_early,
           a_live_group_keeps_what_it_reads_and_its_clock_starts_when_it_empties,
           a_reset_of_a_group_that_has_long_been_empty_gets_its_whole_time,
           an_old_client_chooses_its_own_retention, expiry_reaches_more_groups_than_fit_in_a_turn,
           at_the_memory_limit_what_exists_goes_on_and_nothing_is_added);
