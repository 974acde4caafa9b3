/* The control loop only copies offsets, a partition of the offsets topic at a turn. The caller's
 * thread does the rest, which may have to read the disk and ask other nodes. */
#include "broker/group/lag.h"

#include "broker/backlog.h"
#include "broker/exposition.h"
#include "broker/group/groups.h"
#include "broker/probe.h"
#include "common/base/text.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_ROWS_SHOWN = 50000, /* Groups and offsets together. */
    MAX_ID_BYTES_SHOWN = 255,
};

struct group_row {
    leat_bytes id;
    size_t member_count;
    int32_t generation;
};

struct survey {
    struct broker *broker;
    int32_t next_bucket;
    bool finished;
    struct arena arena;
    VECTOR(struct group_row) groups;
    VECTOR(struct backlog_place) places; /* The committed offsets, */
    VECTOR(leat_bytes) place_groups;     /* and whose each is. */
    size_t omitted;
    size_t in_state[GROUP_STATE_COUNT];
    size_t loading_buckets;
    size_t failed_buckets;
    size_t memory_bytes;
};

/* A group is shown whole or not at all, so that a sum of its lags is never quietly short. */
static void copy_group(struct survey *survey, const struct group *group)
{
    survey->in_state[group->membership.state]++;
    size_t rows = survey->groups.count + survey->places.count + 1 + group->offsets.entries.count;
    if (rows > MAX_ROWS_SHOWN || group->id.size > MAX_ID_BYTES_SHOWN || !text_is_utf8(group->id)) {
        survey->omitted++;
        return;
    }
    leat_bytes id = arena_copy(&survey->arena, group->id);
    *VECTOR_PUSH(&survey->groups) =
        (struct group_row){id, group->membership.members.count, group->membership.generation};
    TABLE_EACH (struct offset_entry, entry, &group->offsets.entries) {
        if (!entry->committed || entry->value.offset < 0)
            continue;
        *VECTOR_PUSH(&survey->places) =
            (struct backlog_place){entry->value.topic_id, entry->partition, entry->value.offset};
        *VECTOR_PUSH(&survey->place_groups) = id;
    }
}

/* Stops after the first partition that holds any group. */
static void copy_some(void *context)
{
    struct survey *survey = context;
    const struct coordinator *coordinator = survey->broker->coordinator;
    for (bool copied = false; !copied && survey->next_bucket < coordinator->tenure.bucket_count;) {
        const struct bucket *bucket = &coordinator->tenure.buckets[survey->next_bucket++];
        survey->failed_buckets += bucket->state == BUCKET_FAILED;
        survey->loading_buckets += bucket->state == BUCKET_SETTLING ||
                                   bucket->state == BUCKET_UNREAD ||
                                   bucket->state == BUCKET_LOADING;
        if (bucket->state != BUCKET_READY)
            continue;
        TABLE_EACH (struct group, group, &bucket->entries)
            copy_group(survey, group);
        copied = bucket->entries.count > 0;
    }
    survey->finished = survey->next_bucket == coordinator->tenure.bucket_count;
    survey->memory_bytes = coordinator->bytes;
}

static void write_groups(const struct survey *survey, struct buffer *out)
{
    struct family family = family_start(out, "leat_groups", "gauge", "Groups in each state.");
    for (enum group_state state = 0; state < GROUP_STATE_COUNT; state++)
        family_add(family, LABELS({"state", leat_str(group_state_name(state))}),
                   survey->in_state[state]);
    expose_gauge(out, "leat_groups_memory_bytes", survey->memory_bytes,
                 "What all groups' members and offsets count against their limit.");
    expose_gauge(out, "leat_offsets_partitions_loading", survey->loading_buckets,
                 "Partitions of the offsets topic that have yet to be read since the start.");
    expose_gauge(out, "leat_offsets_partitions_unreadable", survey->failed_buckets,
                 "Partitions of the offsets topic whose groups are refused.");
    const struct group_row *rows = survey->groups.items;
    family = family_start(out, "leat_group_members", "gauge", "A group's members.");
    for (size_t i = 0; i < survey->groups.count; i++)
        family_add(family, LABELS({"group", rows[i].id}), rows[i].member_count);
    family = family_start(out, "leat_group_rebalances_total", "counter",
                          "Rebalances that a group has been through: its generation.");
    for (size_t i = 0; i < survey->groups.count; i++)
        family_add(family, LABELS({"group", rows[i].id}), (uint64_t)rows[i].generation);
}

/* What is not known has no sample, which says so better than a zero. */
static void add_lag(const struct survey *survey, size_t row, struct backlog backlog,
                    struct family records, struct family seconds)
{
    const struct backlog_place *place = &survey->places.items[row];
    struct topic *topic = catalog_find_id(survey->broker->catalog, place->topic);
    if (topic == NULL)
        return;
    char number[12];
    snprintf(number, sizeof number, "%d", place->partition);
    const struct label *labels = LABELS({"group", survey->place_groups.items[row]},
                                        {"topic", topic->name}, {"partition", leat_str(number)});
    if (backlog.records >= 0)
        family_add(records, labels, (uint64_t)backlog.records);
    if (backlog.age_ms >= 0)
        family_add_seconds(seconds, labels, (uint64_t)backlog.age_ms * 1000);
    topic_release(topic);
}

static leat_status write_lags(const struct survey *survey, struct buffer *out, leat_error *err)
{
    size_t count = survey->places.count;
    struct backlog *backlogs = mem_zalloc(count, sizeof *backlogs);
    leat_status status =
        backlogs_measure(survey->broker->backlogs, survey->places.items, backlogs, count, err);
    struct buffer later = {0};
    struct family records =
        family_start(out, "leat_group_lag_records", "gauge",
                     "Offsets between a group's committed offset and the end of the partition.");
    struct family seconds =
        family_start(&later, "leat_group_lag_seconds", "gauge",
                     "Time since the first record that a group has not committed was appended.");
    for (size_t i = 0; status == LEAT_OK && i < count; i++)
        add_lag(survey, i, backlogs[i], records, seconds);
    buffer_put(out, later.data, later.size);
    buffer_free(&later);
    free(backlogs);
    return status;
}

leat_status groups_write_metrics(struct broker *broker, struct buffer *out, size_t *omitted,
                                 leat_error *err)
{
    struct survey survey = {.broker = broker};
    leat_status status = LEAT_OK;
    while (status == LEAT_OK && !survey.finished)
        status = probe_control(broker, copy_some, &survey, err);
    if (status == LEAT_OK) {
        write_groups(&survey, out);
        status = write_lags(&survey, out, err);
    }
    *omitted = survey.omitted;
    arena_free(&survey.arena);
    free(survey.groups.items);
    free(survey.places.items);
    free(survey.place_groups.items);
    return status;
}
