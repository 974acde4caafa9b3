/* Metadata, DescribeCluster and DescribeConfigs, and what a node that is behind says. */
#include "tests/unit/api/requests.h"

#include "broker/cluster/catalog.h"

static bool knows_topic(int32_t node)
{
    struct topic *topic = catalog_find(trio_node(node)->broker->catalog, leat_str("t"));
    topic_release(topic);
    return topic != NULL;
}

/* Creates "t", led by a node that has yet to hear of it, and gives that node. */
static int32_t given_a_leader_that_is_behind(void)
{
    trio_start();
    int32_t controller = trio_controller();
    int32_t behind = next_node(controller);
    trio_isolate(behind);
    ck_assert_int_eq(creation_error(send_create(controller, "t", behind, NULL)), KAFKA_NONE);
    ck_assert(!knows_topic(behind));
    return behind;
}

START_TEST(a_node_that_is_behind_waits_rather_than_deny_a_new_topic)
{
    int32_t behind = given_a_leader_that_is_behind();
    struct call *metadata = send_metadata(behind, "t", false);
    struct call *write = send_produce(behind, -1);
    struct call *read = SEND_FETCH(behind, .wait_ms = 5000);
    trio_pass_ms(10);
    trio_heal();
    struct metadata_response *response = call_response(metadata);
    ck_assert_int_eq(response->topics.items[0].error, KAFKA_NONE);
    ck_assert_int_eq(produced(write).error, KAFKA_NONE);
    ck_assert_uint_gt(fetched(read).records.size, 0);
    trio_stop();
}
END_TEST

START_TEST(a_node_that_cannot_catch_up_does_not_deny_it_either)
{
    int32_t behind = given_a_leader_that_is_behind();
    ck_assert_int_eq(produced(send_produce(behind, -1)).error, KAFKA_NOT_LEADER_OR_FOLLOWER);
    ck_assert_int_eq(FETCH(behind, 0).error, KAFKA_NOT_LEADER_OR_FOLLOWER);
    struct metadata_response *response = call_wait(send_metadata(behind, "t", false));
    ck_assert(response == NULL || response->topics.items[0].error == KAFKA_LEADER_NOT_AVAILABLE);
    trio_stop();
}
END_TEST

START_TEST(a_client_that_starts_with_the_nodes_is_answered_when_they_are_a_cluster)
{
    trio_init();
    trio_launch(2);
    struct call *metadata = send_metadata(2, "t", false);
    call_response(send_version(2, API_API_VERSIONS, 2, &(struct api_versions_request){0}));
    ck_assert_int_eq(produced(send_produce(2, -1)).error, KAFKA_NOT_LEADER_OR_FOLLOWER);
    ck_assert_int_eq(committed(2).error, KAFKA_NOT_COORDINATOR);
    trio_pass_ms(2L * SESSION_MS);
    ck_assert(!metadata->ended);
    trio_start();
    struct metadata_response *response = call_response(metadata);
    ck_assert_int_eq(response->topics.items[0].error, KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    trio_stop();
}
END_TEST

START_TEST(a_node_without_a_lease_hangs_up_on_those_who_ask_where_things_are)
{
    trio_start();
    trio_isolate(1);
    AWAIT(!broker_holds_lease(trio_node(1)->broker));
    struct call *metadata = send_metadata(1, "t", false);
    ck_assert_ptr_null(call_wait(metadata));
    ck_assert_int_lt(metadata->took_ms, SESSION_MS);
    ck_assert_ptr_null(
        call_wait(send_version(1, API_FIND_COORDINATOR, 3, &(struct find_coordinator_request){0})));
    call_response(send_version(1, API_API_VERSIONS, 2, &(struct api_versions_request){0}));
    trio_stop();
}
END_TEST

START_TEST(the_first_answer_after_a_kill_names_the_new_leader_and_a_live_controller)
{
    trio_start();
    int32_t victim = trio_controller();
    given_topic(victim, NULL);
    trio_kill(victim);
    struct call *call = send_metadata(next_node(victim), "t", false);
    struct metadata_response *response = call_response(call);
    struct metadata_partition partition = response->topics.items[0].partitions.items[0];
    ck_assert_int_lt(call->took_ms, 250);
    ck_assert_uint_eq(response->brokers.count, 2);
    ck_assert_int_eq(response->controller, trio_controller());
    ck_assert(partition.leader > 0 && partition.leader != victim);
    ck_assert_uint_eq(partition.replicas.count, 3);
    ck_assert_uint_eq(partition.in_sync.count, 2);
    ck_assert_uint_eq(partition.offline.count, 1);
    ck_assert_int_eq(partition.offline.items[0], victim);

    struct describe_cluster_response *cluster = call_response(
        send_to(next_node(victim), API_DESCRIBE_CLUSTER,
                &(struct describe_cluster_request){.endpoint_type = 1, .want_fenced = true}));
    EACH_NODE (id) {
        ck_assert_int_eq(cluster->brokers.items[id - 1].fenced, id == victim);
        ck_assert_bytes(cluster->brokers.items[id - 1].rack, trio_node(id)->settings.rack);
    }
    trio_stop();
}
END_TEST

START_TEST(a_partition_without_a_leader_is_listed_as_such)
{
    trio_start();
    struct new_topic topic = {leat_str("t"), 1, 1, {0}, {0}};
    struct create_topics_request create = {.topics = {&topic, 1}};
    ck_assert_int_eq(creation_error(send_to(1, API_CREATE_TOPICS, &create)), KAFKA_NONE);
    ck_assert_bytes(setting_of(2, "t", "min.insync.replicas"), "1");
    int32_t victim = partition_seen_by(1).leader;
    trio_kill(victim);
    struct metadata_partition partition = partition_seen_by(next_node(victim));
    ck_assert_int_eq(partition.error, KAFKA_LEADER_NOT_AVAILABLE);
    ck_assert_int_eq(partition.leader, -1);
    trio_stop();
}
END_TEST

START_TEST(three_replicas_are_described_with_the_minimum_in_force)
{
    trio_start();
    struct create_topics_response *response = call_response(send_create(1, "t", 1, NULL));
    ck_assert_bytes(setting_of(2, "t", "min.insync.replicas"), "2");
    size_t listed = 0;
    struct created_config_array settings = response->topics.items[0].configs;
    for (size_t i = 0; i < settings.count; i++)
        listed += bytes_is(settings.items[i].name, "min.insync.replicas") &&
                  bytes_is(settings.items[i].value, "2");
    ck_assert_uint_eq(listed, 1);
    trio_stop();
}
END_TEST

START_TEST(a_page_names_the_replica_that_could_lead_although_it_is_down)
{
    trio_start();
    given_topic(1, "3");
    trio_kill(3);
    AWAIT(partition_seen_by(1).in_sync.count == 2);
    struct describe_topic_partitions_request request = {
        .max_partitions = 5, .cursor = &(struct page_cursor){leat_str("a"), 0}};
    struct describe_topic_partitions_response *page =
        call_response(send_to(2, API_DESCRIBE_TOPIC_PARTITIONS, &request));
    ck_assert(page->topics.count == 1 && page->next == NULL);
    const struct paged_partition *partition = page->topics.items[0].partitions.items;
    ck_assert(partition->leader == 1 && partition->in_sync.count == 2);
    ck_assert(partition->eligible.count == 1 && partition->eligible.items[0] == 3);
    ck_assert(partition->offline.count == 1 && partition->offline.items[0] == 3);
    trio_stop();
}
END_TEST

TEST_SUITE(overview, a_page_names_the_replica_that_could_lead_although_it_is_down,
           a_node_that_is_behind_waits_rather_than_deny_a_new_topic,
           a_node_that_cannot_catch_up_does_not_deny_it_either,
           a_client_that_starts_with_the_nodes_is_answered_when_they_are_a_cluster,
           a_node_without_a_lease_hangs_up_on_those_who_ask_where_things_are,
           the_first_answer_after_a_kill_names_the_new_leader_and_a_live_controller,
           a_partition_without_a_leader_is_listed_as_such,
           three_replicas_are_described_with_the_minimum_in_force);
