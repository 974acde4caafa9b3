/* Real workers. */
#include "common/base/workers.h"
#include "tests/unit/harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

struct countdown {
    struct job job;
    struct workers *workers;
    atomic_int *steps_run;
    int steps_left;
    int successors;
};

static bool count_down(struct job *job)
{
    struct countdown *countdown = CONTAINER_OF(job, struct countdown, job);
    ++*countdown->steps_run;
    if (--countdown->steps_left > 0)
        return true;
    countdown->steps_left = 3;
    if (countdown->successors-- > 0)
        workers_submit(countdown->workers, job);
    else
        free(countdown);
    return false;
}

START_TEST(draining_waits_for_every_step_and_for_jobs_that_jobs_submit)
{
    struct workers *workers = thread_pool_new("test", 3);
    atomic_int steps_run = 0;
    for (int i = 0; i < 100; i++) {
        struct countdown *countdown = NEW(struct countdown);
        *countdown = (struct countdown){{count_down, NULL}, workers, &steps_run, 3, 4};
        workers_submit(workers, &countdown->job);
    }
    workers_drain(workers);
    ck_assert_int_eq(steps_run, 1500);
    thread_pool_free(workers);
}
END_TEST

struct meeting {
    struct job job;
    pthread_barrier_t *barrier;
    bool signals_blocked;
};

static bool meet(struct job *job)
{
    struct meeting *meeting = CONTAINER_OF(job, struct meeting, job);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    meeting->signals_blocked = sigismember(&blocked, SIGTERM) == 1;
    pthread_barrier_wait(meeting->barrier);
    return false;
}

START_TEST(blocked_jobs_each_get_a_thread_that_takes_no_signals)
{
    struct meeting meetings[4];
    struct workers *workers = thread_pool_new("a-name-too-long-for-a-thread", COUNT_OF(meetings));
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, COUNT_OF(meetings));
    for (size_t i = 0; i < COUNT_OF(meetings); i++) {
        meetings[i] = (struct meeting){{meet, NULL}, &barrier, false};
        workers_submit(workers, &meetings[i].job);
    }
    thread_pool_free(workers);
    for (size_t i = 0; i < COUNT_OF(meetings); i++)
        ck_assert(meetings[i].signals_blocked);
    pthread_barrier_destroy(&barrier);
}
END_TEST

TEST_SUITE(thread_pool, draining_waits_for_every_step_and_for_jobs_that_jobs_submit,
           blocked_jobs_each_get_a_thread_that_takes_no_signals);
