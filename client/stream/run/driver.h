/* What the files of the test driver share. */
#pragma once

#include "client/stream/run/control.h"
#include "common/base/error.h"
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

static inline leat_status driver_status(const leat_driver *driver, leat_error *err)
{
    return driver->failure.status == LEAT_OK ? LEAT_OK : error_copy(err, &driver->failure);
}

static inline bool driver_is_sound(const leat_driver *driver)
{
    return driver->failure.status == LEAT_OK;
}

/* driver_inputs.c */
/* Tells every source of the partitions that there are. */
void inputs_list(leat_driver *driver);
/* Returns whether there was anything to feed. */
bool inputs_feed_some(leat_driver *driver);
void inputs_note_caught_up(leat_driver *driver);
void inputs_note_quiet(leat_driver *driver);
void inputs_free(leat_driver *driver);

/* driver_outputs.c */
/* The copy is in the driver's arena, and its offset is its place in the list. */
leat_record *driver_append_copy(leat_driver *driver, record_list *records, const char *topic,
                                const leat_record *record);
void outputs_free(leat_driver *driver);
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
