#include "broker/replica/intake.h"
#include "common/base/rng.h"
#include "common/wire/kafka_error.h"
#include "common/wire/record.h"
#include "tests/unit/harness.h"

#define NOW_MS 1000000
#define COUNT 3

struct trial {
    struct topic_config config;
    struct intake intake;
    struct record records[COUNT];
    struct batch_header header;
    struct buffer sent;
    uint8_t *stored;
};

/* Its max time is wrong, as some clients send it. */
static struct trial given_a_batch(void)
{
    struct trial trial = {.config = {.compression = COMPRESSION_AS_PRODUCED,
                                     .gzip_level = -1,
                                     .lz4_level = 9,
                                     .zstd_level = 3,
                                     .max_message_bytes = 1000,
                                     .time_before_max_ms = INT64_MAX,
                                     .time_after_max_ms = 100},
                          .header = {.last_offset_delta = COUNT - 1,
                                     .base_time_ms = NOW_MS,
                                     .max_time_ms = -1,
                                     .producer_id = -1,
                                     .count = COUNT}};
    for (int32_t i = 0; i < COUNT; i++)
        trial.records[i] = (struct record){.time_delta_ms = i == 1 ? 50 : 0,
                                           .offset_delta = i,
                                           .key = leat_str("key"),
                                           .value = leat_str("value")};
    return trial;
}

static void encode(struct trial *trial)
{
    struct buffer records = {0};
    for (size_t i = 0; i < COUNT; i++)
        record_write(&records, &trial->records[i]);
    trial->sent.size = 0;
    batch_build(&trial->sent, &trial->header, buffer_bytes(&records), &trial->intake.compressor,
                COMPRESSION_DEFAULT_LEVEL);
    buffer_free(&records);
}

static int16_t submit(struct trial *trial)
{
    struct intake_rules rules = {.config = &trial->config,
                                 .date = {NOW_MS, NOW_MS, NOW_MS},
                                 .max_plain_bytes = 2000,
                                 .allow_zstd = true};
    leat_error err;
    trial->stored = trial->sent.data;
    return intake_check(&trial->intake, &rules, &trial->stored, trial->sent.size, &trial->header,
                        &err);
}

/* What is stored must be whole, with deltas in step and a true max time. */
static void assert_sound(struct trial *trial)
{
    struct batch_header header;
    leat_error err;
    ck_assert_ok(batch_read_header(bytes_of(trial->stored, trial->header.size), &header, &err),
                 &err);
    ck_assert(header.size == trial->header.size && batch_crc_matches(trial->stored, &header));
    struct buffer plain = {0};
    leat_bytes records;
    ck_assert_ok(batch_records(trial->stored, &header, &trial->intake.compressor, 2000, &plain,
                               &records, &err),
                 &err);
    int64_t max_time_ms = -1;
    for (int32_t i = 0; i < header.count; i++) {
        struct record record;
        ck_assert(record_read(&records, &record) && record.offset_delta == i);
        max_time_ms = MAX(max_time_ms, record_time_ms(&header, &record));
    }
    ck_assert_uint_eq(records.size, 0);
    ck_assert_int_eq(header.max_time_ms, max_time_ms);
    buffer_free(&plain);
}

static void finish(struct trial *trial)
{
    buffer_free(&trial->sent);
    intake_rest(&trial->intake);
}

START_TEST(a_batch_in_any_codec_is_stored_in_the_topics_and_copied_only_if_that_differs)
{
    for (int32_t wanted = COMPRESSION_AS_PRODUCED; wanted <= COMPRESSION_ZSTD; wanted++) {
        for (int32_t sent = COMPRESSION_NONE; sent <= COMPRESSION_ZSTD; sent++) {
            struct trial trial = given_a_batch();
            trial.config.compression = wanted;
            trial.header.attributes = (uint16_t)sent;
            encode(&trial);
            ck_assert_int_eq(submit(&trial), KAFKA_NONE);
            assert_sound(&trial);
            ck_assert_int_eq(trial.header.max_time_ms, NOW_MS + 50);
            ck_assert_int_eq(batch_compression(&trial.header), wanted < 0 ? sent : wanted);
            ck_assert_int_eq(trial.stored == trial.sent.data, wanted < 0 || wanted == sent);
            finish(&trial);
        }
    }
}
END_TEST

START_TEST(offset_deltas_that_are_out_of_step_are_renumbered)
{
    struct trial trial = given_a_batch();
    trial.records[1].offset_delta = 40;
    encode(&trial);
    ck_assert_int_eq(submit(&trial), KAFKA_NONE);
    assert_sound(&trial);
    finish(&trial);
}
END_TEST

START_TEST(log_append_time_replaces_the_times_and_a_second_check_changes_nothing)
{
    struct trial trial = given_a_batch();
    trial.config.log_append_time = true;
    trial.records[2].time_delta_ms = 5000;
    encode(&trial);
    for (int check = 0; check < 2; check++) {
        ck_assert_int_eq(submit(&trial), KAFKA_NONE);
        assert_sound(&trial);
        ck_assert_int_eq(trial.header.max_time_ms, NOW_MS);
    }
    finish(&trial);
}
END_TEST

START_TEST(refused_records_are_named_by_their_place)
{
    struct trial trial = given_a_batch();
    trial.config.compact = true;
    trial.records[1].key = leat_str(NULL);
    encode(&trial);
    ck_assert_int_eq(submit(&trial), KAFKA_INVALID_RECORD);
    ck_assert(trial.intake.fault_count == 1 && trial.intake.faults[0].index == 1);
    trial.records[2].time_delta_ms = 101;
    encode(&trial);
    ck_assert_int_eq(submit(&trial), KAFKA_INVALID_TIMESTAMP);
    ck_assert(trial.intake.fault_count == 2 && trial.intake.faults[1].index == 2);
    finish(&trial);
}
END_TEST

START_TEST(a_mutated_batch_with_a_good_crc_is_refused_or_sound)
{
    struct rng rng = {test_seed()};
    int accepted = 0;
    for (int round = 0; round < 4000; round++) {
        struct trial trial = given_a_batch();
        trial.header.attributes = (uint16_t)rng_below(&rng, 5);
        encode(&trial);
        trial.sent.data[BATCH_CRC_START + rng_below(&rng, trial.sent.size - BATCH_CRC_START)] =
            (uint8_t)rng_next(&rng);
        ck_assert_int_eq(batch_read_header(buffer_bytes(&trial.sent), &trial.header, NULL),
                         LEAT_OK);
        batch_write_header(trial.sent.data, &trial.header);
        if (submit(&trial) == KAFKA_NONE) {
            assert_sound(&trial);
            accepted++;
        }
        finish(&trial);
    }
    ck_assert(accepted > 400 && accepted < 3600);
}
END_TEST

TEST_SUITE(intake, a_batch_in_any_codec_is_stored_in_the_topics_and_copied_only_if_that_differs,
           offset_deltas_that_are_out_of_step_are_renumbered,
           log_append_time_replaces_the_times_and_a_second_check_changes_nothing,
           refused_records_are_named_by_their_place,
           a_mutated_batch_with_a_good_crc_is_refused_or_sound);
