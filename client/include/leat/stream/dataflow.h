/* Operators that keep no state, and the shapes of a pipeline. Include <leat/stream.h>.
 * Rows keep their order from one operator to the next. Across leat_key_by(), the rows of one key
 * that come from one partition do. */
#ifndef LEAT_STREAM_DATAFLOW_H
#define LEAT_STREAM_DATAFLOW_H

#include <leat/stream/pipeline.h>
#include <leat/stream/row.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `function` emits exactly one row of `columns`. NULL columns are the input's. */
LEAT_API leat_stream *leat_map(leat_stream *input, const char *columns, leat_row_function *function,
                               void *context);
/* The same, with any number of rows. */
LEAT_API leat_stream *leat_flat_map(leat_stream *input, const char *columns,
                                    leat_row_function *function, void *context);
/* Another output of the operator that made `stream`, for its callbacks to emit to by name. */
LEAT_API leat_stream *leat_side_output(leat_stream *stream, const char *name, const char *columns);

typedef bool leat_predicate(void *context, const leat_row *row, leat_scope *scope);
LEAT_API leat_stream *leat_filter(leat_stream *input, leat_predicate *keep, void *context);

/* Chooses, orders and renames columns: "page, at as seen". */
LEAT_API leat_stream *leat_project(leat_stream *input, const char *columns);
/* Keeps about `fraction` of the rows. The same rows are kept in every run with that seed. */
LEAT_API leat_stream *leat_sample(leat_stream *input, double fraction, uint64_t seed);

#define LEAT_KEY_MAX_BYTES 1048576 /* A row with a longer key is bad. */

/* The same rows, each in the task that owns its key: "customer, shop". Nulls form one key. The next
 * operator keeps its state for each key apart. */
LEAT_API leat_stream *leat_key_by(leat_stream *input, const char *columns);

/* Gives the number of the branch that takes the row, or one below zero to drop it. */
typedef int leat_chooser(void *context, const leat_row *row, leat_scope *scope);
/* Fills in `count` branches. */
LEAT_API void leat_split(leat_stream *input, leat_chooser *choose, void *context,
                         leat_stream **branches, size_t count);
/* The rows of both, whose columns must have the same types. The names are those of `first`. */
LEAT_API leat_stream *leat_union(leat_stream *first, leat_stream *second);

/* The rows that came too late for the operator that made `stream`, in the columns of its input.
 * Without this they are counted and dropped. */
LEAT_API leat_stream *leat_late_rows(leat_stream *stream);

/* The start of a loop: the rows of `input`, and those that are fed back. The whole loop runs in one
 * task, and for each batch until nothing more is fed back. Running fails with LEAT_FULL if that
 * takes more than `max_rounds`, for which 0 means 10,000. */
LEAT_API leat_stream *leat_loop(leat_stream *input, int64_t max_rounds);
/* Closes it. `rows` must be made from `loop`, and have its types. They keep their time, and do not
 * hold the watermark back. */
LEAT_API void leat_feed_back(leat_stream *loop, leat_stream *rows);

#ifdef __cplusplus
}
#endif

#endif
