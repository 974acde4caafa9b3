/* What a producer asks of its transaction's coordinator: InitProducerId, AddPartitionsToTxn,
 * AddOffsetsToTxn and EndTxn. */
#include "broker/api/txn_calls.h"

#include "broker/api/freshness.h"
#include "broker/group/groups.h"
#include "broker/txn/coordinator.h"

enum {
    FIRST_INIT_TOLD_OF_FENCING = 4,
    FIRST_TOLD_OF_FENCING = 2,
    FIRST_END_THAT_RAISES_EPOCH = 5,
};

struct asking {
    struct txn_call call;
    struct request *request;
};

struct txn_topic_result_array txn_results_for(struct request *request,
                                              struct txn_topic_array topics)
{
    struct txn_topic_result *results =
        ARENA_NEW(&request->arena, struct txn_topic_result, topics.count);
    for (size_t i = 0; i < topics.count; i++) {
        struct wire_int32s indexes = topics.items[i].partitions;
        struct txn_partition_result *rows =
            ARENA_NEW(&request->arena, struct txn_partition_result, indexes.count);
        for (size_t j = 0; j < indexes.count; j++)
            rows[j].index = indexes.items[j];
        results[i] = (struct txn_topic_result){topics.items[i].name, {rows, indexes.count}};
    }
    return (struct txn_topic_result_array){results, topics.count};
}

void txn_results_fail(struct txn_topic_result_array results, int16_t error)
{
    for (size_t i = 0; i < results.count; i++)
        for (size_t j = 0; j < results.items[i].partitions.count; j++)
            if (results.items[i].partitions.items[j].error == KAFKA_NONE)
                results.items[i].partitions.items[j].error = error;
}

static void reply(struct txn_call *call)
{
    struct request *request = CONTAINER_OF(call, struct asking, call)->request;
    bool is_init = request->header.key == API_INIT_PRODUCER_ID;
    int16_t error = call->error;
    if (error == KAFKA_PRODUCER_FENCED &&
        request->header.version < (is_init ? FIRST_INIT_TOLD_OF_FENCING : FIRST_TOLD_OF_FENCING))
        error = KAFKA_INVALID_PRODUCER_EPOCH;
    if (is_init)
        *(struct init_producer_id_response *)request->response = (struct init_producer_id_response){
            .error = error, .producer_id = call->producer_id, .producer_epoch = call->epoch};
    else if (request->header.key == API_END_TXN)
        *(struct end_txn_response *)request->response =
            (struct end_txn_response){0, error, call->producer_id, call->epoch};
    else if (request->header.key == API_ADD_OFFSETS_TO_TXN)
        ((struct add_offsets_to_txn_response *)request->response)->error = error;
    else
        txn_results_fail(((struct add_partitions_to_txn_response *)request->response)->topics,
                         error);
    request_reply(request);
}

/* Unless there is a `refusal`. */
static void ask(struct request *request, leat_bytes id, struct txn_ask what, int16_t refusal)
{
    struct asking *asking = ARENA_NEW(&request->arena, struct asking, 1);
    *asking = (struct asking){{.id = id, .ask = what, .done = reply}, request};
    if (id.size == 0 || id.size > INT16_MAX)
        txn_call_fail(&asking->call, KAFKA_INVALID_REQUEST);
    else if (refusal != KAFKA_NONE)
        txn_call_fail(&asking->call, refusal);
    else
        txn_coordinator_call(request->broker->transactions, &asking->call);
}

static bool await(struct request *request, leat_bytes id, void (*handler)(struct request *request))
{
    return tenure_await(&request->broker->transactions->tenure, request, id, handler);
}

void serve_init_transactions(struct request *request)
{
    const struct init_producer_id_request *body = request->body;
    if (!await(request, body->transactional_id, serve_init_transactions))
        return;
    int32_t timeout_ms = body->transaction_timeout_ms;
    bool fits = timeout_ms > 0 && timeout_ms <= request->broker->settings->txn_max_timeout_ms;
    ask(request, body->transactional_id,
        (struct txn_ask){.verb = TXN_INIT,
                         .producer_id = body->producer_id,
                         .epoch = body->producer_epoch,
                         .timeout_ms = timeout_ms},
        fits ? KAFKA_NONE : KAFKA_INVALID_TRANSACTION_TIMEOUT);
}

/* Lists those that exist, and gives the others their errors. False if there are any such. */
static bool resolve(struct request *request, struct txn_topic_result_array results,
                    struct txn_partition_array *partitions)
{
    size_t named = 0;
    for (size_t i = 0; i < results.count; i++)
        named += results.items[i].partitions.count;
    partitions->items = ARENA_NEW(&request->arena, struct txn_partition, named);
    for (size_t i = 0; i < results.count; i++) {
        struct topic *topic = catalog_find(request->broker->catalog, results.items[i].name);
        for (size_t j = 0; j < results.items[i].partitions.count; j++) {
            struct txn_partition_result *row = &results.items[i].partitions.items[j];
            if (topic_partition(topic, row->index) == NULL)
                row->error = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
            else if (topic->internal && !bytes_is(topic->name, OFFSETS_TOPIC))
                row->error = KAFKA_TOPIC_AUTHORIZATION_FAILED;
            else
                partitions->items[partitions->count++] =
                    (struct txn_partition){topic->id, row->index};
        }
        topic_release(topic);
    }
    return partitions->count == named;
}

void serve_add_partitions_to_txn(struct request *request)
{
    const struct add_partitions_to_txn_request *body = request->body;
    struct add_partitions_to_txn_response *response = request->response;
    if (!await(request, body->transactional_id, serve_add_partitions_to_txn))
        return;
    struct txn_ask what = {
        .verb = TXN_ADD, .producer_id = body->producer_id, .epoch = body->producer_epoch};
    response->topics = txn_results_for(request, body->topics);
    bool whole = resolve(request, response->topics, &what.partitions);
    if (whole || await_latest(request, PATIENCE_LONG, serve_add_partitions_to_txn))
        ask(request, body->transactional_id, what,
            whole ? KAFKA_NONE : KAFKA_OPERATION_NOT_ATTEMPTED);
}

void serve_add_offsets_to_txn(struct request *request)
{
    const struct add_offsets_to_txn_request *body = request->body;
    if (!await(request, body->transactional_id, serve_add_offsets_to_txn))
        return;
    const struct bucket *bucket = tenure_bucket(&request->broker->coordinator->tenure, body->group);
    struct txn_partition *partition = ARENA_NEW(&request->arena, struct txn_partition, 1);
    if (bucket != NULL)
        *partition = (struct txn_partition){bucket->tenure->topic->id, bucket->index};
    ask(request, body->transactional_id,
        (struct txn_ask){.verb = TXN_ADD,
                         .producer_id = body->producer_id,
                         .epoch = body->producer_epoch,
                         .partitions = {partition, 1}},
        bucket != NULL ? KAFKA_NONE : KAFKA_NOT_COORDINATOR);
}

void serve_end_txn(struct request *request)
{
    const struct end_txn_request *body = request->body;
    if (!await(request, body->transactional_id, serve_end_txn))
        return;
    ask(request, body->transactional_id,
        (struct txn_ask){.verb = TXN_END,
                         .producer_id = body->producer_id,
                         .epoch = body->producer_epoch,
                         .commit = body->commit,
                         .raises_epoch = request->header.version >= FIRST_END_THAT_RAISES_EPOCH},
        KAFKA_NONE);
}
