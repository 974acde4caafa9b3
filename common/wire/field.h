/* What the encoder and the decoder both need to know of one field of a message. */
#pragma once

#include "common/wire/codec.h"

enum {
    WIRE_STRING_MAX_BYTES = INT16_MAX
};

/* The layout that all array types share. It is copied in and out, never aliased. */
struct wire_array {
    void *items;
    size_t count;
};

static inline bool field_is_in(const struct wire_field *field, struct wire_format format)
{
    return format.version >= field->since &&
           (field->until_plus_one == 0 || format.version < field->until_plus_one);
}

static inline bool field_is_tagged(const struct wire_field *field)
{
    return field->tag_plus_one != 0;
}

static inline bool field_is_nullable(const struct wire_field *field, struct wire_format format)
{
    return field->nullable_plus_one != 0 && format.version >= field->nullable_plus_one - 1;
}

static inline size_t field_item_size(const struct wire_field *field)
{
    if (field->type == WIRE_ARRAY)
        return field->schema->size;
    if (field->type == WIRE_INT64S)
        return sizeof(int64_t);
    return field->type == WIRE_STRINGS ? sizeof(leat_bytes) : sizeof(int32_t);
}

static inline struct wire_array field_array(const void *place)
{
    struct wire_array array;
    memcpy(&array, place, sizeof array);
    return array;
}

/* What a WIRE_MAYBE field points to. */
static inline void *field_pointer(const void *place)
{
    void *pointer;
    memcpy((void *)&pointer, place, sizeof pointer);
    return pointer;
}
