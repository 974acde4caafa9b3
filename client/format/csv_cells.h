/* One row of CSV, cut into cells: RFC 4180 with any delimiter, and with the spaces around a cell
 * dropped. Spaces inside quotes are kept. */
#pragma once

#include "client/format/splitter.h"
#include "common/base/arena.h"

struct csv_dialect {
    char delimiter;
    bool no_quotes; /* A quote is a character like any other. */
    /* The file's own line end, where that is CRLF or CR. Inside a cell it is read as LF. */
    leat_bytes line_end;
};

typedef VECTOR(leat_bytes) cell_list;

static inline struct splitter csv_splitter(const struct csv_dialect *dialect)
{
    return (struct splitter){.mode = dialect->no_quotes ? SPLIT_AT_LINE_END : SPLIT_CSV,
                             .delimiter = dialect->delimiter};
}

/* Replaces `cells`, whose text lies in `row` or in `arena`. LEAT_CORRUPT for a misplaced quote. */
MUST_USE leat_status csv_cut(const struct csv_dialect *dialect, leat_bytes row, struct arena *arena,
                             cell_list *cells, leat_error *err);
size_t csv_count_filled(const cell_list *cells);
