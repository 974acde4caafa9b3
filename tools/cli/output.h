/* The two streams. Results go to standard output, unbuffered so that a command knows what has left
 * it; messages go to standard error, a line each. */
#pragma once

#include "common/base/buffer.h"

/* Writes all of `bytes`. Gives LEAT_END when the reader has gone (`leat ... | head`), and
 * LEAT_STOPPED when a stop signal finds it waiting for the reader. `*written`, if not NULL, is how
 * many bytes went out, whatever the status. */
MUST_USE leat_status output_write(leat_bytes bytes, size_t *written, leat_error *err);
/* Writes a command's whole result and frees the buffer. A reader that has gone is no failure. */
MUST_USE leat_status output_take(struct buffer *text, leat_error *err);
MUST_USE PRINTF_LIKE(2, 3) leat_status output_format(leat_error *err, const char *format, ...);

/* One line on standard error, with control characters escaped, in place of any progress bar.
 * Any thread may call. */
PRINTF_LIKE(1, 2) void output_note(const char *format, ...);
