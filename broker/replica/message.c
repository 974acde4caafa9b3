#include "broker/replica/message.h"

#include "common/base/error.h"

#define HEADER_BYTES 29
/* Far beyond any real offset or time, and safe to add to. */
#define MAX_NUMBER (INT64_MAX / 2)

/* A field is an offset or a time, unless it is the one that holds an epoch. */
static const struct layout {
    uint8_t field_count;
    int8_t epoch_field;
    bool has_batches;
} layouts[MESSAGE_KIND_COUNT] = {
    [MESSAGE_INVITE] = {0, -1, false},     [MESSAGE_FOLLOW] = {3, 2, false},
    [MESSAGE_CUT] = {2, 1, false},         [MESSAGE_RESTART] = {2, -1, false},
    [MESSAGE_NEWS] = {3, -1, false},       [MESSAGE_PUSH] = {3, -1, true},
    [MESSAGE_ACK] = {3, -1, false},        [MESSAGE_LEAVE] = {0, -1, false},
    [MESSAGE_ASK_REPAIR] = {3, -1, false}, [MESSAGE_REPAIR] = {3, -1, true},
    [MESSAGE_PRODUCERS] = {0, -1, true},
};

struct ack ack_of(const struct log *log)
{
    struct log_bounds bounds = log_bounds(log);
    return (struct ack){bounds.durable_end, bounds.start, log_cleaned_end(log)};
}

void message_write_head(const struct message *message, struct buffer *out)
{
    const struct layout *layout = &layouts[message->kind];
    uint8_t *at = buffer_extend(out, HEADER_BYTES + layout->field_count * sizeof(int64_t));
    at[0] = (uint8_t)message->kind;
    memcpy(at + 1, message->id.topic.bytes, sizeof message->id.topic.bytes);
    store_i32(at + 17, message->id.partition);
    store_i32(at + 21, message->epoch);
    store_u32(at + 25, message->attempt);
    for (size_t i = 0; i < layout->field_count; i++)
        store_i64(at + HEADER_BYTES + i * sizeof(int64_t), message->fields[i]);
    if (layout->has_batches)
        buffer_u32(out, (uint32_t)message->batches.size);
}

void message_write(const struct message *message, struct buffer *out)
{
    message_write_head(message, out);
    if (layouts[message->kind].has_batches)
        buffer_put(out, message->batches.data, message->batches.size);
}

static bool batches_are_in_order(leat_bytes batches, int32_t greatest_epoch)
{
    int64_t end = 0;
    int32_t epoch = 0;
    while (batches.size > 0) {
        struct batch_header header;
        if (batch_read_header(batches, &header, NULL) != LEAT_OK || header.size > batches.size ||
            header.base_offset < end || header.base_offset > MAX_NUMBER ||
            header.last_offset_delta < 0 || header.count < 0 || header.leader_epoch < epoch ||
            header.leader_epoch > greatest_epoch)
            return false;
        end = batch_next_offset(&header);
        epoch = header.leader_epoch;
        batches = bytes_of(batches.data + header.size, batches.size - header.size);
    }
    return true;
}

static void read_body(struct reader *in, struct message *message)
{
    const struct layout *layout = &layouts[message->kind];
    for (int i = 0; i < layout->field_count; i++) {
        int64_t value = message->fields[i] = reader_i64(in, "field");
        bool is_epoch = i == layout->epoch_field;
        if (value < (is_epoch ? -1 : 0) || value > (is_epoch ? INT32_MAX : MAX_NUMBER))
            reader_fail(in, is_epoch ? "epoch" : "offset or time");
    }
    if (!layout->has_batches)
        return;
    message->batches = reader_bytes(in, reader_u32(in, "size"), "size");
    if (!batches_are_in_order(message->batches, message->epoch))
        reader_fail(in, "batch");
}

leat_status message_read(struct reader *in, struct message *message, leat_error *err)
{
    const uint8_t *at = reader_take(in, HEADER_BYTES, "header");
    if (at != NULL && at[0] >= MESSAGE_KIND_COUNT) {
        reader_fail(in, "kind");
    } else if (at != NULL) {
        *message = (struct message){.kind = (enum message_kind)at[0],
                                    .id.partition = load_i32(at + 17),
                                    .epoch = load_i32(at + 21),
                                    .attempt = load_u32(at + 25)};
        memcpy(message->id.topic.bytes, at + 1, sizeof message->id.topic.bytes);
        read_body(in, message);
    }
    if (in->failed_field != NULL)
        return error_set(err, LEAT_CORRUPT, "a replica's message has a bad %s", in->failed_field);
    return LEAT_OK;
}

const uint8_t *batches_take(leat_bytes *batches, struct batch_header *header)
{
    const uint8_t *batch = batches->data;
    leat_status status = batch_read_header(*batches, header, NULL);
    ASSERT(status == LEAT_OK && header->size <= batches->size);
    *batches = bytes_of(batch + header->size, batches->size - header->size);
    return batch;
}

struct filler filler_over(int64_t offset, int32_t count, int32_t epoch)
{
    struct filler filler = {.header = {.base_offset = offset,
                                       .size = BATCH_HEADER_BYTES,
                                       .leader_epoch = epoch,
                                       .last_offset_delta = count - 1,
                                       .base_time_ms = -1,
                                       .max_time_ms = -1,
                                       .producer_id = -1,
                                       .producer_epoch = -1,
                                       .base_sequence = -1}};
    batch_write_header(filler.bytes, &filler.header);
    return filler;
}

struct filler filler_at(int64_t offset, int32_t epoch)
{
    return filler_over(offset, 1, epoch);
}
