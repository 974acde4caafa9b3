#include "tests/unit/format/transcript.h"

START_TEST(lines_are_kept_as_they_are)
{
    CHECK_EXAMPLES(FORMAT_LINES, {"\ufeff a \r\nb\nc", " a \nb\nc\n", SILENT},
                   {"a\rb\r", "a\nb\n", SILENT}, {"10%\r99%\ndone\n", "10%\r99%\ndone\n", SILENT},
                   {"a\n\n \nb\n", "a\nb\n", SAYS("2: blank lines")},
                   {"a\n\n \nb\n", "a\n\n \nb\n", .options.keep_blank_lines = true},
                   {"\xff\xfe\xe9\r\n", "\xff\xfe\xe9\r\n", .options.encoding = "binary"},
                   {"é\n\xe9\n", "é\n\xe9\n", SAYS("2: lines that are not valid text")},
                   {"1234\n123456789012345\n1\n", "1234\nbad@2\n1\n", SAYS("--max-row-bytes"),
                    .options.row_bytes_max = 4});
}
END_TEST

START_TEST(an_encoding_is_guessed_only_where_it_reads_well)
{
    CHECK_EXAMPLES(
        FORMAT_CSV,
        {"a\ncaf\xe9 \x80\n", "{`a`:`café €`}\n", SAYS("2: not UTF-8, so read as Windows-1252")},
        {"a\n\xcf\xf0\xe8\xe2\xe5\xf2\n", "bad@2\n", SAYS("--encoding")},
        {"a\n\xcf\xf0\xe8\xe2\xe5\xf2\n", "{`a`:`Привет`}\n", .options.encoding = "windows-1251"},
        {"a\ncaf\xe9\né\n", "bad@2\n{`a`:`é`}\n", SAYS("\"caf\\xe9\" is not UTF-8")},
        {"a\ncaf\xe9\n", "bad@2\n", SAYS("not UTF-8"), .options.encoding = "UTF8"},
        {"\xcf\xf0\xe8\xe2\n1\n", "stop@1\n", SAYS("--encoding")},
        {"PK\3\4 and so on", "stop@1\n", SAYS("save it as CSV")},
        {"\x1f\x8b\x08", "stop@1\n", SAYS("zcat")});
}
END_TEST

START_TEST(half_a_utf16_character_spoils_only_its_row)
{
    struct transcript got = transcribe((struct read_options){.format = FORMAT_JSON},
                                       BYTES("\xff\xfe\"\0\x00\xd8\"\0\n\0"
                                             "1\0\n\0"
                                             "2"),
                                       NULL, (struct row_position){0});
    ck_assert_str_eq((const char *)got.rows.data, "bad@1\n1\nbad@3\n");
    transcript_free(&got);
}
END_TEST

START_TEST(json_comes_as_lines_a_sequence_or_an_array)
{
    CHECK_EXAMPLES(
        FORMAT_JSON, {"{\"a\": 1.10} \r\n\r\n7\r\n", "{`a`: 1.10}\n7\n", SILENT},
        {"[{\"a\": \"x ]\"},\n {\n\"a\": [1, 2]}]\n", "{`a`:`x ]`}\n{`a`:[1,2]}\n", SILENT},
        {"{\n \"a\": 1\n}\n{\n \"a\": 2\n}", "{`a`:1}\n{`a`:2}\n", SILENT},
        {"[1,\"x\\\"\",null]\n", "1\n`x\\``\nnull\n", SILENT},
        {"[1,2]\n[3,4]\n", "[1,2]\n[3,4]\n", SILENT}, {"[{}]\n[{}]\n[]", "{}\n{}\n", SILENT},
        {"", "", SILENT});
}
END_TEST

START_TEST(bad_json_names_its_line)
{
    CHECK_EXAMPLES(
        FORMAT_JSON,
        {"{\"a\":\n{\"a\":1}\n{\"a\":2}\n", "bad@1\n{`a`:1}\n{`a`:2}\n", SAYS("but the row ends")},
        {"1\n{\"a\":NaN}\n{} x\n2\n", "1\nbad@2\nbad@3\n2\n",
         SAYS("expected a value, at \"NaN}\"")},
        {"[\n{\n\"a\":1,\n},\n{}]", "bad@4\n{}\n", SAYS("a comma after the last field")},
        {"[{\"a\":\"0123456789\"},\n{}]", "bad@1\n{}\n", SAYS("longer"),
         .options.row_bytes_max = 8},
        {"[{},\n{}", "{}\n{}\nstop@2\n", SAYS("cut short")},
        {"[{}\n{}]", "{}\nstop@2\n", SAYS("expected a comma")},
        {"[{},]", "{}\nstop@1\n", SAYS("a comma after the last item")});
}
END_TEST

START_TEST(json_fields_are_found_by_path)
{
    CHECK_EXAMPLES(
        FORMAT_JSON,
        {"{\"a\":{\"b\":[5,1.10]}}", "{`a`:{`b`:[5,1.10]}} | 1.10 | [5,1.10] | (missing)\n",
         .options.fields = WORDS("a.b.1", "a.b", "b")},
        {"{\"a.b\":\"\\u00e9\"}", "{`a.b`:`\\u00e9`} | é\n", .options.fields = WORDS("a.b")},
        {"{\"id\":1,\"ID\":2}\n{\"ID\":3,\"id\":null}\n{\"ID\":4}\n{\"_id\":5}",
         "{`id`:1,`ID`:2} | 1\n{`ID`:3,`id`:null} | (null)\n{`ID`:4} | 4\n{`_id`:5} | (missing)\n",
         .options.fields = WORDS("id")},
        {"{\"a\":{\"b\":1},\"a\":{}}", "{`a`:{`b`:1},`a`:{}} | (missing)\n",
         .options.fields = WORDS("a.b")});
}
END_TEST

static leat_status after_pause(struct row_reader *reader, const char *text, struct row *row)
{
    row_reader_feed(reader, leat_str(text));
    row_reader_pause(reader);
    return row_reader_next(reader, row, NULL);
}

START_TEST(a_paused_table_gives_whole_rows_and_types_new_values)
{
    struct read_options options = {.format = FORMAT_CSV};
    struct row_reader *reader;
    struct row row;
    ck_assert_int_eq(row_reader_open(&options, &reader, NULL), LEAT_OK);
    ck_assert_int_eq(after_pause(reader, "Title\n", &row), LEAT_AGAIN);
    ck_assert_int_eq(after_pause(reader, "a;b\n", &row), LEAT_AGAIN);
    ck_assert_int_eq(after_pause(reader, "1;", &row), LEAT_AGAIN);
    ck_assert_int_eq(after_pause(reader, "\n2;3,", &row), LEAT_OK);
    ck_assert(bytes_is(row.record, "{\"a\":1,\"b\":null}"));
    ck_assert_int_eq(row_reader_next(reader, &row, NULL), LEAT_AGAIN);
    ck_assert_int_eq(after_pause(reader, "5\n", &row), LEAT_OK);
    ck_assert(bytes_is(row.record, "{\"a\":2,\"b\":3.5}"));
    ck_assert_str_eq(row_reader_header(reader), "\"a\",\"b\"");
    row_reader_close(reader);
}
END_TEST

START_TEST(a_code_after_the_sample_still_stays_text)
{
    struct buffer input = {0};
    buffer_text(&input, "a,b\n");
    while (input.size <= SAMPLE_BYTES)
        buffer_format(&input, "1,%0500d\n", 0);
    buffer_text(&input, "00123,x\n");
    struct rng chunks = {test_seed()};
    struct transcript got = transcribe((struct read_options){.format = FORMAT_CSV},
                                       buffer_bytes(&input), &chunks, (struct row_position){0});
    ck_assert_str_eq((const char *)got.rows.data + got.sizes.items[got.sizes.count - 2],
                     "{\"a\":\"00123\",\"b\":\"x\"}\n");
    transcript_free(&got);
    buffer_free(&input);
}
END_TEST

START_TEST(the_extension_names_the_format)
{
    ck_assert_int_eq(row_format_of("a/B.CSV"), FORMAT_CSV);
    ck_assert_int_eq(row_format_of("b.tsv.1"), FORMAT_TSV);
    ck_assert_int_eq(row_format_of("b.ndjson-20240131"), FORMAT_JSON);
    ck_assert_int_eq(row_format_of("a.csv/b"), FORMAT_LINES);
    ck_assert_int_eq(row_format_of("-"), FORMAT_LINES);
}
END_TEST

TEST_SUITE(reader, lines_are_kept_as_they_are, an_encoding_is_guessed_only_where_it_reads_well,
           half_a_utf16_character_spoils_only_its_row, json_comes_as_lines_a_sequence_or_an_array,
           bad_json_names_its_line, json_fields_are_found_by_path,
           a_paused_table_gives_whole_rows_and_types_new_values,
           a_code_after_the_sample_still_stays_text, the_extension_names_the_format);
