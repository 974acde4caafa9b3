/* The input is read as a whole batch. Since a fuzzer is slow to invent a header or a valid
 * compressed stream, it is also read as the body of a batch with each codec, and as records that
 * must come back unchanged from the codec that its size picks. */
#include "common/wire/batch.h"
#include "tests/fuzz/entry.h"

static void read_as_body(leat_bytes body, enum compression codec)
{
    struct buffer batch = {0};
    struct batch_header header = {.size = BATCH_HEADER_BYTES + body.size,
                                  .attributes = (uint16_t)codec};
    buffer_extend(&batch, BATCH_HEADER_BYTES);
    buffer_put(&batch, body.data, body.size);
    batch_write_header(batch.data, &header);
    batch_properties_hold(buffer_bytes(&batch));
    buffer_free(&batch);
}

static void pack_and_unpack(leat_bytes plain, enum compression codec)
{
    struct compressor compressor = {0};
    struct buffer packed = {0}, unpacked = {0};
    compressor_pack(&compressor, codec, 1, plain, &packed);
    ASSERT(compressor_unpack(&compressor, codec, buffer_bytes(&packed), plain.size, &unpacked,
                             NULL) == LEAT_OK);
    ASSERT(bytes_equal(buffer_bytes(&unpacked), plain));
    buffer_free(&packed);
    buffer_free(&unpacked);
    compressor_free(&compressor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    leat_bytes input = bytes_of(data, size);
    batch_properties_hold(input);
    for (enum compression codec = COMPRESSION_NONE; codec <= COMPRESSION_ZSTD; codec++)
        read_as_body(input, codec);
    pack_and_unpack(input, (enum compression)(size % (COMPRESSION_ZSTD + 1)));
    return 0;
}
