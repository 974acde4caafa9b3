/* The quorum's files under power cuts, damage and a full disk. */
#include "broker/quorum/entry_batch.h"
#include "broker/quorum/offline.h"
#include "broker/quorum/snapshot.h"
#include "broker/quorum/vote.h"
#include "common/base/crc32c.h"
#include "tests/unit/quorum/rig.h"

#include <stdlib.h>

#define SNAPSHOT_BYTES "metadata.log.max.record.bytes.between.snapshots"
#define assert_has(text, part) ck_assert_msg(strstr(text, part) != NULL, "it is: %s", text)

static void commit(struct rig *rig, const char *command)
{
    ck_assert_int_eq(rig_propose(rig, command), QUORUM_APPLIED);
}

START_TEST(the_vote_has_the_layout_that_the_manual_gives_and_any_flipped_bit_is_noticed)
{
    struct disk *disk = disk_new(test_seed());
    struct vote_file file;
    leat_error err;
    ck_assert_int_eq(vote_file_read(&disk->fs, &file, &err), LEAT_NOT_FOUND);
    ck_assert_ok(vote_file_write(&disk->fs, &(struct vote_file){7, {5, 8}, 9, true}, &err), &err);
    disk_cut_power(disk);
    uint8_t expected[45] = "LEATVOTE\0\0\0\2\0\0\0\0\0\0\0\7\0\0\0\5\0\0\0\0\0\0\0\10"
                           "\0\0\0\0\0\0\0\11\1";
    store_u32(expected + 41, crc32c(0, expected, 41));
    struct buffer bytes = {0};
    ck_assert_ok(fs_read_all(&disk->fs, VOTE_FILE, &bytes, &err), &err);
    ck_assert(bytes_equal(buffer_bytes(&bytes), bytes_of(expected, sizeof expected)));
    for (unsigned bit = 0; bit < sizeof expected * 8; bit++) {
        disk_flip_bit(disk, VOTE_FILE, bit / 8, bit % 8);
        ck_assert_int_eq(vote_file_read(&disk->fs, &file, &err), LEAT_CORRUPT);
        disk_flip_bit(disk, VOTE_FILE, bit / 8, bit % 8);
    }
    ck_assert_ok(vote_file_read(&disk->fs, &file, &err), &err);
    ck_assert(file.token == 7 && file.vote.term == 5 && file.vote.voted_for == 8);

    uint8_t newer[32] = "LEATVOTE\0\0\0\3";
    store_u32(newer + 28, crc32c(0, newer, 28));
    ck_assert_ok(fs_replace(&disk->fs, VOTE_FILE, bytes_of(newer, sizeof newer), &err), &err);
    ck_assert_int_eq(vote_file_read(&disk->fs, &file, &err), LEAT_UNSUPPORTED);
    assert_has(err.message, "format version 3");
    buffer_free(&bytes);
    disk_free(disk);
}
END_TEST

START_TEST(an_entry_of_an_unknown_kind_is_refused_by_name)
{
    struct buffer batch = {0};
    struct batch_header header;
    entry_batch_build(&(struct raft_entry){.term = 1, .kind = 99}, 0, &batch, &header);
    struct raft_entry entry;
    leat_error err;
    ck_assert_int_eq(entry_batch_parse(batch.data, &header, &entry, &err), LEAT_UNSUPPORTED);
    assert_has(err.message, "kind 99");
    buffer_free(&batch);
}
END_TEST

START_TEST(a_lone_node_decides_at_once_and_its_first_command_shares_the_first_sync)
{
    struct rig *rig = rig_new(1, 0);
    struct rig_node *node = &rig->nodes[1];
    for (int run = 0; run < 2; run++) {
        rig_start(node);
        uint64_t syncs = node->disk->counts.syncs;
        sim_loop_run_tasks(node->loop);
        ck_assert(rig_leader(rig) == node && node->disk->counts.syncs == syncs);
        if (run == 0)
            rig_run_for(rig, 1 * MS);
        commit(rig, "a");
        /* After a restart the log is woken first. */
        ck_assert_uint_le(store_statistics(node->broker->store).journal_syncs, 1U + (unsigned)run);
        rig_end(node, HOST_POWERLESS);
    }
    ck_assert(rig_has_text(node, "aa"));
    rig_free(rig);
}
END_TEST

START_TEST(a_start_replays_no_more_than_a_thousand_commands)
{
    struct rig *rig = rig_founded(1, 0);
    struct rig_node *node = &rig->nodes[1];
    for (int i = 0; i < 1200; i++)
        commit(rig, "a");
    rig_end(node, HOST_UP);
    rig_start(node);
    ck_assert(node->text.size == 1200 && node->replayed < 300);
    quorum_snapshot_soon(node->quorum);
    RIG_AWAIT(rig, quorum_statistics(node->quorum).snapshots_taken == 1);
    rig_end(node, HOST_POWERLESS);
    rig_start(node);
    ck_assert(node->text.size == 1200 && node->replayed == 0);
    rig_free(rig);
}
END_TEST

START_TEST(q5_a_power_cut_at_every_write_of_a_sole_voter_and_its_snapshots_loses_nothing)
{
    bool struck = true;
    for (uint64_t operation = 1; struck; operation++) {
        struct rig *rig = rig_new(1, operation);
        struct rig_node *node = &rig->nodes[1];
        rig_set(node, SNAPSHOT_BYTES, "200");
        rig_start(node);
        node->disk->faults.crash_at = node->disk->counts.operations + operation;
        size_t acknowledged = 0;
        RIG_AWAIT(rig, rig_leader(rig) != NULL);
        while (acknowledged < 6 && node->host.state == HOST_UP &&
               rig_propose(rig, "a") == QUORUM_APPLIED) {
            acknowledged++;
            rig_run_for(rig, 2 * MS);
        }
        rig_run_for(rig, 500 * MS);
        struck = node->host.state != HOST_UP;
        ck_assert(struck || quorum_statistics(node->quorum).snapshots_taken > 0);
        rig_end(node, HOST_POWERLESS);
        rig_start(node);
        ck_assert(node->text.size == acknowledged || node->text.size == acknowledged + 1);
        commit(rig, "b");
        rig_free(rig);
    }
}
END_TEST

START_TEST(q5_a_power_cut_at_every_write_of_an_install_loses_nothing)
{
    bool struck = true;
    for (uint64_t operation = 1; struck; operation++) {
        struct rig *rig = rig_new(3, operation);
        struct rig_node *late = &rig->nodes[3];
        for (int32_t id = 1; id <= 3; id++) {
            rig_set(&rig->nodes[id], SNAPSHOT_BYTES, "300");
            rig_start(&rig->nodes[id]);
        }
        commit(rig, "a");
        RIG_AWAIT(rig, rig_agrees(rig, 3));
        rig_end(late, HOST_KILLED);
        rig_run_for(rig, 1500 * MS);
        for (int i = 0; i < 5; i++)
            commit(rig, "b");
        rig_start(late);
        late->disk->faults.crash_at = late->disk->counts.operations + operation;
        RIG_AWAIT(rig, rig_agrees(rig, 3));
        commit(rig, "c");
        RIG_AWAIT(rig, rig_agrees(rig, 3));
        struck = late->host.state != HOST_UP;
        ck_assert(struck || quorum_statistics(late->quorum).snapshots_installed == 1);
        rig_end(late, HOST_POWERLESS);
        rig_start(late);
        RIG_AWAIT(rig, rig_agrees(rig, 3));
        ck_assert(rig_has_text(late, "abbbbbc") && !rig_has_logged(late, "aside"));
        rig_free(rig);
    }
}
END_TEST

/* A lone node's log begins with no image. Once it has read that again, it probes at index 0. */
START_TEST(q5_a_node_that_dies_at_any_write_of_joining_a_lone_one_goes_on_joining)
{
    bool struck = true;
    for (uint64_t operation = 1; struck; operation++) {
        struct rig *rig = rig_new(1, operation);
        struct rig_node *first = &rig->nodes[1];
        struct rig_node *joiner = &rig->nodes[2];
        rig_set(first, "peer.listen", first->name);
        rig_start(first);
        rig_start(joiner);
        RIG_AWAIT(rig, rig_has_logged(first, "node 2 joins"));
        rig_end(joiner, HOST_KILLED);
        commit(rig, "a");
        rig_end(first, HOST_KILLED);
        rig_start(first);

        rig_start(joiner);
        joiner->disk->faults.crash_at = joiner->disk->counts.operations + operation;
        RIG_AWAIT(rig, joiner->host.state != HOST_UP || rig_has_text(joiner, "a"));
        struck = joiner->host.state != HOST_UP;
        joiner->host.state = HOST_KILLED; /* So that an image which was just renamed stays. */
        rig_end(joiner, HOST_KILLED);
        rig_start(joiner);
        commit(rig, "b");
        RIG_AWAIT(rig, rig_has_text(joiner, "ab"));
        rig_free(rig);
    }
}
END_TEST

/* Leaves the node stopped, with a snapshot and entries after it. */
static struct rig *with_all_files(int32_t founders, uint64_t seed)
{
    struct rig *rig = rig_founded(founders, seed);
    struct rig_node *node = &rig->nodes[1];
    commit(rig, "a");
    quorum_snapshot_soon(node->quorum);
    RIG_AWAIT(rig, quorum_statistics(node->quorum).snapshots_taken == 1);
    commit(rig, "b");
    commit(rig, "c");
    rig_run_for(rig, 500 * MS);
    rig_end(node, HOST_UP);
    return rig;
}

static void damage(struct rig_node *node, const char *part)
{
    disk_files files = disk_find(node->disk, part);
    ck_assert_uint_gt(files.count, 0);
    const struct disk_file *file = &files.items[files.count - 1];
    disk_flip_bit(node->disk, file->path, file->size - 2, 0);
    disk_files_free(&files);
}

static const char *const damageable[] = {VOTE_FILE, SNAPSHOT_FILE, ".log"};

START_TEST(a_sole_voter_with_a_damaged_file_refuses_to_start_and_names_it)
{
    for (size_t i = 0; i < COUNT_OF(damageable); i++) {
        struct rig *rig = with_all_files(1, i);
        struct rig_node *node = &rig->nodes[1];
        damage(node, damageable[i]);
        ck_assert(!rig_try_start(node) && node->failure.status == LEAT_CORRUPT);
        assert_has(node->failure.message, damageable[i]);
        damage(node, damageable[i]);
        rig_start(node);
        ck_assert(rig_has_text(node, "abc"));
        rig_free(rig);
    }
}
END_TEST

START_TEST(a_sole_voter_can_do_without_its_vote_but_not_without_entries_that_it_shows)
{
    struct rig *rig = with_all_files(1, 0);
    struct rig_node *node = &rig->nodes[1];
    struct vote_file file;
    leat_error err;
    ck_assert_ok(vote_file_read(&node->disk->fs, &file, &err), &err);
    file.committed_index = 5;
    ck_assert_ok(vote_file_write(&node->disk->fs, &file, &err), &err);
    ck_assert(!rig_try_start(node));
    assert_has(node->failure.message, "ends at entry 4");
    ck_assert_ok(fs_remove(&node->disk->fs, VOTE_FILE, &err), &err);
    rig_start(node);
    commit(rig, "d");
    ck_assert(rig_has_text(node, "abcd") && quorum_status(node->quorum).term == 2);
    rig_free(rig);
}
END_TEST

static void assert_returns_as_new_member(struct rig_node *node)
{
    rig_start(node);
    assert_has((char *)node->log.data, "aside/metadata");
    RIG_AWAIT(node->rig, rig_agrees(node->rig, 3));
    ck_assert_uint_eq(quorum_statistics(node->quorum).snapshots_installed, 1);
    rig_end(node, HOST_POWERLESS);
    node->log.size = 0;
    rig_start(node);
    RIG_AWAIT(node->rig, rig_agrees(node->rig, 3));
    ck_assert(rig_has_text(node, "abc") && !rig_has_logged(node, "aside"));
}

START_TEST(a_node_with_a_damaged_or_missing_file_returns_as_a_new_member)
{
    for (size_t i = 0; i < COUNT_OF(damageable) + 2; i++) {
        struct rig *rig = with_all_files(3, i);
        struct rig_node *node = &rig->nodes[1];
        leat_error err;
        if (i < COUNT_OF(damageable))
            damage(node, damageable[i]);
        else
            ck_assert_ok(fs_remove(&node->disk->fs, damageable[i - COUNT_OF(damageable)], &err),
                         &err);
        assert_returns_as_new_member(node);
        disk_files copies = disk_find(node->disk, "aside/metadata");
        ck_assert_uint_ge(copies.count, 2);
        disk_files_free(&copies);
        rig_free(rig);
    }
}
END_TEST

START_TEST(a_member_of_a_cluster_does_not_start_without_a_peer_port)
{
    struct rig *rig = with_all_files(3, 0);
    struct rig_node *node = &rig->nodes[1];
    settings_free(&node->settings);
    settings_init(&node->settings);
    ck_assert(!rig_try_start(node));
    assert_has(node->failure.message, "give the --peers or --peer-listen");
    rig_free(rig);
}
END_TEST

static void fill_disk(struct rig_node *node)
{
    node->disk->faults.capacity_bytes = node->disk->counts.used_bytes;
}

START_TEST(a_command_that_finds_the_disk_full_is_refused_and_leaves_no_trace)
{
    char *large = mem_zalloc(10001, 1);
    memset(large, 'x', 10000);
    for (int32_t voters = 1; voters <= 3; voters += 2) {
        struct rig *rig = rig_founded(voters, 0);
        struct rig_node *node = rig_leader(rig);
        rig_run_for(rig, 500 * MS);
        fill_disk(node);
        ck_assert_int_eq(rig_propose(rig, large), QUORUM_REFUSED);
        ck_assert(quorum_status(node->quorum).deciding == (voters == 1));
        commit(rig, "a");
        rig_run_for(rig, 1000 * MS);
        node->disk->faults.capacity_bytes = 0;
        RIG_AWAIT(rig, rig_agrees(rig, (size_t)voters));
        ck_assert(rig_has_text(node, "a"));
        rig_free(rig);
    }
    free(large);
}
END_TEST

START_TEST(a_voter_with_no_room_for_its_vote_gives_none_until_it_has)
{
    struct rig *rig = rig_founded(3, 0);
    fill_disk(&rig->nodes[3]);
    rig_end(&rig->nodes[1], HOST_KILLED);
    rig_run_for(rig, 3000 * MS);
    ck_assert(rig_leader(rig) == NULL && rig_has_logged(&rig->nodes[3], "cannot store"));
    rig->nodes[3].disk->faults.capacity_bytes = 0;
    commit(rig, "a");
    rig_free(rig);
}
END_TEST

START_TEST(a_tool_is_told_which_commands_are_known_to_be_committed)
{
    struct rig *rig = with_all_files(3, 0);
    struct rig_node *node = &rig->nodes[1];
    struct offline_quorum read;
    leat_error err;
    ck_assert_ok(offline_quorum_read(rig_open_store(node), &node->disk->fs, &read, &err), &err);
    ck_assert(bytes_is(read.state, "a") && read.members.count == 3 && read.commands.count == 2);
    ck_assert(bytes_is(read.commands.items[0].bytes, "b") && read.commands.items[0].committed);
    ck_assert(bytes_is(read.commands.items[1].bytes, "c") && !read.commands.items[1].committed);
    offline_quorum_free(&read);
    rig_free(rig);
}
END_TEST

START_TEST(a_replacement_is_whole_or_absent_after_a_power_cut_at_every_write)
{
    struct offline_successor successor = {{{1, 2, 3}}, 1, 77, leat_str("z")};
    leat_status status = LEAT_IO;
    for (uint64_t operation = 1; status != LEAT_OK; operation++) {
        struct rig *rig = with_all_files(3, operation);
        struct rig_node *node = &rig->nodes[1];
        rig_end(&rig->nodes[2], HOST_KILLED);
        rig_end(&rig->nodes[3], HOST_KILLED);
        struct store *store = rig_open_store(node);
        struct offline_quorum old;
        leat_error err;
        ck_assert_ok(offline_quorum_read(store, &node->disk->fs, &old, &err), &err);
        node->disk->faults.crash_at = node->disk->counts.operations + operation;
        status = offline_quorum_replace(store, &node->disk->fs, &old, &successor, &err);
        offline_quorum_free(&old);
        rig_end(node, HOST_POWERLESS);
        rig_start(node);
        bool replaced = quorum_status(node->quorum).alone;
        ck_assert(replaced || status != LEAT_OK);
        ck_assert(uuid_equal(store_cluster_id(node->broker->store), successor.cluster_id) ==
                  replaced);
        ck_assert(rig_has_text(node, replaced ? "z" : "ab"));
        if (replaced) {
            commit(rig, "y");
            rig_end(node, HOST_POWERLESS);
            rig_start(node);
            ck_assert(rig_has_text(node, "zy") && quorum_status(node->quorum).term > 1000000);
        }
        rig_free(rig);
    }
}
END_TEST

TEST_SUITE(quorum_files,
           the_vote_has_the_layout_that_the_manual_gives_and_any_flipped_bit_is_noticed,
           an_entry_of_an_unknown_kind_is_refused_by_name,
           a_lone_node_decides_at_once_and_its_first_command_shares_the_first_sync,
           a_start_replays_no_more_than_a_thousand_commands,
           q5_a_power_cut_at_every_write_of_a_sole_voter_and_its_snapshots_loses_nothing,
           q5_a_power_cut_at_every_write_of_an_install_loses_nothing,
           q5_a_node_that_dies_at_any_write_of_joining_a_lone_one_goes_on_joining,
           a_sole_voter_with_a_damaged_file_refuses_to_start_and_names_it,
           a_sole_voter_can_do_without_its_vote_but_not_without_entries_that_it_shows,
           a_node_with_a_damaged_or_missing_file_returns_as_a_new_member,
           a_member_of_a_cluster_does_not_start_without_a_peer_port,
           a_command_that_finds_the_disk_full_is_refused_and_leaves_no_trace,
           a_voter_with_no_room_for_its_vote_gives_none_until_it_has,
           a_tool_is_told_which_commands_are_known_to_be_committed,
           a_replacement_is_whole_or_absent_after_a_power_cut_at_every_write);
