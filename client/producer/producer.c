/* The producer's turn: expiry, reports, its id, and closing. */
#include "client/producer/producer.h"

#include "client/producer/transaction.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

#define INIT_PRODUCER_ID_VERSION 4
/* A producer that has been idle this long gives its spare memory back. */
#define IDLE_MS 5000

static void run_reports(leat_client *client, struct report *report)
{
    struct parcel *parcel = CONTAINER_OF(report, struct parcel, report);
    const leat_options *options = &client->options;
    int32_t count = parcel->header.count;
    int64_t base_offset = parcel->failure == NULL ? parcel->header.base_offset : LEAT_NO_OFFSET;
    leat_delivery delivery = {.topic = parcel->lane->outlet->topic->name,
                              .partition = parcel->lane->partition,
                              .error = parcel->failure,
                              .maybe_stored = parcel->failure != NULL && parcel->maybe_stored};
    for (int32_t i = 0; options->on_delivery != NULL && i < count; i++) {
        delivery.token = parcel_token(parcel, i);
        delivery.offset = base_offset < 0 ? LEAT_NO_OFFSET : base_offset + i;
        options->on_delivery(options->context, &delivery);
    }

    client_lock(client);
    struct producer *producer = client->producer;
    if (parcel->failure == NULL) {
        client->stats.records_acknowledged += (uint64_t)count;
    } else {
        client->stats.records_failed += (uint64_t)count;
        if (producer->failed_records == 0)
            producer->first_failure = *parcel->failure;
        producer->failed_records += (uint64_t)count;
    }
    list_remove(&parcel->in_unreported);
    parcel_free(parcel, &producer->pool);
    producer->starved = false;
    client_unlock(client);
}

void producer_fail(struct parcel *parcel, const leat_error *error)
{
    struct lane *lane = parcel->lane;
    lane_note_failed(lane, parcel);
    parcel->failure = NEW(leat_error);
    *parcel->failure = *error;
    error_wrap(parcel->failure, "send to %s-%" PRId32, lane->outlet->topic->name, lane->partition);
    struct transaction *transaction = lane->outlet->producer->transaction;
    if (transaction == NULL)
        return;
    transaction->left_gap |= parcel->was_sent || lane->has_gap;
    transaction_fail(transaction, parcel->failure);
}

static void report_settled(struct producer *producer, struct lane *lane)
{
    LIST_EACH (node, &lane->parcels) {
        struct parcel *parcel = CONTAINER_OF(node, struct parcel, in_lane);
        if (parcel->state != PARCEL_SETTLED)
            return;
        list_remove(node);
        parcel->report.run = run_reports;
        client_queue_report(producer->client, &parcel->report);
    }
    list_remove(&lane->in_active);
    producer->idle_since_ms = producer->client->now_ms;
}

/* The likeliest reason why a lane's parcels are not getting through. */
static void explain_delay(const struct producer *producer, const struct lane *lane, leat_error *err)
{
    const leat_error *no_broker = scouts_trouble(&producer->client->metadata.scouts);
    int32_t leader = topic_leader(lane->outlet->topic, lane->partition).node;
    const leat_error *link_failure = links_failure(&producer->links, leader);
    if (link_failure != NULL)
        *err = *link_failure;
    else if (lane->last_error != NULL)
        *err = *lane->last_error;
    else if (no_broker != NULL)
        *err = *no_broker;
    else if (producer->id_error.status != LEAT_OK)
        *err = producer->id_error;
    else
        error_set(err, LEAT_TIMEOUT,
                  leader < 0 ? "the partition has no leader" : "the broker is slow to answer");
}

void producer_explain_wait(const struct producer *producer, leat_error *err)
{
    const leat_stats *stats = &producer->client->stats;
    if (err == NULL || list_is_empty(&producer->active))
        return;
    explain_delay(producer, CONTAINER_OF(producer->active.next, struct lane, in_active), err);
    error_wrap(err, "timed out with %" PRIu64 " records not yet acknowledged",
               stats->records_sent - stats->records_acknowledged - stats->records_failed);
    err->status = LEAT_TIMEOUT;
    err->retriable = true;
}

void producer_fail_waiting(struct lane *lane, const leat_error *error)
{
    LIST_EACH (node, &lane->parcels) {
        struct parcel *parcel = CONTAINER_OF(node, struct parcel, in_lane);
        if (parcel->state == PARCEL_WAITING)
            producer_fail(parcel, error);
    }
}

/* A parcel in flight is left to its request, which does not outlast it. */
static void expire(struct producer *producer, struct lane *lane)
{
    int64_t timeout_ms = producer->client->options.delivery_timeout_ms;
    leat_error error;
    if (lane->partition >= lane->outlet->topic->partition_count) {
        kafka_error_set(&error, KAFKA_UNKNOWN_TOPIC_OR_PARTITION, "the topic was deleted");
        producer_fail_waiting(lane, &error);
    }
    LIST_EACH (node, &lane->parcels) {
        struct parcel *parcel = CONTAINER_OF(node, struct parcel, in_lane);
        if (parcel->state != PARCEL_WAITING)
            continue;
        if (!client_due(producer->client, parcel->opened_ms + timeout_ms))
            return;
        explain_delay(producer, lane, &error);
        error_wrap(&error, "not acknowledged in %" PRId64 " ms", timeout_ms);
        error.status = LEAT_TIMEOUT;
        producer_fail(parcel, &error);
    }
}

static void on_id(void *context, const struct reply *reply)
{
    struct producer *producer = context;
    const struct init_producer_id_response *response = reply->response;
    leat_error *error = &producer->id_error;
    producer->asking_for_id = producer->wants_id = false;
    if (reply->failure == NULL && response->error == KAFKA_NONE && response->producer_id >= 0) {
        producer->id = response->producer_id;
        producer->epoch = response->producer_epoch;
        producer->id_backoff = (struct backoff){0};
        error->status = LEAT_OK;
        return;
    }
    if (reply->failure != NULL)
        *error = *reply->failure;
    else
        kafka_error_set(error, response->error != 0 ? response->error : KAFKA_UNKNOWN_SERVER_ERROR,
                        "get an id for idempotence");
    client_back_off_briefly(producer->client, &producer->id_backoff);
    if (error->retriable)
        return;
    LIST_EACH (node, &producer->active)
        producer_fail_waiting(CONTAINER_OF(node, struct lane, in_active), error);
}

static void ask_for_id(struct producer *producer)
{
    leat_client *client = producer->client;
    if (!producer->wants_id || producer->asking_for_id ||
        !client_due(client, producer->id_backoff.until_ms))
        return;
    struct link *link = scouts_pick_another(&client->metadata.scouts, &producer->id_asked_of);
    if (link == NULL)
        return;
    struct init_producer_id_request body = {
        .transaction_timeout_ms = INT32_MAX, .producer_id = -1, .producer_epoch = -1};
    producer->asking_for_id = true;
    link_send(link, &(struct request){.key = API_INIT_PRODUCER_ID,
                                      .max_version = INIT_PRODUCER_ID_VERSION,
                                      .body = &body,
                                      .done = on_id,
                                      .context = producer});
}

static void abandon(struct producer *producer)
{
    LIST_EACH (node, &producer->active) {
        struct lane *lane = CONTAINER_OF(node, struct lane, in_active);
        leat_error error;
        explain_delay(producer, lane, &error);
        error_wrap(&error, "the client was closed before an acknowledgement");
        error.status = LEAT_STOPPED;
        LIST_EACH (entry, &lane->parcels) {
            struct parcel *parcel = CONTAINER_OF(entry, struct parcel, in_lane);
            parcel->maybe_stored |= parcel->state == PARCEL_IN_FLIGHT;
            if (parcel->state != PARCEL_SETTLED)
                producer_fail(parcel, &error);
        }
        report_settled(producer, lane);
    }
    if (producer->transaction != NULL)
        transaction_abandon(producer->transaction);
    links_free(&producer->links);
    scouts_forget(&producer->client->metadata.scouts, producer);
}

static bool step(struct part *part)
{
    struct producer *producer = CONTAINER_OF(part, struct producer, part);
    leat_client *client = producer->client;
    struct transaction *transaction = producer->transaction;
    LIST_EACH (node, &producer->active)
        expire(producer, CONTAINER_OF(node, struct lane, in_active));
    if (transaction != NULL)
        transaction_step(transaction);
    LIST_EACH (node, &producer->active)
        report_settled(producer, CONTAINER_OF(node, struct lane, in_active));
    bool is_idle = list_is_empty(&producer->active);
    bool is_done = is_idle && (transaction == NULL || transaction_is_over(transaction));
    if (part->leaving && (is_done || client_due(client, part->close_by_ms))) {
        abandon(producer);
        return false;
    }
    if (is_idle && producer->pool.kept_bytes > 0 &&
        client_due(client, producer->idle_since_ms + IDLE_MS))
        pool_trim(&producer->pool);
    if (client_due(client, producer->search_end_ms)) {
        producer->search_end_ms = INT64_MAX;
        client->changed = true;
    }
    sender_step(producer);
    ask_for_id(producer);
    links_watch(&producer->links);
    return true;
}

static void add_stats(struct part *part, leat_stats *stats)
{
    stats->buffered_bytes = CONTAINER_OF(part, struct producer, part)->pool.used_bytes;
}

static void free_producer(struct part *part)
{
    struct producer *producer = CONTAINER_OF(part, struct producer, part);
    TABLE_EACH (struct outlet, outlet, &producer->outlets) {
        for (size_t i = 0; i < outlet->lanes.count; i++) {
            if (outlet->lanes.items[i] != NULL)
                free(outlet->lanes.items[i]->last_error);
            free(outlet->lanes.items[i]);
        }
        free((void *)outlet->lanes.items);
        free(outlet);
    }
    table_free(&producer->outlets);
    transaction_free(producer->transaction);
    pool_trim(&producer->pool);
    buffer_free(&producer->headers);
    buffer_free(&producer->packer.scratch);
    compressor_free(&producer->packer.compressor);
    free((void *)producer->picked.items);
    free(producer);
}

struct producer *producer_of(leat_client *client)
{
    static const struct part_ops ops = {
        .step = step, .add_stats = add_stats, .free = free_producer};
    if (client->producer != NULL)
        return client->producer;
    const leat_options *options = &client->options;
    struct producer *producer = NEW(struct producer);
    *producer = (struct producer){
        .client = client,
        .pool = {.limit_bytes = (size_t)options->buffer_bytes,
                 .overhead_bytes = sizeof(struct parcel)},
        .token_bytes = options->on_delivery == NULL ? 0 : sizeof(void *),
        .linger_end_ms = INT64_MAX,
        .search_end_ms = INT64_MAX,
        .packer = {.codec = (enum compression)options->compression,
                   .level = options->compression_level == 0 ? COMPRESSION_DEFAULT_LEVEL
                                                            : options->compression_level},
        .id = -1,
        .wants_id = !options->no_idempotence && options->transactional_id == NULL,
    };
    if (options->transactional_id != NULL) {
        producer->transaction = transaction_new(producer);
        producer->packer.transactional = true;
    }
    list_init(&producer->active);
    list_init(&producer->unreported);
    links_init(&producer->links, client);
    client->producer = producer;
    client_add_part(client, &producer->part, &ops);
    return producer;
}

struct outlet *producer_add_outlet(struct producer *producer, const char *topic)
{
    leat_client *client = producer->client;
    const leat_options *options = &client->options;
    struct outlet *outlet = NEW(struct outlet);
    outlet->topic = metadata_get_topic(&client->metadata, leat_str(topic));
    outlet->topic->watchers++;
    outlet->producer = producer;
    outlet->serial = client_new_id(client);
    /* Several parcels must fit in the pool, or filling one could not overlap with sending another.
     */
    outlet->parcel_bytes = (size_t)MIN(MIN(options->batch_bytes, options->max_request_bytes),
                                       options->buffer_bytes / 8);
    table_put(&producer->outlets, leat_str(outlet->topic->name), outlet);
    return outlet;
}

struct lane *outlet_lane(struct outlet *outlet, int32_t partition)
{
    while (outlet->lanes.count <= (size_t)partition)
        *VECTOR_PUSH(&outlet->lanes) = NULL;
    struct lane **lane = &outlet->lanes.items[partition];
    if (*lane == NULL) {
        *lane = NEW(struct lane);
        lane_init(*lane, outlet, partition);
        (*lane)->transactional = outlet->producer->transaction != NULL;
    }
    return *lane;
}
