#include "client/stream/join/row_buffer.h"

void row_buffer_free(struct row_buffer *buffer)
{
    sorted_free(&buffer->map);
    buffer_free(&buffer->name);
    buffer_free(&buffer->value);
}

bool row_buffer_add(struct row_buffer *buffer, const struct stamp *place,
                    const struct held_row *row)
{
    struct buffer *name = &buffer->name;
    name->size = 0;
    stamp_write_order(name, place);
    buffer_u64(name, UINT64_MAX);
    struct sorted_item before;
    bool is_first = !sorted_before(&buffer->map, buffer_bytes(name), &before);
    uint64_t serial = 0;
    if (!is_first && memcmp(before.name.data, name->data, STAMP_ORDER_BYTES) == 0)
        serial = load_u64((const uint8_t *)before.name.data + STAMP_ORDER_BYTES) + 1;
    store_u64(name->data + STAMP_ORDER_BYTES, serial);

    buffer->value.size = 0;
    buffer_u8(&buffer->value, row->flagged);
    encode_stamp(&buffer->value, &row->stamp);
    buffer_put(&buffer->value, row->cells.data, row->cells.size);
    sorted_put(&buffer->map, buffer_bytes(name), buffer_bytes(&buffer->value));
    return is_first;
}

/* Before every name of that time, and after all earlier ones. */
static leat_bytes name_at(struct row_buffer *buffer, int64_t time_ms)
{
    buffer->name.size = 0;
    stamp_write_order(&buffer->name, &(struct stamp){.time_ms = time_ms});
    return bytes_of(buffer->name.data, sizeof time_ms);
}

void row_buffer_remove_before(struct row_buffer *buffer, int64_t time_ms)
{
    sorted_remove_before(&buffer->map, name_at(buffer, time_ms));
}

static bool read_cursor(const struct row_buffer *buffer, struct held_row *row)
{
    struct reader in = reader_of(buffer->cursor.value);
    row->flagged = reader_u8(&in, "flag") != 0;
    row->stamp = decode_stamp(&in);
    row->cells = bytes_of(in.next, in.left);
    return true;
}

bool row_buffer_from(struct row_buffer *buffer, int64_t time_ms, struct held_row *row)
{
    return sorted_at_or_after(&buffer->map, name_at(buffer, time_ms), &buffer->cursor) &&
           read_cursor(buffer, row);
}

bool row_buffer_last(struct row_buffer *buffer, struct held_row *row)
{
    return sorted_last(&buffer->map, &buffer->cursor) && read_cursor(buffer, row);
}

bool row_buffer_next(struct row_buffer *buffer, struct held_row *row)
{
    return sorted_next(&buffer->map, &buffer->cursor) && read_cursor(buffer, row);
}

void row_buffer_flag(struct row_buffer *buffer)
{
    buffer->name.size = buffer->value.size = 0;
    buffer_put(&buffer->name, buffer->cursor.name.data, buffer->cursor.name.size);
    buffer_put(&buffer->value, buffer->cursor.value.data, buffer->cursor.value.size);
    buffer->value.data[0] = 1;
    sorted_put(&buffer->map, buffer_bytes(&buffer->name), buffer_bytes(&buffer->value));
    sorted_at_or_after(&buffer->map, buffer_bytes(&buffer->name), &buffer->cursor);
}

int64_t row_buffer_first_ms(struct row_buffer *buffer)
{
    struct held_row row;
    return row_buffer_from(buffer, NO_TIME, &row) ? row.stamp.time_ms : END_OF_TIME;
}

size_t held_row_decode(const struct held_row *row, struct builder *builder)
{
    struct reader in = reader_of(row->cells);
    size_t index = builder_add(builder, &row->stamp);
    decode_cells(&in, builder, index, 0, builder->rows.column_count);
    return index;
}
