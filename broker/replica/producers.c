#include "broker/replica/producers_private.h"

#include "common/base/error.h"
#include "common/wire/kafka_error.h"

#include <inttypes.h>
#include <stdlib.h>

/* Half of all sequences, so that one from the future is never taken for one from the past. */
#define MAX_EARLIER (1 << 30)

static leat_bytes key_of(const int64_t *id)
{
    return bytes_of(id, sizeof *id);
}

static struct producer *find(const struct producers *producers, int64_t id)
{
    return id < 0 ? NULL : table_get(&producers->by_id, key_of(&id));
}

/* Forgets a tenth at a time, so that a flood of new producers costs little for each. */
static void make_room(struct producers *producers)
{
    int64_t *times = mem_zalloc(producers->by_id.count, sizeof *times);
    size_t count = 0;
    TABLE_EACH (struct producer, producer, &producers->by_id)
        times[count++] = producer->heard_ms;
    qsort(times, count, sizeof *times, compare_i64);
    size_t doomed = count / 10;
    int64_t cutoff_ms = times[doomed];
    free(times);
    producers->forgetful = true;
    producers_expire(producers, cutoff_ms);
    TABLE_EACH (struct producer, producer, &producers->by_id)
        if (producers->by_id.count > count - doomed && producer->heard_ms == cutoff_ms &&
            !producer->in_transaction)
            free(table_remove(&producers->by_id, key_of(&producer->id)));
}

struct producer *producers_add(struct producers *producers, int64_t id, int16_t epoch)
{
    if (producers->by_id.count >= MAX_PRODUCERS)
        make_room(producers);
    struct producer *producer = NEW(struct producer);
    producer->id = id;
    producer->epoch = epoch;
    producer->last_marker = producer->coordinator_epoch = -1;
    free(table_put(&producers->by_id, key_of(&producer->id), producer));
    return producer;
}

static void drop_undo_log(struct producers *producers)
{
    if (producers->undo != NULL)
        free(producers->undo->records.items);
    free(producers->undo);
    producers->undo = NULL;
}

size_t producers_count_undo(const struct producers *producers)
{
    return producers->undo == NULL ? 0 : producers->undo->records.count - producers->undo->first;
}

struct undo *producers_add_undo(struct producers *producers)
{
    if (producers->undo == NULL)
        producers->undo = NEW(struct undo_log);
    struct undo_log *undo = producers->undo;
    undo->first += producers_count_undo(producers) == MAX_UNDO_RECORDS;
    size_t live = producers_count_undo(producers);
    if (undo->first > 0 && undo->first >= live) {
        memcpy(undo->records.items, undo->records.items + undo->first, live * sizeof(struct undo));
        undo->records.count = live;
        undo->first = 0;
    }
    return VECTOR_PUSH(&undo->records);
}

void producers_free(struct producers *producers)
{
    drop_undo_log(producers);
    TABLE_EACH (struct producer, producer, &producers->by_id)
        free(producer);
    table_free(&producers->by_id);
}

static bool admits_strangers(const struct producers *producers)
{
    return producers->forgetful || producers->inherited;
}

static int16_t check_sequence(const struct batch_header *header, int32_t expected, leat_error *err)
{
    if (header->base_sequence == expected)
        return KAFKA_NONE;
    error_set(err, LEAT_INVALID,
              "producer %" PRId64 " should send sequence %d next, and the batch has %d",
              header->producer_id, expected, header->base_sequence);
    return KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER;
}

static bool is_earlier(const struct producer *producer, const struct batch_header *header)
{
    int64_t back =
        ((int64_t)producer->batches[0].base_sequence - header->base_sequence) & INT32_MAX;
    return back > header->last_offset_delta && back <= producer->earlier;
}

int16_t producers_check(const struct producers *producers, const struct batch_header *header,
                        const struct stored_batch **original, leat_error *err)
{
    *original = NULL;
    const struct producer *producer = find(producers, header->producer_id);
    if (producer != NULL && header->producer_epoch < producer->epoch) {
        error_set(err, LEAT_FENCED, "producer %" PRId64 " is at epoch %d, and the batch has %d",
                  producer->id, producer->epoch, header->producer_epoch);
        return KAFKA_INVALID_PRODUCER_EPOCH;
    }
    /* Markers and the broker's own batches have no sequence. */
    if (header->producer_id < 0 || header->base_sequence < 0)
        return KAFKA_NONE;
    bool is_stranger = producer == NULL || producer->next_sequence == NO_SEQUENCE_KNOWN;
    if (is_stranger && admits_strangers(producers))
        return KAFKA_NONE;
    if (is_stranger)
        return check_sequence(header, 0, err);
    bool same_epoch = header->producer_epoch == producer->epoch;
    for (size_t i = 0; same_epoch && i < producer->count; i++) {
        const struct stored_batch *batch = &producer->batches[i];
        if (batch->base_sequence == header->base_sequence &&
            batch->last_offset_delta == header->last_offset_delta) {
            *original = batch;
            return KAFKA_NONE;
        }
    }
    if (same_epoch && !producers->alone && is_earlier(producer, header)) {
        *original = &producer->batches[0];
        return KAFKA_DUPLICATE_SEQUENCE_NUMBER;
    }
    return check_sequence(header, same_epoch ? producer->next_sequence : 0, err);
}

static int32_t sequence_after(const struct stored_batch *batch)
{
    return (int32_t)(((int64_t)batch->base_sequence + batch->last_offset_delta + 1) & INT32_MAX);
}

static void forget_oldest_batch(struct producer *producer)
{
    const struct stored_batch *oldest = &producer->batches[0];
    int64_t earlier = (int64_t)producer->earlier + oldest->last_offset_delta + 1;
    bool adjoins = sequence_after(oldest) == producer->batches[1].base_sequence;
    producer->earlier = adjoins ? (int32_t)MIN(earlier, MAX_EARLIER) : 0;
    memmove(producer->batches, producer->batches + 1,
            --producer->count * sizeof *producer->batches);
}

/* What batches and markers have in common. Gives NULL for a batch without a producer. */
static struct producer *note(struct producers *producers, const struct batch_header *header,
                             int64_t append_ms)
{
    producers->forgetful |= header->base_offset > producers->end;
    producers->end = batch_next_offset(header);
    if (header->producer_id < 0)
        return NULL;
    struct producer *producer = find(producers, header->producer_id);
    if (producer == NULL) {
        producer = producers_add(producers, header->producer_id, header->producer_epoch);
        producer->next_sequence = NO_SEQUENCE_KNOWN;
    }
    if (!producers->alone)
        *producers_add_undo(producers) = (struct undo){header->base_offset, *producer};
    if (producer->epoch != header->producer_epoch) {
        producer->count = 0;
        producer->earlier = producer->next_sequence = 0;
    }
    producer->epoch = header->producer_epoch;
    producer->heard_ms = append_ms;
    return producer;
}

void producers_note_append(struct producers *producers, const struct batch_header *header,
                           int64_t append_ms)
{
    struct producer *producer = note(producers, header, append_ms);
    if (producer == NULL)
        return;
    producer->in_transaction |= (header->attributes & BATCH_TRANSACTIONAL) != 0;
    if (header->base_sequence < 0)
        return;
    if (producer->count == REMEMBERED_BATCHES)
        forget_oldest_batch(producer);
    producer->batches[producer->count++] = (struct stored_batch){
        header->base_offset, header->max_time_ms, header->base_sequence, header->last_offset_delta};
    producer->next_sequence = sequence_after(&producer->batches[producer->count - 1]);
}

void producers_note_marker(struct producers *producers, const struct batch_header *header,
                           int32_t coordinator_epoch, int64_t append_ms)
{
    struct producer *producer = note(producers, header, append_ms);
    if (producer == NULL)
        return;
    producer->in_transaction = false;
    producer->last_marker = header->base_offset;
    producer->coordinator_epoch = coordinator_epoch;
}

struct producer_standing producers_standing(const struct producers *producers, int64_t id)
{
    const struct producer *producer = find(producers, id);
    if (producer == NULL)
        return (struct producer_standing){-1, -1, -1, false};
    return (struct producer_standing){producer->last_marker, producer->coordinator_epoch,
                                      producer->epoch, producer->in_transaction};
}

static bool is_in_log(const struct producer *producer)
{
    return producer->count > 0 || producer->last_marker >= 0 || producer->in_transaction;
}

struct described_producer_array producers_describe(const struct producers *producers,
                                                   struct arena *arena)
{
    struct described_producer_array list = {
        ARENA_NEW(arena, struct described_producer, producers->by_id.count), 0};
    TABLE_EACH (const struct producer, producer, &producers->by_id)
        if (is_in_log(producer))
            list.items[list.count++] = (struct described_producer){
                .id = producer->id,
                .epoch = producer->epoch,
                .last_sequence =
                    producer->count == 0 ? -1 : (producer->next_sequence - 1) & INT32_MAX,
                .last_time_ms = producer->heard_ms,
                .coordinator_epoch = producer->coordinator_epoch,
                .open_since_offset = -1};
    return list;
}

void producers_inherit(struct producers *producers)
{
    producers->inherited = true;
}

void producers_set_alone(struct producers *producers, bool alone)
{
    producers->alone = alone;
    if (alone)
        drop_undo_log(producers);
}

void producers_settle(struct producers *producers, int64_t high_watermark)
{
    struct undo_log *undo = producers->undo;
    /* A watermark lies between batches. */
    while (producers_count_undo(producers) > 0 &&
           undo->records.items[undo->first].base_offset < high_watermark)
        undo->first++;
}

static void roll_back(struct producers *producers, const struct producer *before)
{
    struct producer *producer = find(producers, before->id);
    if (!is_in_log(before))
        free(table_remove(&producers->by_id, key_of(&before->id)));
    else
        *(producer != NULL ? producer : producers_add(producers, before->id, before->epoch)) =
            *before;
}

/* Says whether what is left tells where the producer stands. */
static bool drop_batches(struct producer *producer, int64_t end)
{
    for (; producer->count > 0; producer->count--) {
        const struct stored_batch *last = &producer->batches[producer->count - 1];
        producer->next_sequence = sequence_after(last);
        if (last->base_offset + last->last_offset_delta < end)
            break;
    }
    return producer->count > 0;
}

void producers_truncate(struct producers *producers, int64_t end, bool wholly)
{
    if (wholly || (end == 0 && producers->end > 0)) {
        producers_free(producers);
        *producers = (struct producers){.end = end,
                                        .alone = producers->alone,
                                        .forgetful = end > 0,
                                        .inherited = producers->inherited};
        return;
    }
    struct undo_log *undo = producers->undo;
    while (producers_count_undo(producers) > 0 &&
           undo->records.items[undo->records.count - 1].base_offset >= end)
        roll_back(producers, &undo->records.items[--undo->records.count].before);
    TABLE_EACH (struct producer, producer, &producers->by_id)
        if (producer->count > 0 && !drop_batches(producer, end)) {
            free(table_remove(&producers->by_id, key_of(&producer->id)));
            producers->forgetful = true;
        }
    producers->end = MIN(producers->end, end);
}

void producers_agree_with(struct producers *producers, const struct transactions *transactions)
{
    TABLE_EACH (struct producer, producer, &producers->by_id)
        producer->in_transaction = false;
    for (size_t i = 0; i < transactions->unstable.count; i++) {
        const struct txn_span *span = &transactions->unstable.items[i];
        if (span->marker != NO_MARKER)
            continue;
        struct producer *producer = find(producers, span->producer_id);
        if (producer == NULL || (producer->count == 0 && producer->epoch != span->epoch)) {
            producer = producers_add(producers, span->producer_id, (int16_t)span->epoch);
            producer->next_sequence = NO_SEQUENCE_KNOWN;
            producers->forgetful = true;
        }
        producer->in_transaction = true;
    }
}

void producers_note_refusal(struct producers *producers, const struct batch_header *header,
                            int64_t now_ms)
{
    if (header->producer_id < 0)
        return;
    int32_t next_sequence = admits_strangers(producers) ? header->base_sequence : 0;
    struct producer *producer = find(producers, header->producer_id);
    if (producer == NULL)
        producer = producers_add(producers, header->producer_id, header->producer_epoch);
    else if (producer->next_sequence != NO_SEQUENCE_KNOWN ||
             header->producer_epoch < producer->epoch)
        return;
    producer->next_sequence = next_sequence;
    producer->heard_ms = now_ms;
}

bool producers_expire(struct producers *producers, int64_t before_ms)
{
    size_t count = producers->by_id.count;
    TABLE_EACH (struct producer, producer, &producers->by_id)
        if (producer->heard_ms < before_ms && !producer->in_transaction)
            free(table_remove(&producers->by_id, key_of(&producer->id)));
    if (producers->by_id.count == 0)
        table_free(&producers->by_id);
    if (producers_count_undo(producers) == 0)
        drop_undo_log(producers);
    producers->forgetful |= producers->by_id.count < count;
    return producers->by_id.count < count;
}

bool producers_remember(const struct producers *producers, const struct batch_header *header)
{
    const struct producer *producer = find(producers, header->producer_id);
    for (size_t i = 0; producer != NULL && i < producer->count; i++)
        if (producer->batches[i].base_offset == header->base_offset)
            return true;
    return producer != NULL && producer->last_marker == header->base_offset;
}

static int compare_offsets(const void *a, const void *b)
{
    return (load_i64(a) > load_i64(b)) - (load_i64(a) < load_i64(b));
}

void producers_list_before(const struct producers *producers, int64_t start, struct buffer *out)
{
    TABLE_EACH (const struct producer, producer, &producers->by_id)
        for (size_t i = 0; i < producer->count; i++) {
            const struct stored_batch *batch = &producer->batches[i];
            struct batch_header header = {.base_offset = batch->base_offset,
                                          .size = BATCH_HEADER_BYTES,
                                          .last_offset_delta = batch->last_offset_delta,
                                          .base_time_ms = -1,
                                          .max_time_ms = batch->max_time_ms,
                                          .producer_id = producer->id,
                                          .producer_epoch = producer->epoch,
                                          .base_sequence = batch->base_sequence};
            if (batch_next_offset(&header) <= start)
                batch_write_header(buffer_extend(out, BATCH_HEADER_BYTES), &header);
        }
    if (out->size > 0)
        qsort(out->data, out->size / BATCH_HEADER_BYTES, BATCH_HEADER_BYTES, compare_offsets);
}

void producers_note_deleted(struct producers *producers, const struct batch_header *header,
                            int64_t now_ms)
{
    int64_t end = producers->end;
    producers_note_append(producers, header, now_ms);
    producers->end = end;
    producers_settle(producers, end);
}
