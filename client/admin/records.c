/* Errands that go to each partition's leader: finding offsets and deleting records. Each round asks
 * afresh who leads, and takes up the partitions that are left. */
#include "client/admin/admin.h"

#include "client/core/lookup.h"
#include "client/core/offsets.h"
#include "client/core/options.h"
#include "client/core/result.h"
#include "client/core/topic_name.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>

#define DELETE_RECORDS_VERSION 2

/* The work on one topic. */
struct tour {
    struct errand *errand;
    const char *topic;
    enum isolation isolation;
    size_t partition_count;
    int32_t *leaders;
    struct lookup *stops; /* By partition. Deleting uses only `done` and `where.value`. */
    /* Asks one leader about its partitions, and passes each one's error to note_outcome(). */
    leat_status (*visit)(struct tour *tour, struct wire_int32s partitions, struct call *call);
    size_t outcomes;    /* In the latest answer. */
    leat_error failure; /* The worst of this round. */
};

static bool note_outcome(struct tour *tour, int32_t partition, int code)
{
    if (partition < 0 || (size_t)partition >= tour->partition_count || tour->stops[partition].done)
        return false;
    tour->outcomes++;
    if (code != KAFKA_NONE && (tour->failure.status == LEAT_OK || tour->failure.retriable))
        kafka_error_set(&tour->failure, code, "partition %" PRId32, partition);
    return code == KAFKA_NONE;
}

static leat_status find_leaders(struct tour *tour)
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
            note_outcome(tour, (int32_t)first, KAFKA_LEADER_NOT_AVAILABLE);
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

static leat_status complete(struct tour *tour)
{
    for (bool idle = false; !idle;) {
        tour->failure.status = LEAT_OK;
        LEAT_TRY(go_round(tour, &idle));
        if (tour->failure.status == LEAT_OK)
            continue;
        tour->errand->error = tour->failure;
        if (!tour->failure.retriable || !errand_pause(tour->errand))
            return tour->errand->error.status;
        LEAT_TRY(find_leaders(tour));
    }
    return LEAT_OK;
}

static leat_status list_offsets(struct tour *tour, struct wire_int32s partitions, struct call *call)
{
    struct list_offsets_request_topic topic = {
        leat_str(tour->topic),
        {ARENA_NEW(&tour->errand->arena, struct list_offsets_request_partition, partitions.count),
         partitions.count}};
    for (size_t i = 0; i < partitions.count; i++)
        topic.partitions.items[i] = (struct list_offsets_request_partition){
            partitions.items[i], -1, lookup_question(&tour->stops[partitions.items[i]])};
    struct list_offsets_request request = {
        .replica_id = -1, .isolation = (int8_t)tour->isolation, .topics = {&topic, 1}};
    call->key = API_LIST_OFFSETS;
    call->max_version = LIST_OFFSETS_VERSION;
    call->request = &request;
    LEAT_TRY(errand_ask(tour->errand, call));

    const struct list_offsets_response *response = call->response;
    for (size_t i = 0; response->topics.count > 0 && i < response->topics.items->partitions.count;
         i++) {
        const struct list_offsets_response_partition *said =
            &response->topics.items->partitions.items[i];
        if (note_outcome(tour, said->index, said->error))
            lookup_answer(&tour->stops[said->index], said->offset, said->time_ms);
    }
    return LEAT_OK;
}

static leat_status find_offsets(struct errand *errand, const char *topic, leat_where where,
                                bool stable, leat_offsets **result)
{
    struct tour tour = {.errand = errand,
                        .topic = topic,
                        .isolation = lookup_isolation(where, stable),
                        .visit = list_offsets};
    LEAT_TRY(find_leaders(&tour));
    for (size_t i = 0; i < tour.partition_count; i++)
        tour.stops[i] = lookup_of(where);
    LEAT_TRY(complete(&tour));

    leat_offsets *offsets = *result = result_new(sizeof *offsets);
    const char *name = result_text(offsets, leat_str(topic));
    *offsets = (leat_offsets){tour.partition_count,
                              ARENA_NEW(result_arena(offsets), leat_offset, tour.partition_count)};
    for (size_t i = 0; i < tour.partition_count; i++)
        offsets->items[i] = (leat_offset){.topic = name,
                                          .partition = (int32_t)i,
                                          .offset = tour.stops[i].offset,
                                          .time_ms = tour.stops[i].time_ms};
    return LEAT_OK;
}

static leat_status find(leat_client *client, const char *topic, leat_where where, bool stable,
                        leat_offsets **offsets, leat_error *err)
{
    *offsets = NULL;
    LEAT_TRY(topic_check_name(leat_str(topic), err));
    LEAT_TRY(where_check(where, err));
    struct errand errand = errand_begin(client);
    return errand_end(&errand, find_offsets(&errand, topic, where, stable, offsets), err,
                      "find offsets in %s", topic);
}

leat_status leat_find_offsets(leat_client *client, const char *topic, leat_where where,
                              leat_offsets **offsets, leat_error *err)
{
    return find(client, topic, where, false, offsets, err);
}

leat_status leat_find_stable_offsets(leat_client *client, const char *topic, leat_where where,
                                     leat_offsets **offsets, leat_error *err)
{
    return find(client, topic, where, true, offsets, err);
}

static leat_status delete_at_leader(struct tour *tour, struct wire_int32s partitions,
                                    struct call *call)
{
    struct delete_records_request_topic topic = {
        leat_str(tour->topic),
        {ARENA_NEW(&tour->errand->arena, struct delete_records_request_partition, partitions.count),
         partitions.count}};
    for (size_t i = 0; i < partitions.count; i++)
        topic.partitions.items[i] = (struct delete_records_request_partition){
            partitions.items[i], tour->stops[partitions.items[i]].where.value};
    struct delete_records_request request = {{&topic, 1}, errand_time_left_ms(tour->errand)};
    call->key = API_DELETE_RECORDS;
    call->max_version = DELETE_RECORDS_VERSION;
    call->request = &request;
    LEAT_TRY(errand_ask(tour->errand, call));

    const struct delete_records_response *response = call->response;
    for (size_t i = 0; response->topics.count > 0 && i < response->topics.items->partitions.count;
         i++) {
        const struct delete_records_response_partition *said =
            &response->topics.items->partitions.items[i];
        if (note_outcome(tour, said->index, said->error))
            tour->stops[said->index].done = true;
    }
    return LEAT_OK;
}

static leat_status delete_in_topic(struct errand *errand, const leat_offset *before, size_t count)
{
    struct tour tour = {.errand = errand, .topic = before->topic, .visit = delete_at_leader};
    LEAT_TRY(find_leaders(&tour));
    for (size_t i = 0; i < tour.partition_count; i++)
        tour.stops[i].done = true;
    for (size_t i = 0; i < count; i++) {
        if ((size_t)before[i].partition >= tour.partition_count)
            return error_set(&errand->error, LEAT_NOT_FOUND, "there is no partition %" PRId32,
                             before[i].partition);
        tour.stops[before[i].partition] = lookup_of(leat_at(LEAT_AT_OFFSET, before[i].offset));
    }
    return complete(&tour);
}

leat_status leat_delete_records(leat_client *client, const leat_offset *before, size_t count,
                                leat_error *err)
{
    struct errand errand = errand_begin(client);
    leat_offsets sorted = {0};
    leat_status status = offsets_take_in(&errand.arena, before, count, 0, &sorted, &errand.error);
    for (size_t at = 0, run; status == LEAT_OK && at < sorted.count; at += run) {
        run = offsets_run(sorted, at);
        status = delete_in_topic(&errand, &sorted.items[at], run);
        if (status != LEAT_OK)
            error_wrap(&errand.error, "%s", sorted.items[at].topic);
    }
    return errand_end(&errand, status, err, "delete records");
}
