/* Where rows go. Include <leat/stream.h>. Each call returns a stream that has no rows, for
 * leat_name(). */
#ifndef LEAT_STREAM_SINK_H
#define LEAT_STREAM_SINK_H

#include <leat/stream/source.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a row does to a result that is updated. */
typedef enum leat_row_change {
    LEAT_INSERT = 0,        /* +I */
    LEAT_UPDATE_BEFORE = 1, /* -U: the next row replaces this one. */
    LEAT_UPDATE_AFTER = 2,  /* +U */
    LEAT_DELETE = 3,        /* -D */
} leat_row_change;

typedef struct leat_sink {
    size_t size;
    leat_format format; /* Raw is one column's text, with numbers in decimal. */
    const char *value;  /* The columns to write: all. */
    /* The columns of a record's key: one as raw text, more as JSON. By default they are those that
     * identify a row of a result that is updated, or else the stream's key. "" is none. */
    const char *key;
    /* Writes every change with its kind, "+I", "-U", "+U" or "-D": in a topic as the header
     * leat.change, and elsewhere as a first column, "change". Without this, a result that is
     * updated goes to a topic as upserts by its key, in which a null value deletes. */
    bool changelog;
    /* Outside topics, CSV puts ' before text that a spreadsheet would run. This turns that off. */
    bool exact_csv;
} leat_sink;
#define LEAT_SINK(...) (&(leat_sink){.size = sizeof(leat_sink), __VA_ARGS__})

/* The topic is on the job's cluster. A record's timestamp is the row's event time. */
LEAT_API leat_stream *leat_to_topic(leat_stream *input, const char *topic,
                                    const leat_sink *options);

/* A line for each row, on standard output: at least once. A result that is updated is written as a
 * changelog. Control characters cannot reach a terminal. */
LEAT_API leat_stream *leat_print(leat_stream *input, const leat_sink *options);

typedef void leat_change_function(void *context, leat_row_change change, const leat_row *row,
                                  leat_scope *scope);
/* At least once: after a crash, the rows since the last commit come again. It is called once for a
 * row of any weight. */
LEAT_API leat_stream *leat_for_each(leat_stream *input, leat_change_function *function,
                                    void *context);

#ifdef __cplusplus
}
#endif

#endif
