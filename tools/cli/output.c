#include "tools/cli/output.h"

#include "common/base/error.h"
#include "tools/cli/progress.h"
#include "tools/cli/render.h"
#include "tools/cli/signals.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* How long a reader may keep a command waiting once the command has been told to stop. */
enum {
    STOP_PATIENCE_MS = 1000
};

/* False if a stop has been asked for and the reader takes nothing more. */
static bool wait_for_reader(void)
{
    struct pollfd waits[] = {{STDOUT_FILENO, POLLOUT, 0}, {signals_fd(), POLLIN, 0}};
    while (signals_received() == 0)
        if (poll(waits, COUNT_OF(waits), -1) > 0 && waits[0].revents != 0)
            return true;
    return poll(waits, 1, STOP_PATIENCE_MS) != 0;
}

leat_status output_write(leat_bytes bytes, size_t *written, leat_error *err)
{
    size_t ignored;
    size_t *done = written != NULL ? written : &ignored;
    bool must_wait = false;
    for (*done = 0; *done < bytes.size;) {
        bool stopping = signals_received() != 0;
        if ((must_wait || stopping) && !wait_for_reader())
            return error_set(err, LEAT_STOPPED, "stopped while waiting to write the output");
        /* No signal is left to interrupt a write, so it takes only what a ready pipe must hold. */
        size_t size = MIN(bytes.size - *done, signals_received() != 0 ? PIPE_BUF : SIZE_MAX);
        ssize_t count = write(STDOUT_FILENO, bytes.data + *done, size);
        must_wait = count < 0;
        if (count >= 0)
            *done += (size_t)count;
        else if (errno == EPIPE)
            return error_set(err, LEAT_END, "standard output was closed");
        else if (errno != EINTR && errno != EAGAIN)
            return error_system(err, errno, "write to standard output");
    }
    return LEAT_OK;
}

leat_status output_take(struct buffer *text, leat_error *err)
{
    leat_status status = output_write(buffer_bytes(text), NULL, err);
    buffer_free(text);
    return status == LEAT_END ? LEAT_OK : status;
}

leat_status output_format(leat_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct buffer text = {0};
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    return output_take(&text, err);
}

void output_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct buffer text = {0};
    buffer_vformat(&text, format, arguments);
    va_end(arguments);

    struct buffer line = {0};
    if (progress_can_show())
        buffer_text(&line, PROGRESS_ERASE);
    render_visible(&line, buffer_bytes(&text));
    buffer_u8(&line, '\n');
    (void)fwrite(line.data, 1, line.size, stderr);
    buffer_free(&line);
    buffer_free(&text);
}
