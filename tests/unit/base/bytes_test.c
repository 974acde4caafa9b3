/* Buffers, readers, arenas, checksums and ids. */
#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/crc32c.h"
#include "common/base/reader.h"
#include "common/base/rng.h"
#include "common/base/uuid.h"
#include "tests/unit/harness.h"

#include <stdalign.h>

START_TEST(bytes_order_by_content_and_then_by_length)
{
    ck_assert_int_lt(bytes_compare(leat_str("ab"), leat_str("b")), 0);
    ck_assert_int_gt(bytes_compare(leat_str("ab"), leat_str("a")), 0);
    ck_assert_int_gt(bytes_compare(leat_str("\xff"), leat_str("a")), 0);
    ck_assert_int_eq(bytes_compare(leat_str(NULL), leat_str("")), 0);
}
END_TEST

START_TEST(copies_keep_null_apart_from_empty)
{
    struct arena arena = {0};
    leat_bytes empty = bytes_copy(leat_str(""));
    ck_assert_str_eq((const char *)empty.data, "");
    ck_assert_ptr_null(bytes_copy(leat_str(NULL)).data);
    ck_assert_str_eq((const char *)arena_copy(&arena, bytes_of("abc", 2)).data, "ab");
    ck_assert_ptr_null(arena_copy(&arena, leat_str(NULL)).data);
    bytes_free(empty);
    arena_free(&arena);
}
END_TEST

START_TEST(a_reader_gives_back_what_a_buffer_was_given)
{
    struct rng writing = {test_seed()};
    struct rng reading = writing;
    struct buffer buffer = {0};
    for (unsigned i = 0; i < 1000; i++) {
        uint64_t value = rng_next(&writing) >> (i % 64);
        buffer_u64(&buffer, value);
        buffer_uvarint(&buffer, (uint32_t)value);
        buffer_i16(&buffer, (int16_t)value);
    }
    struct reader in = reader_of(buffer_bytes(&buffer));
    for (unsigned i = 0; i < 1000; i++) {
        uint64_t value = rng_next(&reading) >> (i % 64);
        ck_assert_uint_eq(reader_u64(&in, "wide"), value);
        ck_assert_uint_eq(reader_uvarint(&in, "varint"), (uint32_t)value);
        ck_assert_int_eq(reader_i16(&in, "narrow"), (int16_t)value);
    }
    ck_assert(in.left == 0 && in.failed_field == NULL);
    buffer_free(&buffer);
}
END_TEST

START_TEST(a_varint_that_is_cut_short_or_too_wide_fails_for_good)
{
    const char *bad[] = {"\x80", "\xff\xff\xff\xff\x1f", "\x80\x80\x80\x80\x80\x01"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct reader in = reader_of(leat_str(bad[i]));
        ck_assert_uint_eq(reader_uvarint(&in, "first"), 0);
        ck_assert_uint_eq(reader_u8(&in, "second"), 0);
        ck_assert_str_eq(in.failed_field, "first");
    }
}
END_TEST

START_TEST(formatted_text_of_any_length_is_whole_and_terminated)
{
    for (int width = 1; width < 200; width++) {
        struct buffer buffer = {0};
        buffer_text(&buffer, "n=");
        buffer_format(&buffer, "%*d", width, 7);
        ck_assert_uint_eq(buffer.size, 2 + (size_t)width);
        ck_assert_str_eq((char *)buffer.data + buffer.size - 1, "7");
        buffer_free(&buffer);
    }
}
END_TEST

START_TEST(arena_memory_is_aligned_zeroed_and_never_shared)
{
    struct rng rng = {test_seed()};
    struct arena arena = {0};
    for (int round = 0; round < 20; round++) {
        leat_bytes given[100];
        size_t total = 0;
        for (size_t i = 0; i < COUNT_OF(given); i++) {
            size_t size = rng_below(&rng, (uint64_t)1 << rng_below(&rng, 17));
            uint8_t *memory = arena_zalloc(&arena, size, 1);
            ck_assert_uint_eq((uintptr_t)memory % alignof(max_align_t), 0);
            ck_assert(size == 0 || (memory[0] == 0 && memory[size - 1] == 0));
            given[i] = bytes_of(memset(memory, (int)i + 1, size), size);
            total += size;
        }
        for (size_t i = 0; i < COUNT_OF(given); i++)
            ck_assert(given[i].size == 0 ||
                      (given[i].data[0] == i + 1 && given[i].data[given[i].size - 1] == i + 1));
        ck_assert_uint_eq(arena.used, total);
        arena_reset(&arena);
    }
    ck_assert(bytes_is(arena_format(&arena, "%s-%d", "orders", 3), "orders-3"));
    arena_free(&arena);
}
END_TEST

START_TEST(checksums_match_the_published_values)
{
    uint8_t ones[32];
    memset(ones, 0xff, sizeof ones);
    ck_assert_uint_eq(crc32c(0, "123456789", 9), 0xe3069283);
    ck_assert_uint_eq(crc32c_portable(0, "123456789", 9), 0xe3069283);
    ck_assert_uint_eq(crc32c(0, ones, sizeof ones), 0x62a8ab43);
    ck_assert_uint_eq(crc32c(7, NULL, 0), 7);
}
END_TEST

START_TEST(every_means_agrees_on_a_checksum_however_it_is_split)
{
    struct rng rng = {test_seed()};
    uint8_t data[8192];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)rng_next(&rng);
    for (int i = 0; i < 1000; i++) {
        const uint8_t *start = data + rng_below(&rng, 64);
        size_t size = rng_below(&rng, i % 2 == 0 ? 600 : 8000);
        size_t cut = rng_below(&rng, size + 1);
        ck_assert_uint_eq(crc32c(crc32c(0, start, cut), start + cut, size - cut),
                          crc32c_portable(0, start, size));
        uint32_t second = crc32c(0, start + cut, size - cut);
        ck_assert_uint_eq(crc32c_join(crc32c(0, start, cut), second, size - cut),
                          crc32c(0, start, size));
    }
}
END_TEST

START_TEST(ids_are_spelt_as_kafka_spells_them)
{
    struct uuid id = {{[15] = 1}};
    ck_assert_str_eq(uuid_format(id).text, "AAAAAAAAAAAAAAAAAAAAAQ");
    ck_assert(!uuid_parse(leat_str("AAAAAAAAAAAAAAAAAAAAAR"), &id));
    ck_assert(!uuid_parse(leat_str("AAAAAAAAAA+AAAAAAAAAAQ"), &id));
    ck_assert(!uuid_parse(leat_str("AAAA"), &id));
    struct rng rng = {test_seed()};
    for (int i = 0; i < 1000; i++) {
        uint64_t high = rng_next(&rng);
        struct uuid drawn = uuid_from_random(high, rng_next(&rng));
        struct uuid_text text = uuid_format(drawn);
        ck_assert(text.text[0] != '-' && drawn.bytes[6] >> 4 == 4);
        ck_assert(uuid_parse(leat_str(text.text), &id) && uuid_equal(id, drawn));
    }
}
END_TEST

START_TEST(bytes_are_a_c_string_only_if_all_of_it)
{
    ck_assert(leat_bytes_is(bytes_of("abc", 2), "ab") && leat_bytes_is(leat_str(""), ""));
    ck_assert(!leat_bytes_is(leat_str("ab"), "abc") && !leat_bytes_is(bytes_of("ab", 3), "ab"));
    ck_assert(!leat_bytes_is(leat_str("ab"), "ax") && leat_bytes_is(leat_str(NULL), NULL));
    ck_assert(!leat_bytes_is(leat_str(NULL), "") && !leat_bytes_is(leat_str(""), NULL));
}
END_TEST

TEST_SUITE(bytes, bytes_are_a_c_string_only_if_all_of_it, bytes_order_by_content_and_then_by_length,
           copies_keep_null_apart_from_empty, a_reader_gives_back_what_a_buffer_was_given,
           a_varint_that_is_cut_short_or_too_wide_fails_for_good,
           formatted_text_of_any_length_is_whole_and_terminated,
           arena_memory_is_aligned_zeroed_and_never_shared, checksums_match_the_published_values,
           every_means_agrees_on_a_checksum_however_it_is_split,
           ids_are_spelt_as_kafka_spells_them);
