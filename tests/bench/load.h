/* The load generator. It drives Leat, Kafka and the floors with the same bytes, as an idempotent
 * producer with acks=all and a consumer that checks CRCs, and writes each request by itself as real
 * clients do. It is one thread, and does as little else as it can. */
#pragma once

#include "common/wire/kafka_error.h"
#include "common/wire/record.h"
#include "tests/bench/link.h"

enum {
    MAX_IN_FLIGHT = 5,
    FETCH_BYTES = 1024 * 1024
};

struct place {
    const char *topic;
    int32_t partition;
};

/* What a broker acknowledged. `produce` writes a file of these, and `read` holds the log to it. */
struct receipt {
    int64_t offset;
    int32_t partition;
    int32_t count;
    uint64_t checksum;
};

/* A batch before its header is stamped for sending. */
struct draft {
    struct buffer bytes;
    struct batch_header header;
    uint64_t checksum;
};

struct producer {
    struct link link;
    int64_t id;
    int16_t epoch;
    int32_t *sequences; /* By partition. */
};

struct routes {
    const char *broker;
    const char **leaders; /* By partition; NULL where `broker` is the only node. */
    struct arena arena;
};

/* Reads broker=, topic= and replicas=. On a cluster it waits until all replicas are in sync. */
struct routes routes_find(char **arguments);

static inline const char *route_to(const struct routes *routes, int32_t partition)
{
    return routes->leaders == NULL ? routes->broker : routes->leaders[partition];
}

/* Dies unless `code` is no error. */
void check_kafka(int code, const char *what);
/* For `do request; while (must_retry(...))`: pauses after an error that may pass, and dies at one
 * that will not or that has lasted since `began_ns` for too long. */
bool must_retry(int code, const char *what, int64_t began_ns);

/* Adds a record to a checksum that starts at 0, and depends on their order. */
uint64_t checksum_add(uint64_t checksum, const struct record *record);
/* Rebuilds `draft` around `count` encoded records. */
void draft_fill(struct draft *draft, leat_bytes records, int32_t count, enum compression codec);

struct producer producer_open(const char *broker, int32_t partition_count);
void producer_close(struct producer *producer);
void producer_send(struct producer *producer, struct place place, struct draft *draft);
/* The next answer that has been read, or NULL. */
const struct produce_response_partition *producer_take_answer(struct producer *producer);
/* Stores one record, retrying while the partition is not ready, and returns its offset. */
int64_t produce_one(const char *broker, struct place place, leat_bytes value);

void fetch_send(struct link *link, struct place place, int64_t offset, int32_t wait_ms);
/* The next answer that has been read, or NULL. */
const struct fetch_response_partition *fetch_take_answer(struct link *link);
/* Both, retrying while the partition is not ready. */
const struct fetch_response_partition *fetch_now(struct link *link, struct place place,
                                                 int64_t offset);

/* Walks the whole batches of a fetch. Keep it from one fetch to the next, and set `left`. */
struct batch_walk {
    leat_bytes left;
    struct batch_header header;
    leat_bytes records;
    struct compressor compressor;
    struct buffer scratch;
};

/* Checks the next batch's CRC, and sets `header` and `records`. False at the end. */
bool walk_next_batch(struct batch_walk *walk);
bool walk_next_record(struct batch_walk *walk, struct record *record);
void walk_free(struct batch_walk *walk);

/* The modes; load.c lists their arguments. */
void run_create(char **arguments);
void run_delete(char **arguments);
void run_count(char **arguments);
void run_controller(char **arguments);
void run_probe(char **arguments);
void run_produce(char **arguments);
void run_read(char **arguments);
void run_tail(char **arguments);
