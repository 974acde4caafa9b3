#include "client/core/options.h"
#include "client/core/topic_name.h"
#include "tests/unit/harness.h"

static void expect(leat_status got, leat_status status, const leat_error *err, const char *words)
{
    ck_assert_int_eq(got, status);
    ck_assert_msg(strstr(err->message, words) != NULL, "\"%s\" lacks \"%s\"", err->message, words);
}

START_TEST(zero_is_the_safe_default)
{
    leat_options options;
    leat_subscription subscription;
    leat_error err;
    ck_assert_ok(options_settle(NULL, &options, &err), &err);
    ck_assert(options.acks == LEAT_ACKS_ALL && !options.no_idempotence &&
              options.max_in_flight == 5);
    ck_assert_ok(subscription_settle(LEAT_SUBSCRIPTION(), &subscription, &err), &err);
    ck_assert(!subscription.skip_crc && subscription.from.kind == LEAT_EARLIEST);
    ck_assert_int_eq(subscription.heartbeat_interval_ms, 1000);
    ck_assert_ok(options_settle(LEAT_OPTIONS(.acks = LEAT_ACKS_LEADER), &options, &err), &err);
    ck_assert(options.no_idempotence);
}
END_TEST

START_TEST(structs_of_older_and_newer_releases_are_read_by_their_size)
{
    leat_options settled;
    leat_error err;
    leat_options older = {.size = offsetof(leat_options, linger_ms), .linger_ms = -99};
    ck_assert_ok(options_settle(&older, &settled, &err), &err);
    ck_assert_int_eq(settled.linger_ms, 0);

    struct {
        leat_options known;
        int64_t added;
    } newer = {{.size = sizeof newer}, 0};
    ck_assert_ok(options_settle(&newer.known, &settled, &err), &err);
    newer.added = 1;
    expect(options_settle(&newer.known, &settled, &err), LEAT_UNSUPPORTED, &err, "upgrade");
    expect(options_settle(&(leat_options){0}, &settled, &err), LEAT_INVALID, &err, "sizeof");
}
END_TEST

START_TEST(a_bad_option_is_named_with_its_range)
{
    leat_options options;
    leat_subscription subscription;
    leat_client *client;
    leat_error err;
    expect(options_settle(LEAT_OPTIONS(.max_in_flight = 6), &options, &err), LEAT_INVALID, &err,
           "max_in_flight is 6, but must be from 1 to 5");
    expect(
        options_settle(LEAT_OPTIONS(.compression = LEAT_COMPRESSION_GZIP, .compression_level = 10),
                       &options, &err),
        LEAT_INVALID, &err, "compression_level");
    expect(
        subscription_settle(LEAT_SUBSCRIPTION(.heartbeat_interval_ms = 10000), &subscription, &err),
        LEAT_INVALID, &err, "less than session_timeout_ms");
    expect(subscription_settle(LEAT_SUBSCRIPTION(.instance_id = "a"), &subscription, &err),
           LEAT_INVALID, &err, "set group");
    expect(leat_connect(" , ", NULL, &client, &err), LEAT_INVALID, &err, "HOST:PORT");
    expect(leat_connect("127.0.0.1:port", NULL, &client, &err), LEAT_INVALID, &err, "port");
    ck_assert_ptr_null(client);
}
END_TEST

START_TEST(properties_in_both_spellings_set_their_fields)
{
    static const char *const given[][2] = {
        {"bootstrap.servers", "a:1,b:2"},
        {"acks", "1"},
        {"compression.codec", "ZSTD"},
        {"queue.buffering.max.kbytes", "64"},
        {"linger.ms", " 5 "},
        {"batch.size", "0"},
        {"message.timeout.ms", "0"},
        {"max.in.flight", "1000000"},
        {"enable.auto.commit", "false"},
        {"check.crcs", "true"},
        {"auto.offset.reset", "largest"},
        {"partitioner", "consistent_random"},
        {"allow.auto.create.topics", "true"},
        {"security.protocol", "PLAINTEXT"},
        {"partition.assignment.strategy",
         "org.apache.kafka.clients.consumer.RoundRobinAssignor,range"},
    };
    leat_options *options = LEAT_OPTIONS();
    leat_subscription *subscription = LEAT_SUBSCRIPTION();
    leat_error err;
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        ck_assert_ok(leat_set_property(options, subscription, given[i][0], given[i][1], &err),
                     &err);
        ck_assert_ok(leat_set_property(NULL, NULL, given[i][0], given[i][1], &err), &err);
    }
    ck_assert_str_eq(options->brokers, "a:1,b:2");
    ck_assert(options->acks == LEAT_ACKS_LEADER && options->compression == LEAT_COMPRESSION_ZSTD);
    ck_assert(options->buffer_bytes == 65536 && options->linger_ms == 5 &&
              options->batch_bytes == 1);
    ck_assert(options->max_in_flight == 5 && options->partitioner == LEAT_PARTITION_CRC32);
    ck_assert(subscription->manual_commit && !subscription->skip_crc && subscription->auto_create);
    ck_assert(subscription->from.kind == LEAT_LATEST && subscription->if_gone == LEAT_GONE_LATEST);
    ck_assert_int_eq(subscription->assignor, LEAT_ASSIGN_ROUND_ROBIN);
    ck_assert_int_eq(options->delivery_timeout_ms, INT32_MAX);
}
END_TEST

START_TEST(a_property_is_never_written_beyond_the_size_of_an_older_struct)
{
    leat_subscription older = {.size = offsetof(leat_subscription, rack), .rack = "beyond"};
    leat_error err;
    expect(leat_set_property(NULL, &older, "client.rack", "east", &err), LEAT_UNSUPPORTED, &err,
           "lacked it");
    ck_assert_ok(leat_set_property(NULL, &older, "group.id", "g", &err), &err);
    ck_assert_str_eq(older.rack, "beyond");
    ck_assert_str_eq(older.group, "g");
    older.size = sizeof older;
    ck_assert_ok(leat_set_property(NULL, &older, "client.rack", "east", &err), &err);
    ck_assert_str_eq(older.rack, "east");
    expect(leat_set_property(&(leat_options){0}, NULL, "acks", "1", &err), LEAT_INVALID, &err,
           "leat_options.size");
}
END_TEST

START_TEST(other_properties_are_ignorable_misspelt_or_refused)
{
    static const struct {
        const char *name;
        const char *value;
        leat_status status;
        const char *words;
    } cases[] = {
        {"key.serializer", "x", LEAT_UNSUPPORTED, "ignored"},
        {"lingr.ms", "5", LEAT_INVALID, "did you mean linger.ms?"},
        {"linger.ms", "soon", LEAT_INVALID, "whole number"},
        {"acks", "2", LEAT_INVALID, "one of all, 1, 0"},
        {"security.protocol", "SASL_SSL", LEAT_INVALID, "TLS or SASL"},
        {"sasl.password", "hunter2", LEAT_INVALID, "TLS or SASL"},
        {"isolation.level", "serializable", LEAT_INVALID, "read_uncommitted, read_committed"},
        {"group.protocol", "consumer", LEAT_INVALID, "newer group protocol"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        leat_error err;
        expect(leat_set_property(NULL, NULL, cases[i].name, cases[i].value, &err), cases[i].status,
               &err, cases[i].words);
        ck_assert_ptr_null(strstr(err.message, "hunter2"));
    }
}
END_TEST

START_TEST(a_star_is_one_level_and_two_are_any_number)
{
    static const struct {
        const char *pattern;
        const char *topic;
        bool matches;
    } cases[] = {
        {"a.*.c", "a.b.c", true}, {"a.*.c", "a.c", false},     {"a.*", "a.b.c", false},
        {"a.**", "a", true},      {"a.**", "a.b.c", true},     {"a.**", "ab", false},
        {"**.c", "c", true},      {"**.b.c", "b.b.b.c", true}, {"a.**.c.*", "a.c.c.d", true},
        {"**.c", "a.c.d", false}, {"**", "__internal", false}, {"__internal", "__internal", true},
        {"**.**", "a", true},     {"*.**.*", "a", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_msg(leat_topic_matches(cases[i].pattern, cases[i].topic) == cases[i].matches,
                      "%s against %s", cases[i].pattern, cases[i].topic);
    leat_error err;
    ck_assert_ok(topic_check_list("a, b.** ,", &err), &err);
    expect(topic_check_list("a,b*", &err), LEAT_INVALID, &err, "stand alone");
}
END_TEST

TEST_SUITE(options, zero_is_the_safe_default,
           structs_of_older_and_newer_releases_are_read_by_their_size,
           a_bad_option_is_named_with_its_range, properties_in_both_spellings_set_their_fields,
           a_property_is_never_written_beyond_the_size_of_an_older_struct,
           other_properties_are_ignorable_misspelt_or_refused,
           a_star_is_one_level_and_two_are_any_number);
