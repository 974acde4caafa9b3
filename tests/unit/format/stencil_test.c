#include "client/format/json_stencil.h"
#include "client/format/json_write.h"
#include "common/base/rng.h"
#include "tests/unit/format/decodings.h"
#include "tests/unit/harness.h"

#include <stdlib.h>

#define ONE_OF(rng, array) ((array)[rng_below(rng, COUNT_OF(array))])

/* Each @ is a value. */
static const char *const shapes[] = {
    "{\"a\":@,\"b\":@}",
    "{\"a\":@}",
    " { \"a\" : @ , \"a very long name indeed\" : @ , \"b\":@ }\r\n",
    "{\"b\":{\"c\":@,\"d\":@},\"a\":@}",
    "{\"A\":@,\"b\":[@,@],\"a\":@,\"a\":@}",
    "{\"b.c\":@,\"b\":@}",
    "[@,@]",
};
static const char *const paths[] = {"a", "a", "b", "b.c", "b.1", "0", "z"};
static const char *const odd_values[] = {
    "null",
    "true",
    "false",
    "0",
    "-0",
    "-0.0",
    "00",
    "01",
    "-",
    "1.",
    ".5",
    "1e3",
    "1E-2",
    "1.50",
    "+1",
    "20240131093000",
    "9223372036854775807",
    "9223372036854775808",
    "0.1234567890123456789",
    "\"\"",
    "\"12\"",
    "\"a\\\"b\"",
    "\"é\"",
    "\"seven b\xff\"",
    "\"tab\t\"",
    "\"longer than sixteen bytes\\n\"",
    "\"2024-02-30T09:30:00Z\"",
    "\"2024-01-31T24:00:01Z\"",
    "\"2024-01-31T24:00:00Z\"",
    "\"2024-01-31T09:30:60Z\"",
    "\"2024-01-31T09:30:05+01:00\"",
    "\"2024-01-31T09:30:05.12Z\"",
    "\"2024-01-31\"",
    "{}",
    "{\"c\":4}",
    "[1,2]",
    "[1,]",
    "",
};

static void add_digits(struct rng *rng, struct buffer *out, uint64_t most)
{
    for (uint64_t left = 1 + rng_below(rng, most); left > 0; left--)
        buffer_u8(out, (uint8_t)('0' + rng_below(rng, 10)));
}

static void add_value(struct rng *rng, struct buffer *out, leat_type type)
{
    type = rng_one_in(rng, 8) ? (leat_type)rng_below(rng, LEAT_JSON + 1) : type;
    if (type == LEAT_TEXT) {
        buffer_format(out, "\"%.*s\"", (int)rng_below(rng, 30),
                      "plain text, [1] {and} ~more!# \x7f");
    } else if (type == LEAT_TIMESTAMP && rng_one_in(rng, 2)) {
        buffer_format(out, "\"2024-01-31%c09:3%d:%02d%s%s\"", "T "[rng_below(rng, 2)],
                      (int)rng_below(rng, 2), (int)rng_below(rng, 60),
                      rng_one_in(rng, 2) ? ".047" : "", rng_one_in(rng, 2) ? "Z" : "");
    } else if (type >= LEAT_INTEGER && type <= LEAT_TIMESTAMP) {
        buffer_text(out, rng_one_in(rng, 4) ? "-" : "");
        add_digits(rng, out, 18);
        if ((type == LEAT_DECIMAL || type == LEAT_DOUBLE) && rng_one_in(rng, 2)) {
            buffer_u8(out, '.');
            add_digits(rng, out, type == LEAT_DOUBLE ? 17 : 4);
        }
    } else {
        buffer_text(out, ONE_OF(rng, odd_values));
    }
}

/* In memory of its exact size, so that the sanitizer sees a read past either end. */
static leat_bytes make_record(struct rng *rng, const char *shape, leat_type type)
{
    struct buffer text = {0};
    for (const char *at = shape; *at != '\0'; at++) {
        if (*at == '@')
            add_value(rng, &text, type);
        else
            buffer_u8(&text, (uint8_t)*at);
    }
    ASSERT(text.data != NULL);
    if (rng_one_in(rng, 10))
        text.data[rng_below(rng, text.size)] = (uint8_t) "\"\\,}0e. \0\x80"[rng_below(rng, 10)];
    size_t size = rng_one_in(rng, 20) ? 1 + rng_below(rng, text.size) : text.size;
    leat_bytes record = {memcpy(mem_alloc(size), text.data, size), size};
    buffer_free(&text);
    return record;
}

START_TEST(a_record_gives_the_same_row_or_fault_with_stencils_as_without)
{
    struct rng rng = {test_seed()};
    struct time_zone *zone;
    ck_assert_int_eq(time_zone_open("+05:30", &zone, NULL), LEAT_OK);
    size_t fitted = 0;
    for (int round = 0; round < 400; round++) {
        leat_type type = (leat_type)(1 + rng_below(&rng, LEAT_JSON));
        struct column_spec specs[2] = {
            {ONE_OF(&rng, paths), type, type == LEAT_DECIMAL ? (int)rng_below(&rng, 25) : 0},
            {ONE_OF(&rng, paths), LEAT_JSON, 0}};
        size_t count = rng_below(&rng, 3);
        struct column_batch *fast = column_batch_new(specs, count);
        struct column_batch *slow = column_batch_new(specs, count);
        fast->times = slow->times =
            (struct timestamp_options){.unit = (enum time_unit)rng_below(&rng, TIME_MICROSECONDS),
                                       .zone = rng_one_in(&rng, 3) ? zone : NULL};
        const char *usual = ONE_OF(&rng, shapes);
        leat_bytes records[150];
        for (size_t i = 0; i < COUNT_OF(records); i++)
            records[i] =
                make_record(&rng, rng_one_in(&rng, 5) ? ONE_OF(&rng, shapes) : usual, type);
        fitted += decodings_compare(fast, slow, records, COUNT_OF(records));
        for (size_t i = 0; i < COUNT_OF(records); i++)
            bytes_free(records[i]);
        column_batch_free(fast);
        column_batch_free(slow);
    }
    ck_assert_uint_gt(fitted, 10000);
    time_zone_free(zone);
}
END_TEST

START_TEST(a_short_double_is_written_as_printf_would)
{
    struct rng rng = {test_seed()};
    struct buffer ours = {0};
    struct buffer theirs = {0};
    for (int round = 0; round < 5000; round++) {
        double value = (double)((int64_t)rng_next(&rng) >> (15 + rng_below(&rng, 48))) /
                       (rng_one_in(&rng, 2) ? 1e6 : 1e2);
        ours.size = theirs.size = 0;
        json_write_double(&ours, value);
        buffer_format(&theirs, "%.15g", value);
        buffer_text(&theirs, strpbrk((const char *)theirs.data, ".e") == NULL ? ".0" : "");
        if (!bytes_equal(buffer_bytes(&ours), buffer_bytes(&theirs)))
            ck_abort_msg("%.*s, not %.*s", BYTES_ARG(buffer_bytes(&ours)),
                         BYTES_ARG(buffer_bytes(&theirs)));
    }
    buffer_free(&ours);
    buffer_free(&theirs);
}
END_TEST

TEST_SUITE(stencil, a_record_gives_the_same_row_or_fault_with_stencils_as_without,
           a_short_double_is_written_as_printf_would);
