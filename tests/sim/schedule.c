/* A binary heap of actions, by time and then by order of scheduling. */
#include "tests/sim/schedule.h"

#include "common/base/crc32c.h"

#include <stdlib.h>

#define START_US ((int64_t)1000 * 1000 * 1000)
#define WALL_ORIGIN_MS ((int64_t)1700000000000)

static struct schedule *schedule_of(const struct clock *clock)
{
    return CONTAINER_OF(clock, struct schedule, clock);
}

static int64_t now_us(const struct clock *clock)
{
    return schedule_of(clock)->now_us;
}

static int64_t wall_ms(const struct clock *clock)
{
    return schedule_of(clock)->wall_origin_ms + now_us(clock) / 1000;
}

static uint64_t draw(const struct clock *clock)
{
    return rng_next(&schedule_of(clock)->rng);
}

void schedule_init(struct schedule *schedule, uint64_t seed)
{
    *schedule = (struct schedule){.clock = {now_us, wall_ms, draw},
                                  .rng = {seed},
                                  .now_us = START_US,
                                  .wall_origin_ms = WALL_ORIGIN_MS,
                                  .vacancy.due_us = INT64_MIN};
    schedule->rng.state = rng_next(&schedule->rng);
}

void schedule_free(struct schedule *schedule)
{
    free((void *)schedule->heap.items);
}

static bool is_before(const struct action *a, const struct action *b)
{
    return a->due_us != b->due_us ? a->due_us < b->due_us : a->order < b->order;
}

static struct action *at(const struct schedule *schedule, size_t place)
{
    return schedule->heap.items[place - 1];
}

static void put(struct schedule *schedule, size_t place, struct action *action)
{
    schedule->heap.items[place - 1] = action;
    action->place = place;
}

/* Finds the action its place, starting from a vacant one. */
static void settle(struct schedule *schedule, size_t place, struct action *action)
{
    for (; place > 1 && is_before(action, at(schedule, place / 2)); place /= 2)
        put(schedule, place, at(schedule, place / 2));
    for (size_t child; (child = place * 2) <= schedule->heap.count; place = child) {
        if (child < schedule->heap.count && is_before(at(schedule, child + 1), at(schedule, child)))
            child++;
        if (!is_before(at(schedule, child), action))
            break;
        put(schedule, place, at(schedule, child));
    }
    put(schedule, place, action);
}

void schedule_cancel(struct schedule *schedule, struct action *action)
{
    if (!action_is_scheduled(action))
        return;
    struct action *last = schedule->heap.items[--schedule->heap.count];
    if (last != action)
        settle(schedule, action->place, last);
    action->place = 0;
}

void schedule_after(struct schedule *schedule, struct action *action, int64_t delay_us)
{
    schedule_cancel(schedule, action);
    action->due_us = schedule->now_us + MAX(delay_us, 0);
    action->order = schedule->next_order++;
    if (action_is_scheduled(&schedule->vacancy)) {
        schedule->vacancy.place = 0;
        settle(schedule, 1, action);
    } else {
        *VECTOR_PUSH(&schedule->heap) = action;
        settle(schedule, schedule->heap.count, action);
    }
}

bool schedule_step(struct schedule *schedule, int64_t limit_us)
{
    schedule_cancel(schedule, &schedule->vacancy);
    if (schedule->heap.count == 0 || at(schedule, 1)->due_us > limit_us)
        return false;
    struct action *action = at(schedule, 1);
    put(schedule, 1, &schedule->vacancy);
    action->place = 0;
    schedule->now_us = MAX(schedule->now_us, action->due_us);
    schedule->steps++;
    uint64_t facts = (uint64_t)action->due_us ^ action->order << 32 ^ schedule->rng.state;
    schedule->trace = (uint32_t)((schedule->trace ^ facts) * 0x9E3779B97F4A7C15 >> 32);
    action->run(action);
    return true;
}

void schedule_run_for(struct schedule *schedule, int64_t duration_us)
{
    int64_t limit_us = schedule->now_us + duration_us;
    while (schedule_step(schedule, limit_us)) {
    }
    schedule->now_us = MAX(schedule->now_us, limit_us);
}

int64_t schedule_draw_delay(struct schedule *schedule, int64_t usual_us)
{
    uint64_t luck = rng_below(&schedule->rng, 200);
    uint64_t factor = schedule->punctual || luck >= 10 ? 1 : luck == 0 ? 100 : 10;
    return (int64_t)rng_below(&schedule->rng, (uint64_t)usual_us * factor + 1);
}

void schedule_trace(struct schedule *schedule, leat_bytes bytes)
{
    schedule->trace = crc32c(schedule->trace, bytes.data, bytes.size);
}
