/* Finds where each feed starts: at the group's commit, or by a look-up at the partition's leader.
 */
#include "client/consumer/consumer.h"

#include "client/core/call.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define NEWER_LEADER_WAIT_MS 1000

static struct topic *topic_named(leat_consumer *consumer, leat_bytes name)
{
    return metadata_find_topic(&consumer->client->metadata, name, (struct uuid){{0}});
}

/* The first fetch then learns whether the log has been cut below the commit since it was made. A
 * leader from before that epoch would misjudge it, so newer metadata is waited for, if it comes. */
static void resume_epoch(leat_consumer *consumer, struct feed *feed, int32_t epoch)
{
    atomic_store(&feed->read_epoch, epoch);
    feed->fetch_epoch = epoch;
    feed->leader_epoch = feed_leader(feed).epoch;
    if (epoch <= feed->leader_epoch)
        return;
    feed->backoff.until_ms = consumer->client->now_ms + NEWER_LEADER_WAIT_MS;
    metadata_raise_alarm(&consumer->client->metadata);
}

static void absorb_committed(leat_consumer *consumer, struct feed *feed,
                             const struct offset_fetch_response_partition *said)
{
    if (said->error != KAFKA_NONE) {
        leat_error error;
        kafka_error_set(&error, said->error, "get the committed offset");
        feed_note_error(consumer, feed, &error);
    } else if (said->offset < 0 && feed->origin >= 0) {
        feed_note_found(consumer, feed, feed->origin);
    } else if (said->offset < 0) {
        feed_look_up(consumer, feed, consumer->options.from);
    } else {
        feed->committed = feed->submitted = said->offset;
        feed_note_found(consumer, feed, said->offset);
        resume_epoch(consumer, feed, MAX(said->leader_epoch, -1));
    }
}

static void on_committed(void *context, const struct reply *reply)
{
    leat_consumer *consumer = context;
    const struct offset_fetch_response *response = reply->response;
    struct reply outcome = *reply;
    leat_error error;
    consumer->asking_committed = false;
    if (coordinator_judge(consumer, reply, response == NULL ? 0 : response->error,
                          "get the committed offsets", &error) != LEAT_OK)
        outcome.failure = &error;
    for (size_t i = 0; response != NULL && outcome.failure == NULL && i < response->topics.count;
         i++) {
        const struct offset_fetch_response_topic *said = &response->topics.items[i];
        const struct topic *topic = topic_named(consumer, said->name);
        for (size_t j = 0; j < said->partitions.count; j++) {
            const struct offset_fetch_response_partition *partition = &said->partitions.items[j];
            struct feed *feed = feed_answered(consumer, topic, partition->index, reply->tag);
            if (feed != NULL)
                absorb_committed(consumer, feed, partition);
        }
    }
    feeds_release(consumer, &outcome);
}

static void ask_for_committed(leat_consumer *consumer)
{
    leat_client *client = consumer->client;
    consumer->picked.count = 0;
    FEED_EACH (feed, consumer)
        if (feed->state == FEED_NEEDS_COMMITTED && client_due(client, feed->backoff.until_ms))
            *VECTOR_PUSH(&consumer->picked) = feed;
    size_t count = consumer->picked.count;
    if (count == 0 || !coordinator_ready(consumer, &consumer->coordinator.quick))
        return;

    uint64_t tag = client_new_id(client);
    int32_t *partitions = mem_zalloc(count, sizeof *partitions);
    struct offset_fetch_request body = {.group = leat_str(consumer->options.group),
                                        .topics.items =
                                            mem_zalloc(count, sizeof *body.topics.items),
                                        .require_stable = true};
    for (size_t i = 0; i < count; i++) {
        struct feed *feed = consumer->picked.items[i];
        if (i == 0 || feed->topic != consumer->picked.items[i - 1]->topic)
            body.topics.items[body.topics.count++] = (struct offset_fetch_request_topic){
                .name = leat_str(feed->topic->name), .partitions.items = &partitions[i]};
        body.topics.items[body.topics.count - 1].partitions.count++;
        partitions[i] = feed->partition;
        feed->link = NULL;
        feed->request = tag;
    }
    consumer->asking_committed = true;
    link_send(&consumer->coordinator.quick, &(struct request){.key = API_OFFSET_FETCH,
                                                              .max_version = OFFSET_FETCH_VERSION,
                                                              .body = &body,
                                                              .done = on_committed,
                                                              .context = consumer,
                                                              .tag = tag});
    free(body.topics.items);
    free(partitions);
}

static void absorb_offset(leat_consumer *consumer, struct feed *feed,
                          const struct list_offsets_response_partition *said)
{
    if (said->error != KAFKA_NONE) {
        leat_error error;
        kafka_error_set(&error, said->error, "look up an offset");
        metadata_note_refusal(&consumer->client->metadata, feed->topic, feed->partition,
                              said->error, (struct leader_hint){-1, -1});
        feed_note_error(consumer, feed, &error);
        return;
    }
    lookup_answer(&feed->lookup, said->offset, said->time_ms);
    if (feed->lookup.done)
        feed_note_found(consumer, feed, feed->lookup.offset);
}

static void on_offsets(void *context, const struct reply *reply)
{
    leat_consumer *consumer = context;
    const struct list_offsets_response *response = reply->response;
    for (size_t i = 0; response != NULL && i < response->topics.count; i++) {
        const struct list_offsets_response_topic *said = &response->topics.items[i];
        const struct topic *topic = topic_named(consumer, said->name);
        for (size_t j = 0; j < said->partitions.count; j++) {
            const struct list_offsets_response_partition *partition = &said->partitions.items[j];
            struct feed *feed = feed_answered(consumer, topic, partition->index, reply->tag);
            if (feed != NULL)
                absorb_offset(consumer, feed, partition);
        }
    }
    feeds_release(consumer, reply);
}

static void ask_for_offsets(leat_consumer *consumer, struct link *link, enum isolation isolation)
{
    size_t count = consumer->picked.count;
    uint64_t tag = client_new_id(consumer->client);
    struct list_offsets_request_partition *partitions = mem_zalloc(count, sizeof *partitions);
    struct list_offsets_request body = {.replica_id = -1,
                                        .isolation = (int8_t)isolation,
                                        .topics.items =
                                            mem_zalloc(count, sizeof *body.topics.items)};
    for (size_t i = 0; i < count; i++) {
        struct feed *feed = consumer->picked.items[i];
        if (i == 0 || feed->topic != consumer->picked.items[i - 1]->topic)
            body.topics.items[body.topics.count++] = (struct list_offsets_request_topic){
                .name = leat_str(feed->topic->name), .partitions.items = &partitions[i]};
        body.topics.items[body.topics.count - 1].partitions.count++;
        partitions[i] = (struct list_offsets_request_partition){
            feed->partition, feed_leader(feed).epoch, lookup_question(&feed->lookup)};
        feed->request = tag;
    }
    link_send(link, &(struct request){.key = API_LIST_OFFSETS,
                                      .max_version = LIST_OFFSETS_VERSION,
                                      .body = &body,
                                      .done = on_offsets,
                                      .context = consumer,
                                      .tag = tag});
    free(body.topics.items);
    free(partitions);
}

static bool wants_stable_lookup(leat_consumer *consumer, struct feed *feed)
{
    return feed->state == FEED_NEEDS_LOOKUP &&
           lookup_isolation(feed->lookup.where, !consumer->options.read_uncommitted) ==
               READ_COMMITTED;
}

static bool wants_other_lookup(leat_consumer *consumer, struct feed *feed)
{
    return feed->state == FEED_NEEDS_LOOKUP && !wants_stable_lookup(consumer, feed);
}

/* A partition that the application named, and that is not there, is waited for; but it is told. */
static void check_existence(leat_consumer *consumer, struct feed *feed)
{
    const struct topic *topic = feed->topic;
    if (feed->ticket == 0 || !metadata_answered(&consumer->client->metadata, feed->ticket))
        return;
    feed->ticket = 0;
    if (consumer->topic_list != NULL || feed->partition < topic->partition_count)
        return;
    leat_error error;
    if (topic->error == KAFKA_NONE)
        error_set(&error, LEAT_NOT_FOUND, "no such partition; the topic has %d",
                  (int)topic->partition_count);
    else
        error_from_broker(&error, topic->error, bytes_of(NULL, 0));
    error.retriable = error.retriable && error.status != LEAT_NOT_FOUND;
    feed_note_error(consumer, feed, &error);
}

void placer_step(leat_consumer *consumer)
{
    FEED_EACH (feed, consumer)
        check_existence(consumer, feed);
    /* After this consumer's own commits, which may be about a partition that it has taken back. */
    if (consumer->options.group != NULL && !consumer->asking_committed &&
        !commits_pending_before(consumer, consumer->member.commit_barrier))
        ask_for_committed(consumer);
    for (struct link *link;
         (link = feeds_pick(consumer, &consumer->lookup_links, wants_stable_lookup)) != NULL;)
        ask_for_offsets(consumer, link, READ_COMMITTED);
    for (struct link *link;
         (link = feeds_pick(consumer, &consumer->lookup_links, wants_other_lookup)) != NULL;)
        ask_for_offsets(consumer, link, READ_UNCOMMITTED);
}
