/* Seeded inputs for the wire tests. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/rng.h"

/* A string literal as bytes, NULs included. */
#define LITERAL(text) bytes_of(text, sizeof(text) - 1)

#define ck_assert_bytes_eq(actual, expected) \
    ck_assert_msg(bytes_equal(actual, expected), "%s differs from %s", #actual, #expected)

/* Appends bytes that compress about as well as text does. */
void sample_text(struct rng *rng, size_t size, struct buffer *out);
/* Small, extreme and arbitrary numbers, of every width. */
int64_t sample_number(struct rng *rng);
/* A copy on the heap, of exactly its size so that ASan sees any overrun. Use bytes_free(). */
leat_bytes sample_exact_copy(leat_bytes bytes);
/* The same, with a few of the bytes from `first` on changed. */
leat_bytes sample_mutation(struct rng *rng, leat_bytes bytes, size_t first);
