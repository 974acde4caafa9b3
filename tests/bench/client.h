/* One job for two client libraries. client.c times it and checks it; client_leat.c and
 * client_rdkafka.c each do it in their library's fastest safe way: idempotence and acks=all in
 * producing, CRC checks in consuming. The topic has one partition, and record N carries N. */
#pragma once

#include "tests/bench/support.h"

enum {
    VALUE_BYTES = 100,
    LINGER_MS = 5
};

struct job {
    const char *broker;
    const char *topic;
    int64_t total;
    bool transactions; /* One for each record. Only libleat's program heeds it. */
    int64_t done;
    uint8_t value[VALUE_BYTES];
};

/* Makes `value` that of the next record. */
static inline void job_advance(struct job *job)
{
    store_i64(job->value, job->done++);
}

static inline void job_receive(struct job *job, const void *value, size_t size)
{
    if (size != VALUE_BYTES || load_i64(value) != job->done ||
        memcmp((const uint8_t *)value + sizeof job->done, job->value + sizeof job->done,
               VALUE_BYTES - sizeof job->done) != 0)
        die("record %lld is not what was sent", (long long)job->done);
    job->done++;
}

/* Each returns when its last record was acknowledged or received. */
int64_t client_produce(struct job *job);
int64_t client_consume(struct job *job);

/* The mode `steady`: record N, whose value is N in decimal, goes to partition N % `partitions` when
 * it is due, until standard input ends. The library has its defaults, with idempotence. */
struct steady {
    const char *broker;
    const char *topic;
    int64_t partitions;
    int64_t records_per_s;
    int64_t timeout_ms; /* For requests and connections, or 0 for the default. */
    int64_t began_ns;
    int64_t sent;
    char value[24];
    int32_t partition;
    void *token;
};

/* Waits until the next record is due, and sets the last three fields for it. False at the end. */
bool steady_advance(struct steady *steady);
/* Prints the record's number and the time. */
void steady_acknowledged(const void *token);
void client_send_steadily(struct steady *steady);

const char *client_version(void);
