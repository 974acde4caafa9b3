#include "client/admin/tour.h"

#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>

bool tour_note(struct tour *tour, int32_t partition, int code)
{
    if (partition < 0 || (size_t)partition >= tour->partition_count || tour->stops[partition].done)
        return false;
    tour->outcomes++;
    if (code != KAFKA_NONE && (tour->failure.status == LEAT_OK || tour->failure.retriable))
        kafka_error_set(&tour->failure, code, "partition %" PRId32, partition);
    return code == KAFKA_NONE;
}

leat_status tour_find_leaders(struct tour *tour)
{
    const struct metadata_topic *topic;
    LEAT_TRY(errand_describe_topic(tour->errand, tour->topic, &topic));
    if (tour->leaders == NULL) {
        tour->partition_count = topic->partitions.count;
        tour->leaders = ARENA_NEW(&tour->errand->arena, int32_t, tour->partition_count);
        tour->stops = ARENA_NEW(&tour->errand->arena, struct lookup, tour->partition_count);
    }
    for (size_t i = 0; i < tour->partition_count; i++)
        tour->leaders[i] = -1;
    for (size_t i = 0; i < topic->partitions.count; i++) {
        const struct metadata_partition *partition = &topic->partitions.items[i];
        if (partition->index >= 0 && (size_t)partition->index < tour->partition_count)
            tour->leaders[partition->index] = partition->leader;
    }
    return LEAT_OK;
}

/* Visits each leader once. Sets `*idle` if there was nothing left to ask. */
static leat_status go_round(struct tour *tour, bool *idle)
{
    struct arena *arena = &tour->errand->arena;
    bool *taken = ARENA_NEW(arena, bool, tour->partition_count);
    struct wire_int32s partitions = {ARENA_NEW(arena, int32_t, tour->partition_count), 0};
    *idle = true;
    for (size_t first = 0; first < tour->partition_count; first++) {
        if (taken[first] || tour->stops[first].done)
            continue;
        *idle = false;
        int32_t leader = tour->leaders[first];
        partitions.count = 0;
        for (size_t i = first; i < tour->partition_count; i++) {
            if (tour->leaders[i] == leader && !tour->stops[i].done) {
                taken[i] = true;
                partitions.items[partitions.count++] = (int32_t)i;
            }
        }
        struct call call = {.route = ROUTE_NODE, .node = leader, .once = true};
        tour->outcomes = 0;
        if (leader < 0) {
            tour_note(tour, (int32_t)first, KAFKA_LEADER_NOT_AVAILABLE);
        } else if (tour->visit(tour, partitions, &call) != LEAT_OK) {
            if (tour->errand->error.status != LEAT_NETWORK)
                return tour->errand->error.status;
            if (tour->failure.status == LEAT_OK)
                tour->failure = tour->errand->error;
        } else if (tour->outcomes < partitions.count && tour->failure.status == LEAT_OK) {
            errand_left_out(tour->errand);
            tour->failure = tour->errand->error;
        }
    }
    return LEAT_OK;
}

leat_status tour_complete(struct tour *tour)
{
    for (bool idle = false; !idle;) {
        tour->failure.status = LEAT_OK;
        LEAT_TRY(go_round(tour, &idle));
        if (tour->failure.status == LEAT_OK)
            continue;
        tour->errand->error = tour->failure;
        if (!tour->failure.retriable || !errand_pause(tour->errand))
            return tour->errand->error.status;
        LEAT_TRY(tour_find_leaders(tour));
    }
    return LEAT_OK;
}

leat_status tour_narrow(struct tour *tour, const leat_offset *places, size_t count)
{
    for (size_t i = 0; i < tour->partition_count; i++)
        tour->stops[i].done = true;
    for (size_t i = 0; i < count; i++) {
        if ((size_t)places[i].partition >= tour->partition_count)
            return error_set(&tour->errand->error, LEAT_NOT_FOUND, "there is no partition %" PRId32,
                             places[i].partition);
        tour->stops[places[i].partition] = lookup_of(leat_at(LEAT_AT_OFFSET, places[i].offset));
    }
    return LEAT_OK;
}
