/* Reads lines, JSON or CSV from bytes that the caller feeds it. It does no I/O.
 *   R1  The rows depend on the bytes alone, not on the pieces in which they come. Only
 *       row_reader_pause() changes that, by cutting short the sample that the format is judged by.
 *   R2  It holds the sample, one row and the last piece fed, and no more.
 *   R3  A row is given whole or not at all, and a bad row does not stop the next being read.
 *   R4  A new reader that is told a row's `end` goes on with the next row. */
#pragma once

#include "client/format/read_options.h"
#include "client/format/value.h"

struct row_reader;

struct row_position {
    uint64_t offset; /* In the input's own bytes. */
    uint64_t line;   /* The line on which that offset lies, from 1. */
};

/* Its memory lasts until the next call on the reader. */
struct row {
    leat_bytes record;          /* A line as it is, or JSON on one line. */
    const struct value *fields; /* One for each of options->fields. */
    leat_bytes text;            /* As it was written, if it is not too long. */
    uint64_t line;
    struct row_position end;
    bool is_unfinished; /* It is bad, and its end has yet to arrive: `end` is where it starts. */
};

/* By the file's extension, in any case, and past a rotation's number as in "events.csv.1". */
enum row_format row_format_of(const char *path);

/* `options` must outlive the reader. LEAT_INVALID for an unknown encoding. */
MUST_USE leat_status row_reader_open(const struct read_options *options, struct row_reader **reader,
                                     leat_error *err);
void row_reader_close(struct row_reader *reader);

/* Before any input: passes over all that precedes `position`. The reader still needs the start of
 * the input to judge its format, so feed it from row_reader_wanted_offset() each time. */
void row_reader_resume(struct row_reader *reader, struct row_position position);
uint64_t row_reader_wanted_offset(const struct row_reader *reader);

/* After LEAT_AGAIN, call one of these three: here is more, none is coming soon, or none ever. */
void row_reader_feed(struct row_reader *reader, leat_bytes bytes);
void row_reader_pause(struct row_reader *reader);
void row_reader_finish(struct row_reader *reader);

/* Gives LEAT_OK with a row, or:
 *   LEAT_AGAIN    it needs input
 *   LEAT_END      there are no more rows
 *   LEAT_CORRUPT  a bad row, of which `line` and `end` are set; the next call goes on after it
 *   LEAT_INVALID  the input is ambiguous or malformed at `line`, and cannot be read further */
MUST_USE leat_status row_reader_next(struct row_reader *reader, struct row *row, leat_error *err);

/* For a caller that checks JSON itself: takes the next rows that are whole lines and need nothing
 * done to them, as row_reader_next() would give their `record` if they are valid. Returns how many;
 * with none, call that. They are the lines just before `*end`, and last until the next call. */
size_t row_reader_take_lines(struct row_reader *reader, leat_bytes *lines, size_t capacity,
                             struct row_position *end);

/* The names of a table's columns, for csv_options.earlier_header; NULL until they are known. */
const char *row_reader_header(const struct row_reader *reader);
