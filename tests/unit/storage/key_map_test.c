#include "storage/key_map.h"
#include "tests/unit/harness.h"

static uint64_t same_for_all(const void *data, size_t size, uint64_t seed)
{
    (void)data, (void)size;
    return seed;
}

START_TEST(keys_with_the_same_hash_are_told_apart)
{
    const char *const keys[] = {"", "a", "b", "ab", "ba", "abc"};
    struct key_map map;
    key_map_init(&map, 1024, COUNT_OF(keys), test_seed());
    map.hash = same_for_all;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        ck_assert_int_eq(key_map_get(&map, leat_str(keys[i])), -1);
        ck_assert(key_map_put(&map, leat_str(keys[i]), (int64_t)i));
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        ck_assert_int_eq(key_map_get(&map, leat_str(keys[i])), (int64_t)i);
    key_map_free(&map);
}
END_TEST

START_TEST(a_full_map_is_within_its_bound_and_still_takes_the_keys_that_it_has)
{
    enum {
        MAX_BYTES = 1 << 15
    };
    const size_t sizes[] = {4, 20, 36, 1000};
    const int32_t fitting[] = {768, 768, 512, 24};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        int32_t key[250] = {0};
        struct key_map map;
        key_map_init(&map, MAX_BYTES, UINT64_MAX, test_seed());
        while (key_map_put(&map, bytes_of(key, sizes[i]), key[0]))
            key[0]++;
        ck_assert_int_eq(key[0], fitting[i]);
        ck_assert_uint_le(map.slot_count * sizeof *map.slots + map.entry_capacity, MAX_BYTES);
        ck_assert_int_eq(key_map_get(&map, bytes_of(key, sizes[i])), -1);
        while (key[0]-- > 0) {
            leat_bytes known = bytes_of(key, sizes[i]);
            ck_assert(key_map_get(&map, known) == key[0] && key_map_put(&map, known, INT64_MAX) &&
                      key_map_get(&map, known) == INT64_MAX);
        }
        key_map_free(&map);
    }
}
END_TEST

START_TEST(a_key_that_is_larger_than_the_map_is_taken_alone)
{
    static const uint8_t large[5000];
    struct key_map map;
    key_map_init(&map, 1024, 10, test_seed());
    ck_assert(key_map_put(&map, bytes_of(large, sizeof large), 7));
    ck_assert(!key_map_put(&map, leat_str("small"), 8));
    ck_assert_int_eq(key_map_get(&map, bytes_of(large, sizeof large)), 7);
    key_map_free(&map);
}
END_TEST

TEST_SUITE(key_map, keys_with_the_same_hash_are_told_apart,
           a_full_map_is_within_its_bound_and_still_takes_the_keys_that_it_has,
           a_key_that_is_larger_than_the_map_is_taken_alone);
