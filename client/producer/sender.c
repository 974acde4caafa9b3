/* Gathers parcels into Produce requests, and reads the answers. */
#include "client/producer/producer.h"

#include "client/core/call.h"
#include "client/producer/transaction.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

/* From the next on, a write enrols its partition in the transaction. */
#define PRODUCE_CLASSIC_VERSION 11
#define PRODUCE_BY_NAME_VERSION 12
#define PRODUCE_BY_ID_VERSION 13
/* After this much silence the broker may have forgotten us, for all we know. */
#define PROOF_LASTS_MS 10000

static void settle(struct producer *producer, struct parcel *parcel, int code,
                   const leat_error *error)
{
    leat_client *client = producer->client;
    struct lane *lane = parcel->lane;
    bool first_setback = !lane->set_back;
    parcel->request = 0;
    lane->answered_ms = client->now_ms;
    switch (lane_note_answer(lane, parcel, code, link_is_to_leat(lane->link))) {
    case VERDICT_STORED:
        free(lane->last_error);
        lane->last_error = NULL;
        lane->backoff = (struct backoff){0};
        break;
    case VERDICT_RETRY:
        if (!first_setback)
            break;
        if (lane->last_error == NULL && code == KAFKA_STORAGE_ERROR)
            LOG_WARNING(&client->logger, "send to %s-%" PRId32 ": %s; retrying",
                        lane->outlet->topic->name, lane->partition, error->message);
        if (lane->last_error == NULL)
            lane->last_error = NEW(leat_error);
        *lane->last_error = *error;
        if (error_suggests_failover(code) || code == KAFKA_CONCURRENT_TRANSACTIONS)
            client_back_off_briefly(client, &lane->backoff);
        else if (!parcel->too_large)
            client_back_off(client, &lane->backoff);
        break;
    case VERDICT_FAIL:
        producer_fail(parcel, error);
        break;
    }
}

static struct parcel *parcel_in_request(const struct lane *lane, uint64_t tag)
{
    unsigned unseen = lane == NULL ? 0 : lane->in_flight;
    for (const struct list *node = unseen > 0 ? lane->parcels.next : NULL; unseen > 0;
         node = node->next) {
        struct parcel *parcel = CONTAINER_OF(node, struct parcel, in_lane);
        if (parcel->request == tag)
            return parcel;
        unseen -= parcel->state == PARCEL_IN_FLIGHT;
    }
    return NULL;
}

static void absorb_partition(struct producer *producer, struct outlet *outlet, uint64_t tag,
                             const struct produce_response_partition *said)
{
    if (said->index < 0 || (size_t)said->index >= outlet->lanes.count)
        return;
    struct parcel *parcel = parcel_in_request(outlet->lanes.items[said->index], tag);
    if (parcel == NULL)
        return;
    leat_error error;
    int code =
        said->error == KAFKA_UNKNOWN_TOPIC_ID ? KAFKA_UNKNOWN_TOPIC_OR_PARTITION : said->error;
    if (code != KAFKA_NONE) {
        bool blames_a_record = said->record_errors.count > 0;
        error_from_broker(&error, code,
                          blames_a_record ? said->record_errors.items[0].message : said->message);
        metadata_note_refusal(&producer->client->metadata, outlet->topic, said->index, code,
                              said->leader);
    }
    settle(producer, parcel, code, &error);
    if (parcel->state == PARCEL_SETTLED) {
        bool is_sane = said->error == KAFKA_NONE && said->base_offset < INT64_MAX - INT32_MAX;
        parcel->header.base_offset = is_sane ? said->base_offset : LEAT_NO_OFFSET;
    }
}

static void absorb(struct producer *producer, const struct produce_response *response, uint64_t tag)
{
    for (size_t i = 0; i < response->endpoints.count; i++) {
        const struct node_endpoint *node = &response->endpoints.items[i];
        metadata_learn_node(&producer->client->metadata, node->id, node->host, node->port);
    }
    for (size_t i = 0; i < response->topics.count; i++) {
        const struct produce_response_topic *topic = &response->topics.items[i];
        const struct topic *known =
            metadata_find_topic(&producer->client->metadata, topic->name, topic->id);
        struct outlet *outlet =
            known == NULL ? NULL : table_get(&producer->outlets, leat_str(known->name));
        for (size_t j = 0; outlet != NULL && j < topic->partitions.count; j++)
            absorb_partition(producer, outlet, tag, &topic->partitions.items[j]);
    }
}

static void on_reply(void *context, const struct reply *reply)
{
    struct producer *producer = context;
    int code = KAFKA_NETWORK_EXCEPTION;
    leat_error error = {0};
    if (reply->failure != NULL) {
        error = *reply->failure;
        code = error.retriable ? code : KAFKA_UNSUPPORTED_VERSION;
    } else if (reply->response == NULL) {
        code = KAFKA_NONE;
    } else {
        absorb(producer, reply->response, reply->tag);
    }
    LIST_EACH (node, &producer->active) {
        struct parcel *parcel =
            parcel_in_request(CONTAINER_OF(node, struct lane, in_active), reply->tag);
        if (parcel == NULL)
            continue;
        if (reply->response != NULL)
            error_set(&error, LEAT_CORRUPT, "the broker's answer left the partition out");
        settle(producer, parcel, code, &error);
        if (parcel->state == PARCEL_SETTLED)
            parcel->header.base_offset = LEAT_NO_OFFSET;
    }
}

static struct parcel *split(struct producer *producer, struct parcel *whole)
{
    struct parcel *halves[2];
    struct outlet *outlet = whole->lane->outlet;
    parcel_split(whole, &producer->pool, &producer->packer, halves);
    size_t half_bytes = (parcel_size(halves[0]) + parcel_size(halves[1])) / 2;
    outlet->parcel_bytes = MIN(outlet->parcel_bytes, half_bytes);
    for (int i = 0; i < 2; i++) {
        halves[i]->lane = whole->lane;
        halves[i]->serial = whole->serial;
        halves[i]->opened_ms = whole->opened_ms;
        list_push(&whole->in_lane, &halves[i]->in_lane);
        list_push(&whole->in_unreported, &halves[i]->in_unreported);
    }
    list_remove(&whole->in_lane);
    list_remove(&whole->in_unreported);
    parcel_free(whole, &producer->pool);
    return halves[0];
}

/* The lane's next parcel, if there is a link that can take it now. That link is then lane->link. */
static struct parcel *sendable(struct producer *producer, struct lane *lane)
{
    leat_client *client = producer->client;
    const struct topic *topic = lane->outlet->topic;
    if (producer->transaction != NULL && !transaction_admits(producer->transaction, lane))
        return NULL;
    if (lane->incarnation != topic->incarnation ||
        (lane->in_flight == 0 && client->now_ms - lane->answered_ms > PROOF_LASTS_MS))
        lane->proven = false;
    lane->incarnation = topic->incarnation;

    struct leader leader = topic_leader(topic, lane->partition);
    if (leader.epoch != lane->leader_epoch)
        lane->backoff = (struct backoff){0};
    struct parcel *parcel = lane_next(lane);
    if (parcel == NULL || !client_due(client, lane->backoff.until_ms))
        return NULL;
    struct link *link = links_get_ready(&producer->links, leader.node);
    if (link == NULL || (lane->in_flight > 0 && link != lane->link))
        return NULL;
    lane->link = link;
    if (link->in_flight >= (size_t)client->options.max_in_flight)
        return NULL;
    return parcel->too_large ? split(producer, parcel) : parcel;
}

static bool is_due(struct producer *producer, const struct parcel *parcel)
{
    if (parcel != parcel->lane->open || parcel->serial < producer->flush_serial ||
        producer->starved || producer->part.leaving)
        return true;
    /* A sender's clock may be ahead of this turn's. */
    int64_t linger_ms = producer->client->options.linger_ms;
    if (linger_ms == 0 || client_due(producer->client, parcel->opened_ms + linger_ms))
        return true;
    producer->linger_end_ms = MIN(producer->linger_end_ms, parcel->opened_ms + linger_ms);
    return false;
}

static bool number(struct producer *producer, struct parcel *parcel)
{
    if (producer->client->options.no_idempotence ||
        lane_number(parcel->lane, parcel, producer->id, producer->epoch))
        return true;
    if (producer->transaction == NULL) {
        producer->wants_id = true;
        return false;
    }
    leat_error error;
    error_set(&error, LEAT_NETWORK, "a batch had to be split while others had no answer");
    producer_fail(parcel, &error);
    return false;
}

/* Fills `picked` for one request: a parcel that is due, and those that can go along with it. */
static struct link *pick(struct producer *producer)
{
    struct link *link = NULL;
    producer->picked.count = 0;
    producer->linger_end_ms = INT64_MAX;
    LIST_EACH (node, &producer->active) {
        struct parcel *parcel = sendable(producer, CONTAINER_OF(node, struct lane, in_active));
        if (parcel == NULL)
            continue;
        *VECTOR_PUSH(&producer->picked) = parcel;
        if (link != NULL || !is_due(producer, parcel) || !number(producer, parcel))
            continue;
        /* It has its number, so it must go now, before it can grow: the first always does. */
        link = parcel->lane->link;
        producer->picked.items[producer->picked.count - 1] = producer->picked.items[0];
        producer->picked.items[0] = parcel;
    }
    return link;
}

/* Keeps those of `picked` that go in the request, and moves their lanes to the back of the line. */
static void load(struct producer *producer, struct link *link, uint64_t tag)
{
    leat_client *client = producer->client;
    size_t count = 0;
    size_t size = 0;
    for (size_t i = 0; i < producer->picked.count; i++) {
        struct parcel *parcel = producer->picked.items[i];
        struct lane *lane = parcel->lane;
        if (lane->link != link ||
            (count > 0 && size + parcel->bytes.size > (size_t)client->options.max_request_bytes) ||
            !number(producer, parcel))
            continue;
        if (parcel == lane->open)
            lane->usual_capacity = pool_round_up(parcel_size(parcel));
        client->stats.batches_sent++;
        client->stats.batches_retried += parcel->was_sent;
        size += parcel->bytes.size;
        parcel->request = tag;
        lane->leader_epoch = topic_leader(lane->outlet->topic, lane->partition).epoch;
        lane_note_sent(lane, parcel);
        list_remove(&lane->in_active);
        list_push(&producer->active, &lane->in_active);
        producer->picked.items[count++] = parcel;
    }
    producer->picked.count = count;
}

static int compare_places(const void *a, const void *b)
{
    const struct lane *first = (*(struct parcel *const *)a)->lane;
    const struct lane *second = (*(struct parcel *const *)b)->lane;
    if (first->outlet != second->outlet)
        return first->outlet->serial < second->outlet->serial ? -1 : 1;
    return first->partition - second->partition;
}

static void ship(struct producer *producer, struct link *link, uint64_t tag)
{
    static const int16_t acks[] = {
        [LEAT_ACKS_ALL] = -1, [LEAT_ACKS_LEADER] = 1, [LEAT_ACKS_NONE] = 0};
    const leat_options *options = &producer->client->options;
    struct parcel **parcels = producer->picked.items;
    size_t count = producer->picked.count;
    qsort((void *)parcels, count, sizeof(struct parcel *), compare_places);

    struct produce_request_partition *partitions = mem_zalloc(count, sizeof *partitions);
    struct produce_request body = {.transactional_id = leat_str(options->transactional_id),
                                   .acks = acks[options->acks],
                                   .timeout_ms = (int32_t)options->request_timeout_ms,
                                   .topics.items = mem_zalloc(count, sizeof *body.topics.items)};
    int64_t oldest_ms = INT64_MAX;
    /* Q6. Without answers it would not learn soon that an id is out of date. */
    bool by_id = options->acks != LEAT_ACKS_NONE;
    for (size_t i = 0; i < count; i++) {
        const struct lane *lane = parcels[i]->lane;
        if (i == 0 || lane->outlet != parcels[i - 1]->lane->outlet)
            body.topics.items[body.topics.count++] =
                (struct produce_request_topic){.name = leat_str(lane->outlet->topic->name),
                                               .id = lane->outlet->topic->id,
                                               .partitions.items = &partitions[i]};
        by_id &= !uuid_is_zero(lane->outlet->topic->id);
        body.topics.items[body.topics.count - 1].partitions.count++;
        partitions[i].index = lane->partition;
        partitions[i].records = buffer_bytes(&parcels[i]->bytes);
        oldest_ms = MIN(oldest_ms, parcels[i]->opened_ms);
    }
    int16_t version = by_id ? PRODUCE_BY_ID_VERSION : PRODUCE_BY_NAME_VERSION;
    if (producer->transaction != NULL && producer->transaction->is_classic)
        version = PRODUCE_CLASSIC_VERSION;
    int64_t left_ms = oldest_ms + options->delivery_timeout_ms - producer->client->now_ms;
    link_send(link,
              &(struct request){.key = API_PRODUCE,
                                .max_version = version,
                                .body = &body,
                                .timeout_ms = MAX(1, MIN(left_ms, options->request_timeout_ms)),
                                .unanswered = options->acks == LEAT_ACKS_NONE,
                                .done = on_reply,
                                .context = producer,
                                .tag = tag});
    free(body.topics.items);
    free(partitions);
}

/* A former leader that still speaks will soon answer for what it has, and is waited for. */
static void abandon_if_deposed(struct producer *producer, struct link *link)
{
    if (link->state != LINK_UP || !link_is_silent(link))
        return;
    LIST_EACH (node, &producer->active) {
        const struct lane *lane = CONTAINER_OF(node, struct lane, in_active);
        int32_t leader = topic_leader(lane->outlet->topic, lane->partition).node;
        if (lane->link == link && lane->in_flight > 0 && leader >= 0 && leader != link->node) {
            link_break(link, "it fell silent, and another broker leads in its place");
            return;
        }
    }
}

void sender_step(struct producer *producer)
{
    leat_client *client = producer->client;
    for (size_t i = 0; i < producer->links.all.count; i++)
        abandon_if_deposed(producer, producer->links.all.items[i]);
    for (struct link *link; (link = pick(producer)) != NULL;) {
        uint64_t tag = client_new_id(client);
        load(producer, link, tag);
        if (producer->transaction != NULL)
            producer->transaction->started = true;
        /* Parcels in flight are the loop's alone, so senders can go on meanwhile. */
        client_unlock(client);
        for (size_t i = 0; i < producer->picked.count; i++)
            parcel_seal(producer->picked.items[i], &producer->packer);
        client_lock(client);
        ship(producer, link, tag);
    }
}
