/* One run of `leat bench`: its topic, the sending and the reading. With a rate, record N is due N /
 * rate seconds after the start and its latency counts from then, so a stall is charged to every
 * record that it held up. */
#pragma once

#include "common/base/histogram.h"
#include "tools/cli/bench_load.h"
#include "tools/cli/lookup.h"
#include "tools/cli/session.h"

/* A choice, and `linger_ms`, is -1 unless it was given. */
struct bench_options {
    int64_t count;
    int64_t size;
    int64_t rate; /* 0: as fast as they are taken. */
    int64_t warmup;
    int64_t keys;
    int64_t partitions;
    int64_t linger_ms;
    int64_t batch_bytes;
    int compression;
    int acks;
    bool json;
};

struct bench {
    const struct bench_options *options;
    struct session session;
    const char *topic;
    bool is_temporary;    /* The topic is ours to delete. */
    struct places starts; /* Where reading begins in each partition. */
    struct load load;
    struct tally tally;
    leat_consumer *consumer;

    uint64_t expected;   /* Records of this run, the warm-up included. */
    int64_t started_us;  /* When record 0 is due. */
    bool times_receipts; /* Latency runs to the consumer, not to the acknowledgement. */
    struct histogram latency_us;

    uint64_t records_read; /* Of any run, or none. */
    uint64_t bytes_read;
};

/* Connects, and creates the topic if `may_create`. With no argument the topic is a temporary one.
 * Call bench_close() whatever it returns. */
MUST_USE leat_status bench_open(struct bench *bench, struct invocation *call, bool may_create,
                                leat_error *err);
void bench_close(struct bench *bench);

/* Sends the expected records, from `started_us` on, and waits until all are acknowledged. It may
 * run on one thread while bench_read() runs on another. A NULL label shows no progress. */
MUST_USE leat_status bench_send(struct bench *bench, const char *label, leat_error *err);
/* Starts the consumer at `starts`. */
MUST_USE leat_status bench_subscribe(struct bench *bench, leat_error *err);
/* Reads until it has the expected records and has passed the present end, and checks them. */
MUST_USE leat_status bench_read(struct bench *bench, const char *label, leat_error *err);
