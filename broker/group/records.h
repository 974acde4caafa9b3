/* The records of the offsets topic, and which partition holds a group's. docs/formats.md has the
 * layouts. */
#pragma once

#include "common/wire/codec.h"

#define STRUCT WIRE_DECLARE
#include "broker/group/records.def"
#undef STRUCT

struct group_record {
    enum group_record_type {
        GROUP_RECORD_OFFSET = 1,
        GROUP_RECORD_MEMBERSHIP = 2,
    } type;
    struct offset_key key; /* A membership's has only the group. */
    bool is_tombstone;
    union {
        struct offset_value offset;
        struct group_value membership;
    };
};

/* Each appends to `out`. A tombstone has no value. */
void group_record_write_key(const struct group_record *record, struct buffer *out);
void group_record_write_value(const struct group_record *record, struct buffer *out);
/* LEAT_UNSUPPORTED for a type or version from a later release, and LEAT_CORRUPT for nonsense.
 * The record borrows from the bytes and the arena. */
MUST_USE leat_status group_record_read(leat_bytes key, leat_bytes value, struct arena *arena,
                                       struct group_record *record, leat_error *err);

/* The same partition that Kafka picks. */
int32_t group_partition(leat_bytes group, int32_t partition_count);
/* The length of UTF-8 text as Java counts it, which is how Kafka applies its limits. */
size_t java_string_length(leat_bytes text);
