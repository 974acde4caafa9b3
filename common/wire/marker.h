/* A transaction marker: a control batch of one record, which ends its producer's transaction in one
 * partition. The key is a version (2) and a type (2), 0 for abort and 1 for commit. The value is a
 * version (2) and the coordinator's epoch (4). */
#pragma once

#include "common/wire/batch.h"

struct marker {
    int64_t producer_id;
    int16_t producer_epoch;
    int32_t coordinator_epoch;
    bool commit;
};

/* Appends the whole batch to `out`. */
struct batch_header marker_build(const struct marker *marker, int64_t now_ms, struct buffer *out);
/* False for any other batch, and for a marker whose record compaction has removed. */
MUST_USE bool marker_read(const uint8_t *batch, const struct batch_header *header,
                          struct marker *marker);
