#include "common/wire/compression.h"
#include "tests/unit/harness.h"
#include "tests/unit/wire/samples.h"

#include <lz4frame.h>

enum {
    KIB = 1024,
    MIB = 1024 * KIB
};

/* One compressor serves a whole test, as it does a connection. */
struct rig {
    struct rng rng;
    struct compressor compressor;
    struct buffer plain, packed, unpacked;
};

static struct rig given_text(size_t size)
{
    struct rig rig = {.rng = {test_seed()}};
    sample_text(&rig.rng, size, &rig.plain);
    return rig;
}

static void rig_free(struct rig *rig)
{
    compressor_free(&rig->compressor);
    buffer_free(&rig->plain);
    buffer_free(&rig->packed);
    buffer_free(&rig->unpacked);
}

static void pack_more(struct rig *rig, enum compression codec)
{
    compressor_pack(&rig->compressor, codec, COMPRESSION_DEFAULT_LEVEL, buffer_bytes(&rig->plain),
                    &rig->packed);
}

static leat_bytes pack(struct rig *rig, enum compression codec)
{
    rig->packed.size = 0;
    pack_more(rig, codec);
    return buffer_bytes(&rig->packed);
}

static leat_status unpack(struct rig *rig, enum compression codec, leat_bytes packed,
                          size_t max_bytes)
{
    buffer_free(&rig->unpacked);
    leat_bytes exact = sample_exact_copy(packed);
    leat_status status =
        compressor_unpack(&rig->compressor, codec, exact, max_bytes, &rig->unpacked, NULL);
    bytes_free(exact);
    return status;
}

START_TEST(every_codec_gives_back_any_size_at_any_level_and_not_a_byte_over_the_limit)
{
    const size_t sizes[] = {0, 1, 100, 65535, 65536, 65537, 300000};
    const int levels[] = {COMPRESSION_DEFAULT_LEVEL, 0, INT32_MAX, 1, -5, 4,
                          COMPRESSION_DEFAULT_LEVEL};
    struct rig rig = given_text(300000);
    for (enum compression codec = COMPRESSION_GZIP; codec <= COMPRESSION_ZSTD; codec++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            leat_bytes plain = bytes_of(rig.plain.data, sizes[i]);
            rig.packed.size = 0;
            compressor_pack(&rig.compressor, codec, levels[i], plain, &rig.packed);
            leat_bytes packed = buffer_bytes(&rig.packed);
            if (plain.size > 0)
                ck_assert_int_eq(unpack(&rig, codec, packed, plain.size - 1), LEAT_FULL);
            ck_assert_int_eq(unpack(&rig, codec, packed, plain.size), LEAT_OK);
            ck_assert_bytes_eq(buffer_bytes(&rig.unpacked), plain);
        }
        ck_assert_uint_lt(rig.packed.size, rig.plain.size * 2 / 3);
    }
    rig_free(&rig);
}
END_TEST

START_TEST(unpacking_appends_and_a_failure_adds_nothing)
{
    struct rig rig = given_text(1000);
    for (enum compression codec = COMPRESSION_GZIP; codec <= COMPRESSION_ZSTD; codec++) {
        leat_bytes packed = pack(&rig, codec);
        struct buffer *out = &rig.unpacked;
        out->size = 0;
        buffer_text(out, "kept");
        ck_assert(compressor_unpack(&rig.compressor, codec, packed, 500, out, NULL) == LEAT_FULL);
        ck_assert(bytes_is(buffer_bytes(out), "kept"));
        ck_assert(compressor_unpack(&rig.compressor, codec, packed, SIZE_MAX, out, NULL) ==
                  LEAT_OK);
        ck_assert_bytes_eq(bytes_of(out->data + 4, out->size - 4), buffer_bytes(&rig.plain));
    }
    rig_free(&rig);
}
END_TEST

START_TEST(data_cut_short_or_followed_by_junk_is_refused_and_spoils_nothing)
{
    struct rig rig = given_text(400);
    for (enum compression codec = COMPRESSION_GZIP; codec <= COMPRESSION_ZSTD; codec++) {
        leat_bytes packed = pack(&rig, codec);
        for (size_t size = 0; size < packed.size; size++)
            ck_assert_int_eq(unpack(&rig, codec, bytes_of(packed.data, size), MIB), LEAT_CORRUPT);
        ck_assert_int_eq(unpack(&rig, codec, packed, MIB), LEAT_OK);
        buffer_text(&rig.packed, "junk after the end");
        ck_assert_int_eq(unpack(&rig, codec, buffer_bytes(&rig.packed), MIB), LEAT_CORRUPT);
    }
    rig_free(&rig);
}
END_TEST

START_TEST(a_bomb_costs_no_more_memory_than_the_limit_allows)
{
    struct rig rig = {0};
    buffer_zeros(&rig.plain, (size_t)16 * MIB);
    for (enum compression codec = COMPRESSION_GZIP; codec <= COMPRESSION_ZSTD; codec++) {
        ck_assert_int_eq(unpack(&rig, codec, pack(&rig, codec), MIB), LEAT_FULL);
        ck_assert_uint_le(rig.unpacked.capacity, (size_t)4 * MIB);
    }
    rig_free(&rig);
}
END_TEST

START_TEST(a_claimed_size_allocates_nothing)
{
    struct rig rig = {0};
    leat_bytes snappy_gigabyte = LITERAL("\200\200\200\200\4\0x");
    ck_assert_int_eq(unpack(&rig, COMPRESSION_SNAPPY, snappy_gigabyte, SIZE_MAX), LEAT_CORRUPT);
    ck_assert_uint_eq(rig.unpacked.capacity, 0);

    leat_bytes zstd_gigabyte = LITERAL("\x28\xb5\x2f\xfd\xa0\0\0\0\x40\x09\0\0x");
    ck_assert_int_eq(unpack(&rig, COMPRESSION_ZSTD, zstd_gigabyte, SIZE_MAX), LEAT_CORRUPT);
    ck_assert_uint_le(rig.unpacked.capacity, MIB);
    rig_free(&rig);
}
END_TEST

START_TEST(a_zstd_window_beyond_what_consumers_accept_is_refused)
{
    struct rig rig = {0};
    ck_assert_int_eq(unpack(&rig, COMPRESSION_ZSTD, LITERAL("\x28\xb5\x2f\xfd\0\x88\x09\0\0x"), 9),
                     LEAT_OK);
    ck_assert_int_eq(unpack(&rig, COMPRESSION_ZSTD, LITERAL("\x28\xb5\x2f\xfd\0\x90\x09\0\0x"), 9),
                     LEAT_CORRUPT);
    rig_free(&rig);
}
END_TEST

START_TEST(gzip_members_and_zstd_frames_may_follow_each_other_but_lz4_frames_may_not)
{
    struct rig rig = given_text(1000);
    for (enum compression codec = COMPRESSION_GZIP; codec <= COMPRESSION_ZSTD; codec++) {
        pack(&rig, codec);
        pack_more(&rig, codec);
        bool joins = codec == COMPRESSION_GZIP || codec == COMPRESSION_ZSTD;
        ck_assert_int_eq(unpack(&rig, codec, buffer_bytes(&rig.packed), MIB),
                         joins ? LEAT_OK : LEAT_CORRUPT);
        ck_assert_uint_eq(rig.unpacked.size, joins ? 2000 : 0);
    }
    rig_free(&rig);
}
END_TEST

START_TEST(snappy_in_xerial_chunks_is_joined_under_one_limit)
{
    struct rig rig = given_text(1000);
    leat_bytes block = pack(&rig, COMPRESSION_SNAPPY);
    struct buffer framed = {0};
    buffer_put(&framed, "\x82SNAPPY\0\0\0\0\1\0\0\0\1", 16);
    for (int i = 0; i < 3; i++) {
        buffer_u32(&framed, (uint32_t)block.size);
        buffer_put(&framed, block.data, block.size);
    }
    ck_assert_int_eq(unpack(&rig, COMPRESSION_SNAPPY, buffer_bytes(&framed), 2999), LEAT_FULL);
    ck_assert_int_eq(unpack(&rig, COMPRESSION_SNAPPY, buffer_bytes(&framed), 3000), LEAT_OK);
    ck_assert_bytes_eq(bytes_of(rig.unpacked.data + 2000, 1000), buffer_bytes(&rig.plain));
    framed.size--;
    ck_assert_int_eq(unpack(&rig, COMPRESSION_SNAPPY, buffer_bytes(&framed), MIB), LEAT_CORRUPT);
    buffer_free(&framed);
    rig_free(&rig);
}
END_TEST

static leat_bytes pack_lz4_as(struct rig *rig, LZ4F_frameInfo_t frame)
{
    LZ4F_preferences_t preferences = {.frameInfo = frame};
    size_t room = LZ4F_compressFrameBound(rig->plain.size, &preferences);
    uint8_t *to = buffer_reserve(&rig->packed, room);
    return bytes_of(to,
                    LZ4F_compressFrame(to, room, rig->plain.data, rig->plain.size, &preferences));
}

START_TEST(lz4_that_java_cannot_read_is_refused)
{
    struct rig rig = given_text(200000);
    LZ4F_frameInfo_t frame = {.blockSizeID = LZ4F_max64KB, .blockMode = LZ4F_blockLinked};
    ck_assert_int_eq(unpack(&rig, COMPRESSION_LZ4, pack_lz4_as(&rig, frame), MIB), LEAT_CORRUPT);
    frame.blockMode = LZ4F_blockIndependent;
    ck_assert_int_eq(unpack(&rig, COMPRESSION_LZ4, pack_lz4_as(&rig, frame), MIB), LEAT_OK);
    frame.dictID = 7;
    ck_assert_int_eq(unpack(&rig, COMPRESSION_LZ4, pack_lz4_as(&rig, frame), MIB), LEAT_CORRUPT);
    rig_free(&rig);
}
END_TEST

START_TEST(a_broken_lz4_frame_with_a_content_size_does_not_fail_the_next)
{
    struct rig rig = given_text(200000);
    leat_bytes sized =
        pack_lz4_as(&rig, (LZ4F_frameInfo_t){.blockMode = LZ4F_blockIndependent, .contentSize = 1});
    sized.size /= 2;
    ck_assert_int_eq(unpack(&rig, COMPRESSION_LZ4, sized, MIB), LEAT_CORRUPT);
    ck_assert_int_eq(unpack(&rig, COMPRESSION_LZ4, pack(&rig, COMPRESSION_LZ4), MIB), LEAT_OK);
    rig_free(&rig);
}
END_TEST

START_TEST(codecs_have_kafkas_names_and_others_are_unsupported)
{
    struct rig rig = {0};
    enum compression parsed;
    for (enum compression codec = COMPRESSION_GZIP; codec <= COMPRESSION_ZSTD; codec++)
        ck_assert(compression_parse(leat_str(compression_name(codec)), &parsed) && parsed == codec);
    ck_assert_str_eq(compression_name(COMPRESSION_SNAPPY), "snappy");
    ck_assert_str_eq(compression_name((enum compression)5), "unknown");
    ck_assert(!compression_parse(leat_str("unknown"), &parsed));
    ck_assert_int_eq(unpack(&rig, (enum compression)5, leat_str("x"), MIB), LEAT_UNSUPPORTED);
    rig_free(&rig);
}
END_TEST

TEST_SUITE(compression, every_codec_gives_back_any_size_at_any_level_and_not_a_byte_over_the_limit,
           unpacking_appends_and_a_failure_adds_nothing,
           data_cut_short_or_followed_by_junk_is_refused_and_spoils_nothing,
           a_bomb_costs_no_more_memory_than_the_limit_allows, a_claimed_size_allocates_nothing,
           a_zstd_window_beyond_what_consumers_accept_is_refused,
           gzip_members_and_zstd_frames_may_follow_each_other_but_lz4_frames_may_not,
           snappy_in_xerial_chunks_is_joined_under_one_limit, lz4_that_java_cannot_read_is_refused,
           a_broken_lz4_frame_with_a_content_size_does_not_fail_the_next,
           codecs_have_kafkas_names_and_others_are_unsupported);
