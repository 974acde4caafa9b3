/* A run without a job's name: threads in this process, with nothing kept. The calling thread is the
 * first of them, so at a parallelism of 1 no other is started. */
#include "client/stream/run/runtimes.h"

#include "client/stream/run/local_worker.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/thread.h"

#include <stdlib.h>

/* Results that are listed by hash then come in the same order in every run of a batch. An input
 * with no end may be someone else's, who must not be able to aim keys at one slot. */
#define BATCH_SEED 0x6c656174

static bool is_batch(const leat_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->vertices.count; i++) {
        const struct vertex *vertex = pipeline->vertices.items[i];
        if (vertex->type->is_source && !vertex->ports.items[0].stream->bounded)
            return false;
    }
    return true;
}

/* Before any row is read, so that a missing topic or broker leaves no partial output. */
static leat_status reach_topics(struct local_worker *worker, const struct vertex *vertex,
                                leat_error *err)
{
    struct local_plan *plan = worker->plan;
    leat_client *client;
    if (vertex->output_topic != NULL)
        return local_worker_connect(worker, NULL, &client, err);
    if (vertex->type != &topic_source_type)
        return LEAT_OK;
    LEAT_TRY(local_worker_connect(worker, vertex, &client, err));
    return topic_survey_take(client, vertex, (uint32_t)plan->job->parallelism,
                             &plan->surveys[vertex->number], err);
}

static void *run_thread(void *worker)
{
    local_worker_run(worker);
    return NULL;
}

static leat_status run_workers(struct local_plan *plan, struct local_worker *workers,
                               leat_error *err)
{
    leat_pipeline *pipeline = plan->pipeline;
    leat_error cause;
    for (size_t i = 0; i < pipeline->vertices.count; i++) {
        if (reach_topics(&workers[0], pipeline->vertices.items[i], &cause) != LEAT_OK) {
            (void)error_wrap(&cause, "%s", pipeline->vertices.items[i]->name);
            return error_copy(err, &cause);
        }
    }
    uint32_t started = 1;
    for (; started < plan->thread_count; started++) {
        struct local_worker *worker = &workers[started];
        if (thread_start(&worker->thread, "leat-stream", run_thread, worker, &cause) != LEAT_OK) {
            local_fail(plan, &cause);
            break;
        }
    }
    local_worker_run(&workers[0]);
    for (uint32_t i = 1; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    if (plan->failed)
        return error_copy(err, &plan->failure);
    return plan->unfinished_tasks == 0 ? LEAT_OK
                                       : error_set(err, LEAT_STOPPED, "the pipeline was stopped");
}

leat_status local_run(leat_pipeline *pipeline, const leat_job *job, leat_error *err)
{
    uint32_t parallelism = (uint32_t)job->parallelism;
    uint32_t task_count = layout_task_count(pipeline, parallelism);
    struct local_plan plan = {
        .pipeline = pipeline,
        .job = job,
        .task_count = task_count,
        .thread_count = MIN((uint32_t)job->threads, task_count),
        .seed = is_batch(pipeline) ? BATCH_SEED : clock_random(&system_clock),
        .lineage = clock_random(&system_clock),
        .unfinished_tasks = task_count,
    };
    LEAT_TRY(inboxes_open(pipeline, parallelism, plan.thread_count, &plan.inboxes, err));
    plan.surveys = mem_zalloc(pipeline->vertices.count, sizeof(struct topic_survey *));
    struct local_worker *workers = mem_zalloc(plan.thread_count, sizeof *workers);
    for (uint32_t i = 0; i < plan.thread_count; i++)
        workers[i] = (struct local_worker){.plan = &plan, .number = i};

    leat_status status = run_workers(&plan, workers, err);

    for (uint32_t i = 0; i < plan.thread_count; i++)
        local_worker_free(&workers[i]);
    for (size_t i = 0; i < pipeline->vertices.count; i++)
        topic_survey_free(plan.surveys[i]);
    free(workers);
    free(plan.surveys);
    inboxes_close(plan.inboxes);
    return status;
}
