#include "client/consumer/progress.h"

#include "client/consumer/consumer.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

static leat_status check_membership(leat_consumer *consumer, leat_error *err)
{
    bool dropped_unsent = consumer->dropped_unsent;
    consumer->dropped_unsent = false;
    if (consumer->lost || consumer->member.fenced || consumer->member.generation < 0 ||
        dropped_unsent)
        return error_set(err, LEAT_BUSY,
                         "group %s has taken partitions from this member, and their next owner "
                         "will read the same records",
                         consumer->options.group);
    return LEAT_OK;
}

static leat_status fill_in(leat_consumer *consumer, struct progress *progress,
                           const leat_offset *given, size_t count, leat_error *err)
{
    struct arena *arena = &progress->arena;
    leat_offsets *offsets = &progress->offsets;
    if (given == NULL) {
        leat_offsets received = feeds_received(consumer, arena);
        given = received.items;
        count = received.count;
    }
    LEAT_TRY(offsets_take_in(arena, given, count, 0, offsets, err));
    if (consumer->is_member && (offsets->count > 0 || consumer->dropped_unsent))
        LEAT_TRY(check_membership(consumer, err));
    progress->epochs = ARENA_NEW(arena, int32_t, offsets->count);
    for (size_t i = 0; i < offsets->count; i++) {
        const leat_offset *place = &offsets->items[i];
        struct feed *feed = feed_find(consumer, leat_str(place->topic), place->partition);
        progress->epochs[i] = feed_epoch_at(feed, place->offset);
        if (feed != NULL)
            feed->has_unsent = false;
        else if (consumer->is_member)
            return error_set(err, LEAT_BUSY, "%s-%" PRId32 " is not assigned to this member",
                             place->topic, place->partition);
    }
    progress->group = (const char *)arena_copy(arena, leat_str(consumer->options.group)).data;
    progress->generation = consumer->member.generation;
    progress->member_id = arena_copy(arena, consumer->member.id);
    if (consumer->is_member)
        progress->instance_id = arena_copy(arena, leat_str(consumer->options.instance_id));
    return LEAT_OK;
}

leat_status progress_take(leat_consumer *consumer, const leat_offset *given, size_t count,
                          struct progress **result, leat_error *err)
{
    if (consumer->options.group == NULL || !consumer->options.manual_commit)
        return error_set(err, LEAT_INVALID,
                         "a transaction takes offsets only from a consumer with a group and "
                         "manual_commit");
    if (given == NULL && count > 0)
        return error_set(err, LEAT_INVALID, "the list of offsets is NULL but not empty");
    struct progress *progress = NEW(struct progress);
    client_lock(consumer->client);
    leat_status status = fill_in(consumer, progress, given, count, err);
    client_unlock(consumer->client);
    if (status == LEAT_OK)
        *result = progress;
    else
        progress_free(progress);
    return status;
}

leat_status leat_rewind(leat_consumer *consumer, leat_error *err)
{
    if (consumer->options.group == NULL)
        return error_set(err, LEAT_INVALID,
                         "a consumer without a group has no commit to go back to");
    client_lock(consumer->client);
    FEED_EACH (feed, consumer)
        feed_go_back(consumer, feed);
    consumer->dropped_unsent = false;
    consumer->member.commit_barrier = client_new_id(consumer->client);
    client_unlock(consumer->client);
    return LEAT_OK;
}
