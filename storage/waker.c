#include "storage/waker.h"

#include "storage/log_cut.h"
#include "storage/log_private.h"
#include "storage/store_private.h"

#include <stdlib.h>

/* The `unblocked` hook has everyone who waits try again, so a run of searches shares one call. */
#define SEARCHES_PER_HOOK 256

enum errand {
    WAKE,
    WAKE_UNJOURNALLED,
    SEARCH,
};

struct call {
    struct list link;
    struct log *log;
    enum errand errand;
};

struct waker {
    struct store *store;
    struct job job;
    size_t untold_searches;
    pthread_mutex_t lock;
    struct list calls;
    bool running;
};

static void wake(struct store *store, struct log *log, bool unjournalled)
{
    log_lock(log);
    struct segment *segment = log_active_segment(log);
    uint32_t size = segment == NULL ? 0 : segment_retain(segment)->size;
    log_unlock(log);

    struct buffer block = {0};
    leat_error err;
    bool readable =
        segment == NULL || segment_read_last_block(segment, size, &block, &err) == LEAT_OK;
    if (!readable && !segment->removed)
        LOG_ERROR(store->logger, "%s/%s: %s; appends go to a new segment", store->fs->root,
                  segment_path(&segment->name, SEGMENT_DATA).text, err.message);

    log_lock(log);
    if (!log->deleted) {
        struct journal_entry entry = {.kind =
                                          unjournalled ? JOURNAL_WAKE_UNJOURNALLED : JOURNAL_WAKE,
                                      .generation = log->generation};
        if (!readable)
            segment->sealed = true;
        if (segment != NULL && segment == log_active_segment(log)) {
            entry.offset = segment->name.base_offset;
            entry.position = size - (uint32_t)block.size;
            entry.head = buffer_bytes(&block);
        }
        log->wakefulness = LOG_WAKING;
        log->unjournalled = unjournalled;
        log_touch(log);
        journal_add(store->journal, log, &entry, NULL);
    }
    bool deleted = log->deleted;
    log_unlock(log);

    if (deleted)
        store->options.hooks.unblocked(store->options.hooks.context);
    store_commit(store);
    buffer_free(&block);
    segment_release(segment);
}

static void free_call(struct list *link)
{
    struct call *call = CONTAINER_OF(link, struct call, link);
    log_release(call->log);
    free(call);
}

static void tell_of_searches(struct waker *waker)
{
    pthread_mutex_lock(&waker->lock);
    bool last = list_is_empty(&waker->calls);
    pthread_mutex_unlock(&waker->lock);
    if (waker->untold_searches < (last ? 1 : SEARCHES_PER_HOOK))
        return;
    waker->untold_searches = 0;
    waker->store->options.hooks.unblocked(waker->store->options.hooks.context);
}

static bool step(struct job *job)
{
    struct waker *waker = CONTAINER_OF(job, struct waker, job);
    pthread_mutex_lock(&waker->lock);
    struct list *link = store_is_stopped(waker->store) ? NULL : list_pop(&waker->calls);
    waker->running = link != NULL;
    pthread_mutex_unlock(&waker->lock);
    if (link == NULL)
        return false;
    struct call *call = CONTAINER_OF(link, struct call, link);
    if (call->errand == SEARCH) {
        log_run_cut_search(call->log);
        waker->untold_searches++;
    } else {
        wake(waker->store, call->log, call->errand == WAKE_UNJOURNALLED);
    }
    free_call(link);
    tell_of_searches(waker);
    return true;
}

struct waker *waker_new(struct store *store)
{
    struct waker *waker = NEW(struct waker);
    waker->store = store;
    waker->job.step = step;
    pthread_mutex_init(&waker->lock, NULL);
    list_init(&waker->calls);
    return waker;
}

void waker_free(struct waker *waker)
{
    if (waker == NULL)
        return;
    for (struct list *link; (link = list_pop(&waker->calls)) != NULL;)
        free_call(link);
    pthread_mutex_destroy(&waker->lock);
    free(waker);
}

static void add_call(struct waker *waker, struct log *log, enum errand errand)
{
    struct call *call = NEW(struct call);
    call->log = log_retain(log);
    call->errand = errand;
    pthread_mutex_lock(&waker->lock);
    list_push(&waker->calls, &call->link);
    bool start = !waker->running;
    waker->running = true;
    pthread_mutex_unlock(&waker->lock);
    if (start)
        workers_submit(waker->store->options.workers, &waker->job);
}

void waker_call(struct waker *waker, struct log *log, bool unjournalled)
{
    log->wakefulness = LOG_CALLED;
    add_call(waker, log, unjournalled ? WAKE_UNJOURNALLED : WAKE);
}

void waker_search(struct waker *waker, struct log *log)
{
    add_call(waker, log, SEARCH);
}
