/* Reads each input of `leat produce` to its end. Rows that trickle from a pipe are sent as they
 * come. */
#include "tools/cli/produce_sender.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "tools/cli/output.h"
#include "tools/cli/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* How long a pipe's first bytes wait for more, so that a table is judged by a fair sample. */
#define SAMPLE_WAIT_MS 250

struct input {
    struct sender *sender;
    struct row_source source;
    int fd;
    bool is_file;
    bool is_idle;        /* All that has come has been dealt with. */
    int64_t pause_at_ms; /* 0 before the first byte. */
    uint8_t *bytes;
    uint64_t total_read; /* Over all inputs. */
};

static bool is_standard_input(const char *path)
{
    return strcmp(path, STANDARD_INPUT) == 0;
}

static int inspect(const char *path, struct stat *about)
{
    return is_standard_input(path) ? fstat(STDIN_FILENO, about) : stat(path, about);
}

static const char *name_of(const char *path)
{
    return is_standard_input(path) ? "stdin" : path;
}

leat_status produce_check_inputs(const struct produce_plan *plan, leat_error *err)
{
    for (size_t i = 0; i < plan->path_count; i++) {
        const char *path = plan->paths[i];
        struct stat about;
        if (inspect(path, &about) != 0 || (!is_standard_input(path) && access(path, R_OK) != 0))
            return error_system(err, errno, "read %s", name_of(path));
        if (S_ISDIR(about.st_mode))
            return error_set(err, LEAT_INVALID, "%s is a folder; name the files in it",
                             name_of(path));
    }
    return LEAT_OK;
}

/* 0 if some input is a pipe. */
static uint64_t total_size(const struct produce_plan *plan)
{
    uint64_t total = 0;
    for (size_t i = 0; i < plan->path_count; i++) {
        struct stat about;
        if (inspect(plan->paths[i], &about) != 0 || !S_ISREG(about.st_mode))
            return 0;
        total += (uint64_t)about.st_size;
    }
    return total;
}

static leat_status read_more(struct input *input, leat_error *err)
{
    ssize_t got = read(input->fd, input->bytes, READ_BYTES);
    if (got < 0 && errno != EINTR && errno != EAGAIN)
        return error_system(err, errno, "read %s", input->source.name);
    if (got == 0)
        row_reader_finish(input->source.reader);
    if (got <= 0)
        return LEAT_OK;
    row_reader_feed(input->source.reader, bytes_of(input->bytes, (size_t)got));
    if (input->pause_at_ms == 0)
        input->pause_at_ms = clock_now_ms(&system_clock) + SAMPLE_WAIT_MS;
    input->is_idle = false;
    input->total_read += (uint64_t)got;
    return LEAT_OK;
}

/* Gives the reader input, or tells it that none is coming for now. */
static leat_status supply(struct input *input, leat_error *err)
{
    struct sender *sender = input->sender;
    int64_t wait_ms = -1;
    if (!input->is_idle)
        wait_ms = MAX(input->pause_at_ms - clock_now_ms(&system_clock), 0);
    leat_status status = sender_wait(sender, input->fd, (int)wait_ms, err);
    progress_update(&sender->progress, input->total_read, sender->acknowledged);
    if (status == LEAT_OK)
        return read_more(input, err);
    if (status == LEAT_TIMEOUT) {
        row_reader_pause(input->source.reader);
        input->is_idle = true;
    }
    return status == LEAT_TIMEOUT || status == LEAT_AGAIN ? LEAT_OK : status;
}

/* Whether a signal found a pipe or a terminal with nothing to give, which is how a feed ends. */
static bool was_waiting(const struct input *input)
{
    struct pollfd wait = {input->fd, POLLIN, 0};
    return !input->is_file && poll(&wait, 1, 0) == 0;
}

static leat_status pump(struct input *input, bool is_last, leat_error *err)
{
    struct row_source *source = &input->source;
    leat_status status;
    while ((status = sender_drain(input->sender, source, NULL, err)) == LEAT_AGAIN) {
        if ((status = supply(input, err)) == LEAT_OK)
            continue;
        if (status == LEAT_STOPPED && is_last && was_waiting(input)) {
            row_reader_pause(source->reader);
            status = sender_drain(input->sender, source, NULL, err);
        }
        break;
    }
    if (status == LEAT_STOPPED && signals_received() != 0)
        return error_set(err, status, "%s:%" PRIu64 ": interrupted before this line", source->name,
                         source->done.line);
    return status == LEAT_END || status == LEAT_AGAIN ? LEAT_OK : status;
}

static leat_status send_input(struct input *input, const char *path, bool is_last, leat_error *err)
{
    struct sender *sender = input->sender;
    input->fd = is_standard_input(path) ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (input->fd < 0)
        return error_system(err, errno, "read %s", path);
    struct stat about;
    input->is_file = fstat(input->fd, &about) == 0 && S_ISREG(about.st_mode);
    input->is_idle = true;
    input->pause_at_ms = 0;
    uint64_t rows_before = sender->sent + sender->skipped;
    leat_status status = row_source_open(&input->source, sender, path, name_of(path), err);
    if (status == LEAT_OK)
        status = pump(input, is_last, err);
    if (status == LEAT_OK && input->is_file && sender->sent + sender->skipped == rows_before &&
        !sender->plan->quiet)
        output_note("note: %s has no rows", name_of(path));
    row_source_close(&input->source);
    if (!is_standard_input(path))
        (void)close(input->fd);
    return status;
}

leat_status produce_inputs(struct sender *sender, leat_error *err)
{
    const struct produce_plan *plan = sender->plan;
    bool is_typed = is_standard_input(plan->paths[0]) && isatty(STDIN_FILENO);
    if (is_typed && !plan->quiet)
        output_note("Type one record a line; Ctrl-D ends.");
    if (!is_typed && !plan->quiet && sender->client != NULL)
        sender->progress = progress_start(plan->topic, total_size(plan));
    struct input input = {.sender = sender, .bytes = mem_alloc(READ_BYTES)};
    leat_status status = LEAT_OK;
    for (size_t i = 0; i < plan->path_count && status == LEAT_OK; i++)
        status = send_input(&input, plan->paths[i], i + 1 == plan->path_count, err);
    free(input.bytes);
    /* `leat produce --dry-run | head` has got what it wanted. */
    return status == LEAT_STOPPED && signals_received() == 0 ? LEAT_OK : status;
}
