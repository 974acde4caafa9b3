/* What a real broker runs on: event loops on threads, worker pools and the data folder, sized for
 * the cores and descriptors that this process may use. */
#pragma once

#include "broker/broker.h"

#include <pthread.h>

#define MAX_LOOPS 256

struct machine {
    struct fs *fs;
    struct workers *disk_workers;
    struct workers *read_workers;
    struct loop *loops[MAX_LOOPS];
    size_t loop_count;
    pthread_t threads[MAX_LOOPS]; /* From 1 up. */
    size_t thread_count;
};

/* Lowers the settings' limits on files and connections to what the descriptors allow. `machine`
 * starts zeroed, and needs machine_close() whatever the outcome. */
MUST_USE leat_status machine_open(struct machine *machine, struct settings *settings,
                                  leat_error *err);
/* Runs each loop but the first, which is the caller's to run, on a thread of its own. Follow with
 * machine_stop() whatever the outcome. */
MUST_USE leat_status machine_start(struct machine *machine, leat_error *err);
void machine_stop(struct machine *machine);
/* Runs the tasks that the stopped loops still hold. */
void machine_drain(struct machine *machine);
void machine_close(struct machine *machine);
