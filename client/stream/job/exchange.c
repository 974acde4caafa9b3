#include "client/stream/job/exchange.h"

#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define FETCH_BYTES ((int64_t)2 << 20)
#define ASK_EVERY_MS 20
#define CONSIGNMENTS_IN_A_BACKLOG 64 /* For each task. Smaller ones are merged. */

leat_status parcel_reader_open(struct parcel_reader *reader, leat_client *client, const char *topic,
                               uint32_t task, struct shuffle_place place, leat_error *err)
{
    reader->taken_offset = place.offset;
    return scanner_seek(&reader->scanner, client, topic, (int32_t)task, place.resume_offset,
                        FETCH_BYTES, err);
}

leat_status parcel_reader_next(struct parcel_reader *reader, int64_t end_offset, leat_bytes *parcel,
                               leat_error *err)
{
    const leat_record *record;
    struct whole_message message;
    do {
        LEAT_TRY(scanner_next(&reader->scanner, end_offset, &record, err));
        if (assembler_add(&reader->assembler, record, &message, err) != LEAT_OK)
            return error_wrap(err, "offset %" PRId64 " of %s-%" PRId32, record->offset,
                              record->topic, record->partition);
    } while (message.bytes.data == NULL || record->offset < reader->taken_offset);
    *parcel = message.bytes;
    return LEAT_OK;
}

struct shuffle_place parcel_reader_place(const struct parcel_reader *reader)
{
    int64_t offset = reader->scanner.offset;
    return (struct shuffle_place){MAX(offset, reader->taken_offset),
                                  assembler_resume_offset(&reader->assembler, offset)};
}

void parcel_reader_close(struct parcel_reader *reader)
{
    scanner_close(&reader->scanner);
    assembler_free(&reader->assembler);
}

void parcel_writer_open(struct parcel_writer *writer, const struct posting *posting,
                        struct courier *courier, size_t first_receipt, const struct share *share)
{
    size_t count = posting->definition->task_count;
    *writer = (struct parcel_writer){.posting = posting,
                                     .courier = courier,
                                     .first_receipt = first_receipt,
                                     .task = share->task,
                                     .later_task = share->task - share->index + share->width,
                                     .sent_bytes = mem_zalloc(count, sizeof *writer->sent_bytes),
                                     .open = mem_zalloc(count, sizeof *writer->open),
                                     .ask_at_ms = INT64_MIN};
}

void parcel_writer_close(struct parcel_writer *writer)
{
    inquiry_end(&writer->inquiry);
    buffer_free(&writer->value);
    free(writer->sent_bytes);
    free(writer->open);
    free(writer->unread.items);
}

leat_status parcel_writer_send(struct parcel_writer *writer, uint32_t task, leat_bytes parcel,
                               leat_error *err)
{
    size_t at = 0;
    do {
        at = fragment_write(parcel, at, writer->task, &writer->value);
        LEAT_TRY(courier_put(writer->courier, writer->posting->shuffle.text, (int32_t)task,
                             buffer_bytes(&writer->value), 0, writer->first_receipt + task, err));
    } while (at < parcel.size);
    writer->sent_bytes[task] += parcel.size;
    return LEAT_OK;
}

static void count_unread(struct parcel_writer *writer, uint32_t task, uint64_t bytes)
{
    writer->unread_bytes += bytes;
    writer->later_bytes += task >= writer->later_task ? bytes : 0;
}

void parcel_writer_note_commit(struct parcel_writer *writer)
{
    uint64_t least_bytes =
        (uint64_t)writer->posting->job->max_backlog_bytes / CONSIGNMENTS_IN_A_BACKLOG;
    for (uint32_t task = 0; task < writer->posting->definition->task_count; task++) {
        size_t *open = &writer->open[task];
        if (writer->sent_bytes[task] == 0)
            continue;
        if (*open == 0 || writer->unread.items[*open - 1].bytes >= least_bytes) {
            *VECTOR_PUSH(&writer->unread) = (struct consignment){.task = task};
            *open = writer->unread.count;
        }
        struct consignment *last = &writer->unread.items[*open - 1];
        last->offset = courier_receipt(writer->courier, writer->first_receipt + task);
        last->bytes += writer->sent_bytes[task];
        count_unread(writer, task, writer->sent_bytes[task]);
        writer->sent_bytes[task] = 0;
    }
}

static void strike_off(struct parcel_writer *writer, const int64_t *committed)
{
    size_t kept = 0;
    writer->unread_bytes = writer->later_bytes = 0;
    memset(writer->open, 0, writer->posting->definition->task_count * sizeof *writer->open);
    for (size_t i = 0; i < writer->unread.count; i++) {
        struct consignment one = writer->unread.items[i];
        if (one.offset < committed[one.task])
            continue;
        writer->unread.items[kept++] = one;
        count_unread(writer, one.task, one.bytes);
    }
    writer->unread.count = kept;
}

leat_status parcel_writer_step(struct parcel_writer *writer, struct moment *moment, leat_error *err)
{
    const struct posting *posting = writer->posting;
    if (writer->unread_bytes <= (uint64_t)posting->job->max_backlog_bytes / 2 ||
        !moment_due(moment, writer->ask_at_ms))
        return LEAT_OK;
    struct question question = {.kind = INQUIRE_COMMITTED,
                                .topic = posting->shuffle.text,
                                .partition_count = (int32_t)posting->definition->task_count,
                                .group = posting->job->name};
    leat_status status = inquire(&writer->inquiry, writer->courier->client, &question, moment, err);
    if (status != LEAT_OK)
        return status == LEAT_AGAIN ? LEAT_OK : status;
    strike_off(writer, writer->inquiry.offsets);
    writer->ask_at_ms = moment->now_ms + ASK_EVERY_MS;
    moment_wake(moment, ASK_EVERY_MS);
    return LEAT_OK;
}
