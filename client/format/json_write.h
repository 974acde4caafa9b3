/* Writing JSON values. What these append is always valid JSON, in any locale. */
#pragma once

#include "common/base/buffer.h"

/* A quoted string, or `null` for null bytes. Only what JSON requires is escaped. A byte that is not
 * part of a UTF-8 character becomes U+FFFD: where that would lose data, ask text_is_utf8() first.
 */
void json_write_string(struct buffer *out, leat_bytes text);
void json_write_integer(struct buffer *out, int64_t value);
/* Few enough digits to be read, and enough to give the same double back. NaN and the infinities,
 * which JSON has no number for, are written as the strings "NaN", "Infinity" and "-Infinity". */
void json_write_double(struct buffer *out, double value);
