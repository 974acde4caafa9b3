/* Values as text. Whatever bytes go in, what comes out is valid UTF-8 that cannot move a terminal's
 * cursor, start a new line or end a JSON string. */
#pragma once

#include "common/base/buffer.h"

/* For people: a control character becomes \n, \r, \t or \xNN, as does a byte that is not UTF-8. */
void render_visible(struct buffer *out, leat_bytes text);
/* A JSON string; `null` for null; {"base64":"..."} for bytes that are not UTF-8. */
void render_json(struct buffer *out, leat_bytes text);
/* How many terminal cells the result of render_visible() takes. */
size_t render_width(leat_bytes visible);

struct short_text {
    char text[32];
};
struct short_text render_count(uint64_t count);         /* 1,234,567 */
struct short_text render_size(double bytes);            /* 12.3 MB */
struct short_text render_duration(int64_t duration_ms); /* 350ms, 4.2s, 3m05s, 2h10m, 3d04h */

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
