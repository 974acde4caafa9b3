/* Bytes to messages. Every struct is zeroed before it is filled, and the reader's first failure
 * sticks, so the walk checks for one only where it would otherwise loop or allocate. */
#include "common/base/error.h"
#include "common/wire/field.h"

struct decoder {
    struct reader in;
    struct wire_format format;
    struct arena *arena;
    size_t memory_left;
    bool out_of_memory;
};

static void decode_struct(struct decoder *decoder, const struct wire_schema *schema, void *message);
static void set_defaults(const struct wire_schema *schema, void *message);

static inline void set_default(const struct wire_field *field, void *place)
{
    if (field->type == WIRE_ONE)
        set_defaults(field->schema, place);
    else if (field->default_value == 0)
        return;
    else if (field->type == WIRE_INT32)
        *(int32_t *)place = (int32_t)field->default_value;
    else if (field->type == WIRE_INT64)
        *(int64_t *)place = field->default_value;
    else if (field->type == WIRE_INT16)
        *(int16_t *)place = (int16_t)field->default_value;
    else if (field->type == WIRE_INT8)
        *(int8_t *)place = (int8_t)field->default_value;
    else if (field->type == WIRE_BOOL)
        *(bool *)place = true;
}

static void set_defaults(const struct wire_schema *schema, void *message)
{
    for (size_t i = 0; i < schema->field_count; i++)
        set_default(&schema->fields[i], (uint8_t *)message + schema->fields[i].offset);
}

void wire_init(const struct wire_schema *schema, void *message)
{
    memset(message, 0, schema->size);
    set_defaults(schema, message);
}

static inline uint32_t read_uvarint(struct reader *in, const char *name)
{
    if (in->left > 0 && in->next[0] < 0x80)
        return reader_u8(in, name);
    return reader_uvarint(in, name);
}

/* The length of bytes or an array, or -1 for null or after a failure. Each item takes at least a
 * byte, so none can exceed what is left. */
static inline int64_t read_length(struct decoder *decoder, const struct wire_field *field,
                                  bool is_string, bool nullable)
{
    struct reader *in = &decoder->in;
    int64_t length;
    if (decoder->format.flexible)
        length = (int64_t)read_uvarint(in, field->name) - 1;
    else
        length = is_string ? reader_i16(in, field->name) : reader_i32(in, field->name);

    bool too_long = length > (int64_t)in->left || (is_string && length > WIRE_STRING_MAX_BYTES);
    if (too_long || (length < 0 && !nullable))
        reader_fail(in, field->name);
    return in->failed_field == NULL ? length : -1;
}

static inline leat_bytes read_bytes(struct decoder *decoder, const struct wire_field *field,
                                    bool is_string, bool nullable)
{
    int64_t length = read_length(decoder, field, is_string, nullable);
    return length < 0 ? bytes_of(NULL, 0) : reader_bytes(&decoder->in, (size_t)length, field->name);
}

/* Zeroed. NULL, and a failure, if the message may not have that much more. */
static inline void *allocate(struct decoder *decoder, const struct wire_field *field, size_t count,
                             size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) || size > decoder->memory_left) {
        decoder->out_of_memory = true;
        reader_fail(&decoder->in, field->name);
        return NULL;
    }
    decoder->memory_left -= size;
    return arena_zalloc(decoder->arena, count, item_size);
}

/* A negative byte stands for null. */
static void *read_maybe(struct decoder *decoder, const struct wire_field *field)
{
    if ((int8_t)reader_u8(&decoder->in, field->name) < 0 || decoder->in.failed_field != NULL)
        return NULL;
    void *message = allocate(decoder, field, 1, field->schema->size);
    if (message != NULL)
        decode_struct(decoder, field->schema, message);
    return message;
}

static struct wire_array read_array(struct decoder *decoder, const struct wire_field *field)
{
    int64_t length = read_length(decoder, field, false, field_is_nullable(field, decoder->format));
    if (length < 0)
        return (struct wire_array){0};

    size_t count = (size_t)length, item_size = field_item_size(field);
    void *items = allocate(decoder, field, count, item_size);
    if (items == NULL)
        return (struct wire_array){0};
    for (size_t i = 0; i < count && decoder->in.failed_field == NULL; i++) {
        if (field->type == WIRE_ARRAY)
            decode_struct(decoder, field->schema, (uint8_t *)items + i * item_size);
        else if (field->type == WIRE_STRINGS)
            ((leat_bytes *)items)[i] = read_bytes(decoder, field, true, false);
        else if (field->type == WIRE_INT64S)
            ((int64_t *)items)[i] = reader_i64(&decoder->in, field->name);
        else
            ((int32_t *)items)[i] = reader_i32(&decoder->in, field->name);
    }
    return (struct wire_array){items, count};
}

static ALWAYS_INLINE void decode_field(struct decoder *decoder, const struct wire_field *field,
                                       void *place)
{
    struct reader *in = &decoder->in;
    switch ((enum wire_type)field->type) {
    case WIRE_BOOL:
        *(bool *)place = reader_u8(in, field->name) != 0;
        break;
    case WIRE_INT8:
        *(int8_t *)place = (int8_t)reader_u8(in, field->name);
        break;
    case WIRE_INT16:
        *(int16_t *)place = reader_i16(in, field->name);
        break;
    case WIRE_INT32:
        *(int32_t *)place = reader_i32(in, field->name);
        break;
    case WIRE_INT64:
        *(int64_t *)place = reader_i64(in, field->name);
        break;
    case WIRE_UUID: {
        const uint8_t *id = reader_take(in, sizeof(struct uuid), field->name);
        if (id != NULL)
            memcpy(place, id, sizeof(struct uuid));
        break;
    }
    case WIRE_STRING:
    case WIRE_BYTES:
    case WIRE_RECORDS:
        *(leat_bytes *)place = read_bytes(decoder, field, field->type == WIRE_STRING,
                                          field_is_nullable(field, decoder->format));
        break;
    case WIRE_INT32S:
    case WIRE_INT64S:
    case WIRE_STRINGS:
    case WIRE_ARRAY: {
        struct wire_array array = read_array(decoder, field);
        memcpy(place, &array, sizeof array);
        break;
    }
    case WIRE_ONE:
        decode_struct(decoder, field->schema, place);
        break;
    case WIRE_MAYBE: {
        void *message = read_maybe(decoder, field);
        memcpy(place, (const void *)&message, sizeof message);
        break;
    }
    }
}

/* Reads one tagged field, which may not reach beyond the size that it declares. */
static void decode_tag(struct decoder *decoder, const struct wire_schema *schema, void *message)
{
    uint64_t tag = reader_uvarint(&decoder->in, "tag");
    uint32_t size = reader_uvarint(&decoder->in, "tag size");
    leat_bytes value = reader_bytes(&decoder->in, size, "tagged field");

    for (size_t i = 0; i < schema->field_count && value.data != NULL; i++) {
        const struct wire_field *field = &schema->fields[i];
        if (field->tag_plus_one != tag + 1 || !field_is_in(field, decoder->format))
            continue;
        struct reader rest = decoder->in;
        decoder->in = reader_of(value);
        decode_field(decoder, field, (uint8_t *)message + field->offset);
        if (decoder->in.failed_field == NULL)
            decoder->in = rest;
        return;
    }
}

static void decode_struct(struct decoder *decoder, const struct wire_schema *schema, void *message)
{
    const struct wire_format format = decoder->format;
    const struct wire_field *end = schema->fields + schema->field_count;
    for (const struct wire_field *field = schema->fields; field < end; field++) {
        void *place = (uint8_t *)message + field->offset;
        if (field_is_in(field, format) && !field_is_tagged(field))
            decode_field(decoder, field, place);
        else
            set_default(field, place);
    }
    if (!format.flexible)
        return;
    uint32_t tags = read_uvarint(&decoder->in, "tag count");
    for (; tags > 0 && decoder->in.failed_field == NULL; tags--)
        decode_tag(decoder, schema, message);
}

leat_status wire_decode(const struct wire_schema *schema, struct wire_format format,
                        struct reader *in, struct arena *arena, size_t max_memory_bytes,
                        void *message, leat_error *err)
{
    struct decoder decoder = {*in, format, arena, max_memory_bytes, false};
    memset(message, 0, schema->size);
    decode_struct(&decoder, schema, message);
    *in = decoder.in;

    if (decoder.out_of_memory)
        return error_set(err, LEAT_CORRUPT,
                         "%s v%d: field %s needs more than the %zu bytes allowed", schema->name,
                         format.version, in->failed_field, max_memory_bytes);
    if (in->failed_field != NULL)
        return error_set(err, LEAT_CORRUPT, "%s v%d: field %s is malformed or cut off",
                         schema->name, format.version, in->failed_field);
    return LEAT_OK;
}
