/* The test driver's life, and the order in which things happen. */
#include "client/stream/run/driver.h"

#include "client/core/options.h"
#include "common/base/error.h"

#include <stdlib.h>

#define YEAR_2100_MS INT64_C(4102444800000)
#define PARTITIONS_MAX 4096

/* Returns whether the task did anything. Unless it is `thorough`, it may leave some of it. */
static bool step(leat_driver *driver, struct driven_task *task, bool thorough)
{
    bool worked = false;
    while (driver_is_sound(driver) && task->inbox.count > 0 &&
           (thorough || !rng_one_in(&driver->order, 3))) {
        task_receive(task);
        worked = true;
    }
    if (!driver_is_sound(driver))
        return false;
    worked |= flow_poll(task->flow, true) == POLL_AGAIN;
    worked |= flow_tick(task->flow, driver->options.now_ms);
    task_check(task);
    if (driver_is_sound(driver) && flow_has_changed(task->flow) &&
        (thorough || rng_one_in(&driver->order, 2))) {
        task_commit(task, driver->options.seed != 0 && rng_one_in(&driver->restarts, 6) &&
                              !driver->options.no_restarts);
        worked = true;
    }
    return worked;
}

leat_status leat_driver_run(leat_driver *driver, leat_error *err)
{
    bool shakes = driver->options.seed != 0;
    for (bool worked = true; worked && driver_is_sound(driver);) {
        bool fed = inputs_feed_some(driver);
        worked = fed;
        if (!fed && driver->pipeline->loads_tables)
            inputs_note_caught_up(driver);
        uint32_t first = shakes ? (uint32_t)rng_below(&driver->order, driver->task_count) : 0;
        for (uint32_t t = 0; t < driver->task_count; t++)
            if (!shakes || !fed || rng_one_in(&driver->order, 2))
                worked |=
                    step(driver, &driver->tasks[(first + t) % driver->task_count], !shakes || !fed);
    }
    driver->queue.count = driver->queue_read = 0;
    return driver_status(driver, err);
}

static leat_status settle_options(const leat_driver_options *given, leat_driver_options *options,
                                  const leat_pipeline *pipeline, leat_error *err)
{
    LEAT_TRY(options_copy("leat_driver_options", given, options, sizeof *options, err));
    options->parallelism = options->parallelism == 0 ? 1 : options->parallelism;
    options->partitions = options->partitions == 0 ? 1 : options->partitions;
    options->now_ms = options->now_ms == 0 ? YEAR_2100_MS : options->now_ms;
    if (options->partitions < 1 || options->partitions > PARTITIONS_MAX)
        return error_set(err, LEAT_INVALID, "partitions can be from 1 to %d", PARTITIONS_MAX);
    if (options->now_ms < 0 || options->now_ms > TIME_LIMIT_MS)
        return error_set(err, LEAT_INVALID, "now_ms is before 1970, or absurdly far after");
    return layout_check(pipeline, options->parallelism, err);
}

leat_status leat_driver_open(leat_pipeline *pipeline, const leat_driver_options *options,
                             leat_driver **result, leat_error *err)
{
    *result = NULL;
    LEAT_TRY(control_begin(pipeline, err));
    leat_driver *driver = NEW(leat_driver);
    driver->pipeline = pipeline;
    if (settle_options(options, &driver->options, pipeline, &driver->failure) == LEAT_OK) {
        driver->order.state = driver->options.seed;
        driver->restarts.state = ~driver->options.seed;
        tasks_deal(driver, pipeline);
        inputs_list(driver);
    }
    leat_status status = driver_status(driver, err);
    if (status == LEAT_OK)
        *result = driver;
    else
        leat_driver_close(driver);
    return status;
}

void leat_driver_close(leat_driver *driver)
{
    if (driver == NULL)
        return;
    tasks_close(driver);
    control_end(driver->pipeline);
    inputs_free(driver);
    outputs_free(driver);
    arena_free(&driver->arena);
    free(driver);
}

leat_status leat_driver_send(leat_driver *driver, const char *input, const leat_record *record,
                             leat_error *err)
{
    LEAT_TRY(leat_driver_queue(driver, input, record, err));
    return leat_driver_run(driver, err);
}

leat_status leat_driver_wait(leat_driver *driver, int64_t duration_ms, leat_error *err)
{
    if (duration_ms < 0 || duration_ms > TIME_LIMIT_MS - driver->options.now_ms)
        return error_set(err, LEAT_INVALID, "the clock cannot go back, or that far on");
    LEAT_TRY(leat_driver_run(driver, err));
    driver->options.now_ms += duration_ms;
    for (uint32_t t = 0; t < driver->task_count; t++)
        flow_tick(driver->tasks[t].flow, driver->options.now_ms);
    inputs_note_quiet(driver);
    return leat_driver_run(driver, err);
}

leat_status leat_driver_finish(leat_driver *driver, leat_error *err)
{
    LEAT_TRY(leat_driver_run(driver, err));
    driver->finished = true;
    inputs_list(driver);
    return leat_driver_run(driver, err);
}

static leat_status check_edit(const leat_pipeline *old, const leat_pipeline *edited,
                              leat_error *err)
{
    if (edited->options.key_groups != old->options.key_groups)
        return error_set(err, LEAT_INVALID, "key_groups cannot change from %d",
                         old->options.key_groups);
    struct buffer outline = {0};
    plan_outline(old, &outline);
    leat_status status = plan_check_outline(edited, buffer_bytes(&outline), false, err);
    buffer_free(&outline);
    return status;
}

leat_status leat_driver_restart(leat_driver *driver, leat_pipeline *edited, int32_t parallelism,
                                leat_error *err)
{
    LEAT_TRY(leat_driver_run(driver, err));
    leat_pipeline *old = driver->pipeline;
    edited = edited == NULL ? old : edited;
    parallelism = parallelism == 0 ? driver->options.parallelism : parallelism;
    if (edited == old && parallelism == driver->options.parallelism) {
        for (uint32_t t = 0; t < driver->task_count && driver_is_sound(driver); t++)
            task_commit(&driver->tasks[t], true);
        return leat_driver_run(driver, err);
    }
    LEAT_TRY(leat_pipeline_check(edited, err));
    LEAT_TRY(layout_check(edited, parallelism, err));
    LEAT_TRY(check_edit(old, edited, err));
    if (edited != old)
        LEAT_TRY(control_begin(edited, err));
    driver->options.parallelism = parallelism;
    driver->pipeline = edited;
    tasks_deal(driver, edited);
    if (edited != old)
        control_end(old);
    inputs_list(driver);
    return leat_driver_run(driver, err);
}
