#include "client/producer/transaction_requests.h"

#include "client/producer/producer.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define INIT_PRODUCER_ID_VERSION 5
#define ADD_PARTITIONS_VERSION 3
#define ADD_OFFSETS_VERSION 4
/* Of EndTxn and TxnOffsetCommit. The version tells the broker which flow we follow. */
#define CLASSIC_VERSION 4
#define SELF_ENROLLING_VERSION 5

static int first_error(struct txn_topic_result_array topics)
{
    int found = KAFKA_NONE;
    for (size_t i = 0; i < topics.count; i++) {
        for (size_t j = 0; j < topics.items[i].partitions.count; j++) {
            int error = topics.items[i].partitions.items[j].error;
            if (error != KAFKA_NONE && error != KAFKA_OPERATION_NOT_ATTEMPTED)
                return error;
            found = error != KAFKA_NONE ? error : found;
        }
    }
    return found;
}

static int error_in_epoch(const void *response, leat_bytes *message)
{
    (void)message;
    return ((const struct init_producer_id_response *)response)->error;
}

static int error_in_partitions(const void *response, leat_bytes *message)
{
    (void)message;
    return first_error(((const struct add_partitions_to_txn_response *)response)->topics);
}

static int error_in_group(const void *response, leat_bytes *message)
{
    (void)message;
    return ((const struct add_offsets_to_txn_response *)response)->error;
}

static int error_in_offsets(const void *response, leat_bytes *message)
{
    (void)message;
    return first_error(((const struct txn_offset_commit_response *)response)->topics);
}

static int error_in_end(const void *response, leat_bytes *message)
{
    (void)message;
    return ((const struct end_txn_response *)response)->error;
}

static const char *id_of(const struct transaction *transaction)
{
    return transaction->producer->client->options.transactional_id;
}

static int16_t version_of_flow(const struct transaction *transaction)
{
    return transaction->is_classic ? CLASSIC_VERSION : SELF_ENROLLING_VERSION;
}

static void *new_body(struct transaction *transaction, size_t size)
{
    arena_reset(&transaction->arena);
    return arena_zalloc(&transaction->arena, 1, size);
}

static void start(struct transaction *transaction, enum api_key key, int16_t max_version,
                  const void *body, int (*error_in)(const void *, leat_bytes *))
{
    bool is_for_group = key == API_TXN_OFFSET_COMMIT;
    transaction->call =
        (struct call){.route = ROUTE_COORDINATOR,
                      .group = is_for_group ? transaction->group : id_of(transaction),
                      .of_transaction = !is_for_group,
                      .key = key,
                      .max_version = max_version,
                      .request = body,
                      .error_in = error_in,
                      .eager = true,
                      .arena = &transaction->arena,
                      .deadline_ms = INT64_MAX};
    transaction->calling = true;
    call_start_in_turn(transaction->producer->client, &transaction->call,
                       is_for_group ? transaction->group_node : transaction->node);
}

void transaction_ask_for_epoch(struct transaction *transaction)
{
    const struct producer *producer = transaction->producer;
    struct init_producer_id_request *body = new_body(transaction, sizeof *body);
    /* By naming the epoch that it has, a producer that was fenced cannot fence its successor. */
    *body = (struct init_producer_id_request){
        .transactional_id = leat_str(id_of(transaction)),
        .transaction_timeout_ms = (int32_t)producer->client->options.transaction_timeout_ms,
        .producer_id = producer->id,
        .producer_epoch = (int16_t)(producer->id < 0 ? -1 : producer->epoch)};
    start(transaction, API_INIT_PRODUCER_ID, INIT_PRODUCER_ID_VERSION, body, error_in_epoch);
}

static int compare_outlets(const void *a, const void *b)
{
    uint64_t first = (*(struct lane *const *)a)->outlet->serial;
    uint64_t second = (*(struct lane *const *)b)->outlet->serial;
    return (first > second) - (first < second);
}

void transaction_ask_to_add_partitions(struct transaction *transaction)
{
    struct lane **lanes = transaction->enrolling.items;
    size_t count = transaction->enrolling.count;
    qsort((void *)lanes, count, sizeof(struct lane *), compare_outlets);
    struct add_partitions_to_txn_request *body = new_body(transaction, sizeof *body);
    int32_t *partitions = ARENA_NEW(&transaction->arena, int32_t, count);
    *body = (struct add_partitions_to_txn_request){
        .transactional_id = leat_str(id_of(transaction)),
        .producer_id = transaction->producer->id,
        .producer_epoch = transaction->producer->epoch,
        .topics.items = ARENA_NEW(&transaction->arena, struct txn_topic, count)};
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || lanes[i]->outlet != lanes[i - 1]->outlet)
            body->topics.items[body->topics.count++] =
                (struct txn_topic){leat_str(lanes[i]->outlet->topic->name), {&partitions[i], 0}};
        body->topics.items[body->topics.count - 1].partitions.count++;
        partitions[i] = lanes[i]->partition;
    }
    start(transaction, API_ADD_PARTITIONS_TO_TXN, ADD_PARTITIONS_VERSION, body,
          error_in_partitions);
}

void transaction_ask_to_add_group(struct transaction *transaction)
{
    struct add_offsets_to_txn_request *body = new_body(transaction, sizeof *body);
    *body = (struct add_offsets_to_txn_request){.transactional_id = leat_str(id_of(transaction)),
                                                .producer_id = transaction->producer->id,
                                                .producer_epoch = transaction->producer->epoch,
                                                .group = leat_str(transaction->group)};
    start(transaction, API_ADD_OFFSETS_TO_TXN, ADD_OFFSETS_VERSION, body, error_in_group);
}

void transaction_ask_to_keep_offsets(struct transaction *transaction,
                                     const struct progress *progress)
{
    leat_offsets offsets = progress->offsets;
    struct txn_offset_commit_request *body = new_body(transaction, sizeof *body);
    struct txn_offset_partition *partitions =
        ARENA_NEW(&transaction->arena, struct txn_offset_partition, offsets.count);
    *body = (struct txn_offset_commit_request){
        .transactional_id = leat_str(id_of(transaction)),
        .group = leat_str(progress->group),
        .producer_id = transaction->producer->id,
        .producer_epoch = transaction->producer->epoch,
        .generation = progress->generation,
        .member_id = progress->member_id,
        .instance_id = progress->instance_id,
        .topics.items = ARENA_NEW(&transaction->arena, struct txn_offset_topic, offsets.count)};
    for (size_t i = 0; i < offsets.count; i++) {
        const leat_offset *one = &offsets.items[i];
        partitions[i] =
            (struct txn_offset_partition){one->partition, one->offset, progress->epochs[i],
                                          leat_str(one->metadata == NULL ? "" : one->metadata)};
    }
    for (size_t at = 0, run; at < offsets.count; at += run) {
        run = offsets_run(offsets, at);
        body->topics.items[body->topics.count++] =
            (struct txn_offset_topic){leat_str(offsets.items[at].topic), {&partitions[at], run}};
    }
    start(transaction, API_TXN_OFFSET_COMMIT, version_of_flow(transaction), body, error_in_offsets);
}

void transaction_ask_to_end(struct transaction *transaction, bool commit)
{
    struct end_txn_request *body = new_body(transaction, sizeof *body);
    *body = (struct end_txn_request){.transactional_id = leat_str(id_of(transaction)),
                                     .producer_id = transaction->producer->id,
                                     .producer_epoch = transaction->producer->epoch,
                                     .commit = commit};
    start(transaction, API_END_TXN, version_of_flow(transaction), body, error_in_end);
}

static size_t count_outcomes(struct txn_topic_result_array topics)
{
    size_t count = 0;
    for (size_t i = 0; i < topics.count; i++)
        count += topics.items[i].partitions.count;
    return count;
}

bool transaction_answer_is_whole(const struct call *call)
{
    size_t asked = 0;
    if (call->key == API_INIT_PRODUCER_ID)
        return ((const struct init_producer_id_response *)call->response)->producer_id >= 0;
    if (call->key == API_ADD_PARTITIONS_TO_TXN) {
        const struct add_partitions_to_txn_request *request = call->request;
        const struct add_partitions_to_txn_response *response = call->response;
        for (size_t i = 0; i < request->topics.count; i++)
            asked += request->topics.items[i].partitions.count;
        return count_outcomes(response->topics) >= asked;
    }
    if (call->key == API_TXN_OFFSET_COMMIT) {
        const struct txn_offset_commit_request *request = call->request;
        const struct txn_offset_commit_response *response = call->response;
        for (size_t i = 0; i < request->topics.count; i++)
            asked += request->topics.items[i].partitions.count;
        return count_outcomes(response->topics) >= asked;
    }
    return true;
}
