/* A consumer that keeps a fetch session on one connection to a trio. It reads the topic "wide". */
#pragma once

#include "tests/unit/api/requests.h"

enum {
    WIDTH = 4,
    BY_NAME = 12,
    BY_ID = 13,
};

/* Creates "wide", with WIDTH empty partitions on all nodes, and waits until `leader` serves them.
 */
void given_wide_topic(int32_t leader);
/* One record, acknowledged by all. */
void produce_to(int32_t node, int32_t index);

struct consumer {
    struct call *call;
    int version;
    struct uuid topic_id;
    const char *topic;
    int32_t id; /* This and the epoch are those of the next request, and follow the replies. */
    int32_t epoch;
    int64_t offsets[2 * WIDTH];
};

struct consumer consumer_of(int32_t node, int version);

/* Partitions are given as digits. Zero is a request that names none and does not wait. */
struct polling {
    const char *name;
    const char *forget;
    const char *rack;
    int32_t wait_ms;
    int32_t min_bytes;
    int32_t max_bytes;
    bool committed;
};

#define SEND_POLL(consumer, ...) send_poll(consumer, (struct polling){__VA_ARGS__})
#define POLL(consumer, ...) polled(SEND_POLL(consumer, __VA_ARGS__))
struct consumer *send_poll(struct consumer *consumer, struct polling polling);
/* The reply in short. "0 1+ 2!6 3>2" is partition 0 without records, 1 with some, 2 with error 6
 * and 3 redirected to node 2. "!70" is an error for the whole request. */
const char *polled(struct consumer *consumer);
/* The first partition of the last reply. */
struct fetch_response_partition first_polled(struct consumer *consumer);

#define ck_assert_poll(consumer, expected, ...)             \
    do {                                                    \
        const char *in_short = POLL(consumer, __VA_ARGS__); \
        ck_assert_str_eq(in_short, expected);               \
    } while (0)
