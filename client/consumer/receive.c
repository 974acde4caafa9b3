/* Receiving, on the application's thread. Within a chunk it takes no lock, reads no clock and
 * allocates nothing: a record is a few pointers into the bytes that came from the socket. */
#include "client/consumer/consumer.h"

#include "common/base/error.h"

#include <inttypes.h>
#include <stdlib.h>

#define MOST_UNPACKED_BYTES ((size_t)256 << 20)
/* A damaged batch is fetched again, in case the damage was done on the way, but not at once. */
#define DAMAGE_RETRY_MS 1000

static void name_place(leat_record *record, const struct feed *feed, int64_t offset)
{
    *record =
        (leat_record){.topic = feed->topic->name, .partition = feed->partition, .offset = offset};
}

/* Nothing is skipped: the partition stays at the damage until the application seeks past it. */
static leat_status refuse_batch(leat_consumer *consumer, leat_error *cause, leat_record *record,
                                leat_error *err)
{
    struct feed *feed = consumer->cursor.feed;
    name_place(record, feed, feed_position(feed));
    error_wrap(cause, "read %s-%" PRId32 " at offset %" PRId64, feed->topic->name, feed->partition,
               feed_position(feed));
    client_lock(consumer->client);
    feed_rewind(consumer, feed);
    feed->backoff =
        (struct backoff){client_read_clock_ms(consumer->client) + DAMAGE_RETRY_MS, DAMAGE_RETRY_MS};
    client_unlock(consumer->client);
    return error_copy(err, cause);
}

static void close_batch(struct cursor *cursor)
{
    leat_bytes *batches = &cursor->chunk->batches;
    *batches = bytes_of(batches->data + cursor->header.size, batches->size - cursor->header.size);
    int64_t position = MAX(feed_position(cursor->feed), batch_next_offset(&cursor->header));
    atomic_store_explicit(&cursor->feed->position, position, memory_order_relaxed);
}

/* Moves to the chunk's next batch that has records for the application. LEAT_END if none has. */
static leat_status open_batch(leat_consumer *consumer, leat_error *err)
{
    struct cursor *cursor = &consumer->cursor;
    struct batch_header *header = &cursor->header;
    while (cursor->chunk->batches.size > 0) {
        const uint8_t *batch = cursor->chunk->batches.data;
        LEAT_TRY(batch_read_header(cursor->chunk->batches, header, err));
        if (!consumer->options.skip_crc && !batch_crc_matches(batch, header))
            return error_set(err, LEAT_CORRUPT,
                             "the batch fails its CRC check; if that lasts, seek past it");
        atomic_store_explicit(&cursor->feed->read_epoch, header->leader_epoch,
                              memory_order_relaxed);
        if (!(header->attributes & BATCH_CONTROL) && header->count > 0 &&
            !aborted_includes(&cursor->chunk->aborted, cursor->chunk->batches.size)) {
            LEAT_TRY(batch_records(batch, header, &cursor->compressor, MOST_UNPACKED_BYTES,
                                   &cursor->unpacked, &cursor->records, err));
            if (cursor->records.size == 0)
                return error_set(err, LEAT_CORRUPT, "the batch lacks the records that it counts");
            return LEAT_OK;
        }
        close_batch(cursor);
        feed_finish_received(cursor->feed);
    }
    return LEAT_END;
}

static const leat_header *decode_headers(struct cursor *cursor, const struct record *record)
{
    leat_header *headers =
        arena_alloc(&cursor->headers, (size_t)record->header_count * sizeof *headers);
    leat_bytes rest = record->headers;
    for (int32_t i = 0; i < record->header_count; i++)
        ASSERT(record_read_header(&rest, &headers[i].name, &headers[i].value));
    return headers;
}

/* Takes records from the open batch, and returns how many. It stops before a malformed one, and so
 * gives none and leaves some only if the first is. */
static ALWAYS_INLINE size_t take_records(struct cursor *cursor, leat_record *records,
                                         size_t capacity)
{
    const struct batch_header *header = &cursor->header;
    struct feed *feed = cursor->feed;
    leat_bytes rest = cursor->records;
    int64_t position = feed_position(feed);
    size_t count = 0;
    while (count < capacity && rest.size > 0) {
        struct record record;
        leat_bytes after = rest;
        if (!record_read(&after, &record) ||
            (uint32_t)record.offset_delta > (uint32_t)header->last_offset_delta)
            break;
        rest = after;
        int64_t offset = (int64_t)((uint64_t)header->base_offset + (uint64_t)record.offset_delta);
        if (offset < position || offset == INT64_MAX)
            continue;
        position = offset + 1;
        /* Field by field: GCC clears a compound literal first, which costs as much as decoding. */
        leat_record *out = &records[count++];
        out->key = record.key;
        out->value = record.value;
        out->headers = record.header_count == 0 ? NULL : decode_headers(cursor, &record);
        out->header_count = (size_t)record.header_count;
        out->time_ms = record_time_ms(header, &record);
        out->topic = feed->topic->name;
        out->offset = offset;
        out->partition = feed->partition;
        out->flags = 0;
        out->token = NULL;
        out->reserved[0] = out->reserved[1] = 0;
    }
    cursor->records = rest;
    atomic_store_explicit(&feed->position, position, memory_order_relaxed);
    if (rest.size == 0)
        close_batch(cursor);
    return count;
}

/* Takes the cursor off its chunk. What is unread goes back to the front of its feed. */
static void release_cursor(leat_consumer *consumer)
{
    struct cursor *cursor = &consumer->cursor;
    if (cursor->chunk == NULL)
        return;
    if (cursor->feed != NULL && cursor->chunk->batches.size > 0)
        list_push(cursor->feed->chunks.next, &cursor->chunk->node);
    else
        chunk_free(consumer, cursor->chunk);
    /* The fetcher leaves a feed alone while the cursor is on it. */
    if (cursor->feed != NULL &&
        (cursor->feed->paused || cursor->feed->incarnation != cursor->feed->topic->incarnation))
        client_kick(consumer->client);
    cursor->chunk = NULL;
    cursor->feed = NULL;
    cursor->records.size = 0;
}

static leat_status take_notice(struct feed *feed, leat_record *record, leat_error *err)
{
    name_place(record, feed, feed->notice_offset);
    leat_status status = error_copy(err, feed->notice);
    if (feed->state != FEED_STUCK) {
        free(feed->notice);
        feed->notice = NULL;
    }
    return status;
}

/* LEAT_OK with the cursor on a chunk, an outcome for the application, or LEAT_AGAIN. */
static leat_status offer(leat_consumer *consumer, struct feed *feed, leat_record *record,
                         leat_error *err)
{
    if (feed->paused)
        return LEAT_AGAIN;
    if (feed->notice != NULL) {
        feed_finish_received(feed);
        return take_notice(feed, record, err);
    }
    if (!list_is_empty(&feed->chunks)) {
        consumer->cursor.chunk = CONTAINER_OF(list_pop(&feed->chunks), struct chunk, node);
        consumer->cursor.feed = feed;
        return LEAT_OK;
    }
    int64_t position = feed_position(feed);
    if (!consumer->options.report_ends || !feed->latest_is_fresh || position < feed->latest ||
        position == feed->reported_end)
        return LEAT_AGAIN;
    feed->reported_end = position;
    name_place(record, feed, position);
    return error_set(err, LEAT_END, "%s-%" PRId32 " has been read to its end, offset %" PRId64,
                     feed->topic->name, feed->partition, position);
}

static leat_status look_for_work(leat_consumer *consumer, leat_record *record, leat_error *err)
{
    leat_client *client = consumer->client;
    consumer->idle = false;
    atomic_store_explicit(&consumer->attention, false, memory_order_relaxed);
    if (client->options.reports_in_step)
        client_run_reports(client);
    if (consumer->member.absent)
        client_kick(client);
    consumer->member.absent = false;
    assignment_apply(consumer);
    if (client_is_stopped(client))
        return client_stopped_error(err);
    if (consumer->error.status != LEAT_OK) {
        leat_status status = error_copy(err, &consumer->error);
        consumer->error.status = consumer->member.fenced ? status : LEAT_OK;
        return status;
    }
    struct cursor *cursor = &consumer->cursor;
    for (size_t tried = 0; tried < consumer->feeds.count; tried++) {
        struct feed *feed = consumer->feeds.items[cursor->next_feed++ % consumer->feeds.count];
        leat_status status = offer(consumer, feed, record, err);
        if (status != LEAT_AGAIN)
            return status;
    }
    consumer->idle = true;
    return LEAT_AGAIN;
}

static leat_status wait_for_chunk(leat_consumer *consumer, const struct wait *wait,
                                  leat_record *record, leat_error *err)
{
    leat_client *client = consumer->client;
    *record = (leat_record){.partition = LEAT_ALL_PARTITIONS, .offset = LEAT_NO_OFFSET};
    if (consumer->in_callback)
        return error_set(err, LEAT_INVALID,
                         "a consumer cannot receive inside its own on_rebalance");
    client_lock(client);
    release_cursor(consumer);
    leat_status status;
    while ((status = look_for_work(consumer, record, err)) == LEAT_AGAIN &&
           (status = client_wait(client, wait, err)) == LEAT_OK)
        continue;
    client_unlock(client);
    return status;
}

static ALWAYS_INLINE bool may_go_on(const leat_consumer *consumer)
{
    return !atomic_load_explicit(&consumer->attention, memory_order_relaxed) &&
           !client_is_stopped(consumer->client);
}

static leat_status receive_slowly(leat_consumer *consumer, int64_t timeout_ms, leat_record *records,
                                  size_t capacity, size_t *count, leat_error *err)
{
    struct cursor *cursor = &consumer->cursor;
    struct wait wait = {0};
    for (;;) {
        leat_error cause;
        leat_status status = cursor->feed == NULL || !may_go_on(consumer) ? LEAT_END
                             : cursor->records.size > 0                   ? LEAT_OK
                                                        : open_batch(consumer, &cause);
        if (status == LEAT_OK) {
            *count = take_records(cursor, records, capacity);
            if (*count > 0)
                return LEAT_OK;
            feed_finish_received(cursor->feed);
            if (cursor->records.size == 0)
                continue;
            status = error_set(&cause, LEAT_CORRUPT, "a record is malformed; seek past it");
        }
        if (status != LEAT_END)
            return refuse_batch(consumer, &cause, records, err);
        if (!wait.runs_reports) {
            wait = wait_begin(consumer->client, timeout_ms);
            wait.stops = 0;
            wait.runs_reports = true;
        }
        LEAT_TRY(wait_for_chunk(consumer, &wait, records, err));
    }
}

static ALWAYS_INLINE leat_status receive(leat_consumer *consumer, int64_t timeout_ms,
                                         leat_record *records, size_t capacity, size_t *count,
                                         leat_error *err)
{
    struct cursor *cursor = &consumer->cursor;
    counter_add(&consumer->receives, 1);
    if (cursor->feed != NULL)
        feed_finish_received(cursor->feed);
    if (cursor->headers.used > 0)
        arena_reset(&cursor->headers);
    *count = 0;
    if (cursor->records.size > 0 && may_go_on(consumer))
        *count = take_records(cursor, records, capacity);
    leat_status status =
        *count > 0 ? LEAT_OK : receive_slowly(consumer, timeout_ms, records, capacity, count, err);
    counter_add(&consumer->received, *count);
    if (*count > 0)
        cursor->feed->has_unsent = true;
    return status;
}

leat_status leat_receive(leat_consumer *consumer, int64_t timeout_ms, leat_record *record,
                         leat_error *err)
{
    size_t count;
    return receive(consumer, timeout_ms, record, 1, &count, err);
}

leat_status leat_receive_many(leat_consumer *consumer, int64_t timeout_ms, leat_record *records,
                              size_t capacity, size_t *count, leat_error *err)
{
    *count = 0;
    if (capacity == 0)
        return error_set(err, LEAT_INVALID, "leat_receive_many() needs room for a record");
    return receive(consumer, timeout_ms, records, capacity, count, err);
}
