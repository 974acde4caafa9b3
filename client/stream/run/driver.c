#include "client/stream/run/driver.h"

#include "client/core/options.h"
#include "client/core/topic_name.h"
#include "client/format/excerpt.h"
#include "client/stream/io/source.h"
#include "common/base/error.h"

#include <stdlib.h>

#define YEAR_2100_MS INT64_C(4102444800000)
#define PARTITIONS_MAX 4096

struct driven_partition {
    const char *input;
    int32_t number;
    record_list records;
    size_t fed;
    int64_t fed_at_ms;
};

struct driven_output {
    record_list records;
    size_t read;
};

static leat_status outcome(const leat_driver *driver, leat_error *err)
{
    return driver->failure.status == LEAT_OK ? LEAT_OK : error_copy(err, &driver->failure);
}

static bool is_sound(const leat_driver *driver)
{
    return driver->failure.status == LEAT_OK;
}

static leat_record *append_copy(leat_driver *driver, record_list *records, const char *topic,
                                const leat_record *record)
{
    struct arena *arena = &driver->arena;
    leat_header *headers = ARENA_NEW(arena, leat_header, record->header_count);
    for (size_t i = 0; i < record->header_count; i++)
        headers[i] = (leat_header){arena_copy(arena, record->headers[i].name),
                                   arena_copy(arena, record->headers[i].value)};
    leat_record *copy = VECTOR_PUSH(records);
    *copy = (leat_record){arena_copy(arena, record->key),
                          arena_copy(arena, record->value),
                          headers,
                          record->header_count,
                          record->time_ms,
                          topic,
                          (int64_t)records->count - 1,
                          .partition = record->partition};
    return copy;
}

leat_status driver_keep_record(void *task, const char *topic, const leat_record *record,
                               leat_error *err)
{
    (void)err;
    leat_driver *driver = ((struct driven_task *)task)->driver;
    struct driven_output *output = table_get(&driver->outputs, leat_str(topic));
    if (output == NULL) {
        output = ARENA_NEW(&driver->arena, struct driven_output, 1);
        leat_bytes name = arena_copy(&driver->arena, leat_str(topic));
        table_put(&driver->outputs, name, output);
        topic = (const char *)name.data;
    } else {
        topic = output->records.items[0].topic;
    }
    leat_record *copy = append_copy(driver, &output->records, topic, record);
    copy->time_ms = copy->time_ms == 0 ? driver->options.now_ms : copy->time_ms;
    return LEAT_OK;
}

static bool is_fed(const leat_driver *driver, const struct vertex *vertex)
{
    return vertex->type == &topic_source_type ||
           (vertex->type->is_source && !driver->options.real_inputs);
}

static bool reads(const leat_driver *driver, const struct vertex *vertex, const char *input)
{
    if (!is_fed(driver, vertex))
        return false;
    const struct source_config *config = vertex->config;
    if (vertex->type != &topic_source_type)
        return strcmp(config->input, input) == 0;
    for (leat_bytes list = leat_str(config->input), item; name_list_next(&list, &item);)
        if (bytes_is(item, input) || topic_matches(item, leat_str(input)))
            return true;
    return false;
}

/* Gives its partitions. */
static struct driven_partition *add_input(leat_driver *driver, leat_bytes name)
{
    struct driven_partition *partitions = table_get(&driver->inputs, name);
    if (partitions != NULL)
        return partitions;
    name = arena_copy(&driver->arena, name);
    partitions =
        ARENA_NEW(&driver->arena, struct driven_partition, (size_t)driver->options.partitions);
    table_put(&driver->inputs, name, partitions);
    for (int32_t i = 0; i < driver->options.partitions; i++) {
        partitions[i] = (struct driven_partition){(const char *)name.data, i,
                                                  .fed_at_ms = driver->options.now_ms};
        *VECTOR_PUSH(&driver->partitions) = &partitions[i];
    }
    return partitions;
}

typedef void split_action(leat_driver *driver, struct driven_partition *partition,
                          struct source *source, struct split *split, size_t count);

/* Acts on the split of each source that reads the partition, in the task that owns it. */
static void act(leat_driver *driver, struct driven_partition *partition, split_action *action,
                size_t count)
{
    for (size_t v = 0; v < driver->pipeline->vertices.count; v++) {
        const struct vertex *vertex = driver->pipeline->vertices.items[v];
        if (!reads(driver, vertex, partition->input))
            continue;
        for (uint32_t t = 0; t < driver->task_count && is_sound(driver); t++) {
            struct source *source = (struct source *)flow_operator(driver->tasks[t].flow, vertex);
            if (source == NULL || !source_owns(source, partition->input, partition->number))
                continue;
            struct split *split = source_split(source, partition->input, partition->number);
            if (action != NULL)
                action(driver, partition, source, split, count);
            task_check(&driver->tasks[t]);
        }
    }
}

static void push_records(leat_driver *driver, struct driven_partition *partition,
                         struct source *source, struct split *split, size_t count)
{
    (void)driver;
    source_push(source, split, partition->records.items + partition->fed, count);
}

static void note_quiet(leat_driver *driver, struct driven_partition *partition,
                       struct source *source, struct split *split, size_t count)
{
    (void)count;
    source_note_quiet(source, split, driver->options.now_ms - partition->fed_at_ms);
}

static void note_caught_up(leat_driver *driver, struct driven_partition *partition,
                           struct source *source, struct split *split, size_t count)
{
    (void)driver;
    (void)partition;
    (void)count;
    source_note_caught_up(source, split);
}

static void end_split(leat_driver *driver, struct driven_partition *partition,
                      struct source *source, struct split *split, size_t count)
{
    (void)driver;
    (void)partition;
    (void)count;
    source_end_split(source, split);
}

static void act_on_all(leat_driver *driver, split_action *action)
{
    for (size_t i = 0; i < driver->partitions.count; i++)
        act(driver, driver->partitions.items[i], action, 0);
}

/* Tells every source of the partitions that there are. */
static void list_inputs(leat_driver *driver)
{
    const leat_pipeline *pipeline = driver->pipeline;
    for (size_t v = 0; v < pipeline->vertices.count; v++) {
        const struct vertex *vertex = pipeline->vertices.items[v];
        if (!is_fed(driver, vertex))
            continue;
        leat_bytes list = leat_str(((const struct source_config *)vertex->config)->input);
        if (vertex->type != &topic_source_type)
            add_input(driver, list);
        for (leat_bytes item; vertex->type == &topic_source_type && name_list_next(&list, &item);)
            if (!topic_is_pattern(item))
                add_input(driver, item);
    }
    act_on_all(driver, driver->finished ? end_split : NULL);
    for (uint32_t t = 0; t < driver->task_count && is_sound(driver); t++) {
        for (size_t v = 0; v < pipeline->vertices.count; v++) {
            struct op *op = flow_operator(driver->tasks[t].flow, pipeline->vertices.items[v]);
            if (op != NULL && is_fed(driver, op->vertex))
                source_listed((struct source *)op, driver->finished);
        }
        task_check(&driver->tasks[t]);
    }
}

static void feed(leat_driver *driver, struct driven_partition *partition, size_t count)
{
    act(driver, partition, push_records, count);
    partition->fed += count;
    partition->fed_at_ms = driver->options.now_ms;
}

/* Returns whether there was anything to feed. */
static bool feed_some(leat_driver *driver)
{
    size_t left = driver->queue.count - driver->queue_read;
    if (left == 0)
        return false;
    struct driven_partition *partition = driver->queue.items[driver->queue_read];
    size_t count = 1;
    if (driver->options.seed == 0) {
        while (count < left && driver->queue.items[driver->queue_read + count] == partition)
            count++;
    } else {
        do
            partition =
                driver->partitions.items[rng_below(&driver->order, driver->partitions.count)];
        while (partition->fed == partition->records.count);
        size_t most =
            (size_t)1 << rng_below(&driver->order, rng_one_in(&driver->order, 8) ? 12 : 6);
        count += rng_below(&driver->order, MIN(most, partition->records.count - partition->fed));
    }
    feed(driver, partition, count);
    driver->queue_read += count;
    return true;
}

/* Returns whether the task did anything. Unless it is `thorough`, it may leave some of it. */
static bool step(leat_driver *driver, struct driven_task *task, bool thorough)
{
    bool worked = false;
    while (is_sound(driver) && task->inbox.count > 0 &&
           (thorough || !rng_one_in(&driver->order, 3))) {
        task_receive(task);
        worked = true;
    }
    if (!is_sound(driver))
        return false;
    worked |= flow_poll(task->flow, true) == POLL_AGAIN;
    worked |= flow_tick(task->flow, driver->options.now_ms);
    task_check(task);
    if (is_sound(driver) && flow_has_changed(task->flow) &&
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
    for (bool worked = true; worked && is_sound(driver);) {
        bool fed = feed_some(driver);
        worked = fed;
        if (!fed && driver->pipeline->loads_tables)
            act_on_all(driver, note_caught_up);
        uint32_t first = shakes ? (uint32_t)rng_below(&driver->order, driver->task_count) : 0;
        for (uint32_t t = 0; t < driver->task_count; t++)
            if (!shakes || !fed || rng_one_in(&driver->order, 2))
                worked |=
                    step(driver, &driver->tasks[(first + t) % driver->task_count], !shakes || !fed);
    }
    driver->queue.count = driver->queue_read = 0;
    return outcome(driver, err);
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
        list_inputs(driver);
    }
    leat_status status = outcome(driver, err);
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
    for (size_t i = 0; i < driver->partitions.count; i++)
        free(driver->partitions.items[i]->records.items);
    TABLE_EACH (struct driven_output, output, &driver->outputs)
        free(output->records.items);
    table_free(&driver->inputs);
    table_free(&driver->outputs);
    free(driver->partitions.items);
    free(driver->queue.items);
    arena_free(&driver->arena);
    free(driver);
}

leat_status leat_driver_queue(leat_driver *driver, const char *input, const leat_record *record,
                              leat_error *err)
{
    LEAT_TRY(outcome(driver, err));
    bool is_read = false;
    for (size_t v = 0; input != NULL && v < driver->pipeline->vertices.count; v++)
        is_read |= reads(driver, driver->pipeline->vertices.items[v], input);
    if (!is_read)
        return error_set(err, LEAT_NOT_FOUND, "no source reads %s", EXCERPT(leat_str(input)));
    if (record->partition < 0 || record->partition >= driver->options.partitions)
        return error_set(err, LEAT_INVALID, "there is no partition %d; the driver has %d",
                         record->partition, driver->options.partitions);
    if (driver->finished)
        return error_set(err, LEAT_INVALID, "the inputs have been ended");
    size_t known = driver->partitions.count;
    struct driven_partition *partition = add_input(driver, leat_str(input)) + record->partition;
    if (driver->partitions.count > known)
        list_inputs(driver);
    append_copy(driver, &partition->records, partition->input, record);
    *VECTOR_PUSH(&driver->queue) = partition;
    return outcome(driver, err);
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
    act_on_all(driver, note_quiet);
    return leat_driver_run(driver, err);
}

leat_status leat_driver_finish(leat_driver *driver, leat_error *err)
{
    LEAT_TRY(leat_driver_run(driver, err));
    driver->finished = true;
    list_inputs(driver);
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
        for (uint32_t t = 0; t < driver->task_count && is_sound(driver); t++)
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
    list_inputs(driver);
    return leat_driver_run(driver, err);
}

leat_status leat_driver_receive(leat_driver *driver, const char *topic, leat_record *record,
                                leat_error *err)
{
    struct driven_output *output = table_get(&driver->outputs, leat_str(topic));
    if (output == NULL || output->read == output->records.count)
        return error_set(err, LEAT_END, "nothing more was written to %s", EXCERPT(leat_str(topic)));
    *record = output->records.items[output->read++];
    return LEAT_OK;
}
