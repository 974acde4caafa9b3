/* A cluster of mock brokers on the simulator's network, for what one real broker will not do on
 * cue: move leaders, refuse at random, and serve odd or damaged bytes. It has one topic, "t", whose
 * logs all its brokers share, and keeps Kafka's rules on sequence numbers. */
#pragma once

#include "client/core/client.h"
#include "common/wire/record.h"
#include "tests/sim/network.h"
#include "tests/unit/harness.h"

enum {
    MOCK_BROKERS = 3,
    MOCK_PARTITIONS = 4,
    MOCK_REMEMBERED = 5
};

struct mock_log {
    int32_t leader;
    int32_t epoch;
    int64_t epoch_start; /* Where the log ended when the epoch began. */
    int64_t end;
    bool is_damaged_at_end; /* A fetch from there gets CORRUPT_MESSAGE. */
    struct buffer batches;
    struct batch_header recent[MOCK_REMEMBERED]; /* Of the one producer; the latest first. */
    size_t recent_count;
};

struct mock {
    struct schedule schedule;
    struct network network;
    struct host host;
    struct loop *loop;
    struct mock_broker {
        struct mock *mock;
        int32_t id;
        struct listener *listener;
    } brokers[MOCK_BROKERS];
    struct list peers;
    struct mock_log logs[MOCK_PARTITIONS];
    leat_client *client;

    /* Change these at any time. Odds are one in so many, and 0 is never. */
    bool is_old;           /* It serves only the oldest versions. */
    uint64_t refuse_odds;  /* A batch gets an error that may pass, before or after it is stored. */
    uint64_t reject_odds;  /* A batch gets an error that will not. */
    uint64_t silence_odds; /* A connection stops answering. */
    uint64_t garble_odds;  /* A byte of a reply is changed. */
    int32_t fetch_bytes;   /* Records are cut off here, after the first batch. 0 for no limit. */
};

struct mock *mock_open(uint64_t seed, const leat_options *options);
void mock_close(struct mock *mock);
void mock_move_leader(struct mock *mock, int32_t partition, int32_t leader);
/* Appends a batch that spans `span` offsets, with a record at each offset whose bit is in
 * `present`. A record's value is its offset. */
void mock_append(struct mock *mock, int32_t partition, int32_t span, uint64_t present,
                 uint16_t attributes);
