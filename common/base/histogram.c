/* Values below 16 have a bucket each. Above that, each power of two is split into 16. */
#include "common/base/histogram.h"

#define SPLIT_BITS 4
#define SPLIT ((uint64_t)1 << SPLIT_BITS)

static size_t bucket_of(uint64_t value)
{
    if (value < SPLIT)
        return value;
    unsigned shift = 63 - SPLIT_BITS - (unsigned)__builtin_clzll(value);
    return MIN(shift * SPLIT + (value >> shift), HISTOGRAM_BUCKETS - 1);
}

static uint64_t top_of(size_t bucket)
{
    if (bucket < SPLIT)
        return bucket;
    if (bucket == HISTOGRAM_BUCKETS - 1)
        return UINT64_MAX;
    return ((SPLIT + bucket % SPLIT + 1) << (bucket / SPLIT - 1)) - 1;
}

static void raise_to(counter *figure, uint64_t value)
{
    if (value > counter_get(figure))
        atomic_store_explicit(figure, value, memory_order_relaxed);
}

void histogram_record(struct histogram *histogram, uint64_t value)
{
    raise_to(&histogram->max, value);
    counter_add(&histogram->buckets[bucket_of(value)], 1);
    counter_add(&histogram->count, 1);
    counter_add(&histogram->sum, value);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    /* The count is taken from the buckets, so that the two agree while `from` is being written. */
    for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        uint64_t count = counter_get(&from->buckets[bucket]);
        counter_add(&into->buckets[bucket], count);
        counter_add(&into->count, count);
    }
    counter_add(&into->sum, counter_get(&from->sum));
    raise_to(&into->max, counter_get(&from->max));
}

uint64_t histogram_quantile(const struct histogram *histogram, double fraction)
{
    double wanted = fraction * (double)counter_get(&histogram->count);
    uint64_t max = counter_get(&histogram->max);
    uint64_t seen = 0;
    for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        seen += counter_get(&histogram->buckets[bucket]);
        if (seen > 0 && (double)seen >= wanted)
            return MIN(top_of(bucket), max);
    }
    return max;
}

uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t bound)
{
    uint64_t count = 0;
    for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS && top_of(bucket) <= bound; bucket++)
        count += counter_get(&histogram->buckets[bucket]);
    return count;
}
