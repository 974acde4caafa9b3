#include "storage/segment.h"

#include "common/base/crc32c.h"
#include "common/base/error.h"
#include "storage/store_private.h"

#include <inttypes.h>
#include <stdlib.h>

static const char magic[8] = {'L', 'E', 'A', 'T', 'S', 'E', 'G', '\n'};

struct segment *segment_new(struct store *store, struct segment_name name)
{
    struct segment *segment = NEW(struct segment);
    segment->store = store;
    segment->name = name;
    segment->next_offset = segment->index.indexed_offset = name.base_offset;
    segment->max_time_ms = -1;
    segment->size = segment->index.indexed_size = SEGMENT_HEADER_BYTES;
    segment->quiet_since_ms = clock_now_ms(store->clock);
    segment->references = 1;
    return segment;
}

struct segment *segment_retain(struct segment *segment)
{
    atomic_fetch_add_explicit(&segment->references, 1, memory_order_relaxed);
    return segment;
}

void segment_release(struct segment *segment)
{
    if (segment == NULL || atomic_fetch_sub(&segment->references, 1) > 1)
        return;
    segment_close_files(segment);
    free(segment->recent.items);
    free(segment);
}

int64_t segment_age_ms(const struct segment *segment, int64_t now_ms)
{
    int64_t quiet_ms = clock_now_ms(segment->store->clock) - segment->quiet_since_ms;
    return MAX(now_ms - segment->last_append_ms, quiet_ms);
}

leat_status segment_get_file(struct segment *segment, enum segment_part part, unsigned flags,
                             struct fs_file **file, leat_error *err)
{
    struct store *store = segment->store;
    *file = file_cache_get(&store->files, &segment->files[part]);
    if (*file != NULL)
        return LEAT_OK;
    struct fs_file *opened = NULL;
    flags |= store->read_only ? FS_READ_ONLY : 0;
    LEAT_TRY(fs_open(store->fs, segment_path(&segment->name, part).text, flags, &opened, err));
    *file = file_cache_add_take(&store->files, &segment->files[part], opened);
    return LEAT_OK;
}

void segment_put_file(struct segment *segment, enum segment_part part)
{
    file_cache_put(&segment->store->files, &segment->files[part]);
}

static void write_header(const struct segment_name *name, uint8_t *header)
{
    memcpy(header, magic, sizeof magic);
    store_u32(header + 8, STORE_FORMAT);
    memcpy(header + 12, name->log.topic.bytes, sizeof name->log.topic.bytes);
    store_i32(header + 28, name->log.partition);
    store_i64(header + 32, name->base_offset);
    store_u32(header + 40, name->generation);
    store_u32(header + 44, crc32c(0, header, 44));
}

leat_status segment_read_header(leat_bytes bytes, struct segment_name *name, leat_error *err)
{
    const uint8_t *header = bytes.data;
    if (bytes.size < SEGMENT_HEADER_BYTES || memcmp(header, magic, sizeof magic) != 0 ||
        load_u32(header + 44) != crc32c(0, header, 44))
        return error_set(err, LEAT_CORRUPT, "it does not start with a segment's header");
    LEAT_TRY(store_check_format(load_u32(header + 8), err));
    memcpy(name->log.topic.bytes, header + 12, sizeof name->log.topic.bytes);
    name->log.partition = load_i32(header + 28);
    name->base_offset = load_i64(header + 32);
    name->generation = load_u32(header + 40);
    return LEAT_OK;
}

leat_status segment_create(struct segment *segment, unsigned flags, leat_error *err)
{
    struct fs_file *file = NULL;
    leat_status status = segment_get_file(segment, SEGMENT_DATA, FS_CREATE | flags, &file, err);
    if (status == LEAT_NOT_FOUND) {
        LEAT_TRY(
            fs_make_folder(segment->store->fs, topic_folder(segment->name.log.topic).text, err));
        status = segment_get_file(segment, SEGMENT_DATA, FS_CREATE | flags, &file, err);
    }
    LEAT_TRY(status);
    uint8_t header[SEGMENT_HEADER_BYTES];
    write_header(&segment->name, header);
    status = fs_write(file, 0, bytes_of(header, sizeof header), err);
    segment_put_file(segment, SEGMENT_DATA);
    return status;
}

leat_status segment_write(struct segment *segment, enum segment_part part, uint64_t position,
                          leat_bytes bytes, leat_error *err)
{
    struct fs_file *file = NULL;
    LEAT_TRY(segment_get_file(segment, part, part == SEGMENT_INDEX ? FS_CREATE : 0, &file, err));
    leat_status status = fs_write(file, position, bytes, err);
    segment_put_file(segment, part);
    return status;
}

leat_status segment_read(struct segment *segment, enum segment_part part, uint64_t position,
                         void *into, size_t size, bool cached_only, leat_error *err)
{
    struct fs_file *file = file_cache_get(&segment->store->files, &segment->files[part]);
    if (file == NULL && cached_only)
        return LEAT_AGAIN;
    leat_status status = file != NULL ? LEAT_OK : segment_get_file(segment, part, 0, &file, err);
    if (status == LEAT_NOT_FOUND)
        return error_set(err, LEAT_CORRUPT, "the file is missing");
    LEAT_TRY(status);
    size_t got = 0;
    status = fs_read(file, position, into, size, cached_only, &got, err);
    segment_put_file(segment, part);
    if (status == LEAT_OK && got < size)
        return error_set(err, LEAT_CORRUPT, "the file ends before byte %" PRIu64, position + size);
    return status;
}

bool segment_is_unreadable(struct segment *segment, enum segment_part part, uint64_t position,
                           void *scratch, size_t size)
{
    struct fs_file *file = NULL;
    if (segment_get_file(segment, part, 0, &file, NULL) != LEAT_OK)
        return false;
    size_t got = 0;
    leat_status status = fs_read(file, position, scratch, size, false, &got, NULL);
    segment_put_file(segment, part);
    return status == LEAT_IO;
}

bool segment_view(struct segment *segment, uint64_t position, size_t size, struct fs_view *view)
{
    struct fs_file *file = file_cache_get(&segment->store->files, &segment->files[SEGMENT_DATA]);
    if (file == NULL)
        return false;
    bool viewed = fs_view(file, position, size, view);
    segment_put_file(segment, SEGMENT_DATA);
    return viewed;
}

leat_status segment_read_last_block(struct segment *segment, uint32_t size, struct buffer *out,
                                    leat_error *err)
{
    size_t length = size % FS_BLOCK_BYTES;
    LEAT_TRY(segment_read(segment, SEGMENT_DATA, size - length, buffer_reserve(out, length), length,
                          false, err));
    out->size += length;
    return LEAT_OK;
}

leat_status segment_cut(struct segment *segment, leat_error *err)
{
    struct fs_file *file = NULL;
    LEAT_TRY(segment_get_file(segment, SEGMENT_DATA, 0, &file, err));
    uint64_t size = 0;
    leat_status status = fs_size(file, &size, err);
    if (status == LEAT_OK && size > segment->size)
        status = fs_truncate(file, segment->size, err);
    segment_put_file(segment, SEGMENT_DATA);
    return status;
}

void segment_start_sync(struct segment *segment, enum segment_part part)
{
    struct fs_file *file = NULL;
    if (segment_get_file(segment, part, 0, &file, NULL) != LEAT_OK)
        return; /* The sync that follows reports it. */
    fs_start_sync(file);
    segment_put_file(segment, part);
}

leat_status segment_sync(struct segment *segment, enum segment_part part, leat_error *err)
{
    struct fs_file *file = NULL;
    LEAT_TRY(segment_get_file(segment, part, 0, &file, err));
    leat_status status = store_sync_file(segment->store, file, err);
    segment_put_file(segment, part);
    return status;
}

void segment_close_files(struct segment *segment)
{
    file_cache_evict(&segment->store->files, &segment->files[SEGMENT_DATA]);
    file_cache_evict(&segment->store->files, &segment->files[SEGMENT_INDEX]);
}

void segment_remove_files(struct segment *segment)
{
    segment_close_files(segment);
    store_remove_file(segment->store, segment_path(&segment->name, SEGMENT_INDEX).text);
    store_remove_file(segment->store, segment_path(&segment->name, SEGMENT_DATA).text);
}

static struct span *start_span(struct segment *segment, int64_t append_ms)
{
    if (segment->size == SEGMENT_HEADER_BYTES)
        segment->first_append_ms = append_ms;
    struct span *span = VECTOR_PUSH(&segment->recent);
    *span = (struct span){.base_offset = segment->next_offset,
                          .max_time_ms = segment->max_time_ms,
                          .append_ms = append_ms,
                          .position = segment->size};
    return span;
}

static void end_with(struct segment *segment, const struct span *span, int64_t append_ms)
{
    segment->size = span->position + span->size;
    segment->next_offset = span->next_offset;
    segment->max_time_ms = span->max_time_ms;
    segment->last_append_ms = MAX(segment->last_append_ms, append_ms);
    segment->quiet_since_ms = clock_now_ms(segment->store->clock);
    segment->unsynced = true;
}

void segment_note_batch(struct segment *segment, const uint8_t *batch,
                        const struct batch_header *header, int64_t append_ms,
                        uint32_t interval_bytes)
{
    struct span_list *recent = &segment->recent;
    struct span *span = recent->count == 0 ? NULL : &recent->items[recent->count - 1];
    if (span == NULL || span->count == 0 ||
        span->size + header->size > MIN(interval_bytes, SPAN_MAX_SHARED_BYTES) ||
        append_ms < span->append_ms || append_ms - span->append_ms >= SPAN_MAX_AGE_MS)
        span = start_span(segment, append_ms);
    if (header->base_offset != segment->next_offset)
        segment->has_gaps = true;
    span_add(span, batch, header);
    end_with(segment, span, append_ms);
}

void segment_note_loss(struct segment *segment, uint32_t size, int64_t next_offset,
                       int64_t append_ms)
{
    struct span *span = start_span(segment, append_ms);
    span->size = size - span->position;
    span->next_offset = next_offset;
    end_with(segment, span, append_ms);
}

void segment_end_early(struct segment *segment, int64_t end, uint32_t position)
{
    /* A replay may meet the segment as it was before a rewrite, when its positions differed. */
    segment->dropped_bytes =
        segment->size - MIN(MAX(position, SEGMENT_HEADER_BYTES), segment->size);
    segment->next_offset = end;
    segment->sealed = true;
}
