/* How a thread outside the broker looks into it. These calls block, so they are not for a loop.
 * They may be made from when the broker is ready until step 3 of its ending, and return soon after
 * broker_halt(). */
#pragma once

#include "broker/broker.h"

#define PROBE_TIMEOUT_MS 5000

/* Runs `look` on the control loop and waits for it. After LEAT_STOPPED or LEAT_TIMEOUT it has not
 * been run and never will be. */
MUST_USE leat_status probe_control(struct broker *broker, void (*look)(void *context),
                                   void *context, leat_error *err);
/* Succeeds if every event loop takes a turn in time. */
MUST_USE leat_status probe_loops(struct broker *broker, leat_error *err);
