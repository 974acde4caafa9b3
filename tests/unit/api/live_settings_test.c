/* Broker settings that change while the nodes run. */
#include "broker/api/configs.h"
#include "broker/cluster/catalog.h"
#include "broker/settings/describe.h"
#include "tests/unit/api/requests.h"

#define EVERY_NODE ""
#define RATE "leader.replication.throttled.rate"

static struct config_edit edit_of(enum edit_operation operation, const char *name,
                                  const char *value)
{
    return (struct config_edit){leat_str(name), (int8_t)operation, leat_str(value)};
}

#define SET(name, value) edit_of(EDIT_SET, name, value)
#define UNSET(name) edit_of(EDIT_DELETE, name, NULL)
#define EDITS(...)                                                   \
    ((struct config_edit_array){(struct config_edit[]){__VA_ARGS__}, \
                                COUNT_OF(((struct config_edit[]){__VA_ARGS__}))})
#define ALTER(broker, ...) alter(broker, EDITS(__VA_ARGS__), false)

/* Through a node that must forward it. */
static int16_t alter(const char *broker, struct config_edit_array edits, bool validate_only)
{
    struct config_edits resource = {RESOURCE_BROKER, leat_str(broker), edits};
    struct incremental_alter_configs_request request = {{&resource, 1}, validate_only};
    struct incremental_alter_configs_response *response = call_response(
        send_to(next_node(trio_controller()), API_INCREMENTAL_ALTER_CONFIGS, &request));
    return response->resources.items[0].error;
}

static struct described_config_array describe(int32_t node, enum resource_type type,
                                              const char *name, const char *setting)
{
    leat_bytes key = leat_str(setting);
    struct config_query query = {(int8_t)type, leat_str(name), {&key, setting != NULL}};
    struct describe_configs_request request = {.resources = {&query, 1}, .want_synonyms = true};
    struct describe_configs_response *response =
        call_response(send_to(node, API_DESCRIBE_CONFIGS, &request));
    ck_assert_int_eq(response->resources.items[0].error, KAFKA_NONE);
    return response->resources.items[0].configs;
}

/* Such as "5/3: 5/3 7/4": the value and its source, and then those of each synonym. */
static leat_bytes sources(int32_t node, enum resource_type type, const char *name,
                          const char *setting)
{
    struct described_config_array all = describe(node, type, name, setting);
    ck_assert_uint_eq(all.count, 1);
    const struct described_config *it = all.items;
    leat_bytes text = arena_format(trio_arena(), "%.*s/%d:", BYTES_ARG(it->value), it->source);
    for (size_t i = 0; i < it->synonyms.count; i++)
        text = arena_format(trio_arena(), "%.*s %.*s/%d", BYTES_ARG(text),
                            BYTES_ARG(it->synonyms.items[i].value), it->synonyms.items[i].source);
    return text;
}

static struct topic_config config_on(int32_t node)
{
    ck_assert_int_eq(look_up(node, "t").error, KAFKA_NONE);
    struct topic *topic = catalog_find(trio_node(node)->broker->catalog, leat_str("t"));
    struct topic_config config = topic->config;
    topic_release(topic);
    return config;
}

START_TEST(a_nodes_value_beats_the_clusters_which_beats_the_one_it_started_with)
{
    trio_init();
    trio_set("log.retention.hours", "1");
    trio_start();
    given_topic(1, NULL);
    ck_assert_int_eq(ALTER(EVERY_NODE, SET("log.retention.ms", "5000")), KAFKA_NONE);
    ck_assert_int_eq(ALTER("2", SET("log.retention.ms", " 6000")), KAFKA_NONE);
    ck_assert_bytes(sources(2, RESOURCE_BROKER, "2", "log.retention.ms"),
                    "6000/2: 6000/2 5000/3 1/4 168/5");
    ck_assert_bytes(sources(2, RESOURCE_BROKER, EVERY_NODE, NULL), "5000/3: 5000/3");
    ck_assert_bytes(sources(3, RESOURCE_TOPIC, "t", "retention.ms"), "5000/3: 5000/3 1/4 168/5");
    ck_assert(config_on(1).retention_ms == 5000 && config_on(2).retention_ms == 6000);
    ck_assert(!describe(1, RESOURCE_BROKER, "1", "log.retention.ms").items[0].read_only);
    ck_assert(describe(1, RESOURCE_BROKER, "1", "log.retention.hours").items[0].read_only);

    ck_assert_int_eq(ALTER("2", UNSET("log.retention.ms")), KAFKA_NONE);
    ck_assert_int_eq(config_on(2).retention_ms, 5000);
    ck_assert_int_eq(ALTER(EVERY_NODE, UNSET("log.retention.ms")), KAFKA_NONE);
    ck_assert_bytes(sources(2, RESOURCE_TOPIC, "t", "retention.ms"), "3600000/4: 1/4 168/5");
    ck_assert_int_eq(config_on(2).retention_ms, 3600000);
    trio_stop();
}
END_TEST

START_TEST(a_change_reaches_existing_topics_and_the_rate_of_catching_up)
{
    trio_start();
    given_topic(1, NULL);
    ck_assert_int_eq(ALTER("1", SET("message.max.bytes", "10"), SET(RATE, "1"),
                           edit_of(EDIT_APPEND, "log.cleanup.policy", "compact")),
                     KAFKA_NONE);
    ck_assert(config_on(1).compact && config_on(1).delete_old && !config_on(2).compact);
    ck_assert_int_eq(produced(send_produce(1, -1)).error, KAFKA_MESSAGE_TOO_LARGE);
    ck_assert_int_eq(catalog_catch_up_rate(trio_node(1)->broker->catalog), 1024);

    struct config_pair pair = {leat_str(RATE), leat_str("5000")};
    struct config_replacement all = {RESOURCE_BROKER, leat_str("1"), {&pair, 1}};
    call_response(
        send_to(1, API_ALTER_CONFIGS, &(struct alter_configs_request){.resources = {&all, 1}}));
    ck_assert(!config_on(1).compact);
    ck_assert_int_eq(produce(1), 1);
    ck_assert_int_eq(catalog_catch_up_rate(trio_node(1)->broker->catalog), 5000);
    trio_stop();
}
END_TEST

START_TEST(the_minimum_in_sync_changes_for_the_whole_cluster_and_outlasts_its_controller)
{
    trio_start();
    int32_t controller = trio_controller();
    int32_t leader = next_node(controller);
    given_topic(leader, NULL);
    ck_assert_int_eq(ALTER("1", SET("min.insync.replicas", "3")), KAFKA_INVALID_CONFIG);
    ck_assert_int_eq(ALTER(EVERY_NODE, SET("min.insync.replicas", "3")), KAFKA_NONE);
    ck_assert_bytes(sources(leader, RESOURCE_TOPIC, "t", "min.insync.replicas"), "3/3: 3/3 1/5");
    trio_kill(controller);
    AWAIT(partition_seen_by(leader).in_sync.count == 2);
    trio_pass_ms(SESSION_MS);
    ck_assert_int_eq(produced(send_produce(leader, -1)).error, KAFKA_NOT_ENOUGH_REPLICAS);
    trio_start();
    ck_assert_int_eq(ALTER(EVERY_NODE, UNSET("min.insync.replicas")), KAFKA_NONE);
    ck_assert_bytes(setting_of(leader, "t", "min.insync.replicas"), "2");
    trio_stop();
}
END_TEST

START_TEST(what_is_fixed_unknown_or_invalid_is_refused_and_changes_nothing)
{
    trio_start();
    ck_assert_int_eq(ALTER("2", SET("log.cleaner.min.compaction.lag.ms", "10")), KAFKA_NONE);
    const struct config_edit good = SET("log.retention.bytes", "5");
    const struct config_edit bad[] = {
        SET("num.partitions", "2"),
        SET("log.retention.hours", "2"),
        SET("retention.ms", "2"),
        SET("no.such.setting", "2"),
        SET("log.retention.ms", "soon"),
        SET("log.retention.ms", "0"),
        SET("log.cleaner.max.compaction.lag.ms", "9"),
        SET(RATE, "-1"),
        edit_of(EDIT_APPEND, "log.cleanup.policy", "shred"),
        edit_of(EDIT_APPEND, RATE, "1"),
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        ck_assert_int_eq(ALTER(EVERY_NODE, good, bad[i]), KAFKA_INVALID_REQUEST);
        ck_assert_int_eq(ALTER("2", good, bad[i]), KAFKA_INVALID_REQUEST);
    }
    const char *const strangers[] = {"4", "-1", "02", "4294967298", "second"};
    for (size_t i = 0; i < COUNT_OF(strangers); i++)
        ck_assert_int_eq(ALTER(strangers[i], good), KAFKA_INVALID_REQUEST);
    ck_assert_int_eq(alter(EVERY_NODE, EDITS(good), true), KAFKA_NONE);
    ck_assert_uint_eq(describe(2, RESOURCE_BROKER, EVERY_NODE, NULL).count, 0);
    ck_assert_bytes(sources(2, RESOURCE_BROKER, "2", "log.retention.bytes"), "-1/5: -1/5");
    trio_stop();
}
END_TEST

static void assert_changes_are_kept(const char *snapshot_bytes)
{
    trio_init();
    trio_set("metadata.log.max.record.bytes.between.snapshots", snapshot_bytes);
    trio_start();
    given_topic(1, NULL);
    int32_t absent = next_node(next_node(trio_controller()));
    const char name[] = {(char)('0' + absent), '\0'};
    trio_isolate(absent);
    ck_assert_int_eq(ALTER(EVERY_NODE, SET("log.roll.ms", "5000")), KAFKA_NONE);
    ck_assert_int_eq(ALTER(name, SET("log.retention.ms", "-1")), KAFKA_NONE);
    trio_pass_ms(5L * SESSION_MS);
    trio_heal();
    for (int run = 0; run < 2; run++) {
        trio_start();
        EACH_NODE (id) {
            ck_assert_int_eq(config_on(id).segment_ms, 5000);
            ck_assert_int_eq(config_on(id).retention_ms == -1, id == absent);
        }
        EACH_NODE (id)
            trio_kill(id);
    }
    trio_stop();
}

START_TEST(changes_reach_a_node_that_was_away_and_survive_restarts_in_the_log)
{
    assert_changes_are_kept("1000000");
}
END_TEST

START_TEST(changes_reach_a_node_that_was_away_and_survive_restarts_in_snapshots)
{
    assert_changes_are_kept("1");
}
END_TEST

TEST_SUITE(live_settings, a_nodes_value_beats_the_clusters_which_beats_the_one_it_started_with,
           a_change_reaches_existing_topics_and_the_rate_of_catching_up,
           the_minimum_in_sync_changes_for_the_whole_cluster_and_outlasts_its_controller,
           what_is_fixed_unknown_or_invalid_is_refused_and_changes_nothing,
           changes_reach_a_node_that_was_away_and_survive_restarts_in_the_log,
           changes_reach_a_node_that_was_away_and_survive_restarts_in_snapshots);
