/* Decides whether a producer's batch may be stored, walking it once and allocating nothing for each
 * record. It trusts no field: the max time is worked out afresh, and a batch whose offset deltas
 * are out of step, or whose topic wants another codec, is rebuilt. One thread at a time; zero is
 * ready. */
#pragma once

#include "broker/settings.h"
#include "broker/timekeeper.h"
#include "common/wire/batch.h"

/* A refusal names at most this many of a batch's records. */
#define MAX_RECORD_FAULTS 100

struct record_fault {
    int32_t index;
    const char *cause;
};

struct intake {
    struct compressor compressor;
    struct buffer plain;
    struct buffer renumbered;
    struct buffer rebuilt;
    struct record_fault faults[MAX_RECORD_FAULTS];
    size_t fault_count;
    size_t unpacked_bytes; /* Grows with the work of decompressing. The caller may reset it. */
    bool framed;           /* The bytes last checked were exactly one batch, sound or not. */
};

struct intake_rules {
    const struct topic_config *config;
    struct wall_time date;
    size_t max_plain_bytes;
    bool allow_zstd;
    bool has_transactional_id;
};

/* Gives a Kafka error, explained in `err` and `faults`. Or else it sets `header`, and leaves
 * `*batch` mended in place or points it at a rebuilt one, which lasts until the next call. Checking
 * a batch again gives the same. */
int16_t intake_check(struct intake *intake, const struct intake_rules *rules, uint8_t **batch,
                     size_t size, struct batch_header *header, leat_error *err);
/* For a mirror: checks the first of `batches`, and sets `header`. It may lack any of its records,
 * and must have no producer. Nothing is mended. */
int16_t intake_check_copy(struct intake *intake, leat_bytes batches, size_t max_plain_bytes,
                          struct batch_header *header, leat_error *err);
/* Frees its memory. It can be used again. */
void intake_rest(struct intake *intake);
