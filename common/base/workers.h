/* Threads for whatever can block. A job is a run of steps: real workers run them back to back,
 * and the simulator lets other things happen between them. */
#pragma once

#include "common/base/base.h"

struct job {
    /* Returns true to be called again. After false the pool no longer touches the job, so the last
     * step may free it, hand it to another thread or let it be submitted again. */
    bool (*step)(struct job *job);
    struct job *next; /* The pool's own. */
};

struct workers {
    /* From any thread. Never runs the job before returning. Jobs start in no promised order. */
    void (*submit)(struct workers *workers, struct job *job);
    /* Returns once no job is queued or running. Not from a job. */
    void (*drain)(struct workers *workers);
};

static inline void workers_submit(struct workers *workers, struct job *job)
{
    workers->submit(workers, job);
}

static inline void workers_drain(struct workers *workers)
{
    workers->drain(workers);
}

/* Real threads, started only as they are needed, with every signal blocked. */
struct workers *thread_pool_new(const char *name, size_t max_threads);
/* Drains first. Freeing NULL is harmless. */
void thread_pool_free(struct workers *workers);
