#include "storage/span.h"

#include "common/base/crc32c.h"

void span_add(struct span *span, const uint8_t *batch, const struct batch_header *header)
{
    if (span->count++ == 0)
        span->base_offset = header->base_offset;
    span->next_offset = batch_next_offset(header);
    span->max_time_ms = MAX(span->max_time_ms, header->max_time_ms);
    span->size += (uint32_t)header->size;
    span->checksum = crc32c(span->checksum, batch, BATCH_HEADER_BYTES);
}

bool span_headers_match(const struct span *span, const uint8_t *bytes)
{
    uint32_t checksum = 0;
    size_t left = span->size;
    for (uint32_t i = 0; i < span->count; i++) {
        if (left < BATCH_HEADER_BYTES)
            return false;
        size_t size = (size_t)load_u32(bytes + 8) + BATCH_LENGTH_END;
        if (size < BATCH_HEADER_BYTES || size > left)
            return false;
        checksum = crc32c(checksum, bytes, BATCH_HEADER_BYTES);
        bytes += size;
        left -= size;
    }
    return span->count > 0 && left == 0 && checksum == span->checksum;
}

void span_write(const struct span *span, struct buffer *out)
{
    buffer_i64(out, span->base_offset);
    buffer_i64(out, span->next_offset);
    buffer_i64(out, span->max_time_ms);
    buffer_i64(out, span->append_ms);
    buffer_u32(out, span->position);
    buffer_u32(out, span->size);
    buffer_u32(out, span->count);
    buffer_u32(out, span->checksum);
}

struct span span_read(struct reader *in)
{
    struct span span;
    span.base_offset = reader_i64(in, "span offset");
    span.next_offset = reader_i64(in, "span end");
    span.max_time_ms = reader_i64(in, "span time");
    span.append_ms = reader_i64(in, "span append time");
    span.position = reader_u32(in, "span position");
    span.size = reader_u32(in, "span size");
    span.count = reader_u32(in, "span count");
    span.checksum = reader_u32(in, "span checksum");
    return span;
}

static size_t first_reached(struct span_key key, const struct span *spans, size_t count)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (span_key_reached(key, spans[middle].next_offset, spans[middle].max_time_ms))
            count = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool span_plan_offer(struct span_plan *plan, const struct span *spans, size_t count)
{
    size_t at = plan->spans.count == 0 ? first_reached(plan->key, spans, count) : 0;
    for (; at < count; at++) {
        const struct span *span = &spans[at];
        bool first = plan->spans.count == 0;
        if (span->base_offset >= plan->limit)
            return false;
        /* Part of a span may fit, but not part of a batch. */
        size_t least = span->count == 1 ? span->size : BATCH_HEADER_BYTES;
        if (!first && plan->certain_bytes + least > plan->max_bytes)
            return false;
        *VECTOR_PUSH(&plan->spans) = *span;
        if (span->count == 1 || span->base_offset >= plan->key.offset)
            plan->certain_bytes += span->size;
    }
    return true;
}
