/* A partition's fields, for the rest of broker/replica. */
#pragma once

#include "broker/replica/partition.h"
#include "broker/replica/producers.h"
#include "broker/replica/transactions.h"

/* Of its transactions, after a loss: see review.h. */
struct doubt {
    int64_t first_lost;
    int64_t from;         /* That, or the first offset of a transaction that was open there. */
    int64_t failed_start; /* The log's start when a review last met damage; or -1. Not saved. */
    uint32_t changes;     /* Counts cuts and repairs. Not saved. */
};

/* Lives in its log's memory, under its log's lock and reference count. */
struct partition {
    struct list watches; /* Zero until the first watch. */
    struct producers producers;
    struct transactions *transactions; /* NULL until the log has had one. */
    uint32_t marker_purges;
    struct doubt *doubt; /* Or NULL. */
    int64_t high_watermark;
    struct replication *replication; /* This and the assignment are zero until the first. */
    /* At most one of these. A leader without followers has neither. */
    struct leader *leader;
    struct follower *follower;
    struct assignment assignment;
    enum role role;
    bool mirrored; /* See partition_mirror.h. */
    bool ticking;  /* Whether it is on these agendas of `replication`. */
    bool asking;
};

struct log *partition_lock(struct partition *partition);

/* For the cleaner. */
bool partition_was_aborted(struct log *log, const struct batch_header *header);
/* These are to replace [from, to). An abort marker that they lack has been compacted away on
 * another replica, so its records have gone from this one too, and it is forgotten (X3). The log
 * takes on that replica's purged end, as far as the batches go (X4). Follow with store_commit(). */
void partition_expect_repair(struct partition *partition, int64_t from, int64_t to,
                             int64_t purged_end, leat_bytes batches);
/* Whether a transactional batch opens nothing (X4). */
bool batch_is_decided(const struct batch_header *header, int64_t purged_end);

/* The rest need the lock. */

struct partition_view partition_locked_view(struct partition *partition);
/* Draws the consequences of a change to the log's bounds or to the assignment. */
void partition_advance(struct partition *partition);
/* Raises the watermark if that is higher, and wakes those whose goal is no longer ahead. */
void partition_commit(struct partition *partition, int64_t high_watermark);
void partition_wake_watches(struct partition *partition);
/* Stops leading or following. The caller holds a reference. */
void partition_resign(struct partition *partition);

/* For every batch of the log, in order. */
void partition_note_batch(struct partition *partition, const uint8_t *batch,
                          const struct batch_header *header, int64_t append_ms);
/* Whatever the topic's settings say. So are the batches between transactional ones, since a log
 * goes from unsynced to synced only by way of a checkpoint. */
bool partition_must_sync(const struct partition *partition, const struct batch_header *header);
/* A Kafka error, or none. Sets `*ticket` if the batch lacks a permit. */
int16_t partition_check_transaction(const struct partition *partition, struct append_terms terms,
                                    const uint8_t *batch, const struct batch_header *header,
                                    struct txn_ticket *ticket, leat_error *err);
void partition_start_doubt(struct partition *partition, int64_t first_lost, int64_t from);
void partition_end_doubt(struct partition *partition);
void partition_forget_markers(struct log *log, const int64_t *offsets, size_t count);
