/* Changes that are asked of a node which does not decide. */
#include "tests/unit/api/requests.h"

#include "broker/api/forwarding.h"
#include "broker/cluster/catalog.h"

static bool knows_topic(int32_t node, const char *name)
{
    struct topic *topic = catalog_find(trio_node(node)->broker->catalog, leat_str(name));
    topic_release(topic);
    return topic != NULL;
}

START_TEST(any_node_takes_a_change_and_has_applied_it_when_it_answers)
{
    static const char *const names[] = {"a", "b", "c"};
    trio_start();
    EACH_NODE (id) {
        ck_assert_int_eq(creation_error(send_create(id, names[id - 1], 1, NULL)), KAFKA_NONE);
        ck_assert(knows_topic(id, names[id - 1]));
        ck_assert_int_eq(look_up(next_node(id), names[id - 1]).error, KAFKA_NONE);
        struct create_topics_response *again = call_response(send_create(id, "a", 1, NULL));
        ck_assert_int_eq(again->topics.items[0].error, KAFKA_TOPIC_ALREADY_EXISTS);
        ck_assert_uint_gt(again->topics.items[0].message.size, 0);
    }
    trio_stop();
}
END_TEST

START_TEST(any_node_creates_a_topic_that_is_asked_for_and_grants_producer_ids)
{
    static const char *const names[] = {"a", "b", "c"};
    trio_start();
    int64_t ids[NODES];
    EACH_NODE (id) {
        struct metadata_response *response = call_response(send_metadata(id, names[id - 1], true));
        ck_assert_int_eq(response->topics.items[0].error, KAFKA_NONE);
        ck_assert_uint_eq(response->topics.items[0].partitions.items[0].replicas.count, NODES);
        struct init_producer_id_response *granted = call_response(
            send_to(id, API_INIT_PRODUCER_ID,
                    &(struct init_producer_id_request){.producer_id = -1, .producer_epoch = -1}));
        ck_assert_int_eq(granted->error, KAFKA_NONE);
        ids[id - 1] = granted->producer_id;
    }
    ck_assert(ids[0] != ids[1] && ids[1] != ids[2] && ids[0] != ids[2]);
    trio_stop();
}
END_TEST

START_TEST(a_change_waits_for_a_controller_to_be_elected)
{
    trio_start();
    int32_t survivor = trio_controller();
    trio_kill(next_node(survivor));
    trio_kill(next_node(next_node(survivor)));
    AWAIT(!quorum_status(trio_node(survivor)->broker->quorum).deciding);
    struct new_topic topic = {leat_str("t"), 1, 1, {0}, {0}};
    struct call *call = send_to(survivor, API_CREATE_TOPICS,
                                &(struct create_topics_request){{&topic, 1}, 30000, false});
    trio_pass_ms(SESSION_MS);
    ck_assert(!call->ended);
    trio_launch(next_node(survivor));
    ck_assert_int_eq(creation_error(call), KAFKA_NONE);
    trio_stop();
}
END_TEST

START_TEST(a_change_that_finds_no_controller_in_time_is_never_made)
{
    trio_start();
    int32_t node = next_node(trio_controller());
    trio_isolate(node);
    AWAIT(!broker_holds_lease(trio_node(node)->broker));
    struct call *call = send_create(node, "t", 1, NULL);
    ck_assert_int_eq(creation_error(call), KAFKA_NOT_CONTROLLER);
    ck_assert_int_ge(call->took_ms, 5000);
    trio_heal();
    trio_start();
    ck_assert_int_eq(look_up(node, "t").error, KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    trio_stop();
}
END_TEST

START_TEST(a_change_whose_answer_is_lost_is_unknown_and_is_not_sent_again)
{
    trio_start();
    int32_t controller = trio_controller();
    struct call *call = send_create(next_node(controller), "t", 1, NULL);
    while (!knows_topic(controller, "t"))
        ck_assert(schedule_step(trio_node(1)->host.network->schedule, INT64_MAX));
    trio_kill(controller);
    ck_assert_int_eq(creation_error(call), KAFKA_REQUEST_TIMED_OUT);
    ck_assert_int_eq(look_up(next_node(controller), "t").error, KAFKA_NONE);
    trio_stop();
}
END_TEST

static void forward(int32_t from, int32_t to, leat_bytes frame)
{
    struct forwarded_request message = {1, leat_str("client"), frame};
    ck_assert(peers_send(trio_node(from)->broker->peers, to, PEER_FORWARD,
                         &forwarded_request_schema, &message));
    trio_pass_ms(20);
}

static leat_bytes frame_of(enum api_key key, const void *request)
{
    struct buffer out = {0};
    wire_write_request(&(struct request_header){(int16_t)key, 4, 1, {0}}, request, &out, NULL);
    leat_bytes frame = arena_copy(trio_arena(), bytes_of(out.data + 4, out.size - 4));
    buffer_free(&out);
    return frame;
}

START_TEST(a_forwarded_frame_that_is_cut_or_of_another_kind_changes_nothing)
{
    trio_start();
    int32_t controller = trio_controller();
    int32_t other = next_node(controller);
    struct new_topic topic = {leat_str("t"), 1, 1, {0}, {0}};
    leat_bytes create =
        frame_of(API_CREATE_TOPICS, &(struct create_topics_request){.topics = {&topic, 1}});
    for (size_t size = 0; size < create.size; size++)
        forward(other, controller, bytes_of(create.data, size));
    forward(other, controller, frame_of(API_PRODUCE, &(struct produce_request){0}));
    ck_assert(
        process_has_logged(trio_node(controller), "Produce is not the controller's to answer"));
    forward(controller, other, create);
    ck_assert(!knows_topic(controller, "t"));
    ck_assert_uint_eq(trio_node(controller)->broker->forwarder->guests.count, 0);
    forward(other, controller, create);
    AWAIT(knows_topic(controller, "t"));
    trio_stop();
}
END_TEST

START_TEST(a_node_holds_only_so_many_requests_for_a_controller)
{
    trio_init();
    trio_launch(1);
    size_t refused = 0;
    struct call *calls[1030];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = send_create(1, "t", 1, NULL);
    trio_pass_ms(SESSION_MS);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        refused += calls[i]->ended && creation_error(calls[i]) == KAFKA_NOT_CONTROLLER;
    ck_assert_uint_eq(refused, COUNT_OF(calls) - 1024);
    trio_stop();
}
END_TEST

TEST_SUITE(forwarding, any_node_takes_a_change_and_has_applied_it_when_it_answers,
           any_node_creates_a_topic_that_is_asked_for_and_grants_producer_ids,
           a_change_waits_for_a_controller_to_be_elected,
           a_change_that_finds_no_controller_in_time_is_never_made,
           a_change_whose_answer_is_lost_is_unknown_and_is_not_sent_again,
           a_forwarded_frame_that_is_cut_or_of_another_kind_changes_nothing,
           a_node_holds_only_so_many_requests_for_a_controller);
