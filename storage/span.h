/* A span is a run of adjacent batches in a segment, and one entry of its sparse index. It holds
 * what the batch format has no room for: when they were appended, and a checksum of their headers,
 * since Kafka's CRC leaves out a batch's offset, length and epoch. Reads check whole spans. */
#pragma once

#include "common/base/reader.h"
#include "common/wire/batch.h"

#define SPAN_BYTES 48
/* A span takes no batch appended this long after its first. */
#define SPAN_MAX_AGE_MS 1000
/* Whatever the index interval: reading any batch of a span costs reading all of it. */
#define SPAN_MAX_SHARED_BYTES ((uint32_t)64 << 10)
/* For recovery and repair, which do not know the topic's setting. */
#define USUAL_INDEX_INTERVAL_BYTES 4096

struct span {
    int64_t base_offset;
    int64_t next_offset;
    int64_t max_time_ms; /* Over the segment up to here, so that spans can be searched by time. */
    int64_t append_ms;
    uint32_t position;
    uint32_t size;
    uint32_t count;    /* Of batches. 0 marks bytes and offsets that are known to be lost. */
    uint32_t checksum; /* CRC-32C of the batch headers, end to end. */
};

struct span_list {
    struct span *items;
    size_t count;
    size_t capacity;
};

/* Adds a batch, which starts where the span ends, to the span. */
void span_add(struct span *span, const uint8_t *batch, const struct batch_header *header);
/* Whether the span's bytes divide into batches with the headers that were written. */
bool span_headers_match(const struct span *span, const uint8_t *bytes);

void span_write(const struct span *span, struct buffer *out);
struct span span_read(struct reader *in);

/* What a search looks for: the first span that has, or lies after, both the offset and the time. */
struct span_key {
    int64_t offset;
    int64_t time_ms;
};

static inline bool span_key_reached(struct span_key key, int64_t next_offset, int64_t max_time_ms)
{
    return next_offset > key.offset && max_time_ms >= key.time_ms;
}

/* The spans that a read needs, gathered in order. */
struct span_plan {
    struct span_key key;
    int64_t limit; /* Spans from this offset on are not wanted. */
    size_t max_bytes;
    size_t certain_bytes; /* What the spans so far are sure to yield. */
    struct span_list spans;
};

/* Adds those of `spans` that the plan needs. Returns true if it could use later ones too. */
bool span_plan_offer(struct span_plan *plan, const struct span *spans, size_t count);
