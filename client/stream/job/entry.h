/* An entry in a task's epoch log, which is a message (fragment.h) in the epoch's transaction.
 *   E1  The committed entries of a task have the epochs 1, 2, 3 and so on.
 *   E2  The first has a manifest. A manifest's snapshot is of its entry's epoch, or an earlier one.
 *   E3  Every entry after the epoch of the last manifest can be replayed.
 *   E4  An entry with a manifest has a status, and so has the one of the manifest's epoch.
 *   E5  Once a task has been at rest for a second, its last entry has a status. */
#pragma once

#include "client/stream/job/chunk.h"

/* How far a task has read its shuffle. */
struct shuffle_place {
    int64_t offset;        /* It has taken every parcel that ends before this. */
    int64_t resume_offset; /* No other starts before this. */
};

/* Zero is empty. */
struct manifest {
    uint64_t epoch; /* The snapshot is of its end. */
    int64_t time_ms;
    int64_t log_offset; /* No later epoch's entry starts before this, nor does this manifest's. */
    struct shuffle_place shuffle;
    struct buffer catalogue;
    struct chain chains[CHAIN_COUNT];
};

void manifest_encode(const struct manifest *manifest, struct buffer *out);
/* Into an empty one, which must be freed whatever the outcome. */
MUST_USE leat_status manifest_decode(leat_bytes bytes, struct manifest *manifest, leat_error *err);
/* Leaves it empty. */
void manifest_free(struct manifest *manifest);

struct operator_status {
    const char *name;
    uint64_t rows_in;
    uint64_t rows_out;
    uint64_t filtered;
    uint64_t late;
    uint64_t bad;
    uint64_t state_bytes;
    int64_t watermark_ms;
};

enum input_flag {
    INPUT_HOLDS_TIME_BACK = 1, /* Of its source's splits in this task, it does so most. */
    INPUT_IDLE = 2,
    INPUT_ENDED = 4,
    INPUT_ELSEWHERE = 8, /* On another cluster. */
};

/* A split of a source. */
struct input_status {
    const char *source;
    const char *input;
    int32_t partition;   /* -1 unless it is a topic's. */
    int64_t next_offset; /* This and the next may be LEAT_NO_OFFSET. */
    int64_t end_offset;  /* As last seen. */
    int64_t watermark_ms;
    uint32_t flags;
};

/* What `leat job describe` shows of a task. */
struct task_status {
    uint32_t stage; /* UINT32_MAX if it has them all. */
    uint64_t state_bytes;
    struct operator_status *operators;
    size_t operator_count;
    struct input_status *inputs;
    size_t input_count;
};

void task_status_encode(const struct task_status *status, struct buffer *out);
/* All that it points to is put in the arena. */
MUST_USE leat_status task_status_decode(leat_bytes bytes, struct arena *arena,
                                        struct task_status *status, leat_error *err);

struct epoch_entry {
    uint64_t epoch;
    int64_t time_ms; /* Also its records' timestamp. */
    uint64_t input_sum;
    uint64_t output_sum;
    leat_bytes events; /* See journal.h. Each of these three may be empty. */
    leat_bytes manifest;
    leat_bytes status;
};

void epoch_entry_encode(const struct epoch_entry *entry, struct buffer *out);
/* It borrows from `message`. */
MUST_USE leat_status epoch_entry_decode(leat_bytes message, struct epoch_entry *entry,
                                        leat_error *err);
