/* The calls with which an operator looks into brokers, and into other clients' transactions. */
#include "tests/system/library/stage.h"

#include <stdio.h>

#define SETTING "min.compaction.lag.ms"
#define BROKER_SETTING "log.cleaner." SETTING

static int32_t first_broker(struct stage *stage)
{
    leat_cluster *cluster;
    OK(leat_describe_cluster(stage->client, &cluster, &stage->err));
    int32_t id = cluster->brokers[0]->id;
    leat_free(cluster);
    return id;
}

static bool topic_has(struct stage *stage, const char *value, leat_config_source source)
{
    leat_configs *configs;
    bool found = false;
    OK(leat_describe_configs(stage->client, LEAT_RESOURCE_TOPIC, stage->topic, &configs,
                             &stage->err));
    for (size_t i = 0; i < configs->count; i++)
        if (strcmp(configs->items[i]->name, SETTING) == 0)
            found =
                strcmp(configs->items[i]->value, value) == 0 && configs->items[i]->source == source;
    leat_free(configs);
    return found;
}

START_TEST(a_setting_names_the_nearest_source_that_has_a_value)
{
    struct stage *stage = stage_open(1, NULL);
    char broker[16];
    (void)snprintf(broker, sizeof broker, "%d", (int)first_broker(stage));
    const struct {
        leat_config_source source;
        leat_resource resource;
        const char *name;
        leat_setting setting;
    } levels[] = {
        {LEAT_SOURCE_DEFAULT, .setting.value = "0"},
        {LEAT_SOURCE_CLUSTER, LEAT_RESOURCE_BROKER, "", {BROKER_SETTING, "1"}},
        {LEAT_SOURCE_BROKER, LEAT_RESOURCE_BROKER, broker, {BROKER_SETTING, "2"}},
        {LEAT_SOURCE_TOPIC, LEAT_RESOURCE_TOPIC, stage->topic, {SETTING, "3"}},
    };
    for (size_t i = 1; i < COUNT_OF(levels); i++) {
        OK(leat_alter_configs(stage->client, levels[i].resource, levels[i].name, &levels[i].setting,
                              1, &stage->err));
        UNTIL_TRUE(topic_has(stage, levels[i].setting.value, levels[i].source))
        continue;
    }
    for (size_t i = COUNT_OF(levels) - 1; i > 0; i--) {
        OK(leat_alter_configs(stage->client, levels[i].resource, levels[i].name,
                              &(leat_setting){levels[i].setting.name, NULL}, 1, &stage->err));
        UNTIL_TRUE(topic_has(stage, levels[i - 1].setting.value, levels[i - 1].source))
        continue;
    }
    stage_close(stage);
}
END_TEST

START_TEST(a_nodes_folder_gives_the_size_of_each_replica)
{
    struct stage *stage = stage_open(2, NULL);
    leat_log_dirs *dirs;
    send_numbers(stage, 1, 0, 100);
    OK(leat_describe_log_dirs(stage->client, first_broker(stage), &dirs, &stage->err));
    const leat_log_dir *dir = dirs->items[0];
    ck_assert(dirs->count == 1 && !dir->offline && strstr(dir->path, "data") != NULL);
    ck_assert(dir->free_bytes > 0 && dir->total_bytes >= dir->free_bytes);
    int64_t sizes[] = {-1, -1};
    for (size_t i = 0; i < dir->replica_count; i++)
        if (strcmp(dir->replicas[i]->topic, stage->topic) == 0)
            sizes[dir->replicas[i]->partition] = dir->replicas[i]->size_bytes;
    ck_assert(sizes[0] == 0 && sizes[1] > 800);
    leat_free(dirs);
    FAILS(leat_describe_log_dirs(stage->client, 4711, &dirs, &stage->err), LEAT_NOT_FOUND, "4711");
    stage_close(stage);
}
END_TEST

START_TEST(a_lone_node_leads_its_quorum)
{
    struct stage *stage = stage_open(0, NULL);
    leat_quorum *quorum;
    OK(leat_describe_quorum(stage->client, &quorum, &stage->err));
    const leat_quorum_member *member = quorum->members[0];
    ck_assert(quorum->member_count == 1 && quorum->leader == first_broker(stage));
    ck_assert(member->id == quorum->leader && member->voter && member->heard_ms > TIME_OF(0));
    ck_assert(quorum->high_watermark > 0 && member->end_offset >= quorum->high_watermark);
    leat_free(quorum);
    stage_close(stage);
}
END_TEST

static size_t count_listed(struct stage *stage, const char *state)
{
    leat_transactions *listed;
    OK(leat_list_transactions(stage->client,
                              LEAT_TRANSACTION_FILTER(.state = state, .pattern = stage->topic),
                              &listed, &stage->err));
    size_t count = listed->count;
    ck_assert(count == 0 || strcmp(listed->items[0]->id, stage->topic) == 0);
    leat_free(listed);
    return count;
}

START_TEST(an_open_transaction_is_seen_from_outside_and_ended_by_fencing)
{
    struct stage *stage = stage_open(2, NULL);
    const char *id = stage->topic;
    leat_client *admin = stage->client;
    FAILS(leat_fence_producer(admin, id, &stage->err), LEAT_NOT_FOUND, id);
    ck_assert_uint_eq(count_listed(stage, NULL), 0);
    send_numbers(stage, 1, 0, 3);
    leat_client *writer = stage->client =
        stage_connect(stage, LEAT_OPTIONS(.transactional_id = id, .transaction_timeout_ms = 99000));
    OK(leat_begin_transaction(writer, PATIENCE_MS, &stage->err));
    send_numbers(stage, 1, 900, 902);
    stage->client = admin;
    ck_assert(count_listed(stage, "Ongoing") == 1 && count_listed(stage, "Empty") == 0);

    leat_transaction *open;
    leat_producer_states *producers;
    OK(leat_describe_transaction(admin, id, &open, &stage->err));
    ck_assert(open->timeout_ms == 99000 && open->start_ms > TIME_OF(0));
    ck_assert(open->partitions.count == 1 && open->partitions.items[0].partition == 1);
    ck_assert_int_eq(open->coordinator, first_broker(stage));
    OK(leat_describe_producers(admin, stage->topic, LEAT_ALL_PARTITIONS, &producers, &stage->err));
    ck_assert_uint_eq(producers->count, 2);
    const leat_producer_state *plain = producers->items[0];
    const leat_producer_state *seen = producers->items[1];
    ck_assert(plain->open_offset == LEAT_NO_OFFSET && plain->last_sequence == 2);
    ck_assert(seen->producer_id == open->producer_id && seen->partition == 1);
    ck_assert(seen->producer_epoch == open->producer_epoch && seen->open_offset == 3);
    leat_free(producers);
    leat_free(open);
    FAILS(leat_abort_hanging_transaction(admin, stage->topic, 1, 3, &stage->err), LEAT_BUSY,
          "does not hang");

    OK(leat_fence_producer(admin, id, &stage->err));
    FAILS(leat_commit_transaction(writer, PATIENCE_MS, &stage->err), LEAT_FENCED, "");
    send_numbers(stage, 1, 3, 5);
    expect_numbers(stage, subscribe(stage, NULL), 0, 5);
    leat_close(writer);
    stage_close(stage);
}
END_TEST

TEST_SUITE(inspecting, a_setting_names_the_nearest_source_that_has_a_value,
           a_nodes_folder_gives_the_size_of_each_replica, a_lone_node_leads_its_quorum,
           an_open_transaction_is_seen_from_outside_and_ended_by_fencing);
