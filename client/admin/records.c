/* Finding offsets and deleting records. */
#include "client/admin/tour.h"

#include "client/core/offsets.h"
#include "client/core/options.h"
#include "client/core/result.h"
#include "client/core/topic_name.h"
#include "common/base/error.h"

#define DELETE_RECORDS_VERSION 2

static leat_status list_offsets(struct tour *tour, struct wire_int32s partitions, struct call *call)
{
    struct list_offsets_request_topic topic = {
        leat_str(tour->topic),
        {ARENA_NEW(&tour->errand->arena, struct list_offsets_request_partition, partitions.count),
         partitions.count}};
    for (size_t i = 0; i < partitions.count; i++)
        topic.partitions.items[i] = (struct list_offsets_request_partition){
            partitions.items[i], -1, lookup_question(&tour->stops[partitions.items[i]])};
    const enum isolation *isolation = tour->context;
    struct list_offsets_request request = {
        .replica_id = -1, .isolation = (int8_t)*isolation, .topics = {&topic, 1}};
    call->key = API_LIST_OFFSETS;
    call->max_version = LIST_OFFSETS_VERSION;
    call->request = &request;
    LEAT_TRY(errand_ask(tour->errand, call));

    const struct list_offsets_response *response = call->response;
    for (size_t i = 0; response->topics.count > 0 && i < response->topics.items->partitions.count;
         i++) {
        const struct list_offsets_response_partition *said =
            &response->topics.items->partitions.items[i];
        if (tour_note(tour, said->index, said->error))
            lookup_answer(&tour->stops[said->index], said->offset, said->time_ms);
    }
    return LEAT_OK;
}

static leat_status find_offsets(struct errand *errand, const char *topic, leat_where where,
                                bool stable, leat_offsets **result)
{
    enum isolation isolation = lookup_isolation(where, stable);
    struct tour tour = {
        .errand = errand, .topic = topic, .visit = list_offsets, .context = &isolation};
    LEAT_TRY(tour_find_leaders(&tour));
    for (size_t i = 0; i < tour.partition_count; i++)
        tour.stops[i] = lookup_of(where);
    LEAT_TRY(tour_complete(&tour));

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
        if (tour_note(tour, said->index, said->error))
            tour->stops[said->index].done = true;
    }
    return LEAT_OK;
}

static leat_status delete_in_topic(struct errand *errand, const leat_offset *before, size_t count)
{
    struct tour tour = {.errand = errand, .topic = before->topic, .visit = delete_at_leader};
    LEAT_TRY(tour_find_leaders(&tour));
    LEAT_TRY(tour_narrow(&tour, before, count));
    return tour_complete(&tour);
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
