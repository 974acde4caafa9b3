/* Deletes what no kept manifest of a task needs. The shuffle is needed only by the last: no row is
 * in flight at any point that a job can be reset to. */
#pragma once

#include "client/stream/job/logbook.h"
#include "client/stream/job/posting.h"

enum trim_target {
    TRIM_SHUFFLE,
    TRIM_LOG, /* Before the chunks, so that no manifest outlives those that it names. */
    TRIM_OWN,
    TRIM_KEYED,
    TRIM_TARGET_COUNT,
};

struct trimmer {
    const struct posting *posting;
    leat_client *client;
    uint32_t task;
    bool has_manifest;
    int64_t latest[TRIM_TARGET_COUNT]; /* What the last committed one needs. */
    uint64_t latest_bytes;             /* How much of the chains lies before that. */
    uint64_t judged_bytes;             /* The same, when the chains were last trimmed. */
    int64_t wanted[TRIM_TARGET_COUNT];
    int64_t done[TRIM_TARGET_COUNT];

    enum {
        TRIMMER_RESTING,
        TRIMMER_SEEKING,
        TRIMMER_READING,
        TRIMMER_DELETING
    } phase;
    unsigned rounds;
    int64_t next_at_ms;
    int64_t kept_offset;
    enum trim_target target;
    bool warned;
    bool was_over; /* `keep_bytes`. */
    struct inquiry inquiry;
    struct logbook book;
};

void trimmer_open(struct trimmer *trimmer, const struct posting *posting, leat_client *client,
                  uint32_t task, const struct moment *moment);
/* Harmless on zero. */
void trimmer_close(struct trimmer *trimmer);
/* It has been committed. */
void trimmer_note_manifest(struct trimmer *trimmer, const struct manifest *manifest);
/* A failure costs only space, so it is logged. */
void trimmer_step(struct trimmer *trimmer, struct moment *moment);
