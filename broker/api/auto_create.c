/* The node sends itself a CreateTopics, which finds the controller as a client's would. */
#include "broker/api/auto_create.h"

#include "broker/api/dispatch.h"
#include "broker/api/forwarder.h"
#include "broker/cluster/topic_name.h"

enum {
    MAX_CREATED = 1000, /* By one request. The client asks again for the rest. */
    CREATE_VERSION = 4, /* The first with defaults, and the last that lists no settings. */
    CREATE_TIMEOUT_MS = 5000,
};

struct creation {
    void (*handler)(struct request *request);
    struct metadata_topic **rows; /* In the order of the CreateTopics. */
    size_t count;
};

static bool is_to_create(const struct metadata_topic *row)
{
    return row->error == KAFKA_UNKNOWN_TOPIC_OR_PARTITION && !topic_name_is_reserved(row->name);
}

bool auto_create_is_due(const struct request *request)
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

/* A topic that may be made at another try is left unknown, and on that the client asks again. */
static void on_created(struct request *inner, void *context)
{
    struct request *request = context;
    const struct creation *creation = request->state;
    struct created_topic_array outcomes =
        ((struct create_topics_response *)inner->response)->topics;
    bool warned = false;
    for (size_t i = 0; i < MIN(outcomes.count, creation->count); i++) {
        const struct created_topic *outcome = &outcomes.items[i];
        if (outcome->error == KAFKA_NONE || outcome->error == KAFKA_TOPIC_ALREADY_EXISTS ||
            kafka_error_is_retriable(outcome->error))
            continue;
        creation->rows[i]->error = outcome->error;
        if (!warned)
            LOG_WARNING(request->broker->logger, "cannot create topic %.*s for %s: %.*s",
                        BYTES_ARG(outcome->name), request->client_host,
                        BYTES_ARG(outcome->message));
        warned = true;
    }
    creation->handler(request);
}

void auto_create_topics(struct request *request, const leat_bytes *names, size_t count,
                        void (*done)(struct request *inner, void *request))
{
    struct create_topics_request body = {
        .topics = {ARENA_NEW(&request->arena, struct new_topic, count), count},
        .timeout_ms = CREATE_TIMEOUT_MS};
    for (size_t i = 0; i < count; i++)
        body.topics.items[i] =
            (struct new_topic){.name = names[i], .partition_count = -1, .replica_count = -1};
    struct buffer out = {0};
    wire_write_request(&(struct request_header){API_CREATE_TOPICS, CREATE_VERSION, 0, {0}}, &body,
                       &out, NULL);
    leat_bytes frame = bytes_of(out.data + sizeof(int32_t), out.size - sizeof(int32_t));
    struct request *inner =
        request_new_inner(request->broker, frame, leat_str(request->client_host));
    buffer_free(&out);
    inner->deliver = done;
    inner->deliver_context = request;
    leat_error err;
    bool decoded = request_decode(inner, &err) == LEAT_OK;
    ASSERT(decoded);
    forwarder_route(inner);
}

static void ask_controller(struct request *request)
{
    const struct creation *creation = request->state;
    leat_bytes *names = ARENA_NEW(&request->arena, leat_bytes, creation->count);
    for (size_t i = 0; i < creation->count; i++)
        names[i] = creation->rows[i]->name;
    auto_create_topics(request, names, creation->count, on_created);
}

void auto_create(struct request *request, void (*handler)(struct request *request))
{
    struct metadata_topic_array rows = ((struct metadata_response *)request->response)->topics;
    struct creation *creation = request->state = ARENA_NEW(&request->arena, struct creation, 1);
    creation->handler = handler;
    creation->rows =
        ARENA_NEW(&request->arena, struct metadata_topic *, MIN(rows.count, MAX_CREATED));
    for (size_t i = 0; i < rows.count && creation->count < MAX_CREATED; i++)
        if (is_to_create(&rows.items[i]))
            creation->rows[creation->count++] = &rows.items[i];
    request_move_to_control(request, ask_controller);
}
