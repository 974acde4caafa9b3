/* The partitions that the test driver stands in for, and how their records reach the sources. */
#include "client/core/topic_name.h"
#include "client/format/excerpt.h"
#include "client/stream/io/source.h"
#include "client/stream/run/driver.h"
#include "common/base/error.h"

#include <stdlib.h>

struct driven_partition {
    const char *input;
    int32_t number;
    record_list records;
    size_t fed;
    int64_t fed_at_ms;
};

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
    return vertex->type == &topic_source_type ? source_takes_topic(config, input)
                                              : strcmp(config->input, input) == 0;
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
        for (uint32_t t = 0; t < driver->task_count && driver_is_sound(driver); t++) {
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

void inputs_note_caught_up(leat_driver *driver)
{
    act_on_all(driver, note_caught_up);
}

void inputs_note_quiet(leat_driver *driver)
{
    act_on_all(driver, note_quiet);
}

/* What an edit has taken from a source would otherwise hold its time back. */
static void forget_unread(const leat_driver *driver, struct source *source)
{
    for (size_t i = 0; i < driver->partitions.count; i++) {
        const struct driven_partition *partition = driver->partitions.items[i];
        struct split *split = source_find(source, partition->input, partition->number);
        if (split != NULL && !reads(driver, source->op.vertex, partition->input))
            source_forget_split(source, split);
    }
}

void inputs_list(leat_driver *driver)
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
    for (uint32_t t = 0; t < driver->task_count && driver_is_sound(driver); t++) {
        for (size_t v = 0; v < pipeline->vertices.count; v++) {
            struct op *op = flow_operator(driver->tasks[t].flow, pipeline->vertices.items[v]);
            if (op == NULL || !is_fed(driver, op->vertex))
                continue;
            forget_unread(driver, (struct source *)op);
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

bool inputs_feed_some(leat_driver *driver)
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

leat_status leat_driver_queue(leat_driver *driver, const char *input, const leat_record *record,
                              leat_error *err)
{
    LEAT_TRY(driver_status(driver, err));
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
        inputs_list(driver);
    driver_append_copy(driver, &partition->records, partition->input, record);
    *VECTOR_PUSH(&driver->queue) = partition;
    return driver_status(driver, err);
}

void inputs_free(leat_driver *driver)
{
    for (size_t i = 0; i < driver->partitions.count; i++)
        free(driver->partitions.items[i]->records.items);
    table_free(&driver->inputs);
    free(driver->partitions.items);
    free(driver->queue.items);
}
