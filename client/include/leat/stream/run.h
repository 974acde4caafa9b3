/* Running a pipeline, and looking into it while it runs. Include <leat/stream.h>. */
#ifndef LEAT_STREAM_RUN_H
#define LEAT_STREAM_RUN_H

#include <leat/leat.h>
#include <leat/stream/pipeline.h>
#include <leat/stream/row.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum leat_guarantee {
    LEAT_EXACTLY_ONCE = 0,
    LEAT_AT_LEAST_ONCE = 1,
    LEAT_AT_MOST_ONCE = 2,
} leat_guarantee;

/* What a process does when one of its tasks fails. Trouble with the brokers is no failure. */
typedef enum leat_restart {
    LEAT_RESTART_NONE = 0,        /* leat_run() gives the error. */
    LEAT_RESTART_FIXED_DELAY = 1, /* Up to `restart_limit` times in all. */
    /* The delay doubles each time, and starts afresh after `restart_period_ms` with no failure. */
    LEAT_RESTART_BACKOFF = 2,
    LEAT_RESTART_FAILURE_RATE = 3, /* Up to `restart_limit` times in any `restart_period_ms`. */
} leat_restart;

typedef struct leat_job {
    size_t size;
    /* Makes the run a job, which keeps its progress and state on the brokers. Processes that run
     * the same name share the work. Without a name nothing is kept, and only topics need a broker.
     */
    const char *name;
    const char *brokers;        /* As for leat_connect(). */
    const leat_options *client; /* For every connection to them. */
    /* The tasks in each stage, over all processes: as many as the job last had, or else 1. */
    int32_t parallelism;
    int32_t threads; /* The most in this process that run tasks: as many as its cores. */
    leat_guarantee guarantee;
    int64_t epoch_ms; /* 100 ms: how often output is committed. */

    /* The rest is for jobs alone. */
    const char *from_snapshot; /* A named snapshot to start from, if the job is new. */
    bool drop_state;           /* An edit may lose the state of operators that are gone. */
    bool accept_mismatch;      /* Go on although a replay does not give what was committed. */
    bool no_replay;            /* Take a snapshot in every epoch. */
    bool no_local_files;
    const char *folder;       /* For local copies of snapshots: leat/jobs in the user's cache. */
    int64_t replay_budget_ms; /* 500 ms: the most work that a recovery has to do again. */
    int64_t snapshot_interval_ms; /* 30 s: the longest that an epoch waits for a snapshot. */
    int64_t keep_ms;              /* A day: how far back the job can be reset. */
    int64_t keep_bytes;           /* 4 GiB: the most older snapshots that a task keeps for that. */
    /* Between the points that a parallel job can be reset to: 1 h, or less if `keep_ms` is short.
     */
    int64_t cut_interval_ms;
    int64_t replicas; /* Of the job's own topics: the brokers' default. */
    /* How long the others wait for a process that has died: 1 s, or what the brokers demand. */
    int64_t session_timeout_ms;
    int64_t stop_timeout_ms;   /* 10 s: for draining, and again for the last commit. */
    int64_t max_backlog_bytes; /* 64 MiB: that a task has shuffled, and the next has yet to read. */
    int64_t stall_warning_ms;  /* 30 s: then the log names a partition that holds time back. */

    leat_restart restart;
    int64_t restart_limit;        /* 3. With a backoff there is none unless this is set. */
    int64_t restart_delay_ms;     /* 1 s */
    int64_t restart_max_delay_ms; /* 1 min */
    int64_t restart_period_ms;    /* 5 min */
} leat_job;
#define LEAT_JOB(...) (&(leat_job){.size = sizeof(leat_job), __VA_ARGS__})

/* Runs until every input has ended, which gives LEAT_OK; until it is stopped, which commits what
 * has been read and gives LEAT_STOPPED; or until an error. It may then be run again. */
LEAT_API LEAT_MUST_USE leat_status leat_run(leat_pipeline *pipeline, const leat_job *job,
                                            leat_error *err);
/* Safe in a signal handler and in a callback. If it is not running, the next run stops at once. */
LEAT_API void leat_pipeline_stop(leat_pipeline *pipeline);

/* Of an operator's rows_in, each is used, filtered, late or bad. A source's are its records. */
typedef struct leat_counts {
    size_t size;
    uint64_t rows_in;
    uint64_t rows_out; /* To its main output, or a sink's destination. */
    uint64_t filtered;
    uint64_t late;
    uint64_t bad;
    uint64_t state_bytes;
    int64_t watermark_ms; /* The least. */
} leat_counts;

/* Set counts->size first. They cover the tasks of this process as of their last epoch, or the last
 * run as it ended. Any thread may ask. LEAT_NOT_FOUND if there is no operator of that name. */
LEAT_API LEAT_MUST_USE leat_status leat_get_counts(leat_pipeline *pipeline, const char *name,
                                                   leat_counts *counts, leat_error *err);

/* What the named operator of a running pipeline holds for a key now, which may be ahead of the last
 * commit. Each operator says what its rows are. Any thread may ask, but not in a callback.
 * LEAT_AGAIN if no task of this process has the key at present. */
LEAT_API LEAT_MUST_USE leat_status leat_look_up(leat_pipeline *pipeline, const char *name,
                                                const leat_value *key, size_t count,
                                                leat_rows **rows, leat_error *err);

#ifdef __cplusplus
}
#endif

#endif
