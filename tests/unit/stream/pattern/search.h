/* A search for a pattern in the topic "events", whose rows have a key k, a time t and a text `is`.
 * The step named x takes a row if `is` holds the letter x. A match reads "[a1 b5 @5]": each row's
 * step and time, then its own time. A timeout has "timeout" before the @. */
#pragma once

#include "tests/unit/stream/rig.h"

leat_pattern *step(struct rig *rig, char letter);
/* Keyed by k. */
leat_stream *events(struct rig *rig, int64_t delay_ms);

/* These emit the column `match`, without the time. */
void show_match(void *context, const leat_match *match, leat_scope *scope);
void show_timeout(void *context, const leat_match *match, leat_scope *scope);
/* Adds the time. A match that is behind the watermark fails the test. */
leat_stream *with_times(leat_stream *matches);
/* Adds an operator named "find" that shows its matches. */
leat_stream *find(leat_stream *input, const leat_pattern *pattern,
                  const leat_find_options *options);

/* Sends rows of one key: "a1 bc5" is two, at the times 1 and 5. */
void play(struct rig *rig, const char *story);
