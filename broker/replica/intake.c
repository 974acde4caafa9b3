#include "broker/replica/intake.h"

#include "common/base/error.h"
#include "common/wire/kafka_error.h"
#include "common/wire/record.h"

#define REFUSE(code, err, ...) (error_set(err, LEAT_INVALID, __VA_ARGS__), (int16_t)(code))

static int16_t check_framing(leat_bytes bytes, struct batch_header *header, leat_error *err)
{
    leat_status status = batch_read_header(bytes, header, NULL);
    if (status == LEAT_UNSUPPORTED)
        return REFUSE(bytes.data[BATCH_MAGIC_AT] < BATCH_MAGIC ? KAFKA_INVALID_RECORD
                                                               : KAFKA_CORRUPT_MESSAGE,
                      err, "only record batches of format 2 are accepted");
    if (status == LEAT_CORRUPT)
        return REFUSE(KAFKA_CORRUPT_MESSAGE, err, "the batch has an impossible length");
    if (status != LEAT_OK || header->size != bytes.size)
        return REFUSE(KAFKA_INVALID_RECORD, err,
                      "a partition takes exactly one whole batch in a request");
    return KAFKA_NONE;
}

static int16_t check_header(const struct intake_rules *rules, const uint8_t *batch,
                            const struct batch_header *header, leat_error *err)
{
    if (batch_compression(header) == COMPRESSION_ZSTD && !rules->allow_zstd)
        return REFUSE(KAFKA_UNSUPPORTED_COMPRESSION_TYPE, err,
                      "zstd needs version 7 of Produce or later");
    if (header->base_offset != 0)
        return REFUSE(KAFKA_INVALID_RECORD, err, "the batch's base offset must be 0");
    if (header->size > (size_t)rules->config->max_message_bytes)
        return REFUSE(KAFKA_MESSAGE_TOO_LARGE, err,
                      "the batch has %zu bytes, and max.message.bytes is %d", header->size,
                      rules->config->max_message_bytes);
    if (!batch_crc_matches(batch, header))
        return REFUSE(KAFKA_CORRUPT_MESSAGE, err, "the batch fails its CRC");
    if (header->count <= 0 || header->last_offset_delta != header->count - 1)
        return REFUSE(KAFKA_INVALID_RECORD, err,
                      "the batch counts %d records, and its last offset delta is %d", header->count,
                      header->last_offset_delta);
    if ((header->attributes & BATCH_CONTROL) != 0)
        return REFUSE(KAFKA_INVALID_RECORD, err, "clients may not write control batches");
    if (header->producer_id >= 0 && header->base_sequence < 0)
        return REFUSE(KAFKA_INVALID_RECORD, err, "a batch with a producer id needs a sequence");
    bool transactional = (header->attributes & BATCH_TRANSACTIONAL) != 0;
    if (transactional && !rules->has_transactional_id)
        return REFUSE(KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED, err,
                      "a transactional batch needs a transactional id");
    if (transactional && header->producer_id < 0)
        return REFUSE(KAFKA_INVALID_RECORD, err, "a transactional batch needs a producer id");
    return KAFKA_NONE;
}

struct findings {
    int64_t max_time_ms;
    bool out_of_step;
    bool bad_time;
};

static void note_fault(struct intake *intake, int32_t index, const char *cause)
{
    if (intake->fault_count < MAX_RECORD_FAULTS)
        intake->faults[intake->fault_count++] = (struct record_fault){index, cause};
}

static int16_t check_records(struct intake *intake, const struct intake_rules *rules,
                             const struct batch_header *header, leat_bytes records,
                             struct findings *found, leat_error *err)
{
    const struct topic_config *config = rules->config;
    bool needs_keys = config->compact;
    int64_t earliest_ms = INT64_MIN;
    int64_t latest_ms = INT64_MAX;
    if (!config->log_append_time) {
        earliest_ms = rules->date.earliest_ms - config->time_before_max_ms;
        latest_ms = rules->date.latest_ms +
                    MIN(config->time_after_max_ms, INT64_MAX - rules->date.latest_ms);
    }
    struct findings so_far = {.max_time_ms = -1};
    for (int32_t i = 0; i < header->count; i++) {
        struct record record;
        if (!record_read(&records, &record))
            return REFUSE(KAFKA_INVALID_RECORD, err,
                          "record %d of the batch is malformed or missing", i);
        int64_t time_ms =
            (int64_t)((uint64_t)header->base_time_ms + (uint64_t)record.time_delta_ms);
        so_far.max_time_ms = MAX(so_far.max_time_ms, time_ms);
        so_far.out_of_step |= record.offset_delta != i;
        if (needs_keys && record.key.data == NULL) {
            note_fault(intake, i, "a compacted topic takes no record without a key");
        } else if ((time_ms < earliest_ms || time_ms > latest_ms) && time_ms != -1) {
            so_far.bad_time = true;
            note_fault(
                intake, i,
                time_ms < earliest_ms
                    ? "its time is further back than message.timestamp.before.max.ms allows"
                    : "its time is further ahead than message.timestamp.after.max.ms allows");
        }
    }
    *found = so_far;
    if (records.size > 0)
        return REFUSE(KAFKA_INVALID_RECORD, err, "the batch has bytes after its last record");
    if (intake->fault_count > 0)
        return REFUSE(found->bad_time ? KAFKA_INVALID_TIMESTAMP : KAFKA_INVALID_RECORD, err,
                      "record %d of the batch is refused: %s", intake->faults[0].index,
                      intake->faults[0].cause);
    return KAFKA_NONE;
}

static leat_bytes renumber(struct intake *intake, leat_bytes records)
{
    intake->renumbered.size = 0;
    struct record record;
    for (int32_t i = 0; records.size > 0 && record_read(&records, &record); i++) {
        record.offset_delta = i;
        record_write(&intake->renumbered, &record);
    }
    return buffer_bytes(&intake->renumbered);
}

static int level_for(const struct topic_config *config, enum compression codec)
{
    if (codec == COMPRESSION_GZIP)
        return config->gzip_level;
    if (codec == COMPRESSION_LZ4)
        return config->lz4_level;
    return codec == COMPRESSION_ZSTD ? config->zstd_level : COMPRESSION_DEFAULT_LEVEL;
}

static int16_t unpack(struct intake *intake, const struct intake_rules *rules, const uint8_t *batch,
                      const struct batch_header *header, leat_bytes *records, leat_error *err)
{
    leat_status status = batch_records(batch, header, &intake->compressor, rules->max_plain_bytes,
                                       &intake->plain, records, err);
    if (batch_compression(header) != COMPRESSION_NONE)
        intake->unpacked_bytes += status == LEAT_OK ? records->size : rules->max_plain_bytes;
    if (status == LEAT_FULL)
        return REFUSE(KAFKA_MESSAGE_TOO_LARGE, err,
                      "the batch unpacks to more than message.max.decompressed.bytes, %zu",
                      rules->max_plain_bytes);
    return status == LEAT_OK ? KAFKA_NONE : KAFKA_INVALID_RECORD;
}

int16_t intake_check(struct intake *intake, const struct intake_rules *rules, uint8_t **batch,
                     size_t size, struct batch_header *header, leat_error *err)
{
    const struct topic_config *config = rules->config;
    intake->fault_count = 0;
    leat_bytes records = {0};
    struct findings found = {0};
    int16_t error = check_framing(bytes_of(*batch, size), header, err);
    intake->framed = error == KAFKA_NONE;
    if (error == KAFKA_NONE)
        error = check_header(rules, *batch, header, err);
    if (error == KAFKA_NONE)
        error = unpack(intake, rules, *batch, header, &records, err);
    if (error == KAFKA_NONE)
        error = check_records(intake, rules, header, records, &found, err);
    if (error != KAFKA_NONE)
        return error;

    enum compression codec = config->compression == COMPRESSION_AS_PRODUCED
                                 ? batch_compression(header)
                                 : (enum compression)config->compression;
    bool rebuild = found.out_of_step || codec != batch_compression(header);
    uint16_t attributes = (uint16_t)(codec | (header->attributes & BATCH_TRANSACTIONAL) |
                                     (config->log_append_time ? BATCH_APPEND_TIME : 0));
    int64_t max_time_ms = config->log_append_time ? rules->date.wall_ms : found.max_time_ms;
    bool mend = attributes != header->attributes || max_time_ms != header->max_time_ms;
    header->attributes = attributes;
    header->max_time_ms = max_time_ms;
    if (!rebuild) {
        if (mend)
            batch_write_header(*batch, header);
        return KAFKA_NONE;
    }
    intake->rebuilt.size = 0;
    batch_build(&intake->rebuilt, header, found.out_of_step ? renumber(intake, records) : records,
                &intake->compressor, level_for(config, codec));
    *batch = intake->rebuilt.data;
    if (header->size > (size_t)config->max_message_bytes)
        return REFUSE(
            KAFKA_MESSAGE_TOO_LARGE, err,
            "in the topic's compression the batch has %zu bytes, and max.message.bytes is %d",
            header->size, config->max_message_bytes);
    return KAFKA_NONE;
}

static int16_t check_copied_header(leat_bytes batches, struct batch_header *header, leat_error *err)
{
    const int allowed = BATCH_COMPRESSION_MASK | BATCH_APPEND_TIME | BATCH_DELETE_HORIZON;
    if (batch_read_header(batches, header, NULL) != LEAT_OK || header->size > batches.size)
        return REFUSE(KAFKA_INVALID_RECORD, err, "the bytes are not whole batches of format 2");
    if (!batch_crc_matches(batches.data, header))
        return REFUSE(KAFKA_CORRUPT_MESSAGE, err, "the batch fails its CRC");
    if (header->producer_id != -1 || header->base_sequence != -1 ||
        (header->attributes & ~allowed) != 0)
        return REFUSE(KAFKA_INVALID_RECORD, err,
                      "a mirror takes no producer id, transaction or control batch");
    if (header->base_offset < 0 || header->base_offset > INT64_MAX / 2 || header->count < 0 ||
        header->last_offset_delta < 0)
        return REFUSE(KAFKA_INVALID_RECORD, err, "the batch has impossible offsets");
    return KAFKA_NONE;
}

int16_t intake_check_copy(struct intake *intake, leat_bytes batches, size_t max_plain_bytes,
                          struct batch_header *header, leat_error *err)
{
    leat_bytes records = {0};
    int16_t error = check_copied_header(batches, header, err);
    if (error == KAFKA_NONE)
        error = unpack(intake, &(struct intake_rules){.max_plain_bytes = max_plain_bytes},
                       batches.data, header, &records, err);
    if (error != KAFKA_NONE)
        return error;
    for (int32_t i = 0, last_delta = -1; i < header->count; i++) {
        struct record record;
        if (!record_read(&records, &record) || record.offset_delta <= last_delta ||
            record.offset_delta > header->last_offset_delta)
            return REFUSE(KAFKA_INVALID_RECORD, err,
                          "record %d of the batch is malformed, missing or out of place", i);
        last_delta = record.offset_delta;
    }
    if (records.size > 0)
        return REFUSE(KAFKA_INVALID_RECORD, err, "the batch has bytes after its last record");
    return KAFKA_NONE;
}

void intake_rest(struct intake *intake)
{
    compressor_free(&intake->compressor);
    buffer_free(&intake->plain);
    buffer_free(&intake->renumbered);
    buffer_free(&intake->rebuilt);
}
