/* A partition's memory of its idempotent producers: the last five batches of each, so that a retry
 * is stored once and nothing overtakes. It is a function of the log, saved with each checkpoint and
 * brought up to date by replay. Zero is empty. The partition's lock guards it.
 *   P1  A cut at or above the watermark leaves the state that the shorter log gives: each batch
 *       there has an undo record. A deeper cut forgets what it cannot restore.
 *   P2  Until a producer may have been forgotten, one that is unknown must start at sequence 0. So
 *       no batch overtakes a first one that another node refused.
 *   P3  On a replicated partition an older retry is still known to be stored, though not where.
 *       Java's producer sends such a one: it goes on at a new leader while a batch hangs at the
 *       old, and would take OUT_OF_ORDER_SEQUENCE_NUMBER as a reason to retry until it times out.
 *   P4  A copy of the log learns all that is remembered. Compaction keeps those batches' headers,
 *       and the ones before the start are sent to it apart.
 */
#pragma once

#include "broker/replica/transactions.h"
#include "common/base/arena.h"
#include "common/base/reader.h"
#include "common/base/table.h"
#include "common/wire/batch.h"
#include "common/wire/messages.h"

/* Beyond this many in one partition, those that have been silent longest are forgotten. */
#define MAX_PRODUCERS 100000
/* Beyond this many batches above the watermark, the oldest lose their undo records. */
#define MAX_UNDO_RECORDS 16384

struct producers {
    struct table by_id;
    struct undo_log *undo; /* NULL while it is not needed. */
    int64_t end;           /* Of the last batch. */
    bool alone;
    bool forgetful; /* The log may have held producers that are not here. */
    bool inherited; /* Not saved. */
};

struct stored_batch {
    int64_t base_offset;
    int64_t max_time_ms;
    int32_t base_sequence;
    int32_t last_offset_delta;
};

void producers_free(struct producers *producers);
/* A Kafka error, or none. For a retry, `*original` is the batch as it was stored; else NULL.
 * With KAFKA_DUPLICATE_SEQUENCE_NUMBER (P3) it is a later batch of the same producer. */
int16_t producers_check(const struct producers *producers, const struct batch_header *header,
                        const struct stored_batch **original, leat_error *err);
/* One of these for every batch of the log, in order, with a producer or without. */
void producers_note_append(struct producers *producers, const struct batch_header *header,
                           int64_t append_ms);
void producers_note_marker(struct producers *producers, const struct batch_header *header,
                           int32_t coordinator_epoch, int64_t append_ms);

/* Each number is -1 if the log has nothing to tell it by. */
struct producer_standing {
    int64_t last_marker;
    int32_t coordinator_epoch;
    int16_t epoch;
    bool in_transaction;
};

struct producer_standing producers_standing(const struct producers *producers, int64_t id);
/* Without the offsets of their open transactions. */
struct described_producer_array producers_describe(const struct producers *producers,
                                                   struct arena *arena);
/* A batch was not stored. Later ones must wait for its retry, even if P2 has ceased to hold, or
 * ceases before they come. */
void producers_note_refusal(struct producers *producers, const struct batch_header *header,
                            int64_t now_ms);
/* Producers may come from an earlier topic of the same name, at any sequence. No error would do for
 * them: librdkafka gives up for good on either of the two that could say so. */
void producers_inherit(struct producers *producers);
/* A sole replica is never cut, so it keeps no undo records. */
void producers_set_alone(struct producers *producers, bool alone);
/* Drops the undo records of the batches below the watermark. */
void producers_settle(struct producers *producers, int64_t high_watermark);
/* The log now ends at `end`. With `wholly`, it is empty and starts there. */
void producers_truncate(struct producers *producers, int64_t end, bool wholly);
/* After a cut or a review. The transactions have no limit on what they can undo, so they say who is
 * in one. */
void producers_agree_with(struct producers *producers, const struct transactions *transactions);
/* Forgets those last heard from before the time given, unless they are in a transaction, and says
 * whether there were any. */
bool producers_expire(struct producers *producers, int64_t before_ms);
/* Whether the batch is among its producer's last five, or is its last marker. */
bool producers_remember(const struct producers *producers, const struct batch_header *header);
/* Fills the empty `out` with the remembered batches that lie wholly before `start`, in order and
 * without their records. */
void producers_list_before(const struct producers *producers, int64_t start, struct buffer *out);
/* For each of such a list, while the log is empty. */
void producers_note_deleted(struct producers *producers, const struct batch_header *header,
                            int64_t now_ms);

void producers_save(const struct producers *producers, struct buffer *out);
/* Reads to the end of `in`. */
void producers_restore(struct producers *producers, struct reader *in);
