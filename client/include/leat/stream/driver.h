/* Testing a pipeline with no broker, and a clock of the test's own. Include <leat/stream.h>.
 * The driver runs the real operators on the calling thread. It stands in for every source, and
 * keeps what is written to topics. leat_get_counts() and leat_look_up() work as in a run. */
#ifndef LEAT_STREAM_DRIVER_H
#define LEAT_STREAM_DRIVER_H

#include <leat/leat.h>
#include <leat/stream/pipeline.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct leat_driver leat_driver;

typedef struct leat_driver_options {
    size_t size;
    int32_t parallelism; /* 1 */
    int32_t partitions;  /* 1: of each input. */
    int64_t now_ms;      /* Where the clock starts: the start of the year 2100. */
    /* Unless it is 0, the driver varies whatever a real run may: the sizes of batches, the order
     * among partitions and among tasks, and where epochs end. It also restarts from snapshots. */
    uint64_t seed;
    bool no_restarts; /* All else goes as it would with them. */
    bool real_inputs; /* Only topics are stood in for: files, sockets and the rest are read. */
} leat_driver_options;
#define LEAT_DRIVER(...) (&(leat_driver_options){.size = sizeof(leat_driver_options), __VA_ARGS__})

#define LEAT_CALL LEAT_API LEAT_MUST_USE leat_status

/* The pipeline must outlive the driver. Once the pipeline has failed, each call gives that error.
 */
LEAT_CALL leat_driver_open(leat_pipeline *pipeline, const leat_driver_options *options,
                           leat_driver **driver, leat_error *err);
LEAT_API void leat_driver_close(leat_driver *driver);

/* Appends a record to `record->partition` of `input`, which is a topic, or the path or address
 * that another source was given. Its `time_ms` is taken as it is. Nothing runs yet. */
LEAT_CALL leat_driver_queue(leat_driver *driver, const char *input, const leat_record *record,
                            leat_error *err);
/* Runs until all that is queued has had its effect, and commits. */
LEAT_CALL leat_driver_run(leat_driver *driver, leat_error *err);
/* Both. */
LEAT_CALL leat_driver_send(leat_driver *driver, const char *input, const leat_record *record,
                           leat_error *err);
/* Runs, moves the clock on while every input is quiet, and runs again. */
LEAT_CALL leat_driver_wait(leat_driver *driver, int64_t duration_ms, leat_error *err);
/* Runs, and ends every input that it stands in for, which closes every window. */
LEAT_CALL leat_driver_finish(leat_driver *driver, leat_error *err);
/* Runs, takes a snapshot, and starts from it as a job would: with `edited` in place of the pipeline
 * unless that is NULL, and at another parallelism unless that is 0. */
LEAT_CALL leat_driver_restart(leat_driver *driver, leat_pipeline *edited, int32_t parallelism,
                              leat_error *err);

/* The next record that was written to `topic`, or LEAT_END. It lasts as long as the driver. */
LEAT_CALL leat_driver_receive(leat_driver *driver, const char *topic, leat_record *record,
                              leat_error *err);

#undef LEAT_CALL

#ifdef __cplusplus
}
#endif

#endif
