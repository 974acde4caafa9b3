/* Sources and sinks other than topics. Include <leat/stream.h>.
 * Every source takes a leat_source for its columns and its event time. A split is a part of an
 * input that is read in order, and has a watermark and a position of its own. */
#ifndef LEAT_STREAM_CONNECT_H
#define LEAT_STREAM_CONNECT_H

#include <leat/stream/sink.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Files and sockets ------------------------------------------------------------------------
 */

/* How text is written. Zero finds out what can be found out, and fails on what is ambiguous. */
typedef struct leat_dialect {
    size_t size;
    const char *encoding;  /* A name that iconv knows, or "binary" for raw lines as they are. */
    int64_t max_row_bytes; /* 1 MiB. A longer row is bad. */
    bool keep_blank_lines; /* Of the raw format. */

    /* These are for CSV. Lines count from 1, and lists have commas between their items. */
    char decimal_mark;
    bool no_quotes;   /* A quote is a character like any other. */
    bool no_header;   /* The columns are column_1, column_2..., unless `names` is given. */
    bool skip_totals; /* Leaves out rows that start with Total. */
    int64_t header_line;
    int64_t data_line;
    const char *names;        /* For the columns, in place of the header's. */
    const char *nulls;        /* Cells that mean null, in place of NA and its like. */
    const char *text_columns; /* Are not read as numbers or times, as if they were declared text. */
} leat_dialect;
#define LEAT_DIALECT(...) (&(leat_dialect){.size = sizeof(leat_dialect), __VA_ARGS__})

#define LEAT_FILES_MAX 100000 /* Under one path, at one time. */

typedef enum leat_follow {
    LEAT_FOLLOW_NOTHING = 0, /* The input ends with the files that are there at the start. */
    LEAT_FOLLOW_FILES = 1,   /* New files are read too. Each is whole when it gets its name. */
    LEAT_FOLLOW_LINES = 2,   /* New files, and rows added to any file once they are whole. */
} leat_follow;

typedef struct leat_files {
    size_t size;
    leat_follow follow;
    int64_t scan_ms; /* 250 ms: how often files that are followed are looked at. */
    /* Running fails if a file is cut short or replaced, is renamed, or vanishes before it has been
     * read. With this it is read from its start, or forgotten, with a warning. */
    bool accept_changes;
    const leat_dialect *dialect;
} leat_files;
#define LEAT_FILES(...) (&(leat_files){.size = sizeof(leat_files), __VA_ARGS__})

/* `path` is a file, a folder with all that is under it, or a pattern with * ? and []. Hidden and
 * temporary files are passed over unless they are named in full. Each file is a split. */
LEAT_API leat_stream *leat_from_files(leat_pipeline *pipeline, const char *path,
                                      const leat_source *options, const leat_files *files);

typedef struct leat_socket {
    size_t size;
    /* Connects again, for ever, when the peer cannot be reached or hangs up. Otherwise the first is
     * an error and the second ends the input. */
    bool reconnect;
    int64_t connect_timeout_ms; /* 5 s */
    const leat_dialect *dialect;
} leat_socket;
#define LEAT_SOCKET(...) (&(leat_socket){.size = sizeof(leat_socket), __VA_ARGS__})

/* Connects to "HOST:PORT" by TCP, and reads it as a file. It cannot be read again: a crash loses
 * the rows since the last commit, and any restart loses what was on its way. */
LEAT_API leat_stream *leat_from_socket(leat_pipeline *pipeline, const char *address,
                                       const leat_source *options, const leat_socket *socket);

/* ---- Rows from callbacks, which emit a value for each column that is not "from $..." --------- */

#define LEAT_SPLITS_MAX 65536

typedef struct leat_generator {
    size_t size;
    /* Emits any rows for 0, 1, 2... After a crash it is called again for those not committed. */
    void (*generate)(void *context, int64_t number, leat_scope *scope);
    void *context;
    int64_t count;     /* Of numbers. 0 has no end. */
    double per_second; /* Numbers, over all tasks. 0 is as fast as they are taken. */
    int32_t splits;    /* 1. Numbers are dealt to them in turn. Fixed for a job's life. */
} leat_generator;
#define LEAT_GENERATOR(...) (&(leat_generator){.size = sizeof(leat_generator), __VA_ARGS__})

/* `name` stands for the input in $input, in reports and in the test driver. */
LEAT_API leat_stream *leat_from_generator(leat_pipeline *pipeline, const char *name,
                                          const leat_source *options,
                                          const leat_generator *generator);

#define LEAT_POSITION_MAX_BYTES 65536

typedef struct leat_reader {
    size_t size;
    /* Emits some of the rows that follow `position`, and calls leat_set_position(). It should not
     * wait. `position` is null at first, and after a restart is the one that was committed. Gives
     * LEAT_OK, LEAT_AGAIN if there is no more for now, or LEAT_END if there never will be. Any
     * other status fails the run, as do leat_fail() and a row that does not fit the columns. */
    leat_status (*read)(void *context, int32_t split, leat_bytes position, leat_scope *scope);
    /* May be NULL. This task has read the split, and now will not. */
    void (*close)(void *context, int32_t split);
    void *context;
    int32_t splits; /* 1. They count from 0. A job may be restarted with more, but not fewer. */
    bool bounded;   /* Every split ends. */
} leat_reader;
#define LEAT_READER(...) (&(leat_reader){.size = sizeof(leat_reader), __VA_ARGS__})

LEAT_API leat_stream *leat_from_reader(leat_pipeline *pipeline, const char *name,
                                       const leat_source *options, const leat_reader *reader);
/* In `read`: the place after the rows that it emits. It is copied, and committed with them. */
LEAT_API void leat_set_position(leat_scope *scope, leat_bytes position);

/* ---- Sinks that act once an epoch is committed. Each returns a stream for leat_name(). --------
 */

typedef struct leat_rolling {
    size_t size;
    const char *prefix; /* Of the files' names: "part". */
    /* A file appears when any of these is reached, at a clean stop, and at the end of input. */
    int64_t bytes;   /* 128 MiB. The row that passes it is the last. */
    int64_t age_ms;  /* 60 s since its first row, or LEAT_FOREVER. */
    int64_t idle_ms; /* Since its last row. By default there is no such limit. */
} leat_rolling;
#define LEAT_ROLLING(...) (&(leat_rolling){.size = sizeof(leat_rolling), __VA_ARGS__})

/* A line for each row, exactly once, in files that are whole and synced when they appear. `folder`
 * is made if it is missing, and must be the same folder for every process of a job. A result that
 * is updated is written as a changelog. */
LEAT_API leat_stream *leat_to_files(leat_stream *input, const char *folder,
                                    const leat_sink *options, const leat_rolling *rolling);

/* What one task gave a sink in one epoch. Later releases may add fields. */
typedef struct leat_epoch {
    const char *writer; /* At most 32 letters, digits and "-". No other task or run has it. */
    int64_t number;     /* Rises for each writer, with gaps. */
    const leat_rows *rows;
    const leat_row_change *changes; /* One for each row. */
} leat_epoch;

typedef void leat_epoch_function(void *context, const leat_epoch *epoch, leat_scope *scope);
/* Calls `store` with each epoch that has rows, once it is committed. For exactly once, store the
 * rows and the writer's last number durably in one atomic step, and pass over an epoch whose number
 * is not greater: after a crash epochs come again, perhaps to two processes at once. leat_fail()
 * fails the run, and a job then gives the epoch again. */
LEAT_API leat_stream *leat_to_store(leat_stream *input, leat_epoch_function *store, void *context);

#ifdef __cplusplus
}
#endif

#endif
