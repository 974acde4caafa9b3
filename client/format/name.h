/* The names of fields, which people type in more ways than one. Letter case is known for the Latin,
 * Greek and Cyrillic alphabets. */
#pragma once

#include "common/base/buffer.h"

/* Equal but for letter case, spaces, hyphens and underscores: "Wind Speed" and "wind_speed". */
bool name_resembles(leat_bytes a, leat_bytes b);
/* Without white space at its ends, the no-break and zero-width kinds included. */
leat_bytes name_trim(leat_bytes name);
/* Appends the name in lower case, unless its case carries meaning: "userId" and "pH" are kept, and
 * so is whatever follows an opening bracket, as in "Power (MW)". */
void name_lower(struct buffer *out, leat_bytes name);
