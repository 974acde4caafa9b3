/* Kafka's four codecs, in the framings that its clients write and accept. */
#pragma once

#include "common/base/buffer.h"

enum compression {
    COMPRESSION_NONE = 0,
    COMPRESSION_GZIP = 1,
    COMPRESSION_SNAPPY = 2,
    COMPRESSION_LZ4 = 3,
    COMPRESSION_ZSTD = 4,
};

/* Asks for the codec's usual level. */
#define COMPRESSION_DEFAULT_LEVEL INT32_MIN

/* The libraries' contexts, made on first use and kept. Zero is ready. One thread at a time. */
struct compressor {
    struct compressor_contexts *contexts;
};

void compressor_free(struct compressor *compressor);
/* Appends to `out`. */
void compressor_pack(struct compressor *compressor, enum compression codec, int level,
                     leat_bytes plain, struct buffer *out);
/* Appends to `out`. LEAT_FULL beyond `max_bytes`, LEAT_CORRUPT for bad or cut-off input, and
 * LEAT_UNSUPPORTED for an unknown codec. Memory follows the output, not a size that the input
 * claims. */
MUST_USE leat_status compressor_unpack(struct compressor *compressor, enum compression codec,
                                       leat_bytes packed, size_t max_bytes, struct buffer *out,
                                       leat_error *err);

/* "none", "gzip", "snappy", "lz4", "zstd", or "unknown". */
const char *compression_name(enum compression codec);
MUST_USE bool compression_parse(leat_bytes name, enum compression *codec);
