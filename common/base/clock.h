/* Time and chance, passed in so that a simulation can supply both. Any thread may call. */
#pragma once

#include "common/base/base.h"

struct clock {
    int64_t (*now_us)(const struct clock *clock);  /* Never goes back; the origin is arbitrary. */
    int64_t (*wall_ms)(const struct clock *clock); /* Since 1970; may jump. */
    uint64_t (*random)(const struct clock *clock);
};

/* The machine's clocks, and getrandom(). */
extern const struct clock system_clock;

static inline int64_t clock_now_us(const struct clock *clock)
{
    return clock->now_us(clock);
}

static inline int64_t clock_now_ms(const struct clock *clock)
{
    return clock->now_us(clock) / 1000;
}

static inline int64_t clock_wall_ms(const struct clock *clock)
{
    return clock->wall_ms(clock);
}

static inline uint64_t clock_random(const struct clock *clock)
{
    return clock->random(clock);
}
