/* Asking a slow service about many rows at once. Include <leat/stream.h>. */
#ifndef LEAT_STREAM_ASYNC_H
#define LEAT_STREAM_ASYNC_H

#include <leat/stream/pipeline.h>
#include <leat/stream/row.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The promise of an answer for one row. */
typedef struct leat_call leat_call;

#define LEAT_ASYNC_CAPACITY_MAX 65536

typedef struct leat_async {
    size_t size;
    const char *columns; /* Of an answer. They are added after the input's. */
    /* Starts the work, without waiting for it. `row` lasts only until it returns. */
    void (*start)(void *context, const leat_row *row, leat_call *call, leat_scope *scope);
    void *context;

    int32_t capacity;     /* 100: the rows that one task has started and not yet passed on. */
    int64_t timeout_ms;   /* 10 s of real time, also under the test driver. The row is then bad. */
    bool null_on_timeout; /* It is passed on with nulls instead. */
    /* A row may overtake those that wait for an answer, unless they have its key. */
    bool unordered;
} leat_async;
#define LEAT_ASYNC(...) (&(leat_async){.size = sizeof(leat_async), __VA_ARGS__})

/* The output keeps the input's key. The task waits while it is at its capacity, and for all answers
 * before it commits, so they must not depend on its thread. After a crash the rows since the last
 * commit are started again. */
LEAT_API leat_stream *leat_map_async(leat_stream *input, const leat_async *options);

/* Each call that `start` is given must be ended once, by one of these two, which free it. They do
 * not wait, and are safe on any thread at any time: inside `start`, after it has failed, after the
 * timeout, and after the pipeline has been freed. The values are copied. */
LEAT_API void leat_call_answer(leat_call *call, const leat_value *values, size_t count);
/* Makes the row bad. */
LEAT_API void leat_call_fail(leat_call *call, const char *cause);

#ifdef __cplusplus
}
#endif

#endif
