/* Metadata and DescribeCluster. Both are answered from the catalog on the connection's loop. Only
 * a request that creates topics visits the controller, and it is then answered with them. */
#include "broker/api/changes.h"
#include "broker/cluster/catalog.h"
#include "broker/replica/partition.h"

enum {
    /* With no authorizer, every operation that applies is allowed: a bit for each, by its number.
     */
    TOPIC_OPERATIONS = 0x0df8,
    CLUSTER_OPERATIONS = 0x1fa0,
    NOT_ASKED = INT32_MIN,

    ENDPOINT_BROKERS = 1,
    ENDPOINT_CONTROLLERS = 2,

    /* Topics that one request creates. The client asks again for the rest. */
    MAX_AUTO_CREATED = 1000,
};

static struct node_endpoint this_node(const struct request *request)
{
    const struct settings *settings = request->broker->settings;
    return (struct node_endpoint){settings->node_id, leat_str(request->advertised->host),
                                  request->advertised->port, leat_str(settings->rack)};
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

static struct metadata_topic describe(struct request *request, const struct topic *topic)
{
    struct metadata_response *response = request->response;
    struct wire_int32s replicas = {&response->brokers.items[0].id, 1};
    struct metadata_topic row = new_row(request, KAFKA_NONE);
    row.name = arena_copy(&request->arena, topic->name);
    row.id = topic->id;
    row.internal = topic->internal;
    row.partitions.count = (size_t)topic->partition_count;
    row.partitions.items =
        ARENA_NEW(&request->arena, struct metadata_partition, row.partitions.count);
    for (int32_t i = 0; i < topic->partition_count; i++) {
        row.partitions.items[i] = (struct metadata_partition){
            .index = i,
            .leader = replicas.items[0],
            .leader_epoch = partition_leader_epoch(topic->partitions[i]),
            .replicas = replicas,
            .in_sync = replicas,
        };
    }
    return row;
}

static struct metadata_topic describe_name(struct request *request, leat_bytes name)
{
    struct topic *topic = catalog_find(request->broker->catalog, name);
    struct metadata_topic row;
    if (topic != NULL) {
        row = describe(request, topic);
    } else {
        row = new_row(request, topic_name_fault(name) != NULL ? KAFKA_INVALID_TOPIC_EXCEPTION
                                                              : KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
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

static bool is_to_create(const struct metadata_topic *row)
{
    return row->error == KAFKA_UNKNOWN_TOPIC_OR_PARTITION && !topic_name_is_reserved(row->name);
}

static void plan_creation(struct change *change, struct proposal *proposal)
{
    struct request *request = change->context;
    struct metadata_topic_array rows = ((struct metadata_response *)request->response)->topics;
    bool warned = false;
    for (size_t i = 0; i < rows.count && proposal->entry_count < MAX_AUTO_CREATED; i++) {
        struct metadata_topic *row = &rows.items[i];
        struct new_topic wanted = {.name = row->name, .partition_count = -1, .replica_count = -1};
        struct planned_topic planned;
        leat_error err;
        if (!is_to_create(row) || propose_topic(proposal, &wanted, &planned, &err) == LEAT_OK ||
            err.kafka_code == KAFKA_TOPIC_ALREADY_EXISTS)
            continue;
        row->error = err.kafka_code;
        if (!warned)
            LOG_WARNING(request->broker->logger, "cannot create topic %.*s for %s: %s",
                        BYTES_ARG(row->name), request->client_host, err.message);
        warned = true;
    }
}

/* A topic that could not be written is still unknown, and on that the client asks again. */
static void on_created(struct change *change, int16_t error)
{
    (void)error;
    struct request *request = change->context;
    struct metadata_topic_array rows = ((struct metadata_response *)request->response)->topics;
    for (size_t i = 0; i < rows.count; i++) {
        if (is_to_create(&rows.items[i]))
            rows.items[i] = describe_name(request, rows.items[i].name);
    }
    request_reply(request);
}

static void create_missing(struct request *request)
{
    struct change *change = ARENA_NEW(&request->arena, struct change, 1);
    *change = (struct change){.plan = plan_creation, .done = on_created, .context = request};
    controller_submit(request->broker->controller, change);
}

static bool should_create(const struct request *request)
{
    const struct metadata_request *body = request->body;
    const struct metadata_response *response = request->response;
    if (!body->allow_auto_create || !request->broker->settings->auto_create_topics)
        return false;
    for (size_t i = 0; i < response->topics.count; i++) {
        if (is_to_create(&response->topics.items[i]))
            return true;
    }
    return false;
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
    response->brokers.items = ARENA_NEW(&request->arena, struct node_endpoint, 1);
    response->brokers.items[response->brokers.count++] = this_node(request);
    response->cluster_id = cluster_id_of(request);
    response->controller = request->broker->settings->node_id;
    if (body->want_cluster_operations)
        response->cluster_operations = CLUSTER_OPERATIONS;
    if (body->topics.items == NULL || (request->header.version == 0 && body->topics.count == 0))
        list_all(request, &response->topics);
    else
        list_asked(request, any_id, &response->topics);
    if (should_create(request))
        request_move_to_control(request, create_missing);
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
    struct node_endpoint node = this_node(request);
    response->brokers.items = ARENA_NEW(&request->arena, struct cluster_broker, 1);
    response->brokers.items[response->brokers.count++] =
        (struct cluster_broker){node.id, node.host, node.port, node.rack, false};
    response->cluster_id = cluster_id_of(request);
    response->controller = node.id;
    if (body->want_operations)
        response->operations = CLUSTER_OPERATIONS;
    request_reply(request);
}
