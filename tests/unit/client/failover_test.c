/* Producing and metadata while brokers die, freeze and lag. The times are simulated, so the bounds
 * on them hold on any machine. */
#include "tests/unit/client/mock.h"

#include "common/wire/kafka_error.h"

#define PATIENCE_MS LEAT_SECONDS(600)
#define ALL_BROKERS "mock:9000,mock:9001,mock:9002"

/* A producer that sends a record a millisecond to partition 0, which broker 0 leads at first. */
struct story {
    struct mock *mock;
    int64_t sent;
    int64_t reported;
    int64_t failed;
    bool maybe_stored; /* Of the last failure. */
    int64_t reported_at_ms;
    int64_t longest_pause_ms;
};

static int64_t now_ms(const struct mock *mock)
{
    return mock->schedule.now_us / 1000;
}

static void note_report(void *context, const leat_delivery *delivery)
{
    struct story *story = context;
    int64_t at_ms = now_ms(story->mock);
    if (delivery->partition != 0)
        return;
    if (story->reported > 0)
        story->longest_pause_ms = MAX(story->longest_pause_ms, at_ms - story->reported_at_ms);
    story->reported_at_ms = at_ms;
    if (delivery->error != NULL) {
        story->failed++;
        story->maybe_stored = delivery->maybe_stored;
    } else if (delivery->offset != story->reported && story->failed == 0) {
        ck_abort_msg("record %d is at offset %d", (int)story->reported, (int)delivery->offset);
    }
    story->reported++;
}

static void send_for(struct story *story, int64_t duration_ms)
{
    for (int64_t end_ms = now_ms(story->mock) + duration_ms; now_ms(story->mock) < end_ms;) {
        leat_record record = {.value = leat_str("v"), .flags = LEAT_SEND_TO_PARTITION};
        ASSERT(leat_send(story->mock->client, "t", &record, NULL) == LEAT_OK);
        story->sent++;
        schedule_run_for(&story->mock->schedule, 1000);
    }
}

static struct mock *begin(struct story *story, const char *brokers, int64_t delivery_timeout_ms)
{
    *story = (struct story){0};
    story->mock = mock_open_at(brokers, test_seed(),
                               LEAT_OPTIONS(.on_delivery = note_report, .context = story,
                                            .delivery_timeout_ms = delivery_timeout_ms));
    story->mock->is_leat = story->mock->schedule.punctual = true;
    return story->mock;
}

static struct mock *given_a_steady_producer(struct story *story, const char *brokers)
{
    begin(story, brokers, 0);
    send_for(story, 50);
    story->longest_pause_ms = 0;
    return story->mock;
}

static void then_each_record_is_stored_once(struct story *story, int64_t longest_pause_ms)
{
    leat_error err;
    ck_assert_ok(leat_flush(story->mock->client, PATIENCE_MS, &err), &err);
    ck_assert_int_eq(story->reported, story->sent);
    ck_assert_int_eq(story->mock->logs[0].end, story->sent);
    ck_assert_int_le(story->longest_pause_ms, longest_pause_ms);
    mock_close(story->mock);
}

static int requests_of(const struct mock *mock, enum api_key key)
{
    return mock->brokers[0].requests[key] + mock->brokers[1].requests[key] +
           mock->brokers[2].requests[key];
}

START_TEST(a_hint_is_followed_at_once_and_older_metadata_does_not_undo_it)
{
    struct story story;
    struct mock *mock = given_a_steady_producer(&story, ALL_BROKERS);
    for (int32_t id = 0; id < MOCK_BROKERS; id++)
        mock_lag(mock, id);
    mock_move_leader(mock, 0, 2);
    send_for(&story, 50);
    int refused = mock->brokers[0].requests[API_PRODUCE];
    send_for(&story, 6000);
    ck_assert_int_eq(mock->brokers[0].requests[API_PRODUCE], refused);
    then_each_record_is_stored_once(&story, 15);
}
END_TEST

/* As from a broker that still has a deleted topic of this name, whose epochs had got further. */
START_TEST(a_hint_about_an_earlier_topic_of_the_name_does_not_hide_the_leader_for_good)
{
    for (int is_gone = 0; is_gone < 2; is_gone++) {
        struct story story;
        struct mock *mock = given_a_steady_producer(&story, ALL_BROKERS);
        struct metadata *metadata = &mock->client->metadata;
        if (is_gone) {
            mock_kill(mock, 2);
            mock_fence(mock, 2);
        }
        metadata_note_refusal(metadata, metadata_get_topic(metadata, leat_str("t")), 0,
                              KAFKA_NOT_LEADER_OR_FOLLOWER, (struct leader_hint){2, 7});
        send_for(&story, 10);
        then_each_record_is_stored_once(&story, 3100);
    }
}
END_TEST

START_TEST(a_killed_leaders_successor_is_found_soon_after_its_election)
{
    for (int64_t election_ms = 0; election_ms <= 150; election_ms += 25) {
        struct story story;
        struct mock *mock = given_a_steady_producer(&story, "mock:9000");
        mock_kill(mock, 0);
        send_for(&story, election_ms);
        mock_fence(mock, 0);
        send_for(&story, 100);
        then_each_record_is_stored_once(&story, election_ms * 5 / 4 + 25);
    }
}
END_TEST

START_TEST(what_a_frozen_leader_holds_is_resent_in_order_soon_after_the_election)
{
    for (int64_t election_ms = 1000; election_ms <= 1200; election_ms += 50) {
        struct story story;
        struct mock *mock = given_a_steady_producer(&story, "mock:9000");
        mock->produce_error = KAFKA_REQUEST_TIMED_OUT; /* Some are stored, and not acknowledged. */
        send_for(&story, 2);
        mock->produce_error = KAFKA_NONE;
        mock->brokers[0].is_frozen = true;
        send_for(&story, election_ms);
        mock_fence(mock, 0);
        send_for(&story, 200);
        ck_assert_int_lt(requests_of(mock, API_METADATA), 40);
        then_each_record_is_stored_once(&story, election_ms + 100);
    }
}
END_TEST

START_TEST(a_silent_leader_that_is_still_listed_is_left_once_it_is_deposed_and_not_before)
{
    struct story story;
    struct mock *mock = given_a_steady_producer(&story, ALL_BROKERS);
    mock->brokers[0].is_frozen = true;
    send_for(&story, 2000);
    ck_assert_uint_eq(mock->client->stats.batches_retried, 0);
    mock_move_leader(mock, 0, 1);
    send_for(&story, 200);
    then_each_record_is_stored_once(&story, 2150);
}
END_TEST

START_TEST(patience_that_slow_answers_have_earned_is_not_spent_on_a_frozen_leader)
{
    struct story story;
    struct mock *mock = given_a_steady_producer(&story, ALL_BROKERS);
    struct metadata *metadata = &mock->client->metadata;
    mock->metadata_delay_ms = 400;
    metadata_ask_now(metadata);
    send_for(&story, 900);
    mock->metadata_delay_ms = 0;
    ck_assert_int_gt(metadata->scouts.patience_ms, 1000);
    while (scout_node(metadata->last_asked) != 0) {
        metadata_raise_alarm(metadata);
        send_for(&story, 10);
    }
    mock->brokers[0].is_frozen = true;
    metadata_ask_now(metadata);
    send_for(&story, 500);
    mock_fence(mock, 0);
    send_for(&story, 100);
    then_each_record_is_stored_once(&story, 600);
}
END_TEST

/* Broker 0 freezes, and the others, which it follows, fall silent on writes too. In turn, each
 * broker is the one that was last asked for metadata. */
static struct mock *given_writes_stalled_on_every_broker(struct story *story, int32_t last_asked)
{
    struct mock *mock = given_a_steady_producer(story, ALL_BROKERS);
    struct metadata *metadata = &mock->client->metadata;
    for (int asked = 0; asked < 2 * MOCK_BROKERS || scout_node(metadata->last_asked) != last_asked;
         asked++) {
        metadata_raise_alarm(metadata);
        send_for(story, 10);
    }
    mock->brokers[0].is_frozen = mock->holds_writes = true;
    for (int32_t partition = 1; partition < MOCK_BROKERS; partition++) {
        leat_record record = {.partition = partition, .flags = LEAT_SEND_TO_PARTITION};
        ASSERT(leat_send(mock->client, "t", &record, NULL) == LEAT_OK);
    }
    return mock;
}

START_TEST(leaders_that_wait_for_a_frozen_follower_are_still_asked_for_its_successor)
{
    for (int32_t last_asked = 0; last_asked < MOCK_BROKERS; last_asked++) {
        struct story story;
        struct mock *mock = given_writes_stalled_on_every_broker(&story, last_asked);
        send_for(&story, 1100);
        mock_fence(mock, 0);
        send_for(&story, 100);
        mock->holds_writes = false;
        then_each_record_is_stored_once(&story, 1250);
    }
}
END_TEST

/* With the controller frozen, the others sit on metadata too, and so earn patience. */
START_TEST(a_leader_that_answers_again_is_at_once_preferred_to_one_that_is_still_silent)
{
    for (int32_t last_asked = 0; last_asked < MOCK_BROKERS; last_asked++) {
        struct story story;
        struct mock *mock = given_writes_stalled_on_every_broker(&story, last_asked);
        mock->metadata_delay_ms = 700;
        send_for(&story, 1100);
        mock_fence(mock, 0);
        mock->metadata_delay_ms = 0;
        mock->holds_writes = false;
        then_each_record_is_stored_once(&story, 1400);
    }
}
END_TEST

START_TEST(a_broker_that_is_cut_off_and_still_names_itself_is_not_the_only_one_asked)
{
    struct story story;
    struct mock *mock = given_a_steady_producer(&story, "mock:9000");
    mock->is_leat = false; /* No hints. */
    mock_lag(mock, 0);
    mock_fence(mock, 0);
    send_for(&story, 100);
    then_each_record_is_stored_once(&story, 30);
}
END_TEST

START_TEST(bootstrap_addresses_that_hang_cost_a_moment_each)
{
    struct mock *mock = mock_open_at(ALL_BROKERS, test_seed(), NULL);
    leat_topics *topics;
    leat_error err;
    mock->brokers[0].is_frozen = mock->brokers[1].is_frozen = true;
    int64_t began_ms = now_ms(mock);
    ck_assert_ok(leat_describe_topics(mock->client, "t", &topics, &err), &err);
    ck_assert_int_le(now_ms(mock) - began_ms, 2 * LINK_SILENCE_MS + 20);
    leat_free(topics);
    mock_close(mock);
}
END_TEST

START_TEST(a_call_is_taken_back_from_a_broker_that_freezes_but_a_slow_cluster_still_answers)
{
    struct mock *mock = mock_open_at("mock:9000", test_seed(), NULL);
    leat_topics *topics[3];
    leat_error err;
    ck_assert_ok(leat_describe_topics(mock->client, "t", &topics[0], &err), &err);
    mock->brokers[0].is_frozen = true;
    int64_t began_ms = now_ms(mock);
    ck_assert_ok(leat_describe_topics(mock->client, "t", &topics[1], &err), &err);
    ck_assert_int_le(now_ms(mock) - began_ms, LINK_SILENCE_MS + 50);
    mock->metadata_delay_ms = 4000;
    ck_assert_ok(leat_describe_topics(mock->client, "t", &topics[2], &err), &err);
    for (size_t i = 0; i < COUNT_OF(topics); i++)
        leat_free(topics[i]);
    mock_close(mock);
}
END_TEST

START_TEST(a_cluster_that_has_moved_as_a_whole_is_found_through_the_bootstrap_list)
{
    struct story story;
    struct mock *mock = given_a_steady_producer(&story, "mock:9000,mock:9102");
    for (int32_t id = 0; id < MOCK_BROKERS; id++)
        mock_kill(mock, id);
    send_for(&story, 300);
    for (int32_t id = 0; id < MOCK_BROKERS; id++)
        mock_listen(mock, id, (uint16_t)(9100 + id));
    then_each_record_is_stored_once(&story, 2000);
}
END_TEST

/* One record gets `first` for a while, and then `last` until it expires. */
static bool may_be_stored_after(bool is_leat, int16_t first, int16_t last)
{
    struct story story;
    struct mock *mock = begin(&story, ALL_BROKERS, 1000);
    mock->is_leat = is_leat;
    mock->produce_error = first;
    send_for(&story, 1);
    schedule_run_for(&mock->schedule, 100000);
    if (first == KAFKA_NETWORK_EXCEPTION) {
        mock_kill(mock, 0);
        mock_fence(mock, 0);
    }
    mock->produce_error = last;
    ck_assert_int_eq(leat_flush(mock->client, PATIENCE_MS, NULL), LEAT_NETWORK);
    ck_assert(story.failed == 1 && (story.maybe_stored || mock->logs[0].end == 0));
    mock_close(mock);
    return story.maybe_stored;
}

START_TEST(r13_not_written_and_unknown_stay_apart_and_unknown_sticks)
{
    enum {
        NOT_LEADER = KAFKA_NOT_LEADER_OR_FOLLOWER,
        TOO_FEW = KAFKA_NOT_ENOUGH_REPLICAS
    };
    ck_assert(!may_be_stored_after(true, NOT_LEADER, TOO_FEW));
    ck_assert(!may_be_stored_after(false, TOO_FEW, TOO_FEW));
    ck_assert(may_be_stored_after(false, NOT_LEADER, TOO_FEW));
    ck_assert(may_be_stored_after(true, KAFKA_REQUEST_TIMED_OUT, NOT_LEADER));
    ck_assert(may_be_stored_after(true, KAFKA_NOT_ENOUGH_REPLICAS_AFTER_APPEND, TOO_FEW));
    ck_assert(may_be_stored_after(true, KAFKA_NETWORK_EXCEPTION, TOO_FEW));
}
END_TEST

START_TEST(a_batch_that_a_reply_leaves_out_is_sent_again)
{
    struct story story;
    given_a_steady_producer(&story, ALL_BROKERS)->omissions = 3;
    send_for(&story, 50);
    ck_assert_int_eq(story.mock->omissions, 0);
    then_each_record_is_stored_once(&story, 50);
}
END_TEST

START_TEST(r16_a_leader_that_does_not_know_the_producer_gets_its_batches_from_sequence_zero)
{
    struct story story;
    struct mock *mock = given_a_steady_producer(&story, ALL_BROKERS);
    ASSERT(leat_flush(mock->client, PATIENCE_MS, NULL) == LEAT_OK);
    mock->logs[0].recent_count = 0;
    send_for(&story, 100);
    ck_assert_int_eq(mock->logs[0].recent[0].producer_epoch, 1);
    then_each_record_is_stored_once(&story, 50);
}
END_TEST

START_TEST(one_broker_that_denies_the_topic_or_knows_another_of_its_name_is_not_believed)
{
    for (uint8_t other_id = 0; other_id <= 2; other_id += 2) {
        struct story story;
        struct mock *mock = given_a_steady_producer(&story, "mock:9001");
        const struct topic *topic = metadata_get_topic(&mock->client->metadata, leat_str("t"));
        mock_lag(mock, 1);
        mock->brokers[1].view.topic_id = other_id;
        schedule_run_for(&mock->schedule, 20000000);
        mock_kill(mock, 0); /* For a while it is the only one that answers. */
        mock_kill(mock, 2);
        schedule_run_for(&mock->schedule, 20000000);
        ck_assert(topic->incarnation == 0 && topic->partition_count == MOCK_PARTITIONS);
        mock->topic_id = other_id;
        mock_listen(mock, 2, 9002);
        schedule_run_for(&mock->schedule, 10000000);
        ck_assert_uint_eq(topic->incarnation, 1);
        mock_close(mock);
    }
}
END_TEST

TEST_SUITE(failover, a_hint_is_followed_at_once_and_older_metadata_does_not_undo_it,
           a_hint_about_an_earlier_topic_of_the_name_does_not_hide_the_leader_for_good,
           a_killed_leaders_successor_is_found_soon_after_its_election,
           what_a_frozen_leader_holds_is_resent_in_order_soon_after_the_election,
           a_silent_leader_that_is_still_listed_is_left_once_it_is_deposed_and_not_before,
           patience_that_slow_answers_have_earned_is_not_spent_on_a_frozen_leader,
           leaders_that_wait_for_a_frozen_follower_are_still_asked_for_its_successor,
           a_leader_that_answers_again_is_at_once_preferred_to_one_that_is_still_silent,
           a_broker_that_is_cut_off_and_still_names_itself_is_not_the_only_one_asked,
           bootstrap_addresses_that_hang_cost_a_moment_each,
           a_call_is_taken_back_from_a_broker_that_freezes_but_a_slow_cluster_still_answers,
           a_cluster_that_has_moved_as_a_whole_is_found_through_the_bootstrap_list,
           r13_not_written_and_unknown_stay_apart_and_unknown_sticks,
           a_batch_that_a_reply_leaves_out_is_sent_again,
           r16_a_leader_that_does_not_know_the_producer_gets_its_batches_from_sequence_zero,
           one_broker_that_denies_the_topic_or_knows_another_of_its_name_is_not_believed);
