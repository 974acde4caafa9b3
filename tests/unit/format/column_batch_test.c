#include "tests/unit/format/transcript.h"

#include "client/format/column_batch.h"
#include "client/format/json_write.h"

static const struct column_spec specs[] = {
    {"ok", LEAT_BOOLEAN, 0},  {"count", LEAT_INTEGER, 0},  {"price", LEAT_DECIMAL, 2},
    {"at.x", LEAT_DOUBLE, 0}, {"time", LEAT_TIMESTAMP, 0}, {"code", LEAT_TEXT, 0},
    {"extra", LEAT_JSON, 0},
};

static void expect_row(const struct column_batch *batch, size_t row, const char *expected)
{
    struct buffer json = {0};
    columns_write_json(&json, batch->columns, batch->column_count, row);
    buffer_u8(&json, 0);
    ck_assert_str_eq((const char *)json.data, expected);
    buffer_free(&json);
}

START_TEST(records_become_typed_columns_with_their_text_left_in_place)
{
    struct column_batch *batch = column_batch_new(specs, COUNT_OF(specs));
    const char *record = "{\"code\":\"00123\",\"ok\":true,\"count\":12.0,\"price\":\"-0.5\","
                         "\"at\":{\"x\":2},\"time\":1706736600,\"extra\":[1, \"a b\"]}";
    leat_error err;
    ck_assert_ok(column_batch_add_json(batch, leat_str(record), &err), &err);
    ck_assert_ok(column_batch_add_json(batch, leat_str("{\"count\":null,\"code\":1.10}"), &err),
                 &err);
    ck_assert(batch->columns[2].decimals[0] == -50);
    ck_assert_ptr_eq(batch->columns[5].texts[0].data, strstr(record, "00123"));
    ck_assert(batch->columns[1].nulls[1] && batch->columns[1].integers[1] == 0);
    expect_row(batch, 0,
               "{\"ok\":true,\"count\":12,\"price\":-0.50,\"at.x\":2.0,\"time\":"
               "\"2024-01-31T21:30:00.000Z\",\"code\":\"00123\",\"extra\":[1,\"a b\"]}");
    expect_row(batch, 1,
               "{\"ok\":null,\"count\":null,\"price\":null,\"at.x\":null,\"time\":null,"
               "\"code\":\"1.10\",\"extra\":null}");
    column_batch_free(batch);
}
END_TEST

START_TEST(a_value_that_does_not_fit_adds_no_row)
{
    static const char *const records[] = {
        "{\"ok\":1}",        "{\"count\":1.5}",  "{\"count\":9223372036854775808}",
        "{\"price\":0.001}", "{\"price\":1e36}", "{\"at\":{\"x\":1e999}}",
        "{\"time\":[]}",     "{\"unread\":tru}"};
    struct column_batch *batch = column_batch_new(specs, COUNT_OF(specs));
    leat_error err;
    for (size_t i = 0; i < COUNT_OF(records); i++)
        ck_assert_msg(column_batch_add_json(batch, leat_str(records[i]), &err) == LEAT_CORRUPT,
                      "%s", records[i]);
    ck_assert_uint_eq(batch->row_count, 0);
    ck_assert_int_eq(column_batch_add_json(batch, leat_str(records[1]), &err), LEAT_CORRUPT);
    ck_assert_str_eq(err.message, "field count: \"1.5\" is not a whole number of 64 bits");
    column_batch_free(batch);
}
END_TEST

START_TEST(a_table_fills_columns_that_outlive_its_reader)
{
    struct read_options options = {
        FORMAT_CSV, .fields = WORDS("ok", "count", "price", "x", "time", "code", "code")};
    struct column_batch *batch = column_batch_new(specs, COUNT_OF(specs));
    struct row_reader *reader;
    struct row row;
    leat_error err;
    ck_assert_ok(row_reader_open(&options, &reader, &err), &err);
    row_reader_feed(reader,
                    leat_str("OK;Count;Price;X;Time;Code\nTRUE;NA;1.234,5;0,25;31.01.2024;007\n"));
    row_reader_finish(reader);
    ck_assert_ok(row_reader_next(reader, &row, &err), &err);
    ck_assert_ok(column_batch_add_fields(batch, row.fields, &err), &err);
    row_reader_close(reader);
    expect_row(batch, 0,
               "{\"ok\":true,\"count\":null,\"price\":1234.50,\"at.x\":0.25,\"time\":"
               "\"2024-01-31T00:00:00.000Z\",\"code\":\"007\",\"extra\":\"007\"}");
    column_batch_free(batch);
}
END_TEST

static void make_record(struct rng *rng, struct buffer *out)
{
    static const char *const texts[] = {"null", "\"\"", "\"é\\n\\\"\"", "\"007\""};
    char time[TIMESTAMP_TEXT_BYTES];
    buffer_format(out, "{\"ok\":%s,\"count\":", rng_one_in(rng, 2) ? "true" : "false");
    json_write_integer(out, rng_one_in(rng, 50) ? INT64_MIN : (int64_t)rng_next(rng));
    buffer_text(out, ",\"price\":");
    json_write_integer(out, (int64_t)rng_next(rng));
    buffer_format(out, ".%02d,\"at.x\":", (int)rng_below(rng, 100));
    json_write_double(out, (double)rng_next(rng) / 1e9);
    buffer_format(out, ",\"time\":\"%s\"", timestamp_format((int64_t)(rng_next(rng) >> 20), time));
    buffer_format(out, ",\"code\":%s", PICK(rng, texts));
    buffer_format(out, ",\"extra\":%s}", PICK(rng, texts));
}

START_TEST(full_batches_are_written_as_they_were_read)
{
    struct rng rng = {test_seed()};
    struct column_batch *batch = column_batch_new(specs, COUNT_OF(specs));
    struct buffer records[COLUMN_BATCH_ROWS] = {0};
    leat_error err;
    for (int round = 0; round < 2; round++) {
        for (size_t row = 0; !column_batch_is_full(batch); row++) {
            make_record(&rng, &records[row]);
            ck_assert_ok(column_batch_add_json(batch, buffer_bytes(&records[row]), &err), &err);
        }
        for (size_t row = 0; row < COLUMN_BATCH_ROWS; row++) {
            expect_row(batch, row, (const char *)records[row].data);
            buffer_free(&records[row]);
        }
        column_batch_clear(batch);
    }
    column_batch_free(batch);
}
END_TEST

TEST_SUITE(column_batch, records_become_typed_columns_with_their_text_left_in_place,
           a_value_that_does_not_fit_adds_no_row, a_table_fills_columns_that_outlive_its_reader,
           full_batches_are_written_as_they_were_read);
