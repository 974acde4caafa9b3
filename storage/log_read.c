/* The read path. The lock is held only to pick a segment and copy a few spans; the bytes are read
 * and checked without it. */
#include "common/base/error.h"
#include "storage/index.h"
#include "storage/log_private.h"
#include "storage/salvage.h"
#include "storage/store_private.h"

#include <inttypes.h>
#include <stdlib.h>

#define WALK_CHUNK_BYTES ((size_t)1 << 20)
/* From this size, checking bytes in the page cache and sending them from there beats a copy. */
#define LARGE_READ_BYTES ((size_t)256 << 10)

/* A run of spans from one segment, and a place among their batches. */
struct chunk {
    struct log *log;
    struct segment *segment;
    struct span_plan plan;
    const uint8_t *bytes; /* Of the first span. */
    size_t span;
    size_t at;              /* In `bytes`. */
    int64_t segment_end;    /* When it was picked. The plan's limit is no greater. */
    int64_t last_append_ms; /* Of the segment, as of the plan. */
    uint32_t bad_header_at; /* Where the damage starts in the span that was last salvaged. */
    struct damage damage;
    bool unreadable; /* The damage is an error from the disk, which may pass. */
};

static leat_status report_damage(struct chunk *chunk, const struct span *bad, const char *cause,
                                 leat_error *err)
{
    struct store *store = chunk->segment->store;
    int64_t end = MIN(bad->next_offset, chunk->segment_end);
    chunk->damage = (struct damage){bad->base_offset, end, bad->append_ms, bad->position};
    chunk->unreadable = false;
    return error_set(err, LEAT_CORRUPT,
                     "%s/%s is damaged at byte %" PRIu32 " (%s): offsets %" PRId64 " to %" PRId64
                     " cannot be read; the log goes on at offset %" PRId64,
                     store->fs->root, segment_path(&chunk->segment->name, SEGMENT_DATA).text,
                     bad->position, cause, bad->base_offset, end - 1, end);
}

static leat_status plan_chunk(struct chunk *chunk, bool cached_only, leat_error *err)
{
    struct log *log = chunk->log;
    struct segment *segment = chunk->segment;
    struct span_plan *plan = &chunk->plan;
    plan->spans.count = plan->certain_bytes = chunk->span = chunk->at = 0;
    chunk->bad_header_at = 0;
    for (uint32_t searched_blocks = 0;;) {
        log_lock(log);
        struct index_extent extent = segment->index;
        chunk->last_append_ms = segment->last_append_ms;
        bool in_memory =
            extent.blocks == searched_blocks || plan->key.offset >= extent.indexed_offset;
        if (in_memory)
            span_plan_offer(plan, segment->recent.items, segment->recent.count);
        log_unlock(log);
        if (in_memory)
            return LEAT_OK;
        leat_error cause;
        leat_status status = index_plan(segment, extent, cached_only, plan, &cause);
        if (status == LEAT_CORRUPT) {
            struct span rest = {.base_offset = segment->name.base_offset,
                                .next_offset = chunk->segment_end,
                                .append_ms = extent.last_append_ms};
            return report_damage(chunk, &rest, cause.message, err);
        }
        if (status != LEAT_OK)
            return status == LEAT_AGAIN ? status : error_copy(err, &cause);
        if (plan->spans.count > 0)
            return LEAT_OK;
        searched_blocks = extent.blocks;
    }
}

static leat_status report_unreadable(struct chunk *chunk, const struct span *span, uint8_t *scratch,
                                     const leat_error *cause, leat_error *err)
{
    if (!segment_is_unreadable(chunk->segment, SEGMENT_DATA, span->position, scratch, span->size))
        return error_copy(err, cause);
    leat_status status = report_damage(chunk, span, cause->message, err);
    chunk->unreadable = true;
    return status;
}

/* Reads the planned spans to the end of `into`, without counting them in its size. */
static leat_status load_chunk(struct chunk *chunk, bool cached_only, struct buffer *into,
                              leat_error *err)
{
    struct span_list *spans = &chunk->plan.spans;
    for (const struct span *first = spans->items;; spans->count /= 2) {
        const struct span *last = &spans->items[spans->count - 1];
        size_t size = last->position + last->size - first->position;
        uint8_t *bytes = buffer_reserve(into, size);
        chunk->bytes = bytes;
        leat_error cause;
        leat_status status = segment_read(chunk->segment, SEGMENT_DATA, first->position, bytes,
                                          size, cached_only, &cause);
        if (status == LEAT_OK || status == LEAT_AGAIN)
            return status;
        if (status == LEAT_IO && cached_only)
            return LEAT_AGAIN;
        if (spans->count > 1)
            continue; /* The first spans may lie before the trouble. */
        if (status == LEAT_IO)
            return report_unreadable(chunk, first, bytes, &cause, err);
        if (status != LEAT_CORRUPT)
            return error_copy(err, &cause);
        /* The file is missing or short, so all the rest is lost too, unless it was known to be. */
        struct span rest = *first;
        rest.next_offset = first->count == 0 ? first->next_offset : chunk->segment_end;
        return report_damage(chunk, &rest, cause.message, err);
    }
}

/* Puts what can be trusted of the current span, and what cannot, in its place in the plan. */
static void salvage_current(struct chunk *chunk)
{
    struct span_list *spans = &chunk->plan.spans;
    struct salvage salvage = salvage_span(chunk->log, chunk->segment, &spans->items[chunk->span],
                                          chunk->bytes + chunk->at);
    const struct span parts[] = {salvage.head, salvage.lost, salvage.tail};
    spans->count = chunk->span; /* The next chunk has the later ones again. */
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].size > 0)
            *VECTOR_PUSH(spans) = parts[i];
    chunk->bad_header_at = salvage.lost.position;
}

/* Checks the span that starts at the chunk's place, and passes damage that is not wanted. */
static leat_status enter_span(struct chunk *chunk, leat_error *err)
{
    const struct span *span = &chunk->plan.spans.items[chunk->span];
    if (span->count > 0 && span_headers_match(span, chunk->bytes + chunk->at))
        return LEAT_OK;
    if (span->count > 0)
        salvage_current(chunk);
    span = &chunk->plan.spans.items[chunk->span];
    if (span->count > 0)
        return LEAT_OK;
    if (span->base_offset >= chunk->plan.limit)
        return LEAT_END;
    if (span->next_offset <= chunk->plan.key.offset) {
        chunk->at += span->size;
        return LEAT_OK;
    }
    bool salvaged = span->position == chunk->bad_header_at;
    return report_damage(chunk, span,
                         salvaged ? "a batch header has changed" : "its bytes were lost", err);
}

static uint32_t position_of(const struct chunk *chunk)
{
    return chunk->plan.spans.items[0].position + (uint32_t)chunk->at;
}

/* Gives the next batch that ends after the plan's offset, checked; or LEAT_END. */
static leat_status next_batch(struct chunk *chunk, struct batch_header *header,
                              const uint8_t **batch, leat_error *err)
{
    const struct span_list *spans = &chunk->plan.spans;
    while (chunk->span < spans->count) {
        if (position_of(chunk) == spans->items[chunk->span].position)
            LEAT_TRY(enter_span(chunk, err));
        const struct span *span = &spans->items[chunk->span];
        uint32_t position = position_of(chunk);
        if (position == span->position + span->size) {
            chunk->span++;
            continue;
        }
        *batch = chunk->bytes + chunk->at;
        LEAT_TRY(batch_read_header(bytes_of(*batch, BATCH_HEADER_BYTES), header, err));
        chunk->at += header->size;
        int64_t end = batch_next_offset(header);
        if (end <= chunk->plan.key.offset)
            continue;
        /* Only a cut in damage can have left a batch across the segment's end. */
        if (header->base_offset >= chunk->plan.limit ||
            MIN(end, chunk->segment_end) > chunk->plan.limit)
            break;
        if (end <= chunk->segment_end && batch_crc_matches(*batch, header))
            return LEAT_OK;
        struct span bad = {.base_offset = header->base_offset,
                           .next_offset = end,
                           .append_ms = span->append_ms,
                           .position = position};
        return report_damage(chunk, &bad, "a batch fails its CRC", err);
    }
    return LEAT_END;
}

/* A read in progress. The batches so far are the bytes of `out` from `skipped` on. */
struct gather {
    const struct log_read *read;
    struct chunk chunk;
    struct buffer out;
    size_t skipped;
    struct fs_view view; /* If there is one, `out` is not memory of its own but a part of this. */
    struct log_batches *batches;
    uint32_t generation; /* The log's, when the batches so far were in it. */
};

/* Only for a read's first chunk, which is then its last. */
static bool view_chunk(struct gather *gather)
{
    struct chunk *chunk = &gather->chunk;
    const struct span *first = chunk->plan.spans.items;
    const struct span *last = first + chunk->plan.spans.count - 1;
    size_t size = last->position + last->size - first->position;
    if (gather->out.data != NULL || size < LARGE_READ_BYTES ||
        !segment_view(chunk->segment, first->position, size, &gather->view))
        return false;
    chunk->bytes = gather->view.bytes.data;
    gather->out.data = (uint8_t *)chunk->bytes;
    return true;
}

static void drop_bytes(struct gather *gather)
{
    if (gather->view.ops == NULL)
        free(gather->out.data);
    fs_end_view(&gather->view);
    gather->out = (struct buffer){0};
    gather->skipped = 0;
}

static bool has_room(const struct gather *gather, size_t size)
{
    size_t have = gather->out.size - gather->skipped;
    return have + size <= gather->read->max_bytes || (have == 0 && gather->read->at_least_one);
}

/* A span knows only when its first batch came. A copy that was dated early would expire early. */
static void note_time(struct gather *gather, const struct batch_header *header)
{
    struct log_batches *batches = gather->batches;
    const struct span *span = &gather->chunk.plan.spans.items[gather->chunk.span];
    int64_t append_ms = span->append_ms;
    if (header->base_offset > span->base_offset)
        append_ms = MAX(append_ms, MIN(append_ms + SPAN_MAX_AGE_MS, gather->chunk.last_append_ms));
    size_t count = batches->times.count;
    if (count == 0 || batches->times.items[count - 1].append_ms != append_ms)
        *VECTOR_PUSH(&batches->times) = (struct append_mark){header->base_offset, append_ms};
}

/* LEAT_FULL when no more will fit, and LEAT_END at the limit. */
static leat_status gather_chunk(struct gather *gather, leat_error *err)
{
    struct chunk *chunk = &gather->chunk;
    struct buffer *out = &gather->out;
    size_t have = out->size - gather->skipped;
    chunk->plan.max_bytes = gather->read->max_bytes - MIN(have, gather->read->max_bytes);
    LEAT_TRY(plan_chunk(chunk, gather->read->cached_only, err));
    if (chunk->plan.spans.count == 0)
        return LEAT_END;
    const struct span *first = chunk->plan.spans.items;
    if (!has_room(gather, first->count == 1 ? first->size : BATCH_HEADER_BYTES))
        return LEAT_FULL;
    if (!view_chunk(gather))
        LEAT_TRY(load_chunk(chunk, gather->read->cached_only, out, err));

    struct batch_header header = {0};
    const uint8_t *batch = NULL;
    leat_status status;
    while ((status = next_batch(chunk, &header, &batch, err)) == LEAT_OK) {
        if (!has_room(gather, header.size))
            return LEAT_FULL;
        if (out->size == 0)
            out->size = gather->skipped = (size_t)(batch - out->data);
        if (batch != out->data + out->size)
            memmove(out->data + out->size, batch, header.size);
        out->size += header.size;
        if (gather->read->with_times)
            note_time(gather, &header);
        chunk->plan.key.offset = batch_next_offset(&header);
    }
    bool at_limit = chunk->span < chunk->plan.spans.count;
    if (status != LEAT_END || (at_limit && chunk->plan.key.offset < chunk->segment_end))
        return status;
    /* Growing a large buffer would copy it, which costs more than the reader asking again. */
    return out->size >= LARGE_READ_BYTES || gather->view.ops != NULL ? LEAT_FULL : LEAT_OK;
}

/* LEAT_END if there is none, and LEAT_FULL if it would not follow on from the batches so far. */
static leat_status pick_segment(struct log *log, struct gather *gather, leat_error *err)
{
    struct chunk *chunk = &gather->chunk;
    if (gather->out.size > 0 && gather->generation != log->generation)
        return LEAT_FULL;
    if (chunk->plan.key.offset < log->durable_start) {
        error_set(err, LEAT_OUT_OF_RANGE, "the offset lies before the log's start");
        return LEAT_OUT_OF_RANGE;
    }
    size_t at = log_find_segment(log, chunk->plan.key.offset);
    if (at == log->segments.count)
        return LEAT_END;
    gather->generation = log->generation;
    chunk->segment = segment_retain(log->segments.items[at]);
    chunk->segment_end = chunk->segment->next_offset;
    chunk->plan.limit = MIN(gather->read->limit, chunk->segment_end);
    return LEAT_OK;
}

static leat_status gather_all(struct log *log, struct gather *gather, leat_error *err)
{
    struct chunk *chunk = &gather->chunk;
    while (chunk->plan.key.offset < gather->read->limit) {
        log_lock(log);
        leat_status status = pick_segment(log, gather, err);
        log_unlock(log);
        LEAT_TRY(status);
        status = gather_chunk(gather, err);
        bool replaced = chunk->segment->removed;
        segment_release(chunk->segment);
        if (status != LEAT_OK && !(status == LEAT_CORRUPT && replaced && gather->view.ops == NULL))
            return status;
    }
    return LEAT_END;
}

leat_status log_read(struct log *log, const struct log_read *read, struct log_batches *batches,
                     leat_error *err)
{
    *batches = (struct log_batches){.bytes = bytes_of("", 0)};
    struct gather gather = {.read = read,
                            .chunk = {.log = log, .plan.key = {read->offset, INT64_MIN}},
                            .batches = batches};
    leat_status status = gather_all(log, &gather, err);
    free(gather.chunk.plan.spans.items);
    size_t size = gather.out.size - gather.skipped;
    batches->more = status != LEAT_END && gather.chunk.plan.key.offset < read->limit;
    if (size > 0) {
        batches->bytes = bytes_of(gather.out.data + gather.skipped, size);
        /* Whole spans were read, and the caller's limits count only the bytes that it gets. */
        if (size < MAX(gather.out.capacity, gather.view.bytes.size) / 4) {
            batches->bytes.data = batches->memory =
                memcpy(mem_alloc(size), batches->bytes.data, size);
            drop_bytes(&gather);
        } else if (gather.view.ops != NULL) {
            batches->view = gather.view;
        } else {
            batches->memory = gather.out.data;
        }
        return LEAT_OK;
    }
    drop_bytes(&gather);
    if (status == LEAT_CORRUPT) {
        store_report_damage(log->store, err);
        log_tell_damage(log, &gather.chunk.damage);
        if (gather.chunk.unreadable)
            status = err->status = LEAT_IO;
    }
    return status == LEAT_END || status == LEAT_FULL ? LEAT_OK : status;
}

void log_batches_free(struct log_batches *batches)
{
    free(batches->memory);
    free(batches->times.items);
    fs_end_view(&batches->view);
    *batches = (struct log_batches){.bytes = bytes_of("", 0), .more = batches->more};
}

static leat_status walk_chunks(struct chunk *chunk, struct segment_walk *walk, struct buffer *bytes,
                               leat_error *err)
{
    /* A search usually ends in its first span, so the chunks start small. */
    for (size_t size = FS_BLOCK_BYTES;; size = MIN(size * 4, WALK_CHUNK_BYTES)) {
        /* The last span may have grown past the limit, and would be planned again and again. */
        if (walk->key.offset >= chunk->plan.limit)
            return LEAT_OK;
        chunk->plan.key = walk->key;
        chunk->plan.max_bytes = size;
        LEAT_TRY(plan_chunk(chunk, false, err));
        if (chunk->plan.spans.count == 0)
            return LEAT_OK;
        LEAT_TRY(load_chunk(chunk, false, bytes, err));
        struct batch_header header = {0};
        const uint8_t *batch = NULL;
        leat_status status;
        while ((status = next_batch(chunk, &header, &batch, err)) == LEAT_OK) {
            walk->key.offset = batch_next_offset(&header);
            walk->position = position_of(chunk);
            LEAT_TRY(walk->visit(walk->context, batch, &header,
                                 chunk->plan.spans.items[chunk->span].append_ms, err));
        }
        if (status != LEAT_END)
            return status;
    }
}

leat_status log_walk_segment(struct log *log, struct segment *segment, struct segment_walk *walk,
                             leat_error *err)
{
    log_lock(log);
    int64_t end = segment->next_offset;
    log_unlock(log);
    struct chunk chunk = {.log = log,
                          .segment = segment,
                          .plan.limit = end,
                          .segment_end = end,
                          .damage = {.from = walk->key.offset, .to = end}};
    struct buffer bytes = {0};
    leat_status status = walk_chunks(&chunk, walk, &bytes, err);
    if (status == LEAT_OK || status == LEAT_CORRUPT)
        walk->key.offset = MAX(walk->key.offset, status == LEAT_OK ? end : chunk.damage.to);
    walk->damage = chunk.damage;
    buffer_free(&bytes);
    free(chunk.plan.spans.items);
    return status;
}
