#include "storage/checkpointer.h"

#include "storage/checkpoint.h"
#include "storage/store_private.h"

#include <stdlib.h>

struct checkpointer {
    struct store *store;
    struct job job;
    struct checkpoint_history history;
    struct checkpoint *current;

    pthread_mutex_t lock; /* Guards the rest. */
    bool requested;
    bool running;
    bool needs_space;
    int64_t started_ms;
};

/* Stops the job unless there is a checkpoint to go on with or to start. */
static bool find_work(struct checkpointer *checkpointer)
{
    struct store *store = checkpointer->store;
    pthread_mutex_lock(&checkpointer->lock);
    bool found =
        !store_is_stopped(store) && (checkpointer->current != NULL || checkpointer->requested);
    if (found && checkpointer->current == NULL) {
        checkpointer->requested = false;
        checkpointer->started_ms = clock_now_ms(store->clock);
    }
    checkpointer->running = found;
    pthread_mutex_unlock(&checkpointer->lock);
    return found;
}

/* LEAT_END when the checkpoint is complete. Running out of space gives up the reserve for it. */
static leat_status advance(struct checkpointer *checkpointer, leat_error *err)
{
    leat_status status = checkpoint_step(checkpointer->current, err);
    if (status == LEAT_NO_SPACE) {
        space_ran_out(&checkpointer->store->space);
        status = checkpoint_step(checkpointer->current, err);
    }
    if (status == LEAT_END) {
        checkpoint_free(checkpointer->current);
        checkpointer->current = NULL;
    }
    return status;
}

static bool step(struct job *job)
{
    struct checkpointer *checkpointer = CONTAINER_OF(job, struct checkpointer, job);
    if (!find_work(checkpointer))
        return false;
    if (checkpointer->current == NULL) {
        checkpointer->current =
            checkpoint_new(checkpointer->store, &checkpointer->history, CHECKPOINT_LIVE);
        return true;
    }
    leat_error err;
    leat_status status = advance(checkpointer, &err);
    if (status == LEAT_NO_SPACE) {
        pthread_mutex_lock(&checkpointer->lock);
        checkpointer->needs_space = true;
        pthread_mutex_unlock(&checkpointer->lock);
        return false;
    }
    if (status != LEAT_OK && status != LEAT_END)
        store_fail(checkpointer->store, &err);
    return true;
}

struct checkpointer *checkpointer_new(struct store *store)
{
    struct checkpointer *checkpointer = NEW(struct checkpointer);
    checkpointer->store = store;
    checkpointer->job.step = step;
    checkpointer->started_ms = clock_now_ms(store->clock);
    pthread_mutex_init(&checkpointer->lock, NULL);
    return checkpointer;
}

void checkpointer_free(struct checkpointer *checkpointer)
{
    checkpoint_free(checkpointer->current);
    pthread_mutex_destroy(&checkpointer->lock);
    free(checkpointer);
}

void checkpointer_request(struct checkpointer *checkpointer)
{
    pthread_mutex_lock(&checkpointer->lock);
    bool start = !checkpointer->running && !store_is_stopped(checkpointer->store);
    checkpointer->requested = true;
    checkpointer->running |= start;
    pthread_mutex_unlock(&checkpointer->lock);
    if (start)
        workers_submit(checkpointer->store->options.workers, &checkpointer->job);
}

void checkpointer_tick(struct checkpointer *checkpointer, bool urgent, bool has_logs)
{
    struct store *store = checkpointer->store;
    pthread_mutex_lock(&checkpointer->lock);
    bool due = clock_now_ms(store->clock) - checkpointer->started_ms >=
               store->options.checkpoint_interval_ms;
    bool resume = checkpointer->needs_space;
    checkpointer->needs_space = false;
    pthread_mutex_unlock(&checkpointer->lock);
    if (resume)
        workers_submit(store->options.workers, &checkpointer->job);
    if (urgent || (due && has_logs))
        checkpointer_request(checkpointer);
}

static leat_status finish_here(struct checkpointer *checkpointer, leat_error *err)
{
    while (checkpointer->current != NULL) {
        leat_status status = advance(checkpointer, err);
        if (status != LEAT_OK && status != LEAT_END)
            return status;
    }
    return LEAT_OK;
}

leat_status checkpointer_begin_run(struct checkpointer *checkpointer, uint64_t last_number,
                                   leat_error *err)
{
    checkpointer->history.last_number = last_number;
    checkpointer->current =
        checkpoint_new(checkpointer->store, &checkpointer->history, CHECKPOINT_FIRST);
    return finish_here(checkpointer, err);
}

leat_status checkpointer_end_run(struct checkpointer *checkpointer, leat_error *err)
{
    LEAT_TRY(finish_here(checkpointer, err));
    /* One that had files to remove afterwards cannot say that none are left. */
    do {
        checkpointer->current =
            checkpoint_new(checkpointer->store, &checkpointer->history, CHECKPOINT_LAST);
        LEAT_TRY(finish_here(checkpointer, err));
    } while (!checkpointer->history.clean);
    return LEAT_OK;
}
