/* One real broker as a process on a simulated host, with a disk that outlives it. */
#pragma once

#include "broker/node.h"
#include "tests/sim/disk.h"
#include "tests/sim/network.h"

#define NODE_PORT 9092

struct process {
    struct host host;
    struct disk *disk;
    struct settings settings;
    struct logger logger;
    struct buffer log;     /* Of all its runs. */
    struct broker *broker; /* NULL while it is not running. */
    struct broker_options options;
    struct loop *loops[2];
};

/* Node `id` is on the host "nID". */
void process_init(struct process *process, struct network *network, int32_t id);
void process_free(struct process *process);
/* Takes effect at the next start. */
void process_set(struct process *process, const char *name, const char *value);
void process_start(struct process *process);
/* Harmless if it is not running. */
void process_kill(struct process *process);
bool process_has_logged(const struct process *process, const char *part);
