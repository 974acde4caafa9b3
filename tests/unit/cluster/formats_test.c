/* The bytes of the metadata log's entries and snapshots, which must stay readable. */
#include "tests/unit/cluster/sandbox.h"

#define BYTES(literal) bytes_of(literal, sizeof(literal) - 1)
#define ID "0123456789abcdef"
#define INT(last) "\0\0\0" last
#define LONG(last) "\0\0\0\0\0\0\0" last

static struct uuid sample_id(void)
{
    struct uuid id;
    memcpy(id.bytes, ID, sizeof id.bytes);
    return id;
}

static leat_status decode(leat_bytes bytes, struct arena *arena, struct entry *entry,
                          leat_error *err)
{
    struct reader in = reader_of(bytes);
    return entry_decode(&in, arena, entry, err);
}

static void assert_layout(struct entry entry, uint16_t type, leat_bytes body)
{
    struct arena arena = {0};
    struct buffer expected = {0};
    buffer_u16(&expected, type);
    buffer_u16(&expected, 0);
    buffer_u32(&expected, (uint32_t)body.size);
    buffer_put(&expected, body.data, body.size);
    for (int pass = 0; pass < 2; pass++) {
        struct buffer written = {0};
        leat_error err;
        entry_encode(&entry, &written);
        ck_assert_msg(bytes_equal(buffer_bytes(&written), buffer_bytes(&expected)),
                      "the layout of type %d has changed", type);
        for (size_t size = 0; size < body.size; size++) {
            store_u32(written.data + 4, (uint32_t)size);
            ck_assert_int_eq(decode(buffer_bytes(&written), &arena, &entry, &err), LEAT_CORRUPT);
            ck_assert_int_eq(decode(bytes_of(expected.data, size), &arena, &entry, &err),
                             LEAT_CORRUPT);
        }
        ck_assert_ok(decode(buffer_bytes(&expected), &arena, &entry, &err), &err);
        buffer_free(&written);
    }
    buffer_free(&expected);
    arena_free(&arena);
}

START_TEST(each_entry_has_the_layout_that_the_manual_gives)
{
    struct uuid id = sample_id();
    struct config_pair pair = {leat_str("k"), leat_str("v")};
    struct registration run = {7, id,   5,     leat_str("h"), 6, leat_str("r"),
                               1, true, false, BYTES(ID)};
    struct assignment_mark at = {id, 2, 3};
    assert_layout(
        (struct entry){ENTRY_ROLL_CALL, .roll_call = {NODES(1), NODES(2), {&run, 1}, NODES(3)}}, 1,
        BYTES("\2" INT("\1") "\2" INT("\2") "\2" INT("\7")
                  ID LONG("\5") "\2h" INT("\6") "\2r\0\1\1\0\21" ID "\0\2" INT("\3") "\0"));
    assert_layout((struct entry){ENTRY_DRAINING, .draining = {7, true}}, 2, BYTES("\0\0\0\7\1\0"));
    assert_layout((struct entry){ENTRY_REMOVE_NODE, .remove_node = {7}}, 3, BYTES("\0\0\0\7\0"));
    assert_layout((struct entry){ENTRY_CREATE_TOPIC,
                                 .create_topic = {id, leat_str("t"), 1, NODES(7), {&pair, 1}}},
                  4, BYTES(ID "\2t\0\1\2\0\0\0\7\2\2k\2v\0\0"));
    assert_layout((struct entry){ENTRY_ADD_PARTITIONS, .add_partitions = {id, 1, NODES(7)}}, 5,
                  BYTES(ID "\0\1\2\0\0\0\7\0"));
    assert_layout((struct entry){ENTRY_TOPIC_SETTINGS, .topic_settings = {id, {&pair, 1}}}, 6,
                  BYTES(ID "\2\2k\2v\0\0"));
    assert_layout((struct entry){ENTRY_DELETE_TOPIC, .delete_topic = {id}}, 7, BYTES(ID "\0"));
    assert_layout((struct entry){ENTRY_PRODUCER_IDS, .producer_ids = {7, 3}}, 8,
                  BYTES("\0\0\0\7\0\0\0\3\0"));
    assert_layout((struct entry){ENTRY_DEFAULTS, .defaults = {2}}, 9, BYTES("\0\0\0\2\0"));
    assert_layout((struct entry){ENTRY_IN_SYNC, .in_sync = {at, 5}}, 10,
                  BYTES(ID "\0\0\0\2\0\0\0\3\0\0\0\0\5\0"));
    assert_layout((struct entry){ENTRY_LEADER, .leader = {at, 7, ELECTION_UNCLEAN}}, 11,
                  BYTES(ID "\0\0\0\2\0\0\0\3\0\0\0\0\7\6\0"));
    assert_layout((struct entry){ENTRY_MOVE, .move = {at, NODES(7)}}, 12,
                  BYTES(ID "\0\0\0\2\0\0\0\3\0\2\0\0\0\7\0"));
    assert_layout((struct entry){ENTRY_BROKER_SETTINGS, .broker_settings = {7, {&pair, 1}}}, 13,
                  BYTES("\0\0\0\7\2\2k\2v\0\0"));
}
END_TEST

START_TEST(an_entry_from_a_newer_build_is_refused_by_name)
{
    struct arena arena = {0};
    struct entry entry;
    leat_error err;
    ck_assert_int_eq(decode(BYTES("\0\x63\0\0\0\0\0\1\0"), &arena, &entry, &err), LEAT_UNSUPPORTED);
    ck_assert_has(err.message, "entry type 99");
    ck_assert_int_eq(decode(BYTES("\0\0\0\0\0\0\0\1\0"), &arena, &entry, &err), LEAT_UNSUPPORTED);
    ck_assert_int_eq(decode(BYTES("\0\7\0\1\0\0\0\21" ID "\0"), &arena, &entry, &err),
                     LEAT_UNSUPPORTED);
    ck_assert_has(err.message, "delete_topic entry has version 1");
    arena_free(&arena);
}
END_TEST

/* clang-format off */
static const char snapshot[] =
    "\0\0"                                                     /* The version. */
    LONG("\x09") INT("\2")                                     /* Producer ids, minimum. */
    "\2\14log.roll.ms\0028\0"                                  /* The cluster's settings. */
    "\2" INT("\7") ID LONG("\5") "\2h" INT("\6") "\2r\0\1\1\0\1" LONG("\4") INT("\5")
    "\2\14log.roll.ms\0029\0" "\0"                             /* That node's. */
    "\2" INT("\3") "fedcba9876543210\0"                        /* A removed node. */
    "\21" "a deleted topic." "\2" "name" "\21" "a former cluster" INT("\1") "\0"
    ID "\2t\2\15retention.ms\0025\0" INT("\1") "\1\0"          /* A topic. */
    "\2" INT("\7") INT("\7") INT("\2") INT("\3") "\1" "\0\1\0\0\0\0\0\0\0\0\0\0" "\0";
/* clang-format on */

START_TEST(a_snapshot_has_the_layout_that_the_manual_gives)
{
    struct metadata metadata = {0};
    struct buffer saved = {0};
    leat_error err;
    ck_assert_ok(metadata_restore(&metadata, BYTES(snapshot), &err), &err);
    const struct node_state *node = metadata_node(&metadata, 7);
    const struct assignment *partition = metadata_assignment(&metadata, sample_id(), 0);
    ck_assert(metadata.next_producer_id == 9 && metadata.min_in_sync == 2);
    ck_assert(node->live && !node->stopped && node->draining && node->address.port == 6);
    ck_assert_bytes(metadata.settings.items[0].value, "8");
    ck_assert_bytes(node->settings.items[0].value, "9");
    ck_assert(metadata_node_was_removed(&metadata, 3));
    ck_assert(partition->leader == 7 && partition->leader_epoch == 2 && partition->version == 3);
    metadata_save(&metadata, &saved);
    ck_assert(bytes_equal(buffer_bytes(&saved), BYTES(snapshot)));
    buffer_free(&saved);
    metadata_free(&metadata);
}
END_TEST

START_TEST(a_snapshot_that_is_cut_damaged_or_newer_is_refused_or_keeps_the_invariants)
{
    struct metadata metadata = {0};
    uint8_t copy[sizeof snapshot - 1];
    leat_error err;
    for (size_t size = 0; size < sizeof copy; size++)
        ck_assert_int_eq(metadata_restore(&metadata, bytes_of(snapshot, size), &err), LEAT_CORRUPT);
    ck_assert_uint_eq(metadata.nodes.count, 0);
    for (size_t bit = 0; bit < 8 * sizeof copy; bit++) {
        memcpy(copy, snapshot, sizeof copy);
        copy[bit / 8] ^= (uint8_t)(1 << bit % 8);
        leat_status status = metadata_restore(&metadata, bytes_of(copy, sizeof copy), &err);
        if (bit < 16) {
            ck_assert_int_eq(status, LEAT_UNSUPPORTED);
            ck_assert_has(err.message, "run the newer Leat");
        }
        TABLE_EACH (const struct topic_state, topic, &metadata.topics_by_id)
            ck_assert_ptr_null(assignment_fault(topic->partitions));
    }
    metadata_free(&metadata);
}
END_TEST

TEST_SUITE(formats, each_entry_has_the_layout_that_the_manual_gives,
           an_entry_from_a_newer_build_is_refused_by_name,
           a_snapshot_has_the_layout_that_the_manual_gives,
           a_snapshot_that_is_cut_damaged_or_newer_is_refused_or_keeps_the_invariants);
