/* How to read an input. Zero finds out all that can be found out. Everything is borrowed, and must
 * outlive the reader. Messages speak of these by the flags that the commands give them. */
#pragma once

#include "client/format/notice.h"
#include "client/format/time_text.h"

#define ROW_BYTES_DEFAULT_MAX ((size_t)1 << 20)
/* A table's layout and the types of its columns are judged by this much of its start. */
#define SAMPLE_BYTES ((size_t)1 << 20)
#define CSV_COLUMNS_MAX 16384

enum row_format {
    FORMAT_LINES,
    FORMAT_JSON, /* A value a line, values one after another, or the items of an array. */
    FORMAT_CSV,
    FORMAT_TSV, /* CSV that is expected to have tabs. */
};

struct word_list {
    const char *const *items;
    size_t count;
};

struct csv_options {
    char delimiter;
    char decimal_mark;
    enum date_order date_order;
    bool no_quotes;
    bool keep_case;
    bool skip_totals;
    bool no_header;
    uint64_t header_line;
    uint64_t data_line;
    const char *columns; /* Names with commas between, in place of the header's. */
    /* What row_reader_header() gave for the file that this one continues. The header is then
     * optional, as a program that goes on writing after a rotation does not repeat it. */
    const char *earlier_header;
    struct word_list nulls; /* In place of NA and its like, and in every column. */
    struct word_list text;  /* Columns that are not typed. "*" is all of them. */
};

struct read_options {
    enum row_format format;
    const char *encoding;
    size_t row_bytes_max;
    bool keep_blank_lines; /* For FORMAT_LINES. */
    struct csv_options csv;
    struct word_list fields; /* Columns or JSON paths whose values each row should give. */
    struct notices notices;
};
