/* Which fetch sessions a node opens, keeps and ends. */
#include "tests/unit/api/consumer.h"

static void given_a_cache(const char *slots, const char *partitions)
{
    trio_init();
    trio_set("max.incremental.fetch.session.cache.slots", slots);
    trio_set("max.incremental.fetch.session.cache.partitions", partitions);
    trio_start();
    given_wide_topic(1);
}

static bool gets_a_session(struct consumer *consumer, const char *partitions)
{
    ck_assert_uint_eq(strlen(POLL(consumer, .name = partitions)), 2 * strlen(partitions) - 1);
    return consumer->id != 0;
}

START_TEST(a_wrong_id_epoch_or_kind_of_name_is_refused_and_changes_nothing)
{
    given_a_cache("9", "99");
    struct consumer consumer = consumer_of(1, BY_ID);
    ck_assert(gets_a_session(&consumer, "01"));
    struct consumer wrong = consumer;
    wrong.id ^= 1;
    ck_assert_poll(&wrong, "!70", .forget = "1");
    wrong = consumer;
    wrong.epoch++;
    ck_assert_poll(&wrong, "!71", .forget = "1");
    wrong = consumer;
    wrong.version = BY_NAME;
    ck_assert_poll(&wrong, "!106", .forget = "1");
    wrong = consumer;
    wrong.call = call_open(1);
    ck_assert_poll(&wrong, "!70", .forget = "1");
    produce_to(1, 1);
    ck_assert_poll(&consumer, "1+", 0);
    trio_stop();
}
END_TEST

START_TEST(a_slot_is_freed_by_closing_the_session_opening_another_or_hanging_up)
{
    given_a_cache("1", "99");
    struct consumer first = consumer_of(1, BY_ID);
    struct consumer second = consumer_of(1, BY_ID);
    ck_assert(gets_a_session(&first, "01"));
    ck_assert(!gets_a_session(&second, "01"));
    struct consumer old = first;
    first.epoch = 0;
    ck_assert(gets_a_session(&first, "01"));
    ck_assert_poll(&old, "!70", 0);
    first.epoch = -1;
    ck_assert(!gets_a_session(&first, "01"));
    ck_assert(gets_a_session(&second, "01"));

    SEND_POLL(&second, .wait_ms = 600000);
    trio_pass_ms(100);
    call_close(second.call);
    first.epoch = 0;
    AWAIT(gets_a_session(&first, "01"));
    SEND_POLL(&first, .wait_ms = 600000);
    trio_pass_ms(100);
    trio_stop();
}
END_TEST

START_TEST(all_sessions_share_a_bound_on_partitions)
{
    given_a_cache("9", "5");
    struct consumer first = consumer_of(1, BY_ID);
    struct consumer second = consumer_of(1, BY_ID);
    ck_assert(gets_a_session(&first, "0123"));
    ck_assert(!gets_a_session(&second, "01"));
    ck_assert_poll(&first, "", .forget = "3");
    ck_assert(gets_a_session(&second, "01"));
    ck_assert_poll(&first, "", .name = "012");
    ck_assert_poll(&first, "!70", .name = "3");
    ck_assert_poll(&second, "2 3", .name = "23");
    trio_stop();
}
END_TEST

START_TEST(a_name_too_long_for_a_topic_is_never_kept)
{
    given_a_cache("9", "99");
    struct consumer consumer = consumer_of(1, BY_NAME);
    ck_assert(gets_a_session(&consumer, "0"));
    consumer.topic = (const char *)arena_format(trio_arena(), "%0250d", 0).data;
    ck_assert_poll(&consumer, "", .forget = "0");
    ck_assert_poll(&consumer, "!70", .name = "0");
    consumer.epoch = 0;
    ck_assert_poll(&consumer, "0!3", .name = "0");
    ck_assert_int_eq(consumer.id, 0);
    trio_stop();
}
END_TEST

START_TEST(an_idle_session_is_evicted_only_for_one_that_does_not_fit)
{
    given_a_cache("3", "99");
    struct consumer idle = consumer_of(1, BY_ID);
    struct consumer back = consumer_of(1, BY_ID);
    struct consumer waiting = consumer_of(1, BY_ID);
    struct consumer late = consumer_of(1, BY_ID);
    ck_assert(gets_a_session(&idle, "0") && gets_a_session(&back, "0"));
    ck_assert(gets_a_session(&waiting, "1"));
    ck_assert(!gets_a_session(&late, "0"));
    SEND_POLL(&waiting, .wait_ms = 600000);
    trio_pass_ms(125000);
    ck_assert_poll(&back, "", 0);
    AWAIT(gets_a_session(&late, "0"));
    ck_assert_poll(&idle, "!70", 0);
    ck_assert_poll(&back, "", 0);
    produce_to(1, 1);
    ck_assert_pstr_eq(polled(&waiting), "1+");
    trio_stop();
}
END_TEST

TEST_SUITE(fetch_cache, a_wrong_id_epoch_or_kind_of_name_is_refused_and_changes_nothing,
           a_slot_is_freed_by_closing_the_session_opening_another_or_hanging_up,
           all_sessions_share_a_bound_on_partitions, a_name_too_long_for_a_topic_is_never_kept,
           an_idle_session_is_evicted_only_for_one_that_does_not_fit);
