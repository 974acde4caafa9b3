/* Producers as their partitions know them, and transactions that hang.
 *
 * A coordinator names a partition from before a transaction's first batch there until its marker is
 * committed. So one hangs if it is open before and after a moment at which no coordinator names the
 * partition for its producer. Its age does not matter. */
#include "client/admin/tour.h"

#include "client/core/offsets.h"
#include "client/core/result.h"
#include "client/core/topic_name.h"
#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define DESCRIBE_PRODUCERS_VERSION 0
#define WRITE_TXN_MARKERS_VERSION 1

/* The names of topics are borrowed. */
struct survey {
    bool only_open;
    VECTOR(leat_producer_state) found;
};

static leat_status describe_at_leader(struct tour *tour, struct wire_int32s partitions,
                                      struct call *call)
{
    struct survey *survey = tour->context;
    struct txn_topic topic = {leat_str(tour->topic), partitions};
    struct describe_producers_request request = {{&topic, 1}};
    call->key = API_DESCRIBE_PRODUCERS;
    call->max_version = DESCRIBE_PRODUCERS_VERSION;
    call->request = &request;
    LEAT_TRY(errand_ask(tour->errand, call));

    struct producers_of_topic_array topics =
        ((const struct describe_producers_response *)call->response)->topics;
    for (size_t i = 0; topics.count > 0 && i < topics.items->partitions.count; i++) {
        const struct producers_of_partition *said = &topics.items->partitions.items[i];
        if (!tour_note(tour, said->index, said->error))
            continue;
        tour->stops[said->index].done = true;
        for (size_t j = 0; j < said->producers.count; j++) {
            const struct described_producer *each = &said->producers.items[j];
            if (!survey->only_open || each->open_since_offset >= 0)
                *VECTOR_PUSH(&survey->found) = (leat_producer_state){tour->topic,
                                                                     said->index,
                                                                     each->id,
                                                                     each->epoch,
                                                                     each->coordinator_epoch,
                                                                     each->last_sequence,
                                                                     each->last_time_ms,
                                                                     each->open_since_offset};
        }
    }
    return LEAT_OK;
}

static leat_status visit_leaders(struct tour *tour, int32_t partition)
{
    LEAT_TRY(topic_check_name(leat_str(tour->topic), &tour->errand->error));
    LEAT_TRY(tour_find_leaders(tour));
    if (partition != LEAT_ALL_PARTITIONS)
        LEAT_TRY(tour_narrow(tour, &(leat_offset){.partition = partition}, 1));
    return tour_complete(tour);
}

static leat_status survey_topic(struct errand *errand, const char *topic, int32_t partition,
                                struct survey *survey)
{
    struct tour tour = {
        .errand = errand, .topic = topic, .visit = describe_at_leader, .context = survey};
    return visit_leaders(&tour, partition);
}

static leat_status survey_all_topics(struct errand *errand, struct survey *survey)
{
    const struct metadata_response *cluster;
    LEAT_TRY(errand_describe(errand, NULL, 0, &cluster));
    for (size_t i = 0; i < cluster->topics.count; i++) {
        const char *topic =
            (const char *)arena_copy(&errand->arena, cluster->topics.items[i].name).data;
        leat_status status = survey_topic(errand, topic, LEAT_ALL_PARTITIONS, survey);
        if (status != LEAT_OK && status != LEAT_NOT_FOUND) /* Or it has just been deleted. */
            return error_wrap(&errand->error, "%s", topic);
    }
    return LEAT_OK;
}

static int compare_states(const void *a, const void *b)
{
    const leat_producer_state *first = a;
    const leat_producer_state *second = b;
    int order =
        offsets_compare(&(leat_offset){.topic = first->topic, .partition = first->partition},
                        &(leat_offset){.topic = second->topic, .partition = second->partition});
    return order != 0 ? order : compare_i64(&first->producer_id, &second->producer_id);
}

static leat_producer_states *publish(struct survey *survey)
{
    size_t count = survey->found.count;
    if (count > 0)
        qsort(survey->found.items, count, sizeof(leat_producer_state), compare_states);
    leat_producer_states *states = result_new(sizeof *states);
    *states = (leat_producer_states){count, RESULT_LIST(states, leat_producer_state, count)};
    for (size_t i = 0; i < count; i++) {
        *states->items[i] = survey->found.items[i];
        states->items[i]->topic = result_text(states, leat_str(survey->found.items[i].topic));
    }
    return states;
}

leat_status leat_describe_producers(leat_client *client, const char *topic, int32_t partition,
                                    leat_producer_states **producers, leat_error *err)
{
    struct errand errand = errand_begin(client);
    struct survey survey = {0};
    leat_status status = survey_topic(&errand, topic, partition, &survey);
    *producers = status == LEAT_OK ? publish(&survey) : NULL;
    free(survey.found.items);
    return errand_end(&errand, status, err, "describe the producers of %.*s",
                      BYTES_ARG(leat_str(topic)));
}

/* Whether one of `known` has the suspect's producer and partition. */
static leat_status check_coordinated(struct errand *errand, const leat_transactions *known,
                                     const leat_producer_state *suspect, bool *coordinated)
{
    *coordinated = false;
    for (size_t i = 0; i < known->count && !*coordinated; i++) {
        if (known->items[i]->producer_id != suspect->producer_id)
            continue;
        leat_transaction *transaction = NULL;
        leat_status status = errand_describe_transaction(errand, known->items[i]->id, &transaction);
        if (status == LEAT_NOT_FOUND) /* It has just expired. */
            continue;
        LEAT_TRY(status);
        *coordinated = offsets_search(transaction->partitions, leat_str(suspect->topic),
                                      suspect->partition) != NULL;
        leat_free(transaction);
    }
    return LEAT_OK;
}

static leat_status check_still_open(struct errand *errand, leat_producer_state *suspect, bool *open)
{
    struct survey again = {.only_open = true};
    leat_status status = survey_topic(errand, suspect->topic, suspect->partition, &again);
    *open = false;
    for (size_t i = 0; i < again.found.count; i++) {
        if (again.found.items[i].open_offset == suspect->open_offset) {
            *suspect = again.found.items[i];
            *open = true;
        }
    }
    free(again.found.items);
    return status;
}

/* Drops from a survey of open transactions those that do not hang. */
static leat_status keep_hanging(struct errand *errand, struct survey *survey)
{
    size_t count = survey->found.count;
    if (count == 0)
        return LEAT_OK;
    struct list_transactions_request filter = {
        .producer_ids = {ARENA_NEW(&errand->arena, int64_t, count), count}, .longer_than_ms = -1};
    for (size_t i = 0; i < count; i++)
        filter.producer_ids.items[i] = survey->found.items[i].producer_id;
    leat_transactions *known = NULL;
    leat_status status = errand_list_transactions(errand, &filter, &known);
    survey->found.count = 0;
    for (size_t i = 0; i < count && status == LEAT_OK; i++) {
        leat_producer_state suspect = survey->found.items[i];
        bool coordinated;
        bool hangs = false;
        status = check_coordinated(errand, known, &suspect, &coordinated);
        if (status == LEAT_OK && !coordinated)
            status = check_still_open(errand, &suspect, &hangs);
        if (hangs)
            survey->found.items[survey->found.count++] = suspect;
    }
    leat_free(known);
    return status;
}

leat_status leat_find_hanging_transactions(leat_client *client, const char *topic,
                                           leat_producer_states **hanging, leat_error *err)
{
    struct errand errand = errand_begin(client);
    struct survey survey = {.only_open = true};
    leat_status status = topic == NULL ? survey_all_topics(&errand, &survey)
                                       : survey_topic(&errand, topic, LEAT_ALL_PARTITIONS, &survey);
    if (status == LEAT_OK)
        status = keep_hanging(&errand, &survey);
    *hanging = status == LEAT_OK ? publish(&survey) : NULL;
    free(survey.found.items);
    return errand_end(&errand, status, err, "find hanging transactions in %s",
                      topic == NULL ? "all topics" : topic);
}

/* A marker ends whatever its producer has open, and the producer may resume while a try is refused
 * or its answer is lost. So each try looks again. */
static leat_status abort_at_leader(struct tour *tour, struct wire_int32s partitions,
                                   struct call *call)
{
    leat_producer_state *producer = tour->context;
    struct survey survey = {.found = {.items = producer, .count = 1}};
    LEAT_TRY(keep_hanging(tour->errand, &survey));
    if (survey.found.count == 0)
        return error_set(&tour->errand->error, LEAT_BUSY,
                         "it does not hang: it has just ended, or its coordinator will end it in "
                         "all its partitions");
    struct txn_topic topic = {leat_str(tour->topic), partitions};
    struct asked_marker marker = {.producer_id = producer->producer_id,
                                  .producer_epoch = (int16_t)producer->producer_epoch,
                                  .topics = {&topic, 1},
                                  .coordinator_epoch = MAX(producer->coordinator_epoch, 0)};
    struct write_txn_markers_request request = {{&marker, 1}};
    call->key = API_WRITE_TXN_MARKERS;
    call->max_version = WRITE_TXN_MARKERS_VERSION;
    call->request = &request;
    LEAT_TRY(errand_ask(tour->errand, call));

    struct marker_result_array results =
        ((const struct write_txn_markers_response *)call->response)->markers;
    if (results.count == 1 && results.items->topics.count == 1 &&
        results.items->topics.items->partitions.count == 1) {
        const struct txn_partition_result *said = results.items->topics.items->partitions.items;
        if (tour_note(tour, said->index, said->error))
            tour->stops[said->index].done = true;
    }
    return LEAT_OK;
}

static leat_status abort_hanging(struct errand *errand, leat_offset start, struct survey *survey)
{
    if (start.partition < 0)
        return error_set(&errand->error, LEAT_INVALID, "name one partition");
    LEAT_TRY(survey_topic(errand, start.topic, start.partition, survey));
    size_t at = 0;
    while (at < survey->found.count && survey->found.items[at].open_offset != start.offset)
        at++;
    if (at == survey->found.count)
        return error_set(&errand->error, LEAT_NOT_FOUND, "no open transaction begins there");
    struct tour tour = {.errand = errand,
                        .topic = start.topic,
                        .visit = abort_at_leader,
                        .context = &survey->found.items[at]};
    return visit_leaders(&tour, start.partition);
}

leat_status leat_abort_hanging_transaction(leat_client *client, const char *topic,
                                           int32_t partition, int64_t offset, leat_error *err)
{
    struct errand errand = errand_begin(client);
    struct survey survey = {.only_open = true};
    leat_status status = abort_hanging(&errand, offset_of(topic, partition, offset), &survey);
    free(survey.found.items);
    return errand_end(&errand, status, err,
                      "abort the transaction at offset %" PRId64 " of %.*s-%" PRId32, offset,
                      BYTES_ARG(leat_str(topic)), partition);
}
