/* An entry of the metadata log. A command is entries end to end, each of them:
 *
 *     0 type (2)    2 version (2)    4 size of the body (4)    8 body, in the flexible encoding
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/reader.h"
#include "common/wire/messages.h"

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

void entry_encode(const struct entry *entry, struct buffer *out);
/* Takes the next entry off a command. It points into the command and `arena`. An unknown type or a
 * newer version is LEAT_UNSUPPORTED, and a malformed entry LEAT_CORRUPT. */
MUST_USE leat_status entry_decode(struct reader *command, struct arena *arena, struct entry *entry,
                                  leat_error *err);
