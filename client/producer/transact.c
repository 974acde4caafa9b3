/* The calls that begin, add to and end a transaction, on the application's threads. The loop does
 * the work whether or not anyone waits, so a call that timed out can simply be made again. */
#include "client/producer/producer.h"

#include "client/producer/transaction.h"
#include "common/base/error.h"

typedef leat_status transaction_call(struct transaction *transaction, struct wait *wait,
                                     leat_error *err);

static struct transaction *transaction_of(const leat_client *client)
{
    return client->producer == NULL ? NULL : client->producer->transaction;
}

static leat_status refuse_while_ending(const struct transaction *transaction, leat_error *err)
{
    const char *verb = transaction->phase == TRANSACTION_COMMITTING ? "commit" : "abort";
    return error_set(err, LEAT_INVALID,
                     "the transaction is ending; repeat leat_%s_transaction() until it has", verb);
}

leat_status transaction_check_open(const struct transaction *transaction, leat_error *err)
{
    if (transaction != NULL && transaction->failure.status != LEAT_OK)
        return error_copy(err, &transaction->failure);
    if (transaction == NULL || transaction->phase == TRANSACTION_IDLE)
        return error_set(err, LEAT_INVALID,
                         "no transaction is open; call leat_begin_transaction() first");
    return transaction->phase == TRANSACTION_OPEN ? LEAT_OK : refuse_while_ending(transaction, err);
}

static leat_status await(struct transaction *transaction, struct wait *wait, leat_error *err)
{
    const struct producer *producer = transaction->producer;
    leat_status status = client_wait(producer->client, wait, err);
    if (status != LEAT_TIMEOUT || err == NULL)
        return status;
    const leat_error *trouble = transaction->call.error.status != LEAT_OK
                                    ? &transaction->call.error
                                    : scouts_trouble(&producer->client->metadata.scouts);
    if (!transaction->calling && !list_is_empty(&producer->active)) {
        producer_explain_wait(producer, err);
        return status;
    }
    if (trouble != NULL)
        *err = *trouble;
    error_wrap(err, "the transaction's coordinator has not confirmed it yet");
    err->retriable = true;
    return err->status = LEAT_TIMEOUT;
}

static leat_status begin(struct transaction *transaction, struct wait *wait, leat_error *err)
{
    while (transaction->phase == TRANSACTION_IDLE && transaction->wants_epoch &&
           !transaction->is_fatal)
        LEAT_TRY(await(transaction, wait, err));
    if (transaction->phase != TRANSACTION_IDLE || transaction->is_fatal) {
        LEAT_TRY(transaction_check_open(transaction, err));
        return error_set(err, LEAT_INVALID, "a transaction is open already; commit or abort it");
    }
    transaction->phase = TRANSACTION_OPEN;
    transaction->serial = client_new_id(transaction->producer->client);
    return LEAT_OK;
}

static void make_idle(struct transaction *transaction)
{
    transaction->phase = TRANSACTION_IDLE;
    transaction->failure.status = LEAT_OK;
    transaction->started = transaction->commit_sent = transaction->ended = false;
    transaction->group_enrolled = false;
    transaction->wants_epoch |= transaction->left_gap;
    /* The next flush is not about these records. */
    transaction->producer->failed_records = 0;
    if (transaction->wants_epoch)
        client_kick(transaction->producer->client);
}

/* Its records have all been reported by then. */
static leat_status await_end(struct transaction *transaction, struct wait *wait, leat_error *err)
{
    const struct producer *producer = transaction->producer;
    enum transaction_phase phase = transaction->phase;
    uint64_t serial = transaction->serial;
    wait->runs_reports = true;
    client_kick(producer->client);
    while (!transaction->ended || !list_is_empty(&producer->unreported)) {
        if (transaction->is_fatal ||
            (phase == TRANSACTION_COMMITTING && transaction->failure.status != LEAT_OK))
            return error_copy(err, &transaction->failure);
        LEAT_TRY(await(transaction, wait, err));
        if (transaction->phase != phase || transaction->serial != serial)
            return error_set(err, LEAT_INVALID, "another thread has ended the transaction");
    }
    make_idle(transaction);
    return LEAT_OK;
}

static leat_status commit(struct transaction *transaction, struct wait *wait, leat_error *err)
{
    if (transaction->phase != TRANSACTION_COMMITTING)
        LEAT_TRY(transaction_check_open(transaction, err));
    transaction->phase = TRANSACTION_COMMITTING;
    transaction->producer->flush_serial = client_new_id(transaction->producer->client);
    return await_end(transaction, wait, err);
}

static leat_status roll_back(struct transaction *transaction, struct wait *wait, leat_error *err)
{
    if (transaction->is_fatal)
        return error_copy(err, &transaction->failure);
    if (transaction->phase == TRANSACTION_IDLE)
        return LEAT_OK;
    if (transaction->commit_sent)
        return refuse_while_ending(transaction, err);
    transaction->phase = TRANSACTION_ABORTING;
    return await_end(transaction, wait, err);
}

static leat_status check_client(const leat_client *client, leat_error *err)
{
    if (client->options.transactional_id == NULL)
        return error_set(err, LEAT_INVALID, "transactions need a client with a transactional_id");
    if (client->closing || (client->producer != NULL && client->producer->part.leaving))
        return error_set(err, LEAT_STOPPED, "the client is closing");
    return LEAT_OK;
}

static leat_status run(leat_client *client, transaction_call *call, int64_t timeout_ms,
                       leat_error *err)
{
    struct wait wait = wait_begin(client, timeout_ms);
    client_lock(client);
    leat_status status = check_client(client, err);
    /* Making the producer takes the id from whoever has it, which only a beginning may do. */
    if (status == LEAT_OK && (call == begin || client->producer != NULL))
        status = call(producer_of(client)->transaction, &wait, err);
    else if (status == LEAT_OK && call == commit)
        status = transaction_check_open(NULL, err);
    client_unlock(client);
    return status;
}

leat_status leat_begin_transaction(leat_client *client, int64_t timeout_ms, leat_error *err)
{
    return run(client, begin, timeout_ms, err);
}

leat_status leat_commit_transaction(leat_client *client, int64_t timeout_ms, leat_error *err)
{
    return run(client, commit, timeout_ms, err);
}

leat_status leat_abort_transaction(leat_client *client, int64_t timeout_ms, leat_error *err)
{
    return run(client, roll_back, timeout_ms, err);
}

static leat_status check_adding(const leat_client *client, leat_error *err)
{
    LEAT_TRY(check_client(client, err));
    return transaction_check_open(transaction_of(client), err);
}

leat_status transaction_check_client(leat_client *client, leat_error *err)
{
    client_lock(client);
    leat_status status = check_adding(client, err);
    client_unlock(client);
    return status;
}

leat_status transaction_add_offsets_take(leat_client *client, struct progress *progress,
                                         const leat_error *failure, leat_error *err)
{
    client_lock(client);
    struct transaction *transaction = transaction_of(client);
    leat_status status = check_adding(client, err);
    if (status == LEAT_OK && progress == NULL) {
        transaction_fail(transaction, failure);
        status = transaction_check_open(transaction, err);
    } else if (status == LEAT_OK && progress->offsets.count > 0) {
        list_push(&transaction->offsets, &progress->node);
        progress = NULL;
        client_kick(client);
    }
    client_unlock(client);
    progress_free(progress);
    return status;
}

static leat_transaction_state state_of(const struct transaction *transaction)
{
    if (transaction == NULL)
        return LEAT_TRANSACTION_NONE;
    if (transaction->is_fatal)
        return LEAT_TRANSACTION_FATAL;
    if (transaction->phase == TRANSACTION_IDLE)
        return LEAT_TRANSACTION_NONE;
    if (transaction->phase == TRANSACTION_ABORTING)
        return LEAT_TRANSACTION_ABORTING;
    if (transaction->failure.status != LEAT_OK)
        return LEAT_TRANSACTION_ABORTABLE;
    return transaction->phase == TRANSACTION_OPEN ? LEAT_TRANSACTION_OPEN
                                                  : LEAT_TRANSACTION_COMMITTING;
}

leat_transaction_state leat_get_transaction_state(leat_client *client)
{
    client_lock(client);
    leat_transaction_state state = state_of(transaction_of(client));
    client_unlock(client);
    return state;
}
