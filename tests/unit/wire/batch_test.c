#include "common/wire/record.h"
#include "tests/unit/harness.h"
#include "tests/unit/wire/properties.h"
#include "tests/unit/wire/samples.h"

#include <stdlib.h>

/* The same two records, in hexadecimal, as Kafka 4.2's Java client writes them with each codec. */
static const char *const java_batches[] = {
    [COMPRESSION_NONE] =
        "0000000000000007000000610000000502c2b7fe180000000000010000018bcfe568000000018bcfe5692c"
        "000000000000002a00030000000b000000024e0000000a616c696365306c616d70206c616d70206c616d70"
        "206c616d70206c616d7002026802760e00d80402010100",
    [COMPRESSION_GZIP] =
        "0000000000000007000000640000000502dac8331a0001000000010000018bcfe568000000018bcfe5692c"
        "000000000000002a00030000000b000000021f8b08000000000000fff3636060e04accc94c4e35c849cc2d"
        "50c0423031653095f131dc606162646400000f5e48bb30000000",
    [COMPRESSION_SNAPPY] =
        "000000000000000700000068000000050200a509360002000000010000018bcfe568000000018bcfe5692c"
        "000000000000002a00030000000b0000000282534e4150505900000000010000000100000023303c4e0000"
        "000a616c696365306c616d70204a05003002026802760e00d80402010100",
    [COMPRESSION_LZ4] =
        "000000000000000700000063000000050224ad3cc40003000000010000018bcfe568000000018bcfe5692c"
        "000000000000002a00030000000b0000000204224d1860408223000000ff014e0000000a616c696365306c"
        "616d7020050000d002026802760e00d8040201010000000000",
    [COMPRESSION_ZSTD] =
        "000000000000000700000060000000050254fc02f30004000000010000018bcfe568000000018bcfe5692c"
        "000000000000002a00030000000b0000000228b52ffd00581c0100e84e0000000a616c696365306c616d70"
        "2002026802760e00d804020101000100909425010000",
};

static struct buffer from_hex(const char *hex)
{
    struct buffer bytes = {0};
    for (; *hex != '\0'; hex += 2)
        buffer_u8(&bytes, (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16));
    return bytes;
}

static void assert_java_records(const struct batch_header *header, leat_bytes records)
{
    struct record first, second;
    leat_bytes name, value;
    ck_assert(record_read(&records, &first) && record_read(&records, &second));
    ck_assert_uint_eq(records.size, 0);
    ck_assert(bytes_is(first.key, "alice") && bytes_is(first.value, "lamp lamp lamp lamp lamp"));
    ck_assert(first.header_count == 1 && record_read_header(&first.headers, &name, &value));
    ck_assert(bytes_is(name, "h") && bytes_is(value, "v"));
    ck_assert(second.key.data == NULL && second.value.data == NULL && second.offset_delta == 1);
    ck_assert_int_eq(record_time_ms(header, &second), 1700000000300);
}

START_TEST(batches_that_java_wrote_are_read_with_every_codec)
{
    struct compressor compressor = {0};
    struct buffer scratch = {0};
    leat_error err;
    for (size_t codec = 0; codec < COUNT_OF(java_batches); codec++) {
        struct buffer batch = from_hex(java_batches[codec]);
        struct batch_header header;
        ck_assert_ok(batch_read_header(buffer_bytes(&batch), &header, &err), &err);
        ck_assert(header.size == batch.size && batch_crc_matches(batch.data, &header));
        ck_assert(batch_compression(&header) == codec && header.count == 2);
        ck_assert(header.base_offset == 7 && batch_next_offset(&header) == 9);
        ck_assert(header.producer_id == 42 && header.producer_epoch == 3);
        ck_assert(header.base_sequence == 11 && header.leader_epoch == 5);

        leat_bytes records;
        ck_assert_ok(batch_records(batch.data, &header, &compressor, 99, &scratch, &records, &err),
                     &err);
        assert_java_records(&header, records);
        ck_assert(batch_records(batch.data, &header, &compressor, 9, &scratch, &records, &err) ==
                  LEAT_FULL);
        buffer_free(&batch);
    }
    buffer_free(&scratch);
    compressor_free(&compressor);
}
END_TEST

START_TEST(we_write_the_same_bytes_as_java)
{
    struct buffer headers = {0}, records = {0}, batch = {0};
    record_write_header(&headers, leat_str("h"), leat_str("v"));
    record_write(&records, &(struct record){.key = leat_str("alice"),
                                            .value = leat_str("lamp lamp lamp lamp lamp"),
                                            .header_count = 1,
                                            .headers = buffer_bytes(&headers)});
    record_write(&records, &(struct record){.time_delta_ms = 300, .offset_delta = 1});
    struct batch_header header = {
        .last_offset_delta = 1,
        .base_time_ms = 1700000000000,
        .max_time_ms = 1700000000300,
        .producer_id = 42,
        .producer_epoch = 3,
        .base_sequence = 11,
        .count = 2,
    };
    batch_build(&batch, &header, buffer_bytes(&records), NULL, 0);
    batch_stamp(batch.data, 7, 5);

    struct buffer expected = from_hex(java_batches[COMPRESSION_NONE]);
    ck_assert_bytes_eq(buffer_bytes(&batch), buffer_bytes(&expected));
    buffer_free(&expected);
    buffer_free(&headers);
    buffer_free(&records);
    buffer_free(&batch);
}
END_TEST

START_TEST(a_header_is_short_of_another_format_or_impossible)
{
    struct buffer batch = from_hex(java_batches[COMPRESSION_NONE]);
    struct batch_header header;
    for (size_t size = 0; size < BATCH_HEADER_BYTES; size++)
        ck_assert_int_eq(batch_read_header(bytes_of(batch.data, size), &header, NULL), LEAT_END);

    const int32_t impossible[] = {INT32_MIN, -1, 0, 48, INT32_MAX};
    for (size_t i = 0; i < COUNT_OF(impossible); i++) {
        store_i32(batch.data + 8, impossible[i]);
        ck_assert_int_eq(batch_read_header(buffer_bytes(&batch), &header, NULL), LEAT_CORRUPT);
    }
    store_i32(batch.data + 8, 22);
    batch.data[16] = 1;
    ck_assert_int_eq(batch_read_header(bytes_of(batch.data, 34), &header, NULL), LEAT_UNSUPPORTED);
    buffer_free(&batch);
}
END_TEST

START_TEST(the_crc_covers_every_byte_from_the_attributes_on)
{
    struct buffer batch = from_hex(java_batches[COMPRESSION_NONE]);
    struct batch_header header;
    ck_assert_int_eq(batch_read_header(buffer_bytes(&batch), &header, NULL), LEAT_OK);
    for (size_t i = 0; i < batch.size; i++) {
        batch.data[i] ^= 1;
        ck_assert(batch_crc_matches(batch.data, &header) == (i < BATCH_CRC_START));
        batch.data[i] ^= 1;
    }
    buffer_free(&batch);
}
END_TEST

START_TEST(varints_keep_every_value_and_refuse_what_is_too_wide)
{
    struct rng rng = {test_seed()};
    for (int i = 0; i < 3000; i++) {
        int64_t value = sample_number(&rng), read = 0;
        uint8_t bytes[VARINT_MAX_BYTES];
        const uint8_t *end = varint_put(bytes, value);
        ck_assert_uint_eq((size_t)(end - bytes), varint_size(value));
        ck_assert(varint_take(bytes, end, 64, &read) == end && read == value);
        ck_assert(varint_take(bytes, end - 1, 64, &read) == NULL);
        bool fits = value >= INT32_MIN && value <= INT32_MAX;
        ck_assert(varint_take(bytes, end, 32, &read) == (fits ? end : NULL));
    }
    int64_t read;
    const uint8_t padded[] = {0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0};
    ck_assert(varint_take(padded, padded + 11, 64, &read) == NULL);
    ck_assert(varint_take(padded + 5, padded + 11, 32, &read) == NULL);
    ck_assert(varint_take(padded + 6, padded + 11, 32, &read) == padded + 11);
}
END_TEST

START_TEST(a_record_that_disagrees_with_itself_is_refused)
{
    const leat_bytes good = LITERAL("\22\0\0\0\1\1\2\2h\1");
    const leat_bytes bad[] = {
        LITERAL(""),
        LITERAL("\0"),                   /* No body. */
        LITERAL("\1"),                   /* A null body. */
        LITERAL("\16\0\0\0\1\1\0"),      /* Longer than the input. */
        LITERAL("\16\0\0\0\1\1\0x"),     /* Longer than its contents. */
        LITERAL("\12\0\0\0\1\1\0"),      /* Shorter than its contents. */
        LITERAL("\14\0\0\0\3\1\0"),      /* A key of length -2. */
        LITERAL("\14\0\0\0\1\4\0more"),  /* A value that runs into the next record. */
        LITERAL("\14\0\0\0\1\1\1"),      /* A header count of -1. */
        LITERAL("\22\0\0\0\1\1\4\2h\1"), /* Fewer headers than counted. */
        LITERAL("\22\0\0\0\1\1\0\2h\1"), /* More. */
        LITERAL("\20\0\0\0\1\1\2\1\1"),  /* A header with a null key. */
    };
    struct record record;
    leat_bytes records = good;
    ck_assert(record_read(&records, &record) && records.size == 0);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        records = bad[i];
        ck_assert_msg(!record_read(&records, &record), "bad record %zu was accepted", i);
        ck_assert_uint_eq(records.size, bad[i].size);
    }
}
END_TEST

static leat_bytes random_part(struct rng *rng, const struct buffer *text)
{
    if (rng_one_in(rng, 5))
        return bytes_of(NULL, 0);
    size_t size = rng_below(rng, rng_one_in(rng, 10) ? text->size : 20);
    return bytes_of(text->data + text->size - size, size);
}

static struct buffer random_batch(struct rng *rng, enum compression codec)
{
    struct buffer text = {0}, headers = {0}, records = {0}, batch = {0};
    sample_text(rng, 300, &text);
    struct batch_header header = {.attributes = (uint16_t)codec, .count = 1};
    header.count += (int32_t)rng_below(rng, 6);
    for (int32_t i = 0; i < header.count; i++) {
        struct record record = {.time_delta_ms = sample_number(rng), .offset_delta = i};
        record.key = random_part(rng, &text);
        record.value = random_part(rng, &text);
        for (headers.size = 0; rng_one_in(rng, 2); record.header_count++)
            record_write_header(&headers, leat_str("name"), random_part(rng, &text));
        record.headers = buffer_bytes(&headers);
        record_write(&records, &record);
    }
    struct compressor compressor = {0};
    batch_build(&batch, &header, buffer_bytes(&records), &compressor, COMPRESSION_DEFAULT_LEVEL);
    compressor_free(&compressor);
    buffer_free(&text);
    buffer_free(&headers);
    buffer_free(&records);
    return batch;
}

START_TEST(random_batches_are_read_and_damaged_ones_stay_within_bounds)
{
    struct rng rng = {test_seed()};
    int refused = 0;
    for (unsigned i = 0; i < 200; i++) {
        struct buffer batch = random_batch(&rng, (enum compression)(i % (COMPRESSION_ZSTD + 1)));
        ck_assert(batch_properties_hold(buffer_bytes(&batch)));
        for (int j = 0; j < 20; j++) {
            size_t first = j == 0 ? 0 : BATCH_HEADER_BYTES;
            leat_bytes changed = sample_mutation(&rng, buffer_bytes(&batch), first);
            refused += !batch_properties_hold(changed);
            bytes_free(changed);
        }
        buffer_free(&batch);
    }
    ck_assert_int_gt(refused, 500);
}
END_TEST

TEST_SUITE(batch, batches_that_java_wrote_are_read_with_every_codec,
           we_write_the_same_bytes_as_java, a_header_is_short_of_another_format_or_impossible,
           the_crc_covers_every_byte_from_the_attributes_on,
           varints_keep_every_value_and_refuse_what_is_too_wide,
           a_record_that_disagrees_with_itself_is_refused,
           random_batches_are_read_and_damaged_ones_stay_within_bounds);
