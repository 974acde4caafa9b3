/* The real loop's turn, tasks and timers. A turn is one wait in libevent, the callbacks of what was
 * ready, the posted tasks, and then the deferred ones. Only the loop's own thread calls libevent,
 * which therefore needs no locks. */
#include "common/base/error.h"
#include "common/net/event_loop_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Tasks that keep queueing more get this many rounds before the sockets are looked at again. */
#define MAX_ROUNDS_PER_TURN 4
/* Ten years stands for any longer delay, and keeps the arithmetic in range. */
#define MAX_DELAY_MS ((int64_t)10 * 365 * 24 * 3600 * 1000)

struct event_timer {
    struct timer timer;
    struct event *event;
    void (*fire)(void *context);
    void *context;
    int64_t due_us;
    int64_t armed_for_us; /* When libevent will call; INT64_MAX if it will not. */
};

static void ring(struct event_loop *loop)
{
    int saved = errno;
    eventfd_write(loop->bell, 1);
    errno = saved;
}

static void post(struct loop *seam, struct task *task)
{
    struct event_loop *loop = event_loop_of(seam);
    struct task *newest = atomic_load(&loop->mailbox);
    for (bool posted = false; !posted;) {
        bool asleep = newest == &loop->asleep;
        task->next = asleep ? NULL : newest;
        if (asleep)
            loop->ringers++;
        posted = atomic_compare_exchange_strong(&loop->mailbox, &newest, task);
        if (asleep && posted)
            ring(loop);
        if (asleep)
            loop->ringers--;
    }
}

static void defer(struct loop *seam, struct task *task)
{
    struct event_loop *loop = event_loop_of(seam);
    task->next = loop->deferred;
    loop->deferred = task;
}

void event_loop_note_awake(struct event_loop *loop)
{
    if (!loop->may_sleep)
        return;
    loop->may_sleep = false;
    struct task *expected = &loop->asleep;
    atomic_compare_exchange_strong(&loop->mailbox, &expected, NULL);
}

static void run_oldest_first(struct task *newest)
{
    struct task *oldest = NULL;
    for (struct task *older; newest != NULL; newest = older) {
        older = newest->next;
        newest->next = oldest;
        oldest = newest;
    }
    for (struct task *newer; oldest != NULL; oldest = newer) {
        newer = oldest->next;
        oldest->run(oldest);
    }
}

static bool has_tasks(struct event_loop *loop)
{
    return loop->deferred != NULL || atomic_load(&loop->mailbox) != NULL;
}

static void run_round(struct event_loop *loop)
{
    if (atomic_load(&loop->mailbox) != NULL)
        run_oldest_first(atomic_exchange(&loop->mailbox, NULL));
    struct task *deferred = loop->deferred;
    loop->deferred = NULL;
    run_oldest_first(deferred);
}

static void wait_for_events(struct event_loop *loop)
{
    tcp_apply_changes(loop);
    struct task *expected = NULL;
    loop->may_sleep = loop->deferred == NULL && !loop->stopping &&
                      atomic_compare_exchange_strong(&loop->mailbox, &expected, &loop->asleep);
    int outcome =
        event_base_loop(loop->base, EVLOOP_ONCE | (loop->may_sleep ? 0 : EVLOOP_NONBLOCK));
    ASSERT(outcome == 0);
    event_loop_note_awake(loop);
}

void event_loop_run(struct loop *seam)
{
    struct event_loop *loop = event_loop_of(seam);
    for (bool last = false; !last;) {
        wait_for_events(loop);
        /* Read first, so that whatever was posted before the stop is in the round below. */
        last = loop->stopping && atomic_exchange(&loop->stopping, false);
        for (int round = 0; round < MAX_ROUNDS_PER_TURN && has_tasks(loop); round++)
            run_round(loop);
    }
}

void event_loop_stop(struct loop *seam)
{
    struct event_loop *loop = event_loop_of(seam);
    loop->ringers++;
    loop->stopping = true;
    ring(loop);
    loop->ringers--;
}

/* The bell is edge-triggered, so it never needs to be read. */
static void on_bell(evutil_socket_t descriptor, short what, void *context)
{
    (void)descriptor, (void)what;
    event_loop_note_awake(context);
}

static struct event_timer *timer_of(struct timer *timer)
{
    return CONTAINER_OF(timer, struct event_timer, timer);
}

static void arm(struct event_timer *timer, int64_t delay_us)
{
    struct timeval delay = {delay_us / 1000000, delay_us % 1000000};
    timer->armed_for_us = timer->due_us;
    int outcome = event_add(timer->event, &delay);
    ASSERT(outcome == 0);
}

/* libevent calls early if the timer was put off, and by up to a tick of its coarse clock. Its
 * precise clock would cost a system call on every turn. */
static void on_timer(evutil_socket_t descriptor, short what, void *context)
{
    (void)descriptor, (void)what;
    struct event_timer *timer = context;
    event_loop_note_awake(event_loop_of(timer->timer.loop));
    int64_t left_us = timer->due_us - clock_now_us(&system_clock);
    if (left_us > 0) {
        arm(timer, left_us);
        return;
    }
    timer->armed_for_us = INT64_MAX;
    timer->fire(timer->context);
}

static struct timer *new_timer(struct loop *loop, void (*fire)(void *context), void *context)
{
    struct event_timer *timer = NEW(struct event_timer);
    *timer = (struct event_timer){
        .timer.loop = loop, .fire = fire, .context = context, .armed_for_us = INT64_MAX};
    timer->event = evtimer_new(event_loop_of(loop)->base, on_timer, timer);
    ASSERT(timer->event != NULL);
    return &timer->timer;
}

static void start_timer(struct timer *handle, int64_t delay_ms)
{
    struct event_timer *timer = timer_of(handle);
    int64_t delay_us = MIN(MAX(delay_ms, 0), MAX_DELAY_MS) * 1000;
    timer->due_us = clock_now_us(&system_clock) + delay_us;
    if (timer->due_us < timer->armed_for_us)
        arm(timer, delay_us);
}

static void stop_timer(struct timer *timer)
{
    timer_of(timer)->armed_for_us = INT64_MAX;
    event_del(timer_of(timer)->event);
}

static void free_timer(struct timer *timer)
{
    event_free(timer_of(timer)->event);
    free(timer_of(timer));
}

static const struct loop_ops event_ops = {
    .post = post,
    .defer = defer,
    .timer_new = new_timer,
    .timer_start = start_timer,
    .timer_stop = stop_timer,
    .timer_free = free_timer,
    .listen = tcp_listen,
    .listener_close = tcp_listener_close,
    .connect = tcp_connect,
    .adopt = tcp_adopt,
    .stream_want = tcp_want,
    .stream_read = tcp_read,
    .stream_write = tcp_write,
    .stream_addresses = tcp_addresses,
    .stream_detach = tcp_detach,
    .stream_close = tcp_close,
};

/* libevent ends the process if it cannot get its three descriptors, so we try for them first. */
static bool has_descriptors_to_spare(int any)
{
    int copies[3];
    size_t count = 0;
    while (count < COUNT_OF(copies) && (copies[count] = fcntl(any, F_DUPFD_CLOEXEC, 0)) >= 0)
        count++;
    for (size_t i = 0; i < count; i++)
        close(copies[i]);
    return count == COUNT_OF(copies);
}

/* libevent's own change list is left off: it forgets a socket only after that is closed, which is
 * too late if a forked child still holds it. tcp_apply_changes() does the same job. */
static struct event_base *new_base(void)
{
    struct event_config *config = event_config_new();
    ASSERT(config != NULL);
    event_config_require_features(config, EV_FEATURE_ET);
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

leat_status event_loop_new(struct loop **made, leat_error *err)
{
    struct event_loop *loop = NEW(struct event_loop);
    loop_init(&loop->loop, &event_ops, &system_clock);
    list_init(&loop->changed_streams);
    loop->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loop->bell >= 0 && has_descriptors_to_spare(loop->bell))
        loop->base = new_base();
    if (loop->base != NULL)
        loop->bell_event =
            event_new(loop->base, loop->bell, EV_READ | EV_ET | EV_PERSIST, on_bell, loop);
    if (loop->bell_event == NULL || event_add(loop->bell_event, NULL) != 0) {
        leat_status status = error_system(err, errno, "start an event loop");
        event_loop_free(&loop->loop);
        return status;
    }
    *made = &loop->loop;
    return LEAT_OK;
}

void event_loop_free(struct loop *seam)
{
    if (seam == NULL)
        return;
    struct event_loop *loop = event_loop_of(seam);
    while (has_tasks(loop))
        run_round(loop);
    loop_finish(seam);
    while (loop->ringers > 0)
        sched_yield();
    if (loop->bell_event != NULL)
        event_free(loop->bell_event);
    if (loop->base != NULL)
        event_base_free(loop->base);
    if (loop->bell >= 0)
        close(loop->bell);
    free(loop);
}
