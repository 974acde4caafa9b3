#include "client/stream/keyed/map_key.h"

#include "client/stream/state/sorted.h"

#include <math.h>

#define SIGN ((uint64_t)1 << 63)
#define THE_NAN UINT64_C(0x7ff8000000000000)

static uint64_t order_of(double real)
{
    uint64_t bits = isnan(real) ? THE_NAN : 0;
    if (!isnan(real) && real != 0)
        memcpy(&bits, &real, sizeof bits);
    return bits & SIGN ? ~bits : bits | SIGN;
}

static double double_of(uint64_t order)
{
    uint64_t bits = order & SIGN ? order & ~SIGN : ~order;
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

void map_key_write(struct buffer *out, const leat_value *value)
{
    if (type_has_bytes(value->type)) {
        buffer_reserve(out, 1); /* So that an empty key is not null. */
        buffer_put(out, value->bytes.data, value->bytes.size);
    } else if (value->type == LEAT_BOOLEAN) {
        buffer_u8(out, value->boolean);
    } else if (value->type == LEAT_DOUBLE) {
        buffer_u64(out, order_of(value->real));
    } else if (value->type == LEAT_DECIMAL) {
        sorted_write_i64(out, value->unscaled.high);
        buffer_u64(out, value->unscaled.low);
    } else {
        sorted_write_i64(out, value->integer);
    }
}

leat_value map_key_read(leat_bytes bytes, const struct column_spec *spec)
{
    leat_value value = leat_value_of(spec->type);
    if (type_has_bytes(spec->type)) {
        value.bytes = bytes;
    } else if (spec->type == LEAT_BOOLEAN) {
        value.boolean = bytes.data[0] != 0;
    } else if (spec->type == LEAT_DOUBLE) {
        value.real = double_of(load_u64(bytes.data));
    } else if (spec->type == LEAT_DECIMAL) {
        value.scale = spec->scale;
        value.unscaled = (leat_wide){load_u64(bytes.data + 8), sorted_read_i64(bytes.data)};
    } else {
        value.integer = sorted_read_i64(bytes.data);
    }
    return value;
}
