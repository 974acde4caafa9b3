/* What all the tasks of one generation in this process have in common. It never changes. */
#pragma once

#include "client/stream/flow/flow.h"
#include "client/stream/job/ledger.h"
#include "client/stream/job/site.h"

struct posting {
    struct site *site;
    leat_pipeline *pipeline;
    const struct logger *logger;
    const leat_job *job; /* With defaults filled in. */
    const struct definition *definition;
    leat_consumer *member; /* Of the job's group. Only insider.h's calls may be made on it. */
    struct job_name stem;
    struct job_name control;
    struct job_name epochs;
    struct job_name state;
    struct job_name shuffle;
};

static inline bool posting_shuffles(const struct posting *posting)
{
    return posting->definition->parallelism > 1;
}
