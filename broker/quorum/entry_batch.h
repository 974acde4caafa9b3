/* An entry as the store holds it: a batch of one record, whose leader epoch is the term and whose
 * offset is one less than the index. So the log's end is the index of its last entry.
 *
 *     key    version (2)  kind (2)  committed index (8)
 *     value  the entry's data */
#pragma once

#include "broker/quorum/messages.h"
#include "common/wire/batch.h"

void entry_batch_build(const struct raft_entry *entry, int64_t now_ms, struct buffer *batch,
                       struct batch_header *header);
/* The entry points into `batch`, whose CRC has been checked. An unknown kind or version is
 * LEAT_UNSUPPORTED, and a malformed one LEAT_CORRUPT. */
MUST_USE leat_status entry_batch_parse(const uint8_t *batch, const struct batch_header *header,
                                       struct raft_entry *entry, leat_error *err);
