/* A pool has as many seats as it would have threads. Jobs wait for one in no particular order. */
#include "tests/sim/workers.h"

#include <stdlib.h>

#define NEVER_US (INT64_MAX / 2)

struct seat {
    struct action action;
    struct sim_workers *pool;
    struct job *job;
};

struct sim_workers {
    struct workers workers;
    struct schedule *schedule;
    int64_t usual_step_us;
    bool held;
    VECTOR(struct job *) waiting;
    size_t seat_count;
    struct seat *seats;
};

static struct sim_workers *pool_of(struct workers *workers)
{
    return CONTAINER_OF(workers, struct sim_workers, workers);
}

static void schedule_next_step(struct seat *seat)
{
    struct schedule *schedule = seat->pool->schedule;
    schedule_after(schedule, &seat->action,
                   seat->pool->held ? NEVER_US
                                    : schedule_draw_delay(schedule, seat->pool->usual_step_us));
}

static void fill_seats(struct sim_workers *pool)
{
    for (size_t i = 0; i < pool->seat_count && pool->waiting.count > 0; i++) {
        if (pool->seats[i].job != NULL)
            continue;
        size_t chosen = rng_below(&pool->schedule->rng, pool->waiting.count);
        pool->seats[i].job = pool->waiting.items[chosen];
        pool->waiting.items[chosen] = pool->waiting.items[--pool->waiting.count];
        schedule_next_step(&pool->seats[i]);
    }
}

static void run_step(struct action *action)
{
    struct seat *seat = CONTAINER_OF(action, struct seat, action);
    if (seat->job->step(seat->job)) {
        schedule_next_step(seat);
    } else {
        seat->job = NULL;
        fill_seats(seat->pool);
    }
}

static void submit(struct workers *workers, struct job *job)
{
    *VECTOR_PUSH(&pool_of(workers)->waiting) = job;
    fill_seats(pool_of(workers));
}

bool sim_workers_step(struct workers *workers)
{
    struct sim_workers *pool = pool_of(workers);
    size_t first = rng_below(&pool->schedule->rng, pool->seat_count);
    for (size_t i = 0; i < pool->seat_count; i++) {
        struct seat *seat = &pool->seats[(first + i) % pool->seat_count];
        if (seat->job == NULL)
            continue;
        ASSERT(action_is_scheduled(&seat->action)); /* Or else a job is draining its own pool. */
        schedule_cancel(pool->schedule, &seat->action);
        run_step(&seat->action);
        return true;
    }
    return false;
}

static void drain(struct workers *workers)
{
    while (sim_workers_step(workers)) {
    }
}

void sim_workers_hold(struct workers *workers, bool held)
{
    struct sim_workers *pool = pool_of(workers);
    pool->held = held;
    for (size_t i = 0; i < pool->seat_count; i++)
        if (action_is_scheduled(&pool->seats[i].action))
            schedule_next_step(&pool->seats[i]);
}

void sim_workers_set_pace(struct workers *workers, int64_t usual_step_us)
{
    pool_of(workers)->usual_step_us = usual_step_us;
}

struct workers *sim_workers_new(struct schedule *schedule, size_t threads, int64_t usual_step_us)
{
    struct sim_workers *pool = NEW(struct sim_workers);
    *pool = (struct sim_workers){
        .workers = {submit, drain},
        .schedule = schedule,
        .usual_step_us = usual_step_us,
        .seat_count = threads,
        .seats = mem_zalloc(threads, sizeof(struct seat)),
    };
    for (size_t i = 0; i < threads; i++)
        pool->seats[i] = (struct seat){.action.run = run_step, .pool = pool};
    return &pool->workers;
}

void sim_workers_free(struct workers *workers)
{
    drain(workers);
    free((void *)pool_of(workers)->waiting.items);
    free(pool_of(workers)->seats);
    free(pool_of(workers));
}
