/* Small pieces of text handling that settings and commands share. */
#pragma once

#include "common/base/bytes.h"

/* Decimal with an optional sign, and nothing else. */
MUST_USE bool text_to_i64(leat_bytes text, int64_t *value);
leat_bytes text_trim(leat_bytes text);
bool text_equal_ignoring_case(leat_bytes a, leat_bytes b);
bool text_is_utf8(leat_bytes text);
/* Makes what snprintf() left in `line` fit to show: control characters become "?", and if `length`,
 * which snprintf() returned, says that it was cut, it ends in "..." after a whole character. */
void text_make_one_line(char *line, size_t capacity, int length);

/* Finds the nearest of several names to a misspelt one. Set `wrong`, offer each, then read `best`.
 */
struct suggestion {
    leat_bytes wrong;
    const char *best; /* NULL while nothing offered is near enough. */
    size_t distance;
};
void suggestion_offer(struct suggestion *suggestion, const char *name);
