/* A partition's memory of its idempotent producers: the last five batches of each, so that a retry
 * is stored once and nothing overtakes. It is a function of the log, saved with each checkpoint and
 * brought up to date by replay. Zero is empty. The partition's lock guards it. */
#pragma once

#include "common/base/reader.h"
#include "common/base/table.h"
#include "common/wire/batch.h"

/* Beyond this many in one partition, those that have been silent longest are forgotten. */
#define MAX_PRODUCERS 100000

struct producers {
    struct table by_id;
};

struct stored_batch {
    int64_t base_offset;
    int64_t max_time_ms;
    int32_t base_sequence;
    int32_t last_offset_delta;
};

void producers_free(struct producers *producers);
/* A Kafka error, or none. For a retry, `*original` is the batch as it was stored; else NULL. */
int16_t producers_check(const struct producers *producers, const struct batch_header *header,
                        const struct stored_batch **original, leat_error *err);
void producers_note_append(struct producers *producers, const struct batch_header *header,
                           int64_t append_ms);
/* A batch that passed the check could not be stored. Later ones must wait for its retry. */
void producers_note_refusal(struct producers *producers, const struct batch_header *header,
                            int64_t now_ms);
/* Forgets those last heard from before the time given, and says whether there were any. */
bool producers_expire(struct producers *producers, int64_t before_ms);
bool producers_is_last_batch(const struct producers *producers, const struct batch_header *header);

void producers_save(const struct producers *producers, struct buffer *out);
void producers_restore(struct producers *producers, struct reader *in);
