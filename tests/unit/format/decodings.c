#include "tests/unit/format/decodings.h"

#include "client/format/json_picker.h"

bool decodings_agree(struct column_batch *fast, struct column_batch *slow, leat_bytes record)
{
    struct buffer rows[2] = {0};
    size_t fault_offset;
    if (column_batch_add_json(fast, record, NULL) == LEAT_OK)
        columns_write_json(&rows[0], fast->columns, fast->column_count, 0);
    if (json_pick(slow->picker, record, &slow->arena, slow->values, &fault_offset, NULL) ==
            LEAT_OK &&
        column_batch_add_fields(slow, slow->values, NULL) == LEAT_OK)
        columns_write_json(&rows[1], slow->columns, slow->column_count, 0);
    bool agree = bytes_equal(buffer_bytes(&rows[0]), buffer_bytes(&rows[1]));
    column_batch_clear(fast);
    column_batch_clear(slow);
    buffer_free(&rows[0]);
    buffer_free(&rows[1]);
    return agree;
}
