/* Committed offsets on a cluster, through the real ledger. tests/unit/group has the rest. */
#include "tests/unit/api/requests.h"

#include "broker/cluster/catalog.h"
#include "broker/group/offline.h"
#include "broker/replica/partition.h"

/* Gives the coordinator of "g", which has committed offset 1. */
static int32_t given_a_commit(void)
{
    trio_start();
    given_topic(1, NULL);
    int32_t coordinator = find_coordinator(1, "g").id;
    ck_assert_int_eq(commit_error(send_commit(coordinator, 1)), KAFKA_NONE);
    return coordinator;
}

START_TEST(all_nodes_name_one_coordinator_and_only_it_has_the_group)
{
    int32_t coordinator = given_a_commit();
    EACH_NODE (id) {
        struct found_coordinator found = find_coordinator(id, "g");
        ck_assert_int_eq(found.id, coordinator);
        ck_assert_bytes(found.key, "g");
        ck_assert_bytes(found.host, trio_node(coordinator)->host.name);
        int16_t error = id == coordinator ? KAFKA_NONE : KAFKA_NOT_COORDINATOR;
        ck_assert_int_eq(commit_error(send_commit(id, 2)), error);
        ck_assert_int_eq(committed(id).error, error);
        struct list_groups_response *list =
            call_response(send_to(id, API_LIST_GROUPS, &(struct list_groups_request){0}));
        ck_assert_uint_eq(list->groups.count, id == coordinator);
    }
    for (int8_t type = 2; type <= 3; type++) {
        struct find_coordinator_response *response = call_response(send_version(
            1, API_FIND_COORDINATOR, 3, &(struct find_coordinator_request){.key_type = type}));
        ck_assert(response->error != KAFKA_NONE && !kafka_error_is_retriable(response->error));
        ck_assert_int_eq(response->id, -1);
    }
    trio_stop();
}
END_TEST

START_TEST(the_next_coordinator_has_the_last_commit_at_the_first_asking)
{
    int32_t old = given_a_commit();
    trio_kill(old);
    int64_t killed_ms = trio_now_ms();
    int32_t coordinator = find_coordinator(next_node(old), "g").id;
    ck_assert_int_eq(committed(coordinator).offset, 1);
    ck_assert_int_eq(commit_error(send_commit(coordinator, 2)), KAFKA_NONE);
    ck_assert_int_lt(trio_now_ms() - killed_ms, 250);
    trio_stop();
}
END_TEST

START_TEST(an_isolated_coordinator_acknowledges_nothing_and_shows_no_old_offset)
{
    int32_t old = given_a_commit();
    trio_isolate(old);
    struct call *lost = send_commit(old, 2);
    AWAIT(find_coordinator(next_node(old), "g").id != old);
    int32_t coordinator = find_coordinator(next_node(old), "g").id;
    ck_assert_int_eq(commit_error(send_commit(coordinator, 3)), KAFKA_NONE);
    ck_assert_int_eq(committed(old).error, KAFKA_NOT_COORDINATOR);
    ck_assert_int_eq(commit_error(lost), KAFKA_NOT_COORDINATOR);
    trio_heal();
    trio_start();
    ck_assert_int_eq(committed(coordinator).offset, 3);
    trio_stop();
}
END_TEST

/* It holds up the commits of `coordinator`, while the other two remain a quorum. */
static void isolate_a_follower(int32_t coordinator)
{
    int32_t follower = next_node(coordinator);
    if (follower == trio_controller())
        follower = next_node(follower);
    trio_isolate(follower);
}

START_TEST(a_commit_that_times_out_shows_once_it_is_committed_and_none_overtakes_it)
{
    trio_init();
    trio_set("offsets.commit.timeout.ms", "300");
    int32_t coordinator = given_a_commit();
    isolate_a_follower(coordinator);
    ck_assert_int_eq(commit_error(send_commit(coordinator, 2)), KAFKA_REQUEST_TIMED_OUT);
    ck_assert_int_eq(commit_error(send_commit(coordinator, 3)), KAFKA_COORDINATOR_NOT_AVAILABLE);
    ck_assert_int_eq(committed(coordinator).offset, 1);
    AWAIT(committed(coordinator).offset == 2);
    ck_assert_int_eq(commit_error(send_commit(coordinator, 4)), KAFKA_NONE);
    trio_stop();
}
END_TEST

START_TEST(below_the_minimum_commits_are_refused_and_offsets_still_read)
{
    trio_init();
    trio_set("min.insync.replicas", "3");
    int32_t coordinator = given_a_commit();
    isolate_a_follower(coordinator);
    ck_assert_int_eq(commit_error(send_commit(coordinator, 2)), KAFKA_REQUEST_TIMED_OUT);
    ck_assert_int_eq(commit_error(send_commit(coordinator, 3)), KAFKA_COORDINATOR_NOT_AVAILABLE);
    ck_assert_int_eq(committed(coordinator).offset, 1);
    trio_heal();
    AWAIT(committed(coordinator).offset == 2);
    trio_stop();
}
END_TEST

START_TEST(a_tool_can_read_the_offsets_in_a_log_and_replace_them)
{
    int32_t coordinator = given_a_commit();
    ck_assert_int_eq(commit_error(send_commit(coordinator, 9)), KAFKA_NONE);
    struct broker *broker = trio_node(coordinator)->broker;
    struct topic *topic = catalog_find(broker->catalog, leat_str(OFFSETS_TOPIC));
    struct partition *partition =
        topic->partitions[group_partition(leat_str("g"), topic->partition_count)];
    struct stored_offsets offsets = {0};
    leat_error err;
    ck_assert_ok(stored_offsets_read(partition_log(partition), &offsets, &err), &err);
    ck_assert_uint_eq(offsets.count, 1);
    ck_assert_bytes(offsets.items[0].key.topic, "t");
    ck_assert_int_eq(offsets.items[0].value.offset, 9);

    offsets.items[0].value.offset = 4;
    struct buffer batch = {0};
    struct batch_header header = stored_offsets_build_batch(offsets.items, 1, 0, &batch);
    struct log_policy policy = partition_policy(&topic->config, true);
    struct append_outcome outcome = partition_append(partition, &policy, (struct append_terms){0},
                                                     batch.data, &header, 0, &err);
    ck_assert(outcome.error == KAFKA_NONE && !outcome.blocked);
    store_commit(broker->store);
    AWAIT(partition_view(partition).high_watermark == outcome.next_offset);
    buffer_free(&batch);
    arena_free(&offsets.arena);
    topic_release(topic);
    trio_kill(coordinator);
    ck_assert_int_eq(committed(find_coordinator(next_node(coordinator), "g").id).offset, 4);
    trio_stop();
}
END_TEST

TEST_SUITE(coordinators, all_nodes_name_one_coordinator_and_only_it_has_the_group,
           the_next_coordinator_has_the_last_commit_at_the_first_asking,
           an_isolated_coordinator_acknowledges_nothing_and_shows_no_old_offset,
           a_commit_that_times_out_shows_once_it_is_committed_and_none_overtakes_it,
           below_the_minimum_commits_are_refused_and_offsets_still_read,
           a_tool_can_read_the_offsets_in_a_log_and_replace_them);
