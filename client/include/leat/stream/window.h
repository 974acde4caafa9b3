/* Windows: cutting each key's rows into finite sets. Include <leat/stream.h>.
 * A window is [start, end). One that has no rows gives nothing. */
#ifndef LEAT_STREAM_WINDOW_H
#define LEAT_STREAM_WINDOW_H

#include <leat/stream/pipeline.h>
#include <leat/stream/row.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LEAT_WINDOWS_PER_ROW_MAX 100000

/* One key's window. Later releases may add fields. */
typedef struct leat_pane {
    const leat_row *key; /* The key's columns. */
    int64_t start_ms;    /* LEAT_NO_TIME in a global window, or one by count. */
    int64_t end_ms;      /* LEAT_END_OF_TIME in those. */
    bool ended;          /* False in an early firing. */
} leat_pane;

typedef enum leat_trigger_cause {
    LEAT_TRIGGER_ROW = 0,         /* A row has been added. */
    LEAT_TRIGGER_END = 1,         /* Time has reached the window's end, or the input has ended. */
    LEAT_TRIGGER_EVENT_TIMER = 2, /* The watermark has reached `event_timer_ms`. */
    LEAT_TRIGGER_CLOCK_TIMER = 3, /* Processing time has reached `clock_timer_ms`. */
} leat_trigger_cause;

/* Later releases may add fields. */
typedef struct leat_trigger_event {
    leat_trigger_cause cause;
    const leat_pane *pane;
    const leat_row *row; /* NULL unless that is the cause. */
    int64_t new_rows;    /* Since the window last fired or was emptied. */

    /* The trigger may change these, and they are kept with the window. Windows that merge keep the
     * earliest timers, and the note of the one that starts first. */
    int64_t note;           /* 0 at first. */
    int64_t event_timer_ms; /* LEAT_END_OF_TIME is none, as it is again once it has come. */
    int64_t clock_timer_ms;
} leat_trigger_event;

typedef enum leat_firing {
    LEAT_HOLD = 0,
    LEAT_FIRE = 1,
    LEAT_DISCARD = 2, /* Empties the window, and gives no result. */
} leat_firing;

typedef leat_firing leat_trigger(void *context, leat_trigger_event *event, leat_scope *scope);

/* Give one of `size_ms`, `gap_ms`, `rows`, `global` and `assign`. */
typedef struct leat_window_options {
    size_t size;

    int64_t size_ms;       /* Alone, it gives tumbling windows. */
    int64_t slide_ms;      /* Hopping: one starts this often. */
    int64_t step_ms;       /* Cumulating: from each start, they grow by this up to `size_ms`. */
    int64_t offset_ms;     /* Moves their starts, which otherwise count from 1970. */
    const char *time_zone; /* Whose clocks they follow: UTC. */

    int64_t gap_ms; /* Sessions: rows at most this far apart share a window. */

    int64_t rows;       /* By count, in the order of arrival. */
    int64_t slide_rows; /* One ends after every so many rows: `rows`. */

    bool global; /* One window for each key, which ends with the input. */

    leat_row_function *assign; /* Calls leat_assign_window() for each window of the row. */
    bool merges;               /* Those that overlap or touch become one, as sessions do. */

    bool processing_time; /* A row's time is that of its arrival, and nothing is late. */
    /* A window takes rows for this long after its end, and each updates its result. */
    int64_t lateness_ms;

    /* A window also fires before its end: this long, in processing time, after a row that is not in
     * its result yet; or after this many such rows. */
    int64_t early_ms;
    int64_t early_rows;
    leat_trigger *trigger; /* It alone decides when windows fire. */
    /* Each firing empties the window and adds a result. Otherwise it replaces the last result. */
    bool purges;

    void *context; /* For `assign` and `trigger`. */
} leat_window_options;
#define LEAT_WINDOW(...) (&(leat_window_options){.size = sizeof(leat_window_options), __VA_ARGS__})

/* The same rows, in windows: for leat_aggregate(), leat_reduce(), leat_apply() or a window join.
 * Without leat_key_by() first, all rows have one key, and one task does the work. */
LEAT_API leat_stream *leat_window(leat_stream *input, const leat_window_options *options);

/* In an assigner: puts the row in a window. */
LEAT_API void leat_assign_window(leat_scope *scope, int64_t start_ms, int64_t end_ms);

/* `rows` last until it returns. */
typedef void leat_window_function(void *context, const leat_pane *pane, const leat_rows *rows,
                                  leat_scope *scope);

/* Runs `function` when a window fires. It is given the window's rows, in the order of their times,
 * partitions and offsets; or, unless `aggregates` is NULL, one row of those (see leat_aggregate).
 * It emits any number of rows of `columns`. The output has the key and the window before them. */
LEAT_API leat_stream *leat_apply(leat_stream *windows, const char *aggregates, const char *columns,
                                 leat_window_function *function, void *context);

/* leat_apply() to the rows that arrived in each interval of processing time, if any did. `columns`
 * may be NULL if it emits nothing. */
LEAT_API leat_stream *leat_micro_batches(leat_stream *input, int64_t interval_ms,
                                         const char *columns, leat_window_function *function,
                                         void *context);

#ifdef __cplusplus
}
#endif

#endif
