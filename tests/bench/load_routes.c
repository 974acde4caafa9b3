/* Which node leads each partition. Leaders are looked up once: a run in which one changes fails. */
#include "tests/bench/load.h"

#include <stdio.h>
#include <stdlib.h>

#define QUORUM_TOPIC "__cluster_metadata"

/* An error until every partition has a leader and all its replicas in sync. */
static int judge(const struct metadata_response *response)
{
    if (response->topics.count != 1)
        return KAFKA_LEADER_NOT_AVAILABLE;
    const struct metadata_topic *topic = response->topics.items;
    for (size_t i = 0; i < topic->partitions.count; i++) {
        const struct metadata_partition *partition = &topic->partitions.items[i];
        if (partition->leader < 0 || partition->in_sync.count < partition->replicas.count)
            return KAFKA_LEADER_NOT_AVAILABLE;
    }
    return topic->error;
}

static const char *address_of(struct routes *routes, const struct metadata_response *response,
                              int32_t id)
{
    for (size_t i = 0; i < response->brokers.count; i++) {
        const struct node_endpoint *node = &response->brokers.items[i];
        if (node->id == id)
            return (const char *)arena_format(&routes->arena, "%.*s:%d", BYTES_ARG(node->host),
                                              node->port)
                .data;
    }
    die("node %d leads a partition, and is not listed", id);
}

struct routes routes_find(char **arguments)
{
    struct routes routes = {.broker = argument_text(arguments, "broker")};
    if (argument_number(arguments, "replicas", 1) == 1)
        return routes;
    struct metadata_request_topic wanted = {.name = leat_str(argument_text(arguments, "topic"))};
    struct metadata_response response;
    struct link link = link_connect(routes.broker);
    int64_t began_ns = now_ns();
    do
        link_call(&link, API_METADATA, &(struct metadata_request){.topics = {&wanted, 1}},
                  &response);
    while (must_retry(judge(&response), "find the leaders", began_ns));

    struct metadata_partition_array partitions = response.topics.items->partitions;
    routes.leaders = ARENA_NEW(&routes.arena, const char *, partitions.count);
    for (size_t i = 0; i < partitions.count; i++)
        routes.leaders[partitions.items[i].index] =
            address_of(&routes, &response, partitions.items[i].leader);
    link_close(&link);
    return routes;
}

void run_controller(char **arguments)
{
    struct asked_quorum_topic topic = {leat_str(QUORUM_TOPIC),
                                       {&(struct asked_quorum_partition){0}, 1}};
    struct describe_quorum_response response;
    struct link link = link_connect(argument_text(arguments, "broker"));
    link_call(&link, API_DESCRIBE_QUORUM, &(struct describe_quorum_request){{&topic, 1}},
              &response);
    check_kafka(response.error, "describe the quorum");
    if (response.topics.count != 1 || response.topics.items->partitions.count != 1)
        die("a DescribeQuorum response does not match its request");
    printf("{\"node\": %d}\n", response.topics.items->partitions.items->leader);
    link_close(&link);
}
