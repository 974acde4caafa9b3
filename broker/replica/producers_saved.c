/* Saved as: version (1), flags (1), end offset (8), producer count (4), the producers, and then for
 * each undo record its batch's offset (8) and the producer as it was before.
 * A producer: id (8), epoch (2), next sequence (4), earlier sequences (4), time last heard from
 * (8), last marker's offset (8) and coordinator epoch (4), whether it is in a transaction (1),
 * batch count (1), and for each batch, oldest first: base offset (8), max time (8), base sequence
 * (4), last offset delta (4). */
#include "broker/replica/producers_private.h"

#define SAVED_VERSION 2

enum {
    FLAG_ALONE = 1,
    FLAG_FORGETFUL = 2
};

static void save_producer(const struct producer *producer, struct buffer *out)
{
    buffer_i64(out, producer->id);
    buffer_i16(out, producer->epoch);
    buffer_i32(out, producer->next_sequence);
    buffer_i32(out, producer->earlier);
    buffer_i64(out, producer->heard_ms);
    buffer_i64(out, producer->last_marker);
    buffer_i32(out, producer->coordinator_epoch);
    buffer_u8(out, producer->in_transaction);
    buffer_u8(out, producer->count);
    for (size_t i = 0; i < producer->count; i++) {
        buffer_i64(out, producer->batches[i].base_offset);
        buffer_i64(out, producer->batches[i].max_time_ms);
        buffer_i32(out, producer->batches[i].base_sequence);
        buffer_i32(out, producer->batches[i].last_offset_delta);
    }
}

void producers_save(const struct producers *producers, struct buffer *out)
{
    buffer_u8(out, SAVED_VERSION);
    buffer_u8(out,
              (producers->alone ? FLAG_ALONE : 0) | (producers->forgetful ? FLAG_FORGETFUL : 0));
    buffer_i64(out, producers->end);
    buffer_u32(out, (uint32_t)producers->by_id.count);
    TABLE_EACH (const struct producer, producer, &producers->by_id)
        save_producer(producer, out);
    for (size_t i = 0; i < producers_count_undo(producers); i++) {
        const struct undo *undo = &producers->undo->records.items[producers->undo->first + i];
        buffer_i64(out, undo->base_offset);
        save_producer(&undo->before, out);
    }
}

static struct producer read_producer(struct reader *in)
{
    struct producer producer = {.id = reader_i64(in, "producer id")};
    producer.epoch = reader_i16(in, "producer epoch");
    producer.next_sequence = reader_i32(in, "next sequence");
    producer.earlier = reader_i32(in, "earlier sequences");
    producer.heard_ms = reader_i64(in, "producer time");
    producer.last_marker = reader_i64(in, "last marker");
    producer.coordinator_epoch = reader_i32(in, "coordinator epoch");
    producer.in_transaction = reader_u8(in, "producer's transaction") != 0;
    uint8_t count = reader_u8(in, "batch count");
    if (count > REMEMBERED_BATCHES)
        reader_fail(in, "batch count");
    for (; producer.count < count && in->failed_field == NULL; producer.count++) {
        struct stored_batch *batch = &producer.batches[producer.count];
        batch->base_offset = reader_i64(in, "batch offset");
        batch->max_time_ms = reader_i64(in, "batch time");
        batch->base_sequence = reader_i32(in, "batch sequence");
        batch->last_offset_delta = reader_i32(in, "batch length");
    }
    return producer;
}

void producers_restore(struct producers *producers, struct reader *in)
{
    if (reader_u8(in, "producer state") != SAVED_VERSION)
        reader_fail(in, "version of producer state");
    uint8_t flags = reader_u8(in, "producer flags");
    producers->alone = (flags & FLAG_ALONE) != 0;
    producers->forgetful = (flags & FLAG_FORGETFUL) != 0;
    producers->end = reader_i64(in, "end of producer state");
    for (uint32_t left = reader_u32(in, "producer count"); left > 0 && in->failed_field == NULL;
         left--) {
        struct producer producer = read_producer(in);
        *producers_add(producers, producer.id, producer.epoch) = producer;
    }
    while (in->left > 0 && in->failed_field == NULL) {
        struct undo *undo = producers_add_undo(producers);
        undo->base_offset = reader_i64(in, "undo offset");
        undo->before = read_producer(in);
    }
}
