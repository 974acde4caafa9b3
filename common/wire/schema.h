/* The notation that messages are defined in. A definition is read twice: here, to declare a C
 * struct, and in schemas.c, to build the table that the codec walks.
 *
 *     STRUCT(name,
 *         (TYPE, field),
 *         (TYPE, field, OPTION...))
 *
 * declares `struct name` and `name_schema`. TYPE is BOOL, INT8, INT16, INT32, INT64, UUID, STRING,
 * BYTES, RECORDS (the last three are leat_bytes), INT32S, INT64S, STRINGS, ARRAY(struct),
 * ONE(struct) or MAYBE(struct), which is a pointer that may be NULL. An array has `items` and
 * `count`, and is null when `items` is NULL. A null in a field that cannot hold one in the version
 * at hand is sent as empty. The options are:
 *
 *     SINCE(v)  UNTIL(v)   the first and last versions that have the field
 *     NULLABLE(v)          the first version in which it may be null
 *     DEFAULT(n)           a number's value in versions without it; otherwise 0
 *     TAG(n)               a tagged field, sent only when it differs from its default
 *
 * Fields are listed in wire order, with the tagged ones last and in tag order. */
#pragma once

#include "common/base/uuid.h"

enum wire_type {
    WIRE_BOOL,
    WIRE_INT8,
    WIRE_INT16,
    WIRE_INT32,
    WIRE_INT64,
    WIRE_UUID,
    WIRE_STRING,
    WIRE_BYTES,
    WIRE_RECORDS,
    WIRE_INT32S,
    WIRE_INT64S,
    WIRE_STRINGS,
    WIRE_ARRAY,
    WIRE_ONE,
    WIRE_MAYBE,
};

/* Options are stored so that zero means absent. */
struct wire_field {
    const char *name;
    const struct wire_schema *schema; /* For WIRE_ARRAY, WIRE_ONE and WIRE_MAYBE. */
    int64_t default_value;
    uint16_t offset;
    uint8_t type;
    uint8_t since;
    uint8_t until_plus_one;
    uint8_t nullable_plus_one;
    uint8_t tag_plus_one;
};

struct wire_schema {
    const char *name;
    const struct wire_field *fields;
    size_t field_count;
    size_t size;
};

struct wire_int32s {
    int32_t *items;
    size_t count;
};

struct wire_int64s {
    int64_t *items;
    size_t count;
};

struct wire_strings {
    leat_bytes *items;
    size_t count;
};

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): these expand to parts of declarations. */
#define WIRE_C_BOOL bool
#define WIRE_C_INT8 int8_t
#define WIRE_C_INT16 int16_t
#define WIRE_C_INT32 int32_t
#define WIRE_C_INT64 int64_t
#define WIRE_C_UUID struct uuid
#define WIRE_C_STRING leat_bytes
#define WIRE_C_BYTES leat_bytes
#define WIRE_C_RECORDS leat_bytes
#define WIRE_C_INT32S struct wire_int32s
#define WIRE_C_INT64S struct wire_int64s
#define WIRE_C_STRINGS struct wire_strings
#define WIRE_C_ARRAY(of) struct of##_array
#define WIRE_C_ONE(of) struct of
#define WIRE_C_MAYBE(of) struct of *

#define WIRE_T_BOOL .type = WIRE_BOOL
#define WIRE_T_INT8 .type = WIRE_INT8
#define WIRE_T_INT16 .type = WIRE_INT16
#define WIRE_T_INT32 .type = WIRE_INT32
#define WIRE_T_INT64 .type = WIRE_INT64
#define WIRE_T_UUID .type = WIRE_UUID
#define WIRE_T_STRING .type = WIRE_STRING
#define WIRE_T_BYTES .type = WIRE_BYTES
#define WIRE_T_RECORDS .type = WIRE_RECORDS
#define WIRE_T_INT32S .type = WIRE_INT32S
#define WIRE_T_INT64S .type = WIRE_INT64S
#define WIRE_T_STRINGS .type = WIRE_STRINGS
#define WIRE_T_ARRAY(of) .type = WIRE_ARRAY, .schema = &of##_schema
#define WIRE_T_ONE(of) .type = WIRE_ONE, .schema = &of##_schema
#define WIRE_T_MAYBE(of) .type = WIRE_MAYBE, .schema = &of##_schema

#define SINCE(version) .since = (version)
#define UNTIL(version) .until_plus_one = (version) + 1
#define NULLABLE(version) .nullable_plus_one = (version) + 1
#define DEFAULT(value) .default_value = (value)
#define TAG(tag) .tag_plus_one = (tag) + 1

/* Calls f(s, TYPE, field, OPTION..., ) for each of up to 16 parenthesised fields. */
#define WIRE_OPEN(...) __VA_ARGS__
#define WIRE_CALL(f, ...) f(__VA_ARGS__, )
#define WIRE_1(f, s, x) WIRE_CALL(f, s, WIRE_OPEN x)
#define WIRE_2(f, s, x, ...) WIRE_1(f, s, x) WIRE_1(f, s, __VA_ARGS__)
#define WIRE_3(f, s, x, ...) WIRE_1(f, s, x) WIRE_2(f, s, __VA_ARGS__)
#define WIRE_4(f, s, x, ...) WIRE_1(f, s, x) WIRE_3(f, s, __VA_ARGS__)
#define WIRE_5(f, s, x, ...) WIRE_1(f, s, x) WIRE_4(f, s, __VA_ARGS__)
#define WIRE_6(f, s, x, ...) WIRE_1(f, s, x) WIRE_5(f, s, __VA_ARGS__)
#define WIRE_7(f, s, x, ...) WIRE_1(f, s, x) WIRE_6(f, s, __VA_ARGS__)
#define WIRE_8(f, s, x, ...) WIRE_1(f, s, x) WIRE_7(f, s, __VA_ARGS__)
#define WIRE_9(f, s, x, ...) WIRE_1(f, s, x) WIRE_8(f, s, __VA_ARGS__)
#define WIRE_10(f, s, x, ...) WIRE_1(f, s, x) WIRE_9(f, s, __VA_ARGS__)
#define WIRE_11(f, s, x, ...) WIRE_1(f, s, x) WIRE_10(f, s, __VA_ARGS__)
#define WIRE_12(f, s, x, ...) WIRE_1(f, s, x) WIRE_11(f, s, __VA_ARGS__)
#define WIRE_13(f, s, x, ...) WIRE_1(f, s, x) WIRE_12(f, s, __VA_ARGS__)
#define WIRE_14(f, s, x, ...) WIRE_1(f, s, x) WIRE_13(f, s, __VA_ARGS__)
#define WIRE_15(f, s, x, ...) WIRE_1(f, s, x) WIRE_14(f, s, __VA_ARGS__)
#define WIRE_16(f, s, x, ...) WIRE_1(f, s, x) WIRE_15(f, s, __VA_ARGS__)
#define WIRE_PICK(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, chosen, ...) chosen
#define WIRE_EACH(f, s, ...)                                                                  \
    WIRE_PICK(__VA_ARGS__, WIRE_16, WIRE_15, WIRE_14, WIRE_13, WIRE_12, WIRE_11, WIRE_10,     \
              WIRE_9, WIRE_8, WIRE_7, WIRE_6, WIRE_5, WIRE_4, WIRE_3, WIRE_2, WIRE_1, )       \
    (f, s, __VA_ARGS__)

/* Define STRUCT as one of these two, and include the definitions. */
#define WIRE_MEMBER(s, type, field, ...) WIRE_C_##type field;
#define WIRE_DECLARE(s, ...)                                                                  \
    struct s { WIRE_EACH(WIRE_MEMBER, s, __VA_ARGS__) };                                      \
    struct s##_array { struct s *items; size_t count; };                                      \
    extern const struct wire_schema s##_schema;

#define WIRE_ROW(s, type, field, ...)                                                         \
    {.name = #field, .offset = offsetof(struct s, field), WIRE_T_##type, __VA_ARGS__},
#define WIRE_DEFINE(s, ...)                                                                   \
    static const struct wire_field s##_fields[] = {WIRE_EACH(WIRE_ROW, s, __VA_ARGS__)};      \
    const struct wire_schema s##_schema = {#s, s##_fields, COUNT_OF(s##_fields), sizeof(struct s)};
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */
