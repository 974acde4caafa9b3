/* Finds lines that need nothing done to them: whole, in UTF-8, and with no space at either end. */
#pragma once

#include "client/format/encoding.h"

/* Takes such lines off the start of `text`, without their line ends, and returns how many. The
 * decoder learns what they show of the encoding. */
size_t plain_lines_take(leat_bytes *text, struct text_decoder *decoder, size_t most_bytes,
                        leat_bytes *lines, size_t capacity);
