/* InitProducerId. Ids come from a block that the metadata log has given this node, so only a
 * request that finds the block empty waits for the controller. */
#include "broker/api/txn_calls.h"
#include "broker/cluster/member.h"

struct claim {
    struct producer_id_wait wait;
    struct request *request;
};

static void answer(struct request *request, int16_t error, int64_t id)
{
    struct init_producer_id_response *response = request->response;
    response->error = error;
    response->producer_id = id;
    response->producer_epoch = error == KAFKA_NONE ? 0 : -1;
    request_reply(request);
}

static bool grant(struct request *request)
{
    int64_t id = -1;
    bool granted = member_take_producer_id(request->broker->member, &id);
    if (granted)
        answer(request, KAFKA_NONE, id);
    return granted;
}

static void on_block(struct producer_id_wait *wait)
{
    struct request *request = CONTAINER_OF(wait, struct claim, wait)->request;
    if (!grant(request))
        answer(request, KAFKA_COORDINATOR_LOAD_IN_PROGRESS, -1);
}

void serve_init_producer_id(struct request *request)
{
    const struct init_producer_id_request *body = request->body;
    struct broker *broker = request->broker;
    bool transactional = body->transactional_id.data != NULL;
    if ((body->producer_id == -1) != (body->producer_epoch == -1) ||
        (transactional && body->transactional_id.size == 0)) {
        answer(request, KAFKA_INVALID_REQUEST, -1);
    } else if (transactional) {
        serve_init_transactions(request);
    } else if (!grant(request)) {
        struct claim *claim = ARENA_NEW(&request->arena, struct claim, 1);
        *claim = (struct claim){.wait.done = on_block, .request = request};
        member_await_producer_ids(broker->member, &claim->wait);
    }
}
