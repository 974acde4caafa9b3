/* An entry of the metadata log, and its form as a record:
 *
 *     key    type (2)  version (2)
 *     value  the body, in the protocol's flexible encoding
 *
 * The record's offset is the entry's Raft index, and its batch's leader epoch is the term. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/wire/messages.h"

/* The metadata log is partition 0 of this topic id, which no drawn id can equal. */
#define METADATA_TOPIC_ID ((struct uuid){{[15] = 1}})

#define STRUCT WIRE_DECLARE
#include "broker/cluster/entries.def"
#undef STRUCT

enum entry_type {
#define ENTRY(constant, prefix, number, version) ENTRY_##constant = (number),
#include "broker/cluster/entry_types.def"
#undef ENTRY
};

struct entry {
    enum entry_type type;
    union {
#define ENTRY(constant, prefix, number, version) struct prefix##_entry prefix;
#include "broker/cluster/entry_types.def"
#undef ENTRY
    };
};

/* Both results are in `arena`. */
void entry_encode(const struct entry *entry, struct arena *arena, leat_bytes *key,
                  leat_bytes *value);
/* The entry points into `value` and `arena`. An unknown type or a newer version is
 * LEAT_UNSUPPORTED, and a malformed record LEAT_CORRUPT. */
MUST_USE leat_status entry_decode(leat_bytes key, leat_bytes value, struct arena *arena,
                                  struct entry *entry, leat_error *err);
