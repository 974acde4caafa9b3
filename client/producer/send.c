/* leat_send() and leat_flush(), on the application's threads. The usual send takes the lock,
 * encodes into a parcel that is already open, and wakes nobody. */
#include "client/producer/producer.h"

#include "client/core/topic_name.h"
#include "client/producer/partitioner.h"
#include "client/producer/transaction.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <time.h>

#define KNOWN_FLAGS (LEAT_SEND_TO_PARTITION | LEAT_SEND_EXACT_TIME | LEAT_SEND_NO_WAIT)
#define NO_TIME (-1)

/* The kernel's coarse clock costs a quarter of the exact one, which is read only when it ticks. */
static int64_t time_now_ms(struct producer *producer, bool exact)
{
    struct timespec tick = {0};
    if (producer->client->has_thread)
        clock_gettime(CLOCK_MONOTONIC_COARSE, &tick);
    if (exact || tick.tv_nsec != producer->tick.tv_nsec || tick.tv_sec != producer->tick.tv_sec ||
        !producer->client->has_thread) {
        producer->tick = tick;
        producer->wall_ms = clock_wall_ms(producer->client->loop->clock);
    }
    return producer->wall_ms;
}

static leat_status again(leat_error *err, const char *reason)
{
    error_set(err, LEAT_AGAIN, "%s", reason);
    if (err != NULL)
        err->retriable = true;
    return LEAT_AGAIN;
}

/* What the latest answer means for a search that has not found its partition. */
static leat_status judge_search(struct producer *producer, struct outlet *outlet, int32_t partition,
                                int64_t waited_ms, leat_error *err)
{
    const leat_options *options = &producer->client->options;
    struct metadata *metadata = &producer->client->metadata;
    struct topic *topic = outlet->topic;
    bool is_missing = topic->error == KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    if (topic->error == KAFKA_NONE && topic->partition_count > 0)
        return error_set(err, LEAT_NOT_FOUND,
                         "topic %s has no partition %" PRId32 ", only %" PRId32, topic->name,
                         partition, topic->partition_count);
    /* A broker's answer is the same whether or not it has begun to create the topic. */
    if (is_missing && (options->no_auto_create || waited_ms >= options->connect_timeout_ms))
        return error_set(err, LEAT_NOT_FOUND,
                         "topic %s does not exist; create it with `leat topic create %s`",
                         topic->name, topic->name);
    if (topic->error != KAFKA_NONE &&
        (!kafka_error_is_retriable(topic->error) || waited_ms >= options->call_timeout_ms))
        return kafka_error_set(err, topic->error, "send to %s", topic->name);
    if (is_missing)
        metadata_ask_to_create(metadata, topic);
    outlet->ticket = outlet->answers++ == 0 ? metadata_ask_now(metadata) : metadata_ask(metadata);
    return LEAT_AGAIN;
}

/* For a send whose partition is not known. LEAT_AGAIN while it may still turn up. */
static leat_status search(struct producer *producer, struct outlet *outlet, int32_t partition,
                          leat_error *err)
{
    leat_client *client = producer->client;
    struct metadata *metadata = &client->metadata;
    int64_t now_ms = client_read_clock_ms(client);
    int64_t timeout_ms = client->options.call_timeout_ms;
    /* One that nobody followed up has nothing to say about the present. */
    if (outlet->ticket == 0 || now_ms - outlet->wanted_since_ms > 2 * timeout_ms) {
        outlet->wanted_since_ms = now_ms;
        outlet->answers = 0;
        outlet->ticket = metadata_ask_now(metadata);
    }
    int64_t waited_ms = now_ms - outlet->wanted_since_ms;
    leat_status status = LEAT_AGAIN;
    if (metadata_answered(metadata, outlet->ticket))
        status = judge_search(producer, outlet, partition, waited_ms, err);
    else if (waited_ms >= timeout_ms)
        status = scouts_explain_silence(&metadata->scouts, err);
    if (status != LEAT_AGAIN) {
        outlet->ticket = 0;
        return status;
    }
    if (outlet->wanted_since_ms + timeout_ms < producer->search_end_ms) {
        producer->search_end_ms = outlet->wanted_since_ms + timeout_ms;
        client_kick(client);
    }
    return again(err, "the topic's partitions are not known yet");
}

/* Moves on when the parcel has left or is full, past partitions that have no leader. */
static struct lane *sticky_lane(struct producer *producer, struct outlet *outlet, size_t room)
{
    const struct topic *topic = outlet->topic;
    struct lane *lane = outlet->sticky;
    if (lane != NULL && lane->open != NULL && lane->partition < topic->partition_count) {
        if (parcel_size(lane->open) + room <= outlet->parcel_bytes)
            return lane;
        lane->usual_capacity = lane->open->bytes.capacity;
        lane->open = NULL;
        client_kick(producer->client);
    }
    uint64_t count = (uint64_t)topic->partition_count;
    uint64_t next =
        lane == NULL ? rng_below(&producer->client->rng, count) : (uint64_t)lane->partition + 1;
    for (uint64_t tried = 0; tried < count && topic->leaders[next % count].node < 0; tried++)
        next++;
    return outlet_lane(outlet, (int32_t)(next % count));
}

/* Whether the loop needs telling of a new parcel, or will come by in time anyway. */
static bool needs_turn(const struct producer *producer, const struct parcel *parcel)
{
    const leat_options *options = &producer->client->options;
    const struct lane *lane = parcel->lane;
    if (lane->link != NULL && lane->link->in_flight >= (size_t)options->max_in_flight &&
        lane->link->node == topic_leader(lane->outlet->topic, lane->partition).node &&
        options->request_timeout_ms <= options->delivery_timeout_ms)
        return false;
    return options->linger_ms == 0 || producer->linger_end_ms == INT64_MAX;
}

static void open_parcel(struct producer *producer, struct lane *lane, size_t capacity,
                        int64_t time_ms)
{
    leat_client *client = producer->client;
    struct parcel *parcel = parcel_new(&producer->pool, capacity, producer->token_bytes, time_ms);
    parcel->lane = lane;
    parcel->serial = client_new_id(client);
    parcel->opened_ms = client_read_clock_ms(client);
    lane->open = parcel;
    lane->outlet->ticket = 0;
    list_push(&lane->parcels, &parcel->in_lane);
    list_push(&producer->unreported, &parcel->in_unreported);
    if (!list_is_linked(&lane->in_active))
        list_push(&producer->active, &lane->in_active);
    if (needs_turn(producer, parcel))
        client_kick(client);
}

/* Leaves the lane with an open parcel that has `room`, unless the pool is full. */
static bool make_room(struct producer *producer, struct lane *lane, size_t room, int64_t time_ms)
{
    struct pool *pool = &producer->pool;
    struct parcel *open = lane->open;
    if (open != NULL && parcel_size(open) + room <= lane->outlet->parcel_bytes) {
        size_t capacity = pool_round_up(parcel_size(open) + room);
        if (!pool_has_room(pool, capacity, open->bytes.capacity))
            return false;
        parcel_grow(open, pool, capacity);
        return true;
    }
    if (open != NULL) {
        lane->usual_capacity = pool_round_up(MIN(open->bytes.capacity, lane->outlet->parcel_bytes));
        lane->open = NULL;
        client_kick(producer->client);
    }
    /* Starting at the usual size saves copying, but only a pool with plenty left can afford it. */
    size_t capacity = pool_round_up(BATCH_HEADER_BYTES + room);
    if (pool->used_bytes + lane->usual_capacity < pool->limit_bytes / 2)
        capacity = MAX(capacity, lane->usual_capacity);
    if (!pool_has_room(pool, capacity, 0))
        return false;
    open_parcel(producer, lane, capacity, time_ms);
    return true;
}

static leat_status encode_headers(struct producer *producer, const leat_record *given,
                                  struct record *record, leat_error *err)
{
    size_t limit = (size_t)producer->client->options.max_request_bytes;
    if (given->headers == NULL)
        return error_set(err, LEAT_INVALID, "the record has a header_count but no headers");
    producer->headers.size = 0;
    for (const leat_header *header = given->headers; header < given->headers + given->header_count;
         header++) {
        if (header->name.size > limit || header->value.size > limit ||
            producer->headers.size > limit)
            return error_set(err, LEAT_FULL,
                             "the record's headers are over the limit of %zu bytes; raise "
                             "max.request.size",
                             limit);
        record_write_header(&producer->headers, header->name, header->value);
    }
    record->headers = buffer_bytes(&producer->headers);
    record->header_count = (int32_t)given->header_count;
    return LEAT_OK;
}

static leat_status check_size(const leat_options *options, const struct record *record,
                              leat_error *err)
{
    size_t limit = (size_t)MIN(options->max_request_bytes, options->buffer_bytes);
    size_t largest = MAX(record->key.size, record->value.size);
    size_t size = largest > limit ? largest : BATCH_HEADER_BYTES + parcel_room_for(record, 0);
    if (size <= limit)
        return LEAT_OK;
    return error_set(err, LEAT_FULL, "a record of %zu bytes is over the limit of %zu; raise %s",
                     size, limit,
                     options->buffer_bytes < options->max_request_bytes
                         ? "buffer.memory"
                         : "max.request.size, and the topic's max.message.bytes");
}

static leat_status try_send(struct producer *producer, struct outlet *outlet,
                            const leat_record *given, leat_error *err)
{
    leat_client *client = producer->client;
    struct record record = {.key = given->key, .value = given->value};
    if (producer->transaction != NULL)
        LEAT_TRY(transaction_check_open(producer->transaction, err));
    if (given->header_count > 0)
        LEAT_TRY(encode_headers(producer, given, &record, err));
    LEAT_TRY(check_size(&client->options, &record, err));
    size_t room = parcel_room_for(&record, producer->token_bytes);

    int32_t count = outlet->topic->partition_count;
    bool is_chosen = given->flags & LEAT_SEND_TO_PARTITION;
    if (count == 0 || (is_chosen && given->partition >= count))
        return search(producer, outlet, given->partition, err);
    int32_t partition = is_chosen
                            ? given->partition
                            : partition_of_key(client->options.partitioner, record.key, count);
    struct lane *lane =
        partition < 0 ? sticky_lane(producer, outlet, room) : outlet_lane(outlet, partition);

    int64_t time_ms = given->time_ms;
    if (time_ms == 0 && !(given->flags & LEAT_SEND_EXACT_TIME))
        time_ms = time_now_ms(producer, lane->open == NULL);
    bool fits = lane->open != NULL && parcel_size(lane->open) + room <=
                                          MIN(lane->open->bytes.capacity, outlet->parcel_bytes);
    if (!fits && !make_room(producer, lane, room, time_ms)) {
        if (!producer->starved)
            client_kick(client);
        producer->starved = true;
        return again(err, "the buffer is full");
    }
    if (partition < 0)
        outlet->sticky = lane;
    parcel_add(lane->open, &record, time_ms, given->token);
    client->stats.records_sent++;
    return LEAT_OK;
}

/* NULL on failure. */
static struct outlet *find_outlet(leat_client *client, const char *topic, leat_error *err)
{
    struct producer *producer = client->producer;
    if (client->closing || (producer != NULL && producer->part.leaving)) {
        error_set(err, LEAT_STOPPED, "the client is closing");
        return NULL;
    }
    if (producer == NULL && client->options.transactional_id != NULL &&
        transaction_check_open(NULL, err) != LEAT_OK)
        return NULL;
    if (producer != NULL && producer->recent != NULL &&
        strcmp(producer->recent->topic->name, topic) == 0)
        return producer->recent;
    struct outlet *outlet =
        producer == NULL ? NULL : table_get(&producer->outlets, leat_str(topic));
    if (outlet == NULL && topic_check_name(leat_str(topic), err) != LEAT_OK)
        return NULL;
    producer = producer_of(client);
    producer->recent = outlet == NULL ? producer_add_outlet(producer, topic) : outlet;
    return producer->recent;
}

static leat_status check_record(const char *topic, const leat_record *record, leat_error *err)
{
    if (topic == NULL || record == NULL)
        return error_set(err, LEAT_INVALID, "leat_send() needs a topic and a record");
    if ((record->flags & ~(uint32_t)KNOWN_FLAGS) != 0)
        return error_set(err, LEAT_UNSUPPORTED, "the record has a flag that this libleat lacks");
    if ((record->flags & LEAT_SEND_TO_PARTITION) && record->partition < 0)
        return error_set(err, LEAT_INVALID, "there is no partition %" PRId32, record->partition);
    if (record->time_ms < NO_TIME)
        return error_set(err, LEAT_INVALID, "a record's time cannot be before 1970");
    return LEAT_OK;
}

leat_status leat_send(leat_client *client, const char *topic, const leat_record *record,
                      leat_error *err)
{
    LEAT_TRY(check_record(topic, record, err));
    /* A send that waits and then succeeds must leave `err` alone. */
    leat_error error;
    client_lock(client);
    struct outlet *outlet = find_outlet(client, topic, &error);
    leat_status status = outlet == NULL ? error.status : LEAT_OK;
    while (outlet != NULL && status == LEAT_OK) {
        status = try_send(client->producer, outlet, record, &error);
        if (status != LEAT_AGAIN || (record->flags & LEAT_SEND_NO_WAIT))
            break;
        struct wait wait = {.deadline_ms = INT64_MAX, .runs_reports = true};
        status = client_wait(client, &wait, &error);
    }
    client_unlock(client);
    return status == LEAT_OK ? LEAT_OK : error_copy(err, &error);
}

static bool is_flushed(const struct producer *producer, uint64_t serial)
{
    return list_is_empty(&producer->unreported) ||
           CONTAINER_OF(producer->unreported.next, struct parcel, in_unreported)->serial >= serial;
}

static leat_status flush(struct producer *producer, struct wait *wait, leat_error *err)
{
    leat_client *client = producer->client;
    uint64_t serial = client_new_id(client);
    wait->runs_reports = true;
    producer->flush_serial = serial;
    if (!list_is_empty(&producer->active))
        client_kick(client);
    while (!is_flushed(producer, serial)) {
        leat_status status = client_wait(client, wait, err);
        if (status == LEAT_TIMEOUT)
            producer_explain_wait(producer, err);
        LEAT_TRY(status);
    }
    uint64_t failed = producer->failed_records;
    producer->failed_records = 0;
    if (failed == 0)
        return LEAT_OK;
    error_wrap(&producer->first_failure, "%" PRIu64 " %s", failed,
               failed == 1 ? "record failed" : "records failed");
    /* Callers repeat a flush that timed out or may be retried, and the next one would succeed. */
    if (producer->first_failure.status == LEAT_TIMEOUT)
        producer->first_failure.status = LEAT_NETWORK;
    producer->first_failure.retriable = false;
    return error_copy(err, &producer->first_failure);
}

leat_status leat_flush(leat_client *client, int64_t timeout_ms, leat_error *err)
{
    struct wait wait = wait_begin(client, timeout_ms);
    client_lock(client);
    leat_status status = client->producer == NULL ? LEAT_OK : flush(client->producer, &wait, err);
    client_unlock(client);
    return status;
}
