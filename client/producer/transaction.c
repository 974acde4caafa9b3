/* What a transaction does next, and what each answer means. */
#include "client/producer/transaction.h"

#include "client/producer/producer.h"
#include "client/producer/transaction_requests.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define SELF_ENROLLING_LEVEL 2

struct transaction *transaction_new(struct producer *producer)
{
    struct transaction *transaction = NEW(struct transaction);
    transaction->producer = producer;
    transaction->node = transaction->group_node = -1;
    transaction->wants_epoch = true;
    list_init(&transaction->offsets);
    return transaction;
}

static struct progress *oldest_offsets(const struct transaction *transaction)
{
    return CONTAINER_OF(transaction->offsets.next, struct progress, node);
}

static void drop_offsets(struct transaction *transaction)
{
    for (struct list *node; (node = list_pop(&transaction->offsets)) != NULL;)
        progress_free(CONTAINER_OF(node, struct progress, node));
}

void transaction_free(struct transaction *transaction)
{
    if (transaction == NULL)
        return;
    drop_offsets(transaction);
    arena_free(&transaction->arena);
    free((void *)transaction->enrolling.items);
    free(transaction->group);
    free(transaction);
}

static void fail(struct transaction *transaction, const leat_error *cause, bool is_fatal)
{
    if (transaction->is_fatal || (transaction->failure.status != LEAT_OK && !is_fatal))
        return;
    leat_error *failure = &transaction->failure;
    *failure = *cause;
    failure->retriable = false;
    if (failure->status == LEAT_TIMEOUT) /* That would tell the caller to try again. */
        failure->status = LEAT_NETWORK;
    if (!is_fatal)
        error_wrap(failure, "the transaction must be aborted");
    else if (transaction->commit_sent)
        error_wrap(failure, "this client can make no more transactions, nor tell whether the last "
                            "was committed");
    else
        error_wrap(failure, "this client can make no more transactions");
    transaction->is_fatal = is_fatal;
    transaction->producer->client->changed = true;
    client_kick(transaction->producer->client);
}

/* A partition or a group may call an epoch old merely because the transaction timed out. Whether
 * there is a successor is for the abort to find out. */
void transaction_fail(struct transaction *transaction, const leat_error *cause)
{
    int code = cause->kafka_code;
    fail(transaction, cause,
         code == KAFKA_PRODUCER_FENCED || code == KAFKA_INVALID_PRODUCER_ID_MAPPING ||
             code == KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
}

static bool goes_on(const struct transaction *transaction)
{
    return transaction->failure.status == LEAT_OK && transaction->phase != TRANSACTION_ABORTING;
}

static bool is_enrolled(const struct transaction *transaction, const struct lane *lane)
{
    return !transaction->is_classic || lane->enrolled_in == transaction->serial;
}

bool transaction_admits(const struct transaction *transaction, const struct lane *lane)
{
    return goes_on(transaction) && is_enrolled(transaction, lane);
}

static void take_epoch(struct transaction *transaction, int64_t id, int16_t epoch)
{
    transaction->producer->id = id;
    transaction->producer->epoch = epoch;
    transaction->wants_epoch = transaction->left_gap = false;
}

static void absorb_epoch(struct transaction *transaction, leat_error *error)
{
    const leat_client *client = transaction->producer->client;
    const struct init_producer_id_response *response = transaction->call.response;
    if (error->status != LEAT_OK) {
        error_wrap(error, "take the transactional id %s", client->options.transactional_id);
        fail(transaction, error, true);
        return;
    }
    take_epoch(transaction, response->producer_id, response->producer_epoch);
    transaction->is_classic =
        client->options.classic_transactions || client->transaction_level < SELF_ENROLLING_LEVEL;
}

static void absorb_end(struct transaction *transaction, leat_error *error)
{
    const struct end_txn_response *response = transaction->call.response;
    int code = error->kafka_code;
    bool is_refused = code == KAFKA_INVALID_TXN_STATE || code == KAFKA_TRANSACTION_ABORTABLE;
    if (error->status == LEAT_OK) {
        transaction->ended = true;
        if (response->producer_id >= 0)
            take_epoch(transaction, response->producer_id, response->producer_epoch);
    } else if (is_refused && !transaction->commit_sent) {
        /* It never heard of the transaction, or so it seems. A new epoch makes sure. */
        transaction->ended = transaction->wants_epoch = true;
    } else {
        error_wrap(error, transaction->commit_sent ? "commit" : "abort");
        transaction->commit_sent &= !is_refused;
        fail(transaction, error, !is_refused);
    }
}

static void absorb_addition(struct transaction *transaction, leat_error *error)
{
    enum api_key key = transaction->call.key;
    if (error->status != LEAT_OK) {
        if (key == API_ADD_PARTITIONS_TO_TXN)
            error_wrap(error, "add partitions");
        else
            error_wrap(error, "add the offsets of group %s", transaction->group);
        transaction_fail(transaction, error);
    } else if (key == API_ADD_PARTITIONS_TO_TXN) {
        for (size_t i = 0; i < transaction->enrolling.count; i++)
            transaction->enrolling.items[i]->enrolled_in = transaction->serial;
    } else if (key == API_ADD_OFFSETS_TO_TXN) {
        transaction->group_enrolled = true;
    } else {
        progress_free(CONTAINER_OF(list_pop(&transaction->offsets), struct progress, node));
    }
}

/* The coordinator may hear of a new topic later than we did. If it was deleted, its parcels fail.
 */
static bool must_ask_again(const struct transaction *transaction)
{
    const struct call *call = &transaction->call;
    int code = call->error.kafka_code;
    if (call->error.status == LEAT_OK)
        return !transaction_answer_is_whole(call);
    return (call->key == API_ADD_PARTITIONS_TO_TXN && code == KAFKA_UNKNOWN_TOPIC_OR_PARTITION) ||
           (call->key == API_END_TXN && code == KAFKA_UNKNOWN_SERVER_ERROR);
}

static void absorb(struct transaction *transaction)
{
    leat_client *client = transaction->producer->client;
    const struct call *call = &transaction->call;
    leat_error error = call->error;
    transaction->calling = false;
    client->changed = true;
    *(call->of_transaction ? &transaction->node : &transaction->group_node) =
        call->knows_coordinator ? call->node : -1;
    if (must_ask_again(transaction)) {
        client_back_off(client, &transaction->backoff);
        return;
    }
    transaction->backoff = (struct backoff){0};
    if (call->key == API_INIT_PRODUCER_ID)
        absorb_epoch(transaction, &error);
    else if (call->key == API_END_TXN)
        absorb_end(transaction, &error);
    else
        absorb_addition(transaction, &error);
}

static bool enrol_lanes(struct transaction *transaction)
{
    transaction->enrolling.count = 0;
    LIST_EACH (node, &transaction->producer->active) {
        struct lane *lane = CONTAINER_OF(node, struct lane, in_active);
        if (!is_enrolled(transaction, lane))
            *VECTOR_PUSH(&transaction->enrolling) = lane;
    }
    if (transaction->enrolling.count == 0)
        return false;
    transaction->started = true;
    transaction_ask_to_add_partitions(transaction);
    return true;
}

static bool send_offsets(struct transaction *transaction)
{
    if (list_is_empty(&transaction->offsets))
        return false;
    const struct progress *progress = oldest_offsets(transaction);
    if (transaction->group == NULL || strcmp(transaction->group, progress->group) != 0) {
        free(transaction->group);
        transaction->group = mem_strdup(progress->group);
        transaction->group_node = -1;
        transaction->group_enrolled = false;
    }
    transaction->started = true;
    if (transaction->is_classic && !transaction->group_enrolled)
        transaction_ask_to_add_group(transaction);
    else
        transaction_ask_to_keep_offsets(transaction, progress);
    return true;
}

static bool has_parcels_under_way(const struct producer *producer)
{
    LIST_EACH (node, &producer->active)
        if (lane_head(CONTAINER_OF(node, struct lane, in_active)) != NULL)
            return true;
    return false;
}

static void end(struct transaction *transaction)
{
    bool commits = transaction->phase == TRANSACTION_COMMITTING && goes_on(transaction);
    if ((!commits && transaction->phase != TRANSACTION_ABORTING) || transaction->ended ||
        has_parcels_under_way(transaction->producer))
        return;
    drop_offsets(transaction);
    if (transaction->started) {
        transaction->commit_sent = commits;
        transaction_ask_to_end(transaction, commits);
    } else {
        transaction->ended = transaction->producer->client->changed = true;
    }
}

static void withdraw_parcels(struct transaction *transaction)
{
    leat_error error = transaction->failure;
    if (error.status == LEAT_OK)
        error_set(&error, LEAT_STOPPED, "the transaction was aborted");
    LIST_EACH (node, &transaction->producer->active)
        producer_fail_waiting(CONTAINER_OF(node, struct lane, in_active), &error);
}

/* A group's coordinator may be away for long, and must not hold up an abort. */
static void withdraw_addition(struct transaction *transaction)
{
    const struct call *call = &transaction->call;
    if (!transaction->calling || call->error.status == LEAT_OK ||
        call->key == API_INIT_PRODUCER_ID || call->key == API_END_TXN)
        return;
    transaction_abandon(transaction);
    transaction->left_gap = true;
}

void transaction_step(struct transaction *transaction)
{
    struct producer *producer = transaction->producer;
    if (transaction->calling && transaction->call.finished)
        absorb(transaction);
    if (producer->part.leaving && transaction->phase != TRANSACTION_IDLE &&
        (transaction->phase == TRANSACTION_OPEN || !goes_on(transaction)))
        transaction->phase = TRANSACTION_ABORTING;
    if (!goes_on(transaction)) {
        withdraw_parcels(transaction);
        withdraw_addition(transaction);
    }
    if (transaction->calling || transaction->is_fatal ||
        !client_due(producer->client, transaction->backoff.until_ms))
        return;
    if (transaction->phase == TRANSACTION_IDLE) {
        if (transaction->wants_epoch && !producer->part.leaving)
            transaction_ask_for_epoch(transaction);
    } else if (!goes_on(transaction) || !(enrol_lanes(transaction) || send_offsets(transaction))) {
        end(transaction);
    }
}

bool transaction_is_over(const struct transaction *transaction)
{
    return transaction->phase == TRANSACTION_IDLE || transaction->ended || transaction->is_fatal;
}

void transaction_abandon(struct transaction *transaction)
{
    if (transaction->calling)
        call_cancel(&transaction->call);
    transaction->calling = false;
}
