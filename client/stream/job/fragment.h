/* Messages of any size, as records that every broker takes: epoch entries, and parcels. All the
 * fragments of a message are in one transaction and one partition. Those of different senders may
 * be interleaved.
 *
 *   version, u8 flags (1 the first, 2 the last), number sender, and then some of the message */
#pragma once

#include <leat/leat.h>

#include "client/stream/job/fields.h"

#define FRAGMENT_BYTES ((size_t)512 << 10)

/* Replaces `value` with the fragment that starts at `at`, and returns where the next does. That is
 * the message's size after the last. */
size_t fragment_write(leat_bytes message, size_t at, uint32_t sender, struct buffer *value);

struct partial_message {
    uint32_t sender;
    int64_t offset;
    struct buffer bytes;
};

/* For one partition. Zero is empty. */
struct assembler {
    VECTOR(struct partial_message) partials;
    struct buffer whole;
};

struct whole_message {
    leat_bytes bytes; /* Null if there is none yet. They last until the next record. */
    int64_t offset;   /* Of its first fragment. */
};

/* Takes the next record. A message whose start was not seen is passed over. */
MUST_USE leat_status assembler_add(struct assembler *assembler, const leat_record *record,
                                   struct whole_message *message, leat_error *err);
/* Where a reader that is at `offset` would have to start again, to miss no message. */
int64_t assembler_resume_offset(const struct assembler *assembler, int64_t offset);
/* Leaves it empty. */
void assembler_free(struct assembler *assembler);
