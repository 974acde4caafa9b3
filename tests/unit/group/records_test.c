/* The bytes of the offsets topic, which tools written for Kafka read. */
#include "broker/group/records.h"
#include "tests/unit/harness.h"

#define LITERAL(text) bytes_of(text, sizeof(text) - 1)

static void check_bytes(const struct group_record *record, leat_bytes key, leat_bytes value)
{
    struct buffer out = {0};
    group_record_write_key(record, &out);
    ck_assert(bytes_equal(buffer_bytes(&out), key));
    out.size = 0;
    group_record_write_value(record, &out);
    ck_assert(bytes_equal(buffer_bytes(&out), value));
    buffer_free(&out);
}

START_TEST(an_offset_is_laid_out_as_in_kafka)
{
    check_bytes(&(struct group_record){.type = GROUP_RECORD_OFFSET,
                                       .key = {leat_str("g"), leat_str("t"), 2},
                                       .offset = {7, 3, leat_str("m"), 9, {{1, [15] = 2}}, -1}},
                LITERAL("\0\1"
                        "\0\1g"
                        "\0\1t"
                        "\0\0\0\2"),
                LITERAL("\0\4"
                        "\0\0\0\0\0\0\0\7"
                        "\0\0\0\3"
                        "\2m"
                        "\0\0\0\0\0\0\0\11"
                        "\1\0\20"
                        "\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\2"));
}
END_TEST

START_TEST(a_membership_is_laid_out_as_in_kafka)
{
    struct saved_member member = {leat_str("m"), {0},          leat_str("k"), leat_str("h"), 5, 6,
                                  leat_str("s"), leat_str("z")};
    check_bytes(
        &(struct group_record){
            .type = GROUP_RECORD_MEMBERSHIP,
            .key.group = leat_str("g"),
            .membership = {leat_str("t"), 4, leat_str("p"), leat_str("m"), 7, {&member, 1}}},
        LITERAL("\0\2\0\1g"),
        LITERAL("\0\3"
                "\0\1t"
                "\0\0\0\4"
                "\0\1p\0\1m"
                "\0\0\0\0\0\0\0\7"
                "\0\0\0\1"
                "\0\1m\377\377\0\1k\0\1h"
                "\0\0\0\5\0\0\0\6"
                "\0\0\0\1s\0\0\0\1z"));
}
END_TEST

START_TEST(a_group_goes_to_the_partition_that_java_would_pick)
{
    /* The figures are Math.abs(id.hashCode()), from a JVM. */
    static const struct {
        const char *id;
        int32_t hash;
    } cases[] = {
        {"", 0},
        {"billing", 109829509},
        {"console-consumer-12345", 158455506},
        {"gr\303\274\303\237e", 98768023},
        {"\350\250\242\345\226\256", 1118156},
        {"x\360\237\232\200", 1888347},
        {"\377x\342\202y", 1954440567},
        {"\355\240\200x", 2031643},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_int_eq(group_partition(leat_str(cases[i].id), INT32_MAX), cases[i].hash);
    /* This one's hash is the most negative number. */
    ck_assert_int_eq(group_partition(leat_str("polygenelubricants"), 50), 0);
}
END_TEST

TEST_SUITE(records, an_offset_is_laid_out_as_in_kafka, a_membership_is_laid_out_as_in_kafka,
           a_group_goes_to_the_partition_that_java_would_pick);
