/* FindCoordinator. This node leads the whole offsets topic, so it coordinates every group. */
#include "broker/api/handlers.h"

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

static struct found_coordinator find(const struct request *request, int8_t key_type)
{
    switch (key_type) {
    case KEY_GROUP:
        return (struct found_coordinator){
            .id = request->broker->settings->node_id,
            .host = leat_str(request->advertised->host),
            .port = request->advertised->port,
        };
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
    struct found_coordinator found = find(request, body->key_type);
    if (request->header.version < FIRST_VERSION_WITH_MANY_KEYS) {
        response->error = found.error;
        response->message = found.error == KAFKA_NONE ? leat_str("NONE") : found.message;
        response->id = found.id;
        response->host = found.host;
        response->port = found.port;
    } else {
        if (found.error == KAFKA_NONE)
            found.message = leat_str("");
        response->coordinators.count = body->keys.count;
        response->coordinators.items =
            ARENA_NEW(&request->arena, struct found_coordinator, body->keys.count);
        for (size_t i = 0; i < body->keys.count; i++) {
            response->coordinators.items[i] = found;
            response->coordinators.items[i].key = body->keys.items[i];
        }
    }
    request_reply(request);
}
