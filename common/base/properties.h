/* Java properties files, as Kafka's are written: `=`, `:` or a space between name and value,
 * `#` and `!` comments, escapes and continued lines. A byte-order mark, UTF-16 and CRLF are fine,
 * and spaces after a value are dropped. */
#pragma once

#include "common/base/base.h"

typedef leat_status properties_visit(void *context, const char *name, const char *value,
                                     leat_error *err);

/* Stops at the first failure, whose message then starts with "PATH:LINE: ". */
MUST_USE leat_status properties_read(const char *path, properties_visit *visit, void *context,
                                     leat_error *err);
