#include "broker/settings.h"
#include "broker/settings/describe.h"
#include "broker/settings/foreign.h"
#include "tests/unit/cluster/support.h"

#include <stdlib.h>

struct trial {
    struct settings settings;
    leat_error err;
    int warnings;
};

static void count_warning(void *context, leat_log_level level, const char *line)
{
    (void)line;
    ((struct trial *)context)->warnings += level == LEAT_LOG_WARNING;
}

static struct logger logger_of(struct trial *trial)
{
    return (struct logger){count_warning, trial, LEAT_LOG_DEBUG};
}

/* `lines` is NAME=VALUE, separated by spaces. */
static leat_status given(struct trial *trial, const char *lines)
{
    settings_free(&trial->settings);
    settings_init(&trial->settings);
    trial->warnings = 0;
    struct logger logger = logger_of(trial);
    char *copy = mem_strdup(lines);
    char *rest = NULL;
    leat_status status = LEAT_OK;
    for (char *name = strtok_r(copy, " ", &rest); name != NULL && status == LEAT_OK;
         name = strtok_r(NULL, " ", &rest)) {
        char *value = strchr(name, '=');
        *value++ = '\0';
        status = settings_set(&trial->settings, name, value, &logger, &trial->err);
    }
    free(copy);
    return status != LEAT_OK ? status : settings_finish(&trial->settings, &trial->err);
}

static const struct settings *accepted(struct trial *trial, const char *lines)
{
    ck_assert_ok(given(trial, lines), &trial->err);
    return &trial->settings;
}

static void assert_refused(const char *lines, const char *part)
{
    struct trial trial = {0};
    ck_assert_msg(given(&trial, lines) != LEAT_OK, "%s was accepted", lines);
    ck_assert_has(trial.err.message, part);
    settings_free(&trial.settings);
}

START_TEST(the_defaults_are_safe_and_local)
{
    struct settings settings;
    settings_init(&settings);
    ck_assert_str_eq(address_format(&settings.listen).text, "127.0.0.1:9092");
    ck_assert_str_eq(settings.advertise.host, "");
    ck_assert_str_eq(settings.data_dir, "./leat-data");
    ck_assert(settings.topic_defaults.flush_before_ack && settings.topic_defaults.delete_old);
    ck_assert_int_eq(settings.topic_defaults.compression, COMPRESSION_AS_PRODUCED);
    ck_assert_int_eq(settings.topic_defaults.retention_ms, 604800000);
    ck_assert_int_eq(settings.topic_defaults.segment_ms, 604800000);
    ck_assert_int_eq(settings.offsets_retention_ms, 604800000);
    ck_assert_int_eq(settings.group_min_session_ms, 1000);
    settings_free(&settings);
}
END_TEST

static void assert_row_is_sound(const struct setting *setting)
{
    struct arena arena = {0};
    leat_bytes value;
    leat_error err;
    if (setting->fallback != NULL) {
        ck_assert_ok(setting_parse(setting, leat_str(setting->fallback), &arena, &value, &err),
                     &err);
        ck_assert_bytes(value, setting->fallback);
    }
    if (setting->type == SETTING_LONG && setting->field_size > 0)
        ck_assert_uint_eq(setting->field_size, sizeof(int64_t));
    ck_assert(!setting->no_effect || setting->field_size == 0);
    arena_free(&arena);
}

START_TEST(every_default_is_a_canonical_value_and_every_name_has_one_meaning)
{
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++) {
        assert_row_is_sound(&topic_settings[i]);
        ck_assert(i == 0 || strcmp(topic_settings[i - 1].name, topic_settings[i].name) < 0);
    }
    for (size_t i = 0; i < broker_setting_count(); i++) {
        struct setting setting = broker_setting(i);
        size_t found = 0;
        if (setting.name == NULL)
            continue;
        assert_row_is_sound(&setting);
        ck_assert(broker_setting_find(setting.name, &found) && found == i);
        ck_assert_int_eq(foreign_setting_kind(setting.name, "x"), FOREIGN_UNKNOWN);
    }
}
END_TEST

#define THREE "peers=3@c:9093,1@a,2@b:7001"

START_TEST(only_a_node_of_a_cluster_has_a_peer_port_and_it_follows_the_clients)
{
    static const struct {
        const char *lines, *peer_listen;
    } cases[] = {
        {"num.partitions=1", ":0"},
        {"peer.listen=a", "a:9093"},
        {"listeners=a:7000 join=b", "a:7001"},
        {"listeners=a:0 join=b", "a:0"},
        {"listeners=b:0 " THREE, "b:7001"},
        {"listeners=:5000 peer.listen=b:6000 node.id=2 " THREE, "b:6000"},
    };
    struct trial trial = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address_text got = address_format(&accepted(&trial, cases[i].lines)->peer_listen);
        ck_assert_str_eq(got.text, cases[i].peer_listen);
    }
    ck_assert_uint_eq(trial.settings.founder_count, 3);
    ck_assert_int_eq(trial.settings.founders[0].node, 1);
    ck_assert_int_eq(trial.settings.founders[0].address.port, 9093);
    ck_assert_str_eq(trial.settings.advertise.host, "b");
    settings_free(&trial.settings);
}
END_TEST

START_TEST(a_node_finds_its_id_in_the_peers_if_only_one_entry_fits)
{
    struct trial trial = {0};
    ck_assert_int_eq(accepted(&trial, "listeners=c:9092 " THREE)->node_id, 3);
    ck_assert_int_eq(accepted(&trial, "listeners=:7000 " THREE)->node_id, 2);
    ck_assert_int_eq(accepted(&trial, "listeners=:9092 advertised.listeners=c " THREE)->node_id, 3);
    ck_assert_int_eq(accepted(&trial, "listeners=c:9092 node.id=2 " THREE)->node_id, 2);
    settings_free(&trial.settings);
    assert_refused("listeners=:9092 " THREE, "fits more than one of them");
    assert_refused("listeners=d:9092 " THREE, "d:9093, fits none of them");
}
END_TEST

START_TEST(peer_addresses_that_cannot_work_are_refused)
{
    assert_refused("peers=a:9093", "is not ID@HOST:PORT");
    assert_refused("peers=-1@a:9093", "is not ID@HOST:PORT");
    assert_refused("peers=1@a,1@b", "node 1 is listed twice");
    assert_refused("peers=1@a,2@a:9093", "nodes 1 and 2 are both at a:9093");
    assert_refused("peers=1@0.0.0.0:9093", "no node can connect to 0.0.0.0:9093");
    assert_refused("join=a:0", "join: no node can connect to a:0");
    assert_refused("node.id=4 " THREE, "this is node 4, which is not listed");
    assert_refused("join=a " THREE, "give only one");
    assert_refused("peer.listen=127.0.0.1:9092", "give the nodes another port");
    assert_refused("listeners=a:65535 join=b", "there is no port after 65535");
    assert_refused("broker.heartbeat.interval.ms=501", "broker.session.timeout.ms (1000)");
}
END_TEST

START_TEST(a_finer_unit_wins_in_whatever_order_they_come)
{
    static const struct {
        const char *lines;
        int64_t retention_ms;
    } cases[] = {
        {"log.retention.hours=2", 7200000},
        {"log.retention.hours=-1", -1},
        {"log.retention.hours=2147483647", INT64_C(2147483647) * 3600000},
        {"log.retention.minutes=3 log.retention.hours=2", 180000},
        {"log.retention.hours=2 log.retention.ms=5", 5},
        {"log.retention.ms=5 log.retention.minutes=3 log.retention.hours=2", 5},
        {"log.retention.ms=5 log.retention.ms=6", 6},
    };
    struct trial trial = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_int_eq(accepted(&trial, cases[i].lines)->topic_defaults.retention_ms,
                         cases[i].retention_ms);
    ck_assert_str_eq(accepted(&trial, "log.dirs=a log.dir=b")->data_dir, "a");
    ck_assert_str_eq(accepted(&trial, "log.dir=b")->data_dir, "b");
    ck_assert_int_eq(accepted(&trial, "broker.id=7")->node_id, 7);
    accepted(&trial, "log.internal.segment.bytes=4096 log.segment.bytes=2000000");
    ck_assert_int_eq(trial.settings.topic_defaults.segment_bytes, 4096);
    settings_free(&trial.settings);
}
END_TEST

START_TEST(the_longest_intervals_can_still_be_added_to_a_time)
{
    struct trial trial = {0};
    const struct settings *settings =
        accepted(&trial, "connections.max.idle.ms=-1 log.scrub.interval.ms=9223372036854775807 "
                         "log.retention.check.interval.ms=9223372036854775807 "
                         "log.checkpoint.interval.ms=9223372036854775807 "
                         "offsets.retention.check.interval.ms=9223372036854775807");
    const int64_t intervals[] = {settings->connection_idle_ms, settings->scrub_interval_ms,
                                 settings->retention_check_ms, settings->checkpoint_interval_ms,
                                 settings->offsets_retention_check_ms};
    for (size_t i = 0; i < COUNT_OF(intervals); i++)
        ck_assert(intervals[i] > INT32_MAX && intervals[i] < INT64_MAX / 2000);
    settings_free(&trial.settings);
}
END_TEST

START_TEST(a_mistake_is_named_with_its_cure)
{
    assert_refused("num.partition=3", "did you mean num.partitions?");
    assert_refused("retention.ms=3", "did you mean log.retention.ms?");
    assert_refused("num.io.thread=3", "did you mean num.io.threads?");
    assert_refused("colour=red", "unknown setting 'colour'");
    assert_refused("num.partitions=0", "num.partitions cannot be '0': it takes an int32 from 1");
    assert_refused("num.partitions=4294967297", "cannot be");
    assert_refused("num.partitions=", "cannot be ''");
    assert_refused("delete.topic.enable=yes", "true or false");
    assert_refused("compression.type=LZ4", "one of producer, uncompressed");
    assert_refused("log.cleaner.min.cleanable.ratio=nan", "from 0 to 1");
    assert_refused("log.dirs=a,b", "one folder");
    assert_refused("cluster.id=abc", "base64");
    assert_refused("node.id=1 broker.id=2", "remove broker.id");
    assert_refused("log.retention.hours=0", "use -1");
    assert_refused("group.min.session.timeout.ms=2000000", "group.max.session.timeout.ms");
}
END_TEST

START_TEST(a_kafka_setting_without_meaning_gets_one_warning)
{
    struct trial trial = {0};
    accepted(&trial, "num.io.threads=8 log.preallocate=true num.partitions=2 "
                     "controller.quorum.voters=1@a:1 security.inter.broker.protocol=PLAINTEXT "
                     "authorizer.class.name=");
    ck_assert_int_eq(trial.warnings, 5);
    settings_free(&trial.settings);
}
END_TEST

START_TEST(security_that_would_be_missing_is_an_error_that_shows_no_secret)
{
    assert_refused("authorizer.class.name=a.B", "security setting");
    assert_refused("security.inter.broker.protocol=SSL", "security setting");
    assert_refused("listener.name.out.plain.sasl.jaas.config=x", "security setting");
    assert_refused("listeners=SSL://:9093", "no TLS");
    assert_refused("advertised.listeners=SASL_SSL://a:9093", "no TLS");
    assert_refused("listeners=PLAINTEXT://:1 listener.security.protocol.map=plaintext:SSL",
                   "no TLS");
    assert_refused("listeners=OUT://:1", "listener.security.protocol.map");
    struct trial trial = {0};
    ck_assert_int_eq(given(&trial, "ssl.keystore.password=hunter2"), LEAT_UNSUPPORTED);
    ck_assert_ptr_null(strstr(trial.err.message, "hunter2"));
    settings_free(&trial.settings);
}
END_TEST

START_TEST(the_listener_for_clients_is_found_among_kafkas)
{
    static const char *const cases[][3] = {
        {"listeners=PLAINTEXT://:9092,CONTROLLER://:9093 "
         "advertised.listeners=PLAINTEXT://a:9092,CONTROLLER://a:9093",
         "0.0.0.0:9092", "a:9092"},
        {"listeners=Q://:1,OUT://[::1]:2 controller.listener.names=Q "
         "listener.security.protocol.map=Q:SSL,OUT:PLAINTEXT",
         "[::1]:2", ":0"},
        {"listeners=127.0.0.1:0 advertised.listeners=PLAINTEXT://a:5", "127.0.0.1:0", "a:5"},
        {"listeners=b:7 advertised.listeners=a", "b:7", "a:7"},
        {"listeners=PLAINTEXT://:7 advertised.listeners=PLAINTEXT://:7", "0.0.0.0:7", ":0"},
    };
    struct trial trial = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct settings *settings = accepted(&trial, cases[i][0]);
        ck_assert_str_eq(address_format(&settings->listen).text, cases[i][1]);
        ck_assert_str_eq(address_format(&settings->advertise).text, cases[i][2]);
    }
    settings_free(&trial.settings);
    assert_refused("listeners=CONTROLLER://:9093", "none is for clients");
    assert_refused("listeners=a:1,b:2", "keep either a:1 or b:2");
    assert_refused("listeners=a:99999", "listeners: ");
    assert_refused("advertised.listeners=0.0.0.0:9092", "give a host");
    assert_refused("listeners=A://:1 advertised.listeners=PLAINTEXT://a:1 "
                   "listener.security.protocol.map=A:PLAINTEXT",
                   "no listener named PLAINTEXT");
}
END_TEST

START_TEST(a_variable_is_a_setting_or_a_slip_or_someone_elses)
{
    struct trial trial = {0};
    struct settings *settings = &trial.settings;
    struct logger logger = logger_of(&trial);
    leat_error err;
    settings_init(settings);
    ck_assert_ok(settings_set_variable(settings, "LEAT_NUM_PARTITIONS", "4", &logger, &err), &err);
    ck_assert_ok(settings_set_variable(settings, "LEAT_SERVICE_HOST", "a", &logger, &err), &err);
    ck_assert_int_eq(trial.warnings, 1);
    ck_assert_int_eq(settings_set_variable(settings, "LEAT_NUM_PARTITION", "4", &logger, &err),
                     LEAT_INVALID);
    ck_assert_has(err.message, "did you mean LEAT_NUM_PARTITIONS?");
    ck_assert_int_eq(settings_set_variable(settings, "LEAT_NUM_PARTITIONS", "x", &logger, &err),
                     LEAT_INVALID);
    ck_assert_has(err.message, "LEAT_NUM_PARTITIONS: ");
    ck_assert_ok(settings_finish(settings, &err), &err);
    ck_assert_int_eq(settings->default_partitions, 4);
    settings_free(settings);
}
END_TEST

/* The texts are those that Kafka 4.2 reports for the same input. */
START_TEST(values_are_reported_as_kafka_spells_them)
{
    static const char *const cases[][3] = {
        {"retention.ms", " +05 ", "5"},
        {"preallocate", "TRUE", "true"},
        {"cleanup.policy", " compact , delete", "compact,delete"},
        {"cleanup.policy", "delete,delete", "delete"},
        {"cleanup.policy", "", ""},
        {"min.cleanable.dirty.ratio", "1", "1.0"},
        {"min.cleanable.dirty.ratio", "0", "0.0"},
        {"min.cleanable.dirty.ratio", ".0100", "0.01"},
        {"min.cleanable.dirty.ratio", "1e-4", "1.0E-4"},
        {"leader.replication.throttled.replicas", "0:1, 1:1", "0:1,1:1"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        leat_bytes value;
        leat_error err;
        const struct setting *setting = topic_setting_find(leat_str(cases[i][0]));
        ck_assert_ok(setting_parse(setting, leat_str(cases[i][1]), &arena, &value, &err), &err);
        ck_assert_bytes(value, cases[i][2]);
    }
    arena_free(&arena);
}
END_TEST

static const struct described_config *named(struct described_config_array all, const char *name)
{
    for (size_t i = 0; i < all.count; i++) {
        if (bytes_is(all.items[i].name, name))
            return &all.items[i];
    }
    return NULL;
}

static void assert_described(const struct described_config *described, const char *expected)
{
    struct buffer text = {0};
    buffer_format(&text, "%.*s/%d", BYTES_ARG(described->value), described->source);
    for (size_t i = 0; i < described->synonyms.count; i++) {
        const struct config_synonym *each = &described->synonyms.items[i];
        buffer_format(&text, " %.*s=%.*s/%d", BYTES_ARG(each->name), BYTES_ARG(each->value),
                      each->source);
    }
    ck_assert_str_eq((const char *)text.data, expected);
    buffer_free(&text);
}

START_TEST(a_description_gives_the_true_source_and_those_behind_it)
{
    struct trial trial = {0};
    const struct settings *settings = accepted(&trial, "log.retention.hours=1 message.max.bytes=9");
    struct arena arena = {0};
    struct topic_draft draft = {0};
    ck_assert_ok(
        topic_draft_set(&draft, leat_str("max.message.bytes"), leat_str("5"), &arena, &trial.err),
        &trial.err);
    const struct config_pair_array none = {0};
    struct live_settings *live = live_settings_new(settings, none, none);
    struct described_config_array topic =
        describe_topic(describe_topic_defaults(live, &arena), &draft, &arena);
    assert_described(named(topic, "max.message.bytes"),
                     "5/1 max.message.bytes=5/1 message.max.bytes=9/4 message.max.bytes=1048588/5");
    assert_described(named(topic, "retention.ms"),
                     "3600000/4 log.retention.hours=1/4 log.retention.hours=168/5");
    assert_described(named(topic, "segment.ms"), "604800000/5");
    assert_described(named(topic, "segment.bytes"), "1073741824/5 log.segment.bytes=1073741824/5");
    ck_assert_ptr_null(named(topic, "internal.segment.bytes"));
    struct described_config_array broker = describe_broker(live, &arena);
    assert_described(named(broker, "log.retention.hours"),
                     "1/4 log.retention.hours=1/4 log.retention.hours=168/5");
    ck_assert(named(broker, "num.partitions")->read_only);
    live_settings_release(live);
    arena_free(&arena);
    settings_free(&trial.settings);
}
END_TEST

TEST_SUITE(settings, the_defaults_are_safe_and_local,
           every_default_is_a_canonical_value_and_every_name_has_one_meaning,
           only_a_node_of_a_cluster_has_a_peer_port_and_it_follows_the_clients,
           a_node_finds_its_id_in_the_peers_if_only_one_entry_fits,
           peer_addresses_that_cannot_work_are_refused,
           a_finer_unit_wins_in_whatever_order_they_come,
           the_longest_intervals_can_still_be_added_to_a_time, a_mistake_is_named_with_its_cure,
           a_kafka_setting_without_meaning_gets_one_warning,
           security_that_would_be_missing_is_an_error_that_shows_no_secret,
           the_listener_for_clients_is_found_among_kafkas,
           a_variable_is_a_setting_or_a_slip_or_someone_elses,
           values_are_reported_as_kafka_spells_them,
           a_description_gives_the_true_source_and_those_behind_it);
