/* The bytes of the metadata log's entries and of the vote file, which must stay readable. */
#include "broker/cluster/entry.h"
#include "broker/cluster/vote.h"
#include "common/base/crc32c.h"
#include "tests/sim/disk.h"
#include "tests/unit/cluster/support.h"

#define BYTES(literal) bytes_of(literal, sizeof(literal) - 1)
#define ID "0123456789abcdef"

static void assert_layout(struct entry entry, leat_bytes key, leat_bytes value)
{
    struct arena arena = {0};
    for (int pass = 0; pass < 2; pass++) {
        leat_bytes written_key;
        leat_bytes written_value;
        leat_error err;
        entry_encode(&entry, &arena, &written_key, &written_value);
        ck_assert_msg(bytes_equal(written_key, key) && bytes_equal(written_value, value),
                      "the layout of type %d has changed", entry.type);
        for (size_t size = 0; size < value.size; size++)
            ck_assert_int_eq(entry_decode(key, bytes_of(value.data, size), &arena, &entry, &err),
                             LEAT_CORRUPT);
        ck_assert_ok(entry_decode(key, value, &arena, &entry, &err), &err);
    }
    arena_free(&arena);
}

START_TEST(each_entry_has_the_layout_that_the_manual_gives)
{
    struct uuid id;
    memcpy(id.bytes, ID, sizeof id.bytes);
    int32_t node = 7;
    struct voter voter = {7, leat_str("h"), 9};
    struct config_pair pair = {leat_str("k"), leat_str("v")};
    assert_layout((struct entry){ENTRY_VOTERS, .voters = {id, {&voter, 1}}}, BYTES("\0\1\0\0"),
                  BYTES(ID "\2\0\0\0\7\2h\0\0\0\x09\0\0"));
    assert_layout((struct entry){ENTRY_NEW_TERM, .new_term = {7}}, BYTES("\0\2\0\0"),
                  BYTES("\0\0\0\7\0"));
    assert_layout((struct entry){ENTRY_NODE_START, .node_start = {7}}, BYTES("\0\3\0\0"),
                  BYTES("\0\0\0\7\0"));
    assert_layout((struct entry){ENTRY_CREATE_TOPIC,
                                 .create_topic = {id, leat_str("t"), 1, {&node, 1}, {&pair, 1}}},
                  BYTES("\0\4\0\0"), BYTES(ID "\2t\0\1\2\0\0\0\7\2\2k\2v\0\0"));
    assert_layout((struct entry){ENTRY_ADD_PARTITIONS, .add_partitions = {id, {&node, 1}}},
                  BYTES("\0\5\0\0"), BYTES(ID "\2\0\0\0\7\0"));
    assert_layout((struct entry){ENTRY_TOPIC_SETTINGS, .topic_settings = {id, {&pair, 1}}},
                  BYTES("\0\6\0\0"), BYTES(ID "\2\2k\2v\0\0"));
    assert_layout((struct entry){ENTRY_DELETE_TOPIC, .delete_topic = {id}}, BYTES("\0\7\0\0"),
                  BYTES(ID "\0"));
    assert_layout((struct entry){ENTRY_PRODUCER_IDS, .producer_ids = {7, 2, 3}},
                  BYTES("\0\x08\0\0"), BYTES("\0\0\0\7\0\0\0\0\0\0\0\2\0\0\0\3\0"));
}
END_TEST

START_TEST(an_entry_from_a_newer_build_is_refused_by_name)
{
    struct arena arena = {0};
    struct entry entry;
    leat_error err;
    ck_assert_int_eq(entry_decode(BYTES("\0\x63\0\0"), BYTES("\0"), &arena, &entry, &err),
                     LEAT_UNSUPPORTED);
    ck_assert_has(err.message, "entry type 99");
    ck_assert_int_eq(entry_decode(BYTES("\0\0\0\0"), BYTES("\0"), &arena, &entry, &err),
                     LEAT_UNSUPPORTED);
    ck_assert_int_eq(entry_decode(BYTES("\0\7\0\1"), BYTES(ID "\0"), &arena, &entry, &err),
                     LEAT_UNSUPPORTED);
    ck_assert_has(err.message, "delete_topic entry has version 1");
    arena_free(&arena);
}
END_TEST

START_TEST(the_vote_survives_a_power_cut_and_any_flipped_bit_is_noticed)
{
    struct disk *disk = disk_new(test_seed());
    struct vote vote;
    leat_error err;
    ck_assert_ok(vote_read(&disk->fs, &vote, &err), &err);
    ck_assert(vote.term == 0 && vote.voted_for == -1);
    ck_assert_ok(vote_write(&disk->fs, (struct vote){5, 2}, &err), &err);
    disk_cut_power(disk);
    for (unsigned bit = 0; bit < 24 * 8; bit++) {
        disk_flip_bit(disk, VOTE_FILE, bit / 8, bit % 8);
        ck_assert_int_eq(vote_read(&disk->fs, &vote, &err), LEAT_CORRUPT);
        disk_flip_bit(disk, VOTE_FILE, bit / 8, bit % 8);
    }
    ck_assert_ok(vote_read(&disk->fs, &vote, &err), &err);
    ck_assert(vote.term == 5 && vote.voted_for == 2);

    uint8_t newer[32] = "LEATVOTE\0\0\0\2";
    store_u32(newer + 28, crc32c(0, newer, 28));
    ck_assert_ok(fs_replace(&disk->fs, VOTE_FILE, bytes_of(newer, sizeof newer), &err), &err);
    ck_assert_int_eq(vote_read(&disk->fs, &vote, &err), LEAT_UNSUPPORTED);
    ck_assert_has(err.message, "format version 2");
    disk_free(disk);
}
END_TEST

TEST_SUITE(formats, each_entry_has_the_layout_that_the_manual_gives,
           an_entry_from_a_newer_build_is_refused_by_name,
           the_vote_survives_a_power_cut_and_any_flipped_bit_is_noticed);
