/* What a job's stored records are made of. Each starts with a version byte. A `number` is an
 * unsigned varint of up to 64 bits, a `signed` is a number in zigzag, and `bytes` and `text` are a
 * number and then that many bytes. Fixed-size numbers are big-endian. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/reader.h"

#define JOB_FORMAT_VERSION 1

static inline void put_signed(struct buffer *out, int64_t value)
{
    buffer_uvarint(out, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

void put_bytes(struct buffer *out, leat_bytes bytes);

uint64_t take_number(struct reader *in, const char *field);
int64_t take_signed(struct reader *in, const char *field);
/* A number that is at most `most`. */
uint32_t take_up_to(struct reader *in, uint32_t most, const char *field);
/* Of items that each take a byte or more, so that damage cannot ask for much memory. */
size_t take_count(struct reader *in, const char *field);
/* Borrowed. */
leat_bytes take_bytes(struct reader *in, const char *field);
/* A copy, and never NULL. */
const char *take_text(struct reader *in, struct arena *arena, const char *field);

/* `what` names the record. */
MUST_USE leat_status take_version(struct reader *in, const char *what, leat_error *err);
/* LEAT_CORRUPT if a field was bad, or bytes are left. */
MUST_USE leat_status take_end(const struct reader *in, const char *what, leat_error *err);
