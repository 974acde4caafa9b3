/* In the terms of fields.h:
 *
 *   entry     version, u32 CRC-32C of the rest, number epoch, signed time, u64 sums of input and
 *             output, bytes events, manifest and status
 *   manifest  number epoch, signed time, log offset, shuffle offset and resume offset, bytes
 *             catalogue, the two chains
 *   status    numbers stage and state bytes
 *             number of operators, and for each: text name, six numbers, signed watermark
 *             number of inputs, and for each: texts source and input, four signed, number flags */
#include "client/stream/job/entry.h"

#include "common/base/crc32c.h"

#define ENTRY "an entry in the epoch log"

void manifest_encode(const struct manifest *manifest, struct buffer *out)
{
    buffer_uvarint(out, manifest->epoch);
    put_signed(out, manifest->time_ms);
    put_signed(out, manifest->log_offset);
    put_signed(out, manifest->shuffle.offset);
    put_signed(out, manifest->shuffle.resume_offset);
    put_bytes(out, buffer_bytes(&manifest->catalogue));
    for (size_t i = 0; i < CHAIN_COUNT; i++)
        chain_encode(&manifest->chains[i], out);
}

leat_status manifest_decode(leat_bytes bytes, struct manifest *manifest, leat_error *err)
{
    struct reader in = reader_of(bytes);
    manifest->epoch = take_number(&in, "epoch");
    manifest->time_ms = take_signed(&in, "time");
    manifest->log_offset = take_signed(&in, "log offset");
    manifest->shuffle.offset = take_signed(&in, "shuffle offset");
    manifest->shuffle.resume_offset = take_signed(&in, "shuffle offset");
    leat_bytes catalogue = take_bytes(&in, "catalogue");
    buffer_put(&manifest->catalogue, catalogue.data, catalogue.size);
    for (size_t i = 0; i < CHAIN_COUNT; i++)
        chain_decode(&in, &manifest->chains[i]);
    return take_end(&in, "a snapshot's manifest", err);
}

void manifest_free(struct manifest *manifest)
{
    buffer_free(&manifest->catalogue);
    for (size_t i = 0; i < CHAIN_COUNT; i++)
        chain_free(&manifest->chains[i]);
    *manifest = (struct manifest){0};
}

void task_status_encode(const struct task_status *status, struct buffer *out)
{
    buffer_uvarint(out, status->stage);
    buffer_uvarint(out, status->state_bytes);
    buffer_uvarint(out, status->operator_count);
    for (size_t i = 0; i < status->operator_count; i++) {
        const struct operator_status *one = &status->operators[i];
        put_bytes(out, leat_str(one->name));
        buffer_uvarint(out, one->rows_in);
        buffer_uvarint(out, one->rows_out);
        buffer_uvarint(out, one->filtered);
        buffer_uvarint(out, one->late);
        buffer_uvarint(out, one->bad);
        buffer_uvarint(out, one->state_bytes);
        put_signed(out, one->watermark_ms);
    }
    buffer_uvarint(out, status->input_count);
    for (size_t i = 0; i < status->input_count; i++) {
        const struct input_status *one = &status->inputs[i];
        put_bytes(out, leat_str(one->source));
        put_bytes(out, leat_str(one->input));
        put_signed(out, one->partition);
        put_signed(out, one->next_offset);
        put_signed(out, one->end_offset);
        put_signed(out, one->watermark_ms);
        buffer_uvarint(out, one->flags);
    }
}

leat_status task_status_decode(leat_bytes bytes, struct arena *arena, struct task_status *status,
                               leat_error *err)
{
    struct reader in = reader_of(bytes);
    status->stage = take_up_to(&in, UINT32_MAX, "stage");
    status->state_bytes = take_number(&in, "state");
    status->operator_count = take_count(&in, "operators");
    status->operators = ARENA_NEW(arena, struct operator_status, status->operator_count);
    for (size_t i = 0; i < status->operator_count; i++) {
        struct operator_status *one = &status->operators[i];
        one->name = take_text(&in, arena, "operator");
        one->rows_in = take_number(&in, "counts");
        one->rows_out = take_number(&in, "counts");
        one->filtered = take_number(&in, "counts");
        one->late = take_number(&in, "counts");
        one->bad = take_number(&in, "counts");
        one->state_bytes = take_number(&in, "state");
        one->watermark_ms = take_signed(&in, "watermark");
    }
    status->input_count = take_count(&in, "inputs");
    status->inputs = ARENA_NEW(arena, struct input_status, status->input_count);
    for (size_t i = 0; i < status->input_count; i++) {
        struct input_status *one = &status->inputs[i];
        one->source = take_text(&in, arena, "source");
        one->input = take_text(&in, arena, "input");
        one->partition = (int32_t)take_signed(&in, "partition");
        one->next_offset = take_signed(&in, "offset");
        one->end_offset = take_signed(&in, "offset");
        one->watermark_ms = take_signed(&in, "watermark");
        one->flags = take_up_to(&in, UINT32_MAX, "flags");
    }
    return take_end(&in, "a task's status", err);
}

void epoch_entry_encode(const struct epoch_entry *entry, struct buffer *out)
{
    buffer_u8(out, JOB_FORMAT_VERSION);
    buffer_u32(out, 0);
    size_t start = out->size;
    buffer_uvarint(out, entry->epoch);
    put_signed(out, entry->time_ms);
    buffer_u64(out, entry->input_sum);
    buffer_u64(out, entry->output_sum);
    put_bytes(out, entry->events);
    put_bytes(out, entry->manifest);
    put_bytes(out, entry->status);
    store_u32(out->data + start - sizeof(uint32_t),
              crc32c(0, out->data + start, out->size - start));
}

leat_status epoch_entry_decode(leat_bytes message, struct epoch_entry *entry, leat_error *err)
{
    struct reader in = reader_of(message);
    LEAT_TRY(take_version(&in, ENTRY, err));
    uint32_t sum = reader_u32(&in, "checksum");
    if (sum != crc32c(0, in.next, in.left))
        reader_fail(&in, "checksum");
    entry->epoch = take_number(&in, "epoch");
    entry->time_ms = take_signed(&in, "time");
    entry->input_sum = reader_u64(&in, "sums");
    entry->output_sum = reader_u64(&in, "sums");
    entry->events = take_bytes(&in, "events");
    entry->manifest = take_bytes(&in, "manifest");
    entry->status = take_bytes(&in, "status");
    return take_end(&in, ENTRY, err);
}
