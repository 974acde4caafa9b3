/* What can be trusted in a span whose header checksum fails. Kafka's CRC vouches for most of a
 * batch, the log's epoch table for its epoch, and an unbroken run from either edge of the span for
 * its offset. So one bad batch need not take its neighbours with it, and replicas that have lost
 * different batches of one span can mend each other. */
#pragma once

#include "storage/log_private.h"

/* Together they cover the span. `head` and `tail` are sound, and `lost` has a count of 0. Any of
 * them may have no bytes. */
struct salvage {
    struct span head;
    struct span lost;
    struct span tail;
};

/* Takes the log's lock itself. */
struct salvage salvage_span(struct log *log, struct segment *segment, const struct span *span,
                            const uint8_t *bytes);
