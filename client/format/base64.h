/* Base64 with the standard alphabet (RFC 4648), which is how bytes travel in JSON and CSV. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"

/* With padding. */
void base64_write(struct buffer *out, leat_bytes bytes);
/* The padding may be left out. */
MUST_USE bool base64_read(leat_bytes text, struct arena *arena, leat_bytes *bytes);
