/* Which partitions a consumer has: the topics that it follows, and the change from one assignment
 * to the next. */
#include "client/consumer/consumer.h"

#include "client/core/topic_name.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

void topics_watch(leat_consumer *consumer, const char *list)
{
    struct metadata *metadata = &consumer->client->metadata;
    consumer->topic_list = mem_strdup(list);
    leat_bytes rest = leat_str(list);
    for (leat_bytes item; name_list_next(&rest, &item);) {
        if (topic_is_pattern(item)) {
            consumer->has_patterns = true;
            continue;
        }
        struct topic *topic = metadata_get_topic(metadata, item);
        topic->watchers++;
        *VECTOR_PUSH(&consumer->named) = topic;
    }
    metadata->pattern_watchers += consumer->has_patterns;
    consumer->topics_ticket = metadata_ask_now(metadata);
}

void topics_unwatch(leat_consumer *consumer)
{
    for (size_t i = 0; i < consumer->named.count; i++)
        consumer->named.items[i]->watchers--;
    consumer->client->metadata.pattern_watchers -= consumer->has_patterns;
}

static bool is_followed(const leat_consumer *consumer, const struct topic *topic)
{
    leat_bytes rest = leat_str(consumer->topic_list);
    for (leat_bytes item; name_list_next(&rest, &item);)
        if (topic_matches(item, leat_str(topic->name)) &&
            (topic->partition_count > 0 || !topic_is_pattern(item)))
            return true;
    return false;
}

static int compare_topics(const void *a, const void *b)
{
    return strcmp((*(struct topic *const *)a)->name, (*(struct topic *const *)b)->name);
}

/* Returns whether they have changed. */
static bool find_topics(leat_consumer *consumer)
{
    const struct table *all = &consumer->client->metadata.topics;
    struct topic **found = (struct topic **)mem_zalloc(all->count + 1, sizeof(struct topic *));
    size_t count = 0;
    TABLE_EACH (struct topic, topic, all)
        if (is_followed(consumer, topic))
            found[count++] = topic;
    qsort((void *)found, count, sizeof(struct topic *), compare_topics);
    bool changed = count != consumer->topics.count;
    for (size_t i = 0; i < count && !changed; i++)
        changed = found[i] != consumer->topics.items[i];
    free((void *)consumer->topics.items);
    consumer->topics.items = found;
    consumer->topics.count = consumer->topics.capacity = count;
    return changed;
}

static void chase_missing_topic(leat_consumer *consumer, struct topic *topic)
{
    struct metadata *metadata = &consumer->client->metadata;
    if (topic->error != KAFKA_NONE && !kafka_error_is_retriable(topic->error)) {
        leat_error error;
        kafka_error_set(&error, topic->error, "read %s", topic->name);
        consumer_report(consumer, &error);
        return;
    }
    if (consumer->options.auto_create)
        metadata_ask_to_create(metadata, topic);
    else if (!consumer->knows_topics)
        LOG_WARNING(&consumer->client->logger, "topic %s does not exist; waiting for it",
                    topic->name);
    metadata_ask(metadata);
}

static void propose_everything(leat_consumer *consumer)
{
    VECTOR(leat_offset) all = {0};
    for (size_t i = 0; i < consumer->topics.count; i++) {
        const struct topic *topic = consumer->topics.items[i];
        for (int32_t partition = 0; partition < topic->partition_count; partition++)
            *VECTOR_PUSH(&all) = offset_of(topic->name, partition, LEAT_NO_OFFSET);
    }
    bool changed = all.count != consumer->target.count || !consumer->knows_topics;
    for (size_t i = 0; i < all.count && !changed; i++)
        changed = offsets_compare(&all.items[i], &consumer->target.items[i]) != 0;
    if (changed)
        assignment_propose(consumer, (leat_offsets){all.count, all.items}, true);
    free(all.items);
}

void topics_step(leat_consumer *consumer)
{
    const struct metadata *metadata = &consumer->client->metadata;
    if (consumer->topic_list == NULL || !metadata_answered(metadata, consumer->topics_ticket))
        return;
    consumer->topics_ticket = metadata->answered + 1;
    for (size_t i = 0; i < consumer->named.count; i++)
        if (consumer->named.items[i]->partition_count == 0)
            chase_missing_topic(consumer, consumer->named.items[i]);
    bool changed = find_topics(consumer);
    if (consumer->is_member)
        consumer->member.wants_join |= changed;
    else
        propose_everything(consumer);
    consumer->knows_topics = true;
}

void assignment_propose(leat_consumer *consumer, leat_offsets target, bool announced)
{
    free(consumer->target.items);
    consumer->target =
        (leat_offsets){target.count, mem_zalloc(target.count + 1, sizeof(leat_offset))};
    for (size_t i = 0; i < target.count; i++) {
        consumer->target.items[i] = target.items[i];
        consumer->target.items[i].topic =
            metadata_get_topic(&consumer->client->metadata, leat_str(target.items[i].topic))->name;
    }
    consumer->target_serial++;
    consumer->target_pending = true;
    consumer->target_announced = announced;
    atomic_store(&consumer->attention, true);
    consumer_wake(consumer);
}

static void call_back(leat_consumer *consumer, leat_rebalance change, leat_offsets partitions)
{
    const leat_subscription *options = &consumer->options;
    if (options->on_rebalance == NULL)
        return;
    consumer->in_callback = true;
    client_unlock(consumer->client);
    options->on_rebalance(options->context, consumer, change, partitions.items, partitions.count);
    client_lock(consumer->client);
    consumer->in_callback = false;
}

/* Gives up the feeds that are not in `kept`. */
static void give_up(leat_consumer *consumer, leat_rebalance change, leat_offsets kept)
{
    leat_offsets going = {0, mem_zalloc(consumer->feeds.count + 1, sizeof(leat_offset))};
    FEED_EACH (feed, consumer)
        if (feed->announced &&
            offsets_search(kept, leat_str(feed->topic->name), feed->partition) == NULL)
            going.items[going.count++] = feed_place(feed, LEAT_NO_OFFSET);
    if (going.count > 0) {
        call_back(consumer, change, going);
        commit_finished(consumer);
        feeds_remove(consumer, going, true);
    }
    free(going.items);
}

static void take_on(leat_consumer *consumer)
{
    feeds_add(consumer, consumer->target);
    leat_offsets coming = {0, mem_zalloc(consumer->feeds.count + 1, sizeof(leat_offset))};
    FEED_EACH (feed, consumer) {
        if (!feed->announced)
            coming.items[coming.count++] = feed_place(feed, LEAT_NO_OFFSET);
        feed->announced = true;
    }
    if (consumer->target_announced)
        call_back(consumer, LEAT_ASSIGNED, coming);
    free(coming.items);
}

/* The loop may propose again, or find the partitions lost, during any callback. */
void assignment_apply(leat_consumer *consumer)
{
    if (!consumer->lost && !consumer->target_pending)
        return;
    while (consumer->lost || consumer->target_pending) {
        uint64_t serial = consumer->target_serial;
        if (consumer->lost) {
            give_up(consumer, LEAT_LOST, (leat_offsets){0});
            consumer->lost = false;
            continue;
        }
        give_up(consumer, LEAT_REVOKED, consumer->target);
        if (serial == consumer->target_serial)
            take_on(consumer);
        if (serial == consumer->target_serial)
            consumer->target_pending = false;
    }
    consumer->member.commit_barrier = client_new_id(consumer->client);
    client_kick(consumer->client);
}

leat_status leat_assign(leat_consumer *consumer, const leat_offset *partitions, size_t count,
                        leat_error *err)
{
    if (consumer->topic_list != NULL)
        return error_set(err, LEAT_INVALID,
                         "leat_assign() is for a consumer that was subscribed with NULL topics");
    struct arena arena = {0};
    leat_offsets wanted;
    leat_status status = offsets_take_in(&arena, partitions, count, LEAT_NO_OFFSET, &wanted, err);
    if (status == LEAT_OK) {
        client_lock(consumer->client);
        commit_finished(consumer);
        consumer->member.commit_barrier = client_new_id(consumer->client);
        feeds_remove(consumer, wanted, false);
        feeds_add(consumer, wanted);
        for (size_t i = 0; i < count; i++)
            if (wanted.items[i].offset != LEAT_NO_OFFSET)
                feed_place_at(consumer, consumer->feeds.items[i], wanted.items[i].offset);
        assignment_propose(consumer, wanted, true);
        client_unlock(consumer->client);
    }
    arena_free(&arena);
    return status;
}
