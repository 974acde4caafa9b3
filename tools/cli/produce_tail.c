#include "tools/cli/produce_tail.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "tools/cli/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Writers take a moment to move to a new file, and not all take the same. */
    ROTATION_GRACE_MS = 1000,
    WAITING_FILES_MAX = 64,
};

static bool is_quiet(const struct tail *tail)
{
    return tail->sender->plan->quiet;
}

/* Starts on the first of `files`, at `mark`. */
static leat_status open_source(struct tail *tail, leat_error *err)
{
    row_source_close(&tail->source);
    free(tail->earlier_header);
    tail->earlier_header = tail->mark.header == NULL ? NULL : mem_strdup(tail->mark.header);
    tail->mark.identity.inode = tail->files.items[0].inode;
    tail->quiet_since_ms = clock_now_ms(&system_clock);
    LEAT_TRY(
        row_source_open(&tail->source, tail->sender, tail->path, tail->files.items[0].path, err));
    tail->source.options.csv.earlier_header = tail->earlier_header;
    tail->source.done = tail->mark.position;
    row_reader_resume(tail->source.reader, tail->mark.position);
    return LEAT_OK;
}

static leat_status begin_file(struct tail *tail, leat_error *err)
{
    struct bookmark *mark = &tail->mark;
    mark->identity.fingerprint = (struct fingerprint){0};
    int64_t seen_ns = MIN(tail->files.items[0].changed_ns, tail->later_than_ns);
    mark->identity.changed_ns = MAX(mark->identity.changed_ns, seen_ns);
    mark->hole_bytes = 0;
    mark->position = (struct row_position){0, 1};
    return open_source(tail, err);
}

/* Queues the file at the path if it is new, behind any that came and went unseen. */
static leat_status look_for_new_files(struct tail *tail, leat_error *err)
{
    struct stat about;
    if (tail->files.count >= WAITING_FILES_MAX ||
        (stat(tail->path, &about) == 0 && log_files_have(&tail->files, about.st_ino)))
        return LEAT_OK;
    struct log_file live;
    leat_status status = log_file_open(tail->path, &live, err);
    /* A new file may be made first and given its owner after; meanwhile we have the old one. */
    if (status != LEAT_OK)
        return status == LEAT_NOT_FOUND || tail->files.count > 0 ? LEAT_OK : status;
    if (tail->mark.position.line > 0)
        rotation_find_later(tail->path, tail->later_than_ns, &tail->files);
    tail->later_than_ns = MAX(tail->later_than_ns, live.changed_ns);
    tail->quiet_since_ms = clock_now_ms(&system_clock);
    if (log_files_have(&tail->files, live.inode))
        log_file_close(&live);
    else
        *VECTOR_PUSH(&tail->files) = live;
    return LEAT_OK;
}

/* Finds the place of `mark` again, after a restart or a truncation. */
static leat_status recover(struct tail *tail, leat_error *err)
{
    row_source_close(&tail->source);
    log_files_close(&tail->files);
    tail->later_than_ns = tail->mark.identity.changed_ns;
    if (rotation_find(tail->path, &tail->mark.identity, &tail->files)) {
        const struct log_file *file = &tail->files.items[0];
        if (!is_quiet(tail))
            output_note("note: going on from %s:%" PRIu64, file->path, tail->mark.position.line);
        /* A copy may lack the last lines that we read, and must not be taken for truncated. */
        struct fingerprint *known = &tail->mark.identity.fingerprint;
        if (file->size < known->size && !fingerprint_take(file->fd, file->size, known))
            *known = (struct fingerprint){0};
        return open_source(tail, err);
    }
    output_note("warning: %s was truncated or replaced, and no copy lies beside it; if it had "
                "lines from %" PRIu64 " on, they were not sent",
                tail->path, tail->mark.position.line);
    return LEAT_OK;
}

leat_status tail_start(struct tail *tail, leat_error *err)
{
    if (tail->mark.position.line > 0)
        LEAT_TRY(recover(tail, err));
    LEAT_TRY(look_for_new_files(tail, err));
    if (tail->files.count == 0 && !is_quiet(tail))
        output_note("note: waiting for %s to appear", tail->path);
    return LEAT_OK;
}

void tail_close(struct tail *tail)
{
    row_source_close(&tail->source);
    log_files_close(&tail->files);
    bookmark_free(&tail->mark);
    free(tail->earlier_header);
}

static leat_status drain(struct tail *tail, struct receipt *receipt, leat_error *err)
{
    leat_status status = sender_drain(tail->sender, &tail->source, receipt, err);
    const char *header = row_reader_header(tail->source.reader);
    tail->mark.position = tail->source.done;
    if (header != NULL && (tail->mark.header == NULL || strcmp(header, tail->mark.header) != 0)) {
        free(tail->mark.header);
        tail->mark.header = mem_strdup(header);
    }
    return status;
}

static bool has_writer_moved_on(struct tail *tail)
{
    bool later_has_bytes = false;
    for (size_t i = 1; i < tail->files.count; i++) {
        log_file_refresh(&tail->files.items[i]);
        later_has_bytes |= tail->files.items[i].size > 0;
    }
    bool is_last_but_one = tail->files.count == 2;
    bool has_settled = clock_now_ms(&system_clock) - tail->quiet_since_ms >= ROTATION_GRACE_MS;
    return is_last_but_one ? later_has_bytes && has_settled : tail->files.count > 2;
}

/* A last line without its line end is as whole now as it will ever be. */
static leat_status finish_file(struct tail *tail, struct receipt *receipt, leat_error *err)
{
    leat_status status;
    do {
        row_reader_finish(tail->source.reader);
        status = drain(tail, receipt, err);
    } while (status == LEAT_AGAIN);
    if (status != LEAT_END)
        return status;
    log_files *files = &tail->files;
    struct file_identity *identity = &tail->mark.identity;
    log_file_refresh(&files->items[0]);
    identity->changed_ns = MAX(identity->changed_ns, files->items[0].changed_ns);
    tail->later_than_ns = MAX(tail->later_than_ns, identity->changed_ns);
    row_source_close(&tail->source);
    log_file_close(&files->items[0]);
    memmove(files->items, files->items + 1, --files->count * sizeof *files->items);
    return begin_file(tail, err);
}

/* A writer that does not append keeps its offset through a truncation, and leaves zeros below it.
 * One zero alone is the start of UTF-16. */
static size_t measure_hole(const struct tail *tail, leat_bytes bytes)
{
    size_t zeros = 0;
    while (zeros < bytes.size && bytes.data[zeros] == 0)
        zeros++;
    bool is_at_start = row_reader_wanted_offset(tail->source.reader) == 0;
    return is_at_start && (zeros > 1 || tail->mark.hole_bytes > 0) ? zeros : 0;
}

/* LEAT_OUT_OF_RANGE if the file no longer holds what was read from it. */
static leat_status read_checked(struct tail *tail, uint8_t *into, leat_bytes *bytes,
                                leat_error *err)
{
    struct log_file *file = &tail->files.items[0];
    struct file_identity *identity = &tail->mark.identity;
    uint64_t offset = tail->mark.hole_bytes + row_reader_wanted_offset(tail->source.reader);
    log_file_refresh(file);
    ssize_t got = pread(file->fd, into, READ_BYTES, (off_t)offset);
    if (got < 0)
        return error_system(err, errno, "read %s", file->path);
    *bytes = bytes_of(into, (size_t)got);
    struct fingerprint grown = identity->fingerprint;
    bool has_grown = got > 0 && offset + bytes->size > grown.size;
    if ((has_grown && !fingerprint_take(file->fd, offset + bytes->size, &grown)) ||
        !fingerprint_matches(file->fd, &identity->fingerprint))
        return LEAT_OUT_OF_RANGE;
    identity->fingerprint = grown;
    /* Once a file has a successor, late writes to it say nothing about the successor's age. */
    if (tail->files.count == 1 && has_grown) {
        identity->changed_ns = MAX(identity->changed_ns, file->changed_ns);
        tail->later_than_ns = MAX(tail->later_than_ns, file->changed_ns);
    }
    return LEAT_OK;
}

/* Until we have read some of a file, nothing shows that it has been copied and truncated. So if it
 * has changed by then, the folder is searched for copies first. */
static bool has_changed_unread(struct tail *tail)
{
    struct stat about;
    if (tail->files.count != 1 || tail->mark.identity.fingerprint.size > 0 ||
        stat(tail->path, &about) != 0 || about.st_ino != tail->files.items[0].inode)
        return false;
    log_file_refresh(&tail->files.items[0]);
    return tail->files.items[0].changed_ns > tail->later_than_ns;
}

leat_status tail_step(struct tail *tail, uint8_t *into, struct receipt *receipt, leat_error *err)
{
    if (has_changed_unread(tail)) {
        row_source_close(&tail->source);
        log_files_close(&tail->files);
    }
    LEAT_TRY(look_for_new_files(tail, err));
    if (tail->files.count == 0)
        return LEAT_AGAIN;
    bool is_new = tail->source.reader == NULL;
    if (is_new)
        LEAT_TRY(begin_file(tail, err));

    bool may_finish = has_writer_moved_on(tail); /* Asked first, so the read sees its last line. */
    leat_bytes bytes = {0};
    leat_status status = read_checked(tail, into, &bytes, err);
    if (status != LEAT_OK)
        return status == LEAT_OUT_OF_RANGE ? recover(tail, err) : status;
    if (bytes.size == 0 && may_finish)
        return finish_file(tail, receipt, err);

    size_t hole = measure_hole(tail, bytes);
    tail->mark.hole_bytes += hole;
    uint64_t wanted = row_reader_wanted_offset(tail->source.reader) + bytes.size - hole;
    if (bytes.size > 0) {
        tail->quiet_since_ms = clock_now_ms(&system_clock);
        row_reader_feed(tail->source.reader, bytes_of(into + hole, bytes.size - hole));
    } else {
        row_reader_pause(tail->source.reader);
    }
    uint64_t offset_before = tail->mark.position.offset;
    status = drain(tail, receipt, err);
    bool has_moved = is_new || bytes.size > 0 || tail->mark.position.offset != offset_before ||
                     row_reader_wanted_offset(tail->source.reader) != wanted;
    return status == LEAT_AGAIN && has_moved ? LEAT_OK : status;
}
