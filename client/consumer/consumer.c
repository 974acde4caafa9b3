/* A consumer's life, and its turn. */
#include "client/consumer/consumer.h"

#include "client/core/options.h"
#include "client/core/topic_name.h"
#include "common/base/error.h"

#include <stdlib.h>

void consumer_wake(leat_consumer *consumer)
{
    if (consumer->idle)
        consumer->member.seen_at_ms = consumer->client->now_ms;
    consumer->idle = false;
    consumer->client->changed = true;
}

void consumer_report(leat_consumer *consumer, const leat_error *error)
{
    if (consumer->error.status == LEAT_OK)
        consumer->error = *error;
    atomic_store(&consumer->attention, true);
    consumer_wake(consumer);
}

static void leave_loop(leat_consumer *consumer)
{
    commits_abandon(consumer);
    leadership_end(consumer);
    topics_unwatch(consumer);
    coordinator_destroy(consumer);
    links_free(&consumer->fetch_links);
    links_free(&consumer->lookup_links);
    consumer->client->stats.records_received += counter_get(&consumer->received);
}

static bool is_finished(leat_consumer *consumer)
{
    if (!consumer->part.leaving)
        return false;
    if (client_due(consumer->client, consumer->part.close_by_ms))
        return true;
    return consumer->commit_count == 0 && (!consumer->is_member || member_has_left(consumer));
}

static bool step(struct part *part)
{
    leat_consumer *consumer = CONTAINER_OF(part, leat_consumer, part);
    frames_recycle(consumer);
    if (is_finished(consumer)) {
        leave_loop(consumer);
        return false;
    }
    if (!consumer->closing)
        topics_step(consumer);
    if (consumer->options.group != NULL)
        commits_step(consumer);
    if (consumer->is_member)
        member_step(consumer);
    if (!consumer->closing && !consumer->lost) {
        placer_step(consumer);
        fetcher_step(consumer);
    }
    sources_watch(consumer, &consumer->fetch_links);
    sources_watch(consumer, &consumer->lookup_links);
    coordinator_watch(consumer);
    return true;
}

static void leave(struct part *part)
{
    leat_consumer *consumer = CONTAINER_OF(part, leat_consumer, part);
    ASSERT(!consumer->in_callback);
    client_lock(consumer->client);
    consumer->closing = true;
    assignment_propose(consumer, (leat_offsets){0}, false);
    assignment_apply(consumer);
    commit_finished(consumer);
    feeds_remove(consumer, (leat_offsets){0}, false);
    if (consumer->cursor.chunk != NULL)
        chunk_free(consumer, consumer->cursor.chunk);
    client_unlock(consumer->client);
}

static void add_stats(struct part *part, leat_stats *stats)
{
    const leat_consumer *consumer = CONTAINER_OF(part, leat_consumer, part);
    stats->records_received += counter_get(&consumer->received);
    stats->prefetched_bytes += consumer->prefetched_bytes;
    FEED_EACH (feed, consumer)
        stats->lag_records += (uint64_t)MAX(feed_lag(feed), 0);
}

static void free_consumer(struct part *part)
{
    leat_consumer *consumer = CONTAINER_OF(part, leat_consumer, part);
    free((char *)consumer->options.group);
    free((char *)consumer->options.instance_id);
    free((char *)consumer->options.rack);
    free(consumer->topic_list);
    free((void *)consumer->named.items);
    free((void *)consumer->topics.items);
    free((void *)consumer->feeds.items);
    free((void *)consumer->picked.items);
    rolls_free(&consumer->rolls);
    free(consumer->target.items);
    bytes_free(consumer->member.id);
    buffer_free(&consumer->cursor.unpacked);
    compressor_free(&consumer->cursor.compressor);
    arena_free(&consumer->cursor.headers);
    free(consumer);
}

static const char *copy_text(const char *text)
{
    return text == NULL ? NULL : mem_strdup(text);
}

leat_status leat_subscribe(leat_client *client, const char *topics,
                           const leat_subscription *subscription, leat_consumer **result,
                           leat_error *err)
{
    static const struct part_ops ops = {step, leave, add_stats, free_consumer};
    leat_subscription options;
    *result = NULL;
    LEAT_TRY(subscription_settle(subscription, &options, err));
    if (topics != NULL)
        LEAT_TRY(topic_check_list(topics, err));

    leat_consumer *consumer = NEW(leat_consumer);
    consumer->client = client;
    consumer->options = options;
    consumer->options.group = copy_text(options.group);
    consumer->options.instance_id = copy_text(options.instance_id);
    consumer->options.rack = copy_text(options.rack);
    consumer->is_member = topics != NULL && options.group != NULL;
    consumer->member = (struct member){
        .generation = -1, .wants_join = true, .seen_at_ms = client_read_clock_ms(client)};
    list_init(&consumer->commits);
    list_init(&consumer->spent_frames);
    links_init(&consumer->fetch_links, client);
    links_init(&consumer->lookup_links, client);
    coordinator_init(consumer);

    client_lock(client);
    if (client->closing) { /* From a last report. Nobody would close it, so closing would hang. */
        client_unlock(client);
        free_consumer(&consumer->part);
        return error_set(err, LEAT_STOPPED, "the client is closing");
    }
    if (topics != NULL)
        topics_watch(consumer, topics);
    client_add_part(client, &consumer->part, &ops);
    client_unlock(client);
    *result = consumer;
    return LEAT_OK;
}

void leat_consumer_close(leat_consumer *consumer)
{
    if (consumer != NULL)
        client_close_part(consumer->client, &consumer->part);
}
