#include "client/core/offsets.h"

#include "client/core/topic_name.h"
#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

#define CONSUMER_BYTES_VERSION 3
#define MAX_CONSUMER_BYTES ((size_t)64 << 20)

static int compare_place(leat_bytes topic, int32_t partition, const leat_offset *other)
{
    int order = bytes_compare(topic, leat_str(other->topic));
    return order != 0 ? order : (partition > other->partition) - (partition < other->partition);
}

int offsets_compare(const void *a, const void *b)
{
    const leat_offset *first = a;
    return compare_place(leat_str(first->topic), first->partition, b);
}

void offsets_sort(leat_offset *offsets, size_t count)
{
    if (count > 1)
        qsort(offsets, count, sizeof *offsets, offsets_compare);
}

static leat_status check_one(const leat_offset *given, int64_t least_offset, leat_error *err)
{
    LEAT_TRY(topic_check_name(leat_str(given->topic), err));
    if (given->partition < 0 || given->offset < least_offset)
        return error_set(err, LEAT_INVALID,
                         "%s has no partition %" PRId32 " with an offset %" PRId64
                         ": neither can be negative",
                         given->topic, given->partition, given->offset);
    if (given->metadata != NULL && strlen(given->metadata) > INT16_MAX)
        return error_set(err, LEAT_INVALID, "an offset's metadata is over %d bytes long",
                         INT16_MAX);
    return LEAT_OK;
}

leat_status offsets_take_in(struct arena *arena, const leat_offset *given, size_t count,
                            int64_t least_offset, leat_offsets *copy, leat_error *err)
{
    if (given == NULL && count > 0)
        return error_set(err, LEAT_INVALID, "the list of partitions is NULL but not empty");
    leat_offset *items = ARENA_NEW(arena, leat_offset, count);
    for (size_t i = 0; i < count; i++) {
        LEAT_TRY(check_one(&given[i], least_offset, err));
        items[i] = given[i];
        items[i].topic = (const char *)arena_copy(arena, leat_str(given[i].topic)).data;
        items[i].metadata = (const char *)arena_copy(arena, leat_str(given[i].metadata)).data;
    }
    offsets_sort(items, count);
    for (size_t i = 1; i < count; i++)
        if (offsets_compare(&items[i - 1], &items[i]) == 0)
            return error_set(err, LEAT_INVALID, "%s-%" PRId32 " is listed twice", items[i].topic,
                             items[i].partition);
    *copy = (leat_offsets){count, items};
    return LEAT_OK;
}

leat_offset *offsets_search(leat_offsets offsets, leat_bytes topic, int32_t partition)
{
    size_t low = 0;
    for (size_t high = offsets.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = compare_place(topic, partition, &offsets.items[middle]);
        if (order == 0)
            return &offsets.items[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

size_t offsets_run(leat_offsets offsets, size_t at)
{
    size_t end = at + 1;
    while (end < offsets.count && strcmp(offsets.items[end].topic, offsets.items[at].topic) == 0)
        end++;
    return end - at;
}

struct consumer_topic_array offsets_by_topic(struct arena *arena, leat_offsets offsets)
{
    struct consumer_topic_array topics = {ARENA_NEW(arena, struct consumer_topic, offsets.count),
                                          0};
    int32_t *partitions = ARENA_NEW(arena, int32_t, offsets.count);
    for (size_t i = 0; i < offsets.count; i++)
        partitions[i] = offsets.items[i].partition;
    for (size_t at = 0, run; at < offsets.count; at += run) {
        run = offsets_run(offsets, at);
        topics.items[topics.count++] =
            (struct consumer_topic){leat_str(offsets.items[at].topic), {&partitions[at], run}};
    }
    return topics;
}

struct offset_commit_request_topic_array
offsets_to_commit(struct arena *arena, leat_offsets offsets, const int32_t *epochs)
{
    struct offset_commit_request_topic_array topics = {
        ARENA_NEW(arena, struct offset_commit_request_topic, offsets.count), 0};
    for (size_t at = 0, run; at < offsets.count; at += run) {
        run = offsets_run(offsets, at);
        struct offset_commit_request_topic *topic = &topics.items[topics.count++];
        topic->name = leat_str(offsets.items[at].topic);
        topic->partitions.items = ARENA_NEW(arena, struct offset_commit_request_partition, run);
        for (const leat_offset *one = &offsets.items[at]; topic->partitions.count < run; one++)
            topic->partitions.items[topic->partitions.count++] =
                (struct offset_commit_request_partition){
                    .index = one->partition,
                    .offset = one->offset,
                    .leader_epoch = epochs == NULL ? -1 : epochs[one - offsets.items],
                    .metadata = leat_str(one->metadata == NULL ? "" : one->metadata)};
    }
    return topics;
}

void roll_call_add(struct roll_call *roll, leat_bytes topic,
                   struct partition_outcome_array outcomes)
{
    if (roll->answered == NULL)
        roll->answered = mem_zalloc(roll->asked.count + 1, sizeof *roll->answered);
    for (size_t i = 0; i < outcomes.count; i++) {
        const leat_offset *place = offsets_search(roll->asked, topic, outcomes.items[i].index);
        if (place == NULL)
            continue;
        roll->answered[place - roll->asked.items] = true;
        if (roll->error == KAFKA_NONE)
            roll->error = outcomes.items[i].error;
    }
}

int roll_call_finish(struct roll_call *roll)
{
    for (size_t i = 0; roll->error == KAFKA_NONE && i < roll->asked.count; i++)
        if (roll->answered == NULL || !roll->answered[i])
            roll->error = KAFKA_NETWORK_EXCEPTION;
    free(roll->answered);
    return roll->error;
}

leat_status consumer_bytes_decode(const struct wire_schema *schema, leat_bytes bytes,
                                  struct arena *arena, void *message, leat_error *err)
{
    struct reader in = reader_of(bytes);
    int16_t version = reader_i16(&in, "version");
    if (in.failed_field != NULL || version < 0)
        return error_set(err, LEAT_CORRUPT, "a group member's %s has no version", schema->name);
    /* Later versions only add fields at the end. */
    struct wire_format format = {(int16_t)MIN(version, CONSUMER_BYTES_VERSION), false};
    return wire_decode(schema, format, &in, arena, MAX_CONSUMER_BYTES, message, err);
}

leat_bytes consumer_bytes_encode(const struct wire_schema *schema, const void *message,
                                 struct arena *arena)
{
    struct buffer out = {0};
    buffer_i16(&out, CONSUMER_BYTES_VERSION);
    wire_encode(schema, (struct wire_format){CONSUMER_BYTES_VERSION, false}, message, &out, NULL);
    leat_bytes bytes = arena_copy(arena, buffer_bytes(&out));
    buffer_free(&out);
    return bytes;
}

leat_status offsets_from_assignment(struct arena *arena, leat_bytes bytes, leat_offsets *offsets,
                                    leat_error *err)
{
    struct consumer_assignment assignment = {0};
    if (bytes.size > 0)
        LEAT_TRY(
            consumer_bytes_decode(&consumer_assignment_schema, bytes, arena, &assignment, err));
    size_t count = 0;
    for (size_t i = 0; i < assignment.topics.count; i++)
        count += assignment.topics.items[i].partitions.count;
    leat_offset *items = ARENA_NEW(arena, leat_offset, count);
    count = 0;
    for (size_t i = 0; i < assignment.topics.count; i++) {
        const struct consumer_topic *topic = &assignment.topics.items[i];
        const char *name = (const char *)arena_copy(arena, topic->name).data;
        for (size_t j = 0; j < topic->partitions.count; j++)
            items[count++] = offset_of(name, topic->partitions.items[j], LEAT_NO_OFFSET);
    }
    return offsets_take_in(arena, items, count, LEAT_NO_OFFSET, offsets, err);
}
