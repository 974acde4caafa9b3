/* Finds where rows end, without judging what is in them. It remembers how far it has looked, so a
 * row that arrives in many pieces is still looked at once. */
#pragma once

#include "common/base/bytes.h"

enum split_mode {
    SPLIT_AT_LF,       /* At LF or CRLF. */
    SPLIT_AT_LINE_END, /* At a CR on its own too. */
    SPLIT_CSV,         /* At a line end that is outside quotes. */
    SPLIT_JSON,        /* After the JSON value with which the text starts. */
};

/* Set the first two fields, and leave the rest zero. */
struct splitter {
    enum split_mode mode;
    char delimiter;

    size_t scanned;
    bool has_begun;
    bool in_quotes;
    size_t depth;
};

struct piece {
    leat_bytes text; /* Without its line end. */
    size_t size;     /* With it. */
    uint64_t line_ends;
};

/* False if `text` holds no whole row; call again with the same text and more after it. With
 * `ended`, whatever is left is a row. */
MUST_USE bool splitter_next(struct splitter *splitter, leat_bytes text, bool ended,
                            struct piece *piece);
/* For a row that is being thrown away, in any mode but SPLIT_CSV: gives the part already looked
 * at, which the next call's text must leave out. */
struct piece splitter_drop_scanned(struct splitter *splitter, leat_bytes text);

/* LF, CRLF and CR each count as one. */
uint64_t count_line_ends(leat_bytes text);
