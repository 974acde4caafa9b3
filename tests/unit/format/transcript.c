#include "tests/unit/format/transcript.h"

#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>

static void note(void *context, uint64_t line, const char *text)
{
    struct transcript *transcript = context;
    buffer_format(&transcript->messages, "%" PRIu64 ": %s\n", line, text);
}

static void supply(struct row_reader *reader, leat_bytes input, struct rng *chunks)
{
    size_t offset = row_reader_wanted_offset(reader);
    if (offset >= input.size) {
        row_reader_finish(reader);
        return;
    }
    size_t size = input.size - offset;
    if (chunks != NULL)
        size =
            1 + rng_below(chunks, rng_one_in(chunks, 4) ? size : MIN(size, 3 + input.size / 500));
    row_reader_feed(reader, bytes_of(input.data + offset, size));
}

static void write_row(struct buffer *out, const struct row *row, size_t field_count)
{
    buffer_put(out, row->record.data, row->record.size);
    for (size_t i = 0; i < field_count; i++) {
        const struct value *field = &row->fields[i];
        leat_bytes absence = leat_str(field->kind == VALUE_MISSING ? "(missing)" : "(null)");
        leat_bytes shown = field->spelling.data == NULL ? absence : field->spelling;
        buffer_format(out, " | %.*s", BYTES_ARG(shown));
    }
    buffer_format(out, "\n");
}

struct transcript transcribe(struct read_options options, leat_bytes input, struct rng *chunks,
                             struct row_position resume)
{
    struct transcript made = {0};
    buffer_format(&made.rows, "%s", "");
    buffer_format(&made.messages, "%s", "");
    options.notices = (struct notices){note, &made};
    struct row_reader *reader;
    leat_error err;
    ck_assert_ok(row_reader_open(&options, &reader, &err), &err);
    row_reader_resume(reader, resume);
    for (leat_status status = LEAT_OK; status != LEAT_END && status != LEAT_INVALID;) {
        struct row row;
        status = row_reader_next(reader, &row, &err);
        if (status == LEAT_AGAIN) {
            supply(reader, input, chunks);
        } else if (status == LEAT_OK) {
            write_row(&made.rows, &row, options.fields.count);
            *VECTOR_PUSH(&made.ends) = row.end;
            *VECTOR_PUSH(&made.sizes) = made.rows.size;
        } else if (status != LEAT_END) {
            buffer_format(&made.rows, "%s@%" PRIu64 "\n", status == LEAT_CORRUPT ? "bad" : "stop",
                          row.line);
            note(&made, row.line, err.message);
        }
    }
    row_reader_close(reader);
    return made;
}

void transcript_free(struct transcript *transcript)
{
    buffer_free(&transcript->rows);
    buffer_free(&transcript->messages);
    free(transcript->ends.items);
    free(transcript->sizes.items);
}

static void check_example(struct example example, struct rng *chunks)
{
    struct transcript got =
        transcribe(example.options, leat_str(example.input), chunks, (struct row_position){0});
    const char *rows = (const char *)got.rows.data;
    const char *messages = (const char *)got.messages.data;
    char *expected = mem_strdup(example.rows);
    for (char *at = expected; (at = strchr(at, '`')) != NULL;)
        *at = '"';
    ck_assert_msg(strcmp(rows, expected) == 0, "%s\ngave\n%s%s", example.input, rows, messages);
    ck_assert_msg(example.message == NULL ? *messages == '\0'
                                          : strstr(messages, example.message) != NULL,
                  "%s\nsaid\n%s", example.input, messages);
    free(expected);
    transcript_free(&got);
}

void check_examples(enum row_format format, const struct example *examples, size_t count)
{
    struct rng chunks = {test_seed()};
    for (size_t i = 0; i < count; i++) {
        struct example example = examples[i];
        example.options.format = format;
        for (int round = 0; round < 4; round++)
            check_example(example, round == 0 ? NULL : &chunks);
    }
}

struct buffer encode(leat_bytes text, const char *encoding)
{
    struct buffer out = {0};
    size_t room = text.size * 2 + 4;
    char *to = (char *)buffer_reserve(&out, room);
    char *from = (char *)text.data;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    ck_assert_uint_eq(iconv(converter, &from, &text.size, &to, &room), 0);
    (void)iconv_close(converter);
    out.size = (size_t)(to - (char *)out.data);
    return out;
}
