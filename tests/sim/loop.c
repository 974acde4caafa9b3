/* The fake loop's turn, tasks and timers. */
#include "tests/sim/loop_internal.h"

#include <stdlib.h>

#define MAX_DELAY_MS ((int64_t)1 << 40)

struct sim_timer {
    struct timer timer;
    struct action due;
    struct watcher watcher;
    void (*fire)(void *context);
    void *context;
};

static struct schedule *schedule_of(struct loop *loop)
{
    return sim_loop_of(loop)->host->network->schedule;
}

static void keep_turning(struct sim_loop *loop)
{
    struct schedule *schedule = schedule_of(&loop->loop);
    if (!action_is_scheduled(&loop->step))
        schedule_after(schedule, &loop->step, schedule_draw_delay(schedule, loop->usual_step_us));
}

void sim_loop_wake(struct loop *loop, struct watcher *watcher)
{
    if (list_is_linked(&watcher->link))
        return;
    struct list *woken = &sim_loop_of(loop)->woken;
    list_push(rng_one_in(&schedule_of(loop)->rng, 2) ? woken : woken->next, &watcher->link);
    keep_turning(sim_loop_of(loop));
}

static void enqueue(struct sim_loop *loop, struct task_queue *queue, struct task *task)
{
    ASSERT(task != queue->last);
    task->next = NULL;
    *(queue->first == NULL ? &queue->first : &queue->last->next) = task;
    queue->last = task;
    keep_turning(loop);
}

static void post(struct loop *loop, struct task *task)
{
    enqueue(sim_loop_of(loop), &sim_loop_of(loop)->posted, task);
}

static void defer(struct loop *loop, struct task *task)
{
    enqueue(sim_loop_of(loop), &sim_loop_of(loop)->deferred, task);
}

static bool has_tasks(const struct sim_loop *loop)
{
    return loop->running != NULL || loop->posted.first != NULL || loop->deferred.first != NULL;
}

static void start_running(struct sim_loop *loop, struct task_queue *queue)
{
    loop->running = queue->first;
    *queue = (struct task_queue){0};
}

static void run_one_task(struct sim_loop *loop)
{
    struct task *task = loop->running;
    loop->running = task->next;
    task->run(task);
}

static void next_phase(struct sim_loop *loop)
{
    loop->phase = loop->phase == PHASE_DEFERRED ? PHASE_WAITING : loop->phase + 1;
    if (loop->phase == PHASE_POSTED)
        start_running(loop, &loop->posted);
    if (loop->phase == PHASE_DEFERRED)
        start_running(loop, &loop->deferred);
    for (struct list *node; loop->phase == PHASE_EVENTS && (node = list_pop(&loop->woken)) != NULL;)
        list_push(&loop->ready, node);
}

static void step(struct action *action)
{
    struct sim_loop *loop = CONTAINER_OF(action, struct sim_loop, step);
    if (loop->host->state != HOST_UP || loop->host->paused)
        return;
    while (loop->running == NULL && list_is_empty(&loop->ready)) {
        if (!has_tasks(loop) && list_is_empty(&loop->woken)) {
            loop->phase = PHASE_WAITING;
            return;
        }
        next_phase(loop);
    }
    keep_turning(loop);
    if (loop->running != NULL) {
        run_one_task(loop);
    } else {
        struct watcher *watcher = CONTAINER_OF(list_pop(&loop->ready), struct watcher, link);
        watcher->run(watcher);
    }
}

static struct sim_timer *timer_of(struct timer *timer)
{
    return CONTAINER_OF(timer, struct sim_timer, timer);
}

static void on_due(struct action *action)
{
    struct sim_timer *timer = CONTAINER_OF(action, struct sim_timer, due);
    sim_loop_wake(timer->timer.loop, &timer->watcher);
}

static void on_fire(struct watcher *watcher)
{
    struct sim_timer *timer = CONTAINER_OF(watcher, struct sim_timer, watcher);
    timer->fire(timer->context);
}

static struct timer *new_timer(struct loop *loop, void (*fire)(void *context), void *context)
{
    struct sim_timer *timer = NEW(struct sim_timer);
    *timer = (struct sim_timer){{loop}, {.run = on_due}, {.run = on_fire}, fire, context};
    sim_loop_of(loop)->open_handles++;
    return &timer->timer;
}

static void stop_timer(struct timer *timer)
{
    schedule_cancel(schedule_of(timer->loop), &timer_of(timer)->due);
    list_remove(&timer_of(timer)->watcher.link);
}

static void start_timer(struct timer *timer, int64_t delay_ms)
{
    stop_timer(timer);
    /* A microsecond at least, so that code which spins on a timer still lets time pass. */
    schedule_after(schedule_of(timer->loop), &timer_of(timer)->due,
                   MIN(MAX(delay_ms, 0), MAX_DELAY_MS) * 1000 + 1);
}

static void free_timer(struct timer *timer)
{
    stop_timer(timer);
    sim_loop_of(timer->loop)->open_handles--;
    free(timer_of(timer));
}

static const struct loop_ops sim_ops = {
    .post = post,
    .defer = defer,
    .timer_new = new_timer,
    .timer_start = start_timer,
    .timer_stop = stop_timer,
    .timer_free = free_timer,
    .listen = sim_listen,
    .listener_close = sim_listener_close,
    .connect = sim_connect,
    .adopt = sim_adopt,
    .stream_want = sim_want,
    .stream_read = sim_read,
    .stream_write = sim_write,
    .stream_addresses = sim_addresses,
    .stream_detach = sim_detach,
    .stream_close = sim_close,
};

static const struct host *host_of(const struct clock *clock)
{
    return CONTAINER_OF(clock, struct sim_loop, clock)->host;
}

static int64_t now_us(const struct clock *clock)
{
    return host_of(clock)->network->schedule->now_us + host_of(clock)->steady_skew_us;
}

static int64_t wall_ms(const struct clock *clock)
{
    const struct host *host = host_of(clock);
    return clock_wall_ms(&host->network->schedule->clock) + host->wall_skew_ms + host->wall_jump_ms;
}

static uint64_t draw(const struct clock *clock)
{
    return rng_next(&host_of(clock)->network->schedule->rng);
}

struct loop *sim_loop_new(struct host *host, int64_t usual_step_us)
{
    struct sim_loop *loop = NEW(struct sim_loop);
    *loop = (struct sim_loop){.host = host, .usual_step_us = usual_step_us, .step.run = step};
    loop->clock = (struct clock){now_us, wall_ms, draw};
    loop_init(&loop->loop, &sim_ops, &loop->clock);
    list_init(&loop->woken);
    list_init(&loop->ready);
    return &loop->loop;
}

void sim_loop_resume(struct loop *loop)
{
    keep_turning(sim_loop_of(loop));
}

bool sim_loop_run_tasks(struct loop *seam)
{
    struct sim_loop *loop = sim_loop_of(seam);
    bool any = has_tasks(loop);
    while (has_tasks(loop)) {
        if (loop->running == NULL)
            start_running(loop, loop->posted.first != NULL ? &loop->posted : &loop->deferred);
        run_one_task(loop);
    }
    return any;
}

void sim_loop_free(struct loop *seam)
{
    struct sim_loop *loop = sim_loop_of(seam);
    sim_loop_run_tasks(seam);
    loop_finish(seam);
    ASSERT(loop->open_handles == 0);
    schedule_cancel(schedule_of(seam), &loop->step);
    free(loop);
}
