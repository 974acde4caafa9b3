/* Requests to a trio, in a line each. Unless told otherwise they are about partition 0 of the topic
 * "t", and the group "g". */
#pragma once

#include "tests/unit/api/trio.h"

/* One partition on all three nodes, led by `leader`. A NULL `min_in_sync` leaves the default. */
struct call *send_create(int32_t node, const char *name, int32_t leader, const char *min_in_sync);
int16_t creation_error(struct call *call);
/* Creates "t", and waits until all its replicas follow. */
void given_topic(int32_t leader, const char *min_in_sync);

/* One record. */
struct call *send_produce(int32_t node, int16_t acks);
struct produce_response_partition produced(struct call *call);
/* Fails the test unless it is acknowledged by all. Gives its offset. */
int64_t produce(int32_t node);

/* Zero is a fetch from offset 0 that names no rack and no epoch, and does not wait. */
struct fetching {
    int64_t offset;
    const char *rack;
    int32_t wait_ms;
    bool with_epoch;
    int32_t epoch;
};

#define SEND_FETCH(node, ...) send_fetch(node, (struct fetching){__VA_ARGS__})
#define FETCH(node, ...) fetched(SEND_FETCH(node, __VA_ARGS__))
struct call *send_fetch(int32_t node, struct fetching fetching);
struct fetch_response_partition fetched(struct call *call);

enum {
    LATEST = -1,
    EARLIEST = -2
};

struct list_offsets_response_partition list_offset(int32_t node, int64_t time_ms);
struct call *send_delete_records(int32_t node, int64_t offset);
struct delete_records_response_partition delete_records(int32_t node, int64_t offset);

struct call *send_metadata(int32_t node, const char *name, bool allow_auto_create);
struct metadata_topic look_up(int32_t node, const char *name);
struct metadata_partition partition_seen_by(int32_t node);
/* The value of one of a topic's settings. */
leat_bytes setting_of(int32_t node, const char *name, const char *setting);

struct found_coordinator find_coordinator(int32_t node, const char *group);
struct call *send_commit(int32_t node, int64_t offset);
int16_t commit_error(struct call *call);
/* With the group's error in place of the partition's. */
struct offset_fetch_response_partition committed(int32_t node);

/* The node after this one, in a ring. */
static inline int32_t next_node(int32_t node)
{
    return node % NODES + 1;
}

#define ck_assert_bytes(bytes, text)                                                \
    do {                                                                            \
        leat_bytes actual = (bytes);                                                \
        ck_assert_msg(bytes_is(actual, text), "%s is \"%.*s\", not \"%s\"", #bytes, \
                      BYTES_ARG(actual), text);                                     \
    } while (0)
