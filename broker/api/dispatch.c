#include "broker/api/dispatch.h"

#include "broker/api/features.h"
#include "broker/api/forwarder.h"
#include "broker/api/handlers.h"
#include "common/base/error.h"

#include <ctype.h>

/* What the arrays of one decoded request may take. */
#define MAX_DECODED_BYTES ((size_t)32 << 20)

enum place {
    HERE,
    CONTROL,
    CONTROLLER
};

static const struct {
    void (*serve)(struct request *request);
    enum place place;
} handlers[API_KEY_LIMIT] = {
#define HANDLER(constant, prefix, where) [API_##constant] = {serve_##prefix, where},
#include "broker/api/handlers.def"
#undef HANDLER
};

static bool is_software_word(leat_bytes word)
{
    for (size_t i = 0; i < word.size; i++) {
        bool inner = i > 0 && i + 1 < word.size;
        if (word.data[i] > 127 ||
            !(isalnum(word.data[i]) || (inner && (word.data[i] == '.' || word.data[i] == '-'))))
            return false;
    }
    return word.size > 0;
}

static struct api_version_range range_of(const struct api *api)
{
    /* librdkafka before 2.11.1 compresses only if Produce 0 is on offer. Kafka pretends so too. */
    int16_t min_version = (int16_t)(api->key == API_PRODUCE ? 0 : api->min_version);
    return (struct api_version_range){api->key, min_version, api->max_version};
}

void serve_api_versions(struct request *request)
{
    const struct api_versions_request *body = request->body;
    struct api_versions_response *response = request->response;
    if (request->header.version >= 3 &&
        !(is_software_word(body->software_name) && is_software_word(body->software_version))) {
        response->error = KAFKA_INVALID_REQUEST;
    } else {
        features_list(request, response);
        response->apis.items = ARENA_NEW(&request->arena, struct api_version_range, API_KEY_LIMIT);
        for (int key = 0; key < API_KEY_LIMIT; key++)
            if (handlers[key].serve != NULL)
                response->apis.items[response->apis.count++] = range_of(api_find(key));
    }
    request_reply(request);
}

static void prepare_response(struct request *request, const struct api *api)
{
    request->response = arena_alloc(&request->arena, api->response->size);
    wire_init(api->response, request->response);
}

/* A client that is newer than we are is told what to ask for, in the one layout that all know. */
static void offer_older_api_versions(struct request *request)
{
    const struct api *api = api_find(API_API_VERSIONS);
    prepare_response(request, api);
    struct api_versions_response *response = request->response;
    response->error = KAFKA_UNSUPPORTED_VERSION;
    response->apis = (struct api_version_range_array){
        ARENA_NEW(&request->arena, struct api_version_range, 1), 1};
    response->apis.items[0] = range_of(api);
    request->header.version = 0;
    request_reply(request);
}

static leat_status decode_body(struct request *request, struct reader *in, leat_error *err)
{
    const struct api *api = api_find(request->header.key);
    int16_t version = request->header.version;
    if (handlers[api->key].serve == NULL)
        return error_set(err, LEAT_UNSUPPORTED, "%s is not served", api->name);
    request->body = arena_alloc(&request->arena, api->request->size);
    if (wire_decode(api->request, api_format(api, version), in, &request->arena, MAX_DECODED_BYTES,
                    request->body, err) != LEAT_OK)
        return error_wrap(err, "%s version %d", api->name, version);
    prepare_response(request, api);
    return LEAT_OK;
}

leat_status request_decode(struct request *request, leat_error *err)
{
    struct reader in = reader_of(request->frame);
    LEAT_TRY(wire_read_request_header(&in, &request->header, err));
    return decode_body(request, &in, err);
}

bool request_is_for_controller(const struct request *request)
{
    return handlers[request->header.key].place == CONTROLLER;
}

void request_serve(struct request *request)
{
    handlers[request->header.key].serve(request);
}

void request_rewind(struct request *request)
{
    if (request->release != NULL)
        request->release(request);
    request->release = request->hurry = NULL;
    request->state = NULL;
    request->rewinds++;
    /* The header stays as it is, since the connection's loop may be reading it. */
    struct request_header header;
    struct reader in = reader_of(request->frame);
    leat_error err;
    bool decoded = wire_read_request_header(&in, &header, &err) == LEAT_OK &&
                   decode_body(request, &in, &err) == LEAT_OK;
    ASSERT(decoded);
}

leat_status dispatch(struct request *request, leat_error *err)
{
    leat_status status = request_decode(request, err);
    if (status == LEAT_UNSUPPORTED && request->header.key == API_API_VERSIONS) {
        offer_older_api_versions(request);
        return LEAT_OK;
    }
    LEAT_TRY(status);
    switch (handlers[request->header.key].place) {
    case HERE:
        request_serve(request);
        break;
    case CONTROL:
        request_move_to_control(request, request_serve);
        break;
    case CONTROLLER:
        request_move_to_control(request, forwarder_route);
        break;
    }
    return LEAT_OK;
}
