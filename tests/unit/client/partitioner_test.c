#include "client/producer/partitioner.h"
#include "common/base/bytes.h"
#include "tests/unit/harness.h"

START_TEST(murmur2_gives_what_kafkas_java_client_gives)
{
    /* From Utils.murmur2() in kafka-clients 4.2.0. */
    static const struct {
        const char *key;
        int32_t hash;
    } vectors[] = {{"", 275646681},
                   {"a", -1563381124},
                   {"ab", 316155434},
                   {"abc", 479470107},
                   {"abcd", -1323649548},
                   {"alice", 1951417749},
                   {"EWR 2013-01-01", 1588622992},
                   {"éÿ€", -1405397808}};
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        leat_bytes key = leat_str(vectors[i].key);
        ck_assert_int_eq((int32_t)murmur2(key), vectors[i].hash);
        ck_assert_int_eq(partition_of_key(LEAT_PARTITION_MURMUR2, key, 1000),
                         (vectors[i].hash & INT32_MAX) % 1000);
    }
}
END_TEST

START_TEST(the_other_hashes_give_their_published_check_values)
{
    ck_assert_int_eq(partition_of_key(LEAT_PARTITION_CRC32, leat_str("123456789"), 1000),
                     0xcbf43926 % 1000);
    ck_assert_int_eq(partition_of_key(LEAT_PARTITION_FNV1A, leat_str("foobar"), 1000),
                     (0x100000000 - 0xbf9cf968) % 1000);
}
END_TEST

START_TEST(a_null_key_leaves_the_choice_open)
{
    for (int kind = LEAT_PARTITION_MURMUR2; kind <= LEAT_PARTITION_FNV1A; kind++)
        ck_assert_int_eq(partition_of_key((leat_partitioner)kind, leat_str(NULL), 5), -1);
}
END_TEST

TEST_SUITE(partitioner, murmur2_gives_what_kafkas_java_client_gives,
           the_other_hashes_give_their_published_check_values, a_null_key_leaves_the_choice_open);
