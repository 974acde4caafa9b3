/* One node, as the program and the simulator see it. It owns no thread and does no I/O but through
 * what it is given. */
#pragma once

#include "broker/settings.h"
#include "common/base/fs.h"
#include "common/base/logger.h"
#include "common/base/workers.h"

struct broker;
struct store_options;

/* Everything here is borrowed until broker_free(). */
struct broker_options {
    const struct settings *settings;
    struct fs *fs;
    struct loop **loops; /* The first is the control loop, and gives the clock. */
    size_t loop_count;
    struct workers *disk_workers; /* Syncs, checkpoints and upkeep: BROKER_DISK_THREADS. */
    struct workers *read_workers; /* Reads that miss the page cache. */
    const struct logger *logger;
    void *context;
    /* On the control loop: requests are now answered. */
    void (*ready)(void *context);
    /* On any thread, perhaps more than once: it cannot go on safely. End the process. */
    void (*failed)(void *context, const leat_error *cause);
};

/* Three for the store, one for upkeep, and two so that a vote or a snapshot waits for none of them.
 */
#define BROKER_DISK_THREADS 6

/* What the settings say of the store. The caller adds the seams and its own hooks. */
struct store_options broker_store_options(const struct settings *settings);

/* Binds the port and recovers the folder. The loops are not running yet. */
MUST_USE leat_status broker_open(const struct broker_options *options, struct broker **broker,
                                 leat_error *err);
struct address broker_address(const struct broker *broker);
/* The host is empty if there is no peer port. */
struct address broker_peer_address(const struct broker *broker);

/* From any thread, while the loops run: gives this node's partitions and its place as controller to
 * others. Calls `done` on the control loop when that is over, or has taken too long. */
void broker_hand_over(struct broker *broker, void (*done)(void *context));

/* Ending takes four steps, from one thread, with the loops stopped:
 *   1. broker_halt(), which drains the workers. Nothing is answered or started after it.
 *   2. broker_flush(), unless this is a crash.
 *   3. Run the tasks still queued on each loop; they do nothing.
 *   4. broker_free(), and then free the loops. */
void broker_halt(struct broker *broker);
MUST_USE leat_status broker_flush(struct broker *broker, leat_error *err);
void broker_free(struct broker *broker);
