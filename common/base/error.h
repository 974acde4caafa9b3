/* Filling in a leat_error. The lowest layer names the cause; each caller adds what it alone knows.
 * `err` may be NULL everywhere except in error_wrap(), which needs the status in it. */
#pragma once

#include "common/base/base.h"

/* Each returns the status, so that `return error_set(...)` reads well. */
PRINTF_LIKE(3, 4)
leat_status error_set(leat_error *err, leat_status status, const char *format, ...);
/* Appends ": strerror". ENOENT, EEXIST, ENOSPC and EDQUOT get their own statuses; others LEAT_IO.
 */
PRINTF_LIKE(3, 4) leat_status error_system(leat_error *err, int number, const char *format, ...);
/* Puts "context: " before the message. */
PRINTF_LIKE(2, 3) leat_status error_wrap(leat_error *err, const char *format, ...);
/* Copies `cause` into `err`. */
leat_status error_copy(leat_error *err, const leat_error *cause);
