#include "tests/system/library/stage.h"

#include <stdio.h>

START_TEST(a_topic_is_created_described_grown_and_deleted)
{
    struct stage *stage = stage_open(3, NULL);
    leat_client *client = stage->client;
    leat_topics *topics;
    FAILS(leat_create_topic(client, stage->topic, NULL, &stage->err), LEAT_EXISTS, stage->topic);
    OK(leat_add_partitions(client, stage->topic, 5, &stage->err));
    ck_assert_int_ne(leat_add_partitions(client, stage->topic, 4, &stage->err), LEAT_OK);
    ck_assert_ptr_nonnull(strstr(stage->err.message, "INVALID_PARTITIONS"));

    OK(leat_describe_topics(client, stage->topic, &topics, &stage->err));
    const leat_topic *topic = topics->items[0];
    ck_assert(topics->count == 1 && topic->partition_count == 5 && !topic->internal);
    ck_assert(topic->partitions[4]->index == 4 && topic->partitions[4]->in_sync_count >= 1);
    ck_assert_uint_eq(strlen(topic->id), 22);
    leat_free(topics);

    OK(leat_describe_topics(client, NULL, &topics, &stage->err));
    size_t found = 0;
    for (size_t i = 0; i < topics->count; i++)
        found += strcmp(topics->items[i]->name, stage->topic) == 0;
    ck_assert_uint_eq(found, 1);
    leat_free(topics);

    OK(leat_delete_topic(client, stage->topic, &stage->err));
    FAILS(leat_describe_topics(client, stage->topic, &topics, &stage->err), LEAT_NOT_FOUND,
          stage->topic);
    FAILS(leat_delete_topic(client, stage->topic, &stage->err), LEAT_NOT_FOUND, stage->topic);
    stage_close(stage);
}
END_TEST

static bool is_set_to(struct stage *stage, const char *name, const char *value)
{
    leat_configs *configs;
    bool matches = false;
    OK(leat_describe_configs(stage->client, LEAT_RESOURCE_TOPIC, stage->topic, &configs,
                             &stage->err));
    for (size_t i = 0; i < configs->count; i++) {
        const leat_config *config = configs->items[i];
        if (strcmp(config->name, name) == 0)
            matches = value == NULL ? config->is_default
                                    : !config->is_default && strcmp(config->value, value) == 0;
    }
    leat_free(configs);
    return matches;
}

START_TEST(settings_change_one_by_one_and_go_back_to_their_defaults)
{
    struct stage *stage = stage_open(1, NULL);
    leat_setting setting = {"retention.bytes", "123456"};
    OK(leat_alter_configs(stage->client, LEAT_RESOURCE_TOPIC, stage->topic, &setting, 1,
                          &stage->err));
    UNTIL_TRUE(is_set_to(stage, "retention.bytes", "123456") &&
               is_set_to(stage, "retention.ms", "-1"))
    continue;
    setting.value = NULL;
    OK(leat_alter_configs(stage->client, LEAT_RESOURCE_TOPIC, stage->topic, &setting, 1,
                          &stage->err));
    UNTIL_TRUE(is_set_to(stage, "retention.bytes", NULL))
    continue;
    setting = (leat_setting){"retension.ms", "1"};
    FAILS(leat_alter_configs(stage->client, LEAT_RESOURCE_TOPIC, stage->topic, &setting, 1,
                             &stage->err),
          LEAT_INVALID, "retension.ms");
    stage_close(stage);
}
END_TEST

START_TEST(the_cluster_lists_its_brokers_and_each_has_settings)
{
    struct stage *stage = stage_open(0, NULL);
    leat_cluster *cluster;
    leat_configs *configs;
    char id[16];
    OK(leat_describe_cluster(stage->client, &cluster, &stage->err));
    ck_assert(cluster->broker_count >= 1 && strlen(cluster->id) > 0);
    ck_assert_ptr_nonnull(strstr(stage_brokers(), cluster->brokers[0]->host));
    (void)snprintf(id, sizeof id, "%d", (int)cluster->brokers[0]->id);
    OK(leat_describe_configs(stage->client, LEAT_RESOURCE_BROKER, id, &configs, &stage->err));
    ck_assert_uint_gt(configs->count, 10);
    leat_free(configs);
    FAILS(leat_describe_configs(stage->client, LEAT_RESOURCE_BROKER, "4711", &configs, &stage->err),
          LEAT_NOT_FOUND, "no running broker");
    leat_free(cluster);
    stage_close(stage);
}
END_TEST

START_TEST(deleting_records_moves_the_start_of_those_partitions_only)
{
    struct stage *stage = stage_open(3, NULL);
    for (int32_t partition = 0; partition < 3; partition++)
        send_numbers(stage, partition, 0, 10);
    leat_offset before[] = {{stage->topic, 2, .offset = 10}, {stage->topic, 0, .offset = 4}};
    OK(leat_delete_records(stage->client, before, 2, &stage->err));
    const int64_t starts[] = {4, 0, 10};
    for (int32_t partition = 0; partition < 3; partition++)
        ck_assert_int_eq(offset_at(stage, partition, leat_at(LEAT_AT_OFFSET, 0)),
                         starts[partition]);
    before[0].offset = 11;
    FAILS(leat_delete_records(stage->client, before, 1, &stage->err), LEAT_OUT_OF_RANGE,
          "partition 2");
    leat_offsets *offsets;
    FAILS(leat_find_offsets(stage->client, "client-absent", leat_at(LEAT_LATEST, 0), &offsets,
                            &stage->err),
          LEAT_NOT_FOUND, "client-absent");
    stage_close(stage);
}
END_TEST

static bool is_listed(struct stage *stage)
{
    leat_groups *groups;
    bool found = false;
    OK(leat_list_groups(stage->client, &groups, &stage->err));
    for (size_t i = 0; i < groups->count; i++)
        found |= strcmp(groups->items[i]->name, stage->group) == 0;
    leat_free(groups);
    return found;
}

START_TEST(a_group_can_be_reset_and_deleted_only_once_its_members_have_gone)
{
    struct stage *stage = stage_open(2, NULL);
    leat_client *client = stage->client;
    leat_group *group;
    FAILS(leat_describe_group(client, stage->group, &group, &stage->err), LEAT_NOT_FOUND,
          stage->group);
    send_numbers(stage, 0, 0, 10);
    leat_consumer *consumer = subscribe(stage, LEAT_SUBSCRIPTION(.group = stage->group));
    expect_numbers(stage, consumer, 0, 10);
    leat_offset places[] = {{stage->topic, 0, .offset = 3}, {stage->topic, 1, .offset = 0}};
    FAILS(leat_set_group_offsets(client, stage->group, places, 2, &stage->err), LEAT_BUSY,
          "has members");
    FAILS(leat_delete_group_offsets(client, stage->group, places, 1, &stage->err), LEAT_BUSY, "");
    FAILS(leat_delete_group(client, stage->group, &stage->err), LEAT_BUSY, "members");
    leat_consumer_close(consumer);

    OK(leat_set_group_offsets(client, stage->group, places, 2, &stage->err));
    OK(leat_delete_group_offsets(client, stage->group, &places[1], 1, &stage->err));
    ck_assert(committed_offset(stage, 0) == 3 && committed_offset(stage, 1) == LEAT_NO_OFFSET);
    ck_assert(is_listed(stage));
    OK(leat_delete_group(client, stage->group, &stage->err));
    ck_assert(!is_listed(stage));
    stage_close(stage);
}
END_TEST

TEST_SUITE(admin, a_topic_is_created_described_grown_and_deleted,
           settings_change_one_by_one_and_go_back_to_their_defaults,
           the_cluster_lists_its_brokers_and_each_has_settings,
           deleting_records_moves_the_start_of_those_partitions_only,
           a_group_can_be_reset_and_deleted_only_once_its_members_have_gone);
