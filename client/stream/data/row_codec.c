#include "client/stream/data/row_codec.h"

#include <math.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored state is little-endian");
_Static_assert(sizeof(struct stamp) == STAMP_BYTES, "a stamp is stored as it lies in memory");

#define CELL_OVERHEAD_MAX 17 /* Beyond the bytes of text. */

static ALWAYS_INLINE uint8_t *write_fixed(uint8_t *at, const void *slot, size_t size)
{
    *at = 1;
    memcpy(at + 1, slot, size);
    return at + 1 + size;
}

static ALWAYS_INLINE uint8_t *write_bytes(uint8_t *at, leat_bytes bytes)
{
    size_t code = bytes.size + 1;
    for (; code >= 0x80; code >>= 7)
        *at++ = (uint8_t)(code | 0x80);
    *at++ = (uint8_t)code;
    /* Most are short, and two overlapping words beat a call. */
    if (bytes.size >= 8 && bytes.size <= 16) {
        memcpy(at, bytes.data, 8);
        memcpy(at + bytes.size - 8, bytes.data + bytes.size - 8, 8);
    } else if (bytes.size >= 4 && bytes.size < 8) {
        memcpy(at, bytes.data, 4);
        memcpy(at + bytes.size - 4, bytes.data + bytes.size - 4, 4);
    } else if (bytes.size > 0) {
        memcpy(at, bytes.data, bytes.size);
    }
    return at + bytes.size;
}

static double canonical(double value)
{
    return isnan(value) ? NAN : value == 0 ? 0 : value;
}

static ALWAYS_INLINE uint8_t *write_cell(uint8_t *at, const struct column *column, size_t row,
                                         bool as_key)
{
    leat_type type = column->spec.type;
    if (column->nulls[row]) {
        *at = 0;
        return at + 1;
    }
    if (type_has_bytes(type))
        return write_bytes(at, column->texts[row]);
    if (type == LEAT_BOOLEAN)
        return write_fixed(at, &column->booleans[row], 1);
    if (type == LEAT_DECIMAL)
        return write_fixed(at, &column->decimals[row], 16);
    if (type != LEAT_DOUBLE)
        return write_fixed(at, &column->integers[row], 8);
    double value = as_key ? canonical(column->doubles[row]) : column->doubles[row];
    return write_fixed(at, &value, 8);
}

static ALWAYS_INLINE void put_cell(struct buffer *out, const struct column *column, size_t row,
                                   bool as_key)
{
    size_t text_bytes = type_has_bytes(column->spec.type) ? column->texts[row].size : 0;
    uint8_t *at = buffer_reserve(out, CELL_OVERHEAD_MAX + text_bytes);
    out->size = (size_t)(write_cell(at, column, row, as_key) - out->data);
}

void encode_cell(struct buffer *out, const struct column *column, size_t row)
{
    put_cell(out, column, row, false);
}

static void put_value(struct buffer *out, const leat_value *value, bool as_key)
{
    bool is_null = value->type == LEAT_NULL;
    union {
        leat_wide wide;
        int128 aligned;
    } slot = {value->unscaled};
    struct column column = {{.type = value->type}, &is_null, .slots = &slot};
    put_cell(out, &column, 0, as_key);
}

void encode_value(struct buffer *out, const leat_value *value)
{
    put_value(out, value, false);
}

void encode_key_value(struct buffer *out, const leat_value *value)
{
    put_value(out, value, true);
}

void encode_row(struct buffer *out, const struct rows *rows, size_t row)
{
    for (size_t i = 0; i < rows->column_count; i++)
        put_cell(out, &rows->columns[i], row, false);
}

void encode_key(struct buffer *out, const struct rows *rows, size_t row, struct column_list key)
{
    for (size_t i = 0; i < key.count; i++)
        put_cell(out, &rows->columns[key.items[i]], row, true);
}

void encode_keys(struct buffer *out, const struct rows *rows, struct column_list key, size_t *ends)
{
    size_t count = rows->count;
    size_t room = key.count * count * CELL_OVERHEAD_MAX + 1;
    for (size_t i = 0; i < key.count; i++) {
        const struct column *column = &rows->columns[key.items[i]];
        for (size_t row = 0; type_has_bytes(column->spec.type) && row < count; row++)
            room += column->texts[row].size;
    }
    out->size = 0;
    uint8_t *const start = buffer_reserve(out, room);
    uint8_t *at = start;
    if (key.count == 1) {
        const struct column column = rows->columns[key.items[0]];
        for (size_t row = 0; row < count; row++) {
            at = write_cell(at, &column, row, true);
            ends[row] = (size_t)(at - start);
        }
    } else {
        for (size_t row = 0; row < count; row++) {
            for (size_t i = 0; i < key.count; i++)
                at = write_cell(at, &rows->columns[key.items[i]], row, true);
            ends[row] = (size_t)(at - start);
        }
    }
    out->size = (size_t)(at - start);
}

void encode_stamp(struct buffer *out, const struct stamp *stamp)
{
    buffer_put(out, stamp, sizeof *stamp);
}

leat_value decode_value(struct reader *in, const struct column_spec *spec)
{
    leat_value value = {spec->type, spec->scale, .unscaled = {0, 0}};
    if (type_has_bytes(spec->type)) {
        uint32_t code = reader_uvarint(in, "a value's size");
        value.bytes = code == 0 ? leat_str(NULL) : reader_bytes(in, code - 1, "a value");
        return value.bytes.data == NULL ? leat_null() : value;
    }
    size_t size = type_slot_bytes(spec->type);
    const uint8_t *slot = reader_u8(in, "a value") == 0 ? NULL : reader_take(in, size, "a value");
    if (slot == NULL)
        return leat_null();
    if (spec->type == LEAT_BOOLEAN)
        value.boolean = *slot != 0;
    else if (spec->type == LEAT_DECIMAL)
        memcpy(&value.unscaled, slot, sizeof value.unscaled);
    else
        memcpy(&value.integer, slot, sizeof value.integer);
    return value;
}

void decode_cells(struct reader *in, struct builder *builder, size_t row, size_t first_column,
                  size_t count)
{
    for (size_t i = first_column; i < first_column + count; i++) {
        struct column *column = &builder->rows.columns[i];
        if (type_slot_bytes(column->spec.type) == 8 && in->left > 8 && *in->next != 0) {
            column->nulls[row] = false;
            memcpy(&column->integers[row], in->next + 1, 8);
            (void)reader_take(in, 9, "a value");
        } else {
            leat_value value = decode_value(in, &column->spec);
            builder_set(builder, row, i, &value);
        }
    }
}

struct stamp decode_stamp(struct reader *in)
{
    struct stamp stamp = {0};
    const uint8_t *bytes = reader_take(in, sizeof stamp, "a stamp");
    if (bytes != NULL)
        memcpy(&stamp, bytes, sizeof stamp);
    return stamp;
}
