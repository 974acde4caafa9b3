/* Saved as: version (1), then for each producer: id (8), epoch (2), next sequence (4), time last
 * heard from (8), batch count (1), and for each batch, oldest first: base offset (8), max time (8),
 * base sequence (4), last offset delta (4). With no producers, nothing is saved. */
#include "broker/replica/producers.h"

#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

#define REMEMBERED_BATCHES 5
#define SAVED_VERSION 1

struct producer {
    int64_t id;
    int64_t heard_ms;
    int32_t next_sequence;
    int16_t epoch;
    uint8_t count;
    struct stored_batch batches[REMEMBERED_BATCHES];
};

static leat_bytes key_of(const int64_t *id)
{
    return bytes_of(id, sizeof *id);
}

static struct producer *find(const struct producers *producers, int64_t id)
{
    return id < 0 ? NULL : table_get(&producers->by_id, key_of(&id));
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Forgets a tenth at a time, so that a flood of new producers costs little for each. */
static void make_room(struct producers *producers)
{
    int64_t *times = mem_zalloc(producers->by_id.count, sizeof *times);
    size_t count = 0;
    TABLE_EACH (struct producer, producer, &producers->by_id)
        times[count++] = producer->heard_ms;
    qsort(times, count, sizeof *times, compare_times);
    size_t doomed = count / 10;
    int64_t cutoff_ms = times[doomed];
    free(times);
    producers_expire(producers, cutoff_ms);
    TABLE_EACH (struct producer, producer, &producers->by_id)
        if (producers->by_id.count > count - doomed && producer->heard_ms == cutoff_ms)
            free(table_remove(&producers->by_id, key_of(&producer->id)));
}

static struct producer *add(struct producers *producers, int64_t id, int16_t epoch)
{
    if (producers->by_id.count >= MAX_PRODUCERS)
        make_room(producers);
    struct producer *producer = NEW(struct producer);
    producer->id = id;
    producer->epoch = epoch;
    free(table_put(&producers->by_id, key_of(&producer->id), producer));
    return producer;
}

void producers_free(struct producers *producers)
{
    TABLE_EACH (struct producer, producer, &producers->by_id)
        free(producer);
    table_free(&producers->by_id);
}

int16_t producers_check(const struct producers *producers, const struct batch_header *header,
                        const struct stored_batch **original, leat_error *err)
{
    *original = NULL;
    const struct producer *producer = find(producers, header->producer_id);
    if (producer == NULL)
        return KAFKA_NONE;
    if (header->producer_epoch < producer->epoch) {
        error_set(err, LEAT_FENCED, "producer %" PRId64 " is at epoch %d, and the batch has %d",
                  producer->id, producer->epoch, header->producer_epoch);
        return KAFKA_INVALID_PRODUCER_EPOCH;
    }
    bool same_epoch = header->producer_epoch == producer->epoch;
    for (size_t i = 0; same_epoch && i < producer->count; i++) {
        const struct stored_batch *batch = &producer->batches[i];
        if (batch->base_sequence == header->base_sequence &&
            batch->last_offset_delta == header->last_offset_delta) {
            *original = batch;
            return KAFKA_NONE;
        }
    }
    int32_t expected = same_epoch ? producer->next_sequence : 0;
    if (header->base_sequence == expected)
        return KAFKA_NONE;
    error_set(err, LEAT_INVALID,
              "producer %" PRId64 " should send sequence %d next, and the batch has %d",
              producer->id, expected, header->base_sequence);
    return KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER;
}

void producers_note_append(struct producers *producers, const struct batch_header *header,
                           int64_t append_ms)
{
    if (header->producer_id < 0)
        return;
    struct producer *producer = find(producers, header->producer_id);
    if (producer == NULL)
        producer = add(producers, header->producer_id, header->producer_epoch);
    if (producer->epoch != header->producer_epoch)
        producer->count = 0;
    if (producer->count == REMEMBERED_BATCHES)
        memmove(producer->batches, producer->batches + 1,
                --producer->count * sizeof *producer->batches);
    producer->batches[producer->count++] = (struct stored_batch){
        header->base_offset, header->max_time_ms, header->base_sequence, header->last_offset_delta};
    producer->epoch = header->producer_epoch;
    producer->heard_ms = append_ms;
    producer->next_sequence =
        (int32_t)(((int64_t)header->base_sequence + header->last_offset_delta + 1) & INT32_MAX);
}

void producers_note_refusal(struct producers *producers, const struct batch_header *header,
                            int64_t now_ms)
{
    if (header->producer_id < 0 || find(producers, header->producer_id) != NULL)
        return;
    struct producer *producer = add(producers, header->producer_id, header->producer_epoch);
    producer->next_sequence = header->base_sequence;
    producer->heard_ms = now_ms;
}

bool producers_expire(struct producers *producers, int64_t before_ms)
{
    size_t count = producers->by_id.count;
    TABLE_EACH (struct producer, producer, &producers->by_id)
        if (producer->heard_ms < before_ms)
            free(table_remove(&producers->by_id, key_of(&producer->id)));
    if (producers->by_id.count == 0)
        table_free(&producers->by_id);
    return producers->by_id.count < count;
}

bool producers_is_last_batch(const struct producers *producers, const struct batch_header *header)
{
    const struct producer *producer = find(producers, header->producer_id);
    return producer != NULL && producer->count > 0 &&
           producer->batches[producer->count - 1].base_offset == header->base_offset;
}

void producers_save(const struct producers *producers, struct buffer *out)
{
    if (producers->by_id.count > 0)
        buffer_u8(out, SAVED_VERSION);
    TABLE_EACH (const struct producer, producer, &producers->by_id) {
        buffer_i64(out, producer->id);
        buffer_i16(out, producer->epoch);
        buffer_i32(out, producer->next_sequence);
        buffer_i64(out, producer->heard_ms);
        buffer_u8(out, producer->count);
        for (size_t i = 0; i < producer->count; i++) {
            buffer_i64(out, producer->batches[i].base_offset);
            buffer_i64(out, producer->batches[i].max_time_ms);
            buffer_i32(out, producer->batches[i].base_sequence);
            buffer_i32(out, producer->batches[i].last_offset_delta);
        }
    }
}

void producers_restore(struct producers *producers, struct reader *in)
{
    if (in->left > 0 && reader_u8(in, "producer state") != SAVED_VERSION)
        reader_fail(in, "version of producer state");
    while (in->left > 0) {
        int64_t id = reader_i64(in, "producer id");
        struct producer *producer = add(producers, id, reader_i16(in, "producer epoch"));
        producer->next_sequence = reader_i32(in, "next sequence");
        producer->heard_ms = reader_i64(in, "producer time");
        uint8_t count = reader_u8(in, "batch count");
        if (count > REMEMBERED_BATCHES)
            reader_fail(in, "batch count");
        for (; producer->count < count && in->failed_field == NULL; producer->count++) {
            struct stored_batch *batch = &producer->batches[producer->count];
            batch->base_offset = reader_i64(in, "batch offset");
            batch->max_time_ms = reader_i64(in, "batch time");
            batch->base_sequence = reader_i32(in, "batch sequence");
            batch->last_offset_delta = reader_i32(in, "batch length");
        }
    }
}
