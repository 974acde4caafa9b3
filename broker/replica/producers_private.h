/* What producers.c shares with producers_saved.c. */
#pragma once

#include "broker/replica/producers.h"

#define REMEMBERED_BATCHES 5
#define NO_SEQUENCE_KNOWN (-1)

struct producer {
    int64_t id;
    int64_t heard_ms;
    int64_t last_marker;   /* Its offset, or -1. */
    int32_t next_sequence; /* NO_SEQUENCE_KNOWN if only a marker has told of the producer. */
    int32_t earlier;       /* Sequences known to be stored, without a gap, just before `batches`. */
    int32_t coordinator_epoch; /* Of that marker, or -1. */
    int16_t epoch;
    uint8_t count;
    bool in_transaction;
    struct stored_batch batches[REMEMBERED_BATCHES];
};

struct undo {
    int64_t base_offset;
    struct producer before; /* With no batches and no marker if it had none in the log. */
};

struct undo_log {
    VECTOR(struct undo) records;
    size_t first; /* Those before it are spent. */
};

struct producer *producers_add(struct producers *producers, int64_t id, int16_t epoch);
size_t producers_count_undo(const struct producers *producers);
struct undo *producers_add_undo(struct producers *producers);
