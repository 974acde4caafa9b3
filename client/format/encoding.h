/* From the bytes of a file to UTF-8, in two steps. UTF-16 is converted as it arrives, because rows
 * cannot be found in it. Every other encoding spells line ends, quotes and delimiters as ASCII
 * does, and is converted a row at a time, so that a bad byte spoils only its own row.
 *   E1  No byte is replaced or dropped: what cannot be converted is reported.
 *   E2  The size in the file of any run of whole characters is known, so positions are exact. */
#pragma once

#include "client/format/notice.h"
#include "common/base/arena.h"
#include "common/base/buffer.h"

#include <iconv.h>

enum encoding {
    ENCODING_UNKNOWN, /* UTF-8, or Windows-1252 for a row that reads well as that and nothing else.
                       */
    ENCODING_UTF8,
    ENCODING_UTF16, /* Until the byte order is known. */
    ENCODING_UTF16_LE,
    ENCODING_UTF16_BE,
    ENCODING_WINDOWS_1252,
    ENCODING_BINARY,
    ENCODING_OTHER,
};

/* What text_decoder_start() would like to see. */
#define ENCODING_SIGNATURE_BYTES 8

struct text_decoder {
    enum encoding encoding;
    const char *name;
    iconv_t other;
    const struct notices *notices;
    bool rules_out_1252;
    bool told_of_1252;
    struct buffer partial; /* UTF-16 that is not yet a whole character. */
};

/* `name` is NULL to find out, "binary", or a name that iconv knows. The arguments must last. */
MUST_USE leat_status text_decoder_init(struct text_decoder *decoder, const char *name,
                                       const struct notices *notices, leat_error *err);
void text_decoder_free(struct text_decoder *decoder);

/* Looks at how the input starts, and gives the size of its byte-order mark. LEAT_INVALID for a
 * kind of file that is known not to be text. */
MUST_USE leat_status text_decoder_start(struct text_decoder *decoder, leat_bytes head,
                                        size_t *mark_bytes, leat_error *err);
/* The first step. */
void text_decoder_feed(struct text_decoder *decoder, leat_bytes bytes, struct buffer *text);
/* At the end of the input: half a character left over goes to spoil the last row. */
void text_decoder_finish(struct text_decoder *decoder, struct buffer *text);
/* How many bytes of the file gave this output of the first step. */
size_t text_decoder_source_bytes(const struct text_decoder *decoder, leat_bytes text);
/* The second step. Points `*row` into `arena` if it must change. LEAT_CORRUPT leaves it alone. */
MUST_USE leat_status text_decoder_row(struct text_decoder *decoder, leat_bytes *row, uint64_t line,
                                      struct arena *arena, leat_error *err);
