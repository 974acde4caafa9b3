#include "client/stream/run/local_inboxes.h"

#include "common/base/error.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define NO_STAGE (-1)

struct inbox {
    struct parcel_copy *first;
    struct parcel_copy *last;
    size_t bytes;
    int64_t stage;
};

struct inboxes {
    pthread_mutex_t lock; /* Over the inboxes. */
    struct inbox *items;
    uint32_t task_count;
    _Atomic int64_t last_full_stage;
    _Atomic uint64_t outstanding;
    int *fds;
    uint32_t thread_count;
};

leat_status inboxes_open(const leat_pipeline *pipeline, uint32_t parallelism, uint32_t thread_count,
                         struct inboxes **opened, leat_error *err)
{
    struct inboxes *inboxes = NEW(struct inboxes);
    pthread_mutex_init(&inboxes->lock, NULL);
    inboxes->task_count = layout_task_count(pipeline, parallelism);
    inboxes->items = mem_zalloc(inboxes->task_count, sizeof(struct inbox));
    for (uint32_t task = 0; task < inboxes->task_count; task++)
        inboxes->items[task].stage = layout_share(pipeline, parallelism, task).stage;
    inboxes->last_full_stage = NO_STAGE;
    inboxes->outstanding = inboxes->task_count;
    inboxes->fds = mem_zalloc(thread_count, sizeof(int));
    while (inboxes->thread_count < thread_count) {
        int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (fd < 0) {
            leat_status status = error_system(err, errno, "make a descriptor for a thread");
            inboxes_close(inboxes);
            return status;
        }
        inboxes->fds[inboxes->thread_count++] = fd;
    }
    *opened = inboxes;
    return LEAT_OK;
}

void inboxes_close(struct inboxes *inboxes)
{
    if (inboxes == NULL)
        return;
    for (uint32_t task = 0; task < inboxes->task_count; task++) {
        for (struct parcel_copy *next = inboxes->items[task].first, *parcel;
             (parcel = next) != NULL;) {
            next = parcel->next;
            free(parcel);
        }
    }
    for (uint32_t thread = 0; thread < inboxes->thread_count; thread++)
        (void)close(inboxes->fds[thread]);
    pthread_mutex_destroy(&inboxes->lock);
    free(inboxes->items);
    free(inboxes->fds);
    free(inboxes);
}

static size_t weight_of(const struct parcel_copy *parcel)
{
    return sizeof *parcel + parcel->size;
}

void inboxes_send(struct inboxes *inboxes, uint32_t task, leat_bytes bytes)
{
    struct parcel_copy *parcel = mem_alloc(sizeof *parcel + bytes.size);
    *parcel = (struct parcel_copy){.size = bytes.size};
    memcpy(parcel->bytes, bytes.data, bytes.size);
    inboxes->outstanding++;

    struct inbox *inbox = &inboxes->items[task];
    pthread_mutex_lock(&inboxes->lock);
    bool was_empty = inbox->first == NULL;
    *(was_empty ? &inbox->first : &inbox->last->next) = parcel;
    inbox->last = parcel;
    inbox->bytes += weight_of(parcel);
    if (inbox->bytes > INBOX_BYTES && inbox->stage > inboxes->last_full_stage)
        inboxes->last_full_stage = inbox->stage;
    pthread_mutex_unlock(&inboxes->lock);
    if (was_empty)
        inboxes_wake(inboxes, task % inboxes->thread_count);
}

static int64_t find_last_full_stage(const struct inboxes *inboxes)
{
    int64_t stage = NO_STAGE;
    for (uint32_t task = 0; task < inboxes->task_count; task++)
        if (inboxes->items[task].bytes > INBOX_BYTES)
            stage = MAX(stage, inboxes->items[task].stage);
    return stage;
}

struct parcel_copy *inboxes_take(struct inboxes *inboxes, uint32_t task)
{
    struct inbox *inbox = &inboxes->items[task];
    pthread_mutex_lock(&inboxes->lock);
    int64_t full_stage = inboxes->last_full_stage;
    struct parcel_copy *parcel = inbox->stage >= full_stage ? inbox->first : NULL;
    if (parcel != NULL) {
        bool was_full = inbox->bytes > INBOX_BYTES;
        inbox->first = parcel->next;
        inbox->bytes -= weight_of(parcel);
        if (was_full && inbox->bytes <= INBOX_BYTES)
            inboxes->last_full_stage = find_last_full_stage(inboxes);
    }
    bool has_eased = inboxes->last_full_stage < full_stage;
    pthread_mutex_unlock(&inboxes->lock);
    if (has_eased)
        inboxes_wake_all(inboxes);
    return parcel;
}

bool inboxes_is_congested(const struct inboxes *inboxes)
{
    return inboxes->last_full_stage != NO_STAGE;
}

void inboxes_settle(struct inboxes *inboxes, uint64_t count)
{
    if (count > 0 && atomic_fetch_sub(&inboxes->outstanding, count) == count)
        inboxes_wake_all(inboxes);
}

bool inboxes_is_settled(const struct inboxes *inboxes)
{
    return inboxes->outstanding == 0;
}

int inboxes_fd(const struct inboxes *inboxes, uint32_t thread)
{
    return inboxes->fds[thread];
}

void inboxes_wake(struct inboxes *inboxes, uint32_t thread)
{
    (void)eventfd_write(inboxes->fds[thread], 1);
}

void inboxes_wake_all(struct inboxes *inboxes)
{
    for (uint32_t thread = 0; thread < inboxes->thread_count; thread++)
        inboxes_wake(inboxes, thread);
}

void inboxes_rest(struct inboxes *inboxes, uint32_t thread)
{
    eventfd_t count;
    (void)eventfd_read(inboxes->fds[thread], &count);
}
