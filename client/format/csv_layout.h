/* Finds a table's delimiter and its header, from the start of the file. */
#pragma once

#include "client/format/csv_cells.h"
#include "client/format/read_options.h"

struct csv_layout {
    struct csv_dialect dialect;
    leat_bytes header; /* In the sample. Null if the file has none. */
    uint64_t header_line;
    size_t width;      /* The cells of most rows. 0 if there are no rows at all. */
    size_t data_start; /* In the sample. */
    uint64_t data_line;
    bool continues; /* It has no header, and goes on under options->earlier_header. */
};

enum sample_extent {
    SAMPLE_SO_FAR, /* More may come, though not soon. */
    SAMPLE_FULL,   /* SAMPLE_BYTES of a longer input. */
    SAMPLE_WHOLE,
};

/* LEAT_AGAIN if the sample so far is too little. LEAT_INVALID, with `*line`, if it is ambiguous. */
MUST_USE leat_status csv_layout_find(leat_bytes sample, enum sample_extent extent,
                                     const struct read_options *options, struct csv_layout *layout,
                                     uint64_t *line, leat_error *err);
