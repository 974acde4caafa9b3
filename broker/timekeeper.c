#include "broker/timekeeper.h"

#include <inttypes.h>

/* Smaller steps are a time daemon's ordinary work. */
#define NOTABLE_JUMP_MS 10000

static const struct timekeeper *timekeeper_of(const struct clock *clock)
{
    return CONTAINER_OF(clock, struct timekeeper, clock);
}

static int64_t now_us(const struct clock *clock)
{
    return clock_now_us(timekeeper_of(clock)->machine);
}

static int64_t stamp_ms(const struct clock *clock)
{
    return timekeeper_read(timekeeper_of(clock)).latest_ms;
}

static uint64_t draw(const struct clock *clock)
{
    return clock_random(timekeeper_of(clock)->machine);
}

void timekeeper_init(struct timekeeper *timekeeper, const struct clock *machine)
{
    *timekeeper = (struct timekeeper){.clock = {now_us, stamp_ms, draw},
                                      .machine = machine,
                                      .origin_ms = clock_wall_ms(machine) - clock_now_ms(machine)};
}

struct wall_time timekeeper_read(const struct timekeeper *timekeeper)
{
    int64_t wall_ms = clock_wall_ms(timekeeper->machine);
    int64_t counted_ms = timekeeper->origin_ms + clock_now_ms(timekeeper->machine);
    return (struct wall_time){wall_ms, MIN(wall_ms, counted_ms), MAX(wall_ms, counted_ms)};
}

void timekeeper_watch(struct timekeeper *timekeeper, const struct logger *logger)
{
    struct wall_time date = timekeeper_read(timekeeper);
    int64_t doubt_ms = date.latest_ms - date.earliest_ms;
    bool ahead = date.wall_ms == date.latest_ms;
    int64_t jump_ms = ahead ? doubt_ms : -doubt_ms;
    if (imaxabs(jump_ms - timekeeper->reported_jump_ms) < NOTABLE_JUMP_MS)
        return;
    timekeeper->reported_jump_ms = jump_ms;
    if (doubt_ms < NOTABLE_JUMP_MS)
        LOG_INFO(logger, "the wall clock is back in step");
    else
        LOG_WARNING(logger,
                    "the wall clock has jumped %" PRId64 " s %s since this node started, so things "
                    "may expire that much late. If it is wrong now, set it right before any "
                    "restart; if it is right, a restart ends the delay",
                    (doubt_ms + 500) / 1000, ahead ? "ahead" : "back");
}
