#include "client/stream/run/driver.h"
#include "client/stream/state/snapshot.h"
#include "common/base/clock.h"

#include <stdlib.h>

static leat_status post(void *context, uint32_t to, leat_bytes parcel, leat_error *err)
{
    (void)err;
    struct driven_task *task = context;
    *VECTOR_PUSH(&task->posted) = (struct posted_parcel){to, bytes_copy(parcel)};
    return LEAT_OK;
}

void task_check(struct driven_task *task)
{
    if (task->driver->failure.status == LEAT_OK &&
        flow_status(task->flow, &task->driver->failure) != LEAT_OK)
        control_publish(task->attendant);
}

static void keep_block(void *context, uint16_t group, leat_bytes block)
{
    struct driven_task *task = context;
    *VECTOR_PUSH(&task->blocks) = (struct kept_block){group, bytes_copy(block)};
}

static void take_snapshot(struct driven_task *task)
{
    bool whole[TASK_GROUP + 1] = {false};
    bool rewrites = rng_one_in(&task->driver->restarts, 3);
    for (size_t group = 0; rewrites && group <= TASK_GROUP; group++)
        whole[group] = rng_one_in(&task->driver->restarts, 2);
    size_t kept = 0;
    for (size_t i = 0; i < task->blocks.count; i++) {
        if (whole[task->blocks.items[i].group])
            bytes_free(task->blocks.items[i].bytes);
        else
            task->blocks.items[kept++] = task->blocks.items[i];
    }
    task->blocks.count = kept;
    task->catalogue.size = 0;
    state_snapshot(task->state, whole, keep_block, task, &task->catalogue);
}

static leat_status load(struct driven_task *task, const struct driven_task *from, leat_error *err)
{
    const struct flow_settings *settings = &task->settings;
    struct share share = layout_share(settings->pipeline, settings->parallelism, settings->task);
    struct load_options options = {settings->continues, flow_wants, settings, 0};
    struct state_load *loading;
    LEAT_TRY(
        state_load_begin(task->state, buffer_bytes(&from->catalogue), &options, &loading, err));
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < from->blocks.count && status == LEAT_OK; i++) {
        struct kept_block block = from->blocks.items[i];
        if (block.group == TASK_GROUP ||
            (block.group >= share.first_group && block.group < share.end_group))
            status = state_load_block(loading, block.group, block.bytes, err);
    }
    state_load_end(loading);
    return status;
}

static void start(struct driven_task *task, const struct driven_task *from, size_t from_count)
{
    leat_driver *driver = task->driver;
    leat_pipeline *pipeline = task->settings.pipeline;
    task->state = state_new((uint32_t)pipeline->options.key_groups, driver->options.seed);
    for (size_t i = 0; i < from_count && driver->failure.status == LEAT_OK; i++)
        load(task, &from[i], &driver->failure);
    if (driver->failure.status != LEAT_OK ||
        flow_open(&task->settings, task->state, &task->flow, &driver->failure) != LEAT_OK)
        return;
    task->attendant = control_attach(pipeline, task->flow, NULL, NULL);
    flow_commit(task->flow);
    flow_tick(task->flow, driver->options.now_ms);
    control_publish(task->attendant);
    task_check(task);
}

static void stop(struct driven_task *task, bool keep_counts)
{
    control_detach(task->attendant, keep_counts);
    flow_close(task->flow);
    state_free(task->state);
    task->attendant = NULL;
    task->flow = NULL;
    task->state = NULL;
}

static void free_tasks(struct driven_task *tasks, size_t count)
{
    for (struct driven_task *task = tasks; task < tasks + count; task++) {
        stop(task, true);
        for (size_t i = 0; i < task->posted.count; i++)
            bytes_free(task->posted.items[i].bytes);
        for (size_t i = task->inbox_read; i < task->inbox.count; i++)
            bytes_free(task->inbox.items[i]);
        for (size_t i = 0; i < task->blocks.count; i++)
            bytes_free(task->blocks.items[i].bytes);
        free(task->posted.items);
        free(task->inbox.items);
        free(task->blocks.items);
        buffer_free(&task->catalogue);
    }
    free(tasks);
}

void tasks_close(leat_driver *driver)
{
    if (driver->tasks != NULL)
        free_tasks(driver->tasks, driver->task_count);
}

void tasks_deal(leat_driver *driver, leat_pipeline *pipeline)
{
    struct driven_task *old = driver->tasks;
    size_t old_count = driver->task_count;
    for (size_t i = 0; i < old_count; i++) {
        flow_end_epoch(old[i].flow);
        task_check(&old[i]);
        take_snapshot(&old[i]);
        stop(&old[i], false);
    }
    uint32_t parallelism = (uint32_t)driver->options.parallelism;
    uint64_t lineage = clock_random(&system_clock);
    driver->task_count = layout_task_count(pipeline, parallelism);
    driver->tasks = mem_zalloc(driver->task_count, sizeof *driver->tasks);
    for (uint32_t i = 0; i < driver->task_count; i++) {
        struct driven_task *task = &driver->tasks[i];
        task->driver = driver;
        task->settings = (struct flow_settings){pipeline,
                                                parallelism,
                                                i,
                                                {driver_keep_record, post, task},
                                                .job = "driver",
                                                .lineage = lineage,
                                                .stands_in = !driver->options.real_inputs};
        start(task, old, old_count);
    }
    if (old != NULL)
        free_tasks(old, old_count);
}

void task_receive(struct driven_task *task)
{
    leat_bytes parcel = task->inbox.items[task->inbox_read++];
    if (task->inbox_read == task->inbox.count)
        task->inbox_read = task->inbox.count = 0;
    flow_receive(task->flow, parcel);
    bytes_free(parcel);
    task_check(task);
}

void task_commit(struct driven_task *task, bool restarts)
{
    leat_driver *driver = task->driver;
    flow_end_epoch(task->flow);
    task_check(task);
    if (driver->failure.status != LEAT_OK)
        return;
    for (size_t i = 0; i < task->posted.count; i++)
        *VECTOR_PUSH(&driver->tasks[task->posted.items[i].task].inbox) =
            task->posted.items[i].bytes;
    task->posted.count = 0;
    if (restarts || (driver->options.seed != 0 && rng_one_in(&driver->restarts, 4)))
        take_snapshot(task);
    if (restarts) {
        stop(task, true);
        task->settings.continues = true;
        start(task, task, 1);
        return;
    }
    flow_commit(task->flow);
    control_publish(task->attendant);
    task_check(task);
}
