#include "client/format/row_reader.h"

#include "client/format/csv_table.h"
#include "client/format/json_layout.h"
#include "client/format/json_picker.h"
#include "client/format/json_scan.h"
#include "client/format/plain_lines.h"
#include "client/format/scan.h"
#include "common/base/error.h"
#include "common/base/text.h"

#include <stdlib.h>

enum phase {
    FINDING_ENCODING,
    FINDING_LAYOUT,
    READING,
    DISCARDING, /* The rest of a row that is too long. */
};

struct row_reader {
    const struct read_options *options;
    size_t row_bytes_max;
    enum phase phase;
    bool paused;
    bool ended;
    uint64_t wanted_offset;
    struct row_position resume;

    struct text_decoder decoder;
    struct buffer text; /* After the decoder's first step, once the encoding is known. */
    size_t consumed;
    struct row_position position; /* Of text.data + consumed. */
    struct splitter splitter;
    struct splitter discarder;

    struct csv_table *table;
    struct json_picker *picker;
    enum json_place place;

    struct arena arena; /* These three are about the present row. */
    struct buffer record;
    struct value *fields;
    bool told_of_bytes;
    bool told_of_blank;
};

enum row_format row_format_of(const char *path)
{
    static const struct {
        const char *extension;
        enum row_format format;
    } known[] = {{".csv", FORMAT_CSV},   {".tsv", FORMAT_TSV},    {".tab", FORMAT_TSV},
                 {".json", FORMAT_JSON}, {".jsonl", FORMAT_JSON}, {".ndjson", FORMAT_JSON}};
    size_t size = strlen(path);
    while (size > 0 && (is_digit((uint8_t)path[size - 1]) || strchr(".-_", path[size - 1]) != NULL))
        size--;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        leat_bytes extension = leat_str(known[i].extension);
        if (size >= extension.size &&
            text_equal_ignoring_case(bytes_of(path + size - extension.size, extension.size),
                                     extension))
            return known[i].format;
    }
    return FORMAT_LINES;
}

leat_status row_reader_open(const struct read_options *options, struct row_reader **reader,
                            leat_error *err)
{
    struct text_decoder decoder;
    LEAT_TRY(text_decoder_init(&decoder, options->encoding, &options->notices, err));
    if (decoder.encoding == ENCODING_BINARY && options->format != FORMAT_LINES)
        return error_set(err, LEAT_INVALID, "--encoding binary is for --format lines only");
    struct row_reader *made = *reader = NEW(struct row_reader);
    made->options = options;
    made->row_bytes_max =
        options->row_bytes_max > 0 ? options->row_bytes_max : ROW_BYTES_DEFAULT_MAX;
    made->decoder = decoder;
    made->position.line = 1;
    made->fields = mem_zalloc(options->fields.count + 1, sizeof(struct value));
    (void)buffer_reserve(&made->text, 1);
    if (options->format == FORMAT_JSON)
        made->picker = json_picker_new(options->fields.items, options->fields.count);
    return LEAT_OK;
}

void row_reader_close(struct row_reader *reader)
{
    if (reader == NULL)
        return;
    text_decoder_free(&reader->decoder);
    csv_table_free(reader->table);
    json_picker_free(reader->picker);
    buffer_free(&reader->text);
    buffer_free(&reader->record);
    arena_free(&reader->arena);
    free(reader->fields);
    free(reader);
}

void row_reader_resume(struct row_reader *reader, struct row_position position)
{
    reader->resume = position;
}

uint64_t row_reader_wanted_offset(const struct row_reader *reader)
{
    return reader->wanted_offset;
}

const char *row_reader_header(const struct row_reader *reader)
{
    return reader->table == NULL ? NULL : csv_table_header(reader->table);
}

void row_reader_feed(struct row_reader *reader, leat_bytes bytes)
{
    if (reader->consumed > 0) {
        reader->text.size -= reader->consumed;
        memmove(reader->text.data, reader->text.data + reader->consumed, reader->text.size);
        reader->consumed = 0;
    }
    if (reader->phase == FINDING_ENCODING)
        buffer_put(&reader->text, bytes.data, bytes.size);
    else
        text_decoder_feed(&reader->decoder, bytes, &reader->text);
    reader->wanted_offset += bytes.size;
    reader->paused = false;
}

void row_reader_pause(struct row_reader *reader)
{
    reader->paused = true;
}

void row_reader_finish(struct row_reader *reader)
{
    reader->ended = true;
    text_decoder_finish(&reader->decoder, &reader->text);
}

static leat_bytes unread(const struct row_reader *reader)
{
    return bytes_of(reader->text.data + reader->consumed, reader->text.size - reader->consumed);
}

static void consume(struct row_reader *reader, size_t size, uint64_t line_ends)
{
    leat_bytes passed = bytes_of(unread(reader).data, size);
    reader->position.offset += text_decoder_source_bytes(&reader->decoder, passed);
    reader->position.line += line_ends;
    reader->consumed += size;
}

static leat_status find_encoding(struct row_reader *reader, leat_error *err)
{
    struct buffer head = reader->text;
    /* A short first row must not wait for a second, and no byte-order mark is over four bytes. */
    bool is_enough =
        reader->paused && (head.size >= 4 || memchr(head.data, '\n', head.size) != NULL);
    if (head.size < ENCODING_SIGNATURE_BYTES && !reader->ended && !is_enough)
        return LEAT_AGAIN;
    size_t mark_bytes;
    LEAT_TRY(text_decoder_start(&reader->decoder, buffer_bytes(&head), &mark_bytes, err));
    reader->text = (struct buffer){0};
    (void)buffer_reserve(&reader->text, head.size + 1);
    text_decoder_feed(&reader->decoder, bytes_of(head.data + mark_bytes, head.size - mark_bytes),
                      &reader->text);
    if (reader->ended)
        text_decoder_finish(&reader->decoder, &reader->text);
    buffer_free(&head);
    reader->position.offset = mark_bytes;
    reader->phase = FINDING_LAYOUT;
    return LEAT_OK;
}

/* A CR on its own ends a line only in a file without LF: a log's progress bars are full of them. */
static leat_status find_line_layout(struct row_reader *reader, leat_bytes sample,
                                    enum sample_extent extent)
{
    reader->splitter.mode = SPLIT_AT_LF;
    if (reader->decoder.encoding == ENCODING_BINARY ||
        memchr(sample.data, '\n', sample.size) != NULL)
        return LEAT_OK;
    bool has_bare_cr = sample.size > 0 && memchr(sample.data, '\r', sample.size - 1) != NULL;
    if (extent == SAMPLE_SO_FAR && !(reader->paused && has_bare_cr))
        return LEAT_AGAIN;
    if (has_bare_cr || extent == SAMPLE_WHOLE)
        reader->splitter.mode = SPLIT_AT_LINE_END;
    return LEAT_OK;
}

static leat_status find_table_layout(struct row_reader *reader, leat_bytes sample,
                                     enum sample_extent extent, uint64_t *line, leat_error *err)
{
    if (extent == SAMPLE_SO_FAR && !reader->paused)
        return LEAT_AGAIN;
    struct csv_layout layout;
    LEAT_TRY(csv_layout_find(sample, extent, reader->options, &layout, line, err));
    if (layout.width == 0)
        return LEAT_END;
    LEAT_TRY(csv_table_open(&layout, sample, extent == SAMPLE_WHOLE, reader->options,
                            &reader->decoder, &reader->table, line, err));
    reader->splitter = csv_splitter(&layout.dialect);
    consume(reader, layout.data_start, layout.data_line - 1);
    return LEAT_OK;
}

static leat_status find_layout(struct row_reader *reader, uint64_t *line, leat_error *err)
{
    leat_bytes sample = unread(reader);
    enum sample_extent extent = sample.size > SAMPLE_BYTES ? SAMPLE_FULL
                                : reader->ended            ? SAMPLE_WHOLE
                                                           : SAMPLE_SO_FAR;
    sample.size = MIN(sample.size, SAMPLE_BYTES);
    if (reader->options->format == FORMAT_LINES) {
        LEAT_TRY(find_line_layout(reader, sample, extent));
    } else if (reader->options->format == FORMAT_JSON) {
        if (!json_layout_find(sample, extent, reader->paused, &reader->place))
            return LEAT_AGAIN;
        reader->splitter.mode = reader->place == JSON_IN_LINES ? SPLIT_AT_LINE_END : SPLIT_JSON;
    } else {
        LEAT_TRY(find_table_layout(reader, sample, extent, line, err));
    }
    reader->phase = READING;
    if (reader->resume.offset <= reader->position.offset)
        return LEAT_OK;
    reader->text.size = reader->consumed = reader->decoder.partial.size = 0;
    reader->position = reader->resume;
    reader->wanted_offset = reader->resume.offset;
    reader->place = json_place_after_record(reader->place);
    reader->ended = false;
    return LEAT_AGAIN;
}

/* Drops the row that the unread text starts with. Of CSV whose quotes cannot be trusted, that is
 * one line, so that a stray quote does not take good rows with it. */
static leat_status discard(struct row_reader *reader)
{
    if (reader->phase != DISCARDING) {
        enum split_mode mode = reader->splitter.mode;
        reader->splitter = (struct splitter){.mode = mode, .delimiter = reader->splitter.delimiter};
        reader->discarder = (struct splitter){.mode = mode == SPLIT_CSV ? SPLIT_AT_LINE_END : mode};
    }
    struct piece piece;
    bool is_done = splitter_next(&reader->discarder, unread(reader), reader->ended, &piece);
    if (!is_done)
        piece = splitter_drop_scanned(&reader->discarder, unread(reader));
    consume(reader, piece.size, piece.line_ends);
    reader->phase = is_done || reader->ended ? READING : DISCARDING;
    return reader->phase == READING ? LEAT_OK : LEAT_AGAIN;
}

/* LEAT_FULL if the row is too long. */
static leat_status split(struct row_reader *reader, struct piece *piece, leat_error *err)
{
    if (reader->splitter.mode == SPLIT_JSON && reader->splitter.scanned == 0) {
        size_t passed;
        leat_bytes text = unread(reader);
        leat_status status = json_layout_advance(&reader->place, text, reader->ended, &passed, err);
        consume(reader, passed, count_line_ends(bytes_of(text.data, passed)));
        LEAT_TRY(status);
    }
    leat_bytes text = unread(reader);
    size_t window = reader->row_bytes_max + strlen("\r\n");
    bool is_cut = text.size > window;
    text.size = MIN(text.size, window);
    bool found = splitter_next(&reader->splitter, text, reader->ended && !is_cut, piece);
    if (!found && !is_cut)
        return reader->ended ? LEAT_END : LEAT_AGAIN;
    reader->place = json_place_after_record(reader->place);
    return found && piece->text.size <= reader->row_bytes_max ? LEAT_OK : LEAT_FULL;
}

static bool is_blank(leat_bytes text)
{
    return json_skip_space(text.data, text.data + text.size) == text.data + text.size;
}

/* These three leave row->record null for a row that is not data. */

static void read_line(struct row_reader *reader, const struct piece *piece, struct row *row)
{
    const struct read_options *options = reader->options;
    leat_bytes text = piece->text;
    if (reader->decoder.encoding == ENCODING_BINARY)
        text.size = piece->size - piece->line_ends;
    if (!options->keep_blank_lines && is_blank(text)) {
        if (first_time(&reader->told_of_blank))
            notice(&options->notices, row->line,
                   "blank lines are left out; --keep-blank-lines makes records of them");
        return;
    }
    if (text_decoder_row(&reader->decoder, &text, row->line, &reader->arena, NULL) != LEAT_OK &&
        first_time(&reader->told_of_bytes))
        notice(&options->notices, row->line,
               "lines that are not valid text, like this one, keep their bytes; see --encoding");
    row->record = text;
}

static leat_status read_json(struct row_reader *reader, leat_bytes text, struct row *row,
                             leat_error *err)
{
    if (is_blank(text))
        return LEAT_OK;
    size_t fault_offset;
    if (json_pick(reader->picker, text, &reader->arena, reader->fields, &fault_offset, err) !=
        LEAT_OK) {
        row->line += count_line_ends(bytes_of(text.data, fault_offset));
        return LEAT_CORRUPT;
    }
    if (reader->place == JSON_IN_LINES) {
        row->record = text_trim(text);
    } else {
        json_compact(&reader->record, text);
        row->record = buffer_bytes(&reader->record);
    }
    return LEAT_OK;
}

static leat_status read_csv(struct row_reader *reader, leat_bytes text, struct row *row,
                            bool *ends_in_doubt, leat_error *err)
{
    enum csv_outcome outcome = csv_table_read(reader->table, text, row->line, &reader->arena,
                                              &reader->record, reader->fields, err);
    if (outcome == CSV_ROW)
        row->record = buffer_bytes(&reader->record);
    *ends_in_doubt = outcome == CSV_BAD_QUOTE;
    if (outcome == CSV_ROW || outcome == CSV_NOT_DATA)
        return LEAT_OK;
    return outcome == CSV_AMBIGUOUS ? LEAT_INVALID : LEAT_CORRUPT;
}

static leat_status read_piece(struct row_reader *reader, const struct piece *piece, struct row *row,
                              bool *ends_in_doubt, leat_error *err)
{
    if (reader->options->format == FORMAT_LINES) {
        read_line(reader, piece, row);
        return LEAT_OK;
    }
    leat_bytes text = piece->text;
    LEAT_TRY(text_decoder_row(&reader->decoder, &text, row->line, &reader->arena, err));
    /* Files that were joined end to end have a byte-order mark at each seam. */
    if (text.size >= 3 && memcmp(text.data, "\ufeff", 3) == 0)
        text = bytes_of(text.data + 3, text.size - 3);
    return reader->table == NULL ? read_json(reader, text, row, err)
                                 : read_csv(reader, text, row, ends_in_doubt, err);
}

static leat_status read_one(struct row_reader *reader, struct row *row, leat_error *err)
{
    struct piece piece = {0};
    leat_status status = split(reader, &piece, err);
    row->line = reader->position.line;
    if (status != LEAT_OK && status != LEAT_FULL)
        return status;
    bool ends_in_doubt = status == LEAT_FULL;
    reader->record.size = 0;
    if (reader->arena.used > 0)
        arena_reset(&reader->arena);
    if (status == LEAT_OK)
        status = read_piece(reader, &piece, row, &ends_in_doubt, err);
    else
        status =
            error_set(err, LEAT_CORRUPT, "the row is longer than %zu bytes%s; see --max-row-bytes",
                      reader->row_bytes_max,
                      reader->splitter.in_quotes ? ", or a quote is never closed" : "");
    row->text = piece.text;
    row->end = reader->position; /* Kept if the row's end has yet to arrive. */
    if (!ends_in_doubt)
        consume(reader, piece.size, piece.line_ends);
    row->is_unfinished = ends_in_doubt && discard(reader) != LEAT_OK;
    if (!row->is_unfinished)
        row->end = reader->position;
    return status;
}

leat_status row_reader_next(struct row_reader *reader, struct row *row, leat_error *err)
{
    *row = (struct row){.fields = reader->fields, .line = 1};
    if (reader->phase == FINDING_ENCODING)
        LEAT_TRY(find_encoding(reader, err));
    if (reader->phase == FINDING_LAYOUT)
        LEAT_TRY(find_layout(reader, &row->line, err));
    if (reader->phase == DISCARDING)
        LEAT_TRY(discard(reader));
    while (row->record.data == NULL)
        LEAT_TRY(read_one(reader, row, err));
    return LEAT_OK;
}

size_t row_reader_take_lines(struct row_reader *reader, leat_bytes *lines, size_t capacity,
                             struct row_position *end)
{
    enum encoding encoding = reader->decoder.encoding;
    if (reader->phase != READING || reader->table != NULL || reader->place != JSON_IN_LINES ||
        reader->splitter.scanned > 0 || encoding == ENCODING_OTHER || encoding == ENCODING_BINARY)
        return 0;
    leat_bytes rest = unread(reader);
    size_t count =
        plain_lines_take(&rest, &reader->decoder, reader->row_bytes_max, lines, capacity);
    consume(reader, unread(reader).size - rest.size, count);
    *end = reader->position;
    return count;
}
