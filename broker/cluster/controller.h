/* Decides every change to the metadata, on the node that leads the quorum. Every node has one, and
 * it lives on the control loop.
 *
 *   C1  Changes take turns: each is decided against a state that holds all those before it.
 *   C2  A change is answered only after it is committed and this node's catalog shows it.
 *   C3  A change that could not be written leaves no trace.
 *   C4  Fencing, registration and elections go ahead of the changes that wait. */
#pragma once

#include "broker/node.h"

struct metadata;
struct proposal;

/* `metadata` is what this node has applied. broker->peers is open, and not yet started. */
struct controller *controller_new(struct broker *broker, const struct metadata *metadata);
void controller_free(struct controller *controller);
/* The metadata or the quorum has changed. */
void controller_review(struct controller *controller);

/* Lives until `done` is called. One that is unfinished at broker_halt() is never touched again. */
struct change {
    /* Called in its turn, to add entries or none. */
    void (*plan)(struct change *change, struct proposal *proposal);
    /* `error` is KAFKA_NONE if the entries were applied, or if there were none. After
     * KAFKA_REQUEST_TIMED_OUT they may yet be. After KAFKA_NOT_CONTROLLER or KAFKA_STORAGE_ERROR
     * they never will be, and `plan` may or may not have been called. */
    void (*done)(struct change *change, int16_t error);
    void *context;
    struct list link; /* The controller's own. */
};

/* May call both of the change's functions before it returns. */
void controller_submit(struct controller *controller, struct change *change);

/* Gives `plan` a turn shortly after this node becomes the controller, and after the metadata or
 * the set of nodes that are up has changed: a few times a second at most, and never in a cluster of
 * one. */
void controller_set_planner(struct controller *controller, void (*plan)(struct proposal *proposal));

/* What this node has decided as the controller, and seen committed. Elections count partitions. */
struct controller_statistics {
    uint64_t registrations;
    uint64_t returns; /* Of a run that had been fenced. */
    uint64_t fences;
    uint64_t stops;
    uint64_t in_sync_elections;
    uint64_t eligible_elections;
    uint64_t sole_elections;
    uint64_t surveyed_elections; /* All of the last in-sync set had answered. */
    uint64_t crashed_elections;  /* Only some had, and one of them had its log synced. */
    uint64_t unclean_elections;
    uint64_t preferred_elections;
    uint64_t in_sync_granted;
    uint64_t in_sync_refused;
    uint64_t in_sync_outdated;
    uint64_t moves_completed;
    uint64_t unknown_outcomes;
};

/* From any thread. */
struct controller_statistics controller_statistics(struct controller *controller);
