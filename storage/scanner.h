/* Reads the batches of a segment file in order with no index, trusting nothing. For recovery, for
 * rebuilding an index, and for inspection. */
#pragma once

#include "common/base/fs.h"
#include "common/wire/batch.h"

struct scanner {
    struct fs_file *file;
    uint64_t position; /* Of the next batch. */
    uint64_t end;
    struct buffer window;
    uint64_t window_position;
};

/* Gives the batch at `position`, valid until the next call, and stays there. LEAT_END at the end,
 * and LEAT_CORRUPT if what lies there is not a whole batch with a good CRC. */
MUST_USE leat_status scanner_peek(struct scanner *scanner, struct batch_header *header,
                                  const uint8_t **batch, leat_error *err);
/* Moves on to the next good batch that starts at `min_offset` or later, or else to the end. */
MUST_USE leat_status scanner_skip_damage(struct scanner *scanner, int64_t min_offset,
                                         leat_error *err);
void scanner_free(struct scanner *scanner);
