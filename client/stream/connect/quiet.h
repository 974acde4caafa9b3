/* Idleness, for a source that finds out for itself that a split has nothing new. */
#pragma once

#include "client/stream/io/source.h"

/* Each note is worth an epoch, so a split that is polled often is not noted each time. */
#define QUIET_STEP_MS 100

/* The split has just been seen at its end, where it has been for this long. */
static inline void note_quiet_for(struct source *source, struct split *split, int64_t quiet_ms)
{
    int64_t idle_ms = source->config->options.idle_ms;
    if (idle_ms > 0 && quiet_ms >= idle_ms &&
        (split->quiet_ms < idle_ms || quiet_ms >= split->quiet_ms + QUIET_STEP_MS))
        source_note_quiet(source, split, quiet_ms);
}
