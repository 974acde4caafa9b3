/* Stopping in good order on SIGINT, SIGTERM or SIGHUP. Until signals_catch() they end the process
 * as usual. After it the first asks for a stop, and interrupts a blocked system call with EINTR;
 * another, a second or more later, ends the process at once. SIGPIPE is always ignored. */
#pragma once

#include "common/base/base.h"

/* `stop`, which may be NULL, runs in the signal handler. Call again with NULL before freeing what
 * `context` points to. */
void signals_catch(void (*stop)(void *context), void *context);
/* The signal that asked for a stop, or 0. */
int signals_received(void);
/* Readable for good once a stop has been asked for. Before signals_catch() it is -1, which poll()
 * passes over. */
int signals_fd(void);
/* Waits for a stop, for at most `timeout_ms` or for ever if that is -1. True if one came. */
bool signals_wait(int timeout_ms);
