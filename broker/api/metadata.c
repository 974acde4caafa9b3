/* Metadata and DescribeCluster. Both are answered from the catalog on the connection's loop, once
 * this node is up to date. A request that creates topics is answered with them. */
#include "broker/api/auto_create.h"
#include "broker/api/freshness.h"
#include "broker/api/leaders.h"
#include "broker/api/operations.h"
#include "common/base/table.h"

enum {
    ENDPOINT_BROKERS = 1,
    ENDPOINT_CONTROLLERS = 2,
};

/* Every node takes admin requests, so any that is listed will do while there is no controller. */
static int32_t controller_of(const struct request *request, const struct node_list *nodes)
{
    int32_t candidates[] = {nodes->controller, request->broker->settings->node_id};
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        const struct listed_node *node = node_list_find(nodes, candidates[i]);
        if (node != NULL && node->live)
            return node->id;
    }
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->items[i].live)
            return nodes->items[i].id;
    return NO_NODE;
}

static void list_nodes(struct request *request)
{
    struct metadata_response *response = request->response;
    struct node_list *nodes = catalog_nodes(request->broker->catalog);
    response->brokers.items = ARENA_NEW(&request->arena, struct node_endpoint, nodes->count);
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->items[i].live)
            response->brokers.items[response->brokers.count++] =
                node_endpoint_of(request, &nodes->items[i]);
    response->controller = controller_of(request, nodes);
    node_list_release(nodes);
}

static bool is_listed(const struct metadata_response *response, int32_t node)
{
    for (size_t i = 0; i < response->brokers.count; i++)
        if (response->brokers.items[i].id == node)
            return true;
    return false;
}

static leat_bytes cluster_id_of(struct request *request)
{
    return arena_copy(&request->arena,
                      leat_str(uuid_format(store_cluster_id(request->broker->store)).text));
}

static struct metadata_topic new_row(const struct request *request, int16_t error)
{
    const struct metadata_request *body = request->body;
    return (struct metadata_topic){
        .error = error, .operations = body->want_topic_operations ? TOPIC_OPERATIONS : NOT_ASKED};
}

static struct metadata_partition describe_partition(struct request *request,
                                                    const struct topic *topic, int32_t index)
{
    struct assignment assignment = partition_assignment(topic->partitions[index]);
    replica_set all = assignment_all(&assignment);
    replica_set offline = 0;
    for (size_t i = 0; i < assignment.replica_count; i++)
        if (!is_listed(request->response, assignment.replicas[i]))
            offline |= replica_bit(i);
    bool is_led = (assignment_bit_of(&assignment, assignment.leader) & ~offline) != 0;
    struct wire_int32s replicas = assignment_nodes(&assignment, all, &request->arena);
    return (struct metadata_partition){
        .error = is_led ? KAFKA_NONE : KAFKA_LEADER_NOT_AVAILABLE,
        .index = index,
        .leader = is_led ? assignment.leader : NO_NODE,
        .leader_epoch = assignment.leader_epoch,
        .replicas = replicas,
        .in_sync = assignment.in_sync == all
                       ? replicas
                       : assignment_nodes(&assignment, assignment.in_sync, &request->arena),
        .offline = assignment_nodes(&assignment, offline, &request->arena),
    };
}

static struct metadata_topic describe(struct request *request, const struct topic *topic)
{
    struct metadata_topic row = new_row(request, KAFKA_NONE);
    row.name = arena_copy(&request->arena, topic->name);
    row.id = topic->id;
    row.internal = topic->internal;
    row.partitions.count = (size_t)topic->partition_count;
    row.partitions.items =
        ARENA_NEW(&request->arena, struct metadata_partition, row.partitions.count);
    for (int32_t i = 0; i < topic->partition_count; i++)
        row.partitions.items[i] = describe_partition(request, topic, i);
    return row;
}

static struct metadata_topic describe_name(struct request *request, leat_bytes name)
{
    struct topic *topic = catalog_find(request->broker->catalog, name);
    struct metadata_topic row;
    if (topic != NULL) {
        row = describe(request, topic);
    } else {
        row = new_row(request, KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
        if (topic_name_fault(name) != NULL)
            row.error = KAFKA_INVALID_TOPIC_EXCEPTION;
        else if (request->freshness == FRESHNESS_DOUBTED)
            row.error = KAFKA_LEADER_NOT_AVAILABLE;
        row.name = name;
        row.internal = topic_name_is_internal(name);
    }
    topic_release(topic);
    return row;
}

static struct metadata_topic describe_id(struct request *request, struct uuid id)
{
    struct topic *topic = catalog_find_id(request->broker->catalog, id);
    struct metadata_topic row = {
        .error = KAFKA_UNKNOWN_TOPIC_ID, .id = id, .operations = NOT_ASKED};
    if (topic != NULL)
        row = describe(request, topic);
    else if (request->freshness == FRESHNESS_DOUBTED)
        row.error = KAFKA_LEADER_NOT_AVAILABLE;
    topic_release(topic);
    return row;
}

static void list_all(struct request *request, struct metadata_topic_array *rows)
{
    struct topic_list all = catalog_list(request->broker->catalog);
    rows->items = ARENA_NEW(&request->arena, struct metadata_topic, all.count);
    for (size_t i = 0; i < all.count; i++)
        rows->items[rows->count++] = describe(request, all.items[i]);
    topic_list_release(&all);
}

/* Each topic once, however often it is asked for. If any is given by id, names are passed over. */
static void list_asked(struct request *request, bool by_id, struct metadata_topic_array *rows)
{
    const struct metadata_request *body = request->body;
    rows->items = ARENA_NEW(&request->arena, struct metadata_topic, body->topics.count);
    struct table seen = {0};
    for (size_t i = 0; i < body->topics.count; i++) {
        struct metadata_request_topic *asked = &body->topics.items[i];
        leat_bytes key = by_id ? bytes_of(asked->id.bytes, sizeof asked->id.bytes) : asked->name;
        if ((by_id && uuid_is_zero(asked->id)) || table_put(&seen, key, asked) != NULL)
            continue;
        rows->items[rows->count++] =
            by_id ? describe_id(request, asked->id) : describe_name(request, asked->name);
    }
    table_free(&seen);
}

static void describe_created(struct request *request)
{
    struct metadata_topic_array rows = ((struct metadata_response *)request->response)->topics;
    for (size_t i = 0; i < rows.count; i++) {
        if (rows.items[i].error == KAFKA_UNKNOWN_TOPIC_OR_PARTITION)
            rows.items[i] = describe_name(request, rows.items[i].name);
    }
    request_reply(request);
}

static void refuse_all(struct request *request)
{
    const struct metadata_request *body = request->body;
    struct metadata_response *response = request->response;
    response->error = KAFKA_INVALID_REQUEST;
    response->topics.count = body->topics.count;
    response->topics.items = ARENA_NEW(&request->arena, struct metadata_topic, body->topics.count);
    for (size_t i = 0; i < body->topics.count; i++) {
        const struct metadata_request_topic *asked = &body->topics.items[i];
        response->topics.items[i] = (struct metadata_topic){
            .error = KAFKA_INVALID_REQUEST,
            .name = asked->name.data != NULL ? asked->name : leat_str(""),
            .id = asked->id,
            .operations = NOT_ASKED,
        };
    }
    request_reply(request);
}

void serve_metadata(struct request *request)
{
    const struct metadata_request *body = request->body;
    struct metadata_response *response = request->response;
    bool any_id = false;
    bool any_nameless = false;
    for (size_t i = 0; i < body->topics.count; i++) {
        any_id = any_id || !uuid_is_zero(body->topics.items[i].id);
        any_nameless = any_nameless || body->topics.items[i].name.data == NULL;
    }
    /* Versions 10 and 11 have a field for the id, but Kafka never served it. */
    if (any_id ? request->header.version < 12 : any_nameless) {
        refuse_all(request);
        return;
    }
    if (!await_overview(request, serve_metadata))
        return;
    list_nodes(request);
    response->cluster_id = cluster_id_of(request);
    if (body->want_cluster_operations)
        response->cluster_operations = CLUSTER_OPERATIONS;
    if (body->topics.items == NULL || (request->header.version == 0 && body->topics.count == 0))
        list_all(request, &response->topics);
    else
        list_asked(request, any_id, &response->topics);
    if (auto_create_is_due(request))
        auto_create(request, describe_created);
    else
        request_reply(request);
}

void serve_describe_cluster(struct request *request)
{
    const struct describe_cluster_request *body = request->body;
    struct describe_cluster_response *response = request->response;
    response->controller = -1;
    response->operations = NOT_ASKED;
    if (body->endpoint_type != ENDPOINT_BROKERS) {
        response->error = body->endpoint_type == ENDPOINT_CONTROLLERS
                              ? KAFKA_MISMATCHED_ENDPOINT_TYPE
                              : KAFKA_UNSUPPORTED_ENDPOINT_TYPE;
        response->message = leat_str("this is a broker's endpoint, and there is no other kind");
        request_reply(request);
        return;
    }
    if (!await_overview(request, serve_describe_cluster))
        return;
    struct node_list *nodes = catalog_nodes(request->broker->catalog);
    response->brokers.items = ARENA_NEW(&request->arena, struct cluster_broker, nodes->count);
    for (size_t i = 0; i < nodes->count; i++) {
        bool fenced = !nodes->items[i].live;
        if (fenced && !body->want_fenced)
            continue;
        struct node_endpoint node = node_endpoint_of(request, &nodes->items[i]);
        response->brokers.items[response->brokers.count++] =
            (struct cluster_broker){node.id, node.host, node.port, node.rack, fenced};
    }
    response->controller = controller_of(request, nodes);
    node_list_release(nodes);
    response->cluster_id = cluster_id_of(request);
    if (body->want_operations)
        response->operations = CLUSTER_OPERATIONS;
    request_reply(request);
}
