/* Keeps one Fetch in flight to each broker while there is room to prefetch. Every fetch covers all
 * the broker's partitions: one that left out the busy ones would be parked on the quiet ones. */
#include "client/consumer/consumer.h"

#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define FETCH_VERSION 16
#define LAST_VERSION_WITH_NAMES 12
#define MOST_FETCH_BYTES ((int64_t)64 << 20)
/* A fetch that takes longer than this, of partitions that were at their ends, is taken as parked.
 */
#define PARKED_AFTER_MS 10
#define FOLLOWER_PATIENCE_MS 50

/* A response's memory is taken from the link only if it turns out to hold records. */
struct arrival {
    leat_consumer *consumer;
    const struct reply *reply;
    struct frame *frame;
    ptrdiff_t shift;
};

static leat_bytes relocate(const struct arrival *arrival, leat_bytes bytes)
{
    uintptr_t moved = (uintptr_t)bytes.data + (uintptr_t)arrival->shift;
    return bytes_of((const void *)moved, bytes.size); /* NOLINT(performance-no-int-to-ptr) */
}

static void add_chunk(struct arrival *arrival, struct feed *feed, leat_bytes batches,
                      struct aborted_transaction_array aborted)
{
    leat_consumer *consumer = arrival->consumer;
    if (arrival->frame == NULL) {
        arrival->frame = NEW(struct frame);
        arrival->frame->memory = link_keep_reply(arrival->reply->link, &arrival->shift);
        arrival->frame->size =
            arrival->reply->body.size + sizeof(struct frame) + sizeof(struct chunk);
        consumer->prefetched_bytes += arrival->frame->size;
        batches = relocate(arrival, batches);
    }
    struct chunk *chunk = NEW(struct chunk);
    chunk->frame = arrival->frame;
    chunk->batches = batches;
    if (!consumer->options.read_uncommitted)
        chunk->aborted = aborted_find(batches, aborted);
    chunk->frame->chunks++;
    list_push(&feed->chunks, &chunk->node);
    consumer_wake(consumer);
}

/* Only the headers are read here. A batch that the broker cut off is left for the next fetch. */
static void absorb_batches(struct arrival *arrival, struct feed *feed,
                           const struct fetch_response_partition *said)
{
    leat_bytes records = relocate(arrival, said->records);
    leat_error error;
    leat_status status = LEAT_OK;
    int64_t asked_for = feed->fetch_offset;
    size_t whole = 0;
    while (whole < records.size) {
        struct batch_header header;
        status = batch_read_header(bytes_of(records.data + whole, records.size - whole), &header,
                                   &error);
        if (status != LEAT_OK || header.size > records.size - whole)
            break;
        whole += header.size;
        feed->fetch_offset = MAX(feed->fetch_offset, batch_next_offset(&header));
        feed->fetch_epoch = header.leader_epoch;
    }
    if (feed->fetch_offset > asked_for) {
        feed->served = arrival->reply->tag;
        add_chunk(arrival, feed, bytes_of(records.data, whole), said->aborted);
    } else if (status != LEAT_OK && status != LEAT_END) {
        feed_note_error(arrival->consumer, feed, &error);
        return;
    } else if (records.size > 0) {
        client_back_off(arrival->consumer->client, &feed->backoff);
        return;
    }
    feed->backoff = (struct backoff){0};
}

/* What was fetched before the offset went is read first; the next fetch will find it gone again. */
static void note_gone(leat_consumer *consumer, struct feed *feed, const char *reason,
                      int64_t resume_at)
{
    if (feed_is_drained(consumer, feed))
        feed_note_gone(consumer, feed, reason, resume_at);
    else
        client_back_off(consumer->client, &feed->backoff);
}

/* Only the leader is believed about what the log lacks. A follower hears of the watermark a little
 * after it, and is given a moment for that. */
static bool sends_back_to_leader(const struct feed *feed,
                                 const struct fetch_response_partition *said)
{
    if (said->error == KAFKA_OFFSET_NOT_AVAILABLE)
        return feed->backoff.delay_ms >= FOLLOWER_PATIENCE_MS;
    return said->error != KAFKA_NONE ||
           (said->divergence.end_offset >= 0 && said->divergence.end_offset < feed->fetch_offset);
}

static void absorb_partition(struct arrival *arrival, struct feed *feed,
                             const struct fetch_response_partition *said)
{
    leat_consumer *consumer = arrival->consumer;
    int32_t sender = arrival->reply->link->node;
    if (sender != feed_leader(feed).node && sends_back_to_leader(feed, said)) {
        if (sender == feed->follower) /* Or else it has only just been deposed. */
            feed_shun_followers(consumer, feed);
    } else if (said->error == KAFKA_OFFSET_OUT_OF_RANGE) {
        note_gone(consumer, feed,
                  "is not in the log: it was deleted, as retention does, or lies past the end",
                  LEAT_NO_OFFSET);
    } else if (said->error != KAFKA_NONE) {
        leat_error error;
        kafka_error_set(&error, said->error, "fetch");
        /* Whatever else may pass by itself, damage on the broker's disk will not. */
        error.retriable = error.retriable && said->error != KAFKA_CORRUPT_MESSAGE;
        metadata_note_refusal(&consumer->client->metadata, feed->topic, feed->partition,
                              said->error, said->leader);
        feed_note_error(consumer, feed, &error);
    } else if (said->divergence.end_offset >= feed->fetch_offset) {
        feed->fetch_epoch = -1;
    } else if (said->divergence.end_offset >= 0) {
        note_gone(consumer, feed,
                  "was cut from the log when a replica that lacked it became leader",
                  said->divergence.end_offset);
    } else if (said->preferred_replica >= 0 && said->preferred_replica != sender &&
               said->records.size == 0) {
        feed_follow(consumer, feed, said->preferred_replica);
    } else {
        bool is_stable = !consumer->options.read_uncommitted && said->last_stable >= 0;
        int64_t latest = is_stable ? said->last_stable : said->high_watermark;
        bool is_news = !feed->latest_is_fresh || feed->latest != latest;
        feed->earliest = MAX(said->log_start, LEAT_NO_OFFSET);
        feed->latest = MAX(latest, LEAT_NO_OFFSET);
        feed->latest_is_fresh = true;
        feed->has_undecided = latest < said->high_watermark;
        feed->confirmed_ms = consumer->client->now_ms;
        absorb_batches(arrival, feed, said);
        consumer->client->changed |= is_news;
    }
}

static void on_reply(void *context, const struct reply *reply)
{
    leat_consumer *consumer = context;
    struct metadata *metadata = &consumer->client->metadata;
    const struct fetch_response *response = reply->response;
    struct arrival arrival = {.consumer = consumer, .reply = reply};
    for (size_t i = 0; response != NULL && i < response->endpoints.count; i++) {
        const struct node_endpoint *node = &response->endpoints.items[i];
        metadata_learn_node(metadata, node->id, node->host, node->port);
    }
    for (size_t i = 0; response != NULL && i < response->topics.count; i++) {
        const struct fetch_response_topic *said = &response->topics.items[i];
        struct topic *topic =
            metadata_find_topic(metadata, relocate(&arrival, said->name), said->id);
        for (size_t j = 0; j < said->partitions.count; j++) {
            const struct fetch_response_partition *partition = &said->partitions.items[j];
            struct feed *feed = feed_answered(consumer, topic, partition->index, reply->tag);
            if (feed != NULL)
                absorb_partition(&arrival, feed, partition);
        }
    }
    if (!roll_end(rolls_get(&consumer->rolls, reply->link->node), response)) {
        feeds_release(consumer, reply);
        return;
    }
    FEED_EACH (feed, consumer) {
        if (feed->request != reply->tag)
            continue;
        feed->request = 0;
        if (response != NULL && response->error == KAFKA_NONE)
            feed->confirmed_ms = consumer->client->now_ms;
    }
}

/* A broker fills partitions in the order asked, so those that have waited longest go first. */
static int compare_waits(const void *a, const void *b)
{
    const struct feed *first = *(struct feed *const *)a;
    const struct feed *second = *(struct feed *const *)b;
    if (first->served != second->served)
        return first->served < second->served ? -1 : 1;
    if (first->topic != second->topic)
        return strcmp(first->topic->name, second->topic->name);
    return first->partition - second->partition;
}

/* A fetch is not parked past the moment when a partition that it leaves out is due another try. */
static int32_t longest_wait_ms(leat_consumer *consumer, const struct link *link)
{
    int64_t wait_ms = consumer->options.fetch_wait_ms;
    FEED_EACH (feed, consumer) {
        int64_t left_ms = feed->backoff.until_ms - consumer->client->now_ms;
        if (left_ms > 0 && feed_source(feed) == link->node)
            wait_ms = MIN(wait_ms, left_ms);
    }
    return (int32_t)wait_ms;
}

static struct fetch_request_partition question_for(const leat_consumer *consumer,
                                                   const struct feed *feed)
{
    int32_t epoch = feed_leader(feed).epoch;
    return (struct fetch_request_partition){
        .index = feed->partition,
        .leader_epoch = epoch,
        .offset = feed->fetch_offset,
        .last_fetched_epoch = feed->fetch_epoch > epoch ? -1 : MAX(feed->fetch_epoch, -1),
        .log_start = -1,
        .max_bytes = (int32_t)consumer->options.partition_fetch_bytes};
}

static void list_partitions(leat_consumer *consumer, struct roll *roll, struct arena *arena,
                            struct fetch_request *body)
{
    size_t count = consumer->picked.count;
    struct fetch_request_partition *next = ARENA_NEW(arena, struct fetch_request_partition, count);
    body->topics.items = ARENA_NEW(arena, struct fetch_request_topic, count);
    const struct topic *last = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct feed *feed = consumer->picked.items[i];
        *next = question_for(consumer, feed);
        if (!roll_must_name(roll, feed, next))
            continue;
        if (feed->topic != last)
            body->topics.items[body->topics.count++] = (struct fetch_request_topic){
                leat_str(feed->topic->name), feed->topic->id, {next, 0}};
        body->topics.items[body->topics.count - 1].partitions.count++;
        last = feed->topic;
        next++;
    }
}

static void fetch(leat_consumer *consumer, struct link *link)
{
    const leat_subscription *options = &consumer->options;
    struct feed **feeds = consumer->picked.items;
    size_t count = consumer->picked.count;
    qsort((void *)feeds, count, sizeof(struct feed *), compare_waits);

    struct fetch_request body = {
        .replica_id = -1,
        .max_wait_ms = longest_wait_ms(consumer, link),
        .min_bytes = (int32_t)options->fetch_min_bytes,
        .max_bytes = (int32_t)MIN(options->prefetch_bytes / 2, MOST_FETCH_BYTES),
        .isolation = options->read_uncommitted ? READ_UNCOMMITTED : READ_COMMITTED,
        .rack = leat_str(options->rack)};
    struct request request = {.key = API_FETCH,
                              .max_version = FETCH_VERSION,
                              .body = &body,
                              .timeout_ms = consumer->client->options.request_timeout_ms +
                                            options->fetch_wait_ms,
                              .done = on_reply,
                              .context = consumer,
                              .tag = client_new_id(consumer->client)};
    for (size_t i = 0; i < count; i++) {
        struct feed *feed = feeds[i];
        feed->request = request.tag;
        if (uuid_is_zero(feed->topic->id))
            request.max_version = LAST_VERSION_WITH_NAMES;
        /* The first answer says where the end is, which is worth having at once. */
        if (!feed->latest_is_fresh)
            body.max_wait_ms = 0;
        /* A leader that is told the rack sends advice in place of records. */
        if (feed->follower < 0 && consumer->client->now_ms < feed->review_at_ms)
            body.rack = leat_str("");
    }
    request.parks_ms = body.max_wait_ms;

    struct arena arena = {0};
    struct roll *roll = rolls_get(&consumer->rolls, link->node);
    roll_begin(roll, feeds, count, request.max_version == FETCH_VERSION, &arena, &body);
    list_partitions(consumer, roll, &arena, &body);
    link_send(link, &request);
    arena_free(&arena);
}

static bool wants_fetch(leat_consumer *consumer, struct feed *feed)
{
    (void)consumer;
    return feed->state == FEED_READY && !feed->paused &&
           feed->incarnation == feed->topic->incarnation;
}

/* After a seek, a resume or a new assignment, a fetch that is parked would hold the partition up
 * for the rest of its wait. Dialling again takes far less. */
static void withdraw_if_parked(leat_consumer *consumer, struct link *link)
{
    leat_client *client = consumer->client;
    bool keeps_one_waiting = false;
    if (link->state != LINK_UP || link->in_flight == 0)
        return;
    FEED_EACH (feed, consumer) {
        if (feed_source(feed) != link->node)
            continue;
        if (feed->request != 0 && feed->state == FEED_READY &&
            (!feed->latest_is_fresh || feed->fetch_offset < feed->latest))
            return;
        keeps_one_waiting |=
            feed->request == 0 && wants_fetch(consumer, feed) && feed->backoff.delay_ms == 0;
    }
    if (keeps_one_waiting && client_due(client, link->sent_at_ms + PARKED_AFTER_MS))
        link_hang_up(link);
}

static bool has_room(const leat_consumer *consumer)
{
    return consumer->prefetched_bytes < (size_t)consumer->options.prefetch_bytes;
}

void fetcher_step(leat_consumer *consumer)
{
    FEED_EACH (feed, consumer) {
        if (feed->state == FEED_READY && feed->incarnation != feed->topic->incarnation &&
            feed->topic->partition_count > 0 && feed_is_drained(consumer, feed))
            feed_note_gone(consumer, feed, "is gone: the topic was deleted and created again",
                           LEAT_NO_OFFSET);
        /* What is paused must not keep the others from fetching. */
        if (!has_room(consumer) && feed->paused && !list_is_empty(&feed->chunks) &&
            consumer->cursor.feed != feed)
            feed_rewind(consumer, feed);
    }
    if (!has_room(consumer))
        return;
    for (struct link *link;
         (link = feeds_pick(consumer, &consumer->fetch_links, wants_fetch)) != NULL;)
        fetch(consumer, link);
    for (size_t i = 0; i < consumer->fetch_links.all.count; i++)
        withdraw_if_parked(consumer, consumer->fetch_links.all.items[i]);
}
