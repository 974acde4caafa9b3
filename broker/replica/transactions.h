/* What a partition knows of the transactions in its log: those that hold back the last stable
 * offset, and those that were aborted. Like its producers, this is a function of the log, saved
 * with each checkpoint and brought up to date by replay. The partition's lock guards it.
 *
 *   X1  A transaction is unstable from its first batch until the watermark passes its marker.
 *   X2  A cut at or above the watermark leaves the state that the shorter log gives. A deeper one
 *       cannot reopen a committed transaction, so such a log is copied afresh.
 *   X3  An aborted transaction is listed for just as long as its marker is in the log. A consumer
 *       that was told of it and met no marker would drop the producer's later records too.
 *   X4  A batch below the log's purged end opens no transaction. Every replica has compacted past
 *       it, so what records it has are committed. And its marker may never come: a repair, or a
 *       change of leader during a copy, can join a log that kept the batch to one that kept
 * neither.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/reader.h"
#include "common/wire/marker.h"
#include "common/wire/messages.h"

#define NO_MARKER INT64_MAX

struct txn_span {
    int64_t producer_id;
    int64_t first;
    int64_t marker; /* Or NO_MARKER. */
    union {
        int64_t epoch; /* Of an unstable one: its first batch's. */
        int64_t floor; /* Of an aborted one: none that is aborted later has a batch before this. */
    };
};

/* Zero is empty. */
struct transactions {
    VECTOR(struct txn_span) unstable; /* By first offset. */
    VECTOR(struct txn_span) aborted;  /* By marker. */
    bool active;                      /* It has had a batch or a marker lately. Not saved. */
};

void transactions_free(struct transactions *transactions);
void transactions_begin(struct transactions *transactions, int64_t producer_id, int16_t epoch,
                        int64_t offset);
/* Does nothing unless the producer has one open. */
void transactions_end(struct transactions *transactions, const struct marker *marker,
                      int64_t offset);
/* One of those two, if it applies to this transactional batch. */
void transactions_note(struct transactions *transactions, const uint8_t *batch,
                       const struct batch_header *header);
void transactions_settle(struct transactions *transactions, int64_t high_watermark);
void transactions_truncate(struct transactions *transactions, int64_t end);
/* Makes up for batches that were missed, from `first_lost` on. `found` has noted all from `from`,
 * before which no transaction began that was still open at `first_lost`. */
void transactions_correct(struct transactions *transactions, const struct transactions *found,
                          int64_t from, int64_t first_lost);
/* Forgets the aborted ones whose markers lie before the log's start. */
void transactions_trim(struct transactions *transactions, int64_t start);
/* And those whose markers compaction has removed, which are given in rising order. */
void transactions_forget(struct transactions *transactions, const int64_t *markers, size_t count);

int64_t transactions_last_stable(const struct transactions *transactions, int64_t high_watermark);
/* The first offset of the producer's open transaction, or -1. */
int64_t transactions_open_since(const struct transactions *transactions, int64_t producer_id);
bool transactions_is_aborted(const struct transactions *transactions, int64_t producer_id,
                             int64_t offset);
/* Those with a batch or their marker in [from, to). */
struct aborted_transaction_array transactions_aborted(const struct transactions *transactions,
                                                      int64_t from, int64_t to,
                                                      struct arena *arena);

void transactions_save(const struct transactions *transactions, struct buffer *out);
void transactions_restore(struct transactions *transactions, struct reader *in);
