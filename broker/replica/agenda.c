#include "broker/replica/agenda.h"

#include <stdlib.h>

/* An empty agenda keeps the memory for this many entries. */
#define KEPT_ENTRIES 1024

void agenda_init(struct agenda *agenda)
{
    *agenda = (struct agenda){0};
    pthread_mutex_init(&agenda->lock, NULL);
}

void agenda_destroy(struct agenda *agenda)
{
    for (size_t i = agenda->first; i < agenda->entries.count; i++)
        partition_release(agenda->entries.items[i]);
    free((void *)agenda->entries.items);
    pthread_mutex_destroy(&agenda->lock);
}

bool agenda_add(struct agenda *agenda, struct partition *partition)
{
    pthread_mutex_lock(&agenda->lock);
    bool was_empty = agenda->entries.count == 0;
    *VECTOR_PUSH(&agenda->entries) = partition_retain(partition);
    pthread_mutex_unlock(&agenda->lock);
    return was_empty;
}

static void close_up(struct agenda *agenda)
{
    size_t left = agenda->entries.count - agenda->first;
    if (left > agenda->first)
        return;
    memmove((void *)agenda->entries.items, (void *)(agenda->entries.items + agenda->first),
            left * sizeof(struct partition *));
    agenda->entries.count = left;
    agenda->first = 0;
    if (left == 0 && agenda->entries.capacity > KEPT_ENTRIES) {
        free((void *)agenda->entries.items);
        agenda->entries.items = NULL;
        agenda->entries.capacity = 0;
    }
}

struct partition *agenda_take(struct agenda *agenda)
{
    struct partition *partition = NULL;
    pthread_mutex_lock(&agenda->lock);
    if (agenda->entries.count > 0) {
        partition = agenda->entries.items[agenda->first++];
        close_up(agenda);
    }
    pthread_mutex_unlock(&agenda->lock);
    return partition;
}

size_t agenda_size(struct agenda *agenda)
{
    pthread_mutex_lock(&agenda->lock);
    size_t size = agenda->entries.count - agenda->first;
    pthread_mutex_unlock(&agenda->lock);
    return size;
}

void agenda_visit(struct agenda *agenda, void (*visit)(void *context, struct partition *partition),
                  void *context)
{
    struct partition *partition = NULL;
    for (size_t left = agenda_size(agenda); left > 0 && (partition = agenda_take(agenda)) != NULL;
         left--) {
        struct log *log = partition_log(partition);
        log_lock(log);
        visit(context, partition);
        log_unlock(log);
        partition_release(partition);
    }
}

static void answer_bell(struct task *task)
{
    struct bell *bell = CONTAINER_OF(task, struct bell, waiter.task);
    waiter_rearm(&bell->waiter);
    if (!*bell->halted)
        bell->run(bell);
}

void bell_init(struct bell *bell, struct loop *loop, const atomic_bool *halted,
               void (*run)(struct bell *bell))
{
    *bell = (struct bell){{.task.run = answer_bell, .loop = loop}, halted, run};
}

void bell_ring(struct bell *bell)
{
    waiter_wake(&bell->waiter);
}
