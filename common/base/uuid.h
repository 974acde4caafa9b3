/* Topic and cluster ids: 16 bytes, all zero for none, shown as Kafka shows them (URL-safe base64).
 */
#pragma once

#include "common/base/bytes.h"

struct uuid {
    uint8_t bytes[16];
};

struct uuid_text {
    char text[23];
};

static inline bool uuid_equal(struct uuid a, struct uuid b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

static inline bool uuid_is_zero(struct uuid id)
{
    return uuid_equal(id, (struct uuid){{0}});
}

struct uuid_text uuid_format(struct uuid id);
MUST_USE bool uuid_parse(leat_bytes text, struct uuid *id);
/* A version 4 id from 128 random bits. Its text never starts with a dash. */
struct uuid uuid_from_random(uint64_t high, uint64_t low);
