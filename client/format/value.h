/* One field of a row, between the reader that found it and the column that will hold it. */
#pragma once

#include "common/base/bytes.h"

enum value_kind {
    VALUE_MISSING, /* The row has no such field. */
    VALUE_NULL,
    VALUE_BOOLEAN, /* `text` is "true" or "false". */
    VALUE_NUMBER,  /* `text` is a JSON number. */
    VALUE_TEXT,    /* `text` is UTF-8, with escapes undone. */
    VALUE_NESTED,  /* `text` is a JSON object or array. */
};

struct value {
    enum value_kind kind;
    leat_bytes text;
    /* As `text`, but before a table's 1.234,5 or 31/01/2024 was respelt or its NA was taken for
     * null. Null if the field is missing, an empty cell or JSON's null. */
    leat_bytes spelling;
};
