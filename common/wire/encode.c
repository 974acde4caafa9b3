/* Messages to bytes. Encoding cannot fail: what a version cannot carry is left out. */
#include "common/wire/field.h"

struct encoder {
    struct buffer *out;
    struct wire_format format;
    const struct wire_splicer *splicer;
    size_t spliced_bytes;
};

static void encode_struct(struct encoder *encoder, const struct wire_schema *schema,
                          const void *message);

static inline void write_uvarint(struct buffer *out, uint64_t value)
{
    if (value < 0x80)
        buffer_u8(out, (uint8_t)value);
    else
        buffer_uvarint(out, value);
}

/* `length` is -1 for null. */
static inline void write_length(struct encoder *encoder, int64_t length, bool is_string)
{
    ASSERT(length < INT32_MAX);
    if (encoder->format.flexible)
        write_uvarint(encoder->out, (uint64_t)(length + 1));
    else if (is_string)
        buffer_i16(encoder->out, (int16_t)length);
    else
        buffer_i32(encoder->out, (int32_t)length);
}

static void write_bytes(struct encoder *encoder, leat_bytes bytes, enum wire_type type,
                        bool nullable)
{
    if (bytes.data == NULL) {
        write_length(encoder, nullable ? -1 : 0, type == WIRE_STRING);
        return;
    }
    if (type == WIRE_STRING)
        bytes.size = MIN(bytes.size, WIRE_STRING_MAX_BYTES);
    write_length(encoder, (int64_t)bytes.size, type == WIRE_STRING);

    const struct wire_splicer *splicer = encoder->splicer;
    if (type == WIRE_RECORDS && splicer != NULL && bytes.size >= MAX(splicer->min_bytes, 1)) {
        splicer->splice(splicer->context, encoder->out->size, bytes);
        encoder->spliced_bytes += bytes.size;
    } else {
        buffer_put(encoder->out, bytes.data, bytes.size);
    }
}

static void write_array(struct encoder *encoder, const struct wire_field *field,
                        struct wire_array array)
{
    if (array.items == NULL) {
        write_length(encoder, field_is_nullable(field, encoder->format) ? -1 : 0, false);
        return;
    }
    write_length(encoder, (int64_t)array.count, false);
    for (size_t i = 0; i < array.count; i++) {
        if (field->type == WIRE_ARRAY)
            encode_struct(encoder, field->schema, (uint8_t *)array.items + i * field->schema->size);
        else if (field->type == WIRE_STRINGS)
            write_bytes(encoder, ((leat_bytes *)array.items)[i], WIRE_STRING, false);
        else if (field->type == WIRE_INT64S)
            buffer_i64(encoder->out, ((int64_t *)array.items)[i]);
        else
            buffer_i32(encoder->out, ((int32_t *)array.items)[i]);
    }
}

static ALWAYS_INLINE void encode_field(struct encoder *encoder, const struct wire_field *field,
                                       const void *place)
{
    switch ((enum wire_type)field->type) {
    case WIRE_BOOL:
    case WIRE_INT8:
        buffer_u8(encoder->out, *(const uint8_t *)place);
        break;
    case WIRE_INT16:
        buffer_i16(encoder->out, *(const int16_t *)place);
        break;
    case WIRE_INT32:
        buffer_i32(encoder->out, *(const int32_t *)place);
        break;
    case WIRE_INT64:
        buffer_i64(encoder->out, *(const int64_t *)place);
        break;
    case WIRE_UUID:
        buffer_put(encoder->out, place, sizeof(struct uuid));
        break;
    case WIRE_STRING:
    case WIRE_BYTES:
    case WIRE_RECORDS:
        write_bytes(encoder, *(const leat_bytes *)place, field->type,
                    field_is_nullable(field, encoder->format));
        break;
    case WIRE_INT32S:
    case WIRE_INT64S:
    case WIRE_STRINGS:
    case WIRE_ARRAY:
        write_array(encoder, field, field_array(place));
        break;
    case WIRE_ONE:
        encode_struct(encoder, field->schema, place);
        break;
    case WIRE_MAYBE:
        buffer_u8(encoder->out, field_pointer(place) == NULL ? UINT8_MAX : 1);
        if (field_pointer(place) != NULL)
            encode_struct(encoder, field->schema, field_pointer(place));
        break;
    }
}

/* Whether a reader that does not get the field would assume this value. */
static bool is_default(const struct wire_field *field, struct wire_format format,
                       const void *message)
{
    const void *place = (const uint8_t *)message + field->offset;
    bool nullable = field_is_nullable(field, format);
    switch ((enum wire_type)field->type) {
    case WIRE_BOOL:
    case WIRE_INT8:
        return *(const int8_t *)place == field->default_value;
    case WIRE_INT16:
        return *(const int16_t *)place == field->default_value;
    case WIRE_INT32:
        return *(const int32_t *)place == field->default_value;
    case WIRE_INT64:
        return *(const int64_t *)place == field->default_value;
    case WIRE_UUID:
        return uuid_is_zero(*(const struct uuid *)place);
    case WIRE_STRING:
    case WIRE_BYTES:
    case WIRE_RECORDS: {
        const leat_bytes *bytes = place;
        return bytes->data == NULL || (bytes->size == 0 && !nullable);
    }
    case WIRE_INT32S:
    case WIRE_INT64S:
    case WIRE_STRINGS:
    case WIRE_ARRAY:
        return field_array(place).items == NULL || (field_array(place).count == 0 && !nullable);
    case WIRE_MAYBE:
        return field_pointer(place) == NULL;
    case WIRE_ONE:
        for (size_t i = 0; i < field->schema->field_count; i++) {
            const struct wire_field *inner = &field->schema->fields[i];
            if (field_is_in(inner, format) && !is_default(inner, format, place))
                return false;
        }
        break;
    }
    return true;
}

/* The value's size comes before it, so it is encoded aside. Tags are rare enough for that. */
static void encode_tag(struct encoder *encoder, const struct wire_field *field, const void *message)
{
    struct buffer value = {0};
    struct encoder aside = {.out = &value, .format = encoder->format};
    encode_field(&aside, field, (const uint8_t *)message + field->offset);

    write_uvarint(encoder->out, field->tag_plus_one - 1U);
    write_uvarint(encoder->out, value.size);
    buffer_put(encoder->out, value.data, value.size);
    buffer_free(&value);
}

static void encode_struct(struct encoder *encoder, const struct wire_schema *schema,
                          const void *message)
{
    const struct wire_format format = encoder->format;
    const struct wire_field *field = schema->fields, *end = field + schema->field_count;
    for (; field < end && !field_is_tagged(field); field++) {
        if (field_is_in(field, format))
            encode_field(encoder, field, (const uint8_t *)message + field->offset);
    }
    if (!format.flexible)
        return;

    /* A struct has too few fields for the count to need a second byte. */
    size_t count_position = encoder->out->size;
    buffer_u8(encoder->out, 0);
    for (; field < end; field++) {
        if (field_is_in(field, format) && !is_default(field, format, message)) {
            encode_tag(encoder, field, message);
            encoder->out->data[count_position]++;
        }
    }
}

size_t wire_encode(const struct wire_schema *schema, struct wire_format format, const void *message,
                   struct buffer *out, const struct wire_splicer *splicer)
{
    size_t start = out->size;
    struct encoder encoder = {out, format, splicer, 0};
    encode_struct(&encoder, schema, message);
    return out->size - start + encoder.spliced_bytes;
}
