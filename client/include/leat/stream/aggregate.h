/* Aggregates, over windows or running. Include <leat/stream.h>.
 *
 * They are listed in text: "count(*) as n, sum(price) as total, max(price) filter (where paid)".
 *
 *   count(*), count(x)                    count(distinct x), approx_distinct(x)
 *   sum(x), mean(x)                       variance(x), var_pop(x), stddev(x), stddev_pop(x)
 *   min(x), max(x), first(x), last(x)     quantile(x, 0.99), approx_quantile(x, 0.99)
 *   top(x, 3), top_by(x, score, 3)        most_frequent(x, 3)
 *
 * These pass over nulls, and their results do not depend on the order in which rows arrive. The
 * output has the key's columns; window_start and window_end, for windows of time; and then one
 * column for each aggregate. leat_look_up() gives the same, for each window that is open. */
#ifndef LEAT_STREAM_AGGREGATE_H
#define LEAT_STREAM_AGGREGATE_H

#include <leat/stream/pipeline.h>
#include <leat/stream/row.h>

#ifdef __cplusplus
extern "C" {
#endif

/* After leat_window(), a row for each key and window. On any other stream, a row for each key,
 * which is updated by every row that changes it. */
LEAT_API leat_stream *leat_aggregate(leat_stream *input, const char *aggregates);

typedef struct leat_aggregate_options {
    size_t size;
    /* With no window: one update for all of a key's rows that arrive together, not one for each. */
    bool per_batch;
} leat_aggregate_options;
#define LEAT_AGGREGATE(...) \
    (&(leat_aggregate_options){.size = sizeof(leat_aggregate_options), __VA_ARGS__})

LEAT_API leat_stream *leat_aggregate_with(leat_stream *input, const char *aggregates,
                                          const leat_aggregate_options *options);

/* Emits one row of the input's columns, which stands for both. Either may stand for many, so the
 * outcome should not depend on how rows are paired. */
typedef void leat_reducer(void *context, const leat_row *so_far, const leat_row *row,
                          leat_scope *scope);
/* As leat_aggregate(), with the input's other columns after the key and the window. */
LEAT_API leat_stream *leat_reduce(leat_stream *input, leat_reducer *reduce, void *context);

/* ---- The user's own aggregates ----------------------------------------------------------------
 */

#define LEAT_ACCUMULATOR_MAX_BYTES 1048576

/* Aligned for any type. It is stored as it lies, so it holds no pointers. If a callback fails, its
 * changes are undone. */
typedef struct leat_accumulator {
    void *data;
    size_t size;
} leat_accumulator;

/* Keeps what fits, adds zeros, and may move `data`. Past the limit it fails the callback, changes
 * nothing, and returns false. */
LEAT_API LEAT_MUST_USE bool leat_accumulator_resize(leat_accumulator *accumulator, size_t size);

/* `arguments` has the columns that the call names, nulls included; for (*), all of them. */
typedef void leat_accumulate(void *context, leat_accumulator *accumulator,
                             const leat_row *arguments, leat_scope *scope);

typedef struct leat_aggregator {
    size_t size;
    const char *name;
    const char *type;     /* Of its result, as in a list of columns: "double". */
    size_t initial_bytes; /* An accumulator starts as this many zeros. */
    /* Raise it when the accumulator's layout changes. State of another version is refused. */
    int32_t version;

    leat_accumulate *add;
    leat_accumulate *remove; /* The inverse of `add`. Only an input that is updated needs it. */
    /* Only windows that merge need it. It also makes overlapping windows far cheaper. */
    void (*merge)(void *context, leat_accumulator *into, const leat_accumulator *from,
                  leat_scope *scope);
    /* Bytes in the value may lie in the accumulator. */
    leat_value (*result)(void *context, const leat_accumulator *accumulator, leat_scope *scope);
    void *context;
} leat_aggregator;
#define LEAT_AGGREGATOR(...) (&(leat_aggregator){.size = sizeof(leat_aggregator), __VA_ARGS__})

/* From now on the pipeline's lists of aggregates may use its name. */
LEAT_API void leat_define_aggregate(leat_pipeline *pipeline, const leat_aggregator *aggregator);

#ifdef __cplusplus
}
#endif

#endif
