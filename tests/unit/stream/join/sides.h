/* The inputs of the joins under test: the topics "left" and "right", with a key k, a time t and a
 * number v. */
#pragma once

#include "tests/unit/stream/rig.h"

/* Keyed by k. */
leat_stream *side(struct rig *rig, const char *topic, int64_t delay_ms);
/* Sends one row. A NULL key is null. */
void put(struct rig *rig, const char *topic, const char *key, int64_t time_ms, int value);
/* Takes both watermarks to `time_ms` less the delay, with rows that match nothing
 * and that capture_joined() leaves out. */
void pass_time(struct rig *rig, int64_t time_ms);

/* Its rows read "[[a, 5]@TIME]". */
struct capture *capture_timed(struct rig *rig, leat_stream *stream);
/* The same, for a join that it names "join". A row behind the watermark fails the test. */
struct capture *capture_joined(struct rig *rig, leat_stream *joined);
