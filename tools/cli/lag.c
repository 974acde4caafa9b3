#include "tools/cli/lag.h"

#include "common/base/clock.h"
#include "tools/cli/lookup.h"

#include <stdlib.h>

/* After this long without an answer, the ages that are missing stay unknown. */
enum {
    AGE_PATIENCE_MS = 5000,
    AGE_FETCH_BYTES = 16384,
    AGE_FETCH_WAIT_MS = 50
};

_Static_assert(offsetof(struct partition_lag, unread) == 0, "compare_places() orders these too");

static struct partition_lag *find(const struct lag *lag, const char *topic, int32_t partition)
{
    leat_offset key = {.topic = topic, .partition = partition};
    if (topic == NULL || lag->partitions.count == 0)
        return NULL;
    return bsearch(&key, lag->partitions.items, lag->partitions.count, sizeof(struct partition_lag),
                   compare_places);
}

static leat_status add_topic(leat_client *client, const char *topic, struct lag *lag,
                             leat_error *err)
{
    leat_offsets *starts = NULL;
    leat_offsets *ends = NULL;
    leat_status status = leat_find_offsets(client, topic, leat_at(LEAT_EARLIEST, 0), &starts, err);
    if (status == LEAT_OK)
        status = leat_find_offsets(client, topic, leat_at(LEAT_LATEST, 0), &ends, err);
    for (size_t i = 0; status == LEAT_OK && i < ends->count; i++) {
        const leat_offset *end = &ends->items[i];
        int64_t committed = offset_in(lag->commits, topic, end->partition);
        int64_t start = offset_in(starts, topic, end->partition);
        int64_t unread = MAX(committed, MAX(start, 0));
        *VECTOR_PUSH(&lag->partitions) = (struct partition_lag){
            .unread = {.topic = topic, .partition = end->partition, .offset = unread},
            .committed = committed,
            .end = end->offset,
            .records = MAX(end->offset - unread, 0),
            .age_ms = end->offset > unread ? -1 : 0,
        };
    }
    leat_free(starts);
    leat_free(ends);
    return status == LEAT_NOT_FOUND ? LEAT_OK : status; /* Deleted, and its offsets go with it. */
}

static leat_status add_topics(leat_client *client, const leat_group *group, struct lag *lag,
                              leat_error *err)
{
    struct words topics = {0};
    for (size_t i = 0; i < lag->commits->count; i++)
        words_add_once(&topics, lag->commits->items[i].topic);
    for (size_t i = 0; i < group->member_count; i++)
        for (size_t j = 0; j < group->members[i]->assignment.count; j++)
            words_add_once(&topics, group->members[i]->assignment.items[j].topic);
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < topics.count && status == LEAT_OK; i++)
        status = add_topic(client, topics.items[i], lag, err);
    free((void *)topics.items);
    if (lag->partitions.count > 0)
        qsort(lag->partitions.items, lag->partitions.count, sizeof(struct partition_lag),
              compare_places);
    return status;
}

static void note_owner(struct lag *lag, const leat_member *member)
{
    for (size_t i = 0; i < member->assignment.count; i++) {
        const leat_offset *place = &member->assignment.items[i];
        struct partition_lag *partition = find(lag, place->topic, place->partition);
        if (partition != NULL)
            partition->owner = member;
    }
}

/* Takes one record, or the news that there is none, from each of `left` partitions. */
static leat_status receive_ages(leat_consumer *consumer, size_t left, struct lag *lag,
                                leat_error *err)
{
    while (left > 0) {
        leat_record record = {0};
        leat_status status = leat_receive(consumer, AGE_PATIENCE_MS, &record, NULL);
        struct partition_lag *partition = find(lag, record.topic, record.partition);
        if (status == LEAT_TIMEOUT || partition == NULL)
            break;
        if (status == LEAT_END)
            partition->age_ms = 0;
        else if (status == LEAT_OK && record.time_ms >= 0)
            partition->age_ms = MAX(clock_wall_ms(&system_clock) - record.time_ms, 0);
        LEAT_TRY(leat_pause(consumer, record.topic, record.partition, err));
        left--;
    }
    return LEAT_OK;
}

/* The protocol has no request for the time at an offset, so this reads the record there. */
static leat_status measure_ages(leat_client *client, struct lag *lag, leat_error *err)
{
    struct places behind = {0};
    for (size_t i = 0; i < lag->partitions.count; i++)
        if (lag->partitions.items[i].records > 0)
            *VECTOR_PUSH(&behind) = lag->partitions.items[i].unread;
    if (behind.count == 0)
        return LEAT_OK;

    const leat_subscription *subscription =
        LEAT_SUBSCRIPTION(.report_ends = true, .if_gone = LEAT_GONE_EARLIEST,
                          .fetch_wait_ms = AGE_FETCH_WAIT_MS,
                          .partition_fetch_bytes = AGE_FETCH_BYTES);
    leat_consumer *consumer = NULL;
    leat_status status = leat_subscribe(client, NULL, subscription, &consumer, err);
    if (status == LEAT_OK)
        status = leat_assign(consumer, behind.items, behind.count, err);
    if (status == LEAT_OK)
        status = receive_ages(consumer, behind.count, lag, err);
    leat_consumer_close(consumer);
    free(behind.items);
    return status;
}

leat_status lag_measure(leat_client *client, const leat_group *group, struct lag *lag,
                        leat_error *err)
{
    *lag = (struct lag){0};
    LEAT_TRY(leat_get_group_offsets(client, group->name, &lag->commits, err));
    LEAT_TRY(add_topics(client, group, lag, err));
    for (size_t i = 0; i < group->member_count; i++)
        note_owner(lag, group->members[i]);
    return measure_ages(client, lag, err);
}

void lag_free(struct lag *lag)
{
    free(lag->partitions.items);
    leat_free(lag->commits);
}
