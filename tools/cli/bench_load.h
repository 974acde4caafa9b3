/* The records of `leat bench`, and the check that they all came back. A value is
 *
 *     0       4     8          16
 *     | "LEAT" | run | sequence | filler ...
 *
 * where the filler is JSON-like text that the sequence number picks out of a fixed pool. So any
 * process can check any byte, and compression finds about as much as in real records. */
#pragma once

#include "common/base/buffer.h"

#include <leat/leat.h>

#define LOAD_MIN_BYTES 16
#define LOAD_MAX_BYTES (64 << 20)

struct load {
    uint32_t run; /* Tells this run's records from others in the topic. */
    struct buffer pool;
};

struct load load_new(uint32_t run);
void load_free(struct load *load);
/* `size` is at least LOAD_MIN_BYTES. */
void load_fill(const struct load *load, uint64_t sequence, uint8_t *value, size_t size);

/* What has been read of one run. Zero but for `load` and `partition_count` to start with. */
struct tally {
    const struct load *load;
    size_t partition_count;
    uint64_t *next_sequences; /* By partition: the least that may come next. */
    uint64_t count;
    uint64_t digest; /* Of the sequence numbers, in any order. */
};

/* Fails if the record is of any run and damaged, or of this run and out of order or repeated.
 * `*sequence` is -1 unless it is of this run. */
MUST_USE leat_status tally_add(struct tally *tally, const leat_record *record, int64_t *sequence,
                               leat_error *err);
/* Fails unless exactly the sequence numbers below `expected` were added. */
MUST_USE leat_status tally_check(const struct tally *tally, uint64_t expected, leat_error *err);
void tally_free(struct tally *tally);
