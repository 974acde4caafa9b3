/* A pipeline from the topic "in", whose rows are a key `k`, a time `t` and a value `v`. */
#pragma once

#include "tests/unit/stream/rig.h"

#include <inttypes.h>

#define NO_WATERMARK (-1)

struct story {
    struct rig *rig;
    leat_stream *rows;
    struct capture *out;
};

/* Bad rows are skipped. `columns` may be NULL. */
struct story story_of(const char *columns, int64_t delay_ms);
/* Names the operator "it", captures its output, and starts the driver with its clock at 1000. */
void story_start(struct story *story, leat_stream *result);
/* Both, for aggregates over windows with no key. */
struct story story_of_windows(int64_t delay_ms, const leat_window_options *window,
                              const char *aggregates);

/* These send a row, and give the changes that follow. */
const char *when_row(struct story *story, const char *key, int64_t time_ms, int64_t value);
#define when_time(story, time_ms) when_row(story, "a", time_ms, 1)
const char *when_waiting(struct story *story, int64_t duration_ms);
const char *when_it_ends(struct story *story);

const char *story_look_up(struct story *story, const char *key);
