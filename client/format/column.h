/* One typed column, and its values as text. */
#pragma once

#include <leat/stream/row.h>

#include "client/format/number.h"
#include "common/base/arena.h"
#include "common/base/buffer.h"

#define COLUMN_BATCH_ROWS 1024

struct column_spec {
    const char *name;
    leat_type type;
    int scale; /* For LEAT_DECIMAL: the digits after the point, of 38 in all. */
};

struct column {
    struct column_spec spec;
    bool *nulls;
    union {
        void *slots;
        bool *booleans;
        int64_t *integers;
        int128 *decimals; /* Times 10^scale. */
        double *doubles;
        int64_t *times_ms;
        leat_bytes *texts; /* For LEAT_BINARY and LEAT_JSON too. */
    };
};

static inline bool type_has_bytes(leat_type type)
{
    return type >= LEAT_TEXT;
}

static inline size_t type_slot_bytes(leat_type type)
{
    return type == LEAT_BOOLEAN                           ? sizeof(bool)
           : type == LEAT_DECIMAL || type_has_bytes(type) ? 16
                                                          : 8;
}

/* As a pipeline's text spells it: "integer", "decimal(2)". */
struct type_name {
    char text[24];
};
struct type_name type_name_of(leat_type type, int scale);
/* For "%s". The text lives until the end of the statement. */
#define TYPE_NAME(spec) (type_name_of((spec)->type, (spec)->scale).text)

static inline void column_set_null(struct column *column, size_t row)
{
    size_t slot_bytes = type_slot_bytes(column->spec.type);
    column->nulls[row] = true;
    memset((uint8_t *)column->slots + row * slot_bytes, 0, slot_bytes);
}

/* Appends one value as JSON. */
void column_write_json(struct buffer *out, const struct column *column, size_t row);
/* The same without quotes or escapes, and with binary as it is. A null appends nothing. */
void column_write_text(struct buffer *out, const struct column *column, size_t row);
/* Appends one row as an object, in which each column's name, dots and all, is one name. */
void columns_write_json(struct buffer *out, const struct column *columns, size_t count, size_t row);
