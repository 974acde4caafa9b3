#include "client/stream/job/courier.h"

#include "client/core/options.h"
#include "common/base/error.h"

#include <stdlib.h>

#define MIB ((int64_t)1 << 20)
/* Closing aborts the open transaction. If that takes longer, the task's next owner does it. */
#define CLOSE_TIMEOUT_MS 1000

/* The context of the client's callbacks. */
struct receipts {
    void (*on_log)(void *context, leat_log_level level, const char *line);
    void *context;
    _Atomic int64_t offsets[];
};

static void on_delivery(void *context, const leat_delivery *delivery)
{
    (void)context;
    if (delivery->token != NULL && delivery->offset >= 0)
        atomic_store((_Atomic int64_t *)delivery->token, delivery->offset);
}

static void on_log(void *context, leat_log_level level, const char *line)
{
    const struct receipts *receipts = context;
    receipts->on_log(receipts->context, level, line);
}

leat_status courier_open(struct courier *courier, struct site *site, const char *brokers,
                         const leat_options *given, const char *transactional_id,
                         size_t receipt_count, struct bell bell, leat_error *err)
{
    leat_options options;
    LEAT_TRY(options_settle(given, &options, err));
    struct receipts *receipts =
        mem_zalloc(1, sizeof *receipts + receipt_count * sizeof *receipts->offsets);
    receipts->on_log = options.on_log;
    receipts->context = options.context;
    for (size_t i = 0; i < receipt_count; i++)
        atomic_init(&receipts->offsets[i], LEAT_NO_OFFSET);
    options.size = sizeof options;
    options.context = receipts;
    options.on_log = options.on_log == NULL ? NULL : on_log;
    options.on_delivery = on_delivery;
    options.transactional_id = transactional_id;
    options.connect_later = true;
    options.reports_in_step = options.no_idempotence = false;
    options.acks = LEAT_ACKS_ALL;
    options.close_timeout_ms = MIN(options.close_timeout_ms, CLOSE_TIMEOUT_MS);
    options.max_request_bytes = MAX(options.max_request_bytes, MIB);
    options.buffer_bytes = MAX(options.buffer_bytes, 4 * MIB);

    leat_client *client;
    leat_status status = site->connect(site, brokers, &options, bell, &client, err);
    if (status == LEAT_OK)
        *courier = (struct courier){.site = site, .client = client, .receipts = receipts};
    else
        free(receipts);
    return status;
}

void courier_close(struct courier *courier)
{
    if (courier->client != NULL)
        courier->site->disconnect(courier->site, courier->client, courier->receipts);
    record_queue_free(&courier->queue);
    *courier = (struct courier){0};
}

leat_status courier_send(struct courier *courier, const char *topic, const leat_record *record,
                         leat_error *err)
{
    leat_record hasty = *record;
    hasty.topic = topic;
    hasty.flags |= LEAT_SEND_NO_WAIT;
    if (courier->queue.count == 0 && !courier->holds_back) {
        leat_status status = leat_send(courier->client, topic, &hasty, err);
        if (status != LEAT_AGAIN)
            return status;
    }
    record_queue_push(&courier->queue, &hasty);
    return LEAT_OK;
}

leat_status courier_put(struct courier *courier, const char *topic, int32_t partition,
                        leat_bytes value, int64_t time_ms, size_t receipt, leat_error *err)
{
    leat_record record = {.value = value,
                          .time_ms = time_ms,
                          .partition = partition,
                          .flags = LEAT_SEND_TO_PARTITION};
    if (receipt != NO_RECEIPT)
        record.token = (void *)&courier->receipts->offsets[receipt];
    return courier_send(courier, topic, &record, err);
}

leat_status courier_put_note(struct courier *courier, const char *topic, const struct note *note,
                             size_t receipt, leat_error *err)
{
    struct buffer value = {0};
    note_encode(note, &value);
    leat_status status =
        courier_put(courier, topic, 0, buffer_bytes(&value), note->time_ms, receipt, err);
    buffer_free(&value);
    return status;
}

int64_t courier_receipt(const struct courier *courier, size_t receipt)
{
    return atomic_load(&courier->receipts->offsets[receipt]);
}

leat_status courier_drain(struct courier *courier, leat_error *err)
{
    if (courier->holds_back)
        return LEAT_OK;
    leat_status status = LEAT_OK;
    for (const leat_record *record;
         status == LEAT_OK && (record = record_queue_peek(&courier->queue)) != NULL;) {
        status = leat_send(courier->client, record->topic, record, err);
        if (status == LEAT_OK)
            record_queue_pop(&courier->queue);
    }
    record_queue_tidy(&courier->queue);
    return status;
}

leat_status courier_flush(struct courier *courier, leat_error *err)
{
    LEAT_TRY(courier_drain(courier, err));
    leat_status status = leat_flush(courier->client, 0, err);
    return status == LEAT_TIMEOUT ? LEAT_AGAIN : status;
}
