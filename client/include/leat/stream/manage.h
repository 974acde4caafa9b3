/* Looking after jobs from outside, as `leat job` does. Include <leat/stream.h>.
 *
 * These need a client of the job's cluster, and not its pipeline. Each wait for the brokers takes
 * at most call_timeout_ms, and leat_stop() ends any wait. A job or a snapshot that does not exist
 * is LEAT_NOT_FOUND. Later releases may add fields to the results. */
#ifndef LEAT_STREAM_MANAGE_H
#define LEAT_STREAM_MANAGE_H

#include <leat/leat.h>
#include <leat/stream/row.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LEAT_CALL LEAT_API LEAT_MUST_USE leat_status

typedef enum leat_job_state {
    LEAT_JOB_STOPPED = 0, /* It has no process, whether they stopped or died. */
    LEAT_JOB_RUNNING = 1,
    LEAT_JOB_STOPPING = 2,
    LEAT_JOB_RESCALING = 3,
    LEAT_JOB_FINISHED = 4,   /* Every input has ended. */
    LEAT_JOB_RESET = 5,      /* And it has not run since. */
    LEAT_JOB_UNREADABLE = 6, /* In a list: its control topic is damaged, or of a newer format. */
} leat_job_state;

typedef struct leat_job_process {
    const char *id; /* As a member of the job's group. */
    const char *client_id;
    const char *host;
    size_t task_count;
    int32_t *tasks;
} leat_job_process;

typedef struct leat_job_task {
    int32_t stage;        /* -1 if it has them all, or has committed nothing. */
    int64_t epoch;        /* The last that it has committed, or 0. */
    int64_t committed_ms; /* When that was, since 1970, or -1. */
    uint64_t state_bytes;
} leat_job_task;

/* As leat_counts, over all tasks. */
typedef struct leat_job_operator {
    const char *name;
    uint64_t rows_in;
    uint64_t rows_out;
    uint64_t filtered;
    uint64_t late;
    uint64_t bad;
    uint64_t state_bytes;
    int64_t watermark_ms;
} leat_job_operator;

/* A partition, file or socket that a source reads. */
typedef struct leat_job_input {
    const char *source; /* The operator. */
    const char *name;
    int32_t partition; /* -1 unless it is a topic's. */
    int32_t task;      /* -1 until the tasks have begun. */
    int64_t offset;    /* The next to read. This and the next two may be LEAT_NO_OFFSET. */
    int64_t end_offset;
    int64_t lag_records;
    int64_t watermark_ms;
    bool holds_time_back; /* Its source's watermark waits for this one. */
    bool idle;
    bool ended;
    bool elsewhere; /* On another cluster, so its end is as the job last saw it. */
} leat_job_input;

typedef struct leat_job_info {
    const char *name;
    leat_job_state state;
    int32_t parallelism; /* 0 if no process has got as far as to define it. */
    size_t process_count;
    leat_job_process **processes;

    /* The rest is filled in by leat_describe_job(), from what the tasks have committed. Counts and
     * offsets can be a second behind the last commit. */
    int64_t lag_records;
    uint64_t state_bytes;
    size_t task_count;
    leat_job_task **tasks; /* By number. */
    size_t operator_count;
    leat_job_operator **operators;
    size_t input_count;
    leat_job_input **inputs; /* By source, name and partition. */
} leat_job_info;

typedef struct leat_jobs {
    size_t count;
    leat_job_info **items;
} leat_jobs;

/* Sorted by name. */
LEAT_CALL leat_list_jobs(leat_client *client, leat_jobs **jobs, leat_error *err);
LEAT_CALL leat_describe_job(leat_client *client, const char *job, leat_job_info **info,
                            leat_error *err);

/* Has the job drain and take snapshots, and waits until it has no process. In each, leat_run()
 * gives LEAT_STOPPED. If it has not drained within the timeout, the request is taken back. */
LEAT_CALL leat_stop_job(leat_client *client, const char *job, int64_t timeout_ms, leat_error *err);
/* Has a running job drain, and go on with another parallelism. The timeout is as above. */
LEAT_CALL leat_rescale_job(leat_client *client, const char *job, int32_t parallelism,
                           int64_t timeout_ms, leat_error *err);

typedef struct leat_reset {
    size_t size;
    /* A place in the job's input topics. It goes back to the last kept snapshot that had read
     * nothing from there on, or for LEAT_EARLIEST to an empty state. */
    leat_where to;
    bool dry_run;    /* Changes nothing, and the job may be running. */
    int64_t wait_ms; /* For its processes to end. */
} leat_reset;
#define LEAT_RESET(...) (&(leat_reset){.size = sizeof(leat_reset), __VA_ARGS__})

typedef struct leat_rewound_input {
    const char *source;
    const char *name;
    int32_t partition;
    int64_t old_offset; /* Either is LEAT_NO_OFFSET where the source has yet to start. */
    int64_t new_offset;
} leat_rewound_input;

typedef struct leat_rewound {
    int64_t snapshot_ms; /* When it was taken, since 1970, or -1 for an empty state. */
    size_t input_count;
    leat_rewound_input **inputs;
} leat_rewound;

/* Rewinds state, watermarks and offsets together. Output already written stays. LEAT_BUSY if the
 * job has processes; LEAT_OUT_OF_RANGE if no snapshot is early enough, or its input is gone. */
LEAT_CALL leat_reset_job(leat_client *client, const char *job, const leat_reset *options,
                         leat_rewound **result, leat_error *err);
/* Deletes its state and its group, but not its output, its named snapshots or its local files.
 * LEAT_BUSY if it still has processes after `wait_ms`. After a failure, call it again. */
LEAT_CALL leat_delete_job(leat_client *client, const char *job, int64_t wait_ms, leat_error *err);

/* ---- Named snapshots, which are kept until they are deleted. See leat_job.from_snapshot. ----- */

typedef struct leat_snapshot {
    const char *name;
    /* If not, it is being made or deleted, or that was cut short, and the rest is zero. */
    bool complete;
    const char *job; /* That it was taken of. */
    int64_t time_ms; /* That its state is of, since 1970. */
    uint64_t stored_bytes;
} leat_snapshot;

typedef struct leat_snapshots {
    size_t count;
    leat_snapshot **items;
} leat_snapshots;

/* Copies a state of the whole job. One that is running is given `timeout_ms` to make it, and goes
 * on. Of any other, it is the last that was kept. LEAT_EXISTS if the name is taken. */
LEAT_CALL leat_create_snapshot(leat_client *client, const char *job, const char *name,
                               int64_t timeout_ms, leat_snapshot **result, leat_error *err);
/* Sorted by name. */
LEAT_CALL leat_list_snapshots(leat_client *client, leat_snapshots **snapshots, leat_error *err);
/* A job that starts from it needs it until each of its tasks has committed an epoch. */
LEAT_CALL leat_delete_snapshot(leat_client *client, const char *name, leat_error *err);

#undef LEAT_CALL

#ifdef __cplusplus
}
#endif

#endif
