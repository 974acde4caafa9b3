/* Rebuilds damaged index blocks from the segment. The new blocks cover the same bytes in the same
 * place as the old, so readers and checkpoints need not know. What only the index held is replaced
 * on the safe side: append times become the segment's last, so nothing expires early. */
#include "storage/index.h"

#include "common/base/error.h"
#include "storage/scanner.h"
#include "storage/store_private.h"

#include <stdlib.h>

/* A run of bad blocks, and what its good neighbours say of it. */
struct gap {
    struct segment *segment;
    uint32_t first_block;
    uint32_t end_block;
    uint32_t end_position;
    int64_t end_offset;
    struct index_block before;
    struct span_list spans;
};

static leat_status find_edges(struct gap *gap, struct index_extent extent, leat_error *err)
{
    struct segment *segment = gap->segment;
    leat_status status = LEAT_CORRUPT;
    while (gap->first_block > 0 && (status = index_read_block(segment, gap->first_block - 1, false,
                                                              &gap->before, err)) == LEAT_CORRUPT)
        gap->first_block--;
    if (gap->first_block == 0)
        gap->before = (struct index_block){.end_position = SEGMENT_HEADER_BYTES,
                                           .next_offset = segment->name.base_offset,
                                           .max_time_ms = -1};
    else
        LEAT_TRY(status);

    gap->end_position = extent.indexed_size;
    gap->end_offset = extent.indexed_offset;
    for (struct index_block after; gap->end_block < extent.blocks; gap->end_block++) {
        status = index_read_block(segment, gap->end_block, false, &after, err);
        if (status == LEAT_CORRUPT)
            continue;
        LEAT_TRY(status);
        gap->end_position = after.count > 0 ? after.spans[0].position : after.end_position;
        gap->end_offset = after.count > 0 ? after.spans[0].base_offset : after.next_offset;
        break;
    }
    return LEAT_OK;
}

/* Whether a batch with a good CRC also has an offset that belongs here. */
static bool follows(const struct gap *gap, const struct span *last,
                    const struct batch_header *header)
{
    bool gaps_allowed = gap->segment->has_gaps || (last->count == 0 && last->size > 0);
    return batch_next_offset(header) <= gap->end_offset &&
           (gaps_allowed ? header->base_offset >= last->next_offset
                         : header->base_offset == last->next_offset);
}

static struct span *start_span(struct gap *gap, const struct span *last)
{
    struct span span = {.base_offset = last->next_offset,
                        .next_offset = last->next_offset,
                        .max_time_ms = last->max_time_ms,
                        .append_ms = last->append_ms,
                        .position = last->position + last->size};
    struct span *added = VECTOR_PUSH(&gap->spans);
    *added = span;
    return added;
}

static leat_status scan(struct gap *gap, struct scanner *scanner, int64_t append_ms,
                        leat_error *err)
{
    /* Half the room is left for the spans that damage adds. */
    size_t room = (size_t)(gap->end_block - gap->first_block) * INDEX_BLOCK_SPANS;
    uint64_t interval = (scanner->end - scanner->position) / (room / 2) + 1;
    struct span origin = {.next_offset = gap->before.next_offset,
                          .max_time_ms = gap->before.max_time_ms,
                          .append_ms = append_ms,
                          .position = gap->before.end_position};
    struct span *span = &origin;
    for (;;) {
        struct batch_header header;
        const uint8_t *batch = NULL;
        leat_status status = scanner_peek(scanner, &header, &batch, err);
        if (status != LEAT_OK && status != LEAT_CORRUPT)
            return status == LEAT_END ? LEAT_OK : status;
        if (status == LEAT_OK && follows(gap, span, &header) && gap->spans.count + 1 < room) {
            if (span->count == 0 && span->size > 0)
                span->next_offset = header.base_offset;
            if (span->count == 0 || span->size >= interval)
                span = start_span(gap, span);
            span_add(span, batch, &header);
            scanner->position += header.size;
            continue;
        }
        if (span->count > 0 || span == &origin)
            span = start_span(gap, span);
        LEAT_TRY(scanner_skip_damage(scanner, span->base_offset, err));
        span->size = (uint32_t)scanner->position - span->position;
        span->next_offset = scanner->position < scanner->end ? span->base_offset : gap->end_offset;
    }
}

static leat_status rebuild(struct gap *gap, struct index_extent extent, leat_error *err)
{
    struct segment *segment = gap->segment;
    LEAT_TRY(find_edges(gap, extent, err));
    struct scanner scanner = {.position = gap->before.end_position, .end = gap->end_position};
    leat_status status = segment_get_file(segment, SEGMENT_DATA, 0, &scanner.file, err);
    if (status == LEAT_NOT_FOUND)
        return error_set(err, LEAT_CORRUPT, "the segment is missing");
    LEAT_TRY(status);
    status = scan(gap, &scanner, extent.last_append_ms, err);
    scanner_free(&scanner);
    segment_put_file(segment, SEGMENT_DATA);
    LEAT_TRY(status);

    size_t done = 0;
    for (uint32_t number = gap->first_block; number < gap->end_block; number++) {
        size_t left = gap->spans.count - done;
        done += index_fill_block(&gap->before, left == 0 ? NULL : gap->spans.items + done, left);
        LEAT_TRY(index_write_block(segment, number, &gap->before, err));
    }
    LEAT_TRY(segment_sync(segment, SEGMENT_INDEX, err));
    return store_sync_folder(segment->store, topic_folder(segment->name.log.topic).text, err);
}

leat_status index_repair(struct segment *segment, struct index_extent extent, uint32_t number,
                         leat_error *err)
{
    struct store *store = segment->store;
    struct path path = segment_path(&segment->name, SEGMENT_INDEX);
    struct gap gap = {.segment = segment, .first_block = number, .end_block = number + 1};
    pthread_mutex_lock(&store->repair_lock);
    leat_status status = index_read_block(segment, number, false, &gap.before, err);
    if (status == LEAT_CORRUPT) {
        LOG_WARNING(store->logger, "rebuilding %s/%s: %s", store->fs->root, path.text,
                    err->message);
        status = rebuild(&gap, extent, err);
        store->figures.rebuilt_indexes++;
    }
    pthread_mutex_unlock(&store->repair_lock);
    free(gap.spans.items);
    return status == LEAT_OK ? LEAT_OK : error_wrap(err, "rebuild %s", path.text);
}
