/* row_reader_take_lines() changes nothing but the speed. */
#include "client/format/json_scan.h"
#include "client/format/row_reader.h"
#include "common/base/rng.h"
#include "tests/unit/harness.h"

static void note_row(struct buffer *out, leat_bytes record, uint64_t line)
{
    buffer_format(out, "%lu ", (unsigned long)line);
    buffer_put(out, record.data, record.size);
    buffer_u8(out, '\n');
}

/* Returns how many lines were taken the quick way, which is never unless `rng` is given. */
static size_t transcribe(enum row_format format, leat_bytes text, struct rng *rng,
                         struct buffer *out)
{
    struct read_options options = {format, .row_bytes_max = 40};
    struct row_reader *reader;
    leat_error err;
    ck_assert_ok(row_reader_open(&options, &reader, &err), &err);
    size_t taken = 0;
    for (leat_status status = LEAT_OK; status != LEAT_END && status != LEAT_INVALID;) {
        leat_bytes lines[4];
        struct row_position end;
        size_t count =
            rng == NULL ? 0 : row_reader_take_lines(reader, lines, COUNT_OF(lines), &end);
        for (size_t i = 0; i < count; i++) {
            bool is_good = format == FORMAT_LINES || json_is_valid(lines[i]);
            note_row(out, is_good ? lines[i] : leat_str("bad"), end.line - count + i);
        }
        if (count > 0) {
            ck_assert_uint_eq(text.data[end.offset - 1], '\n');
            taken += count;
            continue;
        }
        struct row row;
        status = row_reader_next(reader, &row, &err);
        size_t offset = row_reader_wanted_offset(reader);
        size_t size = rng == NULL ? text.size : 1 + rng_below(rng, 100);
        if (status == LEAT_OK || status == LEAT_CORRUPT)
            note_row(out, status == LEAT_OK ? row.record : leat_str("bad"), row.line);
        else if (status == LEAT_AGAIN && offset == text.size)
            row_reader_finish(reader);
        else if (status == LEAT_AGAIN)
            row_reader_feed(reader, bytes_of(text.data + offset, MIN(size, text.size - offset)));
    }
    row_reader_close(reader);
    return taken;
}

START_TEST(lines_taken_in_batches_are_the_rows_read_one_by_one)
{
    static const char *const rows[] = {"{\"a\":1}",
                                       "{\"a\":\"é\"}",
                                       "{\"a\":\"\xe9\"}",
                                       "{\"a\":\t2}",
                                       " {} ",
                                       "",
                                       "\ufeff[]",
                                       "{\"a\":",
                                       "7",
                                       "{\"a row that is longer than the limit\":true}"};
    static const char *const ends[] = {"\n", "\n", "\n", "\r\n", "\r"};
    struct rng rng = {test_seed()};
    size_t taken = 0;
    for (int round = 0; round < 400; round++) {
        struct buffer text = {0};
        struct buffer slow = {0};
        struct buffer quick = {0};
        buffer_text(&text, "{}\n");
        for (int i = 0; i < 30; i++) {
            buffer_text(&text, rows[rng_below(&rng, COUNT_OF(rows))]);
            buffer_text(&text, ends[rng_below(&rng, COUNT_OF(ends))]);
        }
        enum row_format format = round % 2 == 0 ? FORMAT_JSON : FORMAT_LINES;
        (void)transcribe(format, buffer_bytes(&text), NULL, &slow);
        taken += transcribe(format, buffer_bytes(&text), &rng, &quick);
        ck_assert(bytes_equal(buffer_bytes(&slow), buffer_bytes(&quick)));
        buffer_free(&text);
        buffer_free(&slow);
        buffer_free(&quick);
    }
    ck_assert_uint_gt(taken, 1000);
}
END_TEST

TEST_SUITE(lines, lines_taken_in_batches_are_the_rows_read_one_by_one);
