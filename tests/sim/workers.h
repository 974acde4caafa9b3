/* Workers without threads. Each step of a job is an action of its own, a seeded delay after the one
 * before, so that anything else may happen in between. workers_drain() runs the steps of this pool
 * alone, in a seeded order, and no time passes. */
#pragma once

#include "common/base/workers.h"
#include "tests/sim/schedule.h"

struct workers *sim_workers_new(struct schedule *schedule, size_t threads, int64_t usual_step_us);
/* Runs one step of any job now. Returns false if there is no job. */
bool sim_workers_step(struct workers *workers);
/* While it is held no job takes a step, unless the pool is drained. */
void sim_workers_hold(struct workers *workers, bool held);
void sim_workers_set_pace(struct workers *workers, int64_t usual_step_us);
/* Drains first. */
void sim_workers_free(struct workers *workers);
