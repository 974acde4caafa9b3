/* The machine's clocks and its source of randomness. */
#include "common/base/clock.h"

#include <errno.h>
#include <sys/random.h>
#include <time.h>

static int64_t read_us(clockid_t which)
{
    struct timespec now;
    clock_gettime(which, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int64_t system_now_us(const struct clock *clock)
{
    (void)clock;
    return read_us(CLOCK_MONOTONIC);
}

static int64_t system_wall_ms(const struct clock *clock)
{
    (void)clock;
    return read_us(CLOCK_REALTIME) / 1000;
}

static uint64_t system_random(const struct clock *clock)
{
    (void)clock;
    uint64_t value = 0;
    while (getrandom(&value, sizeof value, 0) != sizeof value)
        ASSERT(errno == EINTR);
    return value;
}

const struct clock system_clock = {system_now_us, system_wall_ms, system_random};
