/* Unpacking accepts only what Kafka's Java client can read too: the broker stores batches as they
 * came, so a more tolerant check would let one producer stop other people's consumers.
 *
 * Packing fails only when memory runs out, which aborts here as it does everywhere. */
#include "common/wire/compression.h"

#include "common/base/error.h"
#include "common/base/reader.h"

#include <limits.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

struct compressor_contexts {
    z_stream *deflater;
    int deflater_level;
    z_stream *inflater;
    LZ4F_cctx *lz4_packer;
    LZ4F_dctx *lz4_unpacker;
    ZSTD_CCtx *zstd_packer;
    ZSTD_DCtx *zstd_unpacker;
};

/* Where unpacked bytes go: the end of `buffer`, up to a size of `limit`. */
struct output {
    struct buffer *buffer;
    size_t limit;
};

enum {
    OUTPUT_STEP_BYTES = 64 * 1024
};

/* Reserves about `wanted` bytes and returns how many may be written. That is at most one beyond the
 * limit, which tells output that just fits from output that does not. */
static size_t output_room(struct output output, size_t wanted)
{
    size_t allowed = output.limit - output.buffer->size + 1;
    buffer_reserve(output.buffer, MIN(wanted, allowed));
    return MIN(output.buffer->capacity - output.buffer->size, allowed);
}

static leat_status output_add(struct output output, size_t size)
{
    output.buffer->size += size;
    return output.buffer->size > output.limit ? LEAT_FULL : LEAT_OK;
}

static uint8_t *output_end(struct output output)
{
    return output.buffer->data + output.buffer->size;
}

static bool starts_with(leat_bytes bytes, const char *magic, size_t size)
{
    return bytes.size >= size && memcmp(bytes.data, magic, size) == 0;
}

static leat_status plain_unpack(leat_bytes packed, struct output output)
{
    if (packed.size > output.limit - output.buffer->size)
        return LEAT_FULL;
    buffer_put(output.buffer, packed.data, packed.size);
    return LEAT_OK;
}

/* gzip: one member, or several in a row. */

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    GZIP_MEMORY_LEVEL = 8
};

static void gzip_pack(struct compressor_contexts *contexts, int level, leat_bytes plain,
                      struct buffer *out)
{
    level = level < 0 ? Z_DEFAULT_COMPRESSION : MIN(level, Z_BEST_COMPRESSION);
    if (contexts->deflater != NULL && contexts->deflater_level == level) {
        deflateReset(contexts->deflater);
    } else {
        deflateEnd(contexts->deflater);
        free(contexts->deflater);
        contexts->deflater = NEW(z_stream);
        contexts->deflater_level = level;
        int started = deflateInit2(contexts->deflater, level, Z_DEFLATED, GZIP_WINDOW_BITS,
                                   GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
        ASSERT(started == Z_OK);
    }
    z_stream *stream = contexts->deflater;
    stream->next_in = plain.data;
    stream->avail_in = (uInt)plain.size;
    stream->avail_out = (uInt)deflateBound(stream, plain.size);
    stream->next_out = buffer_reserve(out, stream->avail_out);
    int result = deflate(stream, Z_FINISH);
    ASSERT(result == Z_STREAM_END);
    out->size += stream->total_out;
}

static leat_status gzip_unpack(struct compressor_contexts *contexts, leat_bytes packed,
                               struct output output)
{
    if (contexts->inflater == NULL) {
        contexts->inflater = NEW(z_stream);
        int started = inflateInit2(contexts->inflater, GZIP_WINDOW_BITS);
        ASSERT(started == Z_OK);
    }
    z_stream *stream = contexts->inflater;
    stream->next_in = packed.data;
    stream->avail_in = (uInt)packed.size;

    int result = Z_STREAM_END;
    do {
        if (result == Z_STREAM_END)
            inflateReset(stream);
        size_t room = output_room(output, OUTPUT_STEP_BYTES);
        room = MIN(room, UINT_MAX);
        stream->next_out = output_end(output);
        stream->avail_out = (uInt)room;
        result = inflate(stream, Z_NO_FLUSH);
        LEAT_TRY(output_add(output, room - stream->avail_out));
    } while (result == Z_OK || (result == Z_STREAM_END && stream->avail_in > 0));
    return result == Z_STREAM_END ? LEAT_OK : LEAT_CORRUPT;
}

/* snappy: one raw block, which we write, or the xerial framing that Java writes:
 *     magic (8)  version (4)  oldest compatible version (4)  { length (4)  raw block }... */

#define XERIAL_MAGIC "\x82SNAPPY\0"
enum {
    XERIAL_MAGIC_BYTES = 8,
    SNAPPY_MAX_EXPANSION = 22, /* At best, a copy of 64 bytes takes three. */
};

static void snappy_pack(leat_bytes plain, struct buffer *out)
{
    size_t size = snappy_max_compressed_length(plain.size);
    snappy_status result = snappy_compress((const char *)plain.data, plain.size,
                                           (char *)buffer_reserve(out, size), &size);
    ASSERT(result == SNAPPY_OK);
    out->size += size;
}

static leat_status snappy_unpack_block(leat_bytes block, struct output output)
{
    const char *data = (const char *)block.data;
    size_t size = 0;
    if (snappy_uncompressed_length(data, block.size, &size) != SNAPPY_OK ||
        size / SNAPPY_MAX_EXPANSION > block.size)
        return LEAT_CORRUPT;
    if (size > output.limit - output.buffer->size)
        return LEAT_FULL;
    char *to = (char *)buffer_reserve(output.buffer, size);
    if (snappy_uncompress(data, block.size, to, &size) != SNAPPY_OK)
        return LEAT_CORRUPT;
    return output_add(output, size);
}

static leat_status snappy_unpack(leat_bytes packed, struct output output)
{
    if (!starts_with(packed, XERIAL_MAGIC, XERIAL_MAGIC_BYTES))
        return snappy_unpack_block(packed, output);

    struct reader in = reader_of(packed);
    reader_take(&in, XERIAL_MAGIC_BYTES, "magic");
    int32_t version = reader_i32(&in, "version");
    reader_i32(&in, "compatible version");
    while (in.left > 0) {
        leat_bytes block = reader_bytes(&in, reader_u32(&in, "length"), "block");
        if (block.data != NULL)
            LEAT_TRY(snappy_unpack_block(block, output));
    }
    return in.failed_field == NULL && version >= 1 ? LEAT_OK : LEAT_CORRUPT;
}

/* lz4: one frame, of independent blocks and with no dictionary. */

#define LZ4_MAGIC "\x04\x22\x4d\x18"
enum {
    LZ4_FLAGS_AT = 4,
    LZ4_FLAG_DICTIONARY = 0x01,
    LZ4_FLAG_INDEPENDENT = 0x20
};

static size_t lz4_checked(size_t result)
{
    ASSERT(!LZ4F_isError(result));
    return result;
}

static void lz4_pack(struct compressor_contexts *contexts, int level, leat_bytes plain,
                     struct buffer *out)
{
    if (contexts->lz4_packer == NULL)
        lz4_checked(LZ4F_createCompressionContext(&contexts->lz4_packer, LZ4F_VERSION));
    LZ4F_cctx *packer = contexts->lz4_packer;
    LZ4F_preferences_t preferences = {
        .frameInfo = {.blockSizeID = LZ4F_max64KB, .blockMode = LZ4F_blockIndependent},
        .compressionLevel = MAX(level, 0),
        .autoFlush = 1,
    };
    size_t room = LZ4F_HEADER_SIZE_MAX + LZ4F_compressBound(plain.size, &preferences);
    uint8_t *to = buffer_reserve(out, room);
    size_t size = lz4_checked(LZ4F_compressBegin(packer, to, room, &preferences));
    size += lz4_checked(
        LZ4F_compressUpdate(packer, to + size, room - size, plain.data, plain.size, NULL));
    size += lz4_checked(LZ4F_compressEnd(packer, to + size, room - size, NULL));
    out->size += size;
}

static leat_status lz4_unpack(struct compressor_contexts *contexts, leat_bytes packed,
                              struct output output)
{
    if (packed.size <= LZ4_FLAGS_AT || !starts_with(packed, LZ4_MAGIC, LZ4_FLAGS_AT) ||
        (packed.data[LZ4_FLAGS_AT] & (LZ4_FLAG_DICTIONARY | LZ4_FLAG_INDEPENDENT)) !=
            LZ4_FLAG_INDEPENDENT)
        return LEAT_CORRUPT;
    if (contexts->lz4_unpacker == NULL)
        lz4_checked(LZ4F_createDecompressionContext(&contexts->lz4_unpacker, LZ4F_VERSION));

    leat_status status = LEAT_OK;
    for (size_t expected = 1; expected != 0 && status == LEAT_OK;) {
        size_t written = output_room(output, OUTPUT_STEP_BYTES), taken = packed.size;
        expected = LZ4F_decompress(contexts->lz4_unpacker, output_end(output), &written,
                                   packed.data, &taken, NULL);
        bool stuck = expected != 0 && written == 0 && taken == 0;
        status = LZ4F_isError(expected) || stuck ? LEAT_CORRUPT : output_add(output, written);
        packed = bytes_of(packed.data + taken, packed.size - taken);
    }
    if (status != LEAT_OK) {
        /* A reset keeps a broken frame's content size (lz4 1.9), which would fail the next one. */
        LZ4F_freeDecompressionContext(contexts->lz4_unpacker);
        contexts->lz4_unpacker = NULL;
        return status;
    }
    return packed.size == 0 ? LEAT_OK : LEAT_CORRUPT;
}

/* zstd: one frame or several, each with a window that a streaming reader accepts. */

#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
enum {
    ZSTD_FLAGS_AT = 4,
    ZSTD_FLAG_NO_WINDOW = 0x20,
    ZSTD_WINDOW_AT = 5,
    ZSTD_WINDOW_128_MIB = 17 << 3,
};

static void zstd_pack(struct compressor_contexts *contexts, int level, leat_bytes plain,
                      struct buffer *out)
{
    if (contexts->zstd_packer == NULL)
        contexts->zstd_packer = ZSTD_createCCtx();
    ASSERT(contexts->zstd_packer != NULL);
    level = level == COMPRESSION_DEFAULT_LEVEL ? ZSTD_CLEVEL_DEFAULT : MAX(level, ZSTD_minCLevel());
    size_t room = ZSTD_compressBound(plain.size);
    size_t size = ZSTD_compressCCtx(contexts->zstd_packer, buffer_reserve(out, room), room,
                                    plain.data, plain.size, MIN(level, ZSTD_maxCLevel()));
    ASSERT(!ZSTD_isError(size));
    out->size += size;
}

/* zstd's streaming calls allocate whatever window a frame claims. This one needs none, at the price
 * of starting over when the output does not fit, which a reused buffer makes rare. */
static leat_status zstd_unpack_frame(ZSTD_DCtx *unpacker, leat_bytes frame, struct output output)
{
    for (size_t wanted = OUTPUT_STEP_BYTES;;) {
        size_t room = output_room(output, wanted);
        size_t size =
            ZSTD_decompressDCtx(unpacker, output_end(output), room, frame.data, frame.size);
        if (!ZSTD_isError(size))
            return output_add(output, size);
        if (ZSTD_getErrorCode(size) != ZSTD_error_dstSize_tooSmall)
            return LEAT_CORRUPT;
        if (room > output.limit - output.buffer->size)
            return LEAT_FULL;
        wanted = 2 * room;
    }
}

static leat_status zstd_unpack(struct compressor_contexts *contexts, leat_bytes packed,
                               struct output output)
{
    if (contexts->zstd_unpacker == NULL)
        contexts->zstd_unpacker = ZSTD_createDCtx();
    ASSERT(contexts->zstd_unpacker != NULL);
    do {
        if (packed.size <= ZSTD_WINDOW_AT || !starts_with(packed, ZSTD_MAGIC, ZSTD_FLAGS_AT))
            return LEAT_CORRUPT;
        bool has_window = (packed.data[ZSTD_FLAGS_AT] & ZSTD_FLAG_NO_WINDOW) == 0;
        size_t size = ZSTD_findFrameCompressedSize(packed.data, packed.size);
        if (ZSTD_isError(size) || (has_window && packed.data[ZSTD_WINDOW_AT] > ZSTD_WINDOW_128_MIB))
            return LEAT_CORRUPT;
        LEAT_TRY(zstd_unpack_frame(contexts->zstd_unpacker, bytes_of(packed.data, size), output));
        packed = bytes_of(packed.data + size, packed.size - size);
    } while (packed.size > 0);
    return LEAT_OK;
}

static struct compressor_contexts *contexts_of(struct compressor *compressor)
{
    if (compressor->contexts == NULL)
        compressor->contexts = NEW(struct compressor_contexts);
    return compressor->contexts;
}

void compressor_free(struct compressor *compressor)
{
    if (compressor == NULL || compressor->contexts == NULL)
        return;
    struct compressor_contexts *contexts = compressor->contexts;
    deflateEnd(contexts->deflater);
    free(contexts->deflater);
    inflateEnd(contexts->inflater);
    free(contexts->inflater);
    LZ4F_freeCompressionContext(contexts->lz4_packer);
    LZ4F_freeDecompressionContext(contexts->lz4_unpacker);
    ZSTD_freeCCtx(contexts->zstd_packer);
    ZSTD_freeDCtx(contexts->zstd_unpacker);
    free(contexts);
    compressor->contexts = NULL;
}

void compressor_pack(struct compressor *compressor, enum compression codec, int level,
                     leat_bytes plain, struct buffer *out)
{
    ASSERT(codec <= COMPRESSION_ZSTD && plain.size <= INT32_MAX);
    if (plain.data == NULL)
        plain = leat_str("");
    switch (codec) {
    case COMPRESSION_NONE:
        buffer_put(out, plain.data, plain.size);
        break;
    case COMPRESSION_GZIP:
        gzip_pack(contexts_of(compressor), level, plain, out);
        break;
    case COMPRESSION_SNAPPY:
        snappy_pack(plain, out);
        break;
    case COMPRESSION_LZ4:
        lz4_pack(contexts_of(compressor), level, plain, out);
        break;
    case COMPRESSION_ZSTD:
        zstd_pack(contexts_of(compressor), level, plain, out);
        break;
    }
}

static leat_status unpack(struct compressor *compressor, enum compression codec, leat_bytes packed,
                          struct output output)
{
    switch (codec) {
    case COMPRESSION_NONE:
        return plain_unpack(packed, output);
    case COMPRESSION_GZIP:
        return gzip_unpack(contexts_of(compressor), packed, output);
    case COMPRESSION_SNAPPY:
        return snappy_unpack(packed, output);
    case COMPRESSION_LZ4:
        return lz4_unpack(contexts_of(compressor), packed, output);
    case COMPRESSION_ZSTD:
        return zstd_unpack(contexts_of(compressor), packed, output);
    }
    return LEAT_UNSUPPORTED;
}

leat_status compressor_unpack(struct compressor *compressor, enum compression codec,
                              leat_bytes packed, size_t max_bytes, struct buffer *out,
                              leat_error *err)
{
    ASSERT(packed.size <= INT32_MAX);
    size_t start = out->size;
    max_bytes = MIN(max_bytes, INT32_MAX);
    leat_status status = unpack(compressor, codec, packed, (struct output){out, start + max_bytes});
    if (status == LEAT_OK)
        return LEAT_OK;

    out->size = start;
    if (status == LEAT_UNSUPPORTED)
        return error_set(err, status, "compression type %d is not known", (int)codec);
    if (status == LEAT_FULL)
        return error_set(err, status, "the records are larger than %zu bytes once uncompressed",
                         max_bytes);
    return error_set(err, status, "the %s data is damaged, or not framed as Kafka requires",
                     compression_name(codec));
}

static const char *const names[] = {"none", "gzip", "snappy", "lz4", "zstd"};

const char *compression_name(enum compression codec)
{
    return (size_t)codec < COUNT_OF(names) ? names[codec] : "unknown";
}

bool compression_parse(leat_bytes name, enum compression *codec)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (bytes_is(name, names[i])) {
            *codec = (enum compression)i;
            return true;
        }
    }
    return false;
}
