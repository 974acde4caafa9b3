/* What files and sockets share: the dialect, and moving rows from a row_reader into a split. */
#pragma once

#include "client/format/row_reader.h"
#include "client/stream/io/source.h"

/* Much more would push the text out of the processor's cache before it is decoded. */
#define TEXT_CHUNK_BYTES ((size_t)64 << 10)

/* Fills in `reading` for the vertex's source. False after refusing. */
MUST_USE bool text_plan(struct vertex *vertex, const leat_dialect *given,
                        struct read_options *reading);

/* How far a split has been read. */
struct text_place {
    struct row_position position;
    bool was_reported; /* The row that starts there is bad, and has been dealt with. */
};

/* One input while it is open. It must not be moved. */
struct text_input {
    struct source *source;
    struct split *split;
    struct read_options options;
    struct row_reader *reader;
    uint64_t lines_before; /* Added to the number of each line. */
    int64_t last_line;     /* Of the last row, with those added. */
    bool is_resumed;
};

/* What a batch of lines is put together in. Zero is ready. */
struct text_scratch {
    leat_bytes lines[ROWS_MAX];
    uint8_t chunk[TEXT_CHUNK_BYTES];
};

/* Feed its reader from row_reader_wanted_offset(). */
void text_input_open(struct text_input *input, struct source *source, struct split *split,
                     const struct read_options *options, const struct text_place *place);
/* Harmless on zero. */
void text_input_close(struct text_input *input);
/* Emits up to a batch, and moves `place` past it. Gives LEAT_OK if there may be more, LEAT_AGAIN or
 * LEAT_END as row_reader_next() does, and anything else after failing the flow. */
leat_status text_input_pump(struct text_input *input, struct text_scratch *scratch,
                            struct text_place *place);
