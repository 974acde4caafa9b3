/* What `leat consume` does with records: print them, or run a command for each. Nothing is held
 * back, so a record is finished with as soon as sink_deliver() counts it. */
#pragma once

#include "common/base/buffer.h"

#include <leat/leat.h>

#define SINK_MAX_RECORDS 2048

struct sink {
    bool json;
    const char *command; /* For the shell, or NULL to print. */
    bool escapes;        /* Standard output is a terminal, which a value must not control. */
    struct buffer text;
};

struct sink sink_open(bool json, const char *command);
void sink_close(struct sink *sink);

/* `*done` is how many records were written whole, or had their command succeed, whatever the
 * status. LEAT_END means that the reader has gone, and LEAT_STOPPED that a signal cut it short. */
MUST_USE leat_status sink_deliver(struct sink *sink, const leat_record *records, size_t count,
                                  size_t *done, leat_error *err);
/* Whether the reader of what is printed has gone, found out without writing. */
bool sink_is_abandoned(const struct sink *sink);
/* Whether a progress bar would get in the way of the output, which may be bound for the screen. */
bool sink_may_reach_terminal(void);
