/* Takes a task's snapshots, and keeps the manifest of the latest. A snapshot may be taken before
 * the one before it has been committed, and then stands for both. */
#pragma once

#include "client/stream/job/courier.h"
#include "client/stream/job/entry.h"
#include "client/stream/job/posting.h"
#include "client/stream/job/shelf.h"

/* It uses the courier's receipts from 0 to CHAIN_COUNT. */
struct archivist {
    struct manifest manifest;
    bool pending; /* It has not been given out yet. */

    const struct posting *posting;
    struct courier *courier;
    uint32_t task;
    uint64_t writer;
    uint64_t last_bytes;
    struct shelf shelves[CHAIN_COUNT];
    /* While one is being taken. */
    struct buffer chunks[CHAIN_COUNT];
    struct chain_place starts[CHAIN_COUNT];
    const bool *whole;
    leat_error failure;
};

/* Takes over the manifest that the state was restored from, which is zero if there was none. */
void archivist_open(struct archivist *archivist, const struct posting *posting,
                    struct courier *courier, const struct share *share, struct manifest *manifest);
/* Harmless on zero. */
void archivist_close(struct archivist *archivist);

/* The caller then fills in the manifest's epoch, time and offsets. */
MUST_USE leat_status archivist_take(struct archivist *archivist, struct state *state,
                                    leat_error *err);
/* Once the courier has been flushed: appends the manifest, to be committed. */
void archivist_give(struct archivist *archivist, struct buffer *out);
/* The manifest that was given has been committed. */
void archivist_note_commit(struct archivist *archivist);
