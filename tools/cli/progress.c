#include "tools/cli/progress.h"

#include "common/base/clock.h"
#include "tools/cli/render.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    FIRST_DRAW_MS = 300,
    REDRAW_MS = 100,
    DEFAULT_COLUMNS = 80,
    BAR_CELLS = 20
};

/* A job in the background would draw over its shell's prompt. A terminal that is not this
 * process's own has no such notion. */
static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

bool progress_can_show(void)
{
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): the program never changes its environment. */
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && (terminal == NULL || strcmp(terminal, "dumb") != 0) &&
           !is_in_background();
}

struct progress progress_start(const char *label, uint64_t total)
{
    int64_t now_ms = clock_now_ms(&system_clock);
    return (struct progress){.label = label,
                             .total = total,
                             .enabled = progress_can_show(),
                             .started_ms = now_ms,
                             .next_draw_ms = now_ms + FIRST_DRAW_MS};
}

static size_t terminal_columns(void)
{
    struct winsize size = {0};
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return known ? size.ws_col : DEFAULT_COLUMNS;
}

static void describe(const struct progress *progress, uint64_t done, uint64_t records,
                     int64_t elapsed_ms, struct buffer *line)
{
    double fraction = progress->total == 0 ? 0 : MIN((double)done / (double)progress->total, 1);
    render_visible(line, leat_str(progress->label));
    if (progress->total > 0) {
        buffer_text(line, " [");
        for (int cell = 0; cell < BAR_CELLS; cell++)
            buffer_u8(line, cell < (int)(fraction * BAR_CELLS) ? '#' : '.');
        buffer_format(line, "] %3d%%", (int)(fraction * 100));
    }
    if (progress->unit != NULL)
        buffer_format(line, "  %s of %s %s%s", render_count(records).text,
                      render_count(progress->total).text, progress->unit, plural(progress->total));
    else
        buffer_format(line, "  %s record%s  %s/s", render_count(records).text, plural(records),
                      render_count((uint64_t)((double)records * 1000 / (double)elapsed_ms)).text);
    if (fraction > 0.001) {
        int64_t left_ms = (int64_t)((double)elapsed_ms * (1 - fraction) / fraction);
        buffer_format(line, "  %s left", render_duration(left_ms).text);
    }
}

void progress_update(struct progress *progress, uint64_t done, uint64_t records)
{
    if (!progress->enabled)
        return;
    int64_t now_ms = clock_now_ms(&system_clock);
    if (now_ms < progress->next_draw_ms)
        return;
    progress->next_draw_ms = now_ms + REDRAW_MS;
    if (is_in_background())
        return;

    struct buffer line = {0};
    describe(progress, done, records, now_ms - progress->started_ms, &line);
    /* A line that wrapped could not be erased. No character takes more cells than bytes. */
    size_t size = MIN(line.size, terminal_columns() - 1);
    while (size > 0 && size < line.size && (line.data[size] & 0xc0) == 0x80)
        size--;
    (void)fprintf(stderr, "\r%.*s\033[K", (int)size, (const char *)line.data);
    progress->drawn = true;
    buffer_free(&line);
}

void progress_finish(struct progress *progress)
{
    if (progress->drawn)
        (void)fputs(PROGRESS_ERASE, stderr);
    *progress = (struct progress){0};
}
