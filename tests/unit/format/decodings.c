#include "tests/unit/format/decodings.h"

#include "client/format/json_picker.h"

#include <stdio.h>
#include <stdlib.h>

/* `row` is the one that `fast` has made of the record, or -1. */
static void compare(const struct column_batch *fast, ptrdiff_t row, struct column_batch *slow,
                    leat_bytes record)
{
    struct buffer rows[2] = {0};
    size_t fault_offset;
    if (row >= 0)
        columns_write_json(&rows[0], fast->columns, fast->column_count, (size_t)row);
    if (json_pick(slow->picker, record, &slow->arena, slow->values, &fault_offset, NULL) ==
            LEAT_OK &&
        column_batch_add_fields(slow, slow->values, NULL) == LEAT_OK)
        columns_write_json(&rows[1], slow->columns, slow->column_count, 0);
    if (!bytes_equal(buffer_bytes(&rows[0]), buffer_bytes(&rows[1]))) {
        (void)fprintf(stderr, "%.*s gave %.*s, not %.*s\n", BYTES_ARG(record),
                      BYTES_ARG(buffer_bytes(&rows[0])), BYTES_ARG(buffer_bytes(&rows[1])));
        abort();
    }
    column_batch_clear(slow);
    buffer_free(&rows[0]);
    buffer_free(&rows[1]);
}

size_t decodings_compare(struct column_batch *fast, struct column_batch *slow,
                         const leat_bytes *records, size_t count)
{
    size_t fitted = 0;
    for (size_t i = 0; i < count;) {
        if (column_batch_is_full(fast))
            column_batch_clear(fast);
        size_t row = fast->row_count;
        fitted += column_batch_add_usual(fast, records + i, count - i);
        if (fast->row_count == row && column_batch_add_json(fast, records[i], NULL) != LEAT_OK)
            compare(fast, -1, slow, records[i++]);
        for (; row < fast->row_count; row++)
            compare(fast, (ptrdiff_t)row, slow, records[i++]);
    }
    column_batch_clear(fast);
    return fitted;
}
