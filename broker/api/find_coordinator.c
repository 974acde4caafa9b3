/* FindCoordinator. The coordinator of a group or a transactional id is the leader of its
 * partition of an internal topic. The one for transactions is made when it is first needed. */
#include "broker/api/auto_create.h"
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
    struct topic *topic;
    struct node_list *nodes;
    struct node_endpoint *endpoints; /* For each of `nodes`, once it is needed. */
};

static struct found_coordinator find_leader(const struct search *search, leat_bytes id)
{
    const struct topic *topic = search->topic;
    int32_t leader = NO_NODE;
    if (topic != NULL)
        leader =
            partition_view(topic->partitions[group_partition(id, topic->partition_count)]).leader;
    const struct listed_node *node = node_list_find(search->nodes, leader);
    if (node == NULL || !node->live)
        return refusal(KAFKA_COORDINATOR_NOT_AVAILABLE,
                       "The key's partition of the internal topic has no leader.");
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
    case KEY_TRANSACTION:
        return find_leader(search, key);
    case KEY_SHARE:
        return refusal(KAFKA_INVALID_REQUEST, "This Leat broker does not serve share groups.");
    default:
        return refusal(KAFKA_INVALID_REQUEST, "The type of the coordinator key is unknown.");
    }
}

static void on_created(struct request *inner, void *request)
{
    (void)inner;
    serve_find_coordinator(request);
}

static void create_topic(struct request *request)
{
    leat_bytes *name = request->state = ARENA_NEW(&request->arena, leat_bytes, 1);
    *name = leat_str(TRANSACTIONS_TOPIC);
    auto_create_topics(request, name, 1, on_created);
}

void serve_find_coordinator(struct request *request)
{
    const struct find_coordinator_request *body = request->body;
    struct find_coordinator_response *response = request->response;
    bool for_transactions = body->key_type == KEY_TRANSACTION;
    if ((body->key_type == KEY_GROUP || for_transactions) &&
        !await_overview(request, serve_find_coordinator))
        return;
    struct catalog *catalog = request->broker->catalog;
    struct topic *topic =
        catalog_find(catalog, leat_str(for_transactions ? TRANSACTIONS_TOPIC : OFFSETS_TOPIC));
    if (topic == NULL && for_transactions && request->state == NULL) {
        request_move_to_control(request, create_topic);
        return;
    }
    struct search search = {request, topic, catalog_nodes(catalog), NULL};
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
    topic_release(search.topic);
    node_list_release(search.nodes);
    request_reply(request);
}
