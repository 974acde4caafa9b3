/* Values with their numbers of copies, in a sorted map. The copies are 8 bytes, big-endian.
 *
 * A rank is a value as bytes that sort as the values do:
 *   boolean, integer, timestamp, double    rank_of_word(), big-endian
 *   decimal                                16 bytes, big-endian, with the sign bit turned over
 *   text, binary, JSON                     the bytes, so nothing may follow them */
#pragma once

#include "client/stream/data/rows.h"
#include "client/stream/state/sorted.h"

#include <math.h>

#define SIGN_BIT (UINT64_C(1) << 63)

static inline uint64_t rank_of_integer(int64_t integer)
{
    return (uint64_t)integer ^ SIGN_BIT;
}

/* -0 is below 0, and there is one NaN, above all. */
static inline uint64_t rank_of_double(double real)
{
    uint64_t bits = UINT64_C(0x7ff8000000000000);
    if (!isnan(real))
        memcpy(&bits, &real, sizeof bits);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static inline bool type_is_word(leat_type type)
{
    return type != LEAT_DECIMAL && !type_has_bytes(type);
}

uint64_t rank_of_word(const leat_value *value);
leat_value word_of_rank(uint64_t rank, leat_type type);

/* `value` is not null. */
void rank_write(struct buffer *out, const leat_value *value);
/* Text is borrowed. */
leat_value rank_read(leat_bytes rank, const struct column_spec *spec);

static inline int64_t multiset_copies(const struct sorted_item *item)
{
    return load_i64(item->value.data);
}

/* Returns how many copies there were before. A name that is left with none is removed. */
int64_t multiset_add(struct sorted *set, leat_bytes name, int64_t copies);
void multiset_merge(struct sorted *into, struct sorted *from);
/* Removes the least names, or else the greatest, until at most `count` are left. */
void multiset_trim(struct sorted *set, uint64_t count, bool least);
