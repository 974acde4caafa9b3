/* InitProducerId. Ids come from a block that the metadata log has given this node, so only the
 * request that finds the block empty waits for the disk. */
#include "broker/api/changes.h"
#include "broker/cluster/member.h"

static void answer(struct request *request, int16_t error, int64_t id)
{
    struct init_producer_id_response *response = request->response;
    response->error = error;
    response->producer_id = id;
    response->producer_epoch = error == KAFKA_NONE ? 0 : -1;
    request_reply(request);
}

struct id_request {
    struct producer_id_wait wait;
    struct request *request;
};

static void on_block(struct producer_id_wait *wait)
{
    struct request *request = CONTAINER_OF(wait, struct id_request, wait)->request;
    int64_t id = -1;
    bool granted = member_take_producer_id(request->broker->member, &id);
    answer(request, granted ? KAFKA_NONE : KAFKA_COORDINATOR_LOAD_IN_PROGRESS, id);
}

void serve_init_producer_id(struct request *request)
{
    const struct init_producer_id_request *body = request->body;
    struct broker *broker = request->broker;
    int64_t id = -1;
    bool transactional = body->transactional_id.data != NULL;
    if ((body->producer_id == -1) != (body->producer_epoch == -1) ||
        (transactional && body->transactional_id.size == 0)) {
        answer(request, KAFKA_INVALID_REQUEST, -1);
    } else if (transactional) {
        /* The reply has no room for words, and this is the error that every client gives up on. */
        LOG_WARNING(broker->logger,
                    "refused a producer at %s: this build has no transactions, so it must not set "
                    "transactional.id",
                    request->client_host);
        answer(request, KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED, -1);
    } else if (member_take_producer_id(broker->member, &id)) {
        answer(request, KAFKA_NONE, id);
    } else {
        struct id_request *waiting = ARENA_NEW(&request->arena, struct id_request, 1);
        *waiting = (struct id_request){.wait.done = on_block, .request = request};
        member_await_producer_ids(broker->member, &waiting->wait);
    }
}
