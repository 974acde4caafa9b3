/* The keys of a user's map, as bytes whose order is that of the values. The layout is stored.
 *
 *   boolean              00 or 01
 *   integer, timestamp   8 bytes, big-endian, with the sign flipped
 *   decimal              16 bytes, likewise
 *   double               8 bytes, big-endian: all flipped if it is negative, else the sign.
 *                        There is one zero and one NaN.
 *   text, binary         its bytes */
#pragma once

#include "client/stream/data/rows.h"

/* `value` is not null. */
void map_key_write(struct buffer *out, const leat_value *value);
/* Text is borrowed from `bytes`. */
leat_value map_key_read(leat_bytes bytes, const struct column_spec *spec);
