/* The steps of a job, as a test can watch them. */
#pragma once

#include "common/base/base.h"

#define NO_TASK UINT32_MAX

/* Each is named just after it has been taken. What it has given a client is not sent yet. */
#define JOB_STEPS(X)                                                                          \
    X(DEFINING) /* Of the process: a generation's definition is on its way. */                \
    X(CREATED)  /* Of the process: the generation's topics exist. */                          \
    X(SEALED)   /* Of the process: the tasks of an earlier pipeline are at a cut. */          \
    X(FENCING)  /* The transactional id is about to be taken. */                              \
    X(FENCED)                                                                                 \
    X(SURVEYED) /* The epoch log has been read. */                                            \
    X(LOADED)   /* The snapshot is in memory. */                                              \
    X(REPLAYED) /* One more epoch has been. */                                                \
    X(RECOVERED)                                                                              \
    X(FED) /* The flow has been given some events. */                                         \
    X(EPOCH_ENDED)                                                                            \
    X(SNAPSHOT_TAKEN)  /* Its chunks are in the local files, and with the second producer. */ \
    X(SNAPSHOT_STORED) /* They have been acknowledged. */                                     \
    X(ENTRY_SENT)                                                                             \
    X(COMMIT_ASKED) /* With the offsets. The client does the rest. */                         \
    X(COMMITTED)                                                                              \
    X(APPLIED)    /* The flow and its sinks have been told. */                                \
    X(ROUND_TOLD) /* Of a cut. */                                                             \
    X(TRIMMING)                                                                               \
    X(DROPPED) /* After an abort or an unknown outcome. It will recover. */

#define X(name) STEP_##name,
enum job_step {
    JOB_STEPS(X) STEP_COUNT
};
#undef X

const char *job_step_name(enum job_step step);

struct job_watch {
    /* Runs on the thread that took the step. If it returns false, the process takes no other until
     * it is thawed, though its clients go on. May be NULL. */
    bool (*step)(void *context, uint32_t task, enum job_step step);
    void *context;
};
