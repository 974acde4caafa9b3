#include "tools/cli/render.h"

#include "common/base/text.h"

#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <wchar.h>

/* The size of the UTF-8 character at `at`, or 0 if there is none. */
static size_t character_size(leat_bytes text, size_t at)
{
    uint8_t first = text.data[at];
    if (first < 0x80)
        return 1;
    size_t size = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    return size <= text.size - at && text_is_utf8(bytes_of(text.data + at, size)) ? size : 0;
}

/* C0, DEL and C1, which terminals also obey. */
static bool is_control(const uint8_t *character)
{
    return *character < 0x20 || *character == 0x7f || (*character == 0xc2 && character[1] < 0xa0);
}

static const char *short_escape(uint8_t byte)
{
    return byte == '\n' ? "\\n" : byte == '\r' ? "\\r" : byte == '\t' ? "\\t" : NULL;
}

void render_visible(struct buffer *out, leat_bytes text)
{
    for (size_t at = 0; at < text.size;) {
        size_t size = character_size(text, at);
        if (size > 0 && !is_control(text.data + at)) {
            buffer_put(out, text.data + at, size);
            at += size;
        } else if (short_escape(text.data[at]) != NULL) {
            buffer_text(out, short_escape(text.data[at++]));
        } else {
            buffer_format(out, "\\x%02x", text.data[at++]);
        }
    }
}

static void render_base64(struct buffer *out, leat_bytes bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t size = MIN(bytes.size - at, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < size; i++)
            bits |= (uint32_t)bytes.data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            buffer_u8(out, i <= size ? (uint8_t)digits[bits >> (18 - 6 * i) & 63] : '=');
    }
}

static void render_json_string(struct buffer *out, leat_bytes text)
{
    size_t plain_from = 0;
    buffer_u8(out, '"');
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = text.data[at];
        if (byte != '"' && byte != '\\' && !is_control(text.data + at))
            continue;
        buffer_put(out, text.data + plain_from, at - plain_from);
        if (byte == '"' || byte == '\\')
            buffer_put(out, (uint8_t[]){'\\', byte}, 2);
        else if (short_escape(byte) != NULL)
            buffer_text(out, short_escape(byte));
        else
            buffer_format(out, "\\u%04x", byte == 0xc2 ? text.data[++at] : byte);
        plain_from = at + 1;
    }
    buffer_put(out, text.data + plain_from, text.size - plain_from);
    buffer_u8(out, '"');
}

void render_json(struct buffer *out, leat_bytes text)
{
    if (text.data == NULL) {
        buffer_text(out, "null");
    } else if (text_is_utf8(text)) {
        render_json_string(out, text);
    } else {
        buffer_text(out, "{\"base64\":\"");
        render_base64(out, text);
        buffer_text(out, "\"}");
    }
}

void render_integer(struct buffer *out, int64_t value)
{
    char digits[20];
    size_t start = sizeof digits;
    uint64_t left = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        digits[--start] = (char)('0' + left % 10);
    while ((left /= 10) > 0);
    if (value < 0)
        digits[--start] = '-';
    buffer_put(out, digits + start, sizeof digits - start);
}

void render_time(struct buffer *out, int64_t time_ms)
{
    int milliseconds = (int)((time_ms % 1000 + 1000) % 1000);
    time_t seconds = time_ms / 1000 - (time_ms % 1000 < 0);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    buffer_format(out, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", parts.tm_year + 1900,
                  parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
                  milliseconds);
}

size_t render_width(leat_bytes visible)
{
    size_t width = 0;
    while (width < visible.size && visible.data[width] < 0x80)
        width++;
    if (width == visible.size)
        return width;

    /* Without the locale wcwidth() knows no character, and each counts as one cell. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t before = uselocale(utf8);
    for (size_t at = width; at < visible.size;) {
        size_t size = MAX(character_size(visible, at), 1);
        int point = visible.data[at] & (size == 1 ? 0x7f : 0x7f >> size);
        for (size_t i = 1; i < size; i++)
            point = point << 6 | (visible.data[at + i] & 0x3f);
        int cells = wcwidth((wchar_t)point);
        width += cells < 0 ? 1 : (size_t)cells;
        at += size;
    }
    uselocale(before);
    if (utf8 != (locale_t)0)
        freelocale(utf8);
    return width;
}

static PRINTF_LIKE(1, 2) struct short_text short_format(const char *format, ...)
{
    struct short_text result;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct short_text render_count(uint64_t count)
{
    if (count < 1000)
        return short_format("%" PRIu64, count);
    return short_format("%s,%03" PRIu64, render_count(count / 1000).text, count % 1000);
}

struct short_text render_size(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    for (; bytes >= 999.95 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1000;
    return short_format("%.*f %s", unit == 0 ? 0 : 1, bytes, units[unit]);
}

struct short_text render_duration(int64_t duration_ms)
{
    int64_t seconds = duration_ms / 1000;
    int64_t minutes = seconds / 60;
    int64_t hours = minutes / 60;
    if (seconds < 1)
        return short_format("%" PRId64 "ms", duration_ms);
    if (minutes < 1)
        return short_format("%" PRId64 ".%" PRId64 "s", seconds, duration_ms % 1000 / 100);
    if (hours < 1)
        return short_format("%" PRId64 "m%02" PRId64 "s", minutes, seconds % 60);
    if (hours < 24)
        return short_format("%" PRId64 "h%02" PRId64 "m", hours, minutes % 60);
    return short_format("%" PRId64 "d%02" PRId64 "h", hours / 24, hours % 24);
}
