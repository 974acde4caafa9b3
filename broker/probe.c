/* A posted task cannot be withdrawn, so a caller that gives up leaves the visit for the task to
 * free. The look runs under the visit's lock, and so never overlaps a caller that is leaving. */
#include "broker/probe.h"

#include "broker/node.h"
#include "common/base/error.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

/* How often a waiting caller sees whether the broker has halted. */
#define PATIENCE_NS (10L * 1000 * 1000)
#define SECOND_NS (1000L * 1000 * 1000)

struct visit {
    struct task task;
    struct broker *broker;
    void (*look)(void *context);
    void *context;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    enum {
        VISIT_WAITING,
        VISIT_DONE,
        VISIT_TOO_LATE,
        VISIT_GIVEN_UP,
    } state;
};

static void visit_free(struct visit *visit)
{
    pthread_cond_destroy(&visit->changed);
    pthread_mutex_destroy(&visit->lock);
    free(visit);
}

static void run_visit(struct task *task)
{
    struct visit *visit = CONTAINER_OF(task, struct visit, task);
    pthread_mutex_lock(&visit->lock);
    bool given_up = visit->state == VISIT_GIVEN_UP;
    if (!given_up) {
        visit->state = atomic_load(&visit->broker->halted) ? VISIT_TOO_LATE : VISIT_DONE;
        if (visit->state == VISIT_DONE && visit->look != NULL)
            visit->look(visit->context);
        pthread_cond_signal(&visit->changed);
    }
    pthread_mutex_unlock(&visit->lock);
    if (given_up)
        visit_free(visit);
}

static struct visit *visit_new(struct broker *broker, void (*look)(void *context), void *context)
{
    struct visit *visit = NEW(struct visit);
    *visit =
        (struct visit){.task.run = run_visit, .broker = broker, .look = look, .context = context};
    pthread_mutex_init(&visit->lock, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&visit->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    return visit;
}

static void wait_a_little(struct visit *visit)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + PATIENCE_NS) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + PATIENCE_NS) % SECOND_NS;
    pthread_cond_timedwait(&visit->changed, &visit->lock, &until);
}

static leat_status visit_loop(struct broker *broker, struct loop *loop, void (*look)(void *context),
                              void *context, leat_error *err)
{
    struct visit *visit = visit_new(broker, look, context);
    int64_t deadline_ms = clock_now_ms(broker->clock) + PROBE_TIMEOUT_MS;
    loop_post(loop, &visit->task);
    pthread_mutex_lock(&visit->lock);
    while (visit->state == VISIT_WAITING && !atomic_load(&broker->halted) &&
           clock_now_ms(broker->clock) < deadline_ms)
        wait_a_little(visit);
    bool done = visit->state == VISIT_DONE;
    bool given_up = visit->state == VISIT_WAITING;
    if (given_up)
        visit->state = VISIT_GIVEN_UP;
    pthread_mutex_unlock(&visit->lock);
    if (!given_up)
        visit_free(visit);
    if (done)
        return LEAT_OK;
    if (atomic_load(&broker->halted))
        return error_set(err, LEAT_STOPPED, "the broker is stopping");
    return error_set(err, LEAT_TIMEOUT, "an event loop has not answered for %d seconds",
                     PROBE_TIMEOUT_MS / 1000);
}

leat_status probe_control(struct broker *broker, void (*look)(void *context), void *context,
                          leat_error *err)
{
    return visit_loop(broker, broker->control, look, context, err);
}

leat_status probe_loops(struct broker *broker, leat_error *err)
{
    for (size_t i = 0; i < broker->options.loop_count; i++)
        LEAT_TRY(visit_loop(broker, broker->options.loops[i], NULL, NULL, err));
    return LEAT_OK;
}
