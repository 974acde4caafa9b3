#include "tools/cli/render.h"

#include "client/format/base64.h"
#include "client/format/json_write.h"
#include "client/format/utf8.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <wchar.h>

/* C0, DEL and C1, which terminals also obey. */
static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0);
}

void render_visible(struct buffer *out, leat_bytes text)
{
    for (size_t at = 0, size; at < text.size; at += MAX(size, 1)) {
        uint32_t character = 0;
        uint8_t byte = text.data[at];
        size = utf8_read(text.data + at, text.data + text.size, &character);
        if (size > 0 && !is_control(character)) {
            buffer_put(out, text.data + at, size);
        } else if (byte == '\n' || byte == '\r' || byte == '\t') {
            buffer_text(out, byte == '\n' ? "\\n" : byte == '\r' ? "\\r" : "\\t");
        } else {
            for (size_t i = 0; i < MAX(size, 1); i++)
                buffer_format(out, "\\x%02x", text.data[at + i]);
        }
    }
}

void render_json(struct buffer *out, leat_bytes text)
{
    if (text.data == NULL || text_is_utf8(text)) {
        json_write_string(out, text);
        return;
    }
    buffer_text(out, "{\"base64\":\"");
    base64_write(out, text);
    buffer_text(out, "\"}");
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
        uint32_t character = 0;
        size_t size = utf8_read(visible.data + at, visible.data + visible.size, &character);
        ASSERT(size > 0);
        int cells = wcwidth((wchar_t)character);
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
