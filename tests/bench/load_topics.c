/* The modes that prepare and inspect topics. */
#include "tests/bench/load.h"

#include <stdio.h>

/* Returns once the last `awaited` partitions can be read: Kafka replies before it has their logs.
 */
void run_create(char **arguments)
{
    const char *name = argument_text(arguments, "topic");
    struct new_topic topic = {.name = leat_str(name)};
    topic.replica_count = (int16_t)argument_number(arguments, "replicas", 1);
    topic.partition_count = (int32_t)argument_number(arguments, "partitions", 1);
    struct config_pair setting = {leat_str(argument_text(arguments, "setting")),
                                  leat_str(argument_text(arguments, "value"))};
    topic.configs = (struct config_pair_array){&setting, setting.name.size > 0};

    struct link link = link_connect(argument_text(arguments, "broker"));
    struct create_topics_request request = {.topics = {&topic, 1}, .timeout_ms = PATIENCE_S * 1000};
    struct create_topics_response response;
    link_call(&link, API_CREATE_TOPICS, &request, &response);
    const struct created_topic *created = response.topics.items;
    if (response.topics.count != 1)
        die("a CreateTopics response does not match its request");
    if (created->error != KAFKA_NONE)
        die("create %s: %s %.*s", name, kafka_error_name(created->error),
            BYTES_ARG(created->message));

    int32_t awaited = (int32_t)argument_number(arguments, "awaited", topic.partition_count);
    struct routes routes = routes_find(arguments);
    for (int32_t index = topic.partition_count - awaited; index < topic.partition_count; index++) {
        link_turn_to(&link, route_to(&routes, index));
        fetch_now(&link, (struct place){name, index}, 0);
    }
    arena_free(&routes.arena);
    link_close(&link);
    puts("{}");
}

void run_delete(char **arguments)
{
    leat_bytes name = leat_str(argument_text(arguments, "topic"));
    struct link link = link_connect(argument_text(arguments, "broker"));
    struct delete_topics_request request = {.names = {&name, 1}, .timeout_ms = PATIENCE_S * 1000};
    struct delete_topics_response response;
    link_call(&link, API_DELETE_TOPICS, &request, &response);
    for (size_t i = 0; i < response.topics.count; i++)
        check_kafka(response.topics.items[i].error, "delete a topic");
    link_close(&link);
    puts("{}");
}

/* Counts the partitions of users' topics that have a leader. */
void run_count(char **arguments)
{
    struct link link = link_connect(argument_text(arguments, "broker"));
    struct metadata_response response;
    link_call(&link, API_METADATA, &(struct metadata_request){0}, &response);
    size_t led = 0;
    for (size_t i = 0; i < response.topics.count; i++) {
        const struct metadata_topic *topic = &response.topics.items[i];
        for (size_t j = 0; j < topic->partitions.count && !topic->internal; j++)
            led += topic->partitions.items[j].leader >= 0;
    }
    link_close(&link);
    printf("{\"partitions\": %zu}\n", led);
}

/* Stores a record, fetches it back, and says when it had. */
void run_probe(char **arguments)
{
    const char *broker = argument_text(arguments, "broker");
    struct place place = {argument_text(arguments, "topic"), 0};
    int64_t offset = produce_one(broker, place, leat_str("probe"));

    struct link link = link_connect(broker);
    struct batch_walk walk = {.left = fetch_now(&link, place, offset)->records};
    struct record record;
    if (!walk_next_batch(&walk) || walk.header.base_offset != offset ||
        !walk_next_record(&walk, &record) || !bytes_is(record.value, "probe"))
        die("the record acknowledged at offset %lld is not there", (long long)offset);
    printf("{\"finished_at\": %.6f}\n", seconds_of(now_ns()));
    walk_free(&walk);
    link_close(&link);
}
