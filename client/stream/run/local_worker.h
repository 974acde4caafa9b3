/* One thread of a run that is not a job, and the tasks that it takes turns at. */
#pragma once

#include "client/stream/run/control.h"
#include "client/stream/run/local_inboxes.h"
#include "client/stream/run/local_topics.h"

#include <pthread.h>

/* What the threads share. */
struct local_plan {
    leat_pipeline *pipeline;
    const leat_job *job;
    uint32_t task_count;
    uint32_t thread_count;
    uint64_t seed;
    uint64_t lineage;
    struct inboxes *inboxes;
    struct topic_survey **surveys; /* By the vertex's number. */

    _Atomic uint32_t unfinished_tasks;
    atomic_bool failed;
    leat_error failure; /* The first. Read it once the threads have been joined. */
};

/* Connections are a thread's own, since a client has one descriptor to wait on. */
struct local_link {
    const struct vertex *source; /* That names another cluster; NULL for the job's. */
    leat_client *client;
};

struct local_worker {
    struct local_plan *plan;
    uint32_t number;
    pthread_t thread;
    VECTOR(struct local_link) links;
    VECTOR(struct local_task *) tasks;
};

/* The connection for a topic's source, or with NULL to the job's cluster. It is made on first use.
 */
MUST_USE leat_status local_worker_connect(struct local_worker *worker, const struct vertex *source,
                                          leat_client **client, leat_error *err);
/* Runs until all tasks of the run have finished or drained, or one has failed. */
void local_worker_run(struct local_worker *worker);
/* Closes its connections. */
void local_worker_free(struct local_worker *worker);
void local_fail(struct local_plan *plan, const leat_error *cause);
