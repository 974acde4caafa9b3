/* The real loop, on libevent. */
#pragma once

#include "common/net/loop.h"

MUST_USE leat_status event_loop_new(struct loop **loop, leat_error *err);
/* Runs on the calling thread, which becomes the loop's own, until event_loop_stop(). It may be run
 * again afterwards. While it is not running, any one thread may act as its own. */
void event_loop_run(struct loop *loop);
/* From any thread, and from a signal handler. Tasks posted before it still run. */
void event_loop_stop(struct loop *loop);
/* Runs the tasks still queued. Timers, streams and listeners must be gone by the time they end. */
void event_loop_free(struct loop *loop);
