/* Local copies of a chain's chunks. A file is named STEM.PARTITION.NUMBER, and holds the chunks
 * that start in that 4 MiB of the chain, each after its size as a u32. Nothing is synced, and any
 * writer may have been at it: a reader takes only what passes its checksum and the manifest admits.
 */
#pragma once

#include "client/stream/job/chunk.h"
#include "client/stream/job/names.h"
#include "common/base/fs.h"
#include "common/base/logger.h"

struct shelf {
    struct fs *fs; /* NULL if there are no local files, or writing has failed. */
    const struct logger *logger;
    struct job_name stem;
    int32_t partition;
    uint64_t first_number; /* No file before this is left. UINT64_MAX until that is known. */

    struct fs_file *file; /* For appending. */
    uint64_t file_number;
    uint64_t file_size;

    struct buffer page; /* The file being read. */
    uint64_t page_number;
    size_t page_at;
};

struct shelf shelf_of(struct fs *fs, const struct logger *logger, const char *stem,
                      int32_t partition);
void shelf_close(struct shelf *shelf);

/* The chain's chunk at `position`, which lasts until the next call. Ask in rising order. */
bool shelf_get(struct shelf *shelf, const struct chain *chain, uint64_t position,
               struct chunk_view *chunk);
/* `value` is a sealed chunk. A failure is logged, and ends the copying. */
void shelf_put(struct shelf *shelf, uint64_t position, leat_bytes value);
/* Removes the files that hold nothing from `position` on. */
void shelf_trim(struct shelf *shelf, uint64_t position);

/* Whether there is any file of that partition. `fs` may be NULL in these. */
bool shelf_exists(struct fs *fs, const char *stem, int32_t partition);
/* Removes the files of every other stem. */
void shelves_sweep(struct fs *fs, const char *stem);
