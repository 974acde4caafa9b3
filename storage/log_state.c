#include "storage/log_state.h"

#include "common/base/error.h"
#include "storage/index.h"
#include "storage/store_private.h"

/* So few spans are not worth a block of their own. */
#define FEW_SPANS 4

enum {
    FLAG_AWAKE = 1,
    FLAG_UNJOURNALLED = 2
};
enum {
    FLAG_SEALED = 1,
    FLAG_HAS_GAPS = 2
};

size_t log_state_spans_to_move(const struct log *log, const struct segment *segment)
{
    size_t count = segment->recent.count;
    if (count <= FEW_SPANS)
        return 0;
    if (segment->sealed)
        return count;
    /* The last span may still grow. */
    return log->wakefulness == LOG_ASLEEP ? count - 1
                                          : (count - 1) / INDEX_BLOCK_SPANS * INDEX_BLOCK_SPANS;
}

static void save_segment(const struct log *log, const struct segment *segment, struct buffer *out)
{
    size_t moved = log_state_spans_to_move(log, segment);
    struct index_extent index = index_extended(segment->index, segment->recent.items, moved);
    buffer_i64(out, segment->name.base_offset);
    buffer_u32(out, segment->name.generation);
    buffer_u32(out, segment->size);
    buffer_u32(out, segment->dropped_bytes);
    buffer_i64(out, segment->next_offset);
    buffer_i64(out, segment->max_time_ms);
    buffer_i64(out, segment->first_append_ms);
    buffer_i64(out, segment->last_append_ms);
    buffer_u32(out, index.blocks);
    buffer_u32(out, index.indexed_size);
    buffer_i64(out, index.indexed_offset);
    buffer_i64(out, index.last_append_ms);
    buffer_u8(out, (segment->sealed ? FLAG_SEALED : 0) | (segment->has_gaps ? FLAG_HAS_GAPS : 0));
    buffer_u32(out, (uint32_t)(segment->recent.count - moved));
    for (size_t i = moved; i < segment->recent.count; i++)
        span_write(&segment->recent.items[i], out);
}

void log_state_save(struct log *log, struct buffer *out)
{
    buffer_i64(out, log->start);
    buffer_i64(out, log->end);
    buffer_i64(out, log->cleaned_end);
    buffer_i64(out, log->next_horizon_ms);
    buffer_i64(out, log->held_tombstone);
    buffer_i64(out, log->purged_end);
    buffer_u32(out, log->generation);
    buffer_u32(out, log->last_generation);
    buffer_u64(out, log->last_sequence);
    buffer_u8(out, (log->wakefulness != LOG_ASLEEP ? FLAG_AWAKE : 0) |
                       (log->unjournalled ? FLAG_UNJOURNALLED : 0));
    buffer_u32(out, (uint32_t)log->epochs.count);
    for (size_t i = 0; i < log->epochs.count; i++) {
        buffer_i32(out, log->epochs.items[i].epoch);
        buffer_i64(out, log->epochs.items[i].offset);
    }
    buffer_u32(out, (uint32_t)log->segments.count);
    for (size_t i = 0; i < log->segments.count; i++)
        save_segment(log, log->segments.items[i], out);
    size_t size_at = out->size;
    buffer_u32(out, 0);
    log->store->options.hooks.save(log, out);
    store_u32(out->data + size_at, (uint32_t)(out->size - size_at - 4));
}

/* Reads a count of items that each take at least `least_bytes`, and makes exact room for them. */
static void *read_array(struct reader *in, size_t least_bytes, size_t item_size, size_t *count,
                        const char *field)
{
    *count = reader_u32(in, field);
    if (*count > in->left / least_bytes) {
        reader_fail(in, field);
        *count = 0;
    }
    return *count == 0 ? NULL : mem_zalloc(*count, item_size);
}

static struct segment *restore_segment(struct log *log, struct reader *in)
{
    struct segment_name name = {.log = log->id, .base_offset = reader_i64(in, "base offset")};
    name.generation = reader_u32(in, "generation");
    struct segment *segment = segment_new(log->store, name);
    segment->named = true;
    segment->size = reader_u32(in, "segment size");
    segment->dropped_bytes = reader_u32(in, "dropped size");
    segment->next_offset = reader_i64(in, "next offset");
    segment->max_time_ms = reader_i64(in, "max time");
    segment->first_append_ms = reader_i64(in, "first append time");
    segment->last_append_ms = reader_i64(in, "last append time");
    segment->index.blocks = reader_u32(in, "index blocks");
    segment->index.indexed_size = reader_u32(in, "indexed size");
    segment->index.indexed_offset = reader_i64(in, "indexed offset");
    segment->index.last_append_ms = reader_i64(in, "indexed time");
    uint8_t flags = reader_u8(in, "segment flags");
    segment->sealed = (flags & FLAG_SEALED) != 0;
    segment->has_gaps = (flags & FLAG_HAS_GAPS) != 0;
    struct span_list *recent = &segment->recent;
    recent->items =
        read_array(in, SPAN_BYTES, sizeof(struct span), &recent->capacity, "span count");
    for (; recent->count < recent->capacity; recent->count++)
        recent->items[recent->count] = span_read(in);
    return segment;
}

leat_status log_state_restore(struct log *log, leat_bytes state, leat_bytes *last_block,
                              leat_error *err)
{
    struct reader in = reader_of(state);
    log->start = reader_i64(&in, "start");
    log->end = reader_i64(&in, "end");
    log->cleaned_end = log->cleaned_taken = log->cleaned_saved = reader_i64(&in, "cleaned end");
    log->next_horizon_ms = reader_i64(&in, "next horizon");
    log->held_tombstone = reader_i64(&in, "held tombstone");
    log->purged_end = reader_i64(&in, "purged end");
    log->generation = reader_u32(&in, "generation");
    log->last_generation = reader_u32(&in, "last generation");
    log->last_sequence = reader_u64(&in, "last journal entry");
    uint8_t flags = reader_u8(&in, "flags");
    log->wakefulness = (flags & FLAG_AWAKE) != 0 ? LOG_AWAKE : LOG_ASLEEP;
    log->unjournalled = (flags & FLAG_UNJOURNALLED) != 0;

    log->epochs.items =
        read_array(&in, 12, sizeof(struct epoch_start), &log->epochs.capacity, "epoch count");
    for (; log->epochs.count < log->epochs.capacity; log->epochs.count++) {
        log->epochs.items[log->epochs.count].epoch = reader_i32(&in, "epoch");
        log->epochs.items[log->epochs.count].offset = reader_i64(&in, "epoch's offset");
    }
    log->segments.items =
        read_array(&in, 81, sizeof(struct segment *), &log->segments.capacity, "segment count");
    for (; log->segments.count < log->segments.capacity; log->segments.count++)
        log->segments.items[log->segments.count] = restore_segment(log, &in);

    struct reader owner =
        reader_of(reader_bytes(&in, reader_u32(&in, "owner's size"), "owner's state"));
    if (in.failed_field == NULL)
        log->store->options.hooks.restore(log, &owner);
    const char *failed = in.failed_field != NULL ? in.failed_field : owner.failed_field;
    if (failed != NULL)
        return error_set(err, LEAT_CORRUPT, "the checkpoint of %s, partition %d, has a bad %s",
                         topic_folder(log->id.topic).text, log->id.partition, failed);
    *last_block = bytes_of(in.next, in.left);
    return LEAT_OK;
}
