/* A segment that is written in one go, by compaction or a repair, to take the place of others. It
 * is in no log until it is finished, so a crash leaves only a stray file. Zero is none. */
#pragma once

#include "storage/segment.h"

struct rewrite {
    struct segment *output;
    struct buffer unwritten; /* The end of `output`. */
    uint32_t index_interval_bytes;
    uint64_t spare_bytes; /* It fails with LEAT_NO_SPACE rather than leave less of the disk free. */
};

/* Whether the disk would take so many more bytes. Blocks. */
bool rewrite_has_room(const struct rewrite *rewrite, uint64_t size);

MUST_USE leat_status rewrite_add_batch(struct rewrite *rewrite, const uint8_t *batch,
                                       const struct batch_header *header, int64_t append_ms,
                                       leat_error *err);
/* Marks the offsets from its end up to `end` as lost. */
void rewrite_add_loss(struct rewrite *rewrite, int64_t end, int64_t append_ms);
/* Syncs and seals the output, which is not empty. The caller may then take it. */
MUST_USE leat_status rewrite_finish(struct rewrite *rewrite, int64_t last_append_ms,
                                    leat_error *err);
/* Removes an output that has not been taken. */
void rewrite_discard(struct rewrite *rewrite);
