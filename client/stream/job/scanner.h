/* Reads one partition of a job's own topic, committed records only, without waiting. */
#pragma once

#include "client/stream/job/names.h"
#include "client/stream/job/site.h"

#define SCANNER_RECORDS 64

/* Zero is closed. */
struct scanner {
    leat_consumer *consumer;
    struct job_name topic;
    int32_t partition;
    int64_t offset; /* All before this has been given. */
    leat_record records[SCANNER_RECORDS];
    size_t count;
    size_t next;
};

/* Opens it, or moves it. The first call says about how much a fetch should bring. */
MUST_USE leat_status scanner_seek(struct scanner *scanner, leat_client *client, const char *topic,
                                  int32_t partition, int64_t offset, int64_t fetch_bytes,
                                  leat_error *err);
/* Gives the next record, which lasts until the next call; LEAT_AGAIN; or LEAT_END if there are none
 * before `end_offset`. */
MUST_USE leat_status scanner_next(struct scanner *scanner, int64_t end_offset,
                                  const leat_record **record, leat_error *err);
void scanner_close(struct scanner *scanner);

/* Marks the error as one of records that are gone, and returns its status. */
leat_status scanner_blame_trimming(leat_error *err);
/* Another owner of a task may trim what this one is reading, and then a reading that starts afresh
 * gets further. So such an error is believed only when it comes twice in a row. Returns whether to
 * start afresh. `last` is zero at first. */
bool scanner_doubts(leat_error *last, const leat_error *err);
