/* Partitions that need something done, oldest first. Any thread may call, with or without a
 * partition's lock. An entry is only a reminder: whoever takes it looks at the partition to see
 * whether there is still anything to do, so none is ever withdrawn. */
#pragma once

#include "broker/replica/partition.h"

#include <pthread.h>

struct agenda {
    pthread_mutex_t lock;
    VECTOR(struct partition *) entries;
    size_t first;
};

void agenda_init(struct agenda *agenda);
void agenda_destroy(struct agenda *agenda);
/* Says whether it was empty, in which case someone has to be told. */
bool agenda_add(struct agenda *agenda, struct partition *partition);
/* A partition to release, or NULL. */
struct partition *agenda_take(struct agenda *agenda);
size_t agenda_size(struct agenda *agenda);
/* Takes the entries that are there now, and calls `visit` with each one's lock held. */
void agenda_visit(struct agenda *agenda, void (*visit)(void *context, struct partition *partition),
                  void *context);

/* A task that any thread may ask for, as often as it likes. */
struct bell {
    struct waiter waiter;
    const atomic_bool *halted;
    void (*run)(struct bell *bell); /* Not once `*halted` is set. */
};

void bell_init(struct bell *bell, struct loop *loop, const atomic_bool *halted,
               void (*run)(struct bell *bell));
void bell_ring(struct bell *bell);
