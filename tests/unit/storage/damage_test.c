#include "storage/segment.h"
#include "tests/unit/storage/rig.h"

#include <stdlib.h>

/* One segment of single-record batches, with several index blocks. */
static struct rig *given_a_stopped_log(uint64_t seed, uint32_t index_interval_bytes)
{
    struct rig *rig = rig_new(seed);
    rig->policy.index_interval_bytes = index_interval_bytes;
    for (int i = 0; i < 700; i++)
        rig_append_drawn(rig, 1, 60, 0);
    rig_stop(rig, CLEAN_STOP);
    return rig;
}

static void flip_in(struct rig *rig, const char *part, uint64_t from, uint64_t to)
{
    disk_files files = disk_find(rig->disk, part);
    ck_assert_uint_eq(files.count, 1);
    uint64_t position = from + rng_below(&rig->rng, MIN(to, files.items[0].size) - from);
    disk_flip_bit(rig->disk, files.items[0].path, position, (unsigned)rng_below(&rig->rng, 8));
    disk_files_free(&files);
}

static void remove_file(struct rig *rig, const char *part)
{
    disk_files files = disk_find(rig->disk, part);
    ck_assert_uint_eq(files.count, 1);
    ck_assert_ok(fs_remove(&rig->disk->fs, files.items[0].path, &rig->err), &rig->err);
    disk_settle(rig->disk, NULL); /* Or a power cut could bring it back. */
    disk_files_free(&files);
}

/* rig_read_all() itself fails on any record that is not the one appended at its offset. */
static size_t count_unreadable(struct rig *rig)
{
    size_t unreadable = 0;
    samples all = rig_read_all(rig, &unreadable);
    ck_assert_uint_eq(all.count + unreadable, rig->model.count);
    free(all.items);
    return unreadable;
}

START_TEST(any_flipped_bit_in_a_segment_is_reported_and_costs_only_its_batch)
{
    for (uint64_t round = 0; round < 40; round++) {
        struct rig *rig = given_a_stopped_log(test_seed() + round, 300);
        /* Every other round aims at the offset, length and epoch, which Kafka's CRC leaves out. */
        flip_in(rig, ".log", SEGMENT_HEADER_BYTES,
                round % 2 == 0 ? SEGMENT_HEADER_BYTES + 16 : UINT64_MAX);
        ck_assert_ok(rig_start(rig), &rig->err);
        size_t unreadable = count_unreadable(rig);
        ck_assert_msg(unreadable == 1, "%zu offsets are unreadable", unreadable);
        ck_assert(rig_has_logged(rig, ".log is damaged at byte"));
        rig_free(rig);
    }
}
END_TEST

START_TEST(the_scrub_finds_damage_and_goes_on_beyond_it)
{
    struct rig *rig = given_a_stopped_log(test_seed(), 300);
    flip_in(rig, ".log", 1000, 2000);
    flip_in(rig, ".log", 30000, 31000);
    ck_assert_ok(rig_start(rig), &rig->err);
    int64_t offset = 0;
    int found = 0;
    for (leat_status status = LEAT_OK; status != LEAT_END; found += status == LEAT_CORRUPT) {
        int64_t budget_bytes = 5000;
        status = log_scrub(rig->log, &offset, &budget_bytes, &rig->err);
    }
    ck_assert_int_eq(found, 2);
    ck_assert_int_eq(offset, 700);
    rig_free(rig);
}
END_TEST

START_TEST(a_damaged_or_missing_index_is_rebuilt_once)
{
    for (uint64_t round = 0; round < 12; round++) {
        struct rig *rig = given_a_stopped_log(test_seed() + round, 0);
        if (round % 3 == 0)
            remove_file(rig, ".index");
        for (uint64_t flips = 0; flips < round % 3; flips++)
            flip_in(rig, ".index", 0, UINT64_MAX);
        ck_assert_ok(rig_start(rig), &rig->err);
        rig_assert_holds_all_from(rig, 0);
        ck_assert_uint_ge(store_statistics(rig->store).rebuilt_indexes, 1);
        rig_restart(rig, POWER_CUT);
        rig_assert_holds_all_from(rig, 0);
        ck_assert_uint_eq(store_statistics(rig->store).rebuilt_indexes, 0);
        rig_free(rig);
    }
}
END_TEST

START_TEST(an_index_is_rebuilt_around_damage_in_its_segment)
{
    for (uint64_t round = 0; round < 20; round++) {
        struct rig *rig = given_a_stopped_log(test_seed() + round, 0);
        remove_file(rig, ".index");
        flip_in(rig, ".log", SEGMENT_HEADER_BYTES,
                round % 2 == 0 ? SEGMENT_HEADER_BYTES + 12 : UINT64_MAX);
        ck_assert_ok(rig_start(rig), &rig->err);
        /* None, if the bit was in a leader epoch, which only the lost index could vouch for. */
        size_t unreadable = count_unreadable(rig);
        ck_assert_msg(unreadable == 1 || (unreadable == 0 && round % 2 == 1),
                      "%zu offsets are unreadable", unreadable);
        rig_free(rig);
    }
}
END_TEST

START_TEST(a_missing_segment_is_reported_and_appends_go_on)
{
    struct rig *rig = given_a_stopped_log(test_seed(), 300);
    remove_file(rig, ".log");
    ck_assert_ok(rig_start(rig), &rig->err);
    rig_append_drawn(rig, 1, 60, 0);
    rig_settle(rig);
    rig_restart(rig, POWER_CUT);
    ck_assert_uint_eq(count_unreadable(rig), 700);
    ck_assert(rig_has_logged(rig, "(the file is missing): offsets 0 to 699 cannot be read"));
    rig_free(rig);
}
END_TEST

START_TEST(one_checkpoint_file_is_enough_and_with_neither_the_store_stays_shut)
{
    struct rig *rig = given_a_stopped_log(test_seed(), 300);
    flip_in(rig, "checkpoint.0", 0, 70);
    ck_assert_ok(rig_start(rig), &rig->err);
    rig_assert_holds_all_from(rig, 0);
    ck_assert(rig_has_logged(rig, "checkpoint.0 is damaged"));
    rig_stop(rig, CLEAN_STOP);

    flip_in(rig, "checkpoint.0", 0, 70);
    flip_in(rig, "checkpoint.1", 0, 70);
    ck_assert_int_eq(rig_start(rig), LEAT_CORRUPT);
    remove_file(rig, "checkpoint.0");
    remove_file(rig, "checkpoint.1");
    ck_assert_int_eq(rig_start(rig), LEAT_CORRUPT);
    ck_assert_ptr_nonnull(strstr(rig->err.message, "both missing"));
    rig_free(rig);
}
END_TEST

START_TEST(records_of_a_damaged_journal_come_from_the_segments_or_are_reported_lost)
{
    for (uint64_t round = 0; round < 30; round++) {
        struct rig *rig = rig_new(test_seed() + round);
        rig->policy.segment_bytes = 300 + 300 * (uint32_t)(round % 5);
        for (int i = 0; i < 10; i++) {
            rig_append_drawn(rig, 1, 200, 0);
            rig_settle(rig);
        }
        bool cache_survives = round % 2 == 0;
        rig_stop(rig, cache_survives ? PROCESS_KILLED : POWER_CUT);
        uint64_t group = rng_below(&rig->rng, 9) * FS_BLOCK_BYTES;
        flip_in(rig, "journal", group, group + 100);
        ck_assert_ok(rig_start(rig), &rig->err);
        ck_assert(rig_has_logged(rig, "journal is damaged at byte"));
        ck_assert_int_eq(rig_bounds(rig).end, 10);
        ck_assert_uint_le(count_unreadable(rig), cache_survives ? 0 : 1);
        rig_free(rig);
    }
}
END_TEST

START_TEST(a_journal_that_has_been_cut_short_is_damaged_and_not_merely_empty)
{
    struct rig *rig = rig_new(test_seed());
    for (int i = 0; i < 10; i++) {
        rig_append_drawn(rig, 1, 200, 0);
        rig_settle(rig);
    }
    rig_stop(rig, PROCESS_KILLED);
    struct fs_file *journal = NULL;
    ck_assert_ok(fs_open(&rig->disk->fs, "journal", 0, &journal, &rig->err), &rig->err);
    ck_assert_ok(fs_truncate(journal, rng_below(&rig->rng, 9) * FS_BLOCK_BYTES, &rig->err),
                 &rig->err);
    fs_close(journal);
    ck_assert_ok(rig_start(rig), &rig->err);
    ck_assert_int_eq(rig_bounds(rig).end, 10);
    rig_assert_holds_all_from(rig, 0);
    ck_assert(rig_has_logged(rig, "journal is damaged at byte"));
    rig_free(rig);
}
END_TEST

START_TEST(a_segment_that_recovery_cannot_place_is_set_aside_rather_than_removed)
{
    struct rig *rig = rig_new(test_seed());
    rig->policy.segment_bytes = 1;
    for (int i = 0; i < 4; i++) {
        rig_append_drawn(rig, 1, 200, 0);
        if (i >= 2)
            rig_settle(rig);
    }
    rig_stop(rig, PROCESS_KILLED);
    flip_in(rig, "journal", 0, 100);
    flip_in(rig, "00000000000000000001.0.log", SEGMENT_HEADER_BYTES + BATCH_CRC_START, UINT64_MAX);
    ck_assert_ok(rig_start(rig), &rig->err);
    ck_assert_uint_eq(count_unreadable(rig), 2);
    disk_files aside = disk_find(rig->disk, "aside/");
    ck_assert_uint_eq(aside.count, 2);
    ck_assert_ptr_nonnull(strstr(aside.items[0].path, "00000000000000000001.0.log"));
    ck_assert_ptr_nonnull(strstr(aside.items[1].path, "00000000000000000002.0.log"));
    disk_files_free(&aside);
    rig_free(rig);
}
END_TEST

TEST_SUITE(damage, a_segment_that_recovery_cannot_place_is_set_aside_rather_than_removed,
           any_flipped_bit_in_a_segment_is_reported_and_costs_only_its_batch,
           the_scrub_finds_damage_and_goes_on_beyond_it, a_damaged_or_missing_index_is_rebuilt_once,
           an_index_is_rebuilt_around_damage_in_its_segment,
           a_missing_segment_is_reported_and_appends_go_on,
           one_checkpoint_file_is_enough_and_with_neither_the_store_stays_shut,
           records_of_a_damaged_journal_come_from_the_segments_or_are_reported_lost,
           a_journal_that_has_been_cut_short_is_damaged_and_not_merely_empty);
