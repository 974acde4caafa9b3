/* One round of a property test: random events, and what a group of them should aggregate to. */
#pragma once

#include "common/base/rng.h"
#include "tests/unit/stream/window/story.h"

#define EVENTS 120
#define KEYS 5
#define PARTITIONS_MAX 3
#define NONE INT64_MIN

struct event {
    int64_t key;
    int64_t time_ms;
    int64_t value; /* Or NONE. */
    int32_t partition;
    int64_t mark_ms;
};

struct group {
    struct event events[EVENTS];
    size_t count;
};

struct trial {
    struct rng rng;
    struct story story;
    leat_window_options window;
    int64_t delay_ms;
    int32_t partitions;
    bool in_maps;
    bool by_stamp;
    struct group sent;
    int64_t marks_ms[PARTITIONS_MAX];
    int64_t now_ms;
};

struct trial *trial_new(size_t round);
void trial_free(struct trial *trial);
/* From `least` to `most`, both included. */
int64_t pick(struct trial *trial, int64_t least, int64_t most);
/* Aggregates `input` in an operator named "it", and starts the driver. */
void trial_start(struct trial *trial, leat_stream *input);
/* Sends a few events, and may then restart at another parallelism. */
void send_some(struct trial *trial);
/* Ends the input, compares the folded output with `expected`, and frees that. */
void trial_finish(struct trial *trial, struct bag *expected);
/* Adds the group's result to `expected`. `start_ms` is NONE where there is no span. */
void expect_group(const struct trial *trial, struct bag *expected, int64_t key, int64_t start_ms,
                  int64_t end_ms, const struct group *group);
