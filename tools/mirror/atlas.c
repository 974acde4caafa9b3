/* The atlas of a copy in Kafka: a topic there of one partition, named after the copy's id, that
 * says whose copy it is and how the offsets map. A record is one entry.
 *
 *     key     the offset that its writer expected it to get (8)
 *     value   any number of these:
 *               1, producer id (8), promoted (1), length (1), the source     a claim
 *               2, partition (4), target offset (8), source offset (8)       a shift
 *
 * An entry that lies at another offset lost a race between two copiers, and counts for nothing. */
#include "tools/mirror/state.h"

#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <stdio.h>

#define INIT_PRODUCER_ID_VERSION 4

enum {
    ITEM_CLAIM = 1,
    ITEM_SHIFT = 2,
};

void atlas_forget(struct copy *copy)
{
    copy->atlas.position = 0;
    for (size_t i = 0; i < copy->strands.count; i++)
        copy->strands.items[i]->shifts.count = 0;
    copy_detach(copy);
}

static leat_status try_again(leat_error *err, const struct copy *copy, const char *why)
{
    error_set(err, LEAT_BUSY, "%s at the target: %s", copy->atlas_name, why);
    err->retriable = true;
    return LEAT_BUSY;
}

static leat_status locate(struct copier *copier, struct copy *copy, leat_error *err)
{
    (void)snprintf(copy->atlas_name, sizeof copy->atlas_name, ATLAS_PREFIX "%s",
                   uuid_format(copy->ids[TARGET]).text);
    leat_topics *topics;
    LEAT_TRY(leat_describe_topics(copier->clients[TARGET], copy->atlas_name, &topics, err));
    bool listed = topics->count == 1 && topics->items[0]->partition_count > 0;
    copy->atlas.copy = copy;
    copy->atlas.at[TARGET] = (struct site){
        .topic = copy->atlas_name, .leader = listed ? topics->items[0]->partitions[0]->leader : -1};
    leat_free(topics);
    return LEAT_OK;
}

static bool apply_entry(struct copy *copy, leat_bytes entry)
{
    struct reader in = reader_of(entry);
    while (in.left > 0 && in.failed_field == NULL) {
        uint8_t kind = reader_u8(&in, "kind");
        if (kind == ITEM_CLAIM) {
            copy->producer_id = reader_i64(&in, "producer id");
            copy->claim.promoted = reader_u8(&in, "promoted") != 0;
            leat_bytes source = reader_bytes(&in, reader_u8(&in, "length"), "source");
            (void)snprintf(copy->claim.source, sizeof copy->claim.source, "%.*s",
                           BYTES_ARG(source));
            continue;
        }
        uint32_t partition = reader_u32(&in, "partition");
        struct shift shift = {.target = reader_i64(&in, "target")};
        shift.source = reader_i64(&in, "source");
        if (kind != ITEM_SHIFT || shift.target < 0 || shift.source < shift.target ||
            shift.source > INT64_MAX / 2)
            return false;
        /* A partition that we come to know of later has the atlas read again. */
        if (partition < copy->strands.count)
            shifts_add(&copy->strands.items[partition]->shifts, shift);
    }
    return in.failed_field == NULL;
}

static leat_status apply_batches(struct copier *copier, struct copy *copy, leat_bytes batches,
                                 leat_error *err)
{
    struct piece piece;
    leat_status status;
    while ((status = piece_take(&batches, &piece, err)) == LEAT_OK) {
        leat_bytes records;
        LEAT_TRY(piece_open(copier, &piece, &records, err));
        for (struct record record; record_read(&records, &record);) {
            int64_t offset = piece.header.base_offset + record.offset_delta;
            if (record.key.size == sizeof offset && load_i64(record.key.data) == offset &&
                !apply_entry(copy, record.value))
                return error_set(err, LEAT_CORRUPT, "%s at the target has a malformed entry",
                                 copy->atlas_name);
        }
        copy->atlas.position = batch_next_offset(&piece.header);
        copy_detach(copy);
    }
    return status == LEAT_END ? LEAT_OK : status;
}

leat_status atlas_read(struct copier *copier, struct copy *copy, leat_error *err)
{
    struct strand *atlas = &copy->atlas;
    leat_status status = locate(copier, copy, err);
    if (status == LEAT_NOT_FOUND && copy->claim.source[0] == '\0')
        return LEAT_OK;
    LEAT_TRY(status);
    do {
        atlas->asked = atlas->position;
        strands_fetch(copier, TARGET, (struct strands){.items = &atlas, .count = 1}, 0);
        if (atlas->fetched == NULL)
            return try_again(err, copy, "it cannot be read for now");
        if (atlas->fetched->error != KAFKA_NONE)
            return error_set(err, LEAT_CORRUPT,
                             "%s at the target has lost records; delete topic '%s' there to start "
                             "again",
                             copy->atlas_name, copy->name);
        LEAT_TRY(apply_batches(copier, copy, atlas->fetched->records, err));
    } while (atlas->position < atlas->fetched->high_watermark);
    return LEAT_OK;
}

void atlas_add_shift(struct buffer *entry, int32_t partition, struct shift shift)
{
    buffer_u8(entry, ITEM_SHIFT);
    buffer_i32(entry, partition);
    buffer_i64(entry, shift.target);
    buffer_i64(entry, shift.source);
}

leat_status atlas_write(struct copier *copier, struct copy *copy, leat_bytes entry, leat_error *err)
{
    struct strand *atlas = &copy->atlas;
    uint8_t key[sizeof atlas->position];
    store_i64(key, atlas->position);
    int64_t now_ms = clock_wall_ms(copier->clients[TARGET]->loop->clock);
    struct batch_header header = {.base_time_ms = now_ms,
                                  .max_time_ms = now_ms,
                                  .producer_id = -1,
                                  .producer_epoch = -1,
                                  .base_sequence = -1,
                                  .count = 1};
    struct buffer record = {0}, batch = {0};
    record_write(&record, &(struct record){.key = bytes_of(key, sizeof key), .value = entry});
    batch_build(&batch, &header, buffer_bytes(&record), &copier->compressor, 0);
    atlas->batches = arena_copy(&copier->round, buffer_bytes(&batch));
    buffer_free(&record);
    buffer_free(&batch);

    strands_produce(copier, (struct strands){.items = &atlas, .count = 1});
    if (atlas->found == atlas->position) {
        atlas->position++;
        return LEAT_OK;
    }
    atlas_forget(copy);
    return try_again(err, copy,
                     atlas->found < 0 ? "it cannot be written for now"
                                      : "another mirror has written to it");
}

static leat_status create_atlas(struct copier *copier, struct copy *copy, leat_error *err)
{
    static const leat_setting for_ever[] = {{"cleanup.policy", "delete"},
                                            {"retention.ms", "-1"},
                                            {"retention.bytes", "-1"},
                                            {"max.message.bytes", "1048588"}};
    leat_status status = leat_create_topic(
        copier->clients[TARGET], copy->atlas_name,
        LEAT_NEW_TOPIC(.partitions = 1, .settings = for_ever, .setting_count = COUNT_OF(for_ever)),
        err);
    return status == LEAT_OK || status == LEAT_EXISTS ? locate(copier, copy, err) : status;
}

static int error_in_id(const void *response, leat_bytes *message)
{
    (void)message;
    return ((const struct init_producer_id_response *)response)->error;
}

static leat_status get_producer_id(struct copier *copier, int64_t *id, leat_error *err)
{
    leat_client *client = copier->clients[TARGET];
    struct wait wait = wait_begin(client, client->options.call_timeout_ms);
    struct init_producer_id_request request = {.producer_id = -1, .producer_epoch = -1};
    struct call call = {.key = API_INIT_PRODUCER_ID,
                        .max_version = INIT_PRODUCER_ID_VERSION,
                        .request = &request,
                        .error_in = error_in_id,
                        .arena = &copier->round};
    LEAT_TRY(call_run(client, &call, &wait, err));
    *id = ((const struct init_producer_id_response *)call.response)->producer_id;
    return LEAT_OK;
}

leat_status atlas_write_claim(struct copier *copier, struct copy *copy, const struct claim *claim,
                              leat_error *err)
{
    if (copy->claim.source[0] == '\0') {
        LEAT_TRY(create_atlas(copier, copy, err));
        LEAT_TRY(get_producer_id(copier, &copy->producer_id, err));
    }
    struct buffer entry = {0};
    buffer_u8(&entry, ITEM_CLAIM);
    buffer_i64(&entry, copy->producer_id);
    buffer_u8(&entry, claim->promoted);
    buffer_u8(&entry, (uint8_t)strlen(claim->source));
    buffer_text(&entry, claim->source);
    leat_status status = atlas_write(copier, copy, buffer_bytes(&entry), err);
    if (status == LEAT_OK)
        copy->claim = *claim;
    buffer_free(&entry);
    return status;
}
