/* Joining two streams by their keys. Include <leat/stream.h>.
 *
 * Both inputs come from leat_key_by(), with keys of the same types; how their topics are
 * partitioned does not matter. A key that holds a null matches nothing.
 *
 * A joined row has the key, under the names that it has on the left; then the other columns of the
 * left; then those of the right, with "right_" before any name that is taken. It keeps that key.
 *
 * A row is late if its time is below the watermark. leat_late_rows() gives those of the left. */
#ifndef LEAT_STREAM_JOIN_H
#define LEAT_STREAM_JOIN_H

#include <leat/stream/dataflow.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An outer join also gives each row of that side that matched nothing, with nulls for the other:
 * once, when no match can still come. */
typedef enum leat_join_kind {
    LEAT_INNER_JOIN = 0,
    LEAT_LEFT_JOIN = 1,
    LEAT_RIGHT_JOIN = 2,
    LEAT_FULL_JOIN = 3,
} leat_join_kind;

typedef struct leat_join {
    size_t size;
    leat_join_kind kind;
    /* What else two rows need in order to match. It is given the joined row. If it fails, that is
     * the bad row, and the two do not match. */
    leat_predicate *condition;
    void *context;
} leat_join;
#define LEAT_JOIN(...) (&(leat_join){.size = sizeof(leat_join), __VA_ARGS__})

/* Matches rows where the right one's time less the left one's is from `least_ms` to `most_ms`, both
 * included; either may be negative. A joined row comes at once, and has the later of the times. */
LEAT_API leat_stream *leat_interval_join(leat_stream *left, leat_stream *right, int64_t least_ms,
                                         int64_t most_ms, const leat_join *options);

/* Matches the rows of each window when it closes. Both inputs come from leat_window(), with the
 * same windows of time; a session is made of the rows of both. The columns window_start and
 * window_end follow the key. */
LEAT_API leat_stream *leat_window_join(leat_stream *left, leat_stream *right,
                                       const leat_join *options);

/* The next two are inner or left joins with a table, and a joined row has the time of the stream's.
 * A table is a result that is updated, or else a stream in which each row replaces the one before
 * it of that key. There, a row whose boolean column "tombstone" is true deletes the key: see
 * leat_source.tombstones. leat_look_up() gives the rows of the table that a key would match. */

/* Matches each row with the table as it was at the row's time, changes at that very time included.
 * The row waits until the table's watermark has passed it. */
LEAT_API leat_stream *leat_temporal_join(leat_stream *stream, leat_stream *table,
                                         const leat_join *options);

/* Matches each row with the table as it is when the row comes. Rows wait until the table has been
 * loaded: to its end, or if it has none, to where it ended when the job started. Neither input
 * needs event time, nothing is late, and the table does not hold time back. */
LEAT_API leat_stream *leat_table_join(leat_stream *stream, leat_stream *table,
                                      const leat_join *options);

/* As leat_late_rows(), for the right input or the table of the join that made `joined`. */
LEAT_API leat_stream *leat_late_right_rows(leat_stream *joined);

#ifdef __cplusplus
}
#endif

#endif
