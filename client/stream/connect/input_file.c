#include "client/stream/connect/input_file.h"

#include "common/base/error.h"
#include "common/base/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A position, big-endian:
 *
 *   offset u64 | line u64 | inode u64 | fingerprint: size u64, head u32, tail u32 | flags u8 */
enum {
    WAS_REPORTED = 1,
    IS_DRAINED = 2,
};

void input_file_save(struct source *source, struct input_file *file)
{
    struct buffer *out = &file->split->position;
    out->size = 0;
    buffer_u64(out, file->place.position.offset);
    buffer_u64(out, file->place.position.line);
    buffer_u64(out, file->inode);
    buffer_u64(out, file->fingerprint.size);
    buffer_u32(out, file->fingerprint.head_crc);
    buffer_u32(out, file->fingerprint.tail_crc);
    buffer_u8(out, (uint8_t)((file->place.was_reported ? WAS_REPORTED : 0) |
                             (file->is_drained ? IS_DRAINED : 0)));
    split_changed(source, file->split);
}

struct input_file *input_file_new(struct source *source, struct split *split)
{
    struct input_file *file = split->feeder = NEW(struct input_file);
    file->split = split;
    file->fd = -1;
    file->drained_ms = operator_now(&source->op);
    if (split->position.size == 0)
        return file;
    struct reader in = reader_of(buffer_bytes(&split->position));
    file->place.position.offset = reader_u64(&in, "offset");
    file->place.position.line = reader_u64(&in, "line");
    file->inode = reader_u64(&in, "inode");
    file->fingerprint.size = reader_u64(&in, "size");
    file->fingerprint.head_crc = reader_u32(&in, "head");
    file->fingerprint.tail_crc = reader_u32(&in, "tail");
    uint8_t flags = reader_u8(&in, "flags");
    file->place.was_reported = flags & WAS_REPORTED;
    file->is_drained = flags & IS_DRAINED;
    if (in.failed_field != NULL)
        operator_fail(&source->op, LEAT_CORRUPT, "the position in %s is damaged", split->input);
    return file;
}

void input_file_close(struct input_file *file)
{
    if (file->fd >= 0)
        (void)close(file->fd);
    file->fd = -1;
    text_input_close(&file->input);
}

void input_file_free(struct input_file *file)
{
    input_file_close(file);
    free(file);
}

static int open_to_read(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A pipe in its place would wait. */
}

bool input_file_matches(const struct input_file *file, const char *path)
{
    int fd = open_to_read(path);
    bool matches = fd >= 0 && fingerprint_matches(fd, &file->fingerprint);
    if (fd >= 0)
        (void)close(fd);
    return matches;
}

bool input_file_has_grown(const struct input_file *file)
{
    struct stat about;
    return file->fd >= 0 && fstat(file->fd, &about) == 0 &&
           (uint64_t)about.st_size > file->fingerprint.size;
}

static enum file_progress fail_to_read(struct source *source, const struct input_file *file)
{
    leat_error cause;
    (void)error_system(&cause, errno, "read %s", file->split->input);
    operator_fail_with(&source->op, &cause);
    return FILE_HAS_MORE;
}

/* FILE_DRAINED if there was nothing to give the reader. */
static enum file_progress feed(struct source *source, struct input_file *file, uint8_t *chunk)
{
    uint64_t offset = row_reader_wanted_offset(file->input.reader);
    ssize_t got = TEMP_FAILURE_RETRY(pread(file->fd, chunk, TEXT_CHUNK_BYTES, (off_t)offset));
    if (got < 0)
        return fail_to_read(source, file);
    /* The old one is checked last, to vouch for both the bytes and the new one. */
    struct fingerprint grown = file->fingerprint;
    uint64_t end = offset + (uint64_t)got;
    if ((end > grown.size && !fingerprint_take(file->fd, end, &grown)) ||
        !fingerprint_matches(file->fd, &file->fingerprint))
        return FILE_CHANGED;
    file->fingerprint = grown;
    if (got == 0)
        return FILE_DRAINED;
    row_reader_feed(file->input.reader, bytes_of(chunk, (size_t)got));
    return FILE_HAS_MORE;
}

static enum file_progress read_batch(struct source *source, struct input_file *file, bool may_grow,
                                     struct text_scratch *scratch)
{
    struct row_reader *reader = file->input.reader;
    leat_status status = text_input_pump(&file->input, scratch, &file->place);
    if (status != LEAT_AGAIN)
        return status == LEAT_END ? FILE_DRAINED : FILE_HAS_MORE;
    enum file_progress progress = feed(source, file, scratch->chunk);
    if (progress != FILE_DRAINED)
        return progress;
    if (!may_grow) {
        row_reader_finish(reader);
        return FILE_HAS_MORE;
    }
    /* A pause may settle the format, after which the reader asks for the saved place. */
    uint64_t end = row_reader_wanted_offset(reader);
    row_reader_pause(reader);
    status = text_input_pump(&file->input, scratch, &file->place);
    return status == LEAT_AGAIN && row_reader_wanted_offset(reader) == end ? FILE_DRAINED
                                                                           : FILE_HAS_MORE;
}

enum file_progress input_file_read(struct source *source, struct input_file *file,
                                   const struct read_options *options, bool may_grow,
                                   struct text_scratch *scratch)
{
    if (file->fd < 0) {
        file->fd = open_to_read(file->split->input);
        if (file->fd < 0)
            return errno == ENOENT ? FILE_GONE : fail_to_read(source, file);
        text_input_open(&file->input, source, file->split, options, &file->place);
    }
    enum file_progress progress = read_batch(source, file, may_grow, scratch);
    file->is_drained = progress == FILE_DRAINED;
    input_file_save(source, file);
    return progress;
}
