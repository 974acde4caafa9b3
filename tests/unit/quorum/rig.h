/* The real quorum, sessions and store of a few nodes in the simulator, with no other part of the
 * broker. The state that they keep is the text of all commands, end to end. */
#pragma once

#include "broker/quorum/quorum.h"
#include "tests/sim/disk.h"
#include "tests/sim/network.h"
#include "tests/unit/harness.h"

#define RIG_NODES 7
#define MS ((int64_t)1000)

struct rig_node {
    struct rig *rig;
    int32_t id;
    char name[16];
    struct host host;
    struct disk *disk;
    struct settings settings;
    struct logger logger;
    struct buffer log;
    leat_error failure;

    struct broker *broker; /* NULL while it is down. */
    struct loop *loop;
    struct quorum *quorum;
    struct buffer text;
    size_t replayed; /* Commands that this run has applied. */
};

struct rig {
    struct schedule schedule;
    struct network network;
    struct rig_node nodes[RIG_NODES + 1]; /* By id, from 1. */
};

/* Nodes 1 to `founders` list each other in --peers; one alone has no peer port. None runs yet. */
struct rig *rig_new(int32_t founders, uint64_t seed);
/* The same, once all are running and vote. */
struct rig *rig_founded(int32_t founders, uint64_t seed);
void rig_free(struct rig *rig);
void rig_run_for(struct rig *rig, int64_t duration_us);
/* For RIG_AWAIT. It fails the test after a simulated minute. */
void rig_step(struct rig *rig, int64_t since_us, const char *condition);
#define RIG_AWAIT(rig, condition)                                  \
    for (int64_t since_us = (rig)->schedule.now_us; !(condition);) \
    rig_step(rig, since_us, #condition)

/* The node that is deciding, or NULL. */
struct rig_node *rig_leader(struct rig *rig);
/* Whether there is one, and every running node has its state and counts this many voters. */
bool rig_agrees(struct rig *rig, size_t voters);
/* Waits for a leader, and for the outcome. QUORUM_UNKNOWN too if the leader's disk has crashed. */
enum quorum_outcome rig_propose(struct rig *rig, const char *command);

void rig_set(struct rig_node *node, const char *name, const char *value);
/* On false, `failure` says why. */
bool rig_try_start(struct rig_node *node);
void rig_start(struct rig_node *node);
/* With HOST_UP it stops cleanly. */
void rig_end(struct rig_node *node, enum host_state how);
void rig_wipe(struct rig_node *node);
/* Opens the store of a node that is down, for the offline calls. Follow with rig_end(). */
struct store *rig_open_store(struct rig_node *node);
bool rig_has_text(const struct rig_node *node, const char *text);
bool rig_has_logged(const struct rig_node *node, const char *part);
