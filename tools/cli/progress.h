/* A progress bar on standard error. It shows only on a terminal, and only once the work has taken
 * long enough to need one. It leaves nothing behind. */
#pragma once

#include "common/base/base.h"

#define PROGRESS_ERASE "\r\033[K"

/* Zero shows nothing. */
struct progress {
    const char *label;
    const char *unit; /* What is counted in place of records, with no rate; or NULL. */
    uint64_t total;   /* In the unit of progress_update()'s `done`; 0 if not known. */
    bool enabled;
    bool drawn;
    int64_t started_ms;
    int64_t next_draw_ms;
};

bool progress_can_show(void);
struct progress progress_start(const char *label, uint64_t total);
/* `done` is measured against the total, in any unit; `records` is shown, with its rate. On a
 * terminal this reads the clock, so call it for a batch of records rather than for each. */
void progress_update(struct progress *progress, uint64_t done, uint64_t records);
void progress_finish(struct progress *progress);
