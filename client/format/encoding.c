#include "client/format/encoding.h"

#include "client/format/excerpt.h"
#include "client/format/name.h"
#include "client/format/scan.h"
#include "client/format/utf8.h"
#include "common/base/error.h"

#define SIGNATURE(text)                           \
    {                                             \
        (const uint8_t *)(text), sizeof(text) - 1 \
    }

static bool starts_with(leat_bytes bytes, leat_bytes start)
{
    return bytes.size >= start.size && memcmp(bytes.data, start.data, start.size) == 0;
}

/* Converts into `arena`. Null if some bytes mean nothing in the encoding. */
static leat_bytes convert_other(iconv_t other, leat_bytes text, struct arena *arena)
{
    size_t room = text.size * 4 + 4;
    char *start = arena_alloc(arena, room);
    char *out = start;
    char *in = (char *)text.data;
    (void)iconv(other, NULL, NULL, NULL, NULL);
    if (iconv(other, &in, &text.size, &out, &room) != 0 ||
        iconv(other, NULL, NULL, &out, &room) != 0)
        return bytes_of(NULL, 0);
    return bytes_of(start, (size_t)(out - start));
}

static leat_status open_other(struct text_decoder *decoder, leat_error *err)
{
    iconv_t other = iconv_open("UTF-8", decoder->name);
    if ((intptr_t)other == -1)
        return error_set(err, LEAT_INVALID, "no encoding is called %s; `iconv -l` lists them",
                         EXCERPT(leat_str(decoder->name)));
    struct arena arena = {0};
    leat_bytes punctuation = leat_str("a1,;\t\"\r\n");
    bool is_like_ascii = bytes_equal(convert_other(other, punctuation, &arena), punctuation);
    arena_free(&arena);
    if (!is_like_ascii) {
        (void)iconv_close(other);
        return error_set(err, LEAT_INVALID,
                         "%s cannot be read directly; convert with `iconv -f %s -t UTF-8`",
                         decoder->name, decoder->name);
    }
    decoder->other = other;
    decoder->encoding = ENCODING_OTHER;
    return LEAT_OK;
}

leat_status text_decoder_init(struct text_decoder *decoder, const char *name,
                              const struct notices *notices, leat_error *err)
{
    static const struct {
        const char *name;
        enum encoding encoding;
    } built_in[] = {
        {"utf-8", ENCODING_UTF8},
        {"utf-16", ENCODING_UTF16},
        {"utf-16le", ENCODING_UTF16_LE},
        {"utf-16be", ENCODING_UTF16_BE},
        {"windows-1252", ENCODING_WINDOWS_1252},
        {"cp1252", ENCODING_WINDOWS_1252},
        {"binary", ENCODING_BINARY},
    };
    *decoder = (struct text_decoder){.name = name, .notices = notices};
    if (name == NULL)
        return LEAT_OK;
    for (size_t i = 0; i < COUNT_OF(built_in); i++) {
        if (name_resembles(leat_str(name), leat_str(built_in[i].name))) {
            decoder->encoding = built_in[i].encoding;
            return LEAT_OK;
        }
    }
    return open_other(decoder, err);
}

void text_decoder_free(struct text_decoder *decoder)
{
    if (decoder->encoding == ENCODING_OTHER)
        (void)iconv_close(decoder->other);
    buffer_free(&decoder->partial);
}

static leat_status refuse_other_files(leat_bytes head, leat_error *err)
{
    static const struct {
        leat_bytes signature;
        const char *what;
    } kinds[] = {
        {SIGNATURE("\x1f\x8b\x08"), "compressed with gzip; pipe it through zcat"},
        {SIGNATURE("\x28\xb5\x2f\xfd"), "compressed with zstd; pipe it through zstdcat"},
        {SIGNATURE("\3757zXZ\0"), "compressed with xz; pipe it through xzcat"},
        {SIGNATURE("PK\3\4"), "a workbook or a zip archive; save it as CSV, or unpack it"},
        {SIGNATURE("\xd0\xcf\x11\xe0"), "an Excel workbook; save it as CSV"},
        {SIGNATURE("PAR1\x15"), "a Parquet file; export it as CSV or JSON lines"},
        {SIGNATURE("\xff\xfe\0\0"), "UTF-32; convert it with `iconv -f UTF-32 -t UTF-8`"},
        {SIGNATURE("\0\0\xfe\xff"), "UTF-32; convert it with `iconv -f UTF-32 -t UTF-8`"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (starts_with(head, kinds[i].signature))
            return error_set(err, LEAT_INVALID, "this is %s", kinds[i].what);
    return LEAT_OK;
}

/* Without a mark, UTF-16 shows by a zero in every other byte of the Latin text that it starts with.
 */
static bool has_zero_halves(leat_bytes head, size_t high_half)
{
    size_t units = MIN(head.size, ENCODING_SIGNATURE_BYTES) / 2;
    for (size_t i = 0; i < units; i++)
        if (head.data[i * 2 + high_half] != 0 || head.data[i * 2 + 1 - high_half] == 0)
            return false;
    return units >= 2;
}

leat_status text_decoder_start(struct text_decoder *decoder, leat_bytes head, size_t *mark_bytes,
                               leat_error *err)
{
    static const struct {
        leat_bytes mark;
        enum encoding encoding;
    } marks[] = {{SIGNATURE("\xef\xbb\xbf"), ENCODING_UTF8},
                 {SIGNATURE("\xff\xfe"), ENCODING_UTF16_LE},
                 {SIGNATURE("\xfe\xff"), ENCODING_UTF16_BE}};
    enum encoding *encoding = &decoder->encoding;
    *mark_bytes = 0;
    if (*encoding == ENCODING_BINARY)
        return LEAT_OK;
    LEAT_TRY(refuse_other_files(head, err));
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        bool may_be = *encoding == ENCODING_UNKNOWN || *encoding == marks[i].encoding ||
                      (*encoding == ENCODING_UTF16 && marks[i].encoding != ENCODING_UTF8);
        if (may_be && starts_with(head, marks[i].mark)) {
            *encoding = marks[i].encoding;
            *mark_bytes = marks[i].mark.size;
        }
    }
    if ((*encoding == ENCODING_UNKNOWN || *encoding == ENCODING_UTF16) && has_zero_halves(head, 0))
        *encoding = ENCODING_UTF16_BE;
    if (*encoding == ENCODING_UTF16 || (*encoding == ENCODING_UNKNOWN && has_zero_halves(head, 1)))
        *encoding = ENCODING_UTF16_LE;
    return LEAT_OK;
}

static bool is_utf16(const struct text_decoder *decoder)
{
    return decoder->encoding == ENCODING_UTF16_LE || decoder->encoding == ENCODING_UTF16_BE;
}

static uint32_t load_unit(const struct text_decoder *decoder, const uint8_t *at)
{
    uint16_t unit = load_u16(at);
    return decoder->encoding == ENCODING_UTF16_BE ? unit : __builtin_bswap16(unit);
}

/* Half a pair is written as if it were a character, which the second step then finds invalid. */
void text_decoder_feed(struct text_decoder *decoder, leat_bytes bytes, struct buffer *text)
{
    if (!is_utf16(decoder) || bytes.size == 0) {
        buffer_put(text, bytes.data, bytes.size);
        return;
    }
    struct buffer *partial = &decoder->partial;
    buffer_put(partial, bytes.data, bytes.size);
    const uint8_t *at = partial->data;
    const uint8_t *end = at + partial->size;
    uint8_t *out = buffer_reserve(text, partial->size / 2 * 3);
    for (; end - at >= 2; at += 2) {
        uint32_t character = load_unit(decoder, at);
        if (is_high_surrogate(character) && end - at < 4)
            break;
        if (is_high_surrogate(character) && is_low_surrogate(load_unit(decoder, at + 2))) {
            at += 2;
            character = surrogates_join(character, load_unit(decoder, at));
        }
        out = utf8_write(out, character);
    }
    text->size = (size_t)(out - text->data);
    partial->size = (size_t)(end - at);
    memmove(partial->data, at, partial->size);
}

void text_decoder_finish(struct text_decoder *decoder, struct buffer *text)
{
    if (decoder->partial.size > 0)
        buffer_u8(text, 0xc0);
    decoder->partial.size = 0;
}

size_t text_decoder_source_bytes(const struct text_decoder *decoder, leat_bytes text)
{
    if (!is_utf16(decoder))
        return text.size;
    size_t units = 0;
    for (size_t i = 0; i < text.size; i++)
        units += (size_t)((text.data[i] & 0xc0) != 0x80) + (text.data[i] >= 0xf0);
    return units * 2;
}

/* The five bytes that Windows leaves undefined stand for the control characters of their value. */
static uint32_t from_1252(uint8_t byte)
{
    static const uint16_t differing[32] = {
        0x20ac, 0x0081, 0x201a, 0x0192, 0x201e, 0x2026, 0x2020, 0x2021, 0x02c6, 0x2030, 0x0160,
        0x2039, 0x0152, 0x008d, 0x017d, 0x008f, 0x0090, 0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
        0x2013, 0x2014, 0x02dc, 0x2122, 0x0161, 0x203a, 0x0153, 0x009d, 0x017e, 0x0178};
    return byte >= 0x80 && byte < 0xa0 ? differing[byte - 0x80] : byte;
}

static leat_bytes convert_1252(leat_bytes text, struct arena *arena)
{
    uint8_t *start = arena_alloc(arena, text.size * 3);
    uint8_t *out = start;
    for (size_t i = 0; i < text.size; i++)
        out = utf8_write(out, from_1252(text.data[i]));
    return bytes_of(start, (size_t)(out - start));
}

/* Western text has its accents among plain letters. Cyrillic and East Asian encodings give long
 * runs of high bytes, binary data has control bytes, and damaged UTF-8 has some that is whole. */
static bool reads_well_as_1252(leat_bytes text)
{
    size_t run = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        uint32_t character = from_1252(byte);
        run = byte < 0x80 ? 0 : run + 1;
        bool is_control = character < '\t' || (character >= 0x80 && character < 0xa0);
        size_t as_utf8 = utf8_read(text.data + i, text.data + text.size, &character);
        if (run > 3 || is_control || as_utf8 > 2 || (as_utf8 == 2 && byte <= 0xc3))
            return false;
    }
    return true;
}

/* The first byte that is not part of a character, or `end`. */
static const uint8_t *scan_utf8(const uint8_t *at, const uint8_t *end)
{
    uint32_t character;
    for (size_t size; (at = scan_ascii(at, end)) < end; at += size)
        if ((size = utf8_read(at, end, &character)) == 0)
            break;
    return at;
}

static leat_status report(const struct text_decoder *decoder, leat_bytes row, const uint8_t *bad,
                          leat_error *err)
{
    const uint8_t *from = bad - MIN(bad - row.data, 12);
    leat_bytes around = bytes_of(from, row.size - (size_t)(from - row.data));
    if (is_utf16(decoder))
        return error_set(err, LEAT_CORRUPT, "%s holds half of a UTF-16 character", EXCERPT(around));
    return error_set(err, LEAT_CORRUPT,
                     "%s is not %s; name the file's encoding with --encoding, such as "
                     "windows-1252, windows-1251 or shift_jis",
                     EXCERPT(around),
                     decoder->encoding == ENCODING_OTHER ? decoder->name : "UTF-8");
}

leat_status text_decoder_row(struct text_decoder *decoder, leat_bytes *row, uint64_t line,
                             struct arena *arena, leat_error *err)
{
    const uint8_t *end = row->data + row->size;
    const uint8_t *at = scan_ascii(row->data, end);
    if (decoder->encoding == ENCODING_OTHER) {
        leat_bytes converted = convert_other(decoder->other, *row, arena);
        if (converted.data == NULL)
            return report(decoder, *row, at, err);
        *row = converted;
        return LEAT_OK;
    }
    if (at == end || decoder->encoding == ENCODING_BINARY)
        return LEAT_OK;
    if (decoder->encoding != ENCODING_WINDOWS_1252) {
        at = scan_utf8(at, end);
        decoder->rules_out_1252 |= at == end || !reads_well_as_1252(*row);
        if (at == end)
            return LEAT_OK;
        if (decoder->encoding != ENCODING_UNKNOWN || decoder->rules_out_1252)
            return report(decoder, *row, at, err);
        if (first_time(&decoder->told_of_1252))
            notice(decoder->notices, line,
                   "not UTF-8, so read as Windows-1252; --encoding names another");
    }
    *row = convert_1252(*row, arena);
    return LEAT_OK;
}
