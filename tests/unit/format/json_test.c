/* Our scanner, picker and writer, with Jansson as the oracle. */
#include "tests/unit/format/transcript.h"

#include "client/format/json_picker.h"
#include "client/format/json_scan.h"
#include "client/format/json_write.h"
#include "client/format/utf8.h"

#include <jansson.h>
#include <stdlib.h>

static json_t *oracle_read(leat_bytes text, json_error_t *error)
{
    return json_loadb((const char *)text.data, text.size,
                      JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, error);
}

static void make_value(struct rng *rng, struct buffer *out, int depth)
{
    static const char *const scalars[] = {"null",
                                          "true",
                                          "false",
                                          "0",
                                          "-12",
                                          "1.10",
                                          "2E-3",
                                          "\"\"",
                                          "\"plain text, longer than a vector\"",
                                          "\"é😀\"",
                                          "\"\\n\\\"\\\\\\/\"",
                                          "\"\\u00e9\\ud83d\\ude00\\u0000\""};
    static const char *const names[] = {"\"a\"", "\"b\"", "\"c\"", "\"\\u0061\""};
    static const char *const spaces[] = {"", "", "", " ", "\n\t"};
    uint64_t kind = depth == 0 ? 0 : depth < 4 ? rng_below(rng, 4) : 2; /* Object, array, other. */
    buffer_text(out, PICK(rng, spaces));
    if (kind >= 2) {
        buffer_text(out, PICK(rng, scalars));
        return;
    }
    buffer_text(out, kind == 0 ? "{" : "[");
    for (uint64_t i = 0, count = rng_below(rng, 5); i < count; i++) {
        buffer_text(out, i > 0 ? "," : "");
        if (kind == 0) {
            buffer_text(out, PICK(rng, names));
            buffer_format(out, "%s:", PICK(rng, spaces));
        }
        make_value(rng, out, depth + 1);
    }
    buffer_format(out, "%s%s", PICK(rng, spaces), kind == 0 ? "}" : "]");
}

static void damage(struct rng *rng, struct buffer *text)
{
    static const uint8_t bytes[] = "{}[],:\"\\u0dE.-+ \x01\x80\xc0\xed\xf4";
    size_t at = rng_below(rng, text->size);
    if (rng_one_in(rng, 8))
        text->size = at;
    else if (rng_one_in(rng, 3))
        memmove(text->data + at, text->data + at + 1, --text->size - at);
    else
        text->data[at] = bytes[rng_below(rng, sizeof bytes - 1)];
}

static const json_t *oracle_find(const json_t *node, const char *path)
{
    for (; node != NULL; path += 2) {
        node = json_is_array(node) && *path <= '9' ? json_array_get(node, (size_t)(*path - '0'))
                                                   : json_object_getn(node, path, 1);
        if (path[1] == '\0')
            break;
    }
    return node;
}

static void check_value(const struct value *ours, const json_t *theirs)
{
    if (theirs == NULL || json_is_null(theirs)) {
        ck_assert_int_eq(ours->kind, theirs == NULL ? VALUE_MISSING : VALUE_NULL);
    } else if (json_is_string(theirs)) {
        ck_assert(ours->kind == VALUE_TEXT &&
                  bytes_equal(ours->text,
                              bytes_of(json_string_value(theirs), json_string_length(theirs))));
    } else {
        json_t *again = oracle_read(ours->text, NULL);
        ck_assert(ours->kind != VALUE_TEXT && json_equal(again, theirs));
        json_decref(again);
    }
}

START_TEST(we_accept_what_jansson_accepts_whichever_fields_are_picked)
{
    static const char *const paths[] = {"a", "b.a", "b.1", "c.0.b"};
    struct rng rng = {test_seed()};
    struct json_picker *picker = json_picker_new(paths, COUNT_OF(paths));
    struct arena arena = {0};
    size_t refused = 0;
    for (int round = 0; round < 10000; round++) {
        struct buffer made = {0};
        make_value(&rng, &made, 0);
        damage(&rng, &made);
        leat_bytes text = bytes_of(mem_resize(made.data, MAX(made.size, 1), 1), made.size);
        json_error_t error;
        json_t *theirs = oracle_read(text, &error);
        struct value values[COUNT_OF(paths)];
        size_t offset;
        bool picked = json_pick(picker, text, &arena, values, &offset, NULL) == LEAT_OK;
        bool beyond_oracle =
            theirs == NULL && (json_error_code(&error) == json_error_numeric_overflow ||
                               json_error_code(&error) == json_error_null_byte_in_key);
        if (picked != json_is_valid(text) || (picked != (theirs != NULL) && !beyond_oracle))
            ck_abort_msg("they differ on %.*s", BYTES_ARG(text));
        refused += !picked;
        json_decref(theirs);
        bytes_free(text);
        arena_reset(&arena);
    }
    ck_assert(refused > 5000 && refused < 9500);
    arena_free(&arena);
    json_picker_free(picker);
}
END_TEST

START_TEST(picked_and_compacted_values_are_those_that_jansson_finds)
{
    static const char *const paths[] = {"a", "b", "b.a", "b.1", "c.0.b", "a"};
    struct rng rng = {test_seed()};
    struct json_picker *picker = json_picker_new(paths, COUNT_OF(paths));
    struct arena arena = {0};
    for (int round = 0; round < 3000; round++) {
        struct buffer text = {0};
        struct buffer compact = {0};
        make_value(&rng, &text, 0);
        json_t *theirs = oracle_read(buffer_bytes(&text), NULL);
        struct value values[COUNT_OF(paths)];
        size_t offset;
        leat_error err;
        ck_assert_ok(json_pick(picker, buffer_bytes(&text), &arena, values, &offset, &err), &err);
        for (size_t i = 0; i < COUNT_OF(paths); i++)
            check_value(&values[i], oracle_find(theirs, paths[i]));
        json_compact(&compact, buffer_bytes(&text));
        ck_assert_ptr_null(memchr(compact.data, '\n', compact.size));
        check_value(&(struct value){.kind = VALUE_NESTED, .text = buffer_bytes(&compact)}, theirs);
        json_decref(theirs);
        buffer_free(&text);
        buffer_free(&compact);
        arena_reset(&arena);
    }
    arena_free(&arena);
    json_picker_free(picker);
}
END_TEST

START_TEST(written_strings_read_back_the_same)
{
    static const uint32_t ranges[] = {0x30, 0x80, 0x80, 0x800, 0x110000};
    struct rng rng = {test_seed()};
    for (int round = 0; round < 2000; round++) {
        struct buffer text = {0};
        struct buffer json = {0};
        for (uint64_t count = 1 + rng_below(&rng, 40); count > 0; count--) {
            uint32_t character = (uint32_t)rng_below(&rng, PICK(&rng, ranges));
            utf8_put(&text, (character & ~0x7ffU) == 0xd800 ? 'x' : character);
        }
        json_write_string(&json, buffer_bytes(&text));
        json_t *theirs = oracle_read(buffer_bytes(&json), NULL);
        check_value(&(struct value){.kind = VALUE_TEXT, .text = buffer_bytes(&text)}, theirs);
        json_decref(theirs);
        buffer_free(&text);
        buffer_free(&json);
    }
}
END_TEST

START_TEST(bytes_that_are_not_text_are_written_as_replacements)
{
    struct buffer json = {0};
    json_write_string(&json, leat_str("a\xff\xed\xa0\x80\xc3"));
    json_write_string(&json, leat_str(NULL));
    ck_assert(bytes_is(buffer_bytes(&json), "\"a\ufffd\ufffd\ufffd\ufffd\ufffd\"null"));
    buffer_free(&json);
}
END_TEST

START_TEST(nesting_has_a_limit)
{
    uint8_t text[2 * (JSON_DEPTH_MAX + 1)];
    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    ck_assert(!json_is_valid(bytes_of(text, sizeof text)));
    ck_assert(json_is_valid(bytes_of(text + 1, sizeof text - 2)));
}
END_TEST

TEST_SUITE(json, we_accept_what_jansson_accepts_whichever_fields_are_picked,
           picked_and_compacted_values_are_those_that_jansson_finds,
           written_strings_read_back_the_same, bytes_that_are_not_text_are_written_as_replacements,
           nesting_has_a_limit);
