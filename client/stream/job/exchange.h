/* A task's two ends of the shuffle: the parcels that it takes, and those that it has sent and that
 * are still unread. It learns of their reading from the offsets that their takers commit. */
#pragma once

#include "client/stream/job/courier.h"
#include "client/stream/job/entry.h"
#include "client/stream/job/fragment.h"
#include "client/stream/job/inquiry.h"
#include "client/stream/job/posting.h"
#include "client/stream/job/scanner.h"

/* Zero is closed. */
struct parcel_reader {
    struct scanner scanner;
    struct assembler assembler;
    int64_t taken_offset; /* Where it was opened. */
};

MUST_USE leat_status parcel_reader_open(struct parcel_reader *reader, leat_client *client,
                                        const char *topic, uint32_t task,
                                        struct shuffle_place place, leat_error *err);
/* As scanner_next(). */
MUST_USE leat_status parcel_reader_next(struct parcel_reader *reader, int64_t end_offset,
                                        leat_bytes *parcel, leat_error *err);
struct shuffle_place parcel_reader_place(const struct parcel_reader *reader);
void parcel_reader_close(struct parcel_reader *reader);

/* Parcels for one task, up to the one at `offset`. */
struct consignment {
    uint32_t task;
    int64_t offset;
    uint64_t bytes;
};

/* Zero is closed. */
struct parcel_writer {
    const struct posting *posting;
    struct courier *courier;
    size_t first_receipt; /* It uses one for each task. */
    uint32_t task;
    uint32_t later_task; /* The first of a later stage. */
    struct buffer value;
    uint64_t *sent_bytes; /* To each task, in this epoch. */
    size_t *open;         /* For each task, 1 more than the index of its last consignment. */
    VECTOR(struct consignment) unread;
    uint64_t unread_bytes;
    uint64_t later_bytes; /* Of those, for later stages. */
    struct inquiry inquiry;
    int64_t ask_at_ms;
};

void parcel_writer_open(struct parcel_writer *writer, const struct posting *posting,
                        struct courier *courier, size_t first_receipt, const struct share *share);
MUST_USE leat_status parcel_writer_send(struct parcel_writer *writer, uint32_t task,
                                        leat_bytes parcel, leat_error *err);
void parcel_writer_note_commit(struct parcel_writer *writer);
/* Keeps `unread_bytes` fresh while it matters. */
MUST_USE leat_status parcel_writer_step(struct parcel_writer *writer, struct moment *moment,
                                        leat_error *err);
void parcel_writer_close(struct parcel_writer *writer);
