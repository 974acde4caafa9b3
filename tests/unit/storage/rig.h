/* A store with one log on the simulated disk, beside a plain model of what the log should hold. */
#pragma once

#include "storage/store.h"
#include "tests/sim/disk.h"
#include "tests/sim/workers.h"
#include "tests/unit/harness.h"

#define NO_KEY (-1)
#define MARKER_KEY (-2)

struct sample {
    int64_t offset;
    int64_t time_ms;
    int32_t key;
    int32_t value_bytes; /* -1 for a tombstone. The bytes follow from the offset. */
};

typedef VECTOR(struct sample) samples;

struct offsets {
    int64_t from;
    int64_t to;
};

struct rig {
    struct schedule schedule;
    struct rng rng;
    struct disk *disk;
    struct workers *workers;
    struct logger logger;
    struct buffer messages;
    struct store_options options;
    struct store *store;
    struct log *log;
    struct log_policy policy;
    enum compression codec;
    bool stamps_time;          /* As under LogAppendTime. */
    int64_t transactor;        /* The producer whose transaction the batches belong to, or 0. */
    int64_t marker_horizon_ms; /* If not 0, markers come with it, as from a compacted leader. */
    int32_t epoch;
    samples model;          /* All that was appended, by offset. */
    struct offsets damaged; /* As last reported. */
    leat_error err;
};

struct rig *rig_new(uint64_t seed);
void rig_free(struct rig *rig);
/* Runs the store's jobs until none is left. */
void rig_settle(struct rig *rig);
void rig_checkpoint(struct rig *rig);

enum ending {
    CLEAN_STOP,
    PROCESS_KILLED,
    POWER_CUT
};
void rig_stop(struct rig *rig, enum ending ending);
MUST_USE leat_status rig_start(struct rig *rig);
void rig_restart(struct rig *rig, enum ending ending);

/* Appends one batch, and sets the samples' offsets. Does not wait for the sync. */
void rig_append(struct rig *rig, struct sample *batch, size_t count);
MUST_USE leat_status rig_try_append(struct rig *rig, struct sample *batch, size_t count);
/* Appends a batch of up to `max_count` records with drawn times, sizes and keys below `keys`. */
void rig_append_drawn(struct rig *rig, size_t max_count, int32_t max_bytes, int32_t keys);
/* Ends the transaction of `transactor`. */
void rig_append_marker(struct rig *rig, bool commit);
struct log_bounds rig_bounds(struct rig *rig);
int64_t rig_now_ms(const struct rig *rig);

/* Appends the records of whole batches to `out`, checking each against the model. */
void rig_decode(struct rig *rig, leat_bytes batches, samples *out);
/* Every record from the log's start that can be read, in reads of drawn sizes. Damage is passed
 * over an offset at a time, and counted if `unreadable` is not NULL; otherwise it fails the test.
 */
samples rig_read_all(struct rig *rig, size_t *unreadable);
void rig_assert_holds_all_from(struct rig *rig, int64_t start);
/* For a cleaner's `may_be_retried`. */
bool rig_no_producers(struct log *log, const struct batch_header *header);
bool rig_has_logged(const struct rig *rig, const char *text);
