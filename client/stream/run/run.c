#include "client/core/options.h"
#include "client/stream/run/control.h"
#include "client/stream/run/runtimes.h"
#include "common/base/error.h"
#include "common/base/process.h"

#include <inttypes.h>

#define USUAL_EPOCH_MS 100
#define LONGEST_EPOCH_MS 600000
#define THREADS_MAX 1024

static leat_status settle(const leat_pipeline *pipeline, const leat_job *given, leat_job *job,
                          leat_error *err)
{
    LEAT_TRY(options_copy("leat_job", given, job, sizeof *job, err));
    if (job->parallelism == 0 && job->name == NULL) /* A job has its own. */
        job->parallelism = 1;
    job->epoch_ms = job->epoch_ms == 0 ? USUAL_EPOCH_MS : job->epoch_ms;
    if (job->parallelism != 0)
        LEAT_TRY(layout_check(pipeline, job->parallelism, err));
    if (job->threads < 0 || job->threads > THREADS_MAX)
        return error_set(err, LEAT_INVALID, "threads is %d; it can be at most %d", job->threads,
                         THREADS_MAX);
    if (job->threads == 0)
        job->threads = (int32_t)MIN(process_cores(), THREADS_MAX);
    if (job->epoch_ms < 1 || job->epoch_ms > LONGEST_EPOCH_MS)
        return error_set(err, LEAT_INVALID, "epoch_ms is %" PRId64 "; it can be from 1 to %d",
                         job->epoch_ms, LONGEST_EPOCH_MS);
    if ((unsigned)job->guarantee > LEAT_AT_MOST_ONCE)
        return error_set(err, LEAT_INVALID, "guarantee is %d, which is none", job->guarantee);
    return LEAT_OK;
}

leat_status leat_run(leat_pipeline *pipeline, const leat_job *given, leat_error *err)
{
    leat_error cause;
    LEAT_TRY(control_begin(pipeline, err));
    leat_job job;
    leat_status status = settle(pipeline, given, &job, &cause);
    if (status == LEAT_OK)
        status =
            job.name == NULL ? local_run(pipeline, &job, &cause) : job_run(pipeline, &job, &cause);
    control_end(pipeline);
    return status == LEAT_OK ? LEAT_OK : error_copy(err, &cause);
}
