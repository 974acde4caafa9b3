/* The replies to the requests about topics, settings and the cluster. */
#include "broker/api/changes.h"
#include "broker/cluster/topic_name.h"
#include "broker/settings/describe.h"
#include "tests/unit/cluster/rig.h"

static struct rig *with_topic_a(const char *setting, const char *value)
{
    struct rig *rig = rig_new(test_seed());
    if (setting != NULL)
        rig_set(rig, setting, value);
    rig_restart(rig);
    ck_assert_int_eq(outcome_of(send_create(rig, "a", 2, "retention.ms", "5")), KAFKA_NONE);
    return rig;
}

static struct metadata_topic_array ask_metadata(struct rig *rig, int version,
                                                struct metadata_request_topic *topics, size_t count)
{
    struct metadata_request request = {.topics = {topics, count}};
    return ((struct metadata_response *)rig_ask(rig, API_METADATA, version, &request))->topics;
}

START_TEST(an_empty_list_means_every_topic_only_in_version_0)
{
    struct rig *rig = with_topic_a(NULL, NULL);
    struct metadata_request_topic none = {0};
    ck_assert_uint_eq(ask_metadata(rig, 0, &none, 0).count, 2);
    for (int version = 1; version <= api_find(API_METADATA)->max_version; version++) {
        ck_assert_uint_eq(ask_metadata(rig, version, &none, 0).count, 0);
        struct metadata_topic_array all = ask_metadata(rig, version, NULL, 0);
        ck_assert_uint_eq(all.count, 2);
        ck_assert(all.items[0].internal && !all.items[1].internal);
        ck_assert_int_eq(all.items[1].partitions.items[1].leader, 1);
        ck_assert_int_eq(all.items[1].operations, INT32_MIN);
    }
    rig_free(rig);
}
END_TEST

START_TEST(topics_are_found_by_id_from_version_12)
{
    struct rig *rig = with_topic_a(NULL, NULL);
    struct metadata_request_topic asked[] = {{.id = look_up(rig, "a", false)->id},
                                             {.id = uuid_from_random(1, 2)}};
    struct metadata_topic_array found = ask_metadata(rig, 12, asked, 2);
    ck_assert_bytes(found.items[0].name, "a");
    ck_assert_int_eq(found.items[1].error, KAFKA_UNKNOWN_TOPIC_ID);
    ck_assert_ptr_null(found.items[1].name.data);
    ck_assert_int_eq(ask_metadata(rig, 11, asked, 2).items[0].error, KAFKA_INVALID_REQUEST);
    rig_free(rig);
}
END_TEST

START_TEST(auto_creation_needs_the_setting_and_the_flag_and_answers_with_the_topic)
{
    struct rig *rig = with_topic_a("num.partitions", "3");
    ck_assert_int_eq(look_up(rig, "b.c", false)->error, KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    ck_assert_uint_eq(look_up(rig, "b.c", true)->partitions.count, 3);
    ck_assert_int_eq(look_up(rig, "b_c", true)->error, KAFKA_INVALID_TOPIC_EXCEPTION);
    ck_assert_int_eq(look_up(rig, "b c", true)->error, KAFKA_INVALID_TOPIC_EXCEPTION);
    ck_assert_int_eq(look_up(rig, "__transaction_state", true)->error,
                     KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    struct metadata_request_topic old = {.name = leat_str("d")};
    ck_assert_int_eq(ask_metadata(rig, 3, &old, 1).items[0].error, KAFKA_NONE);
    rig_cut_power(rig);
    rig_set(rig, "auto.create.topics.enable", "false");
    rig_restart(rig);
    ck_assert_int_eq(look_up(rig, "e", true)->error, KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    rig_free(rig);
}
END_TEST

START_TEST(repeating_a_name_does_not_multiply_the_reply)
{
    enum {
        REPEATS = 12000
    };
    struct rig *rig = with_topic_a(NULL, NULL);
    struct metadata_request_topic *asked =
        ARENA_NEW(&rig->arena, struct metadata_request_topic, REPEATS);
    struct new_topic *wanted = ARENA_NEW(&rig->arena, struct new_topic, REPEATS);
    struct config_query *queries = ARENA_NEW(&rig->arena, struct config_query, REPEATS);
    for (size_t i = 0; i < REPEATS; i++) {
        asked[i].name = leat_str("a");
        wanted[i] = (struct new_topic){leat_str("b"), 1, 1, {0}, {0}};
        queries[i] = (struct config_query){.type = RESOURCE_BROKER, .name = leat_str("1")};
    }
    ck_assert_uint_eq(ask_metadata(rig, 12, asked, REPEATS).count, 1);
    struct create_topics_response *created = rig_ask(
        rig, API_CREATE_TOPICS, 7, &(struct create_topics_request){.topics = {wanted, REPEATS}});
    ck_assert_uint_eq(created->topics.count, 1);
    ck_assert_int_eq(created->topics.items[0].error, KAFKA_INVALID_REQUEST);
    struct describe_configs_response *described =
        rig_ask(rig, API_DESCRIBE_CONFIGS, 4,
                &(struct describe_configs_request){.resources = {queries, REPEATS}});
    ck_assert_int_eq(described->resources.items[0].error, KAFKA_NONE);
    ck_assert_int_eq(described->resources.items[REPEATS - 1].error, KAFKA_POLICY_VIOLATION);

    for (size_t i = 0; i <= MAX_CHANGED; i++)
        wanted[i].name = arena_format(&rig->arena, "t%zu", i);
    created = rig_ask(rig, API_CREATE_TOPICS, 7,
                      &(struct create_topics_request){.topics = {wanted, MAX_CHANGED + 1}});
    ck_assert_int_eq(created->topics.items[0].error, KAFKA_POLICY_VIOLATION);
    rig_free(rig);
}
END_TEST

START_TEST(validating_reports_the_topic_and_makes_nothing)
{
    struct rig *rig = with_topic_a("num.partitions", "3");
    struct config_pair pair = {leat_str("cleanup.policy"), leat_str("compact")};
    struct new_topic topics[] = {{leat_str("b"), -1, -1, {0}, {&pair, 1}},
                                 {leat_str("a"), 1, 1, {0}, {0}}};
    struct create_topics_request request = {.topics = {topics, 2}, .validate_only = true};
    struct created_topic *rows =
        ((struct create_topics_response *)rig_ask(rig, API_CREATE_TOPICS, 7, &request))
            ->topics.items;
    ck_assert(rows[0].partition_count == 3 && rows[0].replica_count == 1);
    ck_assert_bytes(rows[0].configs.items[0].value, "compact");
    ck_assert(rows[0].configs.items[0].source == SOURCE_TOPIC &&
              rows[0].configs.items[1].source == SOURCE_DEFAULT);
    ck_assert(rows[1].error == KAFKA_TOPIC_ALREADY_EXISTS && rows[1].partition_count == -1);
    ck_assert_int_eq(look_up(rig, "b", false)->error, KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    rig_free(rig);
}
END_TEST

START_TEST(a_topic_is_deleted_only_when_it_is_named_once_and_plainly)
{
    struct rig *rig = with_topic_a(NULL, NULL);
    struct uuid a = look_up(rig, "a", false)->id;
    struct uuid b = look_up(rig, "b", true)->id;
    struct doomed_topic topics[] = {
        {.name = leat_str("a")},
        {.id = a},
        {leat_str("b"), b},
        {.id = {{0}}},
        {.name = leat_str(OFFSETS_TOPIC)},
        {.name = leat_str("c")},
        {.id = uuid_from_random(1, 2)},
        {.id = b},
    };
    struct delete_topics_request request = {.topics = {topics, COUNT_OF(topics)}};
    struct deleted_topic *rows =
        ((struct delete_topics_response *)rig_ask(rig, API_DELETE_TOPICS, 6, &request))
            ->topics.items;
    for (size_t i = 0; i < 5; i++)
        ck_assert_int_eq(rows[i].error, KAFKA_INVALID_REQUEST);
    ck_assert_int_eq(rows[5].error, KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    ck_assert_int_eq(rows[6].error, KAFKA_UNKNOWN_TOPIC_ID);
    ck_assert_int_eq(rows[7].error, KAFKA_NONE);
    ck_assert_bytes(rows[7].name, "b");
    ck_assert_int_eq(look_up(rig, "a", false)->error, KAFKA_NONE);
    ck_assert_int_eq(look_up(rig, "b", false)->error, KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    rig_free(rig);
}
END_TEST

START_TEST(deletion_can_be_turned_off)
{
    struct rig *rig = with_topic_a("delete.topic.enable", "false");
    ck_assert_int_eq(outcome_of(send_delete(rig, "a")), KAFKA_TOPIC_DELETION_DISABLED);
    ck_assert_int_eq(look_up(rig, "a", false)->error, KAFKA_NONE);
    rig_free(rig);
}
END_TEST

START_TEST(the_old_way_to_alter_replaces_every_override)
{
    struct rig *rig = with_topic_a("log.retention.ms", "7");
    struct config_pair pair = {leat_str("segment.ms"), leat_str("9")};
    struct config_replacement resources[] = {
        {RESOURCE_TOPIC, leat_str("a"), {&pair, 1}},
        {RESOURCE_BROKER, leat_str("1"), {&pair, 1}},
        {RESOURCE_TOPIC, leat_str("twice"), {&pair, 1}},
        {RESOURCE_TOPIC, leat_str("twice"), {&pair, 1}},
    };
    struct alter_configs_request request = {.resources = {resources, COUNT_OF(resources)}};
    struct altered_resource *rows =
        ((struct alter_configs_response *)rig_ask(rig, API_ALTER_CONFIGS, 0, &request))
            ->resources.items;
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        ck_assert_int_eq(rows[i].error, i == 0 ? KAFKA_NONE : KAFKA_INVALID_REQUEST);
    ck_assert_int_eq(setting_of(rig, "a", "segment.ms")->source, SOURCE_TOPIC);
    ck_assert_int_eq(setting_of(rig, "a", "retention.ms")->source, SOURCE_BROKER);
    ck_assert_bytes(setting_of(rig, "a", "retention.ms")->value, "7");
    ck_assert_int_eq(outcome_of(send_set(rig, "a", "segment.ms", NULL)), KAFKA_INVALID_REQUEST);
    rig_free(rig);
}
END_TEST

START_TEST(a_transactional_producer_must_find_its_coordinator_first_and_have_an_id)
{
    struct rig *rig = with_topic_a(NULL, NULL);
    struct init_producer_id_request request = {leat_str("t"), 1000, -1, -1};
    struct init_producer_id_response *response = rig_ask(rig, API_INIT_PRODUCER_ID, 4, &request);
    ck_assert(response->error == KAFKA_NOT_COORDINATOR && response->producer_id == -1);
    request.transactional_id = leat_str("");
    response = rig_ask(rig, API_INIT_PRODUCER_ID, 4, &request);
    ck_assert_int_eq(response->error, KAFKA_INVALID_REQUEST);
    rig_free(rig);
}
END_TEST

START_TEST(the_cluster_is_described_as_it_was_set_up)
{
    struct rig *rig = rig_new(test_seed());
    rig_set(rig, "node.id", "7");
    rig_set(rig, "broker.rack", "east");
    rig_set(rig, "cluster.id", "MkU3OEVBNTcwNTJENDM2Qg");
    rig_set(rig, "advertised.listeners", "outside:19092");
    rig_restart(rig);
    struct describe_cluster_request request = {.endpoint_type = 1};
    struct describe_cluster_response *cluster = rig_ask(rig, API_DESCRIBE_CLUSTER, 2, &request);
    ck_assert_bytes(cluster->cluster_id, "MkU3OEVBNTcwNTJENDM2Qg");
    ck_assert(cluster->controller == 7 && cluster->brokers.count == 1);
    ck_assert(cluster->brokers.items[0].id == 7 && cluster->brokers.items[0].port == 19092);
    ck_assert_bytes(cluster->brokers.items[0].host, "outside");
    ck_assert_bytes(cluster->brokers.items[0].rack, "east");
    request.endpoint_type = 2;
    cluster = rig_ask(rig, API_DESCRIBE_CLUSTER, 2, &request);
    ck_assert_int_eq(cluster->error, KAFKA_MISMATCHED_ENDPOINT_TYPE);
    rig_free(rig);
}
END_TEST

TEST_SUITE(requests, an_empty_list_means_every_topic_only_in_version_0,
           topics_are_found_by_id_from_version_12,
           auto_creation_needs_the_setting_and_the_flag_and_answers_with_the_topic,
           repeating_a_name_does_not_multiply_the_reply,
           validating_reports_the_topic_and_makes_nothing,
           a_topic_is_deleted_only_when_it_is_named_once_and_plainly, deletion_can_be_turned_off,
           the_old_way_to_alter_replaces_every_override,
           a_transactional_producer_must_find_its_coordinator_first_and_have_an_id,
           the_cluster_is_described_as_it_was_set_up);
