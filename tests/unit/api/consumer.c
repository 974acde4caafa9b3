#include "tests/unit/api/consumer.h"

#include "broker/replica/ledger.h"

void given_wide_topic(int32_t leader)
{
    int32_t replicas[] = {leader, next_node(leader), next_node(next_node(leader))};
    struct replica_assignment assignments[WIDTH];
    for (int32_t i = 0; i < WIDTH; i++)
        assignments[i] = (struct replica_assignment){i, {replicas, NODES}};
    struct new_topic topic = {leat_str("wide"), -1, -1, {assignments, WIDTH}, {0}};
    struct create_topics_request request = {.topics = {&topic, 1}, .timeout_ms = 5000};
    ck_assert_int_eq(creation_error(send_to(leader, API_CREATE_TOPICS, &request)), KAFKA_NONE);
    struct consumer probe = consumer_of(leader, BY_NAME);
    probe.epoch = -1;
    AWAIT(strcmp(POLL(&probe, .name = "0123"), "0 1 2 3") == 0);
    call_close(probe.call);
}

void produce_to(int32_t node, int32_t index)
{
    struct buffer batch = {0};
    ledger_build_batch(&(struct ledger_record){.value = leat_str("value")}, 1, 1000, &batch);
    struct produce_request_partition partition = {index, buffer_bytes(&batch)};
    struct produce_request_topic topic = {.name = leat_str("wide"), .partitions = {&partition, 1}};
    struct produce_request request = {.acks = -1, .timeout_ms = 30000, .topics = {&topic, 1}};
    struct call *call = send_version(node, API_PRODUCE, BY_NAME, &request);
    buffer_free(&batch);
    ck_assert_int_eq(produced(call).error, KAFKA_NONE);
}

struct consumer consumer_of(int32_t node, int version)
{
    return (struct consumer){.topic_id = look_up(node, "wide").id,
                             .call = call_open(node),
                             .version = version,
                             .topic = "wide"};
}

struct consumer *send_poll(struct consumer *consumer, struct polling polling)
{
    struct fetch_request_partition *named =
        ARENA_NEW(trio_arena(), struct fetch_request_partition, COUNT_OF(consumer->offsets));
    int32_t forgotten[2 * WIDTH];
    leat_bytes name = leat_str(consumer->topic);
    struct fetch_request_topic topic = {name, consumer->topic_id, {named, 0}};
    struct fetch_forgotten_topic forget = {name, consumer->topic_id, {forgotten, 0}};
    for (const char *digit = polling.name; digit != NULL && *digit != '\0'; digit++)
        named[topic.partitions.count++] = (struct fetch_request_partition){
            *digit - '0', -1, consumer->offsets[*digit - '0'], -1, -1, 1 << 20};
    for (const char *digit = polling.forget; digit != NULL && *digit != '\0'; digit++)
        forgotten[forget.partitions.count++] = *digit - '0';
    struct fetch_request request = {.replica_id = -1,
                                    .max_wait_ms = polling.wait_ms,
                                    .min_bytes = MAX(polling.min_bytes, 1),
                                    .max_bytes = polling.max_bytes ? polling.max_bytes : 1 << 20,
                                    .isolation = polling.committed ? 1 : 0,
                                    .session_id = consumer->id,
                                    .session_epoch = consumer->epoch,
                                    .topics = {&topic, polling.name != NULL},
                                    .forgotten = {&forget, polling.forget != NULL},
                                    .rack = leat_str(polling.rack)};
    call_send(consumer->call, API_FETCH, consumer->version, &request);
    return consumer;
}

static const char *with_partition(const char *text, const struct fetch_response_partition *answer)
{
    struct arena *arena = trio_arena();
    leat_bytes note = leat_str(answer->records.size > 0 ? "+" : "");
    if (answer->error != KAFKA_NONE)
        note = arena_format(arena, "!%d", answer->error);
    else if (answer->preferred_replica >= 0)
        note = arena_format(arena, ">%d", answer->preferred_replica);
    return (const char *)arena_format(arena, "%s%s%d%.*s", text, text[0] == '\0' ? "" : " ",
                                      answer->index, BYTES_ARG(note))
        .data;
}

const char *polled(struct consumer *consumer)
{
    const struct fetch_response *response = call_response(consumer->call);
    if (response->error != KAFKA_NONE) {
        ck_assert_int_eq(response->session_id, 0);
        ck_assert_uint_eq(response->topics.count, 0);
        return (const char *)arena_format(trio_arena(), "!%d", response->error).data;
    }
    consumer->id = response->session_id;
    consumer->epoch = consumer->id != 0 ? consumer->epoch + 1 : MIN(consumer->epoch, 0);
    const char *text = "";
    for (size_t t = 0; t < response->topics.count; t++) {
        const struct fetch_response_topic *topic = &response->topics.items[t];
        ck_assert_uint_gt(topic->partitions.count, 0);
        if (consumer->version == BY_ID)
            ck_assert_mem_eq(&topic->id, &consumer->topic_id, sizeof topic->id);
        else
            ck_assert_bytes(topic->name, consumer->topic);
        for (size_t p = 0; p < topic->partitions.count; p++)
            text = with_partition(text, &topic->partitions.items[p]);
    }
    return text;
}

struct fetch_response_partition first_polled(struct consumer *consumer)
{
    return fetched(consumer->call);
}
