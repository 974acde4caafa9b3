/* Real workers: one queue under one lock. A thread is added only when more jobs are unfinished than
 * there are threads, and it stays until the pool is freed. */
#include "common/base/thread.h"
#include "common/base/workers.h"

#include <stdlib.h>

struct thread_pool {
    struct workers workers;
    char *name;
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    pthread_cond_t is_idle;
    struct job *first;
    struct job **last;
    size_t unfinished; /* Queued or running. */
    bool stopping;
    size_t thread_count;
    size_t max_threads;
    pthread_t *threads;
};

static struct job *wait_for_job(struct thread_pool *pool)
{
    while (pool->first == NULL && !pool->stopping)
        pthread_cond_wait(&pool->has_work, &pool->lock);
    struct job *job = pool->first;
    if (job != NULL) {
        pool->first = job->next;
        if (pool->first == NULL)
            pool->last = &pool->first;
    }
    return job;
}

static void *work(void *argument)
{
    struct thread_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    for (struct job *job; (job = wait_for_job(pool)) != NULL;) {
        pthread_mutex_unlock(&pool->lock);
        while (job->step(job)) {
        }
        pthread_mutex_lock(&pool->lock);
        if (--pool->unfinished == 0)
            pthread_cond_broadcast(&pool->is_idle);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void pool_submit(struct workers *workers, struct job *job)
{
    struct thread_pool *pool = CONTAINER_OF(workers, struct thread_pool, workers);
    job->next = NULL;
    pthread_mutex_lock(&pool->lock);
    *pool->last = job;
    pool->last = &job->next;
    pool->unfinished++;
    if (pool->thread_count < MIN(pool->unfinished, pool->max_threads) &&
        thread_start(&pool->threads[pool->thread_count], pool->name, work, pool, NULL) == LEAT_OK)
        pool->thread_count++;
    /* Fewer threads only slow us down. With none, it is like running out of memory. */
    ASSERT(pool->thread_count > 0);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->has_work);
}

static void pool_drain(struct workers *workers)
{
    struct thread_pool *pool = CONTAINER_OF(workers, struct thread_pool, workers);
    pthread_mutex_lock(&pool->lock);
    while (pool->unfinished > 0)
        pthread_cond_wait(&pool->is_idle, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

struct workers *thread_pool_new(const char *name, size_t max_threads)
{
    ASSERT(max_threads > 0);
    struct thread_pool *pool = NEW(struct thread_pool);
    pool->workers = (struct workers){pool_submit, pool_drain};
    pool->name = mem_strdup(name);
    pool->last = &pool->first;
    pool->max_threads = max_threads;
    pool->threads = mem_zalloc(max_threads, sizeof *pool->threads);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->is_idle, NULL);
    return &pool->workers;
}

void thread_pool_free(struct workers *workers)
{
    if (workers == NULL)
        return;
    struct thread_pool *pool = CONTAINER_OF(workers, struct thread_pool, workers);
    pool_drain(workers);
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->is_idle);
    pthread_cond_destroy(&pool->has_work);
    pthread_mutex_destroy(&pool->lock);
    free(pool->threads);
    free(pool->name);
    free(pool);
}
