/* Which broker each feed asks: the partition's leader, or the follower that the leader prefers for
 * this consumer's rack. Any trouble with a follower sends the feed back to the leader. */
#include "client/consumer/consumer.h"

/* A follower does not say when it has fallen behind, so the leader is asked again this often. */
#define FOLLOW_MS 15000
#define SHUN_MS 5000

static void ask_leader_until(struct feed *feed, int64_t review_at_ms)
{
    feed->follower = -1;
    feed->review_at_ms = review_at_ms;
    feed->backoff = (struct backoff){0};
}

void feed_shun_followers(leat_consumer *consumer, struct feed *feed)
{
    ask_leader_until(feed, consumer->client->now_ms + SHUN_MS);
    client_kick(consumer->client);
}

void feed_follow(leat_consumer *consumer, struct feed *feed, int32_t follower)
{
    leat_client *client = consumer->client;
    if (feed->follower < 0 && client->now_ms < feed->review_at_ms) { /* Unasked for. */
        client_back_off(client, &feed->backoff);
        return;
    }
    if (feed->follower >= 0 || metadata_get_node(&client->metadata, follower) == NULL) {
        metadata_ask(&client->metadata);
        feed_shun_followers(consumer, feed);
        return;
    }
    feed->follower = follower;
    feed->review_at_ms = client->now_ms + FOLLOW_MS;
    feed->backoff = (struct backoff){0};
}

static void review_source(leat_consumer *consumer, struct feed *feed)
{
    int32_t epoch = feed_leader(feed).epoch;
    if (epoch != feed->leader_epoch ||
        (feed->follower >= 0 && consumer->client->now_ms >= feed->review_at_ms))
        ask_leader_until(feed, 0);
    feed->leader_epoch = epoch;
}

/* NULL until it is ready. */
static struct link *link_to_source(leat_consumer *consumer, struct links *links, struct feed *feed)
{
    struct link *link = links_get_ready(links, feed_source(feed));
    if (link != NULL || feed_source(feed) != feed->follower || feed->follower < 0)
        return link;
    const struct link *dialled = links_get(links, feed->follower);
    if (dialled->state == LINK_DOWN ? dialled->failure.status != LEAT_OK : link_is_silent(dialled))
        feed_shun_followers(consumer, feed);
    return NULL;
}

struct link *feeds_pick(leat_consumer *consumer, struct links *links,
                        bool (*wants)(leat_consumer *consumer, struct feed *feed))
{
    struct link *chosen = NULL;
    consumer->picked.count = 0;
    FEED_EACH (feed, consumer) {
        if (feed->request != 0 || !wants(consumer, feed))
            continue;
        review_source(consumer, feed);
        if (!client_due(consumer->client, feed->backoff.until_ms))
            continue;
        if (chosen == NULL) {
            struct link *link = link_to_source(consumer, links, feed);
            chosen = link != NULL && link->in_flight == 0 ? link : NULL;
        }
        if (chosen != NULL && chosen->node == feed_source(feed)) {
            feed->link = chosen;
            *VECTOR_PUSH(&consumer->picked) = feed;
        }
    }
    return chosen;
}

struct feed *feed_answered(leat_consumer *consumer, const struct topic *topic, int32_t partition,
                           uint64_t tag)
{
    struct feed *feed =
        topic == NULL ? NULL : feed_find(consumer, leat_str(topic->name), partition);
    if (feed == NULL || feed->request != tag)
        return NULL;
    feed->request = 0;
    return feed;
}

void feeds_release(leat_consumer *consumer, const struct reply *reply)
{
    FEED_EACH (feed, consumer) {
        if (feed->request != reply->tag)
            continue;
        feed->request = 0;
        if (reply->failure != NULL && reply->failure->status == LEAT_STOPPED)
            continue;
        if (feed->state == FEED_READY && feed->follower == reply->link->node)
            feed_shun_followers(consumer, feed);
        else if (reply->failure == NULL)
            client_back_off(consumer->client, &feed->backoff);
        else
            feed_note_error(consumer, feed, reply->failure);
    }
}

static bool is_replaced(const leat_consumer *consumer, const struct link *link)
{
    FEED_EACH (feed, consumer) {
        int32_t leader = feed_leader(feed).node;
        if (feed->request != 0 && feed->link == link && leader >= 0 && leader != link->node)
            return true;
    }
    return false;
}

void sources_watch(leat_consumer *consumer, struct links *links)
{
    for (size_t i = 0; i < links->all.count; i++) {
        struct link *link = links->all.items[i];
        if (link->state == LINK_UP && link_is_silent(link) && is_replaced(consumer, link))
            link_break(link, "it fell silent, and another broker has the records");
    }
    links_watch(links);
}
