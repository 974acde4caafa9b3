/* The two ways in which leat_run() runs a pipeline. Each is called between control_begin() and
 * control_end(), with the options checked and their defaults filled in, and returns as leat_run()
 * does. */
#pragma once

#include "client/stream/plan/plan.h"

/* Without a name: in this process alone, keeping nothing. */
MUST_USE leat_status local_run(leat_pipeline *pipeline, const leat_job *job, leat_error *err);
MUST_USE leat_status job_run(leat_pipeline *pipeline, const leat_job *job, leat_error *err);
