/* A crew: one process's part in a job. Its foreman follows the ledger, is the process's member of
 * the group, and hands tasks to the workers. That is light work, so nothing that a task does can
 * cost the process its membership. The foreman and each worker may be stepped on a thread of its
 * own. */
#pragma once

#include <leat/stream.h>

#include "client/stream/job/site.h"

struct crew;

/* `job` has been through run.c's checks, and its text is borrowed. `bells` has the foreman's, and
 * then one for each of the job's threads. */
MUST_USE leat_status crew_new(struct site *site, leat_pipeline *pipeline, const leat_job *job,
                              const struct bell *bells, struct crew **crew, leat_error *err);
/* While nothing is being stepped. */
void crew_free(struct crew *crew);
/* Only so many of the workers, from the first, can have a task. Ask after each crew_step(). */
size_t crew_workers_wanted(const struct crew *crew);

/* The foreman's. Step it also when the pipeline is stopped. Any outcome but LEAT_AGAIN is that of
 * the run, and by then the workers have no tasks. */
MUST_USE leat_status crew_step(struct crew *crew, struct moment *moment, leat_error *err);

#define WORKER_FDS_MAX 64

/* Gives up to WORKER_FDS_MAX descriptors, whose readiness also calls for a step. */
size_t crew_work(struct crew *crew, size_t worker, struct moment *moment, int *fds);
