#include "client/stream/job/shelf.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SPAN_BYTES ((uint64_t)4 << 20)
#define SIZE_BYTES sizeof(uint32_t)
#define NO_FILE UINT64_MAX

struct file_name {
    char text[sizeof(struct job_name) + 40];
};

static struct file_name name_of(const struct shelf *shelf, uint64_t number)
{
    struct file_name name;
    (void)snprintf(name.text, sizeof name.text, "%s.%" PRId32 ".%" PRIu64, shelf->stem.text,
                   shelf->partition, number);
    return name;
}

struct shelf shelf_of(struct fs *fs, const struct logger *logger, const char *stem,
                      int32_t partition)
{
    struct shelf shelf = {.fs = fs,
                          .logger = logger,
                          .partition = partition,
                          .first_number = NO_FILE,
                          .page_number = NO_FILE};
    (void)snprintf(shelf.stem.text, sizeof shelf.stem.text, "%s", stem);
    return shelf;
}

static void close_file(struct shelf *shelf)
{
    if (shelf->file != NULL)
        fs_close(shelf->file);
    shelf->file = NULL;
}

void shelf_close(struct shelf *shelf)
{
    close_file(shelf);
    buffer_free(&shelf->page);
    shelf->page_number = NO_FILE;
}

static void load_page(struct shelf *shelf, uint64_t number)
{
    shelf->page.size = shelf->page_at = 0;
    shelf->page_number = number;
    if (fs_read_all(shelf->fs, name_of(shelf, number).text, &shelf->page, NULL) != LEAT_OK)
        shelf->page.size = 0;
}

/* False at the end of the page, or at damage. */
static bool next_in_page(struct shelf *shelf, struct chunk_view *chunk)
{
    if (shelf->page_at == shelf->page.size)
        return false;
    struct reader in =
        reader_of(bytes_of(shelf->page.data + shelf->page_at, shelf->page.size - shelf->page_at));
    leat_bytes value = reader_bytes(&in, reader_u32(&in, "size"), "chunk");
    if (chunk_decode(value, chunk, NULL) != LEAT_OK)
        return false;
    shelf->page_at += SIZE_BYTES + value.size;
    return true;
}

bool shelf_get(struct shelf *shelf, const struct chain *chain, uint64_t position,
               struct chunk_view *chunk)
{
    if (shelf->fs == NULL)
        return false;
    if (shelf->page_number != position / SPAN_BYTES)
        load_page(shelf, position / SPAN_BYTES);
    while (next_in_page(shelf, chunk))
        if (chunk->position == position && chain_admits(chain, chunk))
            return true;
    return false;
}

/* What follows damage could never be read, so it is cut off. */
static leat_status open_file(struct shelf *shelf, uint64_t number, leat_error *err)
{
    close_file(shelf);
    load_page(shelf, number);
    for (struct chunk_view chunk; next_in_page(shelf, &chunk);)
        continue;
    bool is_torn = shelf->page_at < shelf->page.size;
    shelf->file_number = number;
    shelf->file_size = shelf->page_at;
    shelf_close(shelf);
    LEAT_TRY(fs_open(shelf->fs, name_of(shelf, number).text, FS_CREATE, &shelf->file, err));
    return is_torn ? fs_truncate(shelf->file, shelf->file_size, err) : LEAT_OK;
}

static leat_status append(struct shelf *shelf, uint64_t number, leat_bytes value, leat_error *err)
{
    uint8_t size[SIZE_BYTES];
    store_u32(size, (uint32_t)value.size);
    if (shelf->file == NULL || shelf->file_number != number)
        LEAT_TRY(open_file(shelf, number, err));
    LEAT_TRY(fs_write(shelf->file, shelf->file_size, bytes_of(size, sizeof size), err));
    LEAT_TRY(fs_write(shelf->file, shelf->file_size + sizeof size, value, err));
    shelf->file_size += sizeof size + value.size;
    return LEAT_OK;
}

void shelf_put(struct shelf *shelf, uint64_t position, leat_bytes value)
{
    leat_error error;
    if (shelf->fs == NULL || append(shelf, position / SPAN_BYTES, value, &error) == LEAT_OK)
        return;
    LOG_WARNING(shelf->logger, "keeping no more local copies of this task's snapshots: %s",
                error.message);
    close_file(shelf);
    shelf->fs = NULL;
}

struct listing {
    VECTOR(char *) names;
};

static void note_name(void *context, const char *name, bool is_folder)
{
    struct listing *listing = context;
    if (!is_folder && strncmp(name, JOB_PREFIX, strlen(JOB_PREFIX)) == 0)
        *VECTOR_PUSH(&listing->names) = mem_strdup(name);
}

/* Calls `judge` with what follows the prefix in each file's name, or NULL if it lacks it, and
 * removes the file if that returns true. */
static void judge_files(struct fs *fs, const char *prefix,
                        bool (*judge)(const char *rest, void *context), void *context)
{
    struct listing listing = {0};
    size_t size = strlen(prefix);
    bool is_sound = fs != NULL && fs_list(fs, ".", note_name, &listing, NULL) == LEAT_OK;
    for (size_t i = 0; i < listing.names.count; i++) {
        char *name = listing.names.items[i];
        if (judge(strncmp(name, prefix, size) == 0 ? name + size : NULL, context) && is_sound)
            is_sound = fs_remove(fs, name, NULL) != LEAT_IO;
        free(name);
    }
    free((void *)listing.names.items);
}

static void judge_partition(struct fs *fs, const char *stem, int32_t partition,
                            bool (*judge)(const char *rest, void *context), void *context)
{
    char *prefix = mem_format("%s.%" PRId32 ".", stem, partition);
    judge_files(fs, prefix, judge, context);
    free(prefix);
}

static bool is_before(const char *rest, void *number)
{
    return rest != NULL && strtoull(rest, NULL, 10) < *(uint64_t *)number;
}

void shelf_trim(struct shelf *shelf, uint64_t position)
{
    uint64_t number = position / SPAN_BYTES;
    if (number != shelf->first_number)
        judge_partition(shelf->fs, shelf->stem.text, shelf->partition, is_before, &number);
    shelf->first_number = number;
}

static bool note_found(const char *rest, void *found)
{
    *(bool *)found |= rest != NULL;
    return false;
}

bool shelf_exists(struct fs *fs, const char *stem, int32_t partition)
{
    bool found = false;
    judge_partition(fs, stem, partition, note_found, &found);
    return found;
}

static bool is_foreign(const char *rest, void *context)
{
    (void)context;
    return rest == NULL;
}

void shelves_sweep(struct fs *fs, const char *stem)
{
    judge_files(fs, stem, is_foreign, NULL);
}
