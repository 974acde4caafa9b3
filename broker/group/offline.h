/* Committed offsets, for a tool that has a data folder open and runs no broker. */
#pragma once

#include "broker/group/records.h"
#include "storage/log.h"

struct stored_offset {
    struct offset_key key;
    struct offset_value value;
};

/* Zero is empty. */
struct stored_offsets {
    struct stored_offset *items; /* In the order in which they were first committed. */
    size_t count;
    struct arena arena; /* Holds the items and their strings; free this. */
};

/* The offsets in force in one partition of the offsets topic, counting every record in its log as
 * committed. Blocks. Damage is LEAT_CORRUPT, with the file and offset named. */
MUST_USE leat_status stored_offsets_read(struct log *log, struct stored_offsets *offsets,
                                         leat_error *err);

/* Appends to `out` one batch that commits these offsets, at least one, in place of those with the
 * same keys. Set the header's epoch, and give both to log_append() for the log they were read from.
 */
struct batch_header stored_offsets_build_batch(const struct stored_offset *offsets, size_t count,
                                               int64_t now_ms, struct buffer *out);
