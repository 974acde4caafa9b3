/* The file is first brought to UTF-8, then joined into logical lines, then split and unescaped. */
#include "common/base/properties.h"

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/text.h"

#include <errno.h>
#include <stdio.h>

#define MAX_FILE_BYTES ((size_t)1 << 20)

struct parser {
    leat_bytes rest;
    unsigned lines_read;
    struct buffer line;
    struct buffer name;
    struct buffer value;
};

static leat_bytes after(leat_bytes text, size_t count)
{
    return bytes_of(text.data + count, text.size - count);
}

static leat_status read_file(const char *path, struct buffer *into, leat_error *err)
{
    FILE *file = fopen(path, "rbe");
    if (file == NULL)
        return error_system(err, errno, "open %s", path);
    size_t got;
    do {
        got = fread(buffer_reserve(into, BUFSIZ), 1, BUFSIZ, file);
        into->size += got;
    } while (got == BUFSIZ && into->size <= MAX_FILE_BYTES);
    leat_status status = ferror(file) ? error_system(err, errno, "read %s", path) : LEAT_OK;
    fclose(file);
    if (status == LEAT_OK && into->size > MAX_FILE_BYTES)
        return error_set(err, LEAT_INVALID, "%s is over 1 MiB, too large for a settings file",
                         path);
    return status;
}

static void put_character(struct buffer *out, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = point >= 0x10000 ? 3 : point >= 0x800 ? 2 : point >= 0x80 ? 1 : 0;
    buffer_u8(out, (uint8_t)(leads[more] | point >> (6 * more)));
    while (more-- > 0)
        buffer_u8(out, (uint8_t)(0x80 | (point >> (6 * more) & 0x3f)));
}

/* Adds one UTF-16 unit. A first surrogate waits in `*held` for the second. */
static void put_unit(struct buffer *out, uint32_t unit, uint32_t *held)
{
    uint32_t first = *held;
    *held = 0;
    if (unit >= 0xd800 && unit < 0xdc00)
        *held = unit;
    else if (unit >= 0xdc00 && unit < 0xe000)
        put_character(out,
                      first == 0 ? 0xfffd : 0x10000 + ((first & 0x3ff) << 10) + (unit & 0x3ff));
    else
        put_character(out, unit);
}

/* UTF-16 shows in its mark, or in the zero half of its first character. What is not UTF-8 either
 * is Latin-1, as Java reads it. */
static void convert_to_utf8(leat_bytes raw, struct buffer *out)
{
    uint16_t first = raw.size < 2 ? 0x2020 : load_u16(raw.data);
    bool big = first == 0xfeff || first >> 8 == 0;
    if (big || first == 0xfffe || (first & 0xff) == 0) {
        uint32_t held = 0;
        for (size_t at = 0; at + 2 <= raw.size; at += 2) {
            uint16_t unit = load_u16(raw.data + at);
            put_unit(out, big ? unit : __builtin_bswap16(unit), &held);
        }
    } else if (text_is_utf8(raw)) {
        buffer_put(out, raw.data, raw.size);
    } else {
        for (size_t at = 0; at < raw.size; at++)
            put_character(out, raw.data[at]);
    }
}

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\f';
}

static leat_bytes skip_blanks(leat_bytes text)
{
    while (text.size > 0 && is_blank(text.data[0]))
        text = after(text, 1);
    return text;
}

static leat_bytes next_physical_line(struct parser *parser)
{
    leat_bytes rest = parser->rest;
    size_t size = 0;
    while (size < rest.size && rest.data[size] != '\n' && rest.data[size] != '\r')
        size++;
    bool crlf = size + 1 < rest.size && rest.data[size] == '\r' && rest.data[size + 1] == '\n';
    parser->rest = after(rest, MIN(size + (crlf ? 2 : 1), rest.size));
    parser->lines_read++;
    return skip_blanks(bytes_of(rest.data, size));
}

static bool ends_in_escape(leat_bytes text)
{
    size_t count = 0;
    while (count < text.size && text.data[text.size - 1 - count] == '\\')
        count++;
    return count % 2 == 1;
}

/* Empty for a blank line or a comment. */
static leat_bytes next_logical_line(struct parser *parser)
{
    parser->line.size = 0;
    leat_bytes part = next_physical_line(parser);
    if (part.size == 0 || part.data[0] == '#' || part.data[0] == '!')
        return leat_str("");
    for (; ends_in_escape(part); part = next_physical_line(parser))
        buffer_put(&parser->line, part.data, part.size - 1);
    buffer_put(&parser->line, part.data, part.size);
    leat_bytes line = buffer_bytes(&parser->line);
    while (line.size > 0 && is_blank(line.data[line.size - 1]) &&
           !ends_in_escape(bytes_of(line.data, line.size - 1)))
        line.size--;
    return line;
}

static bool parse_hex_unit(leat_bytes text, uint32_t *unit)
{
    static const char digits[] = "0123456789abcdef0123456789ABCDEF";
    *unit = 0;
    for (size_t i = 0; i < 4; i++) {
        const char *found = i < text.size ? memchr(digits, text.data[i], sizeof digits - 1) : NULL;
        if (found == NULL)
            return false;
        *unit = *unit << 4 | (uint32_t)(found - digits) % 16;
    }
    return true;
}

static leat_status unescape(leat_bytes text, struct buffer *out, leat_error *err)
{
    static const char letters[] = "tnrf";
    uint32_t held = 0;
    out->size = 0;
    for (size_t at = 0; at < text.size; at++) {
        uint32_t unit;
        if (text.data[at] != '\\' || at + 1 == text.size) {
            buffer_u8(out, text.data[at]);
        } else if (text.data[++at] != 'u') {
            const char *letter = memchr(letters, text.data[at], sizeof letters - 1);
            buffer_u8(out, letter == NULL ? text.data[at] : (uint8_t) "\t\n\r\f"[letter - letters]);
        } else if (parse_hex_unit(after(text, at + 1), &unit)) {
            put_unit(out, unit, &held);
            at += 4;
        } else {
            return error_set(err, LEAT_INVALID,
                             "\\u needs four hexadecimal digits; write \\\\ for a backslash");
        }
    }
    buffer_u8(out, 0);
    if (strlen((const char *)out->data) != out->size - 1)
        return error_set(err, LEAT_INVALID, "the line holds a NUL character; is this a text file?");
    return LEAT_OK;
}

static leat_status split_line(struct parser *parser, leat_bytes line, leat_error *err)
{
    size_t end = 0;
    while (end < line.size && line.data[end] != '=' && line.data[end] != ':' &&
           !is_blank(line.data[end]))
        end += line.data[end] == '\\' && end + 1 < line.size ? 2 : 1;
    leat_bytes value = skip_blanks(after(line, end));
    if (value.size > 0 && (value.data[0] == '=' || value.data[0] == ':'))
        value = skip_blanks(after(value, 1));
    LEAT_TRY(unescape(bytes_of(line.data, end), &parser->name, err));
    return unescape(value, &parser->value, err);
}

static leat_status visit_lines(struct parser *parser, const char *path, properties_visit *visit,
                               void *context, leat_error *err)
{
    if (parser->rest.size >= 3 && memcmp(parser->rest.data, "\xef\xbb\xbf", 3) == 0)
        parser->rest = after(parser->rest, 3);
    while (parser->rest.size > 0) {
        unsigned number = parser->lines_read + 1;
        leat_bytes line = next_logical_line(parser);
        if (line.size == 0)
            continue;
        leat_error cause = {0};
        leat_status status = split_line(parser, line, &cause);
        if (status == LEAT_OK)
            status = visit(context, (char *)parser->name.data, (char *)parser->value.data, &cause);
        if (status != LEAT_OK) {
            cause.status = status;
            error_wrap(&cause, "%s:%u", path, number);
            return error_copy(err, &cause);
        }
    }
    return LEAT_OK;
}

leat_status properties_read(const char *path, properties_visit *visit, void *context,
                            leat_error *err)
{
    struct buffer raw = {0};
    struct buffer text = {0};
    struct parser parser = {0};
    leat_status status = read_file(path, &raw, err);
    if (status == LEAT_OK) {
        convert_to_utf8(buffer_bytes(&raw), &text);
        parser.rest = buffer_bytes(&text);
        status = visit_lines(&parser, path, visit, context, err);
    }
    buffer_free(&parser.line);
    buffer_free(&parser.name);
    buffer_free(&parser.value);
    buffer_free(&text);
    buffer_free(&raw);
    return status;
}
