#include "storage/rewrite.h"

#include "common/base/error.h"
#include "storage/store_private.h"

#define WRITE_BYTES ((size_t)1 << 20)

bool rewrite_has_room(const struct rewrite *rewrite, uint64_t size)
{
    struct fs_room room;
    return fs_measure(rewrite->output->store->fs, &room, NULL) != LEAT_OK ||
           room.free_bytes >= rewrite->spare_bytes + rewrite->unwritten.size + size;
}

static leat_status write_out(struct rewrite *rewrite, leat_error *err)
{
    struct segment *output = rewrite->output;
    if (rewrite->spare_bytes > 0 && !rewrite_has_room(rewrite, 0))
        return error_set(err, LEAT_NO_SPACE,
                         "the disk of %s has no room for a copy of what a segment keeps",
                         output->store->fs->root);
    size_t position = output->size - rewrite->unwritten.size;
    if (position == SEGMENT_HEADER_BYTES)
        LEAT_TRY(segment_create(output, FS_EMPTY, err));
    LEAT_TRY(segment_write(output, SEGMENT_DATA, position, buffer_bytes(&rewrite->unwritten), err));
    rewrite->unwritten.size = 0;
    return LEAT_OK;
}

leat_status rewrite_add_batch(struct rewrite *rewrite, const uint8_t *batch,
                              const struct batch_header *header, int64_t append_ms, leat_error *err)
{
    if (rewrite->output->size + header->size > SEGMENT_MAX_BYTES)
        return error_set(err, LEAT_FULL, "a segment would grow beyond 2 GiB");
    buffer_put(&rewrite->unwritten, batch, header->size);
    segment_note_batch(rewrite->output, batch, header, append_ms, rewrite->index_interval_bytes);
    return rewrite->unwritten.size >= WRITE_BYTES ? write_out(rewrite, err) : LEAT_OK;
}

/* The zeros let an index that is rebuilt tell the loss from a gap. */
void rewrite_add_loss(struct rewrite *rewrite, int64_t end, int64_t append_ms)
{
    buffer_zeros(&rewrite->unwritten, BATCH_HEADER_BYTES);
    segment_note_loss(rewrite->output, rewrite->output->size + BATCH_HEADER_BYTES, end, append_ms);
}

leat_status rewrite_finish(struct rewrite *rewrite, int64_t last_append_ms, leat_error *err)
{
    LEAT_TRY(write_out(rewrite, err));
    LEAT_TRY(segment_sync(rewrite->output, SEGMENT_DATA, err));
    rewrite->output->sealed = true;
    rewrite->output->last_append_ms = MAX(rewrite->output->last_append_ms, last_append_ms);
    return LEAT_OK;
}

void rewrite_discard(struct rewrite *rewrite)
{
    if (rewrite->output != NULL)
        segment_remove_files(rewrite->output);
    segment_release(rewrite->output);
    rewrite->output = NULL;
    buffer_free(&rewrite->unwritten);
}
