/* A process function that does as its rows say, so that a test reads as a story. A row is
 * "KEY,TIME,ORDERS", such as "a,5,set v 1; show". The orders are:
 *
 *   set STATE N   append STATE N   drop STATE N   put STATE KEY N   remove STATE KEY   clear STATE
 *   timer e|p AT TAG   after MS TAG   cancel e|p AT TAG   fail   show   aside
 *
 * "show" emits [KEY, "v=1 l=1.2 m=3:4"] for the states v, l and m. A timer emits the same after its
 * timeline, time and tag, as in "e10#0 ..."; with a tag below zero it leaves the state out. */
#pragma once

#include "tests/unit/stream/rig.h"

#define SCRIPT_STATE "v integer, l list(integer), m map(integer, integer)"
#define SCRIPT(...)                                                                                \
    LEAT_PROCESSOR(.columns = "k text, said text", .on_row = script_row, .on_timer = script_timer, \
                   __VA_ARGS__)

/* Keyed by k, with a watermark that is `delay_ms` behind. */
leat_stream *script_input(struct rig *rig, const char *topic, int64_t delay_ms);
void script_row(void *context, const leat_row *row, leat_scope *scope);
void script_timer(void *context, const leat_row *key, const leat_timer *timer, leat_scope *scope);

/* A rig whose operator "p" reads the topic "in", and whose first capture is its output. */
struct rig *script_rig(const leat_pipeline_options *options, const leat_processor *processor);
#define ck_assert_said(rig, text) ck_assert_str_eq(capture_changes((rig)->captures.items[0]), text)
