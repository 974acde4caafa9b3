/* Simulated time: a queue of things due, the clock that reads it, and the one source of chance.
 * Time moves only when the next action runs. The same seed and the same calls give the same run. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/clock.h"
#include "common/base/rng.h"

/* Zero, with `run` set, is not scheduled. */
struct action {
    void (*run)(struct action *action);
    int64_t due_us;
    uint64_t order; /* Breaks ties. */
    size_t place;   /* In the heap, from 1. */
};

struct schedule {
    struct clock clock; /* For the code under test. */
    struct rng rng;
    int64_t now_us;
    int64_t wall_origin_ms; /* Change it to make the wall clock jump. */
    bool punctual;          /* No delay is over its usual length. For tests that bound a time. */
    uint64_t steps;
    uint32_t trace; /* A checksum of all that has happened. */
    uint64_t next_order;
    VECTOR(struct action *) heap;
    /* Keeps the top of the heap after a step. What the step schedules is mostly due at once, and
     * then takes that place without moving any other. */
    struct action vacancy;
};

void schedule_init(struct schedule *schedule, uint64_t seed);
void schedule_free(struct schedule *schedule);
/* Moves the action if it is scheduled already. */
void schedule_after(struct schedule *schedule, struct action *action, int64_t delay_us);
void schedule_cancel(struct schedule *schedule, struct action *action);
/* Runs the next action if it is due by `limit_us`. Otherwise returns false, and no time passes. */
bool schedule_step(struct schedule *schedule, int64_t limit_us);
void schedule_run_for(struct schedule *schedule, int64_t duration_us);
/* Usually up to `usual_us`, and now and then 10 or 100 times that. */
int64_t schedule_draw_delay(struct schedule *schedule, int64_t usual_us);
void schedule_trace(struct schedule *schedule, leat_bytes bytes);

static inline bool action_is_scheduled(const struct action *action)
{
    return action->place != 0;
}

/* True once in `odds` times, and never if that is 0. */
static inline bool chance(struct rng *rng, uint64_t odds)
{
    return odds != 0 && rng_one_in(rng, odds);
}
