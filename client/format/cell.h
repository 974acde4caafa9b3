/* What the text of one cell could be, judged without its neighbours. */
#pragma once

#include "client/format/time_text.h"
#include "common/base/arena.h"

/* Two ways to read something, as bits, so that a set of them can say what a file has shown. */
enum reading {
    READ_POINT = 1, /* 1,234.5 */
    READ_COMMA = 2, /* 1.234,5 */
    READ_DAY_FIRST = DATE_DAY_FIRST,
    READ_MONTH_FIRST = DATE_MONTH_FIRST,
    READ_EITHER = 3,
};

enum cell_kind {
    CELL_TEXT,
    CELL_NULL_WORD, /* NA and its like. */
    CELL_BOOLEAN,
    CELL_NUMBER,
    CELL_NUMBER_OR_CODE, /* 12E5, 555 123 456 or 192.168.100.200: a number only among numbers. */
    CELL_CODE,           /* Digits that a number would not keep: 00123, +4930123, 2^53 and over. */
    CELL_TIME,
    CELL_KINDS,
};

struct cell_guess {
    enum cell_kind kind;
    /* The one reading that a number or time allows; READ_EITHER if both do and they differ; 0 if
     * it makes no difference. */
    unsigned readings;
};

/* `text` is not empty in any of these. */
struct cell_guess cell_guess(leat_bytes text);
bool cell_is_null_word(leat_bytes text);
/* A number in JSON's spelling, with every digit kept; null if it is none by that reading. */
leat_bytes cell_number(leat_bytes text, enum reading mark, struct arena *arena);
