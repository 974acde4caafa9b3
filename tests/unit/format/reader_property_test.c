/* Properties of the reader over seeded inputs. */
#include "tests/unit/format/transcript.h"

#include "client/format/json_write.h"
#include "common/base/arena.h"

static const struct row_position from_start;

/* How one person's program saves a table. */
struct habits {
    char delimiter;
    const char *line_end;
    const char *encoding;
    bool mark;
    bool quote_all;
    bool padded;
    bool shouting;
    bool title;
    bool blank_rows;
    bool decimal_comma;
    int date_style;
};

static struct habits pick_habits(struct rng *rng)
{
    static const char delimiters[] = {',', ';', '\t', '|'};
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "WINDOWS-1252"};
    struct habits habits = {.delimiter = PICK(rng, delimiters)};
    habits.line_end = PICK(rng, line_ends);
    habits.encoding = PICK(rng, encodings);
    habits.mark = habits.encoding[0] == 'U' && rng_one_in(rng, 2);
    habits.quote_all = rng_one_in(rng, 3);
    habits.padded = rng_one_in(rng, 3);
    habits.shouting = rng_one_in(rng, 3);
    habits.title = rng_one_in(rng, 3);
    habits.blank_rows = rng_one_in(rng, 3);
    habits.decimal_comma = habits.delimiter != ',' && rng_one_in(rng, 2);
    habits.date_style = (int)rng_below(rng, 5);
    return habits;
}

static void save_cell(struct buffer *out, const struct habits *habits, const char *text,
                      bool is_last)
{
    bool quoted = habits->quote_all || strpbrk(text, "\"\n") != NULL ||
                  strchr(text, habits->delimiter) != NULL;
    buffer_text(out, habits->padded ? " " : "");
    buffer_text(out, quoted ? "\"" : "");
    for (; *text != '\0'; text++) {
        if (*text == '\n' || *text == '"')
            buffer_text(out, *text == '\n' ? habits->line_end : "\"\"");
        else
            buffer_u8(out, (uint8_t)*text);
    }
    buffer_text(out, quoted ? "\"" : "");
    if (is_last)
        buffer_text(out, habits->line_end);
    else
        buffer_u8(out, (uint8_t)habits->delimiter);
}

static const char *spell_date(struct arena *arena, int style, int day)
{
    leat_bytes spellings[] = {
        arena_format(arena, "2024-03-%02d", day), arena_format(arena, "%02d/03/2024", day),
        arena_format(arena, "3/%d/2024", day),    arena_format(arena, "%02d.03.2024", day),
        arena_format(arena, "%d Mar 2024", day),
    };
    return (const char *)spellings[style].data;
}

/* Saves a row in `file`, and the record that it should give in `clean`. */
static void save_row(struct rng *rng, const struct habits *habits, bool is_first,
                     struct buffer *file, struct buffer *clean)
{
    static const char *const notes[] = {"Zoë", "a, b; c|d", "5\" nail", "one\ntwo", "x\ty", "€ 5"};
    struct arena arena = {0};
    const char *code = (const char *)arena_format(&arena, "0%04d", (int)rng_below(rng, 9999)).data;
    const char *note = PICK(rng, notes);
    int cents = (int)rng_below(rng, 1000000);
    int day = is_first ? 25 : 1 + (int)rng_below(rng, 31);
    leat_bytes price = arena_format(&arena, "%d%c%02d", cents / 100,
                                    habits->decimal_comma ? ',' : '.', cents % 100);
    save_cell(file, habits, code, false);
    save_cell(file, habits, note, false);
    save_cell(file, habits, (const char *)price.data, false);
    save_cell(file, habits, spell_date(&arena, habits->date_style, day), true);
    if (habits->blank_rows && rng_one_in(rng, 2))
        buffer_text(file, habits->line_end);

    buffer_format(clean, "{\"code\":\"%s\",\"note\":", code);
    json_write_string(clean, leat_str(note));
    buffer_format(clean, ",\"price\":%d.%02d,\"day\":\"2024-03-%02d\"}\n", cents / 100, cents % 100,
                  day);
    arena_free(&arena);
}

static struct buffer save_table(struct rng *rng, struct buffer *clean)
{
    static const char *const names[2][4] = {{"code", "note", "price", "day"},
                                            {"CODE", "Note", "PRICE", "Day"}};
    struct habits habits = pick_habits(rng);
    struct buffer text = {0};
    buffer_text(&text, habits.mark ? "\ufeff" : "");
    if (habits.title)
        buffer_format(&text, "Prices of March%s%s", habits.line_end, habits.line_end);
    for (size_t i = 0; i < 4; i++)
        save_cell(&text, &habits, names[habits.shouting][i], i == 3);
    for (uint64_t row = 0, rows = 1 + rng_below(rng, 8); row < rows; row++)
        save_row(rng, &habits, row == 0, &text, clean);
    struct buffer file = encode(buffer_bytes(&text), habits.encoding);
    buffer_free(&text);
    return file;
}

START_TEST(however_a_table_is_saved_it_gives_the_clean_records)
{
    struct rng rng = {test_seed()};
    for (int round = 0; round < 1000; round++) {
        struct buffer clean = {0};
        struct buffer file = save_table(&rng, &clean);
        struct transcript got = transcribe((struct read_options){.format = FORMAT_CSV},
                                           buffer_bytes(&file), &rng, from_start);
        ck_assert_msg(bytes_equal(buffer_bytes(&got.rows), buffer_bytes(&clean)),
                      "round %d gave\n%s%s", round, got.rows.data, got.messages.data);
        transcript_free(&got);
        buffer_free(&file);
        buffer_free(&clean);
    }
}
END_TEST

/* Mostly nonsense, made of the pieces that the readers care about. */
static struct buffer make_jumble(struct rng *rng, enum row_format format)
{
    static const char *const pieces[] = {
        "\n", "\n", "\r\n", "\r",        ",",     ",",     ";",  "\t",         "\"",     "\"",
        "\\", " ",  "a",    "b",         "1",     "0.5",   "é",  "😀",          "{",      "}",
        "[",  "]",  ":",    "{\"a\":1}", "\"x\"", "1,x\n", "NA", "01/02/2024", "\ufeff", "\xe9"};
    static const char *const starts[] = {"", "a,b\n", "[{},", "{\n}"};
    struct buffer text = {0};
    bool is_wide = rng_one_in(rng, 4);
    buffer_text(&text, is_wide ? "\ufeff" : "");
    buffer_format(&text, "%s",
                  format == FORMAT_JSON ? PICK(rng, starts) : starts[rng_below(rng, 2)]);
    for (uint64_t count = rng_below(rng, 40); count > 0; count--)
        buffer_text(&text, pieces[rng_below(rng, COUNT_OF(pieces) - is_wide)]);
    if (!is_wide)
        return text;
    struct buffer wide = encode(buffer_bytes(&text), "UTF-16LE");
    buffer_free(&text);
    return wide;
}

static struct read_options pick_options(struct rng *rng)
{
    struct read_options options = {.format = (enum row_format)rng_below(rng, 4)};
    options.row_bytes_max = rng_one_in(rng, 3) ? 1 + rng_below(rng, 12) : 0;
    options.keep_blank_lines = rng_one_in(rng, 2);
    return options;
}

START_TEST(any_chunking_gives_the_same_rows_and_positions)
{
    struct rng rng = {test_seed()};
    for (int round = 0; round < 5000; round++) {
        struct read_options options = pick_options(&rng);
        struct buffer input = make_jumble(&rng, options.format);
        struct transcript whole = transcribe(options, buffer_bytes(&input), NULL, from_start);
        struct transcript pieces = transcribe(options, buffer_bytes(&input), &rng, from_start);
        ck_assert_msg(bytes_equal(buffer_bytes(&whole.rows), buffer_bytes(&pieces.rows)),
                      "round %d: %.*s\ngave\n%sand\n%s", round, BYTES_ARG(buffer_bytes(&input)),
                      whole.rows.data, pieces.rows.data);
        ck_assert(bytes_equal(bytes_of(whole.ends.items, whole.ends.count * sizeof from_start),
                              bytes_of(pieces.ends.items, pieces.ends.count * sizeof from_start)));
        transcript_free(&whole);
        transcript_free(&pieces);
        buffer_free(&input);
    }
}
END_TEST

START_TEST(a_reader_resumed_at_any_row_gives_the_rest)
{
    struct rng rng = {test_seed()};
    size_t resumed = 0;
    for (int round = 0; round < 3000; round++) {
        struct read_options options = pick_options(&rng);
        /* A guess at the encoding rests on the rows passed over. */
        struct buffer input = make_jumble(&rng, options.format);
        options.encoding = input.size > 0 && input.data[0] == 0xff ? NULL : "utf-8";
        struct transcript whole = transcribe(options, buffer_bytes(&input), NULL, from_start);
        if (whole.ends.count > 0) {
            size_t row = rng_below(&rng, whole.ends.count);
            struct transcript rest =
                transcribe(options, buffer_bytes(&input), &rng, whole.ends.items[row]);
            ck_assert_str_eq((const char *)rest.rows.data,
                             (const char *)whole.rows.data + whole.sizes.items[row]);
            transcript_free(&rest);
            resumed++;
        }
        transcript_free(&whole);
        buffer_free(&input);
    }
    ck_assert_uint_gt(resumed, 500);
}
END_TEST

TEST_SUITE(reader_property, however_a_table_is_saved_it_gives_the_clean_records,
           any_chunking_gives_the_same_rows_and_positions,
           a_reader_resumed_at_any_row_gives_the_rest);
