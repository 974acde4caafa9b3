/* FindCoordinator. A group's coordinator is the leader of its partition of the offsets topic. */
#include "broker/api/freshness.h"
#include "broker/api/leaders.h"
#include "broker/group/records.h"

enum {
    FIRST_VERSION_WITH_MANY_KEYS = 4,
    KEY_GROUP = 0,
    KEY_TRANSACTION = 1,
    KEY_SHARE = 2,
};

static struct found_coordinator refusal(int16_t error, const char *message)
{
    return (struct found_coordinator){
        .id = -1, .port = -1, .error = error, .message = leat_str(message)};
}

/* What the keys of one request share. */
struct search {
    struct request *request;
    struct topic *offsets;
    struct node_list *nodes;
    struct node_endpoint *endpoints; /* For each of `nodes`, once it is needed. */
};

static struct found_coordinator find_group(const struct search *search, leat_bytes id)
{
    const struct topic *offsets = search->offsets;
    int32_t leader = NO_NODE;
    if (offsets != NULL)
        leader = partition_view(offsets->partitions[group_partition(id, offsets->partition_count)])
                     .leader;
    const struct listed_node *node = node_list_find(search->nodes, leader);
    if (node == NULL || !node->live)
        return refusal(KAFKA_COORDINATOR_NOT_AVAILABLE,
                       "The group's partition of " OFFSETS_TOPIC " has no leader.");
    struct node_endpoint *endpoint = &search->endpoints[node - search->nodes->items];
    if (endpoint->host.data == NULL)
        *endpoint = node_endpoint_of(search->request, node);
    return (struct found_coordinator){
        .id = leader, .host = endpoint->host, .port = endpoint->port, .message = leat_str("")};
}

static struct found_coordinator find(const struct search *search, int8_t key_type, leat_bytes key)
{
    switch (key_type) {
    case KEY_GROUP:
        return find_group(search, key);
    case KEY_TRANSACTION:
        /* The one error here on which both Java and librdkafka give up, rather than try again. */
        return refusal(KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                       "This Leat broker does not serve transactions: unset transactional.id.");
    case KEY_SHARE:
        return refusal(KAFKA_INVALID_REQUEST, "This Leat broker does not serve share groups.");
    default:
        return refusal(KAFKA_INVALID_REQUEST, "The type of the coordinator key is unknown.");
    }
}

void serve_find_coordinator(struct request *request)
{
    const struct find_coordinator_request *body = request->body;
    struct find_coordinator_response *response = request->response;
    if (body->key_type == KEY_GROUP && !await_overview(request, serve_find_coordinator))
        return;
    struct catalog *catalog = request->broker->catalog;
    struct search search = {request, catalog_find(catalog, leat_str(OFFSETS_TOPIC)),
                            catalog_nodes(catalog), NULL};
    search.endpoints = ARENA_NEW(&request->arena, struct node_endpoint, search.nodes->count);
    if (request->header.version < FIRST_VERSION_WITH_MANY_KEYS) {
        struct found_coordinator found = find(&search, body->key_type, body->key);
        response->error = found.error;
        response->message = found.error == KAFKA_NONE ? leat_str("NONE") : found.message;
        response->id = found.id;
        response->host = found.host;
        response->port = found.port;
    } else {
        response->coordinators.count = body->keys.count;
        response->coordinators.items =
            ARENA_NEW(&request->arena, struct found_coordinator, body->keys.count);
        for (size_t i = 0; i < body->keys.count; i++) {
            response->coordinators.items[i] = find(&search, body->key_type, body->keys.items[i]);
            response->coordinators.items[i].key = body->keys.items[i];
        }
    }
    topic_release(search.offsets);
    node_list_release(search.nodes);
    request_reply(request);
}
