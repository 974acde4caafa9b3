/* A cluster of mock brokers on the simulator's network, for what one real broker will not do on
 * cue: move leaders, freeze, lag, refuse at random, and serve odd or damaged bytes. It has one
 * topic, "t", whose logs all its brokers share, and one group. It keeps Kafka's rules on sequence
 * numbers. */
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

/* What a broker says of the cluster. */
struct mock_view {
    struct leader_hint leaders[MOCK_PARTITIONS];
    int32_t coordinator;
    uint8_t topic_id; /* 0 if it denies the topic. */
};

struct mock_group {
    int32_t coordinator;
    struct offset_commit_request_partition committed[MOCK_PARTITIONS];
    int commits;
    int regressions; /* Commits that took an offset back. */
    int32_t generation;
};

struct mock {
    struct schedule schedule;
    struct network network;
    struct host host;
    struct loop *loop;
    struct mock_broker {
        struct mock *mock;
        int32_t id;
        struct listener *listener; /* NULL while it is killed. */
        bool is_frozen;            /* It accepts connections, and reads and says nothing. */
        bool is_fenced;            /* The others do not list it. */
        bool lags;                 /* It describes the cluster as in `view`. */
        struct mock_view view;
        int requests[API_KEY_LIMIT];
    } brokers[MOCK_BROKERS];
    struct list peers;
    struct mock_log logs[MOCK_PARTITIONS];
    struct mock_group group;
    uint8_t topic_id;
    leat_client *client;

    /* Change these at any time. Odds are one in so many, and 0 is never. */
    bool is_old;           /* It serves only the oldest versions. */
    uint64_t refuse_odds;  /* A batch gets an error that may pass, before or after it is stored. */
    uint64_t reject_odds;  /* A batch gets an error that will not. */
    uint64_t silence_odds; /* A connection stops answering. */
    uint64_t garble_odds;  /* A byte of a reply is changed. */
    int32_t fetch_bytes;   /* Records are cut off here, after the first batch. 0 for no limit. */
    bool is_leat;          /* It says so, hints at leaders, and has a new producer start at 0. */
    bool has_groups;
    int32_t follower; /* Where leaders send a consumer that has a rack. */
    int16_t follower_error;
    int16_t lookup_error;
    int16_t produce_error; /* Every batch gets it, and is stored only for REQUEST_TIMED_OUT. */
    int omissions; /* So many replies about partitions leave out the last, and do nothing for it. */
    int64_t metadata_delay_ms;
    bool holds_writes; /* Leaders sit on them, as when a follower in their in-sync sets stalls. */
    /* Answers the tools' requests about transactions, which are not served without it. */
    const void *(*answer_tools)(struct mock *mock, int key, struct arena *arena);
};

struct mock *mock_open(uint64_t seed, const leat_options *options);
/* With bootstrap addresses of one's own. Broker N is at mock:900N. */
struct mock *mock_open_at(const char *brokers, uint64_t seed, const leat_options *options);
void mock_close(struct mock *mock);
void mock_move_leader(struct mock *mock, int32_t partition, int32_t leader);
void mock_kill(struct mock *mock, int32_t id);
/* Starts it again, if need be at an address other than before. */
void mock_listen(struct mock *mock, int32_t id, uint16_t port);
/* As a controller would: unlists it, and gives its partitions and the group to the next broker. */
void mock_fence(struct mock *mock, int32_t id);
/* From now on the broker describes the cluster as it is now. */
void mock_lag(struct mock *mock, int32_t id);
/* Appends a batch that spans `span` offsets, with a record at each offset whose bit is in
 * `present`. A record's value is its offset. */
void mock_append(struct mock *mock, int32_t partition, int32_t span, uint64_t present,
                 uint16_t attributes);

/* For the mock's own files. */
struct mock_view mock_view_of(const struct mock_broker *broker);
struct node_endpoint mock_endpoint(const struct mock *mock, int32_t id);
/* How many of `count` partitions the next reply speaks of. */
size_t mock_answered(struct mock *mock, size_t count);
const void *mock_answer_group(struct mock_broker *broker, int key, const void *request,
                              struct arena *arena);
