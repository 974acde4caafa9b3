#include "storage/index.h"

#include "common/base/crc32c.h"
#include "common/base/error.h"
#include "storage/store_private.h"

static uint32_t block_checksum(const struct segment *segment, uint32_t number, const uint8_t *bytes)
{
    uint8_t seed[36];
    memcpy(seed, segment->name.log.topic.bytes, 16);
    store_i32(seed + 16, segment->name.log.partition);
    store_i64(seed + 20, segment->name.base_offset);
    store_u32(seed + 28, segment->name.generation);
    store_u32(seed + 32, number);
    return crc32c(crc32c(0, seed, sizeof seed), bytes + 4, FS_BLOCK_BYTES - 4);
}

leat_status index_write_block(struct segment *segment, uint32_t number,
                              const struct index_block *block, leat_error *err)
{
    struct buffer out = {0};
    buffer_reserve(&out, FS_BLOCK_BYTES);
    buffer_u32(&out, 0);
    buffer_u32(&out, STORE_FORMAT);
    buffer_u32(&out, block->count);
    buffer_u32(&out, block->end_position);
    buffer_i64(&out, block->next_offset);
    buffer_i64(&out, block->max_time_ms);
    for (size_t i = 0; i < block->count; i++)
        span_write(&block->spans[i], &out);
    buffer_zeros(&out, FS_BLOCK_BYTES - out.size);
    store_u32(out.data, block_checksum(segment, number, out.data));
    leat_status status = segment_write(segment, SEGMENT_INDEX, (uint64_t)number * FS_BLOCK_BYTES,
                                       buffer_bytes(&out), err);
    buffer_free(&out);
    return status;
}

leat_status index_read_block(struct segment *segment, uint32_t number, bool cached_only,
                             struct index_block *block, leat_error *err)
{
    uint8_t bytes[FS_BLOCK_BYTES];
    uint64_t position = (uint64_t)number * FS_BLOCK_BYTES;
    leat_status status =
        segment_read(segment, SEGMENT_INDEX, position, bytes, sizeof bytes, cached_only, err);
    if (status == LEAT_IO && cached_only)
        return LEAT_AGAIN;
    if (status == LEAT_IO &&
        segment_is_unreadable(segment, SEGMENT_INDEX, position, bytes, sizeof bytes))
        return error_set(err, LEAT_CORRUPT, "block %u cannot be read", number);
    LEAT_TRY(status);
    struct reader in = reader_of(bytes_of(bytes, sizeof bytes));
    bool intact = reader_u32(&in, "checksum") == block_checksum(segment, number, bytes) &&
                  reader_u32(&in, "format") == STORE_FORMAT;
    block->count = reader_u32(&in, "count");
    block->end_position = reader_u32(&in, "end position");
    block->next_offset = reader_i64(&in, "next offset");
    block->max_time_ms = reader_i64(&in, "max time");
    if (!intact || block->count > INDEX_BLOCK_SPANS)
        return error_set(err, LEAT_CORRUPT, "block %u fails its checksum", number);
    for (size_t i = 0; i < block->count; i++)
        block->spans[i] = span_read(&in);
    return LEAT_OK;
}

size_t index_fill_block(struct index_block *block, const struct span *spans, size_t count)
{
    block->count = (uint32_t)MIN(count, INDEX_BLOCK_SPANS);
    if (count == 0)
        return 0;
    memcpy(block->spans, spans, block->count * sizeof *spans);
    const struct span *last = &spans[block->count - 1];
    block->end_position = last->position + last->size;
    block->next_offset = last->next_offset;
    block->max_time_ms = last->max_time_ms;
    return block->count;
}

struct index_extent index_extended(struct index_extent extent, const struct span *spans,
                                   size_t count)
{
    if (count == 0)
        return extent;
    const struct span *last = &spans[count - 1];
    extent.blocks += (uint32_t)((count + INDEX_BLOCK_SPANS - 1) / INDEX_BLOCK_SPANS);
    extent.indexed_size = last->position + last->size;
    extent.indexed_offset = last->next_offset;
    for (size_t i = 0; i < count; i++)
        extent.last_append_ms = MAX(extent.last_append_ms, spans[i].append_ms);
    return extent;
}

leat_status index_write(struct segment *segment, uint32_t first_block, const struct span *spans,
                        size_t count, leat_error *err)
{
    struct index_block block;
    for (size_t done = 0; done < count; first_block++) {
        done += index_fill_block(&block, spans + done, count - done);
        LEAT_TRY(index_write_block(segment, first_block, &block, err));
    }
    return LEAT_OK;
}

static leat_status load(struct segment *segment, struct index_extent extent, uint32_t number,
                        bool cached_only, struct index_block *block, leat_error *err)
{
    leat_status status = index_read_block(segment, number, cached_only, block, err);
    if (status != LEAT_CORRUPT || segment->removed)
        return status;
    if (cached_only)
        return LEAT_AGAIN;
    if (segment->store->read_only) {
        struct path path = segment_path(&segment->name, SEGMENT_INDEX);
        return error_wrap(err, "%s (a broker rebuilds it)", path.text);
    }
    LEAT_TRY(index_repair(segment, extent, number, err));
    return index_read_block(segment, number, false, block, err);
}

leat_status index_plan(struct segment *segment, struct index_extent extent, bool cached_only,
                       struct span_plan *plan, leat_error *err)
{
    struct index_block block = {0};
    uint32_t low = 0;
    uint32_t high = extent.blocks;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        LEAT_TRY(load(segment, extent, middle, cached_only, &block, err));
        if (span_key_reached(plan->key, block.next_offset, block.max_time_ms))
            high = middle;
        else
            low = middle + 1;
    }
    for (; low < extent.blocks; low++) {
        LEAT_TRY(load(segment, extent, low, cached_only, &block, err));
        if (!span_plan_offer(plan, block.spans, block.count))
            break;
    }
    return LEAT_OK;
}
