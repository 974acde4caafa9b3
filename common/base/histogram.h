/* Counts of values in buckets that are at most 1/16 apart, for latencies. Zero is empty.
 * One thread records; any thread may merge a copy out of it meanwhile. */
#pragma once

#include "common/base/base.h"

#include <stdatomic.h>

#define HISTOGRAM_BUCKETS 528 /* Values up to 2^36; larger ones count in the last bucket. */

/* A figure with one writer and any number of readers, which costs the writer no locked instruction.
 */
typedef _Atomic uint64_t counter;

static inline uint64_t counter_get(const counter *figure)
{
    return atomic_load_explicit(figure, memory_order_relaxed);
}

static inline void counter_add(counter *figure, uint64_t amount)
{
    atomic_store_explicit(figure, counter_get(figure) + amount, memory_order_relaxed);
}

struct histogram {
    counter count;
    counter sum;
    counter max;
    counter buckets[HISTOGRAM_BUCKETS];
};

void histogram_record(struct histogram *histogram, uint64_t value);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* The top of the bucket that holds the given fraction of the values, and no more than `max`. */
uint64_t histogram_quantile(const struct histogram *histogram, double fraction);
/* How many values lie in buckets wholly at or below `bound`. */
uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t bound);
