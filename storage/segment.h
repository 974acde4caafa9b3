/* One file of a log: a 48-byte header, then batches exactly as consumers get them.
 *
 *    0 "LEATSEG\n"    8 format (4)    12 topic id (16)    28 partition (4)
 *   32 base offset (8)    40 generation (4)    44 CRC-32C of the bytes before it (4)
 *
 *   S1  Bytes below `size` never change, so they are read without a lock.
 *   S2  Its spans cover those bytes: the older ones in the index file, the rest in `recent`.
 *   S3  A segment in a log is never empty.
 *   S4  After a cut, its spans reach beyond `next_offset`. What lies there is not in the log.
 * The log's lock guards the fields that change. */
#pragma once

#include "storage/file_cache.h"
#include "storage/layout.h"
#include "storage/span.h"

#include <stdatomic.h>

#define SEGMENT_HEADER_BYTES 48
#define SEGMENT_MAX_BYTES INT32_MAX

struct store;

/* What the index file covers. */
struct index_extent {
    uint32_t blocks;
    uint32_t indexed_size;
    int64_t indexed_offset;
    int64_t last_append_ms; /* The latest of its spans. */
};

struct segment {
    struct store *store;
    struct segment_name name;
    int64_t next_offset;
    int64_t max_time_ms;
    int64_t first_append_ms;
    int64_t last_append_ms;
    int64_t quiet_since_ms; /* By the steady clock: no append is later. Not saved. */
    uint32_t size;
    uint32_t dropped_bytes; /* About how many of those lie beyond `next_offset`. */
    atomic_uint references;
    struct index_extent index;
    struct span_list recent;
    struct cached_file files[2];
    bool sealed;          /* It takes no more appends. */
    bool unsynced;        /* Written since a checkpoint last took it. */
    atomic_bool has_gaps; /* Not every batch starts where the one before it ends. */
    atomic_bool named;    /* Its name is durable. */
    atomic_bool removed;  /* It has left its log, and its files may be gone. */
};

/* Touches no file. */
struct segment *segment_new(struct store *store, struct segment_name name);
struct segment *segment_retain(struct segment *segment);
void segment_release(struct segment *segment);
/* The time since its last append. This run's own count is a floor, so that a stamp from a clock
 * that was far ahead does not keep it, and all that follow it, until that date. */
int64_t segment_age_ms(const struct segment *segment, int64_t now_ms);

/* Opens one of its files if need be. Follow success with segment_put_file(). */
MUST_USE leat_status segment_get_file(struct segment *segment, enum segment_part part,
                                      unsigned flags, struct fs_file **file, leat_error *err);
void segment_put_file(struct segment *segment, enum segment_part part);

/* Makes the data file and writes its header. With FS_EMPTY in `flags`, drops what was there. */
MUST_USE leat_status segment_create(struct segment *segment, unsigned flags, leat_error *err);
MUST_USE leat_status segment_write(struct segment *segment, enum segment_part part,
                                   uint64_t position, leat_bytes bytes, leat_error *err);
/* A file that is missing or too short is LEAT_CORRUPT. */
MUST_USE leat_status segment_read(struct segment *segment, enum segment_part part,
                                  uint64_t position, void *into, size_t size, bool cached_only,
                                  leat_error *err);
/* After LEAT_IO from that: whether it is these very bytes that the disk refuses, a second time too,
 * as with a bad sector or a file system's own checksum. Blocks. */
bool segment_is_unreadable(struct segment *segment, enum segment_part part, uint64_t position,
                           void *scratch, size_t size);
/* False unless the data file is open and the bytes are in the page cache. */
MUST_USE bool segment_view(struct segment *segment, uint64_t position, size_t size,
                           struct fs_view *view);
/* Appends the bytes of the data file's block that ends, unfinished, at `size`. */
MUST_USE leat_status segment_read_last_block(struct segment *segment, uint32_t size,
                                             struct buffer *out, leat_error *err);
/* Cuts off whatever lies in the data file beyond `size`. */
MUST_USE leat_status segment_cut(struct segment *segment, leat_error *err);
void segment_start_sync(struct segment *segment, enum segment_part part);
/* A failure of the sync itself fails the store. */
MUST_USE leat_status segment_sync(struct segment *segment, enum segment_part part, leat_error *err);
void segment_close_files(struct segment *segment);
void segment_remove_files(struct segment *segment);

/* Accounts for a batch that has been written at `size`. Only its header's bytes are read. */
void segment_note_batch(struct segment *segment, const uint8_t *batch,
                        const struct batch_header *header, int64_t append_ms,
                        uint32_t interval_bytes);
/* Accounts for bytes and offsets, up to those given, that are known to be lost. */
void segment_note_loss(struct segment *segment, uint32_t size, int64_t next_offset,
                       int64_t append_ms);
/* Seals it, and drops the offsets from `end` on, which start at `position`. */
void segment_end_early(struct segment *segment, int64_t end, uint32_t position);

static inline uint32_t segment_live_bytes(const struct segment *segment)
{
    return segment->size - segment->dropped_bytes - SEGMENT_HEADER_BYTES;
}

/* LEAT_UNSUPPORTED for a newer format, and LEAT_CORRUPT if it is no segment's header. */
MUST_USE leat_status segment_read_header(leat_bytes bytes, struct segment_name *name,
                                         leat_error *err);
