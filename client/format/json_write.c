#include "client/format/json_write.h"

#include "client/format/scan.h"
#include "client/format/utf8.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void write_escape(struct buffer *out, uint8_t byte)
{
    static const char named[] = "\"\\\b\f\n\r\t";
    static const char letters[] = "\"\\bfnrt";
    const char *found = memchr(named, byte, sizeof named - 1);
    if (found == NULL) {
        buffer_format(out, "\\u%04x", byte);
        return;
    }
    buffer_u8(out, '\\');
    buffer_u8(out, (uint8_t)letters[found - named]);
}

void json_write_string(struct buffer *out, leat_bytes text)
{
    if (text.data == NULL) {
        buffer_put(out, "null", 4);
        return;
    }
    const uint8_t *end = text.data + text.size;
    const uint8_t *unwritten = text.data;
    buffer_u8(out, '"');
    for (const uint8_t *at = text.data; (at = scan_plain_text(at, end)) < end;) {
        uint32_t character;
        size_t size = *at < 0x80 ? 0 : utf8_read(at, end, &character);
        if (size > 0) {
            at += size;
            continue;
        }
        buffer_put(out, unwritten, (size_t)(at - unwritten));
        if (*at < 0x80)
            write_escape(out, *at);
        else
            utf8_put(out, UTF8_REPLACEMENT);
        unwritten = ++at;
    }
    buffer_put(out, unwritten, (size_t)(end - unwritten));
    buffer_u8(out, '"');
}

void json_write_integer(struct buffer *out, int64_t value)
{
    uint8_t digits[20];
    size_t first = sizeof digits;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do
        digits[--first] = (uint8_t)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (value < 0)
        buffer_u8(out, '-');
    buffer_put(out, digits + first, sizeof digits - first);
}

/* Prices and readings have few digits after the point, and need no search for them. */
static bool write_millionths(struct buffer *out, double value)
{
    const int64_t million = 1000000;
    double size = fabs(value);
    if (size < 1e-4 || size >= 1e9)
        return false;
    int64_t millionths = llrint(size * (double)million);
    if ((double)millionths / (double)million != size)
        return false;
    if (value < 0)
        buffer_u8(out, '-');
    json_write_integer(out, millionths / million);
    size_t point = out->size;
    json_write_integer(out, million + millionths % million);
    out->data[point] = '.';
    while (out->size > point + 2 && out->data[out->size - 1] == '0')
        out->size--;
    return true;
}

void json_write_double(struct buffer *out, double value)
{
    if (!isfinite(value)) {
        buffer_text(out, isnan(value) ? "\"NaN\"" : value < 0 ? "\"-Infinity\"" : "\"Infinity\"");
        return;
    }
    if (write_millionths(out, value))
        return;
    char text[40];
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    /* The host program's locale may have a decimal mark of its own, of any length. */
    static const char portable[] = "0123456789+-e";
    size_t whole = strspn(text, portable);
    buffer_put(out, text, whole);
    if (text[whole] != '\0') {
        buffer_u8(out, '.');
        buffer_text(out, text + whole + strcspn(text + whole, portable));
    } else if (strchr(text, 'e') == NULL) {
        buffer_text(out, ".0");
    }
}
