#include "tests/unit/wire/samples.h"

void sample_text(struct rng *rng, size_t size, struct buffer *out)
{
    uint8_t *text = buffer_extend(out, size);
    for (size_t i = 0; i < size; i++)
        text[i] = i >= 40 && !rng_one_in(rng, 12) ? text[i - 40] : (uint8_t)rng_next(rng);
}

int64_t sample_number(struct rng *rng)
{
    static const int64_t edges[] = {0, -1, 1, INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX};
    if (rng_one_in(rng, 3))
        return edges[rng_below(rng, COUNT_OF(edges))];
    uint64_t bits = rng_next(rng);
    bits >>= rng_below(rng, 64);
    return (int64_t)(rng_one_in(rng, 2) ? bits : ~bits);
}

leat_bytes sample_exact_copy(leat_bytes bytes)
{
    uint8_t *copy = mem_alloc(bytes.size);
    if (bytes.size > 0)
        memcpy(copy, bytes.data, bytes.size);
    return bytes_of(copy, bytes.size);
}

leat_bytes sample_mutation(struct rng *rng, leat_bytes bytes, size_t first)
{
    static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff};
    leat_bytes copy = sample_exact_copy(bytes);
    for (uint64_t changes = 1 + rng_below(rng, 3); changes > 0 && first < copy.size; changes--) {
        uint8_t *at = (uint8_t *)copy.data + first + rng_below(rng, copy.size - first);
        *at = rng_one_in(rng, 2) ? edges[rng_below(rng, COUNT_OF(edges))] : (uint8_t)rng_next(rng);
    }
    return copy;
}
