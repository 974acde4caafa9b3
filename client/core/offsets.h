/* Lists of leat_offset, and the requests about a group's offsets that both consumers and
 * administrators make. Lists are sorted by topic and partition, which is how requests nest them. */
#pragma once

#include <leat/leat.h>

#include "common/wire/codec.h"

/* The newest versions that name topics, and one group, directly. */
#define OFFSET_COMMIT_VERSION 8
#define OFFSET_FETCH_VERSION 7

static inline leat_offset offset_of(const char *topic, int32_t partition, int64_t offset)
{
    return (leat_offset){.topic = topic, .partition = partition, .offset = offset, .time_ms = -1};
}

int offsets_compare(const void *a, const void *b);
void offsets_sort(leat_offset *offsets, size_t count);
/* Checks a caller's list, and makes a sorted copy of it, text included. */
MUST_USE leat_status offsets_take_in(struct arena *arena, const leat_offset *given, size_t count,
                                     int64_t least_offset, leat_offsets *copy, leat_error *err);
/* NULL if it is not in the list. */
leat_offset *offsets_search(leat_offsets offsets, leat_bytes topic, int32_t partition);
/* How many from `at` on have that one's topic. */
size_t offsets_run(leat_offsets offsets, size_t at);
struct consumer_topic_array offsets_by_topic(struct arena *arena, leat_offsets offsets);

/* `epochs` has the leader epoch that goes with each offset, or is NULL. */
struct offset_commit_request_topic_array
offsets_to_commit(struct arena *arena, leat_offsets offsets, const int32_t *epochs);

/* Checks a reply against the partitions that were asked about. Set `asked`, and add each topic. */
struct roll_call {
    leat_offsets asked;
    bool *answered;
    int error;
};
void roll_call_add(struct roll_call *roll, leat_bytes topic,
                   struct partition_outcome_array outcomes);
/* The first error of those partitions. One that was left out has an outcome that is not known,
 * which gives KAFKA_NETWORK_EXCEPTION as no answer at all would. */
int roll_call_finish(struct roll_call *roll);

/* Reads a member's assignment. Text and items go into the arena. Empty bytes are no partitions. */
MUST_USE leat_status offsets_from_assignment(struct arena *arena, leat_bytes assignment,
                                             leat_offsets *offsets, leat_error *err);
/* Decodes a subscription or an assignment, each of which starts with a version of its own. */
MUST_USE leat_status consumer_bytes_decode(const struct wire_schema *schema, leat_bytes bytes,
                                           struct arena *arena, void *message, leat_error *err);
leat_bytes consumer_bytes_encode(const struct wire_schema *schema, const void *message,
                                 struct arena *arena);
