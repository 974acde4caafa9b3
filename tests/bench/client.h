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
const char *client_version(void);
