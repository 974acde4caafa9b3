/* Listing and describing groups. */
#include "tests/unit/group/clients.h"

static size_t count_listed(const char *state, const char *type)
{
    leat_bytes filters[] = {leat_str(state), leat_str(type)};
    struct list_groups_request list = {{&filters[0], state != NULL}, {&filters[1], type != NULL}};
    const struct list_groups_response *response = rig_send(API_LIST_GROUPS, 5, &list)->response;
    return response->groups.count;
}

START_TEST(a_listing_can_be_narrowed_by_state_and_type_in_any_case)
{
    rig_start();
    struct client a = {0};
    SETTLE(&a);
    ck_assert_int_eq(COMMIT(.group = "h"), KAFKA_NONE);
    ck_assert_uint_eq(count_listed(NULL, NULL), 2);
    ck_assert_uint_eq(count_listed(" stable ", "CLASSIC"), 1);
    ck_assert_uint_eq(count_listed("Dead", NULL), 0);
    ck_assert_uint_eq(count_listed(NULL, "consumer"), 0);
    rig_stop();
}
END_TEST

START_TEST(a_description_shows_only_what_is_settled)
{
    struct rig *rig = rig_start();
    struct client a = {0}, b = {0};
    SETTLE(&a);
    struct described_group group = describe("g");
    ck_assert_bytes(group.protocol, "range");
    ck_assert(bytes_equal(group.members.items[0].assignment, a.id));
    join(&b);
    group = describe("g");
    ck_assert_uint_eq(group.members.count, 2);
    ck_assert_uint_eq(group.protocol.size + group.members.items[0].metadata.size, 0);
    ck_assert(bytes_equal(group.members.items[0].assignment, a.id));
    join(&a);
    rig->hold_writes = true;
    send_sync(&a);
    ck_assert_uint_eq(describe("g").members.items[1].assignment.size, 0);
    rig_stop();
}
END_TEST

START_TEST(a_group_named_twice_is_deleted_once)
{
    struct rig *rig = rig_start();
    ck_assert_int_eq(COMMIT(.group = "g"), KAFKA_NONE);
    ck_assert_int_eq(COMMIT(.group = "h"), KAFKA_NONE);
    leat_bytes ids[] = {leat_str("g"), leat_str("h"), leat_str("g")};
    rig->hold_writes = true;
    struct request *request =
        rig_send(API_DELETE_GROUPS, 2, &(struct delete_groups_request){{ids, 3}});
    rig_finish_write(KAFKA_NONE);
    ck_assert(!request->answered);
    rig_finish_write(KAFKA_STORAGE_ERROR);
    const struct delete_groups_response *response = request->response;
    ck_assert_uint_eq(response->groups.count, 2);
    ck_assert_int_eq(response->groups.items[0].error, KAFKA_NONE);
    ck_assert_int_eq(response->groups.items[1].error, KAFKA_COORDINATOR_NOT_AVAILABLE);
    ck_assert_uint_eq(count_listed(NULL, NULL), 1);
    rig_stop();
}
END_TEST

TEST_SUITE(admin, a_listing_can_be_narrowed_by_state_and_type_in_any_case,
           a_description_shows_only_what_is_settled, a_group_named_twice_is_deleted_once);
