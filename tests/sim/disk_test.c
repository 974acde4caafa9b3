/* The fake disk is as harsh as it claims, and no harsher. */
#include "tests/sim/disk.h"
#include "tests/unit/harness.h"

#define RUNS 300

static void write_at(struct disk *disk, uint64_t position, const char *text, bool sync)
{
    leat_error err;
    struct fs_file *file;
    ck_assert_ok(fs_open(&disk->fs, "file", FS_CREATE, &file, &err), &err);
    ck_assert_ok(fs_write(file, position, leat_str(text), &err), &err);
    if (sync && fs_sync(file, &err) != LEAT_OK)
        ck_assert_uint_gt(disk->counts.failed_syncs, 0);
    fs_close(file);
}

static bool holds(struct disk *disk, size_t position, const char *text)
{
    struct buffer file = {0};
    bool found = fs_read_all(&disk->fs, "file", &file, NULL) == LEAT_OK &&
                 file.size >= position + strlen(text) &&
                 memcmp(file.data + position, text, strlen(text)) == 0;
    buffer_free(&file);
    return found;
}

START_TEST(a_power_cut_harms_only_the_blocks_being_written_and_each_on_its_own)
{
    bool reordered = false;
    bool neighbour_harmed = false;
    for (uint64_t run = 0; run < RUNS; run++) {
        struct disk *disk = disk_new(test_seed() + run);
        write_at(disk, 0, "far away", false);
        write_at(disk, FS_BLOCK_BYTES, "next door", false);
        disk_settle(disk, NULL);
        write_at(disk, FS_BLOCK_BYTES + 1000, "earlier", false);
        write_at(disk, 2 * FS_BLOCK_BYTES, "later", false);
        disk_restart_process(disk);
        ck_assert(holds(disk, FS_BLOCK_BYTES + 1000, "earlier"));
        disk_cut_power(disk);
        ck_assert(holds(disk, 0, "far away"));
        neighbour_harmed |= !holds(disk, FS_BLOCK_BYTES, "next door");
        reordered |= holds(disk, 2 * FS_BLOCK_BYTES, "later") &&
                     !holds(disk, FS_BLOCK_BYTES + 1000, "earlier");
        disk_free(disk);
    }
    ck_assert(reordered && neighbour_harmed);
}
END_TEST

START_TEST(a_synced_file_needs_its_folder_synced_too)
{
    size_t lost = 0;
    for (uint64_t run = 0; run < RUNS; run++) {
        struct disk *disk = disk_new(test_seed() + run);
        bool named = run % 2 == 0;
        write_at(disk, 0, "text", true);
        ck_assert(!named || fs_sync_folder(&disk->fs, ".", NULL) == LEAT_OK);
        disk_cut_power(disk);
        ck_assert(!named || holds(disk, 0, "text"));
        lost += !holds(disk, 0, "text");
        disk_free(disk);
    }
    ck_assert(lost > 0 && lost < RUNS / 2);
}
END_TEST

START_TEST(after_a_failed_sync_the_cache_lies_and_another_sync_does_not_help)
{
    size_t lost = 0;
    for (uint64_t run = 0; run < RUNS; run++) {
        struct disk *disk = disk_new(test_seed() + run);
        disk->faults.fail_sync_at = 1;
        write_at(disk, 0, "doubtful", true);
        write_at(disk, FS_BLOCK_BYTES, "safe", true);
        disk_settle(disk, ".");
        ck_assert(holds(disk, 0, "doubtful"));
        disk_cut_power(disk);
        ck_assert(holds(disk, FS_BLOCK_BYTES, "safe"));
        lost += !holds(disk, 0, "doubtful");
        disk_free(disk);
    }
    ck_assert(lost > 0 && lost < RUNS);
}
END_TEST

START_TEST(a_full_disk_takes_what_fits_and_a_removed_file_counts_until_it_is_closed)
{
    leat_error err;
    struct disk *disk = disk_new(test_seed());
    struct fs_file *file;
    disk->faults.capacity_bytes = FS_BLOCK_BYTES;
    ck_assert_ok(fs_open(&disk->fs, "file", FS_CREATE, &file, &err), &err);
    ck_assert_int_eq(fs_write(file, FS_BLOCK_BYTES - 4, leat_str("halfway"), &err), LEAT_NO_SPACE);
    ck_assert(holds(disk, FS_BLOCK_BYTES - 4, "half"));
    ck_assert_ok(fs_remove(&disk->fs, "file", &err), &err);
    ck_assert_uint_eq(disk->counts.used_bytes, FS_BLOCK_BYTES);
    fs_close(file);
    ck_assert_uint_eq(disk->counts.used_bytes, 0);
    disk_free(disk);
}
END_TEST

TEST_SUITE(disk, a_power_cut_harms_only_the_blocks_being_written_and_each_on_its_own,
           a_synced_file_needs_its_folder_synced_too,
           after_a_failed_sync_the_cache_lies_and_another_sync_does_not_help,
           a_full_disk_takes_what_fits_and_a_removed_file_counts_until_it_is_closed);
