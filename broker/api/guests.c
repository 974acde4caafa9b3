/* The controller's end of forwarding: serves the requests of other nodes' clients. */
#include "broker/api/dispatch.h"
#include "broker/api/forwarding.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

struct guest {
    int32_t node;
    int64_t id;
};

static void send_back(struct broker *broker, struct guest guest, int16_t error, leat_bytes body)
{
    struct forwarded_reply reply = {guest.id, error, quorum_status(broker->quorum).applied_index,
                                    body};
    peers_send(broker->peers, guest.node, PEER_FORWARD_REPLY, &forwarded_reply_schema, &reply);
}

static void deliver(struct request *request, void *context)
{
    const struct guest *guest = context;
    struct broker *broker = request->broker;
    forward_load_remove(&broker->forwarder->guests, request->frame);
    if (request->reply != REPLY_SEND) {
        send_back(broker, *guest, request->refusal, leat_str(""));
        return;
    }
    const struct api *api = api_find(request->header.key);
    struct buffer body = {0};
    wire_encode(api->response, api_format(api, request->header.version), request->response, &body,
                NULL);
    if (body.size <= FORWARD_MAX_MESSAGE_BYTES)
        send_back(broker, *guest, KAFKA_NONE, buffer_bytes(&body));
    else
        send_back(broker, *guest, KAFKA_REQUEST_TIMED_OUT, leat_str(""));
    buffer_free(&body);
}

static leat_status admit(struct request *request, leat_error *err)
{
    LEAT_TRY(request_decode(request, err));
    if (!request_is_for_controller(request))
        return error_set(err, LEAT_UNSUPPORTED, "%s is not the controller's to answer",
                         api_find(request->header.key)->name);
    return LEAT_OK;
}

void guest_arrive(void *context, int32_t node, void *message)
{
    struct forwarder *forwarder = context;
    struct broker *broker = forwarder->broker;
    const struct forwarded_request *forwarded = message;
    struct guest sender = {node, forwarded->id};
    if (!quorum_status(broker->quorum).deciding ||
        !forward_load_add(&forwarder->guests, forwarded->frame)) {
        send_back(broker, sender, KAFKA_NOT_CONTROLLER, leat_str(""));
        return;
    }
    struct request *request = request_new_inner(broker, forwarded->frame, forwarded->client_host);
    struct guest *guest = ARENA_NEW(&request->arena, struct guest, 1);
    *guest = sender;
    request->forwarded = true;
    request->deliver = deliver;
    request->deliver_context = guest;
    leat_error err;
    if (admit(request, &err) == LEAT_OK) {
        request_serve(request);
        return;
    }
    counter_add(&request->shard->traffic.bad_requests, 1);
    LOG_WARNING(broker->logger, "refused a request that node %d forwarded: %s", node, err.message);
    request->refusal = KAFKA_UNSUPPORTED_VERSION;
    request->reply = REPLY_NOTHING;
    request_reply(request);
}
