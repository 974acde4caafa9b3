/* Transactional producers and read_committed readers made of bare requests, and a model of what
 * they have been told. A deal is one transaction, as the model knows it:
 *   M1  It has one outcome, whether an answer, a record or a group's offset shows it.
 *   M2  It commits only if its producer asked for that.
 *   M3  A reader gets all the records of a committed one, once and in order.
 *   M4  A group's stable offset is that of the last committed one that had offsets.
 * The history knows nothing of these records, so their topic must not be audited. */
#pragma once

#include "tests/sim/cast.h"

#define MAX_DEALS 4096
#define MAX_DEALERS 3
#define LONG_TIMEOUT_MS 900000

struct deal {
    int32_t number; /* From 1. It is also the offset that the deal commits. */
    int32_t key;    /* Deals that share it write the same keys. At first it is the number. */
    int32_t written[MAX_PARTITIONS];
    bool commit_asked;
    enum outcome outcome;
};

enum move {
    INIT,
    ADD_PARTITION,
    WRITE,
    ADD_OFFSETS,
    SEND_OFFSETS,
    COMMIT,
    ABORT,
    FETCH_OFFSET,
};

/* One request at a time, to any node. */
struct line {
    struct probe probes[MAX_NODES];
    struct probe *busy;
    int64_t sent_us;
};

/* A producer. Its group has the same name as its transactional id. */
struct dealer {
    struct deals *deals;
    char id[16];
    bool classic; /* From before KIP-890. */
    int32_t timeout_ms;
    int64_t producer_id;
    int16_t epoch;
    int32_t sequences[MAX_PARTITIONS];
    struct deal *deal;         /* The latest. */
    struct deal *with_offsets; /* The latest whose offsets were taken, until its fate is seen. */
    int64_t stable_offset;
    bool init_is_astray; /* An InitProducerId went unanswered, and may yet fence it. */
    struct line line;
    enum move move;
    int32_t partition;
};

struct deal_reader {
    struct deals *deals;
    struct line line;
    int32_t partition;
    int64_t next[MAX_PARTITIONS];
    int64_t last_stable[MAX_PARTITIONS]; /* These two are from the latest answer. */
    int64_t high_watermark[MAX_PARTITIONS];
    int32_t seen[MAX_DEALS][MAX_PARTITIONS];
    size_t records;
    size_t dropped_records;
    int64_t first_abort; /* The offset of the first such marker that it has met, or 0. */
};

struct deals {
    struct world *world;
    struct topic_history *topic;
    struct deal all[MAX_DEALS];
    int32_t count;
    struct dealer dealers[MAX_DEALERS];
    struct deal_reader reader;
};

/* ---- deals.c ---- */

/* Makes the topic, and those of both coordinators. */
struct deals *deals_open(struct world *world, struct topic_rules rules);
/* Heals the cluster, waits for every transaction to end, checks the model, and frees it. */
void deals_close(struct deals *deals);
void deal_settle(struct deals *deals, struct deal *deal, enum outcome outcome);
/* Each gives a node that believes it has the role, rightly or not; failing that, any node. */
struct sim_node *deals_leader(struct deals *deals, int32_t partition);
struct sim_node *dealer_coordinator(const struct dealer *dealer);
struct sim_node *dealer_group_coordinator(const struct dealer *dealer);
/* The part of its coordinator that holds its id. There must be one. */
struct bucket *dealer_bucket(const struct dealer *dealer);

void line_send(struct line *line, struct sim_node *node, enum api_key key, int16_t version,
               const void *request);
/* Whether the request has been answered, lost or given up on. */
bool line_is_done(const struct line *line);
/* Waits for that. NULL without an answer. */
const void *line_reply(struct line *line);
void line_close(struct line *line);

/* ---- deals_producer.c: each int is Kafka's error, or NO_REPLY. ---- */

bool error_may_pass(int error);
struct deal *dealer_begin(struct dealer *dealer);
void dealer_send(struct dealer *dealer, enum move move, int32_t partition);
/* Tells the model what the answer says. */
int dealer_reply(struct dealer *dealer);
/* Asks until the answer is definite. */
int dealer_do(struct dealer *dealer, enum move move, int32_t partition);
/* The same, and it must succeed. Its partition is the first. */
#define dealer_must(dealer, move) \
    EXPECT((dealer)->deals->world, dealer_do(dealer, move, 0) == KAFKA_NONE)
/* Asks the first partition's leader for an abort marker, as an operator's tool does. */
void dealer_send_marker(struct dealer *dealer, int32_t coordinator_epoch);
/* These must succeed, and first add to the transaction what a classic producer has to. */
void dealer_write(struct dealer *dealer, int32_t partition);
void dealer_send_offsets(struct dealer *dealer);
/* Begins a deal, with a record in each partition and with offsets. */
struct deal *dealer_begin_everywhere(struct dealer *dealer);

/* ---- deals_reader.c ---- */

void reader_send_fetch(struct deal_reader *reader, int32_t partition, int32_t max_bytes);
/* False if it brought an error, or there was none. */
bool reader_take_reply(struct deal_reader *reader);
/* Reads up to the last stable offset of each partition. */
void reader_catch_up(struct deal_reader *reader, int32_t max_bytes);
/* Reads on until no transaction is open, and checks M3. */
void reader_finish(struct deal_reader *reader, int32_t max_bytes);
/* Has the reader start again from the beginning. */
void reader_rewind(struct deal_reader *reader);
