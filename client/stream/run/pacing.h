/* The rules that every runtime reads a topic's partitions by: when one has run too far ahead in
 * event time, and for how long one has been quiet. */
#pragma once

#include "client/stream/io/source.h"

/* A partition is paused once it has given so many rows while ahead of one that has more to read.
 * Counting rows bounds what they add to the state, whatever the pace of event time. */
#define AHEAD_ROWS_MAX 262144

/* `behind_ms` is the least watermark of the partitions that have more to read. */
static inline bool pacing_is_ahead(const struct source *source, const struct split *split,
                                   int64_t behind_ms)
{
    return source->config->has_watermark && split_watermark(source, split) > behind_ms;
}

static inline void pacing_count(int64_t *rows_ahead, bool is_ahead, size_t count)
{
    *rows_ahead = is_ahead ? *rows_ahead + (int64_t)count : 0;
}

static inline bool pacing_must_wait(int64_t rows_ahead, bool is_ahead)
{
    return is_ahead && rows_ahead >= AHEAD_ROWS_MAX;
}

/* For how long a partition has been quiet, given that at `confirmed_ms` the broker showed nothing
 * to come. The caller sets `bare_since_ms` to END_OF_TIME at any sign of a record. So time counts
 * only between two answers, and a broker that is away never makes a partition idle. */
static inline int64_t pacing_quiet_ms(int64_t *bare_since_ms, const struct split *split,
                                      int64_t confirmed_ms)
{
    if (*bare_since_ms == END_OF_TIME)
        *bare_since_ms = confirmed_ms - split->quiet_ms;
    return confirmed_ms - *bare_since_ms;
}
