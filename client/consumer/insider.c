#include "client/consumer/insider.h"

#include "client/consumer/consumer.h"

#define VOUCHING_MS 2000

void consumer_set_dealer(leat_consumer *consumer, struct dealer dealer)
{
    client_lock(consumer->client);
    consumer->member.dealer = dealer;
    client_unlock(consumer->client);
}

struct feed_gauge consumer_gauge(leat_consumer *consumer, const char *topic, int32_t partition)
{
    struct feed_gauge gauge = {.position = LEAT_NO_OFFSET, .latest = LEAT_NO_OFFSET};
    client_lock(consumer->client);
    const struct feed *feed = feed_find(consumer, leat_str(topic), partition);
    if (feed != NULL) {
        gauge.position = feed_position(feed);
        gauge.latest = feed->latest;
        gauge.at_end = feed->latest_is_fresh && gauge.position >= feed->latest;
        gauge.is_bare = gauge.at_end && !feed->has_undecided;
        gauge.confirmed_ms = feed->confirmed_ms;
    }
    client_unlock(consumer->client);
    return gauge;
}

uint64_t consumer_confirmations(leat_consumer *consumer)
{
    client_lock(consumer->client);
    uint64_t confirmations = consumer->member.confirmations;
    client_unlock(consumer->client);
    return confirmations;
}

bool consumer_will_revoke(leat_consumer *consumer, const char *topic, int32_t partition)
{
    client_lock(consumer->client);
    bool will = consumer->target_pending && !consumer->lost &&
                feed_find(consumer, leat_str(topic), partition) != NULL &&
                offsets_search(consumer->target, leat_str(topic), partition) == NULL;
    client_unlock(consumer->client);
    return will;
}

/* A member that wants to join does so at once, unless it has yet to apply an assignment (N2). */
static bool is_seated(const leat_consumer *consumer)
{
    const struct member *member = &consumer->member;
    return member->state == MEMBER_SETTLED && member->generation >= 0 && !consumer->lost &&
           (!member->wants_join || consumer->target_pending);
}

static struct progress *copy_progress(const leat_consumer *consumer, bool as_member,
                                      leat_offsets offsets)
{
    struct progress *progress = NEW(struct progress);
    struct arena *arena = &progress->arena;
    progress->group = (const char *)arena_copy(arena, leat_str(consumer->options.group)).data;
    progress->generation = as_member ? consumer->member.generation : -1;
    progress->member_id = arena_copy(arena, as_member ? consumer->member.id : leat_str(""));
    progress->offsets = (leat_offsets){offsets.count, ARENA_NEW(arena, leat_offset, offsets.count)};
    progress->epochs = ARENA_NEW(arena, int32_t, offsets.count);
    for (size_t i = 0; i < offsets.count; i++) {
        const leat_offset *given = &offsets.items[i];
        const char *topic = (const char *)arena_copy(arena, leat_str(given->topic)).data;
        progress->offsets.items[i] = offset_of(topic, given->partition, given->offset);
        progress->epochs[i] = -1;
    }
    return progress;
}

struct progress *consumer_vouch(leat_consumer *consumer, const leat_offset *held,
                                leat_offsets offsets)
{
    struct progress *progress = NULL;
    client_lock(consumer->client);
    if (held == NULL || (is_seated(consumer) &&
                         feed_find(consumer, leat_str(held->topic), held->partition) != NULL))
        progress = copy_progress(consumer, held != NULL, offsets);
    if (progress != NULL && held != NULL) {
        consumer->member.vouched++;
        consumer->member.vouched_until_ms = client_read_clock_ms(consumer->client) + VOUCHING_MS;
    }
    client_unlock(consumer->client);
    return progress;
}

void consumer_end_vouching(leat_consumer *consumer)
{
    client_lock(consumer->client);
    if (--consumer->member.vouched == 0 && consumer->member.wants_join)
        client_kick(consumer->client);
    client_unlock(consumer->client);
}
