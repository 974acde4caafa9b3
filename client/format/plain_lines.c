#include "client/format/plain_lines.h"

#include "client/format/scan.h"
#include "common/base/text.h"

/* Whether a line is UTF-8 already, and has no byte-order mark. */
static bool is_plain_utf8(struct text_decoder *decoder, leat_bytes line)
{
    if (scan_ascii(line.data, line.data + line.size) == line.data + line.size)
        return true;
    if (decoder->encoding == ENCODING_WINDOWS_1252 || !text_is_utf8(line) ||
        (line.size >= 3 && memcmp(line.data, "\ufeff", 3) == 0))
        return false;
    decoder->rules_out_1252 = true;
    return true;
}

/* The size with its end of the line that `text` starts with, or 0 if it is not one to take. */
static size_t measure_plain_line(struct text_decoder *decoder, size_t most_bytes, leat_bytes text,
                                 leat_bytes *line)
{
    const uint8_t *end = text.data + text.size;
    const uint8_t *at = scan_printable(text.data, end);
    bool is_ascii = at == end || *at == '\n' || *at == '\r';
    if (!is_ascii)
        at = scan_for(at, end, '\n', '\r', '\r');
    *line = bytes_of(text.data, (size_t)(at - text.data));
    at += at < end && *at == '\r';
    if (at == end || *at != '\n' || line->size == 0 || line->size > most_bytes ||
        line->data[0] <= ' ' || line->data[line->size - 1] <= ' ')
        return 0;
    return is_ascii || is_plain_utf8(decoder, *line) ? (size_t)(at + 1 - text.data) : 0;
}

/* Takes those first lines that are plain, in ASCII and end in LF alone, without waiting for the end
 * of one to look for the next. */
static size_t take_ascii_lines(leat_bytes *text, size_t most_bytes, leat_bytes *lines,
                               size_t capacity)
{
    const uint8_t *start = text->data;
    const uint8_t *end = start + text->size;
    size_t count = 0;
    bool more = true;
    for (const uint8_t *block = start; more && end - block >= SCAN_BLOCK_BYTES;
         block += SCAN_BLOCK_BYTES) {
        for (uint64_t found = scan_block_unprintable(block); found != 0; found &= found - 1) {
            const uint8_t *at = block + __builtin_ctzll(found);
            size_t size = (size_t)(at - start);
            more = *at == '\n' && count < capacity && size - 1 < most_bytes && *start != ' ' &&
                   at[-1] != ' ';
            if (!more)
                break;
            lines[count++] = bytes_of(start, size);
            start = at + 1;
        }
    }
    *text = bytes_of(start, (size_t)(end - start));
    return count;
}

size_t plain_lines_take(leat_bytes *text, struct text_decoder *decoder, size_t most_bytes,
                        leat_bytes *lines, size_t capacity)
{
    if (text->size == 0)
        return 0;
    size_t count = take_ascii_lines(text, most_bytes, lines, capacity);
    for (size_t size; count < capacity &&
                      (size = measure_plain_line(decoder, most_bytes, *text, &lines[count])) > 0;
         count++)
        *text = bytes_of(text->data + size, text->size - size);
    return count;
}
