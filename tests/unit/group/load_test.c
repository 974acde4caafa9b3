/* Reading the offsets topic after a start. The group "g" is in partition 1, and "h" in 2. */
#include "tests/unit/group/clients.h"

START_TEST(requests_wait_for_their_own_partition_only)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.offset = 7), KAFKA_NONE);
    rig->hold_loads = true;
    rig_crash_and_restart();
    struct request *offsets = send_fetch("g");
    struct request *list = rig_send(API_LIST_GROUPS, 5, &(struct list_groups_request){0});
    ck_assert_int_eq(COMMIT(.group = "h"), KAFKA_NONE);
    ck_assert(!offsets->answered && !list->answered);
    rig->hold_loads = false;
    rig_pass_ms(0);
    const struct offset_fetch_response *fetched = offsets->response;
    ck_assert_int_eq(fetched->topics.items[0].partitions.items[0].offset, 7);
    ck_assert_uint_eq(((struct list_groups_response *)list->response)->groups.count, 2);
    rig_stop();
}
END_TEST

START_TEST(sessions_run_from_the_start_even_if_no_one_asks)
{
    struct rig *rig = rig_start();
    struct client a = {0};
    SETTLE(&a);
    rig_crash_and_restart();
    size_t records = rig->log.count;
    rig_pass_ms(SESSION_MS);
    ck_assert_uint_eq(rig->log.count, records + 1);
    rig_stop();
}
END_TEST

START_TEST(damage_refuses_the_groups_of_its_partition_and_rewinds_none)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.offset = 1), KAFKA_NONE);
    ck_assert_int_eq(COMMIT(.offset = 2), KAFKA_NONE);
    ck_assert_int_eq(COMMIT(.group = "h", .offset = 3), KAFKA_NONE);
    rig->replay_failure = LEAT_CORRUPT;
    rig_crash_and_restart();
    ck_assert_ptr_nonnull(strstr(rig->last_error, "__consumer_offsets-1"));
    ck_assert_ptr_nonnull(strstr(rig->last_error, "0.log"));
    const struct offset_fetch_response *fetched = send_fetch("g")->response;
    ck_assert_int_eq(fetched->error, KAFKA_UNKNOWN_SERVER_ERROR);
    int32_t index = 0;
    struct offset_fetch_request_topic topic = {.name = leat_str("orders"),
                                               .partitions = {&index, 1}};
    fetched =
        rig_send(API_OFFSET_FETCH, 1,
                 &(struct offset_fetch_request){.group = leat_str("g"), .topics = {&topic, 1}})
            ->response;
    ck_assert_int_eq(fetched->topics.items[0].partitions.items[0].error,
                     KAFKA_UNKNOWN_SERVER_ERROR);
    struct client a = {0};
    join(&a);
    ck_assert_int_eq(joined(&a)->error, KAFKA_UNKNOWN_SERVER_ERROR);
    ck_assert_int_eq(COMMIT(.offset = 0), KAFKA_UNKNOWN_SERVER_ERROR);
    ck_assert_int_eq(delete_group("g"), KAFKA_UNKNOWN_SERVER_ERROR);
    ck_assert_int_eq(describe("g").error, KAFKA_UNKNOWN_SERVER_ERROR);
    ck_assert_int_eq(fetch("h", "orders", 0).offset, 3);
    rig_stop();
}
END_TEST

START_TEST(a_failure_to_read_that_passes_needs_no_restart)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.offset = 1), KAFKA_NONE);
    ck_assert_int_eq(COMMIT(.offset = 2), KAFKA_NONE);
    rig->replay_failure = LEAT_IO;
    rig_crash_and_restart();
    rig_pass_ms(SESSION_MS);
    ck_assert_int_eq(describe("g").error, KAFKA_COORDINATOR_NOT_AVAILABLE);
    rig->replay_failure = LEAT_OK;
    rig_pass_ms(SESSION_MS);
    ck_assert_int_eq(committed("orders", 0), 2);
    rig_stop();
}
END_TEST

START_TEST(a_record_from_a_later_release_is_refused_by_name)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.offset = 1), KAFKA_NONE);
    rig->log.items[0].value = bytes_of("\0\5", 2);
    rig_crash_and_restart();
    ck_assert_ptr_nonnull(strstr(rig->last_error, "offset 0: record version 5 is unknown"));
    ck_assert_int_eq(describe("g").error, KAFKA_UNKNOWN_SERVER_ERROR);
    rig_stop();
}
END_TEST

START_TEST(no_cut_or_changed_byte_in_a_record_does_worse_than_refuse)
{
    struct rig *rig = rig_start();
    struct client a = {.instance_id = "a"}, b = {0};
    SETTLE(&a, &b);
    ck_assert_int_eq(COMMIT(.client = &a, .metadata = "note"), KAFKA_NONE);
    size_t count = rig->log.count;
    for (size_t i = 0; i < count * 2; i++) {
        struct stored_record *record = &rig->log.items[i / 2];
        leat_bytes *part = i % 2 == 0 ? &record->key : &record->value;
        leat_bytes whole = *part;
        rig->hold_writes = true;
        for (size_t at = 0; at < whole.size; at++) {
            *part = bytes_of(whole.data, at);
            rig_crash_and_restart();
            ck_assert_int_eq(describe("g").error, KAFKA_UNKNOWN_SERVER_ERROR);
            *part = arena_copy(&rig->arena, whole);
            ((uint8_t *)part->data)[at] ^= 0x81;
            rig_crash_and_restart();
            int16_t error = describe("g").error;
            ck_assert(error == KAFKA_NONE || error == KAFKA_UNKNOWN_SERVER_ERROR);
        }
        *part = whole;
    }
    rig_stop();
}
END_TEST

TEST_SUITE(load, requests_wait_for_their_own_partition_only,
           sessions_run_from_the_start_even_if_no_one_asks,
           damage_refuses_the_groups_of_its_partition_and_rewinds_none,
           a_failure_to_read_that_passes_needs_no_restart,
           a_record_from_a_later_release_is_refused_by_name,
           no_cut_or_changed_byte_in_a_record_does_worse_than_refuse);
