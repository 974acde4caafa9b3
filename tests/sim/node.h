/* The real broker as a process on a simulated host, with a disk that outlives it. */
#pragma once

#include "broker/broker.h"
#include "storage/store.h"
#include "tests/sim/disk.h"
#include "tests/sim/network.h"

#define MAX_NODES 6
#define NODE_MAX_LOOPS 3
#define NODE_PORT 9092
#define NODE_PEER_PORT 9093

enum node_ending {
    END_CLEANLY, /* At once, and without handing anything over. */
    END_BY_KILL,
    END_BY_POWER_CUT,
};

struct sim_node {
    struct world *world;
    size_t number; /* From 0. */
    int32_t id;    /* From 1. */
    struct host host;
    struct disk *disk;
    struct settings settings;
    struct logger logger;
    struct buffer log; /* The warnings and errors of all its runs, with a NUL after them. */
    size_t loop_count;
    int64_t usual_step_us;
    int64_t usual_disk_us;

    struct broker *broker; /* NULL while there is no process. */
    struct loop *loops[NODE_MAX_LOOPS];
    struct workers *disk_workers;
    struct workers *read_workers;
    uint64_t runs;
    bool ready;
    bool disk_is_stalled;
    bool stopping; /* It has been asked to hand over. */
    bool handed_over;
    leat_error failure; /* Why the broker asked to end, if it has. */

    /* For the keeper, which starts it and clears it away. */
    struct action keeper;
    bool belongs; /* To the cluster, as far as the test knows. */
    bool keep_down;
    int64_t start_at_us;
    int64_t next_downtime_us;
    enum node_ending crash_ending; /* What a crash inside a disk operation is. */
    /* The next start that follows a crash itself crashes, in its operation of this number. */
    uint64_t recovery_crash_at;
    bool disk_has_failed; /* During this run of the broker, which may therefore give up. */
    bool may_be_refused;  /* By the cluster, after which it stays down. */
    uint64_t failed_syncs_seen;
};

/* ---- node.c: the process. ---- */

void node_init(struct sim_node *node, struct world *world, size_t number, struct disk *disk);
/* The process must have ended. The disk is the caller's. */
void node_free(struct sim_node *node);
/* Takes effect at the next start. */
PRINTF_LIKE(3, 4) void node_set(struct sim_node *node, const char *name, const char *format, ...);

/* The same: --join in place of --peers. */
void node_rejoin(struct sim_node *node, const struct sim_node *through);

/* Follow a failure with node_clear_away(), like a success. */
MUST_USE leat_status node_launch(struct sim_node *node, leat_error *err);
/* Clears away the process, after a clean stop unless it was struck. Not from one of its steps. */
MUST_USE leat_status node_clear_away(struct sim_node *node, leat_error *err);

/* From now on nothing leaves the node or reaches its disk. Safe in the middle of its own step. */
void node_strike(struct sim_node *node, enum node_ending how);
/* SIGTERM: it hands over, and ends when that is done. */
void node_stop(struct sim_node *node);
/* SIGSTOP and SIGCONT. */
void node_pause(struct sim_node *node, bool paused);
/* No sync ends meanwhile, though the node goes on talking. */
void node_stall_disk(struct sim_node *node, bool stalled);
bool node_has_logged(const struct sim_node *node, const char *part);

static inline bool node_is_running(const struct sim_node *node)
{
    return node->broker != NULL && node->host.state == HOST_UP;
}

/* ---- keeper.c: what an operator, or a service manager, does. ---- */

void keeper_init(struct sim_node *node);
/* Has the keeper look at the node, in a step of its own. */
void keeper_call(struct sim_node *node, int64_t delay_us);
/* Ends the process now. It starts again shortly, unless `keep_down` is set. Not from one of its
 * own steps. */
void node_end(struct sim_node *node, enum node_ending how);
/* The same, and it stays down. */
void node_take_down(struct sim_node *node, enum node_ending how);
/* Lets it start. */
void node_bring_up(struct sim_node *node);
/* The same, and waits until it has its lease. */
void node_await(struct sim_node *node);
/* Kills it if it is running, and empties its disk. */
void node_wipe(struct sim_node *node);
