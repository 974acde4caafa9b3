/* A pipeline as a whole: its options, and what becomes of bad rows. Include <leat/stream.h>. */
#ifndef LEAT_STREAM_PIPELINE_H
#define LEAT_STREAM_PIPELINE_H

#include <leat/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct leat_pipeline leat_pipeline;
typedef struct leat_stream leat_stream;

/* A row is bad if it is malformed, a value does not fit its column, its event time is null or
 * absurd, or a callback fails on it. It is counted and reported under every policy. */
typedef enum leat_bad_rows {
    LEAT_BAD_ROWS_STOP = 0, /* Running fails, and a job stays at its last commit. */
    LEAT_BAD_ROWS_SKIP = 1,
    /* It goes to `dead_letter_topic`: a source's record as it was, any other row as JSON. The
     * headers leat.error, leat.operator, leat.input, leat.partition and leat.offset say more. One
     * of over 960 KiB is cut short, and leat.cut_from gives its size. */
    LEAT_BAD_ROWS_DEAD_LETTER = 2,
} leat_bad_rows;

/* Later releases may add fields. */
typedef struct leat_bad_row {
    const char *operator_name;
    const char *input; /* The topic, file or socket that it came from; "" if that is not known. */
    int32_t partition; /* -1 for an input that has none. */
    int64_t offset;    /* In a file or a socket, the line. */
    const char *cause;
    leat_bytes key;
    leat_bytes value;
} leat_bad_row;

typedef struct leat_pipeline_options {
    size_t size;
    leat_bad_rows bad_rows;
    const char *dead_letter_topic;
    /* 256, and at most 1024. It bounds the parallelism, and is fixed for a job's life. */
    int32_t key_groups;
    /* For the state of all tasks in this process: half of the memory that the process may use. */
    int64_t max_state_bytes;

    /* These run on any thread, and must not call the library. */
    void (*on_bad_row)(void *context, const leat_bad_row *row);
    void (*on_log)(void *context, leat_log_level level, const char *line);
    void *context;
} leat_pipeline_options;
#define LEAT_PIPELINE(...) \
    (&(leat_pipeline_options){.size = sizeof(leat_pipeline_options), __VA_ARGS__})

/* Never NULL: bad options are the pipeline's first mistake. */
LEAT_API leat_pipeline *leat_pipeline_new(const leat_pipeline_options *options);
/* Not while it runs. */
LEAT_API void leat_pipeline_free(leat_pipeline *pipeline);
/* Gives the first mistake, without running. From then on the pipeline cannot be added to. */
LEAT_API LEAT_MUST_USE leat_status leat_pipeline_check(leat_pipeline *pipeline, leat_error *err);

/* Names the operator that made `stream`, and returns `stream`. State is found by this name. The
 * default is the operator's kind and its number among those of that kind, as in "window-2", so name
 * the operators of a job that will be edited. At most 100 letters, digits and ".-_". */
LEAT_API leat_stream *leat_name(leat_stream *stream, const char *name);
/* Promises that the callbacks of that operator give the same results from the same rows and state,
 * and have no other effect. If all of a job's are pure it can recover by replay, and takes a
 * snapshot far less often. */
LEAT_API leat_stream *leat_pure(leat_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
