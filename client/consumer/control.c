/* Seeking, pausing and asking where a consumer is. */
#include "client/consumer/consumer.h"

#include "client/core/options.h"
#include "client/core/result.h"
#include "common/base/error.h"

#include <inttypes.h>

typedef void feed_action(leat_consumer *consumer, struct feed *feed, leat_where where);

static leat_status act(leat_consumer *consumer, const char *topic, int32_t partition,
                       feed_action *action, leat_where where, leat_error *err)
{
    bool found = false;
    client_lock(consumer->client);
    if (topic != NULL && partition != LEAT_ALL_PARTITIONS) {
        struct feed *feed = feed_find(consumer, leat_str(topic), partition);
        found = feed != NULL;
        if (found)
            action(consumer, feed, where);
    } else {
        FEED_EACH (feed, consumer) {
            if ((topic != NULL && strcmp(topic, feed->topic->name) != 0) ||
                (partition != LEAT_ALL_PARTITIONS && partition != feed->partition))
                continue;
            found = true;
            action(consumer, feed, where);
        }
    }
    client_unlock(consumer->client);
    if (found)
        return LEAT_OK;
    const char *cure = "partitions arrive inside leat_receive(), and on_rebalance tells of them";
    if (partition == LEAT_ALL_PARTITIONS)
        return error_set(err, LEAT_NOT_FOUND, "no partition of %s is assigned to this consumer; %s",
                         topic == NULL ? "any topic" : topic, cure);
    return error_set(err, LEAT_NOT_FOUND,
                     "partition %" PRId32 " of %s is not assigned to this consumer; %s", partition,
                     topic == NULL ? "any topic" : topic, cure);
}

static void seek_feed(leat_consumer *consumer, struct feed *feed, leat_where where)
{
    if (where.kind == LEAT_AT_OFFSET)
        feed_place_at(consumer, feed, where.value);
    else
        feed_look_up(consumer, feed, where);
}

static void pause_feed(leat_consumer *consumer, struct feed *feed, leat_where where)
{
    (void)where;
    feed->paused = true;
    if (consumer->cursor.feed == feed)
        atomic_store(&consumer->attention, true);
    if (!list_is_empty(&feed->chunks))
        client_kick(consumer->client);
}

static void resume_feed(leat_consumer *consumer, struct feed *feed, leat_where where)
{
    (void)where;
    if (!feed->paused)
        return;
    feed->paused = false;
    consumer->client->changed = true;
    client_kick(consumer->client);
}

leat_status leat_seek(leat_consumer *consumer, const char *topic, int32_t partition,
                      leat_where where, leat_error *err)
{
    LEAT_TRY(where_check(where, err));
    return act(consumer, topic, partition, seek_feed, where, err);
}

leat_status leat_pause(leat_consumer *consumer, const char *topic, int32_t partition,
                       leat_error *err)
{
    return act(consumer, topic, partition, pause_feed, (leat_where){0}, err);
}

leat_status leat_resume(leat_consumer *consumer, const char *topic, int32_t partition,
                        leat_error *err)
{
    return act(consumer, topic, partition, resume_feed, (leat_where){0}, err);
}

leat_status leat_get_positions(leat_consumer *consumer, leat_positions **result, leat_error *err)
{
    (void)err;
    leat_positions *positions = result_new(sizeof *positions);
    client_lock(consumer->client);
    positions->items = RESULT_LIST(positions, leat_position, consumer->feeds.count);
    FEED_EACH (feed, consumer)
        *positions->items[positions->count++] = (leat_position){.topic = feed->topic->name,
                                                                .partition = feed->partition,
                                                                .paused = feed->paused,
                                                                .offset = feed_position(feed),
                                                                .committed = feed->committed,
                                                                .earliest = feed->earliest,
                                                                .latest = feed->latest,
                                                                .lag = feed_lag(feed)};
    client_unlock(consumer->client);
    for (size_t i = 0; i < positions->count; i++)
        positions->items[i]->topic = result_text(positions, leat_str(positions->items[i]->topic));
    *result = positions;
    return LEAT_OK;
}
