/* A log's state as a checkpoint holds it. All numbers are big-endian.
 *
 *   start (8)  end (8)  cleaned end (8)  next horizon (8)  last journal entry (8)  flags (1)
 *   epoch count (4), each: epoch (4)  offset (8)
 *   segment count (4), each: base offset (8)  generation (4)  size (4)  next offset (8)
 *       max time (8)  first and last append times (8 + 8)  index blocks (4), and their end position
 *       (4), end offset (8) and last append time (8)  sealed (1)  span count (4)  spans
 *   size (4) and bytes of the owner's state
 *   the unfinished block of the last segment, if the log is awake */
#pragma once

#include "storage/log_private.h"

/* How many of the segment's recent spans a checkpoint moves to its index file. */
size_t log_state_spans_to_move(const struct log *log, const struct segment *segment);
/* With the lock held. Writes all but the unfinished block, as it will be once the spans have moved.
 */
void log_state_save(struct log *log, struct buffer *out);
/* Fills an empty log. Gives the unfinished block, which points into `state`. */
MUST_USE leat_status log_state_restore(struct log *log, leat_bytes state, leat_bytes *last_block,
                                       leat_error *err);
