/* A segment's index file: its spans, in blocks of 4 KiB that are each written once. It is searched
 * where it lies, so a log of any size costs no memory until it is read.
 *
 *    0 CRC-32C of the rest, seeded with the segment's name and the block's number (4)
 *    4 format (4)    8 span count (4)    12 end position (4)    16 next offset (8)
 *   24 max time (8)    32 spans
 *
 * The last three fields describe the segment up to the end of this block. */
#pragma once

#include "storage/segment.h"

#define INDEX_BLOCK_SPANS ((FS_BLOCK_BYTES - 32) / SPAN_BYTES)

/* The extent once index_write() has added these spans. */
struct index_extent index_extended(struct index_extent extent, const struct span *spans,
                                   size_t count);

/* Writes `spans` as the blocks from `first_block` on. Does not sync. */
MUST_USE leat_status index_write(struct segment *segment, uint32_t first_block,
                                 const struct span *spans, size_t count, leat_error *err);
/* Offers the plan the spans that it needs. Blocks that are damaged or missing are rebuilt from the
 * segment on the way. Leaves the plan empty if the key lies beyond the index. */
MUST_USE leat_status index_plan(struct segment *segment, struct index_extent extent,
                                bool cached_only, struct span_plan *plan, leat_error *err);

/* ---- For index_repair.c. ---- */

struct index_block {
    uint32_t count;
    uint32_t end_position;
    int64_t next_offset;
    int64_t max_time_ms;
    struct span spans[INDEX_BLOCK_SPANS];
};

MUST_USE leat_status index_read_block(struct segment *segment, uint32_t number, bool cached_only,
                                      struct index_block *block, leat_error *err);
MUST_USE leat_status index_write_block(struct segment *segment, uint32_t number,
                                       const struct index_block *block, leat_error *err);
/* Puts up to a block's worth of `spans` in `block`, and returns how many. With none, the block ends
 * where it did. */
size_t index_fill_block(struct index_block *block, const struct span *spans, size_t count);
/* Rebuilds the run of bad blocks around `number`. */
MUST_USE leat_status index_repair(struct segment *segment, struct index_extent extent,
                                  uint32_t number, leat_error *err);
