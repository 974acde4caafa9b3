#include "tests/unit/stream/window/trial.h"

#include "client/format/json_write.h"

#include <stdlib.h>

#define COLUMNS "k integer, t integer, v integer, name text, x double"
#define IN_CELLS "count(*), sum(v), min(v), max(v)"
#define IN_MAPS IN_CELLS ", count(distinct v), max(name), quantile(v, 0.5), top(v, 2), sum(x)"
#define BY_STAMP ", first(v), last(name)"

int64_t pick(struct trial *trial, int64_t least, int64_t most)
{
    return least + (int64_t)rng_below(&trial->rng, (uint64_t)(most - least + 1));
}

struct trial *trial_new(size_t round)
{
    struct trial *trial = NEW(struct trial);
    trial->rng.state = test_seed() * 1000003 + round;
    trial->delay_ms = pick(trial, 0, 5) == 0 ? NO_WATERMARK : pick(trial, 0, 12);
    trial->partitions = (int32_t)pick(trial, 1, PARTITIONS_MAX);
    trial->in_maps = pick(trial, 0, 1);
    trial->by_stamp = trial->in_maps;
    trial->now_ms = pick(trial, -100, 100);
    trial->window.size = sizeof trial->window;
    for (int i = 0; i < PARTITIONS_MAX; i++)
        trial->marks_ms[i] = NONE;
    trial->story = story_of(COLUMNS, trial->delay_ms);
    return trial;
}

void trial_start(struct trial *trial, leat_stream *input)
{
    const char *list = trial->by_stamp ? IN_MAPS BY_STAMP : trial->in_maps ? IN_MAPS : IN_CELLS;
    leat_aggregate_options *options =
        LEAT_AGGREGATE(.per_batch = trial->window.size == 0 && pick(trial, 0, 1));
    trial->story.out =
        rig_capture(trial->story.rig, leat_name(leat_aggregate_with(input, list, options), "it"));
    rig_start(trial->story.rig,
              LEAT_DRIVER(.seed = rng_next(&trial->rng) | 1, .partitions = trial->partitions,
                          .parallelism = (int32_t)pick(trial, 1, 3)));
}

/* A name sorts as its value does. An `x` is the value, but for 0 is too small to share a cell. */
static void send_event(struct trial *trial)
{
    trial->now_ms += pick(trial, 0, 30) == 0 ? pick(trial, 0, 60) : pick(trial, 0, 2);
    int32_t partition = (int32_t)pick(trial, 0, trial->partitions - 1);
    struct event event = {
        pick(trial, 0, KEYS - 1), trial->now_ms - pick(trial, 0, pick(trial, 0, 3) == 0 ? 30 : 4),
        pick(trial, 0, 9) == 0 ? NONE : pick(trial, -4, 9), partition, trial->marks_ms[partition]};
    trial->sent.events[trial->sent.count++] = event;
    if (trial->delay_ms != NO_WATERMARK)
        trial->marks_ms[partition] = MAX(event.mark_ms, event.time_ms - trial->delay_ms);
    struct buffer rest = {0};
    buffer_format(&rest, "%s", "");
    if (event.value != NONE)
        buffer_format(&rest, ",'v':%" PRId64 ",'name':'n%" PRId64 "','x':%g", event.value,
                      event.value + 50, event.value == 0 ? 1e-200 : (double)event.value);
    rig_queue(trial->story.rig, "in", partition, "{'k':%" PRId64 ",'t':%" PRId64 "%s}", event.key,
              event.time_ms, (const char *)rest.data);
    buffer_free(&rest);
}

void send_some(struct trial *trial)
{
    for (int64_t left = pick(trial, 1, 30); left > 0 && trial->sent.count < EVENTS; left--)
        send_event(trial);
    rig_run(trial->story.rig);
    if (pick(trial, 0, 3) == 0)
        rig_restart(trial->story.rig, (int32_t)pick(trial, 1, 3));
}

void trial_finish(struct trial *trial, struct bag *expected)
{
    rig_finish(trial->story.rig);
    ck_assert_msg(strcmp(capture_folded(trial->story.out), bag_text(expected)) == 0,
                  "got %.900s\nnot %.900s", capture_folded(trial->story.out), bag_text(expected));
    bag_free(expected);
}

void trial_free(struct trial *trial)
{
    rig_free(trial->story.rig);
    free(trial);
}

/* ---- The aggregates, the naive way ----------------------------------------------------------- */

/* For two events in the order in which they were sent. */
static bool stays_first(const struct event *a, const struct event *b)
{
    return a->time_ms != b->time_ms ? a->time_ms < b->time_ms : a->partition <= b->partition;
}

static void show_aggregates(const struct trial *trial, const struct group *group,
                            struct buffer *out)
{
    int64_t values[EVENTS];
    size_t n = 0;
    int64_t sum = 0;
    const struct event *first = NULL;
    const struct event *last = NULL;
    for (const struct event *event = group->events; event < group->events + group->count; event++) {
        if (event->value == NONE)
            continue;
        sum += values[n++] = event->value;
        first = first != NULL && stays_first(first, event) ? first : event;
        last = last != NULL && !stays_first(last, event) ? last : event;
    }
    buffer_format(out, "%zu", group->count);
    if (first == NULL) {
        buffer_format(out, ", null, null, null%s%s]",
                      trial->in_maps ? ", 0, null, null, null, null" : "",
                      trial->by_stamp ? ", null, null" : "");
        return;
    }
    qsort(values, n, sizeof *values, compare_i64);
    int distinct = 0;
    int zeros = 0;
    for (size_t i = 0; i < n; i++) {
        distinct += i == 0 || values[i] != values[i - 1];
        zeros += values[i] == 0;
    }
    buffer_format(out, ", %" PRId64 ", %" PRId64 ", %" PRId64, sum, values[0], values[n - 1]);
    if (trial->in_maps) {
        buffer_format(out, ", %d, n%" PRId64 ", %" PRId64 ", [%" PRId64, distinct,
                      values[n - 1] + 50, values[(n - 1) / 2], values[n - 1]);
        if (n > 1)
            buffer_format(out, ",%" PRId64, values[n - 2]);
        buffer_text(out, "], ");
        json_write_double(out, sum != 0 ? (double)sum : zeros * 1e-200);
    }
    if (trial->by_stamp)
        buffer_format(out, ", %" PRId64 ", n%" PRId64, first->value, last->value + 50);
    buffer_format(out, "]");
}

void expect_group(const struct trial *trial, struct bag *expected, int64_t key, int64_t start_ms,
                  int64_t end_ms, const struct group *group)
{
    if (group->count == 0)
        return;
    struct buffer line = {0};
    buffer_format(&line, "[%" PRId64 ", ", key);
    if (start_ms != NONE)
        buffer_format(&line, "%" PRId64 ", %" PRId64 ", ", start_ms, end_ms);
    show_aggregates(trial, group, &line);
    bag_add(expected, 1, "%s", (const char *)line.data);
    buffer_free(&line);
}
