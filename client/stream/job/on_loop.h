/* One process of a job on a borrowed loop, with no thread: the simulator's way in. Time and chance
 * come from the loop's clock. Its `threads` are stepped in turn. */
#pragma once

#include "client/stream/job/watch.h"
#include "client/stream/plan/plan.h"
#include "common/base/fs.h"
#include "common/net/loop.h"

struct job_on_loop;

/* As leat_run(), without the wait. `fs` is for the local files, and may be NULL. It and the
 * pipeline are borrowed until job_on_loop_kill(), as is the text in `job`. A pipeline serves one
 * process at a time. `watch` may be NULL. */
MUST_USE leat_status job_on_loop_start(struct loop *loop, struct fs *fs, leat_pipeline *pipeline,
                                       const leat_job *job, const struct job_watch *watch,
                                       struct job_on_loop **process, leat_error *err);
/* LEAT_AGAIN while it runs, and then what leat_run() would give. */
MUST_USE leat_status job_on_loop_outcome(const struct job_on_loop *process, leat_error *err);
/* leat_pipeline_stop(), and it notices. */
void job_on_loop_stop(struct job_on_loop *process);
/* After the watch has returned false. */
void job_on_loop_thaw(struct job_on_loop *process);
/* Ends it, whether or not it still runs; not from inside the watch. It sends and writes nothing
 * more, like a process that was killed. The loop must run a little longer, to free it. */
void job_on_loop_kill(struct job_on_loop *process);
