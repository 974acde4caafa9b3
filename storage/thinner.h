/* Compaction's work on one batch: drops the records that a later one has replaced.
 * A thinned batch keeps its base offset, last offset delta and base sequence, by which consumers
 * move on and producers are known. A tombstone is kept until a horizon, which the first pass over
 * it writes in the batch's base time. Records without a key are kept. */
#pragma once

#include "common/wire/batch.h"
#include "storage/key_map.h"

struct thinner {
    const struct key_map *latest;
    int64_t now_ms;
    int64_t new_horizon_ms;
    int64_t passed_by_all;
    int64_t next_horizon_ms; /* Lowered to the horizon of each tombstone that is kept. */
    int64_t held_tombstone;  /* Or else to its offset, if only `passed_by_all` keeps it. */
    int64_t purged_end;      /* Raised beyond each tombstone that is removed. */
    struct compressor compressor;
    struct buffer plain;
    struct buffer kept;
    struct buffer rebuilt;
};

enum batch_fate {
    BATCH_BY_KEY,
    BATCH_PARTLY_MAPPED, /* By key too, but its tombstones may have work left, so they wait. */
    BATCH_KEPT,
    BATCH_ABORTED,      /* All its records go. */
    BATCH_SPENT_MARKER, /* It goes as a tombstone does. */
    /* Its last batch goes in this round. It gets a new horizon, even if it was copied with one. */
    BATCH_NEWLY_SPENT_MARKER,
};

/* Points `*batch` and `header` at what is left, which may be the batch itself or have no records.
 * It lasts until the next call. */
MUST_USE leat_status thinner_thin(struct thinner *thinner, enum batch_fate fate,
                                  const uint8_t **batch, struct batch_header *header,
                                  leat_error *err);
void thinner_free(struct thinner *thinner);
