/* The real broker as a process on a simulated host, with a disk that outlives it. */
#pragma once

#include "broker/broker.h"
#include "storage/store.h"
#include "tests/sim/disk.h"
#include "tests/sim/network.h"

#define NODE_MAX_LOOPS 3
#define NODE_PORT 9092

enum ending {
    END_CLEANLY,
    END_BY_KILL,
    END_BY_POWER_CUT,
};

struct sim_node {
    struct host host;
    struct disk *disk;
    struct settings settings;
    struct logger logger;
    struct buffer log; /* The warnings and errors of all its runs, with a NUL after them. */
    bool verbose;
    size_t loop_count;
    int64_t usual_step_us;
    int64_t usual_disk_us;

    struct broker *broker; /* NULL while there is no process. */
    struct loop *loops[NODE_MAX_LOOPS];
    struct workers *disk_workers;
    struct workers *read_workers;
    bool ready;
    leat_error failure; /* Why the broker asked to end, if it has. */
};

void node_init(struct sim_node *node, struct network *network, const char *name, struct disk *disk);
/* The process must have ended. The disk is the caller's. */
void node_free(struct sim_node *node);
/* Takes effect at the next start. */
PRINTF_LIKE(3, 4) void node_set(struct sim_node *node, const char *name, const char *format, ...);

/* Follow a failure with node_end(), like a success. */
MUST_USE leat_status node_start(struct sim_node *node, leat_error *err);
/* From now on nothing leaves the node or reaches its disk. Safe in the middle of its own step. */
void node_strike(struct sim_node *node, enum ending how);
/* Clears away the process, after a clean stop unless it was struck. Not from one of its steps. */
MUST_USE leat_status node_end(struct sim_node *node, leat_error *err);
bool node_has_logged(const struct sim_node *node, const char *part);
/* Of the running broker. */
struct store_statistics node_statistics(const struct sim_node *node);
