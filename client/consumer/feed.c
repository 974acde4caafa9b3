#include "client/consumer/consumer.h"

#include "client/core/call.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

/* From about this size, malloc() gives freed memory back to the system. */
#define RECYCLE_MIN_BYTES ((size_t)128 << 10)

static int compare_feeds(const void *a, const void *b)
{
    leat_offset first = feed_place(*(struct feed *const *)a, 0);
    leat_offset second = feed_place(*(struct feed *const *)b, 0);
    return offsets_compare(&first, &second);
}

struct key {
    leat_bytes topic;
    int32_t partition;
};

static int compare_key(const void *wanted, const void *item)
{
    const struct key *key = wanted;
    const struct feed *feed = *(struct feed *const *)item;
    int order = bytes_compare(key->topic, leat_str(feed->topic->name));
    return order != 0 ? order
                      : (key->partition > feed->partition) - (key->partition < feed->partition);
}

static struct feed *search(struct feed **feeds, size_t count, leat_bytes topic, int32_t partition)
{
    struct key key = {topic, partition};
    struct feed **found =
        count == 0 ? NULL : bsearch(&key, (void *)feeds, count, sizeof(struct feed *), compare_key);
    return found == NULL ? NULL : *found;
}

struct feed *feed_find(const leat_consumer *consumer, leat_bytes topic, int32_t partition)
{
    return search(consumer->feeds.items, consumer->feeds.count, topic, partition);
}

bool feed_is_drained(const leat_consumer *consumer, const struct feed *feed)
{
    return list_is_empty(&feed->chunks) && consumer->cursor.feed != feed;
}

leat_offsets feeds_received(const leat_consumer *consumer, struct arena *arena)
{
    leat_offsets offsets = {0, ARENA_NEW(arena, leat_offset, consumer->feeds.count)};
    /* A jump over a gap that the application has not heard of yet leaves `finished` unset. */
    FEED_EACH (feed, consumer)
        if (feed_finished(feed) >= 0 && feed->incarnation == feed->topic->incarnation)
            offsets.items[offsets.count++] = feed_place(feed, feed_position(feed));
    return offsets;
}

int32_t feed_epoch_at(const struct feed *feed, int64_t offset)
{
    if (feed == NULL || offset > feed_position(feed))
        return -1;
    return MAX(atomic_load(&feed->read_epoch), -1);
}

void chunk_free(leat_consumer *consumer, struct chunk *chunk)
{
    struct frame *frame = chunk->frame;
    aborted_free(&chunk->aborted);
    free(chunk);
    if (--frame->chunks > 0)
        return;
    bool is_large = frame->size >= RECYCLE_MIN_BYTES;
    if (is_large || consumer->prefetched_bytes >= (size_t)consumer->options.prefetch_bytes)
        client_kick(consumer->client);
    consumer->prefetched_bytes -= frame->size;
    if (is_large) {
        list_push(&consumer->spent_frames, &frame->node);
    } else {
        free(frame->memory);
        free(frame);
    }
}

void frames_recycle(leat_consumer *consumer)
{
    for (struct list *node; (node = list_pop(&consumer->spent_frames)) != NULL;) {
        struct frame *frame = CONTAINER_OF(node, struct frame, node);
        connection_recycle_frame(consumer->client->loop, frame->memory, frame->size);
        free(frame);
    }
}

void feed_rewind(leat_consumer *consumer, struct feed *feed)
{
    if (consumer->cursor.feed == feed) {
        consumer->cursor.feed = NULL;
        consumer->cursor.records.size = 0;
    }
    for (struct list *node; (node = list_pop(&feed->chunks)) != NULL;)
        chunk_free(consumer, CONTAINER_OF(node, struct chunk, node));
    feed->fetch_offset = feed_position(feed);
    feed->fetch_epoch = atomic_load(&feed->read_epoch);
    feed->request = 0;
    feed->latest_is_fresh = false;
    client_kick(consumer->client);
}

static void reset(leat_consumer *consumer, struct feed *feed, enum feed_state state, int64_t offset)
{
    if (feed->origin < 0 || feed->incarnation != feed->topic->incarnation)
        feed->origin = offset;
    feed->state = state;
    feed->incarnation = feed->topic->incarnation;
    feed->backoff = (struct backoff){0};
    feed->reported_end = LEAT_NO_OFFSET;
    feed->gone_reason = NULL;
    free(feed->notice);
    feed->notice = NULL;
    atomic_store(&feed->read_epoch, -1);
    atomic_store(&feed->position, offset);
    atomic_store(&feed->finished, offset);
    feed_rewind(consumer, feed);
}

void feed_place_at(leat_consumer *consumer, struct feed *feed, int64_t offset)
{
    reset(consumer, feed, FEED_READY, offset);
}

void feed_look_up(leat_consumer *consumer, struct feed *feed, leat_where where)
{
    reset(consumer, feed, FEED_NEEDS_LOOKUP, LEAT_NO_OFFSET);
    feed->lookup = lookup_of(where);
}

void feed_go_back(leat_consumer *consumer, struct feed *feed)
{
    reset(consumer, feed, FEED_NEEDS_COMMITTED, LEAT_NO_OFFSET);
    feed->has_unsent = false;
}

static struct feed *new_feed(leat_consumer *consumer, const leat_offset *place)
{
    struct metadata *metadata = &consumer->client->metadata;
    struct feed *feed = NEW(struct feed);
    feed->topic = metadata_get_topic(metadata, leat_str(place->topic));
    feed->partition = place->partition;
    feed->submitted = feed->committed = feed->earliest = feed->latest = LEAT_NO_OFFSET;
    feed->origin = LEAT_NO_OFFSET;
    feed->leader_epoch = feed->follower = -1;
    list_init(&feed->chunks);
    bool is_watched = feed->topic->watchers++ > 0 || metadata->pattern_watchers > 0;
    if (!is_watched || feed->partition >= feed->topic->partition_count)
        feed->ticket = metadata_ask_now(metadata);
    if (consumer->options.group != NULL)
        reset(consumer, feed, FEED_NEEDS_COMMITTED, LEAT_NO_OFFSET);
    else
        feed_look_up(consumer, feed, consumer->options.from);
    return feed;
}

void feeds_add(leat_consumer *consumer, leat_offsets wanted)
{
    size_t sorted = consumer->feeds.count;
    for (size_t i = 0; i < wanted.count; i++) {
        const leat_offset *place = &wanted.items[i];
        if (search(consumer->feeds.items, sorted, leat_str(place->topic), place->partition) != NULL)
            continue;
        struct feed *feed = new_feed(consumer, place);
        *VECTOR_PUSH(&consumer->feeds) = feed;
    }
    if (consumer->feeds.count > sorted)
        qsort((void *)consumer->feeds.items, consumer->feeds.count, sizeof(struct feed *),
              compare_feeds);
}

void feeds_remove(leat_consumer *consumer, leat_offsets listed, bool if_listed)
{
    size_t kept = 0;
    FEED_EACH (feed, consumer) {
        if ((offsets_search(listed, leat_str(feed->topic->name), feed->partition) != NULL) !=
            if_listed) {
            consumer->feeds.items[kept++] = feed;
            continue;
        }
        feed_rewind(consumer, feed);
        consumer->dropped_unsent |= feed->has_unsent;
        feed->topic->watchers--;
        free(feed->notice);
        free(feed);
    }
    consumer->feeds.count = kept;
}

static void give_notice(leat_consumer *consumer, struct feed *feed, const leat_error *error,
                        int64_t offset)
{
    if (feed->notice != NULL)
        return;
    feed->notice = NEW(leat_error);
    *feed->notice = *error;
    feed->notice_offset = offset;
    consumer_wake(consumer);
}

void feed_note_error(leat_consumer *consumer, struct feed *feed, const leat_error *error)
{
    if (error_suggests_failover(error->kafka_code) || coordinator_is_changing(error))
        client_back_off_briefly(consumer->client, &feed->backoff);
    else
        client_back_off(consumer->client, &feed->backoff);
    /* What was fetched before is read first, or a seek past the error would skip it. The error is
     * one that lasts, so a later fetch meets it again. */
    if (error->retriable || !feed_is_drained(consumer, feed))
        return;
    leat_error notice = *error;
    error_wrap(&notice, "read %s-%" PRId32, feed->topic->name, feed->partition);
    give_notice(consumer, feed, &notice, feed->fetch_offset);
}

void feed_note_found(leat_consumer *consumer, struct feed *feed, int64_t offset)
{
    const char *reason = feed->gone_reason;
    int64_t gone = feed->notice_offset;
    feed_place_at(consumer, feed, offset);
    consumer->client->changed = true;
    if (reason == NULL)
        return;
    leat_error error;
    error_set(&error, LEAT_OUT_OF_RANGE,
              "offset %" PRId64 " of %s-%" PRId32 " %s; going on from offset %" PRId64, gone,
              feed->topic->name, feed->partition, reason, offset);
    if (consumer->options.if_gone != LEAT_GONE_REPORT) {
        LOG_WARNING(&consumer->client->logger, "%s", error.message);
        return;
    }
    /* The jump must not be committed before the application has heard of it. */
    atomic_store(&feed->finished, LEAT_NO_OFFSET);
    give_notice(consumer, feed, &error, gone);
}

void feed_note_gone(leat_consumer *consumer, struct feed *feed, const char *reason,
                    int64_t resume_at)
{
    int64_t gone = feed->fetch_offset;
    leat_gone_policy policy = consumer->options.if_gone;
    if (policy == LEAT_GONE_FAIL) {
        leat_error error;
        error_set(&error, LEAT_OUT_OF_RANGE,
                  "offset %" PRId64 " of %s-%" PRId32 " %s; seek, or reset the group's offsets",
                  gone, feed->topic->name, feed->partition, reason);
        reset(consumer, feed, FEED_STUCK, gone);
        give_notice(consumer, feed, &error, gone);
        return;
    }
    feed_look_up(consumer, feed,
                 leat_at(policy == LEAT_GONE_LATEST ? LEAT_LATEST : LEAT_EARLIEST, 0));
    feed->gone_reason = reason;
    feed->notice_offset = gone;
    if (resume_at != LEAT_NO_OFFSET)
        feed_note_found(consumer, feed, resume_at);
}
