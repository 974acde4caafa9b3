/* InitProducerId. Ids come from a block that the metadata log has given this node, so only the
 * request that finds the block empty waits for the disk. */
#include "broker/api/changes.h"

static void answer(struct request *request, int16_t error)
{
    struct init_producer_id_response *response = request->response;
    bool granted = error == KAFKA_NONE;
    response->error = error;
    response->producer_id = granted ? controller_take_producer_id(request->broker->controller) : -1;
    response->producer_epoch = granted ? 0 : -1;
    request_reply(request);
}

static void plan_block(struct change *change, struct proposal *proposal)
{
    const struct request *request = change->context;
    /* A request ahead of this one may have fetched a block meanwhile. */
    if (!controller_has_producer_id(request->broker->controller))
        propose_producer_ids(proposal);
}

static void on_block(struct change *change, int16_t error)
{
    answer(change->context, error == KAFKA_NONE ? KAFKA_NONE : KAFKA_COORDINATOR_LOAD_IN_PROGRESS);
}

void serve_init_producer_id(struct request *request)
{
    const struct init_producer_id_request *body = request->body;
    struct broker *broker = request->broker;
    bool transactional = body->transactional_id.data != NULL;
    if ((body->producer_id == -1) != (body->producer_epoch == -1) ||
        (transactional && body->transactional_id.size == 0)) {
        answer(request, KAFKA_INVALID_REQUEST);
    } else if (transactional) {
        /* The reply has no room for words, and this is the error that every client gives up on. */
        LOG_WARNING(broker->logger,
                    "refused a producer at %s: this build has no transactions, so it must not set "
                    "transactional.id",
                    request->client_host);
        answer(request, KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
    } else if (controller_has_producer_id(broker->controller)) {
        answer(request, KAFKA_NONE);
    } else {
        struct change *change = ARENA_NEW(&request->arena, struct change, 1);
        *change = (struct change){.plan = plan_block, .done = on_block, .context = request};
        controller_submit(broker->controller, change);
    }
}
