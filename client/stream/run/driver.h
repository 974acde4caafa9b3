/* The test driver's parts. driver_tasks.c holds the tasks and their snapshots, and driver.c the
 * inputs, the outputs and the order in which things happen. */
#pragma once

#include "client/stream/run/control.h"
#include "common/base/rng.h"
#include "common/base/table.h"

typedef VECTOR(leat_record) record_list;

struct kept_block {
    uint16_t group;
    leat_bytes bytes;
};

struct posted_parcel {
    uint32_t task;
    leat_bytes bytes;
};

struct driven_task {
    leat_driver *driver;
    struct flow_settings settings;
    struct state *state;
    struct flow *flow;
    struct attendant *attendant;
    VECTOR(struct posted_parcel) posted; /* In this epoch, and not yet to be seen. */
    VECTOR(leat_bytes) inbox;
    size_t inbox_read;
    VECTOR(struct kept_block) blocks;
    struct buffer catalogue;
};

struct leat_driver {
    leat_driver_options options;
    leat_pipeline *pipeline;
    leat_error failure;
    struct rng order; /* Two generators, so that a run goes the same way without its restarts. */
    struct rng restarts;
    struct driven_task *tasks;
    uint32_t task_count;

    struct arena arena;
    struct table inputs;
    VECTOR(struct driven_partition *) partitions;
    VECTOR(struct driven_partition *) queue; /* One for each record that was queued. */
    size_t queue_read;
    struct table outputs;
    bool finished;
};

/* driver.c */
leat_status driver_keep_record(void *task, const char *topic, const leat_record *record,
                               leat_error *err);

/* driver_tasks.c. A failure sticks to the driver. */
/* Replaces the tasks, which have drained, with those of `pipeline` at the options' parallelism. */
void tasks_deal(leat_driver *driver, leat_pipeline *pipeline);
void tasks_close(leat_driver *driver);
void task_check(struct driven_task *task);
void task_receive(struct driven_task *task);
/* With `restarts`, the task is thrown away between the epoch's end and its commit. */
void task_commit(struct driven_task *task, bool restarts);
