#include "client/format/json_scan.h"

#include "client/format/number.h"
#include "client/format/scan.h"
#include "client/format/utf8.h"

#define NOT_A_UNIT UINT32_MAX
#define UNIT_ESCAPE_BYTES 6

const uint8_t *json_fail(struct json_scanner *scanner, const uint8_t *at, const char *fault)
{
    scanner->fault = fault;
    scanner->fault_at = at;
    return NULL;
}

/* The UTF-16 unit of a \uXXXX. */
static uint32_t read_unit(const uint8_t *at, const uint8_t *end)
{
    if (end - at < UNIT_ESCAPE_BYTES || at[0] != '\\' || at[1] != 'u')
        return NOT_A_UNIT;
    uint32_t unit = 0;
    for (size_t i = 2; i < UNIT_ESCAPE_BYTES; i++) {
        uint32_t letter = (at[i] | 0x20U) - 'a';
        if (!is_digit(at[i]) && letter >= 6)
            return NOT_A_UNIT;
        unit = unit << 4 | (is_digit(at[i]) ? at[i] & 0xfU : letter + 10);
    }
    return unit;
}

/* The end of the escape at `at`, or NULL if it stands for no character. */
static const uint8_t *read_escape(const uint8_t *at, const uint8_t *end, uint32_t *character)
{
    static const char letters[] = "\"\\/bfnrt";
    static const uint8_t meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = end - at < 2 ? NULL : memchr(letters, at[1], sizeof letters - 1);
    if (letter != NULL) {
        *character = meanings[letter - letters];
        return at + 2;
    }
    *character = read_unit(at, end);
    if (*character == NOT_A_UNIT || is_low_surrogate(*character))
        return NULL;
    at += UNIT_ESCAPE_BYTES;
    if (!is_high_surrogate(*character))
        return at;
    uint32_t low = read_unit(at, end);
    if (!is_low_surrogate(low))
        return NULL;
    *character = surrogates_join(*character, low);
    return at + UNIT_ESCAPE_BYTES;
}

/* Passes an escape or a character beyond ASCII. */
static const uint8_t *skip_special(struct json_scanner *scanner, const uint8_t *at)
{
    uint32_t character;
    if (at == scanner->end)
        return json_fail(scanner, at, "expected a closing quote");
    if (*at < ' ')
        return json_fail(scanner, at, "a control character in a string must be escaped");
    if (*at != '\\') {
        size_t size = utf8_read(at, scanner->end, &character);
        return size > 0 ? at + size : json_fail(scanner, at, "not UTF-8");
    }
    scanner->saw_escape = true;
    const uint8_t *after = read_escape(at, scanner->end, &character);
    if (after != NULL)
        return after;
    return json_fail(scanner, at,
                     character == NOT_A_UNIT ? "unknown escape" : "half of a surrogate pair");
}

static inline const uint8_t *skip_string(struct json_scanner *scanner, const uint8_t *at)
{
    for (at++; at != NULL; at = skip_special(scanner, at)) {
        at = scan_plain_text(at, scanner->end);
        if (at < scanner->end && *at == '"')
            return at + 1;
    }
    return NULL;
}

const uint8_t *json_skip_name(struct json_scanner *scanner, const uint8_t *at)
{
    if (at < scanner->end && *at == '"')
        return skip_string(scanner, at);
    bool closes = at < scanner->end && *at == '}';
    return json_fail(scanner, at,
                     closes ? "a comma after the last field" : "expected a name in double quotes");
}

static const uint8_t *skip_object(struct json_scanner *scanner, const uint8_t *at)
{
    bool more;
    for (at = json_enter(scanner, at, '}', &more); more; at = json_next(scanner, at, '}', &more)) {
        if ((at = json_skip_name(scanner, at)) == NULL ||
            (at = json_skip_colon(scanner, at)) == NULL)
            return NULL;
        at = json_skip_value(scanner, at);
    }
    return at;
}

static const uint8_t *skip_array(struct json_scanner *scanner, const uint8_t *at)
{
    bool more;
    for (at = json_enter(scanner, at, ']', &more); more; at = json_next(scanner, at, ']', &more))
        at = json_skip_value(scanner, at);
    return at;
}

static inline const uint8_t *skip_word(struct json_scanner *scanner, const uint8_t *at,
                                       const char *word)
{
    size_t size = strlen(word);
    if ((size_t)(scanner->end - at) < size || memcmp(at, word, size) != 0)
        return json_fail(scanner, at, "expected a value");
    return at + size;
}

const uint8_t *json_skip_value(struct json_scanner *scanner, const uint8_t *at)
{
    switch (at < scanner->end ? *at : 0) {
    case '"':
        return skip_string(scanner, at);
    case '{':
        return skip_object(scanner, at);
    case '[':
        return skip_array(scanner, at);
    case 't':
        return skip_word(scanner, at, "true");
    case 'f':
        return skip_word(scanner, at, "false");
    case 'n':
        return skip_word(scanner, at, "null");
    case '/':
    case '#':
        return json_fail(scanner, at, "JSON has no comments");
    default: {
        const uint8_t *after = number_scan(at, scanner->end);
        return after != NULL ? after : json_fail(scanner, at, "expected a value");
    }
    }
}

bool json_is_valid(leat_bytes text)
{
    if (text.size == 0)
        return false;
    struct json_scanner scanner = {.end = text.data + text.size};
    const uint8_t *after = json_skip_value(&scanner, json_skip_space(text.data, scanner.end));
    return after != NULL && json_skip_space(after, scanner.end) == scanner.end;
}

leat_bytes json_unquote(leat_bytes string, bool has_escape, struct arena *arena)
{
    const uint8_t *at = string.data + 1;
    const uint8_t *end = string.data + string.size - 1;
    if (!has_escape)
        return bytes_of(at, (size_t)(end - at));
    uint8_t *start = arena_alloc(arena, string.size); /* No escape is shorter than its meaning. */
    uint8_t *out = start;
    while (at < end) {
        if (*at != '\\') {
            *out++ = *at++;
            continue;
        }
        uint32_t character;
        at = read_escape(at, end, &character);
        ASSERT(at != NULL);
        out = utf8_write(out, character);
    }
    return bytes_of(start, (size_t)(out - start));
}

void json_compact(struct buffer *out, leat_bytes value)
{
    struct json_scanner scanner = {.end = value.data + value.size};
    const uint8_t *at = value.data;
    while ((at = json_skip_space(at, scanner.end)) < scanner.end) {
        const uint8_t *start = at;
        while (at < scanner.end && !json_is_space(*at)) {
            at = *at == '"' ? skip_string(&scanner, at) : at + 1;
            ASSERT(at != NULL);
        }
        buffer_put(out, start, (size_t)(at - start));
    }
}
